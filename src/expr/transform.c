/* transform.c: partition transforms. Results match Java's bit for bit, since other engines prune by them. */
#include "expr/transform.h"

#include <stdio.h>
#include <strings.h>

#include "base/cursor.h"
#include "column/scalar.h"
#include "column/text.h"

static const char *const names[] = {"identity", "bucket", "truncate", "year",   "month",
                                    "day",      "hour",   "void",     "unknown"};

static bool has_parameter(calve_transform_kind kind) {
    return kind == CALVE_BUCKET || kind == CALVE_TRUNCATE;
}

/* "[N]" and nothing after it, else 0. */
static int32_t parse_parameter(const char *text) {
    if (*text++ != '[') return 0;
    int64_t value = 0;
    for (; *text >= '0' && *text <= '9' && value <= INT32_MAX; text++) value = value * 10 + (*text - '0');
    return value <= INT32_MAX && strcmp(text, "]") == 0 ? (int32_t)value : 0;
}

calve_transform calve_transform_parse(const char *text) {
    for (calve_transform_kind kind = CALVE_IDENTITY; kind < CALVE_UNKNOWN_TRANSFORM; kind++) {
        size_t length = strlen(names[kind]);
        if (strncasecmp(text, names[kind], length) != 0) continue;
        int32_t parameter = has_parameter(kind) ? parse_parameter(text + length) : 0;
        if (has_parameter(kind) ? parameter > 0 : !text[length]) return (calve_transform){kind, parameter};
    }
    return (calve_transform){CALVE_UNKNOWN_TRANSFORM, 0};
}

void calve_transform_format(char out[32], calve_transform transform) {
    if (has_parameter(transform.kind))
        snprintf(out, 32, "%s[%" PRId32 "]", names[transform.kind], transform.parameter);
    else
        snprintf(out, 32, "%s", names[transform.kind]);
}

const calve_type *calve_transform_type(calve_transform transform, const calve_type *source) {
    calve_kind kind = source->kind;
    bool timestamp = kind >= CALVE_TIMESTAMP && kind <= CALVE_TIMESTAMPTZ_NS;
    bool dated = timestamp || kind == CALVE_DATE;
    bool truncates = kind == CALVE_INT || kind == CALVE_LONG || kind == CALVE_DECIMAL ||
                     kind == CALVE_STRING || kind == CALVE_BINARY;
    bool hashes = truncates || dated || kind == CALVE_TIME || kind == CALVE_UUID || kind == CALVE_FIXED;
    if (has_parameter(transform.kind) && transform.parameter <= 0) return NULL;
    switch (transform.kind) {
    case CALVE_IDENTITY: return kind <= CALVE_BINARY ? source : NULL;
    case CALVE_BUCKET: return hashes ? calve_type_of(CALVE_INT) : NULL;
    case CALVE_TRUNCATE: return truncates ? source : NULL;
    case CALVE_YEAR:
    case CALVE_MONTH: return dated ? calve_type_of(CALVE_INT) : NULL;
    case CALVE_DAY: return dated ? calve_type_of(CALVE_DATE) : NULL;
    case CALVE_HOUR: return timestamp ? calve_type_of(CALVE_INT) : NULL;
    case CALVE_VOID: return source;
    default: return NULL;
    }
}

static uint32_t rotate_left(uint32_t word, int bits) {
    return word << bits | word >> (32 - bits);
}

static uint32_t murmur_scramble(uint32_t word) {
    return rotate_left(word * 0xCC9E2D51u, 15) * 0x1B873593u;
}

/* Murmur3, x86, 32 bits, seed 0. */
static inline uint32_t murmur3(const uint8_t *data, size_t size) {
    uint32_t hash = 0, tail = 0;
    size_t whole = size & ~(size_t)3;
    for (size_t i = 0; i < whole; i += 4)
        hash = rotate_left(hash ^ murmur_scramble(calve_load_le32(data + i)), 13) * 5 + 0xE6546B64u;
    for (size_t i = size; i > whole; i--) tail = tail << 8 | data[i - 1];
    hash ^= murmur_scramble(tail) ^ (uint32_t)size;
    hash = (hash ^ hash >> 16) * 0x85EBCA6Bu;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35u;
    return hash ^ hash >> 16;
}

static int64_t micros_of(calve_kind kind, int64_t value) {
    return kind == CALVE_TIMESTAMP_NS || kind == CALVE_TIMESTAMPTZ_NS ? calve_floor_div(value, 1000) : value;
}

/* The spec's Appendix B. */
static uint32_t hash_value(calve_kind kind, const calve_value *value) {
    uint8_t bytes[16];
    if (kind >= CALVE_UUID) return murmur3(value->bytes.data, value->bytes.size);
    if (kind == CALVE_DECIMAL) {
        size_t size = calve_decimal_minimal_bytes(value->decimal);
        calve_decimal_store_be(bytes, size, value->decimal);
        return murmur3(bytes, size);
    }
    calve_store_le64(bytes, (uint64_t)micros_of(kind, value->integer));
    return murmur3(bytes, 8);
}

/* Integers wrap as Java's do: just above the minimum, and in the remainder when a width exceeds 2^30. */
static calve_value truncate_value(calve_kind kind, calve_value value, int32_t width) {
    switch (kind) {
    case CALVE_INT: {
        int32_t remainder = (int32_t)(value.integer % width + width) % width;
        value.integer = (int32_t)(value.integer - remainder);
        break;
    }
    case CALVE_LONG:
        value.integer = (int64_t)((uint64_t)value.integer - (uint64_t)calve_floor_mod(value.integer, width));
        break;
    case CALVE_DECIMAL:
        value.decimal = (calve_int128)((calve_uint128)value.decimal -
                                       (calve_uint128)((value.decimal % width + width) % width));
        break;
    case CALVE_STRING: value.bytes = calve_utf8_prefix(value.bytes, (size_t)width); break;
    default: value.bytes.size = CALVE_MIN(value.bytes.size, (size_t)width);
    }
    return value;
}

static int32_t time_unit(calve_transform_kind unit, calve_kind kind, int64_t value) {
    value = micros_of(kind, value);
    if (unit == CALVE_HOUR) return (int32_t)calve_floor_div(value, CALVE_MICROS_PER_HOUR);
    int64_t days = kind == CALVE_DATE ? value : calve_floor_div(value, CALVE_MICROS_PER_DAY);
    if (unit == CALVE_DAY) return (int32_t)days;
    calve_date date = calve_date_of_days(days);
    return unit == CALVE_YEAR ? date.year - 1970 : (date.year - 1970) * 12 + date.month - 1;
}

calve_value calve_transform_value(calve_transform transform, const calve_type *source,
                                  const calve_value *value) {
    if (!value->valid || transform.kind >= CALVE_VOID) return (calve_value){0};
    switch (transform.kind) {
    case CALVE_IDENTITY: return *value;
    case CALVE_BUCKET:
        return calve_value_integer((hash_value(source->kind, value) & INT32_MAX) %
                                   (uint32_t)transform.parameter);
    case CALVE_TRUNCATE: return truncate_value(source->kind, *value, transform.parameter);
    default: return calve_value_integer(time_unit(transform.kind, source->kind, value->integer));
    }
}

calve_status calve_transform_column(calve_column *out, calve_transform transform, const calve_column *source,
                                    calve_error *err) {
    const calve_type *result = calve_transform_type(transform, source->type);
    if (!result)
        return calve_error_set(err, CALVE_UNSUPPORTED, "the %s transform cannot be applied to %s",
                               names[transform.kind], CALVE_TYPE_NAME(source->type));
    size_t count = source->length;
    if (transform.kind == CALVE_IDENTITY) return calve_column_append_range(out, source, 0, count, err);
    if (transform.kind == CALVE_VOID) return calve_column_append_nulls(out, count, err);

    bool narrow = calve_type_width(result) == sizeof(int32_t);
    if (narrow) CALVE_TRY(calve_buf_resize(&out->values, (out->length + count) * sizeof(int32_t), err));
    for (size_t row = 0; row < count; row++) {
        calve_value value = calve_column_get(source, row);
        value = calve_transform_value(transform, source->type, &value);
        if (narrow)
            CALVE_VALUES(out, int32_t)[out->length + row] = value.valid ? (int32_t)value.integer : 0;
        else
            CALVE_TRY(calve_column_append_value(out, &value, 1, err));
    }
    return narrow ? calve_column_extend(out, calve_column_validity(source), count, err) : CALVE_OK;
}

static calve_status append_base64(calve_buf *out, calve_bytes bytes, calve_error *err) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t taken = CALVE_MIN(bytes.size - i, 3);
        uint8_t group[4] = {0};
        memcpy(group, bytes.data + i, taken);
        char text[4] = {'=', '=', '=', '='};
        for (size_t k = 0; k <= taken; k++) text[k] = digits[calve_load_be32(group) >> (26 - 6 * k) & 63];
        CALVE_TRY(calve_buf_append(out, text, sizeof text, err));
    }
    return CALVE_OK;
}

/* Java drops a fraction's trailing zeros, and from a time of day its zero seconds or three zeros at once. */
static calve_status append_time(calve_buf *out, const calve_type *type, const calve_value *value,
                                calve_error *err) {
    size_t start = out->size;
    bool instant = type->kind == CALVE_TIMESTAMPTZ || type->kind == CALVE_TIMESTAMPTZ_NS;
    CALVE_TRY(calve_value_format(out, type, value, err));
    if (instant) out->size -= strlen("+00:00");
    bool fraction = memchr(out->data + start, '.', out->size - start);
    if (type->kind == CALVE_TIME) {
        if (memcmp(out->data + out->size - 3, fraction ? "000" : ":00", 3) == 0) out->size -= 3;
    } else {
        while (fraction && out->data[out->size - 1] == '0') out->size--;
    }
    return calve_buf_append_text(out, instant ? "+00:00" : "", err);
}

calve_status calve_transform_label(calve_buf *out, calve_transform transform, const calve_type *result,
                                   const calve_value *value, calve_error *err) {
    if (!value->valid) return calve_buf_append_text(out, "null", err);
    switch (transform.kind) {
    case CALVE_YEAR: return calve_buf_printf(out, err, "%04" PRId64, 1970 + value->integer);
    case CALVE_MONTH:
        return calve_buf_printf(out, err, "%04" PRId64 "-%02" PRId64,
                                1970 + calve_floor_div(value->integer, 12),
                                1 + calve_floor_mod(value->integer, 12));
    case CALVE_DAY:
    case CALVE_HOUR: {
        bool hourly = transform.kind == CALVE_HOUR;
        calve_date date = calve_date_of_days(calve_floor_div(value->integer, hourly ? 24 : 1));
        CALVE_TRY(calve_buf_printf(out, err, "%04d-%02d-%02d", date.year, date.month, date.day));
        return hourly ? calve_buf_printf(out, err, "-%02d", (int)calve_floor_mod(value->integer, 24))
                      : CALVE_OK;
    }
    default: break;
    }
    if (result->kind == CALVE_FIXED || result->kind == CALVE_BINARY)
        return append_base64(out, value->bytes, err);
    if (result->kind >= CALVE_TIME && result->kind <= CALVE_TIMESTAMPTZ_NS)
        return append_time(out, result, value, err);
    return calve_value_format(out, result, value, err);
}
