/* groups.c: chooses files by size, number of delete files and share of dead rows, and packs them.
 *
 * A group never crosses a partition, except that the files of earlier specs are regrouped as one. Small files
 * are packed in the order of their age, so that rows which arrived together stay together. */
#include "ops/maintain/groups.h"

#include "scan/plan.h"

#define LARGEST_SIZE (INT64_C(1) << 50) /* so that sums and percentages of claimed sizes cannot overflow */

typedef struct {
    const calve_entry *entry;
    calve_bytes bucket;
    size_t rank;
    int64_t dead_rows; /* at least */
    bool is_due;       /* it is rewritten even if it is alone */
} candidate;

typedef struct {
    calve_groups *out;
    const calve_compaction *options;
    const calve_change *change;
    CALVE_VEC(candidate) files;
    CALVE_VEC(size_t) unsure; /* files whose dead rows must be counted to decide */
} planner;

static calve_status settle_sizes(calve_groups *out, const calve_compaction *options,
                                 const calve_metadata *metadata, calve_error *err) {
    int64_t target = options->target_bytes;
    if (!target)
        CALVE_TRY(
            calve_props_int(&target, &metadata->properties, "write.target-file-size-bytes", 512 << 20, err));
    target = out->target_bytes = CALVE_MIN(CALVE_MAX(target, 1), LARGEST_SIZE);
    out->min_bytes = options->min_bytes ? options->min_bytes : target * 75 / 100;
    out->max_bytes = options->max_bytes ? options->max_bytes : target * 180 / 100;
    if (out->min_bytes <= target && target <= out->max_bytes) return CALVE_OK;
    return calve_error_set(err, CALVE_USAGE,
                           "the target size, %s, must lie between --min-file-size and --max-file-size",
                           CALVE_SIZE_TEXT(target));
}

static int64_t live_bytes(const candidate *file) {
    int64_t rows = file->entry->record_count,
            size = CALVE_MIN(CALVE_MAX(file->entry->file_size, 0), LARGEST_SIZE);
    if (rows <= 0) return size;
    return (int64_t)((calve_int128)size * (rows - CALVE_MIN(file->dead_rows, rows)) / rows);
}

static bool is_too_dead(const planner *p, const candidate *file) {
    return file->dead_rows > 0 && (calve_int128)file->dead_rows * 1000 >=
                                      (calve_int128)file->entry->record_count * p->options->dead_permille;
}

static bool is_out_of_order(const planner *p, const calve_entry *entry) {
    const char *order = p->options->order;
    return order && (*order || entry->sort_order_id != p->change->view.metadata->sort_order->id);
}

static calve_status consider(planner *p, const calve_entry *entry, const calve_entries *deletes,
                             calve_error *err) {
    candidate file = {entry, .rank = p->files.count};
    if (entry->spec_id == p->change->view.metadata->spec->id) file.bucket = entry->partition_key;
    bool is_exact = deletes->count <= 1;
    for (size_t i = 0; i < deletes->count; i++) {
        const calve_entry *delete = deletes->items[i];
        if (delete->content == CALVE_POSITION_DELETES && calve_entry_target(delete).data)
            file.dead_rows = CALVE_MAX(file.dead_rows, delete->record_count);
        else
            is_exact = false;
    }
    file.is_due = p->options->rewrite_all || is_out_of_order(p, entry) ||
                  (int64_t)deletes->count >= p->options->delete_file_threshold || is_too_dead(p, &file) ||
                  entry->file_size > p->out->max_bytes;
    if (!file.is_due && !is_exact) CALVE_TRY(CALVE_VEC_PUSH(&p->unsure, p->files.count, err));
    return CALVE_VEC_PUSH(&p->files, file, err);
}

static calve_status consider_all(planner *p, const calve_entries *chosen, calve_error *err) {
    calve_entries deletes = {0}, applicable = {0};
    calve_delete_index index = {0};
    calve_status st;
    CALVE_CHECK(calve_view_files(NULL, &deletes, &p->change->view, p->change->read, err));
    CALVE_CHECK(calve_delete_index_build(&index, &p->change->view, &deletes, err));
    for (size_t i = 0; i < chosen->count; i++) {
        if (p->options->may_choose && !p->options->may_choose(p->options->self, chosen->items[i])) continue;
        CALVE_CHECK(calve_deletes_for(&applicable, &index, chosen->items[i], err));
        CALVE_CHECK(consider(p, chosen->items[i], &applicable, err));
    }
done:
    calve_delete_index_free(&index);
    CALVE_VEC_FREE(&deletes);
    CALVE_VEC_FREE(&applicable);
    return st;
}

typedef struct {
    int64_t *dead;
    calve_plan *plan;
} census;

static calve_status count_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const census *c = context;
    calve_open_file open;
    calve_bitset live = {0};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&open, c->plan, index, err));
    CALVE_CHECK(calve_bitset_init(&live, open.datafile->row_count, true, err));
    CALVE_CHECK(calve_live_rows(&live, &open, err));
    c->dead[index] = (int64_t)(live.size - calve_bitset_count(&live));
done:
    calve_bitset_free(&live);
    calve_plan_close(&open);
    return st;
}

calve_status calve_count_dead(int64_t *dead, const calve_view *view, const calve_snapshot *snapshot,
                              const calve_entries *files, calve_error *err) {
    census c = {0};
    c.dead = dead;
    CALVE_TRY(calve_plan_new(&c.plan, view, snapshot, view->metadata->schema->type, files, err));
    calve_status st = calve_env_run(view->env, "counting dead rows", files->count, count_file, &c, err);
    calve_plan_free(c.plan);
    return st;
}

/* Manifests do not say how many of a file's rows an equality delete hits. */
static calve_status settle_unsure(planner *p, calve_session *session, calve_error *err) {
    const calve_division_ops *ops = calve_division_of(session);
    calve_entries files = {0};
    int64_t *dead = CALVE_NEW(int64_t, p->unsure.count);
    calve_status st;
    CALVE_TRY(calve_allocated(dead, err));
    for (size_t i = 0; i < p->unsure.count; i++)
        CALVE_CHECK(CALVE_VEC_PUSH(&files, p->files.items[p->unsure.items[i]].entry, err));
    CALVE_CHECK(ops->count_dead ? ops->count_dead(dead, session->division, p->change, &files, err)
                                : calve_count_dead(dead, &p->change->view, p->change->read, &files, err));
    for (size_t i = 0; i < p->unsure.count; i++) {
        candidate *file = &p->files.items[p->unsure.items[i]];
        file->dead_rows = dead[i];
        file->is_due = is_too_dead(p, file);
    }
done:
    calve_free(dead);
    CALVE_VEC_FREE(&files);
    return st;
}

static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    int order = calve_bytes_compare(a->bucket, b->bucket);
    if (!order) order = (a->entry->sequence > b->entry->sequence) - (a->entry->sequence < b->entry->sequence);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Keeps the group if it is worth its writing. */
static calve_status close_group(planner *p, const candidate *files, size_t count, calve_error *err) {
    calve_groups *out = p->out;
    calve_group group = {out->paths.count, count};
    bool is_due = count > 1 && (int64_t)count >= p->options->min_input_files;
    for (size_t i = 0; i < count; i++) {
        group.live_bytes = CALVE_MIN(group.live_bytes + live_bytes(&files[i]), LARGEST_SIZE);
        is_due |= files[i].is_due;
    }
    if (!is_due && !(count > 1 && group.live_bytes >= out->min_bytes)) return CALVE_OK;
    for (size_t i = 0; i < count; i++) {
        const char *path = calve_arena_strdup(&out->arena, files[i].entry->path);
        CALVE_TRY(calve_allocated(path, err));
        CALVE_TRY(CALVE_VEC_PUSH(&out->paths, path, err));
    }
    return CALVE_VEC_PUSH(&out->groups, group, err);
}

/* A file that is large enough by itself is a group of one, which can be spliced. */
static calve_status set_large_apart(planner *p, calve_error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < p->files.count; i++) {
        candidate file = p->files.items[i];
        if (!file.is_due && file.entry->file_size >= p->out->min_bytes) continue;
        if (!p->options->order && live_bytes(&file) >= p->out->min_bytes)
            CALVE_TRY(close_group(p, &file, 1, err));
        else
            p->files.items[kept++] = file;
    }
    p->files.count = kept;
    return CALVE_OK;
}

static calve_status pack(planner *p, calve_error *err) {
    const candidate *files = p->files.items;
    bool sorts = p->options->order != NULL;
    int64_t room = sorts ? CALVE_MIN(p->options->max_group_bytes, LARGEST_SIZE) : p->out->target_bytes;
    int64_t least = sorts ? 1 : p->out->min_bytes;
    for (size_t first = 0, end = 0; first < p->files.count; first = end) {
        int64_t bytes = 0;
        do bytes += live_bytes(&files[end++]);
        while (end < p->files.count && calve_bytes_equal(files[first].bucket, files[end].bucket) &&
               (bytes < least || bytes + live_bytes(&files[end]) <= room));
        CALVE_TRY(close_group(p, files + first, end - first, err));
    }
    return CALVE_OK;
}

/* A task's groups were made by the driver, which saw the whole table. */
static calve_status adopt_units(calve_groups *out, const calve_change *change, const calve_division *task,
                                calve_error *err) {
    calve_entries files = {0};
    calve_status st;
    CALVE_CHECK(calve_view_files(&files, NULL, &change->view, change->read, err));
    for (const calve_unit *unit = task->units; unit && unit < task->units + task->unit_count; unit++) {
        CALVE_CHECK(
            CALVE_VEC_PUSH(&out->groups, ((calve_group){out->paths.count, unit->count, unit->bytes}), err));
        for (size_t i = 0; i < unit->count; i++)
            CALVE_CHECK(CALVE_VEC_PUSH(&out->paths, files.items[out->paths.count]->path, err));
    }
done:
    CALVE_VEC_FREE(&files);
    return st;
}

calve_status calve_groups_plan(calve_groups *out, calve_chore *chore, const calve_compaction *options,
                               calve_error *err) {
    calve_groups_free(out);
    planner p = {out, options, chore->change};
    calve_entries chosen = {0};
    calve_status st;
    CALVE_CHECK(settle_sizes(out, options, chore->change->view.metadata, err));
    CALVE_CHECK(calve_chore_choose(&chosen, chore, options->where, err));
    if (calve_job_is_task(chore->job)) {
        st = adopt_units(out, chore->change, chore->job->session->division, err);
        goto done;
    }
    CALVE_CHECK(consider_all(&p, &chosen, err));
    if (p.unsure.count) CALVE_CHECK(settle_unsure(&p, chore->job->session, err));
    CALVE_VEC_SORT(&p.files, compare_candidates);
    CALVE_CHECK(set_large_apart(&p, err));
    st = pack(&p, err);
done:
    CALVE_VEC_FREE(&chosen);
    CALVE_VEC_FREE(&p.files);
    CALVE_VEC_FREE(&p.unsure);
    return st;
}

void calve_groups_free(calve_groups *groups) {
    CALVE_VEC_FREE(&groups->paths);
    CALVE_VEC_FREE(&groups->groups);
    calve_arena_free(&groups->arena);
    *groups = (calve_groups){0};
}
