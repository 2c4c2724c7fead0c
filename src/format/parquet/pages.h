/* pages.h: walking the pages of one column chunk, and opening a page into its levels and values.
 *
 * Headers are read as the walk reaches them, and a page's body only when it is asked for. */
#ifndef CALVE_FORMAT_PARQUET_PAGES_H
#define CALVE_FORMAT_PARQUET_PAGES_H

#include "format/parquet/file.h"
#include "format/parquet/runs.h"

typedef struct calve_pq_raw_page {
    calve_pq_page_header header; /* its statistics borrow the walk's window */
    calve_range range;           /* header and body; the size is 0 where there is no page */
    /* Within the row group. Both are -1 for a repeated leaf that has no offset index, whose rows are known
     * only from their levels and may span pages. */
    int64_t first_row, row_count;
} calve_pq_raw_page;

typedef struct calve_pq_pages {
    const calve_pq_file *file;
    const calve_pq_node *leaf;
    size_t group;
    calve_codec codec;
    int64_t row_count;
    uint64_t start, next, end; /* offsets in the file */
    int64_t next_row;          /* or -1 */

    calve_buf window;
    uint64_t window_offset;

    calve_arena arena;
    calve_pq_offset_index index;
    bool index_read;
    size_t next_location;
} calve_pq_pages;

/* `*pages` is zeroed, or has walked another chunk and keeps its buffer. */
CALVE_MUST_USE calve_status calve_pq_pages_open(calve_pq_pages *pages, const calve_pq_file *file,
                                                size_t group, const calve_pq_node *leaf, calve_error *err);
void calve_pq_pages_free(calve_pq_pages *pages);

/* The next data page, or none after the last. */
CALVE_MUST_USE calve_status calve_pq_pages_next(calve_pq_raw_page *out, calve_pq_pages *pages,
                                                calve_error *err);
/* Jumps ahead to the page that holds this row of the row group, if an offset index tells where that is. */
CALVE_MUST_USE calve_status calve_pq_pages_seek(calve_pq_pages *pages, int64_t row, calve_error *err);
/* The chunk's dictionary page, whose entries are PLAIN, or none. The walk stays where it is. */
CALVE_MUST_USE calve_status calve_pq_pages_dictionary(calve_pq_raw_page *out, calve_pq_pages *pages,
                                                      calve_error *err);
/* A page's body as it is stored, after checking its CRC. It is valid until the next call on `pages`. */
CALVE_MUST_USE calve_status calve_pq_pages_body(calve_bytes *out, calve_pq_pages *pages,
                                                const calve_pq_raw_page *page, calve_error *err);

typedef struct calve_pq_page_parts {
    calve_runs repetition, definition; /* for the kinds of level that the leaf has */
    calve_bytes values;
} calve_pq_page_parts;

/* Decompresses and splits the body of a page of any kind. The parts borrow from `body` and `scratch`. */
CALVE_MUST_USE calve_status calve_pq_page_split(calve_pq_page_parts *out, calve_buf *scratch,
                                                const calve_pq_node *leaf, calve_codec codec,
                                                const calve_pq_page_header *header, calve_bytes body,
                                                calve_error *err);
/* Reads levels, and checks that none is above `highest`. */
CALVE_MUST_USE calve_status calve_pq_levels_read(uint8_t *out, calve_runs *levels, size_t count,
                                                 unsigned highest, calve_error *err);

#endif
