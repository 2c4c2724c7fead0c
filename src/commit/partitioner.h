/* partitioner.h: numbers the partitions that rows fall in, from 0 in the order first seen. */
#ifndef CALVE_COMMIT_PARTITIONER_H
#define CALVE_COMMIT_PARTITIONER_H

#include "column/keyset.h"
#include "table/manifest.h"

typedef struct calve_partitioner {
    const calve_spec *spec;
    calve_column ids; /* of int: the partition of each row of the last batch */
    calve_column tuples;
    calve_keyset *seen;
} calve_partitioner;

/* Refuses a spec that rows cannot be written under. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_partitioner_init(calve_partitioner *partitioner, const calve_spec *spec,
                                                   calve_error *err);
void calve_partitioner_free(calve_partitioner *partitioner);
CALVE_MUST_USE calve_status calve_partitioner_assign(calve_partitioner *partitioner,
                                                     const calve_column *batch, calve_error *err);
size_t calve_partitioner_count(const calve_partitioner *partitioner);
/* Sets the spec id and the partition members of `entry`. */
CALVE_MUST_USE calve_status calve_partitioner_describe(calve_entry *entry, calve_arena *arena,
                                                       const calve_partitioner *partitioner, uint32_t id,
                                                       calve_error *err);

#endif
