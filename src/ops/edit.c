/* edit.c: see edit.h. */
#include "ops/edit.h"

#include <stdio.h>
#include <strings.h>

#include "expr/assign.h"
#include "ops/division.h"
#include "ops/rewrite.h"
#include "scan/foresight.h"

enum {
    AUTO_REWRITE_PERCENT = 30, /* of a file's rows dead, as in Java's delete-ratio-threshold */
    SMALL_FILE_BYTES = 256 << 10,
    MASK_FILE_BYTES = 900,
    BYTES_PER_POSITION = 2
};

/* Which of two values the property write.KIND.NAME has. */
static calve_status choose(bool *second, const calve_edit *edit, const char *kind, const char *name,
                           const char *usual, const char *other, calve_error *err) {
    char key[64];
    snprintf(key, sizeof key, "write.%s.%s", kind, name);
    const char *value = calve_props_get(&edit->change->view.metadata->properties, key, usual);
    *second = strcasecmp(value, other) == 0;
    if (*second || strcasecmp(value, usual) == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "property %s: '%s' is neither %s nor %s", key, value, usual,
                           other);
}

static calve_status follow_properties(calve_edit *edit, const char *kind, calve_error *err) {
    bool on_read, snapshot;
    CALVE_TRY(choose(&on_read, edit, kind, "mode", "copy-on-write", "merge-on-read", err));
    CALVE_TRY(choose(&snapshot, edit, kind, "isolation-level", "serializable", "snapshot", err));
    edit->mode = edit->job->session->mode;
    if (edit->mode == CALVE_MODE_OF_TABLE) edit->mode = on_read ? CALVE_MERGE_ON_READ : CALVE_COPY_ON_WRITE;
    if (edit->mode == CALVE_MODE_AUTO && edit->change->view.metadata->format_version < 2)
        edit->mode = CALVE_COPY_ON_WRITE;
    edit->change->isolation.against_new_rows = !snapshot;
    return CALVE_OK;
}

calve_status calve_edit_begin(calve_edit *edit, calve_job *job, const char *command, const char *kind,
                              calve_error *err) {
    calve_txn *txn = job->txn;
    *edit = (calve_edit){job, .schema = txn->view.metadata->schema->type, .mode = CALVE_COPY_ON_WRITE};
    CALVE_TRY(calve_change_new(&edit->change, &txn->view, job->branch, command, err));
    if (kind) CALVE_TRY(follow_properties(edit, kind, err));
    CALVE_TRY(
        calve_table_write_options(&edit->options, &edit->change->arena, txn->view.metadata, CALVE_DATA, err));
    CALVE_TRY(calve_outlet_new(&edit->outlet, txn, edit->change, err));
    return calve_mask_writer_new(&edit->masks, txn, edit->change, err);
}

void calve_edit_free(calve_edit *edit) {
    calve_outlet_free(edit->outlet);
    calve_mask_writer_free(edit->masks);
    calve_change_free(edit->change);
    *edit = (calve_edit){0};
}

static int64_t summary_count(const calve_snapshot *snapshot, const char *key) {
    int64_t count;
    return calve_parse_int(&count, calve_props_get(&snapshot->summary, key, "")) ? count : 0;
}

static void count_files(calve_outcome *outcome, const calve_snapshot *snapshot) {
    outcome->snapshot_id = snapshot->id;
    outcome->data_files_added += summary_count(snapshot, "added-data-files");
    outcome->data_files_removed += summary_count(snapshot, "deleted-data-files");
    outcome->delete_files_added += summary_count(snapshot, "added-delete-files");
    outcome->delete_files_removed += summary_count(snapshot, "removed-delete-files");
    outcome->bytes_added += summary_count(snapshot, "added-files-size");
    outcome->bytes_removed += summary_count(snapshot, "removed-files-size");
}

/* New rows are taken to be the size of those in the files that matched, or else of the table's. */
static void estimate(calve_outcome *outcome, const calve_edit *edit) {
    const calve_snapshot *read = edit->change->read;
    double bytes = (double)edit->matched_bytes, rows = (double)edit->rows_matched;
    if (!edit->rows_matched && read) {
        bytes = (double)summary_count(read, "total-files-size");
        rows = (double)summary_count(read, "total-records");
    }
    int64_t new_bytes = rows > 0 ? (int64_t)((double)(edit->updated + edit->inserted) * bytes / rows) : 0;
    outcome->copy_on_write_bytes += edit->rewritten_bytes + new_bytes;
    outcome->merge_on_read_bytes += edit->masking_bytes + new_bytes;
}

calve_status calve_edit_finish(calve_edit *edit, calve_error *err) {
    calve_change *change = edit->change;
    calve_outcome *outcome = edit->job->outcome;
    outcome->rows_deleted += change->rows_deleted += edit->deleted;
    outcome->rows_updated += change->rows_updated += edit->updated;
    outcome->rows_inserted += change->rows_inserted += edit->inserted;
    outcome->files_matched += edit->files_matched;
    if (edit->job->session->dry_run) {
        estimate(outcome, edit);
        return CALVE_OK;
    }
    CALVE_TRY(calve_outlet_finish(edit->outlet, err));
    CALVE_TRY(calve_mask_writer_finish(edit->masks, err));
    bool is_empty = calve_change_is_empty(change) && !calve_job_is_task(edit->job);
    if (is_empty && !edit->job->session->in_transaction) return CALVE_OK;
    const calve_snapshot *staged;
    edit->change = NULL;
    if (is_empty) return calve_txn_rely_on(edit->job->txn, change, err);
    CALVE_TRY(calve_job_stage(&staged, edit->job, change, err));
    count_files(outcome, staged);
    return CALVE_OK;
}

calve_status calve_edit_add(calve_edit *edit, const calve_column *batch, calve_error *err) {
    return edit->job->session->dry_run ? CALVE_OK : calve_outlet_write(edit->outlet, batch, true, err);
}

static void note_file(calve_edit *edit, const calve_entry *entry, uint64_t row_count, uint64_t retired,
                      uint64_t survivors) {
    edit->files_matched++;
    edit->rows_matched += (int64_t)row_count;
    edit->matched_bytes += entry->file_size;
    if (!survivors) return;
    edit->rewritten_bytes += (int64_t)((double)entry->file_size * (double)survivors / (double)row_count);
    edit->masking_bytes += MASK_FILE_BYTES + BYTES_PER_POSITION * (int64_t)retired;
}

static void rehearse_file(calve_edit *edit, bool removed, bool rewritten) {
    calve_outcome *outcome = edit->job->outcome;
    pthread_mutex_lock(&edit->change->lock);
    outcome->data_files_removed += removed;
    outcome->data_files_added += rewritten;
    outcome->delete_files_added += !removed;
    pthread_mutex_unlock(&edit->change->lock);
}

calve_status calve_edit_drop(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                             calve_error *err) {
    note_file(edit, file->entry, rows->size, 0, 0);
    if (edit->job->session->dry_run) rehearse_file(edit, true, false);
    calve_touch *touch;
    CALVE_TRY(calve_change_touch(&touch, edit->change, file->entry, rows, true, err));
    touch->emptied = true;
    return CALVE_OK;
}

static calve_status add_new_versions(void *context, calve_entry_reader *reader, calve_error *err) {
    calve_edit *edit = context;
    calve_assigner *assigner = NULL;
    calve_column rows = {0};
    calve_status st;
    CALVE_CHECK(calve_assigner_new(&assigner, edit->change->stored, edit->schema, edit->change->values, err));
    CALVE_CHECK(calve_column_init(&rows, edit->change->stored, err));
    CALVE_CHECK(calve_assign(&rows, assigner, &reader->batch, NULL, err));
    st = calve_edit_add(edit, &rows, err);
done:
    calve_assigner_free(assigner);
    calve_column_free(&rows);
    return st;
}

/* An update as a delete and an insert, which lets a row move to another partition. */
static calve_status move_updated(calve_edit *edit, const calve_open_file *file, const calve_bitset *rows,
                                 calve_error *err) {
    calve_arena arena = {0};
    calve_read_request request = {file->entry, file->datafile, .rows = rows,
                                  .pool = file->pieces > 1 ? edit->change->view.env->pool : NULL};
    calve_status st = calve_update_inputs(&request.projection, &arena, edit->schema, edit->change->stored,
                                          edit->change->values, err);
    if (st == CALVE_OK) st = calve_read_each(edit->change->view.env, &request, add_new_versions, edit, err);
    calve_arena_free(&arena);
    return st;
}

/* Rewrites the file without the touch's rows, or with their new values. `live` is spent. */
static calve_status rewrite(calve_edit *edit, const calve_open_file *file, calve_touch *touch,
                            calve_bitset *live, bool updates, calve_error *err) {
    calve_rewrite work = {edit->job->txn, edit->change, &edit->options, file, touch};
    bool done = false;
    if (updates) CALVE_TRY(calve_rewrite_splice(&done, &work, live, true, err));
    if (done) return CALVE_OK;
    if (updates) CALVE_TRY(move_updated(edit, file, &touch->retired, err));
    calve_bitset_subtract(live, &touch->retired);
    if ((touch->emptied = !calve_bitset_count(live))) return CALVE_OK;
    bool is_small = file->entry->file_size < SMALL_FILE_BYTES;
    if (!is_small || !(updates || edit->gathers_small_files))
        CALVE_TRY(calve_rewrite_splice(&done, &work, live, false, err));
    return done ? CALVE_OK : calve_rewrite_copy(&work, live, is_small ? edit->outlet : NULL, err);
}

static calve_status replace_rows(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                                 bool updates, calve_error *err) {
    uint64_t size = rows->size, retired = calve_bitset_count(rows), survivors = size - retired;
    bool dry_run = edit->job->session->dry_run;
    calve_bitset live = {0};
    calve_touch *touch;
    calve_status st;
    if (edit->mode != CALVE_MERGE_ON_READ || !survivors || dry_run) {
        CALVE_CHECK(calve_bitset_init(&live, size, true, err));
        CALVE_CHECK(calve_live_rows(&live, file, err));
        survivors = calve_bitset_count(&live) - retired;
    }
    bool removes =
        edit->mode == CALVE_MERGE_ON_READ
            ? retired == size
            : edit->mode == CALVE_COPY_ON_WRITE || (size - survivors) * 100 >= size * AUTO_REWRITE_PERCENT;
    if (!removes && edit->change->view.metadata->format_version < 2)
        CALVE_CHECK(
            calve_error_set(err, CALVE_UNSUPPORTED,
                            "format version 1 has no delete files: use copy-on-write, or upgrade the table"));
    note_file(edit, file->entry, size, retired, survivors);
    CALVE_CHECK(calve_change_touch(&touch, edit->change, file->entry, rows, removes, err));
    if (updates && (dry_run || !removes)) CALVE_CHECK(move_updated(edit, file, &touch->retired, err));
    if (dry_run)
        rehearse_file(edit, removes, removes && (survivors || updates));
    else if (removes)
        st = rewrite(edit, file, touch, &live, updates, err);
    else
        st = calve_mask_writer_add(edit->masks, file, &touch->retired, err);
done:
    calve_bitset_free(&live);
    return st;
}

calve_status calve_edit_retire(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                               calve_error *err) {
    return replace_rows(edit, file, rows, false, err);
}

calve_status calve_edit_delete(calve_edit *edit, const calve_open_file *file, calve_bitset *rows, bool whole,
                               calve_error *err) {
    edit->deleted += (int64_t)calve_bitset_count(rows);
    return (whole ? calve_edit_drop : calve_edit_retire)(edit, file, rows, err);
}

calve_status calve_edit_update(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                               calve_error *err) {
    return replace_rows(edit, file, rows, true, err);
}

calve_status calve_edit_set_condition(calve_edit *edit, const calve_expr *condition, calve_error *err) {
    calve_change *change = edit->change;
    change->has_condition = true;
    change->condition = change->isolation.scope = condition;
    if (!edit->job->session->record_condition || !condition) return CALVE_OK;
    calve_buf text = {0};
    calve_status st = calve_expr_format(&text, condition, err);
    if (st == CALVE_OK)
        st = calve_props_set(&change->summary, &change->arena, "calve.condition", calve_buf_text(&text), err);
    calve_buf_free(&text);
    return st;
}

typedef struct {
    calve_edit *edit;
    const calve_plan *plan;
    const calve_expr *condition;
    calve_matches_fn act;
} search;

static calve_status search_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const search *s = context;
    calve_open_file file;
    calve_bitset rows = {0};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, s->plan, index, err));
    CALVE_CHECK(calve_bitset_init(&rows, file.datafile->row_count, true, err));
    calve_foresee(&file, s->condition, NULL);
    CALVE_CHECK(calve_matching_rows(&rows, &file, s->condition, err));
    bool whole =
        calve_entry_outcomes(s->condition, s->plan->view.metadata, file.entry, false) == CALVE_MAY_TRUE;
    if (!whole && !calve_bitset_count(&rows)) goto done;
    if (!whole) calve_foresee_verifier(&file, s->condition);
    st = s->act(s->edit, &file, &rows, whole, err);
done:
    calve_bitset_free(&rows);
    calve_plan_close(&file);
    return st;
}

static calve_status search_share(void *context, calve_plan *share, calve_error *err) {
    search *s = context;
    s->plan = share;
    return calve_env_run(share->view.env, s->edit->change->command, share->file_count, search_file, s, err);
}

calve_status calve_edit_matches(calve_edit *edit, const calve_expr *condition, calve_matches_fn act,
                                calve_error *err) {
    search s = {edit, .condition = condition, .act = act};
    calve_workload work = {condition, .run = search_share, .context = &s};
    CALVE_TRY(calve_edit_set_condition(edit, condition, err));
    return calve_job_run(edit->job, edit->change, &work, err);
}
