/* errand.c: see errand.h. */
#include "base/errand.h"

#include <time.h>

#include "base/signals.h"

enum { NS_PER_SECOND = 1000000000 };

void calve_errand_release(calve_errand *errand) {
    if (--errand->holders) return;
    pthread_cond_destroy(&errand->finished);
    pthread_mutex_destroy(&errand->lock);
    errand->free(errand);
}

static void *work(void *argument) {
    calve_errand *errand = argument;
    errand->run(errand);
    pthread_mutex_lock(&errand->lock);
    errand->is_finished = true;
    pthread_cond_signal(&errand->finished);
    pthread_mutex_unlock(&errand->lock);
    calve_errand_release(errand);
    return NULL;
}

static bool finishes_within_a_nap(calve_errand *errand) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long nanoseconds = end.tv_nsec + CALVE_NAP_MS * 1000000L;
    end = (struct timespec){end.tv_sec + nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND};
    pthread_mutex_lock(&errand->lock);
    if (!errand->is_finished) pthread_cond_timedwait(&errand->finished, &errand->lock, &end);
    bool is_finished = errand->is_finished;
    pthread_mutex_unlock(&errand->lock);
    return is_finished;
}

calve_status calve_errand_run(calve_errand *errand, const calve_env *env, calve_error *err) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&errand->finished, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&errand->lock, NULL);
    errand->holders = 2;

    pthread_t thread;
    if (!calve_thread_start(&thread, work, errand)) {
        work(errand);
        return CALVE_OK;
    }
    while (!finishes_within_a_nap(errand)) {
        if (!env->cancelled) continue;
        pthread_detach(thread);
        return calve_error_set(err, CALVE_CANCELLED, "cancelled");
    }
    pthread_join(thread, NULL);
    return CALVE_OK;
}
