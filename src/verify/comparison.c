/* comparison.c: see comparison.h. */
#include "verify/comparison.h"

#include "table/keys.h"
#include "verify/reach.h"

static calve_status sort_files(calve_entries *data, calve_entries *deletes, const calve_entries *files,
                               calve_error *err) {
    for (size_t i = 0; i < files->count; i++) {
        calve_entries *kind = files->items[i]->content == CALVE_DATA ? data : deletes;
        CALVE_TRY(CALVE_VEC_PUSH(kind, files->items[i], err));
    }
    return CALVE_OK;
}

calve_status calve_comparison_begin(calve_comparison *c, const calve_view *view, const calve_snapshot *before,
                                    const calve_snapshot *after, calve_error *err) {
    *c = (calve_comparison){*view, before, after};
    CALVE_TRY(calve_diff_snapshots(&c->diff, view, before, after, err));
    CALVE_TRY(sort_files(&c->removed_data, &c->removed_deletes, &c->diff.removed, err));
    CALVE_TRY(sort_files(&c->added_data, &c->added_deletes, &c->diff.added, err));
    for (size_t i = 0; i < c->diff.kept_before.count; i++) {
        const calve_entry *old = c->diff.kept_before.items[i], *new = c->diff.kept_after.items[i];
        if (old->sequence == new->sequence && calve_bytes_equal(old->partition_key, new->partition_key))
            continue;
        calve_entries *gone = old->content == CALVE_DATA ? &c->relisted_before : &c->removed_deletes;
        calve_entries *come = old->content == CALVE_DATA ? &c->relisted_after : &c->added_deletes;
        CALVE_TRY(CALVE_VEC_PUSH(gone, old, err));
        CALVE_TRY(CALVE_VEC_PUSH(come, new, err));
    }
    return CALVE_OK;
}

void calve_comparison_free(calve_comparison *c) {
    calve_entries *lists[] = {&c->removed_data,    &c->added_data,     &c->removed_deletes, &c->added_deletes,
                              &c->relisted_before, &c->relisted_after, &c->deletes[0],      &c->deletes[1]};
    calve_row_set *sets[] = {&c->out, &c->ghosts, &c->in, &c->stillborn, &c->masked, &c->unmasked};
    for (size_t i = 0; i < CALVE_COUNT(lists); i++) CALVE_VEC_FREE(lists[i]);
    for (size_t i = 0; i < CALVE_COUNT(sets); i++) calve_row_set_free(sets[i]);
    calve_diff_free(&c->diff);
}

calve_status calve_comparison_deletes(const calve_entries **out, calve_comparison *c, bool after,
                                      calve_error *err) {
    *out = &c->deletes[after];
    if (c->has_deletes[after]) return CALVE_OK;
    c->deletes[after].count = 0;
    CALVE_TRY(calve_view_files(NULL, &c->deletes[after], &c->view, after ? c->after : c->before, err));
    c->has_deletes[after] = true;
    return CALVE_OK;
}

calve_status calve_compare_replaced(calve_comparison *c, calve_error *err) {
    const calve_entries *deletes;
    if (c->removed_data.count) {
        CALVE_TRY(calve_comparison_deletes(&deletes, c, false, err));
        CALVE_TRY(calve_row_set_of_files(&c->out, &c->ghosts, &c->view, &c->removed_data, deletes, err));
    }
    /* No older delete can reach a file that has the commit's own sequence number. */
    deletes = &c->added_deletes;
    for (size_t i = 0; c->before && i < c->added_data.count; i++)
        if (c->added_data.items[i]->sequence <= c->before->sequence || c->after->parent_id != c->before->id)
            CALVE_TRY(calve_comparison_deletes(&deletes, c, true, err));
    if (!c->before) CALVE_TRY(calve_comparison_deletes(&deletes, c, true, err));
    return calve_row_set_of_files(&c->in, &c->stillborn, &c->view, &c->added_data, deletes, err);
}

static calve_status note_paths(void *context, calve_entry_reader *reader, calve_error *err) {
    const calve_column *paths = &reader->batch.children[0];
    for (size_t row = 0; row < paths->length; row++) {
        calve_bytes path = calve_column_bytes(paths, row);
        if (!row || !calve_bytes_equal(path, calve_column_bytes(paths, row - 1)))
            CALVE_TRY(calve_map_put(context, path, reader->entry, err));
    }
    return CALVE_OK;
}

calve_status calve_named_files(calve_map *paths, const calve_view *view, const calve_entries *deletes,
                               calve_error *err) {
    for (size_t i = 0; i < deletes->count; i++) {
        const calve_entry *delete = deletes->items[i];
        if (delete->content != CALVE_POSITION_DELETES) continue;
        calve_bytes target = calve_entry_target(delete);
        CALVE_TRY(target.data ? calve_map_put(paths, target, delete, err)
                              : calve_read_deletes(view, delete, &calve_position_delete_schema, note_paths,
                                                   paths, err));
    }
    return CALVE_OK;
}

calve_status calve_entries_of(calve_entries *out, const calve_entries *files, calve_content content,
                              calve_error *err) {
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i]->content == content) CALVE_TRY(CALVE_VEC_PUSH(out, files->items[i], err));
    return CALVE_OK;
}

static calve_status add_paths(calve_map *paths, const calve_entries *files, calve_error *err) {
    for (size_t i = 0; i < files->count; i++)
        CALVE_TRY(calve_map_put(paths, calve_bytes_of(files->items[i]->path), files->items[i], err));
    return CALVE_OK;
}

/* A new deletion vector supersedes the position delete files that stay, so it too can unmask rows. */
static calve_status changed_deletes(calve_entries *out, const calve_comparison *c, bool with_masked,
                                    calve_error *err) {
    for (size_t i = 0; i < c->removed_deletes.count; i++)
        CALVE_TRY(CALVE_VEC_PUSH(out, c->removed_deletes.items[i], err));
    for (size_t i = 0; i < c->added_deletes.count; i++)
        if (with_masked || calve_entry_is_vector(c->added_deletes.items[i]))
            CALVE_TRY(CALVE_VEC_PUSH(out, c->added_deletes.items[i], err));
    return CALVE_OK;
}

/* The files in both snapshots, and listed alike, that a delete which came or went may affect. */
static calve_status affected_files(calve_entries *out, const calve_comparison *c, bool with_masked,
                                   calve_error *err) {
    calve_entries changed = {0}, by_key = {0}, data = {0};
    calve_map named = {0}, others = {0};
    calve_delete_scopes scopes = {0};
    calve_status st;
    CALVE_CHECK(changed_deletes(&changed, c, with_masked, err));
    if (!changed.count) goto done;
    CALVE_CHECK(calve_named_files(&named, &c->view, &changed, err));
    CALVE_CHECK(calve_entries_of(&by_key, &changed, CALVE_EQUALITY_DELETES, err));
    CALVE_CHECK(calve_delete_scopes_init(&scopes, c->view.metadata, &by_key, err));
    CALVE_CHECK(add_paths(&others, &c->added_data, err));
    CALVE_CHECK(add_paths(&others, &c->relisted_after, err));
    CALVE_CHECK(calve_view_files(&data, NULL, &c->view, c->after, err));
    for (size_t i = 0; i < data.count; i++) {
        calve_bytes path = calve_bytes_of(data.items[i]->path);
        bool affected = calve_map_get(&named, path) || calve_any_delete_reaching(&scopes, data.items[i]);
        if (!affected || calve_map_get(&others, path)) continue;
        CALVE_CHECK(calve_map_put(&others, path, data.items[i], err));
        CALVE_CHECK(CALVE_VEC_PUSH(out, data.items[i], err));
    }
done:
    CALVE_VEC_FREE(&changed);
    CALVE_VEC_FREE(&by_key);
    CALVE_VEC_FREE(&data);
    calve_delete_scopes_free(&scopes);
    calve_map_free(&named);
    calve_map_free(&others);
    return st;
}

/* Adds the rows of these files whose fate differs. Equality deletes that both snapshots have are left out
 * unless `files` differ, so that they are read only if some row is in question. */
static calve_status compare_files(calve_comparison *c, const calve_entries *const files[2], bool with_masked,
                                  calve_error *err) {
    if (!files[0]->count) return CALVE_OK;
    const calve_entries *all[2];
    calve_entries few = {0};
    calve_row_set dead[2] = {0}, common = {0};
    calve_status st = CALVE_OK;
    for (size_t side = 0; side < 2; side++) {
        few.count = 0;
        CALVE_CHECK(calve_comparison_deletes(&all[side], c, side, err));
        CALVE_CHECK(calve_entries_of(&few, all[side], CALVE_POSITION_DELETES, err));
        CALVE_CHECK(calve_entries_of(&few, side ? &c->added_deletes : &c->removed_deletes,
                                     CALVE_EQUALITY_DELETES, err));
        CALVE_CHECK(calve_row_set_of_files(NULL, &dead[side], &c->view, files[side],
                                           files[0] == files[1] ? &few : all[side], err));
    }
    CALVE_CHECK(calve_row_set_unite(&common, &dead[0], err));
    CALVE_CHECK(calve_row_set_subtract(&dead[0], &dead[1], err));
    CALVE_CHECK(calve_row_set_subtract(&dead[1], &common, err));
    if (!with_masked) calve_row_set_free(&dead[1]);
    for (size_t side = 0; files[0] == files[1] && side < 2; side++)
        CALVE_CHECK(calve_row_set_apply(&dead[side], NULL, &c->view, all[!side], err));
    /* Unmasked rows go under the entry that they have afterwards. */
    for (size_t i = 0, k = 0; files[0] != files[1] && i < dead[0].count; i++) {
        while (files[0]->items[k] != dead[0].items[i].file) k++;
        dead[0].items[i].file = files[1]->items[k];
    }
    CALVE_CHECK(calve_row_set_unite(&c->unmasked, &dead[0], err));
    st = calve_row_set_unite(&c->masked, &dead[1], err);
done:
    CALVE_VEC_FREE(&few);
    calve_row_set_free(&dead[0]);
    calve_row_set_free(&dead[1]);
    calve_row_set_free(&common);
    return st;
}

calve_status calve_compare_kept(calve_comparison *c, bool with_masked, calve_error *err) {
    calve_entries files = {0};
    calve_status st;
    CALVE_CHECK(affected_files(&files, c, with_masked, err));
    CALVE_CHECK(compare_files(c, (const calve_entries *[]){&files, &files}, with_masked, err));
    st = compare_files(c, (const calve_entries *[]){&c->relisted_before, &c->relisted_after}, with_masked,
                       err);
done:
    CALVE_VEC_FREE(&files);
    return st;
}

static const calve_type LONG = {CALVE_LONG};
const calve_type calve_row_id_column = {CALVE_STRUCT, .field_count = 1,
                                        .fields = &(const calve_field){CALVE_ID_ROW_ID, "_row_id", &LONG}};

static calve_status note_carried(void *carried, calve_entry_reader *reader, calve_error *err) {
    (void)err;
    for (size_t row = 0; row < reader->batch.length; row++)
        if (!calve_column_is_null(&reader->batch.children[0], row))
            calve_bitset_set(carried, reader->positions.items[row]);
    return CALVE_OK;
}

calve_status calve_take_carried(calve_row_set *carried, calve_row_set *rows, const calve_view *view,
                                calve_error *err) {
    calve_bitset found = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < rows->count; i++) {
        calve_file_rows *part = &rows->items[i];
        calve_entry as_stored = *part->file;
        as_stored.first_row_id = CALVE_UNASSIGNED;
        CALVE_CHECK(calve_bitset_init(&found, part->rows.size, false, err));
        CALVE_CHECK(calve_file_rows_visit(&(calve_file_rows){&as_stored, part->rows}, view,
                                          &calve_row_id_column, NULL, note_carried, &found, err));
        calve_bitset_subtract(&part->rows, &found);
        CALVE_CHECK(calve_row_set_take(carried, part->file, &found, err));
    }
done:
    calve_bitset_free(&found);
    calve_row_set_trim(rows);
    return st;
}
