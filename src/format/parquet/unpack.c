/* unpack.c: bit unpacking, gathers and their kin. A vector twin does the whole groups of eight and says how
 * far it got; the portable form, which defines the answer, does the rest. */
#include "format/parquet/unpack.h"

#include "base/cpu.h"
#include "base/cursor.h"

enum { WIDEST_IN_ONE_LOAD = 57 }; /* 64 bits, less the 7 that may precede a value in its first byte */

static inline uint64_t bits_at(const uint8_t *packed, size_t index, unsigned width) {
    size_t bit = index * width;
    return calve_load_le64(packed + bit / 8) >> (bit % 8) & (((uint64_t)1 << width) - 1);
}

#ifdef CALVE_X86
#include <immintrin.h>

static bool has_avx2(void) {
    return calve_cpu() & CALVE_CPU_AVX2;
}

/* How many values precede the next byte boundary that every width shares. */
static size_t before_group(size_t first, size_t count) {
    return CALVE_MIN(count, (0 - first) % 8);
}

/* A shuffle brings every value's two bytes to a 16-bit lane, and a product lifts it into the high byte. */
CALVE_AVX2 static size_t unpack8_avx2(uint8_t *out, const uint8_t *packed, size_t count, unsigned width) {
    uint16_t pairs[8], factors[8];
    for (unsigned k = 0; k < 8; k++) {
        pairs[k] = (uint16_t)(k * width / 8 * 0x0101 + 0x0100);
        factors[k] = (uint16_t)(256 >> k * width % 8);
    }
    __m128i bytes = _mm_loadu_si128((const void *)pairs), lift = _mm_loadu_si128((const void *)factors);
    __m128i keep = _mm_set1_epi8((char)((1 << width) - 1));
    size_t i = 0;
    for (; i + 8 <= count; i += 8, packed += width) {
        __m128i v = _mm_srli_epi16(_mm_mullo_epi16(_mm_shuffle_epi8(_mm_loadu_si64(packed), bytes), lift), 8);
        _mm_storeu_si64(out + i, _mm_and_si128(_mm_packus_epi16(v, v), keep));
    }
    return i;
}

enum { WIDEST_IN_ONE_LANE = 25 };

/* Each half of the register holds the bytes of four values. A shuffle brings every value's four bytes to its
 * lane, and a shift drops the bits before it. */
CALVE_AVX2 static size_t unpack32_avx2(uint32_t *out, const uint8_t *packed, size_t count, unsigned width) {
    int w = (int)width, carry = 4 * w % 8;
    __m256i bit = _mm256_setr_epi32(0, w, 2 * w, 3 * w, carry, carry + w, carry + 2 * w, carry + 3 * w);
    __m256i bytes = _mm256_mullo_epi32(_mm256_srli_epi32(bit, 3), _mm256_set1_epi32(0x01010101));
    bytes = _mm256_add_epi32(bytes, _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(bit, _mm256_set1_epi32(7));
    __m256i keep = _mm256_set1_epi32((1 << w) - 1);
    size_t i = 0;
    for (; i + 8 <= count; i += 8, packed += width) {
        __m256i v = _mm256_loadu2_m128i((const void *)(packed + width / 2), (const void *)packed);
        v = _mm256_srlv_epi32(_mm256_shuffle_epi8(v, bytes), shifts);
        _mm256_storeu_si256((void *)(out + i), _mm256_and_si256(v, keep));
    }
    return i;
}

CALVE_AVX2 static size_t largest32_avx2(uint32_t lanes[8], const uint32_t *values, size_t count) {
    __m256i largest = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        largest = _mm256_max_epu32(largest, _mm256_loadu_si256((const void *)(values + i)));
    _mm256_storeu_si256((void *)lanes, largest);
    return i;
}

/* The verdicts on a small dictionary are bits of one register, which spares the gathers. */
CALVE_AVX2 static size_t mask_by_index_avx2(uint8_t *mask, const calve_buf *verdicts, const uint32_t *indices,
                                            size_t count) {
    uint32_t words[8] = {0};
    const void *table = verdicts->data;
    bool small = verdicts->size <= 8 * sizeof words;
    for (size_t i = 0; small && i < verdicts->size; i++)
        words[i / 32] |= (uint32_t)verdicts->data[i] << i % 32;
    __m256i all = _mm256_loadu_si256((const void *)words);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i at = _mm256_loadu_si256((const void *)(indices + i));
        __m256i found = small ? _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(all, _mm256_srli_epi32(at, 5)),
                                                  _mm256_and_si256(at, _mm256_set1_epi32(31)))
                              : _mm256_i32gather_epi32(table, at, 1);
        found = _mm256_and_si256(found, _mm256_set1_epi32(1));
        __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(found), _mm256_extracti128_si256(found, 1));
        _mm_storeu_si64(mask + i, _mm_and_si128(_mm_loadu_si64(mask + i), _mm_packus_epi16(halves, halves)));
    }
    return i;
}
#endif

void calve_unpack8(uint8_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width) {
    size_t i = 0;
#ifdef CALVE_X86
    if (has_avx2()) {
        for (size_t head = before_group(first, count); i < head; i++)
            out[i] = (uint8_t)bits_at(packed, first + i, width);
        i += unpack8_avx2(out + i, packed + (first + i) / 8 * width, count - i, width);
    }
#endif
    for (; i < count; i++) out[i] = (uint8_t)bits_at(packed, first + i, width);
}

void calve_unpack32(uint32_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width) {
    size_t i = 0;
#ifdef CALVE_X86
    if (width <= WIDEST_IN_ONE_LANE && has_avx2()) {
        for (size_t head = before_group(first, count); i < head; i++)
            out[i] = (uint32_t)bits_at(packed, first + i, width);
        i += unpack32_avx2(out + i, packed + (first + i) / 8 * width, count - i, width);
    }
#endif
    for (; i < count; i++) out[i] = (uint32_t)bits_at(packed, first + i, width);
}

void calve_unpack64(uint64_t *out, const uint8_t *packed, size_t first, size_t count, unsigned width) {
    if (width <= WIDEST_IN_ONE_LOAD) {
        for (size_t i = 0; i < count; i++) out[i] = bits_at(packed, first + i, width);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t bit = (first + i) * width;
        uint64_t low = calve_load_le64(packed + bit / 8) >> (bit % 8);
        uint64_t high = (uint64_t)packed[bit / 8 + 8] << 1 << (63 - bit % 8);
        out[i] = (low | high) & (UINT64_MAX >> (64 - width));
    }
}

uint32_t calve_largest32(const uint32_t *values, size_t count) {
    uint32_t largest = 0;
    size_t i = 0;
#ifdef CALVE_X86
    if (has_avx2()) {
        uint32_t lanes[8];
        i = largest32_avx2(lanes, values, count);
        for (size_t lane = 0; lane < 8; lane++) largest = CALVE_MAX(largest, lanes[lane]);
    }
#endif
    for (; i < count; i++) largest = CALVE_MAX(largest, values[i]);
    return largest;
}

/* Four plain loads and one store beat the gather instructions. */
CALVE_SPECIALISED void gather(uint8_t *out, const uint8_t *table, const uint32_t *indices, size_t count,
                              size_t width) {
    size_t i = 0;
    for (; (width == 4 || width == 8) && i + 4 <= count; i += 4) {
        uint8_t four[4 * 16]; /* unoptimised, gcc checks this loop for the widest caller too */
        for (size_t k = 0; k < 4; k++) memcpy(four + k * width, table + indices[i + k] * width, width);
        memcpy(out + i * width, four, 4 * width);
    }
    for (; i < count; i++) memmove(out + i * width, table + indices[i] * width, width);
}

void calve_gather(void *out, const void *table, const uint32_t *indices, size_t count, size_t width) {
    switch (width) {
    case 1: gather(out, table, indices, count, 1); break;
    case 4: gather(out, table, indices, count, 4); break;
    case 8: gather(out, table, indices, count, 8); break;
    case 16: gather(out, table, indices, count, 16); break;
    default: gather(out, table, indices, count, width);
    }
}

void calve_mask_by_index(uint8_t *mask, const calve_buf *verdicts, const uint32_t *indices, size_t count) {
    size_t i = 0;
#ifdef CALVE_X86
    if (has_avx2()) i = mask_by_index_avx2(mask, verdicts, indices, count);
#endif
    for (; i < count; i++) mask[i] &= verdicts->data[indices[i]];
}

/* NULLs fall unpredictably, so there is no branch on them. It stops where values are already in place. */
CALVE_SPECIALISED void spread_words(uint8_t *values, size_t dense, const uint8_t *valid, size_t count,
                                    size_t width) {
    while (count > dense) {
        uint64_t word = 0;
        dense -= valid[--count];
        memcpy(&word, values + dense * width, width);
        word &= 0 - (uint64_t)valid[count];
        memcpy(values + count * width, &word, width);
    }
}

CALVE_SPECIALISED void spread_wide(uint8_t *values, size_t dense, const uint8_t *valid, size_t count,
                                   size_t width) {
    while (count > dense) {
        uint8_t *to = values + --count * width;
        if (valid[count])
            memcpy(to, values + --dense * width, width);
        else
            memset(to, 0, width);
    }
}

void calve_spread(void *values, size_t dense, const uint8_t *valid, size_t count, size_t width) {
    switch (width) {
    case 1: spread_words(values, dense, valid, count, 1); break;
    case 4: spread_words(values, dense, valid, count, 4); break;
    case 8: spread_words(values, dense, valid, count, 8); break;
    case 16: spread_wide(values, dense, valid, count, 16); break;
    default: spread_wide(values, dense, valid, count, width);
    }
}

CALVE_SPECIALISED void unsplit(uint8_t *restrict out, const uint8_t *restrict streams, size_t stride,
                               size_t count, size_t width) {
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++) out[i * width + k] = streams[k * stride + i];
}

void calve_unsplit(uint8_t *out, const uint8_t *streams, size_t stride, size_t count, size_t width) {
    switch (width) {
    case 4: unsplit(out, streams, stride, count, 4); break;
    case 8: unsplit(out, streams, stride, count, 8); break;
    default: unsplit(out, streams, stride, count, width);
    }
}
