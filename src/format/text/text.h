/* text.h: rows from CSV and JSON files, as people and programs save them.
 *
 * What has two readings is refused, in a message that names the file, the line, the column and the option
 * that settles it. */
#ifndef CALVE_FORMAT_TEXT_TEXT_H
#define CALVE_FORMAT_TEXT_TEXT_H

#include "column/rows.h"
#include "storage/io.h"

typedef enum calve_text_format {
    CALVE_TEXT_ANY,
    CALVE_TEXT_CSV,
    CALVE_TEXT_TSV,
    CALVE_TEXT_JSON
} calve_text_format;

typedef struct calve_text_request {
    calve_text_format format;
    /* A column that matches one of these fields takes its name and type. May be NULL. */
    const calve_type *expected;
    const calve_type *keys;        /* those of them that a JSON row may not leave out; may be NULL */
    const char *option_hint;       /* follows any message that names an option; may be NULL */
    const calve_props *options;    /* as docs/files.md lists them */
    const struct calve_zone *zone; /* of timestamps that have no offset; NULL is UTC */
} calve_text_request;

/* Reads the file once to settle its types, and again as rows are asked for. The stream has the columns that
 * the file has. It takes `file`, even on failure, and borrows only `env`, the zone and the hint. */
CALVE_MUST_USE calve_status calve_text_open(calve_rows **out, calve_file *file, const calve_env *env,
                                            const calve_text_request *request, calve_error *err);

#endif
