/* scalar.c: decimals, the calendar and UTF-8. */
#include "column/scalar.h"

#include "base/cursor.h"

calve_int128 calve_pow10(int exponent) {
    static const uint64_t SMALL[20] = {
        1u,
        10u,
        100u,
        1000u,
        10000u,
        100000u,
        1000000u,
        10000000u,
        100000000u,
        1000000000u,
        10000000000u,
        100000000000u,
        1000000000000u,
        10000000000000u,
        100000000000000u,
        1000000000000000u,
        10000000000000000u,
        100000000000000000u,
        1000000000000000000u,
        10000000000000000000u,
    };
    assert(exponent >= 0 && exponent <= CALVE_MAX_PRECISION);
    return exponent < 20 ? SMALL[exponent] : (calve_int128)SMALL[19] * SMALL[exponent - 19];
}

bool calve_decimal_fits(calve_int128 unscaled, int precision) {
    calve_int128 limit = calve_pow10(precision);
    return unscaled < limit && unscaled > -limit;
}

size_t calve_decimal_bytes(int precision) {
    return calve_decimal_minimal_bytes(calve_pow10(precision) - 1);
}

size_t calve_decimal_minimal_bytes(calve_int128 unscaled) {
    calve_uint128 magnitude = (calve_uint128)(unscaled < 0 ? ~unscaled : unscaled);
    uint64_t high = (uint64_t)(magnitude >> 64);
    int bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)magnitude | 1);
    return (size_t)bits / 8 + 1;
}

void calve_decimal_store_be(uint8_t *to, size_t size, calve_int128 unscaled) {
    for (; size; unscaled >>= 8) to[--size] = (uint8_t)unscaled;
}

calve_int128 calve_decimal_load_be(const uint8_t *from, size_t size) {
    calve_uint128 bits = from[0] & 0x80 ? ~(calve_uint128)0 : 0;
    for (size_t i = 0; i < size; i++) bits = bits << 8 | from[i];
    return (calve_int128)bits;
}

/* The calendar repeats every 400 years. Years are counted from 1 March here, which puts the leap day last
 * and makes the lengths of the months follow one line: five months are 153 days. */
enum { DAYS_PER_CYCLE = 146097, DAYS_FROM_MARCH_0000_TO_1970 = 719468 };

calve_date calve_date_of_days(int64_t days) {
    int64_t quarter_days = 4 * (days + DAYS_FROM_MARCH_0000_TO_1970) + 3;
    int64_t century = calve_floor_div(quarter_days, DAYS_PER_CYCLE);
    uint32_t in_century = (uint32_t)(quarter_days - century * DAYS_PER_CYCLE) | 3;
    uint32_t in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153;
    return (calve_date){.year = (int32_t)(100 * century + in_century / 1461 + (month >= 10)),
                        .month = (int32_t)(month < 10 ? month + 3 : month - 9),
                        .day = (int32_t)(in_year - (153 * month + 2) / 5 + 1)};
}

int64_t calve_days_of_date(calve_date date) {
    int64_t year = (int64_t)date.year - (date.month < 3), month = (date.month + 9) % 12;
    int64_t leap_days = calve_floor_div(year, 4) - calve_floor_div(year, 100) + calve_floor_div(year, 400);
    return 365 * year + leap_days + (153 * month + 2) / 5 + date.day - 1 - DAYS_FROM_MARCH_0000_TO_1970;
}

int calve_days_in_month(int32_t year, int32_t month) {
    if (month == 2) return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
    return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

enum { REPLACEMENT = 0xFFFD };

static bool is_continuation(uint8_t byte) {
    return (byte & 0xC0) == 0x80;
}

size_t calve_utf8_load(uint32_t *code_point, calve_bytes text) {
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = text.data[0];
    *code_point = lead < 0x80 ? lead : REPLACEMENT;
    size_t size = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || size > text.size) return 1;
    uint32_t point = lead & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(text.data[i])) return 1;
        point = point << 6 | (text.data[i] & 0x3F);
    }
    if (point < LEAST[size] || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return 1;
    *code_point = point;
    return size;
}

bool calve_utf8_valid(calve_bytes text) {
    for (size_t i = 0; i < text.size;) {
        if (text.size - i >= 16 &&
            !((calve_load_le64(text.data + i) | calve_load_le64(text.data + i + 8)) & 0x8080808080808080u)) {
            i += 16;
        } else if (text.data[i] < 0x80) {
            i++;
        } else {
            uint32_t point;
            size_t size = calve_utf8_load(&point, (calve_bytes){text.data + i, text.size - i});
            if (size == 1) return false;
            i += size;
        }
    }
    return true;
}

size_t calve_utf8_length(calve_bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !is_continuation(text.data[i]);
    return count;
}

calve_bytes calve_utf8_prefix(calve_bytes text, size_t code_points) {
    if (code_points >= text.size) return text;
    size_t end = 0;
    while (end < text.size && (is_continuation(text.data[end]) || code_points-- > 0)) end++;
    return (calve_bytes){text.data, end};
}

size_t calve_utf8_store(uint8_t to[4], uint32_t code_point) {
    static const uint8_t LEAD[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6) to[i] = 0x80 | (code_point & 0x3F);
    to[0] = (uint8_t)(LEAD[size] | code_point);
    return size;
}
