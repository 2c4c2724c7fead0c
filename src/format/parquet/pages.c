/* pages.c: reads a chunk through one window that slides forward, so memory follows the page size and not the
 * chunk's. Where an offset index has been read, every page is checked against it. */
#include "format/parquet/pages.h"

enum {
    LEAST_READ = 32 << 10,
    HEADER_GUESS = 512,        /* read along with a body, so that the next header costs no read of its own */
    LONGEST_HEADER = 32 << 20, /* statistics in a header may hold two whole values */
    MODEST_PAGE = 16 << 20
};

static calve_status read_index(calve_pq_pages *p, calve_error *err) {
    if (p->index_read) return CALVE_OK;
    CALVE_TRY(calve_pq_file_offset_index(&p->index, &p->arena, p->file, p->group, p->leaf, err));
    p->index_read = true;
    while (p->next_location < p->index.page_count &&
           (uint64_t)p->index.pages[p->next_location].offset < p->next)
        p->next_location++;
    return CALVE_OK;
}

calve_status calve_pq_pages_open(calve_pq_pages *p, const calve_pq_file *file, size_t group,
                                 const calve_pq_node *leaf, calve_error *err) {
    const calve_pq_chunk *chunk = calve_pq_file_chunk(file, group, leaf);
    int64_t rows = file->footer.row_groups[group].num_rows;
    calve_range range = rows ? calve_pq_chunk_range(chunk) : (calve_range){0};
    calve_arena_free(&p->arena);
    calve_buf_clear(&p->window);
    *p = (calve_pq_pages){.file = file,
                          .leaf = leaf,
                          .group = group,
                          .row_count = rows,
                          .start = range.offset,
                          .next = range.offset,
                          .end = range.offset + range.size,
                          .window = p->window};
    CALVE_TRY(calve_pq_codec_from_file(&p->codec, chunk->meta->codec, err));
    if (leaf->depth.repetition == 0) return CALVE_OK;

    /* A version 2 header counts rows, but old Arrow releases put the number of values there. */
    CALVE_TRY(read_index(p, err));
    if (p->index.page_count == 0) p->next_row = -1;
    return CALVE_OK;
}

void calve_pq_pages_free(calve_pq_pages *pages) {
    calve_buf_free(&pages->window);
    calve_arena_free(&pages->arena);
}

/* Gives all that the window holds from `offset` on, having made that at least `size` bytes. */
static calve_status slide(calve_bytes *out, calve_pq_pages *p, uint64_t offset, size_t size,
                          calve_error *err) {
    calve_buf *window = &p->window;
    bool inside = offset >= p->window_offset && offset - p->window_offset < window->size;
    size_t skipped = inside ? offset - p->window_offset : 0, held = inside ? window->size - skipped : 0;
    if (!inside || held < size) {
        size_t wanted = CALVE_MIN(CALVE_MAX(size + HEADER_GUESS, LEAST_READ), p->end - offset);
        if (held && skipped) memmove(window->data, window->data + skipped, held);
        p->window_offset = offset;
        window->size = held;
        CALVE_TRY(calve_buf_reserve(window, wanted - held, err));
        CALVE_TRY(
            calve_file_read(p->file->base.file, window->data + held, offset + held, wanted - held, err));
        window->size = held = wanted;
        skipped = 0;
    }
    *out = (calve_bytes){window->data + skipped, held};
    return CALVE_OK;
}

static bool is_data_page(const calve_pq_page_header *h) {
    return h->type == CALVE_PQ_DATA_PAGE || h->type == CALVE_PQ_DATA_PAGE_V2;
}

static calve_status read_header(calve_pq_raw_page *out, calve_pq_pages *p, uint64_t offset,
                                calve_error *err) {
    /* A header does not tell its own length, so a parse that fails is tried again on more bytes. */
    size_t left = p->end - offset;
    calve_bytes bytes = {0};
    calve_cursor cursor;
    for (size_t size = 1;; size = CALVE_MIN(8 * bytes.size, left)) {
        CALVE_TRY(slide(&bytes, p, offset, size, err));
        cursor = calve_cursor_of(bytes);
        calve_status st = calve_pq_page_header_parse(&out->header, &cursor, err);
        if (st == CALVE_OK) break;
        if (bytes.size == left || bytes.size >= LONGEST_HEADER)
            return calve_error_wrap(err, st, "page at byte %" PRIu64, offset);
    }
    const calve_pq_page_header *h = &out->header;
    out->range =
        (calve_range){offset, (uint64_t)(cursor.pos - bytes.data) + (uint64_t)h->compressed_page_size};
    if (out->range.size > left)
        return calve_error_set(err, CALVE_CORRUPT, "the page at byte %" PRIu64 " runs past its chunk",
                               offset);

    const calve_pq_column_meta *meta = calve_pq_file_chunk(p->file, p->group, p->leaf)->meta;
    bool too_large = h->uncompressed_page_size > CALVE_MAX(MODEST_PAGE, meta->total_uncompressed_size);
    if (too_large || (is_data_page(h) && h->num_values > meta->num_values))
        return calve_error_set(err, CALVE_CORRUPT, "the page at byte %" PRIu64 " outgrows its chunk", offset);
    return CALVE_OK;
}

/* Finds the rows of the data page that was just read. */
static calve_status place_page(calve_pq_raw_page *page, calve_pq_pages *p, calve_error *err) {
    page->first_row = page->row_count = p->next_row;
    if (p->next_row < 0) return CALVE_OK;
    page->row_count = page->header.num_values;

    if (p->index.page_count) {
        size_t i = p->next_location++, count = p->index.page_count;
        int64_t end = i + 1 < count ? p->index.pages[i + 1].first_row_index : p->row_count;
        if (p->leaf->depth.repetition) page->row_count = end - page->first_row;
        if (i >= count || (uint64_t)p->index.pages[i].offset != page->range.offset ||
            p->index.pages[i].first_row_index != page->first_row || page->row_count != end - page->first_row)
            return calve_error_set(err, CALVE_CORRUPT,
                                   "the page at byte %" PRIu64 " contradicts the offset index",
                                   page->range.offset);
    }
    if (page->row_count > p->row_count - p->next_row)
        return calve_error_set(err, CALVE_CORRUPT, "the pages hold more rows than their row group");
    p->next_row += page->row_count;
    return CALVE_OK;
}

calve_status calve_pq_pages_next(calve_pq_raw_page *out, calve_pq_pages *p, calve_error *err) {
    while (p->next < p->end && p->next_row < p->row_count) {
        CALVE_TRY(read_header(out, p, p->next, err));
        p->next += out->range.size;
        if (is_data_page(&out->header)) return place_page(out, p, err);
        if (out->header.type == CALVE_PQ_DICTIONARY_PAGE && out->range.offset != p->start)
            return calve_error_set(err, CALVE_CORRUPT, "a dictionary page is not the first of its chunk");
    }
    *out = (calve_pq_raw_page){0};
    if (p->next_row >= 0 && p->next_row < p->row_count)
        return calve_error_set(err, CALVE_CORRUPT, "the pages hold fewer rows than their row group");
    return CALVE_OK;
}

calve_status calve_pq_pages_seek(calve_pq_pages *p, int64_t row, calve_error *err) {
    if (p->next_row < 0 || row <= p->next_row) return CALVE_OK;
    CALVE_TRY(read_index(p, err));
    while (p->next_location + 1 < p->index.page_count &&
           p->index.pages[p->next_location + 1].first_row_index <= row) {
        const calve_pq_page_location *page = &p->index.pages[++p->next_location];
        p->next = (uint64_t)page->offset;
        p->next_row = page->first_row_index;
    }
    return CALVE_OK;
}

calve_status calve_pq_pages_dictionary(calve_pq_raw_page *out, calve_pq_pages *p, calve_error *err) {
    *out = (calve_pq_raw_page){0};
    if (p->start == p->end) return CALVE_OK;
    CALVE_TRY(read_header(out, p, p->start, err));
    if (out->header.type != CALVE_PQ_DICTIONARY_PAGE) *out = (calve_pq_raw_page){0};
    int32_t encoding = out->header.encoding;
    if (encoding == CALVE_PQ_PLAIN || encoding == CALVE_PQ_PLAIN_DICTIONARY) return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED, "the dictionary has the unknown encoding %" PRId32,
                           encoding);
}

calve_status calve_pq_pages_body(calve_bytes *out, calve_pq_pages *p, const calve_pq_raw_page *page,
                                 calve_error *err) {
    size_t size = (size_t)page->header.compressed_page_size;
    CALVE_TRY(slide(out, p, page->range.offset + page->range.size - size, size, err));
    out->size = size;
    if (page->header.has_crc && calve_crc32(0, *out) != page->header.crc)
        return calve_error_set(err, CALVE_CORRUPT, "the page at byte %" PRIu64 " fails its checksum",
                               page->range.offset);
    return CALVE_OK;
}

static calve_status inflate(calve_bytes *bytes, calve_buf *scratch, calve_codec codec, size_t size,
                            calve_error *err) {
    if (codec == CALVE_CODEC_NONE) return CALVE_OK;
    calve_buf_clear(scratch);
    CALVE_TRY(calve_buf_resize(scratch, size, err));
    /* Writers differ on whether nothing compresses to nothing. */
    if (size) CALVE_TRY(calve_decompress(scratch->data, size, codec, *bytes, err));
    *bytes = calve_buf_view(scratch);
    return CALVE_OK;
}

static calve_status levels_overrun(calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "a page's levels run past its end");
}

static calve_status take_v1_levels(calve_runs *out, calve_cursor *page, unsigned highest, int32_t encoding,
                                   int32_t count, calve_error *err) {
    if (highest == 0) return CALVE_OK;
    unsigned width = calve_bit_width(highest);
    calve_bytes bytes;
    if (encoding == CALVE_PQ_BIT_PACKED) {
        if (!calve_cursor_take(&bytes, page, ((uint64_t)count * width + 7) / 8)) return levels_overrun(err);
        *out = calve_runs_of_packed(bytes, width, true);
        return CALVE_OK;
    }
    if (encoding != CALVE_PQ_RLE)
        return calve_error_set(err, CALVE_UNSUPPORTED, "levels have the unknown encoding %" PRId32, encoding);
    uint32_t size;
    if (!calve_cursor_read(&size, page, 4) || !calve_cursor_take(&bytes, page, size))
        return levels_overrun(err);
    *out = calve_runs_of(bytes, width);
    return CALVE_OK;
}

calve_status calve_pq_page_split(calve_pq_page_parts *out, calve_buf *scratch, const calve_pq_node *leaf,
                                 calve_codec codec, const calve_pq_page_header *h, calve_bytes body,
                                 calve_error *err) {
    *out = (calve_pq_page_parts){0};
    size_t size = (size_t)h->uncompressed_page_size;
    calve_pq_depth depth = leaf->depth;

    if (h->type == CALVE_PQ_DATA_PAGE_V2) {
        calve_cursor page = calve_cursor_of(body);
        calve_bytes repetition, definition;
        if (!calve_cursor_take(&repetition, &page, (uint64_t)h->repetition_levels_byte_length) ||
            !calve_cursor_take(&definition, &page, (uint64_t)h->definition_levels_byte_length) ||
            repetition.size + definition.size > size)
            return levels_overrun(err);
        out->repetition = calve_runs_of(repetition, calve_bit_width(depth.repetition));
        out->definition = calve_runs_of(definition, calve_bit_width(depth.definition));
        out->values = (calve_bytes){page.pos, calve_cursor_left(&page)};
        if (h->is_compressed == 0) return CALVE_OK;
        return inflate(&out->values, scratch, codec, size - repetition.size - definition.size, err);
    }

    CALVE_TRY(inflate(&body, scratch, codec, size, err));
    calve_cursor page = calve_cursor_of(body);
    if (h->type == CALVE_PQ_DATA_PAGE) {
        CALVE_TRY(take_v1_levels(&out->repetition, &page, depth.repetition, h->repetition_level_encoding,
                                 h->num_values, err));
        CALVE_TRY(take_v1_levels(&out->definition, &page, depth.definition, h->definition_level_encoding,
                                 h->num_values, err));
    }
    out->values = (calve_bytes){page.pos, calve_cursor_left(&page)};
    return CALVE_OK;
}

calve_status calve_pq_levels_read(uint8_t *out, calve_runs *levels, size_t count, unsigned highest,
                                  calve_error *err) {
    if (!calve_runs_read8(out, levels, count))
        return calve_error_set(err, CALVE_CORRUPT, "a page's levels are malformed or too few");
    if ((highest & (highest + 1)) == 0) return CALVE_OK; /* the width allows nothing higher */
    uint8_t seen = 0;
    for (size_t i = 0; i < count; i++) seen = CALVE_MAX(seen, out[i]);
    if (seen <= highest) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "level %u is above the schema's highest, %u", seen, highest);
}
