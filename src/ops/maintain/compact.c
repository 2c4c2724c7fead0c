/* compact.c: rewrites groups of files in parallel, and commits them at once or in rounds.
 *
 * New files keep the sequence number of the snapshot that was read. Equality deletes that arrive meanwhile so
 * still apply to them, and a streaming writer is no conflict. */
#include "ops/maintain/compact.h"

#include "ops/maintain/concatenate.h"
#include "ops/maintain/order.h"
#include "ops/rewrite.h"

enum { JAVA_DEAD_PERMILLE = 300, JAVA_MIN_INPUT_FILES = 5 };
#define JAVA_GROUP_BYTES (INT64_C(100) << 30)

const calve_compaction calve_thorough_compaction = {.min_input_files = 2,
                                                    .delete_file_threshold = 1,
                                                    .dead_permille = JAVA_DEAD_PERMILLE,
                                                    .max_group_bytes = JAVA_GROUP_BYTES,
                                                    .max_commits = 1};
const calve_compaction calve_frugal_compaction = {.min_input_files = JAVA_MIN_INPUT_FILES,
                                                  .delete_file_threshold = INT64_MAX,
                                                  .dead_permille = JAVA_DEAD_PERMILLE,
                                                  .max_group_bytes = JAVA_GROUP_BYTES,
                                                  .max_commits = 1};

typedef struct {
    const calve_compaction *options;
    calve_groups groups;
    size_t first, end; /* the groups of this round */
} compaction;

/* One attempt at one round. */
typedef struct {
    const compaction *all;
    calve_chore *chore;
    calve_order order; /* no columns when packing, or when the table's order is meant */
    calve_write_options format;
    calve_entries files;
    CALVE_VEC(calve_group) groups; /* among `files` */
    calve_plan *plan;
    atomic_uint_fast64_t files_done, files_spliced;
} round_of_work;

typedef struct {
    calve_table_writer *writer;
    calve_orderer *orderer; /* or NULL */
} destination;

static calve_status deliver(void *context, calve_entry_reader *reader, calve_error *err) {
    destination *to = context;
    return to->orderer ? calve_orderer_add(to->orderer, &reader->batch, err)
                       : calve_table_writer_write(to->writer, &reader->batch, err);
}

static void report_progress(round_of_work *r, size_t files) {
    const calve_env *env = r->chore->change->view.env;
    uint64_t done = atomic_fetch_add(&r->files_done, files) + files;
    if (env->progress) env->progress(env->self, "compacting", done, r->files.count);
}

static calve_status carry_over(round_of_work *r, size_t index, bool may_splice, destination *to,
                               calve_error *err) {
    calve_change *change = r->chore->change;
    const calve_env *env = change->view.env;
    calve_open_file file;
    calve_bitset live = {0};
    calve_rewrite rewrite = {r->chore->job->txn, change, &r->format, &file};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, r->plan, index, err));
    CALVE_CHECK(calve_bitset_init(&live, file.datafile->row_count, true, err));
    CALVE_CHECK(calve_live_rows(&live, &file, err));
    CALVE_CHECK(calve_change_touch(&rewrite.touch, change, file.entry, NULL, true, err));
    bool done = rewrite.touch->emptied = !calve_bitset_count(&live);
    if (!done && may_splice) CALVE_CHECK(calve_rewrite_splice(&done, &rewrite, &live, false, err));
    r->files_spliced += rewrite.touch->spliced != NULL;
    calve_read_request request = {file.entry, file.datafile, change->stored, &live, .pool = env->pool};
    if (!done) CALVE_CHECK(calve_read_each(env, &request, deliver, to, err));
    report_progress(r, 1);
done:
    calve_bitset_free(&live);
    calve_plan_close(&file);
    return st;
}

static calve_status rewrite_group(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    round_of_work *r = context;
    const calve_groups *sizes = &r->all->groups;
    calve_group group = r->groups.items[index];
    bool copied = false;
    calve_rewrite like = {r->chore->job->txn, r->chore->change, &r->format};
    if (!r->all->options->order) CALVE_TRY(calve_concatenate(&copied, &like, r->plan, group, sizes, err));
    if (copied) {
        r->files_spliced += group.count;
        report_progress(r, group.count);
        return CALVE_OK;
    }
    bool fits_one_file = group.live_bytes <= sizes->max_bytes;
    bool may_splice = fits_one_file && group.count == 1 && !r->all->options->order;
    /* Cutting at the target what nearly fits would leave a sliver for the next run. */
    calve_table_writer_options options = {.target_bytes =
                                              fits_one_file ? sizes->max_bytes : sizes->target_bytes,
                                          .presorted = r->order.count > 0,
                                          .keeps_sequence = true};
    destination to = {0};
    calve_status st;
    CALVE_CHECK(calve_table_writer_open(&to.writer, r->chore->job->txn, r->chore->change, &options, err));
    if (r->order.count)
        CALVE_CHECK(calve_orderer_new(&to.orderer, r->chore->change, &r->order, r->files.items + group.first,
                                      group.count, err));
    for (size_t i = 0; i < group.count; i++)
        CALVE_CHECK(carry_over(r, group.first + i, may_splice, &to, err));
    if (to.orderer) CALVE_CHECK(calve_orderer_drain(to.orderer, to.writer, err));
    st = calve_table_writer_finish(to.writer, err);
done:
    calve_orderer_free(to.orderer);
    calve_table_writer_free(to.writer);
    return st;
}

static calve_status drop_deletes(round_of_work *r, calve_error *err) {
    calve_map rewritten = {0}, needed = {0};
    calve_status st;
    for (size_t i = 0; i < r->files.count; i++)
        CALVE_CHECK(calve_map_put(&rewritten, CALVE_KEY(r->files.items[i]), r, err));
    st = calve_chore_drop_deletes(r->chore, &rewritten, &needed, err);
done:
    calve_map_free(&rewritten);
    calve_map_free(&needed);
    return st;
}

static calve_status rewrite_share(void *context, calve_plan *share, calve_error *err) {
    round_of_work *r = context;
    calve_change *change = r->chore->change;
    const calve_view *view = &change->view;
    CALVE_TRY(calve_table_write_options(&r->format, &change->arena, view->metadata, CALVE_DATA, err));
    r->plan = share;
    CALVE_TRY(calve_env_run(view->env, NULL, r->groups.count, rewrite_group, r, err));
    r->chore->files_spliced = (int64_t)r->files_spliced;
    return drop_deletes(r, err);
}

static calve_status rehearse_groups(round_of_work *r, calve_error *err) {
    const calve_groups *sizes = &r->all->groups;
    calve_heap *added = &r->chore->foreseen.data;
    for (size_t i = 0; i < r->groups.count; i++) {
        int64_t bytes = r->groups.items[i].live_bytes;
        added->files += bytes <= sizes->max_bytes ? bytes > 0 : (bytes - 1) / sizes->target_bytes + 1;
        added->bytes += bytes;
    }
    calve_touch *touch;
    for (size_t i = 0; i < r->files.count; i++)
        CALVE_TRY(calve_change_touch(&touch, r->chore->change, r->files.items[i], NULL, true, err));
    return drop_deletes(r, err);
}

/* A later round runs on a later snapshot, from which others may have taken some of its files. */
static calve_status find_files(round_of_work *r, calve_error *err) {
    const calve_groups *planned = &r->all->groups;
    const calve_change *change = r->chore->change;
    calve_entries data = {0};
    calve_map by_path = {0};
    calve_status st;
    CALVE_CHECK(calve_view_files(&data, NULL, &change->view, change->read, err));
    for (size_t i = 0; i < data.count; i++)
        CALVE_CHECK(calve_map_put(&by_path, calve_bytes_of(data.items[i]->path), data.items[i], err));
    if (by_path.entries.count != data.count)
        CALVE_CHECK(calve_error_set(err, CALVE_CORRUPT, "snapshot %" PRId64 " lists a data file twice",
                                    change->read->id));
    for (size_t g = r->all->first; g < r->all->end; g++) {
        calve_group group = planned->groups.items[g], found = {r->files.count, 0, group.live_bytes};
        for (size_t i = group.first; i < group.first + group.count; i++) {
            const calve_entry *entry = calve_map_get(&by_path, calve_bytes_of(planned->paths.items[i]));
            if (entry) CALVE_CHECK(CALVE_VEC_PUSH(&r->files, entry, err));
        }
        found.count = r->files.count - found.first;
        if (found.count) CALVE_CHECK(CALVE_VEC_PUSH(&r->groups, found, err));
    }
done:
    calve_map_free(&by_path);
    CALVE_VEC_FREE(&data);
    return st;
}

static calve_status find_order(calve_order *out, const char *text, const calve_metadata *metadata,
                               calve_error *err) {
    if (text && *text) return calve_order_parse(out, metadata->schema->type, text, err);
    if (!text || (metadata->sort_order && metadata->sort_order->field_count)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID,
                           "the table has no sort order: give one with --sort or --zorder");
}

static calve_status rewrite_groups(round_of_work *r, calve_error *err) {
    calve_unit *units = CALVE_ARENA_NEW(&r->chore->change->arena, calve_unit, r->groups.count);
    CALVE_TRY(calve_allocated(units, err));
    for (size_t i = 0; i < r->groups.count; i++)
        units[i] = (calve_unit){r->groups.items[i].count, r->groups.items[i].live_bytes};
    calve_workload work = {NULL, &r->files, units, r->groups.count, rewrite_share, r};
    return calve_chore_run(r->chore, &work, err);
}

static calve_status run_round(calve_chore *chore, void *context, calve_error *err) {
    compaction *c = context;
    round_of_work r = {c, chore};
    calve_status st;
    CALVE_CHECK(find_order(&r.order, c->options->order, chore->change->view.metadata, err));
    if (c->first == 0) CALVE_CHECK(calve_groups_plan(&c->groups, chore, c->options, err));
    size_t count = c->groups.groups.count, rounds = chore->dry_run ? 1 : (size_t)c->options->max_commits;
    c->end = CALVE_MIN(count, c->first + count / rounds + (count % rounds != 0));
    CALVE_CHECK(find_files(&r, err));
    st = chore->dry_run ? rehearse_groups(&r, err) : rewrite_groups(&r, err);
done:
    CALVE_VEC_FREE(&r.files);
    CALVE_VEC_FREE(&r.groups);
    return st;
}

calve_status calve_compact(calve_upkeep *out, const calve_target *target, const calve_compaction *options,
                           calve_error *err) {
    if (target->session->division && options->max_commits > 1)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "tasks end in one commit, so they cannot make partial progress: compact a "
                               "part at a time with --where");
    compaction c = {options};
    calve_status st, lost = CALVE_OK;
    do {
        /* One busy partition should not keep the others from their turn. `err` keeps the reason. */
        st = calve_upkeep_run(out, target, "compact", run_round, &c, err);
        if (c.end <= c.first) break;
        if (st == CALVE_CONFLICT) {
            lost = st;
            st = CALVE_OK;
        }
        c.first = c.end;
    } while (st == CALVE_OK && c.first < c.groups.groups.count);
    if (st == CALVE_OK) st = lost;
    if (st != CALVE_OK && out->commits)
        calve_error_append(err, "; what %s rewrote, %s, stays committed",
                           CALVE_COUNT_TEXT(out->commits, "other round"),
                           CALVE_COUNT_TEXT(out->data_files_removed, "data file"));
    calve_groups_free(&c.groups);
    return calve_status_after(st, out->commits > 0);
}
