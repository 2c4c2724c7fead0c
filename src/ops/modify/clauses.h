/* clauses.h: runs the WHEN clauses of one case over batches. The first whose condition is TRUE takes a row.
 */
#ifndef CALVE_OPS_MODIFY_CLAUSES_H
#define CALVE_OPS_MODIFY_CLAUSES_H

#include "ops/edit.h"
#include "ops/modify.h"

/* For one thread. */
typedef struct calve_clauses {
    calve_edit *edit;
    CALVE_VEC(struct calve_clause_state) states;
    calve_buf pending, chosen;
    calve_buf deleted,
        written; /* after a run: masks of the rows that were deleted, and updated or inserted */
    calve_column picked, made;
} calve_clauses;

/* Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_clauses_init(calve_clauses *clauses, calve_edit *edit,
                                               const calve_merge_request *request, calve_merge_case when,
                                               const calve_type *input, calve_error *err);
void calve_clauses_free(calve_clauses *clauses);
/* Adds the new rows to the edit. The caller retires and counts. `active` may be NULL. */
CALVE_MUST_USE calve_status calve_clauses_run(calve_clauses *clauses, const calve_column *batch,
                                              const uint8_t *active, calve_error *err);

/* The target's columns that the clauses of a case read or carry over, and those of `also`, which may be NULL.
 */
CALVE_MUST_USE calve_status calve_clauses_inputs(const calve_type **out, calve_arena *arena,
                                                 const calve_edit *edit, const calve_merge_request *request,
                                                 calve_merge_case when, const calve_expr *also,
                                                 calve_error *err);
size_t calve_clauses_count(const calve_merge_request *request, calve_merge_case when);

#endif
