/* backoff.h: trying again, with the pauses that a table's properties ask for. */
#ifndef CALVE_CATALOG_BACKOFF_H
#define CALVE_CATALOG_BACKOFF_H

#include "table/view.h"

typedef struct calve_backoff {
    int64_t attempts, started_ms;
    bool is_patient; /* changes the defaults only, never what the table sets */
} calve_backoff;

/* Waits before the next attempt at a commit, under commit.retry.*. Gives CALVE_CONFLICT, leaving `err` as it
 * is, if there is none. */
CALVE_MUST_USE calve_status calve_backoff_wait(calve_backoff *backoff, const calve_view *view,
                                               calve_error *err);

/* Looks at a table whose commit went unanswered, and under commit.status-check.* looks again for as long as
 * that fails with CALVE_IO. True if a look succeeded. */
typedef calve_status (*calve_status_check_fn)(void *context, calve_error *err);
bool calve_check_status(const calve_env *env, const calve_props *properties, calve_status_check_fn look,
                        void *context);

#endif
