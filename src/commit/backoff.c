/* backoff.c: exponential pauses under Java's commit.retry.* properties and defaults. */
#include "commit/txn.h"

calve_status calve_backoff_wait(calve_backoff *backoff, const calve_view *view, calve_error *err) {
    const calve_props *properties = &view->metadata->properties;
    bool patient = backoff->is_patient;
    int64_t retries, shortest, longest, patience, now = calve_env_now_ms(view->env);
    CALVE_TRY(calve_props_int(&retries, properties, "commit.retry.num-retries", patient ? 100 : 4, err));
    CALVE_TRY(calve_props_int(&shortest, properties, "commit.retry.min-wait-ms", patient ? 5 : 100, err));
    CALVE_TRY(calve_props_int(&longest, properties, "commit.retry.max-wait-ms", patient ? 500 : 60000, err));
    CALVE_TRY(calve_props_int(&patience, properties, "commit.retry.total-timeout-ms", 1800000, err));
    if (backoff->attempts++ == 0) backoff->started_ms = now;
    if (backoff->attempts > retries || now - backoff->started_ms > patience) return CALVE_CONFLICT;

    int64_t pause = CALVE_MAX(shortest, 0);
    for (int64_t i = 1; i < backoff->attempts && pause && pause < longest && pause < INT32_MAX; i++)
        pause *= 2;
    /* Up to as long again, so that writers who collided do not return together. */
    pause = CALVE_MIN(pause, INT32_MAX);
    pause += (int64_t)(calve_env_random(view->env) % (uint64_t)(pause + 1));
    return calve_env_sleep(view->env, CALVE_MIN(pause, longest), err);
}
