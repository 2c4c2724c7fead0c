/* transform.h: the spec's "Partition Transforms". */
#ifndef CALVE_EXPR_TRANSFORM_H
#define CALVE_EXPR_TRANSFORM_H

#include "column/column.h"

typedef enum calve_transform_kind {
    CALVE_IDENTITY,
    CALVE_BUCKET,
    CALVE_TRUNCATE,
    CALVE_YEAR,
    CALVE_MONTH,
    CALVE_DAY,
    CALVE_HOUR,
    CALVE_VOID,
    CALVE_UNKNOWN_TRANSFORM
} calve_transform_kind;

typedef struct calve_transform {
    calve_transform_kind kind;
    int32_t parameter; /* buckets or width */
} calve_transform;

/* Iceberg's spelling, such as "bucket[16]". Anything else is CALVE_UNKNOWN_TRANSFORM. */
calve_transform calve_transform_parse(const char *text);
void calve_transform_format(char out[32], calve_transform transform);
/* NULL if it does not apply to this type. `day` gives a date. */
const calve_type *calve_transform_type(calve_transform transform, const calve_type *source);

/* Appends to `out`, which has the result's type. */
CALVE_MUST_USE calve_status calve_transform_column(calve_column *out, calve_transform transform,
                                                   const calve_column *source, calve_error *err);
/* The result may borrow from `value`. */
calve_value calve_transform_value(calve_transform transform, const calve_type *source,
                                  const calve_value *value);
/* Appends a result as Java spells it in a folder's name, before escaping: 2024-03, null. */
CALVE_MUST_USE calve_status calve_transform_label(calve_buf *out, calve_transform transform,
                                                  const calve_type *result, const calve_value *value,
                                                  calve_error *err);

#endif
