/* division.c: see division.h. */
#include "ops/division.h"

const calve_division_ops *calve_division_of(const calve_session *session) {
    static const calve_division_ops local = {0};
    return session->division ? session->division->ops : &local;
}

calve_status calve_job_run(calve_job *job, calve_change *change, calve_workload *work, calve_error *err) {
    calve_division *division = job->session->division;
    if (calve_job_delegates(job)) return division->ops->delegate(division, job, change, work, err);
    const calve_view *view = &change->view;
    const calve_type *schema = view->metadata->schema->type;
    calve_plan *share;
    CALVE_TRY(work->files ? calve_plan_new(&share, view, change->read, schema, work->files, err)
                          : calve_plan_scan(&share, view, change->read, schema, work->condition, err));
    job->outcome->delete_files_applied += (int64_t)share->delete_count;
    calve_status st = work->run(work->context, share, err);
    calve_plan_free(share);
    return st;
}

calve_status calve_job_stage(const calve_snapshot **out, calve_job *job, calve_change *change,
                             calve_error *err) {
    calve_division *division = job->session->division;
    *out = NULL;
    if (calve_job_is_task(job)) return division->ops->hand_over(division, job, change, err);
    return calve_txn_stage(out, job->txn, change, err);
}

calve_status calve_collect_subquery(calve_column *out, bool *is_sketch, calve_session *session,
                                    calve_rows *rows, calve_error *err) {
    const calve_division_ops *ops = calve_division_of(session);
    if (ops->collect_subquery) return ops->collect_subquery(out, is_sketch, session->division, rows, err);
    *is_sketch = false;
    return calve_rows_collect(out, rows, err);
}
