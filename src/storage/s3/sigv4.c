/* sigv4.c: see sigv4.h. Every header that the request has is signed. */
#include "storage/s3/sigv4.h"

#include <time.h>

#include "base/vec.h"
#include "storage/http/digest.h"
#include "storage/http/url.h"

static calve_status copy_text(const char **text, calve_arena *arena, calve_error *err) {
    return *text ? calve_allocated(*text = calve_arena_strdup(arena, *text), err) : CALVE_OK;
}

calve_status calve_aws_keys_copy(calve_aws_keys *out, calve_arena *arena, calve_aws_keys keys,
                                 calve_error *err) {
    CALVE_TRY(copy_text(&keys.id, arena, err));
    CALVE_TRY(copy_text(&keys.secret, arena, err));
    CALVE_TRY(copy_text(&keys.token, arena, err));
    *out = keys;
    return CALVE_OK;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool calve_aws_keys_equal(const calve_aws_keys *a, const calve_aws_keys *b) {
    return same_text(a->id, b->id) && same_text(a->secret, b->secret) && same_text(a->token, b->token);
}

void calve_aws_keys_redact(calve_error *err, const calve_aws_keys *keys) {
    calve_http_redact(err, keys->secret);
    calve_http_redact(err, keys->token);
}

static int by_key(const void *a, const void *b) {
    const calve_prop *x = a, *y = b;
    int order = strcmp(x->key, y->key);
    return order ? order : strcmp(x->value, y->value);
}

static calve_status write_query(calve_buf *out, calve_arena *arena, calve_bytes query, calve_error *err) {
    if (!query.size) return CALVE_OK;
    char *text = calve_arena_text(arena, query);
    CALVE_TRY(calve_allocated(text, err));
    CALVE_VEC(calve_prop) pairs = {0};
    calve_status st = CALVE_OK;
    for (char *value; st == CALVE_OK && (value = strsep(&text, "&"));) {
        const char *key = strsep(&value, "=");
        st = CALVE_VEC_PUSH(&pairs, ((calve_prop){key, value ? value : ""}), err);
    }
    CALVE_VEC_SORT(&pairs, by_key);
    for (size_t i = 0; st == CALVE_OK && i < pairs.count; i++)
        st = calve_buf_printf(out, err, "%s%s=%s", i ? "&" : "", pairs.items[i].key, pairs.items[i].value);
    CALVE_VEC_FREE(&pairs);
    return st;
}

/* A value counts without its outer blanks, and with each inner run of them as one space. */
static calve_status write_header(calve_buf *out, const calve_prop *header, calve_error *err) {
    CALVE_TRY(calve_buf_printf(out, err, "%s:", header->key));
    const char *gap = "";
    for (const char *word = header->value; *(word += strspn(word, " \t")); gap = " ") {
        int size = (int)strcspn(word, " \t");
        CALVE_TRY(calve_buf_printf(out, err, "%s%.*s", gap, size, word));
        word += size;
    }
    return calve_buf_append_text(out, "\n", err);
}

typedef struct signing {
    calve_http_request *request;
    calve_arena *arena;
    calve_url url;
    bool is_s3;
    char payload[CALVE_SHA256_TEXT], time[sizeof "20250101T000000Z"];
    calve_buf canonical, names;
} signing;

static calve_status add_headers(signing *s, const calve_aws_keys *keys, int64_t now_ms, calve_error *err) {
    calve_props *headers = &s->request->headers;
    struct tm utc;
    strftime(s->time, sizeof s->time, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){now_ms / 1000}, &utc));
    /* TLS already guards a body, and only S3 accepts one that is not hashed. */
    if (s->is_s3 && s->url.is_secure)
        strcpy(s->payload, "UNSIGNED-PAYLOAD");
    else
        CALVE_TRY(calve_sha256_text(s->payload, s->request->body, err));
    const char *host = calve_arena_text(s->arena, s->url.host);
    CALVE_TRY(calve_allocated(host, err));
    CALVE_TRY(calve_props_set(headers, s->arena, "host", host, err));
    CALVE_TRY(calve_props_set(headers, s->arena, "x-amz-date", s->time, err));
    CALVE_TRY(calve_props_set(headers, s->arena, "x-amz-content-sha256", s->payload, err));
    if (keys->token) CALVE_TRY(calve_props_set(headers, s->arena, "x-amz-security-token", keys->token, err));
    calve_props_sort(headers);
    return CALVE_OK;
}

static calve_status write_canonical(signing *s, calve_error *err) {
    calve_buf *out = &s->canonical;
    const calve_props *headers = &s->request->headers;
    CALVE_TRY(calve_buf_printf(out, err, "%s\n%s", s->request->method, s->url.path.size ? "" : "/"));
    /* Every service but S3 escapes the path a second time. */
    CALVE_TRY(calve_url_escape(out, s->url.path, s->is_s3 ? "/%" : "/", err));
    CALVE_TRY(calve_buf_append_text(out, "\n", err));
    CALVE_TRY(write_query(out, s->arena, s->url.query, err));
    CALVE_TRY(calve_buf_append_text(out, "\n", err));
    for (size_t i = 0; i < headers->count; i++) {
        CALVE_TRY(write_header(out, &headers->items[i], err));
        CALVE_TRY(calve_buf_printf(&s->names, err, "%s%s", i ? ";" : "", headers->items[i].key));
    }
    return calve_buf_printf(out, err, "\n%s\n%s", calve_buf_text(&s->names), s->payload);
}

static calve_status authorize(signing *s, const calve_aws_keys *keys, const char *region, const char *service,
                              calve_error *err) {
    char hash[CALVE_SHA256_TEXT];
    CALVE_TRY(calve_sha256_text(hash, calve_buf_view(&s->canonical), err));
    const char *day = calve_arena_printf(s->arena, "%.8s", s->time);
    const char *root = calve_arena_printf(s->arena, "AWS4%s", keys->secret);
    const char *scope = calve_arena_printf(s->arena, "%.8s/%s/%s/aws4_request", s->time, region, service);
    if (!day || !root || !scope) return calve_error_nomem(err);
    const char *text = calve_arena_printf(s->arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", s->time, scope, hash);
    CALVE_TRY(calve_allocated(text, err));

    const char *const chain[] = {day, region, service, "aws4_request", text};
    uint8_t digest[CALVE_SHA256_BYTES];
    calve_bytes key = calve_bytes_of(root);
    for (size_t i = 0; i < CALVE_COUNT(chain); i++) {
        CALVE_TRY(calve_hmac_sha256(digest, key, calve_bytes_of(chain[i]), err));
        key = (calve_bytes){digest, sizeof digest};
    }
    calve_sha256_spell(hash, digest);
    text = calve_arena_printf(s->arena, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                              keys->id, scope, calve_buf_text(&s->names), hash);
    CALVE_TRY(calve_allocated(text, err));
    return calve_props_set(&s->request->headers, s->arena, "authorization", text, err);
}

calve_status calve_sigv4_sign(calve_http_request *request, calve_arena *arena, const calve_aws_keys *keys,
                              const char *region, const char *service, int64_t now_ms, calve_error *err) {
    signing s = {request, arena, .is_s3 = strcmp(service, "s3") == 0};
    calve_status st;
    CALVE_CHECK(calve_url_parse(&s.url, request->url, "the address", err));
    CALVE_CHECK(add_headers(&s, keys, now_ms, err));
    CALVE_CHECK(write_canonical(&s, err));
    CALVE_CHECK(authorize(&s, keys, region, service, err));
done:
    calve_buf_free(&s.canonical);
    calve_buf_free(&s.names);
    return st;
}
