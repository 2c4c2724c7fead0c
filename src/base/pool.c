/* pool.c: a list of open loops under one lock.
 *
 * A thread that waits for its loop helps only with that loop and those nested in it. So it never picks up
 * unrelated work while holding its caller's locks or scratch space, and still does not idle while the last
 * task of its loop has columns to share. */
#include "base/pool.h"

#include <sched.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/signals.h"

enum { MAX_THREADS = 256 };

typedef struct loop {
    struct loop *next;
    const struct loop *parent;
    calve_task_fn task;
    void *context;
    size_t count, started, running, failed_index;
    bool slot_taken[MAX_THREADS];
    calve_status status;
    calve_error *err;
} loop;

struct calve_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    loop *loops; /* oldest first */
    unsigned slots, worker_count;
    bool launched, stopping;
    pthread_t workers[MAX_THREADS];
};

static _Thread_local const loop *enclosing;

static bool is_within(const loop *inner, const loop *outer) {
    while (inner && inner != outer) inner = inner->parent;
    return inner == outer;
}

/* Runs one task of a loop within `scope`, or of any loop for NULL. Called and returns with the lock held. */
static bool run_one(calve_pool *pool, const loop *scope) {
    loop *job = pool->loops;
    while (job && (job->started == job->count || job->running == pool->slots || !is_within(job, scope)))
        job = job->next;
    if (!job) return false;
    size_t index = job->started++;
    unsigned slot = 0;
    while (job->slot_taken[slot]) slot++;
    job->slot_taken[slot] = true;
    job->running++;
    pthread_mutex_unlock(&pool->lock);

    calve_error err;
    const loop *outer = enclosing;
    enclosing = job;
    calve_status status = job->task(job->context, index, slot, &err);
    enclosing = outer;

    pthread_mutex_lock(&pool->lock);
    if (status != CALVE_OK && (job->status == CALVE_OK || index < job->failed_index)) {
        job->status = calve_error_set(job->err, status, "%s", err.message);
        job->failed_index = index;
        job->started = job->count;
    }
    job->slot_taken[slot] = false;
    if (--job->running == 0 && job->started == job->count) pthread_cond_broadcast(&pool->changed);
    return true;
}

static void *work(void *argument) {
    calve_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping)
        if (!run_one(pool, NULL)) pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* If a thread cannot start, the others do its share. */
static void launch(calve_pool *pool) {
    while (pool->worker_count + 1 < pool->slots &&
           calve_thread_start(&pool->workers[pool->worker_count], work, pool))
        pool->worker_count++;
    pool->launched = true;
}

static unsigned usable_cores(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (unsigned)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (unsigned)online : 1;
}

calve_status calve_pool_new(calve_pool **out, unsigned threads, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_pool, 1), err));
    if (!threads) threads = usable_cores();
    (*out)->slots = CALVE_MIN(threads, (unsigned)MAX_THREADS);
    pthread_mutex_init(&(*out)->lock, NULL);
    pthread_cond_init(&(*out)->changed, NULL);
    return CALVE_OK;
}

void calve_pool_free(calve_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    calve_free(pool);
}

unsigned calve_pool_slots(const calve_pool *pool) {
    return pool ? pool->slots : 1;
}

calve_status calve_pool_run(calve_pool *pool, size_t count, calve_task_fn task, void *context,
                            calve_error *err) {
    if (count <= 1 || calve_pool_slots(pool) == 1) {
        for (size_t i = 0; i < count; i++) CALVE_TRY(task(context, i, 0, err));
        return CALVE_OK;
    }
    loop job = {.parent = enclosing, .task = task, .context = context, .count = count, .err = err};
    pthread_mutex_lock(&pool->lock);
    if (!pool->launched) launch(pool);
    loop **link = &pool->loops;
    while (*link) link = &(*link)->next;
    *link = &job;
    pthread_cond_broadcast(&pool->changed);
    while (job.started < job.count || job.running)
        if (!run_one(pool, &job)) pthread_cond_wait(&pool->changed, &pool->lock);
    for (link = &pool->loops; *link != &job;) link = &(*link)->next;
    *link = job.next;
    pthread_mutex_unlock(&pool->lock);
    return job.status;
}
