/* driver.c: see driver.h. */
#include "ops/tasks/driver.h"

#include "ops/check/enforce.h"
#include "ops/tasks/screen.h"
#include "ops/tasks/sweep.h"

/* Every task must read the version that the driver read first. */
static calve_status open_read(calve_table **out, calve_arena *arena, calve_terms *terms, const char *name,
                              calve_error *err) {
    const calve_version_read *known = calve_terms_find(terms, name);
    CALVE_TRY(calve_terms_open(out, arena, terms, name, known ? known->path : NULL, err));
    if (known) return CALVE_OK;
    const calve_metadata *metadata = (*out)->view.metadata;
    calve_arena *kept = &terms->session.arena;
    calve_version_read read = {calve_arena_strdup(kept, name), calve_arena_strdup(kept, metadata->path),
                               calve_arena_strdup(kept, metadata->location)};
    if (!read.table || !read.path || !read.location) return calve_error_nomem(err);
    return CALVE_VEC_PUSH(&terms->reads, read, err);
}

static calve_status read_table(calve_view *out, calve_arena *arena, calve_division *self, const char *name,
                               calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    calve_table *table;
    CALVE_TRY(d->publishing ? calve_terms_open(&table, arena, &d->roster.terms, name, NULL, err)
                            : open_read(&table, arena, &d->roster.terms, name, err));
    *out = table->view;
    /* A table's stored rules are tried on other tables as they are now, and on itself as it would be. */
    if (d->publishing && strcmp(out->metadata->location, d->publishing->view.metadata->location) == 0)
        *out = d->publishing->view;
    return CALVE_OK;
}

/* A statement that reads its own target depends on all of it. */
static calve_status pin(calve_txn *txn, const calve_terms *terms, calve_error *err) {
    for (size_t i = 0; i < terms->reads.count; i++) {
        if (strcmp(terms->reads.items[i].location, txn->view.metadata->location) != 0) continue;
        txn->pinned = true;
        if (strcmp(terms->reads.items[i].path, txn->view.metadata->path) != 0)
            return calve_error_set(err, CALVE_CONFLICT,
                                   "a concurrent commit changed the table after it was read");
    }
    return CALVE_OK;
}

/* Maintenance drops every delete that no file needs. Anything else drops those that its tasks replaced. */
static calve_status drop_deletes(calve_change *change, calve_error *err) {
    calve_entries deletes = {0};
    calve_map ids = {0};
    calve_status st = CALVE_OK;
    for (size_t p = 0; !change->keeps_rows && p < change->parts->count; p++) {
        const calve_map *seen = &change->parts->items[p]->deletes;
        for (size_t i = 0; i < seen->entries.count; i++)
            if (seen->entries.items[i].value)
                CALVE_CHECK(calve_map_put(&ids, seen->entries.items[i].key, NULL, err));
    }
    if (change->keeps_rows || ids.entries.count)
        CALVE_CHECK(calve_view_files(NULL, &deletes, &change->view, change->read, err));
    if (change->keeps_rows) CALVE_CHECK(calve_find_needed(&ids, change, &deletes, err));
    for (size_t i = 0; i < deletes.count; i++) {
        uint64_t id = calve_delete_id(deletes.items[i]);
        bool is_listed = calve_map_find(&ids, CALVE_KEY(id)) != NULL;
        if (change->keeps_rows ? !is_listed : is_listed)
            CALVE_CHECK(calve_change_remove_delete(change, deletes.items[i], err));
    }
done:
    calve_map_free(&ids);
    CALVE_VEC_FREE(&deletes);
    return st;
}

static calve_status gather(const calve_roster *r, calve_job *job, calve_change *change, calve_workload *work,
                           calve_error *err) {
    calve_parts *parts = CALVE_ARENA_NEW(&change->arena, calve_parts, 1);
    const calve_part **items = CALVE_ARENA_NEW(&change->arena, const calve_part *, r->tasks.count);
    if (!parts || !items) return calve_error_nomem(err);
    parts->items = items;
    change->parts = parts;
    for (size_t i = 0; i < r->tasks.count; i++) {
        const calve_receipt *receipt = r->tasks.items[i]->receipt;
        if (!calve_task_counts(r->tasks.items[i])) continue;
        CALVE_TRY(calve_receipt_apply(change, job->outcome, receipt, err));
        work->files_spliced += receipt->files_spliced;
        items[parts->count++] = &receipt->part;
    }
    if (work->merge && !work->merge->has_by_source) {
        change->isolation.scope = work->condition;
        CALVE_TRY(calve_route_scope(&change->isolation.scope, work->merge, r->pieces, r->piece_count, err));
    }
    return drop_deletes(change, err);
}

static calve_status wait_for_tasks(calve_driver *d, calve_error *err) {
    d->is_waiting = true;
    return calve_error_set(err, CALVE_CANCELLED, "tasks have yet to run");
}

static calve_status delegate(calve_division *self, calve_job *job, calve_change *change, calve_workload *work,
                             calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    calve_roster *r = &d->roster;
    CALVE_TRY(pin(job->txn, &r->terms, err));
    if (!r->is_planned) {
        CALVE_TRY(calve_roster_plan(r, change, work, err));
        CALVE_TRY(calve_roster_advance(r, err));
    }
    return r->due.count || !d->may_commit ? wait_for_tasks(d, err) : gather(r, job, change, work, err);
}

static calve_status plan_screening(calve_division *self, const char *name, const calve_snapshot *since,
                                   calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    if (d->may_commit || calve_map_find(&d->screened, calve_bytes_of(name))) return CALVE_OK;
    calve_table *table;
    CALVE_TRY(open_read(&table, &d->arena, &d->roster.terms, name, err));
    CALVE_TRY(calve_map_put(&d->screened, calve_bytes_of(name), table, err));
    CALVE_TRY(calve_roster_plan_screening(&d->roster, table, since, err));
    return calve_roster_advance(&d->roster, err);
}

static calve_status screened(calve_clearance *cleared, calve_division *self, const calve_metadata *metadata,
                             calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    if (!d->may_commit) return wait_for_tasks(d, err);
    for (size_t i = 0; i < d->roster.tasks.count; i++) {
        const calve_planned_task *task = d->roster.tasks.items[i];
        if (!task->receipt || strcmp(task->metadata->path, metadata->path) != 0) continue;
        size_t first = (size_t)(task->read - task->metadata->snapshots);
        CALVE_TRY(calve_screen_read(cleared + first, task->commit_count, task->receipt->extra, err));
    }
    return CALVE_OK;
}

static calve_status attempt(calve_outcome *out, calve_driver *d, calve_work_fn work, void *context,
                            calve_error *err) {
    calve_session *session = &d->roster.terms.session;
    *out = (calve_outcome){.snapshot_id = CALVE_NO_SNAPSHOT,
                           .dry_run = session->dry_run,
                           .verified = session->verify != CALVE_VERIFY_OFF && !session->dry_run};
    calve_job job = {session, NULL, "main", out};
    CALVE_TRY(calve_txn_begin(&job.txn, d->table, session->verify, err));
    job.txn->is_stale = job.txn->is_patient = true;
    calve_status st;
    CALVE_CHECK(work(&job, context, err));
    if (!d->may_commit) CALVE_CHECK(wait_for_tasks(d, err));
    if (session->dry_run) goto done;
    job.txn->approve = calve_enforce_rules;
    job.txn->approver = session;
    d->publishing = job.txn;
    st = calve_txn_commit(job.txn, err);
    d->publishing = NULL;
    out->committed = st == CALVE_OK;
    d->may_have_landed = st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN;
done:
    if (st == CALVE_CONFLICT && job.txn->pinned) {
        calve_roster_drop_all(&d->roster);
        d->roster.terms.reads.count = 0;
    }
    calve_txn_free(job.txn);
    return st;
}

static calve_status change_table(calve_outcome *out, calve_division *self, const char *name,
                                 calve_work_fn work, void *context, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    if (!d->table) CALVE_TRY(calve_terms_open(&d->table, &d->arena, &d->roster.terms, name, NULL, err));
    for (;;) {
        calve_status st = attempt(out, d, work, context, err);
        if (st != CALVE_CONFLICT) return st;
        d->roster.is_planned = false;
        st = calve_backoff_wait(&d->backoff, &d->table->view, err);
        if (st == CALVE_CONFLICT)
            calve_error_append(err, "; gave up after %s, with nothing committed",
                               CALVE_COUNT_TEXT(d->backoff.attempts, "attempt"));
        CALVE_TRY(st);
        CALVE_TRY(calve_table_reload(d->table, err));
    }
}

calve_status calve_driver_init(calve_driver *d, const calve_session *like, calve_bytes request,
                               calve_share_limits limits, size_t piece_count, calve_error *err) {
    static const calve_division_ops ops = {read_table, change_table, delegate, plan_screening, screened};
    *d = (calve_driver){{&ops}, .roster = {.limits = limits, .piece_count = piece_count}};
    if (like->in_transaction || like->is_aborted)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "tasks cannot run inside a transaction, whose changes they would not see");
    if (like->relocate) return calve_error_set(err, CALVE_UNSUPPORTED, "tasks cannot read a relocated table");
    CALVE_TRY(calve_terms_init(&d->roster.terms, like, request, err));
    d->roster.terms.session.division = &d->base;
    return CALVE_OK;
}

void calve_driver_end(calve_driver *d) {
    if (d->table && !d->screened.entries.count) calve_sweep(&d->roster, &d->table->view, d->may_have_landed);
    calve_roster_free(&d->roster);
    calve_map_free(&d->screened);
    calve_arena_free(&d->arena);
    *d = (calve_driver){0};
}
