/* validate.c: compares the files of the snapshot that was read with those of the head.
 *
 * Labels such as "append" are not trusted, and the statement's filter is never held against a delete file: a
 * rewrite copies the rows that do not match, so any new delete that applies to its source must stop it. */
#include "commit/validate.h"

#include <strings.h>

#include "scan/delete_index.h"
#include "table/diff.h"

static calve_status conflict(calve_error *err, const char *what, const char *path) {
    return calve_error_set(err, CALVE_CONFLICT, "a concurrent commit %s%s", what, path);
}

static bool has_scoped_keys(const calve_change *change) {
    for (size_t i = 0; i < change->added.count; i++) {
        const calve_entry *entry = change->added.items[i];
        if (entry->content == CALVE_EQUALITY_DELETES && !calve_delete_is_global(change->view.metadata, entry))
            return true;
    }
    return false;
}

/* It read nothing, so it means the same on any table: an append, or an upsert by key. */
static bool is_blind(const calve_change *change) {
    return !change->touches.count && !change->removed_deletes.count && !change->isolation.against_new_rows &&
           !change->isolation.against_deletes && !has_scoped_keys(change);
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static calve_status check_schema(const calve_metadata *then, const calve_metadata *now, calve_error *err) {
    if (now == then) return CALVE_OK;
    json_t *was = NULL, *is = NULL;
    calve_status st;
    CALVE_CHECK(calve_schema_version_to_json(&was, then->schema, err));
    CALVE_CHECK(calve_schema_version_to_json(&is, now->schema, err));
    if (!json_equal(was, is)) st = conflict(err, "changed the schema", "");
done:
    json_decref(was);
    json_decref(is);
    return st;
}

static bool same_spec(const calve_spec *was, const calve_spec *is) {
    if (!is || is->field_count != was->field_count) return false;
    for (size_t i = 0; i < was->field_count; i++)
        if (is->fields[i].source_id != was->fields[i].source_id ||
            strcasecmp(is->fields[i].transform_text, was->fields[i].transform_text) != 0)
            return false;
    return true;
}

static bool same_order(const calve_sort_order *was, const calve_sort_order *is) {
    if (!was || !was->field_count) return true;
    if (!is || is->field_count != was->field_count) return false;
    for (size_t i = 0; i < was->field_count; i++) {
        const calve_sort_field *a = &was->fields[i], *b = &is->fields[i];
        if (a->source_id != b->source_id || a->descending != b->descending ||
            a->nulls_last != b->nulls_last || a->transform.kind != b->transform.kind ||
            a->transform.parameter != b->transform.parameter)
            return false;
    }
    return true;
}

/* Equal ids prove nothing: a rival may have taken one that an earlier step of this transaction gave out. */
static calve_status check_layout(const calve_change *change, const calve_metadata *now, calve_error *err) {
    const calve_metadata *then = change->view.metadata;
    CALVE_TRY(check_schema(then, now, err));
    for (size_t i = 0; i < change->added.count; i++) {
        int32_t spec = change->added.items[i]->spec_id, order = change->added.items[i]->sort_order_id;
        if (!same_spec(calve_metadata_spec(then, spec), calve_metadata_spec(now, spec)))
            return conflict(err, "changed the partitioning", "");
        if (!same_order(calve_metadata_sort_order(then, order), calve_metadata_sort_order(now, order)))
            return conflict(err, "changed the sort order", "");
    }
    return CALVE_OK;
}

static calve_status check_table(const calve_change *change, const calve_metadata *now, calve_error *err) {
    const calve_metadata *then = change->view.metadata;
    const calve_ref *ref = calve_metadata_ref(now, change->branch);
    if (now->format_version != then->format_version) return conflict(err, "upgraded the table", "");
    CALVE_TRY(check_layout(change, now, err));
    if (ref ? ref->is_tag : calve_metadata_ref(then, change->branch) && strcmp(change->branch, "main") != 0)
        return conflict(err, "dropped the branch ", change->branch);
    if (now->spec->id != then->spec->id && has_scoped_keys(change))
        return conflict(err, "changed the partitioning", "");
    for (size_t i = 0; i < change->properties.count; i++) {
        const char *key = change->properties.items[i].key;
        if (!same_text(calve_props_get(&then->properties, key, NULL),
                       calve_props_get(&now->properties, key, NULL)))
            return conflict(err, "set the property ", key);
    }
    return CALVE_OK;
}

/* Rows that keep their sequence number stay within reach of a newer equality delete, provided that they keep
 * its partition too. The schema is unchanged, so they keep its key columns unless those were dropped. */
static bool keeps_applying(const calve_change *change, bool keeps_sequence, const calve_entry *delete,
                           const calve_entry *data) {
    const calve_metadata *metadata = change->view.metadata;
    if (!keeps_sequence || delete->content != CALVE_EQUALITY_DELETES) return false;
    for (size_t i = 0; i < delete->equality_id_count; i++)
        if (!calve_schema_find(metadata->schema->type, delete->equality_ids[i], NULL)) return false;
    return calve_delete_is_global(metadata, delete) || data->spec_id == metadata->spec->id;
}

static bool all_keep_sequence(const calve_change *change) {
    for (size_t i = 0; i < change->added.count; i++)
        if (change->added.items[i]->content == CALVE_DATA &&
            change->added.items[i]->sequence == CALVE_UNASSIGNED)
            return false;
    return change->keeps_rows;
}

static bool is_harmless(const calve_change *change, bool keeps_sequence, const calve_touch *touch,
                        const calve_entry *delete) {
    if (change->isolation.against_deletes) return false;
    if (touch->removed) return touch->emptied || keeps_applying(change, keeps_sequence, delete, touch->file);
    /* Deleting a row twice does no harm, but a vector supersedes every other position delete of its file. */
    return delete->content == CALVE_EQUALITY_DELETES || change->view.metadata->format_version < 3;
}

static calve_status collect_deletes(calve_entries *out, const calve_entries *from, calve_error *err) {
    for (size_t i = 0; i < from->count; i++)
        if (from->items[i]->content != CALVE_DATA) CALVE_TRY(CALVE_VEC_PUSH(out, from->items[i], err));
    return CALVE_OK;
}

/* No delete that came, or went as after a rollback, changes the live rows of a file that the change builds
 * on. */
static calve_status check_touched_files(const calve_change *change, const calve_view *view,
                                        const calve_entries *from, bool came, calve_error *err) {
    calve_entries deletes = {0}, applicable = {0};
    calve_delete_index index = {0};
    bool keeps_sequence = all_keep_sequence(change);
    calve_status st;
    CALVE_CHECK(collect_deletes(&deletes, from, err));
    CALVE_CHECK(calve_delete_index_build(&index, view, &deletes, err));
    for (size_t i = 0; deletes.count && i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        CALVE_CHECK(calve_deletes_for(&applicable, &index, touch->file, err));
        for (size_t k = 0; k < applicable.count; k++)
            if (!came || !is_harmless(change, keeps_sequence, touch, applicable.items[k]))
                CALVE_CHECK(
                    conflict(err, came ? "deleted rows of " : "changed the deletes of ", touch->file->path));
    }
    const calve_entries *consulted = &change->isolation.consulted;
    for (size_t i = 0; deletes.count && i < consulted->count; i++) {
        CALVE_CHECK(calve_deletes_for(&applicable, &index, consulted->items[i], err));
        if (applicable.count)
            CALVE_CHECK(conflict(err, "changed the deletes of ", consulted->items[i]->path));
    }
done:
    calve_delete_index_free(&index);
    CALVE_VEC_FREE(&deletes);
    CALVE_VEC_FREE(&applicable);
    return st;
}

static calve_status check_still_there(const calve_change *change, const calve_diff *diff, calve_error *err) {
    calve_map gone = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < diff->removed.count; i++)
        CALVE_CHECK(calve_entry_map_put(&gone, diff->removed.items[i], diff, err));
    for (size_t i = 0; i < diff->kept_before.count; i++)
        if (diff->kept_before.items[i]->sequence != diff->kept_after.items[i]->sequence)
            CALVE_CHECK(calve_entry_map_put(&gone, diff->kept_before.items[i], diff, err));
    for (size_t i = 0; i < change->touches.count; i++)
        if (calve_entry_map_get(&gone, change->touches.items[i]->file))
            CALVE_CHECK(conflict(err, "removed ", change->touches.items[i]->file->path));
    for (size_t i = 0; i < change->isolation.consulted.count; i++)
        if (calve_entry_map_get(&gone, change->isolation.consulted.items[i]))
            CALVE_CHECK(conflict(err, "removed ", change->isolation.consulted.items[i]->path));
    for (size_t i = 0; i < change->removed_deletes.count; i++)
        if (calve_entry_map_get(&gone, change->removed_deletes.items[i]))
            CALVE_CHECK(conflict(err, "removed ", change->removed_deletes.items[i]->path));
done:
    calve_map_free(&gone);
    return st;
}

static calve_status check_new_data(const calve_change *change, const calve_view *view, const calve_diff *diff,
                                   calve_error *err) {
    calve_delete_index leaving;
    calve_entries needed = {0};
    bool scoped_keys = has_scoped_keys(change);
    calve_status st;
    CALVE_CHECK(calve_delete_index_build(&leaving, view, &change->removed_deletes, err));
    for (size_t i = 0; i < diff->added.count; i++) {
        const calve_entry *entry = diff->added.items[i];
        if (entry->content != CALVE_DATA) continue;
        if (change->isolation.against_new_rows &&
            (calve_entry_outcomes(change->isolation.scope, view->metadata, entry, false) & CALVE_MAY_TRUE))
            CALVE_CHECK(conflict(err, "added rows that may match, in ", entry->path));
        if (scoped_keys && entry->spec_id != change->view.metadata->spec->id)
            CALVE_CHECK(conflict(err, "added rows under another partitioning, in ", entry->path));
        CALVE_CHECK(calve_deletes_for(&needed, &leaving, entry, err));
        if (needed.count) CALVE_CHECK(conflict(err, "added a file that still needs ", needed.items[0]->path));
    }
done:
    calve_delete_index_free(&leaving);
    CALVE_VEC_FREE(&needed);
    return st;
}

/* Rows that keep their sequence number but move to the current spec would come within reach of a newer
 * equality delete which missed them where they were. */
static calve_status check_moved_rows(const calve_change *change, const calve_view *view,
                                     const calve_diff *diff, calve_error *err) {
    bool moves = false;
    for (size_t i = 0; i < change->touches.count; i++)
        moves |= change->touches.items[i]->removed &&
                 change->touches.items[i]->file->spec_id != change->view.metadata->spec->id;
    for (size_t i = 0; moves && i < diff->added.count; i++) {
        const calve_entry *delete = diff->added.items[i];
        if (delete->content != CALVE_EQUALITY_DELETES || calve_delete_is_global(view->metadata, delete))
            continue;
        for (size_t k = 0; k < change->added.count; k++)
            if (change->added.items[k]->sequence != CALVE_UNASSIGNED &&
                calve_bytes_equal(change->added.items[k]->partition_key, delete->partition_key))
                return conflict(err, "deleted keys of a partition that rows would move to, in ",
                                delete->path);
    }
    return CALVE_OK;
}

/* Row ids are given to an upgraded table's files by its first v3 commit. Copies made before that have none.
 */
static calve_status check_row_ids(const calve_change *change, const calve_snapshot *head, calve_error *err) {
    if (change->view.metadata->format_version < 3 || !change->read || !head || head->first_row_id < 0)
        return CALVE_OK;
    for (size_t i = 0; i < change->touches.count; i++)
        if (change->touches.items[i]->file->first_row_id == CALVE_UNASSIGNED)
            return conflict(err, "gave row ids to ", change->touches.items[i]->file->path);
    return CALVE_OK;
}

calve_status calve_validate_with(const calve_change *change, const calve_view *view, const calve_diff *since,
                                 calve_error *err) {
    CALVE_TRY(check_table(change, view->metadata, err));
    const calve_snapshot *head = calve_metadata_head(view->metadata, change->branch), *read = change->read;
    bool unmoved = head && read ? head->id == read->id && same_text(head->manifest_list, read->manifest_list)
                                : head == read;
    if (unmoved || is_blind(change)) return CALVE_OK;
    if (read && !(head && calve_metadata_is_ancestor(view->metadata, read->id, head)))
        return conflict(err, "rolled back or expired the snapshot that was read", "");
    CALVE_TRY(check_row_ids(change, head, err));

    calve_diff own = {0};
    const calve_diff *diff = since ? since : &own;
    calve_status st = since ? CALVE_OK : calve_diff_snapshots(&own, view, read, head, err);
    if (st == CALVE_OK) st = check_still_there(change, diff, err);
    if (st == CALVE_OK) st = check_touched_files(change, view, &diff->added, true, err);
    if (st == CALVE_OK) st = check_touched_files(change, view, &diff->removed, false, err);
    if (st == CALVE_OK) st = check_new_data(change, view, diff, err);
    if (st == CALVE_OK) st = check_moved_rows(change, view, diff, err);
    calve_diff_free(&own);
    return st;
}

calve_status calve_validate(const calve_change *change, const calve_view *view, calve_error *err) {
    return calve_validate_with(change, view, NULL, err);
}
