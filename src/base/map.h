/* map.h: a hash map from bytes to a pointer, for metadata. Entries stay in the order they were added. */
#ifndef CALVE_BASE_MAP_H
#define CALVE_BASE_MAP_H

#include "base/arena.h"
#include "base/vec.h"

typedef struct calve_map_entry {
    calve_bytes key; /* the map's own copy, with a NUL after it */
    uint64_t hash;
    void *value;
} calve_map_entry;

typedef struct calve_map {
    CALVE_VEC(calve_map_entry) entries;
    uint32_t *slots; /* entry index + 1, or 0 */
    size_t slot_count;
    calve_arena keys;
} calve_map;

/* NULL when absent. An entry's address holds until the next addition. */
calve_map_entry *calve_map_find(const calve_map *map, calve_bytes key);
/* Finds the entry, or adds it with a NULL value. */
CALVE_MUST_USE calve_status calve_map_add(calve_map_entry **out, calve_map *map, calve_bytes key,
                                          calve_error *err);
CALVE_MUST_USE calve_status calve_map_put(calve_map *map, calve_bytes key, const void *value,
                                          calve_error *err);
static inline void *calve_map_get(const calve_map *map, calve_bytes key) {
    const calve_map_entry *entry = calve_map_find(map, key);
    return entry ? entry->value : NULL;
}
void calve_map_free(calve_map *map);

/* A variable without padding, as a key. */
#define CALVE_KEY(variable) ((calve_bytes){(const uint8_t *)&(variable), sizeof(variable)})

#endif
