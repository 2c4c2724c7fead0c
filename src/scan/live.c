/* live.c: the live rows of a data file, and those of them that meet a condition. */
#include "scan/equality.h"

enum { FILTER_ROWS = 4 * CALVE_BATCH_ROWS };

static bool is_empty(const calve_bitset *rows) {
    return calve_bitset_next(rows, 0, true) == rows->size;
}

calve_status calve_live_rows(calve_bitset *rows, const calve_open_file *file, calve_error *err) {
    const calve_planned_file *planned = file->planned;
    if (!planned->delete_count || is_empty(rows)) return CALVE_OK;
    if (planned->shared_dead.size) calve_bitset_subtract(rows, &planned->shared_dead);
    if (planned->keyed_dead.size) calve_bitset_subtract(rows, &planned->keyed_dead);
    calve_bitset dead = {0};
    calve_status st;
    CALVE_CHECK(calve_bitset_init(&dead, rows->size, false, err));
    CALVE_CHECK(calve_own_deleted_rows(&dead, file, err));
    CALVE_CHECK(calve_key_tables_probe(&dead, file, rows, err));
    calve_bitset_subtract(rows, &dead);
done:
    calve_bitset_free(&dead);
    return st;
}

typedef struct {
    const calve_open_file *file;
    const calve_expr *condition;
    const calve_type *columns;
    const calve_bitset *candidates;
    calve_bitset matches;
} filtering;

/* The file's own filter works on dictionaries, and decodes a column only for the rows still in the running.
 */
static calve_status filter_in_file(void *context, uint64_t first, uint64_t end, calve_error *err) {
    filtering *f = context;
    calve_row_filter *filter = NULL;
    calve_buf mask = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_resize(&mask, FILTER_ROWS, err));
    while ((first = calve_bitset_next(f->candidates, first, true)) < end) {
        size_t count = (size_t)CALVE_MIN(end - first, FILTER_ROWS - first % 64);
        CALVE_CHECK(calve_env_check(f->file->plan->view.env, err));
        if (!filter)
            CALVE_CHECK(calve_row_filter_open(&filter, f->file->datafile, f->file->plan->schema, f->condition,
                                              f->candidates, err));
        calve_bitset_to_mask(mask.data, f->candidates, first, count);
        CALVE_CHECK(calve_row_filter_apply(mask.data, filter, first, count, err));
        calve_bitset_from_mask(&f->matches, first, mask.data, count);
        first += count;
    }
done:
    calve_row_filter_free(filter);
    calve_buf_free(&mask);
    return st;
}

static calve_status filter_with_metadata(void *context, uint64_t first, uint64_t end, calve_error *err) {
    filtering *f = context;
    calve_read_request request = {f->file->entry, f->file->datafile, f->columns, f->candidates, first, end};
    return calve_read_matches(&f->matches, f->file->plan->view.env, &request, f->condition, err);
}

calve_status calve_matching_rows(calve_bitset *rows, const calve_open_file *file, const calve_expr *condition,
                                 calve_error *err) {
    const calve_plan *plan = file->plan;
    if (calve_entry_outcomes(condition, plan->view.metadata, file->entry, false) == CALVE_MAY_TRUE)
        return calve_live_rows(rows, file, err);

    calve_arena arena = {0};
    filtering f = {file, condition, .candidates = rows};
    calve_status st;
    CALVE_CHECK(calve_columns_read(&f.columns, &arena, plan->schema, &condition, 1, err));
    bool stored = !calve_reads_metadata(f.columns);
    if (stored) CALVE_CHECK(calve_datafile_prune(rows, file->datafile, plan->schema, condition, err));
    /* Both steps only clear rows, so the cheaper goes first, unless a dead row could fail the statement. */
    bool live_first = calve_expr_may_fail(condition);
    if (live_first) CALVE_CHECK(calve_live_rows(rows, file, err));
    CALVE_CHECK(calve_bitset_init(&f.matches, rows->size, false, err));
    CALVE_CHECK(calve_each_piece(file, stored ? filter_in_file : filter_with_metadata, &f, err));
    calve_bitset_and(rows, &f.matches);
    if (!live_first) st = calve_live_rows(rows, file, err);
done:
    calve_bitset_free(&f.matches);
    calve_arena_free(&arena);
    return st;
}
