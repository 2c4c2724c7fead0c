/* session.c: runs a change inside a transaction of its own, or inside the one that BEGIN opened. */
#include "ops/session.h"

#include "ops/check/enforce.h"
#include "ops/division.h"
#include "ops/identity.h"

typedef struct calve_held {
    calve_table *table;
    calve_txn *txn;
    calve_outcome total;
    bool is_borrowed;  /* the table is a division's */
    atomic_uint users; /* the session, and each query of an open transaction whose rows are still wanted */
} held;

static const calve_outcome NOTHING = {.snapshot_id = CALVE_NO_SNAPSHOT};

static void release(void *object) {
    held *h = object;
    if (!h || --h->users) return;
    calve_txn_free(h->txn);
    if (!h->is_borrowed) calve_table_close(h->table);
    calve_free(h);
}

void calve_session_rollback(calve_session *session) {
    release(session->held);
    session->held = NULL;
    calve_map_free(&session->versions_read);
    session->in_transaction = session->is_aborted = false;
}

void calve_session_abort(calve_session *session) {
    bool is_aborted = session->in_transaction || session->is_aborted;
    calve_session_rollback(session);
    session->is_aborted = is_aborted;
}

static calve_status check_not_aborted(const calve_session *session, calve_error *err) {
    if (!session->is_aborted) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID,
                           "a failure rolled the transaction back: say ROLLBACK before changing anything");
}

void calve_session_end(calve_session *session) {
    calve_session_rollback(session);
    calve_arena_free(&session->arena);
}

static calve_status begin_attempt(calve_session *session, calve_error *err) {
    held *h = session->held;
    const calve_division_ops *ops = calve_division_of(session);
    CALVE_TRY(calve_txn_begin(&h->txn, h->table, session->verify, err));
    return ops->begin ? ops->begin(session->division, h->txn, err) : CALVE_OK;
}

/* It takes `table`, even on failure, unless a division opened it. */
static calve_status hold(calve_session *session, calve_table *table, calve_error *err) {
    bool is_borrowed = session->division != NULL;
    if (!(session->held = CALVE_NEW(held, 1))) {
        if (!is_borrowed) calve_table_close(table);
        return calve_error_nomem(err);
    }
    *session->held = (held){table, .total = NOTHING, .is_borrowed = is_borrowed, .users = 1};
    session->held->total.verified = session->verify != CALVE_VERIFY_OFF;
    return begin_attempt(session, err);
}

static bool is_held_by_name(const calve_session *session, const char *name) {
    return session->held && strcmp(session->held->table->name, name) == 0;
}

/* A transaction may ASSERT something of a table before it changes it. The change then depends on that
 * version. */
static calve_status note_read(calve_session *session, const calve_table *table, calve_error *err) {
    if (table->read_only) return CALVE_OK;
    const calve_metadata *metadata = table->view.metadata;
    const char *identity = calve_table_identity(&session->versions_read.keys, table);
    calve_map_entry *entry;
    CALVE_TRY(calve_allocated(identity, err));
    CALVE_TRY(calve_map_add(&entry, &session->versions_read, calve_bytes_of(identity), err));
    if (entry->value || !metadata->path) return CALVE_OK;
    return calve_allocated(entry->value = calve_arena_strdup(&session->versions_read.keys, metadata->path),
                           err);
}

static calve_status check_earlier_read(calve_session *session, calve_error *err) {
    const calve_metadata *metadata = session->held->table->view.metadata;
    const char *identity = calve_table_identity(&session->held->txn->arena, session->held->table);
    CALVE_TRY(calve_allocated(identity, err));
    const char *read = calve_map_get(&session->versions_read, calve_bytes_of(identity));
    if (!read) return CALVE_OK;
    session->held->txn->pinned = true;
    if (metadata->path && strcmp(read, metadata->path) == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_CONFLICT,
                           "a concurrent commit changed the table after this transaction read it");
}

static void close_table(void *table) {
    calve_table_close(table);
}

calve_status calve_session_read(calve_view *out, calve_arena *arena, calve_session *session,
                                const char *table, calve_error *err) {
    if (session->division) return session->division->ops->read(out, arena, session->division, table, err);
    if (!is_held_by_name(session, table)) {
        calve_table *opened;
        CALVE_TRY(calve_table_open(&opened, session->env, session->catalog, table, session->relocate, err));
        CALVE_TRY(calve_arena_own(arena, opened, close_table, err));
        *out = opened->view;
        bool is_held = false;
        if (session->held) CALVE_TRY(calve_is_target(&is_held, opened, session->held->table, err));
        if (!is_held) return session->in_transaction ? note_read(session, opened, err) : CALVE_OK;
    }
    session->held->txn->pinned = true;
    *out = session->held->txn->view;
    if (session->is_working) return CALVE_OK;
    session->held->users++;
    return calve_arena_own(arena, session->held, release, err);
}

static void add_outcome(calve_outcome *total, const calve_outcome *part) {
    if (part->snapshot_id != CALVE_NO_SNAPSHOT) total->snapshot_id = part->snapshot_id;
    total->rows_deleted =
        total->rows_deleted < 0 || part->rows_deleted < 0 ? -1 : total->rows_deleted + part->rows_deleted;
    total->rows_updated += part->rows_updated;
    total->rows_inserted += part->rows_inserted;
    total->keys_deleted += part->keys_deleted;
    total->data_files_added += part->data_files_added;
    total->data_files_removed += part->data_files_removed;
    total->delete_files_added += part->delete_files_added;
    total->delete_files_removed += part->delete_files_removed;
    total->bytes_added += part->bytes_added;
    total->bytes_removed += part->bytes_removed;
}

static calve_status run_work(calve_outcome *out, calve_session *session, calve_work_fn work, void *context,
                             calve_error *err) {
    *out = NOTHING;
    out->dry_run = session->dry_run;
    out->verified = session->verify != CALVE_VERIFY_OFF && !session->dry_run;
    calve_job job = {session, session->held->txn, "main", out};
    session->is_working = true;
    calve_status st = work ? work(&job, context, err) : CALVE_OK;
    session->is_working = false;
    const calve_division_ops *ops = calve_division_of(session);
    return st == CALVE_OK && ops->before_commit ? ops->before_commit(session->division, &job, err) : st;
}

static calve_status publish(calve_outcome *out, calve_session *session, calve_error *err) {
    if (session->dry_run) return CALVE_OK;
    session->held->txn->approve = calve_enforce_rules;
    session->held->txn->approver = session;
    bool is_empty = calve_txn_is_empty(session->held->txn);
    CALVE_TRY(calve_txn_commit(session->held->txn, err));
    out->committed = !is_empty;
    return CALVE_OK;
}

static calve_status join_transaction(calve_session *session, const char *name, calve_error *err) {
    if (is_held_by_name(session, name)) return CALVE_OK;
    calve_table *table;
    CALVE_TRY(session->division
                  ? session->division->ops->open(&table, session->division, name, err)
                  : calve_table_open(&table, session->env, session->catalog, name, session->relocate, err));
    if (!session->held) {
        CALVE_TRY(hold(session, table, err));
        return check_earlier_read(session, err);
    }
    bool same;
    calve_status st = calve_is_target(&same, table, session->held->table, err);
    calve_table_close(table);
    CALVE_TRY(st);
    return same ? CALVE_OK
                : calve_error_set(err, CALVE_UNSUPPORTED,
                                  "a transaction changes one table, and this one has changed %s",
                                  session->held->table->name);
}

/* A dry run stages nothing of its rows, but it may stage an ALTER, which must not reach the open transaction.
 */
static calve_status rehearse(calve_outcome *out, calve_session *session, calve_work_fn work, void *context,
                             calve_error *err) {
    calve_txn *real = session->held->txn;
    calve_table copy = *session->held->table;
    copy.view = real->view;
    calve_status st = calve_txn_begin(&session->held->txn, &copy, session->verify, err);
    if (st == CALVE_OK) st = run_work(out, session, work, context, err);
    calve_txn_free(session->held->txn);
    session->held->txn = real;
    return st;
}

static calve_status change_in_transaction(calve_outcome *out, calve_session *session, calve_work_fn work,
                                          void *context, calve_error *err) {
    CALVE_TRY(run_work(out, session, work, context, err));
    add_outcome(&session->held->total, out);
    return CALVE_OK;
}

static calve_status change_alone(calve_outcome *out, calve_session *session, calve_work_fn work,
                                 void *context, calve_error *err) {
    held *h = session->held;
    const calve_division_ops *ops = calve_division_of(session);
    calve_backoff own = {0}, *backoff = session->division ? &session->division->backoff : &own;
    for (;;) {
        calve_status st = run_work(out, session, work, context, err);
        if (st == CALVE_OK) st = publish(out, session, err);
        if (ops->after_commit) ops->after_commit(session->division, st);
        if (st != CALVE_CONFLICT || h->table->is_staged) return st;
        calve_txn_free(h->txn);
        h->txn = NULL;
        st = calve_backoff_wait(backoff, &h->table->view, err);
        if (st == CALVE_CONFLICT)
            calve_error_append(err, "; gave up after %s, with nothing committed",
                               CALVE_COUNT_TEXT(backoff->attempts, "attempt"));
        CALVE_TRY(st);
        CALVE_TRY(calve_table_reload(h->table, err));
        CALVE_TRY(begin_attempt(session, err));
    }
}

static calve_status run_held(calve_status st, calve_outcome *out, calve_session *session, calve_work_fn work,
                             void *context, calve_error *err) {
    if (st == CALVE_OK && !session->in_transaction)
        st = change_alone(out, session, work, context, err);
    else if (st == CALVE_OK)
        st = (session->dry_run ? rehearse : change_in_transaction)(out, session, work, context, err);
    if (st != CALVE_OK || !session->in_transaction) calve_session_abort(session);
    return st;
}

calve_status calve_session_change(calve_outcome *out, calve_session *session, const char *table,
                                  calve_work_fn work, void *context, calve_error *err) {
    *out = NOTHING;
    CALVE_TRY(check_not_aborted(session, err));
    return run_held(join_transaction(session, table, err), out, session, work, context, err);
}

calve_status calve_session_create(calve_outcome *out, calve_session *session, const char *table,
                                  const calve_table_definition *definition, calve_work_fn work, void *context,
                                  calve_error *err) {
    *out = NOTHING;
    CALVE_TRY(check_not_aborted(session, err));
    calve_table *staged;
    calve_table_definition wanted = *definition;
    wanted.is_rehearsal = session->dry_run;
    calve_status st =
        session->in_transaction
            ? calve_error_set(err, CALVE_UNSUPPORTED, "a table cannot be created inside a transaction")
            : calve_table_stage(&staged, session->env, session->catalog, table, &wanted, err);
    if (st == CALVE_OK) st = hold(session, staged, err);
    return run_held(st, out, session, work, context, err);
}

calve_status calve_session_begin(calve_session *session, calve_error *err) {
    if (session->in_transaction) return calve_error_set(err, CALVE_INVALID, "a transaction is already open");
    session->in_transaction = true;
    session->is_aborted = false;
    return CALVE_OK;
}

calve_status calve_session_commit(calve_outcome *out, calve_session *session, calve_error *err) {
    *out = session->held ? session->held->total : NOTHING;
    out->dry_run = session->dry_run;
    if (!session->in_transaction) {
        const char *why =
            session->is_aborted ? "a failure rolled the transaction back" : "no transaction is open";
        session->is_aborted = false;
        return calve_error_set(err, CALVE_INVALID, "%s", why);
    }
    calve_status st = session->held ? publish(out, session, err) : CALVE_OK;
    calve_session_rollback(session);
    return st;
}
