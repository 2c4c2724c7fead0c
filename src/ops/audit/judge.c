/* judge.c: holds the rows that a commit changed against what it was allowed to change.
 *
 * Rows that went out and came in again were copied. What is left of `in` is the commit's surplus, and of
 * `out` its deficit. Its label and its own counts bound both, and a surplus that equals rows which were
 * already dead in the files that it replaced is the mark of a resurrection. */
#include "ops/audit/trial.h"
#include "verify/match.h"

#define UNBOUNDED (INT64_MAX / 2)

typedef struct {
    calve_trial *trial;
    calve_comparison *c;
    const calve_type *schema;
    int64_t may_add, may_remove;
    bool has_counts;
    int64_t updated;       /* rows that kept their ids and changed their values */
    calve_row_set sets[6]; /* scratch, freed at the end */
    calve_suspicion suspicion;
} hearing;

static int64_t size_of(const calve_row_set *set) {
    return (int64_t)calve_row_set_count(set);
}

static void clear_scratch(hearing *h) {
    for (size_t i = 0; i < CALVE_COUNT(h->sets); i++) calve_row_set_free(&h->sets[i]);
}

static void read_bounds(hearing *h) {
    const calve_snapshot *commit = h->c->after;
    bool has_ledger = calve_commit_has_ledger(commit), is_replace = calve_commit_is(commit, "replace");
    int64_t inserted = calve_commit_count(commit, has_ledger ? "calve.rows-inserted"
                                                             : "spark.merge-into.num-target-rows-inserted");
    int64_t updated = calve_commit_count(commit, has_ledger ? "calve.rows-updated"
                                                            : "spark.merge-into.num-target-rows-updated");
    int64_t deleted = has_ledger ? calve_commit_count(commit, "calve.rows-deleted") : -1;
    h->has_counts = inserted >= 0 && updated >= 0;
    h->may_add = is_replace || calve_commit_is(commit, "delete") ? 0
                 : h->has_counts                                 ? inserted + updated
                                                                 : UNBOUNDED;
    h->may_remove = is_replace || calve_commit_is(commit, "append") ? 0
                    : deleted >= 0                                  ? deleted + updated
                                                                    : UNBOUNDED;
}

/* A breach shows that the rows are wrong or that what the commit says of itself is. */
static calve_status charge_breach(hearing *h, calve_charge charge, const char *deed, calve_error *err) {
    const calve_snapshot *commit = h->c->after;
    int version = calve_commit_java_version(commit);
    bool fits_12467 = charge.kind == CALVE_RESURRECTED && calve_commit_is(commit, "replace") &&
                      !calve_commit_has_ledger(commit) && version < CALVE_JAVA_FIXED_12467;
    charge.cause = calve_arena_printf(
        &h->trial->arena, "The commit %s, which its %s not allow: either the rows are wrong or %s.%s", deed,
        h->has_counts ? "label and its own counts do" : "label does",
        h->has_counts ? "those are" : "the label is",
        fits_12467 ? " Iceberg up to 1.8.1 does this when it compacts with a filter (apache/iceberg#12467)."
                   : "");
    CALVE_TRY(calve_allocated(charge.cause, err));
    return calve_trial_charge(h->trial, &charge, err);
}

/* Moves from `rows` those that equal some live row of the parent, however many copies there are. */
static calve_status take_duplicates(calve_row_set *duplicates, calve_row_set *rows, hearing *h,
                                    const calve_type *columns, calve_error *err) {
    if (!rows->count) return CALVE_OK;
    const calve_entries *deletes;
    calve_entries files = {0};
    calve_row_set originals = {0};
    calve_status st;
    CALVE_CHECK(calve_comparison_deletes(&deletes, h->c, false, err));
    CALVE_CHECK(calve_view_files(&files, NULL, &h->c->view, h->c->before, err));
    CALVE_CHECK(calve_row_set_of_files(&originals, NULL, &h->c->view, &files, deletes, err));
    for (int64_t left = -1; left != size_of(rows);) {
        left = size_of(rows);
        CALVE_CHECK(calve_pair_rows(NULL, duplicates, &originals, rows, &h->c->view, columns, err));
        calve_row_set_free(&originals);
        CALVE_CHECK(calve_row_set_unite(&originals, duplicates, err));
    }
done:
    CALVE_VEC_FREE(&files);
    calve_row_set_free(&originals);
    return st;
}

/* A stored row id claims to continue a row that the commit took out. */
static calve_status judge_carried(hearing *h, calve_error *err) {
    calve_comparison *c = h->c;
    calve_row_set *carried = &h->sets[0], *old = &h->sets[1], *altered = &h->sets[2], *twins = &h->sets[3],
                  *risen = &h->sets[4], *returned = &h->sets[5];
    const calve_type *with_id;
    CALVE_TRY(calve_take_carried(carried, &c->in, &c->view, err));
    h->trial->carries_ids = carried->count > 0;
    CALVE_TRY(calve_schema_union(&with_id, &h->trial->arena, h->schema, &calve_row_id_column, err));
    CALVE_TRY(calve_cancel_rows(&c->out, carried, &c->view, with_id, err));
    CALVE_TRY(calve_pair_rows(old, altered, &c->out, carried, &c->view,
                              h->may_add ? &calve_lineage_columns : &calve_row_id_column, err));
    CALVE_TRY(calve_trial_charge(
        h->trial,
        &(calve_charge){CALVE_ALTERED, "lineage", .wrong = altered, .missing = old,
                        .cause =
                            "Rows kept their ids and changed their values, but not as part of an update."},
        err));
    h->updated = size_of(carried);
    CALVE_TRY(calve_cancel_rows(&c->out, carried, &c->view, &calve_row_id_column, err));
    h->updated -= size_of(carried);
    CALVE_TRY(take_duplicates(twins, carried, h, &calve_row_id_column, err));
    CALVE_TRY(calve_trial_charge(
        h->trial,
        &(calve_charge){
            CALVE_DUPLICATED, "lineage", .wrong = twins,
            .cause = "Two live rows have one row id: a row was updated twice, or copied and also kept."},
        err));
    CALVE_TRY(calve_row_set_unite(returned, carried, err));
    calve_row_set_free(old);
    CALVE_TRY(calve_row_set_unite(old, &c->ghosts, err));
    CALVE_TRY(calve_pair_rows(risen, NULL, old, carried, &c->view, &calve_row_id_column, err));
    CALVE_TRY(calve_row_set_subtract(&c->ghosts, risen, err));
    return calve_trial_charge(
        h->trial,
        &(calve_charge){CALVE_RESURRECTED, "lineage", .wrong = returned, .hidden = risen,
                        .cause =
                            "The commit wrote rows with the ids of rows that had been deleted. Its writer "
                            "overlooked the deletes, perhaps because they landed while it ran."},
        err);
}

static calve_status cancel_copies(hearing *h, calve_error *err) {
    calve_comparison *c = h->c;
    bool must_keep_ids = calve_comparison_has_lineage(c) && calve_commit_is(c->after, "replace");
    calve_row_set *renumbered = &h->sets[0];
    if (must_keep_ids) CALVE_TRY(calve_row_set_unite(renumbered, &c->in, err));
    CALVE_TRY(calve_cancel_rows(&c->out, &c->in, &c->view, h->schema, err));
    CALVE_TRY(calve_row_set_subtract(renumbered, &c->in, err));
    return calve_trial_charge(
        h->trial,
        &(calve_charge){CALVE_LINEAGE_LOST, .is_inexact = true, .wrong = renumbered,
                        .cause =
                            "A compaction gave rows new ids, though their values are intact. Spark keeps "
                            "ids from Iceberg 1.10.0, and Flink from 1.11.0."},
        err);
}

static bool was_removed(const hearing *h, const calve_entry *file) {
    return calve_trial_removal(h->trial, calve_bytes_of(file->path)) != NULL;
}

static calve_status judge_restored_files(hearing *h, calve_error *err) {
    calve_row_set *in = &h->c->in, *restored = &h->sets[0], *twins = &h->sets[1];
    calve_status st = CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < in->count; i++)
        if (was_removed(h, in->items[i].file))
            st = calve_row_set_take(restored, in->items[i].file, &in->items[i].rows, err);
    calve_row_set_trim(in);
    CALVE_TRY(st);
    CALVE_TRY(take_duplicates(twins, restored, h, h->schema, err));
    const char *cause =
        "The commit added a data file that an earlier one had removed. It may be a deliberate restore.";
    CALVE_TRY(calve_trial_charge(
        h->trial, &(calve_charge){CALVE_DUPLICATED, "restored", .wrong = twins, .cause = cause}, err));
    return calve_trial_charge(
        h->trial, &(calve_charge){CALVE_RESURRECTED, "restored", .wrong = restored, .cause = cause}, err);
}

static int newer_file_first(const void *left, const void *right) {
    const calve_entry *a = ((const calve_file_rows *)left)->file, *b = ((const calve_file_rows *)right)->file;
    return a->sequence != b->sequence ? (a->sequence < b->sequence ? 1 : -1) : strcmp(a->path, b->path);
}

/* Of equal ghosts, the one that the fewest deletes hide is the likeliest to have been copied. */
static calve_status find_returned(hearing *h, calve_error *err) {
    calve_comparison *c = h->c;
    calve_suspicion *s = &h->suspicion;
    calve_row_set *by_key = &h->sets[0], *by_position = &h->sets[1];
    const calve_entries *deletes;
    calve_entries positions = {0};
    calve_status st;
    if (!c->in.count || !c->ghosts.count) return CALVE_OK;
    CALVE_CHECK(calve_comparison_deletes(&deletes, c, false, err));
    CALVE_CHECK(calve_entries_of(&positions, deletes, CALVE_POSITION_DELETES, err));
    CALVE_CHECK(calve_row_set_unite(by_key, &c->ghosts, err));
    CALVE_CHECK(calve_row_set_apply(by_key, by_position, &c->view, &positions, err));
    CALVE_VEC_SORT(by_key, newer_file_first);
    CALVE_CHECK(calve_pair_rows(&s->risen, &s->returned, by_key, &c->in, &c->view, h->schema, err));
    st = calve_pair_rows(&s->risen, &s->returned, by_position, &c->in, &c->view, h->schema, err);
done:
    CALVE_VEC_FREE(&positions);
    return st;
}

static calve_status judge_returned(hearing *h, calve_error *err) {
    calve_suspicion *s = &h->suspicion;
    int64_t excess = size_of(&h->c->in) + h->updated - h->may_add;
    if (excess <= 0 && (calve_commit_has_ledger(h->c->after) || calve_commit_is(h->c->after, "append")))
        return CALVE_OK;
    CALVE_TRY(find_returned(h, err));
    if (!s->returned.count) return CALVE_OK;
    if (size_of(&s->returned) <= excess)
        return charge_breach(
            h, (calve_charge){CALVE_RESURRECTED, "copied", .wrong = &s->returned, .hidden = &s->risen},
            "copied deleted rows into new files", err);
    s->others = calve_row_set_count(&h->c->in);
    s->copied = s->out - calve_row_set_count(&h->c->out);
    s->has_counts = h->has_counts;
    s->counts_explain = excess <= 0;
    return calve_judge_suspects(h->trial, s, err);
}

/* What remains when the copies and the returned rows are gone. */
static calve_status judge_remainder(hearing *h, calve_error *err) {
    calve_comparison *c = h->c;
    calve_row_set *twins = &h->sets[0];
    int64_t lost = size_of(&c->out) + h->updated - h->may_remove, altered = 0;
    if (!h->may_add) {
        CALVE_TRY(take_duplicates(twins, &c->in, h, h->schema, err));
        CALVE_TRY(charge_breach(h, (calve_charge){CALVE_DUPLICATED, .wrong = twins},
                                "added copies of live rows", err));
        if (c->out.count && (lost > 0 || h->may_remove == UNBOUNDED)) altered = size_of(&c->in);
    }
    int64_t extra = size_of(&c->in) + h->updated - h->may_add;
    if (altered) {
        bool is_exact = !h->may_remove && altered == lost;
        CALVE_TRY(charge_breach(h,
                                (calve_charge){CALVE_ALTERED, .is_inexact = !is_exact, .wrong = &c->in,
                                               .missing = is_exact ? &c->out : NULL},
                                "changed the values of rows", err));
    } else if (extra > 0 && (!h->may_add || calve_commit_has_ledger(c->after))) {
        CALVE_TRY(charge_breach(h,
                                (calve_charge){CALVE_APPEARED, .is_inexact = h->may_add > 0, .wrong = &c->in,
                                               .row_count = (uint64_t)extra},
                                "added rows", err));
    }
    if (lost <= altered) return CALVE_OK;
    return charge_breach(h,
                         (calve_charge){CALVE_LOST, .is_inexact = h->may_remove || altered,
                                        .missing = &c->out, .row_count = (uint64_t)(lost - altered)},
                         "removed rows", err);
}

static bool restores_files(const hearing *h) {
    for (size_t i = 0; i < h->c->added_data.count; i++)
        if (was_removed(h, h->c->added_data.items[i])) return true;
    return false;
}

/* An overwrite that promises nothing can only be caught with a ghost among its new rows. Looking for one
 * spares reading the rows that went out. */
static calve_status may_be_guilty(bool *out, hearing *h, calve_error *err) {
    calve_comparison *c = h->c;
    *out = !h->may_add || h->may_remove < UNBOUNDED || calve_comparison_has_lineage(c) || restores_files(h);
    if (*out) return CALVE_OK;
    CALVE_TRY(calve_row_set_unite(&h->sets[0], &c->ghosts, err));
    CALVE_TRY(calve_row_set_unite(&h->sets[1], &c->in, err));
    CALVE_TRY(calve_cancel_rows(&h->sets[0], &h->sets[1], &c->view, h->schema, err));
    *out = size_of(&h->sets[0]) < size_of(&c->ghosts);
    return CALVE_OK;
}

static calve_status judge_rows(hearing *h, calve_error *err) {
    static calve_status (*const steps[])(hearing *, calve_error *) = {
        judge_carried, cancel_copies, judge_restored_files, judge_returned, judge_remainder};
    calve_comparison *c = h->c;
    bool is_open;
    CALVE_TRY(calve_compare_replaced(c, err));
    if (calve_commit_is(c->after, "append") && !c->added_deletes.count)
        CALVE_TRY(charge_breach(h, (calve_charge){CALVE_LOST, "stillborn", .missing = &c->stillborn},
                                "added rows that older deletes hide at once", err));
    CALVE_TRY(calve_row_set_unite(&c->out, &c->masked, err));
    CALVE_TRY(may_be_guilty(&is_open, h, err));
    h->suspicion.out = calve_row_set_count(&c->out);
    for (size_t i = !calve_comparison_has_lineage(c); is_open && i < CALVE_COUNT(steps); i++) {
        clear_scratch(h);
        CALVE_TRY(steps[i](h, err));
    }
    return CALVE_OK;
}

/* Appends, upserts and deletes that add no rows are most of a history, and their rows need no reading. */
static bool needs_rows(const hearing *h) {
    const calve_comparison *c = h->c;
    bool adds = c->added_data.count,
         takes = c->removed_data.count || c->added_deletes.count || c->relisted_after.count;
    if (restores_files(h) || (adds && c->removed_data.count)) return true;
    if (calve_commit_was_verified(c->after)) return false;
    if ((adds && !h->may_add) || (takes && h->may_remove < UNBOUNDED)) return true;
    for (size_t i = 0; calve_commit_is(c->after, "append") && i < c->added_data.count; i++)
        if (c->added_data.items[i]->sequence < c->after->sequence) return true;
    return false;
}

/* Under any label, a new row that stores an id must account for it. */
static calve_status adds_carried_rows(bool *out, const calve_comparison *c, calve_error *err) {
    calve_row_set added = {0}, carried = {0};
    calve_status st =
        calve_row_set_of_files(&added, NULL, &c->view, &c->added_data, &(calve_entries){0}, err);
    if (st == CALVE_OK) st = calve_take_carried(&carried, &added, &c->view, err);
    *out = carried.count > 0;
    calve_row_set_free(&added);
    calve_row_set_free(&carried);
    return st;
}

calve_status calve_judge_commit(calve_trial *trial, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    hearing h = {trial, c, trial->schema->type};
    calve_status st;
    read_bounds(&h);
    bool reads_rows = needs_rows(&h);
    if (!reads_rows && calve_comparison_has_lineage(c) && !calve_commit_was_verified(c->after))
        CALVE_CHECK(adds_carried_rows(&reads_rows, c, err));
    CALVE_CHECK(calve_compare_kept(c, reads_rows, err));
    CALVE_CHECK(calve_trial_charge(
        trial,
        &(calve_charge){
            CALVE_RESURRECTED, "unmasked", .wrong = &c->unmasked, .hidden = &c->unmasked,
            .cause = "Rows are live again in a file that stayed. The commit dropped a delete that still "
                     "applied, left positions out of its successor, or renumbered the file."},
        err));
    if (reads_rows) CALVE_CHECK(judge_rows(&h, err));
    if (!calve_commit_has_ledger(c->after)) st = calve_judge_misses(trial, err);
done:
    clear_scratch(&h);
    calve_row_set_free(&h.suspicion.returned);
    calve_row_set_free(&h.suspicion.risen);
    return st;
}
