/* concatenate.h: merges files whose row groups are already of a good size, by splicing them end to end. */
#ifndef CALVE_OPS_MAINTAIN_CONCATENATE_H
#define CALVE_OPS_MAINTAIN_CONCATENATE_H

#include "ops/maintain/groups.h"
#include "ops/rewrite.h"

/* The group is among the plan's files. `like` gives the transaction, the change and the options. `*done` is
 * false, and nothing happened, unless every file can be copied so. */
CALVE_MUST_USE calve_status calve_concatenate(bool *done, const calve_rewrite *like, const calve_plan *plan,
                                              calve_group group, const calve_groups *sizes, calve_error *err);

#endif
