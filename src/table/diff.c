/* diff.c: see diff.h. A manifest is shared only if it also passes on the same numbers to its entries. */
#include "table/diff.h"

#include "base/hash.h"

typedef CALVE_VEC(const calve_manifest *) manifests;

enum { KEPT_PATH_BYTES = 1024, KEY_ROOM = 1100 };

/* A file's key is its path. The vectors of one Puffin file are told apart by their offsets, and the listings
 * of one file by what decides their reach. */
static calve_bytes identity(uint8_t room[static KEY_ROOM], const calve_entry *entry, bool of_listing) {
    calve_bytes path = calve_bytes_of(entry->path);
    if (!of_listing && !calve_entry_is_vector(entry)) return path;
    size_t tail = CALVE_MIN(path.size, (size_t)KEPT_PATH_BYTES);
    uint64_t suffix[] = {0,
                         calve_hash_bytes(path),
                         (uint64_t)entry->content_offset,
                         (uint64_t)entry->content_size,
                         of_listing ? (uint64_t)entry->sequence : 0,
                         of_listing ? calve_hash_bytes(entry->partition_key) : 0};
    memcpy(room, path.data + path.size - tail, tail);
    memcpy(room + tail, suffix, sizeof suffix);
    return (calve_bytes){room, tail + sizeof suffix};
}

calve_status calve_entry_map_put(calve_map *map, const calve_entry *entry, const void *value,
                                 calve_error *err) {
    uint8_t room[KEY_ROOM];
    return calve_map_put(map, identity(room, entry, false), value, err);
}

void *calve_entry_map_get(const calve_map *map, const calve_entry *entry) {
    uint8_t room[KEY_ROOM];
    return calve_map_get(map, identity(room, entry, false));
}

calve_status calve_listing_map_put(calve_map *map, const calve_entry *entry, const void *value,
                                   calve_error *err) {
    uint8_t room[KEY_ROOM];
    return calve_map_put(map, identity(room, entry, true), value, err);
}

void *calve_listing_map_get(const calve_map *map, const calve_entry *entry) {
    uint8_t room[KEY_ROOM];
    return calve_map_get(map, identity(room, entry, true));
}

/* A commit that is repeated may list one manifest again, under a later sequence number. */
static calve_status name_listing(calve_buf *key, const calve_manifest *manifest, calve_error *err) {
    const int64_t numbers[] = {manifest->sequence, manifest->spec_id};
    calve_buf_clear(key);
    CALVE_TRY(calve_buf_append(key, numbers, sizeof numbers, err));
    return calve_buf_append_text(key, manifest->path, err);
}

static calve_status live_only_in(calve_entries *out, const calve_view *view, calve_manifest_list list,
                                 calve_manifest_list other, calve_error *err) {
    calve_map others = {0};
    manifests own = {0};
    calve_buf key = {0};
    calve_status st;
    for (size_t i = 0; i < other.count; i++) {
        CALVE_CHECK(name_listing(&key, &other.items[i], err));
        CALVE_CHECK(calve_map_put(&others, calve_buf_view(&key), &other.items[i], err));
    }
    for (size_t i = 0; i < list.count; i++) {
        const calve_manifest *manifest = &list.items[i];
        CALVE_CHECK(name_listing(&key, manifest, err));
        calve_map_entry *found = calve_map_find(&others, calve_buf_view(&key));
        const calve_manifest *twin = found ? found->value : NULL;
        if (found) found->value = NULL; /* a manifest listed twice is shared only once */
        /* The first commit after an upgrade to v3 gives row ids to manifests that it otherwise leaves alone.
         */
        if (twin && (twin->first_row_id == manifest->first_row_id || twin->first_row_id == CALVE_UNASSIGNED ||
                     manifest->first_row_id == CALVE_UNASSIGNED))
            continue;
        CALVE_CHECK(CALVE_VEC_PUSH(&own, manifest, err));
    }
    st = calve_view_live(out, view, own.items, own.count, err);
done:
    calve_map_free(&others);
    CALVE_VEC_FREE(&own);
    calve_buf_free(&key);
    return st;
}

typedef struct candidate {
    const struct candidate *next;
    size_t index;
} candidate;

/* Moves each of `old` that has the key of one of `new` to that one's place in `partners`, one for one. */
static calve_status pair_up(const calve_entry **partners, calve_entries *old, const calve_entries *new,
                            bool by_listing, calve_error *err) {
    uint8_t room[KEY_ROOM];
    calve_map chains = {0};
    candidate *links = CALVE_NEW(candidate, old->count);
    calve_status st;
    CALVE_CHECK(calve_allocated(links, err));
    for (size_t i = 0; i < old->count; i++) {
        calve_map_entry *chain;
        if (!old->items[i]) continue;
        CALVE_CHECK(calve_map_add(&chain, &chains, identity(room, old->items[i], by_listing), err));
        links[i] = (candidate){chain->value, i};
        chain->value = &links[i];
    }
    for (size_t i = 0; i < new->count; i++) {
        calve_map_entry *chain =
            partners[i] ? NULL : calve_map_find(&chains, identity(room, new->items[i], by_listing));
        const candidate *first = chain ? chain->value : NULL;
        if (!first) continue;
        chain->value = (void *)first->next;
        partners[i] = old->items[first->index];
        old->items[first->index] = NULL;
    }
done:
    calve_map_free(&chains);
    calve_free(links);
    return st;
}

calve_status calve_diff_snapshots(calve_diff *out, const calve_view *view, const calve_snapshot *before,
                                  const calve_snapshot *after, calve_error *err) {
    *out = (calve_diff){0};
    calve_manifest_list old_list, new_list;
    calve_entries old_files = {0}, new_files = {0};
    const calve_entry **partners = NULL;
    calve_status st;
    CALVE_CHECK(calve_view_manifests(&old_list, view, before, err));
    CALVE_CHECK(calve_view_manifests(&new_list, view, after, err));
    CALVE_CHECK(live_only_in(&old_files, view, old_list, new_list, err));
    CALVE_CHECK(live_only_in(&new_files, view, new_list, old_list, err));
    CALVE_CHECK(calve_allocated(partners = CALVE_NEW(const calve_entry *, new_files.count), err));
    CALVE_CHECK(pair_up(partners, &old_files, &new_files, true, err));
    CALVE_CHECK(pair_up(partners, &old_files, &new_files, false, err));
    for (size_t i = 0; i < new_files.count; i++) {
        if (partners[i]) CALVE_CHECK(CALVE_VEC_PUSH(&out->kept_before, partners[i], err));
        calve_entries *list = partners[i] ? &out->kept_after : &out->added;
        CALVE_CHECK(CALVE_VEC_PUSH(list, new_files.items[i], err));
    }
    for (size_t i = 0; i < old_files.count; i++)
        if (old_files.items[i]) CALVE_CHECK(CALVE_VEC_PUSH(&out->removed, old_files.items[i], err));
done:
    CALVE_VEC_FREE(&old_files);
    CALVE_VEC_FREE(&new_files);
    calve_free(partners);
    if (st != CALVE_OK) calve_diff_free(out);
    return st;
}

void calve_diff_free(calve_diff *diff) {
    CALVE_VEC_FREE(&diff->added);
    CALVE_VEC_FREE(&diff->removed);
    CALVE_VEC_FREE(&diff->kept_before);
    CALVE_VEC_FREE(&diff->kept_after);
}
