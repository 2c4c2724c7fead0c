/* bind_group.c: GROUP BY and aggregates. Above the grouping, each key and each aggregate is a column. */
#include "sql/binder.h"

typedef struct {
    const char *name;
    calve_aggregate_kind kind;
    bool takes_boolean;
} aggregate_function;

static const aggregate_function *find_function(const calve_ast_expr *tree) {
    static const aggregate_function functions[] = {
        {"count", CALVE_AGGREGATE_COUNT},     {"count_if", CALVE_AGGREGATE_COUNT, true},
        {"sum", CALVE_AGGREGATE_SUM},         {"avg", CALVE_AGGREGATE_AVG},
        {"mean", CALVE_AGGREGATE_AVG},        {"min", CALVE_AGGREGATE_MIN},
        {"max", CALVE_AGGREGATE_MAX},         {"bool_and", CALVE_AGGREGATE_MIN, true},
        {"every", CALVE_AGGREGATE_MIN, true}, {"bool_or", CALVE_AGGREGATE_MAX, true},
    };
    for (size_t i = 0; tree->kind == CALVE_AST_CALL && i < CALVE_COUNT(functions); i++)
        if (strcmp(tree->word, functions[i].name) == 0) return &functions[i];
    return NULL;
}

bool calve_ast_is_aggregate(const calve_ast_expr *tree) {
    return find_function(tree) != NULL;
}

bool calve_ast_has_aggregate(const calve_ast_expr *tree) {
    for (size_t i = 0; i < tree->args.count; i++)
        if (calve_ast_has_aggregate(tree->args.items[i])) return true;
    return calve_ast_is_aggregate(tree);
}

static calve_status add_column(calve_groups *groups, calve_binder *b, const calve_scope *scope,
                               const calve_ast_expr *tree, calve_group_column column) {
    const calve_type *wrapper;
    CALVE_TRY(calve_bind_schema(&wrapper, b, &column.field, 1));
    column.field = wrapper->fields[0];
    calve_group_column *kept = calve_arena_copy(b->arena, &column, sizeof column);
    CALVE_TRY(calve_allocated(kept, b->err));
    CALVE_TRY(calve_trees_add(&groups->by_tree, b, scope, tree, kept));
    const calve_expr *key = column.key;
    if (key && key->op == CALVE_OP_COLUMN &&
        !calve_map_get(&groups->keys_by_column, CALVE_KEY(key->field_id)))
        CALVE_TRY(calve_map_put(&groups->keys_by_column, CALVE_KEY(key->field_id), &kept->field, b->err));
    return CALVE_VEC_PUSH(&groups->columns, kept, b->err);
}

void calve_bind_groups_free(calve_groups *groups) {
    CALVE_VEC_FREE(&groups->columns);
    calve_map_free(&groups->by_tree);
    calve_map_free(&groups->keys_by_column);
}

calve_status calve_bind_key(calve_groups *groups, calve_binder *b, calve_scope *scope,
                            const calve_ast_expr *tree) {
    calve_group_column column = {0};
    CALVE_TRY(calve_bind_expr(&column.key, b, scope, tree));
    column.field =
        (calve_field){.name = column.key->name ? column.key->name : "key", .type = column.key->type};
    groups->key_count++;
    return add_column(groups, b, scope, tree, column);
}

/* CASE WHEN condition THEN value END: aggregates skip NULL, so this is all that a filter needs. */
static calve_status only_if(const calve_expr **value, calve_binder *b, const calve_expr *condition) {
    return calve_bind_apply(value, b, CALVE_OP_CASE, condition, *value);
}

/* count(a, b) counts the rows in which neither is NULL. */
static calve_status bind_tuple(const calve_expr **out, calve_binder *b, calve_scope *scope,
                               const calve_ast_exprs *trees) {
    const calve_expr **values, **tests, *all;
    CALVE_TRY(CALVE_BIND_NEW(b, values, trees->count));
    CALVE_TRY(CALVE_BIND_NEW(b, tests, trees->count));
    for (size_t i = 0; i < trees->count; i++) {
        CALVE_TRY(calve_bind_expr(&values[i], b, scope, trees->items[i]));
        CALVE_TRY(calve_bind_not_null(&tests[i], b, values[i]));
    }
    CALVE_TRY(calve_expr_apply(&all, &b->build, CALVE_OP_AND, tests, trees->count, b->err));
    CALVE_TRY(calve_expr_call(out, &b->build, "struct", values, trees->count, b->err));
    return only_if(out, b, all);
}

static calve_status bind_argument(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                  const calve_ast_expr *tree, const aggregate_function *function) {
    bool counts = function->kind == CALVE_AGGREGATE_COUNT;
    if (counts && !function->takes_boolean && tree->args.count > 1)
        return bind_tuple(out, b, scope, &tree->args);
    if (counts && !function->takes_boolean && !tree->args.count) {
        calve_value one = calve_value_integer(1);
        return tree->filter ? calve_expr_literal(out, &b->build, calve_type_of(CALVE_INT), &one, b->err)
                            : CALVE_OK;
    }
    if (tree->args.count != 1)
        return calve_error_set(b->err, CALVE_INVALID, "%s() takes one argument", function->name);
    if (function->takes_boolean) {
        scope->clause = function->name;
        CALVE_TRY(calve_bind_condition(out, b, scope, tree->args.items[0]));
        return counts ? only_if(out, b, *out) : CALVE_OK;
    }
    CALVE_TRY(calve_bind_expr(out, b, scope, tree->args.items[0]));
    calve_kind kind = (*out)->type->kind;
    if (function->kind == CALVE_AGGREGATE_SUM || function->kind == CALVE_AGGREGATE_AVG) {
        if (kind != CALVE_STRING && kind != CALVE_UNKNOWN) return CALVE_OK;
        return calve_expr_cast(out, &b->build, *out, calve_type_of(CALVE_DOUBLE), CALVE_CAST_EXPLICIT, NULL,
                               b->err);
    }
    return counts ? CALVE_OK : calve_bind_check_ordered(b, (*out)->type, function->name);
}

calve_status calve_bind_check_ordered(calve_binder *b, const calve_type *type, const char *what) {
    if (type->kind == CALVE_MAP || (type->kind >= CALVE_GEOMETRY && type->kind <= CALVE_VARIANT))
        return calve_error_set(b->err, CALVE_INVALID, "%s cannot take %s, which has no order", what,
                               CALVE_TYPE_NAME(type));
    for (size_t i = 0; i < type->field_count; i++)
        CALVE_TRY(calve_bind_check_ordered(b, type->fields[i].type, what));
    return CALVE_OK;
}

static calve_status add_aggregate(calve_binder *b, const calve_scope *scope, const calve_ast_expr *tree) {
    const aggregate_function *function = find_function(tree);
    calve_scope below = {
        .relations = {scope->relations[0]}, .clause = "an aggregate's argument", .outer = scope->outer};
    calve_group_column column = {.field.name = function->name};
    column.aggregate = (calve_aggregate){.kind = function->kind, .distinct = tree->distinct};
    CALVE_TRY(bind_argument(&column.aggregate.argument, b, &below, tree, function));
    const calve_expr *filter;
    below.clause = "FILTER";
    CALVE_TRY(calve_bind_condition(&filter, b, &below, tree->filter));
    if (filter) CALVE_TRY(only_if(&column.aggregate.argument, b, filter));
    CALVE_TRY(calve_aggregate_type(&column.field.type, b->arena, &column.aggregate, b->err));
    return add_column(scope->groups, b, scope, tree, column);
}

calve_status calve_bind_grouped(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                const calve_ast_expr *tree) {
    const calve_groups *groups = scope->groups;
    const calve_group_column *column = calve_trees_find(&groups->by_tree, scope, tree);
    if (!column && calve_ast_is_aggregate(tree)) {
        CALVE_TRY(add_aggregate(b, scope, tree));
        column = groups->columns.items[groups->columns.count - 1];
    }
    *out = NULL;
    return column ? calve_expr_column(out, &b->build, &column->field, b->err) : CALVE_OK;
}

calve_status calve_bind_aggregation(calve_rows **rows, calve_binder *b, const calve_groups *groups) {
    size_t count = groups->columns.count, key_count = groups->key_count;
    const calve_expr **keys;
    calve_aggregate *aggregates;
    calve_field *fields;
    CALVE_TRY(CALVE_BIND_NEW(b, keys, key_count));
    CALVE_TRY(CALVE_BIND_NEW(b, aggregates, count - key_count));
    CALVE_TRY(CALVE_BIND_NEW(b, fields, count));
    for (size_t i = 0; i < count; i++) {
        fields[i] = groups->columns.items[i]->field;
        if (i < key_count)
            keys[i] = groups->columns.items[i]->key;
        else
            aggregates[i - key_count] = groups->columns.items[i]->aggregate;
    }
    calve_grouping plan = {calve_type_nested(b->arena, CALVE_STRUCT, fields, count), keys, aggregates,
                           key_count, count - key_count};
    CALVE_TRY(calve_allocated(plan.schema, b->err));
    CALVE_TRY(calve_bind_note(b, key_count ? "group by" : "aggregate", keys, key_count));
    return calve_query_aggregate(rows, b->session->env, &plan, b->err);
}
