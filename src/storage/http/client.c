/* client.c: libcurl's blocking interface. Each idle handle keeps its connections, and the one used last is
 * used next, so the fewest stay warm.
 *
 * Before 7.87, libcurl lets OpenSSL write to the socket itself, which raises SIGPIPE if the server has closed
 * it. So every call that may write is guarded. */
#include "storage/http/client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>

#include "base/dynlib.h"
#include "base/mem.h"
#include "base/signals.h"
#include "storage/http/trust.h"
#include "storage/http/url.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo
/* clang-format off */
#define FUNCTIONS(X)                                                                                         \
    X(curl_global_init) X(curl_easy_init) X(curl_easy_reset) X(curl_easy_setopt) X(curl_easy_perform)        \
    X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_easy_cleanup) X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */

static struct { FUNCTIONS(CALVE_DYNLIB_POINTER) } lib;

static bool start_curl(void) {
    return lib.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

static calve_dynlib library = {"the network",
                               "libcurl4",
                               {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"},
                               (const char *const[]){FUNCTIONS(CALVE_DYNLIB_NAME) NULL},
                               &lib,
                               start_curl};

enum {
    MAX_IDLE = 64,
    CONNECT_TIMEOUT_MS = 10000,
    STALL_TIMEOUT_MS = 60000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 20000,
    TRANSFER_BYTES = 256 << 10,
};

struct calve_http {
    const calve_env *env;
    calve_http_options options;
    bool ca_is_folder;
    pthread_mutex_t lock;
    CURL *idle[MAX_IDLE];
    size_t idle_count;
};

typedef struct exchange {
    const calve_http *http;
    const calve_http_request *request;
    calve_http_response *response;
    CURL *handle;
    bool is_connected;
    size_t received;
    curl_off_t moved;
    int64_t moved_at_ms;
    calve_status status; /* why a callback stopped it */
    calve_error *err;
} exchange;

calve_status calve_http_read_tls(calve_http_options *options, const calve_props *settings,
                                 const char *ca_variable, calve_error *err) {
    const char *bundle = calve_props_get(settings, "ssl.cabundle", getenv(ca_variable));
    if (bundle && strcasecmp(bundle, "false") == 0)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "ssl.cabundle: TLS is always verified, so name the file of the server's CA");
    options->ca_bundle = bundle && bundle[0] && strcasecmp(bundle, "true") != 0 ? bundle : NULL;
    options->client_cert = calve_props_get(settings, "ssl.client.cert", NULL);
    options->client_key = calve_props_get(settings, "ssl.client.key", NULL);
    return CALVE_OK;
}

calve_status calve_http_read_seconds(int64_t *out_ms, const calve_props *settings, const char *key,
                                     calve_error *err) {
    const char *text = calve_props_get(settings, key, NULL), *at = text;
    if (!text) return CALVE_OK;
    int64_t ms = 0;
    for (; *at >= '0' && *at <= '9' && ms < INT32_MAX; at++) ms = ms * 10 + (*at - '0') * 1000;
    if (*at == '.')
        for (int unit = 100; *++at >= '0' && *at <= '9'; unit /= 10) ms += (*at - '0') * unit;
    if (*at || ms <= 0 || ms > INT32_MAX)
        return calve_error_set(err, CALVE_USAGE, "%s: '%s' is not a positive number of seconds", key, text);
    *out_ms = ms;
    return CALVE_OK;
}

calve_status calve_http_new(calve_http **out, const calve_env *env, const calve_http_options *options,
                            calve_error *err) {
    *out = NULL;
    CALVE_TRY(calve_dynlib_load(&library, err));
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_http, 1), err));
    struct stat bundle;
    **out = (calve_http){env, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    const char *cas = options->ca_bundle ? options->ca_bundle : calve_http_system_cas();
    (*out)->options.ca_bundle = cas;
    (*out)->ca_is_folder = cas && stat(cas, &bundle) == 0 && S_ISDIR(bundle.st_mode);
    if (!options->connect_timeout_ms) (*out)->options.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    if (!options->stall_timeout_ms) (*out)->options.stall_timeout_ms = STALL_TIMEOUT_MS;
    return CALVE_OK;
}

static void close_handle(CURL *handle) {
    calve_sigpipe_guard guard = calve_sigpipe_block();
    lib.curl_easy_cleanup(handle);
    calve_sigpipe_restore(guard);
}

void calve_http_free(calve_http *http) {
    if (!http) return;
    while (http->idle_count) close_handle(http->idle[--http->idle_count]);
    pthread_mutex_destroy(&http->lock);
    calve_free(http);
}

static CURL *take_handle(calve_http *http) {
    pthread_mutex_lock(&http->lock);
    CURL *handle = http->idle_count ? http->idle[--http->idle_count] : NULL;
    pthread_mutex_unlock(&http->lock);
    return handle ? handle : lib.curl_easy_init();
}

static void return_handle(calve_http *http, CURL *handle) {
    if (!handle) return;
    lib.curl_easy_reset(handle);
    pthread_mutex_lock(&http->lock);
    bool kept = http->idle_count < MAX_IDLE;
    if (kept) http->idle[http->idle_count++] = handle;
    pthread_mutex_unlock(&http->lock);
    if (!kept) close_handle(handle);
}

/* Headers are kept as lines that end in NUL. */
static size_t on_header(char *line, size_t one, size_t size, void *context) {
    (void)one;
    exchange *x = context;
    calve_buf *headers = &x->response->headers;
    size_t length = size;
    while (length && (unsigned char)line[length - 1] <= ' ') length--;
    const char *space = memchr(line, ' ', length);
    if (space && length > 5 && memcmp(line, "HTTP/", 5) == 0) {
        int status = (int)strtol(space, NULL, 10);
        x->response->status = status >= 200 ? status : 0;
        calve_buf_clear(headers);
        return size;
    }
    x->status = calve_buf_printf(headers, x->err, "%.*s%c", (int)length, line, '\0');
    return x->status == CALVE_OK ? size : 0;
}

static calve_status wrong_size(calve_error *err) {
    return calve_error_set(err, CALVE_IO, "the answer is not of the size that was asked for");
}

static size_t on_body(char *data, size_t one, size_t size, void *context) {
    (void)one;
    exchange *x = context;
    if (!x->request->into || x->response->status != 206)
        x->status = calve_buf_append(&x->response->body, data, size, x->err);
    else if (size > x->request->into_size - x->received)
        x->status = wrong_size(x->err);
    else
        memcpy(x->request->into + x->received, data, size);
    x->received += size;
    return x->status == CALVE_OK ? size : 0;
}

static int64_t steady_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static calve_status check_wanted(const calve_http *http, const calve_http_request *request,
                                 calve_error *err) {
    if (request->unwanted && *request->unwanted) return calve_error_set(err, CALVE_CANCELLED, "cancelled");
    return request->outlives_cancel ? CALVE_OK : calve_env_check(http->env, err);
}

/* libcurl calls this at least once a second. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_receive, (void)to_send;
    exchange *x = context;
    int64_t now_ms = steady_ms(), patience_ms = x->http->options.stall_timeout_ms;
    if (!x->is_connected) { /* libcurl times the connecting, so this is only a backstop */
        double seconds = 0;
        lib.curl_easy_getinfo(x->handle, CURLINFO_PRETRANSFER_TIME, &seconds);
        x->is_connected = seconds > 0;
        if (x->is_connected)
            x->moved_at_ms = now_ms;
        else
            patience_ms = CALVE_MAX(patience_ms, 2 * x->http->options.connect_timeout_ms);
    }
    if (received + sent != x->moved) x->moved_at_ms = now_ms;
    x->moved = received + sent;
    if (x->status == CALVE_OK) x->status = check_wanted(x->http, x->request, x->err);
    if (x->status == CALVE_OK && now_ms - x->moved_at_ms > patience_ms)
        x->status =
            calve_error_set(x->err, CALVE_IO, "timed out after %" PRId64 " ms of silence", patience_ms);
    return x->status != CALVE_OK;
}

static calve_status check_header(const calve_prop *header, calve_error *err) {
    for (const char *at = header->key; *at || at == header->key; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at >= 0x7F || strchr("\"(),/:;<=>?@[\\]{}", *at))
            return calve_error_set(err, CALVE_USAGE, "a header's name holds a character that HTTP forbids");
    for (const char *at = header->value; *at; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == 0x7F)
            return calve_error_set(err, CALVE_USAGE, "the value for the header %s holds a control character",
                                   header->key);
    return CALVE_OK;
}

static calve_status add_line(struct curl_slist **lines, const char *line, calve_error *err) {
    struct curl_slist *longer = lib.curl_slist_append(*lines, line);
    if (longer) *lines = longer;
    return calve_allocated(longer, err);
}

static calve_status list_headers(struct curl_slist **lines, const calve_props *headers, calve_error *err) {
    calve_buf line = {0};
    bool has_type = false;
    calve_status st;
    for (size_t i = 0; i < headers->count; i++) {
        const calve_prop *header = &headers->items[i];
        has_type |= strcasecmp(header->key, "content-type") == 0;
        calve_buf_clear(&line);
        CALVE_CHECK(check_header(header, err));
        /* libcurl drops a header whose colon only blanks follow. */
        const char *value = header->value + strspn(header->value, " \t");
        CALVE_CHECK(calve_buf_printf(&line, err, "%s%s%s", header->key, value[0] ? ": " : ";", value));
        CALVE_CHECK(add_line(lines, calve_buf_text(&line), err));
    }
    /* A bare name removes a header that libcurl would add. */
    if (!has_type) CALVE_CHECK(add_line(lines, "Content-Type:", err));
    CALVE_CHECK(add_line(lines, "Expect:", err));
done:
    calve_buf_free(&line);
    return st;
}

static bool configure(CURL *handle, exchange *x, struct curl_slist *lines, char *problem) {
#define SET(option, value) (lib.curl_easy_setopt(handle, CURLOPT_##option, value) == CURLE_OK)
    const calve_http_options *options = &x->http->options;
    const calve_http_request *request = x->request;
    bool ok = SET(URL, request->url) && SET(CUSTOMREQUEST, request->method) && SET(HTTPHEADER, lines) &&
              SET(PATH_AS_IS, 1L) && SET(NOSIGNAL, 1L) && SET(USERAGENT, "calve/" CALVE_VERSION) &&
              SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(ERRORBUFFER, problem) &&
              SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(TCP_KEEPALIVE, 1L) &&
              SET(CONNECTTIMEOUT_MS, (long)options->connect_timeout_ms) &&
              SET(BUFFERSIZE, (long)TRANSFER_BYTES) && SET(HEADERFUNCTION, on_header) && SET(HEADERDATA, x) &&
              SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, x) && SET(XFERINFOFUNCTION, on_progress) &&
              SET(XFERINFODATA, x) && SET(NOPROGRESS, 0L) && SET(PROXY, options->proxy) &&
              SET(SSLCERT, options->client_cert) && SET(SSLKEY, options->client_key);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise a cancellation or a timeout waits for the name's lookup to end. An older library declines. */
    (void)SET(QUICK_EXIT, 1L);
#endif
    /* When a reused connection closes with no answer, libcurl sends the request again by itself. */
    ok = ok && SET(FRESH_CONNECT, (long)request->at_most_once);
    if (options->ca_bundle)
        ok = ok && SET(CAINFO, x->http->ca_is_folder ? NULL : options->ca_bundle) &&
             (SET(CAPATH, x->http->ca_is_folder ? options->ca_bundle : NULL) || !x->http->ca_is_folder);
    /* An https:// proxy is verified apart. A library that cannot use one declines. */
    if (options->ca_bundle)
        (void)(x->http->ca_is_folder ? SET(PROXY_CAPATH, options->ca_bundle)
                                     : SET(PROXY_CAINFO, options->ca_bundle));
    if (request->method[0] == 'P')
        ok = ok && SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
             SET(POSTFIELDS, request->body.data ? (const char *)request->body.data : "");
    return ok;
#undef SET
}

static bool may_pass(long status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static calve_status describe_failure(exchange *x, CURLcode code, const char *problem) {
    long request_bytes = 1, tunnel_status = 0;
    lib.curl_easy_getinfo(x->handle, CURLINFO_REQUEST_SIZE, &request_bytes);
    lib.curl_easy_getinfo(x->handle, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    /* The size counts what asks a proxy for a tunnel. On a new connection nothing went before that. */
    bool has_no_tunnel = tunnel_status >= 300;
    x->response->was_sent =
        (request_bytes > 0 || code == CURLE_SEND_ERROR) && !(has_no_tunnel && x->request->at_most_once);
    if (x->status != CALVE_OK) {
        x->response->is_passing = x->status == CALVE_IO;
        return x->status;
    }
    if (code == CURLE_OUT_OF_MEMORY) return calve_error_nomem(x->err);
    bool is_trust = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    x->response->is_passing = !is_trust && code != CURLE_SSL_CERTPROBLEM && code != CURLE_URL_MALFORMAT &&
                              (!has_no_tunnel || may_pass(tunnel_status));
    /* libcurl's words about a malformed proxy quote it, password and all. */
    bool is_safe = problem[0] && !strchr(problem, '@');
    return calve_error_set(x->err, CALVE_IO, "%s%s", is_safe ? problem : lib.curl_easy_strerror(code),
                           is_trust ? "; the setting ssl.cabundle names the CA to trust" : "");
}

calve_status calve_http_send(calve_http_response *out, calve_http *http, const calve_http_request *request,
                             calve_error *err) {
    *out = (calve_http_response){.headers = out->headers, .body = out->body};
    calve_buf_clear(&out->headers);
    calve_buf_clear(&out->body);
    calve_url url;
    CALVE_TRY(calve_url_parse(&url, request->url, "the address", err));
    CALVE_TRY(check_wanted(http, request, err));

    exchange x = {http, request, out, .moved_at_ms = steady_ms(), .err = err};
    char problem[CURL_ERROR_SIZE] = "";
    struct curl_slist *lines = NULL;
    CURL *handle = x.handle = take_handle(http);
    calve_status st;
    CALVE_CHECK(calve_allocated(handle, err));
    CALVE_CHECK(list_headers(&lines, &request->headers, err));
    if (!configure(handle, &x, lines, problem))
        CALVE_CHECK(calve_error_set(err, CALVE_UNSUPPORTED, "this libcurl lacks an option that Calve needs"));
    calve_sigpipe_guard guard = calve_sigpipe_block();
    CURLcode code = lib.curl_easy_perform(handle);
    calve_sigpipe_restore(guard);
    out->was_sent = true;
    if (code != CURLE_OK) CALVE_CHECK(describe_failure(&x, code, problem));
    if (request->into && out->status == 206 && x.received != request->into_size) CALVE_CHECK(wrong_size(err));
    out->is_passing = may_pass(out->status);
done:
    return_handle(http, handle);
    lib.curl_slist_free_all(lines);
    return st == CALVE_CANCELLED ? st : calve_error_wrap(err, st, "%.*s", CALVE_BYTES_ARG(url.origin));
}

calve_status calve_http_pause(const calve_http *http, const calve_http_request *request,
                              const calve_http_response *response, int failures, calve_error *err) {
    int64_t ceiling_ms = (int64_t)FIRST_PAUSE_MS << CALVE_MIN(failures - 1, 8), asked;
    int64_t pause_ms = ceiling_ms / 2 + (int64_t)(calve_env_random(http->env) % (uint64_t)(ceiling_ms / 2));
    const char *header = calve_http_header(response, "retry-after");
    if (header && calve_parse_int(&asked, header) && asked > 0)
        pause_ms = CALVE_MAX(pause_ms, CALVE_MIN(asked, LONGEST_PAUSE_MS) * 1000);
    CALVE_TRY(check_wanted(http, request, err));
    return calve_env_sleep(http->env, CALVE_MIN(pause_ms, LONGEST_PAUSE_MS), err);
}

calve_status calve_http_fetch(calve_http_response *out, calve_http *http, const calve_http_request *request,
                              int tries, calve_error *err) {
    for (int attempt = 1;; attempt++) {
        calve_status st = calve_http_send(out, http, request, err);
        if (!out->is_passing || attempt >= tries) return st;
        CALVE_TRY(calve_http_pause(http, request, out, attempt, err));
    }
}

const char *calve_http_header(const calve_http_response *response, const char *name) {
    size_t size = strlen(name);
    for (size_t at = 0; at < response->headers.size;) {
        const char *line = (const char *)response->headers.data + at;
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
        at += strlen(line) + 1;
    }
    return NULL;
}

void calve_http_response_free(calve_http_response *response) {
    calve_buf_free(&response->headers);
    calve_buf_free(&response->body);
}

void calve_http_redact(calve_error *err, const char *secret) {
    enum { TELLING_BYTES = 16 }; /* a secret may be quoted only in part, or the message cut short inside it */
    size_t size = secret ? strlen(secret) : 0;
    char *to = err->message;
    for (const char *from = err->message; *from;) {
        size_t same = 0;
        while (same < size && from[same] == secret[same]) same++;
        if (same && same >= CALVE_MIN(size, TELLING_BYTES)) {
            for (size_t i = 0; i < CALVE_MIN(same, 3); i++) *to++ = '*';
            from += same;
        } else {
            char c = *from++;
            *to++ = (unsigned char)c < ' ' || c == 0x7F ? ' ' : c;
        }
    }
    *to = '\0';
}
