/* worker.c: runs the operation on a snapshot that has only the task's files, and verifies what it made. */
#include "ops/tasks/worker.h"

#include "ops/tasks/receipt.h"
#include "ops/tasks/screen.h"
#include "ops/tasks/terms.h"

typedef struct {
    calve_division base;
    calve_arena arena;
    calve_terms terms;
    calve_unpacker rest; /* of the task, from its files on */
    calve_task_kind kind;
    const char *metadata_path;
    int64_t snapshot_id;
    uint64_t piece;
    calve_bytes routes;
    calve_parcels parcels;

    calve_change *change;
    calve_receipt receipt;
    calve_packer extra, *out;
    bool has_run;
} worker;

static calve_status read_table(calve_view *out, calve_arena *arena, calve_division *self, const char *name,
                               calve_error *err) {
    worker *w = (worker *)self;
    const calve_version_read *read = calve_terms_find(&w->terms, name);
    /* A name such as db.t.branch_b is first tried as a table's, and the driver found none. */
    if (!read)
        return calve_error_set(err, CALVE_NOT_FOUND, "there was no table %s when the task was planned", name);
    calve_table *table;
    CALVE_TRY(calve_terms_open(&table, arena, &w->terms, name, read->path, err));
    *out = table->view;
    return CALVE_OK;
}

static calve_status hand_over(calve_division *self, calve_change *change, calve_error *err) {
    worker *w = (worker *)self;
    assert(!w->change);
    w->change = change;
    calve_status st = calve_verify_part(&w->receipt.part, change, w->terms.session.verify, err);
    return st == CALVE_VERIFY_FAILED
               ? calve_error_wrap(err, st, "verification failed, so nothing was published")
               : st;
}

static calve_status take_source(calve_division *self, calve_divided_merge *merge, calve_error *err) {
    worker *w = (worker *)self;
    if (w->kind == CALVE_ROUTE_TASK) {
        CALVE_TRY(
            calve_route(&w->extra, w->terms.session.env, merge, w->piece, w->routes, w->parcels.post, err));
        merge->source = NULL;
        return CALVE_OK;
    }
    CALVE_TRY(calve_parcels_open(&w->parcels, merge->source->schema, err));
    merge->source = &w->parcels.rows;
    merge->inserts = w->kind == CALVE_INSERT_TASK;
    return CALVE_OK;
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

static calve_status report(worker *w, calve_txn *txn, const calve_outcome *outcome, calve_error *err) {
    calve_parcels_pack_matches(&w->extra, &w->parcels);
    CALVE_TRY(calve_packed(&w->extra, err));
    w->receipt.outcome = *outcome;
    w->receipt.extra = calve_buf_view(&w->extra.buf);
    CALVE_TRY(calve_receipt_pack(w->out, &w->receipt, w->change, err));
    return w->change ? calve_txn_hand_over(txn, w->change, err) : CALVE_OK;
}

static calve_status change_table(calve_outcome *out, calve_division *self, const char *name,
                                 calve_work_fn work, void *context, calve_error *err) {
    worker *w = (worker *)self;
    calve_session *session = &w->terms.session;
    calve_table *table;
    calve_job job = {session, NULL, "main", out};
    calve_status st;
    CALVE_TRY(calve_terms_open(&table, &w->arena, &w->terms, name, w->metadata_path, err));
    table->read_only = NULL; /* it may be open by its metadata file; the driver has checked, and commits */
    CALVE_TRY(narrow(w, &table->view, err));
    CALVE_TRY(calve_txn_begin(&job.txn, table, session->verify, err));
    job.txn->file_prefix = w->receipt.prefix;
    if (!session->dry_run && w->kind != CALVE_ROUTE_TASK) CALVE_CHECK(leave_marker(job.txn, err));
    CALVE_CHECK(work(&job, context, err));
    CALVE_CHECK(report(w, job.txn, out, err));
    w->has_run = true;
done:
    calve_change_free(w->change);
    calve_txn_free(job.txn);
    return st;
}

static calve_status screen(worker *w, calve_error *err) {
    const char *name = calve_unpack_name(&w->rest);
    calve_table *table;
    CALVE_TRY(calve_unpacked(&w->rest, err));
    CALVE_TRY(calve_terms_open(&table, &w->arena, &w->terms, name, w->metadata_path, err));
    const calve_metadata *metadata = table->view.metadata;
    const calve_snapshot *first = calve_metadata_snapshot(metadata, w->snapshot_id);
    size_t left = first ? metadata->snapshot_count - (size_t)(first - metadata->snapshots) + 1 : 0;
    size_t count = calve_unpack_below(&w->rest, left);
    CALVE_TRY(calve_unpacked(&w->rest, err));
    CALVE_TRY(
        calve_error_wrap(err, calve_screen(&w->extra, &table->view, first, count, err), "auditing %s", name));
    CALVE_TRY(report(w, NULL, &(calve_outcome){0}, err));
    w->has_run = true;
    return CALVE_OK;
}

static calve_status unpack(worker *w, const calve_session *like, calve_bytes task, calve_error *err) {
    calve_unpacker *u = &w->rest;
    CALVE_TRY(calve_message_open(u, &w->arena, task, "task", err));
    CALVE_TRY(calve_terms_unpack(&w->terms, u, like, err));
    w->terms.session.division = &w->base;
    w->receipt.job = w->terms.job;
    w->receipt.task = calve_unpack_int(u);
    w->kind = (calve_task_kind)calve_unpack_below(u, CALVE_SCREEN_TASK + 1);
    w->snapshot_id = calve_unpack_int(u);
    w->piece = (uint64_t)calve_unpack_int(u);
    w->parcels.checksums = (uint64_t)calve_unpack_int(u);
    w->metadata_path = calve_unpack_name(u);
    w->routes = calve_unpack_bytes(u);
    w->parcels.skipped = calve_unpack_bytes(u);
    CALVE_TRY(calve_unpacked(u, err));
    w->receipt.prefix =
        calve_arena_printf(&w->arena, "%s-%016" PRIx64 "-", w->terms.job, calve_env_random(like->env));
    return calve_allocated(w->receipt.prefix, err);
}

calve_status calve_worker_run(calve_packer *out, const calve_session *like, calve_bytes task,
                              const calve_post *post, calve_request_fn run, void *context, calve_error *err) {
    static const calve_division_ops ops = {read_table, change_table, .hand_over = hand_over, take_source,
                                           note_matches};
    worker w = {{&ops}, .parcels.post = post, .out = out};
    calve_status st = unpack(&w, like, task, err);
    if (st == CALVE_OK)
        st = w.kind == CALVE_SCREEN_TASK ? screen(&w, err)
                                         : run(context, &w.terms.session, w.terms.request, err);
    if (w.has_run)
        st = CALVE_OK; /* the result is whole, whatever became of the statement's own report */
    else if (st == CALVE_OK)
        st = calve_error_set(err, CALVE_CORRUPT, "the task's statement changes no table");
    calve_parcels_free(&w.parcels);
    calve_receipt_free(&w.receipt);
    calve_buf_free(&w.extra.buf);
    calve_terms_free(&w.terms);
    calve_arena_free(&w.arena);
    return st;
}
