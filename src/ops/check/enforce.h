/* enforce.h: holds a commit to the rules that its table stores. */
#ifndef CALVE_OPS_CHECK_ENFORCE_H
#define CALVE_OPS_CHECK_ENFORCE_H

#include "ops/session.h"

/* CALVE_VERIFY_FAILED if the table enforces its rules and main, as `txn` has staged it, breaks one. If it has
 * to try them it pins `txn`, since rows that others add could break a rule together with these. `session` is
 * a calve_session. */
CALVE_MUST_USE calve_status calve_enforce_rules(calve_txn *txn, void *session, calve_error *err);
/* The trial itself, of main as `view` has it. */
CALVE_MUST_USE calve_status calve_try_rules(calve_session *session, const calve_view *view, calve_error *err);

#endif
