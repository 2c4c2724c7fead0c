/* crew.h: threads that wait on the network, so that the pool's threads, one for each core, need not. */
#ifndef CALVE_STORAGE_HTTP_CREW_H
#define CALVE_STORAGE_HTTP_CREW_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/error.h"

typedef struct calve_crew calve_crew;

/* The first member of its owner's struct, which must last until calve_job_wait() or calve_job_stop() returns.
 */
typedef struct calve_job {
    void (*run)(struct calve_job *job);
    atomic_bool unwanted;
    enum { CALVE_JOB_IDLE, CALVE_JOB_QUEUED, CALVE_JOB_RUNNING } state; /* under the crew's lock */
    TAILQ_ENTRY(calve_job) queue;
} calve_job;

/* Threads start as jobs need them. */
CALVE_MUST_USE calve_status calve_crew_new(calve_crew **out, calve_error *err);
void calve_crew_free(calve_crew *crew); /* when it has no job */

void calve_job_start(calve_crew *crew, calve_job *job);
/* Returns when the job has run, running it here if no thread has begun it. Several threads may wait. */
void calve_job_wait(calve_crew *crew, calve_job *job);
/* The same, having asked it to give up. */
void calve_job_stop(calve_crew *crew, calve_job *job);
bool calve_job_is_idle(calve_crew *crew, const calve_job *job);

#endif
