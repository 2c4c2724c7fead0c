/* misses.c: three signs of a delete that never took effect as its writer meant. Each has an innocent reading
 * too, so each is a suspect of low confidence. */
#include "ops/audit/trial.h"

static calve_status named_among(calve_entries *out, const calve_view *view, const calve_snapshot *snapshot,
                                const calve_map *paths, calve_error *err) {
    CALVE_TRY(calve_view_files(out, NULL, view, snapshot, err));
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++)
        if (calve_map_get(paths, calve_bytes_of(out->items[i]->path))) out->items[kept++] = out->items[i];
    out->count = kept;
    return CALVE_OK;
}

/* The rows that were live when `rewrite` moved them, and that the commit's positions then named in vain. */
static calve_status judge_late_positions(calve_trial *trial, const calve_snapshot *rewrite,
                                         const calve_map *gone, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    const calve_snapshot *start = calve_metadata_snapshot(c->view.metadata, rewrite->parent_id);
    calve_entries files = {0}, deletes = {0};
    calve_row_set live = {0}, missed = {0};
    calve_charge charge = {CALVE_INEFFECTIVE_DELETE,
                           .grade = CALVE_SUSPECT,
                           .is_doubtful = true,
                           .wrong = &missed,
                           .start = start,
                           .cause =
                               "Position deletes name a data file that had already been rewritten, so they "
                               "deleted nothing. The writer did not check for concurrent rewrites."};
    calve_status st;
    CALVE_CHECK(
        calve_allocated(charge.variant = calve_arena_printf(&trial->arena, "%" PRId64, rewrite->id), err));
    CALVE_CHECK(named_among(&files, &c->view, start, gone, err));
    CALVE_CHECK(calve_view_files(NULL, &deletes, &c->view, start, err));
    CALVE_CHECK(calve_row_set_of_files(&live, NULL, &c->view, &files, &deletes, err));
    deletes.count = 0;
    CALVE_CHECK(calve_entries_of(&deletes, &c->added_deletes, CALVE_POSITION_DELETES, err));
    CALVE_CHECK(calve_row_set_apply(&live, &missed, &c->view, &deletes, err));
    st = calve_trial_charge(trial, &charge, err);
done:
    CALVE_VEC_FREE(&files);
    CALVE_VEC_FREE(&deletes);
    calve_row_set_free(&live);
    calve_row_set_free(&missed);
    return st;
}

static calve_status judge_gone_files(calve_trial *trial, const calve_map *named, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    calve_map gone = {0}, rewrites = {0};
    calve_entries back = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < named->entries.count; i++) {
        const calve_removal *removal = calve_trial_removal(trial, named->entries.items[i].key);
        if (!removal || !removal->was_rewrite) continue;
        CALVE_CHECK(calve_map_put(&gone, named->entries.items[i].key, removal, err));
        CALVE_CHECK(calve_map_put(&rewrites, CALVE_KEY(removal->commit->id), removal->commit, err));
    }
    if (gone.entries.count) CALVE_CHECK(named_among(&back, &c->view, c->after, &gone, err));
    for (size_t i = 0; i < back.count; i++)
        CALVE_CHECK(calve_map_put(&gone, calve_bytes_of(back.items[i]->path), NULL, err));
    for (size_t i = 0; i < rewrites.entries.count; i++)
        CALVE_CHECK(judge_late_positions(trial, rewrites.entries.items[i].value, &gone, err));
done:
    calve_map_free(&gone);
    calve_map_free(&rewrites);
    CALVE_VEC_FREE(&back);
    return st;
}

/* A new delete file may take in the ones that it replaces, and a vector takes in all earlier positions. */
static calve_status judge_stale_update(calve_trial *trial, const calve_map *named, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    const calve_entries *before;
    calve_entries files = {0}, deletes = {0};
    calve_row_set hit = {0}, stale = {0};
    bool has_vector = false;
    calve_status st;
    CALVE_CHECK(named_among(&files, &c->view, c->before, named, err));
    if (!files.count) goto done;
    CALVE_CHECK(calve_entries_of(&deletes, &c->added_deletes, CALVE_POSITION_DELETES, err));
    for (size_t i = 0; i < deletes.count; i++) has_vector |= calve_entry_is_vector(deletes.items[i]);
    CALVE_CHECK(calve_row_set_of_files(NULL, &hit, &c->view, &files, &deletes, err));
    CALVE_CHECK(calve_comparison_deletes(&before, c, false, err));
    deletes.count = 0;
    CALVE_CHECK(
        calve_entries_of(&deletes, has_vector ? before : &c->removed_deletes, CALVE_POSITION_DELETES, err));
    CALVE_CHECK(calve_row_set_apply(&hit, NULL, &c->view, &deletes, err));
    CALVE_CHECK(calve_row_set_apply(&hit, &stale, &c->view, before, err));
    st = calve_trial_charge(
        trial,
        &(calve_charge){CALVE_STALE_UPDATE, .grade = CALVE_SUSPECT, .is_doubtful = true, .is_inexact = true,
                        .wrong = &stale, .hidden = &stale,
                        .cause =
                            "The commit added rows, and deleted these, which were dead already. If it was "
                            "updating them, it missed their deletion and they are back with new values."},
        err);
done:
    CALVE_VEC_FREE(&files);
    CALVE_VEC_FREE(&deletes);
    calve_row_set_free(&hit);
    calve_row_set_free(&stale);
    return st;
}

typedef struct {
    calve_entry entry; /* with a partition key that all the others share */
    const calve_entry *original;
} unscoped;

static calve_status add_unscoped(calve_entries *out, calve_arena *arena, const calve_entry *file,
                                 calve_error *err) {
    unscoped *copy = calve_arena_copy(arena, &(unscoped){*file, file}, sizeof *copy);
    CALVE_TRY(calve_allocated(copy, err));
    copy->entry.partition_key = calve_bytes_of("any");
    return CALVE_VEC_PUSH(out, &copy->entry, err);
}

static calve_status judge_other_specs(calve_trial *trial, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    const calve_entries *after;
    calve_entries deletes = {0}, all = {0}, files = {0};
    calve_row_set missed = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; c->view.metadata->spec_count > 1 && i < c->added_deletes.count; i++) {
        const calve_entry *delete = c->added_deletes.items[i];
        const calve_spec *spec = calve_metadata_spec(c->view.metadata, delete->spec_id);
        if (delete->content == CALVE_EQUALITY_DELETES && spec && !spec->unpartitioned)
            CALVE_CHECK(add_unscoped(&deletes, &trial->arena, delete, err));
    }
    if (!deletes.count) goto done;
    CALVE_CHECK(calve_view_files(&all, NULL, &c->view, c->after, err));
    for (size_t i = 0; i < all.count; i++) {
        bool is_covered = false;
        for (size_t k = 0; k < deletes.count && !is_covered; k++)
            is_covered = deletes.items[k]->spec_id == all.items[i]->spec_id;
        if (!is_covered) CALVE_CHECK(add_unscoped(&files, &trial->arena, all.items[i], err));
    }
    CALVE_CHECK(calve_row_set_of_files(NULL, &missed, &c->view, &files, &deletes, err));
    for (size_t i = 0; i < missed.count; i++)
        missed.items[i].file = ((const unscoped *)missed.items[i].file)->original;
    CALVE_CHECK(calve_comparison_deletes(&after, c, true, err));
    CALVE_CHECK(calve_row_set_apply(&missed, NULL, &c->view, after, err));
    st = calve_trial_charge(
        trial,
        &(calve_charge){
            CALVE_INEFFECTIVE_DELETE, "spec", CALVE_SUSPECT, .is_doubtful = true, .wrong = &missed,
            .cause = "Equality deletes have the keys of these rows, but do not apply to them, because "
                     "their files were written under another partitioning."},
        err);
done:
    CALVE_VEC_FREE(&deletes);
    CALVE_VEC_FREE(&all);
    CALVE_VEC_FREE(&files);
    calve_row_set_free(&missed);
    return st;
}

calve_status calve_judge_misses(calve_trial *trial, calve_error *err) {
    const calve_comparison *c = &trial->comparison;
    if (calve_commit_is(c->after, "replace")) return CALVE_OK;
    calve_map named = {0};
    calve_status st;
    CALVE_CHECK(calve_named_files(&named, &c->view, &c->added_deletes, err));
    CALVE_CHECK(judge_gone_files(trial, &named, err));
    if (c->added_data.count && named.entries.count && !trial->carries_ids)
        CALVE_CHECK(judge_stale_update(trial, &named, err));
    st = judge_other_specs(trial, err);
done:
    calve_map_free(&named);
    return st;
}
