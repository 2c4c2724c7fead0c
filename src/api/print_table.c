/* print_table.c: results for people. Nothing in a table's text can drive the terminal, and no cell is cut.
 *
 * Widths come from the first rows, so that output starts at once; a later cell that is wider pushes its row.
 */
#include <locale.h>
#include <wchar.h>

#include "api/printer.h"
#include "column/scalar.h"
#include "column/text.h"

enum { MEASURED_ROWS = 1000, WIDEST_PADDING = 100, GAP = 2 };

typedef struct {
    calve_printer *printer;
    size_t column_count, *widths;
    calve_buf shown; /* the current cell, made safe */
    size_t shown_width;
    locale_t utf8; /* loaded at the first character that needs it */
    bool utf8_tried;
} table;

/* By the C library's tables, whatever the process's locale is. */
static size_t width_of(table *t, uint32_t code_point) {
    if (!t->utf8_tried) t->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    t->utf8_tried = true;
    locale_t before = t->utf8 ? uselocale(t->utf8) : (locale_t)0;
    int width = wcwidth((wchar_t)code_point);
    if (before) uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

/* Control codes, line separators, and the marks that reorder the text around them. */
static bool is_control(uint32_t c) {
    return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x061C || c == 0x200E || c == 0x200F ||
           (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

static calve_status escape(calve_buf *out, uint32_t c, calve_error *err) {
    if (c == '\n' || c == '\r' || c == '\t')
        return calve_buf_append_text(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t", err);
    return c <= 0xFF ? calve_buf_printf(out, err, "\\x%02x", (unsigned)c)
                     : calve_buf_printf(out, err, "\\u%04x", (unsigned)c);
}

static calve_status show(table *t, calve_bytes text, bool keep_lines, calve_error *err) {
    calve_buf_clear(&t->shown);
    t->shown_width = 0;
    while (text.size) {
        uint32_t c = text.data[0];
        size_t size = c < 0x80 ? 1 : calve_utf8_load(&c, text), before = t->shown.size;
        bool malformed = size == 1 && c >= 0x80;
        if (malformed || (is_control(c) && !(keep_lines && c == '\n'))) {
            CALVE_TRY(escape(&t->shown, malformed ? text.data[0] : c, err));
            t->shown_width += t->shown.size - before;
        } else {
            CALVE_TRY(calve_buf_append(&t->shown, text.data, size, err));
            t->shown_width += size == 1 ? 1 : width_of(t, c);
        }
        text = (calve_bytes){text.data + size, text.size - size};
    }
    return CALVE_OK;
}

static calve_status show_cell(table *t, const calve_column *column, size_t row, calve_error *err) {
    calve_buf_clear(&t->printer->cell);
    CALVE_TRY(calve_column_format(&t->printer->cell, column, row, err));
    return show(t, calve_buf_view(&t->printer->cell), false, err);
}

static calve_status show_name(table *t, size_t column, calve_error *err) {
    return show(t, calve_bytes_of(t->printer->rows->schema->fields[column].name), false, err);
}

/* Writes what was last shown. `style` is a terminal's code for bold or faint, or 0. */
static calve_status put(table *t, size_t width, bool to_right, bool last, int style, calve_error *err) {
    calve_buf *out = &t->printer->out;
    size_t padding = width > t->shown_width ? width - t->shown_width : 0;
    bool styled = style && t->printer->options.color;
    if (to_right) CALVE_TRY(calve_buf_fill(out, ' ', padding, err));
    if (styled) CALVE_TRY(calve_buf_printf(out, err, "\033[%dm", style));
    CALVE_TRY(calve_buf_append(out, t->shown.data, t->shown.size, err));
    if (styled) CALVE_TRY(calve_buf_append_text(out, "\033[0m", err));
    return last ? calve_buf_append_text(out, "\n", err)
                : calve_buf_fill(out, ' ', GAP + (to_right ? 0 : padding), err);
}

enum { PLAIN, BOLD, FAINT };

static calve_status put_in_column(table *t, size_t column, int style, calve_error *err) {
    calve_kind kind = t->printer->rows->schema->fields[column].type->kind;
    bool is_number = kind >= CALVE_INT && kind <= CALVE_DECIMAL;
    return put(t, t->widths[column], is_number, column + 1 == t->column_count, style, err);
}

static calve_status put_rows(table *t, const calve_column *batch, calve_error *err) {
    for (size_t row = 0; row < batch->length; row++) {
        for (size_t c = 0; c < t->column_count; c++) {
            CALVE_TRY(show_cell(t, &batch->children[c], row, err));
            CALVE_TRY(
                put_in_column(t, c, calve_column_is_null(&batch->children[c], row) ? FAINT : PLAIN, err));
        }
        CALVE_TRY(calve_printer_pass_on(t->printer, err));
    }
    return CALVE_OK;
}

static calve_status put_header(table *t, const calve_column *first, calve_error *err) {
    for (size_t c = 0; c < t->column_count; c++) {
        for (size_t row = 0; row < CALVE_MIN(first->length, 10 * MEASURED_ROWS); row++) {
            CALVE_TRY(show_cell(t, &first->children[c], row, err));
            t->widths[c] = CALVE_MAX(t->widths[c], CALVE_MIN(t->shown_width, WIDEST_PADDING));
        }
        CALVE_TRY(show_name(t, c, err));
        t->widths[c] = CALVE_MAX(t->widths[c], t->shown_width);
        CALVE_TRY(put_in_column(t, c, BOLD, err));
    }
    for (size_t c = 0; c < t->column_count; c++) {
        calve_buf_clear(&t->shown);
        CALVE_TRY(calve_buf_fill(&t->shown, '-', t->shown_width = t->widths[c], err));
        CALVE_TRY(put_in_column(t, c, FAINT, err));
    }
    return CALVE_OK;
}

static calve_status put_grid(table *t, calve_column *first, calve_error *err) {
    calve_column *batch;
    CALVE_TRY(calve_allocated(t->widths = CALVE_NEW(size_t, t->column_count), err));
    CALVE_TRY(calve_column_init(first, t->printer->rows->schema, err));
    do {
        CALVE_TRY(calve_printer_next(&batch, t->printer, err));
        if (batch) CALVE_TRY(calve_column_append_range(first, batch, 0, batch->length, err));
    } while (batch && first->length < MEASURED_ROWS);
    CALVE_TRY(put_header(t, first, err));
    CALVE_TRY(put_rows(t, first, err));
    while (batch) {
        CALVE_TRY(calve_printer_next(&batch, t->printer, err));
        if (batch) CALVE_TRY(put_rows(t, batch, err));
    }
    return t->printer->cut_short ? calve_buf_append_text(&t->printer->out, "...\n", err) : CALVE_OK;
}

/* A name and a value to a line. */
static calve_status put_record(table *t, calve_error *err) {
    calve_column *batch;
    size_t widest = 0;
    CALVE_TRY(calve_printer_next(&batch, t->printer, err));
    for (size_t c = 0; c < t->column_count; c++) {
        CALVE_TRY(show_name(t, c, err));
        widest = CALVE_MAX(widest, t->shown_width);
    }
    for (size_t c = 0; batch && c < t->column_count; c++) {
        CALVE_TRY(show_name(t, c, err));
        CALVE_TRY(put(t, widest, false, false, BOLD, err));
        CALVE_TRY(show_cell(t, &batch->children[c], 0, err));
        CALVE_TRY(put(t, 0, false, true, PLAIN, err));
    }
    return CALVE_OK;
}

static calve_status put_text(table *t, calve_bytes text, calve_error *err) {
    text.size -= text.data[text.size - 1] == '\n';
    CALVE_TRY(show(t, text, true, err));
    return put(t, 0, false, true, PLAIN, err);
}

calve_status calve_print_table(calve_printer *printer, const calve_result *result, calve_error *err) {
    table t = {.printer = printer, .column_count = printer->rows->schema->field_count};
    calve_column first = {0};
    calve_status st = CALVE_OK;
    if (result->report.text.size)
        st = put_text(&t, calve_buf_view(&result->report.text), err);
    else if (t.column_count)
        st = result->report.is_record ? put_record(&t, err) : put_grid(&t, &first, err);
    calve_column_free(&first);
    calve_free(t.widths);
    calve_buf_free(&t.shown);
    if (t.utf8) freelocale(t.utf8);
    return st;
}
