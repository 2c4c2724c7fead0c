/* column.c: a column's life, reading single values from it, and the rules about its NULLs. */
#include "column/column.h"

#include "base/bitset.h"
#include "base/mem.h"
#include "column/field_index.h"

calve_status calve_column_init(calve_column *column, const calve_type *type, calve_error *err) {
    calve_column_free(column);
    column->type = type;
    CALVE_TRY(calve_buf_reserve(&column->values, 0, err));
    if (calve_type_has_offsets(type)) CALVE_TRY(calve_buf_fill(&column->offsets, 0, sizeof(int32_t), err));
    if (!type->field_count) return CALVE_OK;
    CALVE_TRY(calve_allocated(column->children = CALVE_NEW(calve_column, type->field_count), err));
    column->child_count = type->field_count;
    for (size_t i = 0; i < type->field_count; i++)
        CALVE_TRY(calve_column_init(&column->children[i], type->fields[i].type, err));
    return CALVE_OK;
}

void calve_column_clear(calve_column *column) {
    column->length = column->valid.size = column->values.size = 0;
    if (column->offsets.data) {
        column->offsets.size = sizeof(int32_t);
        calve_column_offsets(column)[0] = 0;
    }
    for (size_t i = 0; i < column->child_count; i++) calve_column_clear(&column->children[i]);
}

void calve_column_truncate(calve_column *column, size_t length) {
    if (length >= column->length) return;
    column->length = length;
    if (column->valid.size) column->valid.size = memchr(column->valid.data, 0, length) ? length : 0;
    size_t extent = length;
    if (calve_type_has_offsets(column->type)) {
        column->offsets.size = (length + 1) * sizeof(int32_t);
        extent = (size_t)calve_column_offsets(column)[length];
    }
    column->values.size =
        calve_type_has_bytes(column->type) ? extent : length * calve_type_width(column->type);
    for (size_t i = 0; i < column->child_count; i++) calve_column_truncate(&column->children[i], extent);
}

void calve_column_free(calve_column *column) {
    for (size_t i = 0; i < column->child_count; i++) calve_column_free(&column->children[i]);
    calve_free(column->children);
    calve_buf_free(&column->valid);
    calve_buf_free(&column->values);
    calve_buf_free(&column->offsets);
    *column = (calve_column){0};
}

void calve_column_swap(calve_column *a, calve_column *b) {
    assert(a->child_count == b->child_count);
    calve_column x = *a, y = *b;
    *a = (calve_column){x.type, y.length, y.valid, y.values, y.offsets, x.children, x.child_count};
    *b = (calve_column){y.type, x.length, x.valid, x.values, x.offsets, y.children, y.child_count};
    for (size_t i = 0; i < a->child_count; i++) calve_column_swap(&a->children[i], &b->children[i]);
}

calve_status calve_column_reserve_times(calve_column *column, double factor, calve_error *err) {
    calve_buf *buffers[] = {&column->valid, &column->values, &column->offsets};
    for (size_t i = 0; i < CALVE_COUNT(buffers); i++)
        if (buffers[i]->size)
            CALVE_TRY(calve_buf_reserve(buffers[i], (size_t)((double)buffers[i]->size * (factor - 1)), err));
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(calve_column_reserve_times(&column->children[i], factor, err));
    return CALVE_OK;
}

size_t calve_column_size(const calve_column *column) {
    size_t size = column->valid.size + column->values.size + column->offsets.size;
    for (size_t i = 0; i < column->child_count; i++) size += calve_column_size(&column->children[i]);
    return size;
}

size_t calve_column_lent(const calve_column *column) {
    size_t size = column->values.loan ? column->values.size : 0;
    for (size_t i = 0; i < column->child_count; i++) size += calve_column_lent(&column->children[i]);
    return size;
}

static calve_status share_buffer(calve_buf *buf, const calve_buf *from, calve_error *err) {
    if (!from->size) return CALVE_OK;
    calve_buf_clear(buf);
    if (!from->loan) return calve_buf_append(buf, from->data, from->size, err);
    calve_buf_borrow(buf, calve_buf_view(from), from->loan);
    return CALVE_OK;
}

calve_status calve_column_share(calve_column *column, const calve_column *from, calve_error *err) {
    assert(!column->length && column->child_count == from->child_count);
    column->length = from->length;
    CALVE_TRY(share_buffer(&column->valid, &from->valid, err));
    CALVE_TRY(share_buffer(&column->values, &from->values, err));
    CALVE_TRY(share_buffer(&column->offsets, &from->offsets, err));
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(calve_column_share(&column->children[i], &from->children[i], err));
    return CALVE_OK;
}

size_t calve_column_null_count(const calve_column *column) {
    return column->valid.size ? column->length - calve_mask_count(column->valid.data, column->length) : 0;
}

calve_column *calve_column_find(const calve_column *batch, int32_t field_id) {
    if (batch->type->kind != CALVE_STRUCT) return NULL;
    calve_field_span near = calve_fields_near_id(batch->type, field_id);
    for (size_t i = near.first; i < CALVE_MIN(near.end, batch->child_count); i++) {
        if (batch->type->fields[i].id == field_id) return &batch->children[i];
        calve_column *inner = calve_column_find(&batch->children[i], field_id);
        if (inner) return inner;
    }
    return NULL;
}

calve_value calve_column_get(const calve_column *column, size_t row) {
    const calve_type *type = column->type;
    if (calve_column_is_null(column, row) || type->kind == CALVE_UNKNOWN) return (calve_value){0};
    if (calve_type_has_bytes(type)) return calve_value_bytes(calve_column_bytes(column, row));
    if (calve_type_is_nested(type)) return (calve_value){.valid = true};
    switch (type->kind) {
    case CALVE_BOOLEAN: return calve_value_integer(column->values.data[row]);
    case CALVE_INT:
    case CALVE_DATE: return calve_value_integer(CALVE_VALUES(column, int32_t)[row]);
    case CALVE_FLOAT: return calve_value_real(CALVE_VALUES(column, float)[row]);
    case CALVE_DOUBLE: return calve_value_real(CALVE_VALUES(column, double)[row]);
    case CALVE_DECIMAL:
        return (calve_value){.valid = true, .decimal = CALVE_VALUES(column, calve_int128)[row]};
    case CALVE_UUID:
    case CALVE_FIXED: {
        size_t width = calve_type_width(type);
        return calve_value_bytes((calve_bytes){column->values.data + row * width, width});
    }
    default: return calve_value_integer(CALVE_VALUES(column, int64_t)[row]);
    }
}

calve_status calve_column_get_nested(calve_value *out, calve_arena *arena, const calve_column *column,
                                     size_t row, calve_error *err) {
    *out = calve_column_get(column, row);
    if (!out->valid || !calve_type_is_nested(column->type)) return CALVE_OK;
    calve_span span = calve_column_span(column, row);
    size_t arity = column->child_count;
    calve_value *items = CALVE_ARENA_NEW(arena, calve_value, span.count * arity);
    CALVE_TRY(calve_allocated(items, err));
    out->nested.items = items;
    out->nested.count = span.count * arity;
    for (size_t i = 0; i < out->nested.count; i++)
        CALVE_TRY(calve_column_get_nested(&items[i], arena, &column->children[i % arity],
                                          span.first + i / arity, err));
    return CALVE_OK;
}

static void zero_values(calve_column *column, const uint8_t *valid) {
    size_t width = calve_type_width(column->type), length = column->length;
    uint8_t *values = column->values.data;
    if (width == 1) {
        for (size_t i = 0; i < length; i++) values[i] &= 0 - valid[i];
    } else if (width == 4) {
        for (size_t i = 0; i < length; i++) ((uint32_t *)(void *)values)[i] &= 0 - (uint32_t)valid[i];
    } else if (width == 8) {
        for (size_t i = 0; i < length; i++) ((uint64_t *)(void *)values)[i] &= 0 - (uint64_t)valid[i];
    } else if (width) {
        for (size_t i = 0; i < length; i++)
            if (!valid[i]) memset(values + i * width, 0, width);
    }
}

/* Empties the strings, lists or maps of the rows that are not valid. */
static calve_status empty_spans(calve_column *column, const uint8_t *valid, calve_error *err) {
    const int32_t *offsets = calve_column_offsets(column);
    bool occupied = false;
    for (size_t i = 0; i < column->length; i++) occupied |= !valid[i] & (offsets[i] != offsets[i + 1]);
    if (!occupied) return CALVE_OK;
    calve_column fresh = {0};
    uint32_t *rows = CALVE_NEW(uint32_t, column->length);
    calve_status st;
    CALVE_CHECK(calve_allocated(rows, err));
    for (size_t i = 0; i < column->length; i++) rows[i] = valid[i] ? (uint32_t)i : CALVE_NO_ROW;
    CALVE_CHECK(calve_column_init(&fresh, column->type, err));
    CALVE_CHECK(calve_column_append_taken(&fresh, column, rows, column->length, err));
    calve_column_swap(column, &fresh);
done:
    calve_column_free(&fresh);
    calve_free(rows);
    return st;
}

calve_status calve_column_nullify(calve_column *column, const uint8_t *valid, calve_error *err) {
    size_t length = column->length;
    if (!valid || !length || !memchr(valid, 0, length)) return CALVE_OK;
    if (!column->valid.size) CALVE_TRY(calve_buf_fill(&column->valid, 1, length, err));
    uint8_t *own = column->valid.data;
    for (size_t i = 0; i < length; i++) own[i] &= valid[i];
    if (calve_type_has_offsets(column->type)) return empty_spans(column, own, err);
    CALVE_TRY(calve_buf_reserve(&column->values, 0, err));
    zero_values(column, own);
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(calve_column_nullify(&column->children[i], own, err));
    return CALVE_OK;
}

/* The names that lead to a field, innermost first. */
typedef struct trail {
    const char *name;
    const struct trail *outer;
} trail;

static void append_trail(calve_error *err, const trail *end) {
    if (end->outer) append_trail(err, end->outer);
    calve_error_append(err, "%s%s", end->outer ? "." : "", end->name);
}

static calve_status check_required(const calve_column *column, const calve_type *type, const trail *outer,
                                   calve_error *err) {
    /* The children of a NULL struct are NULL, so any NULL beyond those is the child's own. */
    size_t inherited =
        type->field_count && !calve_type_is_repeated(type) ? calve_column_null_count(column) : 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        trail here = {field->name, outer};
        if (field->required && calve_column_null_count(&column->children[i]) > inherited) {
            calve_error_set(err, CALVE_INVALID, "column ");
            append_trail(err, &here);
            calve_error_append(err, " is required and cannot be NULL");
            return CALVE_INVALID;
        }
        CALVE_TRY(check_required(&column->children[i], field->type, &here, err));
    }
    return CALVE_OK;
}

calve_status calve_column_check_required(const calve_column *batch, const calve_type *schema,
                                         calve_error *err) {
    return check_required(batch, schema, NULL, err);
}

static bool all_below(const uint8_t *bytes, size_t count, uint8_t limit) {
    uint8_t highest = 0;
    for (size_t i = 0; i < count; i++) highest = CALVE_MAX(highest, bytes[i]);
    return highest < limit;
}

static bool offsets_are_sound(const calve_column *column) {
    const int32_t *offsets = calve_column_offsets(column);
    if (column->offsets.size != (column->length + 1) * sizeof *offsets || offsets[0] != 0) return false;
    for (size_t i = 0; i < column->length; i++)
        if (offsets[i + 1] < offsets[i] || (calve_column_is_null(column, i) && offsets[i + 1] != offsets[i]))
            return false;
    return !calve_type_has_bytes(column->type) || (size_t)offsets[column->length] == column->values.size;
}

static bool values_are_sound(const calve_column *column) {
    size_t width = calve_type_width(column->type);
    if (column->values.size != column->length * width) return false;
    for (size_t i = 0; width && i < column->valid.size; i++)
        if (!column->valid.data[i] && !all_below(column->values.data + i * width, width, 1)) return false;
    if (column->type->kind == CALVE_UNKNOWN) return calve_column_null_count(column) == column->length;
    return column->type->kind != CALVE_BOOLEAN || all_below(column->values.data, column->length, 2);
}

bool calve_column_is_sound(const calve_column *column) {
    const calve_type *type = column->type;
    if (!type || !column->values.data || column->child_count != type->field_count) return false;
    if (column->values.size > column->values.capacity || column->offsets.size > column->offsets.capacity)
        return false;
    if (column->valid.size && column->valid.size != column->length) return false;
    if (!all_below(column->valid.data, column->valid.size, 2)) return false;
    if (!(calve_type_has_offsets(type) ? offsets_are_sound(column) : values_are_sound(column))) return false;
    bool repeated = calve_type_is_repeated(type);
    size_t extent = repeated ? (size_t)calve_column_offsets(column)[column->length] : column->length;
    for (size_t k = 0; k < column->child_count; k++) {
        const calve_column *child = &column->children[k];
        if (child->length != extent || !calve_column_is_sound(child)) return false;
        for (size_t i = 0; !repeated && i < column->valid.size; i++)
            if (!column->valid.data[i] && !calve_column_is_null(child, i)) return false;
    }
    return true;
}
