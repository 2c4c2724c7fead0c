/* catalog.h: the seam to whatever holds the pointer to a table's current metadata.
 *
 * A name is the namespace's levels and the table's, joined with dots. One thread uses a catalog at a time. */
#ifndef CALVE_CATALOG_CATALOG_H
#define CALVE_CATALOG_CATALOG_H

#include "table/update.h"

typedef struct calve_catalog calve_catalog;
typedef CALVE_VEC(const char *) calve_names;

typedef struct calve_catalog_ops {
    /* `*io`, unless `io` is NULL, gets new storage for the table's files, with any credentials that came. */
    calve_status (*load)(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                         calve_error *err);
    /* The table as it would be, which commit() with a NULL base then publishes. CALVE_EXISTS if it is there.
     */
    calve_status (*stage)(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                          const calve_table_definition *definition, calve_error *err);
    /* Atomically replaces `base` by `next`, which is what `updates` made of it, and gives what is now stored.
     * CALVE_CONFLICT: `base` was stale. CALVE_COMMIT_UNKNOWN: it may have landed. After any other failure it
     * has not, and nothing that goes wrong after it has landed is a failure: `*out` is then NULL. */
    calve_status (*commit)(calve_metadata **out, calve_catalog *self, calve_io *io, const char *name,
                           const calve_metadata *base, const calve_metadata *next, const json_t *updates,
                           calve_error *err);
    /* The rest are optional. None removes a file. */
    void (*abandon)(calve_catalog *self, const char *name,
                    const calve_metadata *staged); /* it will get no commit */
    calve_status (*drop)(calve_catalog *self, const char *name, calve_error *err);
    calve_status (*rename)(calve_catalog *self, const char *name, const char *new_name, calve_error *err);
    calve_status (*register_table)(calve_catalog *self, const char *name, const char *metadata_path,
                                   calve_error *err);
    /* Both append whole names, sorted. Namespaces come from every level. */
    calve_status (*list_tables)(calve_names *out, calve_arena *arena, calve_catalog *self, const char *space,
                                calve_error *err);
    calve_status (*list_namespaces)(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    calve_error *err);
    calve_status (*create_namespace)(calve_catalog *self, const char *space, const calve_props *properties,
                                     calve_error *err);
    calve_status (*drop_namespace)(calve_catalog *self, const char *space, calve_error *err); /* if empty */
    /* Why a table that load() gave may not be written, or NULL. */
    calve_status (*why_read_only)(const char **out, calve_arena *arena, calve_catalog *self, const char *name,
                                  const calve_metadata *metadata, calve_error *err);
    /* Releases what the back end holds outside the arena. */
    void (*free)(calve_catalog *self);
    bool names_are_paths;
} calve_catalog_ops;

/* The first member of each back end's own struct. */
struct calve_catalog {
    const calve_catalog_ops *ops;
    const calve_env *env;
    const char *name;
    calve_props settings;    /* all of them: those for storage also serve tables that are opened by path */
    const char *unavailable; /* why every operation is refused, or NULL */
    calve_arena arena;
};

/* The catalog that the user means by these options, either of which may be NULL, and by the environment and
 * configuration files. It touches nothing until it is used, and only a write creates anything. */
CALVE_MUST_USE calve_status calve_catalog_open(calve_catalog **out, const calve_env *env,
                                               const char *warehouse, const char *name, calve_error *err);
/* The catalog of these settings alone, which it copies. A type that Calve lacks is refused when it is used,
 * so that its settings still serve for paths. */
CALVE_MUST_USE calve_status calve_catalog_connect(calve_catalog **out, const calve_env *env, const char *name,
                                                  const calve_props *settings, calve_error *err);
void calve_catalog_free(calve_catalog *catalog);

/* The operations, with their names checked. One that the catalog lacks is CALVE_UNSUPPORTED. */
CALVE_MUST_USE calve_status calve_catalog_load(calve_metadata **out, calve_io **io, calve_catalog *catalog,
                                               const char *name, calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_stage(calve_metadata **out, calve_io **io, calve_catalog *catalog,
                                                const char *name, const calve_table_definition *definition,
                                                calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_commit(calve_metadata **out, calve_catalog *catalog, calve_io *io,
                                                 const char *name, const calve_metadata *base,
                                                 const calve_metadata *next, const json_t *updates,
                                                 calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_drop(calve_catalog *catalog, const char *name, calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_rename(calve_catalog *catalog, const char *name,
                                                 const char *new_name, calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_register(calve_catalog *catalog, const char *name,
                                                   const char *metadata_path, calve_error *err);
/* A NULL `space` means every namespace. The caller frees `out` with CALVE_VEC_FREE. */
CALVE_MUST_USE calve_status calve_catalog_list_tables(calve_names *out, calve_arena *arena,
                                                      calve_catalog *catalog, const char *space,
                                                      calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_list_namespaces(calve_names *out, calve_arena *arena,
                                                          calve_catalog *catalog, calve_error *err);
/* `properties` may be NULL. */
CALVE_MUST_USE calve_status calve_catalog_create_namespace(calve_catalog *catalog, const char *space,
                                                           const calve_props *properties, calve_error *err);
CALVE_MUST_USE calve_status calve_catalog_drop_namespace(calve_catalog *catalog, const char *space,
                                                         calve_error *err);

#endif
