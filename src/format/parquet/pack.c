/* pack.c: Encodings.md, in the writing direction. Whole words are stored, into the slack of a buffer. */
#include "format/parquet/pack.h"

#include "base/bitset.h"
#include "format/parquet/runs.h"

enum { GROUP = 8 }; /* values are packed this many at a time, into as many bytes as each has bits */

static inline uint64_t join_four(const uint32_t *v, unsigned width) {
    return (v[0] | (uint64_t)v[1] << width) | (v[2] | (uint64_t)v[3] << width) << 2 * width;
}

static uint8_t *pack_groups(uint8_t *to, const uint32_t *v, size_t groups, unsigned width) {
    const uint32_t *end = v + groups * GROUP;
    if (width <= 8) {
        for (; v < end; v += GROUP, to += width)
            calve_store_le64(to, join_four(v, width) | join_four(v + 4, width) << 4 * width);
    } else if (width <= 16) {
        for (; v < end; v += GROUP, to += width) {
            uint64_t high = join_four(v + 4, width);
            calve_store_le64(to, join_four(v, width) | high << 1 << (4 * width - 1));
            calve_store_le64(to + 8, high >> (64 - 4 * width));
        }
    } else {
        uint64_t word = 0;
        for (unsigned filled = 0; v < end; v++) {
            word |= (uint64_t)*v << filled;
            calve_store_le64(to, word);
            filled += width;
            to += filled / 8;
            word >>= filled & ~7u;
            filled %= 8;
        }
    }
    return to;
}

/* Only the last run of all may have a partial group, which is padded with zeros. */
static uint8_t *put_packed_run(uint8_t *to, const uint32_t *values, size_t count, unsigned width) {
    if (!count) return to;
    to = calve_store_varint(to, (count + GROUP - 1) / GROUP << 1 | 1);
    to = pack_groups(to, values, count / GROUP, width);
    if (count % GROUP == 0) return to;
    uint32_t last[GROUP] = {0};
    memcpy(last, values + count - count % GROUP, count % GROUP * sizeof *last);
    return pack_groups(to, last, 1, width);
}

static uint8_t *put_repeated_run(uint8_t *to, uint32_t value, size_t count, unsigned width) {
    to = calve_store_varint(to, (uint64_t)count << 1);
    calve_store_le32(to, value);
    return to + (width + 7) / 8;
}

static inline bool group_is_uniform(const uint32_t *v) {
    uint64_t pair = v[0] * UINT64_C(0x100000001);
    return !((calve_load_le64(v) ^ pair) | (calve_load_le64(v + 2) ^ pair) | (calve_load_le64(v + 4) ^ pair) |
             (calve_load_le64(v + 6) ^ pair));
}

static calve_status pack_hybrid(calve_buf *out, const uint32_t *values, size_t count, unsigned width,
                                calve_error *err) {
    CALVE_TRY(calve_buf_reserve(out, (count / GROUP + 2) * (width + 4), err));
    uint8_t *to = out->data + out->size;
    size_t shortest = CALVE_MAX(GROUP, 32 / width); /* a shorter run would not pay for two more headers */
    size_t pending = 0;
    for (size_t at = 0; at + GROUP <= count;) {
        if (!group_is_uniform(values + at)) {
            at += GROUP;
            continue;
        }
        size_t end = at + GROUP;
        while (end < count && values[end] == values[at]) end++;
        if (end - at < shortest) {
            at += (end - at) / GROUP * GROUP;
            continue;
        }
        to = put_packed_run(to, values + pending, at - pending, width);
        to = put_repeated_run(to, values[at], end - at, width);
        pending = at = end;
    }
    if (pending < count) to = put_packed_run(to, values + pending, count - pending, width);
    out->size = (size_t)(to - out->data);
    return CALVE_OK;
}

calve_status calve_pqw_pack_indices(calve_buf *out, const uint32_t *indices, size_t count, calve_error *err) {
    uint32_t all = 0;
    for (size_t i = 0; i < count; i++) all |= indices[i];
    uint8_t width = (uint8_t)calve_bit_width(all | 1);
    CALVE_TRY(calve_buf_append(out, &width, 1, err));
    return pack_hybrid(out, indices, count, width, err);
}

calve_status calve_pqw_pack_levels(calve_buf *out, calve_buf *scratch, const uint8_t *levels, size_t count,
                                   unsigned max_level, bool sized, calve_error *err) {
    if (!max_level) return CALVE_OK;
    if (sized) CALVE_TRY(calve_buf_fill(out, 0, 4, err));
    size_t start = out->size;
    if (!levels || memcmp(levels, levels + 1, count - 1) == 0) {
        CALVE_TRY(calve_buf_reserve(out, 16, err));
        out->size = (size_t)(put_repeated_run(out->data + start, levels ? *levels : max_level, count,
                                              calve_bit_width(max_level)) -
                             out->data);
    } else {
        CALVE_TRY(calve_buf_resize(scratch, count * sizeof(uint32_t), err));
        uint32_t *wide = (void *)scratch->data;
        for (size_t i = 0; i < count; i++) wide[i] = levels[i];
        CALVE_TRY(pack_hybrid(out, wide, count, calve_bit_width(max_level), err));
    }
    if (sized) calve_store_le32(out->data + start - 4, (uint32_t)(out->size - start));
    return CALVE_OK;
}

static calve_status pack_booleans(calve_buf *out, const uint8_t *values, size_t count, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(out, count / 8 + 1, err));
    for (size_t at = 0; at < count; at += 8) {
        uint64_t eight = 0;
        if (count - at >= 8)
            eight = calve_load_le64(values + at);
        else
            memcpy(&eight, values + at, count - at);
        out->data[out->size++] = calve_mask_bits(eight);
    }
    return CALVE_OK;
}

static calve_status pack_byte_arrays(calve_buf *out, const calve_bytes *values, size_t count,
                                     calve_error *err) {
    size_t size = 4 * count;
    for (size_t i = 0; i < count; i++) size += values[i].size;
    CALVE_TRY(calve_buf_reserve(out, size, err));
    uint8_t *to = out->data + out->size;
    for (size_t i = 0; i < count; i++) {
        calve_store_le32(to, (uint32_t)values[i].size);
        memcpy(to + 4, values[i].data, values[i].size);
        to += 4 + values[i].size;
    }
    out->size += size;
    return CALVE_OK;
}

calve_status calve_pqw_pack_plain(calve_buf *out, const calve_pqw_leaf *leaf, const void *items, size_t count,
                                  calve_error *err) {
    if (leaf->physical == CALVE_PQ_BOOLEAN) return pack_booleans(out, items, count, err);
    if (leaf->physical == CALVE_PQ_BYTE_ARRAY) return pack_byte_arrays(out, items, count, err);
    return calve_buf_append(out, items, count * leaf->item_size, err);
}
