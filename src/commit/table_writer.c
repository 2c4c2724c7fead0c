/* table_writer.c: rows go straight to a file while they are all of one partition, as in most writes. From
 * then on, and in a sorted table from the start, they go through one sort by partition and order, which may
 * spill. */
#include "commit/table_writer.h"

#include "commit/partitioner.h"
#include "storage/sorter.h"

enum { SIZE_CHECK_ROWS = 1000 };

struct calve_table_writer {
    calve_txn *txn;
    calve_change *change;
    calve_table_writer_options options;
    calve_content content;
    const calve_type *schema;
    const calve_sort_order *order; /* NULL if unsorted */
    calve_write_options format;
    calve_arena arena;
    calve_partitioner partitioner;

    calve_sorter *sorter;
    calve_column keyed; /* the row, its partition's number, and its sort keys */
    calve_column slice;

    uint32_t partition;
    calve_new_file file;
    calve_writer *writer;
};

static bool can_follow(const calve_sort_order *order, const calve_type *schema) {
    for (size_t i = 0; i < order->field_count; i++) {
        calve_field_path path;
        const calve_field *source = calve_schema_find(schema, order->fields[i].source_id, &path);
        if (!source || path.repeated || order->fields[i].transform.kind == CALVE_UNKNOWN_TRANSFORM ||
            !calve_transform_type(order->fields[i].transform, source->type))
            return false;
    }
    return order->field_count > 0;
}

static calve_status set_up(calve_table_writer *w, calve_error *err) {
    const calve_metadata *metadata = w->change->view.metadata;
    calve_table_writer_options *options = &w->options;
    w->content = options->equality ? CALVE_EQUALITY_DELETES : CALVE_DATA;
    w->schema = options->equality ? options->equality->schema : w->change->stored;
    if (!options->equality && !options->presorted && metadata->sort_order &&
        can_follow(metadata->sort_order, w->schema))
        w->order = metadata->sort_order;
    if (!options->target_bytes)
        CALVE_TRY(calve_props_int(&options->target_bytes, &metadata->properties,
                                  options->equality ? "write.delete.target-file-size-bytes"
                                                    : "write.target-file-size-bytes",
                                  options->equality ? 64 << 20 : 512 << 20, err));
    CALVE_TRY(calve_table_write_options(&w->format, &w->arena, metadata, w->content, err));
    CALVE_TRY(calve_column_init(&w->slice, w->schema, err));
    return calve_partitioner_init(&w->partitioner, options->spec ? options->spec : metadata->spec, err);
}

calve_status calve_table_writer_open(calve_table_writer **out, calve_txn *txn, calve_change *change,
                                     const calve_table_writer_options *options, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_table_writer, 1), err));
    **out = (calve_table_writer){txn, change, options ? *options : (calve_table_writer_options){0}};
    calve_status st = set_up(*out, err);
    if (st != CALVE_OK) {
        calve_table_writer_free(*out);
        *out = NULL;
    }
    return st;
}

void calve_table_writer_free(calve_table_writer *w) {
    if (!w) return;
    calve_writer_free(w->writer);
    calve_new_file_discard(&w->file);
    calve_sorter_free(w->sorter);
    calve_column_free(&w->keyed);
    calve_column_free(&w->slice);
    calve_partitioner_free(&w->partitioner);
    calve_arena_free(&w->arena);
    calve_free(w);
}

static calve_status open_file(calve_table_writer *w, calve_error *err) {
    calve_entry partition = {0};
    calve_arena arena = {0};
    calve_status st = calve_partitioner_describe(&partition, &arena, &w->partitioner, w->partition, err);
    if (st == CALVE_OK)
        st = calve_new_file_open(&w->file, w->txn, w->content, w->format.format, &partition, err);
    calve_arena_absorb(&w->file.arena, &arena);
    CALVE_TRY(st);
    calve_entry *entry = w->file.entry;
    const calve_keys *keys = w->options.equality;
    if (keys) {
        entry->equality_id_count = (uint32_t)keys->count;
        CALVE_TRY(calve_allocated(entry->equality_ids = calve_arena_copy(&w->file.arena, keys->ids,
                                                                         keys->count * sizeof *keys->ids),
                                  err));
    }
    entry->sort_order_id = w->order ? w->order->id : 0;
    if (w->options.keeps_sequence) entry->sequence = w->change->read->sequence;
    return calve_writer_open(&w->writer, w->file.sink, w->schema, &w->format, w->change->view.env->pool, err);
}

static calve_status close_file(calve_table_writer *w, calve_error *err) {
    if (!w->writer) return CALVE_OK;
    calve_written written;
    CALVE_TRY(calve_writer_finish(&written, &w->file.arena, w->writer, err));
    calve_writer_free(w->writer);
    w->writer = NULL;
    return calve_new_file_add(&w->file, w->change, &written, err);
}

/* How many more rows the open file should take before its size is looked at again. */
static size_t rows_that_fit(const calve_table_writer *w, const calve_column *batch) {
    uint64_t size = calve_writer_size(w->writer), target = (uint64_t)CALVE_MAX(w->options.target_bytes, 0);
    uint64_t row_bytes = calve_column_size(batch) / batch->length + 1;
    return (size_t)CALVE_MAX((target - CALVE_MIN(size, target)) / row_bytes, (uint64_t)SIZE_CHECK_ROWS);
}

static calve_status write_run(calve_table_writer *w, uint32_t partition, const calve_column *batch,
                              size_t first, size_t end, calve_error *err) {
    if (partition != w->partition) CALVE_TRY(close_file(w, err));
    w->partition = partition;
    while (first < end) {
        CALVE_TRY(calve_env_check(w->change->view.env, err));
        if (!w->writer) CALVE_TRY(open_file(w, err));
        size_t room = rows_that_fit(w, batch), count = CALVE_MIN(end - first, room);
        if (count < batch->length) {
            calve_column_clear(&w->slice);
            CALVE_TRY(calve_column_append_range(&w->slice, batch, first, count, err));
        }
        CALVE_TRY(calve_writer_write(w->writer, count < batch->length ? &w->slice : batch, err));
        if ((int64_t)calve_writer_size(w->writer) >= w->options.target_bytes) CALVE_TRY(close_file(w, err));
        first += count;
    }
    return CALVE_OK;
}

static calve_status start_sorter(calve_table_writer *w, calve_error *err) {
    size_t count = 2 + (w->order ? w->order->field_count : 0);
    calve_field *fields = CALVE_ARENA_NEW(&w->arena, calve_field, count);
    calve_sorter_key *keys = CALVE_ARENA_NEW(&w->arena, calve_sorter_key, count);
    CALVE_TRY(calve_allocated(fields ? keys : NULL, err));
    fields[0] = (calve_field){CALVE_NO_ID, "row", w->schema};
    fields[1] = (calve_field){CALVE_NO_ID, "partition", calve_type_of(CALVE_INT)};
    keys[0].column = 1;
    for (size_t i = 2; i < count; i++) {
        const calve_sort_field *by = &w->order->fields[i - 2];
        fields[i] = (calve_field){
            CALVE_NO_ID, "key",
            calve_transform_type(by->transform, calve_schema_find(w->schema, by->source_id, NULL)->type)};
        keys[i - 1] = (calve_sorter_key){i, by->descending, by->nulls_last};
    }
    const calve_type *type = calve_type_nested(&w->arena, CALVE_STRUCT, fields, count);
    CALVE_TRY(calve_allocated(type, err));
    CALVE_TRY(calve_column_init(&w->keyed, type, err));
    const calve_env *env = w->change->view.env;
    calve_sorter_options options = {keys, count - 1,
                                    .budget = calve_mem_share() / calve_pool_slots(env->pool)};
    return calve_sorter_new(&w->sorter, env, type, &options, err);
}

static calve_status hold_back(calve_table_writer *w, const calve_column *batch, calve_error *err) {
    if (!w->sorter) CALVE_TRY(start_sorter(w, err));
    calve_column_clear(&w->keyed);
    calve_column *parts = w->keyed.children;
    for (size_t i = 2; i < w->keyed.child_count; i++) {
        const calve_sort_field *by = &w->order->fields[i - 2];
        CALVE_TRY(
            calve_transform_column(&parts[i], by->transform, calve_column_find(batch, by->source_id), err));
    }
    /* The row and its partition are only lent. */
    calve_column own[] = {parts[0], parts[1]};
    parts[0] = *batch;
    parts[1] = w->partitioner.ids;
    w->keyed.length = batch->length;
    calve_status st = calve_sorter_add(w->sorter, &w->keyed, NULL, err);
    memcpy(parts, own, sizeof own);
    return st;
}

calve_status calve_table_writer_write(calve_table_writer *w, const calve_column *batch, calve_error *err) {
    size_t length = batch->length;
    if (!length) return CALVE_OK;
    CALVE_TRY(calve_partitioner_assign(&w->partitioner, batch, err));
    if (!w->order && calve_partitioner_count(&w->partitioner) == 1)
        return write_run(w, 0, batch, 0, length, err);
    return hold_back(w, batch, err); /* the first partition sorts first, and so continues the open file */
}

calve_status calve_table_writer_finish(calve_table_writer *w, calve_error *err) {
    calve_rows *sorted = NULL;
    calve_column *batch = NULL;
    calve_status st = w->sorter ? calve_sorter_finish(&sorted, w->sorter, err) : CALVE_OK;
    w->sorter = NULL;
    while (sorted && (st = calve_rows_next(&batch, sorted, err)) == CALVE_OK && batch) {
        const uint32_t *ids = CALVE_VALUES(&batch->children[1], uint32_t);
        for (size_t first = 0, end = 0; first < batch->length; first = end) {
            while (end < batch->length && ids[end] == ids[first]) end++;
            CALVE_CHECK(write_run(w, ids[first], &batch->children[0], first, end, err));
        }
    }
    if (st == CALVE_OK) st = close_file(w, err);
done:
    calve_rows_free(sorted);
    return st;
}
