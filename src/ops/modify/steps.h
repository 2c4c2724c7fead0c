/* steps.h: the halves that deletes, inserts and overwrites are made of. */
#ifndef CALVE_OPS_MODIFY_STEPS_H
#define CALVE_OPS_MODIFY_STEPS_H

#include "commit/partitioner.h"
#include "ops/edit.h"
#include "ops/modify.h"

/* A calve_matches_fn that deletes the rows. */
CALVE_MUST_USE calve_status calve_delete_matches(calve_edit *edit, const calve_open_file *file,
                                                 calve_bitset *rows, bool whole, calve_error *err);

/* Inserts `rows`, in their order. `values` computes each field from them; if it is NULL their columns are the
 * schema's. `partitions`, unless NULL, is shown every batch. */
CALVE_MUST_USE calve_status calve_insert_rows(calve_edit *edit, calve_rows *rows,
                                              const calve_expr *const *values, calve_partitioner *partitions,
                                              calve_error *err);

#endif
