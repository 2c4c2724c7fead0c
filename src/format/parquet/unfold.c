/* unfold.c: runs the reader's decoders over a whole page. Arrays of values grow as the values decode, so a
 * header's count alone never sizes them. */
#include "format/parquet/unfold.h"

enum { LEVEL_STEP = 1 << 16 };

static calve_status read_levels(calve_buf *out, calve_runs *runs, size_t count, unsigned highest,
                                calve_error *err) {
    for (size_t step; count; count -= step) {
        step = CALVE_MIN(count, LEVEL_STEP);
        CALVE_TRY(calve_buf_reserve(out, step, err));
        CALVE_TRY(calve_pq_levels_read(out->data + out->size, runs, step, highest, err));
        out->size += step;
    }
    return CALVE_OK;
}

static size_t count_equal(const uint8_t *levels, size_t count, uint8_t level) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++) found += levels[i] == level;
    return found;
}

static calve_status unfold_levels(calve_pq_unfolded *out, calve_pq_page_parts *parts, calve_pq_depth depth,
                                  calve_error *err) {
    size_t count = out->level_count;
    calve_buf *levels = &out->levels;
    calve_buf_clear(levels);
    if (!count) return CALVE_OK;
    if (depth.repetition) CALVE_TRY(read_levels(levels, &parts->repetition, count, depth.repetition, err));
    if (depth.definition && !calve_runs_skip_if_all(&parts->definition, count, depth.definition)) {
        CALVE_TRY(read_levels(levels, &parts->definition, count, depth.definition, err));
        out->value_count = count_equal(levels->data + levels->size - count, count, depth.definition);
        if (out->value_count < count) out->definition = levels->data + levels->size - count;
    }
    if (!depth.repetition) return CALVE_OK;
    out->repetition = levels->data;
    out->rows = count_equal(levels->data, count, 0);
    return CALVE_OK;
}

static calve_status unfold_step(calve_pq_unfolded *out, const calve_pq_node *leaf, size_t count,
                                size_t entry_count, calve_error *err) {
    calve_pq_decoder *decoder = &out->decoder;
    bool indexed = calve_pq_uses_dictionary(decoder->encoding);
    if (leaf->width && !indexed) {
        const uint8_t *values;
        CALVE_TRY(calve_pq_decoder_fixed(&values, decoder, count, err));
        return calve_buf_append(&out->values, values, count * leaf->width, err);
    }
    size_t start = out->values.size;
    CALVE_TRY(calve_buf_resize(&out->values,
                               start + count * (indexed ? sizeof(uint32_t) : sizeof(calve_bytes)), err));
    void *to = out->values.data + start;
    if (indexed) return calve_pq_decoder_indices(to, decoder, count, entry_count, err);
    calve_bytes *values = to;
    CALVE_TRY(calve_pq_decoder_bytes(values, decoder, count, err));
    /* This encoding builds its values in a buffer that the next step uses again. */
    for (size_t i = 0; decoder->encoding == CALVE_PQ_DELTA_BYTE_ARRAY && i < count; i++)
        CALVE_TRY(calve_buf_append(&out->text, values[i].data, values[i].size, err));
    return CALVE_OK;
}

static calve_status unfold_values(calve_pq_unfolded *out, const calve_pq_node *leaf, int32_t encoding,
                                  calve_bytes bytes, size_t entry_count, calve_error *err) {
    size_t count = out->value_count;
    if (encoding == CALVE_PQ_PLAIN && leaf->width && leaf->physical != CALVE_PQ_BOOLEAN) {
        out->items = bytes.data;
        if (count <= bytes.size / leaf->width) return CALVE_OK;
        return calve_error_set(err, CALVE_CORRUPT, "a page's PLAIN values are too few");
    }
    calve_buf_clear(&out->text);
    CALVE_TRY(calve_buf_resize(&out->values, 0, err));
    if (count) CALVE_TRY(calve_pq_decoder_open(&out->decoder, leaf, encoding, bytes, err));
    for (size_t done = 0; done < count; done += CALVE_PQ_STEP)
        CALVE_TRY(unfold_step(out, leaf, CALVE_MIN(count - done, CALVE_PQ_STEP), entry_count, err));
    if (calve_pq_uses_dictionary(encoding))
        out->indices = (void *)out->values.data;
    else
        out->items = out->values.data;
    if (encoding == CALVE_PQ_DELTA_BYTE_ARRAY && !leaf->width) {
        calve_bytes *values = (void *)out->values.data;
        const uint8_t *next = out->text.data;
        for (size_t i = 0; i < count; next += values[i++].size) values[i].data = next;
    }
    return CALVE_OK;
}

static calve_status unfold(calve_pq_unfolded *out, const calve_pq_node *leaf, calve_codec codec,
                           const calve_pq_page_header *header, calve_bytes body, size_t entry_count,
                           calve_error *err) {
    calve_pq_page_parts parts;
    CALVE_TRY(calve_pq_page_split(&parts, &out->inflated, leaf, codec, header, body, err));
    out->rows = out->level_count = out->value_count = (size_t)header->num_values;
    out->repetition = out->definition = out->items = NULL;
    out->indices = NULL;
    if (header->type == CALVE_PQ_DICTIONARY_PAGE)
        return unfold_values(out, leaf, CALVE_PQ_PLAIN, parts.values, 0, err);
    CALVE_TRY(unfold_levels(out, &parts, leaf->depth, err));
    return unfold_values(out, leaf, header->encoding, parts.values, entry_count, err);
}

calve_status calve_pq_unfold(calve_pq_unfolded *out, calve_pq_pages *pages, const calve_pq_raw_page *page,
                             size_t entry_count, calve_error *err) {
    calve_bytes body;
    CALVE_TRY(calve_pq_pages_body(&body, pages, page, err));
    const calve_pq_page_header *header = &page->header;
    if (pages->codec == CALVE_CODEC_NONE ||
        (header->type == CALVE_PQ_DATA_PAGE_V2 && header->is_compressed == 0)) {
        calve_buf_clear(&out->inflated); /* the values must outlast the walk's window */
        CALVE_TRY(calve_buf_append(&out->inflated, body.data, body.size, err));
        body = calve_buf_view(&out->inflated);
    }
    out->offset = page->range.offset;
    return unfold(out, pages->leaf, pages->codec, header, body, entry_count, err);
}

calve_status calve_pq_unfold_body(calve_pq_unfolded *out, const calve_pq_node *leaf,
                                  const calve_pq_page_header *header, calve_bytes body, size_t entry_count,
                                  calve_error *err) {
    out->offset = 0;
    return unfold(out, leaf, CALVE_CODEC_NONE, header, body, entry_count, err);
}

void calve_pq_unfolded_free(calve_pq_unfolded *page) {
    calve_buf_free(&page->inflated);
    calve_buf_free(&page->levels);
    calve_buf_free(&page->values);
    calve_buf_free(&page->text);
    calve_pq_decoder_free(&page->decoder);
}
