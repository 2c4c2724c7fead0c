/* unfold.h: a whole page as arrays of levels and of physical values or dictionary indices.
 *
 * It is for code that works a page at a time, as the splicer and its check do. Values are items (layout.h).
 */
#ifndef CALVE_FORMAT_PARQUET_UNFOLD_H
#define CALVE_FORMAT_PARQUET_UNFOLD_H

#include "format/parquet/decoder.h"
#include "format/parquet/pages.h"

/* Zeroed at first. It owns what it points to, and keeps its buffers from page to page. */
typedef struct calve_pq_unfolded {
    uint64_t offset; /* of the page in its file */
    size_t rows;     /* that start in it */
    size_t level_count, value_count;
    const uint8_t *repetition; /* NULL if the leaf has none */
    const uint8_t *definition; /* NULL if no value is NULL */
    const uint8_t *items;      /* NULL if there are indices */
    const uint32_t *indices;

    calve_buf inflated, levels, values, text;
    calve_pq_decoder decoder;
} calve_pq_unfolded;

static inline size_t calve_pq_item_size(const calve_pq_node *leaf) {
    return leaf->width ? leaf->width : sizeof(calve_bytes);
}
static inline calve_bytes calve_pq_item(const calve_pq_node *leaf, const uint8_t *items, size_t index) {
    if (!leaf->width) return ((const calve_bytes *)(const void *)items)[index];
    return (calve_bytes){items + index * leaf->width, leaf->width};
}
/* Whether its first level belongs to a row of the page before. */
static inline bool calve_pq_unfolded_continues(const calve_pq_unfolded *page) {
    return page->repetition && page->level_count && page->repetition[0];
}

/* A data page or a dictionary page of the chunk that `pages` walks, whose dictionary has `entry_count`
 * entries. */
CALVE_MUST_USE calve_status calve_pq_unfold(calve_pq_unfolded *out, calve_pq_pages *pages,
                                            const calve_pq_raw_page *page, size_t entry_count,
                                            calve_error *err);
/* The same from a body that is not compressed and lies in a calve_buf. It borrows `body`. */
CALVE_MUST_USE calve_status calve_pq_unfold_body(calve_pq_unfolded *out, const calve_pq_node *leaf,
                                                 const calve_pq_page_header *header, calve_bytes body,
                                                 size_t entry_count, calve_error *err);
void calve_pq_unfolded_free(calve_pq_unfolded *page);

#endif
