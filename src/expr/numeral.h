/* numeral.h: a number as its decimal digits, the form in which text, floats and decimals meet. */
#ifndef CALVE_EXPR_NUMERAL_H
#define CALVE_EXPR_NUMERAL_H

#include "column/value.h"

/* More than the 767 digits that can decide which double is nearest. */
enum { CALVE_NUMERAL_DIGITS = 800 };

/* The value is 0.DIGITS times ten to the `point`. There is no zero at either end, so 0 has no digits. */
typedef struct calve_numeral {
    bool negative;
    bool whole; /* it was written with no point and no exponent */
    int count, point;
    char digits[CALVE_NUMERAL_DIGITS];
} calve_numeral;

/* A sign, digits around a point, and an exponent, with nothing around them. */
CALVE_MUST_USE bool calve_numeral_parse(calve_numeral *out, calve_bytes text);
bool calve_is_numeral(calve_bytes text);
/* The smallest decimal type that holds what `text` spells. False if there is none. */
CALVE_MUST_USE bool calve_numeral_shape(int *precision, int *scale, calve_bytes text);
/* The shortest digits that read back as a finite float or double. `scratch` is left as it was. */
CALVE_MUST_USE calve_status calve_numeral_of_real(calve_numeral *out, const calve_type *type, double value,
                                                  calve_buf *scratch, calve_error *err);
void calve_numeral_of_decimal(calve_numeral *out, calve_int128 unscaled, int scale);

/* Keeps `scale` digits after the point, rounding half away from zero. */
void calve_numeral_round(calve_numeral *n, int scale);
/* Rounds, and gives the unscaled value. False if that needs more than 38 digits. */
CALVE_MUST_USE bool calve_numeral_to_decimal(calve_int128 *out, calve_numeral *n, int scale);
/* The nearest float or double, which may be infinite. */
double calve_numeral_to_real(const calve_numeral *n, const calve_type *type);
/* As Java prints a double: 100.0, 0.001, 1.0E7. */
CALVE_MUST_USE calve_status calve_numeral_format(calve_buf *out, const calve_numeral *n, calve_error *err);

#endif
