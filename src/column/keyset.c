/* keyset.c: an open-addressed table in three parts, so that a miss touches only the smallest.
 *
 *   tags   one byte of the hash for each slot, in groups that one instruction searches
 *   ids    the number of the key in each slot
 *   keys   in the order of their numbers: packed (keypack.h) where they fit, else as columns
 *
 * Rows go through in chunks, one part at a time, so that their cache misses overlap. */
#include "column/keyset.h"

#include "base/bitset.h"
#include "base/cpu.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/mem.h"
#include "column/append.h"
#include "column/compare.h"
#include "column/keypack.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { SLOTS = 15, MOST_PER_GROUP = 12, CHUNK = CALVE_KEYPACK_ROWS, AHEAD = 32, CACHED_BYTES = 1 << 16 };

typedef struct {
    _Alignas(16) uint8_t tags[SLOTS]; /* 0 is empty */
    uint8_t passed; /* a bit of the hash of each key that found this group full; a search stops without it */
} group;

struct calve_keyset {
    size_t count, key_count, group_count;
    group *groups;
    uint32_t (*ids)[SLOTS + 1]; /* the extra one is 0, for a guess that has no slot */
    calve_keypack pack;
    size_t word_count;  /* 0 when the keys are kept as columns */
    uint64_t last_mask; /* the bits of a packed key's last word that are its own */
    calve_buf packed;
    calve_column *columns;
};

typedef struct {
    const calve_column *const *keys;
    size_t first, count;
    uint64_t hashes[CHUNK];
    calve_key_words words;
    /* Keys that have numbers but are not in the set's columns yet: the last `new_count`, at these rows. */
    uint32_t new_rows[CHUNK];
    size_t new_count;
} chunk;

/* Callers partition rows by calve_column_hash(). With a seed of its own, the table does not see that. */
static const uint64_t SEED = 0x3C6EF372FE94F82Bu, SECOND = 0xA54FF53A5F1D36F1u, THIRD = 0x510E527FADE682D1u;

static size_t home_of(const calve_keyset *set, uint64_t hash) {
    return (size_t)((hash >> 32) * (uint32_t)set->group_count >> 32);
}

static size_t after(const calve_keyset *set, size_t at) {
    return at + 1 == set->group_count ? 0 : at + 1;
}

static uint8_t tag_of(uint64_t hash) {
    return (uint8_t)(hash + ((uint8_t)hash == 0));
}

static uint8_t passed_bit(uint64_t hash) {
    return (uint8_t)(1u << (hash >> 8 & 7));
}

/* A bit for each slot that has this tag. */
static unsigned match(const group *g, uint8_t tag) {
#ifdef __SSE2__
    __m128i same = _mm_cmpeq_epi8(_mm_load_si128((const void *)g), _mm_set1_epi32((int)(tag * 0x01010101u)));
    return (unsigned)_mm_movemask_epi8(same) & ((1u << SLOTS) - 1);
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < SLOTS; i++) bits |= (unsigned)(g->tags[i] == tag) << i;
    return bits;
#endif
}

static inline void place(calve_keyset *set, uint64_t hash, uint32_t id) {
    for (size_t at = home_of(set, hash);; at = after(set, at)) {
        unsigned empty = match(&set->groups[at], 0);
        if (empty) {
            set->groups[at].tags[__builtin_ctz(empty)] = tag_of(hash);
            set->ids[at][__builtin_ctz(empty)] = id;
            return;
        }
        set->groups[at].passed |= passed_bit(hash);
    }
}

/* From here on `words` is the set's word_count, as a constant. */

CALVE_SPECIALISED uint64_t stored_word(const calve_keyset *set, size_t id, size_t w, size_t words) {
    return calve_load_le64(set->packed.data + id * set->pack.size + 8 * w) &
           (w + 1 == words ? set->last_mask : UINT64_MAX);
}

CALVE_SPECIALISED void hash_words(chunk *c, size_t words) {
    for (size_t i = 0; i < c->count; i++)
        c->hashes[i] = calve_hash_word(c->words[0][i] + (words > 1 ? c->words[1][i] * SECOND : 0) +
                                       (words > 2 ? c->words[2][i] * THIRD : 0));
}

static void seed_hashes(chunk *c) {
    for (size_t i = 0; i < c->count; i++) c->hashes[i] = SEED;
}

/* Short strings are compared as two words, which may run into their buffers' slack. */
CALVE_SPECIALISED bool same_string(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    calve_bytes x = calve_column_bytes(a, a_row), y = calve_column_bytes(b, b_row);
    if (x.size != y.size) return false;
    if (x.size == 0) return calve_column_is_null(a, a_row) == calve_column_is_null(b, b_row);
    if (x.size > 16) return memcmp(x.data, y.data, x.size) == 0;
    uint64_t head = calve_load_le64(x.data) ^ calve_load_le64(y.data);
    if (x.size <= 8) return head << (64 - 8 * x.size) == 0;
    return (head | (calve_load_le64(x.data + x.size - 8) ^ calve_load_le64(y.data + x.size - 8))) == 0;
}

/* Sets differs[j] where row ids[j] of `stored` is not identical to row first + rows[j] of `given`. */
static void mark_differences(uint8_t *restrict differs, const calve_column *stored, const uint32_t *ids,
                             const calve_column *given, size_t first, const uint32_t *rows, size_t count) {
    size_t width = calve_type_width(given->type);
    if (calve_type_has_bytes(given->type)) {
        if (stored->values.size > CACHED_BYTES) {
            for (size_t j = 0; j < count; j++) __builtin_prefetch(calve_column_offsets(stored) + ids[j]);
            for (size_t j = 0; j < count; j++) __builtin_prefetch(calve_column_bytes(stored, ids[j]).data);
        }
        for (size_t j = 0; j < count; j++) differs[j] |= !same_string(stored, ids[j], given, first + rows[j]);
    } else if (width && width <= 8) { /* NaNs that differ in their bits are left to search() */
        for (size_t j = 0; j < count; j++) {
            size_t row = first + rows[j];
            uint64_t bits = calve_load_le64(stored->values.data + ids[j] * width) ^
                            calve_load_le64(given->values.data + row * width);
            differs[j] |= bits << (64 - 8 * width) != 0 ||
                          calve_column_is_null(stored, ids[j]) != calve_column_is_null(given, row);
        }
    } else {
        for (size_t j = 0; j < count; j++)
            differs[j] |= !calve_column_identical(stored, ids[j], given, first + rows[j]);
    }
}

CALVE_SPECIALISED bool same_key(const calve_keyset *set, uint32_t id, const chunk *c, size_t i,
                                size_t words) {
    if (words) {
        uint64_t difference = 0;
        for (size_t w = 0; w < words; w++) difference |= stored_word(set, id, w, words) ^ c->words[w][i];
        return difference == 0;
    }
    size_t stored = set->count - c->new_count;
    for (size_t k = 0; k < set->key_count; k++) {
        const calve_column *holder = id < stored ? &set->columns[k] : c->keys[k];
        if (!calve_column_identical(holder, id < stored ? id : c->new_rows[id - stored], c->keys[k],
                                    c->first + i))
            return false;
    }
    return true;
}

CALVE_SPECIALISED uint32_t search(const calve_keyset *set, const chunk *c, size_t i, size_t words) {
    uint64_t hash = c->hashes[i];
    for (size_t at = home_of(set, hash), left = set->group_count; left; at = after(set, at), left--) {
        for (unsigned slots = match(&set->groups[at], tag_of(hash)); slots; slots &= slots - 1) {
            uint32_t id = set->ids[at][__builtin_ctz(slots)];
            if (same_key(set, id, c, i, words)) return id;
        }
        if (!(set->groups[at].passed & passed_bit(hash))) break;
    }
    return CALVE_NO_ROW;
}

CALVE_SPECIALISED void find_chunk(uint32_t *restrict ids, const calve_keyset *restrict set, const chunk *c,
                                  size_t words) {
    memset(ids, 0xFF, c->count * sizeof *ids);
    if (!set->count) return;
    /* The tags rule out most absent keys. No branch or store address depends on what is fetched. */
    uint32_t homes[CHUNK + AHEAD], rows[CHUNK], doubts[CHUNK];
    uint16_t slots[CHUNK];
    uint8_t mask[CHUNK];
    for (size_t i = 0; i < c->count; i++) homes[i] = (uint32_t)home_of(set, c->hashes[i]);
    memset(homes + c->count, 0, AHEAD * sizeof *homes);
    for (size_t i = 0; i < c->count; i++) {
        __builtin_prefetch(&set->groups[homes[i + AHEAD]]);
        const group *g = &set->groups[homes[i]];
        unsigned found = match(g, tag_of(c->hashes[i]));
        slots[i] = (uint16_t)(found | 1u << SLOTS);
        mask[i] = (found | (g->passed & passed_bit(c->hashes[i]))) != 0;
    }
    /* The first slot with the right tag is nearly always the key. */
    size_t count = calve_mask_positions(rows, mask, c->count);
    const uint32_t *places[CHUNK];
    uint32_t guesses[CHUNK];
    for (size_t j = 0; j < count; j++) {
        places[j] = &set->ids[homes[rows[j]]][__builtin_ctz(slots[rows[j]])];
        __builtin_prefetch(places[j]);
    }
    for (size_t j = 0; j < count; j++) {
        ids[rows[j]] = guesses[j] = *places[j];
        if (!words) continue;
        const uint8_t *key = set->packed.data + guesses[j] * set->pack.size;
        __builtin_prefetch(key);
        __builtin_prefetch(key + 8 * words - 1);
    }
    for (size_t j = 0; j < count; j++) mask[j] = words && !same_key(set, guesses[j], c, rows[j], words);
    for (size_t k = 0; !words && k < set->key_count; k++)
        mark_differences(mask, &set->columns[k], guesses, c->keys[k], c->first, rows, count);
    count = calve_mask_positions(doubts, mask, count);
    for (size_t j = 0; j < count; j++) ids[rows[doubts[j]]] = search(set, c, rows[doubts[j]], words);
}

static calve_status hash_stored(chunk *c, const calve_keyset *set, calve_error *err) {
    if (set->word_count) {
        for (size_t w = 0; w < set->word_count; w++)
            for (size_t i = 0; i < c->count; i++)
                c->words[w][i] = stored_word(set, c->first + i, w, set->word_count);
        hash_words(c, set->word_count);
        return CALVE_OK;
    }
    seed_hashes(c);
    for (size_t k = 0; k < set->key_count; k++)
        CALVE_TRY(calve_column_hash_range(c->hashes, &set->columns[k], c->first, c->count, err));
    return CALVE_OK;
}

static void prefetch_home(const calve_keyset *set, uint64_t hash) {
    __builtin_prefetch(&set->groups[home_of(set, hash)], 1);
    __builtin_prefetch(set->ids[home_of(set, hash)], 1);
}

/* No hashes are kept, so a larger table is filled from the keys. A failure leaves the set as it was. */
static calve_status rebuild(calve_keyset *set, size_t capacity, calve_error *err) {
    calve_keyset next = *set;
    next.group_count = capacity / MOST_PER_GROUP + 1;
    /* One block holds both, with room to start each group's ids on a cache line. */
    next.groups = calve_calloc_table(next.group_count + 1, sizeof *next.groups + sizeof *next.ids);
    CALVE_TRY(calve_allocated(next.groups, err));
    uint8_t *end_of_groups = (uint8_t *)(next.groups + next.group_count);
    next.ids = (void *)(end_of_groups + (0 - (uintptr_t)end_of_groups) % sizeof *next.ids);
    calve_status st = CALVE_OK;
    chunk c;
    for (c.first = 0; st == CALVE_OK && c.first < set->count; c.first += CHUNK) {
        c.count = CALVE_MIN(set->count - c.first, (size_t)CHUNK);
        if ((st = hash_stored(&c, set, err)) != CALVE_OK) break;
        for (size_t i = 0; i < c.count; i++) prefetch_home(&next, c.hashes[i]);
        for (size_t i = 0; i < c.count; i++) place(&next, c.hashes[i], (uint32_t)(c.first + i));
    }
    calve_free(st == CALVE_OK ? set->groups : next.groups);
    if (st == CALVE_OK) *set = next;
    return st;
}

calve_status calve_keyset_reserve(calve_keyset *set, size_t count, calve_error *err) {
    if (count >= CALVE_NO_ROW)
        return calve_error_set(err, CALVE_UNSUPPORTED, "cannot hold %zu distinct keys", count);
    if (count <= set->count) return CALVE_OK;
    if (set->word_count)
        CALVE_TRY(calve_buf_reserve(&set->packed, (count - set->count) * set->pack.size, err));
    size_t capacity = set->group_count * MOST_PER_GROUP;
    /* A table at its limit has many full groups, which slow the misses down, so a new one has room to spare.
     */
    return count <= capacity ? CALVE_OK : rebuild(set, CALVE_MAX(count + count / 4, 2 * capacity), err);
}

/* Numbers the rows of the chunk that find_chunk() did not find. They may repeat among themselves. */
CALVE_SPECIALISED calve_status add_absent(uint32_t *ids, calve_keyset *set, chunk *c, size_t words,
                                          calve_error *err) {
    uint32_t absent[CHUNK];
    uint8_t mask[CHUNK];
    for (size_t i = 0; i < c->count; i++) mask[i] = ids[i] == CALVE_NO_ROW;
    size_t count = calve_mask_positions(absent, mask, c->count);
    if (!count) return CALVE_OK;
    CALVE_TRY(calve_keyset_reserve(set, set->count + count, err));
    for (size_t j = 0; j < count; j++) prefetch_home(set, c->hashes[absent[j]]);
    for (size_t j = 0; j < count; j++) {
        size_t i = absent[j];
        if ((ids[i] = search(set, c, i, words)) != CALVE_NO_ROW) continue;
        place(set, c->hashes[i], ids[i] = (uint32_t)set->count++);
        for (size_t w = 0; w < words; w++)
            calve_store_le64(set->packed.data + set->packed.size + 8 * w, c->words[w][i]);
        if (words)
            set->packed.size += set->pack.size;
        else
            c->new_rows[c->new_count++] = (uint32_t)(c->first + i);
    }
    for (size_t k = 0; !words && k < set->key_count; k++)
        CALVE_TRY(calve_column_append_taken(&set->columns[k], c->keys[k], c->new_rows, c->new_count, err));
    return CALVE_OK;
}

/* `growing` is the set again if absent keys are to be added, else NULL. */
CALVE_SPECIALISED calve_status look_up(uint32_t *ids, const calve_keyset *set, calve_keyset *growing,
                                       const calve_column *const *keys, size_t words, calve_error *err) {
    size_t length = set->key_count ? keys[0]->length : 0;
    chunk c;
    c.keys = keys;
    for (c.first = 0; c.first < length; c.first += CHUNK) {
        c.count = CALVE_MIN(length - c.first, (size_t)CHUNK);
        c.new_count = 0;
        if (words) {
            calve_keypack_rows(c.words, &set->pack, keys, c.first, c.count);
            hash_words(&c, words);
        } else {
            seed_hashes(&c);
            for (size_t k = 0; k < set->key_count; k++)
                CALVE_TRY(calve_column_hash_range(c.hashes, keys[k], c.first, c.count, err));
        }
        find_chunk(ids + c.first, set, &c, words);
        if (growing) CALVE_TRY(add_absent(ids + c.first, growing, &c, words, err));
    }
    return CALVE_OK;
}

CALVE_SPECIALISED calve_status look_up_any(uint32_t *ids, const calve_keyset *set, calve_keyset *growing,
                                           const calve_column *const *keys, calve_error *err) {
    switch (set->word_count) {
    case 1: return look_up(ids, set, growing, keys, 1, err);
    case 2: return look_up(ids, set, growing, keys, 2, err);
    case 3: return look_up(ids, set, growing, keys, 3, err);
    default: return look_up(ids, set, growing, keys, 0, err);
    }
}

#ifdef CALVE_X86
/* The same source, from which the compiler makes vector loops for hashing and placing. */
CALVE_AVX2 static calve_status look_up_avx2(uint32_t *ids, const calve_keyset *set, calve_keyset *growing,
                                            const calve_column *const *keys, calve_error *err) {
    return look_up_any(ids, set, growing, keys, err);
}
#endif

static calve_status dispatch(uint32_t *ids, const calve_keyset *set, calve_keyset *growing,
                             const calve_column *const *keys, calve_error *err) {
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2) return look_up_avx2(ids, set, growing, keys, err);
#endif
    return look_up_any(ids, set, growing, keys, err);
}

calve_status calve_keyset_add(uint32_t *ids, calve_keyset *set, const calve_column *const *keys,
                              calve_error *err) {
    return dispatch(ids, set, set, keys, err);
}

calve_status calve_keyset_find(uint32_t *ids, const calve_keyset *set, const calve_column *const *keys,
                               calve_error *err) {
    return dispatch(ids, set, NULL, keys, err);
}

calve_status calve_keyset_new(calve_keyset **out, const calve_type *const *types, size_t key_count,
                              calve_error *err) {
    *out = NULL;
    calve_keyset *set = CALVE_NEW(calve_keyset, 1);
    CALVE_TRY(calve_allocated(set, err));
    set->key_count = key_count;
    calve_status st = CALVE_OK;
    if (calve_keypack_plan(&set->pack, types, key_count)) {
        set->word_count = set->pack.word_count;
        set->last_mask = UINT64_MAX >> 8 * (8 * set->word_count - set->pack.size);
    } else {
        st = calve_allocated(set->columns = CALVE_NEW(calve_column, key_count), err);
        for (size_t k = 0; st == CALVE_OK && k < key_count; k++)
            st = calve_column_init(&set->columns[k], types[k], err);
    }
    if (st == CALVE_OK)
        *out = set;
    else
        calve_keyset_free(set);
    return st;
}

void calve_keyset_free(calve_keyset *set) {
    if (!set) return;
    for (size_t k = 0; set->columns && k < set->key_count; k++) calve_column_free(&set->columns[k]);
    calve_free(set->columns);
    calve_buf_free(&set->packed);
    calve_free(set->groups);
    calve_free(set);
}

size_t calve_keyset_count(const calve_keyset *set) {
    return set->count;
}

size_t calve_keyset_size(const calve_keyset *set) {
    size_t size =
        sizeof *set + set->packed.capacity + set->group_count * (sizeof *set->groups + sizeof *set->ids);
    for (size_t k = 0; set->columns && k < set->key_count; k++) size += calve_column_size(&set->columns[k]);
    return size;
}

calve_status calve_keyset_append_keys(calve_column *out, const calve_keyset *set, size_t index, size_t first,
                                      size_t count, calve_error *err) {
    assert(index < set->key_count && first + count <= set->count);
    if (!count) return CALVE_OK;
    if (!set->word_count) return calve_column_append_range(out, &set->columns[index], first, count, err);
    return calve_keypack_unpack(out, &set->pack, index, set->packed.data + first * set->pack.size, count,
                                err);
}
