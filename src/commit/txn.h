/* txn.h: the one way to commit. Steps are staged on a private version of a table, then published at once.
 *
 * T1. A change is verified before it is staged.
 * T2. Every file that a version names is durable before the catalog hears of it.
 * T3. After a lost swap each step is validated against the new head, and staged again there.
 * T4. Its files are deleted if it certainly did not commit, and never while that is unknown. */
#ifndef CALVE_COMMIT_TXN_H
#define CALVE_COMMIT_TXN_H

#include "catalog/backoff.h"
#include "catalog/table.h"
#include "verify/verify.h"

typedef struct calve_txn {
    calve_table *table; /* borrowed */
    calve_view view;    /* the table with the steps so far */
    calve_arena arena;  /* for whatever a step must keep until the end */
    calve_verify_level verify;
    bool pinned;     /* its steps depend on all that it read, so any concurrent commit is a conflict */
    bool is_patient; /* its work was long, so a lost swap is tried again sooner and more often */
    /* Optional: may refuse the version that is about to be published. It runs again after each rebase. */
    calve_status (*approve)(struct calve_txn *txn, void *approver, calve_error *err);
    void *approver;
    bool is_stale;           /* its version of the table was loaded long ago */
    const char *file_prefix; /* opens the names of its data and delete files, unless NULL */
    struct calve_txn_state *state;
} calve_txn;

CALVE_MUST_USE calve_status calve_txn_begin(calve_txn **out, calve_table *table, calve_verify_level verify,
                                            calve_error *err);
void calve_txn_free(calve_txn *txn);

/* Creates a file that the transaction will make durable, or remove. Threads may call it at once. */
CALVE_MUST_USE calve_status calve_txn_create_file(calve_sink **out, calve_txn *txn, const char *path,
                                                  calve_error *err);

/* Stages a snapshot. It takes `change`, even on failure. What its expressions point to must last as long as
 * the transaction: build them in `txn->arena`. */
CALVE_MUST_USE calve_status calve_txn_stage(const calve_snapshot **out, calve_txn *txn, calve_change *change,
                                            calve_error *err);

/* Takes an empty change, even on failure. Later steps may count on its having found no row, so it is
 * validated with them. */
CALVE_MUST_USE calve_status calve_txn_rely_on(calve_txn *txn, calve_change *change, calve_error *err);

/* Gives `st`, and after a failed verification adds to the message that nothing was published. */
CALVE_MUST_USE calve_status calve_not_published(calve_status st, calve_error *err);

/* For a task, which commits nothing: makes the files of `change` durable, and leaves them to whoever does. */
CALVE_MUST_USE calve_status calve_txn_hand_over(calve_txn *txn, const calve_change *change, calve_error *err);

/* Stages a change to the metadata alone. `alter` appends to `updates`, and runs again on each new base, so
 * `context` must last as long as the transaction. */
typedef calve_status (*calve_alter_fn)(json_t *updates, const calve_metadata *base, void *context,
                                       calve_error *err);
CALVE_MUST_USE calve_status calve_txn_alter(calve_txn *txn, calve_alter_fn alter, void *context,
                                            calve_error *err);

/* Whether a commit would leave the catalog as it is. */
bool calve_txn_is_empty(const calve_txn *txn);

/* Publishes the steps, retrying a lost swap under commit.retry.*. CALVE_CONFLICT if that runs out, or if a
 * step is no longer valid. */
CALVE_MUST_USE calve_status calve_txn_commit(calve_txn *txn, calve_error *err);

#endif
