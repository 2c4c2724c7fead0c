/* driver.c: see driver.h. */
#include "ops/tasks/driver.h"

#include "ops/identity.h"
#include "ops/tasks/errands.h"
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
                               (*out)->read_only ? "" : calve_table_identity(kept, *out)};
    if (!read.table || !read.path || !read.identity) return calve_error_nomem(err);
    return CALVE_VEC_PUSH(&terms->reads, read, err);
}

static calve_status read_table(calve_view *out, calve_arena *arena, calve_division *self, const char *name,
                               calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    calve_table *table;
    CALVE_TRY(open_read(&table, arena, &d->roster.terms, name, err));
    *out = table->view;
    return CALVE_OK;
}

static calve_status open_target(calve_table **out, calve_division *self, const char *name, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    if (!d->table) CALVE_TRY(calve_terms_open(&d->table, &d->arena, &d->roster.terms, name, NULL, err));
    d->subqueries_before = d->subqueries;
    *out = d->table;
    return CALVE_OK;
}

static calve_status begin(calve_division *self, calve_txn *txn, calve_error *err) {
    (void)err;
    calve_driver *d = (calve_driver *)self;
    calve_roster *r = &d->roster;
    txn->is_stale = txn->is_patient = true;
    d->subqueries = d->subqueries_before;
    /* A commit that stopped for an errand may have moved on to a later version. */
    r->is_planned = r->is_planned && strcmp(r->metadata->path, txn->view.metadata->path) == 0;
    return CALVE_OK;
}

/* A statement that reads its own target depends on all of it. */
static calve_status pin(calve_driver *d, calve_txn *txn, calve_error *err) {
    const calve_terms *terms = &d->roster.terms;
    const char *target = calve_table_identity(&txn->arena, txn->table);
    CALVE_TRY(calve_allocated(target, err));
    for (size_t i = 0; i < terms->reads.count; i++) {
        if (strcmp(terms->reads.items[i].identity, target) != 0) continue;
        txn->pinned = d->reads_target = true;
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

static calve_status wait_if_due(calve_driver *d, calve_error *err) {
    CALVE_TRY(calve_roster_advance(&d->roster, err));
    return d->roster.due.count ? wait_for_tasks(d, err) : CALVE_OK;
}

/* Planning changes nothing, even if there turns out to be no task. */
static calve_status await(calve_division *self, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    CALVE_TRY(wait_if_due(d, err));
    return d->may_commit ? CALVE_OK : wait_for_tasks(d, err);
}

static calve_status delegate(calve_division *self, calve_job *job, calve_change *change, calve_workload *work,
                             calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    CALVE_TRY(pin(d, job->txn, err));
    if (!d->roster.is_planned) CALVE_TRY(calve_roster_plan(&d->roster, change, work, err));
    CALVE_TRY(await(self, err));
    return gather(&d->roster, job, change, work, err);
}

static calve_status before_commit(calve_division *self, calve_job *job, calve_error *err) {
    (void)job;
    return await(self, err);
}

static void after_commit(calve_division *self, calve_status st) {
    calve_driver *d = (calve_driver *)self;
    d->may_have_landed = st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN;
    if (st != CALVE_CONFLICT) return;
    d->roster.is_planned = d->sought_approval = false;
    if (!d->reads_target) return;
    calve_roster_drop_all(&d->roster);
    d->roster.terms.reads.count = 0;
    d->roster.terms.answers.count = d->subqueries_before;
}

static calve_status collect_subquery(calve_column *out, bool *is_sketch, calve_division *self,
                                     calve_rows *rows, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    const calve_terms *terms = &d->roster.terms;
    if (d->subqueries == terms->answers.count) {
        CALVE_TRY(calve_ask_subquery(&d->roster, d->table, err));
        CALVE_TRY(wait_if_due(d, err));
    }
    return calve_recall_subquery(out, is_sketch, terms->answers.items[d->subqueries++], rows, err);
}

static calve_status count_dead(int64_t *dead, calve_division *self, const calve_change *change,
                               const calve_entries *files, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    CALVE_TRY(calve_ask_dead_rows(dead, &d->roster, d->table, change, files, err));
    return wait_if_due(d, err);
}

/* Having to ask twice means that another commit came meanwhile, which counts against the retries. */
static calve_status try_rules(calve_division *self, const calve_txn *txn, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    bool is_new;
    CALVE_TRY(calve_ask_approval(&is_new, &d->roster, txn, err));
    if (is_new && d->sought_approval)
        return calve_error_set(err, CALVE_CONFLICT,
                               "a concurrent commit changed the table while its rules were tried");
    d->sought_approval = true;
    return wait_if_due(d, err);
}

static calve_status audit_run(calve_audit *out, calve_division *self, const char *name,
                              const calve_view *view, const calve_audit_options *options, calve_error *err) {
    calve_driver *d = (calve_driver *)self;
    *out = (calve_audit){name, *view, *options};
    calve_table *table = calve_map_get(&d->audited, calve_bytes_of(name));
    if (!table) {
        CALVE_TRY(open_read(&table, &d->arena, &d->roster.terms, name, err));
        CALVE_TRY(calve_map_put(&d->audited, calve_bytes_of(name), table, err));
    }
    return calve_ask_audit(out, &d->roster, table, options, err);
}

calve_status calve_driver_init(calve_driver *d, const calve_session *like, calve_bytes request,
                               calve_share_limits limits, size_t piece_count, calve_error *err) {
    static const calve_division_ops ops = {
        read_table,   open_target,      begin,      delegate,  .before_commit = before_commit,
        after_commit, collect_subquery, count_dead, try_rules, audit_run,
        await};
    *d = (calve_driver){{&ops}, .roster = {.limits = limits, .piece_count = piece_count}};
    if (like->in_transaction || like->is_aborted)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "tasks cannot run inside a transaction, whose changes they would not see");
    if (like->relocate) return calve_error_set(err, CALVE_UNSUPPORTED, "tasks cannot read a relocated table");
    CALVE_TRY(calve_terms_init(&d->roster.terms, like, request, err));
    d->roster.terms.session.division = &d->base;
    return CALVE_OK;
}

void calve_driver_rewind(calve_driver *d) {
    d->is_waiting = false;
    d->subqueries = 0;
}

void calve_driver_end(calve_driver *d) {
    if (d->table) calve_sweep(&d->roster, &d->table->view, d->may_have_landed);
    calve_roster_free(&d->roster);
    calve_map_free(&d->audited);
    calve_arena_free(&d->arena);
    *d = (calve_driver){0};
}
