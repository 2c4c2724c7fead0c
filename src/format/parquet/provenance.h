/* provenance.h: how far a file can be taken at its word, given the program that wrote it.
 *
 * Whatever a splice takes from its source goes out under Calve's name, so it asks here as pruning does. */
#ifndef CALVE_FORMAT_PARQUET_PROVENANCE_H
#define CALVE_FORMAT_PARQUET_PROVENANCE_H

#include "format/parquet/file.h"

enum { CALVE_PQ_NO_ORDER = 0 };

/* The ColumnOrder of the leaf's `min_value` and `max_value`. It is CALVE_PQ_ABSENT if the file states none,
 * and CALVE_PQ_NO_ORDER if they cannot be relied on. */
int32_t calve_pq_bounds_order(const calve_pq_file *file, const calve_pq_node *leaf);

/* Whether a chunk's dictionary may have entries that none of its rows uses. */
bool calve_pq_may_have_stray_entries(const calve_pq_file *file, const calve_pq_node *leaf);

#endif
