/* arrow_plan.h: what an Arrow schema says about the arrays to come, and the Iceberg types that they become.
 */
#ifndef CALVE_COLUMN_ARROW_PLAN_H
#define CALVE_COLUMN_ARROW_PLAN_H

#include "calve/arrow.h"
#include "column/column.h"

typedef enum calve_arrow_layout {
    CALVE_ARROW_NULL,
    CALVE_ARROW_BITS,
    CALVE_ARROW_SAME,    /* fixed-width values, as Calve holds them */
    CALVE_ARROW_INTEGER, /* integers to widen, scale or check */
    CALVE_ARROW_HALF,
    CALVE_ARROW_BYTES,
    CALVE_ARROW_BYTES_VIEW,
    CALVE_ARROW_STRUCT,
    CALVE_ARROW_LIST, /* also a map */
    CALVE_ARROW_LIST_VIEW,
    CALVE_ARROW_FIXED_LIST,
    CALVE_ARROW_DICTIONARY,
    CALVE_ARROW_RUNS
} calve_arrow_layout;

typedef struct calve_arrow_plan {
    const char *name;
    const calve_type *type; /* without field ids */
    calve_arrow_layout layout;
    size_t width; /* of a value, offset, index or run end; the length of a fixed-size list */
    bool is_unsigned;
    int64_t factor, divisor; /* to Iceberg's unit */
    /* A map has its key and its value. A dictionary and runs have their values. */
    struct calve_arrow_plan *children;
    calve_column decoded; /* those values; the arena frees it */
    uint64_t decoded_for; /* the number of the array that a dictionary came with */
} calve_arrow_plan;

CALVE_MUST_USE calve_status calve_arrow_plan_of(calve_arrow_plan *out, calve_arena *arena,
                                                const struct ArrowSchema *schema, calve_error *err);

#endif
