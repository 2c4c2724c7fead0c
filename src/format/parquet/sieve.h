/* sieve.h: takes the removed rows out of one unfolded page. */
#ifndef CALVE_FORMAT_PARQUET_SIEVE_H
#define CALVE_FORMAT_PARQUET_SIEVE_H

#include "format/parquet/chunk_builder.h"
#include "format/parquet/unfold.h"

/* Consecutive kept rows, as positions among a page's levels and among its values. */
typedef struct calve_kept_span {
    uint32_t level, level_count, value, value_count;
} calve_kept_span;

typedef struct calve_sieve {
    CALVE_VEC(calve_kept_span) spans;
    calve_buf repetition, definition, values;
} calve_sieve;

/* Sets `spans`. `first_row` is the position in `keep` of the first row that starts in the page. */
CALVE_MUST_USE calve_status calve_sieve_find(calve_sieve *sieve, const calve_pq_node *leaf,
                                             const calve_pq_unfolded *page, const calve_bitset *keep,
                                             uint64_t first_row, calve_error *err);
/* Joins the spans into content that borrows the sieve's buffers. Its dictionary is left to the caller. */
CALVE_MUST_USE calve_status calve_sieve_join(calve_pqw_content *out, calve_sieve *sieve,
                                             const calve_pq_node *leaf, const calve_pq_unfolded *page,
                                             calve_error *err);
void calve_sieve_free(calve_sieve *sieve);

#endif
