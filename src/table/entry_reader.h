/* entry_reader.h: chosen rows of one of a table's files, with the columns that come from its manifest entry.
 */
#ifndef CALVE_TABLE_ENTRY_READER_H
#define CALVE_TABLE_ENTRY_READER_H

#include "table/view.h"

typedef struct calve_entry_reader {
    calve_column batch;
    CALVE_VEC(uint64_t) positions; /* of the batch's rows, if asked for */

    const calve_entry *entry;
    const calve_bitset *rows;
    calve_reader *reader;
    calve_arena arena;
    calve_buf mask;
    uint64_t next, end;
    size_t batch_rows, most_rows; /* for the next window, and for any */
    bool wants_positions;
} calve_entry_reader;

typedef struct calve_read_request {
    const calve_entry *entry;
    calve_datafile *datafile;
    const calve_type *projection; /* may have calve_metadata_columns among its top-level fields */
    const calve_bitset *rows;     /* NULL for all. Bits behind the reader may change */
    uint64_t first, end;          /* an `end` of 0 is the file's */
    bool positions;
    calve_pool *pool; /* to spread the columns over */
} calve_read_request;

/* Row lineage is inherited as the spec's "Row lineage assignment" says; in a file that has no first row id it
 * reads as stored. The reader is safe to free after a failure. */
CALVE_MUST_USE calve_status calve_entry_reader_open(calve_entry_reader *reader,
                                                    const calve_read_request *request, calve_error *err);
/* Refills `batch`, which is empty at the end. */
CALVE_MUST_USE calve_status calve_entry_reader_next(calve_entry_reader *reader, calve_error *err);
/* Refills `batch` with the chosen rows before the position `end`, however many they are. */
CALVE_MUST_USE calve_status calve_entry_reader_until(calve_entry_reader *reader, uint64_t end,
                                                     calve_error *err);
/* Fills `mask` with whether each of the batch's rows is in `rows`. It needs the positions. */
CALVE_MUST_USE calve_status calve_entry_reader_mask(calve_buf *mask, const calve_entry_reader *reader,
                                                    const calve_bitset *rows, calve_error *err);
void calve_entry_reader_free(calve_entry_reader *reader);

/* Calls `visit` after each refill. */
typedef calve_status (*calve_visit_fn)(void *context, calve_entry_reader *reader, calve_error *err);
CALVE_MUST_USE calve_status calve_read_each(const calve_env *env, const calve_read_request *request,
                                            calve_visit_fn visit, void *context, calve_error *err);

/* Sets in `matches` the requested rows for which `condition` is TRUE, by reading and evaluating every one. */
CALVE_MUST_USE calve_status calve_read_matches(calve_bitset *matches, const calve_env *env,
                                               const calve_read_request *request, const calve_expr *condition,
                                               calve_error *err);

/* The fields of `schema` and calve_metadata_columns that these expressions read. Any may be NULL. */
CALVE_MUST_USE calve_status calve_columns_read(const calve_type **out, calve_arena *arena,
                                               const calve_type *schema, const calve_expr *const *exprs,
                                               size_t count, calve_error *err);
/* Whether a result of calve_columns_read() has a metadata column. Those come last. */
static inline bool calve_reads_metadata(const calve_type *columns) {
    return columns->field_count && columns->fields[columns->field_count - 1].id >= CALVE_ID_FIRST_RESERVED;
}
/* `output`, and the fields that `values`, one for each field of `schema`, read in order to update it. */
CALVE_MUST_USE calve_status calve_update_inputs(const calve_type **out, calve_arena *arena,
                                                const calve_type *schema, const calve_type *output,
                                                const calve_expr *const *values, calve_error *err);

#endif
