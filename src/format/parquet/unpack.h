/* unpack.h: the inner loops of decoding. Each has a portable form, and an AVX2 twin where that pays.
 *
 * They take validated input and never allocate. Packed input must be followed by CALVE_BUF_SLACK readable
 * bytes, as anything inside a calve_buf is. */
#ifndef CALVE_FORMAT_PARQUET_UNPACK_H
#define CALVE_FORMAT_PARQUET_UNPACK_H

#include "base/buf.h"

/* Values `first` to `first + count` of a run packed from the lowest bit. `width` fits the output's type. */
void calve_unpack8(uint8_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width);
void calve_unpack32(uint32_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width);
void calve_unpack64(uint64_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width);

/* 0 when there are none. */
uint32_t calve_largest32(const uint32_t *values, size_t count);

/* out[i] = table[indices[i]] for values of `width` bytes. Indices are below 2^31. `out` may be `table` if the
 * indices strictly ascend, and may be `indices` if the width is 4. */
void calve_gather(void *out, const void *table, const uint32_t *indices, size_t count, size_t width);
/* mask[i] &= verdicts[indices[i]]. */
void calve_mask_by_index(uint8_t *mask, const calve_buf *verdicts, const uint32_t *indices, size_t count);

/* Moves `dense` values apart, in place, to the positions among `count` where `valid` is 1, and zeroes the
 * rest.
 */
void calve_spread(void *values, size_t dense, const uint8_t *valid, size_t count, size_t width);
/* Joins values whose k-th bytes start at streams + k * stride. */
void calve_unsplit(uint8_t *out, const uint8_t *streams, size_t stride, size_t count, size_t width);

#endif
