/* remains.c: only a file that a committed version reached is known to be dead. Any other orphan may belong to
 * a write that is still running, so it is searched and listed, and never deleted here. */
#include "ops/erase/remains.h"

#include <strings.h>

#include "catalog/version.h"
#include "ops/erase/backlog.h"
#include "ops/erase/folders.h"
#include "storage/path.h"

typedef struct {
    calve_remains *remains;
    calve_custody *custody;
    const calve_traces *traces;
    calve_folders folders;
    size_t stale_in_log; /* how many of the log's first versions must go */
    bool has_stale;
} search;

void calve_remains_free(calve_remains *remains) {
    calve_reach_free(&remains->leaving);
    calve_strays_free(&remains->strays);
    calve_map_free(&remains->recorded);
    calve_map_free(&remains->backlog);
    *remains = (calve_remains){0};
}

/* Whether it describes a snapshot, a statistics file or a backlog that the table has lost. */
static bool is_stale(const calve_metadata *old, const calve_metadata *current) {
    for (size_t i = 0; i < old->snapshot_count; i++)
        if (!calve_metadata_snapshot(current, old->snapshots[i].id)) return true;
    const char *backlog = calve_backlog_text(old);
    if (*backlog && strcmp(backlog, calve_backlog_text(current)) != 0) return true;
    return old->statistics_count > 0 && current->statistics_count == 0;
}

/* NULL if it is absent, damaged or another table's. `is_damaged` may be NULL. */
static calve_status load_own_version(calve_metadata **out, bool *is_damaged, const calve_view *view,
                                     const char *path, calve_error *err) {
    calve_status st = calve_metadata_load(out, view->io, path, err);
    bool is_unreadable = st == CALVE_CORRUPT || st == CALVE_UNSUPPORTED || st == CALVE_INVALID;
    if (is_damaged) *is_damaged = is_unreadable;
    const char *uuid = view->metadata->uuid;
    if (st == CALVE_OK && (!(*out)->uuid || (uuid && strcasecmp(uuid, (*out)->uuid) == 0))) return CALVE_OK;
    if (st == CALVE_OK) calve_metadata_free(*out);
    *out = NULL;
    return is_unreadable || st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

static calve_status follow_version(search *s, const calve_metadata *old, calve_error *err) {
    calve_view view = s->custody->table->view;
    view.metadata = old;
    return calve_reach_snapshots(&s->remains->leaving, &view, NULL, true, err);
}

static calve_status add_if_there(search *s, const char *path, calve_role role, calve_error *err) {
    calve_reached file = {path, role};
    bool is_needed;
    CALVE_TRY(calve_reach_has(&is_needed, &s->custody->needed, path, err));
    if (is_needed) return CALVE_OK;
    CALVE_TRY(calve_size_of(&file.size, s->custody->table->view.io, path, err));
    return file.size < 0 ? CALVE_OK : calve_reach_add(&s->remains->leaving, file, err);
}

static calve_status add_logged(search *s, const char *path, calve_error *err) {
    calve_metadata *old;
    CALVE_TRY(load_own_version(&old, NULL, &s->custody->table->view, path, err));
    if (!old) return CALVE_OK;
    calve_metadata_free(old);
    return add_if_there(s, path, CALVE_ROLE_VERSION, err);
}

static calve_status follow_log(search *s, calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    const calve_metadata *current = view->metadata;
    for (size_t i = 0; i < current->metadata_log_count; i++) {
        const char *path = current->metadata_log[i].path;
        calve_metadata *old;
        bool is_damaged;
        CALVE_TRY(load_own_version(&old, &is_damaged, view, path, err));
        if (is_damaged)
            CALVE_TRY(calve_custody_spare(s->custody, path,
                                          "a damaged metadata file, which may quote the values", err));
        calve_status st = CALVE_OK;
        if (old && is_stale(old, current)) {
            s->stale_in_log = i + 1;
            s->has_stale = true;
            st = follow_version(s, old, err);
        }
        calve_metadata_free(old);
        CALVE_TRY(st);
    }
    for (size_t i = 0; i < s->stale_in_log; i++) CALVE_TRY(add_logged(s, current->metadata_log[i].path, err));
    return CALVE_OK;
}

/* The files that only a DELETED entry or the backlog still names. */
static calve_status follow_mentions(search *s, calve_error *err) {
    const calve_map *files = &s->traces->files, *recorded = &s->remains->recorded;
    for (size_t i = 0; i < files->entries.count; i++) {
        const calve_trace *trace = files->entries.items[i].value;
        if (trace->is_tainted && !trace->is_live)
            CALVE_TRY(add_if_there(s, trace->entry->path, CALVE_ROLE_CONTENT, err));
    }
    for (size_t i = 0; i < recorded->entries.count; i++) {
        calve_bytes path = recorded->entries.items[i].key;
        if (path.data[path.size - 1] == '/')
            CALVE_TRY(
                calve_map_put(&s->folders.suspects, (calve_bytes){path.data, path.size - 1}, NULL, err));
        else
            CALVE_TRY(add_if_there(s, (const char *)path.data, CALVE_ROLE_CONTENT, err));
    }
    return CALVE_OK;
}

/* Whether a dead file that must stay may hold the values. */
static calve_status may_tell(bool *out, const search *s, const calve_reached *file, bool is_recorded,
                             calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    const calve_trace *trace = calve_traces_find(s->traces, file->path);
    int64_t size, rows = -1;
    *out = false;
    if (trace && trace->is_live && !trace->is_tainted) return CALVE_OK;
    CALVE_TRY(calve_size_of(&size, view->io, file->path, err));
    if (size > 0 && file->role == CALVE_ROLE_CONTENT && !(trace && trace->is_live))
        CALVE_TRY(calve_traces_search(&rows, s->traces, view, file->path, size, is_recorded, err));
    *out = size > 0 && rows != 0;
    return CALVE_OK;
}

static calve_status propose_leaving(search *s, calve_error *err) {
    calve_custody *custody = s->custody;
    calve_remains *remains = s->remains;
    for (size_t i = 0; i < remains->leaving.files.entries.count; i++) {
        const calve_map_entry *entry = &remains->leaving.files.entries.items[i];
        const calve_reached *file = entry->value;
        size_t spared = custody->spared.count;
        bool tells, is_recorded = calve_map_find(&remains->recorded, entry->key);
        CALVE_TRY(calve_custody_propose(custody, *file, err));
        if (custody->spared.count == spared) continue;
        CALVE_TRY(may_tell(&tells, s, file, is_recorded, err));
        if (!tells) custody->spared.count = spared;
        /* What an erasure of other rows left is no matter for this one, but is not forgotten. */
        if (!tells && !is_recorded) continue;
        const char *path = (const char *)entry->key.data;
        if (strstr(file->path, "/../")) /* after a link, the normal form names another file */
            CALVE_TRY(calve_real_path(&path, &custody->arena, file->path, err));
        CALVE_TRY(calve_map_put(&remains->backlog, calve_bytes_of(path), NULL, err));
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
    CALVE_TRY(load_own_version(&old, NULL, view, stray->file.path, err));
    bool is_read = old != NULL, is_suspect = !old || is_stale(old, view->metadata);
    calve_metadata_free(old);
    if (is_read && (is_suspect || s->has_stale) && is_superseded(view->metadata, stray->file.path))
        return calve_custody_propose(s->custody, stray->file, err);
    if (!is_suspect) return CALVE_OK;
    return calve_custody_spare(s->custody, stray->file.path,
                               "an orphan metadata file, which may quote the values", err);
}

/* A file in a folder that another table shares is this table's orphan, unless it proves to be the other's. */
static calve_status is_anothers(bool *out, const search *s, const calve_stray *stray, calve_error *err) {
    const char *reason = NULL;
    if (stray->doubt && !stray->is_anothers)
        CALVE_TRY(
            calve_neighbours_user(&reason, s->custody->neighbours, s->custody->table, stray->file.path, err));
    *out = stray->is_anothers || reason;
    return CALVE_OK;
}

static calve_status judge_contents(search *s, const calve_stray *stray, calve_error *err) {
    const char *path = stray->file.path, *user;
    int64_t rows = 0;
    if (stray->is_link)
        return calve_custody_spare(s->custody, path, "a symbolic link, behind which nothing was searched",
                                   err);
    if (stray->file.role == CALVE_ROLE_VERSION) return judge_version(s, stray, err);
    if (stray->file.size)
        CALVE_TRY(calve_traces_search(&rows, s->traces, &s->custody->table->view, path, stray->file.size,
                                      true, err));
    if (!rows) return CALVE_OK;
    CALVE_TRY(calve_neighbours_user(&user, s->custody->neighbours, s->custody->table, path, err));
    return calve_custody_spare(s->custody, path,
                               user       ? user
                               : rows > 0 ? "an orphan that holds such rows"
                                          : "an orphan that may hold the values",
                               err);
}

static bool is_checksum(const char *path) {
    const char *name = calve_path_name(path);
    return *name == '.' && strcmp(strrchr(name, '.'), ".crc") == 0;
}

static bool is_a_location(const search *s, const char *path) {
    const calve_locations *locations = &s->custody->purge.locations;
    for (size_t i = 0; i < locations->count; i++)
        if (strcmp(locations->items[i], path) == 0) return true;
    return false;
}

static calve_status record_folder(search *s, calve_bytes folder, calve_error *err) {
    const char *path = calve_arena_printf(&s->custody->arena, "%.*s/", CALVE_BYTES_ARG(folder));
    CALVE_TRY(calve_allocated(path, err));
    return calve_map_put(&s->remains->backlog, calve_bytes_of(path), NULL, err);
}

static calve_status judge_stray(search *s, const calve_stray *stray, calve_error *err) {
    calve_custody *custody = s->custody;
    const char *path = stray->file.path;
    size_t spared = custody->spared.count;
    bool is_leaving, is_foreign, by_name;
    calve_bytes folder;
    CALVE_TRY(calve_reach_has(&is_leaving, &s->remains->leaving, path, err));
    if (is_leaving || is_a_location(s, path)) return CALVE_OK;
    CALVE_TRY(is_anothers(&is_foreign, s, stray, err));
    s->remains->unsearched += is_foreign;
    if (is_foreign) return CALVE_OK;
    CALVE_TRY(calve_folders_find(&folder, &by_name, &s->folders, path, err));
    /* Hadoop's checksum holds no value and no reader needs it, but it would keep the folder. */
    if (is_checksum(path)) return folder.size ? calve_custody_propose(custody, stray->file, err) : CALVE_OK;
    CALVE_TRY(judge_contents(s, stray, err));
    if (!folder.size) return CALVE_OK;
    if (!by_name) CALVE_TRY(record_folder(s, folder, err));
    if (custody->spared.count > spared) return CALVE_OK;
    return calve_custody_spare(custody, path, "an orphan in a folder whose name has the values", err);
}

/* In a bucket, a folder that is listed is an object. Some stores would delete its contents with it. */
static calve_status judge_marker(search *s, const char *path, calve_error *err) {
    calve_bytes folder;
    bool by_name;
    if (calve_path_local(path)) return CALVE_OK;
    CALVE_TRY(calve_folders_find(&folder, &by_name, &s->folders, path, err));
    if (!folder.size) return CALVE_OK;
    if (!by_name) CALVE_TRY(record_folder(s, folder, err));
    return calve_custody_spare(s->custody, path, "a folder marker whose name has the values", err);
}

/* A location inside another is listed with it, unless a link lies between them. */
static calve_status list_locations(search *s, calve_error *err) {
    calve_custody *custody = s->custody;
    calve_locations roots, real; /* a refresh frees the purge's own */
    CALVE_TRY(calve_locations_of(&roots, &custody->arena, custody->table->view.metadata, err));
    for (size_t i = 0; i < roots.count; i++)
        CALVE_TRY(calve_real_path(&real.items[i], &custody->arena, roots.items[i], err));
    for (size_t i = 0; i < roots.count; i++) {
        bool is_covered = false;
        for (size_t k = 0; k < roots.count; k++)
            is_covered |= (calve_path_is_inside(roots.items[i], roots.items[k]) &&
                           calve_path_is_inside(real.items[i], real.items[k])) ||
                          (k < i && strcmp(real.items[i], real.items[k]) == 0);
        if (!is_covered)
            CALVE_TRY(calve_strays_find(&s->remains->strays, custody, roots.items[i], true, err));
    }
    return CALVE_OK;
}

calve_status calve_remains_find(calve_remains *remains, calve_custody *custody, const calve_traces *traces,
                                const calve_metadata *before, calve_error *err) {
    search s = {remains, custody, traces, {traces}};
    const calve_strays *strays = &remains->strays;
    calve_status st;
    calve_remains_free(remains);
    calve_custody_forget(custody);
    remains->deleted_earlier = custody->deleted;
    remains->leaving.survivors = &custody->needed;
    CALVE_CHECK(calve_custody_refresh(custody, false, err));
    CALVE_CHECK(calve_backlog_read(&remains->recorded, custody->table->view.metadata, err));
    if (before) CALVE_CHECK(follow_version(&s, before, err));
    CALVE_CHECK(follow_log(&s, err));
    CALVE_CHECK(follow_mentions(&s, err));
    CALVE_CHECK(propose_leaving(&s, err));
    CALVE_CHECK(list_locations(&s, err));
    CALVE_CHECK(calve_strays_refuse_fork(strays, custody->table, err));
    CALVE_CHECK(calve_folders_init(&s.folders, &custody->needed, err));
    for (size_t i = 0; i < strays->files.count; i++)
        CALVE_CHECK(judge_stray(&s, &strays->files.items[i], err));
    for (size_t i = 0; i < strays->folders.count; i++)
        CALVE_CHECK(judge_marker(&s, strays->folders.items[i], err));
done:
    calve_folders_free(&s.folders);
    return st;
}

bool calve_remains_are_recorded(const calve_remains *remains) {
    const calve_map *backlog = &remains->backlog;
    for (size_t i = 0; i < backlog->entries.count; i++)
        if (!calve_map_find(&remains->recorded, backlog->entries.items[i].key)) return false;
    return backlog->entries.count == remains->recorded.entries.count;
}

calve_status calve_remains_delete(const calve_remains *remains, calve_custody *custody, calve_error *err) {
    CALVE_TRY(calve_custody_execute(custody, err));
    for (size_t i = remains->strays.folders.count; i--;) {
        const char *folder = remains->strays.folders.items[i];
        if (strchr(folder, '=')) CALVE_TRY(calve_purge_remove_folder(&custody->purge, folder, err));
    }
    return CALVE_OK;
}
