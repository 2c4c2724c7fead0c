/* accumulator.h: the running state of one aggregate, for groups numbered from 0. */
#ifndef CALVE_OPS_QUERY_ACCUMULATOR_H
#define CALVE_OPS_QUERY_ACCUMULATOR_H

#include "ops/query/query.h"

/* Set `aggregate` in a zeroed one. */
typedef struct calve_accumulator {
    const calve_aggregate *aggregate;
    CALVE_VEC(struct calve_cell) cells;
    calve_column kept; /* the best values so far, for a minimum or maximum that is no integer */
} calve_accumulator;

void calve_accumulator_free(calve_accumulator *a);
size_t calve_accumulator_size(const calve_accumulator *a); /* bytes held */
CALVE_MUST_USE calve_status calve_accumulator_grow(calve_accumulator *a, size_t group_count,
                                                   calve_error *err);

/* Adds `count` values, each to its group, or all to group 0 if `groups` is NULL. With no `values` it counts
 * rows. */
CALVE_MUST_USE calve_status calve_accumulator_add(calve_accumulator *a, const calve_column *values,
                                                  const uint32_t *groups, size_t count, calve_error *err);
/* Adds group `first + i` of `from` to group `groups[i]`. */
CALVE_MUST_USE calve_status calve_accumulator_merge(calve_accumulator *a, const calve_accumulator *from,
                                                    size_t first, const uint32_t *groups, size_t count,
                                                    calve_error *err);
/* Appends the results of `count` groups. One that its type cannot hold is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_accumulator_results(calve_column *out, const calve_accumulator *a,
                                                      size_t first, size_t count, calve_error *err);

/* The states of some groups as columns, a row for each, to go to a temporary file. */
typedef struct calve_saved_states {
    calve_column cells;
    calve_column kept; /* only if calve_aggregate_keeps_values() */
} calve_saved_states;

bool calve_aggregate_keeps_values(const calve_aggregate *aggregate);
void calve_saved_states_free(calve_saved_states *saved);
/* Replaces the contents of `saved`, which may be zeroed. */
CALVE_MUST_USE calve_status calve_accumulator_save(calve_saved_states *saved, const calve_accumulator *a,
                                                   size_t first, size_t count, calve_error *err);
/* Adds the state in row i to group `groups[i]`. */
CALVE_MUST_USE calve_status calve_accumulator_restore(calve_accumulator *a, const calve_column *cells,
                                                      const calve_column *kept, const uint32_t *groups,
                                                      calve_error *err);

#endif
