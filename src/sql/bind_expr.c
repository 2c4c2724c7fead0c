/* bind_expr.c: turns the tree of an expression into a typed one. The rules of types are src/expr's. */
#include "sql/binder.h"

calve_status calve_bind_apply(const calve_expr **out, calve_binder *b, calve_op op, const calve_expr *first,
                              const calve_expr *second) {
    const calve_expr *args[] = {first, second};
    return calve_expr_apply(out, &b->build, op, args, second ? 2 : 1, b->err);
}

calve_status calve_bind_not_null(const calve_expr **out, calve_binder *b, const calve_expr *value) {
    CALVE_TRY(calve_bind_apply(out, b, CALVE_OP_IS_NULL, value, NULL));
    return calve_bind_apply(out, b, CALVE_OP_NOT, *out, NULL);
}

static calve_status copy_type(const calve_type **out, calve_binder *b, const calve_type *type) {
    *out = type == calve_type_of(CALVE_INT) || type == calve_type_of(CALVE_STRING)
               ? type /* most literals, and shared */
               : calve_type_copy(b->arena, type);
    return calve_allocated(*out, b->err);
}

static calve_status bind_literal(const calve_expr **out, calve_binder *b, const calve_type *type,
                                 const calve_value *value) {
    calve_value copy;
    CALVE_TRY(copy_type(&type, b, type));
    CALVE_TRY(calve_value_copy(&copy, b->arena, type, value, b->err));
    return calve_expr_literal(out, &b->build, type, &copy, b->err);
}

/* Parameters are mostly used in the order given, so each search starts where the last one ended. */
static calve_status bind_parameter(const calve_expr **out, calve_binder *b, const calve_ast_expr *tree) {
    size_t wanted = b->first_parameter + tree->index, count = b->inputs ? b->inputs->parameter_count : 0;
    size_t *index = &b->last_parameter.index, *marks = &b->last_parameter.marks_before;
    if (b->only_marks && wanted < count) *index = *marks = wanted;
    for (size_t tried = 0; tried < count; tried++) {
        const calve_sql_parameter *parameter = &b->inputs->parameters[*index];
        if (parameter->name ? tree->word && strcmp(parameter->name, tree->word) == 0
                            : !tree->word && *marks == wanted)
            return bind_literal(out, b, parameter->type, &parameter->value);
        *marks += !parameter->name;
        if (++*index == count) *index = *marks = 0;
    }
    if (tree->word)
        return calve_error_set(b->err, CALVE_INVALID, "no value was given for the parameter :%s", tree->word);
    return calve_error_set(b->err, CALVE_INVALID, "no value was given for parameter %zu", wanted + 1);
}

/* An interval is no value: it exists only as the second half of an addition. */
static calve_status bind_shift(const calve_expr **out, calve_binder *b, calve_scope *scope,
                               const calve_ast_expr *moment, const calve_ast_interval *interval, int sign) {
    const int64_t amounts[] = {interval->months, interval->days, interval->micros};
    const calve_expr *args[4];
    CALVE_TRY(calve_bind_expr(&args[0], b, scope, moment));
    if (interval->has_time && args[0]->type->kind == CALVE_DATE)
        CALVE_TRY(calve_expr_cast(&args[0], &b->build, args[0], calve_type_of(CALVE_TIMESTAMPTZ),
                                  CALVE_CAST_EXPLICIT, NULL, b->err));
    for (size_t i = 0; i < 3; i++) {
        int64_t most = i < 2 ? INT32_MAX : INT64_MAX;
        if (amounts[i] > most || amounts[i] < -most)
            return calve_error_set(b->err, CALVE_INVALID, "arithmetic overflow: the interval is too long");
        calve_value amount = calve_value_integer(amounts[i] * sign);
        CALVE_TRY(bind_literal(&args[i + 1], b, calve_type_of(i < 2 ? CALVE_INT : CALVE_LONG), &amount));
    }
    return calve_expr_call(out, &b->build, "add_interval", args, 4, b->err);
}

static calve_status bind_composite(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                   const calve_ast_expr *tree) {
    const calve_ast_expr *const *trees = tree->args.items;
    if (tree->kind == CALVE_AST_OPERATOR && (tree->op == CALVE_OP_ADD || tree->op == CALVE_OP_SUBTRACT)) {
        if (trees[1]->kind == CALVE_AST_INTERVAL)
            return bind_shift(out, b, scope, trees[0], &trees[1]->interval,
                              tree->op == CALVE_OP_ADD ? 1 : -1);
        if (trees[0]->kind == CALVE_AST_INTERVAL && tree->op == CALVE_OP_ADD)
            return bind_shift(out, b, scope, trees[1], &trees[0]->interval, 1);
    }
    if (calve_ast_is_aggregate(tree))
        return calve_error_set(b->err, CALVE_INVALID, "the aggregate %s() cannot be used in %s", tree->word,
                               scope->clause);
    if (tree->kind == CALVE_AST_CALL && (tree->distinct || tree->filter))
        return calve_error_set(b->err, CALVE_INVALID,
                               "%s() is no aggregate, so it takes no DISTINCT or FILTER", tree->word);
    const calve_expr **args;
    CALVE_TRY(CALVE_BIND_NEW(b, args, tree->args.count));
    for (size_t i = 0; i < tree->args.count; i++) CALVE_TRY(calve_bind_expr(&args[i], b, scope, trees[i]));
    if (tree->kind == CALVE_AST_OPERATOR)
        return calve_expr_apply(out, &b->build, tree->op, args, tree->args.count, b->err);
    if (tree->kind == CALVE_AST_CAST) {
        const calve_type *type;
        CALVE_TRY(copy_type(&type, b, tree->type));
        return calve_expr_cast(out, &b->build, args[0], type, tree->rule, NULL, b->err);
    }
    const char *word = calve_arena_strdup(b->arena, tree->word);
    CALVE_TRY(calve_allocated(word, b->err));
    if (tree->kind == CALVE_AST_FIELD) return calve_expr_field(out, &b->build, args[0], word, b->err);
    return calve_expr_call(out, &b->build, word, args, tree->args.count, b->err);
}

static calve_status bind_node(const calve_expr **out, calve_binder *b, calve_scope *scope,
                              const calve_ast_expr *tree) {
    if (tree->kind == CALVE_AST_LITERAL) return bind_literal(out, b, tree->type, &tree->value);
    if (tree->kind == CALVE_AST_NAME || tree->kind == CALVE_AST_COLUMN)
        return calve_bind_name(out, b, scope, tree);
    if (scope->groups) {
        CALVE_TRY(calve_bind_grouped(out, b, scope, tree));
        if (*out) return CALVE_OK;
    }
    switch (tree->kind) {
    case CALVE_AST_PARAMETER: return bind_parameter(out, b, tree);
    case CALVE_AST_IN_QUERY:
    case CALVE_AST_EXISTS:
    case CALVE_AST_SUBQUERY: return calve_bind_subquery(out, b, scope, tree);
    case CALVE_AST_INTERVAL:
        return calve_error_set(b->err, CALVE_UNSUPPORTED,
                               "an interval can only be added to or subtracted from a date or a timestamp");
    case CALVE_AST_STAR: return calve_error_set(b->err, CALVE_INVALID, "* cannot be part of an expression");
    case CALVE_AST_DEFAULT:
        return calve_error_set(b->err, CALVE_INVALID,
                               "DEFAULT can only be a whole value in INSERT ... VALUES or SET");
    default: return bind_composite(out, b, scope, tree);
    }
}

calve_status calve_bind_expr(const calve_expr **out, calve_binder *b, calve_scope *scope,
                             const calve_ast_expr *tree) {
    CALVE_TRY(calve_env_check(b->session->env, b->err));
    /* The parser's limit holds for each named query, but not for a chain of them. */
    if (b->expr_depth >= 2 * CALVE_SQL_MAX_DEPTH) return calve_bind_too_deep(b, tree->at);
    b->expr_depth++;
    calve_status st = bind_node(out, b, scope, tree);
    b->expr_depth--;
    return calve_bind_place(b, st, tree->at);
}

calve_status calve_bind_condition(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                  const calve_ast_expr *tree) {
    *out = NULL;
    if (!tree) return CALVE_OK;
    CALVE_TRY(calve_bind_expr(out, b, scope, tree));
    const calve_type *type = (*out)->type;
    if (type->kind == CALVE_UNKNOWN)
        return calve_expr_cast(out, &b->build, *out, calve_type_of(CALVE_BOOLEAN), CALVE_CAST_EXPLICIT, NULL,
                               b->err);
    if (type->kind == CALVE_BOOLEAN) return CALVE_OK;
    return calve_bind_fail(b, CALVE_INVALID, tree->at, "%s takes a boolean condition, not %s", scope->clause,
                           CALVE_TYPE_NAME(type));
}
