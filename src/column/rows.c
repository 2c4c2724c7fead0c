/* rows.c: draining a stream, and the stream of one batch. */
#include "column/rows.h"

#include "base/mem.h"

size_t calve_batch_rows(const calve_column *sample, size_t most) {
    enum { GUESSED_ROW_BYTES = 4096 };
    size_t row_bytes = sample->length ? calve_column_size(sample) / sample->length + 1 : GUESSED_ROW_BYTES;
    return CALVE_MIN(calve_mem_batch() / row_bytes + 1, most);
}

calve_status calve_rows_each(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    if (rows->ops->each) return rows->ops->each(rows, consume, context, err);
    for (;;) {
        calve_column *batch;
        CALVE_TRY(calve_rows_next(&batch, rows, err));
        if (!batch) return CALVE_OK;
        CALVE_TRY(consume(context, batch, 0, err));
    }
}

calve_status calve_rows_collect(calve_column *out, calve_rows *rows, calve_error *err) {
    CALVE_TRY(calve_column_init(out, rows->schema, err));
    for (;;) {
        calve_column *batch;
        CALVE_TRY(calve_rows_next(&batch, rows, err));
        if (!batch) return CALVE_OK;
        CALVE_TRY(calve_column_append_range(out, batch, 0, batch->length, err));
    }
}

typedef struct {
    calve_rows base;
    calve_arena arena;
    calve_column batch;
    bool given;
} single_batch;

static calve_status single_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    (void)err;
    single_batch *self = (single_batch *)rows;
    *batch = self->given || !self->batch.length ? NULL : &self->batch;
    self->given = true;
    return CALVE_OK;
}

static void single_free(calve_rows *rows) {
    single_batch *self = (single_batch *)rows;
    calve_column_free(&self->batch);
    calve_arena_free(&self->arena);
    calve_free(self);
}

calve_status calve_rows_of_batch(calve_rows **out, calve_column *batch, calve_error *err) {
    static const calve_rows_ops OPS = {.next = single_next, .free = single_free};
    *out = NULL;
    single_batch *self = CALVE_NEW(single_batch, 1);
    calve_status st;
    CALVE_CHECK(calve_allocated(self, err));
    self->base.ops = &OPS;
    CALVE_CHECK(calve_allocated(self->base.schema = calve_type_copy(&self->arena, batch->type), err));
    CALVE_CHECK(calve_column_init(&self->batch, self->base.schema, err));
    calve_column_swap(&self->batch, batch);
    *out = &self->base;
done:
    if (st != CALVE_OK && self) single_free(&self->base);
    calve_column_free(batch);
    return st;
}
