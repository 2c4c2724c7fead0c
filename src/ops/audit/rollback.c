/* rollback.c: a move of main to a snapshot that does not descend from the last. It brings rows back and loses
 * rows without a commit, and is usually meant. */
#include "ops/audit/trial.h"
#include "verify/match.h"

calve_status calve_judge_rollback(calve_trial *trial, int64_t timestamp_ms, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    calve_charge charge = {CALVE_RESURRECTED, .grade = CALVE_SUSPECT, .is_doubtful = true,
                           .is_rollback = true, .wrong = &c->in};
    charge.variant =
        calve_arena_printf(&trial->arena, "rollback %" PRId64 " %" PRId64, c->before->id, timestamp_ms);
    charge.cause =
        calve_arena_printf(&trial->arena,
                           "Main moved here from snapshot %" PRId64 ", which is not an ancestor: a "
                           "rollback, or a commit that a race in the catalog overwrote.",
                           c->before->id);
    CALVE_TRY(calve_allocated(charge.variant ? charge.cause : NULL, err));
    CALVE_TRY(calve_compare_replaced(c, err));
    CALVE_TRY(calve_compare_kept(c, true, err));
    CALVE_TRY(calve_row_set_unite(&c->out, &c->masked, err));
    CALVE_TRY(calve_row_set_unite(&c->in, &c->unmasked, err));
    CALVE_TRY(calve_cancel_rows(&c->out, &c->in, &c->view, c->view.metadata->schema->type, err));
    CALVE_TRY(calve_trial_charge(trial, &charge, err));
    charge.kind = CALVE_LOST;
    charge.wrong = NULL;
    charge.missing = &c->out;
    return calve_trial_charge(trial, &charge, err);
}
