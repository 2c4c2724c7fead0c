/* extent.h: the splice check's own measure of a page's values, so that it does not judge the writer's
 * statistics with the code that made them. */
#ifndef CALVE_FORMAT_PARQUET_EXTENT_H
#define CALVE_FORMAT_PARQUET_EXTENT_H

#include "format/parquet/unfold.h"

/* A value's place in its type's order: a number, or else bytes. */
typedef struct calve_point {
    calve_int128 number;
    calve_bytes bytes;
} calve_point;

typedef struct calve_extent {
    int64_t levels, nulls, nans;
    bool has_range; /* some value is neither NULL nor NaN */
    calve_point low, high;
} calve_extent;

/* False if the bytes cannot be a bound of this leaf. `in_manifest` means Iceberg's encoding, and else PLAIN.
 */
CALVE_MUST_USE bool calve_point_of(calve_point *out, const calve_pq_node *leaf, calve_bytes bound,
                                   bool in_manifest);
/* A bound whose `data` is NULL claims nothing. */
bool calve_extent_within(const calve_extent *extent, const calve_pq_node *leaf, calve_bytes lower,
                         calve_bytes upper, bool in_manifest);

/* The range borrows from the page or the dictionary. */
CALVE_MUST_USE calve_status calve_extent_measure(calve_extent *out, calve_buf *scratch,
                                                 const calve_pq_node *leaf, const calve_pq_unfolded *page,
                                                 const calve_pq_unfolded *dictionary, calve_error *err);
/* Moves what it borrows into `arena`. */
CALVE_MUST_USE calve_status calve_extent_keep(calve_extent *extent, calve_arena *arena, calve_error *err);

#endif
