/* remains.c: only a file that a committed version reached is known to be dead. Any other orphan may belong to
 * a write that is still running, so it is searched and listed, and never deleted here. */
#include "ops/erase/remains.h"

#include <strings.h>

#include "catalog/version.h"
#include "storage/path.h"

typedef struct {
    calve_remains *remains;
    calve_custody *custody;
    const calve_traces *traces;
    size_t stale_in_log; /* how many of the log's first versions must go */
    bool has_stale;
} search;

void calve_remains_free(calve_remains *remains) {
    calve_reach_free(&remains->leaving);
    calve_strays_free(&remains->strays);
    *remains = (calve_remains){0};
}

/* Whether it describes a snapshot or a statistics file that the table has lost. */
static bool is_stale(const calve_metadata *old, const calve_metadata *current) {
    for (size_t i = 0; i < old->snapshot_count; i++)
        if (!calve_metadata_snapshot(current, old->snapshots[i].id)) return true;
    return old->statistics_count > 0 && current->statistics_count == 0;
}

/* NULL if it is absent, damaged or another table's. */
static calve_status load_own_version(calve_metadata **out, const calve_view *view, const char *path,
                                     calve_error *err) {
    calve_status st = calve_metadata_load(out, view->io, path, err);
    const char *uuid = view->metadata->uuid;
    if (st == CALVE_OK && (!(*out)->uuid || (uuid && strcasecmp(uuid, (*out)->uuid) == 0))) return CALVE_OK;
    if (st == CALVE_OK) calve_metadata_free(*out);
    *out = NULL;
    return st == CALVE_NO_MEMORY || st == CALVE_IO || st == CALVE_DENIED ? st : CALVE_OK;
}

static calve_status follow_version(search *s, const calve_metadata *old, calve_error *err) {
    calve_view view = s->custody->table->view;
    view.metadata = old;
    return calve_reach_snapshots(&s->remains->leaving, &view, NULL, true, err);
}

static calve_status propose_logged(search *s, const char *path, calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    calve_metadata *old;
    calve_file *file;
    CALVE_TRY(load_own_version(&old, view, path, err));
    if (!old) return CALVE_OK;
    calve_metadata_free(old);
    CALVE_TRY(calve_io_open(&file, view->io, path, err));
    calve_reached version = {path, CALVE_ROLE_VERSION, (int64_t)file->size};
    calve_file_close(file);
    return calve_custody_propose(s->custody, version, err);
}

static calve_status follow_log(search *s, calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    const calve_metadata *current = view->metadata;
    for (size_t i = 0; i < current->metadata_log_count; i++) {
        calve_metadata *old;
        CALVE_TRY(load_own_version(&old, view, current->metadata_log[i].path, err));
        calve_status st = CALVE_OK;
        if (old && is_stale(old, current)) {
            s->stale_in_log = i + 1;
            s->has_stale = true;
            st = follow_version(s, old, err);
        }
        calve_metadata_free(old);
        CALVE_TRY(st);
    }
    for (size_t i = 0; i < s->stale_in_log; i++)
        CALVE_TRY(propose_logged(s, current->metadata_log[i].path, err));
    return CALVE_OK;
}

static calve_status propose_leaving(search *s, calve_error *err) {
    calve_custody *custody = s->custody;
    const calve_map *files = &s->remains->leaving.files;
    for (size_t i = 0; i < files->entries.count; i++) {
        const calve_reached *file = files->entries.items[i].value;
        const calve_trace *trace = calve_traces_find(s->traces, file->path);
        size_t spared = custody->spared.count;
        CALVE_TRY(calve_custody_propose(custody, *file, err));
        if (trace && !trace->is_tainted) custody->spared.count = spared; /* it stays, and holds nothing */
    }
    return CALVE_OK;
}

static bool is_superseded(const calve_metadata *current, const char *path) {
    int64_t number, newest;
    calve_version_style style = calve_version_of(&number, path);
    return style != CALVE_NOT_A_VERSION && style == calve_version_of(&newest, current->path) &&
           number < newest;
}

/* One that has left the log, or lost its race. With a lower number it can never become the current one. */
static calve_status judge_version(search *s, const calve_stray *stray, calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    calve_metadata *old;
    CALVE_TRY(load_own_version(&old, view, stray->file.path, err));
    bool is_read = old != NULL, is_suspect = !old || is_stale(old, view->metadata);
    calve_metadata_free(old);
    if (is_read && (is_suspect || s->has_stale) && is_superseded(view->metadata, stray->file.path))
        return calve_custody_propose(s->custody, stray->file, err);
    if (!is_suspect) return CALVE_OK;
    return calve_custody_spare(s->custody, stray->file.path,
                               "an orphan metadata file, which may quote the values", err);
}

static calve_status judge_stray(search *s, const calve_stray *stray, calve_error *err) {
    const char *path = stray->file.path, *name = calve_path_name(path), *ending = strrchr(name, '.');
    bool is_leaving;
    int64_t rows;
    CALVE_TRY(calve_reach_has(&is_leaving, &s->remains->leaving, path, err));
    if (is_leaving || (*name == '.' && strcmp(ending, ".crc") == 0)) return CALVE_OK;
    s->remains->unsearched += stray->doubt != NULL;
    if (stray->doubt) return CALVE_OK;
    if (stray->file.role == CALVE_ROLE_VERSION) return judge_version(s, stray, err);
    if (!stray->file.size) return CALVE_OK;
    CALVE_TRY(calve_traces_search(&rows, s->traces, &s->custody->table->view, path, stray->file.size, err));
    if (!rows) return CALVE_OK;
    return calve_custody_spare(
        s->custody, path, rows > 0 ? "an orphan that holds such rows" : "an orphan that may hold the values",
        err);
}

static calve_status list_locations(search *s, calve_error *err) {
    calve_custody *custody = s->custody;
    const char *roots[CALVE_MAX_LOCATIONS];
    size_t count = custody->purge.location_count;
    for (size_t i = 0; i < count; i++) /* a refresh frees the purge's own */
        CALVE_TRY(calve_allocated(roots[i] = calve_arena_strdup(&custody->arena, custody->purge.locations[i]),
                                  err));
    for (size_t i = 0; i < count; i++) {
        bool is_covered = false;
        for (size_t k = 0; k < count; k++)
            is_covered |=
                calve_path_is_inside(roots[i], roots[k]) || (k < i && strcmp(roots[i], roots[k]) == 0);
        if (!is_covered) CALVE_TRY(calve_strays_find(&s->remains->strays, custody, roots[i], true, err));
    }
    return CALVE_OK;
}

calve_status calve_remains_find(calve_remains *remains, calve_custody *custody, const calve_traces *traces,
                                const calve_metadata *before, calve_error *err) {
    search s = {remains, custody, traces};
    calve_remains_free(remains);
    calve_reach_free(&custody->needed);
    custody->doomed.count = custody->spared.count = 0;
    remains->leaving.survivors = &custody->needed;
    CALVE_TRY(calve_custody_refresh(custody, false, err));
    if (before) CALVE_TRY(follow_version(&s, before, err));
    CALVE_TRY(follow_log(&s, err));
    CALVE_TRY(propose_leaving(&s, err));
    CALVE_TRY(list_locations(&s, err));
    CALVE_TRY(calve_strays_refuse_fork(&remains->strays, custody->table, err));
    for (size_t i = 0; i < remains->strays.files.count; i++)
        CALVE_TRY(judge_stray(&s, &remains->strays.files.items[i], err));
    return CALVE_OK;
}

calve_status calve_remains_delete(const calve_remains *remains, calve_custody *custody, calve_error *err) {
    CALVE_TRY(calve_custody_execute(custody, err));
    for (size_t i = remains->strays.folders.count; i--;) {
        const char *folder = remains->strays.folders.items[i];
        if (strchr(calve_path_name(folder), '='))
            CALVE_TRY(calve_purge_remove_folder(&custody->purge, folder, err));
    }
    return CALVE_OK;
}
