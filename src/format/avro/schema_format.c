/* schema_format.c: spells an Iceberg schema as Avro. Named types take their names from field ids, so that no
 * name is defined twice. */
#include "base/map.h"
#include "column/scalar.h"
#include "column/text.h"
#include "format/avro/schema.h"

static calve_status format_field_type(calve_buf *out, const calve_field *field, calve_error *err);

/* Avro allows only [A-Za-z_][A-Za-z0-9_]*. The escapes are Java's. */
static calve_status escape_name(calve_buf *out, const char *name, calve_error *err) {
    calve_buf_clear(out);
    if (!*name || (*name >= '0' && *name <= '9')) CALVE_TRY(calve_buf_append_text(out, "_", err));
    for (calve_bytes rest = calve_bytes_of(name); rest.size;) {
        uint32_t c;
        size_t size = calve_utf8_load(&c, rest);
        bool plain = c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
        CALVE_TRY(plain ? calve_buf_append(out, rest.data, 1, err)
                        : calve_buf_printf(out, err, "_x%" PRIX32, c));
        rest = (calve_bytes){rest.data + size, rest.size - size};
    }
    return CALVE_OK;
}

static calve_status format_field(calve_buf *out, const calve_field *field, const char *name,
                                 calve_error *err) {
    CALVE_TRY(calve_buf_printf(out, err, "{\"name\":\"%s\",\"type\":", name));
    CALVE_TRY(format_field_type(out, field, err));
    if (!field->required) CALVE_TRY(calve_buf_append_text(out, ",\"default\":null", err));
    if (strcmp(name, field->name) != 0) {
        CALVE_TRY(calve_buf_append_text(out, ",\"iceberg-field-name\":", err));
        CALVE_TRY(calve_json_quote(out, calve_bytes_of(field->name), err));
    }
    return calve_buf_printf(out, err, ",\"field-id\":%" PRId32 "}", field->id);
}

/* Ends a record whose name has been written. */
static calve_status format_fields(calve_buf *out, const calve_type *type, calve_error *err) {
    calve_buf name = {0};
    calve_map taken = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_append_text(out, ",\"fields\":[", err));
    for (size_t i = 0; i < type->field_count; i++) {
        CALVE_CHECK(escape_name(&name, type->fields[i].name, err));
        while (calve_map_find(&taken, calve_buf_view(&name)))
            CALVE_CHECK(calve_buf_append_text(&name, "_", err));
        CALVE_CHECK(calve_map_put(&taken, calve_buf_view(&name), NULL, err));
        CALVE_CHECK(calve_buf_append_text(out, i ? "," : "", err));
        CALVE_CHECK(format_field(out, &type->fields[i], calve_buf_text(&name), err));
    }
    st = calve_buf_append_text(out, "]}", err);
done:
    calve_buf_free(&name);
    calve_map_free(&taken);
    return st;
}

static calve_status format_map(calve_buf *out, const calve_type *type, calve_error *err) {
    const calve_field *key = &type->fields[0], *value = &type->fields[1];
    if (key->type->kind == CALVE_STRING) {
        CALVE_TRY(calve_buf_append_text(out, "{\"type\":\"map\",\"values\":", err));
        CALVE_TRY(format_field_type(out, value, err));
        return calve_buf_printf(out, err, ",\"key-id\":%" PRId32 ",\"value-id\":%" PRId32 "}", key->id,
                                value->id);
    }
    CALVE_TRY(calve_buf_printf(
        out, err, "{\"type\":\"array\",\"items\":{\"type\":\"record\",\"name\":\"k%" PRId32 "_v%" PRId32 "\"",
        key->id, value->id));
    CALVE_TRY(format_fields(out, type, err));
    return calve_buf_append_text(out, ",\"logicalType\":\"map\"}", err);
}

static calve_status format_fixed(calve_buf *out, const calve_field *field, calve_error *err) {
    const calve_type *type = field->type;
    size_t size = type->kind == CALVE_DECIMAL ? calve_decimal_bytes(type->precision) : calve_type_width(type);
    CALVE_TRY(calve_buf_printf(out, err, "{\"type\":\"fixed\",\"name\":\"f%" PRId32 "\",\"size\":%zu",
                               field->id, size));
    if (type->kind == CALVE_DECIMAL)
        return calve_buf_printf(out, err, ",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                                (int)type->precision, (int)type->scale);
    return calve_buf_append_text(out, type->kind == CALVE_UUID ? ",\"logicalType\":\"uuid\"}" : "}", err);
}

#define TIMESTAMP(unit, utc)                                                                                 \
    "{\"type\":\"long\",\"logicalType\":\"timestamp-" unit "\",\"adjust-to-utc\":" utc "}"

static calve_status format_type(calve_buf *out, const calve_field *field, calve_error *err) {
    static const char *const simple[] = {
        [CALVE_UNKNOWN] = "\"null\"",
        [CALVE_BOOLEAN] = "\"boolean\"",
        [CALVE_INT] = "\"int\"",
        [CALVE_LONG] = "\"long\"",
        [CALVE_FLOAT] = "\"float\"",
        [CALVE_DOUBLE] = "\"double\"",
        [CALVE_DATE] = "{\"type\":\"int\",\"logicalType\":\"date\"}",
        [CALVE_TIME] = "{\"type\":\"long\",\"logicalType\":\"time-micros\"}",
        [CALVE_TIMESTAMP] = TIMESTAMP("micros", "false"),
        [CALVE_TIMESTAMPTZ] = TIMESTAMP("micros", "true"),
        [CALVE_TIMESTAMP_NS] = TIMESTAMP("nanos", "false"),
        [CALVE_TIMESTAMPTZ_NS] = TIMESTAMP("nanos", "true"),
        [CALVE_STRING] = "\"string\"",
        [CALVE_BINARY] = "\"bytes\"",
        [CALVE_GEOMETRY] = "\"bytes\"",
        [CALVE_GEOGRAPHY] = "\"bytes\"",
    };
    const calve_type *type = field->type;
    switch (type->kind) {
    case CALVE_DECIMAL:
    case CALVE_UUID:
    case CALVE_FIXED: return format_fixed(out, field, err);
    case CALVE_VARIANT:
        return calve_buf_printf(out, err,
                                "{\"type\":\"record\",\"name\":\"r%" PRId32 "\",\"logicalType\":\"variant\","
                                "\"fields\":[{\"name\":\"metadata\",\"type\":\"bytes\"},"
                                "{\"name\":\"value\",\"type\":\"bytes\"}]}",
                                field->id);
    case CALVE_STRUCT:
        CALVE_TRY(calve_buf_printf(out, err, "{\"type\":\"record\",\"name\":\"r%" PRId32 "\"", field->id));
        return format_fields(out, type, err);
    case CALVE_LIST:
        CALVE_TRY(calve_buf_append_text(out, "{\"type\":\"array\",\"items\":", err));
        CALVE_TRY(format_field_type(out, type->fields, err));
        return calve_buf_printf(out, err, ",\"element-id\":%" PRId32 "}", type->fields[0].id);
    case CALVE_MAP: return format_map(out, type, err);
    default: return calve_buf_append_text(out, simple[type->kind], err);
    }
}

static calve_status format_field_type(calve_buf *out, const calve_field *field, calve_error *err) {
    if (field->required || field->type->kind == CALVE_UNKNOWN) return format_type(out, field, err);
    CALVE_TRY(calve_buf_append_text(out, "[\"null\",", err));
    CALVE_TRY(format_type(out, field, err));
    return calve_buf_append_text(out, "]", err);
}

calve_status calve_avro_schema_format(calve_buf *out, const calve_type *schema, const char *name,
                                      calve_error *err) {
    CALVE_TRY(calve_buf_printf(out, err, "{\"type\":\"record\",\"name\":\"%s\"", name));
    return format_fields(out, schema, err);
}
