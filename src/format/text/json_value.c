/* json_value.c: see json_value.h. */
#include "format/text/json_value.h"

#include "base/map.h"
#include "column/append.h"
#include "column/field_index.h"

static inline calve_status add_row(calve_column *column, calve_error *err) {
    if (column->valid.size) return calve_column_extend(column, NULL, 1, err);
    column->length++;
    return CALVE_OK;
}

static inline calve_status end_at(calve_column *column, size_t extent, calve_error *err) {
    if (extent > INT32_MAX) return calve_column_check_extent(extent, err);
    int32_t *end = calve_column_claim_offsets(column, 1, err);
    if (!end) return CALVE_NO_MEMORY;
    *end = (int32_t)extent;
    return add_row(column, err);
}

static calve_status mismatch(const calve_type *type, calve_json_kind kind, calve_error *err) {
    static const char *const NAMES[] = {"null",     "true or false", "a number",
                                        "a string", "an array",      "an object"};
    return calve_error_set(err, CALVE_INVALID, "%s is not a valid %s", NAMES[kind], CALVE_TYPE_NAME(type));
}

CALVE_SPECIALISED calve_status append_scalar(calve_column *column, calve_json_token token,
                                             const calve_reading *given, calve_error *err) {
    const calve_type *type = column->type;
    if (type->kind == CALVE_STRING) {
        uint8_t *to = calve_buf_claim(&column->values, token.text.size, err);
        if (!to) return CALVE_NO_MEMORY;
        calve_copy_with_slack(to, token.text.data, token.text.size);
        return end_at(column, column->values.size, err);
    }
    bool is_numeric = type->kind >= CALVE_INT && type->kind <= CALVE_DECIMAL;
    if (token.kind >= CALVE_JSON_ARRAY ||
        (token.kind != CALVE_JSON_STRING && !is_numeric && type->kind != CALVE_BOOLEAN))
        return mismatch(type, token.kind, err);
    /* A string may come from a spreadsheet, but "1.250" is also how decimals are printed. */

    bool point =
        token.kind == CALVE_JSON_NUMBER || (is_numeric && !given->mark_was_given && type->kind > CALVE_LONG &&
                                            !memchr(token.text.data, ',', token.text.size));
    CALVE_TRY(calve_buf_reserve(&column->values, sizeof(calve_int128), err));
    if (!calve_cell_store_plain(column->values.data, column->length, type->kind, type, token.text, point)) {
        calve_reading reading = *given;
        if (point) reading.marks = CALVE_DECIMAL_POINT;
        return calve_cell_append(column, token.text, &reading, err);
    }
    column->values.size += calve_type_width(type);
    return add_row(column, err);
}

/* Members tend to come in the order of the fields, and to be spelt as they are. */
static const calve_field *find_member(const calve_type *type, const calve_json_rows *rows, calve_bytes key,
                                      size_t likely) {
    if (likely < type->field_count && calve_bytes_equal(key, calve_bytes_of(type->fields[likely].name)))
        return &type->fields[likely];
    for (const calve_field *field = NULL; (field = calve_next_namesake(type, key, field));)
        if (memcmp(field->name, key.data, key.size) == 0) return field;
    if (!rows) return calve_text_match(type, key);
    const calve_field *found = calve_text_names_find(&rows->names, key);
    return found ? &type->fields[found - rows->names.fields->fields] : NULL;
}

/* NULL at the end of the object. */
static calve_status next_member(const calve_field **out, calve_json_lexer *lexer, const calve_type *type,
                                const calve_json_rows *rows, size_t index, size_t likely, calve_error *err) {
    bool found;
    calve_bytes key;
    *out = NULL;
    CALVE_TRY(calve_json_item(&found, &key, lexer, index, err));
    if (!found || (*out = find_member(type, rows, key, likely))) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "there is no field for the key '%.*s'", CALVE_BYTES_ARG(key));
}

static calve_status append_struct(calve_column *column, calve_json_reader *r, calve_error *err) {
    const calve_type *type = column->type;
    const calve_json_rows *rows = r->lexer.depth == 1 ? r->rows : NULL;
    const calve_json_column *columns = rows ? rows->columns : NULL;
    for (size_t i = 0, likely = 0;; i++) {
        const calve_field *field;
        if (columns && i && likely < type->field_count && columns[likely].plain_key.size &&
            calve_json_take_key(&r->lexer, columns[likely].plain_key))
            field = &type->fields[likely];
        else
            CALVE_TRY(next_member(&field, &r->lexer, type, rows, i, likely, err));
        if (!field) break;
        likely = (size_t)(field - type->fields) + 1;
        calve_column *child = &column->children[likely - 1];
        if (columns)
            r->reading.orders =
                calve_narrow_orders(r->settings->reading.orders, columns[likely - 1].orders_out);
        calve_status st = child->length > column->length
                              ? calve_error_set(err, CALVE_INVALID, "the key comes twice in one object")
                              : calve_json_append(child, r, err);
        if (st == CALVE_OK) continue;
        if (r->column) calve_error_wrap(err, st, "field '%s'", r->column);
        r->column = field->name;
        return st;
    }
    for (size_t i = 0; i < type->field_count; i++) {
        if (column->children[i].length > column->length) continue;
        if (columns && columns[i].is_key) {
            r->column = type->fields[i].name;
            return calve_error_set(err, CALVE_INVALID, "the row lacks this key; write null if it is NULL");
        }
        CALVE_TRY(calve_column_append_nulls(&column->children[i], 1, err));
    }
    return add_row(column, err);
}

static calve_status append_list(calve_column *column, calve_json_reader *r, calve_error *err) {
    for (size_t i = 0;; i++) {
        bool found;
        CALVE_TRY(calve_json_item(&found, NULL, &r->lexer, i, err));
        if (!found) return end_at(column, column->children[0].length, err);
        CALVE_TRY(calve_json_append(&column->children[0], r, err));
    }
}

static calve_status append_entries(calve_column *column, calve_map *seen, calve_json_reader *r,
                                   calve_error *err) {
    calve_column *keys = &column->children[0];
    for (size_t i = 0;; i++) {
        bool found;
        calve_json_token key = {CALVE_JSON_STRING};
        CALVE_TRY(calve_json_item(&found, &key.text, &r->lexer, i, err));
        if (!found) return end_at(column, keys->length, err);
        CALVE_TRY(calve_map_put(seen, key.text, NULL, err));
        if (seen->entries.count == i)
            return calve_error_set(err, CALVE_INVALID, "the key '%.*s' comes twice in one object",
                                   CALVE_BYTES_ARG(key.text));
        CALVE_TRY(calve_type_is_nested(keys->type) ? calve_json_append_text(keys, key.text, r->settings, err)
                                                   : append_scalar(keys, key, &r->reading, err));
        CALVE_TRY(calve_json_append(&column->children[1], r, err));
    }
}

calve_status calve_json_append(calve_column *column, calve_json_reader *r, calve_error *err) {
    calve_kind kind = column->type->kind;
    calve_json_token token;
    CALVE_TRY(calve_json_value(&token, &r->lexer, err));
    if (token.kind == CALVE_JSON_NULL ||
        (token.kind == CALVE_JSON_STRING && calve_text_is_null(r->settings, token.text)))
        return calve_column_append_nulls(column, 1, err);
    if (kind == CALVE_VARIANT) return calve_json_append_variant(column, token, &r->lexer, err);
    if (!calve_type_is_nested(column->type)) {
        if (token.kind >= CALVE_JSON_ARRAY) CALVE_TRY(calve_json_finish(&token, &r->lexer, err));
        return append_scalar(column, token, &r->reading, err);
    }
    if (token.kind != (kind == CALVE_LIST ? CALVE_JSON_ARRAY : CALVE_JSON_OBJECT))
        return mismatch(column->type, token.kind, err);
    if (kind == CALVE_LIST) return append_list(column, r, err);
    if (kind == CALVE_STRUCT) return append_struct(column, r, err);
    calve_map seen = {0};
    calve_status st = append_entries(column, &seen, r, err);
    calve_map_free(&seen);
    return st;
}

calve_status calve_json_append_text(calve_column *column, calve_bytes text,
                                    const calve_text_settings *settings, calve_error *err) {
    calve_buf copy = {0};
    CALVE_TRY(calve_buf_append(&copy, text.data, text.size, err));
    memset(copy.data + copy.size, 0, CALVE_BUF_SLACK);
    calve_json_reader r = {{copy.data, copy.data + copy.size}, settings, settings->reading};
    calve_status st = calve_json_append(column, &r, err);
    if (r.column) calve_error_wrap(err, st, "field '%s'", r.column);
    calve_json_peek(&r.lexer);
    if (st == CALVE_OK && r.lexer.at < r.lexer.end) st = calve_json_unexpected(&r.lexer, "nothing more", err);
    calve_buf_free(&copy);
    return st;
}
