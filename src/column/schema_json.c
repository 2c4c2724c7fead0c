/* schema_json.c: types in the JSON of the spec's Appendix C. */
#include "base/map.h"
#include "column/field_index.h"
#include "column/number.h"
#include "column/scalar.h"
#include "column/value_json.h"

static const char *const DEFAULT_KEYS[] = {"initial-default", "write-default"};

/* The JSON keys of a field. Lists and maps name theirs after it. */
typedef struct {
    const char *type, *id, *required;
} field_keys;

static const field_keys *keys_of(calve_kind parent, size_t index) {
    static const field_keys KEYS[] = {
        {"type", "id", "required"},
        {"element", "element-id", "element-required"},
        {"key", "key-id", NULL},
        {"value", "value-id", "value-required"},
    };
    return &KEYS[parent == CALVE_STRUCT ? 0 : parent == CALVE_LIST ? 1 : 2 + index];
}

static calve_bytes trimmed(const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    return (calve_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

static bool is_kind_name(calve_bytes text, calve_kind kind) {
    const char *name = calve_kind_name(kind);
    size_t same = 0;
    while (same < text.size && name[same] &&
           (text.data[same] == (uint8_t)name[same] ||
            (name[same] != '_' && (text.data[same] | 0x20) == name[same])))
        same++;
    return same == text.size && !name[same];
}

static bool scan_parameter(int32_t *out, const char *start, const char *end, int32_t least, int32_t most) {
    int64_t value;
    if (!calve_scan_integer(&value, trimmed(start, end)) || value < least || value > most) return false;
    *out = (int32_t)value;
    return true;
}

/* The parameters lie between `open` and `close`. */
static bool scan_parameters(calve_type *type, const char *open, const char *close) {
    if (*open != (type->kind == CALVE_FIXED ? '[' : '(') || *close != (type->kind == CALVE_FIXED ? ']' : ')'))
        return false;
    if (type->kind == CALVE_FIXED) return scan_parameter(&type->length, open + 1, close, 0, INT32_MAX);
    if (type->kind != CALVE_DECIMAL) return type->kind == CALVE_GEOMETRY || type->kind == CALVE_GEOGRAPHY;
    const char *comma = strchr(open, ',');
    return comma && scan_parameter(&type->precision, open + 1, comma, 1, CALVE_MAX_PRECISION) &&
           scan_parameter(&type->scale, comma + 1, close, 0, CALVE_MAX_PRECISION);
}

static calve_status read_primitive(const calve_type **out, calve_arena *arena, const char *text,
                                   calve_error *err) {
    const char *open = text + strcspn(text, "(["), *close = text + strlen(text) - (*text != '\0');
    calve_type type = {CALVE_UNKNOWN};
    while (type.kind < CALVE_STRUCT && !is_kind_name(trimmed(text, open), type.kind)) type.kind++;
    if (type.kind == CALVE_STRUCT)
        return calve_error_set(err, CALVE_UNSUPPORTED, "unknown type \"%s\"", text);
    *out = calve_type_of(type.kind);
    if (!*open && type.kind != CALVE_DECIMAL && type.kind != CALVE_FIXED) return CALVE_OK;
    if (!scan_parameters(&type, open, close))
        return calve_error_set(err, CALVE_CORRUPT, "type \"%s\" has bad parameters", text);
    if (calve_type_has_bytes(&type))
        CALVE_TRY(calve_allocated(type.parameters = calve_arena_text(arena, trimmed(open + 1, close)), err));
    return calve_allocated(*out = calve_arena_copy(arena, &type, sizeof type), err);
}

typedef struct {
    calve_arena *arena;
    calve_map ids;
} reader;

static calve_status read_type(const calve_type **out, reader *r, const json_t *json, unsigned depth,
                              calve_error *err);

static calve_status add_new(bool *added, calve_map *seen, calve_bytes key, calve_error *err) {
    *added = !calve_map_find(seen, key);
    return calve_map_put(seen, key, NULL, err);
}

static calve_status read_default(const calve_value **out, calve_arena *arena, const calve_type *type,
                                 const json_t *field, calve_default_kind kind, calve_error *err) {
    calve_value value;
    calve_status st =
        calve_default_from_json(&value, arena, type, json_object_get(field, DEFAULT_KEYS[kind]), kind, err);
    if (st != CALVE_OK)
        return calve_error_wrap(err, st == CALVE_INVALID ? CALVE_CORRUPT : st, "%s", DEFAULT_KEYS[kind]);
    return value.valid ? calve_allocated(*out = calve_arena_copy(arena, &value, sizeof value), err)
                       : CALVE_OK;
}

static calve_status read_field(calve_field *field, reader *r, const json_t *json, const field_keys *keys,
                               unsigned depth, calve_error *err) {
    const json_t *id = json_object_get(json, keys->id);
    const json_t *required = keys->required ? json_object_get(json, keys->required) : json_true();
    field->id = (int32_t)json_integer_value(id);
    field->required = json_is_true(required);
    if (!json_is_integer(id) || field->id != json_integer_value(id))
        return calve_error_set(err, CALVE_CORRUPT, "\"%s\" is missing or not a 32-bit integer", keys->id);
    if (!json_is_boolean(required))
        return calve_error_set(err, CALVE_CORRUPT, "\"%s\" is missing or not a boolean", keys->required);
    bool added;
    CALVE_TRY(add_new(&added, &r->ids, CALVE_KEY(field->id), err));
    if (!added) return calve_error_set(err, CALVE_CORRUPT, "field id %d is used twice", field->id);
    return read_type(&field->type, r, json_object_get(json, keys->type), depth + 1, err);
}

static calve_status read_struct_field(calve_field *field, reader *r, calve_map *names, const json_t *json,
                                      unsigned depth, calve_error *err) {
    const json_t *written = json_object_get(json, "name");
    const char *name = json_string_value(written), *doc = json_string_value(json_object_get(json, "doc"));
    if (!name) return calve_error_set(err, CALVE_CORRUPT, "a field has no name");
    if (strlen(name) != json_string_length(written))
        return calve_error_set(err, CALVE_UNSUPPORTED, "the name of field %s holds a NUL", name);
    bool added;
    CALVE_TRY(add_new(&added, names, calve_bytes_of(name), err));
    if (!added) return calve_error_set(err, CALVE_CORRUPT, "field name %s is used twice", name);
    CALVE_TRY(calve_allocated(field->name = calve_arena_strdup(r->arena, name), err));
    if (doc) CALVE_TRY(calve_allocated(field->doc = calve_arena_strdup(r->arena, doc), err));
    calve_status st = read_field(field, r, json, keys_of(CALVE_STRUCT, 0), depth, err);
    if (st == CALVE_OK)
        st = read_default(&field->initial_default, r->arena, field->type, json, CALVE_INITIAL_DEFAULT, err);
    if (st == CALVE_OK)
        st = read_default(&field->write_default, r->arena, field->type, json, CALVE_WRITE_DEFAULT, err);
    return calve_error_wrap(err, st, "field %s", name);
}

static calve_status read_type(const calve_type **out, reader *r, const json_t *json, unsigned depth,
                              calve_error *err) {
    if (json_is_string(json)) return read_primitive(out, r->arena, json_string_value(json), err);
    if (depth >= CALVE_MAX_DEPTH)
        return calve_error_set(err, CALVE_UNSUPPORTED, "types are nested more than %d deep", CALVE_MAX_DEPTH);
    const char *name = json_string_value(json_object_get(json, "type"));
    if (!name) return calve_error_set(err, CALVE_CORRUPT, "a type is missing, or has no \"type\"");
    calve_type type = {CALVE_STRUCT};
    while (type.kind <= CALVE_MAP && strcmp(name, calve_kind_name(type.kind)) != 0) type.kind++;
    if (type.kind > CALVE_MAP) return calve_error_set(err, CALVE_UNSUPPORTED, "unknown type \"%s\"", name);
    const json_t *list = json_object_get(json, "fields");
    if (type.kind == CALVE_STRUCT && !json_is_array(list))
        return calve_error_set(err, CALVE_CORRUPT, "a struct has no \"fields\"");
    type.field_count = type.kind == CALVE_STRUCT ? json_array_size(list) : type.kind == CALVE_LIST ? 1 : 2;
    calve_field *fields = CALVE_ARENA_NEW(r->arena, calve_field, type.field_count);
    calve_map names = {0};
    calve_status st = calve_allocated(type.fields = fields, err);
    for (size_t i = 0; st == CALVE_OK && i < type.field_count; i++) {
        fields[i].name = keys_of(type.kind, i)->type;
        st = type.kind == CALVE_STRUCT
                 ? read_struct_field(&fields[i], r, &names, json_array_get(list, i), depth, err)
                 : read_field(&fields[i], r, json, keys_of(type.kind, i), depth, err);
    }
    calve_map_free(&names);
    CALVE_TRY(st);
    return calve_allocated(
        *out = calve_type_indexed(calve_arena_copy(r->arena, &type, sizeof type), r->arena), err);
}

calve_status calve_type_from_json(const calve_type **out, calve_arena *arena, const json_t *json,
                                  calve_error *err) {
    reader r = {arena};
    calve_status st = read_type(out, &r, json, 0, err);
    calve_map_free(&r.ids);
    if (st != CALVE_OK) *out = NULL;
    return st;
}

static calve_status set_text(json_t *object, const char *key, const char *text, calve_error *err) {
    if (!calve_utf8_valid(calve_bytes_of(text)))
        return calve_error_set(err, CALVE_INVALID, "a field's %s is not UTF-8", key);
    return calve_json_set(object, key, json_string(text), err);
}

static calve_status write_field(json_t *json, const calve_field *field, calve_kind parent, size_t index,
                                calve_error *err) {
    const field_keys *keys = keys_of(parent, index);
    json_t *part;
    CALVE_TRY(calve_json_set(json, keys->id, json_integer(field->id), err));
    if (parent == CALVE_STRUCT) CALVE_TRY(set_text(json, "name", field->name, err));
    if (keys->required) CALVE_TRY(calve_json_set(json, keys->required, json_boolean(field->required), err));
    CALVE_TRY(calve_type_to_json(&part, field->type, err));
    CALVE_TRY(calve_json_set(json, keys->type, part, err));
    if (parent != CALVE_STRUCT) return CALVE_OK;
    if (field->doc) CALVE_TRY(set_text(json, "doc", field->doc, err));
    for (calve_default_kind kind = CALVE_INITIAL_DEFAULT; kind <= CALVE_WRITE_DEFAULT; kind++) {
        const calve_value *value = calve_field_default(field, kind);
        if (!value || !value->valid) continue;
        CALVE_TRY(calve_error_wrap(err, calve_default_to_json(&part, field->type, value, kind, err),
                                   "field %s", field->name));
        CALVE_TRY(calve_json_set(json, DEFAULT_KEYS[kind], part, err));
    }
    return CALVE_OK;
}

static calve_status write_nested(json_t *json, const calve_type *type, calve_error *err) {
    CALVE_TRY(set_text(json, "type", calve_kind_name(type->kind), err));
    json_t *list = NULL;
    if (type->kind == CALVE_STRUCT) CALVE_TRY(calve_json_set(json, "fields", list = json_array(), err));
    for (size_t i = 0; i < type->field_count; i++) {
        json_t *field = json;
        if (list && json_array_append_new(list, field = json_object())) return calve_error_nomem(err);
        CALVE_TRY(write_field(field, &type->fields[i], type->kind, i, err));
    }
    return CALVE_OK;
}

calve_status calve_type_to_json(json_t **out, const calve_type *type, calve_error *err) {
    if (type->parameters)
        return calve_allocated(*out = json_sprintf("%s(%s)", calve_kind_name(type->kind), type->parameters),
                               err);
    if (type->kind < CALVE_STRUCT) return calve_allocated(*out = json_string(CALVE_TYPE_NAME(type)), err);
    CALVE_TRY(calve_allocated(*out = json_object(), err));
    calve_status st = write_nested(*out, type, err);
    if (st == CALVE_OK) return st;
    json_decref(*out);
    *out = NULL;
    return st;
}
