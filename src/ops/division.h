/* division.h: the three steps of every change, and the seam by which the second moves to other processes.
 *
 *     plan     the operation binds its statement, and describes its work as a calve_workload
 *     run      calve_job_run() gives it the files, and calve_job_stage() verifies what it made of them
 *     commit   the session validates and publishes that, and after a conflict starts again
 *
 * A local change is one task, which has all the files and spreads them over the thread pool. A driver and its
 * tasks take the same steps through the same operation, and a division supplies only what differs for each.
 * tasks/ has those two. */
#ifndef CALVE_OPS_DIVISION_H
#define CALVE_OPS_DIVISION_H

#include "ops/session.h"
#include "scan/plan.h"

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

/* The files to work on, and what to do with any share of them. */
typedef struct calve_workload {
    const calve_expr *condition; /* those that may meet it, unless `files` lists them */
    calve_entries *files;
    const calve_unit *units; /* cover the first of `files` */
    size_t unit_count;
    calve_status (*run)(void *context, calve_plan *share, calve_error *err);
    void *context;
    const calve_divided_merge *merge; /* in place of `run`: its files depend on its source */
    int64_t files_spliced;            /* set from the tasks' results */
} calve_workload;

typedef struct calve_division calve_division;
struct calve_audit;
struct calve_audit_options;

/* Where a slot is NULL, the process does as a local run does. The driver's slots that need tasks fail while
 * those have yet to run, which unwinds the statement. A task unwinds likewise once it has its result. */
typedef struct calve_division_ops {
    /* Planning: which version of each table is read, and which is changed. The last is borrowed. */
    calve_status (*read)(calve_view *out, calve_arena *arena, calve_division *self, const char *table,
                         calve_error *err);
    calve_status (*open)(calve_table **out, calve_division *self, const char *table, calve_error *err);
    calve_status (*begin)(calve_division *self, calve_txn *txn, calve_error *err);

    /* Running. The driver's adds all that the tasks did to `change`. A task's takes it, even on failure. */
    calve_status (*delegate)(calve_division *self, calve_job *job, calve_change *change, calve_workload *work,
                             calve_error *err);
    calve_status (*hand_over)(calve_division *self, calve_job *job, calve_change *change, calve_error *err);
    /* A task's. Replaces a MERGE's source by the rows to join here, and says whether to insert.
     */
    calve_status (*take_source)(calve_division *self, calve_divided_merge *merge, calve_error *err);
    /* Which of the next so many of those rows found a match. */
    calve_status (*note_matches)(calve_division *self, const calve_bitset *matched, calve_error *err);

    /* Committing: the first may stop it, and the second hears how an attempt ended. */
    calve_status (*before_commit)(calve_division *self, calve_job *job, calve_error *err);
    void (*after_commit)(calve_division *self, calve_status st);

    /* Errands: the rows that an operation reads in order to plan or to approve, and which a driver has tasks
     * read. Each stands for the function that it names. */
    calve_status (*collect_subquery)(calve_column *out, bool *is_sketch, calve_division *self,
                                     calve_rows *rows, calve_error *err);
    calve_status (*count_dead)(int64_t *dead, calve_division *self, const calve_change *change,
                               const calve_entries *files, calve_error *err);
    calve_status (*try_rules)(calve_division *self, const calve_txn *txn, calve_error *err);
    /* This one does not unwind, so that all tables are audited at once. Its result is void until `await`. */
    calve_status (*audit_run)(struct calve_audit *out, calve_division *self, const char *table,
                              const calve_view *view, const struct calve_audit_options *options,
                              calve_error *err);
    calve_status (*await)(calve_division *self, calve_error *err);
} calve_division_ops;

/* The first member of each side's own struct. */
struct calve_division {
    const calve_division_ops *ops;
    calve_backoff backoff;   /* which outlasts the driver's waits */
    const calve_unit *units; /* a task's, which cover the first of its files */
    size_t unit_count;
};

/* Never NULL. */
const calve_division_ops *calve_division_of(const calve_session *session);

static inline bool calve_job_delegates(const calve_job *job) {
    return calve_division_of(job->session)->delegate != NULL;
}

static inline bool calve_job_is_task(const calve_job *job) {
    return calve_division_of(job->session)->hand_over != NULL;
}

/* Leaves in `change` what `work` does to its files, whoever runs it. */
CALVE_MUST_USE calve_status calve_job_run(calve_job *job, calve_change *change, calve_workload *work,
                                          calve_error *err);
/* calve_txn_stage(), except in a task, which ends here. */
CALVE_MUST_USE calve_status calve_job_stage(const calve_snapshot **out, calve_job *job, calve_change *change,
                                            calve_error *err);

/* Initialises `out` with a subquery's rows. If `*is_sketch` is true on entry, a driver may be given a sketch
 * of many: the rows where the first column is lowest and highest, and then one where it is NULL, if any is.
 */
CALVE_MUST_USE calve_status calve_collect_subquery(calve_column *out, bool *is_sketch, calve_session *session,
                                                   calve_rows *rows, calve_error *err);

#endif
