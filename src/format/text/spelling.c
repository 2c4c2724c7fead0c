/* spelling.c: see spelling.h. */
#include "format/text/spelling.h"

#include <strings.h>

#include "base/ascii.h"
#include "column/number.h"
#include "column/scalar.h"

#define NO_BREAK_SPACE "\xC2\xA0"
#define NARROW_NO_BREAK_SPACE "\xE2\x80\xAF"
#define THIN_SPACE "\xE2\x80\x89"
#define CURLY_APOSTROPHE "\xE2\x80\x99"
#define MINUS_SIGN "\xE2\x88\x92"

/* In either ASCII case. */
static bool take(calve_cursor *c, const char *text) {
    size_t size = strlen(text);
    if (calve_cursor_left(c) < size || strncasecmp((const char *)c->pos, text, size) != 0) return false;
    c->pos += size;
    return true;
}

static bool take_space(calve_cursor *c) {
    if (c->pos == c->end || *c->pos < 0x80) return calve_take_byte(c, ' ') || calve_take_byte(c, '\t');
    return take(c, NO_BREAK_SPACE) || take(c, NARROW_NO_BREAK_SPACE) || take(c, THIN_SPACE);
}

calve_bytes calve_text_trim(calve_bytes text) {
    calve_cursor c = calve_cursor_of(text);
    while (take_space(&c)) continue;
    for (;;) {
        if (c.end > c.pos && (c.end[-1] == ' ' || c.end[-1] == '\t'))
            c.end--;
        else if (c.end - c.pos >= 2 && memcmp(c.end - 2, NO_BREAK_SPACE, 2) == 0)
            c.end -= 2;
        else
            return (calve_bytes){c.pos, calve_cursor_left(&c)};
    }
}

bool calve_text_suggests_null(calve_bytes text) {
    static const char *const WORDS[] = {"null",  "(null)",  "na",      "n/a",   "n.a.", "<na>",
                                        "#n/a",  "none",    "nil",     "nat",   "\\N",  "-",
                                        "#ref!", "#value!", "#div/0!", "#name?"};
    for (size_t i = 0; i < CALVE_COUNT(WORDS); i++) {
        calve_cursor c = calve_cursor_of(text);
        if (take(&c, WORDS[i]) && c.pos == c.end) return true;
    }
    return false;
}

static int copy_digits(calve_figure *f, calve_cursor *c) {
    int count = 0;
    for (; calve_at_digit(c); count++) f->text[f->size++] = (char)*c->pos++;
    return count;
}

static bool copy_whole_part(calve_figure *f, calve_cursor *c, char other_mark) {
    const uint8_t *first = c->pos;
    f->whole = copy_digits(f, c);
    f->like_code = f->whole > 1 && *first == '0';
    if (!f->whole || f->whole > 3 || *first == '0') return true;
    while (calve_take_byte(c, other_mark) || calve_take_byte(c, '\'') || take_space(c) ||
           take(c, CURLY_APOSTROPHE)) {
        if (f->grouping && f->grouping != c->pos[-1]) return false;
        f->grouping = c->pos[-1];
        if (copy_digits(f, c) != 3) return false;
        f->whole += 3;
    }
    return true;
}

static int count_significant(const calve_figure *f) {
    int count = 0, zeros = 0;
    for (size_t i = 0; i < f->size; i++) {
        if (f->text[i] == '0') {
            zeros += count > 0;
        } else if (calve_is_digit((uint8_t)f->text[i])) {
            count += zeros + 1;
            zeros = 0;
        }
    }
    return count;
}

bool calve_figure_scan(calve_figure *out, calve_bytes text, unsigned mark) {
    if (text.size >= sizeof out->text) return false;
    memset(&out->size, 0, sizeof *out - offsetof(calve_figure, size));
    calve_cursor c = calve_cursor_of(text);
    bool plus = calve_take_byte(&c, '+'), point = mark == CALVE_DECIMAL_POINT;
    if (!plus && !calve_at_digit(&c) && (calve_take_byte(&c, '-') || take(&c, MINUS_SIGN)))
        out->text[out->size++] = '-';
    calve_bytes rest = {c.pos, calve_cursor_left(&c)};
    if (!calve_at_digit(&c) && (calve_text_is_word(rest, "nan") || calve_text_is_word(rest, "inf") ||
                                calve_text_is_word(rest, "infinity"))) {
        memcpy(out->text + out->size, rest.data, rest.size);
        out->size += rest.size;
        return out->is_word = true;
    }
    if (!copy_whole_part(out, &c, point ? ',' : '.')) return false;
    if (calve_take_byte(&c, point ? '.' : ',')) {
        out->text[out->size++] = '.';
        if (!(out->scale = copy_digits(out, &c))) return false;
    }
    if (!out->whole && !out->scale) return false;
    out->significant = count_significant(out);
    out->like_code |= plus && !out->scale;
    if (calve_take_byte(&c, 'e') || calve_take_byte(&c, 'E')) {
        out->has_exponent = true;
        out->text[out->size++] = 'e';
        if (calve_take_byte(&c, '-') || calve_take_byte(&c, '+'))
            out->text[out->size++] = (char)c.pos[-1];
        else
            out->like_code |= !out->scale;
        if (!copy_digits(out, &c)) return false;
    }
    return c.pos == c.end;
}

/* One of `names` or a start of it, of three letters or more. Returns its number from 1, or 0. */
static int take_name(calve_cursor *c, const char *const *names, int count) {
    size_t size = 0;
    while (size < calve_cursor_left(c) && (uint8_t)((c->pos[size] | 0x20) - 'a') < 26) size++;
    for (int i = 0; i < count && size >= 3; i++) {
        if (strncasecmp((const char *)c->pos, names[i], size) != 0) continue;
        c->pos += size;
        return i + 1;
    }
    return 0;
}

/* Returns its first byte, or 0 if there is none. */
static uint8_t take_separator(calve_cursor *c) {
    const uint8_t *first = c->pos;
    if (calve_take_byte(c, '-') || calve_take_byte(c, '/')) return *first;
    calve_take_byte(c, '.');
    calve_take_byte(c, ',');
    while (take_space(c)) continue;
    return c->pos > first ? *first : 0;
}

static bool take_date(calve_stamp *s, calve_cursor *c) {
    static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    if (!calve_at_digit(c) && take_name(c, WEEKDAYS, CALVE_COUNT(WEEKDAYS))) take_separator(c);
    uint8_t separators[3] = {0};
    bool padded = true;
    for (int i = 0; i < 3; i++) {
        if (i && !(separators[i] = take_separator(c))) return false;
        int digits = calve_take_digits(&s->parts[i], c, 5);
        padded &= digits != 1;
        if (digits == 4 && s->year_at < 0 && i != 1)
            s->year_at = i;
        else if (!digits && s->month_at < 0 && i < 2 &&
                 (s->parts[i] = take_name(c, MONTHS, CALVE_COUNT(MONTHS))))
            s->month_at = i;
        else if (digits != 1 && digits != 2)
            return false;
        else if (c->pos<c->end && * c->pos> 'Z')
            (void)(take(c, "st") || take(c, "nd") || take(c, "rd") || take(c, "th"));
    }
    if (s->month_at >= 0) return true;

    s->like_code =
        !padded && (s->year_at < 0 ? separators[1] != '/' : s->year_at == 0 && separators[1] == '.');
    return separators[1] == separators[2] && strchr("-/.", separators[1]);
}

static bool take_time(calve_stamp *s, calve_cursor *c) {
    int32_t hour, minute, second = 0, fraction = 0;
    int hour_digits = calve_take_digits(&hour, c, 2);
    if (!hour_digits || !calve_take_byte(c, ':') || calve_take_digits(&minute, c, 2) != 2) return false;
    s->like_code |= !s->has_date && hour_digits == 1 && c->pos == c->end;
    if (calve_take_byte(c, ':')) {
        if (calve_take_digits(&second, c, 2) != 2) return false;
        if (calve_take_byte(c, '.') || calve_take_byte(c, ',')) {
            int digits = calve_take_digits(&fraction, c, 9);
            if (!digits) return false;
            fraction *= (int32_t)calve_pow10(9 - digits);
        }
    }
    take_space(c);
    bool afternoon = c->pos < c->end && (*c->pos | 0x20) == 'p';
    if (c->pos < c->end && (take(c, "am") || take(c, "pm") || take(c, "a.m.") || take(c, "p.m."))) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + 12 * afternoon;
        take_space(c);
    }
    s->nanos = (hour * 3600 + minute * 60 + second) * INT64_C(1000000000) + fraction;
    return hour < 24 && minute < 60 && second < 60;
}

static bool take_offset(calve_stamp *s, calve_cursor *c) {
    if (take(c, "z") || ((take(c, "utc") || take(c, "gmt")) && c->pos == c->end)) return true;
    bool west = calve_take_byte(c, '-');
    int32_t parts[3] = {0};
    if ((!west && !calve_take_byte(c, '+')) || calve_take_digits(&parts[0], c, 2) != 2) return false;
    for (int i = 1; i < 3 && c->pos < c->end; i++) {
        calve_take_byte(c, ':');
        if (calve_take_digits(&parts[i], c, 2) != 2 || parts[i] > 59) return false;
    }
    s->offset = (parts[0] * 3600 + parts[1] * 60 + parts[2]) * (west ? -1 : 1);
    return parts[0] < 24;
}

bool calve_stamp_scan(calve_stamp *out, calve_bytes text) {
    *out = (calve_stamp){.month_at = -1, .year_at = -1};
    calve_cursor c = calve_cursor_of(text);
    if (text.size > 2 && (text.data[1] == ':' || text.data[2] == ':'))
        return (out->has_time = take_time(out, &c)) && c.pos == c.end;
    if (!(out->has_date = take_date(out, &c)) || c.pos == c.end) return out->has_date;
    calve_take_byte(&c, ',');
    if (!take_space(&c) && !calve_take_byte(&c, 'T') && !calve_take_byte(&c, 't')) return false;
    while (take_space(&c)) continue;
    if (!(out->has_time = take_time(out, &c))) return false;
    out->has_offset = c.pos < c.end;
    return (!out->has_offset || take_offset(out, &c)) && c.pos == c.end;
}

bool calve_stamp_days(int64_t *out, const calve_stamp *stamp, unsigned order) {
    const int32_t *p = stamp->parts;
    if (stamp->month_at == 0)
        order = CALVE_MONTH_FIRST;
    else if (stamp->year_at == 0)
        order = CALVE_YEAR_FIRST;
    else if (stamp->month_at == 1 && (stamp->year_at == 2 || order != CALVE_YEAR_FIRST))
        order = CALVE_DAY_FIRST;
    if (stamp->year_at >= 0 && (order == CALVE_YEAR_FIRST) != (stamp->year_at == 0)) return false;
    calve_date date = order == CALVE_YEAR_FIRST  ? (calve_date){p[0], p[1], p[2]}
                      : order == CALVE_DAY_FIRST ? (calve_date){p[2], p[1], p[0]}
                                                 : (calve_date){p[2], p[0], p[1]};
    if (stamp->year_at < 0) date.year += date.year < 69 ? 2000 : 1900;
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > calve_days_in_month(date.year, date.month))
        return false;
    *out = calve_days_of_date(date);
    return true;
}
