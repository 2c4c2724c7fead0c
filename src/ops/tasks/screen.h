/* screen.h: an audit's tasks. Each reads the rows of a run of commits, and reports which are in order.
 *
 * Nearly all are. The driver then audits the table as usual, but reads rows only for the others. */
#ifndef CALVE_OPS_TASKS_SCREEN_H
#define CALVE_OPS_TASKS_SCREEN_H

#include "ops/audit/findings.h"
#include "ops/tasks/wire.h"

/* About what screening a commit reads, or 0 if it is no later than `since`, which may be
 * NULL. */
int64_t calve_screening_bytes(const calve_metadata *metadata, const calve_snapshot *commit,
                              const calve_snapshot *since);
/* Packs a verdict on each commit. */
CALVE_MUST_USE calve_status calve_screen(calve_packer *verdicts, const calve_view *view,
                                         const calve_snapshot *first, size_t count, calve_error *err);
CALVE_MUST_USE calve_status calve_screen_read(calve_clearance *out, size_t count, calve_bytes verdicts,
                                              calve_error *err);

#endif
