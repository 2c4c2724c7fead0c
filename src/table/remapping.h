/* remapping.h: whether a change of schema leaves the files that have no field ids reading as they did. */
#ifndef CALVE_TABLE_REMAPPING_H
#define CALVE_TABLE_REMAPPING_H

#include "table/view.h"

/* A new or renamed column takes its name in the name mapping from any field that had it. CALVE_INVALID if a
 * data file of a branch or tag depends on that name: its values would pass to the wrong column, and escape
 * the equality deletes on the right one. It opens files only when a name did move. */
CALVE_MUST_USE calve_status calve_check_remapping(const calve_metadata *before, const calve_view *after,
                                                  calve_error *err);

#endif
