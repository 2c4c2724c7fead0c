/* summary.h: the counts and the range of physical values, from which all statistics and metrics are made. */
#ifndef CALVE_FORMAT_PARQUET_SUMMARY_H
#define CALVE_FORMAT_PARQUET_SUMMARY_H

#include "format/parquet/layout.h"

typedef struct calve_pqw_summary {
    int64_t levels, nulls, nans; /* `levels` counts every value, NULL or not */
    /* PLAIN and borrowed, with NULL data if every value is NULL or NaN. -0.0 is below 0.0. */
    calve_bytes min, max;
    bool loose; /* the bounds enclose the values, but may not be among them */
} calve_pqw_summary;

int calve_pqw_compare(const calve_pqw_leaf *leaf, calve_bytes a, calve_bytes b);

/* Sets the range and the NaN count. The bounds point into the items, or to the bytes that those point to. */
void calve_pqw_summarise(calve_pqw_summary *summary, const calve_pqw_leaf *leaf, const void *items,
                         size_t count);
void calve_pqw_summary_merge(calve_pqw_summary *summary, const calve_pqw_leaf *leaf,
                             const calve_pqw_summary *other);
/* Moves the bounds into `arena`. */
CALVE_MUST_USE calve_status calve_pqw_summary_keep(calve_pqw_summary *summary, calve_arena *arena,
                                                   calve_error *err);

/* Bounds as Parquet's statistics want them: at most about `length` long where that is possible, and a
 * floating zero standing for both. */
CALVE_MUST_USE calve_status calve_pqw_summary_publish(calve_pqw_summary *out, calve_arena *arena,
                                                      const calve_pqw_leaf *leaf,
                                                      const calve_pqw_summary *summary, size_t length,
                                                      calve_error *err);
/* What the leaf's mode, which must have counts, lets a manifest record. `size` is left 0. */
CALVE_MUST_USE calve_status calve_pqw_summary_metrics(calve_metrics *out, calve_arena *arena,
                                                      const calve_pqw_leaf *leaf,
                                                      const calve_pqw_summary *summary, calve_error *err);

#endif
