/* value.h: single values, for literals, defaults, partitions and bounds. Rows never travel this way. */
#ifndef CALVE_COLUMN_VALUE_H
#define CALVE_COLUMN_VALUE_H

#include "column/type.h"

/* Zeroed is NULL. It borrows what it points to, and its type is kept beside it. */
struct calve_value {
    bool valid;
    union {
        int64_t integer;      /* boolean, int, long, dates and times */
        double real;          /* float, double */
        calve_int128 decimal; /* unscaled */
        calve_bytes bytes;    /* uuid, fixed, string, binary, geometry, geography */
        struct {
            const calve_value *items; /* fields, elements, or keys and values in turn */
            size_t count;
        } nested;
    };
};

static inline calve_value calve_value_integer(int64_t v) {
    return (calve_value){.valid = true, .integer = v};
}
static inline calve_value calve_value_real(double v) {
    return (calve_value){.valid = true, .real = v};
}
static inline calve_value calve_value_bytes(calve_bytes v) {
    return (calve_value){.valid = true, .bytes = v};
}
/* NULL for a NULL pointer. */
static inline calve_value calve_value_text(const char *v) {
    return v ? calve_value_bytes(calve_bytes_of(v)) : (calve_value){0};
}

CALVE_MUST_USE calve_status calve_value_copy(calve_value *out, calve_arena *arena, const calve_type *type,
                                             const calve_value *value, calve_error *err);
/* SQL's order: NULL first, NaN equal to NaN and highest, the two zeros equal, bytes unsigned. */
int calve_value_compare(const calve_type *type, const calve_value *a, const calve_value *b);
/* Converts a value where calve_type_promotes(from, to). False if it is out of range there. */
CALVE_MUST_USE bool calve_value_promote(calve_value *value, const calve_type *from, const calve_type *to);

/* The spec's Appendix D, as bounds use it. Decoding borrows `bytes`, and goes by their length so that a
 * value written before a promotion reads right. It returns false if they cannot be of this type. */
CALVE_MUST_USE calve_status calve_value_encode(calve_buf *out, const calve_type *type,
                                               const calve_value *value, calve_error *err);
CALVE_MUST_USE bool calve_value_decode(calve_value *out, const calve_type *type, calve_bytes bytes);

/* Appends bytes that are equal exactly when the values are identical: NULL is NULL, all NaNs are one, the
 * zeros differ, and a value is the same after int to long, float to double or a wider decimal. */
CALVE_MUST_USE calve_status calve_value_append_key(calve_buf *out, const calve_type *type,
                                                   const calve_value *value, calve_error *err);

/* A field that has one value throughout a file, as its identity partition gives it. */
typedef struct calve_constant {
    int32_t field_id;
    calve_value value;
} calve_constant;

/* What a manifest records about one column of one file. */
typedef struct calve_metrics {
    int32_t field_id;
    int64_t size, values, nulls, nans; /* -1 when unknown; `values` counts NULL and NaN too */
    calve_bytes lower, upper;          /* encoded; `data` is NULL when unknown */
} calve_metrics;

#endif
