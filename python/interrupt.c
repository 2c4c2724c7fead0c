/* interrupt.c: lets Ctrl-C stop a consumer, such as pyarrow.table(), that reads a result's stream from C.
 *
 * Python's handler only notes a signal, for a main thread that is now deep in that consumer. So while a batch
 * is being computed, a handler of ours goes first and interrupts the connection. And before a batch, the main
 * thread asks whether one was noted in between. Either way the note stays, and becomes a KeyboardInterrupt.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "calve/calve.h"

/* From Python's stable ABI. */
int PyGILState_Ensure(void);
void PyGILState_Release(int state);
int PyOS_InterruptOccurred(void);
void PyErr_SetInterrupt(void);

CALVE_API bool calve_python_heed_interrupts(struct ArrowArrayStream *stream, calve_connection *db);

/* Asking takes the GIL, which another thread may be slow to give up. */
enum { ASKING_GAP_MS = 50 };

typedef struct heeding {
    struct ArrowArrayStream inner;
    calve_connection *db; /* which `inner` keeps alive */
    pthread_t main_thread;
    int64_t asked_ms;
    bool stopped;
    struct heeding *_Atomic next;
} heeding;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changing what follows */
static heeding *_Atomic waiting;
static struct sigaction displaced;
static atomic_int handlers_running;

static void on_signal(int number, siginfo_t *info, void *context) {
    /* Whoever displaced this handler may call it, and have been displaced by it since. */
    if (handlers_running++ == 0) {
        for (heeding *h = waiting; h; h = h->next) calve_interrupt(h->db);
        if (displaced.sa_flags & SA_SIGINFO)
            displaced.sa_sigaction(number, info, context);
        else
            displaced.sa_handler(number);
    }
    handlers_running--;
}

static void start_waiting(heeding *h) {
    pthread_mutex_lock(&lock);
    h->next = waiting;
    waiting = h;
    struct sigaction now;
    sigaction(SIGINT, NULL, &now);
    if (!h->next && now.sa_sigaction != on_signal && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN) {
        displaced = now;
        now.sa_sigaction = on_signal;
        now.sa_flags |= SA_SIGINFO;
        sigaction(SIGINT, &now, NULL);
    }
    pthread_mutex_unlock(&lock);
}

static void stop_waiting(heeding *h) {
    pthread_mutex_lock(&lock);
    heeding *_Atomic *link = &waiting;
    while (*link != h) link = &(*link)->next;
    *link = h->next;
    struct sigaction now;
    if (!waiting && sigaction(SIGINT, NULL, &now) == 0 && now.sa_sigaction == on_signal)
        sigaction(SIGINT, &displaced, NULL);
    while (handlers_running) sched_yield(); /* one may still be looking at `h` */
    pthread_mutex_unlock(&lock);
}

static bool was_noted(heeding *h) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!pthread_equal(pthread_self(), h->main_thread) || now_ms - h->asked_ms < ASKING_GAP_MS) return false;
    h->asked_ms = now_ms;
    int state = PyGILState_Ensure();
    bool noted = PyOS_InterruptOccurred(); /* which takes the note away */
    if (noted) PyErr_SetInterrupt();
    PyGILState_Release(state);
    return noted;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    heeding *h = stream->private_data;
    start_waiting(h);
    h->stopped = h->stopped || was_noted(h);
    int code = h->stopped ? ECANCELED : h->inner.get_next(&h->inner, out);
    stop_waiting(h);
    return code;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    heeding *h = stream->private_data;
    return h->inner.get_schema(&h->inner, out);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    heeding *h = stream->private_data;
    return h->stopped ? "cancelled" : h->inner.get_last_error(&h->inner);
}

static void release(struct ArrowArrayStream *stream) {
    heeding *h = stream->private_data;
    h->inner.release(&h->inner);
    free(h);
    stream->release = NULL;
}

/* Wraps a stream of one of `db`'s results in place. Called on the main thread. False without memory. */
bool calve_python_heed_interrupts(struct ArrowArrayStream *stream, calve_connection *db) {
    heeding *h = malloc(sizeof *h);
    if (!h) return false;
    *h = (heeding){*stream, db, pthread_self()};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, h};
    return true;
}
