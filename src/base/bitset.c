/* bitset.c: whole words at a time, with the ragged ends done by bits. */
#include "base/bitset.h"

#include "base/cpu.h"
#include "base/cursor.h"
#include "base/mem.h"

static const uint64_t EACH_BYTE = 0x0101010101010101u;

static size_t word_count(const calve_bitset *set) {
    return (size_t)((set->size + 63) / 64);
}

/* The bits of word `word` that lie in [first, end). */
static uint64_t span(uint64_t word, uint64_t first, uint64_t end) {
    uint64_t bits = ~(uint64_t)0;
    if (word == first / 64) bits <<= first % 64;
    if (word == end / 64) bits &= ((uint64_t)1 << (end % 64)) - 1;
    return bits;
}

calve_status calve_bitset_init(calve_bitset *set, uint64_t size, bool value, calve_error *err) {
    calve_bitset_free(set);
    CALVE_TRY(calve_allocated(set->words = CALVE_NEW(uint64_t, size / 64 + 1), err));
    set->size = size;
    if (value) calve_bitset_fill(set, 0, size, true);
    return CALVE_OK;
}

calve_status calve_bitset_copy(calve_bitset *set, const calve_bitset *from, calve_error *err) {
    CALVE_TRY(calve_bitset_init(set, from->size, false, err));
    calve_bitset_or(set, from);
    return CALVE_OK;
}

void calve_bitset_free(calve_bitset *set) {
    calve_free(set->words);
    *set = (calve_bitset){0};
}

void calve_bitset_fill(calve_bitset *set, uint64_t first, uint64_t count, bool value) {
    assert(first + count <= set->size);
    for (uint64_t word = first / 64, end = first + count; word * 64 < end; word++) {
        uint64_t bits = span(word, first, end);
        set->words[word] = value ? set->words[word] | bits : set->words[word] & ~bits;
    }
}

CALVE_SPECIALISED uint64_t count_bits(const uint64_t *words, uint64_t count) {
    uint64_t total = 0;
    for (uint64_t i = 0; i < count; i++) total += (uint64_t)__builtin_popcountll(words[i]);
    return total;
}

#ifdef CALVE_X86
/* The same source, with an instruction in place of a call for each word. */
CALVE_AVX2 static uint64_t count_bits_avx2(const uint64_t *words, uint64_t count) {
    return count_bits(words, count);
}
#endif

uint64_t calve_bitset_count_range(const calve_bitset *set, uint64_t first, uint64_t count) {
    assert(first + count <= set->size);
    if (!count) return 0;
    uint64_t end = first + count, low = first / 64, high = (end - 1) / 64;
    uint64_t ragged[] = {set->words[low] & span(low, first, end), set->words[high] & span(high, first, end)};
    if (low == high) return count_bits(ragged, 1);
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2)
        return count_bits_avx2(ragged, 2) + count_bits_avx2(set->words + low + 1, high - low - 1);
#endif
    return count_bits(ragged, 2) + count_bits(set->words + low + 1, high - low - 1);
}

uint64_t calve_bitset_next(const calve_bitset *set, uint64_t from, bool value) {
    for (uint64_t word = from / 64; word * 64 < set->size; word++) {
        uint64_t bits = (value ? set->words[word] : ~set->words[word]) & span(word, from, set->size);
        if (bits) return word * 64 + (uint64_t)__builtin_ctzll(bits);
    }
    return set->size;
}

void calve_bitset_and(calve_bitset *set, const calve_bitset *other) {
    assert(set->size == other->size);
    for (size_t i = 0, n = word_count(set); i < n; i++) set->words[i] &= other->words[i];
}

void calve_bitset_or(calve_bitset *set, const calve_bitset *other) {
    assert(set->size == other->size);
    for (size_t i = 0, n = word_count(set); i < n; i++) set->words[i] |= other->words[i];
}

void calve_bitset_subtract(calve_bitset *set, const calve_bitset *other) {
    assert(set->size == other->size);
    for (size_t i = 0, n = word_count(set); i < n; i++) set->words[i] &= ~other->words[i];
}

bool calve_bitset_equal(const calve_bitset *a, const calve_bitset *b) {
    return a->size == b->size &&
           (!a->size || memcmp(a->words, b->words, word_count(a) * sizeof *a->words) == 0);
}

void calve_bitset_invert(calve_bitset *set) {
    for (size_t i = 0, n = word_count(set); i < n; i++)
        set->words[i] = ~set->words[i] & span(i, 0, set->size);
}

/* Bit i becomes byte i. */
static uint64_t spread(uint8_t bits) {
    uint64_t own_bit = (bits * EACH_BYTE) & 0x8040201008040201u;
    return ((own_bit + 0x7F * EACH_BYTE) >> 7) & EACH_BYTE;
}

void calve_bitset_to_mask(uint8_t *mask, const calve_bitset *set, uint64_t first, size_t count) {
    assert(first + count <= set->size);
    const uint8_t *bytes = (const uint8_t *)set->words;
    size_t i = 0;
    for (; i < count && (first + i) % 8; i++) mask[i] = calve_bitset_get(set, first + i);
    for (; i + 64 <= count; i += 64) {
        uint64_t word = calve_load_le64(bytes + (first + i) / 8);
        if (word == 0 || word == ~(uint64_t)0)
            memset(mask + i, word != 0, 64);
        else
            for (size_t j = 0; j < 64; j += 8) calve_store_le64(mask + i + j, spread((uint8_t)(word >> j)));
    }
    for (; i + 8 <= count; i += 8) calve_store_le64(mask + i, spread(bytes[(first + i) / 8]));
    for (; i < count; i++) mask[i] = calve_bitset_get(set, first + i);
}

static void assign(calve_bitset *set, uint64_t i, bool value) {
    if (value)
        calve_bitset_set(set, i);
    else
        calve_bitset_clear(set, i);
}

void calve_bitset_from_mask(calve_bitset *set, uint64_t first, const uint8_t *mask, size_t count) {
    assert(first + count <= set->size);
    uint8_t *bytes = (uint8_t *)set->words;
    size_t i = 0;
    for (; i < count && (first + i) % 8; i++) assign(set, first + i, mask[i]);
    for (; i + 8 <= count; i += 8) bytes[(first + i) / 8] = calve_mask_bits(calve_load_le64(mask + i));
    for (; i < count; i++) assign(set, first + i, mask[i]);
}

size_t calve_mask_count(const uint8_t *mask, size_t count) {
    size_t total = 0, i = 0;
    for (; i + 128 <= count; i += 128) {
        uint8_t run = 0; /* summing in bytes lets the compiler use the widest lanes */
        for (size_t j = 0; j < 128; j++) run += mask[i + j];
        total += run;
    }
    for (; i < count; i++) total += mask[i];
    return total;
}

size_t calve_mask_positions(uint32_t *positions, const uint8_t *mask, size_t count) {
    size_t found = 0, i = 0;
    for (; i + 64 <= count; i += 64) {
        uint64_t bits = 0;
        for (size_t j = 0; j < 64; j += 8)
            bits |= (uint64_t)calve_mask_bits(calve_load_le64(mask + i + j)) << j;
        for (; bits; bits &= bits - 1) positions[found++] = (uint32_t)i + (uint32_t)__builtin_ctzll(bits);
    }
    for (; i < count; i++)
        if (mask[i]) positions[found++] = (uint32_t)i;
    return found;
}
