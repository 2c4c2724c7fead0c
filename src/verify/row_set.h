/* row_set.h: physical rows of a table, as a bitset for each data file that has any. */
#ifndef CALVE_VERIFY_ROW_SET_H
#define CALVE_VERIFY_ROW_SET_H

#include "table/entry_reader.h"

typedef struct calve_file_rows {
    const calve_entry *file; /* borrowed */
    calve_bitset rows;
} calve_file_rows;

/* No file is in it twice, and none with no rows. Zeroed, it is empty. */
typedef CALVE_VEC(calve_file_rows) calve_row_set;

void calve_row_set_free(calve_row_set *set);
uint64_t calve_row_set_count(const calve_row_set *set);
/* Adds a file that the set lacks. It takes the contents of `rows`, even on failure. */
CALVE_MUST_USE calve_status calve_row_set_take(calve_row_set *set, const calve_entry *file,
                                               calve_bitset *rows, calve_error *err);
/* Drops the files that have lost all their rows, after a caller has changed the bitsets. */
void calve_row_set_trim(calve_row_set *set);
CALVE_MUST_USE calve_status calve_row_set_files(calve_entries *out, const calve_row_set *set,
                                                calve_error *err);

/* Files are the same when their paths are. Uniting with an empty set copies. */
CALVE_MUST_USE calve_status calve_row_set_unite(calve_row_set *set, const calve_row_set *other,
                                                calve_error *err);
CALVE_MUST_USE calve_status calve_row_set_subtract(calve_row_set *set, const calve_row_set *other,
                                                   calve_error *err);
CALVE_MUST_USE calve_status calve_row_set_intersect(calve_row_set *set, const calve_row_set *other,
                                                    calve_error *err);

/* Adds the rows of `files` that `deletes` leave to `live`, and the rest to `dead`. Either may be NULL. */
CALVE_MUST_USE calve_status calve_row_set_of_files(calve_row_set *live, calve_row_set *dead,
                                                   const calve_view *view, const calve_entries *files,
                                                   const calve_entries *deletes, calve_error *err);
/* Moves the rows that `deletes` hide from `set` to `hidden`, which may be NULL. */
CALVE_MUST_USE calve_status calve_row_set_apply(calve_row_set *set, calve_row_set *hidden,
                                                const calve_view *view, const calve_entries *deletes,
                                                calve_error *err);

/* What reading a data file needs of its entry, copied so that it outlasts the cache. NULL when out of memory.
 */
const calve_entry *calve_entry_detach(calve_arena *arena, const calve_entry *file);
CALVE_MUST_USE calve_status calve_row_set_detach(calve_row_set *set, calve_arena *arena, calve_error *err);

/* The rows themselves, in order. The stream borrows `set` and `columns`. */
CALVE_MUST_USE calve_status calve_row_set_open(calve_rows **out, const calve_row_set *set,
                                               const calve_view *view, const calve_type *columns,
                                               calve_error *err);
/* Feeds them to `consume` in order. */
CALVE_MUST_USE calve_status calve_row_set_read(const calve_row_set *set, const calve_view *view,
                                               const calve_type *columns, calve_batch_fn consume,
                                               void *context, calve_error *err);
/* Visits the rows of one file, with their positions. `pool` may be NULL. */
CALVE_MUST_USE calve_status calve_file_rows_visit(const calve_file_rows *part, const calve_view *view,
                                                  const calve_type *columns, calve_pool *pool,
                                                  calve_visit_fn visit, void *context, calve_error *err);

#endif
