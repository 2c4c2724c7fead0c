/* number.c: see number.h.
 *
 * The C library does the hard cases of rounding. It is only ever given digits and an exponent, and only the
 * digits of its answers are read, so the locale's decimal point never takes part. */
#include "column/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "column/scalar.h"

/* Every power of ten that a double holds exactly. */
static const double EXACT_POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

static char *put(char *to, const char *text, size_t size) {
    return (char *)memcpy(to, text, size) + size;
}

char *calve_print_digits(char *to, uint64_t value, int least_digits) {
    int count = 1;
    for (uint64_t limit = 10; count < 20 && value >= limit; limit *= 10) count++;
    count = CALVE_MAX(count, least_digits);
    for (int i = count - 1; i >= 0; i--, value /= 10) to[i] = (char)('0' + value % 10);
    return to + count;
}

char *calve_print_integer(char *to, int64_t value) {
    if (value < 0) *to++ = '-';
    return calve_print_digits(to, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 1);
}

/* Puts a point before the last `count` digits. */
static char *insert_point(char *end, int count) {
    memmove(end - count + 1, end - count, (size_t)count);
    end[-count] = '.';
    return end + 1;
}

char *calve_print_decimal(char *to, calve_int128 unscaled, int scale) {
    static const uint64_t HALF = 10000000000000000000u;
    if (unscaled < 0) *to++ = '-';
    calve_uint128 magnitude = unscaled < 0 ? 0 - (calve_uint128)unscaled : (calve_uint128)unscaled;
    if (magnitude < HALF) {
        to = calve_print_digits(to, (uint64_t)magnitude, scale + 1);
    } else {
        to = calve_print_digits(to, (uint64_t)(magnitude / HALF), scale + 1 - 19);
        to = calve_print_digits(to, (uint64_t)(magnitude % HALF), 19);
    }
    return scale > 0 ? insert_point(to, scale) : to;
}

/* digits * 10 ^ exponent */
typedef struct {
    uint64_t digits;
    int64_t exponent;
} scientific;

/* `end` follows the digits, and has room for an exponent. */
static double round_digits(char *digits, char *end, int64_t exponent, bool narrow) {
    *end++ = 'e';
    *calve_print_integer(end, exponent) = '\0';
    return narrow ? strtof(digits, NULL) : strtod(digits, NULL);
}

static double round_scientific(scientific s, bool narrow) {
    /* One operation on two exact numbers is rounded correctly. */
    if (s.digits < (uint64_t)1 << (narrow ? FLT_MANT_DIG : DBL_MANT_DIG) &&
        llabs(s.exponent) <= (narrow ? 10 : 22)) {
        double power = EXACT_POWERS[llabs(s.exponent)], digits = (double)s.digits;
        double value = s.exponent < 0 ? digits / power : digits * power;
        return narrow ? (float)value : value;
    }
    char text[CALVE_NUMBER_TEXT];
    return round_digits(text, calve_print_digits(text, s.digits, 1), s.exponent, narrow);
}

static scientific nearest_with_digits(double value, int count) {
    char text[64];
    snprintf(text, sizeof text, "%.*e", count - 1, value);
    const char *exponent = strrchr(text, 'e');
    scientific s = {0, strtol(exponent + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < exponent; at++)
        if (is_digit(*at)) s.digits = s.digits * 10 + (uint64_t)(*at - '0');
    return s;
}

/* `value` is positive and finite. At most one number of `sure` digits reads back as a normal value, so the
 * first that does is the shortest once its trailing zeros go. */
static scientific shortest(double value, bool narrow) {
    int sure = narrow ? FLT_DIG : DBL_DIG;
    for (int places = 0; places <= 6 && value * EXACT_POWERS[places] < EXACT_POWERS[sure]; places += 2) {
        scientific s = {(uint64_t)llrint(value * EXACT_POWERS[places]), -places};
        if (round_scientific(s, narrow) == value) return s;
    }
    int unused;
    bool lopsided = frexp(value, &unused) == 0.5; /* the gap above a power of two is the wider one */
    for (int count = value < (narrow ? FLT_MIN : DBL_MIN) ? 1 : sure;; count++) {
        scientific s = nearest_with_digits(value, count);
        if (count == DBL_DECIMAL_DIG || round_scientific(s, narrow) == value) return s;
        s.digits++;
        if (lopsided && round_scientific(s, narrow) == value) return s;
    }
}

char *calve_print_real(char *to, double value, bool narrow) {
    if (narrow) value = (float)value;
    if (isnan(value)) return put(to, "NaN", 3);
    if (signbit(value)) *to++ = '-';
    if (isinf(value)) return put(to, "Infinity", 8);
    if (value == 0) return put(to, "0.0", 3);
    scientific s = shortest(fabs(value), narrow);
    for (; s.digits && s.digits % 10 == 0; s.digits /= 10) s.exponent++;
    char *end = calve_print_digits(to, s.digits, 1);
    int count = (int)(end - to), magnitude = (int)s.exponent + count - 1;
    if (magnitude < -4 || magnitude >= 16) {
        if (count > 1) end = insert_point(end, count - 1);
        end = put(end, magnitude < 0 ? "e-" : "e+", 2);
        return calve_print_digits(end, (uint64_t)abs(magnitude), 2);
    }
    if (s.exponent < 0) return calve_print_decimal(to, s.digits, (int)-s.exponent);
    memset(end, '0', (size_t)s.exponent);
    return put(end + s.exponent, ".0", 2);
}

bool calve_text_is_word(calve_bytes text, const char *word) {
    if (text.size != strlen(word)) return false;
    for (size_t i = 0; i < text.size; i++)
        if ((text.data[i] | 0x20) != word[i]) return false;
    return true;
}

/* Takes a sign if there is one, and tells whether it was a minus. */
static bool take_sign(calve_bytes *text) {
    if (!text->size || (text->data[0] != '-' && text->data[0] != '+')) return false;
    text->size--;
    return *text->data++ == '-';
}

bool calve_scan_integer(int64_t *out, calve_bytes text) {
    bool negative = take_sign(&text);
    uint64_t magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || magnitude > (uint64_t)INT64_MAX / 10) return false;
        magnitude = magnitude * 10 + (text.data[i] - '0');
    }
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return text.size && magnitude <= (uint64_t)INT64_MAX + negative;
}

/* No number with more digits than this lies exactly between two doubles. */
enum { MOST_DIGITS = 770 };

/* digits * 10 ^ exponent, with no zero at either end of the digits. */
typedef struct {
    char digits[MOST_DIGITS + CALVE_NUMBER_TEXT];
    size_t count;
    int64_t exponent;
} numeral;

static bool scan_numeral(numeral *n, calve_bytes text) {
    size_t i = 0;
    bool point = false, dropped = false;
    n->count = 0;
    n->exponent = 0;
    for (; i < text.size && (is_digit(text.data[i]) || (text.data[i] == '.' && !point)); i++) {
        char c = (char)text.data[i];
        n->exponent -= point;
        if (c == '.') {
            point = true;
        } else if (n->count == MOST_DIGITS) {
            n->exponent++;
            dropped |= c != '0';
        } else if (n->count || c != '0') {
            n->digits[n->count++] = c;
        }
    }
    if (i == point) return false;
    if (dropped) n->digits[n->count - 1] |= n->digits[n->count - 1] == '0';
    for (; n->count && n->digits[n->count - 1] == '0'; n->count--) n->exponent++;
    if (i == text.size) return true;
    int64_t written;
    if ((text.data[i] | 0x20) != 'e' ||
        !calve_scan_integer(&written, (calve_bytes){text.data + i + 1, text.size - i - 1}))
        return false;
    n->exponent += CALVE_MAX(CALVE_MIN(written, INT64_MAX / 4), INT64_MIN / 4);
    return true;
}

bool calve_scan_decimal(calve_int128 *out, calve_bytes text, int precision, int scale) {
    bool negative = take_sign(&text);
    numeral n;
    if (!scan_numeral(&n, text)) return false;
    int64_t zeros = n.count ? n.exponent + scale : 0;
    if (zeros < 0 || (int64_t)n.count + zeros > precision) return false;
    calve_int128 unscaled = 0;
    for (size_t i = 0; i < n.count; i++) unscaled = unscaled * 10 + (n.digits[i] - '0');
    *out = (negative ? -unscaled : unscaled) * calve_pow10((int)zeros);
    return true;
}

bool calve_scan_real(double *out, calve_bytes text, bool narrow) {
    bool negative = take_sign(&text);
    numeral n;
    double magnitude;
    if (scan_numeral(&n, text)) {
        scientific s = {0, n.exponent};
        for (size_t i = 0; i < n.count && i < 19; i++)
            s.digits = s.digits * 10 + (uint64_t)(n.digits[i] - '0');
        magnitude = n.count <= 19 ? round_scientific(s, narrow)
                                  : round_digits(n.digits, n.digits + n.count, n.exponent, narrow);
        if (isinf(magnitude)) return false;
    } else if (calve_text_is_word(text, "infinity") || calve_text_is_word(text, "inf")) {
        magnitude = INFINITY;
    } else {
        *out = NAN;
        return calve_text_is_word(text, "nan");
    }
    *out = negative ? -magnitude : magnitude;
    return true;
}
