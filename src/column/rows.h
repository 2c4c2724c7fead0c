/* rows.h: a stream of batches. Scans, files, queries and reports all take this shape. */
#ifndef CALVE_COLUMN_ROWS_H
#define CALVE_COLUMN_ROWS_H

#include "column/column.h"

typedef struct calve_rows calve_rows;

/* How many rows like those of `sample` make a batch under the memory limit: from 1 to `most`. An empty sample
 * stands for wide rows, so that a producer starts with few and then goes by its last batch. */
size_t calve_batch_rows(const calve_column *sample, size_t most);

/* It may change the batch, or take its contents with calve_column_swap(). */
typedef calve_status (*calve_batch_fn)(void *context, calve_column *batch, unsigned slot, calve_error *err);

typedef struct calve_rows_ops {
    /* Gives NULL at the end, and never an empty batch. The batch is the caller's to change or swap until the
     * next call, though its values may be lent. */
    calve_status (*next)(calve_column **batch, calve_rows *rows, calve_error *err);
    /* Optional, in place of any call to next: feeds every batch to `consume` in no order, on the pool's
     * threads. No two calls run in one slot at once. */
    calve_status (*each)(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err);
    void (*free)(calve_rows *rows);
} calve_rows_ops;

/* The first member of each implementation. */
struct calve_rows {
    const calve_rows_ops *ops;
    const calve_type *schema;
    uint64_t expected_length; /* of the whole stream, or 0 if unknown; only a guide for sizing buffers */
};

CALVE_MUST_USE static inline calve_status calve_rows_next(calve_column **batch, calve_rows *rows,
                                                          calve_error *err) {
    *batch = NULL;
    return rows->ops->next(batch, rows, err);
}
static inline void calve_rows_free(calve_rows *rows) {
    if (rows) rows->ops->free(rows);
}
/* In parallel where the stream can, else in order in slot 0. */
CALVE_MUST_USE calve_status calve_rows_each(calve_rows *rows, calve_batch_fn consume, void *context,
                                            calve_error *err);
/* Initialises `out` and appends every row in order. */
CALVE_MUST_USE calve_status calve_rows_collect(calve_column *out, calve_rows *rows, calve_error *err);
/* Takes the contents of `batch`, even on failure, and keeps its own copy of the type. */
CALVE_MUST_USE calve_status calve_rows_of_batch(calve_rows **out, calve_column *batch, calve_error *err);

#endif
