/* expire.h: removes old snapshots, and then the files that only they needed. */
#ifndef CALVE_OPS_MAINTAIN_EXPIRE_H
#define CALVE_OPS_MAINTAIN_EXPIRE_H

#include "ops/maintain/custody.h"
#include "ops/maintain/retention.h"

/* What an expiry did, or would do. The custody has the files that it deleted and spared. */
typedef struct calve_expiry {
    int64_t snapshots_before, snapshots_expired, refs_removed;
    int64_t snapshots_held; /* as the evidence of an open finding */
    calve_heap before;      /* all that the snapshots reach */
    bool committed;
    bool is_unfinished; /* files are left that a later sweep can delete */
} calve_expiry;

/* From --older-than, --before, --retain-last and --snapshots. */
CALVE_MUST_USE calve_status calve_retention_options(calve_retention *out, calve_arena *arena,
                                                    const calve_env *env, const calve_arguments *arguments,
                                                    calve_error *err);

/* With `force` nothing is audited. */
CALVE_MUST_USE calve_status calve_expire(calve_expiry *out, calve_custody *custody,
                                         const calve_retention *policy, bool force, calve_error *err);
/* Appends what it came to, as phrases with `separator` between them. */
CALVE_MUST_USE calve_status calve_expiry_describe(calve_buf *out, const calve_expiry *expiry,
                                                  const calve_custody *custody, const char *separator,
                                                  calve_error *err);

#endif
