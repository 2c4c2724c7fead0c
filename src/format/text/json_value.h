/* json_value.h: a JSON value, as a value of a known type. It reads whatever column/text.h prints. */
#ifndef CALVE_FORMAT_TEXT_JSON_VALUE_H
#define CALVE_FORMAT_TEXT_JSON_VALUE_H

#include "format/text/json_lexer.h"
#include "format/text/settings.h"

typedef struct calve_json_column {
    unsigned orders_out; /* of dates, by the column's own values */
    bool is_key;
    calve_bytes plain_key; /* one that the file uses for it; empty if that needs escapes */
} calve_json_column;

typedef struct calve_json_rows {
    calve_json_column *columns; /* for each field */
    calve_text_names names;     /* of the same fields, in the same order */
} calve_json_rows;

typedef struct calve_json_reader {
    calve_json_lexer lexer;
    const calve_text_settings *settings;
    calve_reading reading;
    const calve_json_rows *rows; /* if the values are rows */
    const char *column;          /* after a failure, the outermost field that it was in, or NULL */
} calve_json_reader;

/* Appends the next value. An absent member is NULL; one that the type lacks, or that repeats, is refused. */
CALVE_MUST_USE calve_status calve_json_append(calve_column *column, calve_json_reader *reader,
                                              calve_error *err);
/* The same for text that is one whole value, such as a CSV cell. */
CALVE_MUST_USE calve_status calve_json_append_text(calve_column *column, calve_bytes text,
                                                   const calve_text_settings *settings, calve_error *err);
/* Appends the value that `token` starts to a column of variants, in Parquet's Variant encoding. */
CALVE_MUST_USE calve_status calve_json_append_variant(calve_column *column, calve_json_token token,
                                                      calve_json_lexer *lexer, calve_error *err);

#endif
