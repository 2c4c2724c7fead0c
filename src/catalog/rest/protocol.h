/* protocol.h: the JSON of creating and committing. Nothing here sends anything. */
#ifndef CALVE_CATALOG_REST_PROTOCOL_H
#define CALVE_CATALOG_REST_PROTOCOL_H

#include "table/update.h"

/* The CreateTableRequest that stages the table, whose definition is checked as for any catalog. */
CALVE_MUST_USE calve_status calve_rest_stage_request(json_t **out, const calve_env *env, const char *table,
                                                     const calve_table_definition *definition,
                                                     calve_error *err);
/* The updates that make `staged` out of nothing. */
CALVE_MUST_USE calve_status calve_rest_creation(json_t **out, const calve_metadata *staged, calve_error *err);
/* What must still hold of `base` for the updates to mean what they meant. NULL requires that there is no
 * table. */
CALVE_MUST_USE calve_status calve_rest_requirements(json_t **out, const calve_metadata *base,
                                                    const json_t *updates, calve_error *err);
/* Whether `head` proves that the commit which made `next` of `base` has landed. */
bool calve_rest_has_landed(const calve_metadata *head, const calve_metadata *base,
                           const calve_metadata *next);

#endif
