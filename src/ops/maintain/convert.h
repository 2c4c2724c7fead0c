/* convert.h: leaves each data file with at most one delete file, which names rows by position. */
#ifndef CALVE_OPS_MAINTAIN_CONVERT_H
#define CALVE_OPS_MAINTAIN_CONVERT_H

#include "ops/maintain/upkeep.h"

typedef struct calve_conversion {
    const char *where;   /* SQL that chooses data files, or NULL */
    bool positions_only; /* equality deletes stay */
    bool rewrite_all;    /* even a delete file that is as it should be is written again */
    /* The same, for those that this picks. It may be NULL, and threads call it at once. */
    bool (*must_go)(void *self, const calve_entry *delete);
    void *self;
} calve_conversion;

CALVE_MUST_USE calve_status calve_convert_deletes(calve_upkeep *out, const calve_target *target,
                                                  const calve_conversion *options, calve_error *err);

#endif
