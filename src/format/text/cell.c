/* cell.c: see cell.h. Every ambiguous number and date is refused here. */
#include "format/text/cell.h"

#include "column/number.h"
#include "column/text.h"
#include "expr/moment.h"

enum { LONGEST_SHOWN = 80 };

#define SHOWN(text) CALVE_BYTES_ARG(calve_utf8_prefix(text, LONGEST_SHOWN))

static calve_status refuse(calve_bytes text, const calve_type *type, const char *reason, calve_error *err) {
    calve_error_set(err, CALVE_INVALID, "'%.*s' is not a valid %s%s", SHOWN(text), CALVE_TYPE_NAME(type),
                    reason);
    if (calve_text_suggests_null(text))
        calve_error_append(err, "; pass --null '%.*s' if it means NULL, or --types COLUMN=string to keep it",
                           SHOWN(text));
    return CALVE_INVALID;
}

static calve_status scan_figure(calve_figure *out, const calve_type *type, calve_bytes text, unsigned marks,
                                calve_error *err) {
    calve_figure other;
    unsigned first = marks == CALVE_DECIMAL_COMMA ? marks : CALVE_DECIMAL_POINT;
    unsigned second = first ^ (CALVE_DECIMAL_POINT | CALVE_DECIMAL_COMMA);
    bool is_number = calve_figure_scan(out, text, first);
    if (is_number && marks == first) return CALVE_OK;
    bool is_other = calve_figure_scan(&other, text, second);
    if (!is_number && !is_other) return refuse(text, type, "", err);
    if (marks == first)
        return calve_error_set(
            err, CALVE_INVALID,
            "'%.*s' is not a number with a decimal %s; --decimal sets the mark for the file", SHOWN(text),
            first == CALVE_DECIMAL_POINT ? "point" : "comma");
    if (is_number && is_other && !calve_bytes_equal(calve_figure_text(out), calve_figure_text(&other)))
        return calve_error_set(
            err, CALVE_INVALID,
            "'%.*s' is ambiguous: it is %.*s with --decimal point, and %.*s with --decimal comma",
            SHOWN(text), SHOWN(calve_figure_text(out)), SHOWN(calve_figure_text(&other)));
    if (!marks && (!is_number || out->grouping))
        return calve_error_set(
            err, CALVE_INVALID,
            "'%.*s' is ambiguous: pass --decimal %s if it is a number, or --types COLUMN=string if "
            "it is text",
            SHOWN(text), is_number ? "point" : "comma");
    if (!is_number) *out = other;
    return CALVE_OK;
}

static calve_status parse_number(calve_value *out, const calve_type *type, calve_bytes text, unsigned marks,
                                 calve_error *err) {
    enum { DIGITS_OF_A_LONG = 19, DIGITS_IN_A_DOUBLE = 15 };
    calve_figure figure;
    CALVE_TRY(scan_figure(&figure, type, text, marks, err));
    calve_bytes plain = calve_figure_text(&figure);
    if (calve_type_is_floating(type))
        return calve_scan_real(&out->real, plain, type->kind == CALVE_FLOAT)
                   ? CALVE_OK
                   : refuse(text, type, ": it is out of range", err);
    bool is_decimal = type->kind == CALVE_DECIMAL;
    calve_int128 exact;
    if (!calve_scan_decimal(&exact, plain, is_decimal ? type->precision : DIGITS_OF_A_LONG,
                            is_decimal ? type->scale : 0) ||
        (!is_decimal && exact != (type->kind == CALVE_INT ? (int32_t)exact : (int64_t)exact)))
        return refuse(text, type, figure.is_word ? "" : ": it does not fit without rounding", err);
    /* Spreadsheets save the id 1234567890123 as 1.23457E+12, and data frames round long ids that they end in
     * .0. */
    if ((!is_decimal || !type->scale) &&
        (figure.has_exponent || (figure.scale && figure.whole > DIGITS_IN_A_DOUBLE)))
        return refuse(text, type, ": it was saved as a floating-point number, which may have lost digits",
                      err);
    if (is_decimal)
        out->decimal = exact;
    else
        out->integer = (int64_t)exact;
    return CALVE_OK;
}

static calve_status choose_day(int64_t *out, const calve_stamp *stamp, const calve_type *type,
                               calve_bytes text, const calve_reading *reading, calve_error *err) {
    if (stamp->year_at < 0 && !reading->order_was_given)
        return calve_error_set(
            err, CALVE_INVALID,
            "'%.*s' is ambiguous, with a year of two digits: pass --date-format dmy, mdy or ymd to "
            "read it as from 1969 to 2068",
            SHOWN(text));
    bool found = false;
    for (unsigned order = CALVE_DAY_FIRST; order <= CALVE_YEAR_FIRST; order *= 2) {
        int64_t days;
        if (!(reading->orders & order) || !calve_stamp_days(&days, stamp, order)) continue;
        if (found && days != *out)
            return calve_error_set(err, CALVE_INVALID,
                                   "'%.*s' is ambiguous: pass --date-format dmy if the day comes first, or "
                                   "--date-format mdy if the month does",
                                   SHOWN(text));
        found = true;
        *out = days;
    }
    if (found) return CALVE_OK;
    return refuse(text, type,
                  stamp->year_at == 0 ? "" : " in the order that --date-format or the column gives", err);
}

static calve_status parse_temporal(calve_value *out, const calve_type *type, calve_bytes text,
                                   const calve_reading *reading, calve_error *err) {
    calve_stamp stamp;
    calve_plain_number n;
    if (text.size == 8 && calve_plain_number_scan(&n, text) && n.whole == 8 && n.digits >= 19000000 &&
        n.digits < 22000000 && (!reading->order_was_given || reading->orders == CALVE_YEAR_FIRST)) {
        int32_t digits = (int32_t)n.digits; /* ISO 8601's basic form */
        stamp = (calve_stamp){{digits / 10000, digits / 100 % 100, digits % 100}, -1, 0, .has_date = true};
    } else if (!calve_stamp_scan(&stamp, text)) { /* years that have a sign */
        return calve_value_parse(out, NULL, type, text, err) == CALVE_OK ? CALVE_OK
                                                                         : refuse(text, type, "", err);
    }
    if (stamp.has_date == (type->kind == CALVE_TIME)) return refuse(text, type, "", err);
    if (stamp.has_offset && !calve_is_instant(type)) return refuse(text, type, ": it has a time zone", err);
    if (type->kind == CALVE_DATE && stamp.nanos) return refuse(text, type, ": it has a time of day", err);
    if (!calve_is_nanos(type) && stamp.nanos % 1000) return refuse(text, type, ": it has nanoseconds", err);
    int64_t days = 0;
    if (stamp.has_date) CALVE_TRY(choose_day(&days, &stamp, type, text, reading, err));
    calve_moment moment = {days * CALVE_SECONDS_PER_DAY + stamp.nanos / CALVE_NANOS_PER_SECOND - stamp.offset,
                           (int32_t)(stamp.nanos % CALVE_NANOS_PER_SECOND), stamp.has_offset};
    return calve_moment_store(out, type, moment, reading->zone)
               ? CALVE_OK
               : refuse(text, type, ": it is out of range", err);
}

static calve_status parse_boolean(calve_value *out, const calve_type *type, calve_bytes text,
                                  calve_error *err) {
    static const char *const WORDS[] = {"false", "true", "f", "t", "no", "yes", "n", "y"};
    out->integer = text.size == 1 && text.data[0] == '1';
    if (text.size == 1 && (out->integer || text.data[0] == '0')) return CALVE_OK;
    for (size_t i = 0; i < CALVE_COUNT(WORDS); i++) {
        out->integer = (int64_t)(i % 2);
        if (calve_text_is_word(text, WORDS[i])) return CALVE_OK;
    }
    return refuse(text, type, "", err);
}

static calve_status parse(calve_value *out, calve_arena *arena, const calve_type *type, calve_bytes text,
                          const calve_reading *reading, calve_error *err) {
    calve_kind kind = type->kind;
    if (kind == CALVE_STRING) {
        out->bytes = text;
        return CALVE_OK;
    }
    text = calve_text_trim(text);
    if (kind == CALVE_BOOLEAN) return parse_boolean(out, type, text, err);
    if (kind >= CALVE_INT && kind <= CALVE_DECIMAL) return parse_number(out, type, text, reading->marks, err);
    if (kind >= CALVE_DATE && kind <= CALVE_TIMESTAMPTZ_NS)
        return parse_temporal(out, type, text, reading, err);
    return calve_value_parse(out, arena, type, text, err);
}

calve_status calve_cell_append(calve_column *column, calve_bytes text, const calve_reading *reading,
                               calve_error *err) {
    calve_arena arena = {0};
    calve_value value = {.valid = true};
    calve_status st = parse(&value, &arena, column->type, text, reading, err);
    if (st == CALVE_OK) st = calve_column_append_value(column, &value, 1, err);
    calve_arena_free(&arena);
    return st;
}
