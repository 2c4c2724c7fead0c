/* rows.c: decides afresh which rows of the touched files are live, and holds the change to that.
 *
 *   - The retired rows were live, and are exactly those that meet the condition.
 *   - A file that stays loses its retired rows and no others, and gains none.
 *   - The rest of a removed file's live rows are in the new files (contents.c).
 *   - The ledger's counts are true. */
#include "table/diff.h"
#include "verify/contents.h"
#include "verify/liveness.h"
#include "verify/parts.h"
#include "verify/show.h"

typedef struct {
    const calve_change *change;
    calve_arena arena;
    calve_entries deletes_before, deletes_after;
    /* The touched files in order, then the others within reach of a delete file that comes or goes. */
    calve_entries files;
    calve_map known;
    calve_bitset *kept; /* first the live rows; then those that must still be there */
} trial;

static calve_status add_file(trial *t, const calve_entry *file, calve_error *err) {
    CALVE_TRY(calve_map_put(&t->known, calve_bytes_of(file->path), file, err));
    return CALVE_VEC_PUSH(&t->files, file, err);
}

static calve_status add_bystanders(trial *t, const calve_entries *changed_deletes, calve_error *err) {
    const calve_change *change = t->change;
    calve_entries wide = {0}, data = {0};
    calve_delete_scopes scopes = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < changed_deletes->count; i++) {
        const calve_entry *delete = changed_deletes->items[i];
        if (delete->content == CALVE_EQUALITY_DELETES ||
            !calve_map_get(&t->known, calve_entry_target(delete)))
            CALVE_CHECK(CALVE_VEC_PUSH(&wide, delete, err));
    }
    if (wide.count) CALVE_CHECK(calve_view_files(&data, NULL, &change->view, change->read, err));
    CALVE_CHECK(calve_delete_scopes_init(&scopes, change->view.metadata, &wide, err));
    for (size_t i = 0; i < data.count; i++)
        if (!calve_map_get(&t->known, calve_bytes_of(data.items[i]->path)) &&
            calve_any_delete_reaching(&scopes, data.items[i]))
            CALVE_CHECK(add_file(t, data.items[i], err));
done:
    calve_delete_scopes_free(&scopes);
    CALVE_VEC_FREE(&wide);
    CALVE_VEC_FREE(&data);
    return st;
}

/* New equality deletes are left out. They claim only their keys, whatever rows have them. */
static calve_status list_deletes(trial *t, calve_entries *changed, calve_error *err) {
    const calve_change *change = t->change;
    calve_map removed = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < change->removed_deletes.count; i++) {
        CALVE_CHECK(calve_listing_map_put(&removed, change->removed_deletes.items[i], change, err));
        CALVE_CHECK(CALVE_VEC_PUSH(changed, change->removed_deletes.items[i], err));
    }
    for (size_t i = 0; i < change->added.count; i++) {
        if (change->added.items[i]->content != CALVE_POSITION_DELETES) continue;
        calve_entry *numbered = calve_arena_copy(&t->arena, change->added.items[i], sizeof *numbered);
        CALVE_CHECK(calve_allocated(numbered, err));
        if (numbered->sequence == CALVE_UNASSIGNED)
            numbered->sequence = change->view.metadata->last_sequence + 1;
        CALVE_CHECK(CALVE_VEC_PUSH(&t->deletes_after, numbered, err));
        CALVE_CHECK(CALVE_VEC_PUSH(changed, numbered, err));
    }
    if (!change->touches.count && !changed->count) goto done;
    CALVE_CHECK(calve_view_files(NULL, &t->deletes_before, &change->view, change->read, err));
    for (size_t i = 0; i < t->deletes_before.count; i++)
        if (!calve_listing_map_get(&removed, t->deletes_before.items[i]))
            CALVE_CHECK(CALVE_VEC_PUSH(&t->deletes_after, t->deletes_before.items[i], err));
done:
    calve_map_free(&removed);
    return st;
}

static calve_status list_files(trial *t, calve_error *err) {
    const calve_change *change = t->change;
    for (size_t i = 0; i < change->touches.count; i++)
        CALVE_TRY(add_file(t, change->touches.items[i]->file, err));
    if (t->known.entries.count != t->files.count)
        return calve_error_set(err, CALVE_VERIFY_FAILED, "a file would be changed twice");
    calve_entries changed = {0};
    calve_status st = list_deletes(t, &changed, err);
    if (st == CALVE_OK) st = add_bystanders(t, &changed, err);
    CALVE_VEC_FREE(&changed);
    return st;
}

/* Fails if `rows` has any that `allowed` lacks. */
static calve_status check_within(const trial *t, size_t index, const calve_bitset *rows,
                                 const calve_bitset *allowed, const char *fate, calve_error *err) {
    calve_bitset strays = {0};
    CALVE_TRY(calve_bitset_copy(&strays, rows, err));
    calve_bitset_subtract(&strays, allowed);
    calve_status st = calve_bitset_count(&strays)
                          ? calve_refuse_rows(err, &t->change->view, t->files.items[index], &strays, fate)
                          : CALVE_OK;
    calve_bitset_free(&strays);
    return st;
}

static calve_status find_matches(calve_bitset *matches, const trial *t, size_t index, calve_error *err) {
    const calve_change *change = t->change;
    const calve_bitset *live = &t->kept[index];
    if (!change->condition) return calve_bitset_copy(matches, live, err);
    const calve_type *schema = change->view.metadata->schema->type;
    calve_arena arena = {0};
    calve_read_request request = {t->files.items[index], .rows = live};
    calve_status st;
    CALVE_CHECK(calve_bitset_init(matches, live->size, false, err));
    CALVE_CHECK(calve_columns_read(&request.projection, &arena, schema, &change->condition, 1, err));
    CALVE_CHECK(calve_view_open(&request.datafile, &arena, &change->view, request.entry, schema, err));
    st = calve_read_matches(matches, change->view.env, &request, change->condition, err);
done:
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

static calve_status check_retired(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    trial *t = context;
    const calve_touch *touch = t->change->touches.items[index];
    if (!touch->retired.words) return CALVE_OK;
    calve_bitset matches = {0};
    calve_status st;
    CALVE_CHECK(check_within(t, index, &touch->retired, &t->kept[index],
                             "be taken as live, though already deleted", err));
    if (t->change->has_condition) {
        CALVE_CHECK(find_matches(&matches, t, index, err));
        CALVE_CHECK(check_within(t, index, &touch->retired, &matches,
                                 "be changed without meeting the condition", err));
        CALVE_CHECK(check_within(t, index, &matches, &touch->retired,
                                 "meet the condition and be left as they are", err));
    }
    if (!touch->updated_in_place) calve_bitset_subtract(&t->kept[index], &touch->retired);
done:
    calve_bitset_free(&matches);
    return st;
}

static bool stays(const trial *t, size_t index) {
    return index >= t->change->touches.count || !t->change->touches.items[index]->removed;
}

static calve_status check_staying_files(trial *t, calve_error *err) {
    calve_entries staying = {0};
    calve_bitset *after = NULL;
    calve_status st;
    for (size_t i = 0; i < t->files.count; i++)
        if (stays(t, i)) CALVE_CHECK(CALVE_VEC_PUSH(&staying, t->files.items[i], err));
    CALVE_CHECK(calve_allocated(after = CALVE_ARENA_NEW(&t->arena, calve_bitset, staying.count), err));
    CALVE_CHECK(
        calve_find_live(after, &t->change->view, staying.items, staying.count, &t->deletes_after, err));
    for (size_t i = 0, k = 0; i < t->files.count; i++) {
        if (!stays(t, i)) continue;
        CALVE_CHECK(check_within(t, i, &after[k], &t->kept[i], "be live, and should be deleted", err));
        CALVE_CHECK(check_within(t, i, &t->kept[i], &after[k++], "be lost", err));
    }
done:
    for (size_t i = 0; after && i < staying.count; i++) calve_bitset_free(&after[i]);
    CALVE_VEC_FREE(&staying);
    return st;
}

static calve_status check_ledger(const calve_change *change, calve_error *err) {
    int64_t retired = 0, written = (int64_t)change->new_rows.count;
    for (size_t i = 0; i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        int64_t count = (int64_t)calve_bitset_count(&touch->retired);
        retired += count;
        if (touch->updated_in_place) written += count;
    }
    bool changes_rows = retired || written || change->new_keys.count;
    if (retired == change->rows_deleted + change->rows_updated &&
        written == change->rows_updated + change->rows_inserted && !(change->keeps_rows && changes_rows))
        return CALVE_OK;
    return calve_error_set(err, CALVE_VERIFY_FAILED,
                           "%" PRId64 " rows would go and %" PRId64 " come, but it claims to delete %" PRId64
                           ", update %" PRId64 " and insert %" PRId64,
                           retired, written, change->rows_deleted, change->rows_updated,
                           change->rows_inserted);
}

/* Only the sequence number of the snapshot read is safe for rows that keep an old one: under a lower number
 * old equality deletes would hit rows inserted since, and a higher one would escape concurrent deletes. */
static calve_status check_sequence_numbers(const calve_change *change, calve_error *err) {
    for (size_t i = 0; i < change->added.count; i++) {
        const calve_entry *entry = change->added.items[i];
        if (entry->content == CALVE_POSITION_DELETES || entry->sequence == CALVE_UNASSIGNED) continue;
        if (entry->content != CALVE_DATA || !change->keeps_rows || entry->sequence != change->read->sequence)
            return calve_error_set(err, CALVE_VERIFY_FAILED, "%s may not have the sequence number %" PRId64,
                                   entry->path, entry->sequence);
    }
    return CALVE_OK;
}

static calve_status hold_trial(trial *t, calve_verify_level level, calve_error *err) {
    const calve_change *change = t->change;
    CALVE_TRY(check_sequence_numbers(change, err));
    CALVE_TRY(calve_allocated(t->kept = CALVE_ARENA_NEW(&t->arena, calve_bitset, t->files.count), err));
    CALVE_TRY(
        calve_find_live(t->kept, &change->view, t->files.items, t->files.count, &t->deletes_before, err));
    CALVE_TRY(calve_env_run(change->view.env, NULL, change->touches.count, check_retired, t, err));
    CALVE_TRY(check_staying_files(t, err));
    CALVE_TRY(calve_verify_contents(change, t->kept, level, err));
    return check_ledger(change, err);
}

static void end_trial(trial *t) {
    for (size_t i = 0; t->kept && i < t->files.count; i++) calve_bitset_free(&t->kept[i]);
    CALVE_VEC_FREE(&t->deletes_before);
    CALVE_VEC_FREE(&t->deletes_after);
    CALVE_VEC_FREE(&t->files);
    calve_map_free(&t->known);
    calve_arena_free(&t->arena);
}

calve_status calve_verify_rows(const calve_change *change, calve_verify_level level, calve_error *err) {
    if (level == CALVE_VERIFY_OFF) return CALVE_OK;
    if (change->parts) return calve_verify_parts(change, err);
    trial t = {change};
    calve_status st = list_files(&t, err);
    if (st == CALVE_OK) st = hold_trial(&t, level, err);
    end_trial(&t);
    return st;
}

calve_status calve_verify_part(calve_part *out, const calve_change *change, calve_verify_level level,
                               calve_error *err) {
    *out = (calve_part){.read = change->read, .fingerprint = calve_change_fingerprint(change)};
    trial t = {change};
    calve_status st;
    CALVE_CHECK(list_files(&t, err));
    if (level != CALVE_VERIFY_OFF) CALVE_CHECK(hold_trial(&t, level, err));
    for (size_t i = 0; t.kept && i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        int64_t retired = (int64_t)calve_bitset_count(&touch->retired);
        out->retired += retired;
        if (touch->removed)
            out->survivors +=
                (int64_t)calve_bitset_count(&t.kept[i]) - (touch->updated_in_place ? retired : 0);
    }
    for (size_t i = 0; i < t.deletes_before.count; i++)
        CALVE_CHECK(calve_part_note(out, calve_delete_id(t.deletes_before.items[i]), false, err));
    for (size_t i = 0; i < change->removed_deletes.count; i++)
        CALVE_CHECK(calve_part_note(out, calve_delete_id(change->removed_deletes.items[i]), true, err));
    out->files = t.files;
    t.files = (calve_entries){0};
done:
    for (size_t i = 0; t.kept && i < out->files.count; i++) calve_bitset_free(&t.kept[i]);
    end_trial(&t);
    return st;
}
