/* json.c: a file of JSON objects: one on each line, or laid out freely, or all in one array. */
#include "format/text/json_shape.h"
#include "format/text/json_value.h"

enum { PEEK = 1 << 16 };

typedef struct {
    bool in_array;
    calve_shape *shapes; /* one for each slot */
    unsigned shape_count;
    calve_json_rows rows;
} json_file;

static void clear_shapes(void *self) {
    json_file *json = self;
    for (unsigned i = 0; i < json->shape_count; i++) calve_shape_clear(&json->shapes[i]);
}

/* The end of the last object that closes in `text`. */
static size_t end_of_objects(calve_bytes text) {
    size_t end = 0;
    int64_t depth = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') {
            for (i++; i < text.size && text.data[i] != '"'; i++) i += text.data[i] == '\\';
        } else if (text.data[i] == '{') {
            depth++;
        } else if (text.data[i] == '}' && --depth <= 0) {
            end = i + 1;
        }
    }
    return end;
}

/* A line that starts with a brace, after one that ends with a brace, starts a row: inside one, a comma would
 * lie between them. */
static size_t cut(const calve_text_file *file, calve_bytes text) {
    const json_file *json = file->self;
    for (size_t i = text.size; !json->in_array && i-- > 3;) {
        if (text.data[i] != '{' || text.data[i - 1] != '\n') continue;
        if (text.data[i - 2 - (text.data[i - 2] == '\r')] == '}') return i;
    }
    return end_of_objects(text);
}

static calve_status find_rows(json_file *json, calve_text_file *file, calve_buf *text, calve_error *err) {
    CALVE_TRY(calve_text_input_read(text, &file->input, file->start, CALVE_MIN(file->start + PEEK, file->end),
                                    err));
    calve_json_lexer lexer = {text->data};
    json->in_array = calve_json_peek(&lexer) == '[';
    if (!json->in_array) return CALVE_OK;
    file->start += (uint64_t)(lexer.at - text->data) + 1;
    uint64_t tail = file->end - CALVE_MIN(file->end - file->start, PEEK);
    CALVE_TRY(calve_text_input_read(text, &file->input, tail, file->end, err));
    while (text->size && text->data[text->size - 1] <= ' ') text->size--;
    if (!text->size || text->data[text->size - 1] != ']') {
        calve_error_set(err, CALVE_INVALID, "the JSON is cut short: its array is never closed");
        return calve_text_blame(err, CALVE_INVALID, &file->input, tail + text->size, NULL);
    }
    file->end = tail + text->size - 1;
    return CALVE_OK;
}

static calve_status begin(calve_text_file *file, calve_error *err) {
    json_file *json = file->self = CALVE_ARENA_NEW(&file->arena, json_file, 1);
    CALVE_TRY(calve_allocated(json, err));
    json->shape_count = calve_pool_slots(file->env->pool);
    CALVE_TRY(
        calve_allocated(json->shapes = CALVE_ARENA_NEW(&file->arena, calve_shape, json->shape_count), err));
    CALVE_TRY(calve_arena_own(&file->arena, json, clear_shapes, err));
    calve_buf text = {0};
    calve_status st = find_rows(json, file, &text, err);
    calve_buf_free(&text);
    return st;
}

static calve_json_lexer lexer_of(calve_text_chunk *chunk) {
    chunk->bytes.data[chunk->bytes.size] = 0;
    return (calve_json_lexer){chunk->bytes.data, chunk->bytes.data + chunk->bytes.size};
}

/* Moves to the next row, if there is one. Files that were joined may have a byte order mark between them. */
static calve_status next_row(bool *found, calve_json_lexer *lexer, const json_file *json, calve_error *err) {
    if (calve_json_peek(lexer) == ',' && json->in_array) lexer->at++;
    if (memcmp(lexer->at, "\xEF\xBB\xBF", 3) == 0) lexer->at += 3;
    *found = calve_json_peek(lexer) == '{';
    return *found || lexer->at >= lexer->end ? CALVE_OK
                                             : calve_json_unexpected(lexer, "an object for each row", err);
}

static calve_status survey(const calve_text_file *file, calve_text_chunk *chunk, unsigned slot,
                           calve_error *err) {
    const json_file *json = file->self;
    calve_json_lexer lexer = lexer_of(chunk);
    calve_json_token brace;
    calve_status st;
    for (bool found; (st = next_row(&found, &lexer, json, err)) == CALVE_OK && found;) {
        CALVE_CHECK(calve_json_value(&brace, &lexer, err));
        CALVE_CHECK(calve_shape_note_row(&json->shapes[slot], &lexer, file, chunk, err));
    }
done:
    return calve_text_blame(err, st, &file->input, calve_chunk_offset(chunk, lexer.at), NULL);
}

static calve_status settle(const calve_type **out, calve_text_file *file, calve_error *err) {
    json_file *json = file->self;
    for (unsigned i = 1; i < json->shape_count; i++)
        CALVE_TRY(calve_shape_merge_rows(&json->shapes[0], &json->shapes[i], err));
    CALVE_TRY(calve_shape_columns(out, file, &json->shapes[0], err));
    const calve_type *schema = *out;
    calve_json_rows *rows = &json->rows;
    CALVE_TRY(calve_allocated(
        rows->columns = CALVE_ARENA_NEW(&file->arena, calve_json_column, schema->field_count), err));
    CALVE_TRY(calve_text_names_index(&rows->names, &file->arena, schema, err));

    const calve_map *members = &json->shapes[0].members;
    for (size_t i = 0; i < members->entries.count; i++) {
        calve_bytes key = members->entries.items[i].key;
        const calve_shape *shape = members->entries.items[i].value;
        const calve_field *field = calve_text_names_find(&rows->names, key);
        if (!field) continue;
        calve_json_column *column = &rows->columns[field - schema->fields];
        column->orders_out |= shape->evidence.orders_out;
        column->is_key = calve_text_match(file->settings.keys, calve_bytes_of(field->name));
        if (shape->has_plain_key) column->plain_key = key;
    }
    return CALVE_OK;
}

static calve_status read_rows(calve_column *batch, const calve_text_file *file, calve_text_chunk *chunk,
                              calve_error *err) {
    const json_file *json = file->self;
    /* With no key in the file, the batch has the columns that were expected. */
    const calve_json_rows *rows = json->rows.names.fields->field_count ? &json->rows : NULL;
    calve_json_reader r = {lexer_of(chunk), &file->settings, file->settings.reading, rows};
    calve_status st;
    for (bool found; (st = next_row(&found, &r.lexer, json, err)) == CALVE_OK && found;) {
        /* {} is a blank row. */
        calve_json_lexer inside = {r.lexer.at + 1};
        if (calve_json_peek(&inside) == '}' && !file->settings.keep_blank_rows)
            r.lexer.at = inside.at + 1;
        else
            CALVE_CHECK(calve_json_append(batch, &r, err));
    }
done:
    return calve_text_blame(err, st, &file->input, calve_chunk_offset(chunk, r.lexer.at), r.column);
}

const calve_text_syntax calve_json_syntax = {begin, cut, survey, settle, read_rows};
