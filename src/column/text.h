/* text.h: values as people and JSON spell them. The locale never matters.
 *
 * Decimals show their full scale, floats their shortest exact form or NaN, Infinity and -Infinity, and bytes
 * lower-case hex. Dates and times are ISO 8601 with a T, with six or nine digits of fraction unless it is
 * zero, and instants end in +00:00. */
#ifndef CALVE_COLUMN_TEXT_H
#define CALVE_COLUMN_TEXT_H

#include "column/column.h"

/* Plain text: a string as it is, NULL as "NULL", and a nested value as JSON. */
CALVE_MUST_USE calve_status calve_value_format(calve_buf *out, const calve_type *type,
                                               const calve_value *value, calve_error *err);
CALVE_MUST_USE calve_status calve_column_format(calve_buf *out, const calve_column *column, size_t row,
                                                calve_error *err);
/* Compact JSON. Booleans, integers and finite floats are bare; lists are arrays; structs and maps objects. */
CALVE_MUST_USE calve_status calve_column_format_json(calve_buf *out, const calve_column *column, size_t row,
                                                     calve_error *err);
CALVE_MUST_USE calve_status calve_value_format_json(calve_buf *out, const calve_type *type,
                                                    const calve_value *value, calve_error *err);
/* Bytes that are not UTF-8 become U+FFFD. */
CALVE_MUST_USE calve_status calve_json_quote(calve_buf *out, calve_bytes text, calve_error *err);

/* The reverse of calve_value_format() for a primitive. It also takes an exponent, a space for the T, a date
 * or minutes alone, Z or any offset, and either case. An instant with no offset is UTC. It never rounds, and
 * never drops an offset: CALVE_INVALID shows the text and the type. Strings borrow `text`. */
CALVE_MUST_USE calve_status calve_value_parse(calve_value *out, calve_arena *arena, const calve_type *type,
                                              calve_bytes text, calve_error *err);

#endif
