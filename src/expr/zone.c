/* zone.c: fixed offsets, and the system's zone files (RFC 8536). The process's own TZ is never consulted. */
#include "expr/zone.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/ascii.h"
#include "column/scalar.h"

enum { HOUR = 3600, DAY = 86400, LARGEST_FILE = 1 << 20 };

/* The `week`th such weekday of a month, 5 being the last, at `time` on the clock that was running. */
typedef struct yearly_change {
    int32_t month, week, weekday, time;
} yearly_change;

struct calve_zone {
    size_t count;
    const int64_t *changes;
    const int32_t *offsets; /* offsets[i] holds until changes[i] */
    /* After the last change: */
    int32_t standard, summer;
    bool seasonal;
    yearly_change start, end;
};

/* A sign, hours, and perhaps minutes and seconds. */
static bool take_duration(int32_t *out, calve_cursor *c, int hour_digits) {
    int32_t hours, minutes = 0, seconds = 0;
    bool negative = !calve_take_byte(c, '+') && calve_take_byte(c, '-');
    if (!calve_take_digits(&hours, c, hour_digits)) return false;
    bool colon = calve_take_byte(c, ':');
    if (!calve_take_digits(&minutes, c, 2) && colon) return false;
    if (calve_take_byte(c, ':') && !calve_take_digits(&seconds, c, 2)) return false;
    *out = (negative ? -1 : 1) * (hours * HOUR + minutes * 60 + seconds);
    return minutes < 60 && seconds < 60;
}

bool calve_zone_parse_offset(int32_t *out, calve_bytes text) {
    calve_cursor c = calve_cursor_of(text);
    const char *start = (const char *)c.pos;
    *out = 0;
    if (text.size >= 3 && (strncasecmp(start, "UTC", 3) == 0 || strncasecmp(start, "GMT", 3) == 0))
        c.pos += 3;
    if (c.pos == c.end) return text.size > 0;
    if (text.size == 1) return *c.pos == 'Z';
    return (*c.pos == '+' || *c.pos == '-') && take_duration(out, &c, 2) && c.pos == c.end &&
           abs(*out) <= 18 * HOUR;
}

static bool take_abbreviation(calve_cursor *c) {
    const uint8_t *start = c->pos;
    if (calve_take_byte(c, '<')) {
        while (c->pos < c->end && *c->pos != '>') c->pos++;
        return calve_take_byte(c, '>');
    }
    while (c->pos < c->end && (*c->pos | 0x20) >= 'a' && (*c->pos | 0x20) <= 'z') c->pos++;
    return c->pos > start;
}

static bool take_change(yearly_change *out, calve_cursor *c) {
    out->time = 2 * HOUR;
    return calve_take_byte(c, ',') && calve_take_byte(c, 'M') && calve_take_digits(&out->month, c, 2) &&
           calve_take_byte(c, '.') && calve_take_digits(&out->week, c, 1) && calve_take_byte(c, '.') &&
           calve_take_digits(&out->weekday, c, 1) &&
           (!calve_take_byte(c, '/') || take_duration(&out->time, c, 3)) && out->month >= 1 &&
           out->month <= 12 && out->week >= 1 && out->week <= 5 && out->weekday <= 6;
}

/* The footer, such as "CET-1CEST,M3.5.0,M10.5.0/3". Its offsets count westward. */
static bool take_rule(calve_zone *zone, calve_cursor *c) {
    int32_t west;
    if (!calve_take_byte(c, '\n')) return false;
    if (calve_take_byte(c, '\n')) return true;
    if (!take_abbreviation(c) || !take_duration(&west, c, 2)) return false;
    zone->standard = -west;
    if (calve_take_byte(c, '\n')) return true;
    if (!take_abbreviation(c)) return false;
    zone->seasonal = true;
    zone->summer = take_duration(&west, c, 2) ? -west : zone->standard + HOUR;
    return take_change(&zone->start, c) && take_change(&zone->end, c) && calve_take_byte(c, '\n');
}

typedef struct block {
    calve_bytes times, indexes, types;
} block;

static bool take_block(block *out, calve_cursor *c, uint64_t time_size) {
    calve_bytes head, rest;
    if (!calve_cursor_take(&head, c, 44) || memcmp(head.data, "TZif", 4) != 0 || head.data[4] < '2')
        return false;
    uint64_t flags = (uint64_t)calve_load_be32(head.data + 20) + calve_load_be32(head.data + 24);
    uint64_t leaps = calve_load_be32(head.data + 28), times = calve_load_be32(head.data + 32);
    uint64_t types = calve_load_be32(head.data + 36), letters = calve_load_be32(head.data + 40);
    return types && !leaps && calve_cursor_take(&out->times, c, times * time_size) &&
           calve_cursor_take(&out->indexes, c, times) && calve_cursor_take(&out->types, c, types * 6) &&
           calve_cursor_take(&rest, c, letters + flags);
}

static calve_status parse_file(calve_zone *zone, calve_arena *arena, calve_bytes bytes, calve_error *err) {
    calve_cursor c = calve_cursor_of(bytes);
    block data;
    if (!take_block(&data, &c, 4) || !take_block(&data, &c, 8))
        return calve_error_set(err, CALVE_INVALID, "it is not a zone file of version 2 or later");
    zone->count = data.indexes.size;
    int64_t *changes = CALVE_ARENA_NEW(arena, int64_t, zone->count);
    int32_t *offsets = CALVE_ARENA_NEW(arena, int32_t, zone->count + 1);
    CALVE_TRY(calve_allocated(zone->changes = changes, err));
    CALVE_TRY(calve_allocated(zone->offsets = offsets, err));
    for (size_t i = 0; i <= zone->count; i++) {
        size_t at = i ? data.indexes.data[i - 1] * (size_t)6 : 0;
        if (at >= data.types.size) return calve_error_set(err, CALVE_INVALID, "a change names no offset");
        offsets[i] = (int32_t)calve_load_be32(data.types.data + at);
        if (i < zone->count) changes[i] = (int64_t)calve_load_be64(data.times.data + i * 8);
    }
    zone->standard = offsets[zone->count];
    return take_rule(zone, &c) ? CALVE_OK
                               : calve_error_set(err, CALVE_INVALID, "its closing rule cannot be read");
}

static calve_status load_file(calve_zone *zone, calve_arena *arena, const char *name, calve_error *err) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-/";
    const char *folder = getenv("TZDIR");
    const char *path =
        calve_arena_printf(arena, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    CALVE_TRY(calve_allocated(path, err));
    FILE *file = *name && !name[strspn(name, allowed)] ? fopen(path, "rbe") : NULL;
    if (!file)
        return calve_error_set(
            err, CALVE_INVALID,
            "unknown time zone '%s'; give UTC, an offset such as +05:30, or a name from the "
            "system's tzdata such as Europe/Paris",
            name);
    calve_buf bytes = {0};
    calve_status st = calve_buf_reserve(&bytes, LARGEST_FILE, err);
    if (st == CALVE_OK) {
        bytes.size = fread(bytes.data, 1, LARGEST_FILE, file);
        st = parse_file(zone, arena, calve_buf_view(&bytes), err);
    }
    fclose(file);
    calve_buf_free(&bytes);
    return calve_error_wrap(err, st, "time zone '%s': %s", name, path);
}

calve_status calve_zone_load(const calve_zone **out, calve_arena *arena, const char *name, calve_error *err) {
    *out = NULL;
    calve_zone *zone = CALVE_ARENA_NEW(arena, calve_zone, 1);
    CALVE_TRY(calve_allocated(zone, err));
    if (!calve_zone_parse_offset(&zone->standard, calve_bytes_of(name)))
        CALVE_TRY(load_file(zone, arena, name, err));
    if (zone->count || zone->seasonal || zone->standard) *out = zone;
    return CALVE_OK;
}

/* As a reading of the clock that was running. */
static int64_t change_in(const yearly_change *change, int32_t year) {
    int64_t first = calve_days_of_date((calve_date){year, change->month, 1});
    int64_t day =
        calve_floor_mod(change->weekday - (first + 4), 7) + 7 * (change->week - 1); /* 0 was a Thursday */
    if (day >= calve_days_in_month(year, change->month)) day -= 7;
    return (first + day) * DAY + change->time;
}

int32_t calve_zone_offset(const calve_zone *zone, int64_t instant) {
    if (!zone) return 0;
    size_t low = 0, high = zone->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (zone->changes[middle] <= instant)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < zone->count) return zone->offsets[low];
    if (!zone->seasonal) return zone->standard;
    int32_t year = calve_date_of_days(calve_floor_div(instant + zone->standard, DAY)).year;
    int64_t start = change_in(&zone->start, year) - zone->standard,
            end = change_in(&zone->end, year) - zone->summer;
    bool summer = start < end ? instant >= start && instant < end : instant >= start || instant < end;
    return summer ? zone->summer : zone->standard;
}

int32_t calve_zone_local_offset(const calve_zone *zone, int64_t wall_clock) {
    int32_t before = calve_zone_offset(zone, wall_clock - DAY);
    int32_t then = calve_zone_offset(zone, wall_clock - before);
    return then == before || calve_zone_offset(zone, wall_clock - then) != then ? before : then;
}
