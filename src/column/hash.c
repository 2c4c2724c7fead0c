/* hash.c: each value becomes one word, and one kernel folds words into the rows' hashes. */
#define XXH_INLINE_ALL /* a call would cost more than hashing a short string */
#include "base/hash.h"

#include <math.h>

#include "base/cpu.h"
#include "base/cursor.h"
#include "base/mem.h"
#include "column/compare.h"

#ifdef CALVE_X86
#include <immintrin.h>
#endif

enum { CHUNK = 512 };

/* Arbitrary odd numbers. The factor makes order count, and the step keeps zeros from hashing to zero. */
static const uint64_t FACTOR = 0x9E3779B97F4A7C15u, STEP = 0x6A09E667F3BCC909u,
                      NULL_WORD = 0xBB67AE8584CAA73Bu;

static uint64_t fold(uint64_t hash, uint64_t word) {
    return calve_hash_word(hash * FACTOR + word + STEP);
}

static void fold_portable(uint64_t *hashes, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) hashes[i] = fold(hashes[i], words[i]);
}

#ifdef CALVE_X86
CALVE_AVX2 static inline __m256i multiply(__m256i x, uint64_t by) {
    __m256i low = _mm256_set1_epi64x((long long)by), high = _mm256_set1_epi64x((long long)(by >> 32));
    __m256i cross =
        _mm256_add_epi64(_mm256_mul_epu32(x, high), _mm256_mul_epu32(_mm256_srli_epi64(x, 32), low));
    return _mm256_add_epi64(_mm256_mul_epu32(x, low), _mm256_slli_epi64(cross, 32));
}

CALVE_AVX2 static inline __m256i spread_high_half(__m256i x) {
    return _mm256_xor_si256(x, _mm256_srli_epi64(x, 32));
}

CALVE_AVX2 static void fold_avx2(uint64_t *hashes, const uint64_t *words, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        __m256i x = _mm256_add_epi64(_mm256_loadu_si256((const void *)(words + i)),
                                     _mm256_set1_epi64x((long long)STEP));
        x = _mm256_add_epi64(x, multiply(_mm256_loadu_si256((const void *)(hashes + i)), FACTOR));
        x = multiply(spread_high_half(x), CALVE_HASH_MULTIPLIER);
        x = multiply(spread_high_half(x), CALVE_HASH_MULTIPLIER);
        _mm256_storeu_si256((void *)(hashes + i), spread_high_half(x));
    }
    fold_portable(hashes + i, words + i, count - i);
}
#endif

static void fold_words(uint64_t *hashes, const uint64_t *words, size_t count) {
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2) {
        fold_avx2(hashes, words, count);
        return;
    }
#endif
    fold_portable(hashes, words, count);
}

static uint64_t real_word(double value) {
    return calve_load_le64(&(double){isnan(value) ? NAN : value});
}

enum { BLOCK = 16, SHORT_BYTES = 4 * BLOCK };
static_assert((int)SHORT_BYTES <= (int)CALVE_BUF_SLACK, "the last value is read in whole blocks too");

/* Zeros give 0, so a value's word does not depend on how far it is padded. */
static inline uint64_t mix_block(uint64_t low, uint64_t high, size_t at) {
    static const uint64_t ARBITRARY[SHORT_BYTES / 8] = {
        0xD34B4981BEEBFC07u, 0x9694823BFE501DD7u, 0x17A39B725D8A4131u, 0xCF87FDC9979E5923u,
        0x7925C56C028622E3u, 0x047F2719B78FD9F3u, 0x048C67BB5647BBB5u, 0xE5478EC8223EC20Fu};
    uint64_t a = ARBITRARY[at / 8], b = ARBITRARY[at / 8 + 1];
    calve_uint128 product = (calve_uint128)(low ^ a) * (high ^ b), of_zeros = (calve_uint128)a * b;
    return (uint64_t)(product ^ product >> 64) - (uint64_t)(of_zeros ^ of_zeros >> 64);
}

/* A branch on each value's length would often be mispredicted, so short ones are padded to `blocks`. */
static inline __attribute__((always_inline)) void padded_words(uint64_t *restrict words, const uint8_t *bytes,
                                                               const int32_t *offsets, size_t count,
                                                               size_t blocks) {
    static const int64_t ONES_THEN_ZEROS[2 * SHORT_BYTES / 8] = {-1, -1, -1, -1, -1, -1, -1, -1};
    for (size_t i = 0; i < count; i++) {
        const uint8_t *value = bytes + offsets[i];
        size_t size = (size_t)(offsets[i + 1] - offsets[i]);
        if (size > SHORT_BYTES) {
            words[i] = calve_hash_bytes((calve_bytes){value, size});
            continue;
        }
        const uint8_t *keep = (const uint8_t *)ONES_THEN_ZEROS + SHORT_BYTES - size;
        uint64_t word = size * FACTOR;
#pragma GCC unroll 4
        for (size_t at = 0; at < blocks * BLOCK; at += BLOCK)
            word += mix_block(calve_load_le64(value + at) & calve_load_le64(keep + at),
                              calve_load_le64(value + at + 8) & calve_load_le64(keep + at + 8), at);
        words[i] = word;
    }
}

static void string_words(uint64_t *restrict words, const calve_column *column, size_t first, size_t count) {
    const int32_t *offsets = calve_column_offsets(column) + first;
    int32_t longest = 0;
    for (size_t i = 0; i < count; i++) longest = CALVE_MAX(longest, offsets[i + 1] - offsets[i]);
    if (!longest)
        memset(words, 0, count * sizeof *words);
    else if (longest <= BLOCK)
        padded_words(words, column->values.data, offsets, count, 1);
    else if (longest <= 2 * BLOCK)
        padded_words(words, column->values.data, offsets, count, 2);
    else
        padded_words(words, column->values.data, offsets, count, SHORT_BYTES / BLOCK);
}

static void primitive_words(uint64_t *restrict words, const calve_column *column, size_t first,
                            size_t count) {
    const calve_type *type = column->type;
    size_t width = calve_type_width(type);
    const uint8_t *values = column->values.data + first * width;
    if (calve_type_has_bytes(type)) {
        string_words(words, column, first, count);
    } else if (type->kind == CALVE_FLOAT) {
        for (size_t i = 0; i < count; i++) words[i] = real_word(CALVE_VALUES(column, float)[first + i]);
    } else if (type->kind == CALVE_DOUBLE) {
        for (size_t i = 0; i < count; i++) words[i] = real_word(CALVE_VALUES(column, double)[first + i]);
    } else if (width == 1) {
        for (size_t i = 0; i < count; i++) words[i] = values[i];
    } else if (width == 4) {
        for (size_t i = 0; i < count; i++)
            words[i] = (uint64_t)(int64_t)CALVE_VALUES(column, int32_t)[first + i];
    } else if (width == 8) {
        memcpy(words, values, count * 8);
    } else if (width == 16) {
        for (size_t i = 0; i < count; i++)
            words[i] =
                calve_load_le64(values + 16 * i) ^ calve_hash_word(calve_load_le64(values + 16 * i + 8));
    } else {
        for (size_t i = 0; i < count; i++)
            words[i] = width ? calve_hash_bytes((calve_bytes){values + i * width, width}) : 0;
    }
}

/* A list folds its elements in order. A map adds up its entries, so that their order does not count. */
static calve_status repeated_words(uint64_t *words, const calve_column *column, size_t first, size_t count,
                                   calve_error *err) {
    const int32_t *offsets = calve_column_offsets(column) + first;
    size_t total = (size_t)(offsets[count] - offsets[0]);
    uint64_t *items = CALVE_NEW(uint64_t, total);
    calve_status st = calve_allocated(items, err);
    for (size_t k = 0; st == CALVE_OK && k < column->child_count; k++)
        st = calve_column_hash_range(items, &column->children[k], (size_t)offsets[0], total, err);
    for (size_t i = 0; st == CALVE_OK && i < count; i++) {
        words[i] = 0;
        for (int32_t at = offsets[i] - offsets[0]; at < offsets[i + 1] - offsets[0]; at++)
            words[i] = column->type->kind == CALVE_MAP ? words[i] + items[at] : fold(words[i], items[at]);
    }
    calve_free(items);
    return st;
}

calve_status calve_column_hash_range(uint64_t *hashes, const calve_column *column, size_t first, size_t count,
                                     calve_error *err) {
    bool repeated = calve_type_is_repeated(column->type);
    for (size_t done = 0; done < count; done += CHUNK) {
        uint64_t words[CHUNK];
        size_t at = first + done, n = CALVE_MIN(count - done, (size_t)CHUNK);
        if (repeated)
            CALVE_TRY(repeated_words(words, column, at, n, err));
        else
            primitive_words(words, column, at, n); /* a struct's own word tells only whether it is NULL */
        for (size_t i = 0; column->valid.size && i < n; i++)
            words[i] ^= NULL_WORD & ((uint64_t)column->valid.data[at + i] - 1);
        fold_words(hashes + done, words, n);
        for (size_t k = 0; !repeated && k < column->child_count; k++)
            CALVE_TRY(calve_column_hash_range(hashes + done, &column->children[k], at, n, err));
    }
    return CALVE_OK;
}

calve_status calve_column_hash(uint64_t *hashes, const calve_column *column, calve_error *err) {
    return calve_column_hash_range(hashes, column, 0, column->length, err);
}
