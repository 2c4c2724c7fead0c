/* blocking.h: a library's call that blocks and cannot be interrupted. It runs on a thread of its own, so that
 * a caller who is cancelled can leave it behind. */
#ifndef CALVE_BASE_BLOCKING_H
#define CALVE_BASE_BLOCKING_H

#include <pthread.h>

#include "base/env.h"

/* The first member of a struct that borrows nothing, since it may outlast its caller. Set the two functions,
 * and zero the rest. */
typedef struct calve_blocking {
    void (*run)(struct calve_blocking *call);
    void (*free)(struct calve_blocking *call);
    atomic_int holders;
    pthread_mutex_t lock;
    pthread_cond_t finished;
    bool is_finished;
} calve_blocking;

/* Runs it and waits. After CALVE_CANCELLED it may still be running, so the caller may only release it. */
CALVE_MUST_USE calve_status calve_blocking_run(calve_blocking *call, const calve_env *env, calve_error *err);
/* Follows calve_blocking_run(), whatever that gave. `free` is called once `run` has returned too. */
void calve_blocking_release(calve_blocking *call);

#endif
