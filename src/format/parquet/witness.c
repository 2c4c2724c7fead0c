/* witness.c: compares each new page with its source, one level and one value after another.
 *
 * The splicer moves spans of rows. This goes by a mask, and shares none of that code. */
#include "format/parquet/witness.h"

#include "format/parquet/survivors.h"

calve_status calve_splice_witness_new(calve_splice_witness **out, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_splice_witness, 1), err));
    pthread_mutex_init(&(*out)->lock, NULL);
    return CALVE_OK;
}

void calve_splice_witness_free(calve_splice_witness *witness) {
    if (!witness) return;
    for (size_t i = 0; i < witness->group_count * witness->leaf_count; i++) {
        CALVE_VEC_FREE(&witness->chunks[i].pages);
        calve_bitset_free(&witness->chunks[i].changed);
        calve_arena_free(&witness->chunks[i].bounds);
    }
    calve_free(witness->chunks);
    calve_bitset_free(&witness->keep);
    CALVE_VEC_FREE(&witness->supplied);
    pthread_mutex_destroy(&witness->lock);
    calve_free(witness);
}

int64_t calve_splice_faulty_row(const calve_splice_witness *witness) {
    return (int64_t)witness->faulty_row - 1;
}

calve_status calve_witness_begin(calve_splice_witness *witness, const calve_pq_file *source,
                                 const calve_bitset *keep, const int32_t *supplied, size_t supplied_count,
                                 calve_error *err) {
    assert(!witness->chunks);
    size_t groups = source->footer.row_group_count, leaves = source->tree.root.leaf_count;
    CALVE_TRY(calve_bitset_copy(&witness->keep, keep, err));
    for (size_t i = 0; i < supplied_count; i++)
        CALVE_TRY(calve_ids_add(&witness->supplied, supplied[i], err));
    CALVE_TRY(calve_allocated(witness->chunks = CALVE_NEW(calve_testimony, groups * leaves), err));
    witness->group_count = groups;
    witness->leaf_count = leaves;
    return CALVE_OK;
}

void calve_witness_open_chunk(calve_viewing *view, calve_splice_witness *witness, size_t group,
                              const calve_pq_node *leaf, const calve_pq_unfolded *entries) {
    view->witness = witness;
    view->leaf = leaf;
    view->testimony = &witness->chunks[group * witness->leaf_count + leaf->first_leaf];
    view->old_entries = view->new_entries = entries;
}

void calve_witness_join_chunk(calve_viewing *view, const calve_viewing *leader) {
    view->witness = leader->witness;
    view->leaf = leader->leaf;
    view->testimony = leader->testimony;
    view->old_entries = leader->old_entries;
    view->new_entries = leader->new_entries;
}

void calve_viewing_free(calve_viewing *view) {
    calve_pq_unfolded_free(&view->page);
    calve_pq_unfolded_free(&view->dictionary);
    calve_buf_free(&view->dictionary_body);
    calve_buf_free(&view->mask);
    calve_buf_free(&view->marks);
}

/* Decodes the page by the header that was stored for it. */
static calve_status read_shown(calve_sighting *sighting, calve_pq_unfolded *out, const calve_viewing *view,
                               calve_shown shown, bool dictionary, calve_error *err) {
    calve_pq_page_header header;
    calve_cursor stored = calve_cursor_of(shown.stored);
    calve_status st = calve_pq_page_header_parse(&header, &stored, err);
    if (st == CALVE_OK &&
        (!(dictionary ? header.type == CALVE_PQ_DICTIONARY_PAGE && header.encoding == CALVE_PQ_PLAIN
                      : header.type == CALVE_PQ_DATA_PAGE || header.type == CALVE_PQ_DATA_PAGE_V2) ||
         (size_t)header.uncompressed_page_size != shown.body.size))
        st = calve_error_set(err, CALVE_CORRUPT, "its header is wrong");
    if (st == CALVE_OK)
        st = calve_pq_unfold_body(out, view->leaf, &header, shown.body, view->new_entries->value_count, err);
    if (st == CALVE_OK && header.type == CALVE_PQ_DATA_PAGE_V2 &&
        ((size_t)header.num_rows != out->rows || calve_pq_unfolded_continues(out) ||
         (size_t)header.num_nulls != out->level_count - out->value_count))
        st = calve_error_set(err, CALVE_CORRUPT, "its header miscounts its rows or its NULLs");
    sighting->size = shown.stored.size;
    sighting->crc = calve_crc32(0, shown.stored);
    return st == CALVE_OK || st == CALVE_NO_MEMORY ? st
                                                   : calve_error_wrap(err, CALVE_VERIFY_FAILED, "a new page");
}

calve_status calve_witness_dictionary(calve_viewing *view, calve_shown shown, calve_error *err) {
    calve_testimony *testimony = view->testimony;
    assert(!testimony->pages.count);
    calve_buf_clear(&view->dictionary_body);
    CALVE_TRY(calve_buf_append(&view->dictionary_body, shown.body.data, shown.body.size, err));
    shown.body = calve_buf_view(&view->dictionary_body);
    CALVE_TRY(read_shown(&testimony->dictionary, &view->dictionary, view, shown, true, err));

    const calve_pq_unfolded *old = view->old_entries, *new = view->new_entries = &view->dictionary;
    CALVE_TRY(calve_bitset_init(&testimony->changed, old->value_count, false, err));
    for (size_t i = 0; i < old->value_count; i++)
        if (i >= new->value_count || !calve_bytes_equal(calve_pq_item(view->leaf, old->items, i),
                                                        calve_pq_item(view->leaf, new->items, i)))
            calve_bitset_set(&testimony->changed, i);
    return CALVE_OK;
}

static uint8_t definition_at(const calve_pq_node *leaf, const calve_pq_unfolded *page, size_t level) {
    return page->definition ? page->definition[level] : leaf->depth.definition;
}

/* Each of these gives the position in the source of the first difference, or SIZE_MAX. */

static size_t compare_levels(const calve_pq_node *leaf, const calve_pq_unfolded *old,
                             const calve_pq_unfolded *new, const uint8_t *mask) {
    if (!old->repetition && !old->definition && !new->definition) return SIZE_MAX;
    for (size_t i = 0, next = 0; i < old->level_count; i++) {
        if (!mask[i]) continue;
        if (definition_at(leaf, old, i) != definition_at(leaf, new, next)) return i;
        if (old->repetition && old->repetition[i] != new->repetition[next]) return i;
        next++;
    }
    return SIZE_MAX;
}

static size_t compare_values(const calve_viewing *view, const calve_pq_unfolded *old,
                             const calve_pq_unfolded *new, const uint8_t *mask) {
    const calve_pq_node *leaf = view->leaf;
    size_t count = old->value_count;
    bool plain = !old->indices && !new->indices, indexed = old->indices &&new->indices;
    bool same_entries = view->new_entries == view->old_entries;
    if (indexed && same_entries &&
        calve_words_survive(old->indices, new->indices, mask, count, sizeof *old->indices))
        return SIZE_MAX;
    if (plain && (leaf->width == 4 || leaf->width == 8) &&
        calve_words_survive(old->items, new->items, mask, count, leaf->width))
        return SIZE_MAX;
    if (plain && !leaf->width && old->decoder.encoding == CALVE_PQ_PLAIN &&
        new->decoder.encoding == CALVE_PQ_PLAIN &&calve_plain_bytes_survive(
                                     (const void *)old->items, (const void *)new->items, mask, count))
        return SIZE_MAX;
    for (size_t i = 0, next = 0; i < count; next += mask[i++]) {
        if (!mask[i]) continue;
        if (indexed && old->indices[i] == new->indices[next] &&
            (same_entries || !calve_bitset_get(&view->testimony->changed, old->indices[i])))
            continue;
        calve_bytes was = old->indices ? calve_pq_item(leaf, view->old_entries->items, old->indices[i])
                                       : calve_pq_item(leaf, old->items, i);
        calve_bytes is = new->indices ? calve_pq_item(leaf, view->new_entries->items, new->indices[next])
                                      : calve_pq_item(leaf, new->items, next);
        if (!calve_bytes_equal(was, is)) return i;
    }
    return SIZE_MAX;
}

static calve_status differs(const calve_viewing *view, const calve_pq_unfolded *source, uint64_t first_row,
                            size_t level, calve_error *err) {
    uint64_t rows = 0;
    for (size_t i = 0; i <= level; i++) rows += !source->repetition || !source->repetition[i];
    view->witness->faulty_row = first_row + rows;
    return calve_error_set(err, CALVE_VERIFY_FAILED, "row %" PRIu64 " was not copied as it was",
                           first_row + rows - 1);
}

static calve_status compare_pages(calve_viewing *view, const calve_pq_unfolded *old, uint64_t first_row,
                                  calve_error *err) {
    const calve_pq_node *leaf = view->leaf;
    size_t count = old->level_count;
    CALVE_TRY(calve_buf_resize(&view->mask, count, err));
    uint8_t *mask = view->mask.data;
    if (!old->repetition) calve_bitset_to_mask(mask, &view->witness->keep, first_row, count);
    for (uint64_t i = 0, rows = 0; old->repetition && i < count; i++) {
        rows += old->repetition[i] == 0;
        mask[i] = calve_bitset_get(&view->witness->keep, first_row + rows - 1);
    }
    size_t kept = calve_mask_count(mask, count);
    if (kept != view->page.level_count) {
        view->witness->faulty_row = first_row + 1;
        return calve_error_set(err, CALVE_VERIFY_FAILED,
                               "the page from row %" PRIu64 " has %zu values, but should have %zu", first_row,
                               view->page.level_count, kept);
    }
    size_t at = compare_levels(leaf, old, &view->page, mask);
    if (at != SIZE_MAX) return differs(view, old, first_row, at, err);

    for (size_t i = 0, values = 0; old->definition && i < count; i++)
        if (old->definition[i] == leaf->depth.definition) mask[values++] = mask[i];
    at = compare_values(view, old, &view->page, mask);
    if (at == SIZE_MAX) return CALVE_OK;
    size_t level = 0;
    for (;; level++)
        if (definition_at(leaf, old, level) == leaf->depth.definition && at-- == 0) break;
    return differs(view, old, first_row, level, err);
}

static calve_status testify(calve_testimony *testimony, calve_sighting sighting, calve_error *err) {
    CALVE_TRY(calve_extent_keep(&sighting.extent, &testimony->bounds, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&testimony->pages, 1, err));
    calve_sighting *pages = testimony->pages.items;
    size_t at = testimony->pages.count++;
    for (; at && pages[at - 1].source_offset > sighting.source_offset; at--) pages[at] = pages[at - 1];
    pages[at] = sighting;
    return CALVE_OK;
}

calve_status calve_witness_page(calve_viewing *view, const calve_pq_unfolded *source, uint64_t first_row,
                                calve_shown shown, calve_error *err) {
    calve_sighting sighting = {
        .source_offset = source->offset, .source_row = first_row, .source_rows = source->rows};
    CALVE_TRY(read_shown(&sighting, &view->page, view, shown, false, err));
    CALVE_TRY(compare_pages(view, source, first_row, err));
    sighting.rows = view->page.rows;
    CALVE_TRY(calve_extent_measure(&sighting.extent, &view->marks, view->leaf, &view->page, view->new_entries,
                                   err));
    pthread_mutex_lock(&view->witness->lock);
    calve_status st = testify(view->testimony, sighting, err);
    pthread_mutex_unlock(&view->witness->lock);
    return st;
}
