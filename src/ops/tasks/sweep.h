/* sweep.h: removes what a job's tasks wrote and its commit does not name. */
#ifndef CALVE_OPS_TASKS_SWEEP_H
#define CALVE_OPS_TASKS_SWEEP_H

#include "ops/tasks/roster.h"

/* Keeps the files of the results that count if the commit `may_have_landed`. It touches only names that open
 * with the job's UUID. A failure is a warning, since what is left is only orphans. */
void calve_sweep(const calve_roster *roster, const calve_view *view, bool may_have_landed);

#endif
