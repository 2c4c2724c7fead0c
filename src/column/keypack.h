/* keypack.h: a key of narrow fixed-width columns as one short string of bytes, for the keyset.
 *
 * The values go widest first, so that none lies across two words, and a last byte has a bit for each NULL.
 * NaNs are made one. Two keys are then identical exactly when their bytes are. */
#ifndef CALVE_COLUMN_KEYPACK_H
#define CALVE_COLUMN_KEYPACK_H

#include "column/column.h"

enum { CALVE_KEYPACK_COLUMNS = 8, CALVE_KEYPACK_WORDS = 3, CALVE_KEYPACK_ROWS = 512 };

typedef struct calve_keypack {
    size_t column_count, size, word_count; /* `size` is in bytes */
    uint8_t offsets[CALVE_KEYPACK_COLUMNS];
} calve_keypack;

/* Word w of row i is words[w][i]. */
typedef uint64_t calve_key_words[CALVE_KEYPACK_WORDS][CALVE_KEYPACK_ROWS];

/* False when these types do not fit. */
bool calve_keypack_plan(calve_keypack *pack, const calve_type *const *types, size_t count);
void calve_keypack_rows(calve_key_words words, const calve_keypack *pack, const calve_column *const *keys,
                        size_t first, size_t count);
/* Appends column `index` of `count` keys that lie end to end. */
CALVE_MUST_USE calve_status calve_keypack_unpack(calve_column *out, const calve_keypack *pack, size_t index,
                                                 const uint8_t *keys, size_t count, calve_error *err);

#endif
