/* leaf.c: finds the pages of the wanted rows, and turns their levels into the places that fill.h fills.
 *
 * A page is entered when its header is read, and opened only when one of its rows is wanted. An open page may
 * borrow the walk's window, so the dictionary is loaded before the first page that needs it opens. */
#include "format/parquet/leaf.h"

#include "format/parquet/unpack.h"

void calve_pq_leaf_reader_free(calve_pq_leaf_reader *r) {
    calve_pq_filler_free(&r->filler);
    calve_pq_pages_free(&r->pages);
    calve_pq_decoder_free(&r->decoder);
    calve_buf_free(&r->repetitions);
    calve_buf_free(&r->definitions);
    calve_buf_free(&r->inflated);
}

static calve_status in_context(calve_status st, const calve_pq_leaf_reader *r, calve_error *err) {
    return st == CALVE_OK
               ? st
               : calve_error_wrap(err, st, "row group %zu, column %s", r->pages.group, r->leaf->path);
}

static void leave_page(calve_pq_leaf_reader *r) {
    r->page_is_open = false;
    r->page_end = 0;
    r->levels_left = r->ahead_next = r->ahead_count = 0;
}

static calve_status enter_group(calve_pq_leaf_reader *r, uint64_t row, calve_error *err) {
    size_t group = calve_pq_file_group(r->file, row);
    r->row = r->group_first = r->file->first_rows[group];
    r->group_end = r->file->first_rows[group + 1];
    r->has_dictionary = false;
    leave_page(r);
    return calve_pq_pages_open(&r->pages, r->file, group, r->leaf, err);
}

/* Enters the next page, or a later one that is known to hold `row`. At the end of the chunk there is none. */
static calve_status enter_page(calve_pq_leaf_reader *r, uint64_t row, calve_error *err) {
    /* A short hop mostly ends in the very next page, which is not worth reading the offset index for. */
    uint64_t hop = r->page_end ? row - r->page_end : row - r->group_first;
    if (r->pages.index_read || hop >= (uint64_t)CALVE_MAX(r->page.row_count, 1))
        CALVE_TRY(calve_pq_pages_seek(&r->pages, (int64_t)(row - r->group_first), err));
    leave_page(r);
    CALVE_TRY(calve_pq_pages_next(&r->page, &r->pages, err));
    r->levels_left = (size_t)r->page.header.num_values;
    if (r->page.range.size && r->page.first_row >= 0) {
        r->row = r->group_first + (uint64_t)r->page.first_row;
        r->page_end = r->row + (uint64_t)r->page.row_count;
    }
    return CALVE_OK;
}

static calve_status split(calve_pq_leaf_reader *r, const calve_pq_raw_page *page, calve_error *err) {
    calve_bytes body;
    CALVE_TRY(calve_pq_pages_body(&body, &r->pages, page, err));
    return calve_pq_page_split(&r->parts, &r->inflated, r->leaf, r->pages.codec, &page->header, body, err);
}

static calve_status load_dictionary(calve_pq_leaf_reader *r, calve_error *err) {
    if (r->has_dictionary) return CALVE_OK;
    calve_pq_raw_page page;
    CALVE_TRY(calve_pq_pages_dictionary(&page, &r->pages, err));
    if (!page.range.size) return calve_error_set(err, CALVE_CORRUPT, "the dictionary page is missing");
    CALVE_TRY(split(r, &page, err));
    CALVE_TRY(calve_pq_decoder_open(&r->decoder, r->leaf, CALVE_PQ_PLAIN, r->parts.values, err));
    CALVE_TRY(calve_pq_fill_dictionary(&r->filler, &r->decoder, (size_t)page.header.num_values, err));
    r->has_dictionary = true;
    return CALVE_OK;
}

static calve_status open_page(calve_pq_leaf_reader *r, calve_error *err) {
    if (r->page_is_open) return CALVE_OK;
    int32_t encoding = r->page.header.encoding;
    if (!r->levels_only && calve_pq_uses_dictionary(encoding)) CALVE_TRY(load_dictionary(r, err));
    CALVE_TRY(split(r, &r->page, err));
    if (!r->levels_only)
        CALVE_TRY(calve_pq_decoder_open(&r->decoder, r->leaf, encoding, r->parts.values, err));
    r->page_is_open = true;
    return CALVE_OK;
}

/* The rows that a read asks for. */
typedef struct request {
    uint64_t first, end;
    const uint8_t *mask;
} request;

/* The first wanted row from `row` on, or the end. */
static uint64_t next_wanted(const request *q, uint64_t row) {
    row = CALVE_MAX(row, q->first);
    if (row >= q->end || !q->mask) return CALVE_MIN(row, q->end);
    const uint8_t *one = memchr(q->mask + (row - q->first), 1, q->end - row);
    return one ? q->first + (uint64_t)(one - q->mask) : q->end;
}

/* Leaves that are not repeated: one level to a row. */

static calve_status find_flat_page(calve_pq_leaf_reader *r, uint64_t row, calve_error *err) {
    if (row >= r->group_end) CALVE_TRY(enter_group(r, row, err));
    while (row >= r->page_end) CALVE_TRY(enter_page(r, row, err));
    return CALVE_OK;
}

/* Passes a step of levels. `*valid` is NULL if a single run shows that no row is NULL, and else `room`. */
static calve_status pass_flat_levels(const uint8_t **valid, uint8_t *restrict room, calve_pq_leaf_reader *r,
                                     const uint8_t *mask, size_t count, bool keep, calve_error *err) {
    uint8_t highest = r->leaf->depth.definition;
    *valid = NULL;
    r->row += count;
    if (highest == 0 || calve_runs_skip_if_all(&r->parts.definition, count, highest)) {
        if (!keep) return CALVE_OK;
        return calve_buf_fill(&r->definitions, highest, mask ? calve_mask_count(mask, count) : count, err);
    }

    CALVE_TRY(calve_pq_levels_read(room, &r->parts.definition, count, highest, err));
    if (keep) {
        CALVE_TRY(calve_buf_reserve(&r->definitions, count, err));
        uint8_t *to = r->definitions.data + r->definitions.size;
        for (size_t i = 0; i < count; i++) {
            *to = room[i];
            to += mask ? mask[i] : 1;
        }
        r->definitions.size = (size_t)(to - r->definitions.data);
    }
    if (highest > 1)
        for (size_t i = 0; i < count; i++) room[i] = room[i] == highest;
    *valid = room;
    return CALVE_OK;
}

static calve_status go_to_flat_row(calve_pq_leaf_reader *r, uint64_t row, calve_error *err) {
    CALVE_TRY(find_flat_page(r, row, err));
    CALVE_TRY(open_page(r, err));
    size_t stored = row - r->row;
    uint8_t highest = r->leaf->depth.definition;
    if (stored && highest && !calve_runs_skip_if_all(&r->parts.definition, stored, highest)) {
        for (stored = 0; r->row < row;) {
            uint8_t room[CALVE_PQ_STEP];
            const uint8_t *valid;
            size_t step = CALVE_MIN(row - r->row, CALVE_PQ_STEP);
            CALVE_TRY(pass_flat_levels(&valid, room, r, NULL, step, false, err));
            stored += valid ? calve_mask_count(valid, step) : step;
        }
    }
    r->row = row;
    return stored && !r->levels_only ? calve_pq_decoder_skip(&r->decoder, stored, err) : CALVE_OK;
}

static calve_status read_flat(calve_column *column, calve_pq_leaf_reader *r, const request *q,
                              calve_error *err) {
    for (uint64_t row = q->first; (row = next_wanted(q, row)) < q->end;) {
        CALVE_TRY(go_to_flat_row(r, row, err));
        size_t step = CALVE_MIN(CALVE_MIN(q->end, r->page_end) - row, CALVE_PQ_STEP);
        const uint8_t *mask = q->mask ? q->mask + (row - q->first) : NULL;
        if (mask) {
            step = (size_t)((const uint8_t *)memrchr(mask, 1, step) - mask) + 1;
            if (!memchr(mask, 0, step)) mask = NULL;
        }
        uint8_t room[CALVE_PQ_STEP];
        const uint8_t *valid;
        CALVE_TRY(pass_flat_levels(&valid, room, r, mask, step, r->keeps_levels, err));
        if (!r->levels_only)
            CALVE_TRY(calve_pq_fill(column, &r->filler, &r->decoder, valid, mask, step, err));
        row += step;
    }
    return CALVE_OK;
}

calve_status calve_pq_leaf_stretch(calve_stretch *out, calve_pq_leaf_reader *r, uint64_t first,
                                   calve_error *err) {
    calve_status st = find_flat_page(r, first, err);
    *out = (calve_stretch){.end = r->page_end, .dictionary_serial = r->pages.group + 1};
    if (st == CALVE_OK && calve_pq_uses_dictionary(r->page.header.encoding)) {
        st = load_dictionary(r, err);
        out->dictionary = &r->filler.dictionary;
    }
    return in_context(st, r, err);
}

static calve_status read_indices(uint32_t *out, calve_pq_leaf_reader *r, uint64_t first, size_t count,
                                 calve_error *err) {
    CALVE_TRY(go_to_flat_row(r, first, err));
    assert(first + count <= r->page_end && calve_pq_uses_dictionary(r->decoder.encoding));
    uint32_t null_entry = (uint32_t)r->filler.entry_count;
    for (size_t step; count; count -= step, out += step) {
        uint8_t room[CALVE_PQ_STEP];
        const uint8_t *valid;
        step = CALVE_MIN(count, CALVE_PQ_STEP);
        CALVE_TRY(pass_flat_levels(&valid, room, r, NULL, step, false, err));
        size_t stored = valid ? calve_mask_count(valid, step) : step;
        CALVE_TRY(calve_pq_decoder_indices(out, &r->decoder, stored, null_entry, err));
        if (stored == step) continue;
        calve_spread(out, stored, valid, step, sizeof *out);
        for (size_t i = 0; i < step; i++) out[i] |= null_entry & (valid[i] - 1u);
    }
    return CALVE_OK;
}

calve_status calve_pq_leaf_indices(uint32_t *out, calve_pq_leaf_reader *r, uint64_t first, size_t count,
                                   calve_error *err) {
    return in_context(read_indices(out, r, first, count, err), r, err);
}

/* Repeated leaves: a row starts at each repetition level of 0, and ends only when the next one is seen. */

static calve_status miscounted(calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "the repetition levels do not add up to the rows recorded");
}

static calve_status decode_ahead(calve_pq_leaf_reader *r, calve_error *err) {
    bool starts_row = !r->page_is_open && (r->page_end || r->row == r->group_first);
    CALVE_TRY(open_page(r, err));
    size_t count = CALVE_MIN(r->levels_left, CALVE_PQ_STEP);
    calve_pq_depth depth = r->leaf->depth;
    CALVE_TRY(calve_pq_levels_read(r->repetition_ahead, &r->parts.repetition, count, depth.repetition, err));
    CALVE_TRY(calve_pq_levels_read(r->definition_ahead, &r->parts.definition, count, depth.definition, err));
    r->levels_left -= count;
    r->ahead_next = 0;
    r->ahead_count = count;
    return starts_row && r->repetition_ahead[0] ? miscounted(err) : CALVE_OK;
}

/* How many values the decoded levels hold, if all of them are wanted and none is NULL; or SIZE_MAX. */
static size_t count_if_plain(size_t *rows, const calve_pq_leaf_reader *r, const request *q, bool inside) {
    if (q->mask || r->row < q->first || (!inside && r->repetition_ahead[r->ahead_next])) return SIZE_MAX;
    calve_pq_depth depth = r->leaf->depth;
    uint16_t starts = 0, places = 0, values = 0;
    static_assert(CALVE_PQ_STEP <= UINT16_MAX, "narrow counts vectorise better");
    for (size_t i = r->ahead_next; i < r->ahead_count; i++) {
        starts += r->repetition_ahead[i] == 0;
        places += r->definition_ahead[i] >= depth.place;
        values += r->definition_ahead[i] == depth.definition;
    }
    *rows = starts;
    bool fits = r->row + starts <= CALVE_MIN(q->end, r->page_end ? r->page_end : r->group_end);
    return fits && places == values ? values : SIZE_MAX;
}

static calve_status pass_all_ahead(calve_column *column, calve_pq_leaf_reader *r, size_t rows, size_t values,
                                   calve_error *err) {
    size_t first = r->ahead_next, count = r->keeps_levels ? r->ahead_count - first : 0;
    CALVE_TRY(calve_buf_append(&r->repetitions, r->repetition_ahead + first, count, err));
    CALVE_TRY(calve_buf_append(&r->definitions, r->definition_ahead + first, count, err));
    r->ahead_next = r->ahead_count;
    r->row += rows;
    return r->levels_only ? CALVE_OK
                          : calve_pq_fill(column, &r->filler, &r->decoder, NULL, NULL, values, err);
}

/* Passes the decoded levels up to the end of the request. `*inside` says whether the current row is wanted.
 */
static calve_status pass_ahead(calve_column *column, calve_pq_leaf_reader *r, const request *q, bool *inside,
                               calve_error *err) {
    size_t rows, values = count_if_plain(&rows, r, q, *inside);
    if (values != SIZE_MAX) {
        *inside = true;
        return pass_all_ahead(column, r, rows, values, err);
    }
    CALVE_TRY(calve_buf_reserve(&r->repetitions, CALVE_PQ_STEP, err));
    CALVE_TRY(calve_buf_reserve(&r->definitions, CALVE_PQ_STEP, err));
    uint8_t *repetitions = r->repetitions.data, *definitions = r->definitions.data;
    uint8_t valid[CALVE_PQ_STEP], mask[CALVE_PQ_STEP], wanted = *inside;
    size_t i = r->ahead_next, count = r->ahead_count, places = 0, kept = r->definitions.size;
    uint64_t row = r->row, limit = r->page_end ? r->page_end : r->group_end;
    calve_pq_depth depth = r->leaf->depth;

    for (; i < count; i++) {
        uint8_t repetition = r->repetition_ahead[i], definition = r->definition_ahead[i];
        if (repetition == 0) {
            if (row == limit) return miscounted(err);
            wanted = row < q->end && row >= q->first && (!q->mask || q->mask[row - q->first]);
            if (row == q->end) break;
            row++;
        }
        repetitions[kept] = repetition;
        definitions[kept] = definition;
        kept += wanted;
        valid[places] = definition == depth.definition;
        mask[places] = wanted;
        places += definition >= depth.place;
    }
    r->ahead_next = i;
    r->row = row;
    if (r->keeps_levels) r->repetitions.size = r->definitions.size = kept;
    *inside = wanted;
    if (r->levels_only) return CALVE_OK;
    return calve_pq_fill(column, &r->filler, &r->decoder, memchr(valid, 0, places) ? valid : NULL,
                         memchr(mask, 0, places) ? mask : NULL, places, err);
}

static calve_status read_repeated(calve_column *column, calve_pq_leaf_reader *r, const request *q,
                                  calve_error *err) {
    bool inside = false;
    for (uint64_t target = q->first;;) {
        if (!inside) {
            target = next_wanted(q, CALVE_MAX(target, r->row));
            if (target == q->end) return CALVE_OK;
            if (target >= r->group_end) CALVE_TRY(enter_group(r, target, err));
            if (r->page_end && target >= r->page_end) {
                CALVE_TRY(enter_page(r, target, err));
                continue;
            }
        }
        if (r->ahead_next < r->ahead_count) {
            CALVE_TRY(pass_ahead(column, r, q, &inside, err));
        } else if (r->levels_left) {
            CALVE_TRY(decode_ahead(r, err));
        } else if (r->page_end) { /* an offset index promises that no row spans pages */
            if (r->row != r->page_end) return miscounted(err);
            inside = false;
        } else {
            CALVE_TRY(enter_page(r, target, err));
            if (r->page.range.size) continue;
            if (r->row != r->group_end) return miscounted(err);
            inside = false;
        }
    }
}

calve_status calve_pq_leaf_read(calve_column *column, calve_pq_leaf_reader *r, uint64_t first, size_t count,
                                const uint8_t *mask, calve_error *err) {
    calve_buf_clear(&r->repetitions);
    calve_buf_clear(&r->definitions);
    request q = {first, first + count, mask};
    return in_context(r->leaf->depth.repetition ? read_repeated(column, r, &q, err)
                                                : read_flat(column, r, &q, err),
                      r, err);
}
