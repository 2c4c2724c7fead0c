/* interrupt.c: lets Ctrl-C stop a consumer, such as pyarrow.table(), that reads a result's stream from C.
 *
 * Python's handler only notes a signal, for a main thread that is now deep in that consumer. So while a
 * stream is open, a handler of ours goes first. It interrupts a batch that is being computed, or else marks
 * the stream for its next one. Either way Python's note stays, and becomes a KeyboardInterrupt. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "calve/calve.h"

/* From Python's stable ABI. */
int PyGILState_Ensure(void);
void PyGILState_Release(int state);
int PyOS_InterruptOccurred(void);
void PyErr_SetInterrupt(void);
unsigned long PyThread_get_thread_ident(void);

CALVE_API bool calve_python_heed_interrupts(struct ArrowArrayStream *stream, calve_connection *db,
                                            unsigned long main_thread);

typedef struct heeding {
    struct ArrowArrayStream inner;
    calve_connection *db; /* which `inner` keeps alive */
    unsigned long main_thread;
    atomic_bool is_computing, was_signalled;
    bool stopped;
    struct heeding *_Atomic next;
} heeding;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changing what follows */
static heeding *_Atomic streams;
static struct sigaction displaced;
static atomic_int handlers_running;

static void on_signal(int number, siginfo_t *info, void *context) {
    bool is_outermost = handlers_running++ == 0;
    for (heeding *h = streams; h; h = h->next) {
        h->was_signalled = true;
        if (h->is_computing) calve_interrupt(h->db);
    }
    /* The handler that this one displaced may have displaced it earlier, and be calling it in turn. */
    if (!is_outermost)
        PyErr_SetInterrupt();
    else if (displaced.sa_flags & SA_SIGINFO)
        displaced.sa_sigaction(number, info, context);
    else
        displaced.sa_handler(number);
    handlers_running--;
}

/* Again for each batch, since a notebook sets the handler anew for each cell. */
static void go_first(void) {
    pthread_mutex_lock(&lock);
    struct sigaction now;
    sigaction(SIGINT, NULL, &now);
    if (now.sa_sigaction != on_signal && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN) {
        displaced = now;
        now.sa_sigaction = on_signal;
        now.sa_flags |= SA_SIGINFO;
        sigaction(SIGINT, &now, NULL);
    }
    pthread_mutex_unlock(&lock);
}

static void forget(heeding *h) {
    pthread_mutex_lock(&lock);
    heeding *_Atomic *link = &streams;
    while (*link != h) link = &(*link)->next;
    *link = h->next;
    struct sigaction now;
    if (!streams && sigaction(SIGINT, NULL, &now) == 0 && now.sa_sigaction == on_signal)
        sigaction(SIGINT, &displaced, NULL);
    while (handlers_running) sched_yield(); /* one may still be looking at `h` */
    pthread_mutex_unlock(&lock);
}

/* A signal that Python has since raised was meant for something else. Only the main thread can ask. */
static bool is_still_meant(const heeding *h) {
    if (PyThread_get_thread_ident() != h->main_thread) return true;
    int state = PyGILState_Ensure();
    bool noted = PyOS_InterruptOccurred(); /* which takes the note away */
    if (noted) PyErr_SetInterrupt();
    PyGILState_Release(state);
    return noted;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    heeding *h = stream->private_data;
    go_first();
    h->is_computing = true;
    if (atomic_exchange(&h->was_signalled, false) && is_still_meant(h)) h->stopped = true;
    int code = h->stopped ? ECANCELED : h->inner.get_next(&h->inner, out);
    h->is_computing = false;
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
    forget(h);
    h->inner.release(&h->inner);
    free(h);
    stream->release = NULL;
}

/* Wraps a stream of one of `db`'s results in place. False without memory. */
bool calve_python_heed_interrupts(struct ArrowArrayStream *stream, calve_connection *db,
                                  unsigned long main_thread) {
    heeding *h = malloc(sizeof *h);
    if (!h) return false;
    *h = (heeding){*stream, db, main_thread};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, h};
    pthread_mutex_lock(&lock);
    h->next = streams;
    streams = h;
    pthread_mutex_unlock(&lock);
    go_first();
    return true;
}
