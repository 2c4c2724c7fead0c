/* facts.h: what partitions and metrics tell about a column. view.h declares the functions that prune by them.
 */
#ifndef CALVE_TABLE_FACTS_H
#define CALVE_TABLE_FACTS_H

#include "column/value.h"

/* Partitions are kept in the newest types, but an old snapshot is read in older ones, so this undoes a
 * promotion as well as making one. False if the value has no exact equal there. */
CALVE_MUST_USE bool calve_partition_value_as(calve_value *value, const calve_type *from,
                                             const calve_type *to);

#endif
