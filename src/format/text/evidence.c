/* evidence.c: see evidence.h. An inferred type holds every cell exactly; failing that, the column is text. */
#include "format/text/evidence.h"

#include <float.h>

#include "column/number.h"

enum { BOTH_MARKS = CALVE_DECIMAL_POINT | CALVE_DECIMAL_COMMA };

/* The significant digits of a number, and nothing else. */
static size_t keep_digits(char *to, calve_bytes number) {
    size_t count = 0;
    for (size_t i = 0; i < number.size && number.data[i] != 'e'; i++)
        if (calve_is_digit(number.data[i]) && (count || number.data[i] != '0'))
            to[count++] = (char)number.data[i];
    while (count && to[count - 1] == '0') count--;
    return count;
}

static bool survives_as_double(const calve_figure *figure) {
    if (figure->significant <= DBL_DIG && !figure->has_exponent) return true;
    double value;
    if (figure->significant > DBL_DECIMAL_DIG || !calve_scan_real(&value, calve_figure_text(figure), false))
        return false;
    if (figure->significant <= DBL_DIG && (value > DBL_MIN || value < -DBL_MIN)) return true;
    char printed[CALVE_NUMBER_TEXT], after[CALVE_NUMBER_TEXT], before[sizeof figure->text];
    size_t size = (size_t)(calve_print_real(printed, value, false) - printed);
    size = keep_digits(after, (calve_bytes){(const uint8_t *)printed, size});
    return keep_digits(before, calve_figure_text(figure)) == size && memcmp(before, after, size) == 0;
}

static void note_figure(calve_evidence *e, const calve_figure *figure, unsigned mark) {
    enum { SURE_DIGITS_OF_A_LONG = 18 };
    int64_t integer;
    e->saw |= CALVE_SAW_NUMBER;
    if (figure->is_word || figure->has_exponent) e->saw |= CALVE_SAW_FLOATING;
    if (figure->grouping && figure->grouping != ',') e->saw |= CALVE_SAW_ODD_GROUPS;
    if (!(e->saw & CALVE_SAW_INEXACT) && !survives_as_double(figure)) e->saw |= CALVE_SAW_INEXACT;
    if (figure->whole > SURE_DIGITS_OF_A_LONG && !calve_scan_integer(&integer, calve_figure_text(figure)))
        e->saw |= CALVE_SAW_BEYOND_LONG;
    size_t i = mark == CALVE_DECIMAL_COMMA;
    e->whole[i] = CALVE_MAX(e->whole[i], figure->whole);
    e->scale[i] = CALVE_MAX(e->scale[i], figure->scale);
}

static bool note_number(calve_evidence *e, calve_bytes text) {
    calve_figure point, comma;
    bool as_point = calve_figure_scan(&point, text, CALVE_DECIMAL_POINT);
    bool as_comma = calve_figure_scan(&comma, text, CALVE_DECIMAL_COMMA);
    if (!as_point && !as_comma) return false;
    if ((as_point ? point : comma).like_code) e->saw |= CALVE_SAW_CODE;
    if (as_point && as_comma && point.scale != comma.scale) {
        e->saw |= point.scale ? CALVE_SAW_OPEN_POINT : CALVE_SAW_OPEN_COMMA;
        comma.grouping = 0; /* it is odd only if another cell proves that it is grouped */
    }
    if (as_point) note_figure(e, &point, CALVE_DECIMAL_POINT);
    if (as_comma) note_figure(e, &comma, CALVE_DECIMAL_COMMA);
    e->marks_out |= (as_point ? 0 : CALVE_DECIMAL_POINT) | (as_comma ? 0 : CALVE_DECIMAL_COMMA);
    return true;
}

static bool note_stamp(calve_evidence *e, const calve_stamp *stamp, unsigned orders) {
    unsigned fits = 0;
    int64_t days;
    for (unsigned order = CALVE_DAY_FIRST; stamp->has_date && order <= CALVE_YEAR_FIRST; order *= 2)
        if (calve_stamp_days(&days, stamp, order)) fits |= order;
    if (stamp->has_date && !fits) return false;
    if (stamp->has_date) e->orders_out |= orders & ~fits;
    e->saw |= (stamp->has_date ? CALVE_SAW_DATE : CALVE_SAW_TIME) | (stamp->has_time ? CALVE_SAW_CLOCK : 0) |
              (stamp->has_offset ? CALVE_SAW_INSTANT : CALVE_SAW_LOCAL) |
              (stamp->nanos % 1000 ? CALVE_SAW_NANOS : 0) | (stamp->like_code ? CALVE_SAW_CODE : 0);
    return true;
}

void calve_evidence_note(calve_evidence *e, calve_bytes text, const calve_reading *given) {
    calve_stamp stamp;
    text = calve_text_trim(text);
    if (!text.size || (calve_stamp_scan(&stamp, text) && note_stamp(e, &stamp, given->orders)) ||
        note_number(e, text))
        return;
    if (calve_text_is_word(text, "true") || calve_text_is_word(text, "false"))
        e->saw |= CALVE_SAW_BOOLEAN;
    else
        e->saw |= calve_text_suggests_null(text) ? CALVE_SAW_NULL_WORD : CALVE_SAW_TEXT;
}

void calve_evidence_note_number(calve_evidence *e, calve_bytes text) {
    calve_figure figure;
    e->marks_out |= CALVE_DECIMAL_COMMA;
    if (calve_evidence_note_plain(e, text)) return;
    if (calve_figure_scan(&figure, text, CALVE_DECIMAL_POINT))
        note_figure(e, &figure, CALVE_DECIMAL_POINT);
    else
        e->saw |= CALVE_SAW_TEXT;
}

void calve_evidence_note_string(calve_evidence *e, calve_bytes text, const calve_reading *given) {
    static const char *const FLOATS[] = {"NaN", "Infinity", "-Infinity"};
    calve_stamp stamp;
    if (e->saw & CALVE_SAW_TEXT) return;
    if (text.size == 10 && text.data[4] == '-' && calve_evidence_note_plain(e, text)) return;
    if (calve_stamp_scan(&stamp, text) && stamp.year_at >= 0 && note_stamp(e, &stamp, given->orders)) return;
    for (size_t i = 0; i < CALVE_COUNT(FLOATS); i++) {
        if (!calve_bytes_equal(text, calve_bytes_of(FLOATS[i]))) continue;
        e->saw |= CALVE_SAW_NUMBER | CALVE_SAW_FLOATING;
        return;
    }
    e->saw |= CALVE_SAW_TEXT;
}

void calve_evidence_merge(calve_evidence *e, const calve_evidence *more) {
    e->saw |= more->saw;
    e->marks_out |= more->marks_out;
    e->orders_out |= more->orders_out;
    for (size_t i = 0; i < 2; i++) {
        e->whole[i] = CALVE_MAX(e->whole[i], more->whole[i]);
        e->scale[i] = CALVE_MAX(e->scale[i], more->scale[i]);
    }
}

unsigned calve_evidence_mark(const calve_evidence *e) {
    unsigned left = BOTH_MARKS & ~e->marks_out;
    if ((e->saw & (CALVE_SAW_KINDS | CALVE_SAW_CODE)) != CALVE_SAW_NUMBER || left == BOTH_MARKS) return 0;
    return e->scale[left == CALVE_DECIMAL_COMMA] ? left : 0;
}

/* Other columns may confirm that a mark is decimal. Only a column's own cells can make it a separator of
 * thousands, since that multiplies a value by 1,000. */
static unsigned narrow_marks(const calve_evidence *e, const calve_type *type, calve_custom custom) {
    unsigned left = BOTH_MARKS & ~e->marks_out, open = e->saw & (CALVE_SAW_OPEN_POINT | CALVE_SAW_OPEN_COMMA);
    if (left != BOTH_MARKS) return left ? left : CALVE_DECIMAL_POINT;
    if (!open) return CALVE_DECIMAL_POINT;
    if (type && type->kind <= CALVE_LONG) return BOTH_MARKS;
    bool point_is_usual = custom.delimiter == ',' || (custom.delimiter != ';' && !custom.marks);
    if (open == CALVE_SAW_OPEN_POINT && (point_is_usual || custom.marks == CALVE_DECIMAL_POINT))
        return CALVE_DECIMAL_POINT;
    if (open == CALVE_SAW_OPEN_COMMA && custom.delimiter != ',' && custom.marks == CALVE_DECIMAL_COMMA)
        return CALVE_DECIMAL_COMMA;
    return BOTH_MARKS;
}

static const calve_type *infer_number(calve_reading *reading, calve_arena *arena, const calve_evidence *e,
                                      calve_custom custom) {
    enum { MOST_DIGITS = CALVE_MAX_PRECISION };
    bool comma = reading->marks == CALVE_DECIMAL_COMMA, floating = e->saw & CALVE_SAW_FLOATING;
    int whole = e->whole[comma], scale = e->scale[comma];
    if (!(reading->marks & ~e->marks_out)) return calve_type_of(CALVE_STRING);
    /* 1,2 among commas may be a list, 555 123 456 a telephone number, and 192.168.100.200 an address. */
    if (!reading->mark_was_given &&
        ((comma && custom.delimiter == ',') || (e->saw & CALVE_SAW_ODD_GROUPS && !scale)))
        reading->marks = 0;
    if (!floating && !scale && !(e->saw & CALVE_SAW_BEYOND_LONG)) return calve_type_of(CALVE_LONG);
    if ((floating || scale) && !(e->saw & CALVE_SAW_INEXACT)) return calve_type_of(CALVE_DOUBLE);
    if (!floating && whole + scale <= MOST_DIGITS) return calve_type_decimal(arena, MOST_DIGITS, scale);
    return calve_type_of(CALVE_STRING);
}

static calve_kind infer_temporal(const calve_evidence *e, const calve_reading *reading) {
    bool nanos = e->saw & CALVE_SAW_NANOS;
    if (e->saw & CALVE_SAW_TIME) return nanos ? CALVE_STRING : CALVE_TIME;
    if (!reading->order_was_given && !(reading->orders & ~e->orders_out)) return CALVE_STRING;
    if (!(e->saw & CALVE_SAW_CLOCK)) return CALVE_DATE;
    if (!(e->saw & CALVE_SAW_INSTANT)) return nanos ? CALVE_TIMESTAMP_NS : CALVE_TIMESTAMP;
    if (e->saw & CALVE_SAW_LOCAL) return CALVE_STRING;
    return nanos ? CALVE_TIMESTAMPTZ_NS : CALVE_TIMESTAMPTZ;
}

calve_status calve_evidence_settle(const calve_type **type, calve_reading *reading, calve_arena *arena,
                                   const calve_evidence *e, calve_custom custom, calve_error *err) {
    if (!reading->mark_was_given) reading->marks = narrow_marks(e, *type, custom);
    reading->orders = calve_narrow_orders(reading->orders, e->orders_out);
    if (*type) return CALVE_OK;
    switch (e->saw & (CALVE_SAW_KINDS | CALVE_SAW_CODE)) {
    case CALVE_SAW_BOOLEAN: *type = calve_type_of(CALVE_BOOLEAN); break;
    case CALVE_SAW_NUMBER: *type = infer_number(reading, arena, e, custom); break;
    case CALVE_SAW_DATE:
    case CALVE_SAW_TIME: *type = calve_type_of(infer_temporal(e, reading)); break;
    default: *type = calve_type_of(CALVE_STRING);
    }
    return calve_allocated(*type, err);
}
