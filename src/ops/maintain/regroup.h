/* regroup.h: rewrites a snapshot's manifests, as few as their target size allows and ordered by partition. */
#ifndef CALVE_OPS_MAINTAIN_REGROUP_H
#define CALVE_OPS_MAINTAIN_REGROUP_H

#include "ops/maintain/upkeep.h"

/* Does nothing unless there would be at least `least_gain` fewer. The new ones have no DELETED entry. */
CALVE_MUST_USE calve_status calve_rewrite_manifests(calve_upkeep *out, const calve_target *target,
                                                    int64_t least_gain, calve_error *err);

#endif
