/* append.c: appending NULLs, single values and ranges. Validity stays empty until a NULL arrives. */
#include "column/append.h"

calve_status calve_column_check_extent(uint64_t extent, calve_error *err) {
    if (extent <= INT32_MAX) return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED, "one batch of a column holds more than 2 GB of values");
}

uint8_t *calve_column_open_validity(calve_column *column, size_t count, calve_error *err) {
    if (calve_buf_reserve(&column->valid, column->length + count - column->valid.size, err) != CALVE_OK)
        return NULL;
    return column->valid.data + column->length;
}

void calve_column_close_validity(calve_column *column, size_t count) {
    size_t before = column->length;
    column->length += count;
    if (!column->valid.size) {
        if (!memchr(column->valid.data + before, 0, count)) return;
        memset(column->valid.data, 1, before);
    }
    column->valid.size = column->length;
}

calve_status calve_column_extend(calve_column *column, const uint8_t *valid, size_t count, calve_error *err) {
    if (valid && memchr(valid, 0, count)) {
        if (!column->valid.size) CALVE_TRY(calve_buf_fill(&column->valid, 1, column->length, err));
        CALVE_TRY(calve_buf_append(&column->valid, valid, count, err));
    } else if (column->valid.size) {
        CALVE_TRY(calve_buf_fill(&column->valid, 1, count, err));
    }
    column->length += count;
    return CALVE_OK;
}

/* Appends the offsets of `count` rows of `size` bytes or elements each. */
static calve_status append_even_offsets(calve_column *column, size_t size, size_t count, calve_error *err) {
    int32_t *ends = calve_column_claim_offsets(column, count, err);
    if (!ends) return CALVE_NO_MEMORY;
    size_t start = (size_t)ends[-1];
    CALVE_TRY(calve_column_check_extent(start + (uint64_t)size * count, err));
    for (size_t i = 0; i < count; i++) ends[i] = (int32_t)(start + (i + 1) * size);
    return CALVE_OK;
}

calve_status calve_column_append_nulls(calve_column *column, size_t count, calve_error *err) {
    if (!count) return CALVE_OK;
    if (calve_type_has_offsets(column->type)) {
        CALVE_TRY(append_even_offsets(column, 0, count, err));
    } else {
        CALVE_TRY(calve_buf_fill(&column->values, 0, count * calve_type_width(column->type), err));
        for (size_t i = 0; i < column->child_count; i++)
            CALVE_TRY(calve_column_append_nulls(&column->children[i], count, err));
    }
    if (!column->valid.size) CALVE_TRY(calve_buf_fill(&column->valid, 1, column->length, err));
    CALVE_TRY(calve_buf_fill(&column->valid, 0, count, err));
    column->length += count;
    return CALVE_OK;
}

/* What has been written is the source of the next copy, so the number of copies is logarithmic. */
calve_status calve_buf_append_repeated(calve_buf *buf, const void *value, size_t size, size_t count,
                                       calve_error *err) {
    size_t total = size * count;
    if (!total) return CALVE_OK;
    uint8_t *to = calve_buf_claim(buf, total, err);
    if (!to) return CALVE_NO_MEMORY;
    memcpy(to, value, size);
    for (size_t done = size; done < total; done *= 2) memcpy(to + done, to, CALVE_MIN(done, total - done));
    return CALVE_OK;
}

static calve_status append_nested(calve_column *column, const calve_value *value, size_t count,
                                  calve_error *err) {
    const calve_value *items = value->nested.items;
    size_t arity = column->child_count, item_count = value->nested.count;
    if (!calve_type_is_repeated(column->type)) {
        for (size_t i = 0; i < arity; i++)
            CALVE_TRY(calve_column_append_value(&column->children[i],
                                                i < item_count ? &items[i] : &(calve_value){0}, count, err));
        return CALVE_OK;
    }
    assert(item_count % arity == 0);
    CALVE_TRY(append_even_offsets(column, item_count / arity, count, err));
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < item_count; i++)
            CALVE_TRY(calve_column_append_value(&column->children[i % arity], &items[i], 1, err));
    return CALVE_OK;
}

static calve_status append_primitive(calve_column *column, const calve_value *value, size_t count,
                                     calve_error *err) {
    const calve_type *type = column->type;
    size_t width = calve_type_width(type);
    if (type->kind == CALVE_FLOAT)
        return calve_buf_append_repeated(&column->values, &(float){(float)value->real}, width, count, err);
    /* The members of the union share their first byte, and a narrow integer is the start of a wide one. */
    if (!calve_type_value_is_bytes(type))
        return calve_buf_append_repeated(&column->values, &value->decimal, width, count, err);
    if (calve_type_has_bytes(type))
        CALVE_TRY(append_even_offsets(column, value->bytes.size, count, err));
    else if (value->bytes.size != width)
        return calve_error_set(err, CALVE_INVALID, "a value of %zu bytes is not a %s", value->bytes.size,
                               CALVE_TYPE_NAME(type));
    return calve_buf_append_repeated(&column->values, value->bytes.data, value->bytes.size, count, err);
}

calve_status calve_column_append_value(calve_column *column, const calve_value *value, size_t count,
                                       calve_error *err) {
    if (!value->valid || column->type->kind == CALVE_UNKNOWN)
        return calve_column_append_nulls(column, count, err);
    CALVE_TRY(calve_type_is_nested(column->type) ? append_nested(column, value, count, err)
                                                 : append_primitive(column, value, count, err));
    return calve_column_extend(column, NULL, count, err);
}

calve_status calve_column_append_row(calve_column *batch, const calve_value *fields, calve_error *err) {
    calve_value row = {.valid = true, .nested = {fields, batch->child_count}};
    return calve_column_append_value(batch, &row, 1, err);
}

calve_status calve_column_append_range(calve_column *column, const calve_column *from, size_t first,
                                       size_t count, calve_error *err) {
    assert(first + count <= from->length && column->child_count == from->child_count);
    if (!count) return CALVE_OK;
    calve_span inner = {first, count};
    if (calve_type_has_offsets(column->type)) {
        const int32_t *source = calve_column_offsets(from) + first;
        int32_t *ends = calve_column_claim_offsets(column, count, err);
        if (!ends) return CALVE_NO_MEMORY;
        inner = (calve_span){(size_t)source[0], (size_t)(source[count] - source[0])};
        CALVE_TRY(calve_column_check_extent((size_t)ends[-1] + inner.count, err));
        int32_t shift = ends[-1] - source[0];
        for (size_t i = 0; i < count; i++) ends[i] = source[i + 1] + shift;
    }
    size_t unit = calve_type_has_bytes(column->type) ? 1 : calve_type_width(column->type);
    if (unit)
        CALVE_TRY(calve_buf_append(&column->values, from->values.data + inner.first * unit,
                                   inner.count * unit, err));
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(calve_column_append_range(&column->children[i], &from->children[i], inner.first,
                                            inner.count, err));
    return calve_column_extend(column, from->valid.size ? from->valid.data + first : NULL, count, err);
}
