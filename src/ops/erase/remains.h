/* remains.h: what is left in storage of snapshots that the table no longer has.
 *
 * Earlier metadata files lead to it, and are deleted last. So a run that was cut short after its expiry
 * leaves the next one all that it needs. */
#ifndef CALVE_OPS_ERASE_REMAINS_H
#define CALVE_OPS_ERASE_REMAINS_H

#include "ops/erase/traces.h"
#include "ops/maintain/strays.h"

/* Start from zero. */
typedef struct calve_remains {
    calve_reach leaving;
    calve_strays strays;
    calve_heap deleted_earlier;  /* by the custody, before the strays were listed */
    int64_t unsearched;          /* other tables' own files */
    calve_map recorded, backlog; /* the table's backlog as it is, and as it should be */
} calve_remains;

/* Replaces the custody's verdicts: what is dead is doomed, and what may hold an erased row but cannot be
 * deleted is spared. `before` is a version that the log may not have, or NULL. */
CALVE_MUST_USE calve_status calve_remains_find(calve_remains *remains, calve_custody *custody,
                                               const calve_traces *traces, const calve_metadata *before,
                                               calve_error *err);
bool calve_remains_are_recorded(const calve_remains *remains);
/* Deletes the doomed files, and then the partition folders that are empty. */
CALVE_MUST_USE calve_status calve_remains_delete(const calve_remains *remains, calve_custody *custody,
                                                 calve_error *err);
void calve_remains_free(calve_remains *remains);

#endif
