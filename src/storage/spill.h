/* spill.h: a temporary file of batches, for what does not fit in memory.
 *
 * The file has no name, so it goes when it is closed or the process dies. */
#ifndef CALVE_STORAGE_SPILL_H
#define CALVE_STORAGE_SPILL_H

#include "base/env.h"
#include "column/column.h"
#include "storage/io.h"

typedef struct calve_spill calve_spill;

/* Creates the file in `env->temp_dir`. */
CALVE_MUST_USE calve_status calve_spill_open(calve_spill **out, const calve_env *env, calve_error *err);
void calve_spill_close(calve_spill *spill);

/* Appends a batch of any type, and gives its place unless `position` is NULL. Threads may write and read at
 * once; the batches of a single writer follow one another from position 0. */
CALVE_MUST_USE calve_status calve_spill_write(uint64_t *position, calve_spill *spill,
                                              const calve_column *batch, calve_error *err);
/* Where the next batch will go. */
uint64_t calve_spill_size(const calve_spill *spill);
/* Replaces the contents of `batch`, which has the type that was written, by the batch at `*position`, and
 * moves `*position` past it. */
CALVE_MUST_USE calve_status calve_spill_read(calve_column *batch, calve_spill *spill, uint64_t *position,
                                             calve_error *err);

/* A spill may hold plain bytes in place of batches. The file shows those appended so far, and borrows `spill`
 * and `name`. */
CALVE_MUST_USE calve_status calve_spill_append(calve_spill *spill, calve_bytes bytes, calve_error *err);
CALVE_MUST_USE calve_status calve_spill_as_file(calve_file **out, const calve_spill *spill, const char *name,
                                                calve_error *err);
/* Appends all of them to `out`. */
CALVE_MUST_USE calve_status calve_spill_read_bytes(calve_buf *out, calve_spill *spill, calve_error *err);

#endif
