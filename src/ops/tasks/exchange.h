/* exchange.h: finds the shares that a source row may match, when their key ranges do not tell.
 *
 * The row goes to one of several buckets, by the hash of its key. Each share sends the hashes of its own keys
 * likewise, and a bucket passes every row on to the shares that sent its hash. They then join as usual, so a
 * collision costs nothing but the journey. */
#ifndef CALVE_OPS_TASKS_EXCHANGE_H
#define CALVE_OPS_TASKS_EXCHANGE_H

#include "ops/modify/join.h"
#include "ops/tasks/parcels.h"

/* Their addresses. */
typedef struct calve_bucket_range {
    uint64_t first, count;
} calve_bucket_range;

/* Each sends, and leaves its sums in the sender. */
CALVE_MUST_USE calve_status calve_exchange_rows(calve_sender *sender, calve_bucket_range buckets,
                                                const calve_join_terms *terms, const calve_cargo *cargo,
                                                calve_error *err);
/* For the share that `snapshot` is narrowed to, whose address is `owner`. */
CALVE_MUST_USE calve_status calve_exchange_keys(calve_sender *sender, calve_bucket_range buckets,
                                                uint64_t owner, const calve_join_terms *terms,
                                                const calve_view *view, const calve_snapshot *snapshot,
                                                calve_error *err);
/* A bucket's work. It holds one number for each distinct source key, and the rest waits on disk. */
CALVE_MUST_USE calve_status calve_exchange_match(calve_sender *sender, calve_parcels *parcels,
                                                 const calve_join_terms *terms, const calve_env *env,
                                                 calve_error *err);

#endif
