/* coerce.c: finds the type in which two values meet, and moves constants into the type of a column. */
#include "expr/coerce.h"

#include <math.h>

#include "expr/convert.h"
#include "expr/numeral.h"

static const calve_type *common_number(calve_arena *arena, const calve_type *a, const calve_type *b) {
    if (calve_type_is_floating(a) || calve_type_is_floating(b)) return calve_type_of(CALVE_DOUBLE);
    if (calve_is_integral(a) && calve_is_integral(b)) return calve_type_of(CALVE_LONG);
    int whole = CALVE_MAX(calve_whole_digits(a), calve_whole_digits(b));
    int scale = CALVE_MIN(CALVE_MAX(calve_scale_of(a), calve_scale_of(b)), CALVE_MAX_PRECISION - whole);
    return calve_type_decimal(arena, whole + scale, scale);
}

static const calve_type *common_timestamp(const calve_type *a, const calve_type *b) {
    bool instant = calve_is_instant(a) || calve_is_instant(b);
    if (calve_is_nanos(a) || calve_is_nanos(b))
        return calve_type_of(instant ? CALVE_TIMESTAMPTZ_NS : CALVE_TIMESTAMP_NS);
    return calve_type_of(instant ? CALVE_TIMESTAMPTZ : CALVE_TIMESTAMP);
}

static const calve_type *common_with_string(const calve_type *other) {
    if (calve_is_numeric(other)) return calve_type_of(calve_is_integral(other) ? CALVE_LONG : CALVE_DOUBLE);
    return other->kind == CALVE_FIXED ? calve_type_of(CALVE_BINARY) : other;
}

static calve_status common_nested(const calve_type **out, calve_arena *arena, const calve_type *a,
                                  const calve_type *b, calve_error *err) {
    calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, a->field_count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < a->field_count; i++) {
        fields[i] = (calve_field){.id = CALVE_NO_ID,
                                  .name = a->fields[i].name,
                                  .required = a->fields[i].required && b->fields[i].required};
        CALVE_TRY(calve_common_type(&fields[i].type, arena, a->fields[i].type, b->fields[i].type, err));
    }
    return calve_allocated(*out = calve_type_nested(arena, a->kind, fields, a->field_count), err);
}

/* Structs meet by position, so the same names in another order would silently trade values. */
static bool names_are_shuffled(const calve_type *a, const calve_type *b) {
    for (size_t i = 0; a->kind == CALVE_STRUCT && i < a->field_count; i++) {
        const calve_field *twin = calve_schema_child(b, a->fields[i].name);
        if (twin && twin != &b->fields[i] && strcmp(a->fields[i].name, b->fields[i].name) != 0) return true;
    }
    return false;
}

calve_status calve_common_type(const calve_type **out, calve_arena *arena, const calve_type *a,
                               const calve_type *b, calve_error *err) {
    const calve_type *low = a->kind <= b->kind ? a : b, *high = a->kind <= b->kind ? b : a;
    if (a == b || low->kind == CALVE_UNKNOWN)
        *out = high;
    else if (a->kind >= CALVE_STRUCT && a->kind == b->kind && a->field_count == b->field_count &&
             !names_are_shuffled(a, b))
        return common_nested(out, arena, a, b, err);
    else if (a->kind < CALVE_STRUCT && calve_type_equal(a, b))
        *out = a;
    else if (calve_is_numeric(a) && calve_is_numeric(b))
        *out = common_number(arena, a, b);
    else if (calve_is_dated(a) && calve_is_dated(b))
        *out = common_timestamp(a, b);
    else if (high->kind == CALVE_STRING)
        *out = common_with_string(low);
    else if (low->kind >= CALVE_UUID && high->kind <= CALVE_BINARY)
        *out = calve_type_of(CALVE_BINARY);
    else
        return calve_error_set(err, CALVE_INVALID, "%s and %s have no type in common", CALVE_TYPE_NAME(a),
                               CALVE_TYPE_NAME(b));
    return calve_allocated(*out, err);
}

calve_status calve_coerce(const calve_expr **expr, const calve_expr_builder *b, const calve_type *to,
                          calve_error *err) {
    CALVE_TRY(calve_allocated(to, err));
    if (calve_type_equal((*expr)->type, to)) return CALVE_OK;
    return calve_expr_cast(expr, b, *expr, to, CALVE_CAST_EXPLICIT, NULL, err);
}

calve_status calve_coerce_alike(const calve_type **type, const calve_expr_builder *b, const calve_expr **args,
                                size_t count, size_t stride, calve_error *err) {
    *type = calve_type_of(CALVE_UNKNOWN);
    for (size_t i = 0; i < count; i += stride)
        CALVE_TRY(calve_common_type(type, b->arena, *type, args[i]->type, err));
    for (size_t i = 0; i < count; i += stride) CALVE_TRY(calve_coerce(&args[i], b, *type, err));
    return CALVE_OK;
}

static bool has_order(const calve_type *type) {
    if (type->kind <= CALVE_BINARY) return true;
    if (type->kind != CALVE_STRUCT && type->kind != CALVE_LIST) return false;
    for (size_t i = 0; i < type->field_count; i++)
        if (!has_order(type->fields[i].type)) return false;
    return true;
}

calve_status calve_comparison_type(const calve_type **out, calve_arena *arena, const calve_type *a,
                                   const calve_type *b, calve_error *err) {
    calve_status st = calve_common_type(out, arena, a, b, err);
    if (st == CALVE_NO_MEMORY) return st;
    if (st != CALVE_OK || !has_order(*out))
        return calve_error_set(err, CALVE_INVALID, "cannot compare %s with %s", CALVE_TYPE_NAME(a),
                               CALVE_TYPE_NAME(b));
    if ((*out)->kind == CALVE_UNKNOWN) *out = calve_type_of(CALVE_BOOLEAN);
    return CALVE_OK;
}

/* A value that does not convert is an answer here, not a failure. */
static calve_status attempt(bool *converted, calve_value *value, calve_conversion how, calve_buf *text,
                            calve_error *err) {
    calve_value result;
    how.quiet = true;
    CALVE_TRY(calve_convert(&result, &how, value, text, err));
    *converted = result.valid;
    if (result.valid) *value = result;
    return CALVE_OK;
}

calve_status calve_fit_value(calve_fit *fit, calve_value *value, const calve_expr_builder *b,
                             const calve_type *from, const calve_type *to, calve_buf *text,
                             calve_error *err) {
    *fit = CALVE_NEEDS_WIDENING;
    const calve_type *common = NULL;
    bool converted, exact = calve_is_exact(to) && calve_is_exact(from);
    if (!exact) CALVE_TRY(calve_comparison_type(&common, b->arena, to, from, err));
    if (to->kind == CALVE_UNKNOWN) return CALVE_OK;
    if (!value->valid || calve_type_equal(from, to)) {
        *fit = CALVE_FITS;
        return CALVE_OK;
    }
    if (calve_type_is_nested(to)) return CALVE_OK;

    /* Spark would take a string to a decimal by way of double, and so match its neighbours too. */
    if (exact || (from->kind == CALVE_STRING && to->kind == CALVE_DECIMAL)) {
        CALVE_TRY(attempt(&converted, value, (calve_conversion){from, to, CALVE_CAST_EXACT}, text, err));
        *fit = converted ? CALVE_FITS : exact || calve_is_numeral(value->bytes) ? CALVE_NEVER_EQUAL : *fit;
        return CALVE_OK;
    }

    calve_value wide = *value;
    CALVE_TRY(attempt(&converted, &wide, (calve_conversion){from, common, CALVE_CAST_EXPLICIT, b->zone}, text,
                      err));
    if (!converted) return CALVE_OK;
    if (!calve_type_equal(common, to)) {
        bool small_long = to->kind == CALVE_LONG && common->kind == CALVE_DOUBLE && fabs(wide.real) < 0x1p53;
        if (!small_long && !calve_conversion_is_lossless(to, common, b->zone)) return CALVE_OK;
        CALVE_TRY(
            attempt(&converted, &wide, (calve_conversion){common, to, CALVE_CAST_EXACT, b->zone}, text, err));
    }
    *fit = converted ? CALVE_FITS : CALVE_NEVER_EQUAL;
    if (converted) *value = wide;
    return CALVE_OK;
}
