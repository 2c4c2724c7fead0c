/* file_writer.c: the Parquet writer. It spreads each batch's leaves over the pool, and cuts row groups.
 *
 * It holds one row group as compressed pages, and for each leaf an open page and a dictionary. */
#include "format/backend.h"
#include "format/parquet/assembler.h"
#include "format/parquet/column_writer.h"

enum {
    PARALLEL_VALUES = 16384, /* fewer do not pay for waking a thread */
    MAX_PENDING_BYTES = 1 << 20,
    MIN_STEP_ROWS = 100 /* between looks at a row group's size, as in Java */
};

typedef struct parquet_writer {
    calve_writer base;
    const calve_write_options *options;
    calve_pool *pool;
    calve_pqw_layout layout;
    calve_pqw_assembler file;
    calve_pqw_chunk *chunks;
    calve_pqw_column_writer *columns;
    size_t *order; /* of the leaves: byte arrays, which take the longest, start first */
    calve_pqw_workspace *spaces;
    calve_column pending; /* small batches, gathered until they are worth sharing out */
    uint64_t group_rows;

    /* The rows that the running tasks write. */
    const calve_column *batch;
    size_t first, count;
} parquet_writer;

static calve_status write_column(void *context, size_t index, unsigned slot, calve_error *err) {
    parquet_writer *w = context;
    calve_pqw_column_writer *column = &w->columns[w->order[index]];
    const calve_column *top = &w->batch->children[column->chunk->leaf->steps[0]];
    return calve_pqw_column_write(column, &w->spaces[slot], top, w->first, w->count, err);
}

static calve_status end_column(void *context, size_t index, unsigned slot, calve_error *err) {
    parquet_writer *w = context;
    return calve_pqw_column_end_chunk(&w->columns[w->order[index]], &w->spaces[slot], err);
}

static bool worth_sharing(const parquet_writer *w, uint64_t rows) {
    return rows * w->layout.leaves.count >= PARALLEL_VALUES;
}

static calve_status for_each_column(parquet_writer *w, calve_task_fn task, uint64_t rows, calve_error *err) {
    return calve_pool_run(worth_sharing(w, rows) ? w->pool : NULL, w->layout.leaves.count, task, w, err);
}

static uint64_t group_size(const parquet_writer *w) {
    uint64_t size = 0;
    for (size_t i = 0; i < w->layout.leaves.count; i++) size += calve_pqw_column_size(&w->columns[i]);
    return size;
}

static calve_status end_group(parquet_writer *w, calve_error *err) {
    uint64_t rows = w->group_rows;
    if (!rows) return CALVE_OK;
    w->group_rows = 0;
    CALVE_TRY(for_each_column(w, end_column, rows, err));
    return calve_pqw_assembler_add(&w->file, w->chunks, rows, NULL, err);
}

static calve_status encode(parquet_writer *w, const calve_column *batch, calve_error *err) {
    /* Under a tight memory limit, row groups are smaller than the table asks for. */
    uint64_t limit = CALVE_MIN((uint64_t)w->options->row_group_bytes, calve_mem_share());
    uint64_t size = group_size(w), row_size = 1;
    if (!batch->length) return CALVE_OK;
    for (size_t i = 0; i < w->layout.schema->field_count; i++)
        row_size += calve_column_size(&batch->children[i]) / batch->length;
    w->batch = batch;
    for (w->first = 0; w->first < batch->length; w->first += w->count) {
        uint64_t fitting = (limit - CALVE_MIN(size, limit)) / row_size;
        w->count = (size_t)CALVE_MIN(batch->length - w->first, CALVE_MAX(fitting, MIN_STEP_ROWS));
        CALVE_TRY(for_each_column(w, write_column, w->count, err));
        w->group_rows += w->count;
        size = group_size(w);
        if (size < limit) continue;
        CALVE_TRY(end_group(w, err));
        size = 0;
    }
    return CALVE_OK;
}

static calve_status encode_pending(parquet_writer *w, calve_error *err) {
    if (!w->pending.length) return CALVE_OK;
    CALVE_TRY(encode(w, &w->pending, err));
    calve_column_clear(&w->pending);
    return CALVE_OK;
}

static calve_status writer_write(calve_writer *base, const calve_column *batch, calve_error *err) {
    parquet_writer *w = (parquet_writer *)base;
    const calve_type *schema = w->layout.schema;
    CALVE_TRY(calve_column_check_required(batch, schema, err));
    if (calve_pool_slots(w->pool) == 1 || worth_sharing(w, batch->length) ||
        calve_column_size(batch) >= MAX_PENDING_BYTES) {
        CALVE_TRY(encode_pending(w, err));
        return encode(w, batch, err);
    }
    if (!w->pending.type) CALVE_TRY(calve_column_init(&w->pending, schema, err));
    for (size_t i = 0; i < schema->field_count; i++)
        CALVE_TRY(
            calve_column_append_range(&w->pending.children[i], &batch->children[i], 0, batch->length, err));
    CALVE_TRY(calve_column_extend(&w->pending, NULL, batch->length, err));
    bool enough = worth_sharing(w, w->pending.length) || calve_column_size(&w->pending) >= MAX_PENDING_BYTES;
    return enough ? encode_pending(w, err) : CALVE_OK;
}

static uint64_t writer_size(const calve_writer *base) {
    const parquet_writer *w = (const parquet_writer *)base;
    return w->file.sink->size + group_size(w) + (w->pending.length ? calve_column_size(&w->pending) : 0);
}

static calve_status writer_finish(calve_written *out, calve_arena *arena, calve_writer *base,
                                  calve_error *err) {
    parquet_writer *w = (parquet_writer *)base;
    CALVE_TRY(encode_pending(w, err));
    CALVE_TRY(end_group(w, err));
    return calve_pqw_assembler_finish(out, arena, &w->file, err);
}

static void writer_free(calve_writer *base) {
    parquet_writer *w = (parquet_writer *)base;
    for (size_t i = 0; w->columns && i < w->layout.leaves.count; i++) calve_pqw_column_free(&w->columns[i]);
    for (size_t i = 0; w->chunks && i < w->layout.leaves.count; i++) calve_pqw_chunk_reset(&w->chunks[i]);
    for (size_t i = 0; w->spaces && i < calve_pool_slots(w->pool); i++)
        calve_pqw_workspace_free(&w->spaces[i]);
    calve_column_free(&w->pending);
    calve_pqw_assembler_free(&w->file);
    calve_pqw_layout_free(&w->layout);
    calve_free(w);
}

static calve_status prepare_columns(parquet_writer *w, calve_error *err) {
    calve_arena *arena = &w->layout.arena;
    size_t count = w->layout.leaves.count, front = 0, back = count;
    w->chunks = CALVE_ARENA_NEW(arena, calve_pqw_chunk, count);
    w->columns = CALVE_ARENA_NEW(arena, calve_pqw_column_writer, count);
    w->order = CALVE_ARENA_NEW(arena, size_t, count);
    w->spaces = CALVE_ARENA_NEW(arena, calve_pqw_workspace, calve_pool_slots(w->pool));
    if (!w->chunks || !w->columns || !w->order || !w->spaces) return calve_error_nomem(err);
    for (size_t i = count; i-- > 0;) {
        const calve_pqw_leaf *leaf = &w->layout.leaves.items[i];
        w->chunks[i] = (calve_pqw_chunk){leaf, w->options->codec, w->options->level};
        w->columns[i] = (calve_pqw_column_writer){&w->chunks[i], w->layout.schema, w->options};
        w->order[leaf->physical == CALVE_PQ_BYTE_ARRAY ? front++ : --back] = i;
    }
    return CALVE_OK;
}

calve_status calve_parquet_writer_open(calve_writer **out, calve_sink *sink, const calve_type *schema,
                                       const calve_write_options *options, calve_pool *pool,
                                       calve_error *err) {
    *out = NULL;
    assert(options->row_group_bytes > 0 && options->page_bytes > 0 && options->page_rows > 0);
    parquet_writer *w = CALVE_NEW(parquet_writer, 1);
    CALVE_TRY(calve_allocated(w, err));
    *w = (parquet_writer){{writer_write, writer_size, writer_finish, writer_free}, options, pool};
    calve_status st;
    CALVE_CHECK(calve_pqw_layout_init(&w->layout, schema, options, err));
    CALVE_CHECK(prepare_columns(w, err));
    CALVE_CHECK(calve_pqw_assembler_init(&w->file, sink, &w->layout, options, err));
    *out = &w->base;
done:
    if (st != CALVE_OK) writer_free(&w->base);
    return st;
}
