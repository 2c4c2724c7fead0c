/* modify.h: the operations that change rows. Each stages at most one snapshot in the job's transaction.
 *
 * Expressions name the current schema's fields, and those of calve_metadata_columns, by id. They live in
 * `job->txn->arena`, since a commit looks at them again after a lost race. Streams are
 * borrowed, and read once. */
#ifndef CALVE_OPS_MODIFY_H
#define CALVE_OPS_MODIFY_H

#include "ops/session.h"

/* `rows` has a column of an equal type for each field of the schema, in order. */
CALVE_MUST_USE calve_status calve_insert(calve_job *job, calve_rows *rows, calve_error *err);
/* Replaces the rows that meet `condition`, or all for NULL. */
CALVE_MUST_USE calve_status calve_overwrite(calve_job *job, calve_rows *rows, const calve_expr *condition,
                                            calve_error *err);
/* Replaces the partitions that `rows` fall in. */
CALVE_MUST_USE calve_status calve_overwrite_partitions(calve_job *job, calve_rows *rows, calve_error *err);

/* A NULL condition takes every row. */
CALVE_MUST_USE calve_status calve_delete(calve_job *job, const calve_expr *condition, calve_error *err);
/* `values` has, for each top-level field, its new value already cast to its type, or NULL to leave it. */
CALVE_MUST_USE calve_status calve_update(calve_job *job, const calve_expr *condition,
                                         const calve_expr *const *values, calve_error *err);

typedef enum calve_merge_case {
    CALVE_MATCHED,
    CALVE_NOT_MATCHED,
    CALVE_NOT_MATCHED_BY_SOURCE
} calve_merge_case;

typedef struct calve_merge_clause {
    calve_merge_case when;
    const calve_expr *condition; /* or NULL */
    /* As for calve_update(), and NULL for DELETE. An INSERT has a value for every field. */
    const calve_expr *const *values;
} calve_merge_clause;

typedef struct calve_merge_request {
    calve_rows *source; /* its schema's field ids are none of the target's */
    const calve_expr *on;
    const calve_merge_clause *clauses; /* in the order that they are tried */
    size_t clause_count;
    bool is_delete; /* it stands for a DELETE, whose name, mode and isolation level it takes */
} calve_merge_request;

CALVE_MUST_USE calve_status calve_merge(calve_job *job, const calve_merge_request *request, calve_error *err);

#endif
