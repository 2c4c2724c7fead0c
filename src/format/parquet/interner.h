/* interner.h: builds a chunk's dictionary, numbering distinct values in the order that they come. */
#ifndef CALVE_FORMAT_PARQUET_INTERNER_H
#define CALVE_FORMAT_PARQUET_INTERNER_H

#include "format/parquet/layout.h"

typedef struct calve_pqw_interner {
    calve_buf entries; /* items */
    size_t count, plain_size;
    struct calve_pqw_slot *slots;
    unsigned slot_bits;
    calve_arena bytes;
} calve_pqw_interner;

/* For items of 4 or 8 bytes, which match bit for bit, and for byte arrays that lie in a calve_buf. */
CALVE_MUST_USE calve_status calve_pqw_intern(uint32_t *indices, calve_pqw_interner *interner,
                                             const calve_pqw_leaf *leaf, const void *items, size_t count,
                                             calve_error *err);
void calve_pqw_interner_free(calve_pqw_interner *interner);

#endif
