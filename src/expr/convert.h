/* convert.h: casting one value, and which casts exist. */
#ifndef CALVE_EXPR_CONVERT_H
#define CALVE_EXPR_CONVERT_H

#include "expr/node.h"

typedef struct calve_conversion {
    const calve_type *from, *to;
    calve_cast_rule rule;
    const calve_zone *zone;
    bool quiet; /* a bad value gives NULL, not an error */
} calve_conversion;

/* `to` is primitive. A constant string may be assigned to types that a column of strings may not. */
bool calve_conversion_exists(const calve_type *from, const calve_type *to, calve_cast_rule rule,
                             bool constant);
/* Whether it keeps distinct values distinct, and in their order. */
bool calve_conversion_is_lossless(const calve_type *from, const calve_type *to, const calve_zone *zone);
/* Whether a <= b before means a <= b after, and NaN stays NaN. */
bool calve_conversion_keeps_order(const calve_type *from, const calve_type *to, const calve_zone *zone);

/* The result may borrow from `value` or from `text`, which it appends to. An error shows the value. */
CALVE_MUST_USE calve_status calve_convert(calve_value *out, const calve_conversion *how,
                                          const calve_value *value, calve_buf *text, calve_error *err);
/* For the message of any operation whose result is out of range. */
calve_status calve_expr_overflow(const calve_type *type, calve_error *err);

#endif
