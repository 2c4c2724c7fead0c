/* shred.h: takes the rows of a batch apart into one leaf's levels and physical values. */
#ifndef CALVE_FORMAT_PARQUET_SHRED_H
#define CALVE_FORMAT_PARQUET_SHRED_H

#include "format/parquet/chunk_builder.h"

typedef struct calve_pqw_shredder {
    calve_buf repetition, definition, items, rows;
    calve_buf slots[2];
} calve_pqw_shredder;

/* The column of the leaf itself. `top` is the column of the leaf's top-level field. */
const calve_column *calve_pqw_leaf_column(const calve_pqw_leaf *leaf, const calve_column *top);

/* `out` borrows from the shredder and the column. No required field may be NULL. */
CALVE_MUST_USE calve_status calve_pqw_shred(calve_pqw_content *out, calve_pqw_shredder *shredder,
                                            const calve_type *schema, const calve_pqw_leaf *leaf,
                                            const calve_column *top, size_t first, size_t count,
                                            calve_error *err);
void calve_pqw_shredder_free(calve_pqw_shredder *shredder);

#endif
