/* serial.h: a column as bytes, for spill files. The form holds no type and may change in any release. */
#ifndef CALVE_COLUMN_SERIAL_H
#define CALVE_COLUMN_SERIAL_H

#include "column/column.h"

/* Appends to `out`. */
CALVE_MUST_USE calve_status calve_column_serialize(calve_buf *out, const calve_column *column,
                                                   calve_error *err);
/* Replaces the contents of `column`, which was initialised with a type equal to the writer's. Bytes that are
 * not exactly one sound column of that type are CALVE_CORRUPT. A failure leaves the column empty. */
CALVE_MUST_USE calve_status calve_column_deserialize(calve_column *column, calve_bytes bytes,
                                                     calve_error *err);

#endif
