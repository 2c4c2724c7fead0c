/* audit.h: what other operations ask of the auditor. */
#ifndef CALVE_OPS_AUDIT_AUDIT_H
#define CALVE_OPS_AUDIT_AUDIT_H

#include "table/view.h"

/* For expiry, which would destroy the evidence. A commit can be judged only while both it and its parent are
 * retained, so this audits each commit that is at risk and is, or is the child of, a snapshot marked in
 * `expiring`. It sets `needed` for both snapshots of one with a finding that was neither repaired nor
 * accepted, and for the later snapshots that a repair must follow the rows through. Both arrays run beside
 * view->metadata->snapshots; `needed` starts false. Missing files and low-confidence suspects keep nothing.
 */
CALVE_MUST_USE calve_status calve_audit_evidence(bool *needed, const calve_view *view, const bool *expiring,
                                                 calve_error *err);

/* Appends to `updates` the removal of the table's records of repaired and accepted findings whose snapshots
 * are marked in `expiring`, or are gone already. `expiring` may be NULL. */
CALVE_MUST_USE calve_status calve_audit_forget(json_t *updates, const calve_metadata *metadata,
                                               const bool *expiring, calve_error *err);

#endif
