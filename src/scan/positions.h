/* positions.h: position delete files that name several data files. Each is read once for the whole plan. */
#ifndef CALVE_SCAN_POSITIONS_H
#define CALVE_SCAN_POSITIONS_H

#include "scan/plan.h"

/* `files` maps each path to its calve_planned_file. A file takes positions only if its `shared_dead` has a
 * size. */
CALVE_MUST_USE calve_status calve_load_shared_positions(const calve_plan *plan, const calve_map *files,
                                                        const calve_entries *deletes, calve_error *err);

#endif
