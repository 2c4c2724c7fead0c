/* client.h: requests to one REST catalog. A table's storage shares it with the catalog, to renew vended keys
 * from any thread. */
#ifndef CALVE_CATALOG_REST_CLIENT_H
#define CALVE_CATALOG_REST_CLIENT_H

#include "storage/http/client.h"
#include "table/json.h"

typedef struct calve_rest calve_rest;

/* Asks the server for its configuration. It copies `settings`. */
CALVE_MUST_USE calve_status calve_rest_connect(calve_rest **out, const calve_env *env,
                                               const calve_props *settings, calve_error *err);
calve_rest *calve_rest_share(calve_rest *rest);
void calve_rest_release(calve_rest *rest);
/* The user's, over the server's defaults and under its overrides. */
const calve_props *calve_rest_settings(const calve_rest *rest);

/* The levels of a dotted namespace, escaped and joined by the server's separator. */
CALVE_MUST_USE calve_status calve_rest_escape_namespace(calve_buf *out, const calve_rest *rest,
                                                        calve_bytes space, calve_error *err);

/* One request and its answer. Zero it, fill in the first part, and free it afterwards. */
typedef struct calve_rest_call {
    const char *method;
    calve_buf path;          /* what follows the prefix, with any query */
    json_t *body;            /* owned, or NULL */
    bool changes;            /* it is never sent again while it may have taken effect */
    bool cleans_up;          /* it is made even after a cancellation */
    const char *table_token; /* optional: tried before the catalog's own */

    int status;
    json_t *answer;
    const char *error_type; /* or "" */
} calve_rest_call;

/* 404 is CALVE_NOT_FOUND, 409 CALVE_CONFLICT, and 400 CALVE_INVALID. A change is CALVE_COMMIT_UNKNOWN unless
 * the server took or refused it; once taken it is CALVE_OK, with a NULL `answer` if that could not be read.
 */
CALVE_MUST_USE calve_status calve_rest_send(calve_rest_call *call, calve_rest *rest, calve_error *err);
void calve_rest_call_free(calve_rest_call *call);

/* A string of an answer. NULL for any other value, and for one that holds a NUL, which would cut it short. */
const char *calve_rest_text(const json_t *value);
/* Adds a server's settings, from an object of strings that may be NULL. Errors show no value. */
CALVE_MUST_USE calve_status calve_rest_merge(calve_props *settings, calve_arena *arena, json_t *object,
                                             calve_error *err);

#endif
