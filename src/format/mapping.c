/* mapping.c: the spec's "Name Mapping Serialization". */
#include "format/mapping.h"

#include <stdlib.h>

#include "base/json_memory.h"
#include "column/type.h"

typedef struct calve_mapped_name {
    const char *name;
    const calve_mapping *field;
} mapped_name;

static int by_name(const void *a, const void *b) {
    return strcmp(((const mapped_name *)a)->name, ((const mapped_name *)b)->name);
}

static calve_status malformed(const char *why, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "%s", why);
}

static calve_status parse_fields(calve_mapping *parent, calve_arena *arena, const json_t *json,
                                 unsigned depth, calve_error *err);

static calve_status parse_field(calve_mapping *field, calve_arena *arena, const json_t *json, unsigned depth,
                                calve_error *err) {
    const json_t *id = json_object_get(json, "field-id"), *fields = json_object_get(json, "fields");
    if (!json_is_object(json)) return malformed("a field is not an object", err);
    field->id = CALVE_NO_ID;
    if (id && !json_is_null(id)) {
        if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) > INT32_MAX)
            return malformed("\"field-id\" is not a field id", err);
        field->id = (int32_t)json_integer_value(id);
    }
    return fields && !json_is_null(fields) ? parse_fields(field, arena, fields, depth + 1, err) : CALVE_OK;
}

static const json_t *names_of(const json_t *fields, size_t index) {
    return json_object_get(json_array_get(fields, index), "names");
}

static calve_status index_names(calve_mapping *parent, calve_arena *arena, const calve_mapping *fields,
                                const json_t *json, calve_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(json); i++) count += json_array_size(names_of(json, i));
    mapped_name *all = CALVE_ARENA_NEW(arena, mapped_name, count), *next = all;
    CALVE_TRY(calve_allocated(parent->inside = all, err));
    parent->inside_count = count;

    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *names = names_of(json, i);
        if (names && !json_is_array(names)) return malformed("\"names\" is not a list", err);
        for (size_t k = 0; k < json_array_size(names); k++, next++) {
            const char *name = json_string_value(json_array_get(names, k));
            if (!name) return malformed("a name is not a string", err);
            *next = (mapped_name){calve_arena_strdup(arena, name), &fields[i]};
            CALVE_TRY(calve_allocated(next->name, err));
        }
    }

    qsort(all, count, sizeof *all, by_name);
    for (size_t i = 1; i < count; i++)
        if (all[i].field != all[i - 1].field && by_name(&all[i], &all[i - 1]) == 0)
            return calve_error_set(err, CALVE_CORRUPT, "two fields have the name \"%s\"", all[i].name);
    return CALVE_OK;
}

static calve_status parse_fields(calve_mapping *parent, calve_arena *arena, const json_t *json,
                                 unsigned depth, calve_error *err) {
    if (!json_is_array(json)) return malformed("the fields are not a list", err);
    if (depth > CALVE_MAX_DEPTH) return malformed("it nests too deeply", err);
    calve_mapping *fields = CALVE_ARENA_NEW(arena, calve_mapping, json_array_size(json));
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < json_array_size(json); i++)
        CALVE_TRY(parse_field(&fields[i], arena, json_array_get(json, i), depth, err));
    return index_names(parent, arena, fields, json, err);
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
    if (!parent || !parent->inside_count) return NULL;
    const mapped_name *found =
        bsearch(&(mapped_name){.name = name}, parent->inside, parent->inside_count, sizeof *found, by_name);
    return found ? found->field : NULL;
}
