/* variant.c: see variant.h, and VariantEncoding.md in the Parquet format. */
#include "column/variant.h"

#include "base/cursor.h"
#include "column/text.h"

enum { PRIMITIVE, SHORT_STRING, OBJECT, ARRAY };
enum { ID_NULL, ID_TRUE, ID_FALSE };

/* Unsigned little-endian numbers of one size. */
typedef struct {
    calve_bytes bytes;
    size_t width;
} numbers;

typedef struct {
    calve_buf *out;
    numbers name_offsets;
    calve_bytes names;
    size_t values_left; /* offsets may share a value, which must not multiply the output without end */
} printer;

static calve_status malformed(calve_error *err, const char *cause) {
    return calve_error_set(err, CALVE_CORRUPT, "malformed variant: %s", cause);
}

static bool take_numbers(numbers *out, calve_cursor *c, uint64_t count, size_t width) {
    out->width = width;
    return calve_cursor_take(&out->bytes, c, count * width);
}

static size_t number_at(numbers list, size_t index) {
    uint32_t value = 0;
    memcpy(&value, list.bytes.data + index * list.width, list.width);
    return value;
}

static calve_status print_name(printer *p, size_t id, calve_error *err) {
    if (id + 1 >= p->name_offsets.bytes.size / p->name_offsets.width)
        return malformed(err, "unknown field id");
    size_t start = number_at(p->name_offsets, id), end = number_at(p->name_offsets, id + 1);
    if (start > end || end > p->names.size) return malformed(err, "a field name lies outside the metadata");
    CALVE_TRY(calve_json_quote(p->out, (calve_bytes){p->names.data + start, end - start}, err));
    return calve_buf_append_text(p->out, ":", err);
}

static calve_status print_primitive(printer *p, unsigned id, calve_cursor *c, calve_error *err) {
    static const struct {
        calve_kind kind;
        uint8_t width; /* 0 when a length comes first */
    } FORMS[] = {
        [3] = {CALVE_LONG, 1},   {CALVE_LONG, 2},        {CALVE_LONG, 4},      {CALVE_LONG, 8},
        {CALVE_DOUBLE, 8},       {CALVE_DECIMAL, 4},     {CALVE_DECIMAL, 8},   {CALVE_DECIMAL, 16},
        {CALVE_DATE, 4},         {CALVE_TIMESTAMPTZ, 8}, {CALVE_TIMESTAMP, 8}, {CALVE_FLOAT, 4},
        {CALVE_BINARY, 0},       {CALVE_STRING, 0},      {CALVE_TIME, 8},      {CALVE_TIMESTAMPTZ_NS, 8},
        {CALVE_TIMESTAMP_NS, 8}, {CALVE_UUID, 16},
    };
    if (id <= ID_FALSE)
        return calve_buf_append_text(p->out, id == ID_NULL ? "null" : id == ID_TRUE ? "true" : "false", err);
    if (id >= CALVE_COUNT(FORMS))
        return calve_error_set(err, CALVE_UNSUPPORTED, "variant primitive type %u is unknown", id);
    calve_type type = {FORMS[id].kind, .precision = CALVE_MAX_PRECISION};
    uint32_t size = FORMS[id].width;
    calve_bytes bytes;
    if ((type.kind == CALVE_DECIMAL && !calve_cursor_read(&type.scale, c, 1)) ||
        (!size && !calve_cursor_read(&size, c, sizeof size)) || !calve_cursor_take(&bytes, c, size))
        return malformed(err, "a value is cut short");
    if (type.scale > CALVE_MAX_PRECISION) return malformed(err, "a decimal's scale exceeds 38");
    calve_value value = {.valid = true};
    if (calve_type_value_is_bytes(&type) || calve_type_is_floating(&type)) {
        if (!calve_value_decode(&value, &type, bytes)) return malformed(err, "a value has the wrong size");
    } else {
        value.decimal = bytes.data[size - 1] & 0x80 ? -1 : 0; /* also extends the sign of `integer` */
        memcpy(&value.decimal, bytes.data, size);
    }
    return calve_value_format_json(p->out, &type, &value, err);
}

static calve_status print_value(printer *p, calve_cursor c, unsigned depth, calve_error *err) {
    uint8_t first;
    if (!calve_cursor_read(&first, &c, 1)) return malformed(err, "a value is cut short");
    if (!p->values_left--) return malformed(err, "values overlap");
    if (depth > 10 * CALVE_MAX_DEPTH)
        return calve_error_set(err, CALVE_UNSUPPORTED, "a variant is nested too deeply");
    unsigned basic = first & 3, header = first >> 2;
    if (basic == PRIMITIVE) return print_primitive(p, header, &c, err);
    if (basic == SHORT_STRING) {
        calve_bytes text;
        return calve_cursor_take(&text, &c, header) ? calve_json_quote(p->out, text, err)
                                                    : malformed(err, "a string is cut short");
    }
    bool object = basic == OBJECT, large = header >> (object ? 4 : 2) & 1;
    uint32_t count = 0;
    numbers ids, offsets;
    if (!calve_cursor_read(&count, &c, large ? 4 : 1) ||
        !take_numbers(&ids, &c, object ? count : 0, (header >> 2 & 3) + 1) ||
        !take_numbers(&offsets, &c, (uint64_t)count + 1, (header & 3) + 1))
        return malformed(err, "an object or array is cut short");
    CALVE_TRY(calve_buf_append_text(p->out, object ? "{" : "[", err));
    for (size_t i = 0; i < count; i++) {
        if (i) CALVE_TRY(calve_buf_append_text(p->out, ",", err));
        if (object) CALVE_TRY(print_name(p, number_at(ids, i), err));
        size_t offset = number_at(offsets, i);
        if (offset > calve_cursor_left(&c)) return malformed(err, "an offset lies outside the value");
        CALVE_TRY(print_value(p, (calve_cursor){c.pos + offset, c.end}, depth + 1, err));
    }
    return calve_buf_append_text(p->out, object ? "}" : "]", err);
}

calve_status calve_variant_format_json(calve_buf *out, calve_bytes metadata, calve_bytes value,
                                       calve_error *err) {
    printer p = {.out = out, .values_left = value.size};
    calve_cursor c = calve_cursor_of(metadata);
    uint8_t header;
    uint32_t count = 0;
    if (!calve_cursor_read(&header, &c, 1)) return malformed(err, "the metadata is empty");
    if ((header & 15) != 1)
        return calve_error_set(err, CALVE_UNSUPPORTED, "variant version %d is unknown", header & 15);
    size_t width = (size_t)(header >> 6) + 1;
    if (!calve_cursor_read(&count, &c, width) ||
        !take_numbers(&p.name_offsets, &c, (uint64_t)count + 1, width))
        return malformed(err, "the metadata is cut short");
    p.names = (calve_bytes){c.pos, calve_cursor_left(&c)};
    return print_value(&p, calve_cursor_of(value), 0, err);
}
