/* thrift.c: the compact protocol. Every length and count is checked against the bytes left before use. */
#include "format/parquet/thrift.h"

enum {
    WIRE_STOP,
    WIRE_TRUE,
    WIRE_FALSE,
    WIRE_I8,
    WIRE_I16,
    WIRE_I32,
    WIRE_I64,
    WIRE_DOUBLE,
    WIRE_BINARY,
    WIRE_LIST,
    WIRE_SET,
    WIRE_MAP,
    WIRE_STRUCT,
    WIRE_UUID
};
enum { MAX_SKIP_DEPTH = 32, LONG_LIST = 15, MAX_ID_DELTA = 15 };

static const struct {
    uint8_t wire, size;
} kinds[] = {
    [CALVE_THRIFT_BOOL] = {WIRE_TRUE, 1},
    [CALVE_THRIFT_I8] = {WIRE_I8, 1},
    [CALVE_THRIFT_I32] = {WIRE_I32, 4},
    [CALVE_THRIFT_I64] = {WIRE_I64, 8},
    [CALVE_THRIFT_BINARY] = {WIRE_BINARY, sizeof(calve_bytes)},
    [CALVE_THRIFT_STRUCT] = {WIRE_STRUCT, 0},
    [CALVE_THRIFT_POINTER] = {WIRE_STRUCT, sizeof(void *)},
    [CALVE_THRIFT_NOTICED] = {WIRE_STRUCT, sizeof(bool)},
};

static size_t item_size(const calve_thrift_member *member) {
    return member->kind == CALVE_THRIFT_STRUCT ? member->shape->size : kinds[member->kind].size;
}

static bool is_number(calve_thrift_kind kind) {
    return kind <= CALVE_THRIFT_I64;
}

static const calve_thrift_member *find_member(const calve_thrift_shape *shape, int64_t id) {
    for (size_t i = 0; i < shape->member_count; i++)
        if (shape->members[i].id == id) return &shape->members[i];
    return NULL;
}

/* Reading. */

static bool read_field_header(unsigned *wire, int64_t *id, calve_cursor *c) {
    uint8_t byte;
    if (!calve_cursor_read(&byte, c, 1)) return false;
    *wire = byte & 15;
    if (*wire == WIRE_STOP) return true;
    *id += byte >> 4;
    return byte >> 4 || (calve_cursor_zigzag(id, c) && *id >= INT16_MIN && *id <= INT16_MAX);
}

static bool read_list_header(unsigned *wire, uint64_t *count, calve_cursor *c) {
    uint8_t byte;
    if (!calve_cursor_read(&byte, c, 1)) return false;
    *wire = byte & 15;
    *count = byte >> 4;
    if (*count == LONG_LIST && !calve_cursor_varint(count, c)) return false;
    return *count <= calve_cursor_left(c); /* an item takes a byte or more */
}

/* A boolean takes a byte in a container, and none as a field. */
static bool skip(calve_cursor *c, unsigned wire, bool contained, unsigned depth) {
    calve_bytes bytes;
    uint64_t count;
    unsigned inner;
    if (depth > MAX_SKIP_DEPTH) return false;
    switch (wire) {
    case WIRE_TRUE:
    case WIRE_FALSE: return calve_cursor_take(&bytes, c, contained);
    case WIRE_I8: return calve_cursor_take(&bytes, c, 1);
    case WIRE_DOUBLE: return calve_cursor_take(&bytes, c, 8);
    case WIRE_UUID: return calve_cursor_take(&bytes, c, 16);
    case WIRE_I16:
    case WIRE_I32:
    case WIRE_I64: return calve_cursor_varint(&count, c);
    case WIRE_BINARY: return calve_cursor_varint(&count, c) && calve_cursor_take(&bytes, c, count);
    case WIRE_LIST:
    case WIRE_SET:
        if (!read_list_header(&inner, &count, c)) return false;
        for (; count; count--)
            if (!skip(c, inner, true, depth + 1)) return false;
        return true;
    case WIRE_MAP:
        if (!calve_cursor_varint(&count, c) || !calve_cursor_take(&bytes, c, count != 0)) return false;
        for (; count; count--)
            if (!skip(c, bytes.data[0] >> 4, true, depth + 1) ||
                !skip(c, bytes.data[0] & 15, true, depth + 1))
                return false;
        return true;
    case WIRE_STRUCT:
        for (int64_t id = 0; read_field_header(&inner, &id, c);) {
            if (inner == WIRE_STOP) return true;
            if (!skip(c, inner, false, depth + 1)) return false;
        }
        return false;
    default: return false;
    }
}

/* `base` is zeroed. */
static void mark_absent(uint8_t *base, const calve_thrift_shape *shape) {
    for (size_t i = 0; i < shape->member_count; i++) {
        const calve_thrift_member *member = &shape->members[i];
        if (member->flags & CALVE_THRIFT_LIST) continue;
        if (member->kind == CALVE_THRIFT_STRUCT) mark_absent(base + member->offset, member->shape);
        if (is_number(member->kind) && !member->flags) memset(base + member->offset, 0xFF, item_size(member));
    }
}

static bool wire_fits(unsigned wire, calve_thrift_kind kind) {
    if (kind == CALVE_THRIFT_BOOL) return wire == WIRE_TRUE || wire == WIRE_FALSE;
    if (kind == CALVE_THRIFT_I32 || kind == CALVE_THRIFT_I64) return wire >= WIRE_I16 && wire <= WIRE_I64;
    return wire == kinds[kind].wire;
}

typedef struct reader {
    calve_cursor *cursor;
    calve_arena *arena;
    calve_error *err;
} reader;

static calve_status malformed(const reader *r, const calve_thrift_shape *shape) {
    return calve_error_set(r->err, CALVE_CORRUPT, "%s is malformed or cut short", shape->name);
}

static calve_status read_struct(uint8_t *base, const reader *r, const calve_thrift_shape *shape);

static bool read_scalar(uint8_t *to, calve_cursor *c, calve_thrift_kind kind) {
    int64_t number;
    uint64_t size;
    switch (kind) {
    case CALVE_THRIFT_BOOL:
        if (!calve_cursor_read(to, c, 1)) return false;
        *to = *to == WIRE_TRUE;
        return true;
    case CALVE_THRIFT_I8: return calve_cursor_read(to, c, 1);
    case CALVE_THRIFT_I32:
        if (!calve_cursor_zigzag(&number, c) || number < INT32_MIN || number > INT32_MAX) return false;
        calve_store_le32(to, (uint32_t)number);
        return true;
    case CALVE_THRIFT_I64: return calve_cursor_zigzag((void *)to, c);
    case CALVE_THRIFT_BINARY: return calve_cursor_varint(&size, c) && calve_cursor_take((void *)to, c, size);
    default: *to = 1; return skip(c, WIRE_STRUCT, false, 0);
    }
}

static calve_status read_item(uint8_t *to, const reader *r, const calve_thrift_shape *owner,
                              const calve_thrift_member *member) {
    if (member->kind == CALVE_THRIFT_STRUCT) return read_struct(to, r, member->shape);
    if (member->kind != CALVE_THRIFT_POINTER)
        return read_scalar(to, r->cursor, member->kind) ? CALVE_OK : malformed(r, owner);
    uint8_t *target = calve_arena_alloc(r->arena, 1, member->shape->size);
    CALVE_TRY(calve_allocated(target, r->err));
    memcpy(to, (const void *)&target, sizeof target);
    mark_absent(target, member->shape);
    return read_struct(target, r, member->shape);
}

static calve_status read_list(uint8_t *base, const reader *r, const calve_thrift_shape *owner,
                              const calve_thrift_member *member) {
    unsigned wire;
    uint64_t count;
    if (!read_list_header(&wire, &count, r->cursor) || (count && !wire_fits(wire, member->kind)))
        return malformed(r, owner);
    size_t size = item_size(member), length = (size_t)count;
    uint8_t *items = calve_arena_alloc(r->arena, length, size);
    CALVE_TRY(calve_allocated(items, r->err));
    memcpy(base + member->offset, (const void *)&items, sizeof items);
    memcpy(base + member->beside, &length, sizeof length);
    for (size_t i = 0; i < length; i++) {
        if (member->kind == CALVE_THRIFT_STRUCT) mark_absent(items + i * size, member->shape);
        CALVE_TRY(read_item(items + i * size, r, owner, member));
    }
    return CALVE_OK;
}

static calve_status read_struct(uint8_t *base, const reader *r, const calve_thrift_shape *shape) {
    uint32_t seen = 0;
    for (int64_t id = 0;;) {
        unsigned wire;
        if (!read_field_header(&wire, &id, r->cursor)) return malformed(r, shape);
        if (wire == WIRE_STOP) break;
        if (shape->is_union) calve_store_le32(base, (uint32_t)id);
        const calve_thrift_member *member = find_member(shape, id);
        bool is_list = member && member->flags & CALVE_THRIFT_LIST;
        /* Thrift's own readers skip a member of an unexpected type, and some writers rely on that. */
        if (!member || (is_list ? wire != WIRE_LIST : !wire_fits(wire, member->kind))) {
            if (!skip(r->cursor, wire, false, 0)) return malformed(r, shape);
            continue;
        }
        seen |= 1u << (member - shape->members);
        if (member->flags & CALVE_THRIFT_FLAGGED) base[member->beside] = 1;
        if (is_list)
            CALVE_TRY(read_list(base, r, shape, member));
        else if (member->kind == CALVE_THRIFT_BOOL)
            base[member->offset] = wire == WIRE_TRUE;
        else
            CALVE_TRY(read_item(base + member->offset, r, shape, member));
    }
    for (size_t i = 0; i < shape->member_count; i++)
        if (shape->members[i].flags & CALVE_THRIFT_REQUIRED && !(seen >> i & 1))
            return calve_error_set(r->err, CALVE_CORRUPT, "%s lacks its required member %d", shape->name,
                                   shape->members[i].id);
    return CALVE_OK;
}

calve_status calve_thrift_read(void *out, calve_arena *arena, const calve_thrift_shape *shape,
                               calve_cursor *cursor, calve_error *err) {
    memset(out, 0, shape->size);
    mark_absent(out, shape);
    return read_struct(out, &(reader){cursor, arena, err}, shape);
}

/* Writing. */

static calve_status put_byte(calve_buf *out, unsigned byte, calve_error *err) {
    return calve_buf_append(out, &(uint8_t){(uint8_t)byte}, 1, err);
}

static const uint8_t *load_pointer(const uint8_t *from) {
    const uint8_t *pointer;
    memcpy((void *)&pointer, from, sizeof pointer);
    return pointer;
}

static int64_t load_number(const uint8_t *from, calve_thrift_kind kind) {
    if (kind == CALVE_THRIFT_I64) return (int64_t)calve_load_le64(from);
    return kind == CALVE_THRIFT_I32 ? (int32_t)calve_load_le32(from) : (int8_t)*from;
}

static bool is_present(const uint8_t *base, const calve_thrift_member *member) {
    const uint8_t *at = base + member->offset;
    if (member->flags & CALVE_THRIFT_REQUIRED) return true;
    if (member->flags & CALVE_THRIFT_FLAGGED) return base[member->beside];
    if (member->flags & CALVE_THRIFT_LIST) return load_pointer(at);
    if (is_number(member->kind)) return load_number(at, member->kind) != -1;
    if (member->kind == CALVE_THRIFT_STRUCT) return !member->shape->is_union || calve_load_le32(at);
    return member->kind != CALVE_THRIFT_NOTICED && load_pointer(at);
}

static calve_status write_field_header(calve_buf *out, unsigned wire, int id, int last_id, calve_error *err) {
    if (id > last_id && id - last_id <= MAX_ID_DELTA)
        return put_byte(out, (unsigned)(id - last_id) << 4 | wire, err);
    CALVE_TRY(put_byte(out, wire, err));
    return calve_buf_append_varint(out, calve_zigzag(id), err);
}

static calve_status write_item(calve_buf *out, const uint8_t *from, const calve_thrift_member *member,
                               calve_error *err) {
    calve_bytes bytes;
    switch (member->kind) {
    case CALVE_THRIFT_BOOL: return put_byte(out, *from ? WIRE_TRUE : WIRE_FALSE, err);
    case CALVE_THRIFT_I8: return put_byte(out, *from, err);
    case CALVE_THRIFT_BINARY:
        memcpy(&bytes, from, sizeof bytes);
        CALVE_TRY(calve_buf_append_varint(out, bytes.size, err));
        return calve_buf_append(out, bytes.data, bytes.size, err);
    case CALVE_THRIFT_STRUCT: return calve_thrift_write(out, member->shape, from, err);
    case CALVE_THRIFT_POINTER: return calve_thrift_write(out, member->shape, load_pointer(from), err);
    default: return calve_buf_append_varint(out, calve_zigzag(load_number(from, member->kind)), err);
    }
}

static calve_status write_member(calve_buf *out, const uint8_t *base, const calve_thrift_member *member,
                                 int last_id, calve_error *err) {
    const uint8_t *at = base + member->offset;
    unsigned wire = kinds[member->kind].wire;
    if (!(member->flags & CALVE_THRIFT_LIST)) {
        if (member->kind == CALVE_THRIFT_BOOL)
            return write_field_header(out, *at ? WIRE_TRUE : WIRE_FALSE, member->id, last_id, err);
        CALVE_TRY(write_field_header(out, wire, member->id, last_id, err));
        return write_item(out, at, member, err);
    }
    size_t count;
    memcpy(&count, base + member->beside, sizeof count);
    CALVE_TRY(write_field_header(out, WIRE_LIST, member->id, last_id, err));
    CALVE_TRY(put_byte(out, (unsigned)CALVE_MIN(count, LONG_LIST) << 4 | wire, err));
    if (count >= LONG_LIST) CALVE_TRY(calve_buf_append_varint(out, count, err));
    for (size_t i = 0; i < count; i++)
        CALVE_TRY(write_item(out, load_pointer(at) + i * item_size(member), member, err));
    return CALVE_OK;
}

static calve_status write_union(calve_buf *out, const calve_thrift_shape *shape, const uint8_t *base,
                                calve_error *err) {
    int id = (int)calve_load_le32(base);
    const calve_thrift_member *member = find_member(shape, id);
    if (member) return write_member(out, base, member, 0, err);
    CALVE_TRY(write_field_header(out, WIRE_STRUCT, id, 0, err));
    return put_byte(out, WIRE_STOP, err);
}

calve_status calve_thrift_write(calve_buf *out, const calve_thrift_shape *shape, const void *value,
                                calve_error *err) {
    if (shape->is_union) {
        CALVE_TRY(write_union(out, shape, value, err));
        return put_byte(out, WIRE_STOP, err);
    }
    int last_id = 0;
    for (size_t i = 0; i < shape->member_count; i++) {
        if (!is_present(value, &shape->members[i])) continue;
        CALVE_TRY(write_member(out, value, &shape->members[i], last_id, err));
        last_id = shape->members[i].id;
    }
    return put_byte(out, WIRE_STOP, err);
}
