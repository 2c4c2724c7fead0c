/* filter.c: appending the rows that a mask keeps.
 *
 * The mask is studied once for a whole batch. Long runs are copied whole, scattered rows are taken by their
 * numbers, and anything between is compacted without branches. */
#include "base/bitset.h"
#include "base/cpu.h"
#include "base/cursor.h"
#include "base/mem.h"
#include "column/append.h"

#ifdef CALVE_X86
#include <immintrin.h>
#endif

enum { LONG_RUN = 48, SPARSE = 8 }; /* the mean length of a run; one row kept in this many */

typedef struct {
    const uint8_t *mask;
    size_t length, kept;
    calve_span *runs; /* set when runs are long */
    size_t run_count;
    uint32_t *positions; /* made at the first need */
} selection;

CALVE_SPECIALISED void compact_portable(uint8_t *to, const uint8_t *from, const uint8_t *mask, size_t count,
                                        size_t width) {
    for (size_t i = 0; i < count; i++) {
        memmove(to, from + i * width, width);
        to += mask[i] * width;
    }
}

#ifdef CALVE_X86
/* The numbers of the kept ones among four mask bytes, a byte each. */
static inline uint32_t kept_lanes(uint32_t mask) {
    static const uint32_t lanes[16] = {0x00,   0x00,     0x01,     0x0100,    0x02,   0x0200,
                                       0x0201, 0x020100, 0x03,     0x0300,    0x0301, 0x030100,
                                       0x0302, 0x030200, 0x030201, 0x03020100};
    return lanes[calve_mask_bits(mask)];
}

/* The shuffle that brings the kept ones among eight lanes to the front. */
CALVE_AVX2 static inline __m128i order_of_eight(uint64_t mask) {
    uint64_t high = kept_lanes((uint32_t)(mask >> 32)) + 0x04040404u;
    return _mm_cvtsi64_si128(
        (int64_t)(kept_lanes((uint32_t)mask) | high << 8 * _mm_popcnt_u32((uint32_t)mask)));
}

CALVE_AVX2 static inline void permute(uint8_t *to, const uint8_t *from, __m128i order) {
    __m256i values = _mm256_loadu_si256((const void *)from);
    _mm256_storeu_si256((void *)to, _mm256_permutevar8x32_epi32(values, _mm256_cvtepu8_epi32(order)));
}

CALVE_AVX2 static void compact_avx2(uint8_t *to, const uint8_t *from, const uint8_t *mask, size_t count,
                                    size_t width) {
    size_t i = 0;
    for (; width == 1 && i + 8 <= count; i += 8) {
        uint64_t keep = calve_load_le64(mask + i);
        _mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(from + i), order_of_eight(keep)));
        to += _mm_popcnt_u64(keep);
    }
    for (; width == 4 && i + 8 <= count; i += 8) {
        uint64_t keep = calve_load_le64(mask + i);
        permute(to, from + i * 4, order_of_eight(keep));
        to += 4 * _mm_popcnt_u64(keep);
    }
    for (; width == 8 && i + 4 <= count; i += 4) {
        uint32_t keep = calve_load_le32(mask + i);
        __m128i halves = _mm_cvtsi32_si128((int32_t)(2 * kept_lanes(keep)));
        permute(to, from + i * 8, _mm_unpacklo_epi8(halves, _mm_add_epi8(halves, _mm_set1_epi8(1))));
        to += 8 * _mm_popcnt_u64(keep);
    }
    compact_portable(to, from + i * width, mask + i, count - i, width);
}
#endif

bool calve_squeezing_pays(size_t kept, size_t count, size_t width) {
    return (width == 1 || width == 4 || width == 8 || width == 16) && kept * SPARSE > count;
}

void calve_squeeze(void *to, const void *from, const uint8_t *mask, size_t count, size_t width) {
#ifdef CALVE_X86
    if (width <= 8 && calve_cpu() & CALVE_CPU_AVX2) {
        compact_avx2(to, from, mask, count, width);
        return;
    }
#endif
    switch (width) {
    case 1: compact_portable(to, from, mask, count, 1); break;
    case 4: compact_portable(to, from, mask, count, 4); break;
    case 8: compact_portable(to, from, mask, count, 8); break;
    default: compact_portable(to, from, mask, count, 16);
    }
}

static void select_values(uint8_t *to, const uint8_t *from, const selection *s, size_t width) {
    if (!s->runs) calve_squeeze(to, from, s->mask, s->length, width);
    for (size_t i = 0; i < s->run_count; to += s->runs[i++].count * width)
        memcpy(to, from + s->runs[i].first * width, s->runs[i].count * width);
}

static calve_status select_validity(calve_column *column, const calve_column *from, const selection *s,
                                    calve_error *err) {
    if (!from->valid.size) return calve_column_extend(column, NULL, s->kept, err);
    uint8_t *valid = calve_column_open_validity(column, s->kept, err);
    if (!valid) return CALVE_NO_MEMORY;
    select_values(valid, from->valid.data, s, 1);
    calve_column_close_validity(column, s->kept);
    return CALVE_OK;
}

static calve_status study(selection *s, const uint8_t *mask, size_t length, calve_error *err) {
    *s = (selection){mask, length, mask ? calve_mask_count(mask, length) : length};
    if (s->kept == 0 || s->kept == length) return CALVE_OK;
    uint32_t starts = mask[0];
    for (size_t i = 1; i < length; i++) starts += mask[i] > mask[i - 1];
    if ((size_t)starts * LONG_RUN > s->kept) return CALVE_OK;
    CALVE_TRY(calve_allocated(s->runs = CALVE_NEW(calve_span, starts), err));
    for (const uint8_t *at = mask, *end = mask + length; s->run_count < starts;) {
        const uint8_t *first = memchr(at, 1, (size_t)(end - at));
        if (!(at = memchr(first, 0, (size_t)(end - first)))) at = end;
        s->runs[s->run_count++] = (calve_span){(size_t)(first - mask), (size_t)(at - first)};
    }
    return CALVE_OK;
}

static void selection_free(selection *s) {
    calve_free(s->runs);
    calve_free(s->positions);
}

static calve_status select_rows(calve_column *column, const calve_column *from, selection *s,
                                calve_error *err) {
    if (s->kept == s->length || s->kept == 0) return calve_column_append_range(column, from, 0, s->kept, err);
    if (calve_type_is_nested(column->type) && !calve_type_is_repeated(column->type)) {
        for (size_t i = 0; i < column->child_count; i++)
            CALVE_TRY(select_rows(&column->children[i], &from->children[i], s, err));
        return select_validity(column, from, s, err);
    }
    size_t width = calve_type_width(column->type);
    if (s->runs ? width > 0 : calve_squeezing_pays(s->kept, s->length, width)) {
        uint8_t *to = calve_buf_claim(&column->values, s->kept * width, err);
        if (!to) return CALVE_NO_MEMORY;
        select_values(to, from->values.data, s, width);
        return select_validity(column, from, s, err);
    }
    if (s->runs) {
        for (size_t i = 0; i < s->run_count; i++)
            CALVE_TRY(calve_column_append_range(column, from, s->runs[i].first, s->runs[i].count, err));
        return CALVE_OK;
    }
    if (!s->positions) {
        CALVE_TRY(calve_allocated(s->positions = calve_malloc(s->length * sizeof *s->positions), err));
        calve_mask_positions(s->positions, s->mask, s->length);
    }
    return calve_column_append_taken(column, from, s->positions, s->kept, err);
}

calve_status calve_column_append_masked(calve_column *column, const calve_column *from, const uint8_t *mask,
                                        calve_error *err) {
    selection s;
    calve_status st = study(&s, mask, from->length, err);
    if (st == CALVE_OK) st = select_rows(column, from, &s, err);
    selection_free(&s);
    return st;
}

static calve_status select_fields(calve_column *batch, const calve_column *from, selection *s,
                                  calve_error *err) {
    for (size_t i = 0; i < batch->child_count; i++) {
        const calve_field *field = &batch->type->fields[i];
        bool in_place = i < from->child_count && from->type->fields[i].id == field->id;
        const calve_column *source = in_place ? &from->children[i] : calve_column_find(from, field->id);
        if (!source) return calve_error_set(err, CALVE_INVALID, "the rows lack the column %s", field->name);
        CALVE_TRY(field->type->kind == CALVE_STRUCT ? select_fields(&batch->children[i], source, s, err)
                                                    : select_rows(&batch->children[i], source, s, err));
    }
    if (s->kept == s->length) return calve_column_extend(batch, calve_column_validity(from), s->kept, err);
    return select_validity(batch, from, s, err);
}

calve_status calve_column_append_fields(calve_column *batch, const calve_column *from, const uint8_t *mask,
                                        calve_error *err) {
    selection s;
    calve_status st = study(&s, mask, from->length, err);
    if (st == CALVE_OK) st = select_fields(batch, from, &s, err);
    selection_free(&s);
    return st;
}
