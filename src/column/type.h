/* type.h: Iceberg's types. They are immutable and live in arenas. A schema is a struct type. */
#ifndef CALVE_COLUMN_TYPE_H
#define CALVE_COLUMN_TYPE_H

#include "base/arena.h"

__extension__ typedef __int128 calve_int128;
__extension__ typedef unsigned __int128 calve_uint128;

enum { CALVE_MAX_DEPTH = 100, CALVE_MAX_PRECISION = 38 };

/* The comments give how a column stores one value. */
typedef enum calve_kind {
    CALVE_UNKNOWN,        /* nothing: always NULL. Also the type of a bare NULL in SQL */
    CALVE_BOOLEAN,        /* uint8_t, 0 or 1 */
    CALVE_INT,            /* int32_t */
    CALVE_LONG,           /* int64_t */
    CALVE_FLOAT,          /* float */
    CALVE_DOUBLE,         /* double */
    CALVE_DECIMAL,        /* calve_int128, unscaled */
    CALVE_DATE,           /* int32_t days */
    CALVE_TIME,           /* int64_t microseconds */
    CALVE_TIMESTAMP,      /* int64_t microseconds */
    CALVE_TIMESTAMPTZ,    /* int64_t microseconds */
    CALVE_TIMESTAMP_NS,   /* int64_t nanoseconds */
    CALVE_TIMESTAMPTZ_NS, /* int64_t nanoseconds */
    CALVE_UUID,           /* 16 bytes, big-endian */
    CALVE_FIXED,          /* `length` bytes */
    CALVE_STRING,         /* offsets into bytes, as are the next three */
    CALVE_BINARY,
    CALVE_GEOMETRY,
    CALVE_GEOGRAPHY,
    CALVE_VARIANT, /* like a struct of the required binaries "metadata" and "value", which have no ids */
    CALVE_STRUCT,  /* a child for each field */
    CALVE_LIST,    /* offsets into one child */
    CALVE_MAP      /* offsets into two children, key and value */
} calve_kind;

typedef struct calve_type calve_type;
typedef struct calve_value calve_value;

enum { CALVE_NO_ID = -1 };

typedef struct calve_field {
    int32_t id;
    const char *name;
    const calve_type *type;
    bool required;
    const char *doc;                                    /* or NULL */
    const calve_value *initial_default, *write_default; /* or NULL */
} calve_field;

struct calve_type {
    calve_kind kind;
    int32_t precision, scale; /* decimal */
    int32_t length;           /* fixed */
    const char *parameters;   /* geometry, geography: the text between the parentheses, or NULL */
    size_t field_count;
    const calve_field *fields;             /* one for each child */
    const struct calve_field_index *index; /* see field_index.h; may be NULL */
};

/* The shared instance of a kind that needs no parameters, variant included. */
const calve_type *calve_type_of(calve_kind kind);
/* These return NULL when memory runs out. `fields` is copied, but not what it points to. */
const calve_type *calve_type_decimal(calve_arena *arena, int precision, int scale);
const calve_type *calve_type_fixed(calve_arena *arena, int32_t length);
const calve_type *calve_type_nested(calve_arena *arena, calve_kind kind, const calve_field *fields,
                                    size_t count);
const calve_type *calve_type_copy(calve_arena *arena, const calve_type *type); /* deep */

size_t calve_type_width(const calve_type *type); /* 0 unless values have one size */
static inline bool calve_type_has_bytes(const calve_type *t) {
    return t->kind >= CALVE_STRING && t->kind <= CALVE_GEOGRAPHY;
}
static inline bool calve_type_is_nested(const calve_type *t) {
    return t->kind >= CALVE_VARIANT;
}
static inline bool calve_type_is_repeated(const calve_type *t) {
    return t->kind >= CALVE_LIST;
}
static inline bool calve_type_has_offsets(const calve_type *t) {
    return calve_type_has_bytes(t) || calve_type_is_repeated(t);
}
/* Whether a calve_value of this type is held in `bytes`. */
static inline bool calve_type_value_is_bytes(const calve_type *t) {
    return t->kind >= CALVE_UUID && t->kind <= CALVE_GEOGRAPHY;
}
static inline bool calve_type_is_floating(const calve_type *t) {
    return t->kind == CALVE_FLOAT || t->kind == CALVE_DOUBLE;
}

/* Whether values mean the same. Names, ids, nullability and defaults do not count. */
bool calve_type_equal(const calve_type *a, const calve_type *b);
/* Whether the spec's "Schema Evolution" lets the primitive `from` be read as `to`, or they are equal. */
bool calve_type_promotes(const calve_type *from, const calve_type *to);

/* Iceberg's spelling, cut short if it must be: CALVE_TYPE_NAME(type) suits "%s". */
typedef struct {
    char text[160];
} calve_type_label;
calve_type_label calve_type_name(const calve_type *type);
#define CALVE_TYPE_NAME(type) (calve_type_name(type).text)
const char *calve_kind_name(calve_kind kind); /* without parameters */

#endif
