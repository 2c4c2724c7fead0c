/* glue.c: the callbacks of the Python package that must not run Python code.
 *
 * A consumer may hold the GIL while it waits for a batch, so the engine's threads must never need it: they
 * leave their news in an inbox. And a capsule may die while an exception is in flight, which a ctypes
 * callback would destroy. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calve/calve.h"

/* From Python's stable ABI, so that building needs no Python headers. */
void *PyCapsule_GetPointer(void *capsule, const char *name);
void *PyCapsule_New(void *pointer, const char *name, void (*destructor)(void *capsule));
void *PyErr_NoMemory(void);

enum { INBOX_BYTES = 32 * 1024, STEP_BYTES = 128 };

/* _native.py mirrors this. */
typedef struct {
    uint64_t done, total;
    char step[STEP_BYTES];
    size_t size, dropped;
    char warnings[INBOX_BYTES]; /* each ends in a NUL */
} inbox;

CALVE_API void *calve_python_new_capsule(void);
CALVE_API void calve_python_warn(void *context, const char *message);
CALVE_API void calve_python_progress(void *context, const char *step, uint64_t done, uint64_t total);
CALVE_API bool calve_python_collect(inbox *out, inbox *from);

static const char CAPSULE_NAME[] = "arrow_array_stream";

static void free_capsule(void *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (stream && stream->release) stream->release(stream);
    free(stream);
}

/* A capsule that owns an empty stream. Needs the GIL. */
void *calve_python_new_capsule(void) {
    struct ArrowArrayStream *stream = calloc(1, sizeof *stream);
    void *capsule = stream ? PyCapsule_New(stream, CAPSULE_NAME, free_capsule) : PyErr_NoMemory();
    if (!capsule) free(stream);
    return capsule;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void calve_python_warn(void *context, const char *message) {
    inbox *box = context;
    size_t size = strlen(message) + 1;
    pthread_mutex_lock(&lock);
    if (size <= sizeof box->warnings - box->size) {
        memcpy(box->warnings + box->size, message, size);
        box->size += size;
    } else {
        box->dropped++;
    }
    pthread_mutex_unlock(&lock);
}

void calve_python_progress(void *context, const char *step, uint64_t done, uint64_t total) {
    inbox *box = context;
    pthread_mutex_lock(&lock);
    snprintf(box->step, sizeof box->step, "%s", step);
    box->done = done;
    box->total = total;
    pthread_mutex_unlock(&lock);
}

/* Moves the news to `out`, if there is any. */
bool calve_python_collect(inbox *out, inbox *from) {
    pthread_mutex_lock(&lock);
    bool any = from->size || from->dropped || from->total;
    if (any) memcpy(out, from, offsetof(inbox, warnings) + from->size);
    from->size = from->dropped = from->total = 0;
    pthread_mutex_unlock(&lock);
    return any;
}
