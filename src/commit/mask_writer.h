/* mask_writer.h: deletes rows by position: a position delete file for each data file in v2, and deletion
 * vectors that share one Puffin file in v3. */
#ifndef CALVE_COMMIT_MASK_WRITER_H
#define CALVE_COMMIT_MASK_WRITER_H

#include "commit/location.h"
#include "scan/plan.h"

typedef struct calve_mask_writer calve_mask_writer;

CALVE_MUST_USE calve_status calve_mask_writer_new(calve_mask_writer **out, calve_txn *txn,
                                                  calve_change *change, calve_error *err);
/* Masks `rows`. The result takes in the file's own earlier position deletes, which the change then removes,
 * and a vector takes in those that it shares with other files too. Threads may add at once. */
CALVE_MUST_USE calve_status calve_mask_writer_add(calve_mask_writer *writer, const calve_open_file *file,
                                                  const calve_bitset *rows, calve_error *err);
CALVE_MUST_USE calve_status calve_mask_writer_finish(calve_mask_writer *writer, calve_error *err);
void calve_mask_writer_free(calve_mask_writer *writer);

#endif
