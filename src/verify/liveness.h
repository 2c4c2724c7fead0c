/* liveness.h: the verifier's own answer to which rows are live.
 *
 * It repeats the scan's job on purpose, by the plainest method that scales, so that the two do not share a
 * mistake. It uses no column statistics: every delete within reach of a file is read and applied. */
#ifndef CALVE_VERIFY_LIVENESS_H
#define CALVE_VERIFY_LIVENESS_H

#include "table/keys.h"
#include "verify/reach.h"

/* Sets live[i], which is zeroed or initialised, to the rows of files[i] that `deletes` leave. */
CALVE_MUST_USE calve_status calve_find_live(calve_bitset *live, const calve_view *view,
                                            const calve_entry *const *files, size_t count,
                                            const calve_entries *deletes, calve_error *err);

#endif
