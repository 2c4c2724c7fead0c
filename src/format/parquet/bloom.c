/* bloom.c: the split-block bloom filter. A hash picks one block, and one bit in each of its eight words. */
#include "format/parquet/bloom.h"

#include <math.h>
#include <xxhash.h>

#include "base/cursor.h"

enum { WORDS = 8 };

static size_t block_offset(size_t size, uint64_t hash) {
    return (size_t)((hash >> 32) * (size / CALVE_PQ_BLOOM_BLOCK) >> 32) * CALVE_PQ_BLOOM_BLOCK;
}

static uint32_t bit_of_word(uint64_t hash, size_t word) {
    static const uint32_t salts[WORDS] = {0x47B6137Bu, 0x44974D91u, 0x8824AD5Bu, 0xA2B7289Du,
                                          0x705495C7u, 0x2DF1424Bu, 0x9EFC4947u, 0x5C6BFB31u};
    return 1u << ((uint32_t)hash * salts[word] >> 27);
}

uint64_t calve_pq_bloom_hash(calve_bytes value) {
    return XXH64(value.data, value.size, 0);
}

bool calve_pq_bloom_may_contain(calve_bytes filter, uint64_t hash) {
    const uint8_t *block = filter.data + block_offset(filter.size, hash);
    for (size_t i = 0; i < WORDS; i++)
        if (!(calve_load_le32(block + 4 * i) & bit_of_word(hash, i))) return false;
    return true;
}

void calve_pq_bloom_add(uint8_t *filter, size_t size, uint64_t hash) {
    uint8_t *block = filter + block_offset(size, hash);
    for (size_t i = 0; i < WORDS; i++)
        calve_store_le32(block + 4 * i, calve_load_le32(block + 4 * i) | bit_of_word(hash, i));
}

size_t calve_pq_bloom_size(uint64_t distinct, double rate, size_t limit) {
    double wanted = -(double)distinct / log(1 - pow(rate, 1.0 / WORDS));
    size_t size = CALVE_PQ_BLOOM_BLOCK;
    while ((double)size < wanted && size * 2 <= limit) size *= 2;
    return size;
}
