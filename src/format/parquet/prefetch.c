/* prefetch.c: turns wanted rows into byte ranges: whole chunks, or pages where an offset index allows. */
#include "format/parquet/prefetch.h"

/* Rows this close together are taken to share a page, which keeps the spans few. */
enum { SPAN_ROWS = 1024 };

typedef CALVE_VEC(calve_range) range_list;

static uint64_t end_of(calve_range range) {
    return range.offset + range.size;
}

calve_status calve_pq_prefetch_init(calve_pq_prefetch *p, const calve_pq_file *file,
                                    const calve_bitset *wanted, calve_error *err) {
    p->file = file;
    if (!file->base.file->ops->prefetch) {
        p->announced = UINT64_MAX;
        return CALVE_OK;
    }
    if (!wanted) return CALVE_VEC_PUSH(&p->spans, ((calve_range){0, file->base.row_count}), err);

    for (uint64_t row = 0;
         row < wanted->size && (row = calve_bitset_next(wanted, row, true)) < wanted->size;) {
        uint64_t limit = CALVE_MIN(row + SPAN_ROWS, wanted->size), end = limit;
        while (!calve_bitset_get(wanted, end - 1)) end--;
        calve_range *last = p->spans.count ? &p->spans.items[p->spans.count - 1] : NULL;
        if (last && row - end_of(*last) < SPAN_ROWS)
            last->size = end - last->offset;
        else
            CALVE_TRY(CALVE_VEC_PUSH(&p->spans, ((calve_range){row, end - row}), err));
        row = limit;
    }
    return CALVE_OK;
}

void calve_pq_prefetch_free(calve_pq_prefetch *prefetch) {
    CALVE_VEC_FREE(&prefetch->leaves);
    CALVE_VEC_FREE(&prefetch->spans);
}

/* The first span that overlaps these rows, or NULL. */
static const calve_range *span_within(const calve_pq_prefetch *p, uint64_t first, uint64_t end) {
    size_t low = 0, high = p->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (end_of(p->spans.items[middle]) <= first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < p->spans.count && p->spans.items[low].offset < end ? &p->spans.items[low] : NULL;
}

static calve_status add_range(range_list *ranges, calve_range range, calve_error *err) {
    calve_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (last && end_of(*last) == range.offset) {
        last->size += range.size;
        return CALVE_OK;
    }
    return range.size ? CALVE_VEC_PUSH(ranges, range, err) : CALVE_OK;
}

static calve_status add_chunk(range_list *ranges, calve_arena *arena, const calve_pq_prefetch *p,
                              size_t group, const calve_pq_node *leaf, bool whole, calve_error *err) {
    calve_range chunk = calve_pq_chunk_range(calve_pq_file_chunk(p->file, group, leaf));
    calve_pq_offset_index index = {0};
    if (!whole) CALVE_TRY(calve_pq_file_offset_index(&index, arena, p->file, group, leaf, err));
    if (index.page_count == 0) return add_range(ranges, chunk, err);

    calve_range dictionary = {chunk.offset, (uint64_t)index.pages[0].offset - chunk.offset};
    CALVE_TRY(add_range(ranges, dictionary, err));
    const uint64_t *rows = &p->file->first_rows[group];
    for (size_t i = 0; i < index.page_count; i++) {
        const calve_pq_page_location *page = &index.pages[i];
        uint64_t end = i + 1 < index.page_count ? rows[0] + (uint64_t)page[1].first_row_index : rows[1];
        if (span_within(p, rows[0] + (uint64_t)page->first_row_index, end))
            CALVE_TRY(add_range(
                ranges, (calve_range){(uint64_t)page->offset, (uint64_t)page->compressed_page_size}, err));
    }
    return CALVE_OK;
}

static void announce_group(const calve_pq_prefetch *p, size_t group) {
    uint64_t first = p->file->first_rows[group], end = p->file->first_rows[group + 1];
    const calve_range *span = span_within(p, first, end);
    if (!span) return;
    bool whole = span->offset < first + SPAN_ROWS && end_of(*span) + SPAN_ROWS > end;

    range_list ranges = {0};
    calve_arena arena = {0};
    calve_error ignored;
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < p->leaves.count && st == CALVE_OK; i++)
        st = add_chunk(&ranges, &arena, p, group, p->leaves.items[i], whole, &ignored);
    if (ranges.count) calve_file_prefetch(p->file->base.file, ranges.items, ranges.count);
    calve_arena_free(&arena);
    CALVE_VEC_FREE(&ranges);
}

void calve_pq_prefetch_rows(calve_pq_prefetch *p, uint64_t first, size_t count) {
    for (uint64_t row = CALVE_MAX(first, p->announced); row < first + count; row = p->announced) {
        size_t group = calve_pq_file_group(p->file, row);
        announce_group(p, group);
        p->announced = p->file->first_rows[group + 1];
    }
}

uint64_t calve_pq_prefetch_size(const calve_pq_prefetch *p) {
    uint64_t size = 0;
    for (uint64_t row = 0; row < p->file->base.row_count;) {
        size_t group = calve_pq_file_group(p->file, row);
        uint64_t end = p->file->first_rows[group + 1];
        for (size_t i = 0; span_within(p, row, end) && i < p->leaves.count; i++)
            size += calve_pq_chunk_range(calve_pq_file_chunk(p->file, group, p->leaves.items[i])).size;
        row = end;
    }
    return size;
}
