/* bind_assign.c: the values that INSERT, UPDATE and MERGE store in columns. */
#include "sql/binder.h"

calve_status calve_bind_cast_to(const calve_expr **value, calve_binder *b, const calve_field *column) {
    return calve_expr_cast(value, &b->build, *value, column->type, CALVE_CAST_ASSIGN, column->name, b->err);
}

static calve_status column_default(const calve_expr **out, calve_binder *b, const calve_field *column) {
    static const calve_value null;
    if (column->required && !column->write_default)
        return calve_error_set(b->err, CALVE_INVALID,
                               "the column %s is NOT NULL and has no default, so it needs a value",
                               column->name);
    return calve_expr_literal(out, &b->build, column->type,
                              column->write_default ? column->write_default : &null, b->err);
}

calve_status calve_bind_stored(const calve_expr **out, calve_binder *b, calve_scope *scope,
                               const calve_ast_expr *tree, const calve_field *column) {
    if (!tree) return column_default(out, b, column);
    if (tree->kind == CALVE_AST_DEFAULT) return calve_bind_place(b, column_default(out, b, column), tree->at);
    CALVE_TRY(calve_bind_expr(out, b, scope, tree));
    return calve_bind_place(b, calve_bind_cast_to(out, b, column), tree->at);
}

calve_status calve_bind_target(const calve_field **out, size_t *rest, calve_binder *b,
                               const calve_relation *target, const calve_ast_name *name) {
    size_t used;
    *out = calve_relation_find(&used, target, name);
    if (!*out)
        return calve_bind_unknown(b, &(calve_scope){.relations = {target}, .clause = "this statement"}, name);
    if ((*out)->id >= CALVE_ID_FIRST_RESERVED)
        return calve_bind_fail(b, CALVE_INVALID, name->at, "the metadata column %s cannot be set",
                               (*out)->name);
    if (rest) *rest = used;
    if (rest || used == name->parts.count) return CALVE_OK;
    return calve_bind_fail(b, CALVE_INVALID, name->at, "INSERT takes whole columns, not fields of %s",
                           (*out)->name);
}

/* What SET does to one column or field: nothing, or else it gives a `value` or changes some `fields`. */
typedef struct change {
    const calve_expr *old, *value;
    struct change *fields;
} change;

static calve_status set_twice(calve_binder *b, const calve_ast_words *parts) {
    return calve_error_set(b->err, CALVE_INVALID, "%s is set more than once", parts->items[parts->count - 1]);
}

/* Notes an assignment to `field`, or to what the target names inside it from its part `next` on. */
static calve_status assign(change *c, calve_binder *b, calve_scope *scope,
                           const calve_ast_assignment *assignment, const calve_field *field, size_t next) {
    const calve_ast_words *parts = &assignment->target.parts;
    if (c->value || (c->fields && next == parts->count)) return set_twice(b, parts);
    if (next == parts->count) return calve_bind_stored(&c->value, b, scope, assignment->value, field);
    if (field->type->kind != CALVE_STRUCT)
        return calve_error_set(b->err, CALVE_INVALID, "only the fields of a struct can be set, and %s is %s",
                               field->name, CALVE_TYPE_NAME(field->type));
    const calve_expr *old;
    CALVE_TRY(calve_expr_field(&old, &b->build, c->old, parts->items[next], b->err));
    const calve_field *child = calve_schema_child(field->type, parts->items[next]);
    if (!c->fields) CALVE_TRY(CALVE_BIND_NEW(b, c->fields, field->type->field_count));
    change *inner = &c->fields[child - field->type->fields];
    inner->old = old;
    calve_field named = *child; /* in full, for messages */
    CALVE_TRY(calve_allocated(named.name = calve_arena_printf(b->arena, "%s.%s", field->name, child->name),
                              b->err));
    return assign(inner, b, scope, assignment, &named, next + 1);
}

/* NULL if nothing changes. */
static calve_status new_value(const calve_expr **out, calve_binder *b, const change *c) {
    *out = c->value;
    if (!c->fields) return CALVE_OK;
    const calve_expr **values;
    CALVE_TRY(CALVE_BIND_NEW(b, values, c->old->type->field_count));
    for (size_t i = 0; i < c->old->type->field_count; i++) CALVE_TRY(new_value(&values[i], b, &c->fields[i]));
    return calve_expr_with_fields(out, &b->build, c->old, values, b->err);
}

calve_status calve_bind_assignments(const calve_expr **values, calve_binder *b, calve_scope *scope,
                                    const calve_relation *target, const calve_ast_assignments *assignments) {
    change *columns;
    CALVE_TRY(CALVE_BIND_NEW(b, columns, target->schema->field_count));
    for (size_t i = 0; i < assignments->count; i++) {
        const calve_ast_assignment *assignment = &assignments->items[i];
        const calve_field *column;
        size_t rest = 0;
        CALVE_TRY(calve_bind_target(&column, &rest, b, target, &assignment->target));
        change *c = &columns[column - target->schema->fields];
        CALVE_TRY(calve_expr_column(&c->old, &b->build, column, b->err));
        CALVE_TRY(calve_bind_place(b, assign(c, b, scope, assignment, column, rest), assignment->target.at));
    }
    for (size_t i = 0; i < target->schema->field_count; i++) CALVE_TRY(new_value(&values[i], b, &columns[i]));
    return CALVE_OK;
}
