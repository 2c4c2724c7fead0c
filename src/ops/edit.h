/* edit.h: builds one change. An operation says which rows go and which come, and this decides how.
 *
 * A file that loses rows is dropped if none is left, masked under merge-on-read, spliced if it can be, and
 * otherwise copied. In a dry run nothing is written, and the outcome gets estimates. */
#ifndef CALVE_OPS_EDIT_H
#define CALVE_OPS_EDIT_H

#include "commit/mask_writer.h"
#include "commit/outlet.h"
#include "ops/session.h"

typedef struct calve_edit {
    calve_job *job;
    calve_change *change;
    const calve_type *schema;
    calve_mode mode;
    bool gathers_small_files; /* it writes new rows anyway, so a small file's survivors join them */
    calve_outlet *outlet;
    calve_mask_writer *masks;
    calve_write_options options;
    atomic_int_fast64_t deleted, updated, inserted;
    atomic_int_fast64_t files_matched, rows_matched, matched_bytes, rewritten_bytes, masking_bytes;
} calve_edit;

/* `command` goes into the snapshot's summary. `kind` is "delete", "update" or "merge", whose mode and
 * isolation level then apply, or NULL for copy-on-write with no isolation beyond the files touched. Safe to
 * free after a failure. */
CALVE_MUST_USE calve_status calve_edit_begin(calve_edit *edit, calve_job *job, const char *command,
                                             const char *kind, calve_error *err);
/* Finishes the files, stages the change unless it is empty, and adds to the job's outcome. */
CALVE_MUST_USE calve_status calve_edit_finish(calve_edit *edit, calve_error *err);
void calve_edit_free(calve_edit *edit);

/* Threads may call the rest at once. The caller counts its rows in `deleted`, `updated` and `inserted`. */

/* Adds rows of `change->stored`. */
CALVE_MUST_USE calve_status calve_edit_add(calve_edit *edit, const calve_column *batch, calve_error *err);
/* Takes these live rows out of the file, and takes the contents of `rows`. With none, the file is rewritten
 * or masked all the same. */
CALVE_MUST_USE calve_status calve_edit_retire(calve_edit *edit, const calve_open_file *file,
                                              calve_bitset *rows, calve_error *err);
/* The same, where `rows` is known to be all the live rows. */
CALVE_MUST_USE calve_status calve_edit_drop(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                                            calve_error *err);
/* Gives these live rows the values of `change->values`. */
CALVE_MUST_USE calve_status calve_edit_update(calve_edit *edit, const calve_open_file *file,
                                              calve_bitset *rows, calve_error *err);

/* Makes the verifier hold every touched file to `condition`, and scopes the isolation by it. */
CALVE_MUST_USE calve_status calve_edit_set_condition(calve_edit *edit, const calve_expr *condition,
                                                     calve_error *err);
/* Calls `act` for each file that has live rows which meet the condition, in parallel. `whole` says that the
 * metadata alone proves that they all do. */
typedef calve_status (*calve_matches_fn)(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                                         bool whole, calve_error *err);
CALVE_MUST_USE calve_status calve_edit_matches(calve_edit *edit, const calve_expr *condition,
                                               calve_matches_fn act, calve_error *err);
/* The `act` that deletes the rows, and counts them. */
CALVE_MUST_USE calve_status calve_edit_delete(calve_edit *edit, const calve_open_file *file,
                                              calve_bitset *rows, bool whole, calve_error *err);

#endif
