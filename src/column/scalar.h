/* scalar.h: the arithmetic of decimals and of the proleptic Gregorian calendar, and UTF-8. */
#ifndef CALVE_COLUMN_SCALAR_H
#define CALVE_COLUMN_SCALAR_H

#include "column/type.h"

calve_int128 calve_pow10(int exponent); /* 0 to 38 */
bool calve_decimal_fits(calve_int128 unscaled, int precision);
/* The size of the smallest fixed that holds every value of this precision. */
size_t calve_decimal_bytes(int precision);
/* Big-endian two's complement. Loading takes 1 to 16 bytes. */
size_t calve_decimal_minimal_bytes(calve_int128 unscaled);
void calve_decimal_store_be(uint8_t *to, size_t size, calve_int128 unscaled);
calve_int128 calve_decimal_load_be(const uint8_t *from, size_t size);

#define CALVE_MICROS_PER_SECOND INT64_C(1000000)
#define CALVE_MICROS_PER_HOUR INT64_C(3600000000)
#define CALVE_MICROS_PER_DAY INT64_C(86400000000)

/* `divisor` is positive. */
static inline int64_t calve_floor_div(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}
static inline int64_t calve_floor_mod(int64_t value, int64_t divisor) {
    return value % divisor + (value % divisor < 0 ? divisor : 0);
}

typedef struct calve_date {
    int32_t year, month, day;
} calve_date; /* months and days from 1 */
calve_date calve_date_of_days(int64_t days);
int64_t calve_days_of_date(calve_date date);
int calve_days_in_month(int32_t year, int32_t month);

bool calve_utf8_valid(calve_bytes text);
size_t calve_utf8_length(calve_bytes text);
calve_bytes calve_utf8_prefix(calve_bytes text, size_t code_points);
size_t calve_utf8_store(uint8_t to[4], uint32_t code_point); /* returns the size */
/* Reads one code point of non-empty text, and returns its size. A bad byte is U+FFFD, of size 1. */
size_t calve_utf8_load(uint32_t *code_point, calve_bytes text);

#endif
