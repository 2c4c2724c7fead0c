/* validate.h: whether a change is still right after what was committed since it was planned. */
#ifndef CALVE_COMMIT_VALIDATE_H
#define CALVE_COMMIT_VALIDATE_H

#include "table/diff.h"
#include "verify/change.h"

/* `view` is the table now. CALVE_CONFLICT says what got in the way. */
CALVE_MUST_USE calve_status calve_validate(const calve_change *change, const calve_view *view,
                                           calve_error *err);
/* The same for one of many changes that read one snapshot. `since`, unless NULL, is what became of that one.
 */
CALVE_MUST_USE calve_status calve_validate_with(const calve_change *change, const calve_view *view,
                                                const calve_diff *since, calve_error *err);

#endif
