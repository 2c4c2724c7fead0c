/* vended.c: keys by prefix, the longest winning, and then those of the table's config. They are renewed
 * shortly before they expire, or when the store refuses them. */
#include "catalog/rest/vended.h"

#include <strings.h>

#include "base/mem.h"
#include "storage/s3/credentials.h"
#include "storage/s3/s3.h"

typedef struct vendor {
    calve_vendor base;
    const calve_env *env;
    calve_rest *rest;
    char *table_path;
    pthread_mutex_t lock; /* over the rest */
    json_t *grants;       /* the members "storage-credentials" and "config" of the last answer */
    int64_t granted_ms;
} vendor;

static const char *text_of(const json_t *object, const char *key) {
    const char *text = calve_rest_text(json_object_get(object, key));
    return text && text[0] ? text : NULL;
}

/* s3, s3a and s3n name the same places, and a bare scheme is a prefix too. */
static bool covers(const char *prefix, const char *path) {
    if (strncasecmp(prefix, "s3", 2) != 0 || !calve_s3_serves(path)) return false;
    prefix += strcspn(prefix, ":");
    return strncmp(strchr(path, ':'), prefix, strlen(prefix)) == 0;
}

static json_t *credential_for(const json_t *grants, const char *path) {
    const json_t *list = json_object_get(grants, "storage-credentials");
    json_t *best = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *prefix = text_of(json_array_get(list, i), "prefix");
        if (!prefix || !covers(prefix, path) || strlen(prefix + strcspn(prefix, ":")) < longest) continue;
        longest = strlen(prefix + strcspn(prefix, ":"));
        best = json_object_get(json_array_get(list, i), "config");
    }
    return best;
}

static calve_aws_keys keys_for(const json_t *grants, const char *path) {
    const json_t *config = credential_for(grants, path);
    if (!text_of(config, "s3.access-key-id")) config = json_object_get(grants, "config");
    calve_aws_keys keys = {text_of(config, "s3.access-key-id"), text_of(config, "s3.secret-access-key"),
                           text_of(config, "s3.session-token")};
    const char *expiry = text_of(config, "s3.session-token-expires-at-ms");
    if (!expiry) expiry = text_of(config, "expiration-time");
    if (!expiry || !calve_parse_int(&keys.expires_ms, expiry)) keys.expires_ms = 0;
    return keys.id && keys.secret ? keys : (calve_aws_keys){0};
}

static calve_status keep_grants(vendor *v, const json_t *answer, calve_error *err) {
    /* The credentials endpoint gives no config, and the table's own token is in the one that came before. */
    json_t *grants,
        *config = json_object_get(json_object_get(answer, "config") ? answer : v->grants, "config");
    CALVE_TRY(calve_json_pack(&grants, err, "{s:O?,s:O?}", "storage-credentials",
                              json_object_get(answer, "storage-credentials"), "config", config));
    json_decref(v->grants);
    v->grants = grants;
    return CALVE_OK;
}

static calve_status ask(vendor *v, const char *suffix, const char *path, calve_error *err) {
    calve_rest_call call = {"GET", .table_token = text_of(json_object_get(v->grants, "config"), "token")};
    calve_status st;
    CALVE_CHECK(calve_buf_printf(&call.path, err, "%s%s", v->table_path, suffix));
    CALVE_CHECK(calve_rest_send(&call, v->rest, err));
    st = keys_for(call.answer, path).id ? keep_grants(v, call.answer, err)
                                        : calve_error_set(err, CALVE_DENIED, "the catalog sent none");
done:
    calve_rest_call_free(&call);
    return st;
}

static calve_status renew(vendor *v, const char *path, const calve_aws_keys *rejected, calve_error *err) {
    calve_aws_keys keys = keys_for(v->grants, path);
    int64_t now_ms = calve_env_now_ms(v->env);
    bool is_rejected = rejected && calve_aws_keys_equal(rejected, &keys);
    if (!keys.id || (!is_rejected && now_ms < calve_renewal_time(v->granted_ms, keys.expires_ms)))
        return CALVE_OK;
    v->granted_ms = now_ms;
    /* Not every server has the endpoint for this, but loading the table brings keys too. */
    calve_status st = ask(v, "/credentials", path, err);
    if (st != CALVE_OK && st != CALVE_CANCELLED) st = ask(v, "?snapshots=refs", path, err);
    if (st == CALVE_OK || (!is_rejected && now_ms < keys.expires_ms)) return CALVE_OK;
    if (st != CALVE_CANCELLED && st != CALVE_IO && st != CALVE_NO_MEMORY) st = CALVE_DENIED;
    return calve_error_wrap(err, st, "cannot renew the vended credentials");
}

static calve_status vend(calve_aws_keys *out, calve_arena *arena, calve_vendor *self, const char *path,
                         const calve_aws_keys *rejected, calve_error *err) {
    vendor *v = (vendor *)self;
    pthread_mutex_lock(&v->lock);
    calve_status st = renew(v, path, rejected, err);
    if (st == CALVE_OK) st = calve_aws_keys_copy(out, arena, keys_for(v->grants, path), err);
    pthread_mutex_unlock(&v->lock);
    return st;
}

static void free_vendor(calve_vendor *self) {
    vendor *v = (vendor *)self;
    calve_rest_release(v->rest);
    json_decref(v->grants);
    pthread_mutex_destroy(&v->lock);
    calve_free(v->table_path);
    calve_free(v);
}

static calve_status gather_settings(calve_props *out, calve_arena *arena, calve_rest *rest, json_t *answer,
                                    calve_error *err) {
    const char *location = text_of(json_object_get(answer, "metadata"), "location");
    const char *inside = calve_arena_printf(arena, "%s/", location ? location : "");
    CALVE_TRY(calve_allocated(inside, err));
    CALVE_TRY(calve_props_set_all(out, arena, calve_rest_settings(rest), err));
    CALVE_TRY(calve_rest_merge(out, arena, json_object_get(answer, "config"), err));
    CALVE_TRY(calve_rest_merge(out, arena, credential_for(answer, inside), err));
    if (strcasecmp(calve_props_get(out, "scan-planning-mode", ""), "server") == 0)
        return calve_error_set(err, CALVE_UNSUPPORTED, "scan-planning-mode server is not supported");
    if (calve_json_member(answer, "remote-signing-config"))
        CALVE_TRY(calve_props_set(out, arena, "s3.remote-signing-enabled", "true", err));
    /* A server may offer both ways in. With keys, its signer is not needed. */
    for (size_t i = 0; keys_for(answer, inside).id && i < out->count; i++)
        if (strncmp(out->items[i].key, "s3.signer", strlen("s3.signer")) == 0 ||
            strcmp(out->items[i].key, "s3.remote-signing-enabled") == 0)
            out->items[i].value = "";
    return CALVE_OK;
}

calve_status calve_rest_storage(calve_io **out, const calve_env *env, calve_rest *rest,
                                const char *table_path, json_t *answer, calve_error *err) {
    vendor *v = CALVE_NEW(vendor, 1);
    CALVE_TRY(calve_allocated(v, err));
    *v = (vendor){{vend, free_vendor},       env,
                  calve_rest_share(rest),    calve_strdup(table_path),
                  PTHREAD_MUTEX_INITIALIZER, .granted_ms = calve_env_now_ms(env)};
    calve_arena arena = {0};
    calve_props settings = {0};
    calve_status st = calve_allocated(v->table_path, err);
    if (st == CALVE_OK) st = keep_grants(v, answer, err);
    if (st == CALVE_OK) st = gather_settings(&settings, &arena, rest, answer, err);
    if (st == CALVE_OK)
        st = calve_io_new_vended(out, env, &settings, &v->base, err);
    else
        free_vendor(&v->base);
    calve_arena_free(&arena);
    return st;
}
