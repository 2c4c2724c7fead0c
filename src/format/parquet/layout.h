/* layout.h: how a schema is stored in the Parquet files that Calve writes (the spec's Appendix A).
 *
 * Names that start with calve_pqw_ belong to the writing side. It handles physical values as arrays of
 * "items": PLAIN bytes for a type of one size, a byte for a boolean, and calve_bytes for a byte array. */
#ifndef CALVE_FORMAT_PARQUET_LAYOUT_H
#define CALVE_FORMAT_PARQUET_LAYOUT_H

#include "format/metrics.h"
#include "format/parquet/footer.h"

typedef struct calve_pqw_leaf {
    const calve_type *type;
    int32_t field_id;
    const char *name; /* in full, for messages */
    int32_t physical;
    size_t item_size;
    unsigned max_definition, max_repetition;
    const uint32_t *steps; /* the index of a field at each depth */
    size_t depth;
    calve_bytes *path; /* the stored names */
    size_t path_length;

    calve_metrics_mode metrics;
    bool dictionary, statistics, v2_pages;
    size_t bloom_limit; /* in bytes; 0 for no filter */
    double bloom_rate;
    int64_t bloom_distinct; /* 0 to count them */
} calve_pqw_leaf;

typedef struct calve_pqw_layout {
    calve_arena arena;
    const calve_type *schema;
    CALVE_VEC(calve_pq_element) elements;
    CALVE_VEC(calve_pqw_leaf) leaves;
} calve_pqw_layout;

/* It borrows `schema`. Fields of the type unknown are not stored. */
CALVE_MUST_USE calve_status calve_pqw_layout_init(calve_pqw_layout *layout, const calve_type *schema,
                                                  const calve_write_options *options, calve_error *err);
void calve_pqw_layout_free(calve_pqw_layout *layout);

#endif
