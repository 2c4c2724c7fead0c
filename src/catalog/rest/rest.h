/* rest.h: what the two halves of the REST catalog share. */
#ifndef CALVE_CATALOG_REST_REST_H
#define CALVE_CATALOG_REST_REST_H

#include "catalog/backend.h"
#include "catalog/rest/client.h"

typedef struct calve_rest_catalog {
    calve_catalog catalog;
    calve_rest *client; /* NULL until it is first used */
    /* By UUID, the updates that create each staged table, or the metadata of one that was created at once. */
    json_t *creations;
    json_t *tokens; /* by name, for the tables that came with their own */
} calve_rest_catalog;

/* Connects if need be, and starts the call's path with namespaces/SPACE, or leaves it empty for an empty
 * `space`. */
CALVE_MUST_USE calve_status calve_rest_begin(calve_rest_call *call, calve_catalog *self, calve_bytes space,
                                             calve_error *err);
/* The same, up to namespaces/SPACE/tables/TABLE. */
CALVE_MUST_USE calve_status calve_rest_begin_table(calve_rest_call *call, calve_catalog *self,
                                                   const char *name, calve_error *err);
/* Sends a call about the table or namespace `name`, and words a failure in those terms. A 409 becomes
 * CALVE_EXISTS. */
CALVE_MUST_USE calve_status calve_rest_ask(calve_rest_call *call, calve_catalog *self, const char *kind,
                                           const char *name, calve_error *err);
/* The same for a call that puts a table under `name`, whose namespace is created if the server misses it. */
CALVE_MUST_USE calve_status calve_rest_ask_in_namespace(calve_rest_call *call, calve_catalog *self,
                                                        const char *name, calve_error *err);

/* Creates the namespace of the table `name` if the server says that it is absent. */
CALVE_MUST_USE calve_status calve_rest_provide_namespace(calve_catalog *self, const char *name,
                                                         calve_error *err);

calve_bytes calve_rest_namespace_of(const char *name);
/* Stores the TableIdentifier of `name`. */
CALVE_MUST_USE calve_status calve_rest_put_identifier(json_t *object, const char *key, const char *name,
                                                      calve_error *err);

/* As in calve_catalog_ops. */
calve_status calve_rest_list_tables(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    const char *space, calve_error *err);
calve_status calve_rest_list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *self,
                                        calve_error *err);
calve_status calve_rest_create_namespace(calve_catalog *self, const char *space,
                                         const calve_props *properties, calve_error *err);
calve_status calve_rest_drop_namespace(calve_catalog *self, const char *space, calve_error *err);

#endif
