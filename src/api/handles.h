/* handles.h: what lies behind the public handles. */
#ifndef CALVE_API_HANDLES_H
#define CALVE_API_HANDLES_H

#include <pthread.h>

#include "api/replay.h"
#include "calve/calve.h"
#include "ops/session.h"

/* The caller holds one reference, and each of its open results and scripts another. */
struct calve_connection {
    atomic_size_t references;
    calve_env env;
    calve_session session;
    calve_arena arena;
    bool closed;
    pthread_mutex_t callback_lock;
    calve_options callbacks; /* only those members count */
};

calve_connection *calve_connection_retain(calve_connection *db);
void calve_connection_release(calve_connection *db);

struct calve_result {
    calve_connection *db;
    calve_report report; /* its rows have moved to `replay`, whose last reader frees the result */
    calve_replay *replay;
    const char *text, *summary;
};

/* An empty result for a statement or command to fill. Everything is allocated here, so that nothing can fail
 * between a commit and the caller's hearing of it. */
CALVE_MUST_USE calve_status calve_result_new(calve_result **out, calve_connection *db, calve_error *err);
/* Once `report` is filled. */
void calve_result_seal(calve_result *result);

/* Copies a struct that opens with its size. NULL is all defaults. A newer caller's struct is accepted only if
 * the members that this version lacks are zero. */
CALVE_MUST_USE calve_status calve_sized_copy(void *out, size_t size, const void *given, const char *what,
                                             calve_error *err);

/* Opens a public function, whose caller need not want the message. */
#define CALVE_DEFAULT_ERROR(err)                                                                             \
    calve_error unwanted_;                                                                                   \
    (err) = (err) ? (err) : &unwanted_

#endif
