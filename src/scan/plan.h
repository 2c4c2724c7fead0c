/* plan.h: the data files that an operation reads, and the one way to their live rows. */
#ifndef CALVE_SCAN_PLAN_H
#define CALVE_SCAN_PLAN_H

#include "scan/delete_index.h"

typedef struct calve_planned_file {
    const calve_entry *entry;
    size_t delete_count;       /* of all the delete files that apply */
    calve_entries own_deletes; /* its vector, or the position delete files that name it alone */

    calve_bitset shared_dead; /* by position delete files that name several files; empty if there are none */
    calve_bitset keyed_dead;  /* by equality deletes whose keys are not kept in memory; likewise */
    CALVE_VEC(struct calve_key_table *) key_tables;
} calve_planned_file;

typedef struct calve_plan {
    calve_view view;
    const calve_type *schema;
    calve_planned_file *files;
    size_t file_count;
    size_t delete_count; /* the delete files that apply to any of them */
    calve_delete_index index;
    calve_map key_tables;
} calve_plan;

/* Appends the data files that may hold a row for which `condition`, which may be NULL, is TRUE. */
CALVE_MUST_USE calve_status calve_choose_files(calve_entries *out, const calve_view *view,
                                               const calve_snapshot *snapshot, const calve_expr *condition,
                                               calve_error *err);
/* Loads the deletes of `snapshot` that apply to `files`. It cannot know why they were chosen. */
CALVE_MUST_USE calve_status calve_plan_new(calve_plan **out, const calve_view *view,
                                           const calve_snapshot *snapshot, const calve_type *schema,
                                           const calve_entries *files, calve_error *err);
/* Both steps. */
CALVE_MUST_USE calve_status calve_plan_scan(calve_plan **out, const calve_view *view,
                                            const calve_snapshot *snapshot, const calve_type *schema,
                                            const calve_expr *condition, calve_error *err);
void calve_plan_free(calve_plan *plan);

/* One of a plan's files, open. Threads may open the same one. */
typedef struct calve_open_file {
    const calve_plan *plan;
    const calve_planned_file *planned;
    const calve_entry *entry;
    calve_datafile *datafile;
    unsigned pieces; /* how many threads share its rows: one, unless the plan has too few files to go round */
    calve_arena arena;
} calve_open_file;

/* Safe to close after a failure. */
CALVE_MUST_USE calve_status calve_plan_open(calve_open_file *file, const calve_plan *plan, size_t index,
                                            calve_error *err);
void calve_plan_close(calve_open_file *file);

/* Clears the rows that are deleted. Given all of a file's rows, it leaves exactly the live ones. */
CALVE_MUST_USE calve_status calve_live_rows(calve_bitset *rows, const calve_open_file *file,
                                            calve_error *err);
/* Clears the rows that are deleted, and those for which `condition`, which may be NULL, is not TRUE. */
CALVE_MUST_USE calve_status calve_matching_rows(calve_bitset *rows, const calve_open_file *file,
                                                const calve_expr *condition, calve_error *err);
/* Sets the rows that the file's own vector or position delete files delete. */
CALVE_MUST_USE calve_status calve_own_deleted_rows(calve_bitset *rows, const calve_open_file *file,
                                                   calve_error *err);

/* Calls `task` for `file->pieces` ranges of its rows in parallel. They meet at multiples of 64. */
typedef calve_status (*calve_piece_fn)(void *context, uint64_t first, uint64_t end, calve_error *err);
CALVE_MUST_USE calve_status calve_each_piece(const calve_open_file *file, calve_piece_fn task, void *context,
                                             calve_error *err);
calve_range calve_piece(uint64_t row_count, unsigned piece, unsigned pieces);

#endif
