/* backend.h: what the kinds of catalog share, and how each is made. */
#ifndef CALVE_CATALOG_BACKEND_H
#define CALVE_CATALOG_BACKEND_H

#include "catalog/catalog.h"

/* A zeroed back end of `size` bytes, with its calve_catalog filled in. `settings` may be NULL. */
CALVE_MUST_USE calve_status calve_catalog_new(calve_catalog **out, size_t size, const calve_catalog_ops *ops,
                                              const calve_env *env, const char *name,
                                              const calve_props *settings, calve_error *err);
/* Sorts the names from `first` on, and drops the repeats among them. */
void calve_names_sort(calve_names *names, size_t first);

/* A catalog in the JDBC layout. It takes `database`, even on failure. */
typedef struct calve_database calve_database;
CALVE_MUST_USE calve_status calve_sql_catalog_new(calve_catalog **out, const calve_env *env, const char *name,
                                                  const calve_props *settings, calve_database *database,
                                                  calve_error *err);
/* A server that speaks Iceberg's REST protocol, at the setting "uri". */
CALVE_MUST_USE calve_status calve_rest_catalog_new(calve_catalog **out, const calve_env *env,
                                                   const char *name, const calve_props *settings,
                                                   calve_error *err);
/* Hadoop's layout: the table a.b.c is the folder a/b/c of the setting "warehouse". */
CALVE_MUST_USE calve_status calve_hadoop_catalog_new(calve_catalog **out, const calve_env *env,
                                                     const char *name, const calve_props *settings,
                                                     calve_error *err);
/* Its tables' names are paths, of a folder or a metadata file. */
CALVE_MUST_USE calve_status calve_path_catalog_new(calve_catalog **out, const calve_env *env,
                                                   const calve_props *settings, bool relocate,
                                                   calve_error *err);

#endif
