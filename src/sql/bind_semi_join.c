/* bind_semi_join.c: turns `value IN (subquery)` into a join when its keys are too many to hold as a set. */
#include "sql/binder.h"

enum { SET_BYTES_PER_KEY = 16 };

static bool is_conjunct(const calve_ast_expr *tree, const calve_ast_expr *of) {
    bool is_and = of->kind == CALVE_AST_OPERATOR && of->op == CALVE_OP_AND;
    for (size_t i = 0; is_and && i < of->args.count; i++)
        if (is_conjunct(tree, of->args.items[i])) return true;
    return tree == of;
}

static bool is_integer(const calve_type *type) {
    return type->kind == CALVE_INT || type->kind == CALVE_LONG;
}

bool calve_in_is_equality(const calve_type *value, const calve_type *keys) {
    return (calve_type_equal(value, keys) && !calve_type_is_nested(keys)) ||
           (is_integer(value) && is_integer(keys));
}

bool calve_may_join(const calve_binder *b, const calve_ast_expr *subquery, const calve_type *value,
                    const calve_type *keys) {
    if (!b->semi_join || b->semi_join->keys || !is_conjunct(subquery, b->semi_join->where)) return false;
    if (keys->field_count == 1) return calve_in_is_equality(value, keys->fields->type);
    if (value->kind != CALVE_STRUCT || value->field_count != keys->field_count) return false;
    for (size_t i = 0; i < keys->field_count; i++)
        if (!calve_in_is_equality(value->fields[i].type, keys->fields[i].type)) return false;
    return true;
}

static calve_status equate(const calve_expr **out, calve_binder *b, const calve_expr *value,
                           const calve_type *keys) {
    for (size_t i = 0; i < keys->field_count; i++) {
        const calve_expr *own = value, *key, *equal;
        if (keys->field_count > 1) CALVE_TRY(calve_expr_field_at(&own, &b->build, value, i, b->err));
        CALVE_TRY(calve_expr_column(&key, &b->build, &keys->fields[i], b->err));
        CALVE_TRY(calve_bind_apply(&equal, b, CALVE_OP_EQ, own, key));
        if (i) CALVE_TRY(calve_bind_apply(&equal, b, CALVE_OP_AND, *out, equal));
        *out = equal;
    }
    return CALVE_OK;
}

calve_status calve_collect_or_join(const calve_expr **equality, calve_column *keys, calve_binder *b,
                                   const calve_expr *value, calve_rows **rows) {
    *equality = NULL;
    const calve_type *schema;
    CALVE_TRY(calve_bind_schema(&schema, b, (*rows)->schema->fields, (*rows)->schema->field_count));
    CALVE_TRY(calve_query_relabel(rows, b->session->env, schema, b->err));
    CALVE_TRY(calve_column_init(keys, schema, b->err));
    while (calve_column_size(keys) + keys->length * SET_BYTES_PER_KEY <= calve_mem_share()) {
        calve_column *batch;
        CALVE_TRY(calve_rows_next(&batch, *rows, b->err));
        if (!batch) return CALVE_OK;
        CALVE_TRY(calve_column_append_range(keys, batch, 0, batch->length, b->err));
    }
    /* The subquery is not run again, as its input may be one that can be read only once. */
    CALVE_TRY(calve_rows_of_batch(&b->semi_join->keys, keys, b->err));
    calve_rows *rest = *rows;
    *rows = NULL;
    CALVE_TRY(calve_query_concat(&b->semi_join->keys, rest, b->err));
    return equate(equality, b, value, schema);
}
