/* signals.h: signals belong to the host program, so Calve's threads take none and its sockets raise none. */
#ifndef CALVE_BASE_SIGNALS_H
#define CALVE_BASE_SIGNALS_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked. False if the system refuses. */
bool calve_thread_start(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Between these two, a write by this thread to a closed socket fails without raising SIGPIPE. */
typedef struct calve_sigpipe_guard {
    bool was_blocked, was_pending;
} calve_sigpipe_guard;
calve_sigpipe_guard calve_sigpipe_block(void);
void calve_sigpipe_restore(calve_sigpipe_guard guard);

#endif
