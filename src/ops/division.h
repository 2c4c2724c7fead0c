/* division.h: the seam by which an operation's work on files moves to other processes.
 *
 * Driver and tasks all run the same statement through the same operation. The driver stops where the files
 * are chosen, and delegates. A task sees a snapshot of only its share of them, and hands over the change that
 * it would otherwise stage. With no division, the operation does it all. tasks/ implements both sides. */
#ifndef CALVE_OPS_DIVISION_H
#define CALVE_OPS_DIVISION_H

#include "ops/session.h"

/* So many files in a row that one task must have together, and their live bytes. */
typedef struct calve_unit {
    size_t count;
    int64_t bytes;
} calve_unit;

typedef struct calve_divided_merge {
    const struct calve_join_terms *terms;
    const calve_expr_builder *builder;
    calve_rows *source;
    bool inserts, has_by_source;
} calve_divided_merge;

/* The files to work on. */
typedef struct calve_workload {
    const calve_expr *condition; /* those that may meet it, unless `files` lists them */
    const calve_entries *files;
    const calve_unit *units; /* cover the first of `files` */
    size_t unit_count;
    const calve_divided_merge *merge; /* or NULL */
    int64_t files_spliced;            /* set from the tasks' results */
} calve_workload;

typedef struct calve_division calve_division;
struct calve_clearance;

typedef struct calve_division_ops {
    /* In place of calve_session_read() and calve_session_change(). */
    calve_status (*read)(calve_view *out, calve_arena *arena, calve_division *self, const char *table,
                         calve_error *err);
    calve_status (*change)(calve_outcome *out, calve_division *self, const char *table, calve_work_fn work,
                           void *context, calve_error *err);

    /* The driver's. It adds all that the tasks did to `change`, or fails to unwind the operation while they
     * have yet to run. */
    calve_status (*delegate)(calve_division *self, calve_job *job, calve_change *change, calve_workload *work,
                             calve_error *err);

    /* The driver's, for an audit. The first has tasks read the table's commits after `since`, which may be
     * NULL, unless that is planned already. The second gives their verdict on each snapshot, or unwinds
     * likewise. */
    calve_status (*plan_screening)(calve_division *self, const char *table, const calve_snapshot *since,
                                   calve_error *err);
    calve_status (*screened)(struct calve_clearance *cleared, calve_division *self,
                             const calve_metadata *metadata, calve_error *err);

    /* A task's. The first takes `change`, even on failure. */
    calve_status (*hand_over)(calve_division *self, calve_change *change, calve_error *err);
    /* Replaces a MERGE's source by the rows to join here, or by NULL, and says whether to insert. */
    calve_status (*take_source)(calve_division *self, calve_divided_merge *merge, calve_error *err);
    /* Which of the next so many of those rows found a match. */
    calve_status (*note_matches)(calve_division *self, const calve_bitset *matched, calve_error *err);
} calve_division_ops;

/* The first member of each side's own struct. */
struct calve_division {
    const calve_division_ops *ops;
    const calve_unit *units; /* a task's, which cover the first of its files */
    size_t unit_count;
};

static inline bool calve_job_delegates(const calve_job *job) {
    return job->session->division && job->session->division->ops->delegate;
}

static inline bool calve_job_is_task(const calve_job *job) {
    return job->session->division && job->session->division->ops->hand_over;
}

CALVE_MUST_USE static inline calve_status calve_job_delegate(calve_job *job, calve_change *change,
                                                             calve_workload *work, calve_error *err) {
    return job->session->division->ops->delegate(job->session->division, job, change, work, err);
}

/* calve_txn_stage(), except in a task, where `*out` is NULL. */
CALVE_MUST_USE static inline calve_status calve_job_stage(const calve_snapshot **out, calve_job *job,
                                                          calve_change *change, calve_error *err) {
    calve_division *division = job->session->division;
    *out = NULL;
    if (calve_job_is_task(job)) return division->ops->hand_over(division, change, err);
    return calve_txn_stage(out, job->txn, change, err);
}

#endif
