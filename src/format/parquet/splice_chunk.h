/* splice_chunk.h: splices one column chunk. splice.h has the design. */
#ifndef CALVE_FORMAT_PARQUET_SPLICE_CHUNK_H
#define CALVE_FORMAT_PARQUET_SPLICE_CHUNK_H

#include "format/parquet/chunk_builder.h"
#include "format/parquet/file.h"
#include "format/parquet/splice.h"

typedef struct calve_chunk_splicer calve_chunk_splicer; /* for one chunk at a time */

/* It borrows its arguments. `witness` may be NULL. */
CALVE_MUST_USE calve_status calve_chunk_splicer_new(calve_chunk_splicer **out, const calve_pq_file *source,
                                                    const calve_bitset *keep, calve_splice_witness *witness,
                                                    calve_pool *pool, calve_error *err);
/* Fills the empty chunk `out`, which has the source's codec, from a row group that keeps some row. */
CALVE_MUST_USE calve_status calve_chunk_splice(calve_pqw_chunk *out, calve_chunk_splicer *splicer,
                                               size_t group, const calve_pq_node *leaf, calve_error *err);
void calve_chunk_splicer_free(calve_chunk_splicer *splicer);

#endif
