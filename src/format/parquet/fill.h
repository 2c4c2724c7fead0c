/* fill.h: appends a page's values to a column, in the column's type, with NULLs between and only those
 * wanted.
 */
#ifndef CALVE_FORMAT_PARQUET_FILL_H
#define CALVE_FORMAT_PARQUET_FILL_H

#include "format/parquet/convert.h"
#include "format/parquet/decoder.h"

/* Zero it, and set `conversion`. */
typedef struct calve_pq_filler {
    calve_pq_conversion conversion;
    calve_column dictionary; /* converted once, with a NULL after its entries */
    size_t entry_count, longest_entry;
    calve_buf scratch;
} calve_pq_filler;

void calve_pq_filler_free(calve_pq_filler *filler);

/* Replaces the dictionary with the next `count` values of a PLAIN decoder. */
CALVE_MUST_USE calve_status calve_pq_fill_dictionary(calve_pq_filler *filler, calve_pq_decoder *decoder,
                                                     size_t count, calve_error *err);
/* Passes `count` places, at most CALVE_PQ_STEP, taking a value from the decoder for each whose `valid` byte
 * is 1 and appending each whose `mask` byte is 1. NULL stands for all ones. */
CALVE_MUST_USE calve_status calve_pq_fill(calve_column *column, calve_pq_filler *filler,
                                          calve_pq_decoder *decoder, const uint8_t *valid,
                                          const uint8_t *mask, size_t count, calve_error *err);

#endif
