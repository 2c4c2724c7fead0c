/* follow.c: follows the rows of findings through later commits, to each branch and tag.
 *
 * A followed row is always a position in a live file. When that file is rewritten, the rows that are not
 * followed claim their copies first. So if only one of two equal rows survives, it counts as the innocent
 * one, and a repair never removes it. */
#include "ops/audit/trial.h"
#include "verify/match.h"
#include "verify/reach.h"

typedef struct {
    calve_finding *finding;
    calve_trail *trail;
    size_t start;             /* in the line */
    calve_row_set leaving[2]; /* of `live` and of `changed`: in files that the commit removes */
    calve_row_set ended;      /* deleted by it, or replaced by something else */
} runner;

typedef struct {
    calve_audit *audit;
    CALVE_VEC(runner) runners; /* by start */
    size_t started;
    calve_comparison c;
    calve_arena arena;
    const calve_type *schema, *copy_columns;
    bool carries_ids;
    calve_row_set unclaimed, claimed;
} race;

static bool has_rows(const calve_trail *trail) {
    return trail->live.count || trail->changed.count || trail->missing.count;
}

static calve_status by_path(calve_map *map, const calve_entries *files, calve_error *err) {
    for (size_t i = 0; i < files->count; i++)
        CALVE_TRY(calve_map_put(map, calve_bytes_of(files->items[i]->path), files->items[i], err));
    return CALVE_OK;
}

/* Takes out of `rows` those whose file goes, and those that the commit deletes where they are. */
static calve_status take_affected(race *r, runner *one, size_t which, const calve_map *removed,
                                  const calve_map *relisted, calve_error *err) {
    calve_row_set *rows = which ? &one->trail->changed : &one->trail->live;
    const calve_entries *deletes = &r->c.added_deletes;
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < rows->count; i++) {
        calve_file_rows *part = &rows->items[i];
        const calve_entry *gone = calve_map_get(removed, calve_bytes_of(part->file->path));
        const calve_entry *anew = calve_map_get(relisted, calve_bytes_of(part->file->path));
        if (gone) CALVE_CHECK(calve_row_set_take(&one->leaving[which], gone, &part->rows, err));
        if (!anew) continue;
        CALVE_CHECK(calve_allocated(anew = calve_entry_detach(&r->audit->arena, anew), err));
        part->file = anew;
        CALVE_CHECK(calve_comparison_deletes(&deletes, &r->c, true, err));
    }
done:
    calve_row_set_trim(rows);
    return st == CALVE_OK ? calve_row_set_apply(rows, &one->ended, &r->c.view, deletes, err) : st;
}

/* A lost row whose key has been deleted since must not be put back. Writers cover only the partitionings that
 * live files have, so a delete under another one counts in every partition of a file that is gone. */
static calve_status strike_missing(race *r, calve_row_set *missing, const calve_entries *by_key,
                                   calve_error *err) {
    calve_entries deletes = {0};
    calve_map partitions = {0};
    calve_status st;
    for (size_t i = 0; by_key->count && i < missing->count; i++) {
        const calve_entry *file = missing->items[i].file;
        CALVE_CHECK(calve_map_put(&partitions, file->partition_key, file, err));
    }
    for (size_t i = 0; i < by_key->count; i++) {
        const calve_entry *delete = by_key->items[i];
        CALVE_CHECK(CALVE_VEC_PUSH(&deletes, delete, err));
        if (calve_reaches_every_partition(r->c.view.metadata, delete)) continue;
        for (size_t k = 0; k < partitions.entries.count; k++) {
            const calve_entry *file = partitions.entries.items[k].value;
            if (file->spec_id == delete->spec_id) continue;
            calve_entry *moved = calve_arena_copy(&r->arena, delete, sizeof *delete);
            CALVE_CHECK(calve_allocated(moved, err));
            moved->partition_key = file->partition_key;
            CALVE_CHECK(CALVE_VEC_PUSH(&deletes, moved, err));
        }
    }
    st = calve_row_set_apply(missing, NULL, &r->c.view, &deletes, err);
done:
    CALVE_VEC_FREE(&deletes);
    calve_map_free(&partitions);
    return st;
}

/* Tells whether the commit's new rows may hold anything of interest. */
static calve_status take_all_affected(bool *matters, race *r, calve_error *err) {
    calve_map removed = {0}, relisted = {0};
    calve_entries by_key = {0};
    calve_status st;
    CALVE_CHECK(by_path(&removed, &r->c.removed_data, err));
    CALVE_CHECK(by_path(&relisted, &r->c.relisted_after, err));
    CALVE_CHECK(calve_entries_of(&by_key, &r->c.added_deletes, CALVE_EQUALITY_DELETES, err));
    for (runner *one = r->runners.items; one < r->runners.items + r->started; one++) {
        CALVE_CHECK(take_affected(r, one, 0, &removed, &relisted, err));
        CALVE_CHECK(take_affected(r, one, 1, &removed, &relisted, err));
        CALVE_CHECK(strike_missing(r, &one->trail->missing, &by_key, err));
        *matters |=
            one->leaving[0].count || one->leaving[1].count || one->ended.count || one->trail->missing.count;
    }
done:
    calve_map_free(&removed);
    calve_map_free(&relisted);
    CALVE_VEC_FREE(&by_key);
    return st;
}

static calve_status cancel_bystanders(race *r, calve_error *err) {
    calve_comparison *c = &r->c;
    CALVE_TRY(calve_compare_replaced(c, err));
    r->copy_columns = r->schema = calve_schema_at(c->view.metadata, c->after)->type;
    r->carries_ids = false;
    if (calve_comparison_has_lineage(c)) {
        calve_row_set carried = {0};
        calve_status st = calve_take_carried(&carried, &c->in, &c->view, err);
        r->carries_ids = carried.count > 0;
        if (st == CALVE_OK) st = calve_row_set_unite(&c->in, &carried, err);
        calve_row_set_free(&carried);
        CALVE_TRY(st);
    }
    if (r->carries_ids)
        CALVE_TRY(calve_schema_union(&r->copy_columns, &r->arena, r->schema, &calve_row_id_column, err));
    for (size_t i = 0; i < 2 * r->started; i++)
        CALVE_TRY(calve_row_set_subtract(&c->out, &r->runners.items[i / 2].leaving[i % 2], err));
    CALVE_TRY(calve_cancel_rows(&c->out, &c->in, &c->view, r->copy_columns, err));
    return calve_row_set_unite(&r->unclaimed, &c->in, err);
}

static calve_status move_to(calve_row_set *to, race *r, calve_row_set *from, calve_row_set *candidates,
                            const calve_type *columns, calve_error *err) {
    calve_row_set found = {0};
    calve_status st;
    CALVE_CHECK(calve_pair_rows(NULL, &found, from, candidates, &r->c.view, columns, err));
    CALVE_CHECK(calve_row_set_detach(&found, &r->audit->arena, err));
    st = calve_row_set_unite(to, &found, err);
done:
    calve_row_set_free(&found);
    return st;
}

/* Finds the copies of a finding's rows among `candidates`, and then their later versions. */
static calve_status find_successors(race *r, runner *one, calve_row_set *candidates, calve_error *err) {
    calve_trail *trail = one->trail;
    const calve_snapshot *commit = r->c.after;
    /* A reload writes each of its rows on purpose. */
    calve_row_set *copies = calve_commit_is_reload(commit) ? &trail->changed : &trail->live;
    CALVE_TRY(move_to(copies, r, &one->leaving[0], candidates, r->copy_columns, err));
    CALVE_TRY(move_to(&trail->changed, r, &one->leaving[1], candidates, r->copy_columns, err));
    CALVE_TRY(calve_row_set_unite(&one->ended, &one->leaving[0], err));
    CALVE_TRY(calve_row_set_unite(&one->ended, &one->leaving[1], err));
    if (r->carries_ids)
        CALVE_TRY(move_to(&trail->changed, r, &one->ended, candidates, &calve_row_id_column, err));
    if (one->finding->key)
        CALVE_TRY(move_to(&trail->changed, r, &one->ended, candidates, one->finding->key, err));
    /* An update may have changed the key too, so a row that went while others came is not known to be gone.
     */
    uint64_t ended = calve_row_set_count(&one->ended), written = calve_row_set_count(candidates);
    if (!r->carries_ids) trail->untraced += CALVE_MIN(ended, written);
    return CALVE_OK;
}

static calve_status find_restored(race *r, const runner *one, calve_error *err) {
    calve_row_set *missing = &one->trail->missing;
    CALVE_TRY(calve_pair_rows(NULL, NULL, missing, &r->unclaimed, &r->c.view, r->schema, err));
    if (!one->finding->key) return CALVE_OK;
    uint64_t count = calve_row_set_count(missing);
    CALVE_TRY(calve_pair_rows(NULL, NULL, missing, &r->unclaimed, &r->c.view, one->finding->key, err));
    one->trail->untraced += count - calve_row_set_count(missing);
    return CALVE_OK;
}

/* Findings about different rows of equal value must end up with different copies, and findings about the same
 * rows with the same ones. */
static calve_status hand_over(race *r, runner *one, calve_error *err) {
    calve_row_set shared = {0}, all = {0};
    calve_status st;
    CALVE_CHECK(calve_row_set_unite(&shared, &one->leaving[0], err));
    CALVE_CHECK(calve_row_set_intersect(&shared, &r->claimed, err));
    CALVE_CHECK(calve_row_set_unite(&r->claimed, &one->leaving[0], err));
    if (shared.count) CALVE_CHECK(calve_row_set_unite(&all, &r->c.in, err));
    st = find_successors(r, one, shared.count ? &all : &r->unclaimed, err);
done:
    calve_row_set_free(&shared);
    calve_row_set_free(&all);
    return st;
}

static calve_status pass_commit(race *r, const calve_view *view, const calve_snapshot *parent,
                                const calve_snapshot *commit, calve_error *err) {
    bool matters = false;
    calve_status st;
    CALVE_CHECK(calve_comparison_begin(&r->c, view, parent, commit, err));
    CALVE_CHECK(take_all_affected(&matters, r, err));
    if (!matters || !r->c.added_data.count) goto done;
    CALVE_CHECK(cancel_bystanders(r, err));
    for (size_t i = 0; i < r->started; i++) CALVE_CHECK(hand_over(r, &r->runners.items[i], err));
    for (size_t i = 0; i < r->started; i++) CALVE_CHECK(find_restored(r, &r->runners.items[i], err));
done:
    for (runner *one = r->runners.items; one < r->runners.items + r->started; one++) {
        calve_row_set_free(&one->leaving[0]);
        calve_row_set_free(&one->leaving[1]);
        calve_row_set_free(&one->ended);
    }
    calve_row_set_free(&r->unclaimed);
    calve_row_set_free(&r->claimed);
    calve_comparison_free(&r->c);
    calve_arena_free(&r->arena);
    return st;
}

static size_t place_in(const calve_line *line, const calve_snapshot *snapshot) {
    size_t at = 0;
    while (at < line->count && line->items[at] != snapshot) at++;
    return at;
}

static calve_status enter(race *r, calve_finding *finding, const calve_ref *ref, const calve_line *line,
                          calve_error *err) {
    if (!finding->is_exact || finding->state == CALVE_ACCEPTED ||
        place_in(line, finding->snapshot) == line->count ||
        (finding->is_rollback && strcmp(ref->name, "main") != 0))
        return CALVE_OK;
    CALVE_TRY(CALVE_VEC_PUSH(&finding->trails, ((calve_trail){ref}), err));
    calve_trail *trail = &finding->trails.items[finding->trails.count - 1];
    CALVE_TRY(calve_row_set_unite(&trail->live, &finding->wrong, err));
    CALVE_TRY(calve_row_set_unite(&trail->missing, &finding->missing, err));
    runner one = {finding, trail, place_in(line, finding->start)};
    CALVE_TRY(CALVE_VEC_PUSH(&r->runners, one, err));
    size_t at = r->runners.count - 1;
    for (; at && r->runners.items[at - 1].start > one.start; at--)
        r->runners.items[at] = r->runners.items[at - 1];
    r->runners.items[at] = one;
    return CALVE_OK;
}

/* The rows that were being followed cannot be found any more. */
static calve_status lose_track(race *r, const bool *had_rows, const calve_error *why, calve_error *err) {
    const char *problem = calve_arena_strdup(&r->audit->arena, why->message);
    CALVE_TRY(calve_allocated(problem, err));
    for (size_t i = 0; i < r->started; i++) {
        calve_trail *trail = r->runners.items[i].trail;
        if (had_rows[i]) trail->problem = problem;
        calve_row_set_free(&trail->live);
        calve_row_set_free(&trail->changed);
        calve_row_set_free(&trail->missing);
    }
    return CALVE_OK;
}

static void count_rows(calve_trail *trail) {
    trail->count.live = (int64_t)calve_row_set_count(&trail->live);
    trail->count.changed = (int64_t)(calve_row_set_count(&trail->changed) + trail->untraced);
    trail->count.missing = (int64_t)calve_row_set_count(&trail->missing);
}

static calve_status follow_to(calve_audit *audit, calve_walk *walk, const calve_ref *ref, calve_error *err) {
    const calve_metadata *metadata = audit->view.metadata;
    race r = {audit};
    calve_arena arena = {0};
    calve_line line;
    bool *had_rows;
    calve_status st;
    CALVE_CHECK(
        calve_line_of(&line, &arena, metadata, calve_metadata_snapshot(metadata, ref->snapshot_id), err));
    for (size_t i = 0; i < audit->findings.count; i++)
        CALVE_CHECK(enter(&r, audit->findings.items[i], ref, &line, err));
    CALVE_CHECK(calve_allocated(had_rows = CALVE_ARENA_NEW(&arena, bool, r.runners.count), err));
    for (size_t at = 1; at < line.count; at++) {
        bool any = false;
        while (r.started < r.runners.count && r.runners.items[r.started].start < at) r.started++;
        for (size_t i = 0; i < r.started; i++) any |= had_rows[i] = has_rows(r.runners.items[i].trail);
        if (!any) continue;
        CALVE_CHECK(calve_walk_step(walk, "follow rows", at, line.count, err));
        st = pass_commit(&r, &walk->view, line.items[at - 1], line.items[at], err);
        CALVE_CHECK(calve_is_lost_evidence(st) ? lose_track(&r, had_rows, err, err) : st);
    }
    for (size_t i = 0; i < r.runners.count; i++) count_rows(r.runners.items[i].trail);
done:
    CALVE_VEC_FREE(&r.runners);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_audit_follow(calve_audit *audit, calve_walk *walk, calve_error *err) {
    const calve_metadata *metadata = audit->view.metadata;
    for (size_t i = 0; audit->findings.count && i < metadata->ref_count; i++)
        CALVE_TRY(follow_to(audit, walk, &metadata->refs[i], err));
    return CALVE_OK;
}
