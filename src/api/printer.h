/* printer.h: a result's rows on their way to text. */
#ifndef CALVE_API_PRINTER_H
#define CALVE_API_PRINTER_H

#include "api/handles.h"

typedef struct calve_printer {
    calve_output_options options;
    calve_rows *rows;
    uint64_t row_count; /* given out so far */
    bool cut_short;     /* by max_rows */
    calve_buf out, cell;
    calve_status (*emit)(void *self, calve_bytes text, calve_error *err);
    void *self;
} calve_printer;

/* The next batch within max_rows, or NULL. */
CALVE_MUST_USE calve_status calve_printer_next(calve_column **batch, calve_printer *printer,
                                               calve_error *err);
/* Emits `out` once it has grown large. */
CALVE_MUST_USE calve_status calve_printer_pass_on(calve_printer *printer, calve_error *err);

/* Prints the result in `printer->options.format`. The caller sets the options and `emit`. */
CALVE_MUST_USE calve_status calve_print(calve_printer *printer, calve_result *result, calve_error *err);
CALVE_MUST_USE calve_status calve_print_table(calve_printer *printer, const calve_result *result,
                                              calve_error *err);

#endif
