/* value_json.c: the spec's "JSON single-value serialization", which default values use. */
#include "column/value_json.h"

#include <math.h>

#include "column/number.h"
#include "column/scalar.h"
#include "column/text.h"

typedef struct {
    char text[CALVE_NUMBER_TEXT];
} id_key;

static id_key key_of(const calve_field *field) {
    id_key key;
    *calve_print_integer(key.text, field->id) = '\0';
    return key;
}

static calve_status mismatch(const calve_type *type, const json_t *json, calve_error *err) {
    static const char *const SHAPES[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    return calve_error_set(err, CALVE_INVALID, "this JSON %s is not a valid %s", SHAPES[json_typeof(json)],
                           CALVE_TYPE_NAME(type));
}

static calve_status check_serializable(const calve_type *type, calve_error *err) {
    if (type->kind != CALVE_UNKNOWN && (type->kind < CALVE_GEOMETRY || type->kind > CALVE_VARIANT))
        return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED, "a default value of type %s must be null",
                           CALVE_TYPE_NAME(type));
}

static calve_status read_nested(calve_value *out, calve_arena *arena, const calve_type *type,
                                const json_t *json, calve_default_kind defaults, calve_error *err) {
    const json_t *arrays[2] = {json};
    size_t arity = type->field_count, count = arity;
    if (type->kind == CALVE_MAP) {
        arrays[0] = json_object_get(json, "keys");
        arrays[1] = json_object_get(json, "values");
    }
    if (type->kind == CALVE_STRUCT) {
        if (!json_is_object(json)) return mismatch(type, json, err);
    } else {
        for (size_t i = 0; i < arity; i++)
            if (!json_is_array(arrays[i]) || json_array_size(arrays[i]) != json_array_size(arrays[0]))
                return mismatch(type, json, err);
        count *= json_array_size(arrays[0]);
    }
    calve_value *items = CALVE_ARENA_NEW(arena, calve_value, count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < count; i++) {
        const calve_field *field = &type->fields[i % arity];
        const json_t *item = type->kind == CALVE_STRUCT ? json_object_get(json, key_of(field).text)
                                                        : json_array_get(arrays[i % arity], i / arity);
        const calve_value *fallback = calve_field_default(field, defaults);
        if (!item && fallback)
            items[i] = *fallback;
        else
            CALVE_TRY(calve_default_from_json(&items[i], arena, field->type, item, defaults, err));
    }
    *out = (calve_value){.valid = true, .nested = {items, count}};
    return CALVE_OK;
}

calve_status calve_default_from_json(calve_value *out, calve_arena *arena, const calve_type *type,
                                     const json_t *json, calve_default_kind defaults, calve_error *err) {
    *out = (calve_value){0};
    if (!json || json_is_null(json)) return CALVE_OK;
    CALVE_TRY(check_serializable(type, err));
    if (calve_type_is_nested(type)) return read_nested(out, arena, type, json, defaults, err);
    if (type->kind == CALVE_BOOLEAN) {
        *out = calve_value_integer(json_is_true(json));
        return json_is_boolean(json) ? CALVE_OK : mismatch(type, json, err);
    }
    if (type->kind <= CALVE_LONG) {
        *out = calve_value_integer(json_integer_value(json));
        bool fits = type->kind == CALVE_LONG || out->integer == (int32_t)out->integer;
        return json_is_integer(json) && fits ? CALVE_OK : mismatch(type, json, err);
    }
    if (calve_type_is_floating(type) && json_is_number(json)) {
        double real = json_number_value(json);
        *out = calve_value_real(type->kind == CALVE_FLOAT ? (float)real : real);
        return isfinite(out->real) ? CALVE_OK : mismatch(type, json, err);
    }
    if (!json_is_string(json)) return mismatch(type, json, err);
    calve_bytes text = {(const uint8_t *)json_string_value(json), json_string_length(json)};
    CALVE_TRY(calve_value_parse(out, arena, type, text, err));
    return type->kind == CALVE_STRING ? calve_value_copy(out, arena, type, out, err) : CALVE_OK;
}

calve_status calve_json_set(json_t *object, const char *key, json_t *value, calve_error *err) {
    return json_object_set_new(object, key, value) == 0 ? CALVE_OK : calve_error_nomem(err);
}

static calve_status write_items(json_t *json, const calve_type *type, const calve_value *value,
                                calve_default_kind defaults, calve_error *err) {
    static const char *const MAP_PARTS[] = {"keys", "values"};
    for (size_t i = 0; type->kind == CALVE_MAP && i < 2; i++)
        CALVE_TRY(calve_json_set(json, MAP_PARTS[i], json_array(), err));
    for (size_t i = 0; i < value->nested.count; i++) {
        const calve_field *field = &type->fields[i % type->field_count];
        const calve_value *item = &value->nested.items[i], *fallback = calve_field_default(field, defaults);
        if (type->kind == CALVE_STRUCT &&
            (fallback ? calve_value_compare(field->type, item, fallback) == 0 : !item->valid))
            continue;
        json_t *written;
        CALVE_TRY(calve_default_to_json(&written, field->type, item, defaults, err));
        if (type->kind == CALVE_STRUCT)
            CALVE_TRY(calve_json_set(json, key_of(field).text, written, err));
        else if (json_array_append_new(
                     type->kind == CALVE_MAP ? json_object_get(json, MAP_PARTS[i % 2]) : json, written))
            return calve_error_nomem(err);
    }
    return CALVE_OK;
}

static calve_status write_primitive(json_t **out, const calve_type *type, const calve_value *value,
                                    calve_error *err) {
    if (type->kind == CALVE_BOOLEAN) return calve_allocated(*out = json_boolean(value->integer), err);
    if (type->kind <= CALVE_LONG) return calve_allocated(*out = json_integer(value->integer), err);
    if (calve_type_is_floating(type)) {
        if (isfinite(value->real)) return calve_allocated(*out = json_real(value->real), err);
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "a default value cannot be NaN or infinite: JSON has no such number");
    }
    calve_buf text = {0};
    calve_status st = calve_value_format(&text, type, value, err);
    if (st == CALVE_OK && !calve_utf8_valid(calve_buf_view(&text)))
        st = calve_error_set(err, CALVE_INVALID, "a default value is not UTF-8");
    if (st == CALVE_OK) st = calve_allocated(*out = json_stringn(calve_buf_text(&text), text.size), err);
    calve_buf_free(&text);
    return st;
}

calve_status calve_default_to_json(json_t **out, const calve_type *type, const calve_value *value,
                                   calve_default_kind defaults, calve_error *err) {
    *out = value->valid ? NULL : json_null();
    if (!value->valid) return CALVE_OK;
    CALVE_TRY(check_serializable(type, err));
    if (!calve_type_is_nested(type)) return write_primitive(out, type, value, err);
    json_t *json = type->kind == CALVE_LIST ? json_array() : json_object();
    CALVE_TRY(calve_allocated(json, err));
    calve_status st = write_items(json, type, value, defaults, err);
    if (st == CALVE_OK)
        *out = json;
    else
        json_decref(json);
    return st;
}
