/* chunk_builder.h: a column chunk in the making, for the writer and the splicer alike.
 *
 * Its pages are either encoded here from levels and physical values, or are ranges of a source file. */
#ifndef CALVE_FORMAT_PARQUET_CHUNK_BUILDER_H
#define CALVE_FORMAT_PARQUET_CHUNK_BUILDER_H

#include "format/parquet/summary.h"

/* What a page holds, or a part of one. Values are those that are not NULL. */
typedef struct calve_pqw_content {
    size_t rows; /* that start in it */
    size_t level_count, value_count;
    const uint8_t *repetition; /* NULL if the leaf has none */
    const uint8_t *definition; /* NULL if all are the maximum */
    const void *items;         /* the values, or with `indices` the entries of the dictionary */
    const uint32_t *indices;   /* or NULL */
    size_t dictionary_size;
} calve_pqw_content;

typedef struct calve_pqw_page {
    bool copied;
    calve_range range;          /* with its header, in the source file if copied, else in the chunk's bytes */
    const uint8_t *part;        /* the bytes of an absorbed part, if the range is in those */
    uint64_t uncompressed_size; /* with its header */
    int32_t type, encoding;
    uint32_t level_encodings; /* a bit for each */
    uint64_t rows;
    bool continues_row;
    calve_pqw_summary summary;
} calve_pqw_page;

typedef struct calve_pqw_chunk {
    const calve_pqw_leaf *leaf;
    calve_codec codec;
    int level;
    calve_buf bytes;
    CALVE_VEC(calve_buf) parts; /* the bytes of each that it absorbed */
    calve_pqw_page dictionary;  /* of size 0 if there is none */
    CALVE_VEC(calve_pqw_page) pages;
    calve_arena bounds;
    calve_buf bloom;
    uint64_t bloom_distinct; /* a count of the values that changed the filter */
    bool bloom_is_final;     /* it came whole from a source */
} calve_pqw_chunk;

/* One thread's working memory. */
typedef struct calve_pqw_scratch {
    calve_buf body, compressed; /* of the last page that was encoded */
    calve_buf items, marks;
} calve_pqw_scratch;

void calve_pqw_scratch_free(calve_pqw_scratch *scratch);
/* Empties it, and keeps its leaf and codec. */
void calve_pqw_chunk_reset(calve_pqw_chunk *chunk);
/* Moves the data pages of `part` to the end of the chunk, without copying them. `part` must still be reset.
 */
CALVE_MUST_USE calve_status calve_pqw_chunk_absorb(calve_pqw_chunk *chunk, calve_pqw_chunk *part,
                                                   calve_error *err);

/* The bounds borrow from the content or the scratch. */
CALVE_MUST_USE calve_status calve_pqw_content_summary(calve_pqw_summary *out, calve_pqw_scratch *scratch,
                                                      const calve_pqw_leaf *leaf,
                                                      const calve_pqw_content *content, calve_error *err);
/* Appends the values that the indices stand for. */
CALVE_MUST_USE calve_status calve_pqw_gather(calve_buf *out, const calve_pqw_leaf *leaf,
                                             const calve_pqw_content *content, calve_error *err);

/* Encodes a page with a checksum, and adds its values to the bloom filter. */
CALVE_MUST_USE calve_status calve_pqw_chunk_add_page(calve_pqw_chunk *chunk, calve_pqw_scratch *scratch,
                                                     const calve_pqw_content *content, calve_error *err);
CALVE_MUST_USE calve_status calve_pqw_chunk_set_dictionary(calve_pqw_chunk *chunk, calve_pqw_scratch *scratch,
                                                           const void *items, size_t count, calve_error *err);
/* Does nothing for a leaf without a filter. */
CALVE_MUST_USE calve_status calve_pqw_chunk_add_to_bloom(calve_pqw_chunk *chunk,
                                                         const calve_pqw_content *content, calve_error *err);
/* Shrinks the filter to the size that its values need. */
void calve_pqw_chunk_fit_bloom(calve_pqw_chunk *chunk);

/* All but the rows and the summary, for a page with this header that takes up `range`. */
calve_pqw_page calve_pqw_page_of(const calve_pq_page_header *header, calve_range range);

#endif
