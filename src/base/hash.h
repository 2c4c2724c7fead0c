/* hash.h: hashes for tables in memory and for fingerprints. None is ever stored. */
#ifndef CALVE_BASE_HASH_H
#define CALVE_BASE_HASH_H

#include <xxhash.h>

#include "base/buf.h"

/* A bijection, so distinct words never collide. */
static inline uint64_t calve_hash_word(uint64_t word) {
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93u;
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93u;
    return word ^ (word >> 32);
}

static inline uint64_t calve_hash_bytes(calve_bytes bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

#endif
