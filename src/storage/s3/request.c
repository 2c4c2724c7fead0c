/* request.c: addresses, signs and retries a request, and turns S3's errors into statuses. */
#include "base/mem.h"
#include "storage/http/digest.h"
#include "storage/http/url.h"
#include "storage/path.h"
#include "storage/s3/profile.h"
#include "storage/s3/store.h"

calve_status calve_s3_locate(calve_s3_place *out, const char *path, calve_error *err) {
    const char *rest = path + calve_path_scheme(path).size;
    const char *bucket = strncmp(rest, "://", 3) == 0 ? rest + 3 : "";
    out->bucket = (calve_bytes){(const uint8_t *)bucket, strcspn(bucket, "/")};
    out->key = bucket + out->bucket.size + (bucket[out->bucket.size] == '/');
    if (calve_aws_is_label(out->bucket) && bucket[0] != '.') return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "it is not of the form s3://bucket/key");
}

calve_status calve_s3_add_headers(calve_s3_call *call, const calve_props *headers, calve_error *err) {
    return calve_props_set_all(&call->request.headers, &call->arena, headers, err);
}

void calve_s3_call_free(calve_s3_call *call) {
    calve_http_response_free(&call->response);
    calve_buf_free(&call->query);
    calve_arena_free(&call->arena);
}

typedef struct sending {
    calve_s3_call *call;
    calve_s3 *s3;
    const char *bucket, *key, *region;
    calve_aws_keys keys;
    calve_http_request request;
    calve_buf url;
    const char *digest; /* of the body, if the bucket wants one */
} sending;

static calve_status write_url(sending *s, calve_error *err) {
    const calve_s3_options *options = &s->s3->options;
    const char *endpoint = options->endpoint;
    if (!endpoint)
        endpoint =
            calve_arena_printf(&s->call->arena, "https://s3.%s.%s", s->region, calve_aws_domain(s->region));
    CALVE_TRY(calve_allocated(endpoint, err));
    const char *host = strstr(endpoint, "://") + 3;
    /* AWS's certificates cover a single label before the service's name. */
    bool in_path =
        options->path_style || (!options->endpoint && strpbrk(s->bucket, "._ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    calve_buf_clear(&s->url);
    if (in_path)
        CALVE_TRY(calve_buf_printf(&s->url, err, "%s/%s%s", endpoint, s->bucket, s->key[0] ? "/" : ""));
    else
        CALVE_TRY(
            calve_buf_printf(&s->url, err, "%.*s%s.%s/", (int)(host - endpoint), endpoint, s->bucket, host));
    CALVE_TRY(calve_url_escape(&s->url, calve_bytes_of(s->key), "/", err));
    return s->call->query.size ? calve_buf_printf(&s->url, err, "?%s", calve_buf_text(&s->call->query))
                               : CALVE_OK;
}

static calve_status find_keys(sending *s, const calve_aws_keys *rejected, calve_error *err) {
    calve_s3 *s3 = s->s3;
    s->keys = (calve_aws_keys){0};
    if (s3->vendor)
        CALVE_TRY(s3->vendor->keys(&s->keys, &s->call->arena, s3->vendor, s->call->path, rejected, err));
    if (s->keys.id || s3->options.anonymous) return CALVE_OK;
    return calve_aws_credentials_get(&s->keys, &s->call->arena, &s3->credentials, rejected, err);
}

static bool is_one_of(const char *code, const char *const *codes) {
    while (*codes && strcmp(code, *codes) != 0) codes++;
    return *codes;
}

static calve_status describe_refusal(calve_s3_call *call, calve_error *err) {
    static const char *const passing[] = {
        "RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "OperationAborted",
        "BadDigest",      NULL};
    static const char *const denied[] = {"ExpiredToken", "InvalidToken", "InvalidTokenId",
                                         "TokenRefreshRequired", NULL};
    int status = call->response.status;
    call->code = calve_xml_text(call->xml, "Code", "");
    call->response.is_passing |= is_one_of(call->code, passing);
    calve_status st = CALVE_IO;
    if (status == 401 || status == 403 || is_one_of(call->code, denied)) st = CALVE_DENIED;
    if (status == 404 && !call->to_bucket && (!call->code[0] || strcmp(call->code, "NoSuchKey") == 0))
        st = CALVE_NOT_FOUND;
    if (status == 412) st = CALVE_EXISTS;
    const char *reason = status / 100 == 3 ? "redirects are not followed; check s3.endpoint and s3.region"
                                           : calve_xml_text(call->xml, "Message", "no reason given");
    return calve_error_set(err, st, "S3 answered %d%s%s: %s", status, call->code[0] ? " " : "", call->code,
                           reason);
}

static calve_status send_once(sending *s, calve_error *err) {
    calve_s3_call *call = s->call;
    calve_http_response *response = &call->response;
    *response = (calve_http_response){.headers = response->headers, .body = response->body};
    call->xml = NULL;
    call->code = "";
    CALVE_TRY(write_url(s, err));
    s->request = call->request;
    s->request.url = calve_buf_text(&s->url);
    s->request.headers = (calve_props){0};
    CALVE_TRY(calve_props_set_all(&s->request.headers, &call->arena, &call->request.headers, err));
    CALVE_TRY(calve_props_set_all(&s->request.headers, &call->arena, &s->s3->options.every_headers, err));
    if (s->s3->wants_digests && strcmp(call->request.method, "PUT") == 0) {
        if (!s->digest) CALVE_TRY(calve_md5_base64(&s->digest, &call->arena, call->request.body, err));
        CALVE_TRY(calve_props_set(&s->request.headers, &call->arena, "content-md5", s->digest, err));
    }
    if (s->keys.id)
        CALVE_TRY(calve_sigv4_sign(&s->request, &call->arena, &s->keys, s->region, "s3",
                                   calve_env_now_ms(s->s3->env), err));
    CALVE_TRY(calve_http_send(response, s->s3->http, &s->request, err));

    bool succeeded = response->status / 100 == 2;
    if (succeeded && !call->reads_xml) return CALVE_OK;
    calve_status st = calve_xml_read(&call->xml, &call->arena, calve_buf_view(&response->body), err);
    if (succeeded && st == CALVE_OK && strcmp(call->xml->name, "Error") != 0) return st;
    /* S3 may send its 200 before it does the work. An error or broken XML after that stands for a 500. */
    if (succeeded) response->is_passing = st == CALVE_OK || (st == CALVE_IO && response->body.size);
    if (succeeded && st != CALVE_OK) return st;
    return st == CALVE_OK || st == CALVE_IO ? describe_refusal(call, err) : st;
}

/* A bucket in another region says which. The next request goes to the same endpoint, or to AWS's for it. */
static bool learn_region(sending *s) {
    const char *region = calve_http_header(&s->call->response, "x-amz-bucket-region");
    if (!region) region = calve_xml_text(s->call->xml, "Region", "");
    int status = s->call->response.status;
    if ((status != 301 && status != 307 && status != 400) || !calve_aws_is_label(calve_bytes_of(region)) ||
        strchr(region, '.') || strcmp(region, s->region) == 0)
        return false;
    calve_error ignored;
    pthread_mutex_lock(&s->s3->lock);
    bool noted = calve_props_set(&s->s3->regions, &s->s3->arena, s->bucket, region, &ignored) == CALVE_OK;
    s->region = calve_props_get(&s->s3->regions, s->bucket, s->region);
    pthread_mutex_unlock(&s->s3->lock);
    return noted;
}

/* Object Lock takes no upload without a checksum. Other buckets are spared the time that MD5 takes. */
static bool learn_of_digests(const sending *s) {
    const calve_s3_call *call = s->call;
    bool is_asked = call->response.status == 400 && !s->digest && strcmp(call->request.method, "PUT") == 0 &&
                    strcasestr(calve_xml_text(call->xml, "Message", ""), "content-md5");
    if (is_asked) s->s3->wants_digests = true;
    return is_asked;
}

/* A timeout that a gateway reports proves as little as one of our own. */
static bool is_verdict(int status) {
    return (status >= 300 && status < 500 && status != 408 && status != 499) || status == 501;
}

static calve_status keep_trying(sending *s, calve_error *err) {
    calve_s3_call *call = s->call;
    bool moved = false, renewed = false;
    CALVE_TRY(find_keys(s, NULL, err));
    for (int failures = 0;;) {
        calve_status st = send_once(s, err);
        if (st == CALVE_OK) return st;
        calve_aws_keys_redact(err, &s->keys);
        calve_http_redact(err, calve_props_get(&s->s3->options.key_headers,
                                               "x-amz-server-side-encryption-customer-key", NULL));
        call->may_have_acted |= call->response.was_sent && !is_verdict(call->response.status);
        if (learn_of_digests(s)) continue;
        if (!moved && (moved = learn_region(s))) continue;
        if (st == CALVE_DENIED && s->keys.token && !renewed) {
            calve_aws_keys rejected = s->keys;
            renewed = true;
            CALVE_TRY(find_keys(s, &rejected, err));
            if (!calve_aws_keys_equal(&rejected, &s->keys)) continue;
        }
        if (!call->response.is_passing || ++failures >= s->s3->options.tries) return st;
        CALVE_TRY(calve_http_pause(s->s3->http, &s->request, &call->response, failures, err));
    }
}

calve_status calve_s3_send(calve_s3_call *call, calve_s3 *s3, calve_error *err) {
    calve_s3_place place;
    call->code = "";
    CALVE_TRY(calve_s3_locate(&place, call->path, err));
    if (!call->to_bucket && !place.key[0])
        return calve_error_set(err, CALVE_INVALID, "it names only a bucket");
    sending s = {call, s3, calve_arena_text(&call->arena, place.bucket), call->to_bucket ? "" : place.key};
    CALVE_TRY(calve_allocated(s.bucket, err));
    pthread_mutex_lock(&s3->lock);
    s.region = calve_props_get(&s3->regions, s.bucket, s3->options.region);
    pthread_mutex_unlock(&s3->lock);
    calve_status st = keep_trying(&s, err);
    calve_buf_free(&s.url);
    return st;
}
