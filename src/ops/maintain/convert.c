/* convert.c: finds each file's dead rows from the key columns alone, and writes them down as positions.
 *
 * No data file changes. The new deletes take a fresh sequence number, and the snapshot is labelled "delete",
 * so that a compaction which is already running notices them. */
#include "ops/maintain/convert.h"

#include "commit/mask_writer.h"
#include "ops/commands.h"

enum { MASK_FILE_BYTES = 900, BYTES_PER_POSITION = 2 }; /* for a dry run's estimate */

typedef struct {
    const calve_conversion *options;
    calve_chore *chore;
    calve_plan *plan;
    calve_mask_writer *masks;
    bool *is_masked_anew; /* for each of the plan's files */
    atomic_int_fast64_t mask_count, positions;
} conversion;

static bool has_a_good_mask(const conversion *c, const calve_entries *own) {
    if (own->count != 1) return own->count == 0;
    const calve_conversion *options = c->options;
    if (options->rewrite_all || (options->must_go && options->must_go(options->self, own->items[0])))
        return false;
    return c->plan->view.metadata->format_version < 3 || calve_entry_is_vector(own->items[0]);
}

static calve_status find_dead(calve_bitset *dead, const conversion *c, const calve_open_file *file,
                              const calve_bitset *masked, calve_error *err) {
    if (c->options->positions_only) {
        CALVE_TRY(calve_bitset_copy(dead, masked, err));
        if (file->planned->shared_dead.size) calve_bitset_or(dead, &file->planned->shared_dead);
        return CALVE_OK;
    }
    CALVE_TRY(calve_bitset_init(dead, masked->size, true, err));
    CALVE_TRY(calve_live_rows(dead, file, err));
    calve_bitset_invert(dead);
    return CALVE_OK;
}

static calve_status convert_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    conversion *c = context;
    const calve_planned_file *planned = &c->plan->files[index];
    bool is_good = has_a_good_mask(c, &planned->own_deletes);
    if (is_good && planned->delete_count == planned->own_deletes.count) return CALVE_OK;
    calve_open_file file;
    calve_bitset masked = {0}, dead = {0};
    calve_touch *touch;
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, c->plan, index, err));
    CALVE_CHECK(calve_bitset_init(&masked, file.datafile->row_count, false, err));
    CALVE_CHECK(calve_own_deleted_rows(&masked, &file, err));
    CALVE_CHECK(find_dead(&dead, c, &file, &masked, err));
    if (is_good && calve_bitset_equal(&dead, &masked)) goto done;
    c->is_masked_anew[index] = true;
    c->mask_count++;
    c->positions += (int64_t)calve_bitset_count(&dead);
    CALVE_CHECK(calve_change_touch(&touch, c->chore->change, file.entry, NULL, false, err));
    if (!c->chore->dry_run) st = calve_mask_writer_add(c->masks, &file, &dead, err);
done:
    calve_bitset_free(&masked);
    calve_bitset_free(&dead);
    calve_plan_close(&file);
    return st;
}

static calve_status drop_superseded(const conversion *c, calve_error *err) {
    const calve_change *change = c->chore->change;
    calve_map settled = {0}, kept = {0};
    calve_entries deletes = {0};
    calve_status st;
    for (size_t i = 0; i < c->plan->file_count; i++) {
        const calve_planned_file *file = &c->plan->files[i];
        CALVE_CHECK(calve_map_put(&settled, CALVE_KEY(file->entry), c, err));
        if (!c->is_masked_anew[i] && file->own_deletes.count)
            CALVE_CHECK(calve_map_put(&kept, CALVE_KEY(file->own_deletes.items[0]), c, err));
    }
    if (c->options->positions_only)
        CALVE_CHECK(calve_view_files(NULL, &deletes, &change->view, change->read, err));
    for (size_t i = 0; i < deletes.count; i++)
        if (deletes.items[i]->content == CALVE_EQUALITY_DELETES)
            CALVE_CHECK(calve_map_put(&kept, CALVE_KEY(deletes.items[i]), c, err));
    st = calve_chore_drop_deletes(c->chore, &settled, &kept, err);
done:
    calve_map_free(&settled);
    calve_map_free(&kept);
    CALVE_VEC_FREE(&deletes);
    return st;
}

static calve_status convert_share(void *context, calve_plan *share, calve_error *err) {
    conversion *c = context;
    calve_change *change = c->chore->change;
    c->plan = share;
    CALVE_TRY(
        calve_allocated(c->is_masked_anew = CALVE_ARENA_NEW(&change->arena, bool, share->file_count), err));
    CALVE_TRY(calve_mask_writer_new(&c->masks, c->chore->job->txn, change, err));
    calve_status st;
    CALVE_CHECK(
        calve_env_run(share->view.env, "converting deletes", share->file_count, convert_file, c, err));
    CALVE_CHECK(calve_mask_writer_finish(c->masks, err));
    c->chore->foreseen.deletes =
        (calve_heap){c->mask_count, c->mask_count * MASK_FILE_BYTES + c->positions * BYTES_PER_POSITION};
    st = drop_superseded(c, err);
done:
    calve_mask_writer_free(c->masks);
    return st;
}

static calve_status convert(calve_chore *chore, void *context, calve_error *err) {
    conversion c = {context, chore};
    calve_entries files = {0};
    calve_workload work = {.files = &files, .run = convert_share, .context = &c};
    calve_status st = calve_chore_choose(&files, chore, c.options->where, err);
    if (st == CALVE_OK) st = calve_chore_run(chore, &work, err);
    CALVE_VEC_FREE(&files);
    return st;
}

calve_status calve_convert_deletes(calve_upkeep *out, const calve_target *target,
                                   const calve_conversion *options, calve_error *err) {
    calve_conversion copy = *options;
    return calve_upkeep_run(out, target, "convert-deletes", convert, &copy, err);
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    calve_conversion options = {calve_props_get(&arguments->options, "where", NULL),
                                calve_option_is_on(arguments, "positions-only"),
                                calve_option_is_on(arguments, "rewrite-all")};
    calve_target target = calve_target_of(session, arguments);
    calve_upkeep upkeep = {0};
    CALVE_TRY(calve_convert_deletes(&upkeep, &target, &options, err));
    return calve_upkeep_report(out, session, &upkeep, err);
}

const calve_command calve_convert_deletes_command = {
    .name = "convert-deletes",
    .operands = "TABLE",
    .summary = "Turn equality deletes into position deletes or vectors, rewriting no data",
    .examples = "calve convert-deletes db.events",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"where", "EXPR", "only the deletes of files that may hold such rows"},
            {"positions-only", NULL, "only merge position deletes, and leave equality deletes"},
            {"rewrite-all", NULL, "also rewrite position deletes that are as they should be"},
            {"branch", "NAME", "the branch to change; default main"},
            {0},
        },
    .run = run,
};
