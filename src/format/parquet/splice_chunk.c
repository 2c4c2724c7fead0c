/* splice_chunk.c: three passes over a chunk: list its pages, settle its dictionary, then copy or filter.
 *
 * No pass keeps a decoded page for the next. Decoding indices twice is cheap beside compressing them once. */
#include "format/parquet/splice_chunk.h"

#include "base/fault.h"
#include "column/scalar.h"
#include "format/parquet/provenance.h"
#include "format/parquet/sieve.h"
#include "format/parquet/witness.h"

typedef struct source_page {
    calve_pq_raw_page raw;
    uint64_t first_row, rows; /* in the file: those that start in it */
    bool continues_row, loses_rows, keeps_rows;
    bool has_summary; /* from the source's statistics */
    calve_pqw_summary summary;
    uint32_t highest_index; /* among its kept values, once it has been surveyed */
} source_page;

/* What one thread needs to work on pages. */
typedef struct desk {
    bool is_ready; /* for the chunk at hand */
    calve_pq_pages walk;
    calve_pq_unfolded page;
    calve_sieve sieve;
    calve_pqw_scratch scratch;
    calve_viewing view;
} desk;

/* Neighbouring pages that one thread copies or filters. */
typedef struct slice {
    size_t first, end;
    calve_pqw_chunk part; /* the first slice fills the chunk itself */
} slice;

enum { SLICE_BYTES = 1 << 20 }; /* of pages to filter, uncompressed */

struct calve_chunk_splicer {
    const calve_pq_file *file;
    const calve_bitset *keep;
    calve_splice_witness *witness;
    calve_pool *pool;

    /* The chunk at hand. */
    calve_pqw_chunk *out;
    size_t group;
    const calve_pq_node *leaf;
    const calve_pq_column_meta *meta;
    CALVE_VEC(source_page) pages;
    CALVE_VEC(slice) slices;
    bool loses_rows;
    calve_arena arena;

    calve_pq_raw_page dictionary_page;
    calve_pq_unfolded dictionary; /* empty until it is needed */
    size_t old_count, new_count;  /* of its entries */
    calve_buf used;               /* a byte for each entry */
    CALVE_VEC(uint32_t) doubtful; /* entries that a removed row used, and no kept row so far */
    calve_buf new_entries;
    uint32_t *moved_to; /* for each entry from `new_count` on; NULL while the dictionary stands */

    desk desks[]; /* one for each slot; the first two passes use the first */
};
typedef calve_chunk_splicer splicer;

calve_status calve_chunk_splicer_new(splicer **out, const calve_pq_file *source, const calve_bitset *keep,
                                     calve_splice_witness *witness, calve_pool *pool, calve_error *err) {
    CALVE_TRY(
        calve_allocated(*out = calve_calloc(1, sizeof **out + calve_pool_slots(pool) * sizeof(desk)), err));
    **out = (splicer){source, keep, witness, pool};
    return CALVE_OK;
}

void calve_chunk_splicer_free(splicer *s) {
    if (!s) return;
    CALVE_VEC_FREE(&s->pages);
    CALVE_VEC_FREE(&s->slices);
    calve_arena_free(&s->arena);
    calve_pq_unfolded_free(&s->dictionary);
    calve_buf_free(&s->used);
    CALVE_VEC_FREE(&s->doubtful);
    calve_buf_free(&s->new_entries);
    for (desk *d = s->desks; d < s->desks + calve_pool_slots(s->pool); d++) {
        calve_pq_pages_free(&d->walk);
        calve_pq_unfolded_free(&d->page);
        calve_sieve_free(&d->sieve);
        calve_pqw_scratch_free(&d->scratch);
        calve_viewing_free(&d->view);
    }
    calve_free(s);
}

static bool is_indexed(const source_page *page) {
    return calve_pq_uses_dictionary(page->raw.header.encoding);
}

static calve_status unfold_page(const splicer *s, desk *d, const source_page *page, calve_error *err) {
    if (d->page.offset != page->raw.range.offset)
        CALVE_TRY(calve_pq_unfold(&d->page, &d->walk, &page->raw, s->old_count, err));
    if (d->page.rows == page->rows && calve_pq_unfolded_continues(&d->page) == page->continues_row)
        return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "the page at byte %" PRIu64 " contradicts the offset index",
                           page->raw.range.offset);
}

static calve_status load_dictionary(splicer *s, calve_error *err) {
    if (!s->old_count || s->dictionary.value_count) return CALVE_OK;
    return calve_pq_unfold(&s->dictionary, &s->desks->walk, &s->dictionary_page, 0, err);
}

/* Listing the pages. */

static bool is_usable_bound(const calve_pqw_leaf *leaf, calve_bytes bound) {
    if (!bound.data) return false;
    if (leaf->type->kind == CALVE_STRING) return calve_utf8_valid(bound);
    return leaf->physical == CALVE_PQ_BYTE_ARRAY || bound.size == leaf->item_size;
}

static calve_pq_statistics stated_statistics(const splicer *s, const calve_pq_column_index *index, size_t i,
                                             const calve_pq_page_header *header) {
    calve_pq_statistics stated = CALVE_PQ_NO_STATISTICS;
    if (i < index->page_count) {
        if (index->null_counts) stated.null_count = index->null_counts[i];
        if (index->nan_counts) stated.nan_count = index->nan_counts[i];
        if (!index->null_pages[i])
            stated.min_value = index->min_values[i], stated.max_value = index->max_values[i];
        return stated;
    }
    /* Outside the page index, writers disagree on what is NULL in a list. */
    if (s->leaf->depth.repetition) return stated;
    if (header->has_statistics) return header->statistics;
    return s->meta->statistics && s->meta->num_values == header->num_values ? *s->meta->statistics : stated;
}

static calve_status inherit_summary(source_page *page, splicer *s, calve_pq_statistics stated,
                                    calve_error *err) {
    const calve_pqw_leaf *leaf = s->out->leaf;
    calve_pqw_summary summary = {.levels = page->raw.header.num_values,
                                 .nulls = leaf->max_definition ? stated.null_count : 0};
    if (calve_pq_bounds_order(s->file, s->leaf) != CALVE_PQ_TYPE_ORDER) return CALVE_OK;
    if (summary.nulls < 0 || summary.nulls > summary.levels) return CALVE_OK;
    if (calve_type_is_floating(leaf->type) && stated.nan_count != 0) return CALVE_OK;
    if (summary.nulls < summary.levels) {
        if (!is_usable_bound(leaf, stated.min_value) || !is_usable_bound(leaf, stated.max_value))
            return CALVE_OK;
        summary.min = stated.min_value;
        summary.max = stated.max_value;
        summary.loose = leaf->physical >= CALVE_PQ_BYTE_ARRAY &&
                        !(stated.is_min_value_exact == 1 && stated.is_max_value_exact == 1);
    }
    page->has_summary = true;
    CALVE_TRY(calve_pqw_summary_publish(&page->summary, &s->arena, leaf, &summary, SIZE_MAX, err));
    return calve_pqw_summary_keep(&page->summary, &s->out->bounds, err);
}

/* Finds the page's rows, and what becomes of them. */
static calve_status place_page(source_page *page, splicer *s, uint64_t group_start, uint64_t group_end,
                               calve_error *err) {
    desk *d = s->desks;
    CALVE_TRY(calve_pq_check_encoding(page->raw.header.encoding, err));
    page->rows = (uint64_t)page->raw.row_count;
    if (page->raw.row_count < 0) {
        CALVE_TRY(calve_pq_unfold(&d->page, &d->walk, &page->raw, s->old_count, err));
        page->rows = d->page.rows;
        page->continues_row = calve_pq_unfolded_continues(&d->page);
    }
    if (page->rows > group_end - page->first_row || (page->continues_row && page->first_row == group_start))
        return calve_error_set(err, CALVE_CORRUPT,
                               "the page at byte %" PRIu64 " has rows outside its row group",
                               page->raw.range.offset);
    uint64_t count = page->rows + page->continues_row;
    uint64_t kept = calve_bitset_count_range(s->keep, page->first_row - page->continues_row, count);
    page->keeps_rows = kept > 0;
    page->loses_rows = kept < count;
    return CALVE_OK;
}

static calve_status list_pages(splicer *s, calve_error *err) {
    size_t group = s->group;
    uint64_t start = s->file->first_rows[group], end = s->file->first_rows[group + 1], row = start;
    calve_pq_column_index index;
    CALVE_TRY(calve_pq_file_column_index(&index, &s->arena, s->file, group, s->leaf, err));
    for (;;) {
        source_page page = {.first_row = row};
        CALVE_TRY(calve_pq_pages_next(&page.raw, &s->desks->walk, err));
        if (!page.raw.range.size) break;
        CALVE_TRY(
            inherit_summary(&page, s, stated_statistics(s, &index, s->pages.count, &page.raw.header), err));
        CALVE_TRY(place_page(&page, s, start, end, err));
        CALVE_TRY(CALVE_VEC_PUSH(&s->pages, page, err));
        s->loses_rows |= page.loses_rows;
        row += page.rows;
    }
    if (row != end)
        return calve_error_set(err, CALVE_CORRUPT, "the pages hold fewer rows than their row group");
    if (index.page_count && index.page_count != s->pages.count)
        return calve_error_set(err, CALVE_CORRUPT, "the column index has %zu pages, not %zu",
                               index.page_count, s->pages.count);
    return CALVE_OK;
}

/* Settling the dictionary. */

static calve_status doubt(splicer *s, const uint32_t *indices, size_t first, size_t end, calve_error *err) {
    for (size_t i = first; i < end; i++)
        if (!s->used.data[indices[i]]) CALVE_TRY(CALVE_VEC_PUSH(&s->doubtful, indices[i], err));
    return CALVE_OK;
}

/* Notes the entries that the page's kept rows use, and doubts the others that it uses. */
static calve_status survey(splicer *s, source_page *page, calve_error *err) {
    desk *d = s->desks;
    CALVE_TRY(unfold_page(s, d, page, err));
    CALVE_TRY(calve_sieve_find(&d->sieve, s->leaf, &d->page, s->keep, page->first_row, err));
    const uint32_t *indices = d->page.indices;
    uint8_t *used = s->used.data;
    uint32_t highest = 0;
    size_t next = 0;
    for (size_t n = 0; n < d->sieve.spans.count; n++) {
        calve_kept_span span = d->sieve.spans.items[n];
        CALVE_TRY(doubt(s, indices, next, span.value, err));
        next = (size_t)span.value + span.value_count;
        for (size_t i = span.value; i < next; i++) {
            used[indices[i]] = 1;
            highest = CALVE_MAX(highest, indices[i]);
        }
    }
    page->highest_index = highest;
    return doubt(s, indices, next, d->page.value_count, err);
}

static bool still_in_doubt(splicer *s) {
    while (s->doubtful.count && s->used.data[s->doubtful.items[s->doubtful.count - 1]]) s->doubtful.count--;
    return s->doubtful.count;
}

/* If it finds an entry to drop, it has surveyed every page. */
static calve_status find_dead_entries(bool *found, splicer *s, bool doubts_all, calve_error *err) {
    size_t count = s->pages.count, first_loser = count;
    *found = false;
    s->doubtful.count = 0;
    calve_buf_clear(&s->used);
    CALVE_TRY(calve_buf_fill(&s->used, 0, s->old_count, err));
    for (size_t i = 0; i < count; i++) {
        source_page *page = &s->pages.items[i];
        if (!page->loses_rows) continue;
        first_loser = CALVE_MIN(first_loser, i);
        /* A writer that gives up its dictionary may leave entries whose rows are in a PLAIN page. */
        if (is_indexed(page))
            CALVE_TRY(survey(s, page, err));
        else
            doubts_all = true;
        if (!memchr(s->used.data, 0, s->old_count)) return CALVE_OK;
    }
    /* In sorted data, only a neighbour can use the same entry. */
    for (size_t step = 0; step < count && (doubts_all || still_in_doubt(s)); step++) {
        source_page *page = &s->pages.items[(first_loser + count - 1 + step) % count];
        if (!page->loses_rows && is_indexed(page)) CALVE_TRY(survey(s, page, err));
        if (!memchr(s->used.data, 0, s->old_count)) return CALVE_OK;
    }
    *found = doubts_all || still_in_doubt(s);
    return CALVE_OK;
}

/* Moves the last entries in use into the places of those that are not. */
static calve_status fill_holes(splicer *s, calve_error *err) {
    const uint8_t *used = s->used.data;
    size_t size = s->out->leaf->item_size;
    s->new_count = calve_mask_count(used, s->old_count);
    CALVE_TRY(calve_allocated(s->moved_to = CALVE_ARENA_NEW(&s->arena, uint32_t, s->old_count - s->new_count),
                              err));
    calve_buf_clear(&s->new_entries);
    CALVE_TRY(calve_buf_append(&s->new_entries, s->dictionary.items, s->new_count * size, err));
    for (size_t entry = s->new_count, hole = 0; entry < s->old_count; entry++) {
        if (!used[entry]) continue;
        while (used[hole]) hole++;
        memcpy(s->new_entries.data + hole * size, s->dictionary.items + entry * size, size);
        s->moved_to[entry - s->new_count] = (uint32_t)hole++;
    }
    return CALVE_OK;
}

static calve_shown just_encoded(const desk *d, const calve_pqw_chunk *out, const calve_pqw_page *page) {
    return (calve_shown){calve_buf_view(&d->scratch.body),
                         {out->bytes.data + page->range.offset, page->range.size}};
}

static calve_status settle_dictionary(splicer *s, calve_error *err) {
    desk *d = s->desks;
    bool needed = false, shrinks = false;
    for (size_t i = 0; i < s->pages.count; i++)
        needed |= s->pages.items[i].keeps_rows && is_indexed(&s->pages.items[i]);
    if (!needed) return CALVE_OK;
    if (!s->dictionary_page.range.size)
        return calve_error_set(err, CALVE_CORRUPT, "the dictionary page is missing");
    /* An entry that no row here uses may be the value of a row that goes elsewhere, now or later. */
    bool may_have_strays = calve_pq_may_have_stray_entries(s->file, s->leaf);
    if (s->loses_rows || may_have_strays) {
        CALVE_TRY(load_dictionary(s, err));
        CALVE_TRY(find_dead_entries(&shrinks, s, may_have_strays, err));
    }
    if (!shrinks) {
        s->out->dictionary = calve_pqw_page_of(&s->dictionary_page.header, s->dictionary_page.range);
        s->out->dictionary.copied = true;
        return CALVE_OK;
    }
    /* Without a lost row, what goes are strays, and DuckDB takes its bounds from those too. */
    for (size_t i = 0; !s->loses_rows && i < s->pages.count; i++) s->pages.items[i].has_summary = false;
    CALVE_TRY(fill_holes(s, err));
    CALVE_TRY(calve_pqw_chunk_set_dictionary(s->out, &d->scratch, s->new_entries.data, s->new_count, err));
    return s->witness ? calve_witness_dictionary(&d->view, just_encoded(d, s->out, &s->out->dictionary), err)
                      : CALVE_OK;
}

/* Copying and filtering. */

static calve_status attach_dictionary(calve_pqw_content *content, splicer *s, calve_error *err) {
    if (!content->indices) return CALVE_OK;
    CALVE_TRY(load_dictionary(s, err));
    content->items = s->moved_to ? s->new_entries.data : s->dictionary.items;
    content->dictionary_size = s->new_count;
    return CALVE_OK;
}

static calve_status filter_page(calve_pqw_chunk *out, splicer *s, desk *d, const source_page *page,
                                calve_error *err) {
    calve_pqw_content content;
    CALVE_TRY(unfold_page(s, d, page, err));
    CALVE_TRY(calve_sieve_find(&d->sieve, s->leaf, &d->page, s->keep, page->first_row, err));
    CALVE_TRY(calve_sieve_join(&content, &d->sieve, s->leaf, &d->page, err));
    CALVE_TRY(attach_dictionary(&content, s, err));
    if (content.indices && s->moved_to && page->highest_index >= s->new_count) {
        uint32_t *indices = (void *)d->sieve.values.data;
        for (size_t i = 0; i < content.value_count; i++)
            if (indices[i] >= s->new_count) indices[i] = s->moved_to[indices[i] - s->new_count];
    }
    CALVE_TRY(calve_pqw_chunk_add_page(out, &d->scratch, &content, err));
    if (!s->witness) return CALVE_OK;
    return calve_witness_page(&d->view, &d->page, page->first_row,
                              just_encoded(d, out, &out->pages.items[out->pages.count - 1]), err);
}

static calve_status copy_page(calve_pqw_chunk *out, splicer *s, desk *d, const source_page *page,
                              calve_error *err) {
    calve_pqw_page copy = calve_pqw_page_of(&page->raw.header, page->raw.range);
    copy.copied = true;
    copy.rows = page->rows;
    copy.continues_row = page->continues_row;
    copy.summary = page->summary;
    bool needs_bloom = out->leaf->bloom_limit && !out->bloom_is_final;
    if (needs_bloom || !page->has_summary) {
        CALVE_TRY(unfold_page(s, d, page, err));
        calve_pqw_content content = {.level_count = d->page.level_count,
                                     .value_count = d->page.value_count,
                                     .items = d->page.items,
                                     .indices = d->page.indices};
        CALVE_TRY(attach_dictionary(&content, s, err));
        CALVE_TRY(calve_pqw_content_summary(&copy.summary, &d->scratch, out->leaf, &content, err));
        CALVE_TRY(calve_pqw_summary_keep(&copy.summary, &out->bounds, err));
        if (needs_bloom) CALVE_TRY(calve_pqw_chunk_add_to_bloom(out, &content, err));
    }
    if (calve_fault("splice-wrong-bound")) copy.summary.max = copy.summary.min;
    return CALVE_VEC_PUSH(&out->pages, copy, err);
}

static calve_status inherit_bloom(splicer *s, calve_error *err) {
    calve_bytes filter;
    if (s->loses_rows || s->moved_to || !s->out->leaf->bloom_limit) return CALVE_OK;
    CALVE_TRY(calve_pq_file_bloom(&filter, &s->arena, s->file, s->group, s->leaf, err));
    s->out->bloom_is_final = filter.size != 0;
    return calve_buf_append(&s->out->bloom, filter.data, filter.size, err);
}

static bool is_filtered(const splicer *s, const source_page *page) {
    bool renumbered = s->moved_to && is_indexed(page) && page->highest_index >= s->new_count &&
                      !calve_fault("splice-stale-page");
    return page->loses_rows || renumbered;
}

static calve_status splice_slice(void *context, size_t index, unsigned slot, calve_error *err) {
    splicer *s = context;
    slice *own = &s->slices.items[index];
    calve_pqw_chunk *out = index ? &own->part : s->out;
    desk *d = &s->desks[slot];
    if (!d->is_ready) {
        CALVE_TRY(calve_pq_pages_open(&d->walk, s->file, s->group, s->leaf, err));
        calve_witness_join_chunk(&d->view, &s->desks->view);
        d->is_ready = true;
    }
    for (const source_page *page = s->pages.items + own->first; page < s->pages.items + own->end; page++)
        if (page->keeps_rows)
            CALVE_TRY((is_filtered(s, page) ? filter_page : copy_page)(out, s, d, page, err));
    return CALVE_OK;
}

/* A bloom filter belongs to the whole chunk, which then stays one slice. */
static calve_status cut_slices(splicer *s, calve_error *err) {
    bool divisible = calve_pool_slots(s->pool) > 1 && !s->out->leaf->bloom_limit;
    size_t work = 0;
    s->slices.count = 0;
    for (size_t i = 0, first = 0; i < s->pages.count; i++) {
        const source_page *page = &s->pages.items[i];
        if (page->keeps_rows && page->loses_rows) work += (size_t)page->raw.header.uncompressed_page_size;
        if (i + 1 < s->pages.count && !(divisible && work >= SLICE_BYTES)) continue;
        slice next = {first, i + 1, {s->out->leaf, s->out->codec, s->out->level}};
        CALVE_TRY(CALVE_VEC_PUSH(&s->slices, next, err));
        first = i + 1;
        work = 0;
    }
    return CALVE_OK;
}

static calve_status splice_pages(splicer *s, calve_error *err) {
    CALVE_TRY(cut_slices(s, err));
    if (s->slices.count > 1) CALVE_TRY(load_dictionary(s, err)); /* threads only read it */
    calve_status st = calve_pool_run(s->pool, s->slices.count, splice_slice, s, err);
    for (size_t i = 1; i < s->slices.count; i++) {
        if (st == CALVE_OK) st = calve_pqw_chunk_absorb(s->out, &s->slices.items[i].part, err);
        calve_pqw_chunk_reset(&s->slices.items[i].part);
    }
    return st;
}

calve_status calve_chunk_splice(calve_pqw_chunk *out, splicer *s, size_t group, const calve_pq_node *leaf,
                                calve_error *err) {
    s->out = out;
    s->group = group;
    s->leaf = leaf;
    s->meta = calve_pq_file_chunk(s->file, group, leaf)->meta;
    s->loses_rows = false;
    s->moved_to = NULL;
    s->pages.count = s->dictionary.value_count = 0;
    for (unsigned i = 0; i < calve_pool_slots(s->pool); i++) {
        s->desks[i].is_ready = i == 0;
        s->desks[i].page.offset = 0;
    }
    desk *d = s->desks;
    calve_arena_free(&s->arena);
    if (s->witness) calve_witness_open_chunk(&d->view, s->witness, group, leaf, &s->dictionary);
    CALVE_TRY(calve_pq_pages_open(&d->walk, s->file, group, leaf, err));
    CALVE_TRY(calve_pq_pages_dictionary(&s->dictionary_page, &d->walk, err));
    s->old_count = s->new_count = (size_t)s->dictionary_page.header.num_values;

    CALVE_TRY(list_pages(s, err));
    CALVE_TRY(settle_dictionary(s, err));
    CALVE_TRY(inherit_bloom(s, err));
    return splice_pages(s, err);
}
