/* column.h: values side by side, in Arrow's layout but for a byte where Arrow has a bit.
 *
 * A batch of rows is a column of a struct type. Columns own their buffers and keep the capacity when cleared.
 * Values may be lent by an Arrow producer, so code that changes them in place reserves first.
 * Whatever fills a column keeps these true, and every kernel relies on them:
 *   - under a NULL, a fixed-width value is zero and a string, list or map is empty;
 *   - the children of a NULL struct are NULL, required or not;
 *   - offsets start at 0, and end at the size of the bytes or the length of the children. */
#ifndef CALVE_COLUMN_COLUMN_H
#define CALVE_COLUMN_COLUMN_H

#include "column/value.h"

enum { CALVE_BATCH_ROWS = 8192 }; /* what producers aim for; consumers take any length */

typedef struct calve_column {
    const calve_type *type; /* borrowed */
    size_t length;
    calve_buf valid;   /* empty when no value is NULL, else a 0 or 1 for each */
    calve_buf values;  /* length * width, or the bytes of strings */
    calve_buf offsets; /* length + 1 of int32_t, even when the length is 0 */
    struct calve_column *children;
    size_t child_count; /* so that a column may be freed after its type */
} calve_column;

#define CALVE_VALUES(column, type) ((type *)(void *)(column)->values.data)
static inline int32_t *calve_column_offsets(const calve_column *c) {
    return (int32_t *)(void *)c->offsets.data;
}
static inline const uint8_t *calve_column_validity(const calve_column *c) {
    return c->valid.size ? c->valid.data : NULL;
}
static inline bool calve_column_is_null(const calve_column *c, size_t row) {
    return c->valid.size && !c->valid.data[row];
}
/* For a type that calve_type_has_bytes(). */
static inline calve_bytes calve_column_bytes(const calve_column *c, size_t row) {
    const int32_t *offsets = calve_column_offsets(c);
    return (calve_bytes){c->values.data + offsets[row], (size_t)(offsets[row + 1] - offsets[row])};
}

typedef struct calve_span {
    size_t first, count;
} calve_span;
/* The rows of its children that make up one row of a nested column. */
static inline calve_span calve_column_span(const calve_column *c, size_t row) {
    if (!calve_type_is_repeated(c->type)) return (calve_span){row, 1};
    const int32_t *offsets = calve_column_offsets(c);
    return (calve_span){(size_t)offsets[row], (size_t)(offsets[row + 1] - offsets[row])};
}

/* Frees whatever `*column` held, so it must be zeroed or initialised. Afterwards `values.data` is not NULL.
 */
CALVE_MUST_USE calve_status calve_column_init(calve_column *column, const calve_type *type, calve_error *err);
void calve_column_clear(calve_column *column);
void calve_column_truncate(calve_column *column, size_t length);
void calve_column_free(calve_column *column);
/* Exchanges the contents of columns of equal types. Each keeps its own `type`, at every depth. */
void calve_column_swap(calve_column *a, calve_column *b);
/* Gives an empty column the contents of one of an equal type. What is lent is shared, and the rest copied. */
CALVE_MUST_USE calve_status calve_column_share(calve_column *column, const calve_column *from,
                                               calve_error *err);
/* Makes room for the column to become `factor` times as large, which is at least 1. */
CALVE_MUST_USE calve_status calve_column_reserve_times(calve_column *column, double factor, calve_error *err);
size_t calve_column_size(const calve_column *column); /* bytes in use */
size_t calve_column_lent(const calve_column *column); /* those of them that are lent */
size_t calve_column_null_count(const calve_column *column);
/* The column of a field, through any structs; NULL when absent. */
calve_column *calve_column_find(const calve_column *batch, int32_t field_id);
/* A nested value needs `arena` for its items, and a primitive one borrows from the column. */
calve_value calve_column_get(const calve_column *column, size_t row);
CALVE_MUST_USE calve_status calve_column_get_nested(calve_value *out, calve_arena *arena,
                                                    const calve_column *column, size_t row, calve_error *err);

/* Appending. `from` has an equal type and is another column. More than 2 GB of bytes in one column is
 * CALVE_UNSUPPORTED. After a failure the column may only be cleared or freed. */
CALVE_MUST_USE calve_status calve_column_append_nulls(calve_column *column, size_t count, calve_error *err);
CALVE_MUST_USE calve_status calve_column_append_value(calve_column *column, const calve_value *value,
                                                      size_t count, calve_error *err);
CALVE_MUST_USE calve_status calve_column_append_row(calve_column *batch, const calve_value *fields,
                                                    calve_error *err);
CALVE_MUST_USE calve_status calve_column_append_range(calve_column *column, const calve_column *from,
                                                      size_t first, size_t count, calve_error *err);
/* The rows whose mask byte is 1, or all for a NULL mask. */
CALVE_MUST_USE calve_status calve_column_append_masked(calve_column *column, const calve_column *from,
                                                       const uint8_t *mask, calve_error *err);
#define CALVE_NO_ROW UINT32_MAX /* takes a NULL */
CALVE_MUST_USE calve_status calve_column_append_taken(calve_column *column, const calve_column *from,
                                                      const uint32_t *rows, size_t count, calve_error *err);
/* Row i comes from row rows[i] of sources[which[i]]. */
CALVE_MUST_USE calve_status calve_column_append_mixed(calve_column *column,
                                                      const calve_column *const *sources,
                                                      const uint32_t *which, const uint32_t *rows,
                                                      size_t count, calve_error *err);
/* Masked rows of a batch that has at least the fields of `batch`, matched by id through structs. */
CALVE_MUST_USE calve_status calve_column_append_fields(calve_column *batch, const calve_column *from,
                                                       const uint8_t *mask, calve_error *err);

/* For code that appends values, offsets or children itself: adds `count` to the length, with this validity
 * (NULL when all are valid). */
CALVE_MUST_USE calve_status calve_column_extend(calve_column *column, const uint8_t *valid, size_t count,
                                                calve_error *err);
/* CALVE_UNSUPPORTED unless this many bytes or elements can be addressed by one column's offsets. */
CALVE_MUST_USE calve_status calve_column_check_extent(uint64_t extent, calve_error *err);
/* Makes NULL, at every depth, the rows whose byte in `valid` is 0. */
CALVE_MUST_USE calve_status calve_column_nullify(calve_column *column, const uint8_t *valid,
                                                 calve_error *err);
/* CALVE_INVALID, naming the field, if a required one is NULL where its parent is not. */
CALVE_MUST_USE calve_status calve_column_check_required(const calve_column *batch, const calve_type *schema,
                                                        calve_error *err);
/* Whether the rules at the top of this file hold. For tests and fuzzers. */
bool calve_column_is_sound(const calve_column *column);

#endif
