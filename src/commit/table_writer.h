/* table_writer.h: turns rows into a change's data or equality delete files: partitioned, sorted and cut to
 * size.
 *
 * One file is open at a time however many partitions there are, and memory stays within the limit. */
#ifndef CALVE_COMMIT_TABLE_WRITER_H
#define CALVE_COMMIT_TABLE_WRITER_H

#include "commit/location.h"
#include "table/keys.h"

typedef struct calve_table_writer calve_table_writer;

/* Zeroed, it writes data files of `change->stored` as the table asks. */
typedef struct calve_table_writer_options {
    const calve_keys *equality; /* write equality deletes of these keys */
    const calve_spec *spec;     /* NULL for the table's */
    int64_t target_bytes;       /* 0 for the table's */
    bool presorted;             /* leave the order within each partition alone */
    bool keeps_sequence;        /* the files take the sequence number of the snapshot read */
} calve_table_writer_options;

/* One thread uses it at a time. `options` may be NULL; what it points to is borrowed. */
CALVE_MUST_USE calve_status calve_table_writer_open(calve_table_writer **out, calve_txn *txn,
                                                    calve_change *change,
                                                    const calve_table_writer_options *options,
                                                    calve_error *err);
CALVE_MUST_USE calve_status calve_table_writer_write(calve_table_writer *writer, const calve_column *batch,
                                                     calve_error *err);
CALVE_MUST_USE calve_status calve_table_writer_finish(calve_table_writer *writer, calve_error *err);
void calve_table_writer_free(calve_table_writer *writer);

#endif
