/* moment.c: moves between the temporal types, and between them and text. */
#include "expr/moment.h"

#include "base/ascii.h"
#include "expr/decimal.h"

calve_moment calve_moment_of(const calve_type *type, int64_t value) {
    if (type->kind == CALVE_DATE) return (calve_moment){value * CALVE_SECONDS_PER_DAY};
    int64_t ticks = calve_is_nanos(type) ? CALVE_NANOS_PER_SECOND : CALVE_MICROS_PER_SECOND;
    return (calve_moment){calve_floor_div(value, ticks),
                          (int32_t)(calve_floor_mod(value, ticks) * (CALVE_NANOS_PER_SECOND / ticks)),
                          calve_is_instant(type)};
}

calve_moment calve_moment_wall_clock(calve_moment moment, const calve_zone *zone) {
    if (moment.instant) moment.seconds += calve_zone_offset(zone, moment.seconds);
    moment.instant = false;
    return moment;
}

bool calve_moment_store(calve_value *out, const calve_type *type, calve_moment moment,
                        const calve_zone *zone) {
    if (!calve_is_instant(type))
        moment = calve_moment_wall_clock(moment, zone);
    else if (!moment.instant)
        moment.seconds -= calve_zone_local_offset(zone, moment.seconds);
    if (type->kind == CALVE_DATE)
        return calve_exact_store(out, type, calve_floor_div(moment.seconds, CALVE_SECONDS_PER_DAY));
    calve_int128 seconds =
        type->kind == CALVE_TIME ? calve_floor_mod(moment.seconds, CALVE_SECONDS_PER_DAY) : moment.seconds;
    return calve_exact_store(out, type,
                             calve_is_nanos(type) ? seconds * CALVE_NANOS_PER_SECOND + moment.nanos
                                                  : seconds * CALVE_MICROS_PER_SECOND + moment.nanos / 1000);
}

typedef struct reading {
    calve_date date;
    int32_t hour, minute, second, nanos;
} reading;

static bool assemble(calve_moment *out, const reading *r) {
    if (r->date.month < 1 || r->date.month > 12 || r->date.day < 1 ||
        r->date.day > calve_days_in_month(r->date.year, r->date.month) || r->hour > 23 || r->minute > 59 ||
        r->second > 59)
        return false;
    int64_t midnight = calve_days_of_date(r->date) * CALVE_SECONDS_PER_DAY;
    *out = (calve_moment){midnight + r->hour * 3600 + r->minute * 60 + r->second, r->nanos};
    return true;
}

static bool take_fraction(int32_t *nanos, calve_cursor *c, int most) {
    const uint8_t *start = c->pos;
    bool any = calve_take_digits(nanos, c, most);
    *nanos *= (int32_t)calve_pow10(9 - (int)(c->pos - start));
    return any;
}

static bool take_time(reading *r, calve_cursor *c) {
    if (!calve_take_digits(&r->hour, c, 2)) return false;
    if (!calve_take_byte(c, ':')) return true;
    if (!calve_take_digits(&r->minute, c, 2)) return false;
    if (!calve_take_byte(c, ':')) return true;
    if (!calve_take_digits(&r->second, c, 2)) return false;
    if (!calve_take_byte(c, '.')) return true;
    take_fraction(&r->nanos, c, 9);
    while (calve_at_digit(c)) c->pos++;
    return true;
}

static bool take_date_and_time(reading *r, calve_cursor *c) {
    bool negative = calve_take_byte(c, '-');
    if (!negative) calve_take_byte(c, '+');
    if (calve_take_digits(&r->date.year, c, 7) < 4) return false;
    if (negative) r->date.year = -r->date.year;
    if (!calve_take_byte(c, '-')) return c->pos == c->end;
    if (!calve_take_digits(&r->date.month, c, 2)) return false;
    if (!calve_take_byte(c, '-')) return c->pos == c->end;
    if (!calve_take_digits(&r->date.day, c, 2)) return false;
    return c->pos == c->end || ((calve_take_byte(c, ' ') || calve_take_byte(c, 'T')) && take_time(r, c));
}

bool calve_moment_parse(calve_moment *out, const calve_type *type, calve_bytes text) {
    calve_cursor c = calve_cursor_of(text);
    reading r = {{1970, 1, 1}};
    bool time = type->kind == CALVE_TIME;
    if (!(time ? take_time(&r, &c) : take_date_and_time(&r, &c)) || !assemble(out, &r)) return false;
    if (c.pos == c.end) return true;
    int32_t offset;
    calve_take_byte(&c, ' ');
    if (time || !calve_zone_parse_offset(&offset, (calve_bytes){c.pos, calve_cursor_left(&c)})) return false;
    out->instant = calve_is_instant(type);
    if (out->instant) out->seconds -= offset;
    return true;
}

/* One run of a pattern's letter. `*known` is false if the run means something that is not handled. */
static bool take_field(bool *known, reading *r, calve_cursor *c, uint8_t letter, int run) {
    static const char letters[] = "MdHms";
    int32_t *const fields[] = {&r->date.month, &r->date.day, &r->hour, &r->minute, &r->second};
    const char *found = strchr(letters, letter);
    *known = found ? run <= 2 : letter == 'y' ? run == 4 : letter == 'S' && run <= 9;
    if (!*known) return false;
    if (found) return calve_take_digits(fields[found - letters], c, 2) >= run;
    return letter == 'y' ? calve_take_digits(&r->date.year, c, 4) >= 4 : take_fraction(&r->nanos, c, run);
}

calve_status calve_moment_parse_as(calve_moment *out, calve_bytes text, calve_bytes pattern,
                                   calve_error *err) {
    calve_cursor c = calve_cursor_of(text);
    reading r = {{1970, 1, 1}};
    bool matches = true, quoted = false, known = true;
    for (size_t i = 0, run; i < pattern.size; i += run) {
        uint8_t symbol = pattern.data[i];
        run = 1;
        if (symbol == '\'') {
            quoted = !quoted;
        } else if (!quoted && (((symbol | 0x20) >= 'a' && (symbol | 0x20) <= 'z') || symbol == '[')) {
            while (run < 10 && i + run < pattern.size && pattern.data[i + run] == symbol) run++;
            matches &= take_field(&known, &r, &c, symbol, (int)run);
        } else {
            matches &= c.pos < c.end && *c.pos++ == symbol;
        }
        if (!known)
            return calve_error_set(
                err, CALVE_UNSUPPORTED,
                "%.*s is not supported in a pattern, which may use yyyy, MM, dd, HH, mm, ss and S", (int)run,
                (const char *)pattern.data + i);
    }
    if (matches && c.pos == c.end && assemble(out, &r)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "the text is not a time in that pattern");
}

calve_status calve_moment_format(calve_buf *out, const calve_type *type, int64_t value,
                                 const calve_zone *zone, calve_error *err) {
    calve_moment wall = calve_moment_wall_clock(calve_moment_of(type, value), zone);
    if (type->kind != CALVE_TIME) {
        calve_date date = calve_date_of_days(calve_floor_div(wall.seconds, CALVE_SECONDS_PER_DAY));
        const char *sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
        CALVE_TRY(calve_buf_printf(out, err, "%s%04d-%02d-%02d", sign, abs(date.year), date.month, date.day));
        if (type->kind == CALVE_DATE) return CALVE_OK;
        CALVE_TRY(calve_buf_append_text(out, " ", err));
    }
    int second = (int)calve_floor_mod(wall.seconds, CALVE_SECONDS_PER_DAY);
    CALVE_TRY(calve_buf_printf(out, err, "%02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60));
    if (!wall.nanos) return CALVE_OK;
    CALVE_TRY(calve_buf_printf(out, err, ".%09d", wall.nanos));
    while (out->data[out->size - 1] == '0') out->size--;
    return CALVE_OK;
}
