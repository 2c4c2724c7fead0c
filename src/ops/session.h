/* session.h: one user's settings and open transaction, and the way that every change is run. */
#ifndef CALVE_OPS_SESSION_H
#define CALVE_OPS_SESSION_H

#include "commit/txn.h"
#include "ops/report.h"

typedef enum calve_mode {
    CALVE_MODE_OF_TABLE,
    CALVE_COPY_ON_WRITE,
    CALVE_MERGE_ON_READ,
    CALVE_MODE_AUTO
} calve_mode;

typedef struct calve_session {
    calve_env *env;
    calve_catalog *catalog;
    calve_verify_level verify;
    calve_mode mode;
    bool dry_run, relocate;
    bool record_condition; /* in snapshot summaries, literals and all */
    /* Shows a plan and asks whether to go on. NULL means that nobody can be asked, which is a no. */
    bool (*confirm)(void *self, const char *plan);
    void *self;
    /* The SQL layer's calve_sql_condition(), for commands whose options hold SQL. */
    calve_status (*bind_condition)(const calve_expr **out, calve_arena *arena, struct calve_session *session,
                                   const calve_type *schema, const char *text, calve_error *err);

    /* What SQL sets. */
    calve_arena arena;
    const char *space; /* the namespace of bare names, or NULL */
    const struct calve_zone *zone;
    const char *zone_name; /* as it was set, or NULL */
    bool dynamic_overwrite;

    struct calve_division *division; /* set while a statement is divided into tasks */
    int64_t now_ms;                  /* what now() then is for all of them, else 0 */

    bool in_transaction;     /* between BEGIN and COMMIT */
    struct calve_held *held; /* the table that a statement or transaction is changing */
    bool is_aborted;         /* a failure ended the transaction, and the user has not yet said ROLLBACK */
    bool is_working;         /* inside a calve_work_fn */
    calve_map versions_read; /* by the transaction: each table's location to its metadata file */

    struct calve_pipe *pipes; /* copies of the inputs that can be read only once; they live in `arena` */
} calve_session;

/* Rolls back any transaction, and frees the arena. */
void calve_session_end(calve_session *session);

/* Opens a table for reading, for as long as `arena` lasts. The one being changed is seen as its transaction
 * has it, and what that publishes then depends on the table staying as it was. */
CALVE_MUST_USE calve_status calve_session_read(calve_view *out, calve_arena *arena, calve_session *session,
                                               const char *table, calve_error *err);

/* One attempt at a change. `txn->view` is the table to bind against. */
typedef struct calve_job {
    calve_session *session;
    calve_txn *txn;
    const char *branch; /* "main", unless the work sets another before it calls an operation */
    calve_outcome *outcome;
} calve_job;

typedef calve_status (*calve_work_fn)(calve_job *job, void *context, calve_error *err);

/* Runs `work` and publishes what it staged, unless this is a dry run or a transaction is open. When a
 * concurrent change invalidates it, `work` runs again on the new table, under commit.retry.*. A failure
 * inside a transaction rolls all of it back. */
CALVE_MUST_USE calve_status calve_session_change(calve_outcome *out, calve_session *session,
                                                 const char *table, calve_work_fn work, void *context,
                                                 calve_error *err);
/* The same for a new table, which appears with whatever `work` adds, or not at all. `work` may be NULL. */
CALVE_MUST_USE calve_status calve_session_create(calve_outcome *out, calve_session *session,
                                                 const char *table, const calve_table_definition *definition,
                                                 calve_work_fn work, void *context, calve_error *err);

CALVE_MUST_USE calve_status calve_session_begin(calve_session *session, calve_error *err);
CALVE_MUST_USE calve_status calve_session_commit(calve_outcome *out, calve_session *session,
                                                 calve_error *err);
void calve_session_rollback(calve_session *session);
/* Rolls back after a failure. The statements meant for the rest of the transaction must not commit one by
 * one, so changes are refused until the user ends it. */
void calve_session_abort(calve_session *session);

#endif
