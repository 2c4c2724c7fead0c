/* folders.h: the partition folders whose names spell an erased value that no remaining row has. */
#ifndef CALVE_OPS_ERASE_FOLDERS_H
#define CALVE_OPS_ERASE_FOLDERS_H

#include "ops/erase/traces.h"
#include "ops/maintain/reach.h"

/* Set the first, and zero the rest. All paths are in normal form. */
typedef struct calve_folders {
    const calve_traces *traces;
    calve_map in_use;   /* those with a file that stays */
    calve_map suspects; /* those that held such a row */
} calve_folders;

CALVE_MUST_USE calve_status calve_folders_init(calve_folders *folders, const calve_reach *needed,
                                               calve_error *err);
void calve_folders_free(calve_folders *folders);

/* The first such folder that `path` is or lies in, as a prefix of it, or an empty one. `*by_name` says
 * whether the condition alone gives it away. */
CALVE_MUST_USE calve_status calve_folders_find(calve_bytes *out, bool *by_name, const calve_folders *folders,
                                               const char *path, calve_error *err);

#endif
