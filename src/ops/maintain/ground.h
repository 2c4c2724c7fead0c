/* ground.h: whether the folders that a table's metadata calls its own are so.
 *
 * Metadata may name any folder, and any file in it. So something other than metadata must vouch for each: the
 * catalog, by finding the table there, or the user. */
#ifndef CALVE_OPS_MAINTAIN_GROUND_H
#define CALVE_OPS_MAINTAIN_GROUND_H

#include "catalog/table.h"

/* CALVE_DENIED unless each location, with its links resolved, lies in the folder whose metadata/ holds the
 * current version, below the catalog's warehouse, or in one of gc.allowed-locations. `catalog` may be NULL.
 */
CALVE_MUST_USE calve_status calve_ground_check(const calve_catalog *catalog, const char *table,
                                               const calve_metadata *metadata, calve_error *err);

#endif
