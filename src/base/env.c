/* env.c: the real world, for the hooks that are not set. */
#include "base/env.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"

int64_t calve_env_now_ms(const calve_env *env) {
    if (env->now_ms) return env->now_ms(env->self);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t calve_env_random(const calve_env *env) {
    if (env->random) return env->random(env->self);
    uint64_t value;
    if (getentropy(&value, sizeof value) == 0) return value;
    /* A sandbox may forbid the call. Names need to be distinct, not secret. */
    static atomic_uint_fast64_t calls;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    value = calve_hash_word((uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec);
    return calve_hash_word(value ^ ((uint64_t)getpid() << 40) ^ calls++);
}

void calve_env_uuid(char out[CALVE_UUID_TEXT], const calve_env *env) {
    uint64_t high = calve_env_random(env), low = calve_env_random(env);
    snprintf(out, CALVE_UUID_TEXT, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16) & 0xFFFF, (unsigned)high & 0xFFF,
             ((unsigned)(low >> 48) & 0x3FFF) | 0x8000, low & 0xFFFFFFFFFFFFu);
}

void calve_env_warn(const calve_env *env, const char *format, ...) {
    if (!env->warn) return;
    calve_error warning;
    va_list args;
    va_start(args, format);
    vsnprintf(warning.message, sizeof warning.message, format, args);
    va_end(args);
    env->warn(env->self, warning.message);
}

calve_status calve_env_check(const calve_env *env, calve_error *err) {
    return env->cancelled ? calve_error_set(err, CALVE_CANCELLED, "cancelled") : CALVE_OK;
}

calve_status calve_env_sleep(const calve_env *env, int64_t duration_ms, calve_error *err) {
    if (env->sleep_ms) {
        env->sleep_ms(env->self, duration_ms);
    } else {
        for (; duration_ms > 0 && !env->cancelled; duration_ms -= CALVE_NAP_MS)
            nanosleep(&(struct timespec){.tv_nsec = CALVE_MIN(duration_ms, CALVE_NAP_MS) * 1000000}, NULL);
    }
    return calve_env_check(env, err);
}

typedef struct {
    const calve_env *env;
    const char *step;
    size_t count;
    atomic_size_t done;
    calve_task_fn task;
    void *context;
} watched_loop;

static calve_status run_watched(void *context, size_t index, unsigned slot, calve_error *err) {
    watched_loop *loop = context;
    const calve_env *env = loop->env;
    CALVE_TRY(calve_env_check(env, err));
    CALVE_TRY(loop->task(loop->context, index, slot, err));
    if (loop->step && env->progress) env->progress(env->self, loop->step, ++loop->done, loop->count);
    return CALVE_OK;
}

calve_status calve_env_run(const calve_env *env, const char *step, size_t count, calve_task_fn task,
                           void *context, calve_error *err) {
    watched_loop loop = {env, step, count, 0, task, context};
    if (step && count && env->progress) env->progress(env->self, step, 0, count);
    return calve_pool_run(env->pool, count, run_watched, &loop, err);
}
