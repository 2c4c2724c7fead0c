/* mapping.c: the spec's "Name Mapping Serialization". */
#include "base/json_memory.h"
#include "format/datafile.h"

static calve_status malformed(const char *why, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "%s", why);
}

static calve_status parse_fields(calve_mapping *parent, calve_arena *arena, const json_t *json,
                                 unsigned depth, calve_error *err);

static calve_status parse_field(calve_mapping *field, calve_arena *arena, const json_t *json, unsigned depth,
                                calve_error *err) {
    const json_t *id = json_object_get(json, "field-id"), *names = json_object_get(json, "names");
    if (!json_is_object(json)) return malformed("a field is not an object", err);
    if (names && !json_is_array(names)) return malformed("\"names\" is not a list", err);
    field->id = CALVE_NO_ID;
    if (id && !json_is_null(id)) {
        if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) > INT32_MAX)
            return malformed("\"field-id\" is not a field id", err);
        field->id = (int32_t)json_integer_value(id);
    }
    field->name_count = json_array_size(names);
    const char **copies = CALVE_ARENA_NEW(arena, const char *, field->name_count);
    CALVE_TRY(calve_allocated(field->names = copies, err));
    for (size_t i = 0; i < field->name_count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name) return malformed("a name is not a string", err);
        CALVE_TRY(calve_allocated(copies[i] = calve_arena_strdup(arena, name), err));
    }
    const json_t *fields = json_object_get(json, "fields");
    return fields && !json_is_null(fields) ? parse_fields(field, arena, fields, depth + 1, err) : CALVE_OK;
}

static calve_status parse_fields(calve_mapping *parent, calve_arena *arena, const json_t *json,
                                 unsigned depth, calve_error *err) {
    if (!json_is_array(json)) return malformed("the fields are not a list", err);
    if (depth > CALVE_MAX_DEPTH) return malformed("it nests too deeply", err);
    parent->child_count = json_array_size(json);
    calve_mapping *children = CALVE_ARENA_NEW(arena, calve_mapping, parent->child_count);
    CALVE_TRY(calve_allocated(parent->children = children, err));
    for (size_t i = 0; i < parent->child_count; i++)
        CALVE_TRY(parse_field(&children[i], arena, json_array_get(json, i), depth, err));
    return CALVE_OK;
}

calve_status calve_mapping_parse(const calve_mapping **out, calve_arena *arena, const char *json,
                                 calve_error *err) {
    *out = NULL;
    calve_mapping *root = CALVE_ARENA_NEW(arena, calve_mapping, 1);
    CALVE_TRY(calve_allocated(root, err));
    root->id = CALVE_NO_ID;
    json_error_t problem;
    json_t *document;
    CALVE_TRY(calve_json_load(&document, &problem, calve_bytes_of(json), 0, err));
    calve_status st = document ? parse_fields(root, arena, document, 0, err) : malformed(problem.text, err);
    json_decref(document);
    if (st == CALVE_OK) *out = root;
    return calve_error_wrap(err, st, "name mapping");
}

const calve_mapping *calve_mapping_child(const calve_mapping *parent, const char *name) {
    for (size_t i = 0; parent && i < parent->child_count; i++) {
        const calve_mapping *child = &parent->children[i];
        for (size_t k = 0; k < child->name_count; k++)
            if (strcmp(child->names[k], name) == 0) return child;
    }
    return NULL;
}
