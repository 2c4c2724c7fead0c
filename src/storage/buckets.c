/* buckets.c: one spill file for all the buckets, and a list of each one's pieces. */
#include "storage/buckets.h"

#include <pthread.h>

#include "base/hash.h"
#include "base/vec.h"
#include "column/compare.h"
#include "storage/spill.h"

enum { MAX_BUCKETS = 4096 };

typedef struct {
    uint64_t position, tag;
} stored_piece;

typedef struct {
    CALVE_VEC(stored_piece) pieces;
    calve_bucket_size size;
} stored_bucket;

struct calve_buckets {
    calve_spill *spill;
    pthread_mutex_t lock;
    uint64_t seed;
    size_t count;
    stored_bucket items[];
};

size_t calve_bucket_count(uint64_t bytes) {
    uint64_t share = calve_mem_share() + 1;
    return bytes < share ? 1 : (size_t)CALVE_MIN(bytes / share * 5 / 4 + 2, MAX_BUCKETS);
}

calve_status calve_buckets_new(calve_buckets **out, const calve_env *env, size_t count, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = calve_calloc(1, sizeof **out + count * sizeof(stored_bucket)), err));
    pthread_mutex_init(&(*out)->lock, NULL);
    (*out)->count = count;
    calve_buckets_reseed(*out, 0);
    calve_status st = calve_spill_open(&(*out)->spill, env, err);
    if (st != CALVE_OK) {
        calve_buckets_free(*out);
        *out = NULL;
    }
    return st;
}

void calve_buckets_free(calve_buckets *buckets) {
    if (!buckets) return;
    for (size_t i = 0; i < buckets->count; i++) CALVE_VEC_FREE(&buckets->items[i].pieces);
    calve_spill_close(buckets->spill);
    pthread_mutex_destroy(&buckets->lock);
    calve_free(buckets);
}

/* Apart from a hash table's own seed, or a bucket's keys would crowd one corner of it. */
void calve_buckets_reseed(calve_buckets *buckets, unsigned seed) {
    buckets->seed = calve_hash_word(0x6275636B657473u + seed);
}

static calve_status store(calve_buckets *buckets, size_t bucket, const calve_column *rows, uint64_t tag,
                          calve_error *err) {
    stored_bucket *to = &buckets->items[bucket];
    stored_piece piece = {.tag = tag};
    CALVE_TRY(calve_spill_write(&piece.position, buckets->spill, rows, err));
    pthread_mutex_lock(&buckets->lock);
    calve_status st = CALVE_VEC_PUSH(&to->pieces, piece, err);
    to->size.rows += rows->length;
    to->size.bytes += calve_column_size(rows);
    pthread_mutex_unlock(&buckets->lock);
    return st;
}

calve_status calve_buckets_add(calve_buckets *buckets, const calve_column *batch,
                               const calve_column *const *keys, size_t key_count, uint64_t tag,
                               calve_error *err) {
    size_t length = batch->length;
    uint64_t *bucket_of = CALVE_NEW(uint64_t, length);
    uint32_t *rows = CALVE_NEW(uint32_t, length), *ends = CALVE_NEW(uint32_t, buckets->count + 1);
    calve_column part = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(bucket_of && rows ? ends : NULL, err));
    for (size_t i = 0; i < length; i++) bucket_of[i] = buckets->seed;
    for (size_t k = 0; k < key_count; k++) CALVE_CHECK(calve_column_hash(bucket_of, keys[k], err));
    for (size_t i = 0; i < length; i++)
        ends[(bucket_of[i] = (bucket_of[i] >> 32) * buckets->count >> 32) + 1]++;
    for (size_t b = 0; b < buckets->count; b++) ends[b + 1] += ends[b];
    for (size_t i = 0; i < length; i++) rows[ends[bucket_of[i]]++] = (uint32_t)i;

    CALVE_CHECK(calve_column_init(&part, batch->type, err));
    for (size_t b = 0, start = 0; b < buckets->count; start = ends[b++]) {
        if (ends[b] == start) continue;
        calve_column_clear(&part);
        CALVE_CHECK(calve_column_append_taken(&part, batch, rows + start, ends[b] - start, err));
        CALVE_CHECK(store(buckets, b, &part, tag, err));
    }
done:
    calve_column_free(&part);
    calve_free(bucket_of);
    calve_free(rows);
    calve_free(ends);
    return st;
}

calve_bucket_size calve_buckets_size(const calve_buckets *buckets, size_t bucket) {
    return buckets->items[bucket].size;
}

size_t calve_buckets_pieces(const calve_buckets *buckets, size_t bucket) {
    return buckets->items[bucket].pieces.count;
}

calve_status calve_buckets_read(calve_column *batch, uint64_t *tag, calve_buckets *buckets, size_t bucket,
                                size_t piece, calve_error *err) {
    stored_piece stored = buckets->items[bucket].pieces.items[piece];
    *tag = stored.tag;
    return calve_spill_read(batch, buckets->spill, &stored.position, err);
}
