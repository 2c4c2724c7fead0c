/* assembler.h: lays finished column chunks out as a file, with its page index, footer and metrics.
 *
 * Each row group is followed by its bloom filters. The column indexes, the offset indexes and the footer
 * come last. */
#ifndef CALVE_FORMAT_PARQUET_ASSEMBLER_H
#define CALVE_FORMAT_PARQUET_ASSEMBLER_H

#include "format/parquet/chunk_builder.h"

typedef struct calve_pqw_assembler {
    calve_sink *sink;
    const calve_pqw_layout *layout;
    const calve_write_options *options;
    calve_arena arena;
    CALVE_VEC(calve_pq_row_group) groups;
    calve_pqw_summary *totals; /* for each leaf */
    calve_buf column_indexes, offset_indexes;
    int64_t rows;
} calve_pqw_assembler;

/* It borrows its arguments. */
CALVE_MUST_USE calve_status calve_pqw_assembler_init(calve_pqw_assembler *file, calve_sink *sink,
                                                     const calve_pqw_layout *layout,
                                                     const calve_write_options *options, calve_error *err);
/* Writes a row group from one chunk for each leaf, and resets them. Copied pages come from `source`. */
CALVE_MUST_USE calve_status calve_pqw_assembler_add(calve_pqw_assembler *file, calve_pqw_chunk *chunks,
                                                    uint64_t rows, calve_file *source, calve_error *err);
/* Finishes the sink too. */
CALVE_MUST_USE calve_status calve_pqw_assembler_finish(calve_written *out, calve_arena *arena,
                                                       calve_pqw_assembler *file, calve_error *err);
void calve_pqw_assembler_free(calve_pqw_assembler *file);

#endif
