/* csv_layout.c: reads the first rows with each likely delimiter, and takes the reading that makes a table.
 *
 * A row is passed over as a title only on evidence, since it might be the header and the next row data. */
#include "format/text/csv_layout.h"

#include "base/vec.h"
#include "column/number.h"
#include "format/text/evidence.h"

enum {
    SAMPLE_BYTES = 1 << 16,
    MOST_SAMPLE_BYTES = 1 << 26,
    SAMPLE_ROWS = 200,
    MOST_TITLES = 40,
    MOST_COLUMNS = 10000
};

typedef struct {
    size_t first, width;  /* its cells */
    size_t filled, reach; /* how many have a value, and how far they go */
    uint64_t start, end;
    bool after_blank;
} row;

/* The first rows that are not blank, read with one delimiter. */
typedef struct {
    calve_csv_dialect dialect;
    calve_buf text;
    CALVE_VEC(calve_csv_cell) cells;
    CALVE_VEC(row) rows;
    bool is_broken; /* by a quote, or by a row of too many cells */
    bool is_too_wide;

    size_t header;  /* among the rows */
    size_t matches; /* of its cells with expected columns */
    bool is_table;  /* every row after it fits it */
} sample;

static void free_sample(sample *s) {
    calve_buf_free(&s->text);
    CALVE_VEC_FREE(&s->cells);
    CALVE_VEC_FREE(&s->rows);
    *s = (sample){0};
}

static const calve_csv_cell *cell_at(const sample *s, size_t index, size_t column) {
    static const calve_csv_cell ABSENT = {(const uint8_t *)""};
    return column < s->rows.items[index].width ? &s->cells.items[s->rows.items[index].first + column]
                                               : &ABSENT;
}

static calve_bytes text_at(const sample *s, size_t index, size_t column) {
    return calve_text_trim(calve_csv_text(cell_at(s, index, column)));
}

static calve_status read_rows(sample *s, const calve_text_file *file, uint64_t size, calve_error *err) {
    CALVE_TRY(calve_text_input_read(&s->text, &file->input, file->start,
                                    CALVE_MIN(file->start + size, file->end), err));
    if (file->start + size < file->end) s->text.size = calve_csv_cut(&s->dialect, calve_buf_view(&s->text));
    s->cells.count = s->rows.count = 0;
    calve_csv_lexer lexer = {s->text.data, s->text.data + s->text.size, s->dialect};
    for (bool after_blank = false; lexer.at < lexer.end && s->rows.count < SAMPLE_ROWS;) {
        row r = {s->cells.count, .start = file->start + (uint64_t)(lexer.at - s->text.data),
                 .after_blank = after_blank};
        CALVE_TRY(CALVE_VEC_RESERVE(&s->cells, MOST_COLUMNS, err));
        s->is_broken =
            calve_csv_record(s->cells.items + r.first, &r.width, MOST_COLUMNS, &lexer, err) != CALVE_OK;
        /* Under the wrong delimiter, one long cell can look like that many. */
        s->is_too_wide = !s->is_broken && r.width > MOST_COLUMNS;
        s->is_broken |= s->is_too_wide;
        if (s->is_broken) break;
        r.end = CALVE_MIN(file->start + (uint64_t)(lexer.at - s->text.data), file->end);
        for (size_t i = 0; i < r.width; i++) {
            if (calve_csv_is_blank(&s->cells.items[r.first + i])) continue;
            r.filled++;
            r.reach = i + 1;
        }
        after_blank = !r.filled;
        if (after_blank) continue;
        s->cells.count += r.width;
        CALVE_TRY(CALVE_VEC_PUSH(&s->rows, r, err));
    }
    return CALVE_OK;
}

static size_t count_matches(const sample *s, size_t index, const calve_text_names *expected) {
    size_t count = 0;
    for (size_t i = 0; expected->fields->field_count && i < s->rows.items[index].reach; i++)
        count += text_at(s, index, i).size && calve_text_names_find(expected, text_at(s, index, i));
    return count;
}

static bool fits_under(const row *r, const row *header) {
    return r->width >= header->reach && r->reach <= header->width;
}

static bool starts_with(const sample *s, size_t index, const char *prefix) {
    const calve_csv_cell *cell = cell_at(s, index, 0);
    return !cell->quoted && cell->size >= strlen(prefix) && memcmp(cell->data, prefix, strlen(prefix)) == 0;
}

/* The commonest width. A title has another, or is padded to it with empty cells. */
static size_t usual_width(const sample *s) {
    size_t best = 0, best_count = 0;
    for (size_t i = 0; i < s->rows.count; i++) {
        size_t count = 0, width = s->rows.items[i].width;
        for (size_t j = 0; j < s->rows.count; j++) count += s->rows.items[j].width == width;
        if (count <= best_count) continue;
        best = width;
        best_count = count;
    }
    return best;
}

/* The first row that spans the table and names most of the columns in use, else the first of all. */
static size_t header_by_shape(const sample *s) {
    size_t width = usual_width(s), filled = 0, reach = 0;
    for (size_t i = 0; i < s->rows.count; i++) {
        if (s->rows.items[i].width != width) continue;
        filled = CALVE_MAX(filled, s->rows.items[i].filled);
        reach = CALVE_MAX(reach, s->rows.items[i].reach);
    }
    for (size_t i = 0; i < CALVE_MIN(s->rows.count, MOST_TITLES); i++) {
        const row *r = &s->rows.items[i];
        bool is_comment = starts_with(s, i, "# ") && (r->width != width || width == 1);
        bool lacks_only_an_index = r->filled + 1 == filled && r->reach == reach;
        if (!is_comment && r->width >= reach &&
            (r->filled == filled || lacks_only_an_index || (r->reach >= reach && 2 * r->filled > filled)))
            return i;
    }
    return 0;
}

static void find_header(sample *s, const calve_text_settings *settings) {
    if (!s->rows.count) return;
    if (settings->header == CALVE_TEXT_DETECT) s->header = header_by_shape(s);
    if (settings->header != CALVE_TEXT_NONE)
        s->matches = count_matches(s, s->header, &settings->expected_names);
    for (size_t i = 0; settings->header == CALVE_TEXT_DETECT && i < CALVE_MIN(s->rows.count, MOST_TITLES);
         i++) {
        size_t matches = count_matches(s, i, &settings->expected_names);
        if (matches <= s->matches) continue;
        s->header = i;
        s->matches = matches;
    }
    s->is_table = !s->is_broken;
    for (size_t i = s->header + 1; i < s->rows.count; i++)
        s->is_table &= fits_under(&s->rows.items[i], &s->rows.items[s->header]);
}

static size_t width_of(const sample *s) {
    return s->rows.count ? s->rows.items[s->header].width : 0;
}

/* As in "id, name, price". */
static bool is_padded(const sample *s) {
    for (size_t i = 1; i < width_of(s); i++) {
        const calve_csv_cell *cell = cell_at(s, s->header, i);
        if (cell->quoted || !cell->size || cell->data[0] != ' ') return false;
    }
    return width_of(s) > 1;
}

static calve_status take_sample(sample *s, const calve_text_file *file, uint8_t delimiter, bool trim,
                                calve_error *err) {
    *s = (sample){{delimiter, (uint8_t)file->settings.quote, trim}};
    for (uint64_t size = SAMPLE_BYTES;; size *= 4) {
        CALVE_TRY(read_rows(s, file, size, err));
        if (s->rows.count > 2 || s->is_broken || file->start + size >= file->end || size >= MOST_SAMPLE_BYTES)
            break;
    }
    find_header(s, &file->settings);
    if (trim || !is_padded(s)) return CALVE_OK;
    free_sample(s);
    return take_sample(s, file, delimiter, true, err);
}

/* Positive if `a` is the better reading. */
static int compare(const sample *a, const sample *b) {
    if (a->matches != b->matches) return a->matches > b->matches ? 1 : -1;
    if (a->is_too_wide != b->is_too_wide) /* too many columns are likelier than a single one */
        return (a->is_too_wide ? width_of(b) <= 1 : width_of(a) > 1) ? 1 : -1;
    if (!a->rows.count || !b->rows.count) return (a->rows.count > 0) - (b->rows.count > 0);
    if ((width_of(a) > 1) != (width_of(b) > 1)) return width_of(a) > 1 ? 1 : -1;
    uint64_t a_start = a->rows.items[a->header].start, b_start = b->rows.items[b->header].start;
    if (width_of(a) == 1) return a_start == b_start ? 0 : a_start < b_start ? 1 : -1;
    if (a->is_table != b->is_table &&
        (a_start == b_start || (a->is_table ? a : b)->rows.items[(a->is_table ? a : b)->header].after_blank))
        return a->is_table ? 1 : -1;
    if (a_start != b_start) return a_start < b_start ? 1 : -1;
    return (width_of(a) > width_of(b)) - (width_of(a) < width_of(b));
}

static const char *delimiter_name(uint8_t delimiter) {
    return delimiter == '\t' ? "tab" : delimiter == ',' ? "','" : delimiter == ';' ? "';'" : "'|'";
}

static calve_status choose_delimiter(sample *best, const calve_text_file *file, int given, calve_error *err) {
    bool trim = file->settings.trim;
    if (given != CALVE_TEXT_DETECT) return take_sample(best, file, given ? (uint8_t)given : '\n', trim, err);
    const char *likely = file->format == CALVE_TEXT_TSV ? "\t,;|" : ",;\t|";
    CALVE_TRY(take_sample(best, file, (uint8_t)*likely, trim, err));
    if (file->format == CALVE_TEXT_TSV && width_of(best) > 1) return CALVE_OK;
    uint8_t rival = 0;
    while (*++likely) {
        sample other;
        calve_status st = take_sample(&other, file, (uint8_t)*likely, trim, err);
        int order = st == CALVE_OK ? compare(&other, best) : -1;
        if (order >= 0) rival = order == 0 && width_of(best) > 1 ? other.dialect.delimiter : 0;
        if (order > 0) {
            sample worse = *best;
            *best = other;
            other = worse;
        }
        free_sample(&other);
        CALVE_TRY(st);
    }
    if (!rival) return CALVE_OK;
    calve_error_set(err, CALVE_INVALID, "the delimiter is ambiguous: pass --delimiter %s or --delimiter %s",
                    delimiter_name(best->dialect.delimiter), delimiter_name(rival));
    return calve_text_blame(err, CALVE_INVALID, &file->input, best->rows.items[best->header].start, NULL);
}

static bool is_value(calve_bytes text, const calve_text_file *file) {
    calve_evidence e = {0};
    calve_evidence_note(&e, text, &file->settings.reading);
    return e.saw & CALVE_SAW_KINDS & ~(unsigned)CALVE_SAW_TEXT && !calve_text_is_word(text, "inf");
}

/* Whether some column has a name above a number or a date. */
static bool heads_values(const sample *s, const calve_text_file *file) {
    for (size_t i = 0; s->header + 1 < s->rows.count && i < width_of(s); i++)
        if (is_value(text_at(s, s->header + 1, i), file)) return true;
    return false;
}

static calve_status confirm_header(const sample *s, const calve_text_file *file, calve_error *err) {
    enum { LONGEST_SHOWN = 60 };
    const row *rows = s->rows.items, *header = &rows[s->header];
    uint64_t line = calve_text_line(&file->input, header->start),
             first_line = calve_text_line(&file->input, rows[0].start);
    if (starts_with(s, 0, "```"))
        return calve_error_set(err, CALVE_INVALID,
                               "line %" PRIu64 " is a Markdown fence; remove it and its twin", first_line);
    for (size_t i = 0; !s->matches && i < header->reach; i++) {
        calve_bytes text = text_at(s, s->header, i);
        if (!is_value(text, file)) continue;
        return calve_error_set(
            err, CALVE_INVALID,
            "line %" PRIu64 ", column %zu: '%.*s' looks like a value and not a column's name; pass --header "
            "with the header's line number, or --columns with the names if there is no header",
            line, i + 1, (int)CALVE_MIN(text.size, LONGEST_SHOWN), (const char *)text.data);
    }
    bool stands_apart = !s->header && header->width == 1 && s->rows.count > 2 && rows[1].after_blank &&
                        !rows[2].after_blank && !is_value(text_at(s, 1, 0), file);
    bool is_unproven = s->header && !header->after_blank && s->matches < 2 && !heads_values(s, file) &&
                       !(width_of(s) > 1 && starts_with(s, s->header - 1, "# "));
    if ((stands_apart && !s->matches) || is_unproven)
        return calve_error_set(err, CALVE_INVALID,
                               "line %" PRIu64 " is ambiguous: pass --header %" PRIu64
                               " if it is the header, or --header %" PRIu64 " if it is a title",
                               first_line, first_line,
                               stands_apart ? calve_text_line(&file->input, rows[1].start) : line);
    if (s->header)
        calve_env_warn(file->env,
                       "%s: the header is on line %" PRIu64
                       ", and what is above it is left out; --header names another line",
                       file->input.name, line);
    return CALVE_OK;
}

static calve_status skip_to_line(calve_text_file *file, int64_t line, calve_buf *text, calve_error *err) {
    for (int64_t at = 1; at < line;) {
        if (file->start >= file->end)
            return calve_error_set(err, CALVE_INVALID, "--header %" PRId64 " is past its last line", line);
        CALVE_TRY(calve_text_input_read(text, &file->input, file->start,
                                        CALVE_MIN(file->start + SAMPLE_BYTES, file->end), err));
        uint8_t ending = memchr(text->data, '\n', text->size) ? '\n' : '\r';
        size_t i = 0;
        while (i < text->size && at < line) at += text->data[i++] == ending;
        file->start += i;
    }
    return CALVE_OK;
}

/* Excel takes the delimiter from a first line such as sep=; */
static calve_status take_excel_hint(int *delimiter, calve_text_file *file, calve_buf *text,
                                    calve_error *err) {
    enum { HINT_SIZE = 6 };
    CALVE_TRY(calve_text_input_read(text, &file->input, file->start,
                                    CALVE_MIN(file->start + HINT_SIZE, file->end), err));
    if (text->size < HINT_SIZE || memcmp(text->data, "sep=", 4) != 0 ||
        (text->data[5] != '\n' && text->data[5] != '\r'))
        return CALVE_OK;
    if (*delimiter == CALVE_TEXT_DETECT) *delimiter = text->data[4];
    if (file->settings.header <= 1) file->start += HINT_SIZE;
    return CALVE_OK;
}

static calve_status name_columns(calve_csv_layout *out, calve_text_file *file, const sample *s,
                                 calve_error *err) {
    const calve_text_list *given = &file->settings.columns;
    const calve_type *expected = file->settings.expected;
    out->width = given->count ? given->count : width_of(s);
    calve_bytes *names = CALVE_ARENA_NEW(&file->arena, calve_bytes, out->width);
    CALVE_TRY(calve_allocated(out->names = names, err));
    if (!out->has_header && !given->count && out->width && expected->field_count)
        return calve_error_set(err, CALVE_USAGE, "with no header, name its columns with --columns");
    for (size_t i = 0; i < out->width; i++) {
        calve_bytes name = given->count      ? calve_bytes_of(given->items[i])
                           : out->has_header ? text_at(s, s->header, i)
                                             : calve_bytes_of("");
        CALVE_TRY(calve_allocated(names[i].data = calve_arena_copy(&file->arena, name.data, name.size), err));
        names[i].size = name.size;
    }
    return CALVE_OK;
}

static bool quotes_all(const sample *s) {
    for (size_t i = s->rows.items[s->header].first; i < s->cells.count; i++)
        if (!s->cells.items[i].quoted) return false;
    return true;
}

/* No row could be read, so the first has a bad quote. */
static calve_status refuse_first_row(const sample *s, const calve_text_file *file, calve_buf *text,
                                     calve_error *err) {
    CALVE_TRY(calve_text_input_read(text, &file->input, file->start,
                                    CALVE_MIN(file->start + SAMPLE_BYTES, file->end), err));
    calve_csv_lexer lexer = {text->data, text->data + text->size, s->dialect};
    calve_status st = CALVE_OK;
    for (size_t count; st == CALVE_OK && lexer.at < lexer.end;)
        st = calve_csv_record(NULL, &count, 0, &lexer, err);
    if (st == CALVE_OK) st = calve_error_set(err, CALVE_INVALID, "its header cannot be found; pass --header");
    return calve_text_blame(err, st, &file->input, file->start + (uint64_t)(lexer.at - text->data), NULL);
}

static calve_status find_layout(calve_csv_layout *out, calve_text_file *file, sample *s, calve_buf *text,
                                calve_error *err) {
    const calve_text_settings *settings = &file->settings;
    int delimiter = settings->delimiter;
    CALVE_TRY(take_excel_hint(&delimiter, file, text, err));
    CALVE_TRY(skip_to_line(file, settings->header, text, err));
    CALVE_TRY(choose_delimiter(s, file, delimiter, err));
    if (s->is_too_wide)
        return calve_error_set(err, CALVE_UNSUPPORTED, "it has more than %d columns", MOST_COLUMNS);
    *out = (calve_csv_layout){s->dialect, .has_header = settings->header != CALVE_TEXT_NONE && s->rows.count};
    if (!s->rows.count && (s->is_broken || file->start + s->text.size < file->end))
        return refuse_first_row(s, file, text, err);
    if (out->has_header && settings->header == CALVE_TEXT_DETECT) CALVE_TRY(confirm_header(s, file, err));
    if (out->has_header) file->start = s->rows.items[s->header].end;
    out->quotes_all = out->has_header && quotes_all(s);
    CALVE_TRY(name_columns(out, file, s, err));
    if (!out->width) file->start = file->end;
    return CALVE_OK;
}

calve_status calve_csv_find_layout(calve_csv_layout *out, calve_text_file *file, calve_error *err) {
    sample s = {0};
    calve_buf text = {0};
    calve_status st = find_layout(out, file, &s, &text, err);
    free_sample(&s);
    calve_buf_free(&text);
    return st;
}

/* Counts the rows that are not blank, up to `most`, and gives the offset after the last one counted. Quotes
 * can be followed only from the start. */
static calve_status count_rows(uint64_t *count, uint64_t *end, uint64_t most, const calve_text_file *file,
                               const calve_csv_dialect *dialect, calve_buf *text, calve_error *err) {
    *count = 0;
    *end = file->start;
    for (uint64_t at = file->start, size = SAMPLE_BYTES; at < file->end && *count < most;) {
        CALVE_TRY(calve_env_check(file->env, err));
        CALVE_TRY(calve_text_input_read(text, &file->input, at, CALVE_MIN(at + size, file->end), err));
        size_t whole = at + size < file->end ? calve_csv_cut(dialect, calve_buf_view(text)) : text->size;
        calve_csv_lexer lexer = {text->data, text->data + whole, *dialect};
        while (lexer.at < lexer.end && *count < most) {
            size_t filled = 0;
            calve_status st = calve_csv_record(NULL, &filled, 0, &lexer, err);
            uint64_t offset = CALVE_MIN(at + (uint64_t)(lexer.at - text->data), file->end);
            CALVE_TRY(calve_text_blame(err, st, &file->input, offset, NULL));
            *count += filled > 0;
            if (filled) *end = offset;
        }
        size = whole ? SAMPLE_BYTES : 2 * size;
        at += whole;
    }
    return CALVE_OK;
}

calve_status calve_csv_drop_footer(calve_text_file *file, const calve_csv_dialect *dialect,
                                   calve_error *err) {
    calve_buf text = {0};
    uint64_t count, end, dropped = (uint64_t)file->settings.footer;
    calve_status st = count_rows(&count, &end, UINT64_MAX, file, dialect, &text, err);
    if (st == CALVE_OK)
        st = count_rows(&count, &end, count - CALVE_MIN(count, dropped), file, dialect, &text, err);
    if (st == CALVE_OK) file->end = end;
    calve_buf_free(&text);
    return st;
}
