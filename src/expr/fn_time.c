/* fn_time.c: functions on dates and timestamps. An instant is read on the session zone's wall clock. */
#include <strings.h>

#include "expr/coerce.h"
#include "expr/convert.h"
#include "expr/decimal.h"
#include "expr/function.h"
#include "expr/moment.h"

#define DAY_SECONDS CALVE_SECONDS_PER_DAY

typedef enum unit {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    MILLISECOND,
    MICROSECOND,
    WEEKDAY
} unit;

static calve_moment first_moment(const calve_row_call *call) {
    return calve_moment_of(call->expr->args[0]->type, call->args[0].integer);
}

static calve_status store_moment(calve_value *out, const calve_row_call *call, calve_moment moment,
                                 calve_error *err) {
    const calve_type *type = call->expr->type;
    return calve_moment_store(out, type, moment, call->routine->zone) ? CALVE_OK
                                                                      : calve_expr_overflow(type, err);
}

static calve_status store_number(calve_value *out, const calve_row_call *call, calve_int128 number,
                                 calve_error *err) {
    return calve_exact_store(out, call->expr->type, number) ? CALVE_OK
                                                            : calve_expr_overflow(call->expr->type, err);
}

/* Sets the wall clock of a moment. Where that reading comes twice, an instant keeps the offset that it had.
 */
static calve_moment with_clock(calve_moment moment, int64_t wall_clock, const calve_zone *zone) {
    int32_t offset = moment.instant ? calve_zone_offset(zone, moment.seconds) : 0;
    if (moment.instant && calve_zone_offset(zone, wall_clock - offset) != offset)
        offset = calve_zone_local_offset(zone, wall_clock);
    moment.seconds = wall_clock - offset;
    return moment;
}

static calve_status build_now(const calve_expr **out, const calve_call *call, calve_error *err) {
    calve_value now = calve_value_integer(call->b->now_micros);
    CALVE_TRY(calve_expr_literal(out, call->b, calve_type_of(CALVE_TIMESTAMPTZ), &now, err));
    return calve_coerce(out, call->b, calve_type_of(call->function->result), err);
}

static calve_status part_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    int64_t seconds = calve_moment_wall_clock(first_moment(call), call->routine->zone).seconds;
    int64_t days = calve_floor_div(seconds, DAY_SECONDS), clock = calve_floor_mod(seconds, DAY_SECONDS);
    switch ((unit)call->routine->variant) {
    case YEAR: return store_number(out, call, calve_date_of_days(days).year, err);
    case QUARTER: return store_number(out, call, (calve_date_of_days(days).month + 2) / 3, err);
    case MONTH: return store_number(out, call, calve_date_of_days(days).month, err);
    case DAY: return store_number(out, call, calve_date_of_days(days).day, err);
    case WEEKDAY: return store_number(out, call, calve_floor_mod(days + 4, 7) + 1, err); /* Sunday is 1 */
    case HOUR: return store_number(out, call, clock / 3600, err);
    case MINUTE: return store_number(out, call, clock / 60 % 60, err);
    default: return store_number(out, call, clock % 60, err);
    }
}

static calve_status build_clock_part(const calve_expr **out, const calve_call *call, calve_error *err) {
    if (call->args[0]->type->kind != CALVE_TIME)
        CALVE_TRY(calve_coerce_argument(&call->args[0], call->b, 't', call->function->name, err));
    return calve_call_node(out, call, calve_type_of(CALVE_INT), NULL, err);
}

/* The variant is the sign of the second argument. */
static calve_status days_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    return store_number(out, call, call->args[0].integer + call->routine->variant * call->args[1].integer,
                        err);
}

/* Months and days move the wall clock, and the end of a month stops them; microseconds move the instant. */
static calve_status interval_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_zone *zone = call->routine->zone;
    int64_t months = call->args[1].integer, days = call->count > 2 ? call->args[2].integer : 0;
    int64_t micros = call->count > 3 ? call->args[3].integer : 0;
    calve_moment moment = first_moment(call);
    int64_t wall = calve_moment_wall_clock(moment, zone).seconds;
    calve_date date = calve_date_of_days(calve_floor_div(wall, DAY_SECONDS));
    months += (int64_t)date.year * 12 + date.month - 1;
    date.year = (int32_t)calve_floor_div(months, 12);
    date.month = (int32_t)calve_floor_mod(months, 12) + 1;
    date.day = CALVE_MIN(date.day, calve_days_in_month(date.year, date.month));
    moment = with_clock(
        moment, (calve_days_of_date(date) + days) * DAY_SECONDS + calve_floor_mod(wall, DAY_SECONDS), zone);
    int64_t nanos = moment.nanos + calve_floor_mod(micros, CALVE_MICROS_PER_SECOND) * 1000;
    moment.seconds += calve_floor_div(micros, CALVE_MICROS_PER_SECOND) + nanos / CALVE_NANOS_PER_SECOND;
    moment.nanos = (int32_t)(nanos % CALVE_NANOS_PER_SECOND);
    return store_moment(out, call, moment, err);
}

static calve_status build_interval(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_expr *micros = call->args[3];
    bool whole_days = micros->op == CALVE_OP_LITERAL && (!micros->value.valid || micros->value.integer == 0);
    if (call->args[0]->type->kind != CALVE_DATE || !whole_days)
        CALVE_TRY(calve_coerce_argument(&call->args[0], call->b, 't', "adding an INTERVAL", err));
    return calve_call_node(out, call, call->args[0]->type, NULL, err);
}

static calve_status find_unit(unit *out, calve_bytes name, calve_error *err) {
    static const struct {
        const char *name;
        unit unit;
    } names[] = {{"year", YEAR},
                 {"yyyy", YEAR},
                 {"yy", YEAR},
                 {"quarter", QUARTER},
                 {"month", MONTH},
                 {"mon", MONTH},
                 {"mm", MONTH},
                 {"week", WEEK},
                 {"day", DAY},
                 {"dd", DAY},
                 {"hour", HOUR},
                 {"minute", MINUTE},
                 {"second", SECOND},
                 {"millisecond", MILLISECOND},
                 {"microsecond", MICROSECOND}};
    for (size_t i = 0; i < CALVE_COUNT(names); i++) {
        *out = names[i].unit;
        if (strlen(names[i].name) == name.size &&
            strncasecmp(names[i].name, (const char *)name.data, name.size) == 0)
            return CALVE_OK;
    }
    return calve_error_set(
        err, CALVE_INVALID,
        "the unit must be year, quarter, month, week, day, hour, minute, second, millisecond or microsecond");
}

static int64_t start_of(unit size, int64_t seconds) {
    static const int64_t lengths[] = {[DAY] = DAY_SECONDS, [HOUR] = 3600, [MINUTE] = 60};
    if (size >= SECOND) return seconds;
    if (size >= DAY) return seconds - calve_floor_mod(seconds, lengths[size]);
    int64_t days = calve_floor_div(seconds, DAY_SECONDS);
    if (size == WEEK) return (days - calve_floor_mod(days + 3, 7)) * DAY_SECONDS; /* from Monday */
    calve_date date = calve_date_of_days(days);
    date.month -= (date.month - 1) % (size == YEAR ? 12 : size == QUARTER ? 3 : 1);
    date.day = 1;
    return calve_days_of_date(date) * DAY_SECONDS;
}

static calve_status date_trunc_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_zone *zone = call->routine->zone;
    unit size;
    CALVE_TRY(find_unit(&size, call->args[0].bytes, err));
    calve_moment moment = calve_moment_of(call->expr->type, call->args[1].integer);
    moment = with_clock(moment, start_of(size, calve_moment_wall_clock(moment, zone).seconds), zone);
    moment.nanos -= moment.nanos % (size == MICROSECOND ? 1000 : size == MILLISECOND ? 1000000 : 1000000000);
    return store_moment(out, call, moment, err);
}

static calve_status build_date_trunc(const calve_expr **out, const calve_call *call, calve_error *err) {
    return calve_call_node(out, call, call->args[1]->type, NULL, err);
}

static calve_status parse_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_moment moment;
    CALVE_TRY(calve_moment_parse_as(&moment, call->args[0].bytes, call->args[1].bytes, err));
    return store_moment(out, call, moment, err);
}

/* A cast, unless it is a string with a pattern. */
static calve_status build_parse(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type = calve_type_of(call->function->result);
    if (call->count == 1 || calve_is_dated(call->args[0]->type))
        return calve_expr_cast(out, call->b, call->args[0], type, CALVE_CAST_EXPLICIT, NULL, err);
    CALVE_TRY(calve_coerce_argument(&call->args[0], call->b, 's', call->function->name, err));
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status make_date_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_date date = {(int32_t)call->args[0].integer, (int32_t)call->args[1].integer,
                       (int32_t)call->args[2].integer};
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > calve_days_in_month(date.year, date.month))
        return calve_error_set(err, CALVE_INVALID, "there is no such date");
    if (date.year < -6000000 || date.year > 6000000) return calve_expr_overflow(call->expr->type, err);
    return store_number(out, call, calve_days_of_date(date), err);
}

static calve_status build_unix_timestamp(const calve_expr **out, const calve_call *call, calve_error *err) {
    if (call->count)
        CALVE_TRY(calve_coerce_argument(&call->args[0], call->b,
                                        call->args[0]->type->kind == CALVE_STRING ? 's' : 't',
                                        "unix_timestamp", err));
    CALVE_TRY(
        calve_expr_call(out, call->b, call->count ? "to_timestamp" : "now", call->args, call->count, err));
    return calve_coerce(out, call->b, calve_type_of(CALVE_LONG), err);
}

/* The variant is the microseconds in one unit. */
static calve_status epoch_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    return store_number(out, call, (calve_int128)call->args[0].integer * call->routine->variant, err);
}

static calve_status build_epoch(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *given = call->args[0]->type;
    bool fraction = calve_is_numeric(given) && !calve_is_integral(given);
    if (fraction && call->function->variant != CALVE_MICROS_PER_SECOND)
        return calve_error_set(err, CALVE_INVALID, "%s needs an integer, not %s", call->function->name,
                               CALVE_TYPE_NAME(given));
    if (fraction)
        return calve_expr_cast(out, call->b, call->args[0], calve_type_of(CALVE_TIMESTAMPTZ),
                               CALVE_CAST_EXPLICIT, NULL, err);
    CALVE_TRY(calve_coerce_argument(&call->args[0], call->b, 'l', call->function->name, err));
    return calve_call_node(out, call, calve_type_of(CALVE_TIMESTAMPTZ), NULL, err);
}

const calve_function calve_time_functions[] = {
    {"current_date", "", CALVE_DATE, .build = build_now},
    {"current_timestamp", "", CALVE_TIMESTAMPTZ, .build = build_now},
    {"now", "", CALVE_TIMESTAMPTZ, .build = build_now},
    {"year", "d", CALVE_INT, part_row, 0, YEAR},
    {"quarter", "d", CALVE_INT, part_row, 0, QUARTER},
    {"month", "d", CALVE_INT, part_row, 0, MONTH},
    {"day", "d", CALVE_INT, part_row, 0, DAY},
    {"dayofmonth", "d", CALVE_INT, part_row, 0, DAY},
    {"dayofweek", "d", CALVE_INT, part_row, 0, WEEKDAY},
    {"hour", ".", CALVE_INT, part_row, 0, HOUR, build_clock_part},
    {"minute", ".", CALVE_INT, part_row, 0, MINUTE, build_clock_part},
    {"second", ".", CALVE_INT, part_row, 0, SECOND, build_clock_part},
    {"date_add", "di", CALVE_DATE, days_row, CALVE_FALLIBLE, 1},
    {"date_sub", "di", CALVE_DATE, days_row, CALVE_FALLIBLE, -1},
    {"datediff", "dd", CALVE_INT, days_row, CALVE_FALLIBLE, -1},
    {"add_months", "di", CALVE_DATE, interval_row, CALVE_FALLIBLE},
    {"add_interval", ".iil", CALVE_UNKNOWN, interval_row, CALVE_FALLIBLE, 0, build_interval},
    {"date_trunc", "st", CALVE_UNKNOWN, date_trunc_row, CALVE_FALLIBLE, 0, build_date_trunc},
    {"date", ".", CALVE_DATE, .build = build_parse},
    {"to_date", ".|s", CALVE_DATE, parse_row, CALVE_FALLIBLE, 0, build_parse},
    {"to_timestamp", ".|s", CALVE_TIMESTAMPTZ, parse_row, CALVE_FALLIBLE, 0, build_parse},
    {"to_timestamp_ntz", ".|s", CALVE_TIMESTAMP, parse_row, CALVE_FALLIBLE, 0, build_parse},
    {"make_date", "iii", CALVE_DATE, make_date_row, CALVE_FALLIBLE},
    {"unix_timestamp", "|.s", .build = build_unix_timestamp},
    {"timestamp_seconds", ".", CALVE_TIMESTAMPTZ, epoch_row, CALVE_FALLIBLE, 1000000, build_epoch},
    {"timestamp_millis", ".", CALVE_TIMESTAMPTZ, epoch_row, CALVE_FALLIBLE, 1000, build_epoch},
    {"timestamp_micros", ".", CALVE_TIMESTAMPTZ, epoch_row, CALVE_FALLIBLE, 1, build_epoch},
    {0},
};
