/* retention.h: the spec's "Snapshot Retention Policy". */
#ifndef CALVE_OPS_MAINTAIN_RETENTION_H
#define CALVE_OPS_MAINTAIN_RETENTION_H

#include "table/metadata.h"

/* A branch's own retention wins over this, and this over the table's history.expire.* properties. */
typedef struct calve_retention {
    int64_t now_ms;
    int64_t cutoff_ms;   /* earlier snapshots are old; INT64_MIN for the table's setting */
    int64_t retain_last; /* 0 for the table's */
    const int64_t *ids;  /* these expire whatever their age. One that a ref names is an error */
    size_t id_count;
} calve_retention;

/* Two arrays in `arena`, beside the metadata's snapshots and refs. */
typedef struct calve_verdicts {
    bool *snapshot_expires, *ref_expires;
} calve_verdicts;

CALVE_MUST_USE calve_status calve_retention_apply(calve_verdicts *out, calve_arena *arena,
                                                  const calve_metadata *metadata,
                                                  const calve_retention *policy, calve_error *err);

#endif
