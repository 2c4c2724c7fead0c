/* buf.h: borrowed bytes, and a growing buffer that owns them. */
#ifndef CALVE_BASE_BUF_H
#define CALVE_BASE_BUF_H

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"

typedef struct calve_bytes {
    const uint8_t *data;
    size_t size;
} calve_bytes;

/* For "%.*s". */
#define CALVE_BYTES_ARG(bytes) (int)(bytes).size, (bytes).data ? (const char *)(bytes).data : ""

static inline calve_bytes calve_bytes_of(const char *text) {
    return (calve_bytes){(const uint8_t *)text, strlen(text)};
}
static inline bool calve_bytes_equal(calve_bytes a, calve_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
/* Unsigned order, the shorter first on a tie. */
static inline int calve_bytes_compare(calve_bytes a, calve_bytes b) {
    size_t common = CALVE_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Kernels may read and write this far past a buffer's capacity. */
enum { CALVE_BUF_SLACK = 64 };

/* Keeps someone else's memory alive. `end` runs when its last holder lets go, on that thread. */
typedef struct calve_loan {
    atomic_size_t holders;
    void (*end)(struct calve_loan *loan);
} calve_loan;
void calve_loan_release(calve_loan *loan); /* takes NULL */

typedef struct calve_buf {
    uint8_t *data;
    size_t size, capacity;
    calve_loan *loan; /* set while `data` is only lent, and so may not be written */
} calve_buf;

CALVE_MUST_USE calve_status calve_buf_grow(calve_buf *buf, size_t extra, calve_error *err);

/* Replaces the contents with lent bytes, which CALVE_BUF_SLACK more readable ones must follow. */
void calve_buf_borrow(calve_buf *buf, calve_bytes bytes, calve_loan *loan);

/* Makes room for `extra` more bytes; afterwards `data` is not NULL, and is the buffer's own. A failure leaves
 * the buffer intact. */
CALVE_MUST_USE static inline calve_status calve_buf_reserve(calve_buf *buf, size_t extra, calve_error *err) {
    bool fits = buf->data && !buf->loan && extra <= buf->capacity - buf->size;
    return fits ? CALVE_OK : calve_buf_grow(buf, extra, err);
}
/* Sets the size. New bytes are not initialised. */
CALVE_MUST_USE static inline calve_status calve_buf_resize(calve_buf *buf, size_t size, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(buf, size > buf->size ? size - buf->size : 0, err));
    buf->size = size;
    return CALVE_OK;
}
CALVE_MUST_USE static inline calve_status calve_buf_append(calve_buf *buf, const void *data, size_t size,
                                                           calve_error *err) {
    CALVE_TRY(calve_buf_reserve(buf, size, err));
    if (size) memcpy(buf->data + buf->size, data, size);
    buf->size += size;
    return CALVE_OK;
}
CALVE_MUST_USE static inline calve_status calve_buf_append_text(calve_buf *buf, const char *text,
                                                                calve_error *err) {
    return calve_buf_append(buf, text, strlen(text), err);
}
/* Appends `count` copies of `byte`. */
CALVE_MUST_USE calve_status calve_buf_fill(calve_buf *buf, uint8_t byte, size_t count, calve_error *err);
CALVE_MUST_USE CALVE_PRINTF(3, 4) calve_status
    calve_buf_printf(calve_buf *buf, calve_error *err, const char *format, ...);

static inline calve_bytes calve_buf_view(const calve_buf *buf) {
    return (calve_bytes){buf->data, buf->size};
}
/* The contents as a C string, valid until the buffer changes. */
static inline const char *calve_buf_text(calve_buf *buf) {
    if (!buf->data) return "";
    buf->data[buf->size] = '\0';
    return (const char *)buf->data;
}
static inline void calve_buf_clear(calve_buf *buf) {
    buf->size = 0;
}
void calve_buf_free(calve_buf *buf);

#endif
