/* hash.h: hashes for tables in memory and for fingerprints. None is ever stored. */
#ifndef CALVE_BASE_HASH_H
#define CALVE_BASE_HASH_H

#include <xxhash.h>

#include "base/buf.h"

#define CALVE_HASH_MULTIPLIER UINT64_C(0xD6E8FEB86659FD93)

/* A bijection, so distinct words never collide. */
static inline uint64_t calve_hash_word(uint64_t word) {
    word = (word ^ (word >> 32)) * CALVE_HASH_MULTIPLIER;
    word = (word ^ (word >> 32)) * CALVE_HASH_MULTIPLIER;
    return word ^ (word >> 32);
}

static inline uint64_t calve_hash_bytes(calve_bytes bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

#endif
