/* spelling.h: numbers, dates and times as people write them. Nothing here chooses between two readings. */
#ifndef CALVE_FORMAT_TEXT_SPELLING_H
#define CALVE_FORMAT_TEXT_SPELLING_H

#include "base/cursor.h"

/* Sets of these say how a column may be read. */
enum { CALVE_DECIMAL_POINT = 1, CALVE_DECIMAL_COMMA = 2 };
enum { CALVE_DAY_FIRST = 1, CALVE_MONTH_FIRST = 2, CALVE_YEAR_FIRST = 4 };

static inline bool calve_is_digit(uint8_t c) {
    return (uint8_t)(c - '0') < 10;
}
/* Without the spaces, tabs and no-break spaces around it. */
calve_bytes calve_text_trim(calve_bytes text);
/* Whether it is one of the usual ways to say that a value is missing, such as N/A. */
bool calve_text_suggests_null(calve_bytes text);

/* A number, respelt as column/number.h scans it. */
typedef struct calve_figure {
    char text[512];
    size_t size;
    int whole, scale; /* the digits before and after the mark */
    int significant;
    uint8_t grouping; /* the last byte of what separates thousands, or 0 */
    bool has_exponent;
    bool is_word;   /* NaN or Infinity */
    bool like_code; /* such as 007, +4930123 or 12E3, which a number would not give back */
} calve_figure;

/* `mark` is CALVE_DECIMAL_POINT or CALVE_DECIMAL_COMMA. The other one, a space or an apostrophe may separate
 * thousands. */
CALVE_MUST_USE bool calve_figure_scan(calve_figure *out, calve_bytes text, unsigned mark);
static inline calve_bytes calve_figure_text(const calve_figure *figure) {
    return (calve_bytes){(const uint8_t *)figure->text, figure->size};
}

/* A date, a time of day, or both. */
typedef struct calve_stamp {
    int32_t parts[3]; /* of the date, as written */
    int month_at;     /* which of them was a name, or -1 */
    int year_at;      /* which of them had four digits, or -1 */
    bool has_date, has_time, has_offset;

    bool like_code; /* such as 1.2.24, which is more often a version */
    int64_t nanos;  /* since midnight */
    int32_t offset; /* seconds east of UTC */
} calve_stamp;

CALVE_MUST_USE bool calve_stamp_scan(calve_stamp *out, calve_bytes text);
/* Its day, if it is one in this order, which matters only where its own form leaves doubt. A year of two
 * digits is from 1969 to 2068, as in POSIX. */
CALVE_MUST_USE bool calve_stamp_days(int64_t *out, const calve_stamp *stamp, unsigned order);

/* The commonest forms, at speed. Each is false for any other, valid or not. */

/* Up to 18 digits, with perhaps a minus before them and a point among them. */
typedef struct calve_plain_number {
    int64_t digits;
    int whole, scale;
    bool negative;
} calve_plain_number;

/* One to eight bytes without a sign, as one word: a loop's end would be mispredicted for most cells. */
static inline bool calve_short_number_scan(calve_plain_number *out, const uint8_t *text, int size) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word = (calve_load_le64(text) ^ ones * '0') << 8 * (8 - size); /* behind leading zeros */
    uint64_t others = ((word + ones * (0x80 - 10)) | word) & ones * 0x80;
    out->whole = size;
    out->scale = 0;
    if (others) {
        int point = __builtin_ctzll(others) / 8;
        uint64_t before = (UINT64_C(1) << 8 * point) - 1;
        out->scale = 7 - point;
        out->whole = size - out->scale - 1;
        if (others & (others - 1) || !out->scale || !out->whole || text[out->whole] != '.') return false;
        word = (word & before) << 8 | (word & ~before << 8);
    }
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    out->digits = (uint32_t)(word * 10000 + (word >> 32));
    return true;
}

/* `text` lies in a calve_buf. */
static inline __attribute__((always_inline)) bool calve_plain_number_scan(calve_plain_number *out,
                                                                          calve_bytes text) {
    const uint8_t *at = text.data, *end = at + text.size;
    out->negative = at < end && *at == '-';
    at += out->negative;
    if (at < end && end - at <= 8) return calve_short_number_scan(out, at, (int)(end - at));
    const uint8_t *first = at;
    uint64_t digits = 0;
    while (at < end && calve_is_digit(*at)) digits = digits * 10 + (uint64_t)(*at++ - '0');
    out->whole = (int)(at - first);
    out->scale = 0;
    if (at + 1 < end && *at == '.') {
        for (first = ++at; at < end && calve_is_digit(*at);) digits = digits * 10 + (uint64_t)(*at++ - '0');
        out->scale = (int)(at - first);
    }
    out->digits = (int64_t)digits;
    return at == end && out->whole && out->whole + out->scale <= 18;
}

/* YYYY-MM-DD in the ten bytes at `text`. */
static inline bool calve_plain_date_scan(int32_t *days, const uint8_t *text) {
    static const uint16_t DAYS_BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_FROM_YEAR_1_TO_1970 = 719162 };
    uint32_t d[10];
    for (int i = 0; i < 10; i++) d[i] = (uint32_t)text[i] - '0';
    if ((d[0] > 9) | (d[1] > 9) | (d[2] > 9) | (d[3] > 9) | (d[5] > 9) | (d[6] > 9) | (d[8] > 9) |
        (d[9] > 9) | (text[4] != '-') | (text[7] != '-'))
        return false;
    uint32_t year = d[0] * 1000 + d[1] * 100 + d[2] * 10 + d[3], month = d[5] * 10 + d[6] - 1;
    uint32_t day = d[8] * 10 + d[9] - 1;
    if (!year || month > 11 || day >= (uint32_t)(DAYS_BEFORE[month + 1] - DAYS_BEFORE[month])) return false;
    uint32_t februaries = year - (month < 2);
    *days = (int32_t)(365 * (year - 1) + februaries / 4 - februaries / 100 + februaries / 400 +
                      DAYS_BEFORE[month] + day) -
            DAYS_FROM_YEAR_1_TO_1970;
    return true;
}

#endif
