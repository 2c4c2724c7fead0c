/* metadata_rules.c: see metadata_rules.h. The rules are those of the spec's "Sequence Numbers", "Scan
 * Planning", "Deletion Vectors" and "Row Lineage". */
#include "verify/metadata_rules.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct {
    const calve_view *view;
    const calve_snapshot *snapshot;
    calve_breach_fn breach;
    void *context;
} inspection;

/* The message is the path, then what is wrong with it. */
CALVE_PRINTF(5, 6)
static calve_status broken(const inspection *in, const char *rule, const char *path, calve_error *err,
                           const char *format, ...) {
    char fault[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    char *message = calve_format("%s %s", path, fault);
    CALVE_TRY(calve_allocated(message, err));
    calve_status st = in->breach(in->context, rule, path, message, err);
    calve_free(message);
    return st;
}

static const char *list_path(const inspection *in) {
    return in->snapshot->manifest_list ? in->snapshot->manifest_list : in->view->metadata->location;
}

/* Snapshots from before an upgrade to v2 all have the sequence number 0. */
static calve_status check_numbers(const inspection *in, calve_error *err) {
    const calve_metadata *metadata = in->view->metadata;
    const calve_snapshot *own = in->snapshot, *parent = calve_metadata_snapshot(metadata, own->parent_id);
    if (parent && own->sequence <= parent->sequence && parent->sequence > 0)
        CALVE_TRY(broken(in, "snapshot-sequence", list_path(in), err,
                         "has the sequence number %" PRId64 ", though its parent has %" PRId64, own->sequence,
                         parent->sequence));
    if (own->first_row_id < 0) return CALVE_OK;
    if (parent && parent->first_row_id >= 0 && own->first_row_id - parent->first_row_id < parent->added_rows)
        CALVE_TRY(broken(in, "row-id-range", list_path(in), err,
                         "assigns row ids from %" PRId64 ", which its parent had used", own->first_row_id));
    if (own->added_rows > 0 && own->added_rows > metadata->next_row_id - own->first_row_id)
        CALVE_TRY(broken(in, "row-id-range", list_path(in), err,
                         "assigns row ids beyond the table's next-row-id of %" PRId64,
                         metadata->next_row_id));
    return CALVE_OK;
}

/* An overstated minimum makes other engines drop deletes that are still needed. */
static calve_status check_manifest(const inspection *in, const calve_manifest *manifest, calve_error *err) {
    calve_entry_list entries;
    CALVE_TRY(calve_view_entries(&entries, in->view, manifest, err));
    int64_t lowest = INT64_MAX;
    for (const calve_entry *entry = entries.items; entry && entry < entries.items + entries.count; entry++) {
        if (entry->status == CALVE_DELETED) continue;
        lowest = CALVE_MIN(lowest, entry->sequence);
        if (entry->sequence > in->snapshot->sequence)
            CALVE_TRY(broken(in, "entry-sequence", entry->path, err,
                             "has the sequence number %" PRId64 ", above its snapshot's %" PRId64,
                             entry->sequence, in->snapshot->sequence));
    }
    if (manifest->min_sequence <= lowest) return CALVE_OK;
    return broken(in, "manifest-min-sequence", manifest->path, err,
                  "is listed with the lowest sequence number %" PRId64 ", but has a file with %" PRId64,
                  manifest->min_sequence, lowest);
}

static calve_status check_manifests(const inspection *in, bool only_new, calve_error *err) {
    calve_manifest_list list;
    CALVE_TRY(calve_view_manifests(&list, in->view, in->snapshot, err));
    for (size_t i = 0; i < list.count; i++)
        if (!only_new || list.items[i].added_snapshot_id == in->snapshot->id)
            CALVE_TRY(check_manifest(in, &list.items[i], err));
    return CALVE_OK;
}

static calve_status check_delete(const inspection *in, const calve_entry *delete, const calve_map *files,
                                 calve_map *with_vector, calve_error *err) {
    calve_bytes path = calve_entry_target(delete);
    const calve_entry *target = path.data ? calve_map_get(files, path) : NULL;
    if (!target) return CALVE_OK;
    if (!calve_bytes_equal(delete->partition_key, target->partition_key))
        CALVE_TRY(broken(in, "delete-partition", delete->path, err,
                         "is not in the partition of the data file that it names, so it deletes nothing"));
    if (!calve_entry_is_vector(delete)) return CALVE_OK;
    if (delete->sequence < target->sequence)
        CALVE_TRY(broken(in, "vector-sequence", target->path, err, "is newer than its deletion vector"));
    if (calve_map_get(with_vector, path))
        CALVE_TRY(broken(in, "duplicate-vector", target->path, err, "has two deletion vectors"));
    return calve_map_put(with_vector, path, delete, err);
}

static int by_first_row_id(const void *left, const void *right) {
    const calve_entry *a = *(const calve_entry *const *)left, *b = *(const calve_entry *const *)right;
    return (a->first_row_id > b->first_row_id) - (a->first_row_id < b->first_row_id);
}

static calve_status check_row_ids(const inspection *in, calve_entries *data, calve_error *err) {
    CALVE_VEC_SORT(data, by_first_row_id);
    const calve_entry *previous = NULL;
    for (size_t i = 0; i < data->count; i++) {
        const calve_entry *file = data->items[i];
        if (file->first_row_id < 0 || file->record_count <= 0) continue;
        if (previous && file->first_row_id - previous->first_row_id < previous->record_count)
            CALVE_TRY(broken(in, "row-id-overlap", file->path, err,
                             "has row ids from %" PRId64 ", which another file has too", file->first_row_id));
        previous = file;
    }
    return CALVE_OK;
}

/* The rules that relate files to each other. */
static calve_status check_together(const inspection *in, const calve_entries *files, calve_error *err) {
    calve_map data_by_path = {0}, with_vector = {0};
    calve_entries data = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < files->count; i++) {
        const calve_entry *file = files->items[i];
        if (file->content != CALVE_DATA) continue;
        if (calve_map_get(&data_by_path, calve_bytes_of(file->path))) {
            CALVE_CHECK(broken(in, "duplicate-file", file->path, err, "is live twice in one snapshot"));
            continue;
        }
        CALVE_CHECK(calve_map_put(&data_by_path, calve_bytes_of(file->path), file, err));
        CALVE_CHECK(CALVE_VEC_PUSH(&data, file, err));
    }
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i]->content == CALVE_POSITION_DELETES)
            CALVE_CHECK(check_delete(in, files->items[i], &data_by_path, &with_vector, err));
    st = check_row_ids(in, &data, err);
done:
    calve_map_free(&data_by_path);
    calve_map_free(&with_vector);
    CALVE_VEC_FREE(&data);
    return st;
}

calve_status calve_check_snapshot_rules(const calve_view *view, const calve_snapshot *snapshot,
                                        calve_breach_fn breach, void *context, calve_error *err) {
    if (!snapshot) return CALVE_OK;
    const inspection in = {view, snapshot, breach, context};
    calve_entries files = {0};
    calve_status st;
    CALVE_CHECK(calve_view_files(&files, &files, view, snapshot, err));
    CALVE_CHECK(check_numbers(&in, err));
    CALVE_CHECK(check_manifests(&in, false, err));
    st = check_together(&in, &files, err);
done:
    CALVE_VEC_FREE(&files);
    return st;
}

static calve_status check_kept(const inspection *in, const calve_entry *before, const calve_entry *after,
                               calve_error *err) {
    const char *what = before->sequence != after->sequence                               ? "sequence number"
                       : !calve_bytes_equal(before->partition_key, after->partition_key) ? "partition"
                       : before->record_count != after->record_count                     ? "row count"
                       : before->first_row_id >= 0 && before->first_row_id != after->first_row_id
                           ? "first row id"
                           : NULL;
    return what ? broken(in, "entry-changed", after->path, err, "was kept, but its %s changed", what)
                : CALVE_OK;
}

calve_status calve_check_commit_rules(const calve_view *view, const calve_snapshot *snapshot,
                                      const calve_diff *diff, calve_breach_fn breach, void *context,
                                      calve_error *err) {
    const inspection in = {view, snapshot, breach, context};
    CALVE_TRY(check_numbers(&in, err));
    CALVE_TRY(check_manifests(&in, true, err));
    for (size_t i = 0; i < diff->kept_before.count; i++)
        CALVE_TRY(check_kept(&in, diff->kept_before.items[i], diff->kept_after.items[i], err));
    return check_together(&in, &diff->added, err);
}
