/* buf.c: growth of buffers and vectors. */
#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"
#include "base/vec.h"

void calve_loan_release(calve_loan *loan) {
    if (loan && !--loan->holders) loan->end(loan);
}

void calve_buf_borrow(calve_buf *buf, calve_bytes bytes, calve_loan *loan) {
    loan->holders++;
    calve_buf_free(buf);
    *buf = (calve_buf){(uint8_t *)bytes.data, bytes.size, bytes.size, loan};
}

static calve_status copy_lent(calve_buf *buf, size_t extra, calve_error *err) {
    calve_buf own = {0};
    CALVE_TRY(calve_buf_grow(&own, buf->size + extra, err));
    memcpy(own.data, buf->data, own.size = buf->size);
    calve_buf_free(buf);
    *buf = own;
    return CALVE_OK;
}

calve_status calve_buf_grow(calve_buf *buf, size_t extra, calve_error *err) {
    if (extra > SIZE_MAX / 4) return calve_error_nomem(err);
    if (buf->loan) return copy_lent(buf, extra, err);
    size_t capacity = CALVE_MAX(buf->size + extra, buf->capacity + buf->capacity / 2);
    capacity = (capacity + 63) / 64 * 64;
    uint8_t *data = calve_realloc(buf->data, capacity + CALVE_BUF_SLACK);
    CALVE_TRY(calve_allocated(data, err));
    buf->data = data;
    buf->capacity = capacity;
    return CALVE_OK;
}

calve_status calve_buf_fill(calve_buf *buf, uint8_t byte, size_t count, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(buf, count, err));
    memset(buf->data + buf->size, byte, count);
    buf->size += count;
    return CALVE_OK;
}

calve_status calve_buf_printf(calve_buf *buf, calve_error *err, const char *format, ...) {
    for (size_t room = 32;;) {
        CALVE_TRY(calve_buf_reserve(buf, room, err));
        room = buf->capacity - buf->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf((char *)buf->data + buf->size, room + 1, format, args);
        va_end(args);
        if (length < 0) return calve_error_nomem(err);
        if ((size_t)length <= room) {
            buf->size += (size_t)length;
            return CALVE_OK;
        }
        room = (size_t)length;
    }
}

void calve_buf_free(calve_buf *buf) {
    if (!buf->loan) calve_free(buf->data);
    calve_loan_release(buf->loan);
    *buf = (calve_buf){0};
}

calve_status calve_vec_grow(void *items_field, size_t *capacity, size_t wanted, size_t item_size,
                            calve_error *err) {
    if (wanted <= *capacity) return CALVE_OK;
    size_t count = CALVE_MAX(wanted, *capacity * 2 + 4), bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes)) return calve_error_nomem(err);
    void *items;
    memcpy(&items, items_field, sizeof items);
    CALVE_TRY(calve_allocated(items = calve_realloc(items, bytes), err));
    memcpy(items_field, &items, sizeof items);
    *capacity = count;
    return CALVE_OK;
}
