/* csv.c: the rows of a CSV file. A block of records is split into cells, which are then taken a column at a
 * time, so that each inner loop knows its type. */
#include "base/map.h"
#include "column/append.h"
#include "column/number.h"
#include "format/text/csv_layout.h"
#include "format/text/evidence.h"
#include "format/text/json_value.h"

enum { FIRST_BYTES = 4096 };
enum { BLOCK_CELLS = 2048 }; /* with their text, they stay in the first-level cache */

typedef struct {
    calve_field field; /* with no type, until one is inferred */
    calve_reading reading;
    bool is_unnamed, is_dropped;
} csv_column;

typedef struct {
    calve_csv_layout layout;
    csv_column *columns;
    size_t block_rows;
    calve_evidence **evidence; /* for each slot, for each column */
    unsigned slot_count;

    _Atomic uint64_t blank_row; /* the offset of one that might have been meant as a row of NULLs, or 0 */
} csv_file;

typedef struct {
    const calve_text_file *file;
    csv_file *csv;
    calve_text_chunk *chunk;
    calve_csv_lexer lexer;
    calve_csv_cell *cells;
    size_t rows;
    const uint8_t *total; /* the label of the last row so far, if it says that it is a total */
} block;

static calve_status open_block(block *b, const calve_text_file *file, calve_text_chunk *chunk,
                               calve_error *err) {
    csv_file *csv = file->self;
    CALVE_TRY(
        calve_buf_resize(&chunk->scratch[0], csv->block_rows * csv->layout.width * sizeof *b->cells, err));
    *b = (block){file,
                 csv,
                 chunk,
                 {chunk->bytes.data, chunk->bytes.data + chunk->bytes.size, csv->layout.dialect},
                 (calve_csv_cell *)(void *)chunk->scratch[0].data};
    return CALVE_OK;
}

static calve_status blame(const block *b, calve_status st, const uint8_t *at, const char *column,
                          calve_error *err) {
    return calve_text_blame(err, st, &b->file->input, calve_chunk_offset(b->chunk, at), column);
}

static inline bool is_null(const block *b, const calve_csv_cell *cell) {
    if (cell->quoted && !b->csv->layout.quotes_all) return false;
    return !cell->size ||
           (b->file->settings.nulls.count && calve_text_is_null(&b->file->settings, calve_csv_text(cell)));
}

static bool is_blank_row(const block *b, const calve_csv_cell *cells, size_t count) {
    if (cells[0].size && cells[0].data[0] > ' ' && cells[0].data[0] < 0x80) return false;
    for (size_t i = 0; i < count; i++)
        if (i == b->csv->layout.width || !calve_csv_is_blank(&cells[i]) ||
            (cells[i].quoted && !b->csv->layout.quotes_all))
            return false;
    return true;
}

static calve_status fit_row(const block *b, calve_csv_cell *cells, size_t count, calve_error *err) {
    const calve_csv_layout *layout = &b->csv->layout;
    size_t named = layout->width;
    while (layout->has_header && named > count && !layout->names[named - 1].size) named--;
    if (count == named) {
        for (; count < layout->width; count++) cells[count] = (calve_csv_cell){cells[0].data};
        return CALVE_OK;
    }
    calve_error_set(err, CALVE_INVALID, "the row has %zu cell%s, where there %s %zu column%s; %s", count,
                    count == 1 ? "" : "s", named == 1 ? "is" : "are", named, named == 1 ? "" : "s",
                    count > named ? "quote any cell that holds the delimiter, or set --delimiter or --header"
                                  : "if it is a note below the rows, pass --skip-footer");
    return blame(b, CALVE_INVALID, cells[0].data, count < named ? b->csv->columns[count].field.name : NULL,
                 err);
}

static calve_status next_block(block *b, calve_error *err) {
    size_t width = b->csv->layout.width;
    for (b->rows = 0; b->rows < b->csv->block_rows && b->lexer.at < b->lexer.end;) {
        calve_csv_cell *cells = b->cells + b->rows * width;
        size_t count;
        calve_status st = calve_csv_record(cells, &count, width, &b->lexer, err);
        if (st != CALVE_OK) return blame(b, st, b->lexer.at, NULL, err);
        if (is_blank_row(b, cells, count) && !(count == width && b->file->settings.keep_blank_rows)) {
            uint64_t none = 0;
            if (count == width)
                atomic_compare_exchange_strong(&b->csv->blank_row, &none,
                                               calve_chunk_offset(b->chunk, cells[0].data));
            continue;
        }
        if (count != width) CALVE_TRY(fit_row(b, cells, count, err));
        b->rows++;
    }
    return CALVE_OK;
}

static bool says_total(calve_bytes text) {
    static const char *const WORDS[] = {"total", "totals", "grand total", "subtotal",
                                        "sum",   "summe",  "gesamt"};
    text = calve_text_trim(text);
    text.size -= text.size && text.data[text.size - 1] == ':';
    for (size_t i = 0; i < CALVE_COUNT(WORDS); i++)
        if (calve_text_is_word(text, WORDS[i])) return true;
    return false;
}

static calve_status name_columns(calve_text_file *file, csv_file *csv, calve_map *seen, calve_error *err) {
    for (size_t i = 0; i < csv->layout.width; i++) {
        csv_column *column = &csv->columns[i];
        calve_bytes name = csv->layout.names[i];
        char numbered[32];
        column->is_unnamed = !name.size;
        if (column->is_unnamed) {
            *calve_print_integer(stpcpy(numbered, "column_"), (int64_t)i + 1) = '\0';
            name = calve_bytes_of(numbered);
        }
        CALVE_TRY(calve_text_column(&column->field, &file->arena, &file->settings, name, err));
        CALVE_TRY(calve_map_put(seen, calve_bytes_of(column->field.name), NULL, err));
        column->reading = file->settings.reading;
        if (seen->entries.count > i) continue;
        calve_error_set(err, CALVE_INVALID,
                        "two columns have this name; rename one, or pass --columns with --header");
        return calve_text_blame(err, CALVE_INVALID, &file->input, file->start - (file->start > 0),
                                column->field.name);
    }
    return CALVE_OK;
}

static calve_status begin(calve_text_file *file, calve_error *err) {
    calve_arena *arena = &file->arena;
    csv_file *csv = file->self = CALVE_ARENA_NEW(arena, csv_file, 1);
    CALVE_TRY(calve_allocated(csv, err));
    CALVE_TRY(calve_csv_find_layout(&csv->layout, file, err));
    size_t width = csv->layout.width;
    csv->block_rows = CALVE_MAX(BLOCK_CELLS / CALVE_MAX(width, 1), 8);
    csv->slot_count = calve_pool_slots(file->env->pool);
    CALVE_TRY(calve_allocated(csv->columns = CALVE_ARENA_NEW(arena, csv_column, width), err));
    CALVE_TRY(
        calve_allocated(csv->evidence = CALVE_ARENA_NEW(arena, calve_evidence *, csv->slot_count), err));
    for (unsigned i = 0; i < csv->slot_count; i++)
        CALVE_TRY(calve_allocated(csv->evidence[i] = CALVE_ARENA_NEW(arena, calve_evidence, width), err));
    calve_map seen = {0};
    calve_status st = name_columns(file, csv, &seen, err);
    calve_map_free(&seen);
    return st == CALVE_OK && file->settings.footer > 0
               ? calve_csv_drop_footer(file, &csv->layout.dialect, err)
               : st;
}

static size_t cut(const calve_text_file *file, calve_bytes text) {
    return calve_csv_cut(&((const csv_file *)file->self)->layout.dialect, text);
}

static void survey_column(calve_evidence *total, const block *b, size_t index) {
    const calve_type *type = b->csv->columns[index].field.type;
    if (type && (type->kind < CALVE_INT || type->kind > CALVE_TIMESTAMPTZ_NS)) return;
    /* Text settles a column's type. The first rows are still looked at, to warn of numbers among it. */
    bool may_stop = !type && calve_chunk_offset(b->chunk, b->cells[0].data) - b->file->start > FIRST_BYTES;
    calve_evidence e = *total;
    size_t width = b->csv->layout.width;
    for (const calve_csv_cell *cell = b->cells + index; cell < b->cells + b->rows * width; cell += width) {
        if (e.saw & CALVE_SAW_TEXT && may_stop) break;
        if (is_null(b, cell) || calve_evidence_note_plain(&e, calve_csv_text(cell))) continue;
        *total = e; /* so that `e` can stay in registers */
        calve_evidence_note(total, calve_csv_text(cell), &b->file->settings.reading);
        e = *total;
    }
    *total = e;
}

static bool repeats_header(const calve_csv_layout *layout, const calve_csv_cell *cells) {
    for (size_t i = 0; i < layout->width; i++) {
        calve_bytes text = calve_csv_text(&cells[i]), name = layout->names[i];
        if (text.size < name.size || (name.size && text.data[text.size - 1] != name.data[name.size - 1]))
            return false;
        if (text.size == name.size + 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
            text = (calve_bytes){text.data + 3, name.size};
        if (!calve_bytes_equal(calve_text_trim(text), name)) return false;
    }
    return true;
}

/* Rows that a person would see are not data. */
static calve_status note_strays(block *b, calve_error *err) {
    const calve_csv_layout *layout = &b->csv->layout;
    for (size_t i = 0; b->file->settings.header == CALVE_TEXT_DETECT && i < b->rows; i++) {
        if (!repeats_header(layout, b->cells + i * layout->width)) continue;
        calve_error_set(
            err, CALVE_INVALID,
            "the header comes again; remove it or, if it is data, pass --header with the header's line");
        return blame(b, CALVE_INVALID, b->cells[i * layout->width].data, NULL, err);
    }
    if (!b->rows) return CALVE_OK;
    const calve_csv_cell *last = b->cells + (b->rows - 1) * layout->width, *label = last;
    while (label < last + layout->width - 1 && calve_csv_is_blank(label)) label++;
    b->total = layout->width > 1 && says_total(calve_csv_text(label)) ? label->data : NULL;
    return CALVE_OK;
}

static calve_status survey(const calve_text_file *file, calve_text_chunk *chunk, unsigned slot,
                           calve_error *err) {
    block b;
    CALVE_TRY(open_block(&b, file, chunk, err));
    while (b.lexer.at < b.lexer.end) {
        CALVE_TRY(next_block(&b, err));
        CALVE_TRY(note_strays(&b, err));
        for (size_t i = 0; b.rows && i < b.csv->layout.width; i++)
            survey_column(&b.csv->evidence[slot][i], &b, i);
    }
    if (!b.total || file->settings.footer != CALVE_TEXT_DETECT ||
        chunk->offset + chunk->bytes.size < file->end)
        return CALVE_OK;
    calve_error_set(err, CALVE_INVALID,
                    "the last row looks like a total: pass --skip-footer 1 to leave it out, or --skip-footer "
                    "0 to keep it");
    return blame(&b, CALVE_INVALID, b.total, NULL, err);
}

static calve_status settle(const calve_type **out, calve_text_file *file, calve_error *err) {
    csv_file *csv = file->self;
    size_t width = csv->layout.width, kept = 0;
    calve_evidence *evidence = csv->evidence[0];
    calve_custom custom = {csv->layout.dialect.delimiter};
    for (size_t i = 0; i < width; i++) {
        for (unsigned slot = 1; slot < csv->slot_count; slot++)
            calve_evidence_merge(&evidence[i], &csv->evidence[slot][i]);
        custom.marks |= calve_evidence_mark(&evidence[i]);
    }
    calve_field *fields = CALVE_ARENA_NEW(&file->arena, calve_field, width);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < width; i++) {
        csv_column *column = &csv->columns[i];
        column->is_dropped = column->is_unnamed && !column->field.type && !evidence[i].saw;
        bool is_inferred = !column->field.type;
        CALVE_TRY(calve_evidence_settle(&column->field.type, &column->reading, &file->arena, &evidence[i],
                                        custom, err));
        if (is_inferred && column->field.type->kind == CALVE_STRING &&
            evidence[i].saw & (CALVE_SAW_NUMBER | CALVE_SAW_DATE) && !(evidence[i].saw & CALVE_SAW_CODE))
            calve_env_warn(
                file->env,
                "%s: no one type holds every value of '%s', so they are read as text; --types sets a type",
                file->input.name, column->field.name);
        if (!column->is_dropped) fields[kept++] = column->field;
    }
    if (csv->blank_row)
        calve_env_warn(file->env,
                       "%s: rows with no values, such as line %" PRIu64
                       ", are left out; --keep-blank-rows reads them as NULLs",
                       file->input.name, calve_text_line(&file->input, csv->blank_row));
    return calve_allocated(*out = calve_type_nested(&file->arena, CALVE_STRUCT, fields, kept), err);
}

static calve_status append_strings(calve_column *to, const block *b, size_t index, uint8_t *valid,
                                   calve_error *err) {
    size_t width = b->csv->layout.width, size = 0;
    for (size_t i = 0; i < b->rows; i++) size += b->cells[i * width + index].size;
    CALVE_TRY(calve_buf_reserve(&to->values, size, err));
    int32_t *ends = calve_column_claim_offsets(to, b->rows, err);
    if (!ends) return CALVE_NO_MEMORY;
    uint8_t *bytes = to->values.data;
    size_t end = to->values.size;
    bool all_valid = true;
    for (size_t i = 0; i < b->rows; i++) {
        const calve_csv_cell *cell = &b->cells[i * width + index];
        bool is_valid = !is_null(b, cell);
        valid[i] = is_valid;
        calve_copy_with_slack(bytes + end, cell->data, cell->size);
        end += is_valid ? cell->size : 0;
        ends[i] = (int32_t)end;
        all_valid &= is_valid;
    }
    to->values.size = end;
    return calve_column_extend(to, all_valid ? NULL : valid, b->rows, err);
}

static calve_status append_one(calve_column *to, const block *b, size_t index, const calve_csv_cell *cell,
                               calve_error *err) {
    const csv_column *column = &b->csv->columns[index];
    bool may_be_empty = calve_type_has_bytes(to->type);
    if (is_null(b, cell) || (!may_be_empty && calve_csv_is_blank(cell)))
        return calve_column_append_nulls(to, 1, err);
    calve_status st = calve_type_is_nested(to->type)
                          ? calve_json_append_text(to, calve_csv_text(cell), &b->file->settings, err)
                          : calve_cell_append(to, calve_csv_text(cell), &column->reading, err);
    return st == CALVE_OK ? st : blame(b, st, cell->data, column->field.name, err);
}

/* Runs of plain cells, with any other cell between them taken on its own. */
CALVE_SPECIALISED calve_status append_values(calve_column *to, calve_kind kind, const block *b, size_t index,
                                             calve_error *err) {
    const calve_type *type = to->type;
    size_t width = b->csv->layout.width, value_size = calve_type_width(type), rows = b->rows;
    bool point = b->csv->columns[index].reading.marks == CALVE_DECIMAL_POINT,
         has_nulls = b->file->settings.nulls.count;
    const calve_csv_cell *cell = b->cells + index;
    for (size_t i = 0; i < rows; i++, cell += width) {
        CALVE_TRY(calve_buf_reserve(&to->values, (rows - i) * value_size, err));
        void *values = to->values.data + to->values.size;
        size_t run = 0;
        for (; i < rows && !(has_nulls && is_null(b, cell)) &&
               calve_cell_store_plain(values, run, kind, type, calve_csv_text(cell), point);
             i++, cell += width)
            run++;
        to->values.size += run * value_size;
        if (run) CALVE_TRY(calve_column_extend(to, NULL, run, err));
        if (i < rows) CALVE_TRY(append_one(to, b, index, cell, err));
    }
    return CALVE_OK;
}

static calve_status append_column(calve_column *to, const block *b, size_t index, calve_error *err) {
    switch (to->type->kind) {
    case CALVE_STRING: return append_strings(to, b, index, b->chunk->scratch[1].data, err);
    case CALVE_INT: return append_values(to, CALVE_INT, b, index, err);
    case CALVE_LONG: return append_values(to, CALVE_LONG, b, index, err);
    case CALVE_DOUBLE: return append_values(to, CALVE_DOUBLE, b, index, err);
    case CALVE_DECIMAL: return append_values(to, CALVE_DECIMAL, b, index, err);
    case CALVE_DATE: return append_values(to, CALVE_DATE, b, index, err);
    default:
        for (size_t i = 0; i < b->rows; i++)
            CALVE_TRY(append_one(to, b, index, &b->cells[i * b->csv->layout.width + index], err));
        return CALVE_OK;
    }
}

static calve_status read_rows(calve_column *batch, const calve_text_file *file, calve_text_chunk *chunk,
                              calve_error *err) {
    block b;
    CALVE_TRY(open_block(&b, file, chunk, err));
    CALVE_TRY(calve_buf_resize(&chunk->scratch[1], b.csv->block_rows, err));
    while (b.lexer.at < b.lexer.end) {
        CALVE_TRY(next_block(&b, err));
        calve_column *to = batch->children;
        for (size_t i = 0; i < b.csv->layout.width; i++)
            if (!b.csv->columns[i].is_dropped) CALVE_TRY(append_column(to++, &b, i, err));
        CALVE_TRY(calve_column_extend(batch, NULL, b.rows, err));
    }
    return CALVE_OK;
}

const calve_text_syntax calve_csv_syntax = {begin, cut, survey, settle, read_rows};
