/* identity.h: whether two names lead to one table. */
#ifndef CALVE_OPS_IDENTITY_H
#define CALVE_OPS_IDENTITY_H

#include "catalog/table.h"

/* Text that is equal for the ways to name one table. A registered copy shares the original's location and
 * UUID, and is another table all the same. NULL when memory runs out. */
const char *calve_table_identity(calve_arena *arena, const calve_table *table);
/* A table that is open read-only, as by a metadata file, is never the one being changed. */
CALVE_MUST_USE calve_status calve_is_target(bool *out, const calve_table *table, const calve_table *target,
                                            calve_error *err);

#endif
