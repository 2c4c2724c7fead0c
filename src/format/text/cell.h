/* cell.h: the text of one cell, as a value of a known type. It never rounds but to a float. */
#ifndef CALVE_FORMAT_TEXT_CELL_H
#define CALVE_FORMAT_TEXT_CELL_H

#include "column/column.h"
#include "format/text/spelling.h"

/* What is known of how a column is spelt. A cell on which the open readings differ is refused. */
typedef struct calve_reading {
    unsigned marks; /* none, if it is in doubt whether the column holds numbers at all */
    unsigned orders;
    bool mark_was_given, order_was_given;
    const struct calve_zone *zone;
} calve_reading;

/* If the cells rule out every order, each is left to fail or pass on its own. */
static inline unsigned calve_narrow_orders(unsigned orders, unsigned ruled_out) {
    return orders & ~ruled_out ? orders & ~ruled_out : orders;
}

/* Appends a value to a column of a primitive type. `text` lies in a calve_buf. */
CALVE_MUST_USE calve_status calve_cell_append(calve_column *column, calve_bytes text,
                                              const calve_reading *reading, calve_error *err);

/* Writes row `row` of `values` if the text has the plainest form of its kind, and says whether it did.
 * `point` says that a point can only be a decimal mark. `kind` is the type's, apart so that it can be a
 * constant. */
static inline __attribute__((always_inline)) bool calve_cell_store_plain(void *values, size_t row,
                                                                         calve_kind kind,
                                                                         const calve_type *type,
                                                                         calve_bytes text, bool point) {
    static const int64_t POWERS[] = {1,
                                     10,
                                     100,
                                     1000,
                                     10000,
                                     100000,
                                     1000000,
                                     10000000,
                                     100000000,
                                     1000000000,
                                     10000000000,
                                     100000000000,
                                     1000000000000,
                                     10000000000000,
                                     100000000000000,
                                     1000000000000000,
                                     10000000000000000,
                                     100000000000000000,
                                     1000000000000000000};
    if (kind == CALVE_DATE)
        return text.size == 10 && calve_plain_date_scan((int32_t *)values + row, text.data);
    calve_plain_number n;
    if (kind < CALVE_INT || kind > CALVE_DECIMAL || kind == CALVE_FLOAT ||
        !calve_plain_number_scan(&n, text) || (n.scale && (!point || kind <= CALVE_LONG)))
        return false;
    int64_t digits = n.negative ? -n.digits : n.digits;
    if (kind == CALVE_INT) return (((int32_t *)values)[row] = (int32_t)digits) == digits;
    if (kind == CALVE_LONG) {
        ((int64_t *)values)[row] = digits;
        return true;
    }
    if (kind == CALVE_DOUBLE) { /* one division of exact numbers rounds correctly */
        double magnitude = (double)n.digits / (double)POWERS[n.scale];
        ((double *)values)[row] = n.negative ? -magnitude : magnitude;
        return n.digits < INT64_C(1) << 53;
    }
    int zeros = type->scale - n.scale;
    if (zeros < 0 || zeros > 18 || n.whole > type->precision - type->scale) return false;
    ((calve_int128 *)values)[row] = (calve_int128)digits * POWERS[zeros];
    return true;
}

#endif
