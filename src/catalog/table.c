/* table.c: an open table, and the versions of it that it has seen. */
#include "catalog/table.h"

#include "catalog/backend.h"

static void release_version(void *slot) {
    calve_metadata_free(*(calve_metadata **)slot);
}

/* A place for a version, made beforehand so that keeping one cannot fail after its commit has landed. */
static calve_status new_slot(calve_metadata ***out, calve_table *table, calve_error *err) {
    CALVE_TRY(calve_allocated((void *)(*out = CALVE_ARENA_NEW(&table->arena, calve_metadata *, 1)), err));
    return calve_arena_own(&table->arena, (void *)*out, release_version, err);
}

static calve_status start(calve_table *table, const calve_env *env, calve_catalog *catalog, const char *name,
                          bool relocate, calve_error *err) {
    table->view.env = env;
    CALVE_TRY(calve_allocated(table->name = calve_arena_strdup(&table->arena, name), err));
    CALVE_TRY(calve_cache_new(&table->view.cache, err));
    table->owns_catalog = strchr(name, '/') != NULL;
    if (table->owns_catalog)
        return calve_path_catalog_new(&table->catalog, env, catalog ? &catalog->settings : NULL, relocate,
                                      err);
    table->catalog = catalog;
    return catalog
               ? CALVE_OK
               : calve_error_set(err, CALVE_USAGE, "table %s is not a path, and there is no catalog", name);
}

static calve_status adopt(calve_table *table, const calve_metadata *metadata, calve_error *err) {
    calve_catalog *catalog = table->catalog;
    if (catalog->ops->why_read_only)
        CALVE_TRY(catalog->ops->why_read_only(&table->read_only, &table->arena, catalog, table->name,
                                              metadata, err));
    table->view.metadata = metadata;
    return CALVE_OK;
}

/* Opens the table or, given a definition, stages it. */
static calve_status make(calve_table **out, const calve_env *env, calve_catalog *catalog, const char *name,
                         bool relocate, const calve_table_definition *definition, calve_error *err) {
    *out = NULL;
    calve_table *table = CALVE_NEW(calve_table, 1);
    CALVE_TRY(calve_allocated(table, err));
    calve_metadata **slot;
    calve_status st;
    CALVE_CHECK(start(table, env, catalog, name, relocate, err));
    CALVE_CHECK(new_slot(&slot, table, err));
    if (definition) {
        CALVE_CHECK(calve_catalog_stage(slot, &table->view.io, table->catalog, name, definition, err));
        table->view.metadata = *slot;
        table->is_staged = true;
    } else {
        CALVE_CHECK(calve_catalog_load(slot, &table->view.io, table->catalog, name, err));
        CALVE_CHECK(adopt(table, *slot, err));
    }
    *out = table;
    return CALVE_OK;
done:
    calve_table_close(table);
    return st;
}

calve_status calve_table_open(calve_table **out, const calve_env *env, calve_catalog *catalog,
                              const char *name, bool relocate, calve_error *err) {
    return make(out, env, catalog, name, relocate, NULL, err);
}

calve_status calve_table_stage(calve_table **out, const calve_env *env, calve_catalog *catalog,
                               const char *name, const calve_table_definition *definition, calve_error *err) {
    return make(out, env, catalog, name, false, definition, err);
}

void calve_table_close(calve_table *table) {
    if (!table) return;
    if (table->is_staged && table->catalog->ops->abandon)
        table->catalog->ops->abandon(table->catalog, table->name, table->view.metadata);
    if (table->view.cache) calve_cache_free(table->view.cache);
    calve_io_free(table->view.io);
    if (table->owns_catalog) calve_catalog_free(table->catalog);
    calve_arena_free(&table->arena);
    calve_free(table);
}

calve_status calve_table_check_writable(const calve_table *table, calve_error *err) {
    if (!table->read_only) return CALVE_OK;
    return calve_error_set(err, CALVE_DENIED, "table %s is read-only: %s", table->name, table->read_only);
}

calve_status calve_table_reload(calve_table *table, calve_error *err) {
    if (table->is_staged) return CALVE_OK;
    calve_metadata **slot;
    CALVE_TRY(new_slot(&slot, table, err));
    CALVE_TRY(calve_catalog_load(slot, NULL, table->catalog, table->name, err));
    const calve_metadata *known = table->view.metadata, *found = *slot;
    if (known->uuid && (!found->uuid || strcasecmp(known->uuid, found->uuid) != 0))
        return calve_error_set(err, CALVE_NOT_FOUND, "table %s was replaced: its UUID was %s and is now %s",
                               table->name, known->uuid, found->uuid ? found->uuid : "absent");
    if (!known->path || !found->path || strcmp(known->path, found->path) != 0 ||
        known->last_updated_ms != found->last_updated_ms)
        return adopt(table, found, err);
    calve_metadata_free(*slot); /* nothing is new, and every version that is kept costs memory */
    *slot = NULL;
    return CALVE_OK;
}

calve_status calve_table_commit(calve_table *table, const calve_metadata *next, const json_t *updates,
                                calve_error *err) {
    calve_metadata **slot;
    CALVE_TRY(calve_table_check_writable(table, err));
    CALVE_TRY(new_slot(&slot, table, err));
    const calve_metadata *base = table->is_staged ? NULL : table->view.metadata;
    CALVE_TRY(
        calve_catalog_commit(slot, table->catalog, table->view.io, table->name, base, next, updates, err));
    table->is_staged = false;
    calve_error late;
    if (*slot)
        table->view.metadata = *slot;
    else if (calve_table_reload(table, &late) != CALVE_OK)
        calve_env_warn(table->view.env, "the change is committed, but the table could not be read again: %s",
                       late.message);
    return CALVE_OK;
}
