/* orphans.h: deletes the old files in a table's folder that nothing reaches. */
#ifndef CALVE_OPS_MAINTAIN_ORPHANS_H
#define CALVE_OPS_MAINTAIN_ORPHANS_H

#include "ops/maintain/custody.h"

#define CALVE_ORPHAN_AGE_MS (INT64_C(3) * 24 * 60 * 60 * 1000)

/* What a sweep found. The custody has the files that it deleted and spared. */
typedef struct calve_sweep {
    calve_heap before; /* all the files in the folder */
    int64_t too_young;
    bool is_refused; /* it failed since the folder may not be the table's alone, and not for storage's denial
                      */
} calve_sweep;

/* `folder` is NULL for the table's location. A file that was modified at `cutoff_ms` or later stays. */
CALVE_MUST_USE calve_status calve_remove_orphans(calve_sweep *out, calve_custody *custody, const char *folder,
                                                 int64_t cutoff_ms, calve_error *err);
CALVE_MUST_USE calve_status calve_sweep_describe(calve_buf *out, const calve_sweep *sweep,
                                                 const calve_custody *custody, const char *separator,
                                                 calve_error *err);

#endif
