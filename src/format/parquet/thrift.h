/* thrift.h: Thrift's compact protocol, driven by tables that map a structure's members onto a C struct.
 *
 * One table serves both directions, so what is written and what is read cannot drift apart. */
#ifndef CALVE_FORMAT_PARQUET_THRIFT_H
#define CALVE_FORMAT_PARQUET_THRIFT_H

#include "base/arena.h"
#include "base/cursor.h"

/* The comments give the C type, and how it shows that an optional member is absent. */
typedef enum calve_thrift_kind {
    CALVE_THRIFT_BOOL,    /* int8_t; -1 */
    CALVE_THRIFT_I8,      /* int8_t; -1 */
    CALVE_THRIFT_I32,     /* int32_t; -1 */
    CALVE_THRIFT_I64,     /* int64_t; -1 */
    CALVE_THRIFT_BINARY,  /* calve_bytes; NULL data */
    CALVE_THRIFT_STRUCT,  /* in place; for a union, a tag of 0 */
    CALVE_THRIFT_POINTER, /* to a structure in the arena; NULL */
    CALVE_THRIFT_NOTICED  /* a bool that tells whether a member, which is skipped, was there */
} calve_thrift_kind;

enum {
    CALVE_THRIFT_REQUIRED = 1,
    CALVE_THRIFT_LIST = 2,   /* a pointer to items, NULL when absent, whose size_t count is at `beside` */
    CALVE_THRIFT_FLAGGED = 4 /* a bool at `beside` tells whether it is there */
};

typedef struct calve_thrift_member {
    int id;
    calve_thrift_kind kind;
    size_t offset;
    unsigned flags;
    const struct calve_thrift_shape *shape;
    size_t beside;
} calve_thrift_member;

typedef struct calve_thrift_shape {
    const char *name;
    size_t size;
    const calve_thrift_member *members; /* by ascending id; at most 32 */
    size_t member_count;
    /* It starts with the int32_t id of its one member. A member missing from the table is an empty struct. */
    bool is_union;
} calve_thrift_shape;

/* Skips members that the shape lacks. `arena` may be NULL for a shape without lists or pointers. */
CALVE_MUST_USE calve_status calve_thrift_read(void *out, calve_arena *arena, const calve_thrift_shape *shape,
                                              calve_cursor *cursor, calve_error *err);
CALVE_MUST_USE calve_status calve_thrift_write(calve_buf *out, const calve_thrift_shape *shape,
                                               const void *value, calve_error *err);

#endif
