/* take.c: appending rows by their numbers, from one column or from several.
 *
 * Each loop is written once, and compiled for each shape of `picks` and each common width. */
#include "base/mem.h"
#include "column/append.h"

typedef struct {
    const calve_column *const *sources; /* NULL where no row uses one */
    size_t source_count;
    const uint32_t *which; /* NULL when there is one source */
    const uint32_t *rows;
    size_t count;
    bool gaps; /* some row is CALVE_NO_ROW */
} picks;

static calve_status take(calve_column *column, const picks *from, calve_error *err);

/* `plain` is a constant: one source and no gaps. */
CALVE_SPECIALISED const calve_column *source_of(picks p, size_t i, bool plain) {
    if (plain) return p.sources[0];
    return p.rows[i] == CALVE_NO_ROW ? NULL : p.sources[p.which ? p.which[i] : 0];
}

CALVE_SPECIALISED void gather_width(uint8_t *restrict to, picks p, size_t width, bool plain) {
    for (size_t i = 0; i < p.count; i++) {
        const calve_column *source = source_of(p, i, plain);
        if (plain || source)
            memcpy(to + i * width, source->values.data + p.rows[i] * width, width);
        else
            memset(to + i * width, 0, width);
    }
}

CALVE_SPECIALISED calve_status take_fixed(calve_column *column, picks p, bool plain, calve_error *err) {
    size_t width = calve_type_width(column->type);
    uint8_t *to = calve_buf_claim(&column->values, p.count * width, err);
    if (!to) return CALVE_NO_MEMORY;
    switch (width) {
    case 0: break;
    case 1: gather_width(to, p, 1, plain); break;
    case 4: gather_width(to, p, 4, plain); break;
    case 8: gather_width(to, p, 8, plain); break;
    case 16: gather_width(to, p, 16, plain); break;
    default: gather_width(to, p, width, plain);
    }
    return CALVE_OK;
}

/* Appends the offsets, and counts the bytes or elements that they add. */
CALVE_SPECIALISED calve_status take_offsets(size_t *added, calve_column *column, picks p, bool plain,
                                            calve_error *err) {
    int32_t *ends = calve_column_claim_offsets(column, p.count, err);
    if (!ends) return CALVE_NO_MEMORY;
    uint64_t start = (uint64_t)ends[-1], end = start;
    for (size_t i = 0; i < p.count; i++) {
        const calve_column *source = source_of(p, i, plain);
        if (plain || source) {
            const int32_t *offsets = calve_column_offsets(source) + p.rows[i];
            end += (uint64_t)(offsets[1] - offsets[0]);
        }
        ends[i] = (int32_t)end;
    }
    *added = (size_t)(end - start);
    return calve_column_check_extent(end, err);
}

CALVE_SPECIALISED calve_status take_bytes(calve_column *column, picks p, size_t size, bool plain,
                                          calve_error *err) {
    uint8_t *restrict to = calve_buf_claim(&column->values, size, err);
    if (!to) return CALVE_NO_MEMORY;
    for (size_t i = 0; i < p.count; i++) {
        const calve_column *source = source_of(p, i, plain);
        if (!plain && !source) continue;
        calve_bytes value = calve_column_bytes(source, p.rows[i]);
        calve_copy_with_slack(to, value.data, value.size);
        to += value.size;
    }
    return CALVE_OK;
}

CALVE_SPECIALISED calve_status take_validity(calve_column *column, picks p, bool plain, calve_error *err) {
    bool nullable = p.gaps;
    for (size_t i = 0; i < p.source_count; i++) nullable |= p.sources[i] && p.sources[i]->valid.size;
    if (!nullable) return calve_column_extend(column, NULL, p.count, err);
    uint8_t *restrict valid = calve_column_open_validity(column, p.count, err);
    if (!valid) return CALVE_NO_MEMORY;
    for (size_t i = 0; i < p.count; i++) {
        const calve_column *source = source_of(p, i, plain);
        valid[i] = plain ? source->valid.data[p.rows[i]] : source && !calve_column_is_null(source, p.rows[i]);
    }
    calve_column_close_validity(column, p.count);
    return CALVE_OK;
}

static calve_status take_children(calve_column *column, picks p, calve_error *err) {
    const calve_column *only, *const *parents = p.sources;
    const calve_column **children =
        p.source_count == 1 ? &only : CALVE_NEW(const calve_column *, p.source_count);
    calve_status st = calve_allocated((const void *)children, err);
    p.sources = children;
    for (size_t k = 0; st == CALVE_OK && k < column->child_count; k++) {
        for (size_t i = 0; i < p.source_count; i++)
            children[i] = parents[i] ? &parents[i]->children[k] : NULL;
        st = take(&column->children[k], &p, err);
    }
    if (children != &only) calve_free((void *)children);
    return st;
}

static calve_status take_elements(calve_column *column, picks p, size_t total, calve_error *err) {
    uint32_t *rows = calve_malloc((p.which ? 2 : 1) * total * sizeof *rows);
    CALVE_TRY(calve_allocated(rows, err));
    uint32_t *which = p.which ? rows + total : NULL;
    for (size_t i = 0, at = 0; i < p.count; i++) {
        const calve_column *source = source_of(p, i, false);
        calve_span span = source ? calve_column_span(source, p.rows[i]) : (calve_span){0};
        for (size_t j = 0; j < span.count; j++, at++) {
            rows[at] = (uint32_t)(span.first + j);
            if (which) which[at] = p.which[i];
        }
    }
    calve_status st = take_children(column, (picks){p.sources, p.source_count, which, rows, total}, err);
    calve_free(rows);
    return st;
}

CALVE_SPECIALISED calve_status take_shaped(calve_column *column, picks p, bool plain, calve_error *err) {
    if (calve_type_has_offsets(column->type)) {
        size_t added = 0;
        CALVE_TRY(take_offsets(&added, column, p, plain, err));
        CALVE_TRY(calve_type_has_bytes(column->type) ? take_bytes(column, p, added, plain, err)
                                                     : take_elements(column, p, added, err));
    } else {
        CALVE_TRY(column->child_count ? take_children(column, p, err) : take_fixed(column, p, plain, err));
    }
    return take_validity(column, p, plain, err);
}

static calve_status take(calve_column *column, const picks *from, calve_error *err) {
    if (!from->count) return CALVE_OK;
    if (from->which || from->gaps) return take_shaped(column, *from, false, err);
    /* A copy that no store can alias lets the loops keep the source's pointers in registers. */
    const calve_column source = *from->sources[0], *const only = &source;
    return take_shaped(column, (picks){&only, 1, NULL, from->rows, from->count}, true, err);
}

static bool has_gaps(const uint32_t *rows, size_t count) {
    uint32_t gaps = 0;
    for (size_t i = 0; i < count; i++) gaps |= rows[i] == CALVE_NO_ROW;
    return gaps;
}

calve_status calve_column_append_taken(calve_column *column, const calve_column *from, const uint32_t *rows,
                                       size_t count, calve_error *err) {
    return take(column, &(picks){&from, 1, NULL, rows, count, has_gaps(rows, count)}, err);
}

calve_status calve_column_append_mixed(calve_column *column, const calve_column *const *sources,
                                       const uint32_t *which, const uint32_t *rows, size_t count,
                                       calve_error *err) {
    size_t highest = 0;
    for (size_t i = 0; i < count; i++)
        if (rows[i] != CALVE_NO_ROW) highest = CALVE_MAX(highest, which[i]);
    const calve_column **used = CALVE_NEW(const calve_column *, highest + 1);
    CALVE_TRY(calve_allocated((const void *)used, err));
    for (size_t i = 0; i < count; i++)
        if (rows[i] != CALVE_NO_ROW) used[which[i]] = sources[which[i]];
    calve_status st =
        take(column, &(picks){used, highest + 1, which, rows, count, has_gaps(rows, count)}, err);
    calve_free((void *)used);
    return st;
}
