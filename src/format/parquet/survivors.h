/* survivors.h: the witness's quick comparisons. Each says whether `new` is exactly the values of `old` whose
 * byte in `mask` is 1. `count` is the length of `old` and `mask`, and `new` has as many values as the mask
 * has ones. */
#ifndef CALVE_FORMAT_PARQUET_SURVIVORS_H
#define CALVE_FORMAT_PARQUET_SURVIVORS_H

#include "base/buf.h"

/* `width` is 4 or 8, and `new` lies in a calve_buf. */
bool calve_words_survive(const void *old, const void *new, const uint8_t *mask, size_t count, size_t width);
/* Both sides point into PLAIN pages, where each value follows its length and the value before. */
bool calve_plain_bytes_survive(const calve_bytes *old, const calve_bytes *new, const uint8_t *mask,
                               size_t count);

#endif
