/* crew.c: one queue under one lock. Since a waiter runs a job that is still queued, no job depends on a
 * thread having started. */
#include "storage/http/crew.h"

#include "base/mem.h"
#include "base/signals.h"

enum { MAX_THREADS = 24 };

struct calve_crew {
    pthread_mutex_t lock;
    pthread_cond_t queued, finished;
    TAILQ_HEAD(, calve_job) jobs;
    size_t job_count, idle_count, thread_count;
    bool stopping;
    pthread_t threads[MAX_THREADS];
};

/* Called and returns with the lock held. */
static void run_queued(calve_crew *crew, calve_job *job) {
    TAILQ_REMOVE(&crew->jobs, job, queue);
    crew->job_count--;
    job->state = CALVE_JOB_RUNNING;
    pthread_mutex_unlock(&crew->lock);
    job->run(job);
    pthread_mutex_lock(&crew->lock);
    job->state = CALVE_JOB_IDLE;
    pthread_cond_broadcast(&crew->finished);
}

static void *work(void *argument) {
    calve_crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping) {
        if (!crew->job_count) {
            pthread_cond_wait(&crew->queued, &crew->lock);
            continue;
        }
        crew->idle_count--;
        run_queued(crew, TAILQ_FIRST(&crew->jobs));
        crew->idle_count++;
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void hire(calve_crew *crew) {
    if (!calve_thread_start(&crew->threads[crew->thread_count], work, crew)) return;
    crew->thread_count++;
    crew->idle_count++;
}

calve_status calve_crew_new(calve_crew **out, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_crew, 1), err));
    **out = (calve_crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&(*out)->jobs);
    return CALVE_OK;
}

void calve_crew_free(calve_crew *crew) {
    if (!crew) return;
    pthread_mutex_lock(&crew->lock);
    assert(!crew->job_count);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->queued);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++) pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->queued);
    pthread_cond_destroy(&crew->finished);
    pthread_mutex_destroy(&crew->lock);
    calve_free(crew);
}

void calve_job_start(calve_crew *crew, calve_job *job) {
    pthread_mutex_lock(&crew->lock);
    job->state = CALVE_JOB_QUEUED;
    TAILQ_INSERT_TAIL(&crew->jobs, job, queue);
    if (++crew->job_count > crew->idle_count && crew->thread_count < MAX_THREADS) hire(crew);
    pthread_cond_signal(&crew->queued);
    pthread_mutex_unlock(&crew->lock);
}

void calve_job_wait(calve_crew *crew, calve_job *job) {
    pthread_mutex_lock(&crew->lock);
    if (job->state == CALVE_JOB_QUEUED) run_queued(crew, job);
    while (job->state != CALVE_JOB_IDLE) pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

void calve_job_stop(calve_crew *crew, calve_job *job) {
    job->unwanted = true;
    calve_job_wait(crew, job);
}

bool calve_job_is_idle(calve_crew *crew, const calve_job *job) {
    pthread_mutex_lock(&crew->lock);
    bool is_idle = job->state == CALVE_JOB_IDLE;
    pthread_mutex_unlock(&crew->lock);
    return is_idle;
}
