/* decode.c: see decode.h. */
#include "format/avro/decode.h"

#include "column/scalar.h"

enum { MAX_EMPTY_ITEMS = 1 << 16 }; /* in one run, since no bytes bound their number */

static bool items_are_empty(const calve_avro_node *node) {
    return node->children[0].is_empty && node->children[node->count - 1].is_empty;
}

bool calve_avro_get_run(size_t *count, calve_cursor *c, const calve_avro_node *node) {
    int64_t stated, size;
    /* A negative count is followed by the run's size in bytes. */
    if (!calve_cursor_zigzag(&stated, c) || (stated < 0 && !calve_cursor_zigzag(&size, c))) return false;
    *count = stated < 0 ? 0 - (uint64_t)stated : (uint64_t)stated;
    return *count <= calve_cursor_left(c) || (*count <= MAX_EMPTY_ITEMS && items_are_empty(node));
}

static bool skip_children(calve_cursor *c, const calve_avro_node *node) {
    for (size_t i = 0; i < node->count; i++)
        if (!calve_avro_skip(c, &node->children[i])) return false;
    return true;
}

static bool skip_items(calve_cursor *c, const calve_avro_node *node) {
    for (size_t count; calve_avro_get_run(&count, c, node);) {
        if (count == 0) return true;
        for (count = items_are_empty(node) ? 0 : count; count > 0; count--)
            if (!skip_children(c, node)) return false;
    }
    return false;
}

bool calve_avro_skip(calve_cursor *c, const calve_avro_node *node) {
    bool present;
    if (!calve_avro_get_presence(&present, c, node)) return false;
    if (!present) return true;
    calve_bytes bytes;
    int64_t number;
    switch (node->kind) {
    case CALVE_AVRO_BOOLEAN: return calve_cursor_take(&bytes, c, 1);
    case CALVE_AVRO_FLOAT: return calve_cursor_take(&bytes, c, 4);
    case CALVE_AVRO_DOUBLE: return calve_cursor_take(&bytes, c, 8);
    case CALVE_AVRO_FIXED: return calve_cursor_take(&bytes, c, node->size);
    case CALVE_AVRO_BYTES:
    case CALVE_AVRO_STRING: return calve_avro_get_bytes(&bytes, c);
    case CALVE_AVRO_RECORD: return node->is_empty || skip_children(c, node);
    case CALVE_AVRO_ARRAY:
    case CALVE_AVRO_MAP: return skip_items(c, node);
    case CALVE_AVRO_UNION:
        return calve_cursor_zigzag(&number, c) && (uint64_t)number < node->count &&
               calve_avro_skip(c, &node->children[number]);
    default: return calve_cursor_zigzag(&number, c);
    }
}

static bool get_integer(int64_t *out, calve_cursor *c, const calve_avro_binding *binding) {
    if (!calve_cursor_zigzag(out, c)) return false;
    bool narrow = binding->node->kind == CALVE_AVRO_INT || binding->field->type->kind == CALVE_INT;
    return (!narrow || (*out >= INT32_MIN && *out <= INT32_MAX)) &&
           !__builtin_mul_overflow(*out, binding->factor, out);
}

static bool take_bytes(calve_value *out, calve_bytes bytes, const calve_type *type) {
    if (type->kind != CALVE_DECIMAL) {
        out->bytes = bytes;
        return true;
    }
    while (bytes.size > sizeof(calve_int128) && bytes.data[0] == (bytes.data[1] & 0x80 ? 0xFF : 0))
        bytes = (calve_bytes){bytes.data + 1, bytes.size - 1};
    if (bytes.size == 0 || bytes.size > sizeof(calve_int128)) return false;
    out->decimal = calve_decimal_load_be(bytes.data, bytes.size);
    return true;
}

/* RFC 4122's spelling: groups of 8, 4, 4, 4 and 12 hex digits. */
static bool take_uuid(calve_value *out, calve_bytes text, uint8_t *room) {
    static const char pattern[] = "........-....-....-....-............", digits[] = "0123456789abcdefABCDEF";
    if (text.size != strlen(pattern)) return false;
    for (size_t i = 0, count = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], strlen(digits));
        if (pattern[i] == '-' ? text.data[i] != '-' : !digit) return false;
        if (!digit) continue;
        ptrdiff_t value = digit - digits;
        room[count / 2] = (uint8_t)(room[count / 2] << 4 | (value < 16 ? value : value - 6));
        count++;
    }
    out->bytes = (calve_bytes){room, 16};
    return true;
}

bool calve_avro_get_value(calve_value *out, calve_cursor *c, const calve_avro_binding *binding) {
    const calve_avro_node *node = binding->node;
    const calve_type *type = binding->field->type;
    calve_bytes bytes;
    float single;
    int64_t symbol;
    out->valid = true;
    switch (node->kind) {
    case CALVE_AVRO_INT:
    case CALVE_AVRO_LONG: return get_integer(&out->integer, c, binding);
    case CALVE_AVRO_BOOLEAN: return calve_cursor_take(&bytes, c, 1) && (out->integer = bytes.data[0]) <= 1;
    case CALVE_AVRO_FLOAT:
        if (!calve_cursor_read(&single, c, sizeof single)) return false;
        out->real = single;
        return true;
    case CALVE_AVRO_DOUBLE: return calve_cursor_read(&out->real, c, sizeof out->real);
    case CALVE_AVRO_FIXED: return calve_cursor_take(&bytes, c, node->size) && take_bytes(out, bytes, type);
    case CALVE_AVRO_ENUM:
        return calve_cursor_zigzag(&symbol, c) && (uint64_t)symbol < node->count &&
               take_bytes(out, node->symbols[symbol], type);
    default:
        return calve_avro_get_bytes(&bytes, c) &&
               (binding->uuid ? take_uuid(out, bytes, binding->uuid) : take_bytes(out, bytes, type));
    }
}

calve_status calve_avro_bad_value(const calve_avro_node *node, calve_error *err) {
    if (!*node->name) return calve_error_set(err, CALVE_CORRUPT, "a record is cut short or malformed");
    return calve_error_set(err, CALVE_CORRUPT, "a value of \"%s\" is cut short or out of range", node->name);
}

static calve_status lacks(const calve_field *field, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "the required field \"%s\" has no value", field->name);
}

calve_status calve_avro_get_record(calve_value *values, calve_cursor *c, const calve_avro_binding *record,
                                   calve_avro_nested_fn nested, void *context, calve_error *err) {
    for (size_t i = 0; i < record->absent_count; i++) {
        const calve_field *field = &record->field->type->fields[record->absent[i]];
        if (field->required) return lacks(field, err);
        values[record->absent[i]].valid = false;
    }
    for (const calve_avro_binding *b = record->children, *end = b + record->node->count; b < end; b++) {
        if (!b->field) {
            if (!calve_avro_skip(c, b->node)) return calve_avro_bad_value(b->node, err);
            continue;
        }
        calve_value *value = &values[b->index];
        if (!calve_avro_get_presence(&value->valid, c, b->node)) return calve_avro_bad_value(b->node, err);
        if (!value->valid) {
            if (b->field->required) return lacks(b->field, err);
        } else if (b->children) {
            CALVE_TRY(nested(context, c, b, err));
        } else if (!calve_avro_get_value(value, c, b)) {
            return calve_avro_bad_value(b->node, err);
        }
    }
    return CALVE_OK;
}
