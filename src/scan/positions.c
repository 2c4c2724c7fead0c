/* positions.c: applies position delete files and deletion vectors.
 *
 * Paths match as exact strings. A position past the end of its file deletes nothing, as in Java. */
#include "scan/positions.h"

typedef struct {
    const calve_map *files; /* for a shared delete file */
    const calve_entry *own; /* or else its one target */
    calve_bitset *own_rows;
} marking;

static calve_bitset *rows_of(const marking *m, const calve_entry *delete, calve_bytes path) {
    if (m->own) return calve_bytes_equal(path, calve_bytes_of(m->own->path)) ? m->own_rows : NULL;
    calve_planned_file *file = calve_map_get(m->files, path);
    bool applies = file && file->entry->sequence <= delete->sequence &&
                   calve_bytes_equal(file->entry->partition_key, delete->partition_key);
    return applies ? &file->shared_dead : NULL;
}

static calve_status mark(void *context, calve_entry_reader *reader, calve_error *err) {
    const calve_column *paths = &reader->batch.children[0], *positions = &reader->batch.children[1];
    calve_bitset *rows = NULL;
    for (size_t i = 0; i < reader->batch.length; i++) {
        int64_t position = CALVE_VALUES(positions, int64_t)[i];
        if (calve_column_is_null(paths, i) || calve_column_is_null(positions, i) || position < 0)
            return calve_error_set(err, CALVE_CORRUPT, "delete file %s has a NULL or negative position",
                                   reader->entry->path);
        calve_bytes path = calve_column_bytes(paths, i);
        if (i == 0 || !calve_bytes_equal(path, calve_column_bytes(paths, i - 1)))
            rows = rows_of(context, reader->entry, path);
        if (rows && (uint64_t)position < rows->size) calve_bitset_set_shared(rows, (uint64_t)position);
    }
    return CALVE_OK;
}

calve_status calve_own_deleted_rows(calve_bitset *rows, const calve_open_file *file, calve_error *err) {
    const calve_view *view = &file->plan->view;
    marking m = {.own = file->entry, .own_rows = rows};
    for (size_t i = 0; i < file->planned->own_deletes.count; i++) {
        const calve_entry *delete = file->planned->own_deletes.items[i];
        if (calve_entry_is_vector(delete))
            CALVE_TRY(calve_view_read_vector(rows, view, delete, err));
        else
            CALVE_TRY(calve_read_deletes(view, delete, &calve_position_delete_schema, mark, &m, err));
    }
    return CALVE_OK;
}

typedef struct {
    const calve_view *view;
    const calve_entries *deletes;
    marking marking;
} loading;

static calve_status load_one(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    loading *load = context;
    calve_view_expect(load->view, load->deletes, index);
    return calve_read_deletes(load->view, load->deletes->items[index], &calve_position_delete_schema, mark,
                              &load->marking, err);
}

calve_status calve_load_shared_positions(const calve_plan *plan, const calve_map *files,
                                         const calve_entries *deletes, calve_error *err) {
    loading load = {&plan->view, deletes, {.files = files}};
    return calve_env_run(plan->view.env, "reading position deletes", deletes->count, load_one, &load, err);
}
