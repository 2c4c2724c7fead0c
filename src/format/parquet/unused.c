/* unused.c: strikes a chunk's sought entries off as its pages use them, and stops when none is left. */
#include "format/parquet/unused.h"

#include "format/parquet/fill.h"
#include "format/parquet/pages.h"
#include "format/parquet/provenance.h"

typedef struct {
    calve_pq_seek_fn seek;
    void *context;
    calve_pq_pages pages;
    calve_pq_page_parts parts;
    calve_pq_decoder decoder;
    calve_pq_filler filler;
    calve_buf inflated, sought;
    size_t sought_count;
} search;

static calve_status open_page(search *s, const calve_pq_raw_page *page, int32_t encoding, calve_error *err) {
    calve_bytes body;
    CALVE_TRY(calve_pq_pages_body(&body, &s->pages, page, err));
    CALVE_TRY(calve_pq_page_split(&s->parts, &s->inflated, s->pages.leaf, s->pages.codec, &page->header, body,
                                  err));
    return calve_pq_decoder_open(&s->decoder, s->pages.leaf, encoding, s->parts.values, err);
}

static calve_status strike_off(search *s, const calve_pq_raw_page *page, calve_error *err) {
    unsigned highest = s->pages.leaf->depth.definition;
    CALVE_TRY(open_page(s, page, page->header.encoding, err));
    for (size_t left = (size_t)page->header.num_values, step; left && s->sought_count; left -= step) {
        uint8_t levels[CALVE_PQ_STEP];
        uint32_t indices[CALVE_PQ_STEP];
        size_t stored = step = CALVE_MIN(left, CALVE_PQ_STEP);
        if (highest) CALVE_TRY(calve_pq_levels_read(levels, &s->parts.definition, step, highest, err));
        for (size_t i = 0; highest && i < step; i++) stored -= levels[i] != highest;
        if (stored)
            CALVE_TRY(calve_pq_decoder_indices(indices, &s->decoder, stored, s->filler.entry_count, err));
        for (size_t i = 0; i < stored; i++) {
            s->sought_count -= s->sought.data[indices[i]];
            s->sought.data[indices[i]] = 0;
        }
    }
    return CALVE_OK;
}

static calve_status search_chunk(search *s, calve_error *err) {
    calve_pq_raw_page page;
    CALVE_TRY(calve_pq_pages_dictionary(&page, &s->pages, err));
    if (!page.range.size || !page.header.num_values) return CALVE_OK;
    CALVE_TRY(open_page(s, &page, CALVE_PQ_PLAIN, err));
    CALVE_TRY(calve_pq_fill_dictionary(&s->filler, &s->decoder, (size_t)page.header.num_values, err));
    calve_buf_clear(&s->sought);
    CALVE_TRY(calve_buf_fill(&s->sought, 0, s->filler.dictionary.length, err));
    CALVE_TRY(s->seek(s->sought.data, s->context, s->pages.leaf->id, &s->filler.dictionary, err));
    s->sought_count = calve_mask_count(s->sought.data, s->filler.entry_count); /* without the closing NULL */
    while (s->sought_count) {
        CALVE_TRY(calve_pq_pages_next(&page, &s->pages, err));
        if (!page.range.size) break;
        if (calve_pq_uses_dictionary(page.header.encoding)) CALVE_TRY(strike_off(s, &page, err));
    }
    return CALVE_OK;
}

static calve_status search_leaf(search *s, const calve_pq_file *file, const calve_pq_node *leaf,
                                const calve_type *schema, calve_error *err) {
    if (!leaf->type || leaf->id == CALVE_NO_ID || !calve_pq_may_have_stray_entries(file, leaf))
        return CALVE_OK;
    const calve_field *field = calve_schema_find(schema, leaf->id, NULL);
    calve_pq_filler_free(&s->filler);
    s->filler = (calve_pq_filler){0};
    if (!field || calve_type_is_nested(field->type) ||
        !calve_pq_conversion_find(&s->filler.conversion, leaf, field->type, false))
        return CALVE_OK;
    for (size_t group = 0; group < file->footer.row_group_count && !s->sought_count; group++) {
        calve_status st = calve_pq_pages_open(&s->pages, file, group, leaf, err);
        if (st == CALVE_OK) st = search_chunk(s, err);
        CALVE_TRY(calve_error_wrap(err, st, "row group %zu, column %s", group, leaf->path));
    }
    return CALVE_OK;
}

calve_status calve_pq_find_unused(bool *found, const calve_datafile *datafile, const calve_type *schema,
                                  calve_pq_seek_fn seek, void *context, calve_error *err) {
    const calve_pq_file *file = calve_pq_file_of(datafile);
    search s = {seek, context};
    calve_status st = CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < file->tree.root.leaf_count && !s.sought_count; i++)
        st = search_leaf(&s, file, file->tree.leaves[i], schema, err);
    *found = s.sought_count > 0;
    calve_pq_pages_free(&s.pages);
    calve_pq_decoder_free(&s.decoder);
    calve_pq_filler_free(&s.filler);
    calve_buf_free(&s.inflated);
    calve_buf_free(&s.sought);
    return calve_datafile_blame(st, datafile->file, err);
}
