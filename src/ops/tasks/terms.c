/* terms.c: see terms.h. */
#include "ops/tasks/terms.h"

#include "commit/location.h"

static void start(calve_terms *terms, const calve_session *like) {
    *terms = (calve_terms){
        .session = {.env = like->env, .catalog = like->catalog, .bind_condition = like->bind_condition}};
}

static calve_status load_zone(calve_session *s, calve_error *err) {
    return s->zone_name ? calve_zone_load(&s->zone, &s->arena, s->zone_name, err) : CALVE_OK;
}

calve_status calve_terms_init(calve_terms *terms, const calve_session *like, calve_bytes request,
                              calve_error *err) {
    start(terms, like);
    calve_session *s = &terms->session;
    s->verify = like->verify;
    s->mode = like->mode;
    s->dry_run = like->dry_run;
    s->record_condition = like->record_condition;
    s->space = like->space;
    s->zone_name = like->zone_name;
    s->now_ms = calve_env_now_ms(s->env);
    char job[CALVE_UUID_TEXT];
    calve_env_uuid(job, s->env);
    CALVE_TRY(calve_allocated(terms->job = calve_arena_strdup(&s->arena, job), err));
    terms->request = (calve_bytes){calve_arena_copy(&s->arena, request.data, request.size), request.size};
    CALVE_TRY(calve_allocated(terms->request.data, err));
    return load_zone(s, err);
}

void calve_terms_pack(calve_packer *p, const calve_terms *terms) {
    const calve_session *s = &terms->session;
    const int64_t settings[] = {s->verify, s->mode, s->dry_run, s->record_condition, s->now_ms};
    calve_pack_text(p, terms->job);
    calve_pack_bytes(p, terms->request);
    for (size_t i = 0; i < CALVE_COUNT(settings); i++) calve_pack_int(p, settings[i]);
    calve_pack_text(p, s->space);
    calve_pack_text(p, s->zone_name);
    calve_pack_int(p, (int64_t)terms->reads.count);
    for (size_t i = 0; i < terms->reads.count; i++) {
        calve_pack_text(p, terms->reads.items[i].table);
        calve_pack_text(p, terms->reads.items[i].path);
    }
    calve_pack_int(p, (int64_t)terms->answers.count);
    for (size_t i = 0; i < terms->answers.count; i++) calve_pack_bytes(p, terms->answers.items[i]);
}

calve_status calve_terms_unpack(calve_terms *terms, calve_unpacker *u, const calve_session *like,
                                calve_error *err) {
    start(terms, like);
    calve_session *s = &terms->session;
    terms->job = calve_unpack_name(u);
    terms->request = calve_unpack_bytes(u);
    s->verify = (calve_verify_level)calve_unpack_below(u, CALVE_VERIFY_OFF + 1);
    s->mode = (calve_mode)calve_unpack_below(u, CALVE_MODE_AUTO + 1);
    s->dry_run = calve_unpack_int(u);
    s->record_condition = calve_unpack_int(u);
    s->now_ms = calve_unpack_int(u);
    s->space = calve_unpack_text(u);
    s->zone_name = calve_unpack_text(u);
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_version_read read = {calve_unpack_name(u)};
        read.path = calve_unpack_name(u);
        CALVE_TRY(CALVE_VEC_PUSH(&terms->reads, read, err));
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_bytes answer = calve_unpack_bytes(u);
        CALVE_TRY(CALVE_VEC_PUSH(&terms->answers, answer, err));
    }
    CALVE_TRY(calve_unpacked(u, err));
    return load_zone(s, err);
}

void calve_terms_free(calve_terms *terms) {
    CALVE_VEC_FREE(&terms->reads);
    CALVE_VEC_FREE(&terms->answers);
    calve_session_end(&terms->session);
}

const calve_version_read *calve_terms_find(const calve_terms *terms, const char *table) {
    for (size_t i = 0; i < terms->reads.count; i++)
        if (strcmp(terms->reads.items[i].table, table) == 0) return &terms->reads.items[i];
    return NULL;
}

static void close_table(void *table) {
    calve_table_close(table);
}

static void free_metadata(void *metadata) {
    calve_metadata_free(metadata);
}

/* A name goes through the catalog even so, which may hand out the credentials for its files. */
calve_status calve_terms_open(calve_table **out, calve_arena *arena, calve_terms *terms, const char *table,
                              const char *path, calve_error *err) {
    const calve_session *s = &terms->session;
    bool by_path = path && strchr(table, '/');
    calve_table *opened;
    CALVE_TRY(calve_table_open(&opened, s->env, s->catalog, by_path ? path : table, false, err));
    CALVE_TRY(calve_arena_own(arena, opened, close_table, err));
    *out = opened;
    calve_view *view = &opened->view;
    if (!view->metadata->path)
        return calve_error_set(
            err, CALVE_UNSUPPORTED,
            "the catalog does not say which metadata file %s has, so tasks cannot agree on a version", table);
    if (!path || by_path || strcmp(view->metadata->path, path) == 0) return CALVE_OK;
    calve_metadata *then;
    CALVE_TRY(calve_error_wrap(err, calve_metadata_load(&then, view->io, path, err),
                               "the version of %s that was planned", table));
    CALVE_TRY(calve_arena_own(&opened->arena, then, free_metadata, err));
    view->metadata = then;
    return CALVE_OK;
}

calve_status calve_marker_path(calve_buf *path, const calve_metadata *metadata, const char *prefix,
                               calve_error *err) {
    CALVE_TRY(calve_metadata_folder(path, metadata, err));
    return prefix ? calve_buf_printf(path, err, "tasks/%sstarted", prefix)
                  : calve_buf_append_text(path, "tasks", err);
}
