/* concatenate.c: all of a group or none of it. Copying its large files and encoding its small ones would
 * leave two files where one was wanted, for the next run to merge again. */
#include "ops/maintain/concatenate.h"

enum {
    GOOD_ROW_GROUP_BYTES = 8 << 20,
    MOST_SOURCES = 128 /* the verifier opens those of one file together */
};

typedef struct {
    calve_bitset live;
    int64_t live_bytes;
    bool fits;
} candidate;

typedef struct {
    const calve_rewrite *like;
    const calve_plan *plan;
    calve_group group;
    int64_t good_bytes, max_bytes;
    candidate *files;
} merger;

static calve_status examine(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    merger *m = context;
    candidate *c = &m->files[index];
    calve_open_file file;
    calve_rewrite rewrite = *m->like;
    rewrite.file = &file;
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, m->plan, m->group.first + index, err));
    CALVE_CHECK(calve_rewrite_fits(&c->fits, &rewrite, false, err));
    if (!c->fits) goto done;
    CALVE_CHECK(calve_bitset_init(&c->live, file.datafile->row_count, true, err));
    CALVE_CHECK(calve_live_rows(&c->live, &file, err));
    double share = (double)calve_bitset_count(&c->live) / (double)CALVE_MAX(c->live.size, 1);
    c->live_bytes = (int64_t)((double)file.entry->file_size * share);
    c->fits = c->live_bytes <= m->max_bytes &&
              c->live_bytes / (int64_t)CALVE_MAX(file.datafile->split_count, 1) >= m->good_bytes;
done:
    calve_plan_close(&file);
    return st;
}

static calve_status append(calve_spliced_file *to, const merger *m, size_t index, calve_error *err) {
    calve_open_file file;
    calve_rewrite rewrite = *m->like;
    rewrite.file = &file;
    calve_status st = calve_plan_open(&file, m->plan, m->group.first + index, err);
    if (st == CALVE_OK) st = calve_change_touch(&rewrite.touch, rewrite.change, file.entry, NULL, true, err);
    if (st == CALVE_OK) st = calve_spliced_file_add(to, &rewrite, &m->files[index].live, false, err);
    calve_plan_close(&file);
    return st;
}

static calve_status append_all(const merger *m, int64_t target_bytes, calve_error *err) {
    calve_change *change = m->like->change;
    calve_spliced_file to = {0};
    int64_t bytes = 0;
    calve_status st;
    for (size_t i = 0, sources = 0; i < m->group.count; i++, sources++) {
        if (sources == MOST_SOURCES || bytes >= target_bytes ||
            bytes + m->files[i].live_bytes > m->max_bytes) {
            CALVE_CHECK(calve_spliced_file_finish(&to, change, err));
            sources = 0;
            bytes = 0;
        }
        CALVE_CHECK(calve_env_check(change->view.env, err));
        CALVE_CHECK(append(&to, m, i, err));
        bytes += m->files[i].live_bytes;
    }
    st = calve_spliced_file_finish(&to, change, err);
done:
    calve_spliced_file_discard(&to);
    return st;
}

calve_status calve_concatenate(bool *done, const calve_rewrite *like, const calve_plan *plan,
                               calve_group group, const calve_groups *sizes, calve_error *err) {
    merger m = {like, plan, group, CALVE_MIN(like->options->row_group_bytes / 2 + 1, GOOD_ROW_GROUP_BYTES),
                sizes->max_bytes};
    const calve_sort_order *order = plan->view.metadata->sort_order;
    const calve_entry *first = plan->files[group.first].entry;
    *done = group.count > 1 && !(order && order->field_count);
    for (size_t i = 0; *done && i < group.count; i++) {
        const calve_entry *entry = plan->files[group.first + i].entry;
        *done =
            entry->file_size >= m.good_bytes && calve_bytes_equal(entry->partition_key, first->partition_key);
    }
    if (!*done) return CALVE_OK;
    CALVE_TRY(calve_allocated(m.files = CALVE_NEW(candidate, group.count), err));
    calve_status st = calve_env_run(plan->view.env, NULL, group.count, examine, &m, err);
    for (size_t i = 0; i < group.count; i++) *done &= m.files[i].fits;
    if (st == CALVE_OK && *done)
        st = append_all(&m, group.live_bytes <= sizes->max_bytes ? sizes->max_bytes : sizes->target_bytes,
                        err);
    for (size_t i = 0; i < group.count; i++) calve_bitset_free(&m.files[i].live);
    calve_free(m.files);
    return st;
}
