/* suspects.c: tells overlooked deletes from rows that were inserted again on purpose, as far as files can.
 *
 * A writer overlooks a whole delete file or none of it. So a row is a strong suspect when every row that its
 * equality deletes alone hid in the rewritten files is back with it, and a weak one when any stayed dead. */
#include "ops/audit/trial.h"
#include "verify/match.h"

enum { LONGEST_RACE_MS = 24 * 60 * 60 * 1000, RELOAD_ROWS = 16, RELOAD_COPIED_PERCENT = 10 };

typedef struct {
    calve_comparison *c;
    const calve_suspicion *suspicion;
    const calve_entries *deletes;
    calve_entries overlooked;
    calve_row_set freed;  /* the ghosts that no other delete hides */
    calve_row_set strong; /* their copies */
} theory;

static calve_status leave_out(calve_entries *out, const calve_entries *all, const calve_entries *some,
                              calve_error *err) {
    calve_map excluded = {0};
    calve_status st = CALVE_OK;
    size_t count = all->count;
    for (size_t i = 0; i < some->count; i++)
        CALVE_CHECK(calve_entry_map_put(&excluded, some->items[i], some, err));
    out->count = 0; /* it may be `all` */
    for (size_t i = 0; i < count; i++)
        if (!calve_entry_map_get(&excluded, all->items[i]))
            CALVE_CHECK(CALVE_VEC_PUSH(out, all->items[i], err));
done:
    calve_map_free(&excluded);
    return st;
}

/* The ghosts that a writer would have copied had it overlooked these deletes, and those that were not copied.
 */
static calve_status suppose(calve_row_set *freed, calve_row_set *still_dead, const theory *t,
                            const calve_entries *overlooked, calve_error *err) {
    calve_entries seen = {0};
    calve_status st;
    calve_row_set_free(freed);
    calve_row_set_free(still_dead);
    CALVE_CHECK(leave_out(&seen, t->deletes, overlooked, err));
    CALVE_CHECK(calve_row_set_unite(freed, &t->c->ghosts, err));
    CALVE_CHECK(calve_row_set_apply(freed, NULL, &t->c->view, &seen, err));
    CALVE_CHECK(calve_row_set_unite(still_dead, freed, err));
    st = calve_row_set_subtract(still_dead, &t->suspicion->risen, err);
done:
    CALVE_VEC_FREE(&seen);
    return st;
}

static calve_status find_overlooked(theory *t, calve_error *err) {
    calve_entries by_key = {0}, honoured = {0};
    calve_row_set still_dead = {0};
    calve_status st;
    CALVE_CHECK(calve_entries_of(&by_key, t->deletes, CALVE_EQUALITY_DELETES, err));
    CALVE_CHECK(calve_find_hiders(&t->overlooked, &t->suspicion->risen, &t->c->view, &by_key, err));
    CALVE_CHECK(suppose(&t->freed, &still_dead, t, &t->overlooked, err));
    if (!still_dead.count) goto done;
    CALVE_CHECK(calve_find_hiders(&honoured, &still_dead, &t->c->view, &t->overlooked, err));
    CALVE_CHECK(leave_out(&t->overlooked, &t->overlooked, &honoured, err));
    st = suppose(&t->freed, &still_dead, t, &t->overlooked, err);
done:
    CALVE_VEC_FREE(&by_key);
    CALVE_VEC_FREE(&honoured);
    calve_row_set_free(&still_dead);
    return st;
}

/* A writer that was racing saw no delete after the first that it missed, and that one landed while it ran. */
static calve_status fits_race(bool *out, const theory *t, calve_error *err) {
    const calve_entry *first = t->overlooked.items[0];
    for (size_t i = 1; i < t->overlooked.count; i++)
        if (t->overlooked.items[i]->sequence < first->sequence) first = t->overlooked.items[i];
    const calve_snapshot *landed = calve_metadata_snapshot(t->c->view.metadata, first->snapshot_id);
    *out = false;
    if (landed && (double)t->c->after->timestamp_ms - (double)landed->timestamp_ms > LONGEST_RACE_MS)
        return CALVE_OK;
    calve_entries unseen = {0};
    calve_row_set freed = {0}, still_dead = {0};
    calve_status st;
    for (size_t i = 0; i < t->deletes->count; i++)
        if (t->deletes->items[i]->sequence >= first->sequence)
            CALVE_CHECK(CALVE_VEC_PUSH(&unseen, t->deletes->items[i], err));
    CALVE_CHECK(suppose(&freed, &still_dead, t, &unseen, err));
    *out = !still_dead.count;
done:
    CALVE_VEC_FREE(&unseen);
    calve_row_set_free(&freed);
    calve_row_set_free(&still_dead);
    return st;
}

/* Why the commit probably meant to write these rows, or NULL. */
static const char *excuse(const calve_trial *trial, const calve_suspicion *s) {
    if (trial->carries_ids)
        return "New rows equal deleted ones. They have new ids, where copied rows kept theirs, so they were "
               "probably inserted on purpose.";
    if (s->has_counts && s->counts_explain)
        return "New rows equal deleted ones. The writer's own counts allow for them, so they were probably "
               "inserted on purpose.";
    if (calve_commit_is_reload(trial->comparison.after) ||
        (s->others && s->out >= RELOAD_ROWS && s->copied * 100 < s->out * RELOAD_COPIED_PERCENT))
        return "New rows equal deleted ones. The commit looks like a reload, from a source that still has "
               "them.";
    return NULL;
}

static calve_status charge_strong(calve_trial *trial, const theory *t, const char *innocence,
                                  calve_error *err) {
    int version = calve_commit_java_version(t->c->after);
    calve_charge charge = {CALVE_RESURRECTED, "copied", CALVE_SUSPECT, .wrong = &t->strong,
                           .hidden = &t->freed};
    bool raced = false;
    if (!innocence && version >= CALVE_JAVA_FIXED_12467) CALVE_TRY(fits_race(&raced, t, err));
    if (raced)
        charge.cause =
            "Every row that an equality delete hid in the rewritten files is back. The delete probably "
            "landed while this statement ran, and Iceberg's check for conflicts overlooked it.";
    else if (version >= CALVE_JAVA_FIXED_12467 && !innocence)
        innocence =
            "New rows equal deleted ones, but the delete is too old to have raced with this writer, so "
            "they were probably inserted on purpose.";
    else
        charge.cause =
            "Every row that an equality delete hid in the rewritten files is back. Iceberg up to 1.8.1 "
            "does this in a copy-on-write DELETE, UPDATE or MERGE (apache/iceberg#12467).";
    if (innocence) charge.cause = innocence;
    charge.is_doubtful = innocence != NULL;
    return calve_trial_charge(trial, &charge, err);
}

calve_status calve_judge_suspects(calve_trial *trial, calve_suspicion *s, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    theory t = {c, s};
    calve_row_set spare = {0};
    const char *innocence = excuse(trial, s);
    uint64_t count = calve_row_set_count(&s->risen);
    bool all_are_back =
        count > 1 && count == calve_row_set_count(&c->ghosts) && !calve_commit_java_version(c->after);
    calve_status st;
    CALVE_CHECK(calve_comparison_deletes(&t.deletes, c, false, err));
    CALVE_CHECK(find_overlooked(&t, err));
    CALVE_CHECK(calve_row_set_unite(&spare, &t.freed, err));
    CALVE_CHECK(calve_pair_rows(NULL, &t.strong, &spare, &s->returned, &c->view, trial->schema->type, err));
    if (t.strong.count) CALVE_CHECK(charge_strong(trial, &t, innocence, err));
    CALVE_CHECK(calve_row_set_subtract(&s->risen, &t.freed, err));
    calve_charge rest = {CALVE_RESURRECTED,     "equal",
                         CALVE_SUSPECT,         .is_doubtful = innocence || !all_are_back,
                         .wrong = &s->returned, .hidden = &s->risen,
                         .cause = innocence};
    if (!innocence)
        rest.cause = all_are_back
                         ? "Every deleted row of the rewritten files is back, as from a writer that ignores "
                           "delete files."
                         : "New rows equal deleted ones, but no known fault would bring back just these, so "
                           "they were probably inserted on purpose.";
    st = calve_trial_charge(trial, &rest, err);
done:
    CALVE_VEC_FREE(&t.overlooked);
    calve_row_set_free(&t.freed);
    calve_row_set_free(&t.strong);
    calve_row_set_free(&spare);
    return st;
}
