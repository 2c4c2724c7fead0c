/* change.c: see change.h. */
#include "verify/change.h"

static calve_status find_head(calve_change *change, calve_error *err) {
    const calve_ref *ref = calve_metadata_ref(change->view.metadata, change->branch);
    if (ref && ref->is_tag)
        return calve_error_set(err, CALVE_INVALID, "%s is a tag, and only a branch can be written",
                               change->branch);
    if (!ref && strcmp(change->branch, "main") != 0)
        return calve_error_set(err, CALVE_NOT_FOUND, "the table has no branch %s", change->branch);
    change->read = calve_metadata_head(change->view.metadata, change->branch);
    return CALVE_OK;
}

calve_status calve_change_new(calve_change **out, const calve_view *view, const char *branch,
                              const char *command, calve_error *err) {
    calve_change *change = *out = CALVE_NEW(calve_change, 1);
    CALVE_TRY(calve_allocated(change, err));
    *change = (calve_change){.command = command, .view = *view, .stored = view->metadata->schema->type};
    change->new_rows.keeps_sample = true;
    pthread_mutex_init(&change->lock, NULL);
    calve_status st;
    CALVE_CHECK(calve_allocated(change->branch = calve_arena_strdup(&change->arena, branch), err));
    CALVE_CHECK(find_head(change, err));
    if (view->metadata->format_version >= 3)
        CALVE_CHECK(
            calve_schema_union(&change->stored, &change->arena, change->stored, &calve_lineage_columns, err));
done:
    if (st != CALVE_OK) {
        calve_change_free(change);
        *out = NULL;
    }
    return st;
}

void calve_change_free(calve_change *change) {
    if (!change) return;
    for (size_t i = 0; i < change->touches.count; i++) {
        calve_bitset_free(&change->touches.items[i]->retired);
        calve_splice_witness_free(change->touches.items[i]->witness);
    }
    CALVE_VEC_FREE(&change->touches);
    CALVE_VEC_FREE(&change->added);
    CALVE_VEC_FREE(&change->removed_deletes);
    CALVE_VEC_FREE(&change->isolation.consulted);
    calve_tally_free(&change->new_rows);
    calve_tally_free(&change->new_keys);
    calve_arena_free(&change->arena);
    pthread_mutex_destroy(&change->lock);
    calve_free(change);
}

bool calve_change_is_empty(const calve_change *change) {
    return !change->touches.count && !change->added.count && !change->removed_deletes.count &&
           !change->rewrites_manifests && !change->properties.count;
}

calve_status calve_change_touch(calve_touch **out, calve_change *change, const calve_entry *file,
                                calve_bitset *retired, bool removed, calve_error *err) {
    pthread_mutex_lock(&change->lock);
    calve_touch *touch = *out = CALVE_ARENA_NEW(&change->arena, calve_touch, 1);
    calve_status st = calve_allocated(touch, err);
    if (st == CALVE_OK) st = CALVE_VEC_PUSH(&change->touches, touch, err);
    pthread_mutex_unlock(&change->lock);
    CALVE_TRY(st);
    *touch = (calve_touch){.file = file, .removed = removed};
    if (retired) {
        touch->retired = *retired;
        *retired = (calve_bitset){0};
    }
    return CALVE_OK;
}

calve_status calve_change_add(calve_change *change, const calve_entry *entry, calve_arena *arena,
                              calve_error *err) {
    pthread_mutex_lock(&change->lock);
    calve_arena_absorb(&change->arena, arena);
    calve_status st = CALVE_VEC_PUSH(&change->added, entry, err);
    pthread_mutex_unlock(&change->lock);
    return st;
}

calve_status calve_change_remove_delete(calve_change *change, const calve_entry *entry, calve_error *err) {
    pthread_mutex_lock(&change->lock);
    calve_status st = CALVE_VEC_PUSH(&change->removed_deletes, entry, err);
    pthread_mutex_unlock(&change->lock);
    return st;
}
