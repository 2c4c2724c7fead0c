/* repair.c: `repair`. It audits the version that it is about to change, so its positions are that version's.
 */
#include "ops/audit/wording.h"
#include "ops/commands.h"
#include "ops/edit.h"

typedef struct {
    const char *table, *ids, *branch;
    bool with_suspects;
    const calve_arguments *arguments;
    calve_buf plan, agreed; /* of the present attempt, and what the user said yes to */
    calve_arena arena;
    CALVE_VEC(calve_value) repaired; /* ids */
    int64_t rows_left;
} request;

typedef struct {
    request *request;
    calve_audit audit;
    bool *named, *mended; /* for each finding */
    calve_row_set remove, restore;
    calve_edit edit;
    calve_plan *files;
    calve_map rows_by_path;
} attempt;

static const calve_trail *trail_on(const calve_finding *finding, const char *branch) {
    for (size_t i = 0; i < finding->trails.count; i++)
        if (strcmp(finding->trails.items[i].ref->name, branch) == 0) return &finding->trails.items[i];
    return NULL;
}

static const char *obstacle(const calve_finding *finding, const calve_trail *trail) {
    if (finding->state == CALVE_ACCEPTED) return "it was accepted as intended";
    if (!finding->is_exact) return "the audit cannot point to the rows that would put it right";
    if (!trail) return "it is not in this branch's history";
    if (trail->problem) return trail->problem;
    /* Putting back the original of a row that has been deleted since would resurrect it. */
    if (finding->wrong.count && trail->missing.count &&
        calve_row_set_count(&trail->live) != finding->row_count)
        return "some of its rows have been changed or deleted since";
    return NULL;
}

static calve_status plan_finding(attempt *a, size_t index, calve_error *err) {
    request *r = a->request;
    const calve_finding *f = a->audit.findings.items[index];
    const calve_trail *trail = trail_on(f, r->branch);
    const char *title = calve_say_finding(&a->audit.arena, f), *why_not = obstacle(f, trail);
    bool is_wanted = a->named[index] || (!r->ids && calve_finding_is_routine(f, r->with_suspects));
    CALVE_TRY(calve_allocated(title, err));
    if (why_not && a->named[index])
        return calve_error_set(err, CALVE_INVALID, "finding %s of %s cannot be repaired: %s", f->id, r->table,
                               why_not);
    if (f->state != CALVE_OPEN) return CALVE_OK;
    CALVE_TRY(calve_buf_printf(&r->plan, err, "%s  %s in snapshot %" PRId64 " (%s): ", f->id, title,
                               f->snapshot->id, calve_grade_name(f->grade)));
    if (why_not) return calve_buf_printf(&r->plan, err, "left alone, as %s\n", why_not);
    if (!is_wanted)
        return calve_buf_printf(&r->plan, err, "left alone; it needs %s\n",
                                calve_finding_is_routine(f, true) && !r->ids ? "--suspect" : "--finding");
    int64_t removed = (int64_t)calve_row_set_count(&trail->live),
            restored = (int64_t)calve_row_set_count(&trail->missing), left = trail->count.changed;
    CALVE_TRY(calve_row_set_unite(&a->remove, &trail->live, err));
    CALVE_TRY(calve_row_set_unite(&a->restore, &trail->missing, err));
    a->mended[index] = !left;
    r->rows_left += left;
    if (!left) {
        const char *id = calve_arena_strdup(&r->arena, f->id);
        CALVE_TRY(calve_allocated(id, err));
        CALVE_TRY(CALVE_VEC_PUSH(&r->repaired, calve_value_text(id), err));
    }
    if (removed)
        CALVE_TRY(calve_buf_printf(&r->plan, err, "remove %s%s", CALVE_COUNT_TEXT(removed, "row"),
                                   restored ? " and " : ""));
    if (restored)
        CALVE_TRY(calve_buf_printf(&r->plan, err, "put back %s", CALVE_COUNT_TEXT(restored, "row")));
    if (!removed && !restored)
        CALVE_TRY(calve_buf_append_text(&r->plan, "no row to remove or put back", err));
    if (left)
        CALVE_TRY(calve_buf_printf(&r->plan, err, "; leave %s that changed since, for you to judge",
                                   CALVE_COUNT_TEXT(left, "row")));
    return calve_buf_append_text(&r->plan, "\n", err);
}

/* After a conflict the plan is made again, and a different one needs a new answer. */
static calve_status ask(request *r, const calve_session *session, calve_error *err) {
    if (session->dry_run || calve_bytes_equal(calve_buf_view(&r->plan), calve_buf_view(&r->agreed)))
        return CALVE_OK;
    const char *question = calve_arena_printf(&r->arena, "Repair of %s, on %s:\n%.*s", r->table, r->branch,
                                              (int)r->plan.size - 1, calve_buf_text(&r->plan));
    CALVE_TRY(calve_allocated(question, err));
    if (!session->confirm || !session->confirm(session->self, question))
        return calve_error_set(err, CALVE_DENIED,
                               "the repair of %s was not confirmed, so nothing was changed", r->table);
    calve_buf_clear(&r->agreed);
    return calve_buf_append(&r->agreed, r->plan.data, r->plan.size, err);
}

static calve_status retire_rows(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    attempt *a = context;
    calve_open_file file;
    calve_status st = calve_plan_open(&file, a->files, index, err);
    if (st == CALVE_OK) {
        calve_bitset *rows = calve_map_get(&a->rows_by_path, calve_bytes_of(file.entry->path));
        a->edit.deleted += (int64_t)calve_bitset_count(rows);
        st = calve_edit_retire(&a->edit, &file, rows, err);
    }
    calve_plan_close(&file);
    return st;
}

static calve_status remove_rows(attempt *a, calve_error *err) {
    const calve_change *change = a->edit.change;
    calve_entries all = {0}, files = {0};
    calve_status st;
    for (size_t i = 0; i < a->remove.count; i++)
        CALVE_CHECK(calve_map_put(&a->rows_by_path, calve_bytes_of(a->remove.items[i].file->path),
                                  &a->remove.items[i].rows, err));
    CALVE_CHECK(calve_view_files(&all, NULL, &change->view, change->read, err));
    for (size_t i = 0; i < all.count; i++)
        if (calve_map_get(&a->rows_by_path, calve_bytes_of(all.items[i]->path)))
            CALVE_CHECK(CALVE_VEC_PUSH(&files, all.items[i], err));
    if (files.count != a->remove.count)
        CALVE_CHECK(calve_error_set(err, CALVE_CORRUPT, "%s does not list each file to repair exactly once",
                                    a->request->table));
    CALVE_CHECK(calve_plan_new(&a->files, &change->view, change->read, a->edit.schema, &files, err));
    st = calve_env_run(change->view.env, "repair", files.count, retire_rows, a, err);
done:
    CALVE_VEC_FREE(&all);
    CALVE_VEC_FREE(&files);
    return st;
}

/* They come back as new rows. With their old ids they would be a resurrection to the next audit. */
static calve_status restore_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    calve_edit *edit = context;
    for (size_t i = edit->schema->field_count; i < batch->child_count; i++) {
        calve_column_clear(&batch->children[i]);
        CALVE_TRY(calve_column_append_nulls(&batch->children[i], batch->length, err));
    }
    CALVE_TRY(calve_column_check_required(batch, batch->type, err));
    edit->inserted += (int64_t)batch->length;
    return calve_edit_add(edit, batch, err);
}

static calve_status carry_out(attempt *a, calve_job *job, calve_error *err) {
    CALVE_TRY(calve_edit_begin(&a->edit, job, "repair", "delete", err));
    calve_change *change = a->edit.change;
    /* Rows added meanwhile are not the ones that came back, but they may be the ones that were lost. */
    change->isolation.against_new_rows = false;
    job->txn->pinned |= a->restore.count > 0;
    CALVE_TRY(remove_rows(a, err));
    CALVE_TRY(calve_row_set_read(&a->restore, &change->view, change->stored, restore_batch, &a->edit, err));
    CALVE_TRY(calve_edit_finish(&a->edit, err));
    return calve_record_findings(job->txn, &a->audit, a->mended, CALVE_REPAIRED, err);
}

static calve_status make_plan(attempt *a, const calve_view *view, calve_error *err) {
    request *r = a->request;
    const calve_ref *ref = calve_metadata_ref(view->metadata, r->branch);
    calve_audit_options options = {0};
    if (ref ? ref->is_tag : strcmp(r->branch, "main") != 0)
        return calve_error_set(err, CALVE_NOT_FOUND, "%s has no branch %s", r->table, r->branch);
    CALVE_TRY(calve_find_snapshot(&options.since, view->metadata,
                                  calve_props_get(&r->arguments->options, "since", NULL), err));
    CALVE_TRY(calve_audit_run(&a->audit, r->table, view, &options, err));
    size_t count = a->audit.findings.count;
    CALVE_TRY(calve_allocated(a->named = CALVE_ARENA_NEW(&a->audit.arena, bool, count), err));
    CALVE_TRY(calve_allocated(a->mended = CALVE_ARENA_NEW(&a->audit.arena, bool, count), err));
    if (r->ids) CALVE_TRY(calve_audit_choose(a->named, &a->audit, r->ids, err));
    calve_buf_clear(&r->plan);
    r->repaired.count = 0;
    r->rows_left = 0;
    for (size_t i = 0; i < count; i++) CALVE_TRY(plan_finding(a, i, err));
    calve_defuse_text(&r->plan);
    return CALVE_OK;
}

static calve_status repair(calve_job *job, void *context, calve_error *err) {
    attempt a = {context};
    calve_status st;
    job->branch = calve_arena_strdup(&job->txn->arena, a.request->branch);
    CALVE_CHECK(calve_allocated(job->branch, err));
    CALVE_CHECK(make_plan(&a, &job->txn->view, err));
    if (!a.remove.count && !a.restore.count && !a.request->repaired.count) goto done;
    CALVE_CHECK(ask(a.request, job->session, err));
    st = carry_out(&a, job, err);
done:
    calve_edit_free(&a.edit);
    calve_plan_free(a.files);
    calve_map_free(&a.rows_by_path);
    calve_row_set_free(&a.remove);
    calve_row_set_free(&a.restore);
    calve_audit_free(&a.audit);
    return st;
}

static calve_status report(calve_report *out, const request *r, const calve_outcome *outcome,
                           calve_error *err) {
    calve_value values[] = {
        {0},
        calve_value_integer(outcome->rows_deleted),
        calve_value_integer(0),
        calve_value_integer(outcome->rows_inserted),
        calve_value_integer(outcome->verified),
        calve_value_integer(outcome->committed &&
                            (r->repaired.count || outcome->snapshot_id != CALVE_NO_SNAPSHOT)),
        calve_report_items(r->repaired.items, r->repaired.count),
        calve_value_integer(r->rows_left)};
    CALVE_TRY(calve_report_snapshot_id(&values[0], &out->arena, outcome->snapshot_id, err));
    if (!r->agreed.size) CALVE_TRY(calve_buf_append(&out->text, r->plan.data, r->plan.size, err));
    CALVE_TRY(calve_report_outcome(out, outcome, err));
    calve_rows_free(out->rows);
    out->rows = NULL;
    return calve_report_record(
        out,
        "snapshot_id string, rows_deleted long, rows_updated long, rows_inserted long, "
        "verified boolean, committed boolean, repaired list<string>, rows_left_to_judge long",
        values, err);
}

static calve_status run_repair(calve_report *out, calve_session *session, const calve_arguments *arguments,
                               calve_error *err) {
    request r = {arguments->operands[0], calve_props_get(&arguments->options, "finding", NULL),
                 calve_props_get(&arguments->options, "branch", "main"),
                 calve_option_is_on(arguments, "suspect"), arguments};
    calve_outcome outcome;
    calve_status st;
    if (r.ids && r.with_suspects)
        return calve_error_set(err, CALVE_USAGE,
                               "--finding repairs only what it names, so it cannot take --suspect");
    CALVE_CHECK(calve_session_change(&outcome, session, r.table, repair, &r, err));
    out->committed = outcome.committed;
    st = report(out, &r, &outcome, err);
done:
    calve_buf_free(&r.plan);
    calve_buf_free(&r.agreed);
    CALVE_VEC_FREE(&r.repaired);
    calve_arena_free(&r.arena);
    return st;
}

const calve_command calve_repair_command = {
    .name = "repair",
    .operands = "TABLE",
    .summary = "Remove the deleted rows that came back, in one verified commit",
    .examples = "calve repair db.events --suspect\n"
                "calve repair db.events --finding 3f9c01d27ab4 --dry-run",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){{"suspect", NULL, "also repair the suspects of high confidence"},
                               {"finding", "ID[,ID]", "repair just these, whatever their kind and grade"},
                               {"branch", "NAME", "repair this branch; main by default"},
                               {"since", "SNAPSHOT", "leave out this snapshot and those before it"},
                               {0}},
    .run = run_repair,
};
