/* value.c: copying, ordering and the binary forms of single values. */
#include "column/value.h"

#include <math.h>

#include "base/cursor.h"
#include "base/vec.h"
#include "column/scalar.h"

/* The type of `nested.items[index]`. */
static const calve_type *item_type(const calve_type *type, size_t index) {
    return type->fields[index % type->field_count].type;
}

calve_status calve_value_copy(calve_value *out, calve_arena *arena, const calve_type *type,
                              const calve_value *value, calve_error *err) {
    calve_value copy = *value;
    if (copy.valid && calve_type_value_is_bytes(type)) {
        CALVE_TRY(calve_allocated(copy.bytes.data = (uint8_t *)calve_arena_text(arena, value->bytes), err));
    } else if (copy.valid && calve_type_is_nested(type)) {
        calve_value *items = CALVE_ARENA_NEW(arena, calve_value, copy.nested.count);
        CALVE_TRY(calve_allocated(items, err));
        for (size_t i = 0; i < copy.nested.count; i++)
            CALVE_TRY(calve_value_copy(&items[i], arena, item_type(type, i), &value->nested.items[i], err));
        copy.nested.items = items;
    }
    *out = copy;
    return CALVE_OK;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int calve_value_compare(const calve_type *type, const calve_value *a, const calve_value *b) {
    if (!a->valid || !b->valid) return a->valid - b->valid;
    if (type->kind == CALVE_DECIMAL) return ORDER(a->decimal, b->decimal);
    if (calve_type_value_is_bytes(type)) return calve_bytes_compare(a->bytes, b->bytes);
    if (calve_type_is_floating(type)) {
        bool a_nan = isnan(a->real), b_nan = isnan(b->real);
        return a_nan || b_nan ? a_nan - b_nan : ORDER(a->real, b->real);
    }
    if (!calve_type_is_nested(type)) return ORDER(a->integer, b->integer);
    for (size_t i = 0; i < a->nested.count && i < b->nested.count; i++) {
        int order = calve_value_compare(item_type(type, i), &a->nested.items[i], &b->nested.items[i]);
        if (order) return order;
    }
    return ORDER(a->nested.count, b->nested.count);
}

bool calve_value_promote(calve_value *value, const calve_type *from, const calve_type *to) {
    if (!value->valid || from->kind != CALVE_DATE || to->kind == CALVE_DATE) return true;
    int64_t per_day = CALVE_MICROS_PER_DAY * (to->kind == CALVE_TIMESTAMP_NS ? 1000 : 1), ticks;
    if (__builtin_mul_overflow(value->integer, per_day, &ticks)) return false;
    value->integer = ticks;
    return true;
}

calve_status calve_value_encode(calve_buf *out, const calve_type *type, const calve_value *value,
                                calve_error *err) {
    if (!value->valid || type->kind == CALVE_UNKNOWN || calve_type_is_nested(type))
        return calve_error_set(err, CALVE_INVALID, "%s has no single-value binary form",
                               value->valid ? CALVE_TYPE_NAME(type) : "NULL");
    if (calve_type_value_is_bytes(type))
        return calve_buf_append(out, value->bytes.data, value->bytes.size, err);
    switch (type->kind) {
    case CALVE_FLOAT: return calve_buf_append(out, &(float){(float)value->real}, sizeof(float), err);
    case CALVE_DOUBLE: return calve_buf_append(out, &value->real, sizeof(double), err);
    case CALVE_DECIMAL: {
        uint8_t bytes[16];
        size_t size = calve_decimal_minimal_bytes(value->decimal);
        calve_decimal_store_be(bytes, size, value->decimal);
        return calve_buf_append(out, bytes, size, err);
    }
    default: return calve_buf_append(out, &value->integer, calve_type_width(type), err);
    }
}

static bool decode_real(calve_value *out, const calve_type *type, calve_bytes bytes) {
    float narrow;
    if (bytes.size == sizeof narrow) {
        memcpy(&narrow, bytes.data, sizeof narrow);
        *out = calve_value_real(narrow);
        return true;
    }
    if (bytes.size != calve_type_width(type)) return false;
    memcpy(&out->real, bytes.data, sizeof out->real);
    return out->valid = true;
}

static bool decode_integer(calve_value *out, const calve_type *type, calve_bytes bytes) {
    if (bytes.size == 8 && calve_type_width(type) == 8) {
        *out = calve_value_integer((int64_t)calve_load_le64(bytes.data));
        return true;
    }
    const calve_type *written = calve_type_of(type->kind <= CALVE_LONG ? CALVE_INT : CALVE_DATE);
    if (bytes.size != 4 || !calve_type_promotes(written, type)) return false;
    *out = calve_value_integer((int32_t)calve_load_le32(bytes.data));
    return calve_value_promote(out, written, type);
}

bool calve_value_decode(calve_value *out, const calve_type *type, calve_bytes bytes) {
    *out = (calve_value){0};
    if (type->kind == CALVE_UNKNOWN || calve_type_is_nested(type)) return false;
    if (calve_type_is_floating(type)) return decode_real(out, type, bytes);
    if (calve_type_value_is_bytes(type)) {
        /* Writers may cut the bounds of a fixed short, as they do those of a binary. */
        if (type->kind == CALVE_FIXED && bytes.size > (size_t)type->length) return false;
        if (type->kind == CALVE_UUID && bytes.size != 16) return false;
        *out = calve_value_bytes(bytes);
    } else if (type->kind == CALVE_DECIMAL) {
        if (bytes.size < 1 || bytes.size > 16) return false;
        *out = (calve_value){.valid = true, .decimal = calve_decimal_load_be(bytes.data, bytes.size)};
    } else if (type->kind == CALVE_BOOLEAN) {
        if (bytes.size != 1) return false;
        *out = calve_value_integer(bytes.data[0] != 0);
    } else {
        return decode_integer(out, type, bytes);
    }
    return true;
}

static int compare_spans(const void *a, const void *b) {
    return calve_bytes_compare(*(const calve_bytes *)a, *(const calve_bytes *)b);
}

/* The entries go in the order of their own keys' bytes, since a map's order does not count. */
static calve_status append_map_key(calve_buf *out, const calve_type *type, const calve_value *map,
                                   calve_error *err) {
    size_t count = map->nested.count / 2;
    if (!count) return CALVE_OK;
    calve_buf bytes = {0};
    calve_bytes *entries = CALVE_NEW(calve_bytes, count);
    calve_status st;
    CALVE_CHECK(calve_allocated(entries, err));
    for (size_t i = 0; i < 2 * count; i++) {
        size_t before = bytes.size;
        CALVE_CHECK(calve_value_append_key(&bytes, type->fields[i % 2].type, &map->nested.items[i], err));
        entries[i / 2].size += bytes.size - before;
    }
    for (size_t i = 0, at = 0; i < count; at += entries[i++].size) entries[i].data = bytes.data + at;
    qsort(entries, count, sizeof *entries, compare_spans);
    for (size_t i = 0; i < count; i++)
        CALVE_CHECK(calve_buf_append(out, entries[i].data, entries[i].size, err));
done:
    calve_free(entries);
    calve_buf_free(&bytes);
    return st;
}

calve_status calve_value_append_key(calve_buf *out, const calve_type *type, const calve_value *value,
                                    calve_error *err) {
    CALVE_TRY(calve_buf_fill(out, value->valid, 1, err));
    if (!value->valid) return CALVE_OK;
    if (type->kind == CALVE_DECIMAL)
        return calve_buf_append(out, &value->decimal, sizeof value->decimal, err);
    if (calve_type_is_floating(type))
        return calve_buf_append(out, &(double){isnan(value->real) ? NAN : value->real}, sizeof(double), err);
    if (calve_type_value_is_bytes(type)) {
        CALVE_TRY(calve_buf_append_varint(out, value->bytes.size, err));
        return calve_buf_append(out, value->bytes.data, value->bytes.size, err);
    }
    if (!calve_type_is_nested(type))
        return calve_buf_append(out, &value->integer, sizeof value->integer, err);
    CALVE_TRY(calve_buf_append_varint(out, value->nested.count, err));
    if (type->kind == CALVE_MAP) return append_map_key(out, type, value, err);
    for (size_t i = 0; i < value->nested.count; i++)
        CALVE_TRY(calve_value_append_key(out, item_type(type, i), &value->nested.items[i], err));
    return CALVE_OK;
}
