/* fn_math.c: numeric functions. Those on exact numbers stay exact. */
#include <math.h>

#include "expr/convert.h"
#include "expr/decimal.h"
#include "expr/function.h"
#include "expr/numeral.h"

static calve_scaled exact_arg(const calve_row_call *call, size_t index) {
    return calve_scaled_of(call->expr->args[index]->type, &call->args[index]);
}

static calve_status store(calve_value *out, const calve_row_call *call, bool fits, calve_int128 unscaled,
                          calve_error *err) {
    const calve_type *type = call->expr->type;
    return fits && calve_exact_store(out, type, unscaled) ? CALVE_OK : calve_expr_overflow(type, err);
}

static calve_status abs_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    if (calve_type_is_floating(call->expr->type)) {
        *out = calve_value_real(fabs(call->args[0].real));
        return CALVE_OK;
    }
    calve_int128 unscaled = exact_arg(call, 0).unscaled;
    return store(out, call, true, unscaled < 0 ? -unscaled : unscaled, err);
}

/* The plus sign, whose signature does all its work. */
static calve_status build_positive(const calve_expr **out, const calve_call *call, calve_error *err) {
    (void)err;
    *out = call->args[0];
    return CALVE_OK;
}

enum { SIGN, SQRT, POWER };

static calve_status real_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    double x = call->args[0].real, y = call->args[call->count - 1].real;
    switch (call->routine->variant) {
    case SIGN: *out = calve_value_real(x > 0 ? 1 : x < 0 ? -1 : x); break;
    case SQRT: *out = calve_value_real(sqrt(x)); break;
    default: *out = calve_value_real(fabs(x) == 1 && !isfinite(y) ? NAN : pow(x, y)); /* Java's, not C's */
    }
    return CALVE_OK;
}

static calve_status round_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_type *type = call->expr->type;
    int places = call->count > 1 ? (int)call->args[1].integer : 0;
    if (calve_type_is_floating(type)) {
        *out = call->args[0];
        if (!isfinite(out->real)) return CALVE_OK;
        calve_numeral n;
        CALVE_TRY(calve_numeral_of_real(&n, calve_type_of(CALVE_DOUBLE), out->real, call->text, err));
        calve_numeral_round(&n, places);
        out->real = calve_numeral_to_real(&n, type);
        return CALVE_OK;
    }
    calve_scaled x = exact_arg(call, 0), rounded = {0, CALVE_MAX(CALVE_MIN(places, x.scale), -39)};
    calve_int128 result = 0;
    bool fits = calve_scaled_round(&rounded.unscaled, x, rounded.scale, CALVE_HALF_UP) &&
                calve_scaled_round(&result, rounded, calve_scale_of(type), CALVE_HALF_UP);
    return store(out, call, fits, result, err);
}

static calve_status build_round(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type = call->args[0]->type;
    const calve_expr *given = call->count > 1 ? call->args[1] : NULL;
    if (given && given->op != CALVE_OP_LITERAL)
        return calve_error_set(err, CALVE_INVALID, "round needs a constant number of places");
    if (type->kind == CALVE_DECIMAL) {
        int64_t places = given && given->value.valid ? given->value.integer : 0;
        int64_t scale = CALVE_MAX(CALVE_MIN(places, type->scale), 0);
        int64_t whole = CALVE_MAX(calve_whole_digits(type), -places) + 1;
        type = calve_type_decimal(call->b->arena, (int)CALVE_MIN(whole + scale, CALVE_MAX_PRECISION),
                                  (int)scale);
    }
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status whole_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_rounding mode = (calve_rounding)call->routine->variant;
    calve_int128 result = 0;
    bool fits;
    if (calve_type_is_floating(call->expr->args[0]->type)) {
        double x = call->args[0].real;
        fits = fabs(x) < 1e38;
        if (fits) result = (calve_int128)(mode == CALVE_FLOOR ? floor(x) : ceil(x));
    } else {
        fits = calve_scaled_round(&result, exact_arg(call, 0), 0, mode);
    }
    return store(out, call, fits, result, err);
}

static calve_status build_whole(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type = call->args[0]->type;
    if (type->kind != CALVE_DECIMAL)
        type = calve_type_of(CALVE_LONG);
    else if (type->scale)
        type = calve_type_decimal(call->b->arena, calve_whole_digits(type) + 1, 0);
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status build_mod(const calve_expr **out, const calve_call *call, calve_error *err) {
    return calve_expr_apply(out, call->b, CALVE_OP_MODULO, call->args, 2, err);
}

/* A negative remainder moves up by a positive divisor. */
static calve_status pmod_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_type *type = call->expr->type;
    CALVE_TRY(calve_arithmetic_row(out, call, err));
    if (calve_type_is_floating(type)) {
        double divisor = call->args[1].real, sum = out->real + divisor;
        if (out->real < 0) out->real = fmod(type->kind == CALVE_FLOAT ? (float)sum : sum, divisor);
        return CALVE_OK;
    }
    calve_scaled rest = calve_scaled_of(type, out), divisor = exact_arg(call, 1);
    if (rest.unscaled >= 0 || divisor.unscaled < 0) return CALVE_OK;
    calve_int128 sum = 0;
    bool fits = calve_scaled_add(&sum, rest, divisor, rest.scale);
    return store(out, call, fits, sum, err);
}

static calve_status build_pmod(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type;
    CALVE_TRY(calve_arithmetic_type(&type, call->b, CALVE_OP_MODULO, call->args, err));
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status div_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    if (exact_arg(call, 1).unscaled == 0) return calve_error_set(err, CALVE_INVALID, "division by zero");
    calve_int128 result = 0;
    bool fits = calve_scaled_divide(&result, exact_arg(call, 0), exact_arg(call, 1), 0, CALVE_TOWARD_ZERO);
    return store(out, call, fits, result, err);
}

static calve_status build_div(const calve_expr **out, const calve_call *call, calve_error *err) {
    for (size_t i = 0; i < 2; i++) {
        const calve_type *type = call->args[i]->type;
        if (calve_type_is_floating(type))
            return calve_error_set(err, CALVE_INVALID, "div needs integers or decimals, not %s",
                                   CALVE_TYPE_NAME(type));
        if (!calve_is_exact(type)) CALVE_TRY(calve_coerce_argument(&call->args[i], call->b, 'l', "div", err));
    }
    return calve_call_node(out, call, calve_type_of(CALVE_LONG), NULL, err);
}

const calve_function calve_math_functions[] = {
    {"abs", "n", CALVE_UNKNOWN, abs_row, CALVE_FALLIBLE},
    {"positive", "n", .build = build_positive},
    {"sign", "f", CALVE_DOUBLE, real_row, 0, SIGN},
    {"signum", "f", CALVE_DOUBLE, real_row, 0, SIGN},
    {"sqrt", "f", CALVE_DOUBLE, real_row, 0, SQRT},
    {"power", "ff", CALVE_DOUBLE, real_row, 0, POWER},
    {"pow", "ff", CALVE_DOUBLE, real_row, 0, POWER},
    {"round", "n|i", CALVE_UNKNOWN, round_row, CALVE_FALLIBLE, 0, build_round},
    {"floor", "n", CALVE_UNKNOWN, whole_row, CALVE_FALLIBLE, CALVE_FLOOR, build_whole},
    {"ceil", "n", CALVE_UNKNOWN, whole_row, CALVE_FALLIBLE, CALVE_CEILING, build_whole},
    {"ceiling", "n", CALVE_UNKNOWN, whole_row, CALVE_FALLIBLE, CALVE_CEILING, build_whole},
    {"mod", "..", .build = build_mod},
    {"pmod", "..", CALVE_UNKNOWN, pmod_row, CALVE_FALLIBLE, CALVE_OP_MODULO, build_pmod},
    {"div", "..", CALVE_LONG, div_row, CALVE_FALLIBLE, 0, build_div},
    {0},
};
