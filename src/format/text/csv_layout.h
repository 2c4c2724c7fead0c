/* csv_layout.h: how a CSV file is laid out, as its first rows show: the delimiter, and where the header is.
 */
#ifndef CALVE_FORMAT_TEXT_CSV_LAYOUT_H
#define CALVE_FORMAT_TEXT_CSV_LAYOUT_H

#include "format/text/csv_lexer.h"
#include "format/text/syntax.h"

typedef struct calve_csv_layout {
    calve_csv_dialect dialect;
    bool quotes_all;          /* every cell is quoted, so quotes do not tell empty text from NULL */
    size_t width;             /* 0 if the file is empty */
    const calve_bytes *names; /* for each column, perhaps empty */
    bool has_header;
} calve_csv_layout;

/* Also moves `file->start` past the header. The names live in the file's arena. */
CALVE_MUST_USE calve_status calve_csv_find_layout(calve_csv_layout *out, calve_text_file *file,
                                                  calve_error *err);
/* Moves `file->end` before the rows that the settings leave out, not counting blank ones. */
CALVE_MUST_USE calve_status calve_csv_drop_footer(calve_text_file *file, const calve_csv_dialect *dialect,
                                                  calve_error *err);

#endif
