/* steps.c: each step is an ordinary verified commit. None records the condition.
 *
 * Live rows are first masked, and their files then compacted. Neither commit conflicts with an equality
 * delete, as one copy-on-write would, so an erasure can finish beside a streaming writer. */
#include "ops/erase/steps.h"

#include "ops/audit/audit.h"
#include "ops/edit.h"
#include "ops/erase/backlog.h"
#include "ops/maintain/compact.h"
#include "ops/maintain/convert.h"
#include "ops/maintain/regroup.h"

unsigned calve_erasure_traces_in(const calve_erasure *erasure, int64_t snapshot_id) {
    const calve_metadata *surveyed = erasure->traces.metadata;
    const calve_snapshot *snapshot = calve_metadata_snapshot(surveyed, snapshot_id);
    return snapshot ? erasure->traces.snapshots[snapshot - surveyed->snapshots] : 0;
}

static bool is_tainted(void *traces, const calve_entry *entry) {
    const calve_trace *trace = calve_traces_find(traces, entry->path);
    return trace && trace->is_tainted;
}

typedef struct {
    calve_traces *traces;
    const char *branch;
    calve_edit edit;
    calve_plan *plan;
    int64_t file_count;
} deletion;

static calve_status delete_from_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    deletion *d = context;
    calve_open_file file;
    calve_bitset rows = {0};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, d->plan, index, err));
    CALVE_CHECK(calve_bitset_copy(&rows, &calve_traces_find(d->traces, file.entry->path)->matches, err));
    CALVE_CHECK(calve_live_rows(&rows, &file, err));
    d->edit.deleted += (int64_t)calve_bitset_count(&rows);
    if (calve_bitset_count(&rows)) st = calve_edit_retire(&d->edit, &file, &rows, err);
done:
    calve_bitset_free(&rows);
    calve_plan_close(&file);
    return st;
}

static calve_status choose_tainted(calve_entries *files, deletion *d, calve_error *err) {
    const calve_change *change = d->edit.change;
    size_t kept = 0;
    CALVE_TRY(calve_view_files(files, NULL, &change->view, change->read, err));
    d->file_count = 0;
    for (size_t i = 0; i < files->count; i++) {
        const calve_entry *entry = files->items[i];
        if (!is_tainted(d->traces, entry)) continue;
        const calve_trace *trace = calve_traces_find(d->traces, entry->path);
        d->file_count++;
        if (trace->has_unused_entry) continue; /* it has no row to mask, and is only compacted */
        if (!trace->matches.words)
            return calve_error_set(err, CALVE_NOT_FOUND, "data file %s of branch %s is missing", entry->path,
                                   d->branch);
        files->items[kept++] = entry;
    }
    files->count = kept;
    return CALVE_OK;
}

static calve_status delete_rows(calve_job *job, void *context, calve_error *err) {
    deletion *d = context;
    calve_entries files = {0};
    calve_status st;
    job->branch = d->branch;
    job->txn->is_patient = true;
    d->plan = NULL;
    CALVE_CHECK(calve_edit_begin(&d->edit, job, "erase", NULL, err));
    calve_change *change = d->edit.change;
    if (change->view.metadata->format_version > 1) d->edit.mode = CALVE_MERGE_ON_READ;
    change->has_condition = true;
    change->condition = change->isolation.scope = d->traces->condition;
    CALVE_CHECK(choose_tainted(&files, d, err));
    CALVE_CHECK(calve_plan_new(&d->plan, &change->view, change->read, d->edit.schema, &files, err));
    CALVE_CHECK(calve_env_run(change->view.env, "erasing", files.count, delete_from_file, d, err));
    st = calve_edit_finish(&d->edit, err);
done:
    calve_plan_free(d->plan);
    calve_edit_free(&d->edit);
    CALVE_VEC_FREE(&files);
    return st;
}

static calve_status clean_data(calve_upkeep *upkeep, calve_erasure *e, const calve_target *target,
                               calve_error *err) {
    deletion d = {&e->traces, target->branch};
    calve_outcome outcome;
    CALVE_TRY(calve_session_change(&outcome, target->session, target->table, delete_rows, &d, err));
    e->rows_deleted += outcome.rows_deleted;
    e->data_files_rewritten += d.file_count;
    e->commits += outcome.snapshot_id != CALVE_NO_SNAPSHOT;
    if (target->session->dry_run) return CALVE_OK;
    calve_compaction options = calve_thorough_compaction;
    options.rewrite_all = true;
    options.may_choose = is_tainted;
    options.self = &e->traces;
    return calve_compact(upkeep, target, &options, err);
}

static calve_status clean_head(calve_erasure *e, const char *branch, unsigned kind, calve_error *err) {
    calve_target target = {e->custody.session, e->custody.table->name, branch};
    calve_conversion conversion = {.must_go = is_tainted, .self = &e->traces};
    calve_upkeep upkeep = {0};
    calve_status st = kind == CALVE_TRACE_DATA ? clean_data(&upkeep, e, &target, err)
                      : kind == CALVE_TRACE_DELETES
                          ? calve_convert_deletes(&upkeep, &target, &conversion, err)
                          : calve_rewrite_manifests(&upkeep, &target, INT64_MIN, err);
    e->commits += upkeep.commits;
    return st;
}

calve_status calve_erase_from_heads(calve_erasure *e, unsigned kind, calve_error *err) {
    const calve_metadata *surveyed = e->traces.metadata;
    calve_table *table = e->custody.table;
    bool changed = false;
    for (size_t i = 0; i < surveyed->ref_count; i++) {
        const calve_ref *ref = &surveyed->refs[i];
        if (ref->is_tag || !(calve_erasure_traces_in(e, ref->snapshot_id) & kind)) continue;
        changed = true;
        CALVE_TRY(calve_error_wrap(err, clean_head(e, ref->name, kind, err), "branch %s", ref->name));
    }
    if (!changed || e->custody.session->dry_run) return CALVE_OK;
    CALVE_TRY(calve_table_reload(table, err));
    if (table->view.metadata->schema->id != surveyed->schema->id)
        return calve_error_set(err, CALVE_CONFLICT, "a concurrent commit changed the schema");
    return calve_traces_survey(&e->traces, &table->view, err);
}

static calve_status write_updates(json_t *updates, const calve_metadata *base, void *context,
                                  calve_error *err) {
    calve_erasure *e = context;
    for (size_t i = 0; i < base->ref_count; i++) {
        const calve_ref *ref = &base->refs[i];
        if (!calve_erasure_traces_in(e, ref->snapshot_id)) continue;
        if (!ref->is_tag || !calve_map_find(&e->doomed_tags, calve_bytes_of(ref->name)))
            return calve_error_set(err, CALVE_CONFLICT, "a concurrent commit put such rows on %s", ref->name);
        CALVE_TRY(calve_update_remove_ref(updates, ref->name, err));
    }
    bool *expiring = CALVE_ARENA_NEW(&e->custody.arena, bool, base->snapshot_count);
    CALVE_TRY(calve_allocated(expiring, err));
    e->snapshots_expired = 0;
    for (size_t i = 0; i < base->snapshot_count; i++) {
        if (!(expiring[i] = calve_erasure_traces_in(e, base->snapshots[i].id) != 0)) continue;
        CALVE_TRY(calve_update_remove_snapshots(updates, &base->snapshots[i].id, 1, err));
        e->snapshots_expired++;
    }
    /* Statistics may be carried forward from one snapshot to the next, so even a clean one's may tell. */
    for (size_t i = 0; i < base->statistics_count; i++)
        CALVE_TRY(calve_update_remove_statistics(updates, base->statistics[i].snapshot_id, err));
    e->statistics_removed = (int64_t)base->statistics_count;
    return e->snapshots_expired ? calve_audit_forget(updates, base, expiring, err) : CALVE_OK;
}

static calve_status alter(calve_erasure *e, calve_alter_fn write, calve_error *err) {
    calve_txn *txn;
    CALVE_TRY(calve_txn_begin(&txn, e->custody.table, e->custody.session->verify, err));
    txn->is_patient = true;
    calve_status st = calve_txn_alter(txn, write, e, err);
    if (st == CALVE_OK) st = calve_txn_commit(txn, err);
    calve_txn_free(txn);
    return st;
}

calve_status calve_erase_history(calve_erasure *e, calve_error *err) {
    CALVE_TRY(alter(e, write_updates, err));
    e->commits += e->snapshots_expired || e->statistics_removed;
    return CALVE_OK;
}

static calve_status write_backlog(json_t *updates, const calve_metadata *base, void *context,
                                  calve_error *err) {
    const calve_remains *remains = &((const calve_erasure *)context)->remains;
    return calve_backlog_update(updates, base, &remains->recorded, &remains->backlog, err);
}

calve_status calve_erase_record_backlog(calve_erasure *e, calve_error *err) {
    CALVE_TRY(alter(e, write_backlog, err));
    e->commits++;
    return CALVE_OK;
}
