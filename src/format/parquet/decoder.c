/* decoder.c: the value encodings of Encodings.md. PLAIN values are handed out where they lie. */
#include "format/parquet/decoder.h"

#include "column/append.h"
#include "format/parquet/unpack.h"

static const char *encoding_name(int32_t encoding) {
    switch (encoding) {
    case CALVE_PQ_PLAIN: return "PLAIN";
    case CALVE_PQ_PLAIN_DICTIONARY:
    case CALVE_PQ_RLE_DICTIONARY: return "dictionary-encoded";
    case CALVE_PQ_RLE: return "RLE";
    case CALVE_PQ_DELTA_BINARY_PACKED: return "DELTA_BINARY_PACKED";
    case CALVE_PQ_DELTA_LENGTH_BYTE_ARRAY: return "DELTA_LENGTH_BYTE_ARRAY";
    case CALVE_PQ_DELTA_BYTE_ARRAY: return "DELTA_BYTE_ARRAY";
    case CALVE_PQ_BYTE_STREAM_SPLIT: return "BYTE_STREAM_SPLIT";
    default: return NULL;
    }
}

calve_status calve_pq_check_encoding(int32_t encoding, calve_error *err) {
    if (encoding_name(encoding)) return CALVE_OK;
    if (encoding == CALVE_PQ_ALP)
        return calve_error_set(err, CALVE_UNSUPPORTED, "the ALP encoding is not supported");
    return calve_error_set(err, CALVE_UNSUPPORTED, "values have the unknown encoding %" PRId32, encoding);
}

static calve_status verdict(bool sound, const calve_pq_decoder *d, calve_error *err) {
    if (sound) return CALVE_OK;
    calve_error_set(err, CALVE_CORRUPT, "a page's %s values are malformed or too few",
                    encoding_name(d->encoding));
    return CALVE_CORRUPT;
}

static bool suits(int32_t encoding, int32_t physical) {
    switch (encoding) {
    case CALVE_PQ_RLE: return physical == CALVE_PQ_BOOLEAN;
    case CALVE_PQ_DELTA_BINARY_PACKED: return physical == CALVE_PQ_INT32 || physical == CALVE_PQ_INT64;
    case CALVE_PQ_DELTA_LENGTH_BYTE_ARRAY: return physical == CALVE_PQ_BYTE_ARRAY;
    case CALVE_PQ_DELTA_BYTE_ARRAY: return physical >= CALVE_PQ_BYTE_ARRAY;
    case CALVE_PQ_BYTE_STREAM_SPLIT: return physical != CALVE_PQ_BOOLEAN && physical != CALVE_PQ_BYTE_ARRAY;
    default: return true;
    }
}

/* Opens a stream of lengths, and moves `rest` past it. */
static bool open_lengths(calve_deltas *lengths, calve_cursor *rest) {
    calve_bytes after;
    if (!calve_deltas_open(lengths, (calve_bytes){rest->pos, calve_cursor_left(rest)}) ||
        !calve_deltas_after(&after, lengths))
        return false;
    *rest = calve_cursor_of(after);
    return true;
}

/* A page of NULLs may have no bytes at all, not even the preamble of its encoding. */
static bool open_streams(calve_pq_decoder *d, calve_bytes values) {
    switch (d->encoding) {
    case CALVE_PQ_PLAIN:
        if (d->physical == CALVE_PQ_BOOLEAN) d->runs = calve_runs_of_packed(values, 1, false);
        return true;
    case CALVE_PQ_RLE: {
        uint32_t size;
        if (values.size &&
            !(calve_cursor_read(&size, &d->bytes, 4) && calve_cursor_take(&values, &d->bytes, size)))
            return false;
        d->runs = calve_runs_of(values, 1);
        return true;
    }
    case CALVE_PQ_DELTA_BINARY_PACKED: return calve_deltas_open(&d->deltas, values);
    case CALVE_PQ_DELTA_LENGTH_BYTE_ARRAY: return open_lengths(&d->deltas, &d->bytes);
    case CALVE_PQ_DELTA_BYTE_ARRAY:
        return open_lengths(&d->prefixes, &d->bytes) && open_lengths(&d->deltas, &d->bytes);
    case CALVE_PQ_BYTE_STREAM_SPLIT: return values.size % d->width == 0;
    default: {
        unsigned width = values.size ? *d->bytes.pos++ : 0;
        d->runs = calve_runs_of((calve_bytes){d->bytes.pos, calve_cursor_left(&d->bytes)}, width);
        return width <= 32;
    }
    }
}

calve_status calve_pq_decoder_open(calve_pq_decoder *d, const calve_pq_node *leaf, int32_t encoding,
                                   calve_bytes values, calve_error *err) {
    CALVE_TRY(calve_pq_check_encoding(encoding, err));
    if (!suits(encoding, leaf->physical))
        return calve_error_set(err, CALVE_CORRUPT, "%s does not suit the column's type",
                               encoding_name(encoding));
    calve_buf_clear(&d->scratch);
    *d = (calve_pq_decoder){.encoding = encoding,
                            .physical = leaf->physical,
                            .width = leaf->width,
                            .bytes = calve_cursor_of(values),
                            .scratch = d->scratch};
    return verdict(open_streams(d, values), d, err);
}

void calve_pq_decoder_free(calve_pq_decoder *decoder) {
    calve_buf_free(&decoder->scratch);
}

static bool read_plain_bytes(calve_bytes *out, calve_pq_decoder *d, size_t count) {
    calve_cursor rest = d->bytes;
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        if (!calve_cursor_read(&size, &rest, 4) || !calve_cursor_take(&out[i], &rest, size)) return false;
    }
    d->bytes = rest;
    return true;
}

static bool read_delta_lengths(calve_bytes *out, calve_pq_decoder *d, size_t count) {
    uint64_t sizes[CALVE_PQ_STEP];
    if (!calve_deltas_read(sizes, &d->deltas, count)) return false;
    calve_cursor rest = d->bytes;
    for (size_t i = 0; i < count; i++)
        if (!calve_cursor_take(&out[i], &rest, (uint32_t)sizes[i])) return false;
    d->bytes = rest;
    return true;
}

/* Builds the values end to end in `scratch`, after the last value of the step before. */
static calve_status read_prefixed(calve_bytes *out, calve_pq_decoder *d, size_t count, calve_error *err) {
    uint64_t prefixes[CALVE_PQ_STEP];
    CALVE_TRY(verdict(calve_deltas_read(prefixes, &d->prefixes, count) && read_delta_lengths(out, d, count),
                      d, err));
    size_t total = 0, size = d->previous_size;
    for (size_t i = 0; i < count; i++) {
        prefixes[i] = (uint32_t)prefixes[i];
        CALVE_TRY(
            verdict(prefixes[i] <= size && (!d->width || prefixes[i] + out[i].size == d->width), d, err));
        total += size = prefixes[i] + out[i].size;
    }
    if (total > INT32_MAX) return calve_error_set(err, CALVE_UNSUPPORTED, "%zu values hold over 2 GB", count);

    calve_buf *scratch = &d->scratch;
    if (d->previous_size)
        memmove(scratch->data, scratch->data + scratch->size - d->previous_size, d->previous_size);
    CALVE_TRY(calve_buf_resize(scratch, d->previous_size + total, err));
    uint8_t *previous = scratch->data, *to = previous + d->previous_size;
    for (size_t i = 0; i < count; i++) {
        memcpy(to, previous, prefixes[i]);
        calve_copy_with_slack(to + prefixes[i], out[i].data, out[i].size);
        out[i] = (calve_bytes){to, prefixes[i] + out[i].size};
        previous = to;
        to += out[i].size;
    }
    d->previous_size = size;
    return CALVE_OK;
}

calve_status calve_pq_decoder_bytes(calve_bytes *out, calve_pq_decoder *d, size_t count, calve_error *err) {
    assert(count <= CALVE_PQ_STEP && !calve_pq_uses_dictionary(d->encoding));
    if (d->encoding == CALVE_PQ_PLAIN) return verdict(read_plain_bytes(out, d, count), d, err);
    if (d->encoding == CALVE_PQ_DELTA_BYTE_ARRAY) return read_prefixed(out, d, count, err);
    return verdict(read_delta_lengths(out, d, count), d, err);
}

static bool read_delta_integers(uint8_t *out, calve_pq_decoder *d, size_t count) {
    if (d->width == 8) return calve_deltas_read((uint64_t *)(void *)out, &d->deltas, count);
    uint64_t wide[CALVE_PQ_STEP];
    if (!calve_deltas_read(wide, &d->deltas, count)) return false;
    for (size_t i = 0; i < count; i++) calve_store_le32(out + 4 * i, (uint32_t)wide[i]);
    return true;
}

static bool pass_split_values(calve_pq_decoder *d, size_t count) {
    if (count > calve_cursor_left(&d->bytes) / d->width - d->next) return false;
    d->next += count;
    return true;
}

calve_status calve_pq_decoder_fixed(const uint8_t **out, calve_pq_decoder *d, size_t count,
                                    calve_error *err) {
    assert(count <= CALVE_PQ_STEP && d->width && !calve_pq_uses_dictionary(d->encoding));
    size_t size = count * d->width;
    if (d->encoding == CALVE_PQ_PLAIN && d->physical != CALVE_PQ_BOOLEAN) {
        *out = d->bytes.pos;
        return verdict(calve_cursor_take(&(calve_bytes){0}, &d->bytes, size), d, err);
    }
    if (d->encoding == CALVE_PQ_DELTA_BYTE_ARRAY) {
        calve_bytes values[CALVE_PQ_STEP];
        CALVE_TRY(read_prefixed(values, d, count, err));
        *out = d->scratch.data + d->scratch.size - size;
        return CALVE_OK;
    }

    bool split = d->encoding == CALVE_PQ_BYTE_STREAM_SPLIT;
    if (split) CALVE_TRY(verdict(pass_split_values(d, count), d, err));
    CALVE_TRY(calve_buf_resize(&d->scratch, size, err));
    uint8_t *to = d->scratch.data;
    *out = to;
    if (d->physical == CALVE_PQ_BOOLEAN) return verdict(calve_runs_read8(to, &d->runs, count), d, err);
    if (!split) return verdict(read_delta_integers(to, d, count), d, err);
    calve_unsplit(to, d->bytes.pos + d->next - count, calve_cursor_left(&d->bytes) / d->width, count,
                  d->width);
    return CALVE_OK;
}

calve_status calve_pq_decoder_indices(uint32_t *out, calve_pq_decoder *d, size_t count, size_t entry_count,
                                      calve_error *err) {
    CALVE_TRY(verdict(calve_runs_read32(out, &d->runs, count), d, err));
    if (count == 0 || (uint64_t)1 << d->runs.width <= entry_count) return CALVE_OK;
    uint32_t largest = calve_largest32(out, count);
    if (largest < entry_count) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "index %" PRIu32 " is beyond a dictionary of %zu entries",
                           largest, entry_count);
}

calve_status calve_pq_decoder_skip(calve_pq_decoder *d, size_t count, calve_error *err) {
    if (calve_pq_uses_dictionary(d->encoding) || d->physical == CALVE_PQ_BOOLEAN)
        return verdict(calve_runs_skip(&d->runs, count), d, err);
    if (d->encoding == CALVE_PQ_BYTE_STREAM_SPLIT) return verdict(pass_split_values(d, count), d, err);

    for (size_t step; count; count -= step) {
        step = CALVE_MIN(count, CALVE_PQ_STEP);
        const uint8_t *fixed;
        calve_bytes bytes[CALVE_PQ_STEP];
        CALVE_TRY(d->width ? calve_pq_decoder_fixed(&fixed, d, step, err)
                           : calve_pq_decoder_bytes(bytes, d, step, err));
    }
    return CALVE_OK;
}
