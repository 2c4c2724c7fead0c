/* leaf.h: reads one leaf forward through a file's row groups, opening only the pages that hold a wanted row.
 */
#ifndef CALVE_FORMAT_PARQUET_LEAF_H
#define CALVE_FORMAT_PARQUET_LEAF_H

#include "format/parquet/fill.h"
#include "format/parquet/pages.h"

/* Zero it, and set the first group of members. Rows are counted from the start of the file. */
typedef struct calve_pq_leaf_reader {
    const calve_pq_file *file;
    const calve_pq_node *leaf;
    bool levels_only;  /* it has no column to fill */
    bool keeps_levels; /* in `repetitions` and `definitions` */
    calve_pq_filler filler;

    /* The levels of the rows that the last read wanted. A leaf that is not repeated keeps no repetitions. */
    calve_buf repetitions, definitions;

    calve_pq_pages pages;
    uint64_t group_first, group_end;
    bool has_dictionary;

    calve_pq_raw_page page;
    uint64_t page_end; /* 0 when unknown */
    bool page_is_open;
    calve_buf inflated;
    calve_pq_page_parts parts;
    calve_pq_decoder decoder;

    uint64_t row; /* the next to start */
    /* For a repeated leaf: the page's levels that are still encoded, and those decoded but not yet passed. */
    size_t levels_left, ahead_next, ahead_count;
    uint8_t repetition_ahead[CALVE_PQ_STEP], definition_ahead[CALVE_PQ_STEP];
} calve_pq_leaf_reader;

void calve_pq_leaf_reader_free(calve_pq_leaf_reader *reader);

/* Appends a value or NULL for each place that the wanted rows give the leaf. Otherwise as
 * calve_reader_read(). */
CALVE_MUST_USE calve_status calve_pq_leaf_read(calve_column *column, calve_pq_leaf_reader *reader,
                                               uint64_t first, size_t count, const uint8_t *mask,
                                               calve_error *err);
/* As in calve_datafile_ops, for a leaf that is not repeated. */
CALVE_MUST_USE calve_status calve_pq_leaf_stretch(calve_stretch *out, calve_pq_leaf_reader *reader,
                                                  uint64_t first, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_leaf_indices(uint32_t *out, calve_pq_leaf_reader *reader, uint64_t first,
                                                  size_t count, calve_error *err);

#endif
