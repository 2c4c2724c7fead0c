/* table.h: an open table, found by name or by path. One thread reloads or commits it. */
#ifndef CALVE_CATALOG_TABLE_H
#define CALVE_CATALOG_TABLE_H

#include "catalog/catalog.h"
#include "table/view.h"

typedef struct calve_table {
    calve_view view;        /* the version last loaded or committed; earlier ones last until it is closed */
    const char *name;       /* as the user gave it */
    const char *read_only;  /* why it may not be written, or NULL */
    bool is_staged;         /* its first commit creates it */
    calve_catalog *catalog; /* borrowed, or its own for a path */
    bool owns_catalog;
    calve_arena arena;
} calve_table;

/* `name` is a path or URL, of a table's folder or a metadata file, if it has a slash. Only a Hadoop-layout
 * folder that is the table's own recorded location is writable that way. For a path, `catalog` only lends its
 * storage settings, and may be NULL. `relocate` has no effect on a name. */
CALVE_MUST_USE calve_status calve_table_open(calve_table **out, const calve_env *env, calve_catalog *catalog,
                                             const char *name, bool relocate, calve_error *err);
/* A table that does not exist until calve_table_commit(), which also creates its namespace. */
CALVE_MUST_USE calve_status calve_table_stage(calve_table **out, const calve_env *env, calve_catalog *catalog,
                                              const char *name, const calve_table_definition *definition,
                                              calve_error *err);
void calve_table_close(calve_table *table);

/* CALVE_DENIED with the reason, if it is read-only. */
CALVE_MUST_USE calve_status calve_table_check_writable(const calve_table *table, calve_error *err);
/* Fails if the name now belongs to another table. */
CALVE_MUST_USE calve_status calve_table_reload(calve_table *table, calve_error *err);
/* One attempt, with the outcomes of calve_catalog_ops.commit. `next` is what `updates` made of the version in
 * `table->view`, and every file that it names is durable. */
CALVE_MUST_USE calve_status calve_table_commit(calve_table *table, const calve_metadata *next,
                                               const json_t *updates, calve_error *err);

#endif
