/* vec.h: a growing array of any type. The macros evaluate `vec` more than once. */
#ifndef CALVE_BASE_VEC_H
#define CALVE_BASE_VEC_H

#include <stdlib.h>

#include "base/mem.h"

#define CALVE_VEC(type)                                                                                      \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count, capacity;                                                                              \
    }

CALVE_MUST_USE calve_status calve_vec_grow(void *items_field, size_t *capacity, size_t wanted,
                                           size_t item_size, calve_error *err);

/* Both give a status. */
#define CALVE_VEC_RESERVE(vec, extra, err)                                                                   \
    calve_vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items, err)
#define CALVE_VEC_PUSH(vec, item, err)                                                                       \
    ((vec)->count < (vec)->capacity || CALVE_VEC_RESERVE(vec, 1, err) == CALVE_OK                            \
         ? ((vec)->items[(vec)->count] = (item), (vec)->count++, CALVE_OK)                                   \
         : CALVE_NO_MEMORY)

#define CALVE_VEC_SORT(vec, compare)                                                                         \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)
#define CALVE_VEC_FREE(vec)                                                                                  \
    (calve_free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#endif
