/* catalogs.h: the smallest changes to a table, for tests of catalogs. Failures are left in test_error. */
#ifndef CALVE_TEST_CATALOGS_H
#define CALVE_TEST_CATALOGS_H

#include "catalog/table.h"

/* Stages and commits the table of versions_definition(). `*out` is open even if the commit fails. */
calve_status catalogs_create(calve_table **out, const calve_env *env, calve_catalog *catalog,
                             const char *name);
/* One attempt. Safe to call from several threads, each with its own table and `err`. */
calve_status catalogs_set(calve_table *table, const char *key, const char *value, calve_error *err);
/* The metadata files in a folder. */
size_t catalogs_count_versions(calve_table *table, const char *folder);

#endif
