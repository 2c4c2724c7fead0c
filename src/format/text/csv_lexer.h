/* csv_lexer.h: the cells of RFC 4180, with any delimiter and any line ending. */
#ifndef CALVE_FORMAT_TEXT_CSV_LEXER_H
#define CALVE_FORMAT_TEXT_CSV_LEXER_H

#include "base/buf.h"

/* A quote opens a cell only at its start, and is text anywhere else. */
typedef struct calve_csv_dialect {
    uint8_t delimiter; /* '\n' if there is none */
    uint8_t quote;     /* 0 if there is none */
    bool trim;         /* spaces around a cell are padding */
} calve_csv_dialect;

typedef struct calve_csv_cell {
    const uint8_t *data;
    uint32_t size;
    bool quoted;
} calve_csv_cell;

static inline calve_bytes calve_csv_text(const calve_csv_cell *cell) {
    return (calve_bytes){cell->data, cell->size};
}

/* The text is as calve_text_input_read() leaves it. Doubled quotes are undone in place. */
typedef struct calve_csv_lexer {
    uint8_t *at;
    const uint8_t *end;
    calve_csv_dialect dialect;
} calve_csv_lexer;

/* Takes a record, and its line ending. `*count` is how many cells it has, of which `capacity` are stored; any
 * after those that are empty are not counted. After a failure `at` is where it was found. */
CALVE_MUST_USE calve_status calve_csv_record(calve_csv_cell *cells, size_t *count, size_t capacity,
                                             calve_csv_lexer *lexer, calve_error *err);
bool calve_csv_is_blank(const calve_csv_cell *cell);

/* How many bytes make whole records, of text that starts with one and has more after it. */
size_t calve_csv_cut(const calve_csv_dialect *dialect, calve_bytes text);

#endif
