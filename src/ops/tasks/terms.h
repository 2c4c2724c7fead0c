/* terms.h: what a driver and all its tasks must agree on for one statement to mean one thing. */
#ifndef CALVE_OPS_TASKS_TERMS_H
#define CALVE_OPS_TASKS_TERMS_H

#include "ops/session.h"
#include "ops/tasks/wire.h"

typedef enum calve_task_kind {
    /* In the order of a MERGE's rounds. The first three only send parcels. */
    CALVE_ROUTE_TASK,
    CALVE_KEYS_TASK,
    CALVE_MATCH_TASK,
    CALVE_WORK_TASK,
    CALVE_INSERT_TASK,
    /* The rest are errands, which change nothing. */
    CALVE_SUBQUERY_TASK,
    CALVE_CENSUS_TASK,
    CALVE_APPROVAL_TASK,
    CALVE_SCREEN_TASK,
    CALVE_AUDIT_TASK
} calve_task_kind;

typedef struct calve_version_read {
    const char *table;    /* as the statement names it */
    const char *path;     /* of its metadata file */
    const char *identity; /* empty if it is read-only, and so cannot be the target */
} calve_version_read;

/* Nothing here is a credential: each process opens the catalog by its own configuration. */
typedef struct calve_terms {
    const char *job;     /* a UUID, which opens the name of every file that a task writes */
    calve_bytes request; /* the statement or command, in whatever form the caller chose */
    calve_session session;
    CALVE_VEC(calve_version_read) reads; /* the tables that it reads, beside its target */
    CALVE_VEC(calve_bytes) answers;      /* to its first subqueries, in the order that they are bound */
} calve_terms;

/* Each takes threads and catalog from `like`. The first also takes its settings, and fixes now(). What they
 * copy lives in the session's arena. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_terms_init(calve_terms *terms, const calve_session *like,
                                             calve_bytes request, calve_error *err);
CALVE_MUST_USE calve_status calve_terms_unpack(calve_terms *terms, calve_unpacker *u,
                                               const calve_session *like, calve_error *err);
void calve_terms_pack(calve_packer *p, const calve_terms *terms);
void calve_terms_free(calve_terms *terms);

/* Opens a table as it was in the metadata file `path`, for as long as `arena` lasts. */
CALVE_MUST_USE calve_status calve_terms_open(calve_table **out, calve_arena *arena, calve_terms *terms,
                                             const char *table, const char *path, calve_error *err);
const calve_version_read *calve_terms_find(const calve_terms *terms, const char *table); /* or NULL */

/* An attempt at a task leaves an empty file of this name before it writes anything, so that the driver can
 * tell whether one was lost without listing the table's data. With a NULL `prefix` it appends their folder.
 */
CALVE_MUST_USE calve_status calve_marker_path(calve_buf *path, const calve_metadata *metadata,
                                              const char *prefix, calve_error *err);

#endif
