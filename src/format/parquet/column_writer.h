/* column_writer.h: cuts the rows of one leaf into pages, and chooses between a dictionary and PLAIN.
 *
 * The choice is parquet-java's. Each chunk starts with a dictionary. It is given up if it does not make the
 * first page smaller, or once it outgrows its limit; earlier pages then keep the entries that they use. */
#ifndef CALVE_FORMAT_PARQUET_COLUMN_WRITER_H
#define CALVE_FORMAT_PARQUET_COLUMN_WRITER_H

#include "format/parquet/interner.h"
#include "format/parquet/shred.h"

/* Set the first three members, and zero the rest. */
typedef struct calve_pqw_column_writer {
    calve_pqw_chunk *chunk;
    const calve_type *schema;
    const calve_write_options *options;

    calve_pqw_interner dictionary;
    bool gave_up;
    size_t entries_in_use; /* by finished pages */
    uint64_t finished_plain_size;

    /* The open page. Its values are indices or items; the bytes of byte arrays follow each other in `text`.
     */
    size_t rows, level_count, value_count, plain_size;
    calve_buf repetition, definition, values, text;
} calve_pqw_column_writer;

/* One thread's working memory. */
typedef struct calve_pqw_workspace {
    calve_pqw_shredder shredder;
    calve_pqw_scratch scratch;
} calve_pqw_workspace;

/* `top` is the column of the leaf's top-level field. */
CALVE_MUST_USE calve_status calve_pqw_column_write(calve_pqw_column_writer *writer,
                                                   calve_pqw_workspace *space, const calve_column *top,
                                                   size_t first, size_t count, calve_error *err);
/* Completes the chunk. Once that has been reset, the writer is ready for the next. */
CALVE_MUST_USE calve_status calve_pqw_column_end_chunk(calve_pqw_column_writer *writer,
                                                       calve_pqw_workspace *space, calve_error *err);
/* An estimate of the chunk's stored size if it ended now. */
uint64_t calve_pqw_column_size(const calve_pqw_column_writer *writer);
void calve_pqw_column_free(calve_pqw_column_writer *writer);
void calve_pqw_workspace_free(calve_pqw_workspace *space);

#endif
