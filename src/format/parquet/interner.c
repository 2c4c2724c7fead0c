/* interner.c: an open-addressing table with one word for a key.
 *
 * A number is its own key, and so is a byte array of up to seven bytes, with its length in the top byte. A
 * longer one has a hash for a key, and only those are ever compared with their entries. */
#include "format/parquet/interner.h"

#include "base/cpu.h"
#include "base/hash.h"

typedef struct calve_pqw_slot {
    uint64_t key;
    uint32_t number; /* the index + 1, or 0 in an empty slot */
} slot;

enum { FIRST_SLOT_BITS = 8, SHORT_BYTES = 7, SPARSE_UP_TO_BITS = 13, CACHED_BITS = 10, LOOK_AHEAD = 24 };

static inline size_t home(uint64_t key, unsigned bits) {
    return (size_t)((key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits));
}

/* A collision costs a mispredicted branch, so a table stays sparse while it still fits the cache. */
static size_t capacity(unsigned bits) {
    return (size_t)1 << (bits - (bits <= SPARSE_UP_TO_BITS ? 3 : 1));
}

static slot *free_slot(slot *slots, unsigned bits, uint64_t key) {
    size_t at = home(key, bits);
    while (slots[at].number) at = (at + 1) & (((size_t)1 << bits) - 1);
    return &slots[at];
}

static calve_status grow(calve_pqw_interner *t, calve_error *err) {
    unsigned bits = t->slots ? t->slot_bits + 1 : FIRST_SLOT_BITS;
    slot *slots = calve_calloc_table((size_t)1 << bits, sizeof *slots);
    CALVE_TRY(calve_allocated(slots, err));
    for (size_t i = 0; t->slots && i < (size_t)1 << t->slot_bits; i++)
        if (t->slots[i].number) *free_slot(slots, bits, t->slots[i].key) = t->slots[i];
    calve_free(t->slots);
    t->slots = slots;
    t->slot_bits = bits;
    return CALVE_OK;
}

static calve_status add_entry(calve_pqw_interner *t, uint64_t key, const void *item, size_t size,
                              calve_error *err) {
    if (t->count >= capacity(t->slot_bits)) CALVE_TRY(grow(t, err));
    calve_bytes copy;
    if (size == sizeof copy) {
        copy = *(const calve_bytes *)item;
        CALVE_TRY(calve_allocated(copy.data = (const uint8_t *)calve_arena_text(&t->bytes, copy), err));
        item = &copy;
    }
    CALVE_TRY(calve_buf_append(&t->entries, item, size, err));
    t->plain_size += size == sizeof copy ? 4 + copy.size : size;
    *free_slot(t->slots, t->slot_bits, key) = (slot){key, (uint32_t)++t->count};
    return CALVE_OK;
}

static inline uint64_t key_of_number(const void *item, size_t size) {
    return size == 4 ? calve_load_le32(item) : calve_load_le64(item);
}

static inline uint64_t key_of_bytes(calve_bytes value) {
    if (value.size > SHORT_BYTES) return calve_hash_bytes(value) | UINT64_C(0xFF) << 56;
    return (calve_load_le64(value.data) & ((UINT64_C(1) << 8 * value.size) - 1)) | (uint64_t)value.size << 56;
}

CALVE_SPECIALISED calve_status intern(uint32_t *indices, calve_pqw_interner *t, const uint8_t *items,
                                      size_t count, size_t size, calve_error *err) {
    const slot *slots = t->slots;
    unsigned bits = t->slot_bits;
    for (size_t i = 0; i < count; i++) {
        const void *item = items + i * size;
        calve_bytes value = size == sizeof value ? *(const calve_bytes *)item : (calve_bytes){0};
        uint64_t key = size == sizeof value ? key_of_bytes(value) : key_of_number(item, size);
        if (size != sizeof value && bits > CACHED_BITS && i + LOOK_AHEAD < count)
            __builtin_prefetch(&slots[home(key_of_number(items + (i + LOOK_AHEAD) * size, size), bits)]);
        size_t at = home(key, bits);
        for (; slots[at].number; at = (at + 1) & (((size_t)1 << bits) - 1)) {
            if (slots[at].key != key) continue;
            if (value.size <= SHORT_BYTES) break;
            if (calve_bytes_equal(value,
                                  ((const calve_bytes *)(void *)t->entries.data)[slots[at].number - 1]))
                break;
        }
        if (slots[at].number) {
            indices[i] = slots[at].number - 1;
            continue;
        }
        indices[i] = (uint32_t)t->count;
        CALVE_TRY(add_entry(t, key, item, size, err));
        slots = t->slots;
        bits = t->slot_bits;
    }
    return CALVE_OK;
}

calve_status calve_pqw_intern(uint32_t *indices, calve_pqw_interner *interner, const calve_pqw_leaf *leaf,
                              const void *items, size_t count, calve_error *err) {
    if (!interner->slots) CALVE_TRY(grow(interner, err));
    if (leaf->physical == CALVE_PQ_BYTE_ARRAY)
        return intern(indices, interner, items, count, sizeof(calve_bytes), err);
    return leaf->item_size == 4 ? intern(indices, interner, items, count, 4, err)
                                : intern(indices, interner, items, count, 8, err);
}

void calve_pqw_interner_free(calve_pqw_interner *interner) {
    calve_buf_free(&interner->entries);
    calve_arena_free(&interner->bytes);
    calve_free(interner->slots);
    *interner = (calve_pqw_interner){0};
}
