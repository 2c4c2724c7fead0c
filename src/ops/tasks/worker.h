/* worker.h: one attempt at one task, in any process. It commits nothing. */
#ifndef CALVE_OPS_TASKS_WORKER_H
#define CALVE_OPS_TASKS_WORKER_H

#include "ops/tasks/route.h"

/* Runs the statement or command that the driver was given, in this session. */
typedef calve_status (*calve_request_fn)(void *context, calve_session *session, calve_bytes request,
                                         calve_error *err);

/* Leaves the result in `out`, with its files durable. After a failure it has removed them, if it could. */
CALVE_MUST_USE calve_status calve_worker_run(calve_packer *out, const calve_session *like, calve_bytes task,
                                             const calve_post *post, calve_request_fn run, void *context,
                                             calve_error *err);

#endif
