/* fn_choice.c: functions that test for NULL and NaN, or choose among their arguments. */
#include <math.h>

#include "expr/coerce.h"
#include "expr/function.h"

static calve_status build_coalesce(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type;
    CALVE_TRY(calve_coerce_alike(&type, call->b, call->args, call->count, 1, err));
    return calve_expr_node(out, call->b,
                           (calve_expr){CALVE_OP_CALL, type, call->count, call->args, .name = "coalesce"},
                           (calve_routine){calve_coalesce_kernel, .flags = CALVE_LAZY}, err);
}

static calve_status build_operator(const calve_expr **out, const calve_call *call, calve_error *err) {
    return calve_expr_apply(out, call->b, (calve_op)call->function->variant, call->args, call->count, err);
}

static calve_status build_isnotnull(const calve_expr **out, const calve_call *call, calve_error *err) {
    CALVE_TRY(calve_expr_apply(&call->args[0], call->b, CALVE_OP_IS_NULL, call->args, 1, err));
    return calve_expr_apply(out, call->b, CALVE_OP_NOT, call->args, 1, err);
}

static calve_status build_nullif(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_expr *parts[] = {NULL, NULL, call->args[0]};
    CALVE_TRY(calve_expr_apply(&parts[0], call->b, CALVE_OP_EQ, call->args, 2, err));
    CALVE_TRY(calve_expr_literal(&parts[1], call->b, call->args[0]->type, NULL, err));
    return calve_expr_apply(out, call->b, CALVE_OP_CASE, parts, 3, err);
}

static calve_status isnan_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    *out = calve_value_integer(call->args[0].valid && isnan(call->args[0].real));
    return CALVE_OK;
}

static calve_status build_nanvl(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_expr **args = call->args, *test;
    if (args[0]->type->kind != CALVE_FLOAT)
        CALVE_TRY(calve_coerce_argument(&args[0], call->b, 'f', "nanvl", err));
    CALVE_TRY(calve_expr_call(&test, call->b, "isnan", args, 1, err));
    return calve_expr_apply(out, call->b, CALVE_OP_CASE, (const calve_expr *[]){test, args[1], args[0]}, 3,
                            err);
}

/* The variant is 1 for the greatest and -1 for the least. */
static calve_status extreme_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    for (size_t i = 0; i < call->count; i++) {
        const calve_value *next = &call->args[i];
        if (!next->valid) continue;
        int order = out->valid ? calve_value_compare(call->expr->type, next, out) : call->routine->variant;
        if (call->routine->variant > 0 ? order > 0 : order < 0) *out = *next;
    }
    return CALVE_OK;
}

static calve_status build_extreme(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type, *ordered;
    CALVE_TRY(calve_coerce_alike(&type, call->b, call->args, call->count, 1, err));
    CALVE_TRY(calve_comparison_type(&ordered, call->b->arena, type, type, err));
    return calve_call_node(out, call, type, NULL, err);
}

const calve_function calve_choice_functions[] = {
    {"coalesce", ".*", .build = build_coalesce},
    {"nvl", "..", .build = build_coalesce},
    {"ifnull", "..", .build = build_coalesce},
    {"nullif", "..", .build = build_nullif},
    {"if", "...", .variant = CALVE_OP_CASE, .build = build_operator},
    {"isnull", ".", .variant = CALVE_OP_IS_NULL, .build = build_operator},
    {"isnotnull", ".", .build = build_isnotnull},
    {"isnan", "f", CALVE_BOOLEAN, isnan_row, CALVE_SEES_NULLS},
    {"nanvl", "nn", .build = build_nanvl},
    {"greatest", "..*", .row = extreme_row, .flags = CALVE_SEES_NULLS, .variant = 1, .build = build_extreme},
    {"least", "..*", .row = extreme_row, .flags = CALVE_SEES_NULLS, .variant = -1, .build = build_extreme},
    {0},
};
