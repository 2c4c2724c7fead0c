/* catalogs.c: see catalogs.h. */
#include "support/catalogs.h"

#include "support/check.h"
#include "support/versions.h"

calve_status catalogs_create(calve_table **out, const calve_env *env, calve_catalog *catalog,
                             const char *name) {
    calve_arena arena = {0};
    calve_table_definition definition = versions_definition(&arena, "2");
    calve_status st = calve_table_stage(out, env, catalog, name, &definition, &test_error);
    calve_arena_free(&arena);
    if (st == CALVE_OK) st = catalogs_set(*out, "created", "yes", &test_error);
    if (st == CALVE_OK) return st;
    calve_table_close(*out);
    *out = NULL;
    return st;
}

calve_status catalogs_set(calve_table *table, const char *key, const char *value, calve_error *err) {
    json_t *updates = json_array();
    calve_metadata *next = NULL;
    calve_status st;
    CALVE_CHECK(calve_update_property(updates, key, value, err));
    CALVE_CHECK(
        calve_metadata_apply(&next, table->view.metadata, updates, calve_env_now_ms(table->view.env), err));
    CALVE_CHECK(calve_table_commit(table, next, updates, err));
done:
    calve_metadata_free(next);
    json_decref(updates);
    return st;
}

static calve_status count_version(void *count, const calve_listed *entry, calve_error *err) {
    (void)err;
    *(size_t *)count += strstr(entry->path, ".metadata.json") != NULL;
    return CALVE_OK;
}

size_t catalogs_count_versions(calve_table *table, const char *folder) {
    size_t count = 0;
    CHECK_OK(calve_io_list(table->view.io, folder, true, count_version, &count, &test_error));
    return count;
}
