/* shuffle.h: rows of unknown number, dealt by key into parts that each fit in one thread's memory.
 *
 * It has two sides, like a hash join: the rows that the caller means to hold, and those that only pass by
 * them. Identical keys of both meet in one part. */
#ifndef CALVE_STORAGE_SHUFFLE_H
#define CALVE_STORAGE_SHUFFLE_H

#include "base/env.h"
#include "column/column.h"

typedef struct calve_shuffle calve_shuffle;
typedef struct calve_part calve_part;
typedef enum calve_shuffle_side { CALVE_HELD, CALVE_PASSING } calve_shuffle_side;

/* About what rows of this size take once a hash table is built over them. */
static inline uint64_t calve_held_bytes(uint64_t bytes, uint64_t rows) {
    return bytes + rows * 48;
}

/* The first `key_count` columns of each side are its key. No file is made until rows come. */
CALVE_MUST_USE calve_status calve_shuffle_new(calve_shuffle **out, const calve_env *env, size_t key_count,
                                              calve_error *err);
void calve_shuffle_free(calve_shuffle *shuffle);

/* Copies columns of one length, whose types are the same at each call for a side. Threads may add at once. */
CALVE_MUST_USE calve_status calve_shuffle_add(calve_shuffle *shuffle, calve_shuffle_side side,
                                              const calve_column *const *columns, size_t count,
                                              calve_error *err);
/* Lends an array of CALVE_INT or CALVE_LONG to calve_shuffle_add(). */
static inline calve_column calve_shuffle_numbers(calve_kind kind, const void *numbers, size_t count) {
    const calve_type *type = calve_type_of(kind);
    return (calve_column){type, count, .values = {(uint8_t *)numbers, count * calve_type_width(type)}};
}

/* Calls `visit`, in parallel, for each part that has held rows. Their calve_held_bytes() fit in
 * calve_part_room(), unless a few keys are so common that no split helps. */
typedef calve_status (*calve_part_fn)(void *context, calve_part *part, unsigned slot, calve_error *err);
CALVE_MUST_USE calve_status calve_shuffle_run(calve_shuffle *shuffle, const char *step, calve_part_fn visit,
                                              void *context, calve_error *err);
size_t calve_part_room(const calve_part *part);
/* A batch with a child for each column that was added, or NULL at the end, after which it starts again. */
CALVE_MUST_USE calve_status calve_part_next(const calve_column **batch, calve_part *part,
                                            calve_shuffle_side side, calve_error *err);

#endif
