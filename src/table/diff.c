/* diff.c: see diff.h. A manifest is shared only if it also passes on the same numbers to its entries. */
#include "table/diff.h"

#include "base/hash.h"

typedef CALVE_VEC(const calve_manifest *) manifests;

/* The map's keys are paths. The vectors of one Puffin file are told apart by their offsets. */
static calve_bytes identity(uint8_t room[static 1100], const calve_entry *entry) {
    calve_bytes path = calve_bytes_of(entry->path);
    if (!calve_entry_is_vector(entry)) return path;
    size_t tail = CALVE_MIN(path.size, 1024);
    uint64_t suffix[] = {0, calve_hash_bytes(path), (uint64_t)entry->content_offset,
                         (uint64_t)entry->content_size};
    memcpy(room, path.data + path.size - tail, tail);
    memcpy(room + tail, suffix, sizeof suffix);
    return (calve_bytes){room, tail + sizeof suffix};
}

calve_status calve_entry_map_put(calve_map *map, const calve_entry *entry, const void *value,
                                 calve_error *err) {
    uint8_t room[1100];
    return calve_map_put(map, identity(room, entry), value, err);
}

void *calve_entry_map_get(const calve_map *map, const calve_entry *entry) {
    uint8_t room[1100];
    return calve_map_get(map, identity(room, entry));
}

static calve_status live_only_in(calve_entries *out, const calve_view *view, calve_manifest_list list,
                                 calve_manifest_list other, calve_error *err) {
    calve_map others = {0};
    manifests own = {0};
    calve_status st;
    for (size_t i = 0; i < other.count; i++)
        CALVE_CHECK(calve_map_put(&others, calve_bytes_of(other.items[i].path), &other.items[i], err));
    for (size_t i = 0; i < list.count; i++) {
        const calve_manifest *manifest = &list.items[i];
        calve_map_entry *found = calve_map_find(&others, calve_bytes_of(manifest->path));
        const calve_manifest *twin = found ? found->value : NULL;
        if (found) found->value = NULL; /* a manifest listed twice is shared only once */
        /* The first commit after an upgrade to v3 gives row ids to manifests that it otherwise leaves alone.
         */
        if (twin && twin->sequence == manifest->sequence && twin->spec_id == manifest->spec_id &&
            (twin->first_row_id == manifest->first_row_id || twin->first_row_id == CALVE_UNASSIGNED ||
             manifest->first_row_id == CALVE_UNASSIGNED))
            continue;
        CALVE_CHECK(CALVE_VEC_PUSH(&own, manifest, err));
    }
    st = calve_view_live(out, view, own.items, own.count, err);
done:
    calve_map_free(&others);
    CALVE_VEC_FREE(&own);
    return st;
}

calve_status calve_diff_snapshots(calve_diff *out, const calve_view *view, const calve_snapshot *before,
                                  const calve_snapshot *after, calve_error *err) {
    *out = (calve_diff){0};
    calve_manifest_list old_list, new_list;
    calve_entries old_files = {0}, new_files = {0};
    calve_map unmatched = {0};
    calve_status st;
    CALVE_CHECK(calve_view_manifests(&old_list, view, before, err));
    CALVE_CHECK(calve_view_manifests(&new_list, view, after, err));
    CALVE_CHECK(live_only_in(&old_files, view, old_list, new_list, err));
    CALVE_CHECK(live_only_in(&new_files, view, new_list, old_list, err));
    for (size_t i = 0; i < old_files.count; i++)
        CALVE_CHECK(calve_entry_map_put(&unmatched, old_files.items[i], &old_files.items[i], err));
    for (size_t i = 0; i < new_files.count; i++) {
        const calve_entry *entry = new_files.items[i], **old = calve_entry_map_get(&unmatched, entry);
        if (!old || !*old) {
            CALVE_CHECK(CALVE_VEC_PUSH(&out->added, entry, err));
            continue;
        }
        CALVE_CHECK(CALVE_VEC_PUSH(&out->kept_before, *old, err));
        CALVE_CHECK(CALVE_VEC_PUSH(&out->kept_after, entry, err));
        *old = NULL;
    }
    for (size_t i = 0; i < old_files.count; i++)
        if (old_files.items[i]) CALVE_CHECK(CALVE_VEC_PUSH(&out->removed, old_files.items[i], err));
done:
    CALVE_VEC_FREE(&old_files);
    CALVE_VEC_FREE(&new_files);
    calve_map_free(&unmatched);
    if (st != CALVE_OK) calve_diff_free(out);
    return st;
}

void calve_diff_free(calve_diff *diff) {
    CALVE_VEC_FREE(&diff->added);
    CALVE_VEC_FREE(&diff->removed);
    CALVE_VEC_FREE(&diff->kept_before);
    CALVE_VEC_FREE(&diff->kept_after);
}
