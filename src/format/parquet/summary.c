/* summary.c: minima and maxima in each physical type's order, and their stored forms. */
#include "format/parquet/summary.h"

#include "base/cpu.h"
#include "column/scalar.h"

/* An integer whose order is the value's. For floats that is IEEE 754's total order. */
static inline int64_t ordinal(const uint8_t *value, size_t size, bool floating) {
    if (size == 1) return *value;
    if (size == 4) {
        int32_t bits = (int32_t)calve_load_le32(value);
        return floating && bits < 0 ? bits ^ INT32_MAX : bits;
    }
    int64_t bits = (int64_t)calve_load_le64(value);
    return floating && bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline bool is_nan(const uint8_t *value, size_t size) {
    if (size == 4) return (calve_load_le32(value) & INT32_MAX) > 0x7F800000u;
    return (calve_load_le64(value) & INT64_MAX) > 0x7FF0000000000000u;
}

/* The first byte settles most comparisons with a bound, and saves the call. */
static inline int compare_bytes(calve_bytes a, calve_bytes b, bool is_signed) {
    if (a.size && b.size && a.data[0] != b.data[0])
        return is_signed ? (int8_t)a.data[0] - (int8_t)b.data[0] : a.data[0] - b.data[0];
    return calve_bytes_compare(a, b);
}

static bool is_number(const calve_pqw_leaf *leaf) {
    return leaf->physical < CALVE_PQ_BYTE_ARRAY;
}

int calve_pqw_compare(const calve_pqw_leaf *leaf, calve_bytes a, calve_bytes b) {
    if (!is_number(leaf)) return compare_bytes(a, b, leaf->type->kind == CALVE_DECIMAL);
    bool floating = calve_type_is_floating(leaf->type);
    int64_t x = ordinal(a.data, a.size, floating), y = ordinal(b.data, b.size, floating);
    return (x > y) - (x < y);
}

/* Inlined for each size and kind. New extremes are rare or regular, so the branches predict well. */
CALVE_SPECIALISED void summarise_numbers(calve_pqw_summary *summary, const uint8_t *items, size_t count,
                                         size_t size, bool floating) {
    const uint8_t *min = NULL, *max = NULL;
    int64_t low = INT64_MAX, high = INT64_MIN, nans = 0;
    for (const uint8_t *item = items, *end = items + count * size; item < end; item += size) {
        if (floating && is_nan(item, size)) {
            nans++;
            continue;
        }
        int64_t value = ordinal(item, size, floating);
        if (value <= low) low = value, min = item;
        if (value >= high) high = value, max = item;
    }
    summary->nans = nans;
    summary->min = (calve_bytes){min, size};
    summary->max = (calve_bytes){max, size};
}

enum { BLOCK = 256 };

static const uint8_t *find_integer(const uint8_t *from, int64_t value, size_t size) {
    while (ordinal(from, size, false) != value) from += size;
    return from;
}

/* A loop that does not ask where the extremes are becomes vector code. Two blocks are then searched for them.
 */
CALVE_SPECIALISED void summarise_blocks(calve_pqw_summary *summary, const uint8_t *items, size_t count,
                                        size_t size) {
    const uint8_t *lowest = items, *highest = items;
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t done = 0; done < count; done += BLOCK) {
        const uint8_t *block = items + done * size;
        int64_t below = low, above = high;
        for (size_t i = 0, step = CALVE_MIN(count - done, BLOCK); i < step; i++) {
            int64_t value = ordinal(block + i * size, size, false);
            below = CALVE_MIN(below, value);
            above = CALVE_MAX(above, value);
        }
        if (below < low) low = below, lowest = block;
        if (above > high) high = above, highest = block;
    }
    summary->min = (calve_bytes){find_integer(lowest, low, size), size};
    summary->max = (calve_bytes){find_integer(highest, high, size), size};
}

#ifdef CALVE_X86
CALVE_AVX2 static void summarise_avx2(calve_pqw_summary *summary, const uint8_t *items, size_t count,
                                      size_t size) {
    if (size == 4)
        summarise_blocks(summary, items, count, 4);
    else
        summarise_blocks(summary, items, count, 8);
}
#endif

static void summarise_bytes(calve_pqw_summary *summary, const calve_pqw_leaf *leaf, const void *items,
                            size_t count) {
    bool fixed = leaf->physical == CALVE_PQ_FIXED_LEN_BYTE_ARRAY,
         is_signed = leaf->type->kind == CALVE_DECIMAL;
    calve_bytes min = {0}, max = {0};
    for (size_t i = 0; i < count; i++) {
        calve_bytes value = fixed
                                ? (calve_bytes){(const uint8_t *)items + i * leaf->item_size, leaf->item_size}
                                : ((const calve_bytes *)items)[i];
        if (i == 0)
            min = max = value;
        else if (compare_bytes(value, min, is_signed) < 0)
            min = value;
        else if (compare_bytes(value, max, is_signed) > 0)
            max = value;
    }
    summary->min = min;
    summary->max = max;
}

void calve_pqw_summarise(calve_pqw_summary *summary, const calve_pqw_leaf *leaf, const void *items,
                         size_t count) {
    *summary = (calve_pqw_summary){.levels = summary->levels, .nulls = summary->nulls};
    if (!count) return;
#ifdef CALVE_X86
    if ((leaf->physical == CALVE_PQ_INT32 || leaf->physical == CALVE_PQ_INT64) &&
        calve_cpu() & CALVE_CPU_AVX2) {
        summarise_avx2(summary, items, count, leaf->item_size);
        return;
    }
#endif
    switch (leaf->physical) {
    case CALVE_PQ_BOOLEAN: summarise_numbers(summary, items, count, 1, false); break;
    case CALVE_PQ_INT32: summarise_numbers(summary, items, count, 4, false); break;
    case CALVE_PQ_INT64: summarise_numbers(summary, items, count, 8, false); break;
    case CALVE_PQ_FLOAT: summarise_numbers(summary, items, count, 4, true); break;
    case CALVE_PQ_DOUBLE: summarise_numbers(summary, items, count, 8, true); break;
    default: summarise_bytes(summary, leaf, items, count);
    }
}

void calve_pqw_summary_merge(calve_pqw_summary *summary, const calve_pqw_leaf *leaf,
                             const calve_pqw_summary *other) {
    summary->levels += other->levels;
    summary->nulls += other->nulls;
    summary->nans += other->nans;
    if (!other->min.data) return;
    summary->loose |= other->loose;
    if (!summary->min.data || calve_pqw_compare(leaf, other->min, summary->min) < 0)
        summary->min = other->min;
    if (!summary->max.data || calve_pqw_compare(leaf, other->max, summary->max) > 0)
        summary->max = other->max;
}

static calve_status keep_bytes(calve_bytes *bytes, calve_arena *arena, calve_error *err) {
    bytes->data = (const uint8_t *)calve_arena_text(arena, *bytes);
    return calve_allocated(bytes->data, err);
}

calve_status calve_pqw_summary_keep(calve_pqw_summary *summary, calve_arena *arena, calve_error *err) {
    if (!summary->min.data) return CALVE_OK;
    CALVE_TRY(keep_bytes(&summary->min, arena, err));
    return keep_bytes(&summary->max, arena, err);
}

calve_status calve_pqw_summary_publish(calve_pqw_summary *out, calve_arena *arena, const calve_pqw_leaf *leaf,
                                       const calve_pqw_summary *summary, size_t length, calve_error *err) {
    static const uint8_t zeros[] = {0, 0, 0, 0, 0, 0, 0, 0, 0x80};
    *out = *summary;
    if (!summary->min.data) return CALVE_OK;
    if (calve_type_is_floating(leaf->type)) {
        calve_bytes positive = {zeros, leaf->item_size},
                    negative = {zeros + sizeof zeros - leaf->item_size, leaf->item_size};
        if (calve_bytes_equal(out->min, positive)) out->min = negative;
        if (calve_bytes_equal(out->max, negative)) out->max = positive;
    } else if (leaf->physical == CALVE_PQ_BYTE_ARRAY && CALVE_MAX(out->min.size, out->max.size) > length) {
        bool text = leaf->type->kind == CALVE_STRING;
        calve_bytes min, max;
        CALVE_TRY(calve_bound_below(&min, arena, out->min, text, length, err));
        CALVE_TRY(calve_bound_above(&max, arena, out->max, text, length, err));
        if (min.data) out->min = min;
        if (max.data) out->max = max;
        out->loose = true;
    }
    return CALVE_OK;
}

/* Appendix D's form is the PLAIN one for all but decimals, which are big-endian in the fewest bytes. */
static calve_status encode_bound(calve_bytes *out, calve_arena *arena, const calve_pqw_leaf *leaf,
                                 calve_bytes plain, calve_error *err) {
    uint8_t decimal[sizeof(calve_int128)];
    *out = plain;
    if (leaf->type->kind == CALVE_DECIMAL) {
        calve_int128 unscaled = is_number(leaf) ? ordinal(plain.data, plain.size, false)
                                                : calve_decimal_load_be(plain.data, plain.size);
        *out = (calve_bytes){decimal, calve_decimal_minimal_bytes(unscaled)};
        calve_decimal_store_be(decimal, out->size, unscaled);
    }
    return keep_bytes(out, arena, err);
}

calve_status calve_pqw_summary_metrics(calve_metrics *out, calve_arena *arena, const calve_pqw_leaf *leaf,
                                       const calve_pqw_summary *summary, calve_error *err) {
    *out = (calve_metrics){.field_id = leaf->field_id,
                           .values = summary->levels,
                           .nulls = summary->nulls,
                           .nans = calve_type_is_floating(leaf->type) ? summary->nans : -1};
    size_t length = leaf->metrics.bound_length;
    if (!length || !summary->min.data) return CALVE_OK;
    if (leaf->physical != CALVE_PQ_BYTE_ARRAY) {
        CALVE_TRY(encode_bound(&out->lower, arena, leaf, summary->min, err));
        return encode_bound(&out->upper, arena, leaf, summary->max, err);
    }
    bool text = leaf->type->kind == CALVE_STRING;
    CALVE_TRY(calve_bound_below(&out->lower, arena, summary->min, text, length, err));
    return calve_bound_above(&out->upper, arena, summary->max, text, length, err);
}
