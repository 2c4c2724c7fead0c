/* tally.c: the fingerprint is the sum of the rows' hashes, so their order and their division into files do
 * not count, while a value that moves to another row does. */
#include "verify/tally.h"

#include "column/compare.h"

enum { SAMPLE_BYTES = 1 << 20 };

calve_status calve_row_hashes(calve_buf *hashes, const calve_column *batch, calve_error *err) {
    calve_buf_clear(hashes);
    CALVE_TRY(calve_buf_fill(hashes, 0x5A, batch->length * sizeof(uint64_t), err));
    return calve_column_hash((uint64_t *)(void *)hashes->data, batch, err);
}

/* Once the sample falls behind the count, it stays behind. */
static calve_status sample(calve_tally *tally, const calve_column *rows, calve_error *err) {
    if (!tally->keeps_sample || tally->sample.length != tally->count || !rows->length) return CALVE_OK;
    if (!tally->sample.type) CALVE_TRY(calve_column_init(&tally->sample, rows->type, err));
    if (calve_column_size(&tally->sample) + calve_column_size(rows) > SAMPLE_BYTES) return CALVE_OK;
    return calve_column_append_range(&tally->sample, rows, 0, rows->length, err);
}

calve_status calve_tally_add(calve_tally *tally, const calve_column *batch, calve_error *err) {
    calve_buf hashes = {0};
    calve_status st;
    CALVE_CHECK(sample(tally, batch, err));
    CALVE_CHECK(calve_row_hashes(&hashes, batch, err));
    const uint64_t *each = (const uint64_t *)(void *)hashes.data;
    uint64_t sum = 0;
    for (size_t i = 0; i < batch->length; i++) sum += each[i];
    tally->sum += sum;
    tally->count += batch->length;
done:
    calve_buf_free(&hashes);
    return st;
}

typedef struct {
    calve_tally *tally;
    const calve_column *batch;
    calve_look_fn other;
    void *context;
} pair;

static calve_status run_half(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const pair *p = context;
    return index == 0 ? p->other(p->context, p->batch, err) : calve_tally_add(p->tally, p->batch, err);
}

calve_status calve_tally_add_beside(calve_tally *tally, const calve_column *batch, calve_pool *pool,
                                    calve_look_fn other, void *context, calve_error *err) {
    return calve_pool_run(batch->length >= CALVE_BATCH_ROWS ? pool : NULL, 2, run_half,
                          &(pair){tally, batch, other, context}, err);
}

calve_status calve_tally_merge(calve_tally *tally, const calve_tally *other, calve_error *err) {
    CALVE_TRY(sample(tally, &other->sample, err));
    tally->count += other->count;
    tally->sum += other->sum;
    return CALVE_OK;
}

void calve_tally_free(calve_tally *tally) {
    calve_column_free(&tally->sample);
    *tally = (calve_tally){0};
}
