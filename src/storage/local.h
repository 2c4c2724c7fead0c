/* local.h: the back end for this machine's file systems. Every path is one that calve_path_local() accepts.
 */
#ifndef CALVE_STORAGE_LOCAL_H
#define CALVE_STORAGE_LOCAL_H

#include "storage/io.h"

/* It borrows `pool`, which may be NULL, to wait for several files at once. */
CALVE_MUST_USE calve_status calve_local_new(calve_io **out, calve_pool *pool, calve_error *err);

CALVE_MUST_USE calve_status calve_local_file_open(calve_file **out, const char *path, calve_error *err);
/* CALVE_NOT_FOUND if the folder is missing, and CALVE_EXISTS if the name is taken. */
CALVE_MUST_USE calve_status calve_local_sink_open(calve_sink **out, const char *path, calve_error *err);

#endif
