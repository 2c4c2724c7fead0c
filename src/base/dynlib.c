/* dynlib.c: see dynlib.h. */
#include "base/dynlib.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* A wheel carries its libraries, under names of its own. */
#ifndef CALVE_CARRIED_PREFIX
#define CALVE_CARRIED_PREFIX ""
#endif

static calve_status load(calve_dynlib *library, calve_error *err) {
    void *handle = NULL;
    for (size_t i = 0; !handle && i < CALVE_COUNT(library->files) && library->files[i]; i++) {
        char name[64];
        snprintf(name, sizeof name, CALVE_CARRIED_PREFIX "%s", library->files[i]);
        handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
        if (!handle && i == 0)
            calve_error_set(err, CALVE_UNSUPPORTED, "%s needs the library %s (Debian's package %s): %s",
                            library->purpose, library->files[0], library->package, dlerror());
    }
    if (!handle) return CALVE_UNSUPPORTED;
    for (size_t i = 0; library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function)
            return calve_error_set(err, CALVE_UNSUPPORTED, "%s needs a newer %s: it lacks %s",
                                   library->purpose, library->files[0], library->names[i]);
        memcpy((char *)library->pointers + i * sizeof function, (void *)&function, sizeof function);
    }
    if (library->start && !library->start())
        return calve_error_set(err, CALVE_IO, "the library %s failed to start", library->files[0]);
    library->is_loaded = true;
    return CALVE_OK;
}

calve_status calve_dynlib_load(calve_dynlib *library, calve_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    calve_status st = library->is_loaded ? CALVE_OK : load(library, err);
    pthread_mutex_unlock(&lock);
    return st;
}
