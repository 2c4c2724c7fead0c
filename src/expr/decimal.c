/* decimal.c: decimals as a sign and a 256-bit magnitude, which holds any product of two 38-digit numbers. */
#include "expr/decimal.h"

#include "column/scalar.h"

typedef struct wide {
    calve_uint128 high, low;
} wide;

static calve_uint128 magnitude(calve_int128 value) {
    return value < 0 ? 0 - (calve_uint128)value : (calve_uint128)value;
}

static int wide_compare(wide a, wide b) {
    if (a.high != b.high) return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static wide wide_add(wide a, wide b) {
    return (wide){a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
}

static wide wide_subtract(wide a, wide b) {
    return (wide){a.high - b.high - (a.low < b.low), a.low - b.low};
}

static wide wide_product(calve_uint128 a, calve_uint128 b) {
    calve_uint128 a0 = (uint64_t)a, a1 = a >> 64, b0 = (uint64_t)b, b1 = b >> 64;
    wide product = wide_add((wide){a1 * b1, a0 * b0}, (wide){a0 * b1 >> 64, a0 * b1 << 64});
    return wide_add(product, (wide){a1 * b0 >> 64, a1 * b0 << 64});
}

/* Multiplies by a power of ten. False if that passes 256 bits. */
static bool wide_shift(wide *value, int digits) {
    for (; digits > 0; digits -= CALVE_MAX_PRECISION) {
        calve_uint128 factor = (calve_uint128)calve_pow10(CALVE_MIN(digits, CALVE_MAX_PRECISION));
        wide high = wide_product(value->high, factor);
        *value = wide_product(value->low, factor);
        if (high.high || __builtin_add_overflow(value->high, high.low, &value->high)) return false;
    }
    return true;
}

static wide wide_divide(wide *remainder, wide dividend, wide divisor) {
    if (!dividend.high && !divisor.high) {
        *remainder = (wide){0, dividend.low % divisor.low};
        return (wide){0, dividend.low / divisor.low};
    }
    wide quotient = {0}, rest = {0};
    for (int bit = 255; bit >= 0; bit--) {
        rest = wide_add(rest, rest);
        rest.low |= (bit >= 128 ? dividend.high >> (bit - 128) : dividend.low >> bit) & 1;
        quotient = wide_add(quotient, quotient);
        if (wide_compare(rest, divisor) < 0) continue;
        rest = wide_subtract(rest, divisor);
        quotient.low |= 1;
    }
    *remainder = rest;
    return quotient;
}

/* top / bottom * 10^digits, rounded. A top past 256 bits over a bottom within 128 is past 38 digits. */
static bool finish(calve_int128 *out, bool negative, wide top, wide bottom, int digits, calve_rounding mode) {
    if (!wide_shift(&top, digits) || !wide_shift(&bottom, -digits)) return false;
    wide rest = {0}, result = bottom.high || bottom.low != 1 ? wide_divide(&rest, top, bottom) : top;
    if (rest.high || rest.low) {
        bool away = mode == CALVE_HALF_UP ? wide_compare(rest, wide_subtract(bottom, rest)) >= 0
                                          : mode == (negative ? CALVE_FLOOR : CALVE_CEILING);
        result = wide_add(result, (wide){0, away});
    }
    if (result.high || result.low >= (calve_uint128)calve_pow10(CALVE_MAX_PRECISION)) return false;
    *out = negative ? -(calve_int128)result.low : (calve_int128)result.low;
    return true;
}

static const wide one = {0, 1};

static wide at_scale(calve_scaled a, int scale) {
    return wide_product(magnitude(a.unscaled), (calve_uint128)calve_pow10(scale - a.scale));
}

bool calve_scaled_round(calve_int128 *out, calve_scaled a, int scale, calve_rounding mode) {
    return finish(out, a.unscaled < 0, (wide){0, magnitude(a.unscaled)}, one, scale - a.scale, mode);
}

bool calve_scaled_add(calve_int128 *out, calve_scaled a, calve_scaled b, int scale) {
    int common = CALVE_MAX(a.scale, b.scale);
    wide x = at_scale(a, common), y = at_scale(b, common);
    bool first_leads = wide_compare(x, y) >= 0;
    wide sum = (a.unscaled < 0) == (b.unscaled < 0) ? wide_add(x, y)
               : first_leads                        ? wide_subtract(x, y)
                                                    : wide_subtract(y, x);
    return finish(out, (first_leads ? a : b).unscaled < 0, sum, one, scale - common, CALVE_HALF_UP);
}

bool calve_scaled_multiply(calve_int128 *out, calve_scaled a, calve_scaled b, int scale) {
    return finish(out, (a.unscaled < 0) != (b.unscaled < 0),
                  wide_product(magnitude(a.unscaled), magnitude(b.unscaled)), one, scale - a.scale - b.scale,
                  CALVE_HALF_UP);
}

bool calve_scaled_divide(calve_int128 *out, calve_scaled a, calve_scaled b, int scale, calve_rounding mode) {
    return finish(out, (a.unscaled < 0) != (b.unscaled < 0), (wide){0, magnitude(a.unscaled)},
                  (wide){0, magnitude(b.unscaled)}, scale - a.scale + b.scale, mode);
}

bool calve_scaled_remainder(calve_int128 *out, calve_scaled a, calve_scaled b, int scale) {
    int common = CALVE_MAX(a.scale, b.scale);
    wide rest;
    wide_divide(&rest, at_scale(a, common), at_scale(b, common));
    return finish(out, a.unscaled < 0, rest, one, scale - common, CALVE_HALF_UP);
}

int calve_scaled_compare(calve_scaled a, calve_scaled b) {
    if ((a.unscaled < 0) != (b.unscaled < 0)) return a.unscaled < 0 ? -1 : 1;
    int common = CALVE_MAX(a.scale, b.scale), order = wide_compare(at_scale(a, common), at_scale(b, common));
    return a.unscaled < 0 ? -order : order;
}

bool calve_exact_store(calve_value *out, const calve_type *type, calve_int128 unscaled) {
    if (type->kind == CALVE_DECIMAL) {
        *out = (calve_value){.valid = true, .decimal = unscaled};
        return calve_decimal_fits(unscaled, type->precision);
    }
    *out = calve_value_integer((int64_t)unscaled);
    return type->kind == CALVE_INT || type->kind == CALVE_DATE ? unscaled == (int32_t)unscaled
                                                               : unscaled == (int64_t)unscaled;
}
