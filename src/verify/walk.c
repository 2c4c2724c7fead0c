/* walk.c: see walk.h. */
#include "verify/walk.h"

enum { CACHE_BYTES = 64 << 20 };

calve_status calve_line_of(calve_line *out, calve_arena *arena, const calve_metadata *metadata,
                           const calve_snapshot *head, calve_error *err) {
    *out = (calve_line){0};
    size_t count = 0;
    for (const calve_snapshot *s = head; s; s = calve_metadata_snapshot(metadata, s->parent_id)) count++;
    CALVE_TRY(calve_allocated(out->items = CALVE_ARENA_NEW(arena, const calve_snapshot *, count), err));
    out->count = count;
    for (const calve_snapshot *s = head; s; s = calve_metadata_snapshot(metadata, s->parent_id))
        out->items[--count] = s;
    return CALVE_OK;
}

calve_status calve_find_snapshot(const calve_snapshot **out, const calve_metadata *metadata, const char *text,
                                 calve_error *err) {
    int64_t id;
    *out = text && calve_parse_int(&id, text) ? calve_metadata_snapshot(metadata, id) : NULL;
    if (!text || *out || (*out = calve_metadata_head(metadata, text))) return CALVE_OK;
    return calve_error_set(err, CALVE_NOT_FOUND,
                           "the table at %s has no snapshot, branch or tag '%s'; it may have expired",
                           metadata->location, text);
}

const calve_schema_version *calve_schema_at(const calve_metadata *metadata, const calve_snapshot *snapshot) {
    const calve_schema_version *schema = calve_metadata_schema(metadata, snapshot->schema_id);
    return schema ? schema : metadata->schema;
}

calve_status calve_walk_begin(calve_walk *walk, const calve_view *view, calve_error *err) {
    *walk = (calve_walk){{view->env, view->io, .metadata = view->metadata}};
    return calve_cache_new(&walk->view.cache, err);
}

/* The cache must double before it is emptied, so that reading manifests again costs a constant factor even
 * when a single snapshot's are over the allowance. */
calve_status calve_walk_step(calve_walk *walk, const char *step, size_t done, size_t total,
                             calve_error *err) {
    const calve_env *env = walk->view.env;
    CALVE_TRY(calve_env_check(env, err));
    if (env->progress) env->progress(env->self, step, done, total);
    size_t size = calve_cache_size(walk->view.cache);
    if (!walk->baseline) walk->baseline = size;
    if (size <= CALVE_MIN(calve_mem_share(), CACHE_BYTES) || size <= 2 * walk->baseline) return CALVE_OK;
    calve_walk_free(walk);
    return calve_cache_new(&walk->view.cache, err);
}

void calve_walk_free(calve_walk *walk) {
    calve_cache_free(walk->view.cache);
    walk->view.cache = NULL;
    walk->baseline = 0;
}
