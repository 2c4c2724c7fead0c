/* map.c: linear probing over indices into the entry list, at most half full. */
#include "base/map.h"

#include "base/hash.h"

static uint32_t *slot_for(const calve_map *map, calve_bytes key, uint64_t hash) {
    for (size_t i = hash;; i++) {
        uint32_t *slot = &map->slots[i & (map->slot_count - 1)];
        if (!*slot) return slot;
        const calve_map_entry *entry = &map->entries.items[*slot - 1];
        if (entry->hash == hash && calve_bytes_equal(entry->key, key)) return slot;
    }
}

calve_map_entry *calve_map_find(const calve_map *map, calve_bytes key) {
    if (!map->entries.count) return NULL;
    uint32_t slot = *slot_for(map, key, calve_hash_bytes(key));
    return slot ? &map->entries.items[slot - 1] : NULL;
}

static calve_status grow(calve_map *map, calve_error *err) {
    size_t count = map->slot_count ? map->slot_count * 2 : 16;
    uint32_t *slots = count > UINT32_MAX ? NULL : CALVE_NEW(uint32_t, count);
    CALVE_TRY(calve_allocated(slots, err));
    calve_free(map->slots);
    map->slots = slots;
    map->slot_count = count;
    for (size_t i = 0; i < map->entries.count; i++)
        *slot_for(map, map->entries.items[i].key, map->entries.items[i].hash) = (uint32_t)i + 1;
    return CALVE_OK;
}

calve_status calve_map_add(calve_map_entry **out, calve_map *map, calve_bytes key, calve_error *err) {
    if (map->entries.count * 2 >= map->slot_count) CALVE_TRY(grow(map, err));
    uint64_t hash = calve_hash_bytes(key);
    uint32_t *slot = slot_for(map, key, hash);
    if (!*slot) {
        calve_map_entry entry = {{(const uint8_t *)calve_arena_text(&map->keys, key), key.size}, hash};
        CALVE_TRY(calve_allocated(entry.key.data, err));
        CALVE_TRY(CALVE_VEC_PUSH(&map->entries, entry, err));
        *slot = (uint32_t)map->entries.count;
    }
    *out = &map->entries.items[*slot - 1];
    return CALVE_OK;
}

calve_status calve_map_put(calve_map *map, calve_bytes key, const void *value, calve_error *err) {
    calve_map_entry *entry;
    CALVE_TRY(calve_map_add(&entry, map, key, err));
    entry->value = (void *)value;
    return CALVE_OK;
}

void calve_map_free(calve_map *map) {
    CALVE_VEC_FREE(&map->entries);
    calve_free(map->slots);
    calve_arena_free(&map->keys);
    *map = (calve_map){0};
}
