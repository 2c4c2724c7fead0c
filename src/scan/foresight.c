/* foresight.c: see foresight.h. Only columns that are small are asked for, so that they fit in the store's
 * cache until their turn. Larger ones keep enough requests in flight by themselves. */
#include "scan/foresight.h"

#include "base/mem.h"
#include "storage/path.h"
#include "table/entry_reader.h"

enum {
    WINDOW = 8,
    MAX_FILE_BYTES = 8 << 20,
    /* No row may match, so the projection is a bet. It is made up to this many times the condition's size, or
     * for what costs less than a request. */
    MAX_ODDS = 8,
    CHEAP_BYTES = 256 << 10,
};

static uint64_t allowance(void) {
    return CALVE_MIN(calve_mem_share() / (4 * WINDOW), (size_t)MAX_FILE_BYTES);
}

/* NULL if the file alone cannot tell. */
static const calve_type *stored_columns(calve_arena *arena, const calve_plan *plan,
                                        const calve_expr *condition) {
    const calve_type *columns;
    calve_error ignored;
    bool found = calve_columns_read(&columns, arena, plan->schema, &condition, 1, &ignored) == CALVE_OK;
    return found && !calve_reads_metadata(columns) ? columns : NULL;
}

static void announce(calve_datafile *datafile, const calve_plan *plan, const calve_entry *entry,
                     const calve_expr *condition, const calve_type *projection) {
    uint64_t most = allowance();
    if (calve_entry_outcomes(condition, plan->view.metadata, entry, false) == CALVE_MAY_TRUE) {
        if (projection) calve_datafile_announce(datafile, projection, NULL, most);
        return;
    }
    calve_arena arena = {0};
    calve_bitset rows = {0};
    calve_error ignored;
    const calve_type *columns = stored_columns(&arena, plan, condition);
    if (columns && calve_bitset_init(&rows, datafile->row_count, true, &ignored) == CALVE_OK &&
        calve_datafile_prune(&rows, datafile, plan->schema, condition, &ignored) == CALVE_OK) {
        uint64_t size = calve_datafile_announce(datafile, columns, &rows, most);
        if (projection && size < most)
            calve_datafile_announce(datafile, projection, &rows,
                                    CALVE_MIN(most - size, MAX_ODDS * size + CHEAP_BYTES));
    }
    calve_bitset_free(&rows);
    calve_arena_free(&arena);
}

static void announce_files(const calve_plan *plan, size_t first, size_t count, const calve_expr *condition,
                           const calve_type *projection) {
    for (size_t i = first; i < CALVE_MIN(first + count, plan->file_count); i++) {
        const calve_entry *entry = plan->files[i].entry;
        calve_arena arena = {0};
        calve_datafile *datafile;
        calve_error ignored;
        if (entry->format != CALVE_PARQUET || entry->file_size <= CHEAP_BYTES) continue;
        calve_status st = calve_view_open(&datafile, &arena, &plan->view, entry, plan->schema, &ignored);
        if (st == CALVE_OK) announce(datafile, plan, entry, condition, projection);
        calve_datafile_close(datafile);
        calve_arena_free(&arena);
        if (st != CALVE_OK) return;
    }
}

static bool is_worthwhile(const calve_open_file *file, const calve_expr *condition,
                          const calve_type *projection) {
    return !calve_path_local(file->entry->path) && (condition || (projection && projection->field_count));
}

void calve_foresee(const calve_open_file *file, const calve_expr *condition, const calve_type *projection) {
    if (!is_worthwhile(file, condition, projection)) return;
    const calve_plan *plan = file->plan;
    size_t index = (size_t)(file->planned - plan->files), slots = calve_pool_slots(plan->view.env->pool);
    /* So many files start at once. The first then opens the window, and each later one moves it on. */
    if (index < slots) announce(file->datafile, plan, file->entry, condition, projection);
    if (index == 0) announce_files(plan, slots, WINDOW, condition, projection);
    if (index >= slots) announce_files(plan, index + WINDOW, 1, condition, projection);
}

void calve_foresee_gradually(const calve_open_file *file, const calve_expr *condition,
                             const calve_type *projection) {
    const calve_plan *plan = file->plan;
    size_t index = (size_t)(file->planned - plan->files);
    if (index == 0 || !is_worthwhile(file, condition, projection)) return;
    if (index == 1) announce(file->datafile, plan, file->entry, condition, projection);
    announce_files(plan, index + CALVE_MIN(index, WINDOW), index < WINDOW ? 2 : 1, condition, projection);
}

void calve_foresee_verifier(const calve_open_file *file, const calve_expr *condition) {
    if (calve_path_local(file->entry->path)) return;
    calve_arena arena = {0};
    const calve_type *columns = stored_columns(&arena, file->plan, condition);
    if (columns) calve_datafile_announce(file->datafile, columns, NULL, allowance());
    calve_arena_free(&arena);
}
