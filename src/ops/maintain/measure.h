/* measure.h: the counts and bounds that a manifest records, taken from rows that Calve did not write. */
#ifndef CALVE_OPS_MAINTAIN_MEASURE_H
#define CALVE_OPS_MAINTAIN_MEASURE_H

#include "table/manifest.h"

/* Start from zero. It covers the primitive columns outside lists and maps. */
typedef struct calve_measure {
    calve_arena arena;
    CALVE_VEC(struct calve_measured_column) columns;
} calve_measure;

/* Every batch has the same type. */
CALVE_MUST_USE calve_status calve_measure_add(calve_measure *measure, const calve_column *batch,
                                              calve_error *err);
/* Sets the entry's metrics, as far as the table's write.metadata.metrics.* properties allow. */
CALVE_MUST_USE calve_status calve_measure_finish(calve_entry *entry, calve_arena *arena,
                                                 calve_measure *measure, const calve_metadata *metadata,
                                                 calve_error *err);
void calve_measure_free(calve_measure *measure);

#endif
