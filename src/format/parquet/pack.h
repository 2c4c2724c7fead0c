/* pack.h: the encodings that Calve writes: PLAIN, and the hybrid of runs and packed bits. All append. */
#ifndef CALVE_FORMAT_PARQUET_PACK_H
#define CALVE_FORMAT_PARQUET_PACK_H

#include "format/parquet/layout.h"

CALVE_MUST_USE calve_status calve_pqw_pack_plain(calve_buf *out, const calve_pqw_leaf *leaf,
                                                 const void *items, size_t count, calve_error *err);
/* The bit width, then the runs. */
CALVE_MUST_USE calve_status calve_pqw_pack_indices(calve_buf *out, const uint32_t *indices, size_t count,
                                                   calve_error *err);
/* The runs, after their size if `sized`, as in a version 1 page; nothing if `max_level` is 0. NULL `levels`
 * are all at the maximum. */
CALVE_MUST_USE calve_status calve_pqw_pack_levels(calve_buf *out, calve_buf *scratch, const uint8_t *levels,
                                                  size_t count, unsigned max_level, bool sized,
                                                  calve_error *err);

#endif
