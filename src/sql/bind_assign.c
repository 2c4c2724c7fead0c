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

/* Replaces the part of `*whole` that the target names from its part `next` on. `path` gets its ids. */
static calve_status assign(const calve_expr **whole, calve_ids *path, calve_binder *b, calve_scope *scope,
                           const calve_ast_assignment *assignment, const calve_field *field, size_t next) {
    const calve_ast_words *parts = &assignment->target.parts;
    CALVE_TRY(CALVE_VEC_PUSH(path, field->id, b->err));
    if (next == parts->count) return calve_bind_stored(whole, b, scope, assignment->value, field);
    if (field->type->kind != CALVE_STRUCT)
        return calve_error_set(b->err, CALVE_INVALID, "only the fields of a struct can be set, and %s is %s",
                               field->name, CALVE_TYPE_NAME(field->type));
    const calve_field *child;
    const calve_expr *part;
    CALVE_TRY(calve_schema_lookup(&child, field->type, parts->items[next], b->err));
    CALVE_TRY(calve_expr_field(&part, &b->build, *whole, child->name, b->err));
    calve_field named = *child; /* in full, for messages */
    CALVE_TRY(calve_allocated(named.name = calve_arena_printf(b->arena, "%s.%s", field->name, child->name),
                              b->err));
    CALVE_TRY(assign(&part, path, b, scope, assignment, &named, next + 1));
    return calve_expr_with_field(whole, &b->build, *whole, child->name, part, b->err);
}

/* `assigned` has the fields set so far, and `touched` those and the structs around them. */
static calve_status check_overlap(calve_binder *b, const calve_ids *path, calve_ids *assigned,
                                  calve_ids *touched, const char *name) {
    int32_t last = path->items[path->count - 1];
    bool overlaps = calve_ids_contain(touched, last);
    for (size_t i = 0; i < path->count; i++) {
        overlaps |= calve_ids_contain(assigned, path->items[i]);
        CALVE_TRY(calve_ids_add(touched, path->items[i], b->err));
    }
    if (overlaps) return calve_error_set(b->err, CALVE_INVALID, "%s is set more than once", name);
    return calve_ids_add(assigned, last, b->err);
}

calve_status calve_bind_assignments(const calve_expr **values, calve_binder *b, calve_scope *scope,
                                    const calve_relation *target, const calve_ast_assignments *assignments) {
    calve_ids path = {0}, assigned = {0}, touched = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < assignments->count; i++) {
        const calve_ast_assignment *assignment = &assignments->items[i];
        const calve_ast_name *name = &assignment->target;
        const calve_field *column;
        size_t rest = 0;
        CALVE_CHECK(calve_bind_target(&column, &rest, b, target, name));
        const calve_expr **value = &values[column - target->schema->fields];
        if (!*value) CALVE_CHECK(calve_expr_column(value, &b->build, column, b->err));
        path.count = 0;
        st = assign(value, &path, b, scope, assignment, column, rest);
        if (st == CALVE_OK)
            st = check_overlap(b, &path, &assigned, &touched, name->parts.items[name->parts.count - 1]);
        CALVE_CHECK(calve_bind_place(b, st, name->at));
    }
done:
    CALVE_VEC_FREE(&path);
    CALVE_VEC_FREE(&assigned);
    CALVE_VEC_FREE(&touched);
    return st;
}
