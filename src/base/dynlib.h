/* dynlib.h: system libraries that are loaded when first needed. Linking them would cost every local statement
 * the milliseconds that their dozens of dependencies take to load. */
#ifndef CALVE_BASE_DYNLIB_H
#define CALVE_BASE_DYNLIB_H

#include <pthread.h>

#include "base/error.h"

/* Given a macro that lists functions, these make a struct of pointers to them, and their names in that order.
 */
#define CALVE_DYNLIB_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define CALVE_DYNLIB_NAME(name) #name,

typedef struct calve_dynlib {
    const char *purpose, *package; /* for the message if it is missing */
    const char *files[4];          /* the first that loads is used */
    const char *const *names;      /* ends with NULL */
    void *pointers;
    bool (*start)(void); /* optional; runs once, after loading */
    bool is_loaded;
} calve_dynlib;

/* Fills `library->pointers` at the first success. They never change afterwards, and nothing is unloaded. */
CALVE_MUST_USE calve_status calve_dynlib_load(calve_dynlib *library, calve_error *err);

#endif
