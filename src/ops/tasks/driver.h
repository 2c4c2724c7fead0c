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
    calve_table *table;                   /* at the version that was planned, until a commit is tried */
    calve_map audited;                    /* tables, by name */
    size_t subqueries, subqueries_before; /* bound so far in this run, and ahead of its change */
    bool may_commit, is_waiting, may_have_landed;
    bool reads_target, sought_approval;
} calve_driver;

/* Safe to end after a failure. */
CALVE_MUST_USE calve_status calve_driver_init(calve_driver *driver, const calve_session *like,
                                              calve_bytes request, calve_share_limits limits,
                                              size_t piece_count, calve_error *err);
/* Call it before each run of the statement. */
void calve_driver_rewind(calve_driver *driver);
/* Removes the files that were not committed, and frees it. Once is enough, and twice does no harm. */
void calve_driver_end(calve_driver *driver);

#endif
