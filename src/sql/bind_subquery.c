/* bind_subquery.c: a subquery is run while binding, and its result becomes a constant or a set of keys.
 *
 * EXISTS (SELECT ... WHERE s.k = t.k AND ...) is t.k IN (SELECT s.k ...), with NULL keys matching nothing. */
#include "ops/division.h"
#include "sql/binder.h"

typedef CALVE_VEC(const calve_expr *) expr_list;

static calve_status boolean(const calve_expr **out, calve_binder *b, bool value) {
    calve_value literal = calve_value_integer(value);
    return calve_expr_literal(out, &b->build, calve_type_of(CALVE_BOOLEAN), &literal, b->err);
}

typedef struct {
    calve_column rows;
    bool is_sketch; /* see calve_collect_subquery() */
} outcome;

/* A constant is looked up while binding, and a recorded condition says how many keys it had. */
static calve_status may_sketch(bool *out, calve_binder *b, const calve_expr *value) {
    calve_ids columns = {0};
    calve_status st = value ? calve_expr_columns(&columns, value, b->err) : CALVE_OK;
    *out = columns.count && !b->session->record_condition;
    CALVE_VEC_FREE(&columns);
    return st;
}

/* Reads at most `most` rows, in which `value`, unless NULL, is to be looked for. The result's type outlives
 * the stream. */
static calve_status collect(outcome *out, calve_binder *b, calve_rows **rows, uint64_t most,
                            const calve_expr *value) {
    CALVE_TRY(may_sketch(&out->is_sketch, b, value));
    CALVE_TRY(calve_query_limit(rows, 0, most, b->err));
    const calve_type *type = calve_type_copy(b->arena, (*rows)->schema);
    CALVE_TRY(calve_allocated(type, b->err));
    CALVE_TRY(calve_query_relabel(rows, b->session->env, type, b->err));
    return calve_collect_subquery(&out->rows, &out->is_sketch, b->session, *rows, b->err);
}

static calve_status compare_with(const calve_expr **out, calve_binder *b, calve_op op,
                                 const calve_expr *value, const calve_column *keys, size_t row) {
    calve_value key, borrowed = calve_column_get(keys, row);
    CALVE_TRY(calve_value_copy(&key, b->arena, keys->type, &borrowed, b->err));
    CALVE_TRY(calve_expr_literal(out, &b->build, keys->type, &key, b->err));
    return calve_bind_apply(out, b, op, value, *out);
}

/* Whatever the IN would give for a file's rows, statistics allow that this may give it too. */
static calve_status in_sketch(const calve_expr **out, calve_binder *b, const calve_expr *value,
                              const calve_column *keys) {
    CALVE_TRY(calve_expr_in_withheld(out, &b->build, value, keys, b->err));
    if (!calve_in_is_equality(value->type, keys->type) || calve_type_is_floating(keys->type)) return CALVE_OK;
    const calve_expr *within, *test;
    CALVE_TRY(compare_with(&within, b, CALVE_OP_GE, value, keys, 0));
    CALVE_TRY(compare_with(&test, b, CALVE_OP_LE, value, keys, 1));
    CALVE_TRY(calve_bind_apply(&within, b, CALVE_OP_AND, within, test));
    if (keys->length > 2) {
        CALVE_TRY(compare_with(&test, b, CALVE_OP_EQ, value, keys, 2));
        CALVE_TRY(calve_bind_apply(&within, b, CALVE_OP_OR, within, test));
    }
    return calve_bind_apply(out, b, CALVE_OP_AND, within, *out);
}

static calve_status in_result(const calve_expr **out, calve_binder *b, const calve_expr *value,
                              outcome *found) {
    bool is_row = value->type->kind == CALVE_STRUCT;
    /* Beside one column a struct is one value, in which NULL equals NULL, so it makes a row of one. */
    if (is_row && found->rows.child_count == 1)
        CALVE_TRY(calve_expr_call(&value, &b->build, "struct", &value, 1, b->err));
    calve_column *result = &found->rows, *keys = is_row ? result : result->children;
    size_t width = is_row ? value->type->field_count : 1;
    if (result->child_count == width)
        return found->is_sketch ? in_sketch(out, b, value, keys)
                                : calve_expr_in_column(out, &b->build, value, keys, b->err);
    return calve_error_set(b->err, CALVE_INVALID,
                           "IN has %zu value%s on its left, but the subquery gives %zu", width,
                           width == 1 ? "" : "s", result->child_count);
}

static calve_status in_rows(const calve_expr **out, calve_binder *b, const calve_ast_expr *tree,
                            const calve_expr *value, calve_rows **rows) {
    bool may_join = calve_may_join(b, tree, value->type, (*rows)->schema);
    outcome found = {0};
    *out = NULL;
    calve_status st = may_join ? calve_collect_or_join(out, &found.rows, b, value, rows)
                               : collect(&found, b, rows, UINT64_MAX, value);
    if (st == CALVE_OK && !*out) st = in_result(out, b, value, &found);
    calve_column_free(&found.rows);
    if (st != CALVE_NO_MEMORY || may_join) return st;
    return calve_error_wrap(b->err, st,
                            "this subquery's keys must fit in memory, unlike the source of "
                            "MERGE INTO table USING (subquery) ON ...");
}

static calve_status scalar_result(const calve_expr **out, calve_binder *b, const calve_column *result) {
    if (result->child_count != 1 || result->length > 1)
        return calve_error_set(b->err, CALVE_INVALID, "a subquery used as a value gave more than one %s",
                               result->child_count != 1 ? "column" : "row");
    const calve_column *column = result->children;
    calve_value borrowed = {0}, value;
    if (result->length) CALVE_TRY(calve_column_get_nested(&borrowed, b->arena, column, 0, b->err));
    CALVE_TRY(calve_value_copy(&value, b->arena, column->type, &borrowed, b->err));
    return calve_expr_literal(out, &b->build, column->type, &value, b->err);
}

static calve_status bind_independent(const calve_expr **out, calve_binder *b, const calve_ast_expr *tree,
                                     const calve_expr *value) {
    calve_rows *rows = NULL;
    outcome result = {0};
    calve_status st;
    CALVE_CHECK(calve_bind_query(&rows, b, tree->query));
    if (value) {
        st = in_rows(out, b, tree, value, &rows);
    } else {
        bool exists = tree->kind == CALVE_AST_EXISTS;
        CALVE_CHECK(collect(&result, b, &rows, exists ? 1 : 2, NULL));
        st = exists ? boolean(out, b, result.rows.length > 0) : scalar_result(out, b, &result.rows);
    }
done:
    calve_column_free(&result.rows);
    calve_rows_free(rows);
    return st;
}

/* The WHERE of an EXISTS, sorted by whose columns each part reads. */
typedef struct {
    const calve_ast_expr *tree;
    calve_scope scope;
    expr_list inner_tests, outer_tests, inner_keys, outer_keys;
} correlation;

typedef struct {
    const calve_expr *expr;
    bool inner, outer;
} side;

static calve_status bind_side(side *out, calve_binder *b, correlation *c, const calve_ast_expr *tree,
                              bool is_condition) {
    c->scope.used_own = c->scope.used_outer = false;
    CALVE_TRY((is_condition ? calve_bind_condition : calve_bind_expr)(&out->expr, b, &c->scope, tree));
    out->inner = c->scope.used_own;
    out->outer = c->scope.used_outer;
    return CALVE_OK;
}

static calve_status add_key(calve_binder *b, correlation *c, const calve_expr *inner,
                            const calve_expr *outer) {
    const calve_expr *test;
    CALVE_TRY(calve_bind_not_null(&test, b, inner));
    CALVE_TRY(CALVE_VEC_PUSH(&c->inner_tests, test, b->err));
    CALVE_TRY(calve_bind_not_null(&test, b, outer));
    CALVE_TRY(CALVE_VEC_PUSH(&c->outer_tests, test, b->err));
    CALVE_TRY(CALVE_VEC_PUSH(&c->inner_keys, inner, b->err));
    return CALVE_VEC_PUSH(&c->outer_keys, outer, b->err);
}

static calve_status add_conjunct(calve_binder *b, correlation *c, const calve_ast_expr *tree) {
    bool is_operator = tree->kind == CALVE_AST_OPERATOR;
    if (is_operator && tree->op == CALVE_OP_AND) {
        for (size_t i = 0; i < tree->args.count; i++) CALVE_TRY(add_conjunct(b, c, tree->args.items[i]));
        return CALVE_OK;
    }
    side whole;
    if (is_operator && tree->op == CALVE_OP_EQ) {
        side x, y;
        CALVE_TRY(bind_side(&x, b, c, tree->args.items[0], false));
        CALVE_TRY(bind_side(&y, b, c, tree->args.items[1], false));
        whole = (side){.inner = x.inner || y.inner, .outer = x.outer || y.outer};
        CALVE_TRY(
            calve_bind_place(b, calve_bind_apply(&whole.expr, b, CALVE_OP_EQ, x.expr, y.expr), tree->at));
        if (whole.inner && whole.outer && x.inner != x.outer && y.inner != y.outer)
            return add_key(b, c, x.inner ? x.expr : y.expr, x.inner ? y.expr : x.expr);
    } else {
        CALVE_TRY(bind_side(&whole, b, c, tree, true));
    }
    if (!whole.outer) return CALVE_VEC_PUSH(&c->inner_tests, whole.expr, b->err);
    if (whole.inner)
        return calve_bind_fail(
            b, CALVE_UNSUPPORTED, tree->at,
            "EXISTS can be correlated only by equalities joined with AND, as in inner.key = "
            "outer.key; MERGE takes any condition");
    const calve_expr *yes;
    CALVE_TRY(boolean(&yes, b, true));
    CALVE_TRY(calve_bind_apply(&whole.expr, b, CALVE_OP_SAME, whole.expr, yes)); /* EXISTS is never NULL */
    return CALVE_VEC_PUSH(&c->outer_tests, whole.expr, b->err);
}

/* NULL for none. */
static calve_status all_of(const calve_expr **out, calve_binder *b, const expr_list *tests) {
    *out = tests->count ? tests->items[0] : NULL;
    return tests->count > 1
               ? calve_expr_apply(out, &b->build, CALVE_OP_AND, tests->items, tests->count, b->err)
               : CALVE_OK;
}

static calve_status match_keys(const calve_expr **out, calve_binder *b, calve_relation *from,
                               const correlation *c) {
    size_t count = c->inner_keys.count;
    calve_ids needed = {0};
    calve_rows *rows = NULL;
    outcome result = {0};
    calve_output *keys;
    const calve_expr *condition, *value = count ? c->outer_keys.items[0] : NULL;
    calve_status st;
    CALVE_CHECK(CALVE_BIND_NEW(b, keys, count));
    for (size_t i = 0; i < count; i++) {
        keys[i] = (calve_output){.name = "key", .value = c->inner_keys.items[i]};
        CALVE_CHECK(calve_expr_columns(&needed, keys[i].value, b->err));
    }
    CALVE_CHECK(all_of(&condition, b, &c->inner_tests));
    CALVE_CHECK(calve_relation_read(&rows, b, from, &needed, condition));
    CALVE_CHECK(calve_bind_projection(&rows, b, keys, count));
    if (count > 1)
        CALVE_CHECK(calve_expr_call(&value, &b->build, "struct", c->outer_keys.items, count, b->err));
    if (!count) CALVE_CHECK(collect(&result, b, &rows, 1, NULL));
    st = count ? in_rows(out, b, c->tree, value, &rows) : boolean(out, b, result.rows.length > 0);
done:
    calve_column_free(&result.rows);
    calve_rows_free(rows);
    CALVE_VEC_FREE(&needed);
    return st;
}

static calve_status bind_exists(const calve_expr **out, calve_binder *b, const calve_ast_expr *tree) {
    const calve_ast_query *query = tree->query;
    calve_relation from = {0};
    correlation c = {
        tree, .scope = {.relations = {&from}, .clause = "WHERE", .outer = b->outer, .may_correlate = true}};
    calve_status st;
    const calve_expr *matched;
    CALVE_CHECK(calve_bind_source(&from, b, &query->from, false));
    for (size_t i = 0; i < query->items.count; i++) /* for their mistakes alone */
        if (query->items.items[i].expr->kind != CALVE_AST_STAR)
            CALVE_CHECK(calve_bind_expr(&matched, b, &c.scope, query->items.items[i].expr));
    CALVE_CHECK(add_conjunct(b, &c, query->where));
    CALVE_CHECK(match_keys(&matched, b, &from, &c));
    CALVE_CHECK(CALVE_VEC_PUSH(&c.outer_tests, matched, b->err));
    CALVE_CHECK(all_of(out, b, &c.outer_tests));
done:
    calve_rows_free(from.rows);
    CALVE_VEC_FREE(&c.inner_tests);
    CALVE_VEC_FREE(&c.outer_tests);
    CALVE_VEC_FREE(&c.inner_keys);
    CALVE_VEC_FREE(&c.outer_keys);
    return st;
}

/* Whether it has a row exactly when some row of its source meets its WHERE. */
static bool is_plain_filter(const calve_ast_query *query) {
    if (query->kind != CALVE_QUERY_SELECT || !query->where || query->with.count || query->group_by.count ||
        query->group_by_all || query->having || query->order_by.count || query->offset)
        return false;
    const calve_ast_expr *limit = query->limit;
    if (limit &&
        (limit->kind != CALVE_AST_LITERAL || limit->type->kind != CALVE_INT || limit->value.integer < 1))
        return false;
    for (size_t i = 0; i < query->items.count; i++)
        if (calve_ast_has_aggregate(query->items.items[i].expr)) return false;
    return true;
}

calve_status calve_bind_subquery(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                 const calve_ast_expr *tree) {
    const calve_expr *value = NULL;
    if (tree->kind == CALVE_AST_IN_QUERY) CALVE_TRY(calve_bind_expr(&value, b, scope, tree->args.items[0]));
    calve_scope *outer = b->outer;
    b->outer = scope;
    b->depth++;
    calve_status st = tree->kind == CALVE_AST_EXISTS && is_plain_filter(tree->query)
                          ? bind_exists(out, b, tree)
                          : bind_independent(out, b, tree, value);
    b->depth--;
    b->outer = outer;
    return st;
}
