/* pool.h: parallel loops. */
#ifndef CALVE_BASE_POOL_H
#define CALVE_BASE_POOL_H

#include "base/error.h"

typedef struct calve_pool calve_pool;

/* `slot` is below calve_pool_slots(), and no two tasks of one loop run in the same slot at once, so it can
 * index scratch space that belongs to that loop. */
typedef calve_status (*calve_task_fn)(void *context, size_t index, unsigned slot, calve_error *err);

/* `threads` counts the caller's; 0 means every core that the process may use. They start at the first need.
 */
CALVE_MUST_USE calve_status calve_pool_new(calve_pool **out, unsigned threads, calve_error *err);
void calve_pool_free(calve_pool *pool);
unsigned calve_pool_slots(const calve_pool *pool);

/* Runs tasks 0 to count - 1, starting them in order, and waits. After a failure no more start, and the error
 * of the lowest index is returned. A task may run a loop of its own; idle threads help with the oldest loop
 * first. Task 0 runs on the caller's thread, and with a NULL pool so does every other. */
CALVE_MUST_USE calve_status calve_pool_run(calve_pool *pool, size_t count, calve_task_fn task, void *context,
                                           calve_error *err);

#endif
