/* append.h: the steps that this layer's appending kernels share. */
#ifndef CALVE_COLUMN_APPEND_H
#define CALVE_COLUMN_APPEND_H

#include "base/cpu.h"
#include "column/column.h"

/* Adds `size` bytes to the buffer, for the caller to fill. NULL when memory runs out. */
CALVE_MUST_USE static inline void *calve_buf_claim(calve_buf *buf, size_t size, calve_error *err) {
    if (calve_buf_reserve(buf, size, err) != CALVE_OK) return NULL;
    buf->size += size;
    return buf->data + buf->size - size;
}

/* Appends `count` copies of a value that lies outside the buffer. */
CALVE_MUST_USE calve_status calve_buf_append_repeated(calve_buf *buf, const void *value, size_t size,
                                                      size_t count, calve_error *err);

/* Room for the ends of `count` more rows. Element -1 is where the first of them starts. */
CALVE_MUST_USE static inline int32_t *calve_column_claim_offsets(calve_column *column, size_t count,
                                                                 calve_error *err) {
    return calve_buf_claim(&column->offsets, count * sizeof(int32_t), err);
}

/* calve_column_extend() without the copy: open, write a 0 or 1 for each new row, and close. */
CALVE_MUST_USE uint8_t *calve_column_open_validity(calve_column *column, size_t count, calve_error *err);
void calve_column_close_validity(calve_column *column, size_t count);

/* Packs together the values that `mask` keeps. `width` is 1, 4, 8 or 16. `to` is either `from`, or a place in
 * a buffer, since up to one vector is written past the last value. */
void calve_squeeze(void *to, const void *from, const uint8_t *mask, size_t count, size_t width);
/* Whether that suits the width, and beats taking the `kept` values by their positions. */
bool calve_squeezing_pays(size_t kept, size_t count, size_t width);

/* Copies between two buffers. It uses their slack to move a short value without a call. */
static inline void calve_copy_with_slack(uint8_t *to, const uint8_t *from, size_t size) {
    if (size <= 32)
        memcpy(to, from, 32);
    else
        memcpy(to, from, size);
}

#endif
