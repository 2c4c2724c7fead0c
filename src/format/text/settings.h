/* settings.h: what the user said about a file: its options, and the columns that are expected of it. */
#ifndef CALVE_FORMAT_TEXT_SETTINGS_H
#define CALVE_FORMAT_TEXT_SETTINGS_H

#include "format/text/cell.h"
#include "format/text/names.h"
#include "format/text/text.h"

typedef struct calve_text_list {
    const char **items;
    size_t count;
} calve_text_list;

enum { CALVE_TEXT_DETECT = -1, CALVE_TEXT_NONE = 0 };

typedef struct calve_text_settings {
    const calve_type *expected, *keys, *types; /* structs, perhaps with no field */
    const char *encoding;                      /* or NULL */
    calve_text_names expected_names;
    calve_reading reading;

    const char *csv_option; /* the name of one that was given and only CSV has, or NULL */
    int delimiter, quote;   /* a byte, CALVE_TEXT_NONE or, for the first, CALVE_TEXT_DETECT */
    int64_t header;         /* a line, or either of those two */
    int64_t footer;         /* a count of rows, or CALVE_TEXT_DETECT */
    calve_text_list columns, nulls;
    bool trim, keep_blank_rows;
} calve_text_settings;

/* Copies everything into `arena`. A malformed option is CALVE_USAGE. */
CALVE_MUST_USE calve_status calve_text_settings_parse(calve_text_settings *out, calve_arena *arena,
                                                      const calve_text_request *request, calve_error *err);

/* Whether the `null` option lists it. */
static inline bool calve_text_is_null(const calve_text_settings *settings, calve_bytes text) {
    for (size_t i = 0; i < settings->nulls.count; i++)
        if (calve_bytes_equal(text, calve_bytes_of(settings->nulls.items[i]))) return true;
    return false;
}

/* The name and type of a file's column. The type is NULL if it is to be inferred. */
CALVE_MUST_USE calve_status calve_text_column(calve_field *out, calve_arena *arena,
                                              const calve_text_settings *settings, calve_bytes name,
                                              calve_error *err);

#endif
