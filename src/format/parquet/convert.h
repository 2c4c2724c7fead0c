/* convert.h: which Iceberg type a Parquet leaf has, and turning its physical values into a type asked for. */
#ifndef CALVE_FORMAT_PARQUET_CONVERT_H
#define CALVE_FORMAT_PARQUET_CONVERT_H

#include "format/parquet/tree.h"

/* An element's logical type, or the one that its converted type stands for. */
calve_pq_logical calve_pq_logical_of(const calve_pq_element *element);
/* Sets the leaf's `type`, or else its `refusal`. */
CALVE_MUST_USE calve_status calve_pq_leaf_assign_type(calve_pq_node *leaf, calve_arena *arena,
                                                      calve_error *err);

typedef enum calve_pq_method {
    CALVE_PQ_AS_STORED,
    CALVE_PQ_WIDEN_INTEGER, /* to long or decimal */
    CALVE_PQ_WIDEN_FLOAT,
    CALVE_PQ_BIG_ENDIAN_DECIMAL,
    CALVE_PQ_RESCALE_TIME,
    CALVE_PQ_FROM_INT96
} calve_pq_method;

typedef struct calve_pq_conversion {
    calve_pq_method method;
    const calve_type *to;
    size_t from_width, to_width; /* 0 for bytes */
    bool is_unsigned;
    bool narrows;                /* to a decimal of fewer digits, so each value is checked */
    bool exact;                  /* dropping nanoseconds is an error */
    int64_t multiplier, divisor; /* between units of time */
} calve_pq_conversion;

/* False if the leaf, which has a type, cannot be read as the primitive `to`. */
CALVE_MUST_USE bool calve_pq_conversion_find(calve_pq_conversion *out, const calve_pq_node *leaf,
                                             const calve_type *to, bool exact);

/* Values of one size. Neither side need be aligned. */
CALVE_MUST_USE calve_status calve_pq_convert(uint8_t *out, const calve_pq_conversion *conversion,
                                             const uint8_t *from, size_t count, calve_error *err);
/* Decimals and fixed values in byte arrays. */
CALVE_MUST_USE calve_status calve_pq_convert_bytes(uint8_t *out, const calve_pq_conversion *conversion,
                                                   const calve_bytes *from, size_t count, calve_error *err);
/* One value as statistics hold it, or NULL if it cannot be one. The result may borrow `plain`. */
calve_value calve_pq_convert_value(const calve_pq_conversion *conversion, calve_bytes plain);

#endif
