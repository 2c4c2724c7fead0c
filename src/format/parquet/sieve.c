/* sieve.c: filters a page by spans, so a page that loses a few rows costs a few copies. */
#include "format/parquet/sieve.h"

#include "base/fault.h"

/* How many of a page's rows, levels and values lie before some place in it. */
typedef struct position {
    size_t rows, levels, values;
} position;

/* Moves on to where the page's row `row` starts, or to its end. */
static void advance(position *at, const calve_pq_node *leaf, const calve_pq_unfolded *page, size_t row) {
    size_t level = row;
    if (page->repetition)
        for (level = at->levels; level < page->level_count && (page->repetition[level] || at->rows < row);
             level++)
            at->rows += !page->repetition[level];
    if (!page->definition) at->values = level;
    for (size_t i = at->levels; page->definition && i < level; i++)
        at->values += page->definition[i] == leaf->depth.definition;
    at->levels = level;
}

static calve_status add_span(calve_sieve *sieve, position from, position to, calve_error *err) {
    calve_kept_span span = {(uint32_t)from.levels, (uint32_t)(to.levels - from.levels), (uint32_t)from.values,
                            (uint32_t)(to.values - from.values)};
    return CALVE_VEC_PUSH(&sieve->spans, span, err);
}

calve_status calve_sieve_find(calve_sieve *sieve, const calve_pq_node *leaf, const calve_pq_unfolded *page,
                              const calve_bitset *keep, uint64_t first_row, calve_error *err) {
    position at = {0};
    sieve->spans.count = 0;
    if (calve_pq_unfolded_continues(page)) {
        advance(&at, leaf, page, 0);
        if (calve_bitset_get(keep, first_row - 1)) CALVE_TRY(add_span(sieve, (position){0}, at, err));
    }
    uint64_t end = first_row + page->rows;
    for (uint64_t row = calve_bitset_next(keep, first_row, true); row < end;
         row = calve_bitset_next(keep, row, true)) {
        advance(&at, leaf, page, (size_t)(row - first_row));
        position from = at;
        row = calve_bitset_next(keep, row, false);
        advance(&at, leaf, page, (size_t)(CALVE_MIN(row, end) - first_row));
        CALVE_TRY(add_span(sieve, from, at, err));
    }
    return CALVE_OK;
}

static calve_status join_levels(const uint8_t **out, calve_buf *buf, const calve_sieve *sieve,
                                const uint8_t *levels, calve_error *err) {
    if (!levels) return CALVE_OK;
    calve_buf_clear(buf);
    for (const calve_kept_span *span = sieve->spans.items; span < sieve->spans.items + sieve->spans.count;
         span++)
        CALVE_TRY(calve_buf_append(buf, levels + span->level, span->level_count, err));
    *out = buf->data;
    return CALVE_OK;
}

/* The mistakes that tests need the witness to catch. */
static void misbehave(calve_pqw_content *out, uint8_t *values, size_t size) {
    if (out->value_count < 2) return;
    if (!out->definition && !out->repetition && calve_fault("splice-drop-row"))
        out->rows--, out->level_count--, out->value_count--;
    if (calve_fault("splice-alter-value")) memcpy(values, values + (out->value_count - 1) * size, size);
    if (calve_fault("splice-shift-column")) memmove(values + size, values, (out->value_count - 1) * size);
}

calve_status calve_sieve_join(calve_pqw_content *out, calve_sieve *sieve, const calve_pq_node *leaf,
                              const calve_pq_unfolded *page, calve_error *err) {
    *out = (calve_pqw_content){0};
    size_t size = page->indices ? sizeof *page->indices : calve_pq_item_size(leaf);
    const uint8_t *from = page->indices ? (const uint8_t *)page->indices : page->items;
    CALVE_TRY(calve_buf_resize(&sieve->values, page->value_count * size, err));
    uint8_t *values = sieve->values.data;
    for (const calve_kept_span *span = sieve->spans.items; span < sieve->spans.items + sieve->spans.count;
         span++) {
        if (span->value_count)
            memcpy(values + out->value_count * size, from + span->value * size, span->value_count * size);
        out->level_count += span->level_count;
        out->value_count += span->value_count;
    }
    CALVE_TRY(join_levels(&out->repetition, &sieve->repetition, sieve, page->repetition, err));
    CALVE_TRY(join_levels(&out->definition, &sieve->definition, sieve, page->definition, err));
    out->rows = out->level_count;
    for (size_t i = 0; out->repetition && i < out->level_count; i++) out->rows -= out->repetition[i] != 0;
    if (page->indices)
        out->indices = (void *)values;
    else
        out->items = values;
    misbehave(out, values, size);
    return CALVE_OK;
}

void calve_sieve_free(calve_sieve *sieve) {
    CALVE_VEC_FREE(&sieve->spans);
    calve_buf_free(&sieve->repetition);
    calve_buf_free(&sieve->definition);
    calve_buf_free(&sieve->values);
}
