/* groups.h: which data files a compaction rewrites, and which of them together. */
#ifndef CALVE_OPS_MAINTAIN_GROUPS_H
#define CALVE_OPS_MAINTAIN_GROUPS_H

#include "ops/maintain/compact.h"

typedef struct calve_group {
    size_t first, count; /* among the paths */
    int64_t live_bytes;  /* an estimate */
} calve_group;

/* It names files by path, so that it outlives the version of the table that it was made from. */
typedef struct calve_groups {
    calve_arena arena;
    CALVE_VEC(const char *) paths;
    CALVE_VEC(calve_group) groups;
    int64_t target_bytes, min_bytes, max_bytes;
} calve_groups;

/* Replaces `*out`, which is zeroed or an earlier plan. */
CALVE_MUST_USE calve_status calve_groups_plan(calve_groups *out, calve_chore *chore,
                                              const calve_compaction *options, calve_error *err);
void calve_groups_free(calve_groups *groups);

/* How many rows of each file the deletes of `snapshot` hide. */
CALVE_MUST_USE calve_status calve_count_dead(int64_t *dead, const calve_view *view,
                                             const calve_snapshot *snapshot, const calve_entries *files,
                                             calve_error *err);

#endif
