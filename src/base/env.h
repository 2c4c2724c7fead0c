/* env.h: everything outside the engine but storage and catalogs: threads, time, chance and the user. */
#ifndef CALVE_BASE_ENV_H
#define CALVE_BASE_ENV_H

#include <stdatomic.h>

#include "base/pool.h"

/* A zeroed env is one thread, the real clock and real randomness, and tells nobody anything.
 * The hooks may be called from several threads at once. */
typedef struct calve_env {
    calve_pool *pool;
    const char *temp_dir; /* for spilling; NULL means TMPDIR, else /tmp */
    atomic_bool cancelled;

    void *self;
    int64_t (*now_ms)(void *self);
    void (*sleep_ms)(void *self, int64_t duration);
    uint64_t (*random)(void *self);
    void (*warn)(void *self, const char *message);
    void (*progress)(void *self, const char *step, uint64_t done, uint64_t total);
} calve_env;

int64_t calve_env_now_ms(const calve_env *env); /* since 1970 */
uint64_t calve_env_random(const calve_env *env);
enum { CALVE_UUID_TEXT = 37 };
void calve_env_uuid(char out[CALVE_UUID_TEXT], const calve_env *env);
CALVE_PRINTF(2, 3) void calve_env_warn(const calve_env *env, const char *format, ...);

enum { CALVE_NAP_MS = 50 }; /* how late a wait may notice a cancellation */

/* CALVE_CANCELLED once the caller has asked to stop. Long loops ask once a batch. */
CALVE_MUST_USE calve_status calve_env_check(const calve_env *env, calve_error *err);
CALVE_MUST_USE calve_status calve_env_sleep(const calve_env *env, int64_t duration_ms, calve_error *err);

/* calve_pool_run() that stops when cancelled and, unless `step` is NULL, reports progress under that name. */
CALVE_MUST_USE calve_status calve_env_run(const calve_env *env, const char *step, size_t count,
                                          calve_task_fn task, void *context, calve_error *err);

#endif
