/* s3.c: the operations on names: publishing, removing and listing. */
#include "storage/s3/s3.h"

#include <strings.h>

#include "base/mem.h"
#include "storage/http/digest.h"
#include "storage/http/url.h"
#include "storage/path.h"
#include "storage/s3/cache.h"
#include "storage/s3/tail.h"

enum { MAX_BATCH_KEYS = 1000, MAX_BUDGET = 128 << 20 };

bool calve_s3_serves(const char *path) {
    size_t size = calve_path_scheme(path).size;
    return strncasecmp(path, "s3", 2) == 0 && (size == 2 || (size == 3 && strchr("anAN", path[2])));
}

size_t calve_s3_budget(void) {
    return CALVE_MIN(calve_mem_share() / 2, (size_t)MAX_BUDGET);
}

/* An object is durable once S3 has answered. */
static calve_status s3_sync(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    (void)paths, (void)count;
    return calve_s3_catch_up((calve_s3 *)io, err);
}

calve_status calve_s3_prepare_put(calve_s3_call *call, const calve_s3 *s3, const char *path,
                                  calve_bytes bytes, calve_error *err) {
    *call = (calve_s3_call){path, {"PUT", .body = bytes}};
    CALVE_TRY(calve_s3_add_headers(call, &s3->options.object_headers, err));
    return calve_s3_add_headers(call, &s3->options.key_headers, err);
}

calve_status calve_s3_put(bool *may_exist, calve_s3 *s3, const char *path, calve_bytes bytes,
                          calve_error *err) {
    calve_s3_call call;
    calve_status st = calve_s3_prepare_put(&call, s3, path, bytes, err);
    call.request.outlives_cancel = true;
    if (st == CALVE_OK) st = calve_env_check(s3->env, err);
    if (st == CALVE_OK) st = calve_s3_send(&call, s3, err);
    *may_exist = call.may_have_acted;
    calve_s3_call_free(&call);
    return st;
}

/* The name is taken, perhaps by our own earlier attempt, or by a copy of this one that a gateway sent twice.
 * What the object holds tells. */
static calve_status find_winner(calve_io *io, const char *path, calve_bytes bytes, calve_error *err) {
    calve_buf found = {0};
    calve_status st = calve_io_read_all(&found, io, path, err);
    if (st != CALVE_OK)
        st = CALVE_COMMIT_UNKNOWN;
    else if (!calve_bytes_equal(calve_buf_view(&found), bytes))
        st = CALVE_EXISTS;
    calve_buf_free(&found);
    return st;
}

static calve_status s3_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                               calve_error *err) {
    calve_s3 *s3 = (calve_s3 *)io;
    calve_s3_call call;
    calve_status st;
    CALVE_CHECK(calve_s3_prepare_put(&call, s3, path, bytes, err));
    CALVE_CHECK(calve_env_check(s3->env, err));
    if (!replace) CALVE_CHECK(calve_props_set(&call.request.headers, &call.arena, "if-none-match", "*", err));
    call.request.at_most_once = !replace; /* so that every attempt is one that we know of */
    call.request.outlives_cancel = true;
    st = calve_s3_send(&call, s3, err);
    if (st == CALVE_EXISTS)
        st = find_winner(io, path, bytes, err);
    else if (st != CALVE_OK && call.may_have_acted)
        st = CALVE_COMMIT_UNKNOWN;
    if (st == CALVE_EXISTS) calve_error_set(err, st, "it already exists");
    if (call.response.status == 501 && st == CALVE_IO && !replace)
        st = calve_error_wrap(err, CALVE_UNSUPPORTED, "the store has no conditional PUT");
done:
    calve_s3_call_free(&call);
    return calve_error_wrap(err, st, "cannot publish %s", path);
}

static calve_status remove_one(calve_s3 *s3, const char *path, calve_error *err) {
    calve_s3_call call = {path, {"DELETE", .outlives_cancel = true}};
    calve_status st = calve_s3_send(&call, s3, err);
    calve_s3_call_free(&call);
    return calve_error_wrap(err, st == CALVE_NOT_FOUND ? CALVE_OK : st, "cannot remove %s", path);
}

/* XML cannot carry a control character. */
static bool joins_batch(calve_s3_place *out, const char *path, calve_bytes bucket) {
    calve_error ignored;
    for (const char *at = path; *at; at++)
        if ((unsigned char)*at < ' ') return false;
    return calve_s3_locate(out, path, &ignored) == CALVE_OK && out->key[0] &&
           (!bucket.size || calve_bytes_equal(out->bucket, bucket));
}

/* Writes the request for as many of the first paths as one can take. */
static calve_status write_batch(calve_buf *body, size_t *taken, const char *const *paths, size_t count,
                                calve_error *err) {
    calve_s3_place place = {0};
    CALVE_TRY(calve_buf_append_text(body, "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">", err));
    for (*taken = 0;
         *taken < CALVE_MIN(count, MAX_BATCH_KEYS) && joins_batch(&place, paths[*taken], place.bucket);
         ++*taken) {
        CALVE_TRY(calve_buf_append_text(body, "<Object>", err));
        CALVE_TRY(calve_xml_write(body, "Key", place.key, err));
        CALVE_TRY(calve_buf_append_text(body, "</Object>", err));
    }
    return calve_buf_append_text(body, "<Quiet>true</Quiet></Delete>", err);
}

static calve_status send_batch(calve_s3_call *call, calve_s3 *s3, calve_error *err) {
    const char *digest;
    CALVE_TRY(calve_md5_base64(&digest, &call->arena, call->request.body, err));
    CALVE_TRY(calve_props_set(&call->request.headers, &call->arena, "content-md5", digest, err));
    CALVE_TRY(calve_url_parameter(&call->query, "delete", "", err));
    return calve_s3_send(call, s3, err);
}

/* Whatever a batch did not remove is tried by itself. That gives the error its path, and it serves stores
 * without batches, paths that need other keys, and a libcrypto in FIPS mode, which has no MD5. */
static calve_status remove_batch(size_t *taken, calve_s3 *s3, const char *const *paths, size_t count,
                                 calve_error *err) {
    calve_s3_call call = {paths[0], {"POST", .outlives_cancel = true}, .to_bucket = true, .reads_xml = true};
    calve_buf body = {0};
    calve_status st;
    CALVE_CHECK(write_batch(&body, taken, paths, count, err));
    if (*taken <= 1) {
        *taken = 1;
        st = remove_one(s3, paths[0], err);
        goto done;
    }
    call.request.body = calve_buf_view(&body);
    st = calve_error_wrap(err, send_batch(&call, s3, err), "cannot remove %s", paths[0]);
    bool is_down = call.response.is_passing && call.response.status != 200;
    if (st == CALVE_OK ? !calve_xml_text(call.xml, "Error", NULL) : is_down) goto done;
    for (size_t i = 0; i < *taken; i++) CALVE_CHECK(remove_one(s3, paths[i], err));
done:
    calve_buf_free(&body);
    calve_s3_call_free(&call);
    return st;
}

static calve_status s3_remove(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    calve_s3 *s3 = (calve_s3 *)io;
    if (!s3->options.may_delete)
        return calve_error_set(err, CALVE_DENIED, "cannot remove %s: s3.delete-enabled is false", paths[0]);
    calve_s3_forget(s3);
    for (size_t first = 0, taken = 0; first < count; first += taken)
        CALVE_TRY(remove_batch(&taken, s3, paths + first, count - first, err));
    return CALVE_OK;
}

typedef struct listing {
    calve_s3 *s3;
    const char *folder; /* with a slash at its end */
    const char *prefix;
    bool recursive;
    calve_list_fn visit;
    void *context;
    bool is_encoded; /* the page's keys are */
    calve_buf token; /* empty before the first page and after the last */
} listing;

static calve_status visit_entry(const listing *l, calve_arena *arena, const calve_xml *element,
                                calve_error *err) {
    bool is_object = strcmp(element->name, "Contents") == 0;
    if (!is_object && strcmp(element->name, "CommonPrefixes") != 0) return CALVE_OK;
    const char *key = calve_xml_text(element, is_object ? "Key" : "Prefix", "");
    if (l->is_encoded) CALVE_TRY(calve_url_decode(&key, arena, key, err));
    size_t skipped = strlen(l->prefix), size = strlen(key);
    if (size <= skipped || strncmp(key, l->prefix, skipped) != 0) return CALVE_OK;
    /* Hadoop and the consoles mark a folder by an object whose key ends in a slash. */
    calve_listed entry = {.is_folder = key[size - 1] == '/'};
    entry.path = calve_arena_printf(arena, "%s%.*s", l->folder, (int)(size - skipped - entry.is_folder),
                                    key + skipped);
    CALVE_TRY(calve_allocated(entry.path, err));
    if (!entry.is_folder) {
        int64_t bytes;
        if (!calve_parse_int(&bytes, calve_xml_text(element, "Size", "")) || bytes < 0)
            return calve_error_set(err, CALVE_IO, "the listing gives %s no size", entry.path);
        entry.size = (uint64_t)bytes;
        calve_status st =
            calve_instant_read(&entry.modified_ms, calve_xml_text(element, "LastModified", ""), err);
        CALVE_TRY(calve_error_wrap(err, st, "the time of %s in the listing", entry.path));
    }
    return l->visit(l->context, &entry, err);
}

static calve_status fetch_page(calve_s3_call *call, listing *l, calve_error *err) {
    CALVE_TRY(calve_url_parameter(&call->query, "list-type", "2", err));
    /* A key may hold characters that XML cannot. */
    CALVE_TRY(calve_url_parameter(&call->query, "encoding-type", "url", err));
    CALVE_TRY(calve_url_parameter(&call->query, "prefix", l->prefix, err));
    CALVE_TRY(calve_url_parameter(&call->query, "delimiter", l->recursive ? NULL : "/", err));
    CALVE_TRY(calve_url_parameter(&call->query, "continuation-token",
                                  l->token.size ? calve_buf_text(&l->token) : NULL, err));
    CALVE_TRY(calve_s3_send(call, l->s3, err));
    if (strcmp(call->xml->name, "ListBucketResult") != 0)
        return calve_error_set(err, CALVE_IO, "the answer is not a listing");
    l->is_encoded = strcmp(calve_xml_text(call->xml, "EncodingType", ""), "url") == 0;
    bool has_more = strcmp(calve_xml_text(call->xml, "IsTruncated", ""), "true") == 0;
    const char *token = has_more ? calve_xml_text(call->xml, "NextContinuationToken", "") : "";
    if (has_more && (!token[0] || strcmp(token, calve_buf_text(&l->token)) == 0))
        return calve_error_set(err, CALVE_IO, "the listing is cut short, and gives no way to go on");
    calve_buf_clear(&l->token);
    return calve_buf_append_text(&l->token, token, err);
}

static calve_status list_page(listing *l, calve_error *err) {
    calve_s3_call call = {l->folder, {"GET"}, .to_bucket = true, .reads_xml = true};
    calve_status st;
    CALVE_CHECK(calve_error_wrap(err, fetch_page(&call, l, err), "cannot list %s", l->folder));
    for (const calve_xml *element = call.xml->children; element; element = element->next)
        CALVE_CHECK(visit_entry(l, &call.arena, element, err));
done:
    calve_s3_call_free(&call);
    return st;
}

static calve_status s3_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                            void *context, calve_error *err) {
    char *slashed = calve_format("%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    CALVE_TRY(calve_allocated(slashed, err));
    calve_s3_place place;
    calve_status st = calve_error_wrap(err, calve_s3_locate(&place, slashed, err), "cannot list %s", folder);
    listing l = {(calve_s3 *)io, slashed, place.key, recursive, visit, context};
    while (st == CALVE_OK && (st = list_page(&l, err)) == CALVE_OK && l.token.size) continue;
    calve_buf_free(&l.token);
    calve_free(slashed);
    return st;
}

static void s3_free(calve_io *io) {
    calve_s3 *s3 = (calve_s3 *)io;
    calve_s3_forget(s3);
    calve_s3_cache_free(s3->cache);
    calve_crew_free(s3->crew);
    calve_http_free(s3->http);
    calve_aws_credentials_free(&s3->credentials);
    pthread_mutex_destroy(&s3->lock);
    calve_arena_free(&s3->arena);
    calve_free(s3);
}

calve_status calve_s3_new(calve_io **out, const calve_env *env, const calve_props *settings,
                          calve_vendor *vendor, calve_error *err) {
    static const calve_io_ops ops = {calve_s3_open, calve_s3_create, s3_sync, s3_publish,
                                     s3_remove,     s3_list,         s3_free, calve_s3_expect};
    *out = NULL;
    calve_s3 *s3 = CALVE_NEW(calve_s3, 1);
    CALVE_TRY(calve_allocated(s3, err));
    *s3 = (calve_s3){{&ops},
                     env,
                     .vendor = vendor,
                     .credentials = {env, settings, "s3", PTHREAD_MUTEX_INITIALIZER},
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&s3->tails);
    calve_status st = calve_s3_options_read(&s3->options, &s3->arena, settings, err);
    if (st == CALVE_OK) st = calve_http_new(&s3->http, env, &s3->options.http, err);
    if (st == CALVE_OK) st = calve_crew_new(&s3->crew, err);
    if (st == CALVE_OK) st = calve_s3_cache_new(&s3->cache, s3, err);
    if (st == CALVE_OK)
        *out = &s3->base;
    else
        s3_free(&s3->base);
    return st;
}
