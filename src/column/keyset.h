/* keyset.h: numbers distinct keys 0, 1, 2... in the order first seen. Keys match when identical (compare.h).
 *
 * It is the hash table behind equality deletes, joins, grouping and partitioned writes. */
#ifndef CALVE_COLUMN_KEYSET_H
#define CALVE_COLUMN_KEYSET_H

#include "column/column.h"

typedef struct calve_keyset calve_keyset;

/* The types are borrowed. Every later call passes `key_count` columns of those types and of one length. */
CALVE_MUST_USE calve_status calve_keyset_new(calve_keyset **out, const calve_type *const *types,
                                             size_t key_count, calve_error *err);
void calve_keyset_free(calve_keyset *set);
CALVE_MUST_USE calve_status calve_keyset_reserve(calve_keyset *set, size_t count, calve_error *err);

/* After a failure the set may only be freed. */
CALVE_MUST_USE calve_status calve_keyset_add(uint32_t *ids, calve_keyset *set,
                                             const calve_column *const *keys, calve_error *err);
/* Gives CALVE_NO_ROW for an absent key. Threads may find at once while none adds. */
CALVE_MUST_USE calve_status calve_keyset_find(uint32_t *ids, const calve_keyset *set,
                                              const calve_column *const *keys, calve_error *err);

size_t calve_keyset_count(const calve_keyset *set);
size_t calve_keyset_size(const calve_keyset *set); /* bytes held */
/* Appends column `index` of the keys numbered from `first`. */
CALVE_MUST_USE calve_status calve_keyset_append_keys(calve_column *out, const calve_keyset *set, size_t index,
                                                     size_t first, size_t count, calve_error *err);

#endif
