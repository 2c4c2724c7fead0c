/* fill.c: a step's wanted values land side by side at the end of the column, and are then moved apart in
 * place if there are NULLs. So no loop over values tests for a mask, a NULL or a type. */
#include "format/parquet/fill.h"

#include "column/append.h"
#include "format/parquet/unpack.h"

/* Which of the decoder's next `stored` values to append. */
typedef struct selection {
    size_t stored, count;
    const uint8_t *mask; /* NULL for all */
} selection;

/* Up to this length, room for the longest entry in every row is cheaper than adding the lengths up. */
enum { SHORT_ENTRY = 128 };

void calve_pq_filler_free(calve_pq_filler *filler) {
    calve_column_free(&filler->dictionary);
    calve_buf_free(&filler->scratch);
}

/* `to` is `from`, or lies in a buffer. */
static void pick(void *to, const void *from, selection s, size_t width) {
    uint32_t positions[CALVE_PQ_STEP];
    if (calve_squeezing_pays(s.count, s.stored, width))
        calve_squeeze(to, from, s.mask, s.stored, width);
    else
        calve_gather(to, from, positions, calve_mask_positions(positions, s.mask, s.stored), width);
}

static calve_status pick_indices(uint32_t *out, const calve_pq_filler *f, calve_pq_decoder *d, selection s,
                                 calve_error *err) {
    CALVE_TRY(calve_pq_decoder_indices(out, d, s.stored, f->entry_count, err));
    if (s.mask) pick(out, out, s, sizeof *out);
    return CALVE_OK;
}

static calve_status pick_bytes(calve_bytes *out, calve_pq_decoder *d, selection s, calve_error *err) {
    CALVE_TRY(calve_pq_decoder_bytes(out, d, s.stored, err));
    if (s.mask) pick(out, out, s, sizeof *out);
    return CALVE_OK;
}

static calve_status put_fixed(uint8_t *to, calve_pq_filler *f, calve_pq_decoder *d, selection s,
                              calve_error *err) {
    const calve_pq_conversion *c = &f->conversion;
    if (calve_pq_uses_dictionary(d->encoding)) {
        uint32_t indices[CALVE_PQ_STEP];
        CALVE_TRY(pick_indices(indices, f, d, s, err));
        calve_gather(to, f->dictionary.values.data, indices, s.count, c->to_width);
        return CALVE_OK;
    }
    if (c->from_width == 0) {
        calve_bytes values[CALVE_PQ_STEP];
        CALVE_TRY(pick_bytes(values, d, s, err));
        return calve_pq_convert_bytes(to, c, values, s.count, err);
    }

    const uint8_t *from;
    CALVE_TRY(calve_pq_decoder_fixed(&from, d, s.stored, err));
    if (!s.mask) return calve_pq_convert(to, c, from, s.count, err);
    if (c->method == CALVE_PQ_AS_STORED) {
        pick(to, from, s, c->from_width);
        return CALVE_OK;
    }
    CALVE_TRY(calve_buf_resize(&f->scratch, s.count * c->from_width, err));
    pick(f->scratch.data, from, s, c->from_width);
    return calve_pq_convert(to, c, f->scratch.data, s.count, err);
}

static calve_status reserve_bytes(calve_buf *bytes, size_t extra, calve_error *err) {
    if (extra > INT32_MAX - bytes->size)
        return calve_error_set(err, CALVE_UNSUPPORTED, "one batch would hold over 2 GB of this column");
    return calve_buf_reserve(bytes, extra, err);
}

static calve_status put_entries(int32_t *ends, calve_buf *bytes, const calve_pq_filler *f,
                                calve_pq_decoder *d, selection s, calve_error *err) {
    uint32_t indices[CALVE_PQ_STEP];
    CALVE_TRY(pick_indices(indices, f, d, s, err));
    const int32_t *offsets = calve_column_offsets(&f->dictionary);
    size_t room = s.count * f->longest_entry;
    if (f->longest_entry > SHORT_ENTRY) {
        room = 0;
        for (size_t i = 0; i < s.count; i++) room += (size_t)(offsets[indices[i] + 1] - offsets[indices[i]]);
    }
    CALVE_TRY(reserve_bytes(bytes, room, err));

    const uint8_t *entries = f->dictionary.values.data;
    uint8_t *to = bytes->data;
    size_t end = bytes->size;
    if (f->longest_entry <= 16) {
        for (size_t i = 0; i < s.count; i++) {
            const int32_t *entry = offsets + indices[i];
            size_t start = (uint32_t)entry[0], size = (uint32_t)entry[1] - start;
            memcpy(to + end, entries + start, 16);
            ends[i] = (int32_t)(end += size);
        }
    } else {
        for (size_t i = 0; i < s.count; i++) {
            const int32_t *entry = offsets + indices[i];
            size_t start = (uint32_t)entry[0], size = (uint32_t)entry[1] - start;
            calve_copy_with_slack(to + end, entries + start, size);
            ends[i] = (int32_t)(end += size);
        }
    }
    bytes->size = end;
    return CALVE_OK;
}

static calve_status put_bytes(int32_t *ends, calve_buf *bytes, calve_pq_decoder *d, selection s,
                              calve_error *err) {
    calve_bytes values[CALVE_PQ_STEP];
    CALVE_TRY(pick_bytes(values, d, s, err));
    /* Every decoder gives values in ascending order within one block of memory. */
    calve_bytes last = values[s.count - 1];
    CALVE_TRY(reserve_bytes(bytes, (size_t)(last.data - values[0].data) + last.size, err));
    uint8_t *to = bytes->data;
    size_t end = bytes->size;
    for (size_t i = 0; i < s.count; i++) {
        calve_copy_with_slack(to + end, values[i].data, values[i].size);
        ends[i] = (int32_t)(end += values[i].size);
    }
    bytes->size = end;
    return CALVE_OK;
}

/* Appends `count` places, of which `valid` marks those that get the selected values. */
static calve_status append(calve_column *column, calve_pq_filler *f, calve_pq_decoder *d, selection s,
                           const uint8_t *valid, size_t count, calve_error *err) {
    size_t width = f->conversion.to_width;
    if (s.count == 0) {
        CALVE_TRY(calve_pq_decoder_skip(d, s.stored, err));
        return calve_column_append_nulls(column, count, err);
    }
    if (width) {
        CALVE_TRY(calve_buf_reserve(&column->values, count * width, err));
        uint8_t *to = column->values.data + column->values.size;
        CALVE_TRY(put_fixed(to, f, d, s, err));
        calve_spread(to, s.count, valid, count, width);
        column->values.size += count * width;
    } else {
        CALVE_TRY(calve_buf_reserve(&column->offsets, count * sizeof(int32_t), err));
        int32_t *offsets = calve_column_offsets(column) + column->length;
        CALVE_TRY(calve_pq_uses_dictionary(d->encoding)
                      ? put_entries(offsets + 1, &column->values, f, d, s, err)
                      : put_bytes(offsets + 1, &column->values, d, s, err));
        for (size_t place = count, dense = s.count; place > dense; dense -= valid[--place])
            offsets[place] = offsets[dense];
        column->offsets.size += count * sizeof(int32_t);
    }
    return calve_column_extend(column, s.count < count ? valid : NULL, count, err);
}

calve_status calve_pq_fill(calve_column *column, calve_pq_filler *f, calve_pq_decoder *d,
                           const uint8_t *valid, const uint8_t *mask, size_t count, calve_error *err) {
    assert(count <= CALVE_PQ_STEP);
    if (!mask) {
        size_t stored = valid ? calve_mask_count(valid, count) : count;
        return append(column, f, d, (selection){stored, stored, NULL}, valid, count, err);
    }

    size_t kept = calve_mask_count(mask, count);
    if (!valid)
        return append(column, f, d, (selection){count, kept, kept < count ? mask : NULL}, NULL, kept, err);

    uint8_t stored_mask[CALVE_PQ_STEP + CALVE_BUF_SLACK], kept_valid[CALVE_PQ_STEP + CALVE_BUF_SLACK];
    calve_squeeze(stored_mask, mask, valid, count, 1);
    calve_squeeze(kept_valid, valid, mask, count, 1);
    size_t stored = calve_mask_count(valid, count), picked = calve_mask_count(kept_valid, kept);
    selection s = {stored, picked, picked < stored ? stored_mask : NULL};
    return append(column, f, d, s, kept_valid, kept, err);
}

calve_status calve_pq_fill_dictionary(calve_pq_filler *f, calve_pq_decoder *d, size_t count,
                                      calve_error *err) {
    calve_column *dictionary = &f->dictionary;
    f->entry_count = f->longest_entry = 0;
    if (dictionary->type)
        calve_column_clear(dictionary);
    else
        CALVE_TRY(calve_column_init(dictionary, f->conversion.to, err));

    /* It grows with the bytes that are there, not with the count that the header claims. */
    while (dictionary->length < count)
        CALVE_TRY(calve_pq_fill(dictionary, f, d, NULL, NULL,
                                CALVE_MIN(count - dictionary->length, CALVE_PQ_STEP), err));
    if (f->conversion.to_width == 0) {
        const int32_t *offsets = calve_column_offsets(dictionary);
        int32_t longest = 0;
        for (size_t i = 0; i < count; i++) longest = CALVE_MAX(longest, offsets[i + 1] - offsets[i]);
        f->longest_entry = (size_t)longest;
    }
    f->entry_count = count;
    return calve_column_append_nulls(dictionary, 1, err);
}
