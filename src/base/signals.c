/* signals.c: only the calling thread's mask is changed, and never a handler. */
#include "base/signals.h"

#include <signal.h>
#include <time.h>

enum { STACK_BYTES = 8 << 20 };

bool calve_thread_start(pthread_t *out, void *(*run)(void *argument), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(out, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static sigset_t only_sigpipe(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

static bool is_sigpipe_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
}

calve_sigpipe_guard calve_sigpipe_block(void) {
    sigset_t set = only_sigpipe(), before;
    pthread_sigmask(SIG_BLOCK, &set, &before);
    return (calve_sigpipe_guard){sigismember(&before, SIGPIPE) == 1, is_sigpipe_pending()};
}

void calve_sigpipe_restore(calve_sigpipe_guard guard) {
    sigset_t set = only_sigpipe();
    /* One that was pending already is the host's own. */
    if (!guard.was_pending && is_sigpipe_pending()) sigtimedwait(&set, NULL, &(struct timespec){0});
    if (!guard.was_blocked) pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
