/* A change in three steps, so that any scheduler can spread its work over machines:
 *
 *     calve_tasks_plan(&tasks, ...);
 *     do {
 *         for each i below calve_tasks_count(tasks): calve_tasks_get(), then calve_task_run() anywhere;
 *         calve_tasks_commit(&result, tasks, ...);
 *     } while (!result);
 *
 * Tasks, parcels and results are opaque bytes with checksums, which only the same release reads. A task holds
 * the statement, its parameters and the entries of its files, and no credential. It may fail, or run any
 * number of times. docs/scaling.md says more. */
#ifndef CALVE_TASKS_H
#define CALVE_TASKS_H

#include "calve/calve.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One statement or command between its planning and its commit. It counts as a use of its connection. */
typedef struct calve_tasks calve_tasks;

typedef struct calve_task_options {
    size_t struct_size;
    uint64_t task_bytes; /**< About the most data for one task. 0 for 1 GiB. */
    unsigned slots;      /**< How many tasks can run at once, and so the fewest to plan if the files allow. */
    /** The name of a source that is too large for one process, and that a MERGE is USING as it is; or NULL.
     * Wherever a task asks for no piece of it, and when planning, give it with its columns and no rows. */
    const char *divided_source;
    size_t piece_count; /**< How many pieces it is in. */
} calve_task_options;

/** Plans the next of the statements, which must outlive `*out`, and changes nothing. If it is not a DELETE,
 * UPDATE, MERGE or CALL that can be divided, `*out` is NULL and it is left for calve_statements_next().
 * Inside a transaction it fails with CALVE_UNSUPPORTED. `options` may be NULL. */
CALVE_API CALVE_MUST_USE calve_status calve_tasks_plan(calve_tasks **out, calve_statements *statements,
                                                       const calve_task_options *options, calve_error *err);
/** The same for a command, given as to calve_run(). `*out` is NULL for one that cannot be divided. */
CALVE_API CALVE_MUST_USE calve_status calve_tasks_plan_command(
    calve_tasks **out, calve_connection *db, const char *command, const char *const *operands,
    const char *const *command_options, const calve_task_options *options, calve_error *err);

typedef struct calve_message {
    const void *data;
    size_t size;
} calve_message;

typedef struct calve_task {
    calve_message message; /**< Valid until the next call with the same tasks. */
    /** It is to receive every parcel that the job's earlier tasks sent here, from one attempt at each. */
    uint64_t address;
    int64_t piece; /**< Which piece of a MERGE's source it reads and sends on, or -1. An undivided source is
                      piece 0. */
} calve_task;

/** How many tasks are due. They are independent of one another. */
CALVE_API size_t calve_tasks_count(const calve_tasks *tasks);
/** Whether they may send parcels, and not only their results. */
CALVE_API bool calve_tasks_send_parcels(const calve_tasks *tasks);
CALVE_API CALVE_MUST_USE calve_status calve_tasks_get(calve_task *out, calve_tasks *tasks, size_t index,
                                                      calve_error *err);

/** Where a task sends its result, last of all. */
#define CALVE_DRIVER_ADDRESS UINT64_MAX

typedef struct calve_task_io {
    size_t struct_size;
    const calve_source
        *sources; /**< The statement's, as when planning. They are moved from, even on failure. */
    size_t source_count;

    /* The callbacks run on the calling thread, and return false to fail the task with CALVE_CANCELLED. */
    void *context;
    /** `message` is valid during the call. */
    bool (*send)(void *context, uint64_t address, const calve_message *message);
    /** Sets the next parcel, in any order, to last until the next call. At the end it leaves `*parcel`
     * zeroed. NULL means that there are none. */
    bool (*receive)(void *context, calve_message *parcel);
} calve_task_io;

/** Does a task's work, verifies it and makes its files durable. It commits nothing. `db` must reach the same
 * catalog and storage as the planner's; of its settings only threads, memory and the temporary folder count.
 */
CALVE_API CALVE_MUST_USE calve_status calve_task_run(calve_connection *db, const calve_message *task,
                                                     const calve_task_io *io, calve_error *err);

/** Takes results, in any order, and uses the first for each task. Once all are in, it checks that they add
 * up, validates them against what was committed meanwhile, and publishes one snapshot. Success with a NULL
 * `*out` means that tasks are due: those without a result, a next round, or those that a conflict
 * touched.
 *
 *  A result that is damaged or another job's fails the call, and may be left out of the next. Any other
 * failure ends the job. When it ends, the files of unused and lost attempts are removed. */
CALVE_API CALVE_MUST_USE calve_status calve_tasks_commit(calve_result **out, calve_tasks *tasks,
                                                         const calve_message *results, size_t result_count,
                                                         calve_error *err);

/** Ends the job, removing the files of its tasks unless they were committed. */
CALVE_API void calve_tasks_free(calve_tasks *tasks);

#ifdef __cplusplus
}
#endif

#endif
