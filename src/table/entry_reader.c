/* entry_reader.c: walks a file in windows. The file's reader leaves NULL in the metadata columns that are not
 * stored, and they are filled in here. */
#include "table/entry_reader.h"

enum { POOLED_BATCH_ROWS = 8 * CALVE_BATCH_ROWS, BATCH_FILE_BYTES = 4 << 20 };

/* Larger when threads share the columns, so that each gets work worth waking for; smaller for wide rows. */
static size_t choose_batch_rows(const calve_read_request *request) {
    uint64_t rows = calve_pool_slots(request->pool) > 1 ? POOLED_BATCH_ROWS : CALVE_BATCH_ROWS;
    uint64_t row_bytes = request->datafile->file->size / (request->datafile->row_count + 1) + 1;
    return (size_t)CALVE_MIN(rows, BATCH_FILE_BYTES / row_bytes + 1);
}

static bool is_metadata(int32_t id) {
    return id >= CALVE_ID_FIRST_RESERVED && calve_schema_find(&calve_metadata_columns, id, NULL);
}

calve_status calve_entry_reader_open(calve_entry_reader *reader, const calve_read_request *request,
                                     calve_error *err) {
    *reader = (calve_entry_reader){
        .entry = request->entry,
        .rows = request->rows,
        .next = request->first,
        .end = request->end ? request->end : request->datafile->row_count,
        .most_rows = choose_batch_rows(request),
        .wants_positions = request->positions,
    };
    reader->batch_rows = calve_batch_rows(&reader->batch, reader->most_rows);
    const calve_type *projection = request->projection;
    calve_field *fields =
        calve_arena_copy(&reader->arena, projection->fields, projection->field_count * sizeof *fields);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < projection->field_count; i++) {
        if (!is_metadata(fields[i].id)) continue;
        fields[i].required = false;
        reader->wants_positions |= fields[i].id == CALVE_ID_POS || fields[i].id == CALVE_ID_ROW_ID;
    }
    const calve_type *stored =
        calve_type_nested(&reader->arena, CALVE_STRUCT, fields, projection->field_count);
    CALVE_TRY(calve_allocated(stored, err));
    CALVE_TRY(calve_column_init(&reader->batch, projection, err));
    return calve_reader_open(&reader->reader, request->datafile, stored, request->rows, request->pool, err);
}

void calve_entry_reader_free(calve_entry_reader *reader) {
    calve_reader_free(reader->reader);
    calve_column_free(&reader->batch);
    CALVE_VEC_FREE(&reader->positions);
    calve_buf_free(&reader->mask);
    calve_arena_free(&reader->arena);
    *reader = (calve_entry_reader){0};
}

static calve_status note_positions(calve_entry_reader *reader, size_t count, const uint8_t *mask,
                                   calve_error *err) {
    CALVE_TRY(CALVE_VEC_RESERVE(&reader->positions, count + 1, err));
    uint64_t *to = reader->positions.items + reader->positions.count, first = reader->next;
    size_t found = 0;
    if (mask) {
        for (size_t i = 0; i < count; found += mask[i++]) to[found] = first + i;
    } else {
        for (; found < count; found++) to[found] = first + found;
    }
    reader->positions.count += found;
    return CALVE_OK;
}

/* Appends the chosen rows of the next window that has any, stopping at `end`. */
static calve_status read_window(calve_entry_reader *reader, uint64_t end, calve_error *err) {
    if (reader->rows) {
        uint64_t chosen = calve_bitset_next(reader->rows, reader->next, true);
        reader->next = CALVE_MIN(chosen, end);
    }
    size_t count = (size_t)CALVE_MIN(end - reader->next, reader->batch_rows);
    if (!count) return CALVE_OK;
    const uint8_t *mask = NULL;
    if (reader->rows && calve_bitset_count_range(reader->rows, reader->next, count) < count) {
        CALVE_TRY(calve_buf_resize(&reader->mask, count, err));
        calve_bitset_to_mask(reader->mask.data, reader->rows, reader->next, count);
        mask = reader->mask.data;
    }
    if (reader->wants_positions) CALVE_TRY(note_positions(reader, count, mask, err));
    CALVE_TRY(calve_reader_read(&reader->batch, reader->reader, reader->next, count, mask, err));
    reader->next += count;
    reader->batch_rows = calve_batch_rows(&reader->batch, reader->most_rows);
    return CALVE_OK;
}

/* Gives each NULL the value `base`, plus its row's position unless `positions` is NULL. */
static void inherit(calve_column *column, int64_t base, const uint64_t *positions) {
    const uint8_t *valid = calve_column_validity(column);
    int64_t *values = CALVE_VALUES(column, int64_t);
    for (size_t i = 0; valid && i < column->length; i++)
        if (!valid[i]) values[i] = (int64_t)((uint64_t)base + (positions ? positions[i] : 0));
    calve_buf_clear(&column->valid);
}

static calve_status repeat(calve_column *column, calve_value value, calve_error *err) {
    size_t length = column->length;
    calve_column_clear(column);
    return calve_column_append_value(column, &value, length, err);
}

static calve_status fill_metadata(calve_entry_reader *reader, calve_error *err) {
    const calve_entry *entry = reader->entry;
    bool has_lineage = entry->first_row_id != CALVE_UNASSIGNED;
    for (size_t i = 0; i < reader->batch.child_count; i++) {
        calve_column *column = &reader->batch.children[i];
        switch (reader->batch.type->fields[i].id) {
        case CALVE_ID_FILE: CALVE_TRY(repeat(column, calve_value_text(entry->path), err)); break;
        case CALVE_ID_SPEC: CALVE_TRY(repeat(column, calve_value_integer(entry->spec_id), err)); break;
        case CALVE_ID_POS:
            CALVE_TRY(repeat(column, (calve_value){0}, err));
            inherit(column, 0, reader->positions.items);
            break;
        case CALVE_ID_ROW_ID:
            if (has_lineage) inherit(column, entry->first_row_id, reader->positions.items);
            break;
        case CALVE_ID_LAST_UPDATED:
            if (has_lineage) inherit(column, entry->sequence, NULL);
            break;
        default: break;
        }
    }
    return CALVE_OK;
}

static calve_status refill(calve_entry_reader *reader, uint64_t end, bool whole, calve_error *err) {
    calve_column_clear(&reader->batch);
    reader->positions.count = 0;
    while (reader->next < end && (whole || reader->batch.length <= reader->batch_rows / 4))
        CALVE_TRY(read_window(reader, end, err));
    return fill_metadata(reader, err);
}

calve_status calve_entry_reader_next(calve_entry_reader *reader, calve_error *err) {
    return refill(reader, reader->end, false, err);
}

calve_status calve_entry_reader_until(calve_entry_reader *reader, uint64_t end, calve_error *err) {
    return refill(reader, CALVE_MIN(end, reader->end), true, err);
}

calve_status calve_entry_reader_mask(calve_buf *mask, const calve_entry_reader *reader,
                                     const calve_bitset *rows, calve_error *err) {
    size_t count = reader->positions.count;
    const uint64_t *positions = reader->positions.items;
    CALVE_TRY(calve_buf_resize(mask, count, err));
    if (count && positions[count - 1] - positions[0] == count - 1)
        calve_bitset_to_mask(mask->data, rows, positions[0], count);
    else
        for (size_t i = 0; i < count; i++) mask->data[i] = calve_bitset_get(rows, positions[i]);
    return CALVE_OK;
}

calve_status calve_read_each(const calve_env *env, const calve_read_request *request, calve_visit_fn visit,
                             void *context, calve_error *err) {
    calve_entry_reader reader;
    calve_status st;
    CALVE_CHECK(calve_entry_reader_open(&reader, request, err));
    for (;;) {
        CALVE_CHECK(calve_env_check(env, err));
        CALVE_CHECK(calve_entry_reader_next(&reader, err));
        if (!reader.batch.length) break;
        CALVE_CHECK(visit(context, &reader, err));
    }
done:
    calve_entry_reader_free(&reader);
    return st;
}

typedef struct {
    calve_evaluator *evaluator;
    calve_buf mask;
    calve_bitset *matches;
} matching;

static calve_status note_matches(void *context, calve_entry_reader *reader, calve_error *err) {
    matching *m = context;
    size_t length = reader->batch.length;
    const uint64_t *positions = reader->positions.items;
    calve_buf_clear(&m->mask);
    CALVE_TRY(calve_buf_fill(&m->mask, 1, length, err));
    CALVE_TRY(calve_evaluate_filter(m->mask.data, m->evaluator, &reader->batch, err));
    const uint8_t *start = m->mask.data, *end = start + length;
    for (const uint8_t *at = start; (at = memchr(at, 1, (size_t)(end - at))); at++)
        calve_bitset_set(m->matches, positions[at - start]);
    return CALVE_OK;
}

calve_status calve_read_matches(calve_bitset *matches, const calve_env *env,
                                const calve_read_request *request, const calve_expr *condition,
                                calve_error *err) {
    calve_read_request with_positions = *request;
    with_positions.positions = true;
    matching m = {.matches = matches};
    CALVE_TRY(calve_evaluator_new(&m.evaluator, condition, err));
    calve_status st = calve_read_each(env, &with_positions, note_matches, &m, err);
    calve_evaluator_free(m.evaluator);
    calve_buf_free(&m.mask);
    return st;
}

calve_status calve_columns_read(const calve_type **out, calve_arena *arena, const calve_type *schema,
                                const calve_expr *const *exprs, size_t count, calve_error *err) {
    calve_ids ids = {0};
    const calve_type *all;
    calve_status st;
    for (size_t i = 0; i < count; i++) CALVE_CHECK(calve_expr_columns(&ids, exprs[i], err));
    CALVE_CHECK(calve_schema_union(&all, arena, schema, &calve_metadata_columns, err));
    st = calve_schema_select(out, arena, all, ids.items, ids.count, err);
done:
    CALVE_VEC_FREE(&ids);
    return st;
}

calve_status calve_update_inputs(const calve_type **out, calve_arena *arena, const calve_type *schema,
                                 const calve_type *output, const calve_expr *const *values,
                                 calve_error *err) {
    const calve_type *read;
    CALVE_TRY(calve_columns_read(&read, arena, schema, values, schema->field_count, err));
    return calve_schema_union(out, arena, output, read, err);
}
