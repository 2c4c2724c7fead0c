/* foresight.h: on an object store, asks for the columns of files before their turn.
 *
 * A thread that reads a file waits for its condition's columns, and then for the others. With few cores that
 * is most of a query's time. These are only hints: they choose no row, and a failure is left for the read. */
#ifndef CALVE_SCAN_FORESIGHT_H
#define CALVE_SCAN_FORESIGHT_H

#include "scan/plan.h"

/* Announces the file, and those that come into range now that it is open. `projection` is what will be read
 * of the rows that match; it and `condition` may be NULL. */
void calve_foresee(const calve_open_file *file, const calve_expr *condition, const calve_type *projection);
/* The same for a consumer that takes rows in order and may want only a few, so the range grows from nothing.
 */
void calve_foresee_gradually(const calve_open_file *file, const calve_expr *condition,
                             const calve_type *projection);
/* Announces the condition's columns for every row, as the verifier will read them of a file that changes. */
void calve_foresee_verifier(const calve_open_file *file, const calve_expr *condition);

#endif
