/* outlet.h: a table writer that any number of threads feed at once.
 *
 * A thread that finds the writer busy sets its rows aside, and gets a writer of its own only when it has
 * enough for a good file. So a small change makes one file a partition, and a large one uses every core. */
#ifndef CALVE_COMMIT_OUTLET_H
#define CALVE_COMMIT_OUTLET_H

#include "commit/table_writer.h"

typedef struct calve_outlet calve_outlet;

CALVE_MUST_USE calve_status calve_outlet_new(calve_outlet **out, calve_txn *txn, calve_change *change,
                                             calve_error *err);
/* `batch` is of `change->stored`. Rows that are new, and not copies, go into the change's ledger. */
CALVE_MUST_USE calve_status calve_outlet_write(calve_outlet *outlet, const calve_column *batch, bool is_new,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_outlet_finish(calve_outlet *outlet, calve_error *err);
void calve_outlet_free(calve_outlet *outlet);

#endif
