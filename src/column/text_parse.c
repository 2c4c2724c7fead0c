/* text_parse.c: text to primitive values. What cannot be held exactly is refused. */
#include "base/ascii.h"
#include "column/number.h"
#include "column/scalar.h"
#include "column/text.h"

static const int64_t NANOS_PER_SECOND = 1000 * CALVE_MICROS_PER_SECOND;

static bool take_date(int64_t *days, calve_cursor *c) {
    calve_date date;
    bool negative = !calve_take_byte(c, '+') && calve_take_byte(c, '-');
    if (calve_take_digits(&date.year, c, 7) < 4 || !calve_take_byte(c, '-') ||
        !calve_take_digits(&date.month, c, 2) || !calve_take_byte(c, '-') ||
        !calve_take_digits(&date.day, c, 2))
        return false;
    if (negative) date.year = -date.year;
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > calve_days_in_month(date.year, date.month))
        return false;
    *days = calve_days_of_date(date);
    return true;
}

static bool take_time(int64_t *nanos, calve_cursor *c) {
    int32_t hour, minute, second = 0, fraction = 0;
    if (!calve_take_digits(&hour, c, 2) || !calve_take_byte(c, ':') || calve_take_digits(&minute, c, 2) != 2)
        return false;
    if (calve_take_byte(c, ':')) {
        if (calve_take_digits(&second, c, 2) != 2) return false;
        if (calve_take_byte(c, '.')) {
            int digits = calve_take_digits(&fraction, c, 9);
            if (!digits) return false;
            for (; digits < 9; digits++) fraction *= 10;
            while (calve_take_byte(c, '0')) continue;
        }
    }
    *nanos = (hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + fraction;
    return hour < 24 && minute < 60 && second < 60;
}

static bool take_offset(int64_t *nanos, calve_cursor *c) {
    *nanos = 0;
    calve_take_byte(c, ' ');
    if (calve_text_is_word((calve_bytes){c->pos, calve_cursor_left(c)}, "utc")) {
        c->pos = c->end;
        return true;
    }
    if (calve_take_byte(c, 'Z') || calve_take_byte(c, 'z')) return true;
    bool negative = calve_take_byte(c, '-');
    int32_t parts[3] = {0};
    if ((!negative && !calve_take_byte(c, '+')) || calve_take_digits(&parts[0], c, 2) != 2) return false;
    for (int i = 1; i < 3 && c->pos < c->end; i++) {
        calve_take_byte(c, ':');
        if (calve_take_digits(&parts[i], c, 2) != 2 || parts[i] > 59) return false;
    }
    *nanos = (parts[0] * 3600 + parts[1] * 60 + parts[2]) * (negative ? -NANOS_PER_SECOND : NANOS_PER_SECOND);
    return parts[0] < 24;
}

static bool scan_temporal(int64_t *out, calve_kind kind, calve_bytes text) {
    calve_cursor c = calve_cursor_of(text);
    int64_t days = 0, nanos = 0, offset = 0;
    if (!(kind == CALVE_TIME ? take_time(&nanos, &c) : take_date(&days, &c))) return false;
    if (kind >= CALVE_TIMESTAMP &&
        (calve_take_byte(&c, 'T') || calve_take_byte(&c, 't') || calve_take_byte(&c, ' ')) &&
        !take_time(&nanos, &c))
        return false;
    bool instant = kind == CALVE_TIMESTAMPTZ || kind == CALVE_TIMESTAMPTZ_NS;
    if ((instant && c.pos < c.end && !take_offset(&offset, &c)) || c.pos < c.end) return false;
    if (kind == CALVE_DATE) return (*out = days) == (int32_t)days;
    int64_t unit = kind >= CALVE_TIMESTAMP_NS ? 1 : 1000;
    calve_int128 ticks = (calve_int128)days * (1000 * CALVE_MICROS_PER_DAY / unit) + (nanos - offset) / unit;
    return nanos % unit == 0 && (*out = (int64_t)ticks) == ticks;
}

static int hex_digit(uint8_t c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* `to` has room for half of the text. */
static bool scan_hex(calve_bytes *out, uint8_t *to, const calve_type *type, calve_bytes text) {
    size_t size = 0;
    for (calve_cursor c = calve_cursor_of(text); c.pos < c.end; size++) {
        bool dash = type->kind == CALVE_UUID && text.size != 32 &&
                    (size == 4 || size == 6 || size == 8 || size == 10);
        uint8_t pair[2];
        if ((dash && !calve_take_byte(&c, '-')) || !calve_cursor_read(pair, &c, 2)) return false;
        int high = hex_digit(pair[0]), low = hex_digit(pair[1]);
        if (high < 0 || low < 0) return false;
        to[size] = (uint8_t)(high << 4 | low);
    }
    *out = (calve_bytes){to, size};
    return calve_type_has_bytes(type) || size == calve_type_width(type);
}

static bool scan_scalar(calve_value *out, const calve_type *type, calve_bytes text) {
    switch (type->kind) {
    case CALVE_BOOLEAN:
        return (out->integer = calve_text_is_word(text, "true")) || calve_text_is_word(text, "false");
    case CALVE_INT: return calve_scan_integer(&out->integer, text) && out->integer == (int32_t)out->integer;
    case CALVE_LONG: return calve_scan_integer(&out->integer, text);
    case CALVE_FLOAT:
    case CALVE_DOUBLE: return calve_scan_real(&out->real, text, type->kind == CALVE_FLOAT);
    case CALVE_DECIMAL: return calve_scan_decimal(&out->decimal, text, type->precision, type->scale);
    case CALVE_STRING: out->bytes = text; return calve_utf8_valid(text);
    default:
        return type->kind >= CALVE_DATE && type->kind <= CALVE_TIMESTAMPTZ_NS &&
               scan_temporal(&out->integer, type->kind, text);
    }
}

calve_status calve_value_parse(calve_value *out, calve_arena *arena, const calve_type *type, calve_bytes text,
                               calve_error *err) {
    enum { LONGEST_SHOWN = 80 };
    *out = (calve_value){0};
    if (calve_type_value_is_bytes(type) && type->kind != CALVE_STRING) {
        uint8_t *bytes = CALVE_ARENA_NEW(arena, uint8_t, text.size / 2);
        CALVE_TRY(calve_allocated(bytes, err));
        out->valid = scan_hex(&out->bytes, bytes, type, text);
    } else {
        out->valid = scan_scalar(out, type, text);
    }
    if (out->valid) return CALVE_OK;
    *out = (calve_value){0};
    calve_bytes shown = calve_utf8_prefix(text, LONGEST_SHOWN);
    if (!calve_utf8_valid(text))
        return calve_error_set(err, CALVE_INVALID, "text that is not UTF-8 is not a valid %s",
                               CALVE_TYPE_NAME(type));
    return calve_error_set(err, CALVE_INVALID, "'%.*s%s' is not a valid %s", CALVE_BYTES_ARG(shown),
                           shown.size < text.size ? "..." : "", CALVE_TYPE_NAME(type));
}
