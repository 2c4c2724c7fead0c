/* erase.c: shows what an erasure will destroy, asks, runs its steps in their fixed order, and gives a
 * receipt.
 *
 *     rewrite data -> drop spent deletes -> rewrite manifests -> expire -> record backlog -> unlink -> check
 *
 * A delete file goes only once no row needs it, and a file only once no snapshot does. So no row returns
 * wherever a run is cut short, and since every step starts from what it finds, the next run finishes the job.
 * Neither the plan nor the receipt repeats the condition. */
#include "ops/commands.h"
#include "ops/erase/steps.h"

enum { LISTED_SNAPSHOTS = 10 };

typedef struct {
    calve_erasure erasure;
    calve_report *report;
    /* As first found. */
    int64_t rows, data_files, delete_files;
    int64_t statistics; /* never searched, so each is a trace */
    calve_heap before;
    CALVE_VEC(calve_value) snapshots, tags, branches;
    int64_t snapshots_left; /* still tainted at the check */
} job;

static calve_status note_findings(job *j, calve_error *err) {
    calve_erasure *e = &j->erasure;
    const calve_metadata *metadata = e->traces.metadata;
    j->rows = e->traces.rows;
    j->data_files = e->traces.data_files;
    j->delete_files = e->traces.delete_files;
    j->statistics = (int64_t)metadata->statistics_count;
    j->before = e->remains.strays.listed;
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        calve_value id;
        if (!e->traces.snapshots[i]) continue;
        CALVE_TRY(calve_report_snapshot_id(&id, &j->report->arena, metadata->snapshots[i].id, err));
        CALVE_TRY(CALVE_VEC_PUSH(&j->snapshots, id, err));
    }
    for (size_t i = 0; i < metadata->ref_count; i++) {
        const calve_ref *ref = &metadata->refs[i];
        if (!calve_erasure_traces_in(e, ref->snapshot_id)) continue;
        if (ref->is_tag) {
            CALVE_TRY(CALVE_VEC_PUSH(&j->tags, calve_value_text(ref->name), err));
            CALVE_TRY(calve_map_put(&e->doomed_tags, calve_bytes_of(ref->name), NULL, err));
        } else {
            CALVE_TRY(CALVE_VEC_PUSH(&j->branches, calve_value_text(ref->name), err));
        }
    }
    return CALVE_OK;
}

static calve_status list_names(calve_buf *out, const char *label, const calve_value *names, size_t count,
                               size_t most, calve_error *err) {
    if (!count) return CALVE_OK;
    CALVE_TRY(calve_buf_printf(out, err, "%s:", label));
    for (size_t i = 0; i < CALVE_MIN(count, most); i++)
        CALVE_TRY(calve_buf_printf(out, err, "%s %.*s", i ? "," : "", CALVE_BYTES_ARG(names[i].bytes)));
    if (count > most) CALVE_TRY(calve_buf_printf(out, err, " and %zu more", count - most));
    return calve_buf_append_text(out, "\n", err);
}

static calve_status describe_found(calve_buf *out, const job *j, calve_error *err) {
    return calve_buf_printf(out, err, "Found %s, live or masked, in %s, and traces in %s and %s\n",
                            CALVE_COUNT_TEXT(j->rows, "stored row"),
                            CALVE_COUNT_TEXT(j->data_files, "data file"),
                            CALVE_COUNT_TEXT(j->delete_files, "delete file"),
                            CALVE_COUNT_TEXT((int64_t)j->snapshots.count, "snapshot"));
}

static calve_status describe_plan(calve_buf *out, const job *j, calve_error *err) {
    const calve_custody *custody = &j->erasure.custody;
    CALVE_TRY(describe_found(out, j, err));
    CALVE_TRY(list_names(out, "Branches to rewrite", j->branches.items, j->branches.count, SIZE_MAX, err));
    CALVE_TRY(list_names(out, "Tags to drop", j->tags.items, j->tags.count, SIZE_MAX, err));
    CALVE_TRY(list_names(out, "Snapshots to expire", j->snapshots.items, j->snapshots.count, LISTED_SNAPSHOTS,
                         err));
    if (custody->doomed.count)
        CALVE_TRY(calve_buf_printf(out, err,
                                   "Left by snapshots that expired earlier, and to be deleted: %s\n",
                                   CALVE_COUNT_TEXT((int64_t)custody->doomed.count, "file")));
    if (!j->snapshots.count && j->statistics)
        return calve_buf_printf(out, err, "To be deleted, with earlier metadata files: %s\n",
                                CALVE_COUNT_TEXT(j->statistics, "statistics file"));
    if (!j->snapshots.count) return CALVE_OK;
    return calve_buf_append_text(
        out,
        "Their files are deleted, with all statistics files and earlier metadata files. "
        "Time travel, rollback and audit lose those snapshots for good.\n",
        err);
}

static calve_status ask(const job *j, calve_error *err) {
    const calve_session *session = j->erasure.custody.session;
    if (!j->snapshots.count && !j->statistics && !j->erasure.custody.doomed.count) return CALVE_OK;
    calve_buf plan = {0};
    calve_status st = describe_plan(&plan, j, err);
    if (st == CALVE_OK) plan.size--; /* the last line's end */
    if (st == CALVE_OK && !(session->confirm && session->confirm(session->self, calve_buf_text(&plan))))
        st = calve_error_set(err, CALVE_DENIED, "the erasure was not confirmed, so nothing was changed");
    calve_buf_free(&plan);
    return st;
}

/* A new survey, which takes nothing from the first about any file that is still there. */
static calve_status check(job *j, calve_error *err) {
    const calve_traces *first = &j->erasure.traces;
    const calve_view *view = &j->erasure.custody.table->view;
    calve_traces again = {first->condition, first->reads_everything, first};
    calve_status st = calve_traces_survey(&again, view, err);
    for (size_t i = 0; st == CALVE_OK && i < view->metadata->snapshot_count; i++)
        j->snapshots_left += again.snapshots[i] != 0;
    calve_traces_free(&again);
    return st;
}

static calve_status carry_out(job *j, calve_error *err) {
    calve_erasure *e = &j->erasure;
    if (j->snapshots.count || j->statistics) {
        CALVE_TRY(calve_erase_from_heads(e, CALVE_TRACE_DATA, err));
        CALVE_TRY(calve_erase_from_heads(e, CALVE_TRACE_DELETES, err));
        CALVE_TRY(calve_erase_from_heads(e, CALVE_TRACE_METADATA, err));
        CALVE_TRY(calve_erase_history(e, err));
        CALVE_TRY(calve_remains_find(&e->remains, &e->custody, &e->traces, e->traces.metadata, err));
    }
    if (!calve_remains_are_recorded(&e->remains)) {
        /* A file leaves the backlog after it has gone, and joins it before the trail to it goes. */
        CALVE_TRY(calve_custody_execute_role(&e->custody, CALVE_ROLE_CONTENT, err));
        CALVE_TRY(calve_erase_record_backlog(e, err));
        CALVE_TRY(calve_remains_find(&e->remains, &e->custody, &e->traces, e->traces.metadata, err));
    }
    CALVE_TRY(calve_remains_delete(&e->remains, &e->custody, err));
    return j->snapshots.count ? check(j, err) : CALVE_OK;
}

static calve_heap files_after(const job *j) {
    calve_heap listed = j->erasure.remains.strays.listed, gone = j->erasure.custody.deleted;
    calve_heap unlisted = j->erasure.remains.deleted_earlier;
    return (calve_heap){listed.files - gone.files + unlisted.files,
                        listed.bytes - gone.bytes + unlisted.bytes};
}

static calve_status describe_result(calve_buf *out, const job *j, calve_error *err) {
    const calve_erasure *e = &j->erasure;
    calve_heap after = files_after(j);
    CALVE_TRY(describe_found(out, j, err));
    if (j->branches.count)
        CALVE_TRY(calve_buf_printf(out, err, "Deleted %s, and rewrote %s\n",
                                   CALVE_COUNT_TEXT(e->rows_deleted, "live row"),
                                   CALVE_COUNT_TEXT(e->data_files_rewritten, "data file")));
    CALVE_TRY(list_names(out, "Branches rewritten", j->branches.items, j->branches.count, SIZE_MAX, err));
    CALVE_TRY(list_names(out, "Tags dropped", j->tags.items, j->tags.count, SIZE_MAX, err));
    if (e->custody.deleted.files)
        CALVE_TRY(calve_buf_printf(out, err, "Expired %s, and deleted %s\n%s (%s) -> %s (%s)\n",
                                   CALVE_COUNT_TEXT(e->snapshots_expired, "snapshot"),
                                   CALVE_COUNT_TEXT(e->custody.deleted.files, "file"),
                                   CALVE_COUNT_TEXT(j->before.files, "file"),
                                   CALVE_SIZE_TEXT(j->before.bytes), CALVE_COUNT_TEXT(after.files, "file"),
                                   CALVE_SIZE_TEXT(after.bytes)));
    int64_t remaining = (int64_t)e->custody.table->view.metadata->snapshot_count;
    if (!j->snapshots_left)
        return calve_buf_printf(out, err, "Checked the %s left: no trace\n",
                                CALVE_COUNT_TEXT(remaining, "snapshot"));
    return calve_buf_printf(out, err, "Such rows were written meanwhile, and are in %s: run erase again\n",
                            CALVE_COUNT_TEXT(j->snapshots_left, "snapshot"));
}

static calve_status write_receipt(job *j, calve_error *err) {
    static const char columns[] =
        "table string, finished_at timestamptz, dry_run boolean, complete boolean, rows_found long, "
        "data_files_found long, delete_files_found long, rows_deleted long, data_files_rewritten long, "
        "snapshots_expired long, statistics_files_removed long, files_deleted long, bytes_deleted long, "
        "files_before long, files_after long, bytes_before long, bytes_after long, "
        "snapshots_with_traces_left long, files_not_searched long, branches list<string>, "
        "tags list<string>, snapshots list<string>, remaining list<struct<path string, reason string>>";
    const calve_erasure *e = &j->erasure;
    const calve_custody *custody = &e->custody;
    calve_report *out = j->report;
    bool dry_run = custody->session->dry_run, is_clean = !j->snapshots_left && !custody->spared.count;
    calve_heap after = files_after(j);
    /* clang-format off */
    const int64_t numbers[] = {
        calve_env_now_ms(custody->session->env) * 1000, dry_run, is_clean && !dry_run, j->rows,
        j->data_files, j->delete_files, e->rows_deleted, e->data_files_rewritten,
        e->snapshots_expired, e->statistics_removed, custody->deleted.files, custody->deleted.bytes,
        j->before.files, after.files, j->before.bytes, after.bytes, j->snapshots_left,
        e->remains.unsearched};
    /* clang-format on */
    calve_value values[1 + CALVE_COUNT(numbers) + 4] = {calve_value_text(custody->table->name)};
    calve_value *lists = values + 1 + CALVE_COUNT(numbers);
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) values[1 + i] = calve_value_integer(numbers[i]);
    lists[0] = calve_report_items(j->branches.items, j->branches.count);
    lists[1] = calve_report_items(j->tags.items, j->tags.count);
    lists[2] = calve_report_items(j->snapshots.items, j->snapshots.count);
    CALVE_TRY((dry_run ? describe_plan : describe_result)(&out->text, j, err));
    CALVE_TRY(calve_custody_report(&lists[3], out, custody, "Not deleted:", err));
    if (e->remains.unsearched)
        CALVE_TRY(calve_buf_printf(&out->text, err, "Not searched, being other tables': %s\n",
                                   CALVE_COUNT_TEXT(e->remains.unsearched, "file")));
    CALVE_TRY(calve_report_record(out, columns, values, err));
    out->has_findings = !is_clean && !dry_run;
    return calve_buf_append_text(&out->summary,
                                 dry_run ? "Dry run: nothing was changed"
                                 : is_clean
                                     ? "Erased. Backups, bucket versions and copies are beyond its reach"
                                     : "The erasure is not complete: remove what is listed, and run it again",
                                 err);
}

static bool had_namesake(const calve_metadata *metadata, const char *name, int32_t id) {
    for (size_t i = 0; i < metadata->schema_count; i++) {
        const calve_field *field;
        calve_error absent;
        if (calve_schema_lookup(&field, metadata->schemas[i].type, name, &absent) == CALVE_OK &&
            field->id != id)
            return true;
    }
    return false;
}

/* Time travel shows such a column under the very name that the condition has. */
static calve_status warn_of_namesakes(calve_erasure *e, calve_error *err) {
    const calve_metadata *metadata = e->traces.metadata;
    for (size_t i = 0; i < e->traces.columns.count; i++) {
        int32_t id = e->traces.columns.items[i];
        if (!calve_schema_find(metadata->schema->type, id, NULL)) continue;
        const char *name = calve_schema_full_name(&e->custody.arena, metadata->schema->type, id);
        CALVE_TRY(calve_allocated(name, err));
        if (had_namesake(metadata, name, id))
            calve_env_warn(e->custody.session->env,
                           "%s was once the name of another column, whose values are not searched: name "
                           "those rows by other columns",
                           name);
    }
    return CALVE_OK;
}

static calve_status erase(job *j, calve_session *session, const char *table, const char *where,
                          calve_error *err) {
    calve_erasure *e = &j->erasure;
    CALVE_TRY(calve_custody_open(&e->custody, session, table, "erase", NULL, err));
    const calve_view *view = &e->custody.table->view;
    e->traces.reads_everything = session->verify == CALVE_VERIFY_FULL;
    CALVE_TRY(session->bind_condition(&e->traces.condition, &e->custody.arena, session,
                                      view->metadata->schema->type, where, err));
    CALVE_TRY(calve_traces_survey(&e->traces, view, err));
    CALVE_TRY(warn_of_namesakes(e, err));
    CALVE_TRY(calve_remains_find(&e->remains, &e->custody, &e->traces, NULL, err));
    CALVE_TRY(note_findings(j, err));
    if (session->dry_run) {
        CALVE_TRY(calve_erase_from_heads(e, CALVE_TRACE_DATA, err));
        e->snapshots_expired = (int64_t)j->snapshots.count;
        e->statistics_removed = j->statistics;
        return write_receipt(j, err);
    }
    CALVE_TRY(ask(j, err));
    calve_status st = carry_out(j, err);
    j->report->committed = e->commits > 0;
    if (st == CALVE_OK) st = write_receipt(j, err);
    if (st != CALVE_OK)
        calve_error_append(err, "; the erasure stopped after %s: run it again to finish",
                           CALVE_COUNT_TEXT(e->commits, "commit"));
    return calve_status_after(st, e->commits > 0);
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    const char *where = calve_props_get(&arguments->options, "where", NULL);
    if (!where) return calve_error_set(err, CALVE_USAGE, "erase needs --where EXPR");
    job j = {.report = out};
    calve_status st = erase(&j, session, arguments->operands[0], where, err);
    CALVE_VEC_FREE(&j.snapshots);
    CALVE_VEC_FREE(&j.tags);
    CALVE_VEC_FREE(&j.branches);
    calve_map_free(&j.erasure.doomed_tags);
    calve_remains_free(&j.erasure.remains);
    calve_traces_free(&j.erasure.traces);
    calve_custody_close(&j.erasure.custody);
    return st;
}

const calve_command calve_erase_command = {
    .name = "erase",
    .operands = "TABLE",
    .summary = "Remove rows from storage for good, on every branch and in all history",
    .examples = "calve erase db.users --where \"email = 'ann@example.com'\" --dry-run\n"
                "calve erase db.users --where \"id IN (SELECT id FROM 'requests.csv')\" --yes",
    .min_operands = 1,
    .max_operands = 1,
    .options = (const calve_option[]){{"where", "EXPR", "the rows to erase; required"}, {0}},
    .run = run,
};
