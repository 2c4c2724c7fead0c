/* sweep.c: a result names its files. Only a marker that no result explains makes it list the table's data. */
#include "ops/tasks/sweep.h"

#include "commit/location.h"
#include "commit/manifests.h"

typedef struct {
    const char *job;
    calve_arena arena;
    calve_map known; /* the prefix of each attempt that gave a result */
    calve_paths files, markers;
    bool has_lost_attempts;
} sweeper;

static calve_bytes attempt_of(const sweeper *s, const calve_listed *entry) {
    const char *slash = strrchr(entry->path, '/');
    return entry->is_folder ? (calve_bytes){0} : calve_attempt_of(slash ? slash + 1 : entry->path, s->job);
}

static calve_status add_path(calve_paths *to, sweeper *s, const char *path, calve_error *err) {
    CALVE_TRY(calve_allocated(path = calve_arena_strdup(&s->arena, path), err));
    return CALVE_VEC_PUSH(to, path, err);
}

static calve_status see_marker(void *context, const calve_listed *entry, calve_error *err) {
    sweeper *s = context;
    calve_bytes attempt = attempt_of(s, entry);
    if (!attempt.data) return CALVE_OK;
    s->has_lost_attempts |= !calve_map_find(&s->known, attempt);
    return add_path(&s->markers, s, entry->path, err);
}

static calve_status see_file(void *context, const calve_listed *entry, calve_error *err) {
    sweeper *s = context;
    calve_bytes attempt = attempt_of(s, entry);
    return attempt.data && !calve_map_find(&s->known, attempt) ? add_path(&s->files, s, entry->path, err)
                                                               : CALVE_OK;
}

static calve_status list_unused(sweeper *s, const calve_roster *r, bool may_have_landed, calve_error *err) {
    for (size_t i = 0; may_have_landed && i < r->tasks.count; i++)
        if (calve_task_counts(r->tasks.items[i]))
            CALVE_TRY(
                calve_map_put(&s->known, calve_bytes_of(r->tasks.items[i]->receipt->prefix), NULL, err));
    for (size_t i = 0; i < r->receipts.count; i++) {
        const calve_receipt *receipt = r->receipts.items[i];
        if (calve_map_find(&s->known, calve_bytes_of(receipt->prefix))) continue;
        CALVE_TRY(calve_map_put(&s->known, calve_bytes_of(receipt->prefix), NULL, err));
        for (size_t k = 0; k < receipt->added.count; k++)
            if (!k || strcmp(receipt->added.items[k].path, receipt->added.items[k - 1].path) != 0)
                CALVE_TRY(CALVE_VEC_PUSH(&s->files, receipt->added.items[k].path, err));
    }
    return CALVE_OK;
}

/* The folders are properties, which a commit may have changed between two plans. */
static calve_status list_lost(sweeper *s, calve_io *io, const calve_metadata *metadata, calve_error *err) {
    calve_buf folder = {0};
    calve_status st;
    CALVE_CHECK(calve_marker_path(&folder, metadata, NULL, err));
    CALVE_CHECK(calve_io_list(io, calve_buf_text(&folder), false, see_marker, s, err));
    if (!s->has_lost_attempts) goto done;
    calve_buf_clear(&folder);
    CALVE_CHECK(calve_data_folder(&folder, metadata, err));
    folder.size--;
    st = calve_io_list(io, calve_buf_text(&folder), true, see_file, s, err);
done:
    calve_buf_free(&folder);
    return st;
}

static calve_status remove_all(calve_io *io, calve_paths *paths, calve_error *err) {
    size_t count = paths->count;
    paths->count = 0;
    return count ? calve_io_remove(io, paths->items, count, err) : CALVE_OK;
}

static calve_status sweep(sweeper *s, const calve_roster *r, calve_io *io, bool may_have_landed,
                          calve_error *err) {
    CALVE_TRY(list_unused(s, r, may_have_landed, err));
    CALVE_TRY(remove_all(io, &s->files, err));
    const calve_metadata *swept = NULL;
    for (size_t i = 0; i < r->tasks.count; i++) {
        if (calve_task_is_errand(r->tasks.items[i]) || r->tasks.items[i]->metadata == swept) continue;
        swept = r->tasks.items[i]->metadata;
        s->has_lost_attempts = false;
        CALVE_TRY(list_lost(s, io, swept, err));
        CALVE_TRY(remove_all(io, &s->files, err));
        CALVE_TRY(remove_all(io, &s->markers, err));
    }
    return CALVE_OK;
}

void calve_sweep(const calve_roster *roster, const calve_view *view, bool may_have_landed) {
    sweeper s = {roster->terms.job};
    calve_error err;
    if (sweep(&s, roster, view->io, may_have_landed, &err) != CALVE_OK)
        calve_env_warn(view->env, "unused files whose names open with %s were left behind: %s", s.job,
                       err.message);
    CALVE_VEC_FREE(&s.files);
    CALVE_VEC_FREE(&s.markers);
    calve_map_free(&s.known);
    calve_arena_free(&s.arena);
}
