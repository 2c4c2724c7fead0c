/* partial.h: one thread's share of a grouping, as hash tables that can be merged or moved to disk.
 *
 * A DISTINCT aggregate only collects its distinct (keys, value) pairs, which are accumulated once no other
 * partial can hold the same pair. */
#ifndef CALVE_OPS_QUERY_PARTIAL_H
#define CALVE_OPS_QUERY_PARTIAL_H

#include "ops/query/query.h"
#include "storage/shuffle.h"

typedef struct calve_partial calve_partial;

CALVE_MUST_USE calve_status calve_partial_new(calve_partial **out, const calve_env *env,
                                              const calve_grouping *plan, calve_error *err);
void calve_partial_free(calve_partial *p);
size_t calve_partial_size(const calve_partial *p); /* bytes held */

CALVE_MUST_USE calve_status calve_partial_add(calve_partial *p, const calve_column *batch, calve_error *err);
CALVE_MUST_USE calve_status calve_partial_merge(calve_partial *p, const calve_partial *from,
                                                calve_error *err);
/* Accumulates the pairs, and drops them. */
CALVE_MUST_USE calve_status calve_partial_settle(calve_partial *p, calve_error *err);
/* Refills `batch`, of the plan's schema, with groups from `first` on. It is empty past the last. */
CALVE_MUST_USE calve_status calve_partial_results(calve_column *batch, const calve_partial *p, size_t first,
                                                  calve_error *err);

/* Each of these moves a table to a shuffle, or adds a batch that comes out of one. Groups go as their keys
 * and the states of their aggregates, and there must be keys. Pairs are those of one DISTINCT aggregate. */
CALVE_MUST_USE calve_status calve_partial_send_groups(calve_partial *p, calve_shuffle *to, calve_error *err);
CALVE_MUST_USE calve_status calve_partial_take_groups(calve_partial *p, const calve_column *batch,
                                                      calve_error *err);
CALVE_MUST_USE calve_status calve_partial_send_pairs(calve_partial *p, size_t aggregate, calve_shuffle *to,
                                                     calve_error *err);
CALVE_MUST_USE calve_status calve_partial_take_pairs(calve_partial *p, size_t aggregate,
                                                     const calve_column *batch, calve_error *err);

#endif
