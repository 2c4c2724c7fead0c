/* chunk_builder.c: turns levels and physical values into stored pages, their summaries and a bloom filter. */
#include "format/parquet/chunk_builder.h"

#include "base/cpu.h"
#include "format/parquet/bloom.h"
#include "format/parquet/pack.h"

void calve_pqw_scratch_free(calve_pqw_scratch *scratch) {
    calve_buf_free(&scratch->body);
    calve_buf_free(&scratch->compressed);
    calve_buf_free(&scratch->items);
    calve_buf_free(&scratch->marks);
}

void calve_pqw_chunk_reset(calve_pqw_chunk *chunk) {
    calve_buf_free(&chunk->bytes);
    for (size_t i = 0; i < chunk->parts.count; i++) calve_buf_free(&chunk->parts.items[i]);
    CALVE_VEC_FREE(&chunk->parts);
    calve_buf_free(&chunk->bloom);
    calve_arena_free(&chunk->bounds);
    CALVE_VEC_FREE(&chunk->pages);
    *chunk = (calve_pqw_chunk){.leaf = chunk->leaf, .codec = chunk->codec, .level = chunk->level};
}

calve_status calve_pqw_chunk_absorb(calve_pqw_chunk *chunk, calve_pqw_chunk *part, calve_error *err) {
    CALVE_TRY(CALVE_VEC_RESERVE(&chunk->pages, part->pages.count, err));
    CALVE_TRY(CALVE_VEC_PUSH(&chunk->parts, part->bytes, err));
    for (size_t i = 0; i < part->pages.count; i++) {
        calve_pqw_page *page = &chunk->pages.items[chunk->pages.count++];
        *page = part->pages.items[i];
        if (!page->copied) page->part = part->bytes.data;
    }
    part->bytes = (calve_buf){0};
    calve_arena_absorb(&chunk->bounds, &part->bounds);
    return CALVE_OK;
}

/* Not calve_gather(): writing was measured a few percent slower with its vector gathers. */
CALVE_SPECIALISED void gather(uint8_t *to, const uint8_t *entries, const uint32_t *indices, size_t count,
                              size_t size) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * size, entries + indices[i] * size, size);
}

calve_status calve_pqw_gather(calve_buf *out, const calve_pqw_leaf *leaf, const calve_pqw_content *content,
                              calve_error *err) {
    size_t size = leaf->item_size, count = content->value_count;
    CALVE_TRY(calve_buf_reserve(out, count * size, err));
    uint8_t *to = out->data + out->size;
    switch (size) {
    case 4: gather(to, content->items, content->indices, count, 4); break;
    case 8: gather(to, content->items, content->indices, count, 8); break;
    case 16: gather(to, content->items, content->indices, count, 16); break;
    default: gather(to, content->items, content->indices, count, size);
    }
    out->size += count * size;
    return CALVE_OK;
}

/* Gives `used` one index for each entry that the content uses, so that none is compared twice. */
static calve_status drop_repeats(calve_pqw_content *used, calve_buf *marks, calve_error *err) {
    size_t size = used->dictionary_size, count = 0;
    CALVE_TRY(calve_buf_resize(marks, size * (sizeof(uint32_t) + 1), err));
    uint32_t *distinct = (void *)marks->data;
    uint8_t *seen = (uint8_t *)(distinct + size);
    const uint32_t *indices = used->indices;
    memset(seen, 0, size);
    for (size_t i = 0, n = used->value_count; i < n; i++) seen[indices[i]] = 1;
    for (uint32_t entry = 0; entry < size; entry++) {
        distinct[count] = entry;
        count += seen[entry];
    }
    used->indices = distinct;
    used->value_count = count;
    return CALVE_OK;
}

calve_status calve_pqw_content_summary(calve_pqw_summary *out, calve_pqw_scratch *scratch,
                                       const calve_pqw_leaf *leaf, const calve_pqw_content *content,
                                       calve_error *err) {
    *out = (calve_pqw_summary){.levels = (int64_t)content->level_count,
                               .nulls = (int64_t)(content->level_count - content->value_count)};
    if (!content->indices) {
        calve_pqw_summarise(out, leaf, content->items, content->value_count);
        return CALVE_OK;
    }
    calve_pqw_content used = *content;
    if (used.dictionary_size < used.value_count) CALVE_TRY(drop_repeats(&used, &scratch->marks, err));
    for (;; used = *content) {
        calve_buf_clear(&scratch->items);
        CALVE_TRY(calve_pqw_gather(&scratch->items, leaf, &used, err));
        calve_pqw_summarise(out, leaf, scratch->items.data, used.value_count);
        if (!out->nans || used.value_count == content->value_count) return CALVE_OK; /* each NaN must count */
    }
}

calve_pqw_page calve_pqw_page_of(const calve_pq_page_header *header, calve_range range) {
    calve_pqw_page page = {
        .range = range,
        .uncompressed_size =
            range.size - (uint64_t)header->compressed_page_size + (uint64_t)header->uncompressed_page_size,
        .type = header->type,
        .encoding = header->encoding,
    };
    if (header->type == CALVE_PQ_DATA_PAGE_V2) page.level_encodings = 1u << CALVE_PQ_RLE;
    if (header->type == CALVE_PQ_DATA_PAGE)
        page.level_encodings =
            1u << (header->definition_level_encoding & 31) | 1u << (header->repetition_level_encoding & 31);
    return page;
}

/* Compresses the scratch's body, and appends it to the chunk's bytes behind `header`, whose sizes and
 * checksum are filled in here. The levels of a version 2 page stay uncompressed. */
static calve_status store_page(calve_pqw_page *out, calve_pqw_chunk *chunk, calve_pqw_scratch *scratch,
                               calve_pq_page_header header, size_t count, calve_error *err) {
    calve_bytes body = calve_buf_view(&scratch->body);
    size_t raw = (size_t)header.repetition_levels_byte_length + (size_t)header.definition_levels_byte_length;
    calve_buf_clear(&scratch->compressed);
    if (raw) {
        CALVE_TRY(calve_buf_append(&scratch->compressed, body.data, raw, err));
        body = (calve_bytes){body.data + raw, body.size - raw};
    }
    CALVE_TRY(calve_compress(&scratch->compressed, chunk->codec, chunk->level, body, err));
    if (count > INT32_MAX || CALVE_MAX(scratch->compressed.size, scratch->body.size) > INT32_MAX - 1024)
        return calve_error_set(err, CALVE_UNSUPPORTED, "a row of column %s is too large for a Parquet page",
                               chunk->leaf->name);
    header.uncompressed_page_size = (int32_t)scratch->body.size;
    header.compressed_page_size = (int32_t)scratch->compressed.size;
    header.has_crc = true;
    header.crc = calve_crc32(0, calve_buf_view(&scratch->compressed));
    header.num_values = (int32_t)count;
    size_t start = chunk->bytes.size;
    CALVE_TRY(calve_pq_page_header_write(&chunk->bytes, &header, err));
    CALVE_TRY(calve_buf_append(&chunk->bytes, scratch->compressed.data, scratch->compressed.size, err));
    *out = calve_pqw_page_of(&header, (calve_range){start, chunk->bytes.size - start});
    return CALVE_OK;
}

/* Starts the scratch's body with the levels, and gives the header that describes them. */
static calve_status begin_page(calve_pq_page_header *out, calve_pqw_scratch *scratch,
                               const calve_pqw_leaf *leaf, const calve_pqw_content *content, bool is_v2,
                               calve_error *err) {
    calve_buf *body = &scratch->body;
    size_t levels = content->level_count;
    *out = (calve_pq_page_header){
        .type = is_v2 ? CALVE_PQ_DATA_PAGE_V2 : CALVE_PQ_DATA_PAGE,
        .encoding = content->indices ? CALVE_PQ_RLE_DICTIONARY : CALVE_PQ_PLAIN,
        .definition_level_encoding = CALVE_PQ_RLE,
        .repetition_level_encoding = CALVE_PQ_RLE,
    };
    calve_buf_clear(body);
    CALVE_TRY(calve_pqw_pack_levels(body, &scratch->marks, content->repetition, levels, leaf->max_repetition,
                                    !is_v2, err));
    size_t repetition_size = body->size;
    CALVE_TRY(calve_pqw_pack_levels(body, &scratch->marks, content->definition, levels, leaf->max_definition,
                                    !is_v2, err));
    if (!is_v2) return CALVE_OK;
    out->num_nulls = (int32_t)(levels - content->value_count);
    out->num_rows = (int32_t)content->rows;
    out->repetition_levels_byte_length = (int32_t)repetition_size;
    out->definition_levels_byte_length = (int32_t)(body->size - repetition_size);
    out->is_compressed = 1;
    return CALVE_OK;
}

calve_status calve_pqw_chunk_add_page(calve_pqw_chunk *chunk, calve_pqw_scratch *scratch,
                                      const calve_pqw_content *content, calve_error *err) {
    const calve_pqw_leaf *leaf = chunk->leaf;
    calve_buf *body = &scratch->body;
    bool continues_row = content->repetition && content->repetition[0];
    calve_pq_page_header header;
    /* A version 2 page must start with a row. */
    CALVE_TRY(begin_page(&header, scratch, leaf, content, leaf->v2_pages && !continues_row, err));
    CALVE_TRY(content->indices ? calve_pqw_pack_indices(body, content->indices, content->value_count, err)
                               : calve_pqw_pack_plain(body, leaf, content->items, content->value_count, err));
    calve_pqw_summary summary;
    CALVE_TRY(calve_pqw_content_summary(&summary, scratch, leaf, content, err));
    CALVE_TRY(calve_pqw_summary_keep(&summary, &chunk->bounds, err));
    CALVE_TRY(calve_pqw_chunk_add_to_bloom(chunk, content, err));

    calve_pqw_page page;
    CALVE_TRY(store_page(&page, chunk, scratch, header, content->level_count, err));
    page.rows = content->rows;
    page.continues_row = continues_row;
    page.summary = summary;
    return CALVE_VEC_PUSH(&chunk->pages, page, err);
}

calve_status calve_pqw_chunk_set_dictionary(calve_pqw_chunk *chunk, calve_pqw_scratch *scratch,
                                            const void *items, size_t count, calve_error *err) {
    calve_buf_clear(&scratch->body);
    CALVE_TRY(calve_pqw_pack_plain(&scratch->body, chunk->leaf, items, count, err));
    calve_pq_page_header header = {.type = CALVE_PQ_DICTIONARY_PAGE, .encoding = CALVE_PQ_PLAIN};
    return store_page(&chunk->dictionary, chunk, scratch, header, count, err);
}

calve_status calve_pqw_chunk_add_to_bloom(calve_pqw_chunk *chunk, const calve_pqw_content *content,
                                          calve_error *err) {
    const calve_pqw_leaf *leaf = chunk->leaf;
    calve_buf *filter = &chunk->bloom;
    if (!leaf->bloom_limit) return CALVE_OK;
    if (!filter->size) {
        uint64_t expected = leaf->bloom_distinct > 0 ? (uint64_t)leaf->bloom_distinct : UINT64_MAX;
        CALVE_TRY(calve_buf_fill(filter, 0,
                                 calve_pq_bloom_size(expected, leaf->bloom_rate, leaf->bloom_limit), err));
    }
    for (size_t i = 0; i < content->value_count; i++) {
        size_t at = content->indices ? content->indices[i] : i;
        calve_bytes value = {(const uint8_t *)content->items + at * leaf->item_size, leaf->item_size};
        if (leaf->physical == CALVE_PQ_BYTE_ARRAY) value = ((const calve_bytes *)content->items)[at];
        uint64_t hash = calve_pq_bloom_hash(value);
        if (calve_pq_bloom_may_contain(calve_buf_view(filter), hash)) continue;
        calve_pq_bloom_add(filter->data, filter->size, hash);
        chunk->bloom_distinct++;
    }
    return CALVE_OK;
}

/* A hash's high bits pick its block, so merging each pair of blocks gives the filter of half the size. */
void calve_pqw_chunk_fit_bloom(calve_pqw_chunk *chunk) {
    const size_t block = CALVE_PQ_BLOOM_BLOCK;
    calve_buf *filter = &chunk->bloom;
    if (!filter->size || chunk->bloom_is_final || chunk->leaf->bloom_distinct > 0) return;
    size_t wanted = calve_pq_bloom_size(chunk->bloom_distinct, chunk->leaf->bloom_rate, filter->size);
    for (; filter->size > wanted; filter->size /= 2)
        for (size_t i = 0; i < filter->size / 2; i++) {
            size_t from = i + i / block * block;
            filter->data[i] = filter->data[from] | filter->data[from + block];
        }
}
