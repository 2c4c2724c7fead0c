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

static calve_kept_span span_between(position from, position to) {
    return (calve_kept_span){(uint32_t)from.levels, (uint32_t)(to.levels - from.levels),
                             (uint32_t)from.values, (uint32_t)(to.values - from.values)};
}

/* Adds a span for each run of kept rows, as if every row were one level and one value. A run starts or ends
 * at each bit that differs from the one before it. */
static void add_row_spans(calve_sieve *sieve, const calve_bitset *keep, uint64_t first, uint64_t end) {
    calve_kept_span *span = sieve->spans.items + sieve->spans.count;
    uint64_t inside = 0;
    uint32_t start = 0;
    for (uint64_t word = first / 64; word <= end / 64; word++) {
        uint64_t bits = keep->words[word];
        if (word == first / 64) bits &= UINT64_MAX << first % 64;
        if (word == end / 64) bits &= ~(UINT64_MAX << end % 64);
        for (uint64_t edges = bits ^ (bits << 1 | inside); edges; edges &= edges - 1) {
            uint32_t row = (uint32_t)(word * 64 - first) + (uint32_t)__builtin_ctzll(edges);
            *span = (calve_kept_span){start, row - start, start, row - start};
            span += inside;
            inside ^= 1;
            start = row;
        }
    }
    sieve->spans.count = (size_t)(span - sieve->spans.items);
}

calve_status calve_sieve_find(calve_sieve *sieve, const calve_pq_node *leaf, const calve_pq_unfolded *page,
                              const calve_bitset *keep, uint64_t first_row, calve_error *err) {
    size_t kept = (size_t)calve_bitset_count_range(keep, first_row, page->rows);
    position at = {0};
    sieve->spans.count = 0;
    CALVE_TRY(CALVE_VEC_RESERVE(&sieve->spans, CALVE_MIN(kept, page->rows - kept) + 3, err));
    if (calve_pq_unfolded_continues(page)) {
        advance(&at, leaf, page, 0);
        if (calve_bitset_get(keep, first_row - 1))
            sieve->spans.items[sieve->spans.count++] = span_between((position){0}, at);
    }
    size_t next = sieve->spans.count;
    add_row_spans(sieve, keep, first_row, first_row + page->rows);
    for (; (page->repetition || page->definition) && next < sieve->spans.count; next++) {
        calve_kept_span *span = &sieve->spans.items[next];
        advance(&at, leaf, page, span->level);
        position from = at;
        advance(&at, leaf, page, (size_t)span->level + span->level_count);
        *span = span_between(from, at);
    }
    return CALVE_OK;
}

/* Both sides lie in buffers, whose slack lets a short span move without a call. */
static size_t copy_span(uint8_t *to, const uint8_t *from, size_t size) {
    if (size <= CALVE_BUF_SLACK)
        memcpy(to, from, CALVE_BUF_SLACK);
    else
        memcpy(to, from, size);
    return size;
}

static calve_status join_levels(const uint8_t **out, calve_buf *buf, const calve_sieve *sieve,
                                const uint8_t *levels, size_t count, calve_error *err) {
    if (!levels) return CALVE_OK;
    CALVE_TRY(calve_buf_resize(buf, count, err));
    uint8_t *to = buf->data;
    for (const calve_kept_span *span = sieve->spans.items, *end = span + sieve->spans.count; span < end;
         span++)
        to += copy_span(to, levels + span->level, span->level_count);
    *out = buf->data;
    return CALVE_OK;
}

/* The mistakes that tests need the witness to catch. */
static void misbehave(calve_pqw_content *out, uint8_t *values, size_t size) {
    if (out->value_count < 2) return;
    if (!out->definition && !out->repetition && calve_fault("splice-drop-row"))
        out->rows--, out->level_count--, out->value_count--;
    if (calve_fault("splice-miscount-rows")) out->rows++;
    if (calve_fault("splice-alter-value")) memcpy(values, values + (out->value_count - 1) * size, size);
    if (calve_fault("splice-shift-column")) memmove(values + size, values, (out->value_count - 1) * size);
}

calve_status calve_sieve_join(calve_pqw_content *out, calve_sieve *sieve, const calve_pq_node *leaf,
                              const calve_pq_unfolded *page, calve_error *err) {
    size_t size = page->indices ? sizeof *page->indices : calve_pq_item_size(leaf);
    const uint8_t *from = page->indices ? (const uint8_t *)page->indices : page->items;
    CALVE_TRY(calve_buf_resize(&sieve->values, page->value_count * size, err));
    uint8_t *values = sieve->values.data;
    size_t level_count = 0, value_count = 0;
    for (const calve_kept_span *span = sieve->spans.items, *end = span + sieve->spans.count; span < end;
         span++) {
        if (span->value_count)
            copy_span(values + value_count * size, from + span->value * size, span->value_count * size);
        level_count += span->level_count;
        value_count += span->value_count;
    }
    *out = (calve_pqw_content){.level_count = level_count, .value_count = value_count};
    CALVE_TRY(join_levels(&out->repetition, &sieve->repetition, sieve, page->repetition, level_count, err));
    CALVE_TRY(join_levels(&out->definition, &sieve->definition, sieve, page->definition, level_count, err));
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
