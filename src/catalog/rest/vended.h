/* vended.h: a table's storage, with the settings and keys that its catalog sent. */
#ifndef CALVE_CATALOG_REST_VENDED_H
#define CALVE_CATALOG_REST_VENDED_H

#include "catalog/rest/client.h"
#include "storage/io.h"

/* `answer` is a LoadTableResult. Keys are renewed from `table_path`, the table's own endpoint. */
CALVE_MUST_USE calve_status calve_rest_storage(calve_io **out, const calve_env *env, calve_rest *rest,
                                               const char *table_path, json_t *answer, calve_error *err);

#endif
