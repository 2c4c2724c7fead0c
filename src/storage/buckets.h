/* buckets.h: rows split by hash into a temporary file, so that a join too large for memory can run a part at
 * a time. Equal hashes land in the same bucket of any two sets with the same count. */
#ifndef CALVE_STORAGE_BUCKETS_H
#define CALVE_STORAGE_BUCKETS_H

#include "base/env.h"
#include "column/column.h"

typedef struct calve_buckets calve_buckets;

typedef struct calve_bucket_size {
    uint64_t rows, bytes;
} calve_bucket_size;

/* Enough buckets that each one's part of `bytes` fits in calve_mem_share(). 1 if all of it does. */
size_t calve_bucket_count(uint64_t bytes);

CALVE_MUST_USE calve_status calve_buckets_new(calve_buckets **out, const calve_env *env, size_t count,
                                              calve_error *err);
void calve_buckets_free(calve_buckets *buckets);
/* Before any rows come: splits by another hash, for rows that came out of one bucket. The first seed is 0. */
void calve_buckets_reseed(calve_buckets *buckets, unsigned seed);
/* Splits by the hash of the `keys`. Each piece remembers `tag`. Threads may add at once. */
CALVE_MUST_USE calve_status calve_buckets_add(calve_buckets *buckets, const calve_column *batch,
                                              const calve_column *const *keys, size_t key_count, uint64_t tag,
                                              calve_error *err);

/* Threads may read at once, when none adds. `batch` has the type that was added. */
calve_bucket_size calve_buckets_size(const calve_buckets *buckets, size_t bucket);
size_t calve_buckets_pieces(const calve_buckets *buckets, size_t bucket);
CALVE_MUST_USE calve_status calve_buckets_read(calve_column *batch, uint64_t *tag, calve_buckets *buckets,
                                               size_t bucket, size_t piece, calve_error *err);

#endif
