/* bloom.h: Parquet's split-block bloom filter (BloomFilter.md). A filter's size is a multiple of a block's.
 */
#ifndef CALVE_FORMAT_PARQUET_BLOOM_H
#define CALVE_FORMAT_PARQUET_BLOOM_H

#include "base/buf.h"

enum { CALVE_PQ_BLOOM_BLOCK = 32 };

/* Of a value's PLAIN bytes, without the length that goes before a byte array. */
uint64_t calve_pq_bloom_hash(calve_bytes value);
bool calve_pq_bloom_may_contain(calve_bytes filter, uint64_t hash);
void calve_pq_bloom_add(uint8_t *filter, size_t size, uint64_t hash);
/* The size, a power of two of at most `limit`, at which `distinct` values give this false-positive rate. */
size_t calve_pq_bloom_size(uint64_t distinct, double rate, size_t limit);

#endif
