/* drop.c: DROP TABLE. Its files are found first and deleted last, so a failure never leaves a broken table.
 */
#include "ops/inspect.h"
#include "ops/purge.h"
#include "storage/path.h"

static calve_status reach(calve_map *paths, const char *path, calve_error *err) {
    return path ? calve_map_put(paths, calve_bytes_of(path), path, err) : CALVE_OK;
}

static calve_status reach_manifest(calve_map *paths, const calve_view *view, const calve_manifest *manifest,
                                   calve_error *err) {
    if (calve_map_find(paths, calve_bytes_of(manifest->path))) return CALVE_OK;
    calve_arena arena = {0};
    calve_entry_list entries;
    calve_status st;
    CALVE_CHECK(calve_env_check(view->env, err));
    CALVE_CHECK(calve_manifest_read(&entries, &arena, view->io, view->metadata, manifest, err));
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].status != CALVE_DELETED) CALVE_CHECK(reach(paths, entries.items[i].path, err));
    st = reach(paths, manifest->path, err);
done:
    calve_arena_free(&arena);
    return st;
}

static calve_status reach_all(calve_map *paths, const calve_view *view, calve_error *err) {
    const calve_metadata *metadata = view->metadata;
    for (size_t s = 0; s < metadata->snapshot_count; s++) {
        calve_manifest_list manifests;
        CALVE_TRY(calve_view_manifests(&manifests, view, &metadata->snapshots[s], err));
        for (size_t m = 0; m < manifests.count; m++)
            CALVE_TRY(reach_manifest(paths, view, &manifests.items[m], err));
        CALVE_TRY(reach(paths, metadata->snapshots[s].manifest_list, err));
    }
    for (size_t i = 0; i < metadata->statistics_count; i++)
        CALVE_TRY(reach(paths, metadata->statistics[i].path, err));
    for (size_t i = 0; i < metadata->metadata_log_count; i++)
        CALVE_TRY(reach(paths, metadata->metadata_log[i].path, err));
    return reach(paths, metadata->path, err);
}

static calve_status remove_all(calve_purge *purge, const calve_map *paths, calve_error *err) {
    const char **list = CALVE_ARENA_NEW(&purge->arena, const char *, paths->entries.count);
    CALVE_TRY(calve_allocated((const void *)list, err));
    for (size_t i = 0; i < paths->entries.count; i++)
        list[i] = (const char *)paths->entries.items[i].key.data;
    return calve_purge_remove(purge, list, paths->entries.count, err);
}

typedef struct {
    const char *current; /* a file's name */
    calve_map paths;
} old_versions;

static calve_status note_version(void *context, const calve_listed *entry, calve_error *err) {
    old_versions *old = context;
    const char *name = calve_path_name(entry->path);
    size_t digits = name[0] == 'v' ? strspn(name + 1, "0123456789") : 0;
    bool is_version = digits && name[1 + digits] == '.' && strstr(name, ".metadata.json");
    if (entry->is_folder || strcmp(name, old->current) == 0) return CALVE_OK;
    return is_version || strcmp(name, "version-hint.text") == 0 ? reach(&old->paths, entry->path, err)
                                                                : CALVE_OK;
}

/* A folder is a table for as long as it has a version. The current one goes last, so that an older one never
 * takes its place. */
static calve_status drop_folder(calve_purge *purge, const calve_metadata *metadata, calve_error *err) {
    old_versions old = {.current = calve_path_name(metadata->path)};
    const char *folder = calve_arena_printf(&purge->arena, "%s/metadata", metadata->location), *reason;
    calve_status st;
    CALVE_CHECK(calve_allocated(folder, err));
    CALVE_CHECK(calve_purge_check(&reason, purge, metadata->path, err));
    if (reason)
        CALVE_CHECK(calve_error_set(err, CALVE_DENIED, "cannot delete %s: %s", metadata->path, reason));
    CALVE_CHECK(calve_io_list(purge->io, folder, false, note_version, &old, err));
    CALVE_CHECK(remove_all(purge, &old.paths, err));
    st = calve_purge_remove(purge, &metadata->path, 1, err);
done:
    calve_map_free(&old.paths);
    return st;
}

static calve_status drop_and_purge(calve_session *session, calve_table *table, calve_error *err) {
    calve_catalog *catalog = table->catalog;
    calve_purge purge;
    calve_map paths = {0};
    calve_status st;
    CALVE_CHECK(calve_purge_init(&purge, table, err));
    st = reach_all(&paths, &table->view, err);
    if (st != CALVE_OK) {
        /* A missing manifest must not pass for a missing table, which IF EXISTS forgives. */
        st = calve_error_wrap(err, st == CALVE_NOT_FOUND ? CALVE_CORRUPT : st,
                              "%s was not dropped, since its files cannot be listed", table->name);
        goto done;
    }
    if (session->dry_run) goto done;
    if (catalog->ops->drop && !strchr(table->name, '/'))
        CALVE_CHECK(calve_catalog_drop(catalog, table->name, err));
    else
        CALVE_CHECK(drop_folder(&purge, table->view.metadata, err));
    if (remove_all(&purge, &paths, err) != CALVE_OK)
        calve_env_warn(session->env, "%s was dropped, but some of its files remain: %s", table->name,
                       err->message);
done:
    calve_map_free(&paths);
    calve_purge_free(&purge);
    return st;
}

calve_status calve_drop_table(calve_session *session, const char *name, bool purge, calve_error *err) {
    calve_catalog *catalog = session->catalog;
    if (session->in_transaction || session->is_aborted)
        return calve_error_set(err, CALVE_INVALID, "DROP TABLE cannot run inside a transaction");
    bool has_entry = catalog->ops->drop && !strchr(name, '/');
    /* Without opening it, so that a table whose metadata is lost can still be dropped. */
    if (has_entry && !purge && !session->dry_run) return calve_catalog_drop(catalog, name, err);

    calve_table *table;
    CALVE_TRY(calve_table_open(&table, session->env, catalog, name, session->relocate, err));
    calve_status st = CALVE_OK;
    if (purge)
        st = drop_and_purge(session, table, err);
    else if (!has_entry)
        st =
            calve_error_set(err, CALVE_INVALID,
                            "%s is in no catalog, so it can be dropped only with its files: add PURGE", name);
    calve_table_close(table);
    return st;
}
