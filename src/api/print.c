/* print.c: results as CSV and JSON, a batch at a time. */
#include "api/printer.h"

#include "column/text.h"

enum { PIECE_BYTES = 64 * 1024 };

calve_status calve_printer_next(calve_column **batch, calve_printer *printer, calve_error *err) {
    uint64_t most = printer->options.max_rows ? printer->options.max_rows : UINT64_MAX;
    *batch = NULL;
    if (printer->cut_short) return CALVE_OK;
    CALVE_TRY(calve_rows_next(batch, printer->rows, err));
    if (!*batch) return CALVE_OK;
    printer->cut_short = (*batch)->length > most - printer->row_count;
    if (printer->cut_short) calve_column_truncate(*batch, (size_t)(most - printer->row_count));
    printer->row_count += (*batch)->length;
    if (!(*batch)->length) *batch = NULL;
    return CALVE_OK;
}

static calve_status flush(calve_printer *printer, calve_error *err) {
    calve_bytes text = calve_buf_view(&printer->out);
    calve_buf_clear(&printer->out);
    return text.size ? printer->emit(printer->self, text, err) : CALVE_OK;
}

calve_status calve_printer_pass_on(calve_printer *printer, calve_error *err) {
    return printer->out.size < PIECE_BYTES ? CALVE_OK : flush(printer, err);
}

static bool is_one_of(uint8_t byte, const char *set) {
    return byte && strchr(set, byte);
}

/* Whether a spreadsheet would compute the cell. Some skip blanks first, and some take full-width signs. */
static bool looks_like_formula(calve_bytes text) {
    if (text.size && is_one_of(text.data[0], "\t\r")) return true;
    while (text.size && text.data[0] <= ' ') text = (calve_bytes){text.data + 1, text.size - 1};
    if (text.size && is_one_of(text.data[0], "=+-@")) return true;
    return text.size >= 3 && text.data[0] == 0xEF && text.data[1] == 0xBC &&
           is_one_of(text.data[2], "\x9D\x8B\x8D\xA0");
}

/* Empty text is quoted, which tells it from NULL. Semicolons and tabs part cells in some locales. */
static calve_status csv_text(calve_buf *out, calve_bytes text, bool guard, calve_error *err) {
    bool formula = guard && looks_like_formula(text), quoted = formula || !text.size;
    for (size_t i = 0; i < text.size && !quoted; i++) {
        uint8_t byte = text.data[i];
        quoted = byte == ',' || byte == '"' || byte == ';' || byte < ' ';
    }
    if (!quoted) return calve_buf_append(out, text.data, text.size, err);
    CALVE_TRY(calve_buf_reserve(out, 2 * text.size + 3, err));
    uint8_t *at = out->data + out->size;
    *at++ = '"';
    if (formula) *at++ = '\'';
    for (size_t i = 0; i < text.size; i++)
        if ((*at++ = text.data[i]) == '"') *at++ = '"';
    *at++ = '"';
    out->size = (size_t)(at - out->data);
    return CALVE_OK;
}

static calve_status csv_cell(calve_printer *printer, const calve_column *column, size_t row,
                             calve_error *err) {
    if (calve_column_is_null(column, row) || column->type->kind == CALVE_UNKNOWN) return CALVE_OK;
    bool guard = !printer->options.raw;
    if (column->type->kind == CALVE_STRING)
        return csv_text(&printer->out, calve_column_bytes(column, row), guard, err);
    if (column->type->kind < CALVE_STRING) return calve_column_format(&printer->out, column, row, err);
    calve_buf_clear(&printer->cell);
    CALVE_TRY(calve_column_format(&printer->cell, column, row, err));
    return csv_text(&printer->out, calve_buf_view(&printer->cell), guard, err);
}

static calve_status print_csv(calve_printer *printer, calve_error *err) {
    const calve_type *schema = printer->rows->schema;
    calve_buf *out = &printer->out;
    for (size_t c = 0; c < schema->field_count; c++) {
        CALVE_TRY(csv_text(out, calve_bytes_of(schema->fields[c].name), !printer->options.raw, err));
        CALVE_TRY(calve_buf_append(out, c + 1 < schema->field_count ? "," : "\n", 1, err));
    }
    for (;;) {
        calve_column *batch;
        CALVE_TRY(calve_printer_next(&batch, printer, err));
        if (!batch) return CALVE_OK;
        for (size_t row = 0; row < batch->length; row++) {
            for (size_t c = 0; c < schema->field_count; c++) {
                CALVE_TRY(csv_cell(printer, &batch->children[c], row, err));
                CALVE_TRY(calve_buf_append(out, c + 1 < schema->field_count ? "," : "\n", 1, err));
            }
            CALVE_TRY(calve_printer_pass_on(printer, err));
        }
    }
}

/* Each row as an object, with `first` before the first, `between` before the others and `after` after each.
 */
static calve_status print_objects(calve_printer *printer, const char *first, const char *between,
                                  const char *after, calve_error *err) {
    for (const char *before = first;;) {
        calve_column *batch;
        CALVE_TRY(calve_printer_next(&batch, printer, err));
        if (!batch) return CALVE_OK;
        for (size_t row = 0; row < batch->length; row++, before = between) {
            CALVE_TRY(calve_buf_append_text(&printer->out, before, err));
            CALVE_TRY(calve_column_format_json(&printer->out, batch, row, err));
            CALVE_TRY(calve_buf_append_text(&printer->out, after, err));
            CALVE_TRY(calve_printer_pass_on(printer, err));
        }
    }
}

static calve_status print_rows(calve_printer *printer, const calve_result *result, calve_error *err) {
    switch (printer->options.format) {
    case CALVE_OUTPUT_TABLE: return calve_print_table(printer, result, err);
    case CALVE_OUTPUT_CSV: return print_csv(printer, err);
    case CALVE_OUTPUT_JSONL: return print_objects(printer, "", "", "\n", err);
    case CALVE_OUTPUT_JSON:
        if (!printer->rows->schema->field_count) return calve_buf_append_text(&printer->out, "{}\n", err);
        if (result->report.is_record) return print_objects(printer, "", "", "\n", err);
        CALVE_TRY(print_objects(printer, "[\n", ",\n", "", err));
        return calve_buf_append_text(&printer->out, printer->row_count ? "\n]\n" : "[]\n", err);
    }
    return calve_error_set(err, CALVE_USAGE, "unknown output format %d", (int)printer->options.format);
}

calve_status calve_print(calve_printer *printer, calve_result *result, calve_error *err) {
    CALVE_TRY(calve_replay_open(&printer->rows, result->replay, err));
    calve_status st = print_rows(printer, result, err);
    if (st == CALVE_OK) st = flush(printer, err);
    calve_rows_free(printer->rows);
    calve_buf_free(&printer->out);
    calve_buf_free(&printer->cell);
    return st;
}

typedef struct {
    calve_write_fn write;
    void *context;
} callback;

static calve_status emit_to_callback(void *self, calve_bytes text, calve_error *err) {
    const callback *to = self;
    if (to->write(to->context, (const char *)text.data, text.size)) return CALVE_OK;
    return calve_error_set(err, CALVE_CANCELLED, "the output was stopped");
}

calve_status calve_result_render(calve_result *result, const calve_output_options *options,
                                 calve_write_fn write, void *context, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    calve_printer printer = {.emit = emit_to_callback, .self = &(callback){write, context}};
    CALVE_TRY(
        calve_sized_copy(&printer.options, sizeof printer.options, options, "calve_output_options", err));
    return calve_print(&printer, result, err);
}
