/* survivors.c: which rows go is unpredictable, so no comparison of words branches on the mask. */
#include "format/parquet/survivors.h"

#include "base/cpu.h"
#include "base/cursor.h"

#ifdef CALVE_X86
#include <immintrin.h>

/* Takes whole registers from the front of all three arrays, and gives how many values that was. A product
 * gives each lane the number of kept lanes before it, which is where its value should be in `*new`. */
CALVE_AVX2 CALVE_SPECIALISED size_t compare_registers(bool *differs, const uint8_t *old, const uint8_t **new,
                                                      const uint8_t *mask, size_t count, size_t width) {
    const size_t step = sizeof(__m256i) / width;
    const uint8_t *next = *new;
    __m256i faults = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + step <= count; i += step) {
        __m128i bytes =
            width == 4 ? _mm_loadu_si64(mask + i) : _mm_cvtsi32_si128((int32_t)calve_load_le32(mask + i));
        uint64_t lanes = (uint64_t)_mm_cvtsi128_si64(width == 4 ? bytes : _mm_unpacklo_epi8(bytes, bytes));
        __m256i places = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)(lanes * 0x0101010101010100u)));
        __m256i kept = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128((int64_t)(lanes * 0xFF)));
        __m256i spread = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const void *)next), places);
        __m256i changed = _mm256_xor_si256(spread, _mm256_loadu_si256((const void *)(old + i * width)));
        faults = _mm256_or_si256(faults, _mm256_and_si256(changed, kept));
        next += 4 * (size_t)__builtin_popcountll(lanes);
    }
    *differs = !_mm256_testz_si256(faults, faults);
    *new = next;
    return i;
}

CALVE_AVX2 static size_t compare_avx2(bool *differs, const uint8_t *old, const uint8_t **new,
                                      const uint8_t *mask, size_t count, size_t width) {
    return width == 4 ? compare_registers(differs, old, new, mask, count, 4)
                      : compare_registers(differs, old, new, mask, count, 8);
}
#endif

CALVE_SPECIALISED bool compare_words(const uint8_t *old, const uint8_t *new, const uint8_t *mask, size_t i,
                                     size_t count, size_t width) {
    uint64_t faults = 0;
    for (; i < count; new += mask[i++] * width) {
        uint64_t was = 0, is = 0;
        memcpy(&was, old + i * width, width);
        memcpy(&is, new, width);
        faults |= (was ^ is) & (0 - (uint64_t)mask[i]);
    }
    return !faults;
}

bool calve_words_survive(const void *old, const void *new, const uint8_t *mask, size_t count, size_t width) {
    const uint8_t *next = new;
    bool differs = false;
    size_t done = 0;
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2) done = compare_avx2(&differs, old, &next, mask, count, width);
#endif
    return !differs && (width == 4 ? compare_words(old, next, mask, done, count, 4)
                                   : compare_words(old, next, mask, done, count, 8));
}

/* The stored form of `count` values, with their lengths. */
static calve_bytes stored_run(const calve_bytes *values, size_t count) {
    const uint8_t *start = values->data - sizeof(uint32_t);
    return (calve_bytes){start, (size_t)(values[count - 1].data - start) + values[count - 1].size};
}

bool calve_plain_bytes_survive(const calve_bytes *old, const calve_bytes *new, const uint8_t *mask,
                               size_t count) {
    for (size_t i = 0, run; i < count; i += run + 1, new += run) {
        const uint8_t *gone = memchr(mask + i, 0, count - i);
        run = gone ? (size_t)(gone - mask) - i : count - i;
        if (run && !calve_bytes_equal(stored_run(old + i, run), stored_run(new, run))) return false;
    }
    return true;
}
