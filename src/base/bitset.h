/* bitset.h: sets of rows. A file's rows are a bitset; a batch's are a mask, one byte of 0 or 1 for each. */
#ifndef CALVE_BASE_BITSET_H
#define CALVE_BASE_BITSET_H

#include "base/error.h"

/* Bits at and beyond `size` are always 0. */
typedef struct calve_bitset {
    uint64_t *words;
    uint64_t size;
} calve_bitset;

/* Both replace whatever `*set` held. */
CALVE_MUST_USE calve_status calve_bitset_init(calve_bitset *set, uint64_t size, bool value, calve_error *err);
CALVE_MUST_USE calve_status calve_bitset_copy(calve_bitset *set, const calve_bitset *from, calve_error *err);
void calve_bitset_free(calve_bitset *set);

static inline bool calve_bitset_get(const calve_bitset *set, uint64_t i) {
    return set->words[i / 64] >> (i % 64) & 1;
}
static inline void calve_bitset_set(calve_bitset *set, uint64_t i) {
    set->words[i / 64] |= (uint64_t)1 << (i % 64);
}
static inline void calve_bitset_clear(calve_bitset *set, uint64_t i) {
    set->words[i / 64] &= ~((uint64_t)1 << (i % 64));
}
/* Safe while other threads set bits this way. Tells whether the bit was set already. */
static inline bool calve_bitset_set_shared(calve_bitset *set, uint64_t i) {
    uint64_t bit = (uint64_t)1 << (i % 64);
    return __atomic_fetch_or(&set->words[i / 64], bit, __ATOMIC_RELAXED) & bit;
}
void calve_bitset_fill(calve_bitset *set, uint64_t first, uint64_t count, bool value);

uint64_t calve_bitset_count_range(const calve_bitset *set, uint64_t first, uint64_t count);
static inline uint64_t calve_bitset_count(const calve_bitset *set) {
    return calve_bitset_count_range(set, 0, set->size);
}
/* The first position from `from` on whose bit is `value`, or `size`. */
uint64_t calve_bitset_next(const calve_bitset *set, uint64_t from, bool value);

/* The sets have one size. */
void calve_bitset_and(calve_bitset *set, const calve_bitset *other);
void calve_bitset_or(calve_bitset *set, const calve_bitset *other);
void calve_bitset_subtract(calve_bitset *set, const calve_bitset *other);
bool calve_bitset_equal(const calve_bitset *a, const calve_bitset *b);
void calve_bitset_invert(calve_bitset *set);

void calve_bitset_to_mask(uint8_t *mask, const calve_bitset *set, uint64_t first, size_t count);
/* Threads may write ranges of one set at once only if the ranges meet at multiples of 64. */
void calve_bitset_from_mask(calve_bitset *set, uint64_t first, const uint8_t *mask, size_t count);

/* Byte i, which is 0 or 1, becomes bit i. The product gathers them in its top byte. */
static inline uint8_t calve_mask_bits(uint64_t bytes) {
    return (uint8_t)(bytes * 0x0102040810204080u >> 56);
}
size_t calve_mask_count(const uint8_t *mask, size_t count);
/* Writes the positions of the ones, and returns how many there are. `positions` has room for `count`. */
size_t calve_mask_positions(uint32_t *positions, const uint8_t *mask, size_t count);

#endif
