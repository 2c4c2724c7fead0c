/* error.c: builds messages in place, so that reporting a failure never allocates. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"

/* A message that did not fit ends in an ellipsis, and never inside a UTF-8 sequence. */
CALVE_PRINTF(2, 0) static void append(calve_error *err, const char *format, va_list args) {
    size_t used = strlen(err->message), room = sizeof err->message - used;
    int wanted = vsnprintf(err->message + used, room, format, args);
    if (wanted < 0 || (size_t)wanted < room) return;
    size_t cut = sizeof err->message - sizeof "...";
    while (cut > 0 && ((unsigned char)err->message[cut] & 0xC0) == 0x80) cut--;
    memcpy(err->message + cut, "...", sizeof "...");
}

void calve_error_append(calve_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append(err, format, args);
    va_end(args);
}

calve_status calve_error_set(calve_error *err, calve_status status, const char *format, ...) {
    calve_error fresh; /* an argument may be the old message */
    fresh.message[0] = '\0';
    va_list args;
    va_start(args, format);
    append(&fresh, format, args);
    va_end(args);
    memcpy(err->message, fresh.message, strlen(fresh.message) + 1);
    return status;
}

calve_status calve_error_wrap(calve_error *err, calve_status status, const char *format, ...) {
    if (status == CALVE_OK) return status;
    calve_error context;
    context.message[0] = '\0';
    va_list args;
    va_start(args, format);
    append(&context, format, args);
    va_end(args);
    return calve_error_set(err, status, "%s: %s", context.message, err->message);
}

static calve_status status_of_errno(int number) {
    switch (number) {
    case ENOENT:
    case ENOTDIR: return CALVE_NOT_FOUND;
    case EEXIST: return CALVE_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS: return CALVE_DENIED;
    case ENOMEM: return CALVE_NO_MEMORY;
    default: return CALVE_IO;
    }
}

calve_status calve_error_errno(calve_error *err, int number, const char *format, ...) {
    err->message[0] = '\0';
    va_list args;
    va_start(args, format);
    append(err, format, args);
    va_end(args);
    calve_error_append(err, ": %s", strerror(number));
    return status_of_errno(number);
}

calve_status calve_error_nomem(calve_error *err) {
    if (calve_mem_limit() == SIZE_MAX) return calve_error_set(err, CALVE_NO_MEMORY, "out of memory");
    return calve_error_set(err, CALVE_NO_MEMORY,
                           "out of memory: %zu MB in use under a memory limit of %zu MB",
                           calve_mem_used() >> 20, calve_mem_limit() >> 20);
}
