/* neighbours.c: see neighbours.h. A table that is opened by its path has no catalog to ask. */
#include "ops/maintain/neighbours.h"

#include "storage/path.h"

typedef struct claim {
    const struct claim *next;
    const char *name;
} claim;

void calve_neighbours_free(calve_neighbours *neighbours) {
    calve_map_free(&neighbours->by_uuid);
    calve_map_free(&neighbours->by_location);
    calve_arena_free(&neighbours->arena);
    *neighbours = (calve_neighbours){0};
}

static calve_status add_claim(calve_neighbours *n, calve_map *map, const char *key, const char *name,
                              calve_error *err) {
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, map, calve_bytes_of(key), err));
    return calve_allocated(
        slot->value = calve_arena_copy(&n->arena, &(claim){slot->value, name}, sizeof(claim)), err);
}

static calve_status add_table(calve_neighbours *n, const calve_metadata *metadata, const char *name,
                              calve_error *err) {
    const char *locations[] = {metadata->location,
                               calve_props_get(&metadata->properties, "write.data.path", ""),
                               calve_props_get(&metadata->properties, "write.metadata.path", "")};
    for (size_t i = 0; i < CALVE_COUNT(locations); i++) {
        const char *normal;
        if (!*locations[i]) continue;
        CALVE_TRY(calve_path_normal(&normal, &n->arena, locations[i], err));
        CALVE_TRY(add_claim(n, &n->by_location, normal, name, err));
    }
    return metadata->uuid ? add_claim(n, &n->by_uuid, metadata->uuid, name, err) : CALVE_OK;
}

static bool is_beyond_us(calve_status st) {
    return st == CALVE_NOT_FOUND || st == CALVE_DENIED || st == CALVE_UNSUPPORTED || st == CALVE_CORRUPT;
}

static calve_status load(calve_neighbours *n, const calve_table *table, calve_error *err) {
    if (n->is_loaded || table->owns_catalog) return CALVE_OK;
    calve_names names = {0};
    calve_status st = calve_catalog_list_tables(&names, &n->arena, table->catalog, NULL, err);
    if (is_beyond_us(st)) {
        calve_env_warn(table->view.env, "cannot tell whether other tables share files with %s: %s",
                       table->name, err->message);
        st = CALVE_OK;
    }
    for (size_t i = 0; st == CALVE_OK && i < names.count; i++) {
        calve_metadata *metadata = NULL;
        CALVE_CHECK(calve_env_check(table->view.env, err));
        st = calve_catalog_load(&metadata, NULL, table->catalog, names.items[i], err);
        if (st == CALVE_OK) st = add_table(n, metadata, names.items[i], err);
        calve_metadata_free(metadata);
        if (!is_beyond_us(st)) continue;
        calve_env_warn(table->view.env, "cannot tell whether %s shares files with %s: %s", names.items[i],
                       table->name, err->message);
        st = CALVE_OK;
    }
    n->is_loaded = st == CALVE_OK;
done:
    CALVE_VEC_FREE(&names);
    return st;
}

static const char *other_claimant(const claim *claims, const calve_table *table) {
    while (claims && strcmp(claims->name, table->name) == 0) claims = claims->next;
    return claims ? claims->name : NULL;
}

calve_status calve_neighbours_twin(const char **out, calve_neighbours *neighbours, const calve_table *table,
                                   calve_error *err) {
    const char *uuid = table->view.metadata->uuid;
    CALVE_TRY(load(neighbours, table, err));
    *out = uuid ? other_claimant(calve_map_get(&neighbours->by_uuid, calve_bytes_of(uuid)), table) : NULL;
    return CALVE_OK;
}

calve_status calve_neighbours_owner(const char **out, calve_neighbours *neighbours, const calve_table *table,
                                    const char *path, calve_error *err) {
    calve_arena arena = {0};
    const char *normal;
    calve_status st;
    *out = NULL;
    CALVE_CHECK(load(neighbours, table, err));
    CALVE_CHECK(calve_path_normal(&normal, &arena, path, err));
    for (const char *slash = strchr(normal, '/'); slash && !*out; slash = strchr(slash + 1, '/')) {
        calve_bytes folder = {(const uint8_t *)normal, (size_t)(slash - normal)};
        *out = other_claimant(calve_map_get(&neighbours->by_location, folder), table);
    }
done:
    calve_arena_free(&arena);
    return st;
}
