/* binder.c: the binder's failures, fresh ids, plan and constants. */
#include "sql/binder.h"

#include <stdarg.h>
#include <stdio.h>

#include "sql/lexer.h"

void calve_binder_init(calve_binder *b, calve_session *session, calve_arena *arena, const char *text,
                       calve_error *err) {
    int64_t now_ms = session->now_ms ? session->now_ms : calve_env_now_ms(session->env);
    *b = (calve_binder){
        .session = session,
        .arena = arena,
        .build = {.arena = arena, .now_micros = now_ms * 1000, .zone = session->zone},
        .err = err,
        .text = text,
        .last_id = 1 << 30, /* between the ids of tables and the reserved ones */
    };
}

calve_status calve_bind_place(calve_binder *b, calve_status status, size_t at) {
    if (b->is_placed || (status != CALVE_INVALID && status != CALVE_NOT_FOUND && status != CALVE_UNSUPPORTED))
        return status;
    b->is_placed = true;
    return calve_sql_point(b->err, status, b->text, at);
}

calve_status calve_bind_fail(calve_binder *b, calve_status status, size_t at, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    b->is_placed = false;
    return calve_bind_place(b, calve_error_set(b->err, status, "%s", message), at);
}

calve_status calve_bind_too_deep(calve_binder *b, size_t at) {
    return calve_bind_fail(b, CALVE_UNSUPPORTED, at, "the statement nests more than %d levels deep",
                           CALVE_SQL_MAX_DEPTH);
}

calve_status calve_bind_schema(const calve_type **out, calve_binder *b, const calve_field *fields,
                               size_t count) {
    const calve_type borrowed = {.kind = CALVE_STRUCT, .field_count = count, .fields = fields};
    return calve_schema_assign_ids(out, b->arena, &borrowed, &b->last_id, b->err);
}

calve_status calve_bind_note(calve_binder *b, const char *step, const calve_expr *const *exprs,
                             size_t count) {
    if (!b->plan) return CALVE_OK;
    CALVE_TRY(
        calve_buf_printf(b->plan, b->err, "%*s%s", b->depth > 1 ? 2 * ((int)b->depth - 1) : 0, "", step));
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(calve_buf_append_text(b->plan, i ? ", " : " ", b->err));
        CALVE_TRY(calve_expr_format(b->plan, exprs[i], b->err));
    }
    return calve_buf_append(b->plan, "", 1, b->err); /* a NUL ends the line, as a literal may hold newlines */
}

calve_status calve_bind_value(calve_value *out, calve_binder *b, const calve_expr *expr) {
    static const calve_type no_columns = {.kind = CALVE_STRUCT};
    *out = expr->value;
    if (expr->op == CALVE_OP_LITERAL) return CALVE_OK;
    calve_column row = {0};
    calve_evaluator *evaluator = NULL;
    const calve_column *result;
    calve_value borrowed;
    calve_status st;
    CALVE_CHECK(calve_column_init(&row, &no_columns, b->err));
    CALVE_CHECK(calve_column_extend(&row, NULL, 1, b->err));
    CALVE_CHECK(calve_evaluator_new(&evaluator, expr, b->err));
    CALVE_CHECK(calve_evaluate(&result, evaluator, &row, NULL, b->err));
    CALVE_CHECK(calve_column_get_nested(&borrowed, b->arena, result, 0, b->err));
    CALVE_CHECK(calve_value_copy(out, b->arena, expr->type, &borrowed, b->err));
done:
    calve_evaluator_free(evaluator);
    calve_column_free(&row);
    return st;
}

calve_status calve_bind_constant(calve_value *out, const calve_type **type, calve_binder *b,
                                 const calve_ast_expr *tree, const char *what) {
    calve_scope nothing = {.clause = what};
    const calve_expr *expr;
    CALVE_TRY(calve_bind_expr(&expr, b, &nothing, tree));
    calve_status st = CALVE_OK;
    if (*type) st = calve_expr_cast(&expr, &b->build, expr, *type, CALVE_CAST_ASSIGN, NULL, b->err);
    if (st == CALVE_OK) st = calve_bind_value(out, b, expr);
    if (st == CALVE_OK) *type = expr->type;
    return calve_bind_place(b, calve_error_wrap(b->err, st, "%s", what), tree->at);
}

calve_status calve_bind_integer(int64_t *out, calve_binder *b, const calve_ast_expr *tree, const char *what) {
    const calve_type *type = NULL;
    calve_value value = {0};
    CALVE_TRY(calve_bind_constant(&value, &type, b, tree, what));
    *out = value.integer;
    if (value.valid && (type->kind == CALVE_INT || type->kind == CALVE_LONG)) return CALVE_OK;
    return calve_bind_fail(b, CALVE_INVALID, tree->at, "%s takes an integer, not %s", what,
                           value.valid ? CALVE_TYPE_NAME(type) : "NULL");
}
