/* cursor.h: the one way to read untrusted bytes, and the byte orders and varints that the formats share. */
#ifndef CALVE_BASE_CURSOR_H
#define CALVE_BASE_CURSOR_H

#include "base/buf.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Calve keeps Parquet's and Arrow's little-endian values as they are"
#endif

static inline uint32_t calve_load_le32(const void *from) {
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}
static inline uint64_t calve_load_le64(const void *from) {
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}
static inline uint32_t calve_load_be32(const void *from) {
    return __builtin_bswap32(calve_load_le32(from));
}
static inline uint64_t calve_load_be64(const void *from) {
    return __builtin_bswap64(calve_load_le64(from));
}
static inline void calve_store_le32(void *to, uint32_t value) {
    memcpy(to, &value, sizeof value);
}
static inline void calve_store_le64(void *to, uint64_t value) {
    memcpy(to, &value, sizeof value);
}
static inline void calve_store_be32(void *to, uint32_t value) {
    calve_store_le32(to, __builtin_bswap32(value));
}

static inline uint64_t calve_zigzag(int64_t value) {
    return ((uint64_t)value << 1) ^ (0 - ((uint64_t)value >> 63));
}
static inline int64_t calve_unzigzag(uint64_t value) {
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Writes at most 10 bytes, and returns their end. */
static inline uint8_t *calve_store_varint(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}
CALVE_MUST_USE static inline calve_status calve_buf_append_varint(calve_buf *buf, uint64_t value,
                                                                  calve_error *err) {
    CALVE_TRY(calve_buf_reserve(buf, 10, err));
    buf->size = (size_t)(calve_store_varint(buf->data + buf->size, value) - buf->data);
    return CALVE_OK;
}

/* Never NULL, and pos <= end. The readers return false when too few bytes are left. */
typedef struct calve_cursor {
    const uint8_t *pos, *end;
} calve_cursor;

static inline calve_cursor calve_cursor_of(calve_bytes bytes) {
    const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";
    return (calve_cursor){start, start + bytes.size};
}
static inline size_t calve_cursor_left(const calve_cursor *c) {
    return (size_t)(c->end - c->pos);
}

CALVE_MUST_USE static inline bool calve_cursor_take(calve_bytes *out, calve_cursor *c, uint64_t size) {
    if (size > calve_cursor_left(c)) return false;
    *out = (calve_bytes){c->pos, (size_t)size};
    c->pos += size;
    return true;
}
/* Copies `size` bytes, such as one little-endian number. */
CALVE_MUST_USE static inline bool calve_cursor_read(void *out, calve_cursor *c, size_t size) {
    if (size > calve_cursor_left(c)) return false;
    memcpy(out, c->pos, size);
    c->pos += size;
    return true;
}
CALVE_MUST_USE static inline bool calve_cursor_varint(uint64_t *out, calve_cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && c->pos < c->end; shift += 7) {
        uint8_t byte = *c->pos++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            *out = value;
            return shift < 63 || byte <= 1;
        }
    }
    return false;
}
CALVE_MUST_USE static inline bool calve_cursor_zigzag(int64_t *out, calve_cursor *c) {
    uint64_t raw;
    if (!calve_cursor_varint(&raw, c)) return false;
    *out = calve_unzigzag(raw);
    return true;
}

#endif
