/* evolve_names.c: keeps the properties that refer to columns by name true when the columns change. */
#include "table/evolve_plan.h"
#include "table/json.h"
#include "table/properties.h"

#define MAPPING_KEY "schema.name-mapping.default"

static calve_status follow_property(calve_alter_planner *p, const calve_prop *property,
                                    const calve_type *schema, calve_error *err) {
    const calve_type *before = p->base->schema->type;
    const char *column = calve_property_column(property->key), *old_name, *new_name, *key;
    const calve_field *field;
    calve_error ignored; /* one that names no column was already stale */
    if (!column || calve_schema_lookup(&field, before, column, &ignored) != CALVE_OK) return CALVE_OK;
    if (!calve_schema_find(schema, field->id, NULL))
        return calve_update_property(p->updates, property->key, NULL, err);

    CALVE_TRY(calve_allocated(old_name = calve_schema_full_name(&p->arena, before, field->id), err));
    CALVE_TRY(calve_allocated(new_name = calve_schema_full_name(&p->arena, schema, field->id), err));
    if (strcmp(old_name, new_name) == 0) return CALVE_OK;
    CALVE_TRY(calve_allocated(
        key = calve_arena_printf(&p->arena, "%.*s%s", (int)(column - property->key), property->key, new_name),
        err));
    CALVE_TRY(calve_update_property(p->updates, property->key, NULL, err));
    return calve_update_property(p->updates, key, property->value, err);
}

calve_status calve_alter_follow_properties(calve_alter_planner *p, const calve_type *schema,
                                           calve_error *err) {
    for (size_t i = 0; i < p->base->properties.count; i++)
        CALVE_TRY(follow_property(p, &p->base->properties.items[i], schema, err));
    if (!p->mapping_changed) return CALVE_OK;
    calve_buf updated = {0};
    calve_status st = calve_json_write(&updated, p->mapping, err);
    if (st == CALVE_OK) st = calve_update_property(p->updates, MAPPING_KEY, calve_buf_text(&updated), err);
    calve_buf_free(&updated);
    return st;
}

static bool maps_to(const json_t *entry, int32_t id) {
    const json_t *value = json_object_get(entry, "field-id");
    return json_is_integer(value) && json_integer_value(value) == id;
}

static json_t *find_entry(const json_t *entries, int32_t id) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        if (maps_to(entry, id) || (entry = find_entry(json_object_get(entry, "fields"), id))) return entry;
    }
    return NULL;
}

static calve_status list_in(json_t **out, json_t *entry, const char *key, calve_error *err) {
    if (!calve_json_member(entry, key)) CALVE_TRY(calve_json_put(entry, key, err, "[]"));
    return calve_json_array(out, entry, key, true, err);
}

static calve_status add_entry(json_t *entries, const calve_field *field, calve_error *err) {
    CALVE_TRY(calve_json_push(entries, err, "{s:i,s:[s]}", "field-id", field->id, "names", field->name));
    if (field->type->kind == CALVE_VARIANT || !field->type->field_count) return CALVE_OK;
    json_t *children;
    CALVE_TRY(list_in(&children, json_array_get(entries, json_array_size(entries) - 1), "fields", err));
    for (size_t i = 0; i < field->type->field_count; i++)
        CALVE_TRY(add_entry(children, &field->type->fields[i], err));
    return CALVE_OK;
}

/* A field keeps its earlier names, which old files use. But a name leads to one field only, the one that has
 * it now. */
static calve_status give_name(json_t *siblings, const calve_field *field, calve_error *err) {
    json_t *own = NULL, *names;
    for (size_t i = 0; i < json_array_size(siblings); i++) {
        json_t *entry = json_array_get(siblings, i);
        if (maps_to(entry, field->id)) own = entry;
        names = json_object_get(entry, "names");
        for (size_t n = json_array_size(names); n--;) {
            const char *name = json_string_value(json_array_get(names, n));
            if (name && strcmp(name, field->name) == 0) json_array_remove(names, n);
        }
    }
    if (!own) return add_entry(siblings, field, err);
    CALVE_TRY(list_in(&names, own, "names", err));
    return calve_json_push(names, err, "s", field->name);
}

calve_status calve_alter_follow_mapping(calve_alter_planner *p, int32_t parent_id, const calve_field *field,
                                        calve_error *err) {
    const char *text = calve_props_get(&p->base->properties, MAPPING_KEY, NULL);
    if (!text) return CALVE_OK;
    if (p->base->mapping_problem)
        return calve_error_set(err, CALVE_INVALID, "set or unset " MAPPING_KEY " first: %s",
                               p->base->mapping_problem);
    if (!p->mapping) {
        CALVE_TRY(
            calve_error_wrap(err, calve_json_read(&p->mapping, calve_bytes_of(text), err), MAPPING_KEY));
        CALVE_TRY(calve_json_keep(&p->arena, p->mapping, err));
    }

    /* What the mapping leaves out, it leaves out on purpose. */
    bool is_new = field->id > p->base->last_column_id;
    json_t *siblings = p->mapping, *parent = find_entry(p->mapping, parent_id);
    if ((!is_new && !find_entry(p->mapping, field->id)) || (parent_id != CALVE_NO_ID && !parent))
        return CALVE_OK;
    if (parent_id != CALVE_NO_ID) CALVE_TRY(list_in(&siblings, parent, "fields", err));
    p->mapping_changed = true;
    return give_name(siblings, field, err);
}
