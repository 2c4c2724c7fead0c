/* evolve_columns.c: the spec's "Schema Evolution". Each action edits a copy of the structs that lead to its
 * column, and those that follow it share the copies. */
#include "column/value_json.h"
#include "table/evolve_plan.h"

typedef struct column_edit {
    calve_alter_planner *planner;
    const char *name;         /* of the column, in full, for messages */
    const calve_type *schema; /* the new one, so far */
    int32_t last_id;
    size_t room;         /* for the fields that the actions may add */
    calve_map copies;    /* the types that were copied, by their address */
    calve_type *parent;  /* the struct, list or map in it that holds the column */
    calve_field *fields; /* the parent's */
    int32_t parent_id;
    size_t index;
} column_edit;

static const calve_field *child_or_shortcut(const calve_type *type, const char *name) {
    if (type->kind == CALVE_VARIANT) return NULL;
    const calve_field *child = calve_schema_child(type, name);
    if (child || !calve_type_is_repeated(type)) return child;
    const calve_type *content = type->fields[type->field_count - 1].type;
    return content->kind == CALVE_STRUCT ? calve_schema_child(content, name) : NULL;
}

static void append_name(calve_error *err, calve_column_name column, size_t count) {
    for (size_t i = 0; i < count; i++) calve_error_append(err, "%s%s", i ? "." : "", column.parts[i]);
}

calve_status calve_alter_find_column(const calve_field **out, const calve_type *schema,
                                     calve_column_name column, calve_error *err) {
    *out = NULL;
    if (!column.count) return calve_error_set(err, CALVE_INVALID, "a column's name is empty");
    for (size_t i = 0; i < column.count; i++) {
        const calve_type *type = i ? (*out)->type : schema;
        if ((*out = child_or_shortcut(type, column.parts[i]))) continue;
        const char *nearest = type->kind == CALVE_STRUCT ? calve_schema_nearest(type, column.parts[i]) : NULL;
        calve_error_set(err, CALVE_NOT_FOUND, "unknown column ");
        append_name(err, column, i + 1);
        if (nearest) calve_error_append(err, "; did you mean %s?", nearest);
        return CALVE_NOT_FOUND;
    }
    return CALVE_OK;
}

/* Makes `*type` the parent, replacing it by a copy unless it is one. */
static calve_status open_type(column_edit *e, const calve_type **type, calve_error *err) {
    if (!(e->parent = calve_map_get(&e->copies, CALVE_KEY(*type)))) {
        calve_arena *arena = &e->planner->arena;
        size_t count = (*type)->field_count;
        calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, count + e->room);
        e->parent = calve_arena_copy(
            arena, &(calve_type){(*type)->kind, .field_count = count, .fields = fields}, sizeof **type);
        if (!e->parent || !fields) return calve_error_nomem(err);
        if (count) memcpy(fields, (*type)->fields, count * sizeof *fields);
        *type = e->parent;
        CALVE_TRY(calve_map_put(&e->copies, CALVE_KEY(*type), e->parent, err));
    }
    e->fields = (calve_field *)e->parent->fields;
    return CALVE_OK;
}

/* Makes the first `depth` fields of the path editable, and the last one's type the parent. */
static calve_status open_path(column_edit *e, const calve_field_path *path, unsigned depth,
                              calve_error *err) {
    CALVE_TRY(open_type(e, &e->schema, err));
    e->parent_id = CALVE_NO_ID;
    for (unsigned level = 0; level < path->depth; level++) {
        if (e->parent->kind == CALVE_MAP && path->index[level] == 0)
            return calve_error_set(err, CALVE_INVALID, "cannot change %s: the keys of a map never change",
                                   e->name);
        if (level == depth) break;
        calve_field *step = &e->fields[path->index[level]];
        CALVE_TRY(open_type(e, &step->type, err));
        e->parent_id = step->id;
    }
    return CALVE_OK;
}

static calve_status open_column(column_edit *e, calve_error *err) {
    const calve_type *schema = e->schema;
    const calve_field *field;
    calve_field_path path;
    CALVE_TRY(calve_alter_find_column(&field, schema, e->planner->action->column, err));
    CALVE_TRY(calve_allocated(e->name = calve_schema_full_name(&e->planner->arena, schema, field->id), err));
    calve_schema_find(schema, field->id, &path);
    e->index = path.index[path.depth - 1];
    return open_path(e, &path, path.depth - 1, err);
}

/* Opens the struct that a new column is to join. */
static calve_status open_home(column_edit *e, calve_error *err) {
    const calve_type *schema = e->schema;
    calve_column_name home = e->planner->action->column;
    if (!home.count) return calve_error_set(err, CALVE_INVALID, "a column's name is empty");
    e->name = home.parts[--home.count];
    calve_field_path path = {0};
    if (home.count) {
        const calve_field *field;
        CALVE_TRY(calve_alter_find_column(&field, schema, home, err));
        if (calve_type_is_repeated(field->type)) field = &field->type->fields[field->type->field_count - 1];
        if (field->type->kind != CALVE_STRUCT)
            return calve_error_set(err, CALVE_INVALID, "cannot add %s to %s, which is not a struct", e->name,
                                   home.parts[home.count - 1]);
        calve_schema_find(schema, field->id, &path);
    }
    return open_path(e, &path, path.depth, err);
}

static calve_status need_struct(const column_edit *e, const char *deed, calve_error *err) {
    if (e->parent->kind == CALVE_STRUCT) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "cannot %s %s, which is not a field of a struct", deed,
                           e->name);
}

/* Names that differ only in case would be one name to SQL. */
static const calve_field *namesake(const column_edit *e, const char *name) {
    for (size_t i = 0; i < e->parent->field_count; i++)
        if (i != e->index && strcasecmp(e->fields[i].name, name) == 0) return &e->fields[i];
    return NULL;
}

static void take_out(column_edit *e) {
    e->parent->field_count--;
    memmove(&e->fields[e->index], &e->fields[e->index + 1],
            (e->parent->field_count - e->index) * sizeof *e->fields);
}

static calve_status put_in(column_edit *e, calve_field field, calve_error *err) {
    const calve_alter *action = e->planner->action;
    e->index = action->place == CALVE_PLACE_FIRST ? 0 : e->parent->field_count;
    if (action->place == CALVE_PLACE_AFTER) {
        const calve_field *anchor = calve_schema_child(e->parent, action->after);
        if (!anchor)
            return calve_error_set(err, CALVE_NOT_FOUND,
                                   "cannot put %s after %s, which is not another field of the same struct",
                                   e->name, action->after);
        e->index = (size_t)(anchor - e->fields) + 1;
    }
    memmove(&e->fields[e->index + 1], &e->fields[e->index],
            (e->parent->field_count - e->index) * sizeof field);
    e->fields[e->index] = field;
    e->parent->field_count++;
    return CALVE_OK;
}

/* Replaces a default of the type `from` by one of the type `to`. A NULL value is no default. */
static calve_status convert_default(const calve_value **value, column_edit *e, const calve_type *from,
                                    const calve_type *to, calve_error *err) {
    if (!*value || !(*value)->valid) {
        *value = NULL;
        return CALVE_OK;
    }
    if (calve_type_is_nested(to))
        return calve_error_set(err, CALVE_INVALID, "column %s: the type %s takes no default but NULL",
                               e->name, CALVE_TYPE_NAME(to));
    calve_value *copy = calve_arena_copy(&e->planner->arena, *value, sizeof *copy);
    CALVE_TRY(calve_allocated(*value = copy, err));
    if (calve_type_promotes(from, to) && calve_value_promote(copy, from, to)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "column %s is %s, and its default is %s", e->name,
                           CALVE_TYPE_NAME(to), CALVE_TYPE_NAME(from));
}

static calve_status add_column(column_edit *e, calve_error *err) {
    calve_alter_planner *p = e->planner;
    const calve_alter *action = p->action;
    CALVE_TRY(open_home(e, err));
    e->index = e->parent->field_count;
    const calve_field *taken = namesake(e, e->name);
    if (taken)
        return action->if_absent
                   ? CALVE_OK
                   : calve_error_set(err, CALVE_EXISTS, "column %s already exists", taken->name);
    if (e->last_id >= CALVE_ID_FIRST_RESERVED - 1)
        return calve_error_set(err, CALVE_UNSUPPORTED, "the table has run out of column ids");

    calve_field field = {.id = ++e->last_id,
                         .name = e->name,
                         .required = action->required,
                         .doc = action->doc,
                         .write_default = action->value};
    CALVE_TRY(calve_schema_assign_ids(&field.type, &p->arena, action->type, &e->last_id, err));
    CALVE_TRY(convert_default(&field.write_default, e, action->type, field.type, err));
    field.initial_default = field.write_default;
    if (field.required && !field.initial_default)
        return calve_error_set(
            err, CALVE_INVALID,
            "cannot add %s as NOT NULL without a default: earlier rows have no value for it", e->name);
    CALVE_TRY(put_in(e, field, err));
    return calve_alter_follow_mapping(p, e->parent_id, &field, err);
}

static bool covers(const calve_field *field, int32_t id) {
    return field->id == id || (calve_type_is_nested(field->type) && calve_schema_find(field->type, id, NULL));
}

static calve_status drop_column(column_edit *e, calve_error *err) {
    const calve_metadata *base = e->planner->base;
    const calve_field *field = &e->fields[e->index];
    CALVE_TRY(need_struct(e, "drop", err));
    if (e->parent->field_count == 1)
        return calve_error_set(err, CALVE_INVALID, "cannot drop %s, the only %s", e->name,
                               e->parent == e->schema ? "column" : "field of its struct");
    for (size_t i = 0; i < base->schema->identifier_count; i++)
        if (covers(field, base->schema->identifier_ids[i]))
            return calve_error_set(err, CALVE_INVALID, "cannot drop %s while an identifier field needs it",
                                   e->name);
    for (size_t i = 0; i < base->spec->field_count; i++)
        if (base->spec->fields[i].transform.kind != CALVE_VOID &&
            covers(field, base->spec->fields[i].source_id))
            return calve_error_set(err, CALVE_INVALID, "cannot drop %s while the partition field %s needs it",
                                   e->name, base->spec->fields[i].name);
    for (size_t i = 0; i < base->sort_order->field_count; i++)
        if (covers(field, base->sort_order->fields[i].source_id))
            return calve_error_set(err, CALVE_INVALID, "cannot drop %s while the sort order needs it",
                                   e->name);
    take_out(e);
    return CALVE_OK;
}

static calve_status rename_column(column_edit *e, calve_error *err) {
    const char *name = e->planner->action->name;
    CALVE_TRY(need_struct(e, "rename", err));
    const calve_field *taken = namesake(e, name);
    if (taken) return calve_error_set(err, CALVE_EXISTS, "column %s already exists", taken->name);
    e->fields[e->index].name = name;
    return calve_alter_follow_mapping(e->planner, e->parent_id, &e->fields[e->index], err);
}

static calve_status move_column(column_edit *e, calve_error *err) {
    calve_field field = e->fields[e->index];
    CALVE_TRY(need_struct(e, "move", err));
    take_out(e);
    return put_in(e, field, err);
}

static calve_status promote_column(column_edit *e, calve_error *err) {
    calve_field *field = &e->fields[e->index];
    const calve_type *from = field->type, *to = e->planner->action->type;
    if (calve_type_is_nested(from) || calve_type_is_nested(to))
        return calve_error_set(err, CALVE_INVALID,
                               "cannot change %s from %s to %s: only a primitive type can change", e->name,
                               CALVE_TYPE_NAME(from), CALVE_TYPE_NAME(to));
    if (calve_type_equal(from, to)) return CALVE_OK;
    /* v3 allows a few more, but Java does not make them, so its readers cannot be relied on for them. */
    bool widens = from->kind == CALVE_INT || from->kind == CALVE_FLOAT || from->kind == CALVE_DECIMAL;
    if (!widens || !calve_type_promotes(from, to))
        return calve_error_set(err, CALVE_INVALID,
                               "cannot change %s from %s to %s: only int to long, float to double and a "
                               "decimal to a higher precision are allowed",
                               e->name, CALVE_TYPE_NAME(from), CALVE_TYPE_NAME(to));
    field->type = to;
    CALVE_TRY(convert_default(&field->initial_default, e, from, to, err));
    return convert_default(&field->write_default, e, from, to, err);
}

static calve_status require_column(column_edit *e, calve_error *err) {
    const calve_alter *action = e->planner->action;
    calve_field *field = &e->fields[e->index];
    if (action->required && !field->required && !action->no_nulls && e->planner->base->snapshot_count)
        return calve_error_set(err, CALVE_INVALID,
                               "cannot make %s NOT NULL: earlier rows may hold NULL there", e->name);
    field->required = action->required;
    return CALVE_OK;
}

static calve_status edit_column(column_edit *e, calve_error *err) {
    const calve_alter *action = e->planner->action;
    calve_field *field = &e->fields[e->index];
    switch (action->kind) {
    case CALVE_ALTER_DROP_COLUMN: return drop_column(e, err);
    case CALVE_ALTER_RENAME_COLUMN: return rename_column(e, err);
    case CALVE_ALTER_MOVE_COLUMN: return move_column(e, err);
    case CALVE_ALTER_COLUMN_TYPE: return promote_column(e, err);
    case CALVE_ALTER_COLUMN_REQUIRED: return require_column(e, err);
    case CALVE_ALTER_COLUMN_DOC: field->doc = action->doc; return need_struct(e, "comment on", err);
    default:
        assert(action->kind == CALVE_ALTER_COLUMN_DEFAULT);
        CALVE_TRY(need_struct(e, "give a default to", err));
        field->write_default = action->value; /* the initial one describes old files, and never changes */
        return convert_default(&field->write_default, e, action->type ? action->type : field->type,
                               field->type, err);
    }
}

static calve_status carry_out(column_edit *e, calve_error *err) {
    const calve_alter *action = e->planner->action;
    if (action->kind == CALVE_ALTER_ADD_COLUMN) return add_column(e, err);
    calve_status st = open_column(e, err);
    if (st == CALVE_NOT_FOUND && action->if_exists) return CALVE_OK;
    return st == CALVE_OK ? edit_column(e, err) : st;
}

/* A nested default holds its values by position, and its JSON holds them by id. */
static calve_status refit_default(const calve_value **value, calve_arena *arena, const calve_type *from,
                                  const calve_type *to, calve_default_kind kind, calve_error *err) {
    if (!*value) return CALVE_OK;
    json_t *json;
    calve_value *fitted = CALVE_ARENA_NEW(arena, calve_value, 1);
    CALVE_TRY(calve_allocated(fitted, err));
    CALVE_TRY(calve_default_to_json(&json, from, *value, kind, err));
    calve_status st = calve_default_from_json(fitted, arena, to, json, kind, err);
    json_decref(json);
    *value = fitted;
    return st;
}

/* Gives the default of each column whose inside was edited that column's new shape. */
static calve_status refit_defaults(column_edit *e, calve_type *edited, calve_error *err) {
    calve_arena *arena = &e->planner->arena;
    for (size_t i = 0; edited && i < edited->field_count; i++) {
        calve_field *field = (calve_field *)&edited->fields[i];
        calve_type *inside = calve_map_get(&e->copies, CALVE_KEY(field->type));
        const calve_field *old =
            inside ? calve_schema_find(e->planner->base->schema->type, field->id, NULL) : NULL;
        if (!old) continue;
        CALVE_TRY(refit_defaults(e, inside, err));
        CALVE_TRY(
            refit_default(&field->initial_default, arena, old->type, inside, CALVE_INITIAL_DEFAULT, err));
        CALVE_TRY(refit_default(&field->write_default, arena, old->type, inside, CALVE_WRITE_DEFAULT, err));
    }
    return CALVE_OK;
}

calve_status calve_alter_plan_columns(calve_alter_planner *p, calve_error *err) {
    calve_schema_version schema = *p->base->schema;
    column_edit e = {.planner = p, .schema = schema.type, .last_id = p->base->last_column_id};
    for (const calve_alter *action = p->action; action; action = action->then) e.room++;
    calve_status st = CALVE_OK;
    for (; p->action && st == CALVE_OK; p->action = p->action->then) st = carry_out(&e, err);
    if (st == CALVE_OK) st = refit_defaults(&e, calve_map_get(&e.copies, CALVE_KEY(e.schema)), err);
    calve_map_free(&e.copies);
    CALVE_TRY(st);
    CALVE_TRY(
        calve_allocated(schema.type = calve_type_copy(&p->arena, e.schema), err)); /* which indexes it */
    CALVE_TRY(calve_update_schema(p->updates, p->base, &schema, err));
    return calve_alter_follow_properties(p, schema.type, err);
}

calve_status calve_alter_plan_identifiers(calve_alter_planner *p, calve_error *err) {
    calve_schema_version schema = *p->base->schema;
    bool dropping = p->action->kind == CALVE_ALTER_DROP_IDENTIFIER_FIELDS;
    size_t count = dropping ? schema.identifier_count : 0;
    int32_t *ids = CALVE_ARENA_NEW(&p->arena, int32_t, count + p->action->count);
    CALVE_TRY(calve_allocated(ids, err));
    if (count) memcpy(ids, schema.identifier_ids, count * sizeof *ids);
    for (size_t i = 0; i < p->action->count; i++) {
        const calve_field *field;
        CALVE_TRY(calve_alter_find_column(&field, schema.type, p->action->columns[i], err));
        size_t at = 0;
        while (at < count && ids[at] != field->id) at++;
        if (dropping && at == count)
            return calve_error_set(err, CALVE_INVALID, "%s is not an identifier field", field->name);
        if (dropping)
            memmove(&ids[at], &ids[at + 1], (--count - at) * sizeof *ids);
        else if (at == count)
            ids[count++] = field->id;
    }
    schema.identifier_ids = ids;
    schema.identifier_count = count;
    return calve_update_schema(p->updates, p->base, &schema, err);
}
