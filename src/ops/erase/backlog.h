/* backlog.h: what an erasure had to leave in storage, and a later one could not find again by itself.
 *
 * It is a table property, a JSON list of paths in normal form. A folder's ends with a slash. */
#ifndef CALVE_OPS_ERASE_BACKLOG_H
#define CALVE_OPS_ERASE_BACKLOG_H

#include "table/update.h"

/* The property's text, or "". */
const char *calve_backlog_text(const calve_metadata *metadata);
/* Adds each path as a key. */
CALVE_MUST_USE calve_status calve_backlog_read(calve_map *paths, const calve_metadata *metadata,
                                               calve_error *err);
/* Appends the update that takes `base` from the paths `was` to the paths `now`. Whatever a concurrent erasure
 * has added stays. */
CALVE_MUST_USE calve_status calve_backlog_update(json_t *updates, const calve_metadata *base,
                                                 const calve_map *was, const calve_map *now,
                                                 calve_error *err);

#endif
