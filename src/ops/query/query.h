/* query.h: the operators of a query, as streams over streams.
 *
 * Each replaces `*rows` by a stream that owns it, and on failure leaves it as it was. None reads a row until
 * it is asked for one. Everything else that they are given is borrowed, and must outlive the stream. */
#ifndef CALVE_OPS_QUERY_QUERY_H
#define CALVE_OPS_QUERY_QUERY_H

#include "expr/expr.h"
#include "storage/sorter.h"

/* These four keep their input's parallel path. */
CALVE_MUST_USE calve_status calve_query_filter(calve_rows **rows, const calve_env *env,
                                               const calve_expr *condition, calve_error *err);
/* `values` has an expression of an equal type for each field of `schema`. */
CALVE_MUST_USE calve_status calve_query_project(calve_rows **rows, const calve_env *env,
                                                const calve_type *schema, const calve_expr *const *values,
                                                calve_error *err);
/* The first columns as they are, under the names and ids of `schema`. */
CALVE_MUST_USE calve_status calve_query_relabel(calve_rows **rows, const calve_env *env,
                                                const calve_type *schema, calve_error *err);
/* The rows of `*rows`, then those of `more`, which has the same schema and is taken even on failure. */
CALVE_MUST_USE calve_status calve_query_concat(calve_rows **rows, calve_rows *more, calve_error *err);

/* Skips `offset` rows, and stops reading after `count` more. */
CALVE_MUST_USE calve_status calve_query_limit(calve_rows **rows, uint64_t offset, uint64_t count,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_query_sort(calve_rows **rows, const calve_env *env,
                                             const calve_sorter_options *options, calve_error *err);

/* `count` numbers from `start`, `step` apart. `schema` has one long, or no field at all. */
CALVE_MUST_USE calve_status calve_query_range(calve_rows **out, const calve_env *env,
                                              const calve_type *schema, int64_t start, int64_t step,
                                              uint64_t count, calve_error *err);

typedef enum calve_aggregate_kind {
    CALVE_AGGREGATE_COUNT,
    CALVE_AGGREGATE_SUM,
    CALVE_AGGREGATE_AVG,
    CALVE_AGGREGATE_MIN,
    CALVE_AGGREGATE_MAX
} calve_aggregate_kind;

typedef struct calve_aggregate {
    calve_aggregate_kind kind;
    const calve_expr *argument; /* NULL counts rows */
    bool distinct;
} calve_aggregate;

/* Spark's type for the result. CALVE_INVALID if it does not apply to its argument. */
CALVE_MUST_USE calve_status calve_aggregate_type(const calve_type **out, calve_arena *arena,
                                                 const calve_aggregate *aggregate, calve_error *err);

typedef struct calve_grouping {
    const calve_type *schema; /* a field for each key, then one for each aggregate */
    const calve_expr *const *keys;
    const calve_aggregate *aggregates;
    size_t key_count, aggregate_count;
} calve_grouping;

/* A row for each group, in no order. With no keys there is always one. */
CALVE_MUST_USE calve_status calve_query_aggregate(calve_rows **rows, const calve_env *env,
                                                  const calve_grouping *grouping, calve_error *err);

#endif
