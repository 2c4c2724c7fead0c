/* tally.h: the count and fingerprint of a multiset of rows. Tallies of parts add up to that of the whole. */
#ifndef CALVE_VERIFY_TALLY_H
#define CALVE_VERIFY_TALLY_H

#include "base/pool.h"
#include "column/column.h"

typedef struct calve_tally {
    uint64_t count, sum;
    /* The rows themselves while they are few, so that a mismatch can show them. */
    bool keeps_sample;
    calve_column sample; /* whole if its length is `count` */
} calve_tally;

/* One hash for each row, left in `hashes`. */
CALVE_MUST_USE calve_status calve_row_hashes(calve_buf *hashes, const calve_column *batch, calve_error *err);

CALVE_MUST_USE calve_status calve_tally_add(calve_tally *tally, const calve_column *batch, calve_error *err);
/* The same while `other(context, batch)` runs, on another thread if the batch is worth one. */
typedef calve_status (*calve_look_fn)(void *context, const calve_column *batch, calve_error *err);
CALVE_MUST_USE calve_status calve_tally_add_beside(calve_tally *tally, const calve_column *batch,
                                                   calve_pool *pool, calve_look_fn other, void *context,
                                                   calve_error *err);
CALVE_MUST_USE calve_status calve_tally_merge(calve_tally *tally, const calve_tally *other, calve_error *err);
static inline bool calve_tally_equal(const calve_tally *a, const calve_tally *b) {
    return a->count == b->count && a->sum == b->sum;
}
void calve_tally_free(calve_tally *tally);

#endif
