/* manifests.c: a manifest is carried over unless it loses a file or is due to be merged. The entries of the
 * others join the change's new files, and are written out by spec and content.
 *
 * An entry that moves keeps the numbers that it inherited. Left to inherit again, it would turn younger and
 * escape its deletes. */
#include "commit/manifests.h"

#include "base/fault.h"
#include "commit/location.h"
#include "scan/delete_index.h"
#include "table/diff.h"

typedef struct {
    calve_manifest_set *set;
    const calve_view *view;
    const calve_change *change;
    int64_t snapshot_id, target_bytes;
    calve_manifest_list parent;
    bool *reopened;      /* for each of the parent's manifests */
    calve_map leaving;   /* the data files that go */
    calve_map dropped;   /* the listings of delete files that go */
    calve_entries loose; /* every entry to be written */
    calve_paths *written;
    calve_arena *path_arena;
} assembly;

static bool is_live(const calve_entry *entry) {
    return entry->status != CALVE_DELETED;
}
static bool has_no_live_file(const calve_manifest *m) {
    return m->files[CALVE_ADDED] == 0 && m->files[CALVE_EXISTING] == 0;
}

static bool is_leaving(const assembly *a, const calve_entry *entry) {
    return entry->content == CALVE_DATA ? calve_entry_map_get(&a->leaving, entry) != NULL
                                        : calve_listing_map_get(&a->dropped, entry) != NULL;
}

static calve_status find_leaving_in(size_t *found, assembly *a, size_t index, calve_error *err) {
    calve_entry_list entries;
    CALVE_TRY(calve_view_entries(&entries, a->view, &a->parent.items[index], err));
    for (size_t i = 0; i < entries.count; i++) {
        if (!is_live(&entries.items[i]) || !is_leaving(a, &entries.items[i])) continue;
        a->reopened[index] = true;
        ++*found;
    }
    return CALVE_OK;
}

/* The manifests within the change's scope are tried first, and nearly always hold them all. */
static calve_status find_leaving_data(assembly *a, calve_error *err) {
    for (size_t i = 0; i < a->change->touches.count; i++)
        if (a->change->touches.items[i]->removed)
            CALVE_TRY(calve_entry_map_put(&a->leaving, a->change->touches.items[i]->file, a, err));
    size_t wanted = a->leaving.entries.count, found = 0;
    for (int pass = 0; pass < 2 && found < wanted; pass++) {
        for (size_t i = 0; i < a->parent.count; i++) {
            const calve_manifest *manifest = &a->parent.items[i];
            bool likely = calve_manifest_outcomes(a->change->isolation.scope, a->view->metadata, manifest) &
                          CALVE_MAY_TRUE;
            if (!manifest->holds_deletes && likely == (pass == 0))
                CALVE_TRY(find_leaving_in(&found, a, i, err));
        }
    }
    return found == wanted
               ? CALVE_OK
               : calve_error_set(err, CALVE_CORRUPT,
                                 "%zu data files are to be removed, but the manifests list them %zu times",
                                 wanted, found);
}

/* The lowest data sequence numbers that the new snapshot will have, new files included. */
typedef struct {
    int64_t overall;
    calve_map by_partition, paths; /* only for a thorough look */
} ages;

static calve_status note_age(ages *out, const calve_entry *data, bool thorough, calve_error *err) {
    if (data->content != CALVE_DATA || data->sequence == CALVE_UNASSIGNED) return CALVE_OK;
    out->overall = CALVE_MIN(out->overall, data->sequence);
    if (!thorough) return CALVE_OK;
    calve_map_entry *oldest;
    CALVE_TRY(calve_map_add(&oldest, &out->by_partition, data->partition_key, err));
    if (!oldest->value || ((const calve_entry *)oldest->value)->sequence > data->sequence)
        oldest->value = (void *)data;
    return calve_map_put(&out->paths, calve_bytes_of(data->path), data, err);
}

static calve_status find_ages(ages *out, const assembly *a, bool thorough, calve_error *err) {
    for (size_t i = 0; i < a->change->added.count; i++)
        CALVE_TRY(note_age(out, a->change->added.items[i], thorough, err));
    for (size_t m = 0; m < a->parent.count; m++) {
        const calve_manifest *manifest = &a->parent.items[m];
        if (manifest->holds_deletes || has_no_live_file(manifest)) continue;
        if (!thorough && !a->reopened[m]) {
            out->overall = CALVE_MIN(out->overall, manifest->min_sequence);
            continue;
        }
        calve_entry_list entries;
        CALVE_TRY(calve_view_entries(&entries, a->view, manifest, err));
        for (size_t i = 0; i < entries.count; i++)
            if (is_live(&entries.items[i]) && !is_leaving(a, &entries.items[i]))
                CALVE_TRY(note_age(out, &entries.items[i], thorough, err));
    }
    return CALVE_OK;
}

static bool is_spent(const assembly *a, const ages *age, const calve_entry *delete) {
    if (calve_fault("commit-drop-live-delete")) return true;
    bool by_key = delete->content == CALVE_EQUALITY_DELETES;
    calve_bytes target = by_key ? (calve_bytes){0} : calve_entry_target(delete);
    if (target.data && calve_map_get(&a->leaving, target)) return true;
    if (delete->sequence < age->overall || (by_key && delete->sequence == age->overall)) return true;
    if (!a->change->drops_spent_deletes || calve_delete_is_global(a->view->metadata, delete)) return false;
    const calve_entry *oldest = target.data ? calve_map_get(&age->paths, target)
                                            : calve_map_get(&age->by_partition, delete->partition_key);
    return !oldest || delete->sequence < oldest->sequence || (by_key && delete->sequence == oldest->sequence);
}

static calve_status find_leaving_deletes(assembly *a, calve_error *err) {
    const calve_change *change = a->change;
    bool sweeps = a->leaving.entries.count || change->drops_spent_deletes;
    if (!sweeps && !change->removed_deletes.count) return CALVE_OK;
    ages age = {INT64_MAX};
    calve_status st = CALVE_OK;
    if (sweeps) CALVE_CHECK(find_ages(&age, a, change->drops_spent_deletes, err));
    for (size_t i = 0; i < change->removed_deletes.count; i++)
        CALVE_CHECK(calve_listing_map_put(&a->dropped, change->removed_deletes.items[i], a, err));
    for (size_t m = 0; m < a->parent.count; m++) {
        calve_entry_list entries;
        if (!a->parent.items[m].holds_deletes) continue;
        CALVE_CHECK(calve_view_entries(&entries, a->view, &a->parent.items[m], err));
        for (size_t i = 0; sweeps && i < entries.count; i++)
            if (is_live(&entries.items[i]) && is_spent(a, &age, &entries.items[i]))
                CALVE_CHECK(calve_listing_map_put(&a->dropped, &entries.items[i], a, err));
        CALVE_CHECK(find_leaving_in(&(size_t){0}, a, m, err));
    }
done:
    calve_map_free(&age.by_partition);
    calve_map_free(&age.paths);
    return st;
}

/* The first commit after an upgrade to v3 numbers the rows of the files that stay, by their counts. */
static calve_status check_counts(const assembly *a, calve_error *err) {
    for (size_t m = 0; a->view->metadata->format_version >= 3 && m < a->parent.count; m++) {
        const calve_manifest *manifest = &a->parent.items[m];
        calve_entry_list entries;
        if (manifest->holds_deletes || manifest->first_row_id != CALVE_UNASSIGNED) continue;
        CALVE_TRY(calve_view_entries(&entries, a->view, manifest, err));
        for (const calve_entry *entry = entries.items; entry && entry < entries.items + entries.count;
             entry++)
            if (entry->record_count < 0 && is_live(entry) && !is_leaving(a, entry))
                return calve_error_set(
                    err, CALVE_UNSUPPORTED,
                    "%s has no record count, so its rows cannot be given the ids of format "
                    "version 3: `calve compact --rewrite-all` replaces it",
                    entry->path);
    }
    return CALVE_OK;
}

static calve_status choose_merges(assembly *a, calve_error *err) {
    const calve_props *properties = &a->view->metadata->properties;
    bool enabled;
    int64_t min_count;
    CALVE_TRY(calve_props_bool(&enabled, properties, "commit.manifest-merge.enabled", true, err));
    CALVE_TRY(calve_props_int(&min_count, properties, "commit.manifest.min-count-to-merge", 100, err));
    CALVE_TRY(
        calve_props_int(&a->target_bytes, properties, "commit.manifest.target-size-bytes", 8 << 20, err));
    for (size_t i = 0; a->change->rewrites_manifests && i < a->parent.count; i++) a->reopened[i] = true;
    for (size_t s = 0; enabled && s < 2 * a->view->metadata->spec_count; s++) {
        int64_t small = 1; /* the one that this commit adds */
        for (int pass = 0; pass < 2 && (pass == 0 || small >= CALVE_MAX(min_count, 3)); pass++) {
            for (size_t i = 0; i < a->parent.count; i++) {
                const calve_manifest *m = &a->parent.items[i];
                if (m->spec_id != a->view->metadata->specs[s / 2].id || m->holds_deletes != (s % 2) ||
                    m->length > a->target_bytes / 4)
                    continue;
                if (pass == 0)
                    small++;
                else
                    a->reopened[i] = true;
            }
        }
    }
    return CALVE_OK;
}

static calve_status loosen(assembly *a, const calve_entry *entry, calve_entry_status status,
                           calve_error *err) {
    calve_entry *copy = calve_arena_copy(&a->set->arena, entry, sizeof *copy);
    CALVE_TRY(calve_allocated(copy, err));
    copy->status = status;
    if (status != CALVE_EXISTING) copy->snapshot_id = a->snapshot_id;
    if (status == CALVE_DELETED) CALVE_TRY(CALVE_VEC_PUSH(&a->set->removed, entry, err));
    return CALVE_VEC_PUSH(&a->loose, copy, err);
}

static calve_status sort_out(assembly *a, calve_error *err) {
    for (size_t m = 0; m < a->parent.count; m++) {
        const calve_manifest *manifest = &a->parent.items[m];
        calve_entry_list entries = {0};
        if (a->reopened[m])
            CALVE_TRY(calve_view_entries(&entries, a->view, manifest, err));
        else if (!has_no_live_file(manifest))
            CALVE_TRY(CALVE_VEC_PUSH(&a->set->manifests, *manifest, err));
        for (size_t i = 0; i < entries.count; i++) {
            const calve_entry *entry = &entries.items[i];
            if (is_live(entry))
                CALVE_TRY(loosen(a, entry, is_leaving(a, entry) ? CALVE_DELETED : CALVE_EXISTING, err));
        }
    }
    for (size_t i = 0; i < a->change->added.count; i++)
        CALVE_TRY(loosen(a, a->change->added.items[i], CALVE_ADDED, err));
    return CALVE_OK;
}

static int compare_groups(const calve_entry *a, const calve_entry *b) {
    int content = (a->content != CALVE_DATA) - (b->content != CALVE_DATA);
    return content ? content : (a->spec_id > b->spec_id) - (a->spec_id < b->spec_id);
}

typedef struct {
    const calve_entry *entry;
    size_t rank;
} ranked;

/* By partition within a group, so that each manifest's summary is narrow, and otherwise as they came. */
static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    int order = compare_groups(a->entry, b->entry);
    const calve_type *tuple = a->entry->partition_type;
    for (size_t i = 0; !order && tuple && i < tuple->field_count; i++)
        if (tuple->fields[i].type->kind == b->entry->partition_type->fields[i].type->kind)
            order =
                calve_value_compare(tuple->fields[i].type, &a->entry->partition[i], &b->entry->partition[i]);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static calve_status order_loose(assembly *a, calve_error *err) {
    ranked *items = CALVE_NEW(ranked, a->loose.count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < a->loose.count; i++) items[i] = (ranked){a->loose.items[i], i};
    qsort(items, a->loose.count, sizeof *items, compare_ranked);
    for (size_t i = 0; i < a->loose.count; i++) a->loose.items[i] = items[i].entry;
    calve_free(items);
    return CALVE_OK;
}

/* Java writes and expects a length before a fixed partition value, against the Avro spec
 * (apache/iceberg#17501). No manifest suits both it and other readers, so Calve does not write the first such
 * one of a table. */
static calve_status check_java_reads(const assembly *a, const calve_entry *entry, calve_error *err) {
    for (size_t i = 0; i < a->parent.count; i++)
        if (a->parent.items[i].spec_id == entry->spec_id) return CALVE_OK;
    for (size_t i = 0; entry->partition_type && i < entry->partition_type->field_count; i++)
        if (entry->partition_type->fields[i].type->kind == CALVE_FIXED)
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "partition field %s has a fixed type, whose manifests Java Iceberg "
                                   "misreads: partition by a bucket of it, or make it binary",
                                   entry->partition_type->fields[i].name);
    return CALVE_OK;
}

static calve_status write_loose(assembly *a, calve_error *err) {
    enum { ENTRY_BYTES = 50, METRICS_BYTES = 12 }; /* about, once compressed */
    const calve_entry **entries = a->loose.items;
    for (size_t first = 0, end = 0; first < a->loose.count; first = end) {
        int64_t bytes = 0;
        do bytes += ENTRY_BYTES + METRICS_BYTES * (int64_t)entries[end++]->metrics_count;
        while (end < a->loose.count && bytes < a->target_bytes &&
               compare_groups(entries[first], entries[end]) == 0);
        const char *path;
        calve_manifest manifest;
        CALVE_TRY(check_java_reads(a, entries[first], err));
        CALVE_TRY(calve_new_manifest_path(&path, a->path_arena, a->view, "", "-m0", err));
        CALVE_TRY(CALVE_VEC_PUSH(a->written, path, err));
        CALVE_TRY(calve_manifest_write(&manifest, &a->set->arena, a->view->io, path, a->view->metadata,
                                       a->snapshot_id, entries + first, end - first, err));
        CALVE_TRY(CALVE_VEC_PUSH(&a->set->manifests, manifest, err));
    }
    return CALVE_OK;
}

calve_status calve_manifests_apply(calve_manifest_set *out, const calve_view *view,
                                   const calve_change *change, const calve_snapshot *parent,
                                   int64_t snapshot_id, calve_paths *written, calve_arena *path_arena,
                                   calve_error *err) {
    *out = (calve_manifest_set){0};
    assembly a = {out, view, change, snapshot_id, .written = written, .path_arena = path_arena};
    calve_status st;
    CALVE_CHECK(calve_view_manifests(&a.parent, view, parent, err));
    CALVE_CHECK(calve_allocated(a.reopened = CALVE_ARENA_NEW(&out->arena, bool, a.parent.count), err));
    CALVE_CHECK(find_leaving_data(&a, err));
    CALVE_CHECK(check_counts(&a, err));
    CALVE_CHECK(find_leaving_deletes(&a, err));
    CALVE_CHECK(choose_merges(&a, err));
    CALVE_CHECK(sort_out(&a, err));
    CALVE_CHECK(order_loose(&a, err));
    st = write_loose(&a, err);
done:
    calve_map_free(&a.leaving);
    calve_map_free(&a.dropped);
    CALVE_VEC_FREE(&a.loose);
    return st;
}

void calve_manifest_set_free(calve_manifest_set *set) {
    CALVE_VEC_FREE(&set->manifests);
    CALVE_VEC_FREE(&set->removed);
    calve_arena_free(&set->arena);
}
