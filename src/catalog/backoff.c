/* backoff.c: exponential pauses under Java's properties and defaults. */
#include "catalog/backoff.h"

#include <stdio.h>

#include "base/fault.h"

typedef struct {
    const char *family; /* of its properties */
    int64_t retries, shortest_ms, longest_ms, total_ms;
} policy;

enum { HALF_AN_HOUR_MS = 30 * 60 * 1000 };

static const policy usual_commit = {"retry", 4, 100, 60000, HALF_AN_HOUR_MS},
                    patient_commit = {"retry", 100, 5, 500, HALF_AN_HOUR_MS},
                    status_check = {"status-check", 3, 1000, 60000, HALF_AN_HOUR_MS};

static calve_status override(int64_t *value, const calve_props *properties, const char *family,
                             const char *name, calve_error *err) {
    char key[64];
    snprintf(key, sizeof key, "commit.%s.%s", family, name);
    return calve_props_int(value, properties, key, *value, err);
}

/* CALVE_CONFLICT when no attempt is left. */
static calve_status wait_under(policy p, calve_backoff *backoff, const calve_env *env,
                               const calve_props *properties, calve_error *err) {
    CALVE_TRY(override(&p.retries, properties, p.family, "num-retries", err));
    CALVE_TRY(override(&p.shortest_ms, properties, p.family, "min-wait-ms", err));
    CALVE_TRY(override(&p.longest_ms, properties, p.family, "max-wait-ms", err));
    CALVE_TRY(override(&p.total_ms, properties, p.family, "total-timeout-ms", err));
    int64_t now = calve_env_now_ms(env);
    if (backoff->attempts++ == 0) backoff->started_ms = now;
    if (backoff->attempts > p.retries || now - backoff->started_ms > p.total_ms) return CALVE_CONFLICT;

    int64_t pause = CALVE_MAX(p.shortest_ms, 0);
    for (int64_t i = 1; i < backoff->attempts && pause && pause < p.longest_ms && pause < INT32_MAX; i++)
        pause *= 2;
    /* Up to as long again, so that writers who collided do not return together. */
    pause = CALVE_MIN(pause, INT32_MAX);
    pause += (int64_t)(calve_env_random(env) % (uint64_t)(pause + 1));
    return calve_env_sleep(env, CALVE_MIN(pause, p.longest_ms), err);
}

calve_status calve_backoff_wait(calve_backoff *backoff, const calve_view *view, calve_error *err) {
    return wait_under(backoff->is_patient ? patient_commit : usual_commit, backoff, view->env,
                      &view->metadata->properties, err);
}

bool calve_check_status(const calve_env *env, const calve_props *properties, calve_status_check_fn look,
                        void *context) {
    if (calve_fault("catalog-lost-answer")) return false;
    calve_backoff backoff = {0};
    calve_error ignored;
    calve_status st;
    do st = look(context, &ignored);
    while (st == CALVE_IO && wait_under(status_check, &backoff, env, properties, &ignored) == CALVE_OK);
    return st == CALVE_OK;
}
