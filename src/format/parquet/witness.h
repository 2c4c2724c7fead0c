/* witness.h: what the splicer shows its witness, and what the witness remembers for calve_splice_check(). */
#ifndef CALVE_FORMAT_PARQUET_WITNESS_H
#define CALVE_FORMAT_PARQUET_WITNESS_H

#include <pthread.h>

#include "base/vec.h"
#include "format/parquet/extent.h"
#include "format/parquet/splice_check.h"

/* A new page, as it was when found right. */
typedef struct calve_sighting {
    uint64_t source_offset;
    uint64_t source_row, source_rows; /* in the file: the rows that start in the source page */
    uint64_t rows;                    /* that start in the new one */
    uint64_t size;                    /* with its header, which `crc` covers too */
    uint32_t crc;
    calve_extent extent;
} calve_sighting;

/* About one chunk of the source. */
typedef struct calve_testimony {
    CALVE_VEC(calve_sighting) pages; /* in the source's order */
    calve_sighting dictionary;       /* of size 0 if the source's was to be copied */
    calve_bitset changed;            /* the indices that no longer mean what they did */
    calve_arena bounds;
} calve_testimony;

struct calve_splice_witness {
    calve_bitset keep;
    calve_ids supplied;
    calve_testimony *chunks; /* by row group, then by leaf */
    size_t group_count, leaf_count;
    atomic_uint_fast64_t faulty_row; /* plus one */
    pthread_mutex_t lock;            /* of each testimony's pages and bounds */
};

/* One thread's view of the chunk that it is splicing. */
typedef struct calve_viewing {
    calve_splice_witness *witness;
    const calve_pq_node *leaf;
    calve_testimony *testimony;
    const calve_pq_unfolded *old_entries, *new_entries;
    calve_pq_unfolded page, dictionary;
    calve_buf dictionary_body, mask, marks;
} calve_viewing;

/* A new page, before and after compression. */
typedef struct calve_shown {
    calve_bytes body, stored; /* `stored` starts with the header */
} calve_shown;

CALVE_MUST_USE calve_status calve_witness_begin(calve_splice_witness *witness, const calve_pq_file *source,
                                                const calve_bitset *keep, const int32_t *supplied,
                                                size_t supplied_count, calve_error *err);
/* `entries` is the source's dictionary, which must be loaded by the time that a page uses it. */
void calve_witness_open_chunk(calve_viewing *view, calve_splice_witness *witness, size_t group,
                              const calve_pq_node *leaf, const calve_pq_unfolded *entries);
/* Before any page of the chunk. */
CALVE_MUST_USE calve_status calve_witness_dictionary(calve_viewing *view, calve_shown shown,
                                                     calve_error *err);
/* For a thread that takes some pages of the chunk that `leader` opened, once its dictionary is settled. */
void calve_witness_join_chunk(calve_viewing *view, const calve_viewing *leader);
/* `first_row` is the first in the file that starts in `source`. */
CALVE_MUST_USE calve_status calve_witness_page(calve_viewing *view, const calve_pq_unfolded *source,
                                               uint64_t first_row, calve_shown shown, calve_error *err);
void calve_viewing_free(calve_viewing *view);

#endif
