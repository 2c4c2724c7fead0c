/* prefetch.h: tells storage which bytes a reader will want, a row group at a time. */
#ifndef CALVE_FORMAT_PARQUET_PREFETCH_H
#define CALVE_FORMAT_PARQUET_PREFETCH_H

#include "format/parquet/binding.h"

typedef struct calve_pq_prefetch {
    const calve_pq_file *file;
    calve_pq_leaf_list leaves;
    CALVE_VEC(calve_range) spans; /* of rows, ascending; they cover every wanted row */
    uint64_t announced;           /* the rows before this one have been dealt with */
} calve_pq_prefetch;

/* `leaves` is filled in by the caller. It keeps nothing of `wanted`, which may be NULL. */
CALVE_MUST_USE calve_status calve_pq_prefetch_init(calve_pq_prefetch *prefetch, const calve_pq_file *file,
                                                   const calve_bitset *wanted, calve_error *err);
/* These rows are about to be read. It is only a hint, so a failure is left for the read to find. */
void calve_pq_prefetch_rows(calve_pq_prefetch *prefetch, uint64_t first, size_t count);
/* The bytes of the chunks that hold a wanted row. */
uint64_t calve_pq_prefetch_size(const calve_pq_prefetch *prefetch);
void calve_pq_prefetch_free(calve_pq_prefetch *prefetch);

#endif
