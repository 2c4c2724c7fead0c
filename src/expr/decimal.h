/* decimal.h: exact arithmetic on decimals. Each operation rounds once, from an intermediate of 256 bits. */
#ifndef CALVE_EXPR_DECIMAL_H
#define CALVE_EXPR_DECIMAL_H

#include "column/value.h"

typedef struct calve_scaled {
    calve_int128 unscaled;
    int scale; /* -39 to 38 */
} calve_scaled;

/* From an int, a long or a decimal. */
static inline calve_scaled calve_scaled_of(const calve_type *type, const calve_value *value) {
    return type->kind == CALVE_DECIMAL ? (calve_scaled){value->decimal, type->scale}
                                       : (calve_scaled){value->integer, 0};
}

typedef enum calve_rounding { CALVE_HALF_UP, CALVE_TOWARD_ZERO, CALVE_FLOOR, CALVE_CEILING } calve_rounding;

/* Each gives an unscaled value at `scale`, or false if that needs more than 38 digits. Those that take no
 * mode round half away from zero. A divisor is not zero. */
CALVE_MUST_USE bool calve_scaled_round(calve_int128 *out, calve_scaled a, int scale, calve_rounding mode);
CALVE_MUST_USE bool calve_scaled_add(calve_int128 *out, calve_scaled a, calve_scaled b, int scale);
CALVE_MUST_USE bool calve_scaled_multiply(calve_int128 *out, calve_scaled a, calve_scaled b, int scale);
CALVE_MUST_USE bool calve_scaled_divide(calve_int128 *out, calve_scaled a, calve_scaled b, int scale,
                                        calve_rounding mode);
/* It has the sign of `a`. */
CALVE_MUST_USE bool calve_scaled_remainder(calve_int128 *out, calve_scaled a, calve_scaled b, int scale);
int calve_scaled_compare(calve_scaled a, calve_scaled b);

/* Stores an unscaled value as an int, a long or a decimal. False if it is out of the type's range. */
CALVE_MUST_USE bool calve_exact_store(calve_value *out, const calve_type *type, calve_int128 unscaled);

#endif
