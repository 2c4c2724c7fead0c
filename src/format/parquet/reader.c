/* reader.c: assembles a projection's columns. Leaves append to their own columns, and each struct, list and
 * map then takes its NULLs and lengths from the levels of one leaf below it.
 *
 * The leaves of a corrupt file can disagree, so a group checks its children before the batch is handed on. */
#include "format/parquet/reader.h"

#include "format/parquet/prefetch.h"
#include "format/parquet/workload.h"

/* Below this many rows, handing columns to other threads costs more than it saves. */
enum { PARALLEL_ROWS = 2048 };

typedef struct parquet_reader {
    calve_reader base;
    calve_pool *pool;
    calve_arena arena;
    calve_pq_binding root;
    calve_pq_prefetch prefetch;
    calve_buf *validity; /* scratch, for each top-level field */
    calve_pq_task *tasks;
} parquet_reader;

typedef struct request {
    parquet_reader *reader;
    calve_column *batch;
    uint64_t first;
    size_t count, wanted;
    const uint8_t *mask;
} request;

static calve_status disagree(const calve_pq_binding *b, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "the levels of column %s contradict each other",
                           b->node->path);
}

static calve_status append_constant(calve_column *column, const calve_pq_binding *b, size_t count,
                                    calve_error *err) {
    if (!b->constant.valid) return calve_column_append_nulls(column, count, err);
    if (!b->children) return calve_column_append_value(column, &b->constant, count, err);
    for (size_t i = 0; i < b->child_count; i++)
        CALVE_TRY(append_constant(&column->children[i], &b->children[i], count, err));
    return calve_column_extend(column, NULL, count, err);
}

/* Gives a constant field its value where its struct is there, and NULL elsewhere. */
static calve_status append_constant_within(calve_column *column, const calve_pq_binding *b,
                                           const uint8_t *valid, size_t count, calve_error *err) {
    if (!valid || !b->constant.valid) return append_constant(column, b, count, err);
    for (size_t i = 0, run; i < count; i += run) {
        const uint8_t *change = memchr(valid + i, !valid[i], count - i);
        run = change ? (size_t)(change - valid) - i : count - i;
        CALVE_TRY(valid[i] ? append_constant(column, b, run, err)
                           : calve_column_append_nulls(column, run, err));
    }
    return CALVE_OK;
}

/* Returns how many places the levels give a struct. */
static size_t place_structs(uint8_t *valid, const calve_pq_binding *b) {
    const uint8_t *repetitions = b->guide->repetitions.data, *definitions = b->guide->definitions.data;
    size_t count = b->guide->definitions.size, places = 0;
    calve_pq_depth depth = b->node->depth;
    if (b->guide->leaf->depth.repetition == 0) {
        for (size_t i = 0; i < count; i++) valid[i] = definitions[i] >= depth.definition;
        return count;
    }
    for (size_t i = 0; i < count; i++) {
        valid[places] = definitions[i] >= depth.definition;
        places += repetitions[i] <= depth.repetition && definitions[i] >= depth.place;
    }
    return places;
}

static bool is_null_where_parent_is(const calve_column *child, size_t first, const uint8_t *valid,
                                    size_t count) {
    const uint8_t *own = calve_column_validity(child);
    if (!own) return child->type->kind == CALVE_UNKNOWN;
    uint8_t stray = 0;
    for (size_t i = 0; i < count; i++) stray |= own[first + i] & (valid[i] ^ 1);
    return !stray;
}

static calve_status finish_struct(calve_column *column, const calve_pq_binding *b, calve_buf *scratch,
                                  size_t count, calve_error *err) {
    const uint8_t *valid = NULL;
    if (b->node->depth.definition) {
        CALVE_TRY(calve_buf_resize(scratch, b->guide->definitions.size, err));
        count = place_structs(scratch->data, b);
        if (memchr(scratch->data, 0, count)) valid = scratch->data;
    }
    for (size_t i = 0; i < b->child_count; i++) {
        calve_column *child = &column->children[i];
        if (!b->children[i].node)
            CALVE_TRY(append_constant_within(child, &b->children[i], valid, count, err));
        if (child->length != column->length + count) return disagree(b, err);
        if (valid && !is_null_where_parent_is(child, column->length, valid, count)) return disagree(b, err);
    }
    return calve_column_extend(column, valid, count, err);
}

static calve_status finish_collection(calve_column *column, const calve_pq_binding *b, calve_buf *scratch,
                                      calve_error *err) {
    const uint8_t *repetitions = b->guide->repetitions.data, *definitions = b->guide->definitions.data;
    size_t count = b->guide->definitions.size, places = 0;
    CALVE_TRY(calve_buf_resize(scratch, count, err));
    CALVE_TRY(calve_buf_reserve(&column->offsets, count * sizeof(int32_t), err));
    int32_t *offsets = calve_column_offsets(column) + column->length;
    size_t start = (size_t)offsets[0], end = start;
    if (count > INT32_MAX - start)
        return calve_error_set(err, CALVE_UNSUPPORTED, "one batch would hold over 2^31 items of column %s",
                               b->node->path);

    calve_pq_depth own = b->node->depth, item = b->node->children[0].depth;
    uint8_t *valid = scratch->data;
    /* Lengths are unpredictable, so nothing here branches on a level. */
    bool has_items = false, stray = false; /* the list at hand has an item, so that more may follow */
    for (size_t i = 0; i < count; i++) {
        uint8_t repetition = repetitions[i], definition = definitions[i];
        bool is_deeper = repetition > item.repetition, is_item = !is_deeper & (definition >= item.place);
        stray |= (repetition == item.repetition) & !(has_items & is_item);
        has_items = is_item | (is_deeper & has_items);
        valid[places] = definition >= own.definition;
        places += (repetition <= own.repetition) & (definition >= own.place);
        offsets[places] = (int32_t)(end += is_item);
    }
    offsets[0] = (int32_t)start; /* which a stray item would have moved */
    if (stray) return disagree(b, err);
    column->offsets.size += places * sizeof(int32_t);

    for (size_t i = 0; i < b->child_count; i++) {
        if (!b->children[i].node)
            CALVE_TRY(calve_column_append_nulls(&column->children[i], end - start, err));
        if (column->children[i].length != end) return disagree(b, err);
    }
    const uint8_t *keys =
        b->node->shape == CALVE_PQ_SHAPE_MAP ? calve_column_validity(column->children) : NULL;
    if (keys && memchr(keys + start, 0, end - start))
        return calve_error_set(err, CALVE_CORRUPT, "the map %s has a NULL key", b->node->path);
    return calve_column_extend(column, memchr(valid, 0, places) ? valid : NULL, places, err);
}

static calve_status read_node(calve_column *column, const calve_pq_binding *b, const request *q,
                              calve_buf *scratch, calve_error *err) {
    if (b->reader) CALVE_TRY(calve_pq_leaf_read(column, b->reader, q->first, q->count, q->mask, err));
    if (b->node->shape == CALVE_PQ_SHAPE_LEAF) return CALVE_OK;
    for (size_t i = 0; i < b->child_count; i++)
        if (b->children[i].node) CALVE_TRY(read_node(&column->children[i], &b->children[i], q, scratch, err));
    if (b->node->shape == CALVE_PQ_SHAPE_STRUCT) return finish_struct(column, b, scratch, q->wanted, err);
    return finish_collection(column, b, scratch, err);
}

static calve_status read_field(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const request *q = context;
    index = q->reader->tasks[index].column;
    const calve_pq_binding *b = &q->reader->root.children[index];
    calve_column *column = &q->batch->children[index];
    if (!b->node) return append_constant(column, b, q->wanted, err);
    size_t length = column->length + q->wanted, width = calve_type_width(column->type);
    /* Growing by steps would copy the values, and make the threads queue for the allocator. */
    if (width) CALVE_TRY(calve_buf_reserve(&column->values, q->wanted * width, err));
    if (calve_type_has_offsets(column->type))
        CALVE_TRY(calve_buf_reserve(&column->offsets, q->wanted * sizeof(int32_t), err));
    CALVE_TRY(read_node(column, b, q, &q->reader->validity[index], err));
    return column->length == length ? CALVE_OK : disagree(b, err);
}

calve_status calve_pq_reader_read(calve_column *batch, calve_reader *reader, uint64_t first, size_t count,
                                  const uint8_t *mask, calve_error *err) {
    parquet_reader *r = (parquet_reader *)reader;
    size_t wanted = mask ? calve_mask_count(mask, count) : count;
    if (wanted == 0) return CALVE_OK;
    calve_pq_prefetch_rows(&r->prefetch, first, count);
    request q = {r, batch, first, count, wanted, wanted < count ? mask : NULL};
    calve_pool *pool = count >= PARALLEL_ROWS && r->prefetch.leaves.count > 1 ? r->pool : NULL;
    CALVE_TRY(calve_pool_run(pool, r->root.child_count, read_field, &q, err));
    return calve_column_extend(batch, NULL, wanted, err);
}

calve_status calve_pq_reader_stretch(calve_stretch *out, calve_reader *reader, uint64_t first,
                                     calve_error *err) {
    parquet_reader *r = (parquet_reader *)reader;
    assert(r->root.child_count == 1);
    const calve_pq_binding *field = r->root.children;
    if (!field->node || field->node->shape != CALVE_PQ_SHAPE_LEAF) {
        *out = (calve_stretch){.end = reader->datafile->row_count};
        return CALVE_OK;
    }
    calve_pq_prefetch_rows(&r->prefetch, first, 1);
    return calve_pq_leaf_stretch(out, field->reader, first, err);
}

calve_status calve_pq_reader_indices(uint32_t *out, calve_reader *reader, uint64_t first, size_t count,
                                     calve_error *err) {
    return calve_pq_leaf_indices(out, ((parquet_reader *)reader)->root.children->reader, first, count, err);
}

/* The first row group stands for all. */
static calve_status order_fields(parquet_reader *r, const calve_pq_file *file, calve_error *err) {
    size_t count = r->root.child_count;
    bool matters = calve_pool_slots(r->pool) > 1 && file->footer.row_group_count;
    CALVE_TRY(calve_allocated(r->tasks = CALVE_ARENA_NEW(&r->arena, calve_pq_task, count), err));
    for (size_t i = 0; i < count; i++) {
        const calve_pq_node *node = r->root.children[i].node;
        r->tasks[i].column = i;
        for (size_t k = 0; matters && node && k < node->leaf_count; k++) {
            const calve_pq_chunk *chunk =
                calve_pq_file_chunk(file, 0, file->tree.leaves[node->first_leaf + k]);
            r->tasks[i].size += (int64_t)calve_pq_chunk_range(chunk).size;
        }
    }
    if (matters) calve_pq_largest_first(r->tasks, count);
    return CALVE_OK;
}

uint64_t calve_pq_reader_announce(calve_reader *reader, uint64_t most_bytes) {
    calve_pq_prefetch *prefetch = &((parquet_reader *)reader)->prefetch;
    uint64_t size = calve_pq_prefetch_size(prefetch);
    if (size <= most_bytes) calve_pq_prefetch_rows(prefetch, 0, (size_t)reader->datafile->row_count);
    return size;
}

calve_status calve_pq_reader_open(calve_reader **out, calve_datafile *datafile, const calve_type *projection,
                                  const calve_bitset *wanted, calve_pool *pool, calve_error *err) {
    *out = NULL;
    const calve_pq_file *file = calve_pq_file_of(datafile);
    parquet_reader *r = CALVE_NEW(parquet_reader, 1);
    CALVE_TRY(calve_allocated(r, err));
    r->base.datafile = datafile;
    r->pool = pool;

    calve_status st;
    CALVE_CHECK(calve_pq_bind(&r->root, &r->prefetch.leaves, &r->arena, file, projection, err));
    CALVE_CHECK(
        calve_allocated(r->validity = CALVE_ARENA_NEW(&r->arena, calve_buf, r->root.child_count), err));
    CALVE_CHECK(order_fields(r, file, err));
    CALVE_CHECK(calve_pq_prefetch_init(&r->prefetch, file, wanted, err));
    *out = &r->base;
done:
    if (st != CALVE_OK) calve_pq_reader_free(&r->base);
    return st;
}

void calve_pq_reader_free(calve_reader *reader) {
    parquet_reader *r = (parquet_reader *)reader;
    for (size_t i = 0; r->validity && i < r->root.child_count; i++) calve_buf_free(&r->validity[i]);
    calve_pq_prefetch_free(&r->prefetch);
    calve_arena_free(&r->arena);
    calve_free(r);
}
