/* arithmetic.c: +, -, *, / and %, with Spark's result types. Overflow and a zero divisor are errors. */
#include <math.h>

#include "expr/coerce.h"
#include "expr/convert.h"
#include "expr/decimal.h"
#include "expr/function.h"

static double real_result(calve_op op, double a, double b) {
    switch (op) {
    case CALVE_OP_ADD: return a + b;
    case CALVE_OP_SUBTRACT: return a - b;
    case CALVE_OP_MULTIPLY: return a * b;
    case CALVE_OP_DIVIDE: return a / b;
    case CALVE_OP_MODULO: return fmod(a, b);
    default: return -a;
    }
}

static bool exact_result(calve_int128 *out, calve_op op, calve_scaled a, calve_scaled b, int scale) {
    switch (op) {
    case CALVE_OP_ADD: return calve_scaled_add(out, a, b, scale);
    case CALVE_OP_SUBTRACT: return calve_scaled_add(out, a, (calve_scaled){-b.unscaled, b.scale}, scale);
    case CALVE_OP_MULTIPLY: return calve_scaled_multiply(out, a, b, scale);
    case CALVE_OP_DIVIDE: return calve_scaled_divide(out, a, b, scale, CALVE_HALF_UP);
    case CALVE_OP_MODULO: return calve_scaled_remainder(out, a, b, scale);
    default: *out = -a.unscaled; return true;
    }
}

calve_status calve_arithmetic_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_op op = (calve_op)call->routine->variant;
    const calve_type *type = call->expr->type;
    const calve_value *a = &call->args[0], *b = &call->args[call->count - 1];
    bool divides = op == CALVE_OP_DIVIDE || op == CALVE_OP_MODULO;
    if (calve_type_is_floating(type)) {
        if (divides && b->real == 0) return calve_error_set(err, CALVE_INVALID, "division by zero");
        double result = real_result(op, a->real, b->real);
        *out = calve_value_real(type->kind == CALVE_FLOAT ? (float)result : result);
        return CALVE_OK;
    }
    calve_scaled x = calve_scaled_of(call->expr->args[0]->type, a);
    calve_scaled y = calve_scaled_of(call->expr->args[call->count - 1]->type, b);
    if (divides && y.unscaled == 0) return calve_error_set(err, CALVE_INVALID, "division by zero");
    calve_int128 result;
    bool fits = exact_result(&result, op, x, y, calve_scale_of(type)) && calve_exact_store(out, type, result);
    return fits ? CALVE_OK : calve_expr_overflow(type, err);
}

/* False if some row overflows or divides by zero, be it active or not. */
static bool integer_loop(calve_frame *f, calve_op op) {
    const calve_frame *a = &f->args[0], *b = &f->args[1];
    bool narrow = f->expr->type->kind == CALVE_INT, trouble = false;
    for (size_t i = 0, rows = f->rows; i < rows; i++) {
        int64_t x = narrow ? CALVE_VALUES(a->column, int32_t)[i * a->step]
                           : CALVE_VALUES(a->column, int64_t)[i * a->step];
        int64_t y = narrow ? CALVE_VALUES(b->column, int32_t)[i * b->step]
                           : CALVE_VALUES(b->column, int64_t)[i * b->step];
        int64_t result = 0;
        if (op == CALVE_OP_ADD)
            trouble |= __builtin_add_overflow(x, y, &result);
        else if (op == CALVE_OP_SUBTRACT)
            trouble |= __builtin_sub_overflow(x, y, &result);
        else if (op == CALVE_OP_MULTIPLY)
            trouble |= __builtin_mul_overflow(x, y, &result);
        else if (y == 0)
            trouble |= !calve_frame_is_null(b, i);
        else if (y != -1)
            result = x % y;
        if (narrow)
            trouble |= (CALVE_VALUES(&f->out, int32_t)[i] = (int32_t)result) != result;
        else
            CALVE_VALUES(&f->out, int64_t)[i] = result;
    }
    return !trouble;
}

static bool double_loop(calve_frame *f, calve_op op) {
    const calve_frame *a = &f->args[0], *b = &f->args[1];
    const double *restrict x = CALVE_VALUES(a->column, double), *restrict y = CALVE_VALUES(b->column, double);
    double *restrict out = CALVE_VALUES(&f->out, double);
    bool divides = op == CALVE_OP_DIVIDE || op == CALVE_OP_MODULO;
    for (size_t i = 0; divides && i < f->rows; i++)
        if (y[i * b->step] == 0 && !calve_frame_is_null(b, i)) return false;
    for (size_t i = 0, rows = f->rows; i < rows; i++)
        out[i] = real_result(op, x[i * a->step], y[i * b->step]);
    return true;
}

/* Hopes that no row is in error. If one is, the row function tells whether it matters, and says why. */
static calve_status arithmetic_kernel(calve_frame *f, calve_error *err) {
    CALVE_TRY(calve_frame_open(f, err));
    if (f->expr->type->kind == CALVE_DOUBLE ? double_loop(f, f->expr->op) : integer_loop(f, f->expr->op))
        return calve_frame_inherit_nulls(f, err);
    calve_column_clear(&f->out);
    return calve_frame_by_row(f, err);
}

/* Beside a decimal, an integer that is written out counts only the digits that it has. */
static int whole_digits(const calve_expr *operand) {
    if (!operand->written || !operand->value.valid || !calve_is_integral(operand->type))
        return calve_whole_digits(operand->type);
    int digits = 1;
    for (int64_t rest = operand->value.integer / 10; rest; rest /= 10) digits++;
    return digits;
}

static const calve_type *decimal_type(calve_arena *arena, calve_op op, const calve_expr *a,
                                      const calve_expr *b) {
    int w1 = whole_digits(a), w2 = whole_digits(b), s1 = calve_scale_of(a->type),
        s2 = calve_scale_of(b->type);
    int whole = CALVE_MAX(w1, w2) + 1, scale = CALVE_MAX(s1, s2);
    if (op == CALVE_OP_MULTIPLY) {
        whole = w1 + w2 + 1;
        scale = s1 + s2;
    } else if (op == CALVE_OP_DIVIDE) {
        whole = w1 + s2;
        scale = CALVE_MAX(6, s1 + w2 + s2 + 1);
    } else if (op == CALVE_OP_MODULO) {
        whole = CALVE_MIN(w1, w2);
    }
    /* Past 38 digits the fraction gives way, but keeps six. */
    if (whole + scale > CALVE_MAX_PRECISION)
        scale = CALVE_MAX(CALVE_MAX_PRECISION - whole, CALVE_MIN(scale, 6));
    return calve_type_decimal(arena, CALVE_MIN(whole + scale, CALVE_MAX_PRECISION), scale);
}

calve_status calve_arithmetic_type(const calve_type **out, const calve_expr_builder *b, calve_op op,
                                   const calve_expr **args, calve_error *err) {
    const calve_type *x = args[0]->type, *y = args[1]->type;
    for (size_t i = 0; i < 2; i++) {
        const calve_type *type = args[i]->type;
        if (calve_is_numeric(type) || type->kind == CALVE_STRING || type->kind == CALVE_UNKNOWN) continue;
        calve_error_set(err, CALVE_INVALID, "cannot compute %s %s %s", CALVE_TYPE_NAME(x),
                        calve_op_spelling(op), CALVE_TYPE_NAME(y));
        if (calve_is_dated(type)) calve_error_append(err, "; use an INTERVAL, date_add or datediff");
        return CALVE_INVALID;
    }
    CALVE_TRY(calve_common_type(out, b->arena, x, y, err));
    if ((*out)->kind == CALVE_DECIMAL) {
        for (size_t i = 0; i < 2; i++)
            if (args[i]->type->kind == CALVE_UNKNOWN) CALVE_TRY(calve_coerce(&args[i], b, *out, err));
        return calve_allocated(*out = decimal_type(b->arena, op, args[0], args[1]), err);
    }
    if (op == CALVE_OP_DIVIDE || !calve_is_numeric(*out)) *out = calve_type_of(CALVE_DOUBLE);
    CALVE_TRY(calve_coerce(&args[0], b, *out, err));
    return calve_coerce(&args[1], b, *out, err);
}

static bool moves_date(const calve_expr *date, const calve_expr *days) {
    return date->type->kind == CALVE_DATE &&
           (calve_is_integral(days->type) || days->type->kind == CALVE_UNKNOWN);
}

calve_status calve_expr_arithmetic(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                                   const calve_expr **args, size_t count, calve_error *err) {
    if (op == CALVE_OP_ADD && moves_date(args[1], args[0]))
        return calve_expr_call(out, b, "date_add", (const calve_expr *[]){args[1], args[0]}, 2, err);
    if ((op == CALVE_OP_ADD || op == CALVE_OP_SUBTRACT) && moves_date(args[0], args[1]))
        return calve_expr_call(out, b, op == CALVE_OP_ADD ? "date_add" : "date_sub", args, 2, err);

    calve_routine routine = {.row = calve_arithmetic_row, .flags = CALVE_FALLIBLE, .variant = op};
    const calve_type *type;
    if (op == CALVE_OP_NEGATE) {
        CALVE_TRY(calve_coerce_argument(&args[0], b, 'n', "the minus sign", err));
        type = args[0]->type;
    } else {
        CALVE_TRY(calve_arithmetic_type(&type, b, op, args, err));
        if (calve_is_integral(type) || type->kind == CALVE_DOUBLE) routine.kernel = arithmetic_kernel;
    }
    return calve_expr_node(out, b, (calve_expr){op, type, count, args}, routine, err);
}
