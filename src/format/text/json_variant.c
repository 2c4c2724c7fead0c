/* json_variant.c: JSON to Parquet's Variant encoding, by VariantEncoding.md. */
#include <float.h>

#include "base/map.h"
#include "column/number.h"
#include "format/text/json_value.h"

enum { PRIMITIVE, SHORT_STRING, OBJECT, ARRAY }; /* a header's low two bits */
enum { NULL_ID, TRUE_ID, FALSE_ID, INT8_ID, DOUBLE_ID = 7, DECIMAL4_ID, STRING_ID = 16 };
enum { LONGEST_SHORT_STRING = 63, VERSION = 1 };

typedef struct {
    calve_bytes key;
    size_t id, offset;
} member;

typedef CALVE_VEC(member) members;

typedef struct {
    calve_json_lexer *lexer;
    calve_map names; /* the metadata's dictionary */
    calve_error *err;
} encoder;

static calve_status put(calve_buf *out, calve_uint128 value, size_t size, calve_error *err) {
    uint8_t bytes[sizeof value];
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> 8 * i);
    return calve_buf_append(out, bytes, size, err);
}

static size_t width_of(size_t largest) {
    return largest < 1u << 8 ? 1 : largest < 1u << 16 ? 2 : largest < 1u << 24 ? 3 : 4;
}

static calve_status encode_number(calve_buf *out, calve_bytes text, calve_error *err) {
    calve_figure figure;
    int64_t integer;
    calve_int128 unscaled;
    double real;
    if (calve_scan_integer(&integer, text)) {
        unsigned rank = integer == (int8_t)integer    ? 0
                        : integer == (int16_t)integer ? 1
                        : integer == (int32_t)integer ? 2
                                                      : 3;
        CALVE_TRY(put(out, (INT8_ID + rank) << 2, 1, err));
        return put(out, (uint64_t)integer, (size_t)1 << rank, err);
    }
    if (calve_figure_scan(&figure, text, CALVE_DECIMAL_POINT) && !figure.has_exponent &&
        figure.significant > DBL_DECIMAL_DIG && figure.scale <= CALVE_MAX_PRECISION &&
        calve_scan_decimal(&unscaled, text, CALVE_MAX_PRECISION, figure.scale)) {
        CALVE_TRY(put(out, (DECIMAL4_ID + 2) << 2 | (unsigned)figure.scale << 8, 2, err));
        return put(out, (calve_uint128)unscaled, sizeof unscaled, err);
    }
    if (!calve_scan_real(&real, text, false))
        return calve_error_set(err, CALVE_INVALID, "%.*s is out of range", CALVE_BYTES_ARG(text));
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    CALVE_TRY(put(out, DOUBLE_ID << 2, 1, err));
    return put(out, bits, sizeof bits, err);
}

static calve_status encode(calve_buf *out, encoder *e, calve_json_token token);

static calve_status gather(members *list, calve_buf *values, encoder *e, bool is_object) {
    for (;;) {
        bool found;
        member m = {.offset = values->size};
        calve_map_entry *name;
        calve_json_token token;
        CALVE_TRY(calve_json_item(&found, is_object ? &m.key : NULL, e->lexer, list->count, e->err));
        if (!found) return CALVE_OK;
        if (is_object) {
            CALVE_TRY(calve_map_add(&name, &e->names, m.key, e->err));
            m.id = (size_t)(name - e->names.entries.items);
        }
        CALVE_TRY(CALVE_VEC_PUSH(list, m, e->err));
        CALVE_TRY(calve_json_value(&token, e->lexer, e->err));
        CALVE_TRY(encode(values, e, token));
    }
}

static int by_key(const void *a, const void *b) {
    return calve_bytes_compare(((const member *)a)->key, ((const member *)b)->key);
}

static calve_status put_container(calve_buf *out, members *list, calve_bytes values, encoder *e,
                                  bool is_object) {
    size_t large = list->count > UINT8_MAX, offset_size = width_of(values.size),
           id_size = width_of(e->names.entries.count);
    size_t header = is_object ? OBJECT | (offset_size - 1) << 2 | (id_size - 1) << 4 | large << 6
                              : ARRAY | (offset_size - 1) << 2 | large << 4;
    CALVE_TRY(put(out, header, 1, e->err));
    CALVE_TRY(put(out, list->count, large ? 4 : 1, e->err));
    if (is_object) CALVE_VEC_SORT(list, by_key);
    for (size_t i = 0; is_object && i < list->count; i++) {
        if (i && list->items[i].id == list->items[i - 1].id)
            return calve_error_set(e->err, CALVE_INVALID, "the key '%.*s' comes twice in one object",
                                   CALVE_BYTES_ARG(list->items[i].key));
        CALVE_TRY(put(out, list->items[i].id, id_size, e->err));
    }
    for (size_t i = 0; i < list->count; i++) CALVE_TRY(put(out, list->items[i].offset, offset_size, e->err));
    CALVE_TRY(put(out, values.size, offset_size, e->err));
    return calve_buf_append(out, values.data, values.size, e->err);
}

static calve_status encode(calve_buf *out, encoder *e, calve_json_token token) {
    calve_bytes text = token.text;
    switch (token.kind) {
    case CALVE_JSON_NULL: return put(out, NULL_ID << 2, 1, e->err);
    case CALVE_JSON_BOOLEAN: return put(out, (text.data[0] == 't' ? TRUE_ID : FALSE_ID) << 2, 1, e->err);
    case CALVE_JSON_NUMBER: return encode_number(out, text, e->err);
    case CALVE_JSON_STRING:
        CALVE_TRY(text.size <= LONGEST_SHORT_STRING
                      ? put(out, SHORT_STRING | text.size << 2, 1, e->err)
                      : put(out, STRING_ID << 2 | (uint64_t)text.size << 8, 5, e->err));
        return calve_buf_append(out, text.data, text.size, e->err);
    default: break;
    }
    members list = {0};
    calve_buf values = {0};
    bool is_object = token.kind == CALVE_JSON_OBJECT;
    calve_status st = gather(&list, &values, e, is_object);
    if (st == CALVE_OK) st = put_container(out, &list, calve_buf_view(&values), e, is_object);
    CALVE_VEC_FREE(&list);
    calve_buf_free(&values);
    return st;
}

static calve_status encode_metadata(calve_buf *out, const calve_map *names, calve_error *err) {
    const calve_map_entry *entries = names->entries.items;
    size_t count = names->entries.count, total = 0;
    for (size_t i = 0; i < count; i++) total += entries[i].key.size;
    size_t width = width_of(CALVE_MAX(total, count));
    CALVE_TRY(put(out, VERSION | (width - 1) << 6, 1, err));
    CALVE_TRY(put(out, count, width, err));
    for (size_t i = 0, offset = 0; i < count; offset += entries[i++].key.size)
        CALVE_TRY(put(out, offset, width, err));
    CALVE_TRY(put(out, total, width, err));
    for (size_t i = 0; i < count; i++)
        CALVE_TRY(calve_buf_append(out, entries[i].key.data, entries[i].key.size, err));
    return CALVE_OK;
}

calve_status calve_json_append_variant(calve_column *column, calve_json_token token, calve_json_lexer *lexer,
                                       calve_error *err) {
    encoder e = {lexer, .err = err};
    calve_buf metadata = {0}, value = {0};
    calve_status st = encode(&value, &e, token);
    if (st == CALVE_OK) st = encode_metadata(&metadata, &e.names, err);
    calve_value parts[] = {calve_value_bytes(calve_buf_view(&metadata)),
                           calve_value_bytes(calve_buf_view(&value))};
    if (st == CALVE_OK)
        st = calve_column_append_value(column, &(calve_value){true, .nested = {parts, 2}}, 1, err);
    calve_map_free(&e.names);
    calve_buf_free(&metadata);
    calve_buf_free(&value);
    return st;
}
