/* answers.c: the targets that hear from a server. The HTTP client is replaced at link time, so no socket
 * opens.
 *
 * The input is the answers in turn, each ending at a NUL: three digits of status, then the body. */
#include "catalog/catalog.h"
#include "storage/http/client.h"
#include "storage/s3/s3.h"
#include "support/writing.h"
#include "targets.h"

static calve_bytes unheard;

static calve_status answer(calve_http_response *out, calve_error *err) {
    *out = (calve_http_response){.was_sent = true, .headers = out->headers, .body = out->body};
    calve_buf_clear(&out->headers);
    calve_buf_clear(&out->body);
    const uint8_t *start = unheard.data, *end = unheard.size ? memchr(start, 0, unheard.size) : NULL;
    if (!end || end - start < 3) return calve_error_set(err, CALVE_IO, "the server has no more to say");
    unheard = (calve_bytes){end + 1, unheard.size - (size_t)(end + 1 - start)};
    for (int i = 0; i < 3; i++) out->status = out->status * 10 + (start[i] & 15) % 10;
    out->is_passing = out->status >= 500;
    return calve_buf_append(&out->body, start + 3, (size_t)(end - start) - 3, err);
}

#define WRAP(name, parameters)                                                                               \
    calve_status __wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                          \
    calve_status __wrap_##name parameters

WRAP(calve_http_send,
     (calve_http_response * out, calve_http *http, const calve_http_request *request, calve_error *err)) {
    (void)http, (void)request;
    return answer(out, err);
}

WRAP(calve_http_fetch, (calve_http_response * out, calve_http *http, const calve_http_request *request,
                        int tries, calve_error *err)) {
    (void)http, (void)request, (void)tries;
    return answer(out, err);
}

static void skip_sleep(void *self, int64_t duration) {
    (void)self, (void)duration;
}

static const calve_env env = {.sleep_ms = skip_sleep};

/* With keys of its own, so that none are looked for. */
static calve_status make_settings(calve_props *out, calve_arena *arena, calve_error *err) {
    static const char *const pairs[][2] = {
        {"type", "rest"},         {"uri", "http://server.invalid"}, {"s3.endpoint", "http://server.invalid"},
        {"s3.region", "nowhere"}, {"s3.access-key-id", "id"},       {"s3.secret-access-key", "secret"}};
    for (size_t i = 0; i < CALVE_COUNT(pairs); i++)
        CALVE_TRY(calve_props_set(out, arena, pairs[i][0], pairs[i][1], err));
    return CALVE_OK;
}

calve_status fuzz_rest(calve_bytes input, calve_error *err) {
    calve_arena arena = {0};
    calve_props settings = {0};
    calve_catalog *catalog = NULL;
    calve_names names = {0};
    calve_metadata *metadata = NULL;
    calve_io *io = NULL;
    calve_status st;
    unheard = input;
    CALVE_CHECK(make_settings(&settings, &arena, err));
    CALVE_CHECK(calve_catalog_connect(&catalog, &env, "fuzz", &settings, err));
    CALVE_CHECK(calve_catalog_list_tables(&names, &arena, catalog, "db", err));
    CALVE_CHECK(calve_catalog_load(&metadata, &io, catalog, "db.t", err));
    st = calve_catalog_list_namespaces(&names, &arena, catalog, err);
done:
    calve_io_free(io);
    calve_metadata_free(metadata);
    CALVE_VEC_FREE(&names);
    calve_catalog_free(catalog);
    calve_arena_free(&arena);
    return st;
}

static calve_status check_listed(void *folder, const calve_listed *entry, calve_error *err) {
    (void)err;
    /* Orphan removal deletes what is listed. */
    if (strncmp(entry->path, folder, strlen(folder)) != 0) abort();
    return CALVE_OK;
}

calve_status fuzz_s3(calve_bytes input, calve_error *err) {
    static const char *const paths[] = {"s3://bucket/t/a", "s3://bucket/t/b"};
    static char folder[] = "s3://bucket/t";
    calve_arena arena = {0};
    calve_props settings = {0};
    calve_io *io = NULL;
    calve_status st;
    unheard = input;
    CALVE_CHECK(make_settings(&settings, &arena, err));
    CALVE_CHECK(calve_s3_new(&io, &env, &settings, NULL, err));
    CALVE_CHECK(calve_io_list(io, folder, false, check_listed, folder, err));
    CALVE_CHECK(calve_io_remove(io, paths, CALVE_COUNT(paths), err));
    st = calve_io_write_all(io, paths[0], calve_bytes_of("bytes"), err);
done:
    calve_io_free(io);
    calve_arena_free(&arena);
    return st;
}
