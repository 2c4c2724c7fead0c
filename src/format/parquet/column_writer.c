/* column_writer.c: buffers one page of a leaf at a time. A page always ends where a row does. */
#include "format/parquet/column_writer.h"

#include "format/parquet/pack.h"

enum { SLICE_ROWS = 2048 }; /* shredded at once: few enough to stay in the cache */

static bool uses_dictionary(const calve_pqw_column_writer *w) {
    return w->chunk->leaf->dictionary && !w->gave_up;
}

static size_t plain_size(const calve_pqw_leaf *leaf, const void *items, size_t count) {
    if (leaf->physical != CALVE_PQ_BYTE_ARRAY) return count * leaf->item_size;
    size_t size = 4 * count;
    for (size_t i = 0; i < count; i++) size += ((const calve_bytes *)items)[i].size;
    return size;
}

/* The text may move as it grows, so a byte array's pointer is set only when the page ends. */
static calve_status append_items(calve_pqw_column_writer *w, const void *items, size_t count,
                                 calve_error *err) {
    const calve_pqw_leaf *leaf = w->chunk->leaf;
    CALVE_TRY(calve_buf_append(&w->values, items, count * leaf->item_size, err));
    if (leaf->physical != CALVE_PQ_BYTE_ARRAY) return CALVE_OK;
    const calve_bytes *values = items;
    for (size_t i = 0; i < count;) {
        calve_bytes run = values[i++];
        for (; i < count && values[i].data == run.data + run.size; i++) run.size += values[i].size;
        CALVE_TRY(calve_buf_append(&w->text, run.data, run.size, err));
    }
    return CALVE_OK;
}

static calve_pqw_content open_page(calve_pqw_column_writer *w) {
    calve_pqw_content page = {
        .rows = w->rows,
        .level_count = w->level_count,
        .value_count = w->value_count,
        .repetition = w->repetition.size ? w->repetition.data : NULL,
        .definition = w->definition.size ? w->definition.data : NULL,
        .items = w->values.data,
    };
    if (uses_dictionary(w)) {
        page.indices = (void *)w->values.data;
        page.items = w->dictionary.entries.data;
        page.dictionary_size = w->dictionary.count;
    } else if (w->chunk->leaf->physical == CALVE_PQ_BYTE_ARRAY) {
        calve_bytes *values = (void *)w->values.data;
        const uint8_t *next = w->text.data;
        for (size_t i = 0; i < w->value_count; next += values[i++].size) values[i].data = next;
    }
    return page;
}

static calve_status store_dictionary(calve_pqw_column_writer *w, calve_pqw_scratch *scratch,
                                     calve_error *err) {
    if (w->entries_in_use)
        CALVE_TRY(calve_pqw_chunk_set_dictionary(w->chunk, scratch, w->dictionary.entries.data,
                                                 w->entries_in_use, err));
    w->entries_in_use = 0;
    calve_pqw_interner_free(&w->dictionary);
    return CALVE_OK;
}

/* Turns the open page's indices into values. */
static calve_status give_up_dictionary(calve_pqw_column_writer *w, calve_pqw_scratch *scratch,
                                       calve_error *err) {
    calve_pqw_content page = open_page(w);
    calve_buf_clear(&scratch->items);
    CALVE_TRY(calve_pqw_gather(&scratch->items, w->chunk->leaf, &page, err));
    calve_buf_clear(&w->values);
    CALVE_TRY(append_items(w, scratch->items.data, page.value_count, err));
    w->gave_up = true;
    return store_dictionary(w, scratch, err);
}

static calve_status end_page(calve_pqw_column_writer *w, calve_pqw_scratch *scratch, calve_error *err) {
    if (!w->rows) return CALVE_OK;
    if (uses_dictionary(w) && !w->chunk->pages.count) {
        calve_buf_clear(&scratch->body);
        CALVE_TRY(calve_pqw_pack_indices(&scratch->body, (void *)w->values.data, w->value_count, err));
        if (scratch->body.size + w->dictionary.plain_size >= w->plain_size)
            CALVE_TRY(give_up_dictionary(w, scratch, err));
    }
    calve_pqw_content page = open_page(w);
    CALVE_TRY(calve_pqw_chunk_add_page(w->chunk, scratch, &page, err));
    w->entries_in_use = w->dictionary.count;
    w->finished_plain_size += w->plain_size;
    w->rows = w->level_count = w->value_count = w->plain_size = 0;
    calve_buf_clear(&w->repetition);
    calve_buf_clear(&w->definition);
    calve_buf_clear(&w->values);
    calve_buf_clear(&w->text);
    return CALVE_OK;
}

/* Definition levels are kept only once the page has a NULL. */
static calve_status append_levels(calve_pqw_column_writer *w, const calve_pqw_content *slice,
                                  calve_error *err) {
    uint8_t defined = (uint8_t)w->chunk->leaf->max_definition;
    if (slice->repetition)
        CALVE_TRY(calve_buf_append(&w->repetition, slice->repetition, slice->level_count, err));
    if (!slice->definition)
        return w->definition.size ? calve_buf_fill(&w->definition, defined, slice->level_count, err)
                                  : CALVE_OK;
    CALVE_TRY(calve_buf_fill(&w->definition, defined, w->level_count - w->definition.size, err));
    return calve_buf_append(&w->definition, slice->definition, slice->level_count, err);
}

static calve_status append_slice(calve_pqw_column_writer *w, calve_pqw_scratch *scratch,
                                 const calve_pqw_content *slice, calve_error *err) {
    const calve_pqw_leaf *leaf = w->chunk->leaf;
    size_t count = slice->value_count;
    CALVE_TRY(append_levels(w, slice, err));
    w->rows += slice->rows;
    w->level_count += slice->level_count;
    w->value_count += count;
    w->plain_size += plain_size(leaf, slice->items, count);
    if (!uses_dictionary(w)) return append_items(w, slice->items, count, err);
    CALVE_TRY(calve_buf_resize(&w->values, w->value_count * sizeof(uint32_t), err));
    uint32_t *indices = (void *)w->values.data;
    CALVE_TRY(
        calve_pqw_intern(indices + w->value_count - count, &w->dictionary, leaf, slice->items, count, err));
    return w->dictionary.plain_size > (size_t)w->options->dictionary_bytes
               ? give_up_dictionary(w, scratch, err)
               : CALVE_OK;
}

static size_t page_size(const calve_pqw_column_writer *w) {
    return w->plain_size + (w->repetition.size + w->definition.size) / 4;
}

calve_status calve_pqw_column_write(calve_pqw_column_writer *w, calve_pqw_workspace *space,
                                    const calve_column *top, size_t first, size_t count, calve_error *err) {
    const calve_pqw_leaf *leaf = w->chunk->leaf;
    const calve_column *column = calve_pqw_leaf_column(leaf, top);
    size_t row_limit = (size_t)w->options->page_rows, size_limit = (size_t)w->options->page_bytes;
    size_t bytes = leaf->physical == CALVE_PQ_BYTE_ARRAY ? column->values.size + 4 * column->length
                                                         : column->length * leaf->item_size;
    size_t row_size = bytes / CALVE_MAX(top->length, 1) + 1;
    for (size_t end = first + count; first < end;) {
        size_t room = CALVE_MIN(row_limit - w->rows, (size_limit - page_size(w)) / row_size + 1);
        size_t rows = CALVE_MIN(CALVE_MIN(end - first, SLICE_ROWS), room);
        calve_pqw_content slice;
        CALVE_TRY(calve_pqw_shred(&slice, &space->shredder, w->schema, leaf, top, first, rows, err));
        CALVE_TRY(append_slice(w, &space->scratch, &slice, err));
        if (w->rows >= row_limit || page_size(w) >= size_limit) CALVE_TRY(end_page(w, &space->scratch, err));
        first += rows;
    }
    return CALVE_OK;
}

calve_status calve_pqw_column_end_chunk(calve_pqw_column_writer *w, calve_pqw_workspace *space,
                                        calve_error *err) {
    CALVE_TRY(end_page(w, &space->scratch, err));
    w->gave_up = false;
    w->finished_plain_size = 0;
    return store_dictionary(w, &space->scratch, err);
}

uint64_t calve_pqw_column_size(const calve_pqw_column_writer *w) {
    uint64_t stored = w->chunk->bytes.size, open = page_size(w);
    if (w->finished_plain_size > stored)
        open = (uint64_t)((double)open * (double)stored / (double)w->finished_plain_size);
    else if (uses_dictionary(w))
        open = w->value_count * (size_t)(64 - __builtin_clzll(w->dictionary.count | 1)) / 8;
    return stored + open + w->dictionary.plain_size;
}

void calve_pqw_column_free(calve_pqw_column_writer *w) {
    calve_pqw_interner_free(&w->dictionary);
    calve_buf_free(&w->repetition);
    calve_buf_free(&w->definition);
    calve_buf_free(&w->values);
    calve_buf_free(&w->text);
}

void calve_pqw_workspace_free(calve_pqw_workspace *space) {
    calve_pqw_shredder_free(&space->shredder);
    calve_pqw_scratch_free(&space->scratch);
}
