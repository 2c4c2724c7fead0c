/* serial.c: each column is its length, its three buffers after their sizes, and then its children. */
#include "column/serial.h"

#include "base/cursor.h"

calve_status calve_column_serialize(calve_buf *out, const calve_column *column, calve_error *err) {
    const calve_buf *buffers[] = {&column->valid, &column->values, &column->offsets};
    CALVE_TRY(calve_buf_reserve(out, calve_column_size(column), err));
    CALVE_TRY(calve_buf_append_varint(out, column->length, err));
    for (size_t i = 0; i < CALVE_COUNT(buffers); i++) {
        CALVE_TRY(calve_buf_append_varint(out, buffers[i]->size, err));
        CALVE_TRY(calve_buf_append(out, buffers[i]->data, buffers[i]->size, err));
    }
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(calve_column_serialize(out, &column->children[i], err));
    return CALVE_OK;
}

static calve_status damaged(calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "a stored batch is damaged");
}

static calve_status read_column(calve_column *column, calve_cursor *c, calve_error *err) {
    calve_buf *buffers[] = {&column->valid, &column->values, &column->offsets};
    uint64_t length, size;
    if (!calve_cursor_varint(&length, c) || length > UINT32_MAX) return damaged(err);
    column->length = length;
    for (size_t i = 0; i < CALVE_COUNT(buffers); i++) {
        calve_bytes bytes;
        if (!calve_cursor_varint(&size, c) || !calve_cursor_take(&bytes, c, size)) return damaged(err);
        if (!size) continue;
        if (buffers[i] == &column->offsets && !calve_type_has_offsets(column->type)) return damaged(err);
        calve_buf_clear(buffers[i]);
        CALVE_TRY(calve_buf_append(buffers[i], bytes.data, bytes.size, err));
    }
    for (size_t i = 0; i < column->child_count; i++) CALVE_TRY(read_column(&column->children[i], c, err));
    return CALVE_OK;
}

calve_status calve_column_deserialize(calve_column *column, calve_bytes bytes, calve_error *err) {
    calve_cursor c = calve_cursor_of(bytes);
    calve_column_clear(column);
    calve_status st = read_column(column, &c, err);
    if (st == CALVE_OK && (calve_cursor_left(&c) || !calve_column_is_sound(column))) st = damaged(err);
    if (st != CALVE_OK) calve_column_clear(column);
    return st;
}
