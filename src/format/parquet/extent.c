/* extent.c: orders physical values by mapping them to integers, or by leaving them as bytes. */
#include "format/parquet/extent.h"

#include <math.h>

#include "base/cpu.h"
#include "column/scalar.h"
#include "format/parquet/unpack.h"

/* Sign and magnitude as one integer, with -0.0 just below 0.0. False for a NaN. */
static bool point_of_real(calve_point *out, calve_bytes value) {
    double real;
    float single;
    if (value.size == sizeof single)
        memcpy(&single, value.data, sizeof single), real = single;
    else
        memcpy(&real, value.data, sizeof real);
    calve_int128 magnitude = calve_load_le64(&real) & INT64_MAX;
    out->number = signbit(real) ? -magnitude - 1 : magnitude;
    return !isnan(real);
}

bool calve_point_of(calve_point *out, const calve_pq_node *leaf, calve_bytes bound, bool in_manifest) {
    *out = (calve_point){0};
    bool is_bytes = leaf->physical >= CALVE_PQ_BYTE_ARRAY;
    if (leaf->logical.kind == CALVE_PQ_LOGICAL_DECIMAL && (is_bytes || in_manifest)) {
        if (bound.size == 0 || bound.size > sizeof out->number) return false;
        out->number = calve_decimal_load_be(bound.data, bound.size);
        return true;
    }
    if (!is_bytes && bound.size != leaf->width) return false;
    switch (leaf->physical) {
    case CALVE_PQ_BOOLEAN: out->number = *bound.data; break;
    case CALVE_PQ_INT32: out->number = (int32_t)calve_load_le32(bound.data); break;
    case CALVE_PQ_INT64: out->number = (int64_t)calve_load_le64(bound.data); break;
    case CALVE_PQ_FLOAT:
    case CALVE_PQ_DOUBLE: return point_of_real(out, bound);
    default: out->bytes = bound;
    }
    return true;
}

static inline bool bytes_below(calve_bytes a, calve_bytes b) {
    if (a.size && b.size && *a.data != *b.data) return *a.data < *b.data;
    return calve_bytes_compare(a, b) < 0;
}

static bool is_below(const calve_point *a, const calve_point *b) {
    return a->number != b->number ? a->number < b->number : bytes_below(a->bytes, b->bytes);
}

bool calve_extent_within(const calve_extent *extent, const calve_pq_node *leaf, calve_bytes lower,
                         calve_bytes upper, bool in_manifest) {
    calve_point bound;
    if (!extent->has_range) return true;
    if (lower.data && (!calve_point_of(&bound, leaf, lower, in_manifest) || is_below(&extent->low, &bound)))
        return false;
    return !upper.data ||
           (calve_point_of(&bound, leaf, upper, in_manifest) && !is_below(&bound, &extent->high));
}

static void widen(calve_extent *extent, const calve_pq_node *leaf, calve_bytes value) {
    calve_point point;
    if (!calve_point_of(&point, leaf, value, false)) {
        extent->nans++;
        return;
    }
    if (!extent->has_range || is_below(&point, &extent->low)) extent->low = point;
    if (!extent->has_range || is_below(&extent->high, &point)) extent->high = point;
    extent->has_range = true;
}

typedef struct interval {
    int64_t low, high;
} interval;

CALVE_SPECIALISED interval enclose(interval so_far, const uint8_t *items, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        int64_t value =
            size == 4 ? (int32_t)calve_load_le32(items + 4 * i) : (int64_t)calve_load_le64(items + 8 * i);
        so_far.low = CALVE_MIN(so_far.low, value);
        so_far.high = CALVE_MAX(so_far.high, value);
    }
    return so_far;
}

#ifdef CALVE_X86
CALVE_AVX2 static interval enclose_avx2(interval so_far, const uint8_t *items, size_t count, size_t size) {
    return size == 4 ? enclose(so_far, items, count, 4) : enclose(so_far, items, count, 8);
}
#endif

static interval enclose_integers(interval so_far, const uint8_t *items, size_t count, size_t size) {
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2) return enclose_avx2(so_far, items, count, size);
#endif
    return size == 4 ? enclose(so_far, items, count, 4) : enclose(so_far, items, count, 8);
}

static void measure_integers(calve_extent *out, const uint8_t *items, const uint32_t *indices, size_t count,
                             size_t size) {
    interval all = {INT64_MAX, INT64_MIN};
    if (!indices) all = enclose_integers(all, items, count, size);
    for (size_t done = 0; indices && done < count; done += CALVE_PQ_STEP) {
        uint8_t values[CALVE_PQ_STEP * sizeof(int64_t)];
        size_t step = CALVE_MIN(count - done, CALVE_PQ_STEP);
        calve_gather(values, items, indices + done, step, size);
        all = enclose_integers(all, values, step, size);
    }
    out->low.number = all.low;
    out->high.number = all.high;
    out->has_range = true;
}

static void measure_byte_arrays(calve_extent *out, const calve_bytes *values, size_t count) {
    calve_bytes low = values[0], high = values[0];
    for (size_t i = 1; i < count; i++) {
        if (bytes_below(values[i], low)) low = values[i];
        if (bytes_below(high, values[i])) high = values[i];
    }
    out->low.bytes = low;
    out->high.bytes = high;
    out->has_range = true;
}

static calve_status measure_used_entries(calve_extent *out, calve_buf *scratch, const calve_pq_node *leaf,
                                         const calve_pq_unfolded *page, const calve_pq_unfolded *dictionary,
                                         calve_error *err) {
    calve_buf_clear(scratch);
    CALVE_TRY(calve_buf_fill(scratch, 0, dictionary->value_count, err));
    uint8_t *used = scratch->data;
    const uint32_t *indices = page->indices;
    for (size_t i = 0, count = page->value_count; i < count; i++) used[indices[i]] = 1;
    for (size_t i = 0; i < dictionary->value_count; i++)
        if (used[i]) widen(out, leaf, calve_pq_item(leaf, dictionary->items, i));
    return CALVE_OK;
}

calve_status calve_extent_measure(calve_extent *out, calve_buf *scratch, const calve_pq_node *leaf,
                                  const calve_pq_unfolded *page, const calve_pq_unfolded *dictionary,
                                  calve_error *err) {
    size_t count = page->value_count;
    const uint32_t *indices = page->indices;
    const uint8_t *items = indices ? dictionary->items : page->items;
    bool real = leaf->physical == CALVE_PQ_FLOAT || leaf->physical == CALVE_PQ_DOUBLE; /* each NaN counts */
    *out =
        (calve_extent){.levels = (int64_t)page->level_count, .nulls = (int64_t)(page->level_count - count)};
    if (!count) return CALVE_OK;
    if (indices && !real && dictionary->value_count < count / 4)
        return measure_used_entries(out, scratch, leaf, page, dictionary, err);
    if (leaf->physical == CALVE_PQ_INT32 || leaf->physical == CALVE_PQ_INT64)
        measure_integers(out, items, indices, count, leaf->width);
    else if (!leaf->width && !indices)
        measure_byte_arrays(out, (const void *)items, count);
    else if (indices && !real)
        return measure_used_entries(out, scratch, leaf, page, dictionary, err);
    else
        for (size_t i = 0; i < count; i++)
            widen(out, leaf, calve_pq_item(leaf, items, indices ? indices[i] : i));
    return CALVE_OK;
}

calve_status calve_extent_keep(calve_extent *extent, calve_arena *arena, calve_error *err) {
    if (!extent->low.bytes.data) return CALVE_OK;
    CALVE_TRY(calve_allocated(
        extent->low.bytes.data = (const uint8_t *)calve_arena_text(arena, extent->low.bytes), err));
    return calve_allocated(
        extent->high.bytes.data = (const uint8_t *)calve_arena_text(arena, extent->high.bytes), err);
}
