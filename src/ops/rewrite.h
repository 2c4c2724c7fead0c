/* rewrite.h: the two ways to carry a removed file's rows into new files. Both give the same rows. */
#ifndef CALVE_OPS_REWRITE_H
#define CALVE_OPS_REWRITE_H

#include "commit/outlet.h"
#include "format/parquet/splice.h"
#include "scan/plan.h"

typedef struct calve_rewrite {
    calve_txn *txn;
    calve_change *change;
    const calve_write_options *options;
    const calve_open_file *file;
    calve_touch *touch;
} calve_rewrite;

/* Copies the pages that lose no row. With `update`, the touch's retired rows are among `keep`, and get the
 * change's values. `*done` is false, and nothing happened, if the file's schema, spec or codec is not the
 * table's, or a row might change partition. */
CALVE_MUST_USE calve_status calve_rewrite_splice(bool *done, const calve_rewrite *rewrite,
                                                 const calve_bitset *keep, bool update, calve_error *err);

/* The same in steps, to join files of one partition that all fit. Start from zero. */
typedef struct calve_spliced_file {
    calve_new_file file;
    calve_splicer *splicer;
} calve_spliced_file;
CALVE_MUST_USE calve_status calve_rewrite_fits(bool *out, const calve_rewrite *rewrite, bool update,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_spliced_file_add(calve_spliced_file *to, const calve_rewrite *rewrite,
                                                   const calve_bitset *keep, bool update, calve_error *err);
/* Adds it to the change, if it was begun, and leaves it zeroed. */
CALVE_MUST_USE calve_status calve_spliced_file_finish(calve_spliced_file *file, calve_change *change,
                                                      calve_error *err);
void calve_spliced_file_discard(calve_spliced_file *file);

/* Decodes the rows, and gives them to `outlet`, or if that is NULL to files of their own. */
CALVE_MUST_USE calve_status calve_rewrite_copy(const calve_rewrite *rewrite, const calve_bitset *keep,
                                               calve_outlet *outlet, calve_error *err);

#endif
