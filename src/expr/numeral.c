/* numeral.c: reads, rounds and writes decimal digits. Nothing here depends on the locale. */
#include "expr/numeral.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "column/text.h"

enum { FAR_EXPONENT = 1000000 }; /* beyond the range of every type */

static bool take_sign(calve_cursor *c) {
    return c->pos < c->end && (*c->pos == '-' || *c->pos == '+') && *c->pos++ == '-';
}

static void drop_zeros(calve_numeral *n) {
    while (n->count && n->digits[n->count - 1] == '0') n->count--;
    if (!n->count) n->point = 0;
}

bool calve_numeral_parse(calve_numeral *out, calve_bytes text) {
    calve_cursor c = calve_cursor_of(text);
    int64_t point = 0, exponent = 0;
    bool any = false;
    out->negative = take_sign(&c);
    out->whole = true;
    out->count = 0;
    for (; calve_at_digit(&c) || (c.pos < c.end && *c.pos == '.' && out->whole); c.pos++) {
        if (*c.pos == '.') {
            out->whole = false;
            continue;
        }
        any = true;
        if (!out->count && *c.pos == '0') {
            point -= !out->whole;
            continue;
        }
        point += out->whole;
        if (out->count < CALVE_NUMERAL_DIGITS)
            out->digits[out->count++] = (char)*c.pos;
        else if (*c.pos != '0')
            out->digits[out->count - 1] = '1'; /* all that matters of the rest is that it is not zero */
    }
    if (c.pos < c.end && (*c.pos | 0x20) == 'e') {
        c.pos++;
        out->whole = false;
        bool negative = take_sign(&c);
        if (!calve_at_digit(&c)) return false;
        for (; calve_at_digit(&c); c.pos++)
            exponent = CALVE_MIN(exponent * 10 + (*c.pos - '0'), INT64_C(1) << 40);
        point += negative ? -exponent : exponent;
    }
    out->point = (int)CALVE_MAX(CALVE_MIN(point, FAR_EXPONENT), -FAR_EXPONENT);
    drop_zeros(out);
    return any && c.pos == c.end;
}

bool calve_is_numeral(calve_bytes text) {
    calve_numeral n;
    return calve_numeral_parse(&n, text);
}

bool calve_numeral_shape(int *precision, int *scale, calve_bytes text) {
    calve_numeral n;
    if (!calve_numeral_parse(&n, text)) return false;
    *scale = CALVE_MAX(n.count - n.point, 0);
    *precision = CALVE_MAX(CALVE_MAX(n.point, 0) + *scale, 1);
    return *precision <= CALVE_MAX_PRECISION;
}

calve_status calve_numeral_of_real(calve_numeral *out, const calve_type *type, double value,
                                   calve_buf *scratch, calve_error *err) {
    size_t start = scratch->size;
    calve_value real = calve_value_real(value);
    CALVE_TRY(calve_value_format(scratch, type, &real, err));
    bool parsed = calve_numeral_parse(out, (calve_bytes){scratch->data + start, scratch->size - start});
    assert(parsed);
    scratch->size = start;
    return CALVE_OK;
}

void calve_numeral_of_decimal(calve_numeral *out, calve_int128 unscaled, int scale) {
    char reversed[40];
    int count = 0;
    for (calve_uint128 rest = unscaled < 0 ? 0 - (calve_uint128)unscaled : (calve_uint128)unscaled; rest;
         rest /= 10)
        reversed[count++] = (char)('0' + (int)(rest % 10));
    for (int i = 0; i < count; i++) out->digits[i] = reversed[count - 1 - i];
    out->negative = unscaled < 0;
    out->whole = scale == 0;
    out->count = count;
    out->point = count - scale;
    drop_zeros(out);
}

void calve_numeral_round(calve_numeral *n, int scale) {
    int64_t kept = (int64_t)n->point + scale;
    if (kept >= n->count) return;
    bool up = kept >= 0 && n->digits[kept] >= '5';
    n->count = (int)CALVE_MAX(kept, 0);
    while (up && n->count && n->digits[n->count - 1] == '9') n->count--;
    if (up && n->count) {
        n->digits[n->count - 1]++;
    } else if (up) {
        n->digits[n->count++] = '1';
        n->point++;
    }
    drop_zeros(n);
    if (!n->count) n->negative = false;
}

bool calve_numeral_to_decimal(calve_int128 *out, calve_numeral *n, int scale) {
    calve_numeral_round(n, scale);
    if (n->point + scale > CALVE_MAX_PRECISION) return false;
    *out = 0;
    for (int i = 0; i < n->point + scale; i++) *out = *out * 10 + (i < n->count ? n->digits[i] - '0' : 0);
    if (n->negative) *out = -*out;
    return true;
}

double calve_numeral_to_real(const calve_numeral *n, const calve_type *type) {
    char text[CALVE_NUMERAL_DIGITS + 32];
    snprintf(text, sizeof text, "%s0%.*se%d", n->negative ? "-" : "", n->count, n->digits,
             n->point - n->count);
    return type->kind == CALVE_FLOAT ? strtof(text, NULL) : strtod(text, NULL);
}

calve_status calve_numeral_format(calve_buf *out, const calve_numeral *n, calve_error *err) {
    bool plain = n->point > -3 && n->point <= 7;
    int point = plain ? n->point : 1;
    CALVE_TRY(calve_buf_append_text(out, n->negative ? "-" : "", err));
    for (int i = CALVE_MIN(point - 1, 0); i < CALVE_MAX(n->count, point + 1); i++) {
        if (i == point) CALVE_TRY(calve_buf_append_text(out, ".", err));
        CALVE_TRY(calve_buf_append(out, i >= 0 && i < n->count ? &n->digits[i] : "0", 1, err));
    }
    return plain ? CALVE_OK : calve_buf_printf(out, err, "E%d", n->point - 1);
}
