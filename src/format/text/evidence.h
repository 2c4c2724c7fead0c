/* evidence.h: what the cells of a column say of its type and spelling. Any order of cells says the same. */
#ifndef CALVE_FORMAT_TEXT_EVIDENCE_H
#define CALVE_FORMAT_TEXT_EVIDENCE_H

#include "format/text/cell.h"

enum {
    CALVE_SAW_TEXT = 1 << 0,
    CALVE_SAW_BOOLEAN = 1 << 1,
    CALVE_SAW_NUMBER = 1 << 2,
    CALVE_SAW_DATE = 1 << 3,
    CALVE_SAW_TIME = 1 << 4,
    CALVE_SAW_KINDS = (1 << 5) - 1,

    CALVE_SAW_NULL_WORD = 1 << 5,
    CALVE_SAW_CODE = 1 << 6,
    CALVE_SAW_FLOATING = 1 << 7, /* an exponent, NaN or Infinity */
    CALVE_SAW_INEXACT = 1 << 8,  /* digits that a double would not give back */
    CALVE_SAW_ODD_GROUPS = 1 << 9,
    CALVE_SAW_OPEN_POINT = 1 << 10, /* 1.234 */
    CALVE_SAW_OPEN_COMMA = 1 << 11, /* 1,234 */
    CALVE_SAW_CLOCK = 1 << 12,
    CALVE_SAW_NANOS = 1 << 13,
    CALVE_SAW_INSTANT = 1 << 14,
    CALVE_SAW_LOCAL = 1 << 15,
    CALVE_SAW_BEYOND_LONG = 1 << 16
};

/* Start from zero. */
typedef struct calve_evidence {
    unsigned saw;
    unsigned marks_out, orders_out; /* readings that some cell rules out */
    int whole[2], scale[2];         /* the most digits, with a decimal point and with a decimal comma */
} calve_evidence;

/* Any cell of a CSV file. `given` has what the options say. */
void calve_evidence_note(calve_evidence *evidence, calve_bytes text, const calve_reading *given);
/* A JSON number, and a JSON string, which is text unless it is a date with a whole year. */
void calve_evidence_note_number(calve_evidence *evidence, calve_bytes text);
void calve_evidence_note_string(calve_evidence *evidence, calve_bytes text, const calve_reading *given);
void calve_evidence_merge(calve_evidence *evidence, const calve_evidence *more);

/* Notes a number or a date of the plainest form, and says whether it was one. */
static inline bool calve_evidence_note_plain(calve_evidence *e, calve_bytes text) {
    calve_plain_number n;
    int32_t days;
    if (text.size == 10 && text.data[4] == '-' && calve_plain_date_scan(&days, text.data)) {
        e->saw |= CALVE_SAW_DATE | CALVE_SAW_LOCAL;
        return true;
    }
    if (!calve_plain_number_scan(&n, text) || n.whole + n.scale > 15 ||
        (n.whole > 1 && text.data[n.negative] == '0') ||
        (n.scale == 3 && !(e->marks_out & CALVE_DECIMAL_COMMA)))
        return false;
    e->saw |= CALVE_SAW_NUMBER;
    if (n.whole > e->whole[0]) e->whole[0] = n.whole;
    if (n.whole > e->whole[1]) e->whole[1] = n.whole;
    if (n.scale > e->scale[0]) e->scale[0] = n.scale;
    if (n.scale) e->marks_out |= CALVE_DECIMAL_COMMA;
    return true;
}

/* The one mark that a column's fractions prove, or 0. */
unsigned calve_evidence_mark(const calve_evidence *evidence);

/* What the rest of a file says about numbers. */
typedef struct calve_custom {
    uint8_t delimiter;
    unsigned marks; /* those that its columns prove */
} calve_custom;

/* Narrows `*reading`, which starts as the options give it, and infers `*type` unless it is set. */
CALVE_MUST_USE calve_status calve_evidence_settle(const calve_type **type, calve_reading *reading,
                                                  calve_arena *arena, const calve_evidence *evidence,
                                                  calve_custom custom, calve_error *err);

#endif
