/* ascii.h: taking ASCII marks and digits from a cursor over text. A failure moves nothing. */
#ifndef CALVE_BASE_ASCII_H
#define CALVE_BASE_ASCII_H

#include "base/cursor.h"

static inline bool calve_take_byte(calve_cursor *c, char byte) {
    if (c->pos == c->end || *c->pos != (uint8_t)byte) return false;
    c->pos++;
    return true;
}

static inline bool calve_at_digit(const calve_cursor *c) {
    return c->pos < c->end && (uint8_t)(*c->pos - '0') < 10;
}

/* Takes up to `most` digits, which is at most 9, and returns how many there were. */
static inline int calve_take_digits(int32_t *out, calve_cursor *c, int most) {
    int count = 0;
    for (*out = 0; count < most && calve_at_digit(c); count++) *out = *out * 10 + (*c->pos++ - '0');
    return count;
}

#endif
