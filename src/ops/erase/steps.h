/* steps.h: the commits of an erasure. Each leaves a table that returns no row which it did not return before.
 */
#ifndef CALVE_OPS_ERASE_STEPS_H
#define CALVE_OPS_ERASE_STEPS_H

#include "ops/erase/remains.h"

typedef struct calve_erasure {
    calve_custody custody;
    calve_traces traces;
    calve_remains remains;
    calve_map doomed_tags; /* those that the user was shown */
    int64_t commits, rows_deleted, data_files_rewritten;
    int64_t snapshots_expired, statistics_removed;
} calve_erasure;

/* Takes one kind of trace out of the head of every branch that has it, and then surveys the table again. */
CALVE_MUST_USE calve_status calve_erase_from_heads(calve_erasure *erasure, unsigned kind, calve_error *err);
/* Removes, in one commit, the tainted snapshots, their tags, and all statistics files. */
CALVE_MUST_USE calve_status calve_erase_history(calve_erasure *erasure, calve_error *err);
/* Commits the backlog that `remains` found. */
CALVE_MUST_USE calve_status calve_erase_record_backlog(calve_erasure *erasure, calve_error *err);

/* The kinds of trace in a snapshot, or 0 for one that has not been surveyed. */
unsigned calve_erasure_traces_in(const calve_erasure *erasure, int64_t snapshot_id);

#endif
