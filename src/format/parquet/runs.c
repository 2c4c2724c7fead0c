/* runs.c: the RLE hybrid and DELTA_BINARY_PACKED, as Encodings.md defines them. A run is checked against the
 * bytes left when it starts, and then read without further checks. */
#include "format/parquet/runs.h"

#include "format/parquet/unpack.h"

calve_runs calve_runs_of(calve_bytes bytes, unsigned width) {
    return (calve_runs){.rest = calve_cursor_of(bytes), .width = width};
}

calve_runs calve_runs_of_packed(calve_bytes bytes, unsigned width, bool high_bit_first) {
    calve_cursor all = calve_cursor_of(bytes);
    return (calve_runs){.rest = {all.end, all.end},
                        .width = width,
                        .left = bytes.size * 8 / width,
                        .packed = all.pos,
                        .high_bit_first = high_bit_first};
}

/* Makes sure that the current run has a value left. */
static inline bool enter_run(calve_runs *r) {
    while (r->left == 0) {
        uint64_t header;
        if (!calve_cursor_varint(&header, &r->rest) || header > UINT32_MAX) return false;
        if (header & 1) {
            /* Some writers leave out the padding of the last group. */
            size_t groups = header >> 1, size = CALVE_MIN(groups * r->width, calve_cursor_left(&r->rest));
            r->left = size == groups * r->width ? groups * 8 : size * 8 / r->width;
            r->packed = r->rest.pos;
            r->next = 0;
            r->rest.pos += size;
        } else {
            uint32_t value = 0;
            if (!calve_cursor_read(&value, &r->rest, (r->width + 7) / 8)) return false;
            if ((uint64_t)value >> r->width) return false;
            r->left = header >> 1;
            r->value = value;
            r->packed = NULL;
        }
    }
    return true;
}

static inline void advance(calve_runs *r, size_t count) {
    r->left -= count;
    r->next += count;
}

static void unpack_high_bit_first(uint8_t *out, const calve_runs *r, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t bit = (r->next + i) * r->width;
        out[i] = (uint8_t)(calve_load_be32(r->packed + bit / 8) << (bit % 8) >> (32 - r->width));
    }
}

bool calve_runs_read8(uint8_t *out, calve_runs *r, size_t count) {
    for (size_t n; count; count -= n, out += n) {
        if (!enter_run(r)) return false;
        n = CALVE_MIN(count, r->left);
        if (!r->packed)
            memset(out, (int)r->value, n);
        else if (r->high_bit_first)
            unpack_high_bit_first(out, r, n);
        else
            calve_unpack8(out, r->packed, r->next, n, r->width);
        advance(r, n);
    }
    return true;
}

bool calve_runs_read32(uint32_t *out, calve_runs *r, size_t count) {
    for (size_t n; count; count -= n, out += n) {
        if (!enter_run(r)) return false;
        n = CALVE_MIN(count, r->left);
        if (r->packed) {
            calve_unpack32(out, r->packed, r->next, n, r->width);
        } else {
            uint32_t value = r->value;
            for (size_t i = 0; i < n; i++) out[i] = value;
        }
        advance(r, n);
    }
    return true;
}

bool calve_runs_skip(calve_runs *r, size_t count) {
    for (size_t n; count; count -= n) {
        if (!enter_run(r)) return false;
        n = CALVE_MIN(count, r->left);
        advance(r, n);
    }
    return true;
}

bool calve_runs_skip_if_all(calve_runs *r, size_t count, uint32_t value) {
    calve_runs ahead = *r;
    if (!enter_run(&ahead) || ahead.packed || ahead.value != value || ahead.left < count) return false;
    advance(&ahead, count);
    *r = ahead;
    return true;
}

bool calve_deltas_open(calve_deltas *out, calve_bytes bytes) {
    *out = (calve_deltas){.rest = calve_cursor_of(bytes)};
    if (bytes.size == 0) return true; /* a page of NULLs may have no header */
    uint64_t block_size, miniblocks;
    int64_t first;
    if (!calve_cursor_varint(&block_size, &out->rest) || !calve_cursor_varint(&miniblocks, &out->rest) ||
        !calve_cursor_varint(&out->left, &out->rest) || !calve_cursor_zigzag(&first, &out->rest))
        return false;
    if (block_size == 0 || block_size > INT32_MAX || miniblocks == 0 || block_size % miniblocks ||
        block_size / miniblocks % 8 || out->left > INT32_MAX)
        return false;
    out->last = (uint64_t)first;
    out->miniblock_count = miniblocks;
    out->next = out->miniblock_size = block_size / miniblocks;
    return true;
}

static bool enter_miniblock(calve_deltas *d) {
    if (d->widths.size == 0) {
        int64_t min_delta;
        if (!calve_cursor_zigzag(&min_delta, &d->rest)) return false;
        if (!calve_cursor_take(&d->widths, &d->rest, d->miniblock_count)) return false;
        d->min_delta = (uint64_t)min_delta;
    }
    d->width = *d->widths.data++;
    d->widths.size--;
    size_t available = calve_cursor_left(&d->rest), values = CALVE_MIN(d->left, d->miniblock_size);
    if (d->width > 64 || (values * d->width + 7) / 8 > available) return false;
    d->packed = d->rest.pos;
    d->rest.pos += CALVE_MIN(d->miniblock_size / 8 * d->width, available);
    d->next = 0;
    return true;
}

bool calve_deltas_read(uint64_t *out, calve_deltas *d, size_t count) {
    if (count > d->left) return false;
    if (count && !d->started) {
        d->started = true;
        *out++ = d->last;
        d->left--;
        count--;
    }
    for (size_t n; count; count -= n, out += n) {
        if (d->next == d->miniblock_size && !enter_miniblock(d)) return false;
        n = CALVE_MIN(count, d->miniblock_size - d->next);
        calve_unpack64(out, d->packed, d->next, n, d->width);
        uint64_t last = d->last, min_delta = d->min_delta;
        for (size_t i = 0; i < n; i++) out[i] = last += out[i] + min_delta;
        d->last = last;
        d->next += n;
        d->left -= n;
    }
    return true;
}

bool calve_deltas_after(calve_bytes *out, const calve_deltas *deltas) {
    calve_deltas d = *deltas;
    for (d.left -= d.left > 0; d.left; d.left -= CALVE_MIN(d.left, d.miniblock_size))
        if (!enter_miniblock(&d)) return false;
    *out = (calve_bytes){d.rest.pos, calve_cursor_left(&d.rest)};
    return true;
}
