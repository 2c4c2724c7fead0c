/* verify.h: the two checks that stand between a change and the table. A failure is CALVE_VERIFY_FAILED. */
#ifndef CALVE_VERIFY_VERIFY_H
#define CALVE_VERIFY_VERIFY_H

#include "verify/change.h"

typedef enum calve_verify_level {
    CALVE_VERIFY_STANDARD,
    CALVE_VERIFY_FULL,
    CALVE_VERIFY_OFF
} calve_verify_level;

/* Reads the change's files, and confirms that they do to the rows what it claims. Done once. */
CALVE_MUST_USE calve_status calve_verify_rows(const calve_change *change, calve_verify_level level,
                                              calve_error *err);

/* Reads the manifests of `staged`, and confirms that it differs from its parent by the change alone. Done for
 * every attempt to commit. `view` has both snapshots. */
CALVE_MUST_USE calve_status calve_verify_snapshot(const calve_change *change, const calve_view *view,
                                                  const calve_snapshot *staged, calve_error *err);

#endif
