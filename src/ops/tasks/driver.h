/* driver.h: the process that plans a statement's tasks, and commits what they did.
 *
 * Its caller runs the statement in `roster.terms.session`, once to plan and again whenever no task is due. A
 * run that finds tasks to be due unwinds with `is_waiting` set. The others go on to stage and publish as any
 * change does, and after a conflict plan again. */
#ifndef CALVE_OPS_TASKS_DRIVER_H
#define CALVE_OPS_TASKS_DRIVER_H

#include "ops/tasks/roster.h"

typedef struct calve_driver {
    calve_division base;
    calve_roster roster;
    calve_arena arena;
    calve_table *table;    /* at the version that was planned, until a commit is tried */
    calve_map screened;    /* an audit's tables, by name */
    calve_txn *publishing; /* during a commit */
    calve_backoff backoff;
    bool may_commit, is_waiting, may_have_landed;
} calve_driver;

/* Safe to end after a failure. */
CALVE_MUST_USE calve_status calve_driver_init(calve_driver *driver, const calve_session *like,
                                              calve_bytes request, calve_share_limits limits,
                                              size_t piece_count, calve_error *err);
/* Removes the files that were not committed, and frees it. Once is enough, and twice does no harm. */
void calve_driver_end(calve_driver *driver);

#endif
