/* jdbc.h: the two tables of Java's JdbcCatalog and PyIceberg's SqlCatalog, as operations on names. */
#ifndef CALVE_CATALOG_JDBC_H
#define CALVE_CATALOG_JDBC_H

#include "catalog/database.h"

typedef struct calve_jdbc {
    calve_catalog catalog;
    calve_database *database;
    bool has_tables, has_namespaces; /* once seen, they are not looked for again */
    bool has_views;                  /* the layout V1 */
} calve_jdbc;

/* The path of the current metadata file. CALVE_NOT_FOUND, or CALVE_UNSUPPORTED for a view. */
CALVE_MUST_USE calve_status calve_jdbc_find(const char **out, calve_arena *arena, calve_jdbc *jdbc,
                                            const char *name, calve_error *err);
/* Points the table at `path` if it still points at `base_path` or, when that is NULL, if the name is free. */
CALVE_MUST_USE calve_status calve_jdbc_swap(calve_jdbc *jdbc, const char *name, const char *base_path,
                                            const char *path, calve_error *err);
/* The property "location" of the table's namespace, or NULL. */
CALVE_MUST_USE calve_status calve_jdbc_namespace_location(const char **out, calve_arena *arena,
                                                          calve_jdbc *jdbc, const char *name,
                                                          calve_error *err);

/* As in calve_catalog_ops. */
calve_status calve_jdbc_drop(calve_catalog *self, const char *name, calve_error *err);
calve_status calve_jdbc_rename(calve_catalog *self, const char *name, const char *new_name, calve_error *err);
calve_status calve_jdbc_list_tables(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    const char *space, calve_error *err);
calve_status calve_jdbc_list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *self,
                                        calve_error *err);
calve_status calve_jdbc_create_namespace(calve_catalog *self, const char *space,
                                         const calve_props *properties, calve_error *err);
calve_status calve_jdbc_drop_namespace(calve_catalog *self, const char *space, calve_error *err);

#endif
