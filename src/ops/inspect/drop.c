/* drop.c: DROP TABLE. Its files are judged first and deleted last, so a failure never leaves a broken table.
 */
#include "catalog/version.h"
#include "ops/inspect.h"
#include "ops/maintain/custody.h"

enum { MAX_WARNINGS = 10 };

static calve_status note_version(void *files, const calve_listed *entry, calve_error *err) {
    int64_t number;
    if (entry->is_folder || calve_version_of(&number, entry->path) != CALVE_HADOOP_VERSION) return CALVE_OK;
    return calve_reach_add(files, (calve_reached){entry->path, CALVE_ROLE_VERSION}, err);
}

static calve_status judge_files(calve_custody *custody, bool is_folder, calve_error *err) {
    const calve_view *view = &custody->table->view;
    const char *folder = calve_arena_printf(&custody->arena, "%s/metadata", view->metadata->location);
    calve_reach files = {.needs_no_sizes = true};
    calve_status st;
    CALVE_CHECK(calve_allocated(folder, err));
    CALVE_CHECK(calve_reach_snapshots(&files, view, NULL, true, err));
    CALVE_CHECK(calve_reach_versions(&files, view->metadata, true, err));
    if (is_folder) CALVE_CHECK(calve_io_list(view->io, folder, false, note_version, &files, err));
    st = calve_custody_propose_all(custody, &files, err);
done:
    calve_reach_free(&files);
    /* A missing manifest must not pass for a missing table, which IF EXISTS forgives. */
    return calve_error_wrap(err, st == CALVE_NOT_FOUND ? CALVE_CORRUPT : st,
                            "%s was not dropped, since its files cannot be listed", custody->table->name);
}

/* Once the table is gone, nothing leads to the files that a passing doubt kept. */
static calve_status refuse_doubt(const calve_custody *custody, bool is_folder, calve_error *err) {
    const calve_table *table = custody->table;
    const char *reason;
    calve_status st = calve_neighbours_blind_spot(&reason, custody->neighbours, table);
    if (st != CALVE_OK) return calve_error_set(err, st, "%s was not dropped: %s", table->name, reason);
    for (size_t i = 0; is_folder && i < custody->spared.count; i++) {
        const calve_spared *file = &custody->spared.items[i];
        if (strcmp(file->path, table->view.metadata->path) == 0)
            return calve_error_set(err, CALVE_DENIED, "cannot delete %s: %s", file->path, file->reason);
    }
    return CALVE_OK;
}

static calve_status drop_and_purge(calve_custody *custody, bool is_folder, calve_error *err) {
    const calve_env *env = custody->session->env;
    const calve_table *table = custody->table;
    CALVE_TRY(judge_files(custody, is_folder, err));
    CALVE_TRY(refuse_doubt(custody, is_folder, err));
    for (size_t i = 0; i < CALVE_MIN(custody->spared.count, (size_t)MAX_WARNINGS); i++)
        calve_env_warn(env, "kept %s: %s", custody->spared.items[i].path, custody->spared.items[i].reason);
    if (custody->spared.count > MAX_WARNINGS)
        calve_env_warn(env, "%zu more files are kept for such reasons", custody->spared.count - MAX_WARNINGS);
    if (custody->session->dry_run) return CALVE_OK;
    /* A folder is a table for as long as it has a version. */
    CALVE_TRY(is_folder ? calve_custody_execute_role(custody, CALVE_ROLE_VERSION, err)
                        : calve_catalog_drop(table->catalog, table->name, err));
    if (calve_custody_execute(custody, err) != CALVE_OK)
        calve_env_warn(env, "%s was dropped, but some of its files remain: %s", table->name, err->message);
    return CALVE_OK;
}

calve_status calve_drop_table(calve_session *session, const char *name, bool purge, calve_error *err) {
    calve_catalog *catalog = session->catalog;
    if (session->in_transaction || session->is_aborted)
        return calve_error_set(err, CALVE_INVALID, "DROP TABLE cannot run inside a transaction");
    bool has_entry = catalog->ops->drop && !strchr(name, '/');
    if (purge) {
        calve_custody custody;
        calve_status st = calve_custody_open(&custody, session, name, "DROP TABLE", NULL, err);
        if (st == CALVE_OK) st = drop_and_purge(&custody, !has_entry, err);
        calve_custody_close(&custody);
        return st;
    }
    /* Without opening it, so that a table whose metadata is lost can still be dropped. */
    if (has_entry && !session->dry_run) return calve_catalog_drop(catalog, name, err);
    calve_table *table;
    CALVE_TRY(calve_table_open(&table, session->env, catalog, name, session->relocate, err));
    calve_table_close(table);
    if (has_entry) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID,
                           "%s is in no catalog, so it can be dropped only with its files: add PURGE", name);
}
