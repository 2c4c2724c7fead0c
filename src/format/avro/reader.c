/* reader.c: decodes Avro records straight into columns.
 *
 * A block with no wanted row is never read, and neither is any block when the file has none of the columns.
 */
#include "format/avro/reader.h"

#include "format/avro/decode.h"

/* A binding, and the values of the struct fields that do not come from the file. */
typedef struct step {
    calve_avro_binding binding; /* its `field` is NULL where a constant wins */
    struct step *children;
    struct filler {
        size_t index;
        const calve_value *value;
    } * fillers;
    size_t filler_count;
} step;

typedef struct {
    calve_reader base;
    const calve_avro_file *avro;
    calve_arena arena;
    step root;
    calve_avro_scratch scratch;
    size_t next_block;
    calve_cursor cursor;
    uint64_t row, block_end; /* the cursor's row, and the first row after its block */
} avro_reader;

static calve_status plan(step *out, avro_reader *reader, const calve_avro_binding *binding,
                         calve_error *err) {
    static const calve_value null = {0};
    const calve_datafile *datafile = reader->base.datafile;
    out->binding = *binding;
    if (!binding->children) return CALVE_OK;
    const calve_type *type = binding->field->type;
    out->children = CALVE_ARENA_NEW(&reader->arena, step, binding->node->count);
    out->fillers = CALVE_ARENA_NEW(&reader->arena, struct filler, type->field_count);
    if (!out->children || !out->fillers) return calve_error_nomem(err);

    for (size_t i = 0; i < binding->node->count; i++) {
        const calve_avro_binding *child = &binding->children[i];
        const calve_value *value = child->field && type->kind == CALVE_STRUCT
                                       ? calve_datafile_constant(datafile, child->field->id)
                                       : NULL;
        if (value) {
            out->fillers[out->filler_count++] = (struct filler){child->index, value};
            out->children[i].binding.node = child->node;
        } else {
            CALVE_TRY(plan(&out->children[i], reader, child, err));
        }
    }
    for (size_t i = 0; i < binding->absent_count; i++) {
        const calve_field *field = &type->fields[binding->absent[i]];
        const calve_value *value = calve_datafile_constant(datafile, field->id);
        if (!value) value = field->initial_default;
        if (!value && field->required)
            return calve_error_set(err, CALVE_CORRUPT, "it lacks the required field \"%s\" (id %" PRId32 ")",
                                   field->name, field->id);
        out->fillers[out->filler_count++] = (struct filler){binding->absent[i], value ? value : &null};
    }
    return CALVE_OK;
}

static bool needs_file(const avro_reader *reader) {
    return reader->root.filler_count < reader->root.binding.field->type->field_count;
}

static calve_status prefetch(const avro_reader *reader, const calve_bitset *wanted, calve_error *err) {
    const calve_avro_file *avro = reader->avro;
    if (!needs_file(reader) || !avro->file->ops->prefetch) return CALVE_OK;
    calve_range *ranges = CALVE_NEW(calve_range, avro->block_count);
    CALVE_TRY(calve_allocated(ranges, err));
    size_t count = 0;
    for (const calve_avro_block *block = avro->blocks; block && block < avro->blocks + avro->block_count;
         block++)
        if (!wanted || calve_bitset_count_range(wanted, block->first_row, block->row_count))
            ranges[count++] = block->range;
    calve_file_prefetch(avro->file, ranges, count);
    calve_free(ranges);
    return CALVE_OK;
}

calve_status calve_avro_reader_open(calve_reader **out, calve_datafile *datafile,
                                    const calve_type *projection, const calve_bitset *wanted,
                                    calve_pool *pool, calve_error *err) {
    (void)pool; /* a record's fields follow one another */
    *out = NULL;
    avro_reader *reader = CALVE_NEW(avro_reader, 1);
    CALVE_TRY(calve_allocated(reader, err));
    reader->base.datafile = datafile;
    reader->avro = &((calve_avro_datafile *)datafile)->avro;
    calve_avro_binding binding;
    calve_status st;
    CALVE_CHECK(calve_avro_bind(&binding, &reader->arena, reader->avro->root, projection, false, err));
    CALVE_CHECK(plan(&reader->root, reader, &binding, err));
    CALVE_CHECK(prefetch(reader, wanted, err));
    *out = &reader->base;
done:
    if (st != CALVE_OK) calve_avro_reader_free(&reader->base);
    return st;
}

void calve_avro_reader_free(calve_reader *base) {
    avro_reader *reader = (avro_reader *)base;
    calve_avro_scratch_free(&reader->scratch);
    calve_arena_free(&reader->arena);
    calve_free(reader);
}

static inline calve_status count_value(calve_column *column, calve_error *err) {
    if (column->valid.size) CALVE_TRY(calve_buf_append(&column->valid, "\1", 1, err));
    column->length++;
    return CALVE_OK;
}

static inline calve_status append_offset(calve_column *column, size_t end, calve_error *err) {
    if (end > INT32_MAX)
        return calve_error_set(err, CALVE_UNSUPPORTED, "one batch of a column holds more than 2 GB");
    return calve_buf_append(&column->offsets, &(int32_t){(int32_t)end}, sizeof(int32_t), err);
}

static inline calve_status append_primitive(calve_column *column, const calve_value *value,
                                            calve_error *err) {
    calve_buf *to = &column->values;
    switch (column->type->kind) {
    case CALVE_BOOLEAN: return calve_buf_append(to, &(uint8_t){(uint8_t)value->integer}, 1, err);
    case CALVE_INT:
    case CALVE_DATE: return calve_buf_append(to, &(int32_t){(int32_t)value->integer}, sizeof(int32_t), err);
    case CALVE_FLOAT: return calve_buf_append(to, &(float){(float)value->real}, sizeof(float), err);
    case CALVE_DOUBLE: return calve_buf_append(to, &value->real, sizeof value->real, err);
    case CALVE_DECIMAL: return calve_buf_append(to, &value->decimal, sizeof value->decimal, err);
    case CALVE_UUID:
    case CALVE_FIXED: return calve_buf_append(to, value->bytes.data, value->bytes.size, err);
    case CALVE_STRING:
    case CALVE_BINARY:
    case CALVE_GEOMETRY:
    case CALVE_GEOGRAPHY:
        CALVE_TRY(append_offset(column, to->size + value->bytes.size, err));
        return calve_buf_append(to, value->bytes.data, value->bytes.size, err);
    default: return calve_buf_append(to, &value->integer, sizeof value->integer, err);
    }
}

static calve_status read_value(calve_column *column, calve_cursor *c, const step *s, calve_error *err);

static calve_status read_children(calve_column *column, calve_cursor *c, const step *s, calve_error *err) {
    for (const step *child = s->children, *end = child + s->binding.node->count; child < end; child++) {
        if (child->binding.field)
            CALVE_TRY(read_value(&column->children[child->binding.index], c, child, err));
        else if (!calve_avro_skip(c, child->binding.node))
            return calve_avro_bad_value(child->binding.node, err);
    }
    return CALVE_OK;
}

static calve_status fill(calve_column *column, const step *s, size_t count, calve_error *err) {
    for (size_t i = 0; i < s->filler_count; i++)
        CALVE_TRY(calve_column_append_value(&column->children[s->fillers[i].index], s->fillers[i].value,
                                            count, err));
    return CALVE_OK;
}

static calve_status read_items(calve_column *column, calve_cursor *c, const step *s, calve_error *err) {
    const calve_avro_node *node = s->binding.node;
    const calve_column *items = column->children; /* or keys */
    for (size_t count; calve_avro_get_run(&count, c, node);) {
        if (count == 0) return append_offset(column, items->length, err);
        while (count-- > 0) {
            CALVE_TRY(read_children(column, c, s, err));
            if (node->kind == CALVE_AVRO_MAP && calve_column_is_null(items, items->length - 1))
                return calve_error_set(err, CALVE_CORRUPT, "the map \"%s\" has a NULL key", node->name);
        }
    }
    return calve_avro_bad_value(node, err);
}

static calve_status read_value(calve_column *column, calve_cursor *c, const step *s, calve_error *err) {
    const calve_avro_node *node = s->binding.node;
    bool present;
    if (!calve_avro_get_presence(&present, c, node)) return calve_avro_bad_value(node, err);
    if (!present) return calve_column_append_nulls(column, 1, err);
    if (!s->children) {
        calve_value value;
        if (!calve_avro_get_value(&value, c, &s->binding)) return calve_avro_bad_value(node, err);
        CALVE_TRY(append_primitive(column, &value, err));
    } else if (node->kind == CALVE_AVRO_RECORD) {
        CALVE_TRY(read_children(column, c, s, err));
        CALVE_TRY(fill(column, s, 1, err));
    } else {
        CALVE_TRY(read_items(column, c, s, err));
    }
    return count_value(column, err);
}

static calve_status seek(avro_reader *reader, uint64_t row, calve_error *err) {
    assert(row >= reader->row);
    if (row >= reader->block_end) {
        const calve_avro_block *block;
        do block = &reader->avro->blocks[reader->next_block++];
        while (row >= block->first_row + block->row_count);
        CALVE_TRY(calve_avro_load_block(&reader->cursor, &reader->scratch, reader->avro,
                                        reader->next_block - 1, err));
        reader->row = block->first_row;
        reader->block_end = block->first_row + block->row_count;
    }
    for (; reader->row < row; reader->row++)
        if (!calve_avro_skip(&reader->cursor, reader->avro->root))
            return calve_avro_bad_value(reader->avro->root, err);
    return CALVE_OK;
}

static calve_status read_row(calve_column *batch, avro_reader *reader, uint64_t row, calve_error *err) {
    CALVE_TRY(seek(reader, row, err));
    CALVE_TRY(read_children(batch, &reader->cursor, &reader->root, err));
    return ++reader->row == reader->block_end ? calve_avro_end_block(&reader->cursor, err) : CALVE_OK;
}

calve_status calve_avro_reader_read(calve_column *batch, calve_reader *base, uint64_t first, size_t count,
                                    const uint8_t *mask, calve_error *err) {
    avro_reader *reader = (avro_reader *)base;
    assert(first + count <= reader->avro->row_count);
    for (size_t i = 0, end = needs_file(reader) ? count : 0; i < end; i++) {
        calve_status st = !mask || mask[i] ? read_row(batch, reader, first + i, err) : CALVE_OK;
        if (st != CALVE_OK) return calve_error_wrap(err, st, "row %" PRIu64, first + i);
    }
    size_t taken = mask ? calve_mask_count(mask, count) : count;
    CALVE_TRY(fill(batch, &reader->root, taken, err));
    return calve_column_extend(batch, NULL, taken, err);
}
