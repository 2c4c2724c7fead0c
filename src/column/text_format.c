/* text_format.c: values to text and JSON. */
#include <math.h>

#include "column/number.h"
#include "column/scalar.h"
#include "column/text.h"
#include "column/variant.h"

static const char HEX[] = "0123456789abcdef";

static char *print_part(char *to, char separator, int64_t value, int digits) {
    *to++ = separator;
    return calve_print_digits(to, (uint64_t)value, digits);
}

static char *print_date(char *to, int64_t days) {
    calve_date date = calve_date_of_days(days);
    if (date.year < 0 || date.year > 9999) *to++ = date.year < 0 ? '-' : '+';
    to = calve_print_digits(to, (uint64_t)(date.year < 0 ? -date.year : date.year), 4);
    return print_part(print_part(to, '-', date.month, 2), '-', date.day, 2);
}

static char *print_time(char *to, int64_t ticks, bool nanos) {
    int64_t per_second = nanos ? 1000 * CALVE_MICROS_PER_SECOND : CALVE_MICROS_PER_SECOND;
    int64_t seconds = ticks / per_second, fraction = ticks % per_second;
    to = calve_print_digits(to, (uint64_t)(seconds / 3600), 2);
    to = print_part(print_part(to, ':', seconds / 60 % 60, 2), ':', seconds % 60, 2);
    return fraction ? print_part(to, '.', fraction, nanos ? 9 : 6) : to;
}

static char *print_timestamp(char *to, calve_kind kind, int64_t ticks) {
    bool nanos = kind >= CALVE_TIMESTAMP_NS;
    int64_t per_day = nanos ? 1000 * CALVE_MICROS_PER_DAY : CALVE_MICROS_PER_DAY;
    to = print_date(to, calve_floor_div(ticks, per_day));
    *to++ = 'T';
    to = print_time(to, calve_floor_mod(ticks, per_day), nanos);
    return kind == CALVE_TIMESTAMPTZ || kind == CALVE_TIMESTAMPTZ_NS ? stpcpy(to, "+00:00") : to;
}

static char *print_hex(char *to, calve_bytes bytes, bool uuid) {
    for (size_t i = 0; i < bytes.size; i++) {
        if (uuid && (i == 4 || i == 6 || i == 8 || i == 10)) *to++ = '-';
        *to++ = HEX[bytes.data[i] >> 4];
        *to++ = HEX[bytes.data[i] & 15];
    }
    return to;
}

static char *print_primitive(char *to, const calve_type *type, const calve_value *value) {
    if (calve_type_value_is_bytes(type)) return print_hex(to, value->bytes, type->kind == CALVE_UUID);
    switch (type->kind) {
    case CALVE_BOOLEAN: return stpcpy(to, value->integer ? "true" : "false");
    case CALVE_FLOAT:
    case CALVE_DOUBLE: return calve_print_real(to, value->real, type->kind == CALVE_FLOAT);
    case CALVE_DECIMAL: return calve_print_decimal(to, value->decimal, type->scale);
    case CALVE_DATE: return print_date(to, value->integer);
    case CALVE_TIME:
        if (value->integer < 0) break; /* not a time of day, so it shows as the number it is */
        return print_time(to, value->integer, false);
    case CALVE_TIMESTAMP:
    case CALVE_TIMESTAMPTZ:
    case CALVE_TIMESTAMP_NS:
    case CALVE_TIMESTAMPTZ_NS: return print_timestamp(to, type->kind, value->integer);
    default: break;
    }
    return calve_print_integer(to, value->integer);
}

/* Any primitive but a string. None of them needs escaping. */
static calve_status append_primitive(calve_buf *out, const calve_type *type, const calve_value *value,
                                     bool quoted, calve_error *err) {
    size_t hex = calve_type_value_is_bytes(type) ? 2 * value->bytes.size : 0;
    CALVE_TRY(calve_buf_reserve(out, CALVE_NUMBER_TEXT + 2 + hex, err));
    char *to = (char *)out->data + out->size;
    if (quoted) *to++ = '"';
    to = print_primitive(to, type, value);
    if (quoted) *to++ = '"';
    out->size = (size_t)(to - (char *)out->data);
    return CALVE_OK;
}

static calve_status append_escape(calve_buf *out, uint8_t byte, calve_error *err) {
    static const char PLAIN[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    const char *known = memchr(PLAIN, byte, sizeof PLAIN - 1);
    if (known) return calve_buf_append(out, (char[]){'\\', LETTERS[known - PLAIN]}, 2, err);
    return calve_buf_printf(out, err, "\\u%04x", byte < 0x80 ? byte : 0xFFFD);
}

calve_status calve_json_quote(calve_buf *out, calve_bytes text, calve_error *err) {
    CALVE_TRY(calve_buf_append_text(out, "\"", err));
    size_t start = 0;
    for (size_t i = 0; i < text.size;) {
        uint8_t byte = text.data[i];
        uint32_t point;
        size_t size = byte < 0x80 ? 1 : calve_utf8_load(&point, (calve_bytes){text.data + i, text.size - i});
        if (size == 1 && (byte < 0x20 || byte >= 0x7F || byte == '"' || byte == '\\')) {
            CALVE_TRY(calve_buf_append(out, text.data + start, i - start, err));
            CALVE_TRY(append_escape(out, byte, err));
            start = i + 1;
        }
        i += size;
    }
    if (start < text.size) CALVE_TRY(calve_buf_append(out, text.data + start, text.size - start, err));
    return calve_buf_append_text(out, "\"", err);
}

/* JSON's keys are strings, so any other key goes as its plain text. */
static calve_status append_key(calve_buf *out, const calve_column *keys, size_t row, calve_error *err) {
    calve_buf plain = {0};
    calve_status st = calve_column_format(&plain, keys, row, err);
    if (st == CALVE_OK) st = calve_json_quote(out, calve_buf_view(&plain), err);
    calve_buf_free(&plain);
    return st;
}

calve_status calve_column_format_json(calve_buf *out, const calve_column *column, size_t row,
                                      calve_error *err) {
    const calve_type *type = column->type;
    const calve_column *children = column->children;
    calve_value value = calve_column_get(column, row);
    if (!value.valid || !calve_type_is_nested(type)) return calve_value_format_json(out, type, &value, err);
    if (type->kind == CALVE_VARIANT)
        return calve_variant_format_json(out, calve_column_bytes(&children[0], row),
                                         calve_column_bytes(&children[1], row), err);
    calve_span span = calve_column_span(column, row);
    CALVE_TRY(calve_buf_append_text(out, type->kind == CALVE_LIST ? "[" : "{", err));
    for (size_t i = 0, count = type->kind == CALVE_STRUCT ? type->field_count : span.count; i < count; i++) {
        if (i) CALVE_TRY(calve_buf_append_text(out, ",", err));
        if (type->kind == CALVE_STRUCT)
            CALVE_TRY(calve_json_quote(out, calve_bytes_of(type->fields[i].name), err));
        if (type->kind == CALVE_MAP) CALVE_TRY(append_key(out, &children[0], span.first + i, err));
        if (type->kind != CALVE_LIST) CALVE_TRY(calve_buf_append_text(out, ":", err));
        CALVE_TRY(type->kind == CALVE_STRUCT
                      ? calve_column_format_json(out, &children[i], row, err)
                      : calve_column_format_json(out, &children[type->field_count - 1], span.first + i, err));
    }
    return calve_buf_append_text(out, type->kind == CALVE_LIST ? "]" : "}", err);
}

calve_status calve_value_format_json(calve_buf *out, const calve_type *type, const calve_value *value,
                                     calve_error *err) {
    if (!value->valid) return calve_buf_append_text(out, "null", err);
    if (type->kind == CALVE_STRING) return calve_json_quote(out, value->bytes, err);
    if (!calve_type_is_nested(type)) {
        bool bare = type->kind <= CALVE_LONG || (calve_type_is_floating(type) && isfinite(value->real));
        return append_primitive(out, type, value, !bare, err);
    }
    calve_column one = {0};
    calve_status st = calve_column_init(&one, type, err);
    if (st == CALVE_OK) st = calve_column_append_value(&one, value, 1, err);
    if (st == CALVE_OK) st = calve_column_format_json(out, &one, 0, err);
    calve_column_free(&one);
    return st;
}

calve_status calve_value_format(calve_buf *out, const calve_type *type, const calve_value *value,
                                calve_error *err) {
    if (!value->valid) return calve_buf_append_text(out, "NULL", err);
    if (type->kind == CALVE_STRING) return calve_buf_append(out, value->bytes.data, value->bytes.size, err);
    if (calve_type_is_nested(type)) return calve_value_format_json(out, type, value, err);
    return append_primitive(out, type, value, false, err);
}

calve_status calve_column_format(calve_buf *out, const calve_column *column, size_t row, calve_error *err) {
    calve_value value = calve_column_get(column, row);
    if (value.valid && calve_type_is_nested(column->type))
        return calve_column_format_json(out, column, row, err);
    return calve_value_format(out, column->type, &value, err);
}
