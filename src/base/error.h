/* error.h: making, annotating and passing on failures. `err` is never NULL inside the library. */
#ifndef CALVE_BASE_ERROR_H
#define CALVE_BASE_ERROR_H

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "calve/error.h"

#define CALVE_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define CALVE_COUNT(array) (sizeof(array) / sizeof *(array))
#define CALVE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CALVE_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns a failure at once. For use where nothing is held. */
#define CALVE_TRY(call)                                                                                      \
    do {                                                                                                     \
        calve_status try_status_ = (call);                                                                   \
        if (try_status_ != CALVE_OK) return try_status_;                                                     \
    } while (0)

/* Stores a failure in the local `st` and jumps to the label `done`. */
#define CALVE_CHECK(call)                                                                                    \
    do {                                                                                                     \
        st = (call);                                                                                         \
        if (st != CALVE_OK) goto done;                                                                       \
    } while (0)

/* Sets the message and returns `status`. */
CALVE_PRINTF(3, 4)
calve_status calve_error_set(calve_error *err, calve_status status, const char *format, ...);
/* Puts "context: " before the message and returns `status`. CALVE_OK passes through untouched. */
CALVE_PRINTF(3, 4)
calve_status calve_error_wrap(calve_error *err, calve_status status, const char *format, ...);
/* Adds text after the message. */
CALVE_PRINTF(2, 3) void calve_error_append(calve_error *err, const char *format, ...);
/* "context: what errno means", under the status that fits it. */
CALVE_PRINTF(3, 4) calve_status calve_error_errno(calve_error *err, int number, const char *format, ...);
calve_status calve_error_nomem(calve_error *err);

/* The status of an allocation: CALVE_TRY(calve_allocated(p = calve_malloc(n), err)). */
CALVE_MUST_USE static inline calve_status calve_allocated(const void *pointer, calve_error *err) {
    if (pointer) return CALVE_OK;
    calve_error_nomem(err);
    return CALVE_NO_MEMORY;
}

#endif
