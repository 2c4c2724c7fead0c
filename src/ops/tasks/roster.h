/* roster.h: a driver's tasks, their results, and which are to run next.
 *
 * Tasks are never forgotten or renumbered, so a result that comes late or twice is still recognised. */
#ifndef CALVE_OPS_TASKS_ROSTER_H
#define CALVE_OPS_TASKS_ROSTER_H

#include "ops/tasks/receipt.h"
#include "ops/tasks/route.h"
#include "ops/tasks/terms.h"

typedef struct calve_planned_task {
    int64_t number;
    calve_task_kind kind;
    const calve_metadata *metadata; /* the version that it reads */
    const calve_snapshot *read;
    calve_share share;
    uint64_t piece, address; /* the first of a keys task is its share's address */
    calve_bitset skipped;    /* an insert task's rows that matched */
    const char *table;       /* an errand's, with what it is asked */
    calve_bytes brief;
    calve_receipt *receipt; /* the first that came */
    bool is_dropped;
} calve_planned_task;

typedef struct calve_roster {
    calve_arena arena;
    calve_terms terms;
    calve_share_limits limits;
    CALVE_VEC(calve_planned_task *) tasks, due;
    CALVE_VEC(calve_receipt *) receipts; /* all that came, used or not */
    calve_map errands;

    /* A MERGE's. */
    size_t piece_count;
    uint64_t source_shape;
    calve_task_kind round; /* the last kind that may run */
    bool inserts, has_by_source;
    calve_routes routes;
    calve_sums sums;      /* of what was sent to each address. A new plan has new addresses */
    calve_routed *pieces; /* NULL until they are first routed */
    const calve_metadata *metadata;
    const calve_snapshot *read;

    bool is_planned; /* for the version of the table that the driver has */
} calve_roster;

/* Drops the tasks that what was committed since has invalidated, and plans the files that the rest do not
 * cover. */
CALVE_MUST_USE calve_status calve_roster_plan(calve_roster *roster, const calve_change *change,
                                              const calve_workload *work, calve_error *err);
/* The errand of this kind and `key` for the version that `table`, which may be NULL, has. It is added unless
 * it is there already. The table must outlive the roster's use. */
CALVE_MUST_USE calve_status calve_roster_errand(calve_planned_task **out, calve_roster *roster,
                                                calve_task_kind kind, const calve_table *table, uint64_t key,
                                                calve_error *err);
/* Copies what the errand is asked, unless it has answered. */
CALVE_MUST_USE calve_status calve_roster_brief(calve_roster *roster, calve_planned_task *task,
                                               const calve_packer *brief, calve_error *err);
void calve_roster_drop_all(calve_roster *roster);
/* A failure leaves the roster as it was. */
CALVE_MUST_USE calve_status calve_roster_accept(calve_roster *roster, calve_bytes result, calve_error *err);
/* Fills `due`, starting the next round if one has ended. With none due, either all is done or `is_planned` is
 * false. */
CALVE_MUST_USE calve_status calve_roster_advance(calve_roster *roster, calve_error *err);
CALVE_MUST_USE calve_status calve_roster_pack(calve_packer *out, const calve_roster *roster,
                                              const calve_planned_task *task, calve_error *err);
void calve_roster_free(calve_roster *roster);

static inline bool calve_task_sends(const calve_planned_task *task) {
    return task->kind < CALVE_WORK_TASK;
}

static inline bool calve_task_is_errand(const calve_planned_task *task) {
    return task->kind >= CALVE_SUBQUERY_TASK;
}

/* Whether its result is part of the change. */
static inline bool calve_task_counts(const calve_planned_task *task) {
    return task->receipt && !task->is_dropped && !calve_task_sends(task) && !calve_task_is_errand(task);
}

#endif
