/* source.h: rows from outside any table. */
#ifndef CALVE_OPS_SOURCE_H
#define CALVE_OPS_SOURCE_H

#include "ops/command.h"

/* The options that calve_source_open() reads, as rows of a command's calve_option array. */
/* clang-format off */
#define CALVE_SOURCE_OPTIONS \
    {"input-format", "FORMAT", "parquet, avro, csv, tsv or jsonl (default: by the contents and the name)"}, \
    {"encoding", "NAME", "such as utf-8 or shift_jis (default: UTF-8, UTF-16 or Windows-1252)"}, \
    {"delimiter", "CHAR", "what separates CSV cells, or tab, or none (default: detected)"}, \
    {"quote", "CHAR", "what encloses CSV cells, or none (default: \")"}, \
    {"header", "LINE", "the line that names the CSV columns, or none (default: detected)"}, \
    {"columns", "A,B", "names for the columns of a CSV file that has no header"}, \
    {"skip-footer", "N", "rows to leave out at the end of a CSV file, such as totals"}, \
    {"keep-blank-rows", NULL, "read a row with no values as a row of NULLs"}, \
    {"trim", NULL, "drop the spaces around unquoted CSV text"}, \
    {"null", "TEXT,TEXT", "text that means NULL, such as N/A"}, \
    {"decimal", "MARK", "point or comma: settles numbers such as 1,234"}, \
    {"date-format", "ORDER", "dmy, mdy or ymd: settles dates such as 03/04/2025"}, \
    {"types", "COL=TYPE,...", "types for these columns, in place of inferred ones"}
/* clang-format on */
extern const calve_option calve_source_options[]; /* just those, ending at a NULL name */

/* Whether a path names a plain file by its ending, and so not a table. */
bool calve_is_plain_file(const char *path);

typedef struct calve_source_request {
    const char *path; /* or "-" for standard input */
    /* The rest may be NULL, and are as in format/text/text.h. */
    const calve_type *expected, *keys;
    const calve_props *options;
    const char *option_hint;
} calve_source_request;

/* Where a file's format has no types, the columns whose names are in `expected` take those types, and the
 * rest are inferred. `arena` must outlive the stream. */
CALVE_MUST_USE calve_status calve_source_open(calve_rows **out, calve_arena *arena, calve_session *session,
                                              const calve_source_request *request, calve_error *err);

#endif
