/* options.c: the S3 settings, under the names that PyIceberg and Java give them. */
#include <strings.h>

#include "storage/http/digest.h"
#include "storage/http/url.h"
#include "storage/s3/profile.h"
#include "storage/s3/store.h"

enum {
    DEFAULT_RETRIES = 5,
    CUSTOMER_KEY_BYTES = 32,
    DEFAULT_PART_BYTES = 8 << 20,
    LEAST_PART_BYTES = 5 << 20,
    MOST_PART_BYTES = 1 << 30
};

#define SSE "x-amz-server-side-encryption"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static calve_status refuse_lacking(const calve_props *settings, calve_error *err) {
    static const calve_prop lacking[] = {{"s3.signer", "remote signing"},
                                         {"s3.remote-signing-enabled", "remote signing"},
                                         {"s3.access-grants.enabled", "S3 Access Grants"},
                                         {"s3.access-points.", "mapping buckets to access points"},
                                         {"s3.delete.tags.", "tagging objects before deleting them"},
                                         {"client.credentials-provider", "a Java credentials provider"}};
    for (size_t i = 0; i < settings->count; i++) {
        const calve_prop *setting = &settings->items[i];
        if (!setting->value[0] || strcasecmp(setting->value, "false") == 0) continue;
        for (size_t k = 0; k < CALVE_COUNT(lacking); k++)
            if (starts_with(setting->key, lacking[k].key))
                return calve_error_set(err, CALVE_UNSUPPORTED,
                                       "the setting %s asks for %s, which is not supported", setting->key,
                                       lacking[k].value);
    }
    return CALVE_OK;
}

static calve_status read_endpoint(calve_s3_options *out, calve_arena *arena, const calve_props *settings,
                                  calve_error *err) {
    const char *url = calve_props_get(settings, "s3.endpoint", "");
    if (!url[0]) url = calve_aws_variable("AWS_ENDPOINT_URL_S3");
    if (!url) url = calve_aws_variable("AWS_ENDPOINT_URL");
    if (!url) {
        calve_props profile;
        CALVE_TRY(calve_aws_profile(&profile, arena, calve_aws_setting(settings, "s3", "profile-name"), err));
        url = calve_props_get(&profile, "endpoint_url", NULL);
    }
    /* PyIceberg takes a bare host. */
    if (url && !strstr(url, "://"))
        CALVE_TRY(calve_allocated(url = calve_arena_printf(arena, "https://%s", url), err));
    if (url) CALVE_TRY(calve_url_base(&out->endpoint, arena, url, "s3.endpoint", err));
    bool is_virtual;
    CALVE_TRY(calve_props_bool(&is_virtual, settings, "s3.force-virtual-addressing", false, err));
    CALVE_TRY(calve_props_bool(&out->path_style, settings, "s3.path-style-access", url && !is_virtual, err));
    if (is_virtual && out->path_style)
        return calve_error_set(err, CALVE_USAGE,
                               "s3.force-virtual-addressing contradicts s3.path-style-access");
    return calve_aws_region(&out->region, arena, settings, "s3", err);
}

static calve_status read_customer_key(calve_props *headers, calve_arena *arena, const char *key,
                                      calve_error *err) {
    calve_bytes raw;
    const char *digest;
    if (!key) return calve_error_set(err, CALVE_USAGE, "s3.sse.type custom needs s3.sse.key");
    CALVE_TRY(calve_error_wrap(err, calve_base64_read(&raw, arena, key, err), "s3.sse.key"));
    if (raw.size != CUSTOMER_KEY_BYTES)
        return calve_error_set(err, CALVE_USAGE, "s3.sse.key holds %zu bytes, but AES256 needs %d", raw.size,
                               CUSTOMER_KEY_BYTES);
    CALVE_TRY(calve_base64(&key, arena, raw, err)); /* without the blanks around it */
    CALVE_TRY(calve_md5_base64(&digest, arena, raw, err));
    CALVE_TRY(calve_props_set(headers, arena, SSE "-customer-algorithm", "AES256", err));
    CALVE_TRY(calve_props_set(headers, arena, SSE "-customer-key", key, err));
    return calve_props_set(headers, arena, SSE "-customer-key-md5", digest, err);
}

static calve_status read_encryption(calve_s3_options *out, calve_arena *arena, const calve_props *settings,
                                    calve_error *err) {
    static const calve_prop kinds[] = {{"s3", "AES256"}, {"kms", "aws:kms"}, {"dsse-kms", "aws:kms:dsse"}};
    const char *key =
        calve_props_get(settings, "s3.sse.key", calve_props_get(settings, "s3.sse-kms-key-id", NULL));
    const char *name =
        calve_props_get(settings, "s3.sse.type", NULL) ? "s3.sse.type" : "s3.server-side-encryption";
    const char *type = calve_props_get(settings, name, "none");
    if (strcasecmp(type, "custom") == 0) return read_customer_key(&out->key_headers, arena, key, err);
    if (key && !strcasestr(type, "kms"))
        return calve_error_set(err, CALVE_USAGE, "an encryption key is set, but %s does not ask for one",
                               name);
    if (strcasecmp(type, "none") == 0) return CALVE_OK;
    if (key) CALVE_TRY(calve_props_set(&out->object_headers, arena, SSE "-aws-kms-key-id", key, err));
    for (size_t i = 0; i < CALVE_COUNT(kinds); i++)
        if (strcasecmp(type, kinds[i].key) == 0 || strcasecmp(type, kinds[i].value) == 0)
            return calve_props_set(&out->object_headers, arena, SSE, kinds[i].value, err);
    return calve_error_set(err, CALVE_USAGE, "%s: '%s' is not one of none, s3, kms, dsse-kms and custom",
                           name, type);
}

static calve_status read_headers(calve_s3_options *out, calve_arena *arena, const calve_props *settings,
                                 calve_error *err) {
    static const char tag[] = "s3.write.tags.";
    calve_props *headers = &out->object_headers;
    calve_buf tags = {0};
    bool requester_pays;
    calve_status st;
    for (size_t i = 0; i < settings->count; i++) {
        const char *key = settings->items[i].key, *value = settings->items[i].value;
        if (starts_with(key, tag)) CALVE_CHECK(calve_url_parameter(&tags, key + strlen(tag), value, err));
        if (strcmp(key, "s3.acl") == 0) CALVE_CHECK(calve_props_set(headers, arena, "x-amz-acl", value, err));
        if (strcmp(key, "s3.write.storage-class") == 0)
            CALVE_CHECK(calve_props_set(headers, arena, "x-amz-storage-class", value, err));
    }
    if (tags.size) CALVE_CHECK(calve_props_set(headers, arena, "x-amz-tagging", calve_buf_text(&tags), err));
    CALVE_CHECK(calve_props_set(headers, arena, "content-type", "application/octet-stream", err));
    CALVE_CHECK(calve_props_bool(&requester_pays, settings, "s3.requester-pays", false, err));
    if (requester_pays)
        st = calve_props_set(&out->every_headers, arena, "x-amz-request-payer", "requester", err);
done:
    calve_buf_free(&tags);
    return st;
}

static calve_status read_number(int64_t *out, const calve_props *settings, const char *key, int64_t fallback,
                                int64_t least, int64_t most, calve_error *err) {
    CALVE_TRY(calve_props_int(out, settings, key, fallback, err));
    if (*out >= least && *out <= most) return CALVE_OK;
    return calve_error_set(err, CALVE_USAGE, "%s must be from %" PRId64 " to %" PRId64, key, least, most);
}

calve_status calve_s3_options_read(calve_s3_options *out, calve_arena *arena, const calve_props *settings,
                                   calve_error *err) {
    *out = (calve_s3_options){.http.proxy = calve_props_get(settings, "s3.proxy-uri", NULL)};
    int64_t retries, part_bytes;
    CALVE_TRY(refuse_lacking(settings, err));
    CALVE_TRY(read_endpoint(out, arena, settings, err));
    CALVE_TRY(read_encryption(out, arena, settings, err));
    CALVE_TRY(read_headers(out, arena, settings, err));
    CALVE_TRY(calve_props_bool(&out->anonymous, settings, "s3.anonymous", false, err));
    CALVE_TRY(calve_props_bool(&out->may_delete, settings, "s3.delete-enabled", true, err));
    CALVE_TRY(read_number(&retries, settings, "s3.retry.num-retries", DEFAULT_RETRIES, 0, 100, err));
    CALVE_TRY(read_number(&part_bytes, settings, "s3.multipart.part-size-bytes", DEFAULT_PART_BYTES,
                          LEAST_PART_BYTES, MOST_PART_BYTES, err));
    out->tries = (int)retries + 1;
    out->part_bytes = (size_t)part_bytes;
    CALVE_TRY(calve_http_read_seconds(&out->http.connect_timeout_ms, settings, "s3.connect-timeout", err));
    CALVE_TRY(calve_http_read_seconds(&out->http.stall_timeout_ms, settings, "s3.request-timeout", err));
    return calve_http_read_tls(&out->http, settings, "AWS_CA_BUNDLE", err);
}
