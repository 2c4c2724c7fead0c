/* file.h: an open Parquet file. It does not change, so threads share it.
 *
 * Once it is open, every row group has a chunk for each leaf, each chunk has metadata of its leaf's physical
 * type, and each chunk of a row group with rows lies inside the file. */
#ifndef CALVE_FORMAT_PARQUET_FILE_H
#define CALVE_FORMAT_PARQUET_FILE_H

#include "format/backend.h"
#include "format/parquet/tree.h"

typedef struct calve_pq_file {
    calve_datafile base;
    calve_arena arena;
    calve_buf footer_bytes;
    calve_pq_footer footer;
    calve_pq_tree tree;
    uint64_t *first_rows; /* of each row group, and then the row count */
} calve_pq_file;

/* For a datafile whose format is CALVE_PARQUET. */
static inline const calve_pq_file *calve_pq_file_of(const calve_datafile *datafile) {
    return (const calve_pq_file *)datafile;
}

static inline const calve_pq_chunk *calve_pq_file_chunk(const calve_pq_file *file, size_t group,
                                                        const calve_pq_node *leaf) {
    return &file->footer.row_groups[group].columns[leaf->first_leaf];
}
/* The row group that holds a row. */
size_t calve_pq_file_group(const calve_pq_file *file, uint64_t row);
/* All of a chunk's pages. */
calve_range calve_pq_chunk_range(const calve_pq_chunk *chunk);

/* Both give no pages if the chunk has no such index. The locations ascend in offset and in row, start at row
 * 0, and lie inside the chunk and the row group. */
CALVE_MUST_USE calve_status calve_pq_file_offset_index(calve_pq_offset_index *out, calve_arena *arena,
                                                       const calve_pq_file *file, size_t group,
                                                       const calve_pq_node *leaf, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_file_column_index(calve_pq_column_index *out, calve_arena *arena,
                                                       const calve_pq_file *file, size_t group,
                                                       const calve_pq_node *leaf, calve_error *err);
/* The bitset, or nothing if the chunk has no filter of a kind that we know. */
CALVE_MUST_USE calve_status calve_pq_file_bloom(calve_bytes *out, calve_arena *arena,
                                                const calve_pq_file *file, size_t group,
                                                const calve_pq_node *leaf, calve_error *err);

#endif
