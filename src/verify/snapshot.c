/* snapshot.c: reads back the manifests of a staged snapshot.
 *
 * The rows were verified against the change's lists of files. This confirms that the manifests say the same,
 * that no other file changed its age or its partition, and that any further delete that was dropped can apply
 * to nothing. */
#include "table/diff.h"
#include "verify/reach.h"
#include "verify/verify.h"

static calve_status refuse(const calve_entry *entry, const char *fault, calve_error *err) {
    return calve_error_set(err, CALVE_VERIFY_FAILED, "the new manifests %s %s", fault, entry->path);
}

static bool same_bytes(calve_bytes a, calve_bytes b) {
    return !a.data == !b.data && calve_bytes_equal(a, b);
}

/* In all that decides which rows a file has and who reads them. */
static bool same_file(const calve_entry *a, const calve_entry *b) {
    if (a->content != b->content || a->format != b->format || a->record_count != b->record_count ||
        a->file_size != b->file_size || !calve_bytes_equal(a->partition_key, b->partition_key) ||
        !same_bytes(calve_entry_target(a), calve_entry_target(b)) ||
        a->equality_id_count != b->equality_id_count)
        return false;
    for (size_t i = 0; i < a->equality_id_count; i++)
        if (a->equality_ids[i] != b->equality_ids[i]) return false;
    for (size_t i = 0; i < b->metrics_count; i++) {
        const calve_metrics *y = &b->metrics[i], *x = calve_entry_metrics(a, y->field_id);
        if (!x || x->values != y->values || x->nulls != y->nulls || x->nans != y->nans ||
            !same_bytes(x->lower, y->lower) || !same_bytes(x->upper, y->upper))
            return false;
    }
    return true;
}

static calve_status check_kept(const calve_diff *diff, calve_error *err) {
    for (size_t i = 0; i < diff->kept_before.count; i++) {
        const calve_entry *before = diff->kept_before.items[i], *after = diff->kept_after.items[i];
        bool same_ids =
            before->first_row_id == CALVE_UNASSIGNED || before->first_row_id == after->first_row_id;
        if (!same_file(before, after) || before->sequence != after->sequence || !same_ids)
            return refuse(after, "alter the entry of", err);
    }
    return CALVE_OK;
}

static calve_status check_added(const calve_change *change, const calve_diff *diff,
                                const calve_snapshot *staged, calve_error *err) {
    calve_map listed = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < diff->added.count; i++)
        CALVE_CHECK(calve_entry_map_put(&listed, diff->added.items[i], diff->added.items[i], err));
    for (size_t i = 0; i < change->added.count; i++) {
        const calve_entry *meant = change->added.items[i], *found = calve_entry_map_get(&listed, meant);
        if (!found)
            CALVE_CHECK(refuse(meant, "leave out", err));
        else if (!same_file(meant, found) ||
                 found->sequence !=
                     (meant->sequence == CALVE_UNASSIGNED ? staged->sequence : meant->sequence))
            CALVE_CHECK(refuse(meant, "misdescribe", err));
    }
    if (diff->added.count != change->added.count)
        st = calve_error_set(err, CALVE_VERIFY_FAILED,
                             "the new manifests add files that are no part of the change");
done:
    calve_map_free(&listed);
    return st;
}

static calve_status check_spent(const calve_entries *dropped, const calve_view *view,
                                const calve_snapshot *staged, calve_error *err) {
    if (!dropped->count) return CALVE_OK;
    int64_t newest = -1;
    for (size_t i = 0; i < dropped->count; i++) newest = CALVE_MAX(newest, dropped->items[i]->sequence);
    calve_manifest_list manifests;
    calve_delete_scopes scopes;
    calve_status st;
    CALVE_CHECK(calve_delete_scopes_init(&scopes, view->metadata, dropped, err));
    CALVE_CHECK(calve_view_manifests(&manifests, view, staged, err));
    for (size_t m = 0; m < manifests.count; m++) {
        calve_entry_list entries;
        if (manifests.items[m].holds_deletes || manifests.items[m].min_sequence > newest) continue;
        CALVE_CHECK(calve_view_entries(&entries, view, &manifests.items[m], err));
        for (size_t i = 0; i < entries.count; i++) {
            if (entries.items[i].status == CALVE_DELETED) continue;
            const calve_entry *needed = calve_any_delete_reaching(&scopes, &entries.items[i]);
            if (needed) CALVE_CHECK(refuse(needed, "drop a delete that still applies,", err));
        }
    }
done:
    calve_delete_scopes_free(&scopes);
    return st;
}

static calve_status check_removed(const calve_change *change, const calve_diff *diff, const calve_view *view,
                                  const calve_snapshot *staged, calve_error *err) {
    calve_map meant = {0}, meant_deletes = {0}, found_deletes = {0};
    calve_entries dropped = {0};
    calve_status st;
    for (size_t i = 0; i < change->touches.count; i++)
        if (change->touches.items[i]->removed)
            CALVE_CHECK(calve_entry_map_put(&meant, change->touches.items[i]->file, change, err));
    for (size_t i = 0; i < change->removed_deletes.count; i++)
        CALVE_CHECK(calve_listing_map_put(&meant_deletes, change->removed_deletes.items[i], change, err));
    size_t found = 0;
    for (size_t i = 0; i < diff->removed.count; i++) {
        const calve_entry *entry = diff->removed.items[i];
        if (calve_entry_map_get(&meant, entry))
            found++;
        else if (calve_listing_map_get(&meant_deletes, entry))
            CALVE_CHECK(calve_listing_map_put(&found_deletes, entry, entry, err));
        else if (entry->content == CALVE_DATA)
            CALVE_CHECK(refuse(entry, "lose", err));
        else if (!calve_map_get(&meant, calve_entry_target(entry)))
            CALVE_CHECK(CALVE_VEC_PUSH(&dropped, entry, err));
    }
    if (found != meant.entries.count || found_deletes.entries.count != meant_deletes.entries.count)
        CALVE_CHECK(calve_error_set(err, CALVE_VERIFY_FAILED,
                                    "the new manifests keep a file that the change removes"));
    st = check_spent(&dropped, view, staged, err);
done:
    calve_map_free(&meant);
    calve_map_free(&meant_deletes);
    calve_map_free(&found_deletes);
    CALVE_VEC_FREE(&dropped);
    return st;
}

calve_status calve_verify_snapshot(const calve_change *change, const calve_view *view,
                                   const calve_snapshot *staged, calve_error *err) {
    calve_diff diff;
    CALVE_TRY(calve_diff_snapshots(&diff, view, calve_metadata_snapshot(view->metadata, staged->parent_id),
                                   staged, err));
    calve_status st = check_kept(&diff, err);
    if (st == CALVE_OK) st = check_added(change, &diff, staged, err);
    if (st == CALVE_OK) st = check_removed(change, &diff, view, staged, err);
    calve_diff_free(&diff);
    return st;
}
