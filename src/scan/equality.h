/* equality.h: equality deletes at the cost of rows plus keys.
 *
 * All the delete files with one set of key columns and one scope share a table from each key to the highest
 * sequence number that deletes it. A row is probed once, however many files there are. */
#ifndef CALVE_SCAN_EQUALITY_H
#define CALVE_SCAN_EQUALITY_H

#include "scan/plan.h"

typedef struct calve_key_table calve_key_table;

/* Notes that `delete` applies to `file`. `is_new` says that it has applied to no other yet. */
CALVE_MUST_USE calve_status calve_key_tables_add(calve_plan *plan, calve_planned_file *file,
                                                 const calve_entry *delete, bool is_new, calve_error *err);
/* Reads the keys. Tables that do not fit in memory are settled now, into each file's `keyed_dead`. */
CALVE_MUST_USE calve_status calve_key_tables_load(calve_plan *plan, calve_error *err);
void calve_key_tables_free(calve_plan *plan);

/* Sets in `dead` those of `rows` that the tables in memory delete. */
CALVE_MUST_USE calve_status calve_key_tables_probe(calve_bitset *dead, const calve_open_file *file,
                                                   const calve_bitset *rows, calve_error *err);

#endif
