/* arrow.h: rows to and from the Arrow C interfaces. After a failure, what was to be made is released. */
#ifndef CALVE_COLUMN_ARROW_H
#define CALVE_COLUMN_ARROW_H

#include "calve/arrow.h"
#include "column/rows.h"

/* Fields carry their ids as PARQUET:field_id. The result borrows nothing. */
CALVE_MUST_USE calve_status calve_arrow_export_schema(struct ArrowSchema *out, const calve_type *type,
                                                      calve_error *err);
/* Moves the buffers out of `batch` and leaves it empty; after a failure it may only be freed. The array and
 * each of its children own their buffers, which count as used memory until released, on any thread. */
CALVE_MUST_USE calve_status calve_arrow_export_batch(struct ArrowArray *out, calve_column *batch,
                                                     calve_error *err);
/* Takes `rows`, even on failure. Arrays outlive the stream, and its first failure repeats. */
CALVE_MUST_USE calve_status calve_arrow_export_rows(struct ArrowArrayStream *out, calve_rows *rows,
                                                    calve_error *err);

/* Takes `stream`, even on failure. Fields are numbered from 1. README.md lists the types. A value that its
 * Iceberg type cannot hold exactly is CALVE_INVALID, and names the column. Batches borrow the producer's
 * values, so each of its arrays is released when the last column that uses it lets go. */
CALVE_MUST_USE calve_status calve_arrow_import_rows(calve_rows **out, struct ArrowArrayStream *stream,
                                                    calve_error *err);

#endif
