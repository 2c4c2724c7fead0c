/* worker.c: runs the operation on a snapshot that has only the task's files, and verifies what it made. */
#include "ops/tasks/worker.h"

#include "ops/check/enforce.h"
#include "ops/identity.h"
#include "ops/tasks/errands.h"

typedef struct {
    calve_division base;
    calve_arena arena;
    calve_terms terms;
    calve_unpacker rest; /* of the task, from its files on */
    calve_task_kind kind;
    const char *metadata_path, *table_name;
    int64_t snapshot_id;
    uint64_t piece, source_shape;
    calve_bytes brief;
    calve_parcels parcels;

    calve_table *table;
    size_t subqueries; /* bound so far */
    calve_receipt receipt;
    calve_packer extra, *out;
    bool has_run;
} worker;

/* A table's rules are tried on other tables as they are now, and on itself as it would be. */
static calve_status read_table(calve_view *out, calve_arena *arena, calve_division *self, const char *name,
                               calve_error *err) {
    worker *w = (worker *)self;
    bool tries_rules = w->kind == CALVE_APPROVAL_TASK;
    const calve_version_read *read = tries_rules ? NULL : calve_terms_find(&w->terms, name);
    /* A name such as db.t.branch_b is first tried as a table's, and the driver found none. */
    if (!read && !tries_rules)
        return calve_error_set(err, CALVE_NOT_FOUND, "there was no table %s when the task was planned", name);
    calve_table *table;
    CALVE_TRY(calve_terms_open(&table, arena, &w->terms, name, read ? read->path : NULL, err));
    bool is_own = false;
    if (tries_rules) CALVE_TRY(calve_is_target(&is_own, table, w->table, err));
    *out = is_own ? w->table->view : table->view;
    return CALVE_OK;
}

/* Packs the result, and unwinds the statement. `job` and `change` may be NULL. */
static calve_status report(worker *w, calve_job *job, const calve_change *change, calve_error *err) {
    calve_parcels_pack_matches(&w->extra, &w->parcels);
    CALVE_TRY(calve_packed(&w->extra, err));
    if (job) w->receipt.outcome = *job->outcome;
    w->receipt.extra = calve_buf_view(&w->extra.buf);
    CALVE_TRY(calve_receipt_pack(w->out, &w->receipt, change, err));
    if (job && change) CALVE_TRY(calve_txn_hand_over(job->txn, change, err));
    w->has_run = true;
    return calve_error_set(err, CALVE_CANCELLED, "the task is done");
}

static calve_status hand_over(calve_division *self, calve_job *job, calve_change *change, calve_error *err) {
    worker *w = (worker *)self;
    calve_verify_level level = job->session->dry_run ? CALVE_VERIFY_OFF : job->session->verify;
    calve_status st = calve_not_published(calve_verify_part(&w->receipt.part, change, level, err), err);
    if (st == CALVE_OK) st = report(w, job, change, err);
    calve_change_free(change);
    return st;
}

static calve_status before_commit(calve_division *self, calve_job *job, calve_error *err) {
    return report((worker *)self, job, NULL, err);
}

static calve_status collect_subquery(calve_column *out, bool *is_sketch, calve_division *self,
                                     calve_rows *rows, calve_error *err) {
    worker *w = (worker *)self;
    bool may_sketch = *is_sketch;
    *is_sketch = false;
    if (w->kind == CALVE_APPROVAL_TASK) return calve_rows_collect(out, rows, err);
    if (w->subqueries < w->terms.answers.count)
        return calve_recall_subquery(out, is_sketch, w->terms.answers.items[w->subqueries++], rows, err);
    if (w->kind != CALVE_SUBQUERY_TASK)
        return calve_error_set(err, CALVE_CORRUPT,
                               "the task's statement has a subquery that was not planned");
    CALVE_TRY(calve_answer_subquery(&w->extra, rows, may_sketch, err));
    return report(w, NULL, NULL, err);
}

static calve_status send_parcels(worker *w, calve_sender *sender, const calve_divided_merge *merge,
                                 calve_error *err) {
    const calve_view *view = &w->table->view;
    if (w->kind == CALVE_ROUTE_TASK)
        return calve_route(&w->extra, sender, view->env, merge, w->piece, w->brief, err);
    const calve_snapshot *read = calve_metadata_snapshot(view->metadata, w->snapshot_id);
    CALVE_TRY(w->kind == CALVE_KEYS_TASK
                  ? calve_route_keys(sender, merge, view, read, w->brief, err)
                  : calve_exchange_match(sender, &w->parcels, merge->terms, view->env, err));
    calve_sender_pack(&w->extra, sender);
    return CALVE_OK;
}

static calve_status take_source(calve_division *self, calve_divided_merge *merge, calve_error *err) {
    worker *w = (worker *)self;
    CALVE_TRY(calve_require_shape(merge->source->schema, w->source_shape, "MERGE: the source", err));
    CALVE_TRY(calve_parcels_open(&w->parcels, merge->source->schema, err));
    if (w->kind >= CALVE_WORK_TASK) {
        merge->source = &w->parcels.rows;
        merge->inserts = w->kind == CALVE_INSERT_TASK;
        return CALVE_OK;
    }
    calve_sender sender = {w->parcels.post};
    calve_status st = send_parcels(w, &sender, merge, err);
    calve_sender_free(&sender);
    return st == CALVE_OK ? report(w, NULL, NULL, err) : st;
}

static calve_status note_matches(calve_division *self, const calve_bitset *matched, calve_error *err) {
    return calve_parcels_note(&((worker *)self)->parcels, matched, err);
}

static calve_status narrow(worker *w, const calve_view *view, calve_error *err) {
    calve_entry_list data = calve_unpack_entries(&w->rest, view->metadata);
    calve_entry_list deletes = calve_unpack_entries(&w->rest, view->metadata);
    calve_unit *units = calve_unpack_array(&w->base.unit_count, &w->rest, sizeof *units);
    for (size_t i = 0, left = data.count; i < w->base.unit_count; i++) {
        left -= units[i].count = calve_unpack_below(&w->rest, left + 1);
        units[i].bytes = calve_unpack_int(&w->rest);
    }
    w->base.units = units;
    const calve_snapshot *snapshot = calve_metadata_snapshot(view->metadata, w->snapshot_id);
    calve_unpack_require(&w->rest, snapshot || w->snapshot_id == CALVE_NO_SNAPSHOT);
    CALVE_TRY(calve_unpacked(&w->rest, err));
    return snapshot ? calve_view_narrow(view, snapshot, data, deletes, err) : CALVE_OK;
}

static calve_status open_target(calve_table **out, calve_division *self, const char *name, calve_error *err) {
    worker *w = (worker *)self;
    CALVE_TRY(calve_terms_open(out, &w->arena, &w->terms, name, w->metadata_path, err));
    w->table = *out;
    w->table->read_only = NULL; /* it may be open by its metadata file; the driver has checked, and commits */
    return narrow(w, &w->table->view, err);
}

/* The transaction owns the marker like any other file, so a failure removes it too. */
static calve_status leave_marker(calve_txn *txn, calve_error *err) {
    calve_buf path = {0};
    calve_sink *sink = NULL;
    calve_status st;
    CALVE_CHECK(calve_marker_path(&path, txn->view.metadata, txn->file_prefix, err));
    CALVE_CHECK(calve_txn_create_file(&sink, txn, calve_buf_text(&path), err));
    st = calve_sink_finish(sink, err);
done:
    calve_sink_free(sink);
    calve_buf_free(&path);
    return st;
}

static calve_status begin(calve_division *self, calve_txn *txn, calve_error *err) {
    worker *w = (worker *)self;
    txn->file_prefix = w->receipt.prefix;
    bool writes = (w->kind == CALVE_WORK_TASK || w->kind == CALVE_INSERT_TASK) && !w->terms.session.dry_run;
    return writes ? leave_marker(txn, err) : CALVE_OK;
}

/* For those that need a table, and not the statement. */
static calve_status run_errand(worker *w, calve_error *err) {
    calve_unpacker brief = {calve_cursor_of(w->brief), &w->arena};
    calve_table *table;
    CALVE_TRY(open_target(&table, &w->base, w->table_name ? w->table_name : "", err));
    calve_view *view = &table->view;
    if (w->kind == CALVE_CENSUS_TASK) {
        const calve_snapshot *read = calve_metadata_snapshot(view->metadata, w->snapshot_id);
        CALVE_TRY(calve_answer_dead_rows(&w->extra, view, read, err));
    } else if (w->kind == CALVE_APPROVAL_TASK) {
        CALVE_TRY(calve_open_staged(view, &brief, err));
        CALVE_TRY(calve_try_rules(&w->terms.session, view, err));
    } else {
        calve_status st = w->kind == CALVE_SCREEN_TASK ? calve_answer_screening(&w->extra, view, &brief, err)
                                                       : calve_answer_audit(&w->extra, view, &brief, err);
        CALVE_TRY(calve_error_wrap(err, st, "auditing %s", w->table_name));
    }
    return report(w, NULL, NULL, err);
}

static calve_status unpack(worker *w, const calve_session *like, calve_bytes task, calve_error *err) {
    calve_unpacker *u = &w->rest;
    CALVE_TRY(calve_message_open(u, &w->arena, task, "task", err));
    CALVE_TRY(calve_terms_unpack(&w->terms, u, like, err));
    w->terms.session.division = &w->base;
    w->receipt.job = w->terms.job;
    w->receipt.task = calve_unpack_int(u);
    w->kind = (calve_task_kind)calve_unpack_below(u, CALVE_AUDIT_TASK + 1);
    w->snapshot_id = calve_unpack_int(u);
    w->piece = (uint64_t)calve_unpack_int(u);
    w->parcels.sum = (uint64_t)calve_unpack_int(u);
    w->source_shape = (uint64_t)calve_unpack_int(u);
    w->metadata_path = calve_unpack_text(u);
    w->table_name = calve_unpack_text(u);
    w->brief = calve_unpack_bytes(u);
    w->parcels.skipped = calve_unpack_bytes(u);
    CALVE_TRY(calve_unpacked(u, err));
    w->receipt.prefix =
        calve_arena_printf(&w->arena, "%s-%016" PRIx64 "-", w->terms.job, calve_env_random(like->env));
    return calve_allocated(w->receipt.prefix, err);
}

calve_status calve_worker_run(calve_packer *out, const calve_session *like, calve_bytes task,
                              const calve_post *post, calve_request_fn run, void *context, calve_error *err) {
    static const calve_division_ops ops = {
        read_table,  open_target,  begin,         .hand_over = hand_over,
        take_source, note_matches, before_commit, .collect_subquery = collect_subquery};
    worker w = {{&ops}, .parcels.post = post, .out = out};
    calve_status st = unpack(&w, like, task, err);
    if (st == CALVE_OK)
        st = w.kind > CALVE_SUBQUERY_TASK ? run_errand(&w, err)
                                          : run(context, &w.terms.session, w.terms.request, err);
    if (w.has_run)
        st = CALVE_OK;
    else if (st == CALVE_OK)
        st = calve_error_set(err, CALVE_CORRUPT, "the task's statement changes no table");
    calve_parcels_free(&w.parcels);
    calve_receipt_free(&w.receipt);
    calve_buf_free(&w.extra.buf);
    calve_terms_free(&w.terms);
    calve_arena_free(&w.arena);
    return st;
}
