/* strays.c: lists a folder, takes away what the table reaches, and looks for signs that the rest is
 * another's. */
#include "ops/maintain/strays.h"

#include <strings.h>

#include "catalog/version.h"
#include "storage/path.h"

typedef struct {
    calve_strays *strays;
    calve_custody *custody;
    size_t root_size;
    const char *own_metadata; /* the folder, in normal form */
    calve_map foreign;        /* the folders of other tables, as listed, each with its slash */
} search;

static bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

static bool is_version(const char *path) {
    return ends_with(path, ".metadata.json") || ends_with(path, ".metadata.json.gz");
}

static calve_status note_listed(void *context, const calve_listed *entry, calve_error *err) {
    search *s = context;
    calve_strays *strays = s->strays;
    const char *path = calve_arena_strdup(&strays->arena, entry->path);
    CALVE_TRY(calve_allocated(path, err));
    CALVE_TRY(calve_env_check(s->custody->session->env, err));
    if (entry->is_folder) return CALVE_VEC_PUSH(&strays->folders, path, err);
    strays->listed.files++;
    strays->listed.bytes += (int64_t)entry->size;
    calve_stray stray = {
        {path, is_version(path) ? CALVE_ROLE_VERSION : CALVE_ROLE_CONTENT, (int64_t)entry->size},
        entry->modified_ms,
        calve_path_is_hidden(path + s->root_size),
        entry->is_link,
        .doubt = entry->is_link ? "it is a symbolic link" : NULL};
    return CALVE_VEC_PUSH(&strays->files, stray, err);
}

static calve_status folder_of(const char **out, calve_arena *arena, const char *path, calve_error *err) {
    calve_bytes folder = {(const uint8_t *)path, (size_t)(calve_path_name(path) - path)};
    CALVE_TRY(calve_allocated(*out = calve_arena_text(arena, folder), err));
    return calve_path_normal(out, arena, *out, err);
}

static calve_status note_foreign(search *s, const char *path, calve_error *err) {
    calve_bytes folder = {(const uint8_t *)path, (size_t)(calve_path_name(path) - path)};
    static const char usual[] = "/metadata/";
    size_t size = strlen(usual);
    if (folder.size >= size && memcmp(folder.data + folder.size - size, usual, size) == 0)
        folder.size -= size - 1;
    return calve_map_put(&s->foreign, folder, s, err);
}

/* A commit that failed leaves a version too, but never one that another was built on, and never under a name
 * of Hadoop's, whose existence is the commit. What is older than the log may simply have left it. */
static bool is_fork(const calve_metadata *found, const calve_metadata *current) {
    int64_t number, since = current->metadata_log_count ? current->metadata_log[0].timestamp_ms
                                                        : current->last_updated_ms;
    if (found->last_updated_ms <= since) return false;
    if (calve_version_of(&number, found->path) == CALVE_HADOOP_VERSION) return true;
    const calve_log_entry *base =
        found->metadata_log_count ? &found->metadata_log[found->metadata_log_count - 1] : NULL;
    return base && base->timestamp_ms > since && calve_version_place(current, base->path) < 0;
}

/* A metadata file that the table does not reach is an old version of its own, or marks another table's
 * ground. */
static calve_status examine_version(search *s, calve_stray *stray, calve_error *err) {
    const calve_view *view = &s->custody->table->view;
    const char *path = stray->file.path, *folder;
    calve_metadata *found;
    calve_status st = calve_metadata_load(&found, view->io, path, err);
    if (st == CALVE_NOT_FOUND) return CALVE_OK;
    if (st != CALVE_CORRUPT && st != CALVE_UNSUPPORTED && st != CALVE_INVALID) CALVE_TRY(st);
    bool is_read = st == CALVE_OK;
    const char *ours = view->metadata->uuid, *theirs = is_read ? found->uuid : NULL;
    bool is_anothers = stray->is_anothers = theirs && (!ours || strcasecmp(ours, theirs) != 0);
    if (is_read && !is_anothers && view->metadata->path && is_fork(found, view->metadata))
        s->strays->fork = path;
    if (is_read) calve_metadata_free(found);
    CALVE_TRY(folder_of(&folder, &s->strays->arena, path, err));
    if (strcmp(folder, s->own_metadata) != 0) return note_foreign(s, path, err);
    if (is_anothers) s->strays->rival = path;
    if (is_anothers || st == CALVE_UNSUPPORTED) stray->doubt = "it may describe another table";
    return CALVE_OK;
}

static bool is_below_foreign(const search *s, const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (calve_map_get(&s->foreign, (calve_bytes){(const uint8_t *)path, (size_t)(slash - path) + 1}))
            return true;
    return false;
}

static calve_status find_doubt(search *s, calve_stray *stray, calve_error *err) {
    const char *owner;
    CALVE_TRY(
        calve_neighbours_owner(&owner, s->custody->neighbours, s->custody->table, stray->file.path, err));
    if (owner)
        return calve_allocated(
            stray->doubt = calve_arena_printf(&s->strays->arena, "it is in the location of table %s", owner),
            err);
    if (is_below_foreign(s, stray->file.path))
        stray->doubt = "it is in a folder with another table's metadata";
    return CALVE_OK;
}

calve_status calve_strays_find(calve_strays *strays, calve_custody *custody, const char *root, bool logged,
                               calve_error *err) {
    search s = {strays, custody, strlen(root)};
    size_t first = strays->files.count, kept = first;
    calve_status st;
    CALVE_CHECK(calve_io_list(custody->table->view.io, root, true, note_listed, &s, err));
    CALVE_CHECK(calve_custody_refresh(custody, logged, err));
    const char *current = custody->table->view.metadata->path;
    CALVE_CHECK(folder_of(&s.own_metadata, &strays->arena, current ? current : "/", err));
    for (size_t i = first; i < strays->files.count; i++) {
        calve_stray stray = strays->files.items[i];
        bool is_needed;
        CALVE_CHECK(calve_reach_has(&is_needed, &custody->needed, stray.file.path, err));
        if (is_needed) continue;
        if (stray.file.role == CALVE_ROLE_VERSION && !stray.doubt)
            CALVE_CHECK(examine_version(&s, &stray, err));
        strays->files.items[kept++] = stray;
    }
    strays->files.count = kept;
    for (size_t i = first; i < kept; i++)
        if (!strays->files.items[i].doubt) CALVE_CHECK(find_doubt(&s, &strays->files.items[i], err));
done:
    calve_map_free(&s.foreign);
    return st;
}

calve_status calve_strays_refuse_fork(const calve_strays *strays, const calve_table *table,
                                      calve_error *err) {
    if (!strays->fork) return CALVE_OK;
    return calve_error_set(err, CALVE_DENIED,
                           "%s is a version of %s that was committed through another catalog or name, so no "
                           "file is deleted. If that history is abandoned, delete its metadata files first",
                           strays->fork, table->name);
}

void calve_strays_free(calve_strays *strays) {
    CALVE_VEC_FREE(&strays->files);
    CALVE_VEC_FREE(&strays->folders);
    calve_arena_free(&strays->arena);
    *strays = (calve_strays){0};
}
