/* compare.h: hashing, equality and order of the values in columns of equal types.
 *
 * "Identical" is Iceberg's equality: NULL is NULL, all NaNs are one, the zeros differ, and the order of a
 * map's entries does not count. */
#ifndef CALVE_COLUMN_COMPARE_H
#define CALVE_COLUMN_COMPARE_H

#include "column/column.h"

/* Folds each value into hashes[row], which the caller has seeded. Identical values fold alike on every CPU,
 * and the order of columns counts. Strong enough that a sum of row hashes fingerprints a multiset. */
CALVE_MUST_USE calve_status calve_column_hash(uint64_t *hashes, const calve_column *column, calve_error *err);
/* The same for the rows from `first`, into hashes[0] onwards. */
CALVE_MUST_USE calve_status calve_column_hash_range(uint64_t *hashes, const calve_column *column,
                                                    size_t first, size_t count, calve_error *err);

bool calve_column_identical(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row);
/* The first row at which columns of one length are not identical, or that length. Fast when they are. */
size_t calve_column_first_difference(const calve_column *a, const calve_column *b);
/* In calve_value_compare()'s order; structs and lists go field by field. */
int calve_column_compare(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row);
/* Turns -0.0 into 0.0 at every depth, after which identical means equal in SQL's GROUP BY. */
void calve_column_unify_zeros(calve_column *column);

typedef struct calve_sort_key {
    const calve_column *column;
    bool descending, nulls_last;
} calve_sort_key;

/* Fills `rows` with 0 to count - 1 in the keys' order. It is stable. */
CALVE_MUST_USE calve_status calve_sort_rows(uint32_t *rows, size_t count, const calve_sort_key *keys,
                                            size_t key_count, calve_error *err);

#endif
