/* blocking.c: see blocking.h. */
#include "base/blocking.h"

#include <time.h>

#include "base/signals.h"

enum { NS_PER_SECOND = 1000000000 };

void calve_blocking_release(calve_blocking *call) {
    if (--call->holders) return;
    pthread_cond_destroy(&call->finished);
    pthread_mutex_destroy(&call->lock);
    call->free(call);
}

static void *work(void *argument) {
    calve_blocking *call = argument;
    call->run(call);
    pthread_mutex_lock(&call->lock);
    call->is_finished = true;
    pthread_cond_signal(&call->finished);
    pthread_mutex_unlock(&call->lock);
    calve_blocking_release(call);
    return NULL;
}

static bool finishes_within_a_nap(calve_blocking *call) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long nanoseconds = end.tv_nsec + CALVE_NAP_MS * 1000000L;
    end = (struct timespec){end.tv_sec + nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND};
    pthread_mutex_lock(&call->lock);
    if (!call->is_finished) pthread_cond_timedwait(&call->finished, &call->lock, &end);
    bool is_finished = call->is_finished;
    pthread_mutex_unlock(&call->lock);
    return is_finished;
}

calve_status calve_blocking_run(calve_blocking *call, const calve_env *env, calve_error *err) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&call->finished, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&call->lock, NULL);
    call->holders = 2;

    pthread_t thread;
    if (!calve_thread_start(&thread, work, call)) {
        work(call);
        return CALVE_OK;
    }
    while (!finishes_within_a_nap(call)) {
        if (!env->cancelled) continue;
        pthread_detach(thread);
        return calve_error_set(err, CALVE_CANCELLED, "cancelled");
    }
    pthread_join(thread, NULL);
    return CALVE_OK;
}
