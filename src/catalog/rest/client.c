/* client.c: see client.h. */
#include "catalog/rest/client.h"

#include <strings.h>

#include "base/mem.h"
#include "catalog/rest/auth.h"
#include "storage/http/url.h"

enum { TRIES = 4 };

struct calve_rest {
    atomic_size_t holders;
    calve_arena arena;
    calve_props own, settings, headers;
    const char *root;      /* the URL up to a call's path */
    const char *separator; /* escaped */
    calve_http *http;
    calve_rest_auth *auth;
};

calve_rest *calve_rest_share(calve_rest *rest) {
    rest->holders++;
    return rest;
}

void calve_rest_release(calve_rest *rest) {
    if (!rest || --rest->holders) return;
    calve_rest_auth_free(rest->auth);
    calve_http_free(rest->http);
    calve_arena_free(&rest->arena);
    calve_free(rest);
}

const calve_props *calve_rest_settings(const calve_rest *rest) {
    return &rest->settings;
}

void calve_rest_call_free(calve_rest_call *call) {
    calve_buf_free(&call->path);
    json_decref(call->body);
    json_decref(call->answer);
}

/* A server has no say in whom TLS trusts, or in where a web identity's token goes. */
static bool is_users_alone(const char *key) {
    return strncmp(key, "ssl.", strlen("ssl.")) == 0 || strcmp(key, "sts.endpoint") == 0;
}

const char *calve_rest_text(const json_t *value) {
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

calve_status calve_rest_merge(calve_props *settings, calve_arena *arena, json_t *object, calve_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (json_is_null(value) || is_users_alone(key)) continue;
        if (!calve_rest_text(value))
            return calve_error_set(err, CALVE_IO, "the server's setting %s is not a string, or holds a NUL",
                                   key);
        CALVE_TRY(calve_props_set(settings, arena, key, json_string_value(value), err));
    }
    return CALVE_OK;
}

calve_status calve_rest_escape_namespace(calve_buf *out, const calve_rest *rest, calve_bytes space,
                                         calve_error *err) {
    for (size_t i = 0; i < space.size; i++)
        CALVE_TRY(space.data[i] == '.' ? calve_buf_append_text(out, rest->separator, err)
                                       : calve_url_escape(out, (calve_bytes){space.data + i, 1}, "", err));
    return CALVE_OK;
}

typedef struct sending {
    calve_rest_call *call;
    calve_rest *rest;
    calve_arena arena;
    calve_buf body;
    calve_rest_proof proof;
    calve_http_request request;
    calve_http_response response;
} sending;

static calve_status send_once(sending *s, calve_error *err) {
    calve_props *headers = &s->request.headers;
    *headers = (calve_props){0};
    CALVE_TRY(calve_props_set_all(headers, &s->arena, &s->rest->headers, err));
    if (s->call->body)
        CALVE_TRY(calve_props_set(headers, &s->arena, "content-type", "application/json", err));
    CALVE_TRY(calve_rest_auth_apply(&s->request, &s->arena, s->rest->auth, &s->proof, err));
    return calve_http_send(&s->response, s->rest->http, &s->request, err);
}

static bool same_proof(const calve_rest_proof *a, const calve_rest_proof *b) {
    return strcmp(a->token ? a->token : "", b->token ? b->token : "") == 0 &&
           calve_aws_keys_equal(&a->keys, &b->keys);
}

/* A timeout that a gateway reports proves as little as one of our own. */
static bool is_refusal(int status) {
    return (status / 100 == 4 && status != 408 && status != 499) || status == 301 || status == 307 ||
           status == 308;
}

static calve_status keep_trying(sending *s, calve_error *err) {
    calve_http_response *response = &s->response;
    CALVE_TRY(calve_rest_auth_prove(&s->proof, &s->arena, s->rest->auth, NULL, err));
    if (s->call->table_token) s->proof.token = s->call->table_token;
    bool renewed = false;
    for (int failures = 0;;) {
        *response = (calve_http_response){.headers = response->headers, .body = response->body};
        calve_status st = send_once(s, err);
        int status = response->status;
        if (!renewed && (status == 401 || status == 419 || (status == 403 && s->proof.keys.token))) {
            calve_rest_proof rejected = s->proof;
            renewed = true;
            CALVE_TRY(calve_rest_auth_prove(&s->proof, &s->arena, s->rest->auth, &rejected, err));
            if (!same_proof(&rejected, &s->proof)) continue;
        }
        bool may_repeat = !s->call->changes || !response->was_sent || status == 429;
        if (!response->is_passing || !may_repeat || ++failures >= TRIES) return st;
        CALVE_TRY(calve_http_pause(s->rest->http, &s->request, response, failures, err));
    }
}

static calve_status describe_status(calve_rest_call *call, calve_error *err) {
    const json_t *error = json_object_get(call->answer, "error");
    const char *type = json_string_value(json_object_get(error, "type"));
    const char *message = json_string_value(json_object_get(error ? error : call->answer, "message"));
    if (type) call->error_type = type;
    if (call->status / 100 == 3) message = "redirects are not followed; set the uri to where it leads";
    calve_status st = CALVE_IO;
    switch (call->status) {
    case 400:
    case 422: st = CALVE_INVALID; break;
    case 401:
    case 403:
    case 419: st = CALVE_DENIED; break;
    case 404: st = CALVE_NOT_FOUND; break;
    case 405:
    case 406:
    case 501: st = CALVE_UNSUPPORTED; break;
    case 409: st = CALVE_CONFLICT; break;
    }
    return calve_error_set(err, st, "the server answered %d%s%s: %s", call->status, type ? " " : "",
                           call->error_type,
                           message              ? message
                           : st == CALVE_DENIED ? "check the token or credential"
                                                : "no reason given");
}

static calve_status read_answer(sending *s, calve_error *err) {
    calve_rest_call *call = s->call;
    calve_status st = calve_json_read(&call->answer, calve_buf_view(&s->response.body), err);
    if (call->status / 100 != 2) return describe_status(call, err);
    if (st == CALVE_NO_MEMORY || json_is_object(call->answer)) return st;
    /* The parser's words would quote the answer, which may hold keys. */
    return calve_error_set(err, CALVE_IO, "the answer is not the JSON of a REST catalog");
}

/* A gateway may answer 200 with its page for signing in, having passed nothing on. */
static bool is_taken(const calve_rest_call *call, const calve_http_response *response) {
    const char *type = calve_http_header(response, "content-type");
    bool is_web_page =
        type && strcasestr(type, "html") && response->body.size && !json_is_object(call->answer);
    return call->status / 100 == 2 && call->status != 202 && !is_web_page;
}

calve_status calve_rest_send(calve_rest_call *call, calve_rest *rest, calve_error *err) {
    sending s = {call, rest,
                 .request = {call->method, .at_most_once = call->changes,
                             .outlives_cancel = call->changes || call->cleans_up}};
    json_decref(call->answer);
    call->answer = NULL;
    call->error_type = "";
    call->status = 0;
    calve_status st;
    CALVE_CHECK(calve_allocated(
        s.request.url = calve_arena_printf(&s.arena, "%s/%s", rest->root, calve_buf_text(&call->path)), err));
    if (call->body) CALVE_CHECK(calve_json_write(&s.body, call->body, err));
    s.request.body = calve_buf_view(&s.body);
    st = keep_trying(&s, err);
    call->status = s.response.status;
    if (st == CALVE_OK) st = read_answer(&s, err);
    if (call->changes && s.response.was_sent && !is_refusal(call->status))
        st = is_taken(call, &s.response) ? CALVE_OK : CALVE_COMMIT_UNKNOWN;
    if (st == CALVE_COMMIT_UNKNOWN && call->status == 202) describe_status(call, err);
    if (st != CALVE_OK) calve_rest_auth_redact(err, rest->auth, &s.proof);
done:
    calve_http_response_free(&s.response);
    calve_buf_free(&s.body);
    calve_arena_free(&s.arena);
    return st;
}

static calve_status aim(calve_rest *rest, const calve_props *settings, const char *prefix, calve_error *err) {
    const char *base;
    calve_buf root = {0};
    calve_status st;
    CALVE_CHECK(calve_url_base(&base, &rest->arena, calve_props_get(settings, "uri", ""), "the uri", err));
    if (rest->root && strncasecmp(rest->root, "https:", strlen("https:")) == 0 &&
        strncasecmp(base, "https:", strlen("https:")) != 0)
        CALVE_CHECK(calve_error_set(err, CALVE_DENIED, "the server asks to go on without TLS"));
    CALVE_CHECK(calve_buf_printf(&root, err, "%s/v1/", base));
    /* A prefix is a piece of a URL already, and may have several segments. */
    CALVE_CHECK(
        calve_url_escape(&root, calve_bytes_of(prefix + strspn(prefix, "/")), "%/:@!$&'()*+,;=", err));
    while (root.data[root.size - 1] == '/') root.size--;
    CALVE_CHECK(calve_allocated(rest->root = calve_arena_text(&rest->arena, calve_buf_view(&root)), err));
    CALVE_CHECK(calve_props_set(&rest->headers, &rest->arena, "accept", "application/json", err));
    CALVE_CHECK(calve_props_set(&rest->headers, &rest->arena, "x-iceberg-access-delegation",
                                "vended-credentials", err));
    st = calve_rest_user_headers(&rest->headers, &rest->arena, settings, err);
done:
    calve_buf_free(&root);
    return st;
}

static calve_status read_separator(calve_rest *rest, calve_error *err) {
    calve_buf text = {0};
    const char *given = calve_props_get(&rest->settings, "namespace-separator", "");
    calve_status st = calve_url_escape(&text, calve_bytes_of(given[0] ? given : "%1F"), "%", err);
    if (st == CALVE_OK)
        st = calve_allocated(rest->separator = calve_arena_text(&rest->arena, calve_buf_view(&text)), err);
    calve_buf_free(&text);
    return st;
}

static calve_status configure(calve_rest *rest, calve_error *err) {
    const char *warehouse = calve_props_get(&rest->own, "warehouse", "");
    calve_rest_call call = {"GET"};
    calve_status st;
    CALVE_CHECK(calve_buf_printf(&call.path, err, "config%s", warehouse[0] ? "?warehouse=" : ""));
    CALVE_CHECK(calve_url_escape(&call.path, calve_bytes_of(warehouse), "", err));
    st = calve_rest_send(&call, rest, err);
    /* Callers take CALVE_NOT_FOUND to speak of a table. */
    if (st == CALVE_NOT_FOUND)
        st = calve_error_wrap(err, CALVE_IO, "no catalog or warehouse at %s/config", rest->root);
    if (st != CALVE_OK) goto done;
    CALVE_CHECK(
        calve_rest_merge(&rest->settings, &rest->arena, json_object_get(call.answer, "defaults"), err));
    CALVE_CHECK(calve_props_set_all(&rest->settings, &rest->arena, &rest->own, err));
    CALVE_CHECK(
        calve_rest_merge(&rest->settings, &rest->arena, json_object_get(call.answer, "overrides"), err));
    CALVE_CHECK(read_separator(rest, err));
    st = aim(rest, &rest->settings, calve_props_get(&rest->settings, "prefix", ""), err);
done:
    calve_rest_call_free(&call);
    return st;
}

static calve_status start(calve_rest *rest, const calve_env *env, const calve_props *settings,
                          calve_error *err) {
    calve_http_options options = {0};
    const char *base;
    CALVE_TRY(calve_props_set_all(&rest->own, &rest->arena, settings, err));
    CALVE_TRY(calve_url_base(&base, &rest->arena, calve_props_get(settings, "uri", ""), "the uri", err));
    CALVE_TRY(aim(rest, &rest->own, "", err));
    CALVE_TRY(calve_http_read_tls(&options, &rest->own, "REQUESTS_CA_BUNDLE", err));
    CALVE_TRY(
        calve_props_int(&options.connect_timeout_ms, settings, "rest.client.connection-timeout-ms", 0, err));
    CALVE_TRY(calve_props_int(&options.stall_timeout_ms, settings, "rest.client.socket-timeout-ms", 0, err));
    if (options.connect_timeout_ms < 0 || options.stall_timeout_ms < 0 ||
        options.connect_timeout_ms > INT32_MAX)
        return calve_error_set(err, CALVE_USAGE, "a rest.client timeout is out of range");
    CALVE_TRY(calve_http_new(&rest->http, env, &options, err));
    CALVE_TRY(calve_rest_auth_new(&rest->auth, env, rest->http, &rest->own, base, err));
    return configure(rest, err);
}

calve_status calve_rest_connect(calve_rest **out, const calve_env *env, const calve_props *settings,
                                calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_rest, 1), err));
    (*out)->holders = 1;
    calve_status st = start(*out, env, settings, err);
    if (st == CALVE_OK) return st;
    calve_rest_release(*out);
    *out = NULL;
    return st;
}
