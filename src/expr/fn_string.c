/* fn_string.c: functions on strings and binary. Positions count code points, or bytes, from 1. */
#include "column/append.h"
#include "column/scalar.h"
#include "expr/coerce.h"
#include "expr/function.h"

static calve_bytes after(calve_bytes text, size_t size) {
    return size ? (calve_bytes){text.data + size, text.size - size} : text;
}

/* The offset of the first occurrence, or SIZE_MAX. */
static size_t search(calve_bytes text, calve_bytes part) {
    if (!part.size) return 0;
    const uint8_t *found = text.size ? memmem(text.data, text.size, part.data, part.size) : NULL;
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

static calve_status append(const calve_row_call *call, calve_bytes bytes, calve_error *err) {
    return calve_buf_append(call->text, bytes.data, bytes.size, err);
}

static calve_status give_text(calve_value *out, const calve_row_call *call, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(call->text, 0, err));
    *out = calve_value_bytes(calve_buf_view(call->text));
    return CALVE_OK;
}

static calve_status append_repeated(const calve_row_call *call, calve_bytes bytes, int64_t times,
                                    calve_error *err) {
    if (times > 0 && bytes.size > (size_t)(INT32_MAX / times))
        return calve_error_set(err, CALVE_INVALID, "the result would be longer than 2 GB");
    return calve_buf_append_repeated(call->text, bytes.data, bytes.size, (size_t)CALVE_MAX(times, 0), err);
}

static bool is_text(const calve_row_call *call) {
    return call->expr->args[0]->type->kind == CALVE_STRING;
}

static int64_t length_of(const calve_row_call *call) {
    return (int64_t)(is_text(call) ? calve_utf8_length(call->args[0].bytes) : call->args[0].bytes.size);
}

static calve_status length_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    *out = calve_value_integer(length_of(call));
    return CALVE_OK;
}

static calve_bytes head(const calve_row_call *call, calve_bytes text, int64_t count) {
    size_t wanted = (size_t)CALVE_MAX(count, 0);
    return is_text(call) ? calve_utf8_prefix(text, wanted)
                         : (calve_bytes){text.data, CALVE_MIN(text.size, wanted)};
}

enum { LEFT = 1, RIGHT = 2, BOTH = 3 };

static calve_status substring_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    int64_t number = call->args[1].integer, start = 0, end = number;
    if (call->routine->variant == RIGHT) {
        end = length_of(call);
        start = end - number;
    } else if (call->routine->variant != LEFT) {
        start = number < 0 ? length_of(call) + number : number - (number > 0);
        end = start + (call->count > 2 ? call->args[2].integer : INT32_MAX);
    }
    calve_bytes text = head(call, call->args[0].bytes, end);
    *out = calve_value_bytes(after(text, head(call, text, start).size));
    return CALVE_OK;
}

enum { TEXT_FIRST = 4 }; /* Spark's trim, ltrim and rtrim take the characters first, but btrim last */

static calve_status trim_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    int sides = call->routine->variant;
    size_t at = sides & TEXT_FIRST ? 0 : call->count - 1;
    calve_bytes text = call->args[at].bytes,
                unwanted = call->count > 1 ? call->args[!at].bytes : calve_bytes_of(" ");
    while (sides & LEFT && text.size) {
        calve_bytes first = calve_utf8_prefix(text, 1);
        if (!first.size || search(unwanted, first) == SIZE_MAX) break;
        text = after(text, first.size);
    }
    while (sides & RIGHT && text.size) {
        size_t last = text.size - 1;
        while (last && (text.data[last] & 0xC0) == 0x80) last--;
        if (search(unwanted, after(text, last)) == SIZE_MAX) break;
        text.size = last;
    }
    *out = calve_value_bytes(text);
    return CALVE_OK;
}

static calve_status concat_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    if (call->expr->type->kind != CALVE_LIST) {
        for (size_t i = 0; i < call->count; i++) CALVE_TRY(append(call, call->args[i].bytes, err));
        return give_text(out, call, err);
    }
    for (size_t i = 0; i < call->count; i++)
        CALVE_TRY(calve_buf_append(call->text, call->args[i].nested.items,
                                   call->args[i].nested.count * sizeof *out, err));
    *out = (calve_value){.valid = true,
                         .nested = {(const void *)call->text->data, call->text->size / sizeof *out}};
    return CALVE_OK;
}

static calve_status build_concat(const calve_expr **out, const calve_call *call, calve_error *err) {
    bool lists = false, binary = call->count > 0;
    for (size_t i = 0; i < call->count; i++) {
        calve_kind kind = call->args[i]->type->kind;
        lists |= kind == CALVE_LIST;
        binary &= kind == CALVE_BINARY || kind == CALVE_FIXED;
    }
    const calve_type *type = calve_type_of(binary ? CALVE_BINARY : CALVE_STRING);
    if (lists) CALVE_TRY(calve_coerce_alike(&type, call->b, call->args, call->count, 1, err));
    for (size_t i = 0; i < call->count && !lists; i++)
        CALVE_TRY(calve_coerce_argument(&call->args[i], call->b, binary ? 'x' : 's', "concat", err));
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status concat_ws_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    if (!call->args[0].valid) return CALVE_OK;
    size_t written = 0;
    for (size_t i = 1; i < call->count; i++) {
        const calve_value *arg = &call->args[i];
        bool list = arg->valid && call->expr->args[i]->type->kind == CALVE_LIST;
        for (size_t k = 0; k < (list ? arg->nested.count : 1); k++) {
            const calve_value *part = list ? &arg->nested.items[k] : arg;
            if (!part->valid) continue;
            if (written++) CALVE_TRY(append(call, call->args[0].bytes, err));
            CALVE_TRY(append(call, part->bytes, err));
        }
    }
    return give_text(out, call, err);
}

static calve_status build_concat_ws(const calve_expr **out, const calve_call *call, calve_error *err) {
    for (size_t i = 1; i < call->count; i++) {
        const calve_type *type = call->args[i]->type;
        if (type->kind != CALVE_LIST || type->fields[0].type->kind != CALVE_STRING)
            CALVE_TRY(calve_coerce_argument(&call->args[i], call->b, 's', "concat_ws", err));
    }
    return calve_call_node(out, call, calve_type_of(CALVE_STRING), NULL, err);
}

static calve_status replace_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes text = call->args[0].bytes, old = call->args[1].bytes;
    for (size_t at; old.size && (at = search(text, old)) != SIZE_MAX; text = after(text, at + old.size)) {
        CALVE_TRY(append(call, (calve_bytes){text.data, at}, err));
        if (call->count > 2) CALVE_TRY(append(call, call->args[2].bytes, err));
    }
    CALVE_TRY(append(call, text, err));
    return give_text(out, call, err);
}

static calve_status instr_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    size_t at = search(call->args[0].bytes, call->args[1].bytes);
    *out = calve_value_integer(
        at == SIZE_MAX ? 0 : 1 + (int64_t)calve_utf8_length((calve_bytes){call->args[0].bytes.data, at}));
    return CALVE_OK;
}

static calve_status contains_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    calve_bytes text = call->args[0].bytes, part = call->args[1].bytes;
    if (call->routine->variant == LEFT) text.size = CALVE_MIN(text.size, part.size);
    if (call->routine->variant == RIGHT && text.size > part.size) text = after(text, text.size - part.size);
    *out = calve_value_integer(search(text, part) != SIZE_MAX);
    return CALVE_OK;
}

static calve_status pad_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes text = head(call, call->args[0].bytes, call->args[1].integer);
    calve_bytes pad = call->count > 2 ? call->args[2].bytes : calve_bytes_of(" ");
    int64_t missing = call->args[1].integer - length_of(call), unit = (int64_t)calve_utf8_length(pad);
    if (call->routine->variant == RIGHT) CALVE_TRY(append(call, text, err));
    if (missing > 0 && unit) {
        CALVE_TRY(append_repeated(call, pad, missing / unit, err));
        CALVE_TRY(append(call, head(call, pad, missing % unit), err));
    }
    if (call->routine->variant == LEFT) CALVE_TRY(append(call, text, err));
    return give_text(out, call, err);
}

static calve_status repeat_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    CALVE_TRY(append_repeated(call, call->args[0].bytes, call->args[1].integer, err));
    return give_text(out, call, err);
}

static calve_status reverse_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes text = call->args[0].bytes;
    CALVE_TRY(calve_buf_resize(call->text, text.size, err));
    for (size_t size; text.size; text = after(text, size)) {
        uint32_t unused;
        size = calve_utf8_load(&unused, text);
        memcpy(call->text->data + text.size - size, text.data, size);
    }
    return give_text(out, call, err);
}

static calve_status split_part_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes text = call->args[0].bytes, separator = call->args[1].bytes;
    int64_t wanted = call->args[2].integer, parts = 1;
    size_t at;
    if (!wanted) return calve_error_set(err, CALVE_INVALID, "parts count from 1, or back from -1");
    for (calve_bytes rest = text; separator.size && (at = search(rest, separator)) != SIZE_MAX; parts++)
        rest = after(rest, at + separator.size);
    if (wanted < 0) wanted += parts + 1;
    if (wanted < 1 || wanted > parts) return give_text(out, call, err);
    for (int64_t i = 1; i < wanted; i++) text = after(text, search(text, separator) + separator.size);
    if (wanted < parts) text.size = search(text, separator);
    *out = calve_value_bytes(text);
    return CALVE_OK;
}

static const char hex_digits[] = "0123456789ABCDEF";

static calve_status hex_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_value *arg = &call->args[0];
    if (call->expr->args[0]->type->kind == CALVE_LONG) {
        CALVE_TRY(calve_buf_printf(call->text, err, "%" PRIX64, (uint64_t)arg->integer));
        return give_text(out, call, err);
    }
    CALVE_TRY(calve_buf_resize(call->text, arg->bytes.size * 2, err));
    for (size_t i = 0; i < call->text->size; i++)
        call->text->data[i] = (uint8_t)hex_digits[arg->bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return give_text(out, call, err);
}

static calve_status build_hex(const calve_expr **out, const calve_call *call, calve_error *err) {
    CALVE_TRY(calve_coerce_argument(&call->args[0], call->b,
                                    calve_is_numeric(call->args[0]->type) ? 'l' : 'x', "hex", err));
    return calve_call_node(out, call, calve_type_of(CALVE_STRING), NULL, err);
}

static calve_status unhex_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes text = call->args[0].bytes;
    CALVE_TRY(calve_buf_fill(call->text, 0, (text.size + 1) / 2, err));
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(hex_digits, text.data[i] >= 'a' ? text.data[i] - 32 : text.data[i], 16);
        if (!digit) return CALVE_OK;
        uint8_t *byte = &call->text->data[(i + text.size % 2) / 2];
        *byte = (uint8_t)(*byte << 4 | (digit - hex_digits));
    }
    return give_text(out, call, err);
}

const calve_function calve_string_functions[] = {
    {"length", "x", CALVE_INT, length_row},
    {"char_length", "x", CALVE_INT, length_row},
    {"substring", "xi|i", CALVE_UNKNOWN, substring_row},
    {"substr", "xi|i", CALVE_UNKNOWN, substring_row},
    {"left", "xi", CALVE_UNKNOWN, substring_row, 0, LEFT},
    {"right", "si", CALVE_STRING, substring_row, 0, RIGHT},
    {"trim", "s|s", CALVE_STRING, trim_row, 0, BOTH},
    {"btrim", "s|s", CALVE_STRING, trim_row, 0, BOTH | TEXT_FIRST},
    {"ltrim", "s|s", CALVE_STRING, trim_row, 0, LEFT},
    {"rtrim", "s|s", CALVE_STRING, trim_row, 0, RIGHT},
    {"concat", "|.*", .row = concat_row, .build = build_concat},
    {"concat_ws", "s|.*", CALVE_STRING, concat_ws_row, CALVE_SEES_NULLS, 0, build_concat_ws},
    {"replace", "ss|s", CALVE_STRING, replace_row},
    {"instr", "ss", CALVE_INT, instr_row},
    {"startswith", "xx", CALVE_BOOLEAN, contains_row, 0, LEFT},
    {"endswith", "xx", CALVE_BOOLEAN, contains_row, 0, RIGHT},
    {"contains", "xx", CALVE_BOOLEAN, contains_row},
    {"lpad", "si|s", CALVE_STRING, pad_row, CALVE_FALLIBLE, LEFT},
    {"rpad", "si|s", CALVE_STRING, pad_row, CALVE_FALLIBLE, RIGHT},
    {"repeat", "si", CALVE_STRING, repeat_row, CALVE_FALLIBLE},
    {"reverse", "s", CALVE_STRING, reverse_row},
    {"split_part", "ssi", CALVE_STRING, split_part_row, CALVE_FALLIBLE},
    {"hex", ".", CALVE_STRING, hex_row, 0, 0, build_hex},
    {"unhex", "s", CALVE_BINARY, unhex_row},
    {0},
};
