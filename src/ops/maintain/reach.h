/* reach.h: the files that snapshots lead to. A content file is reached through a live entry, never through a
 * DELETED one, which proves nothing once there are branches or rollbacks. */
#ifndef CALVE_OPS_MAINTAIN_REACH_H
#define CALVE_OPS_MAINTAIN_REACH_H

#include "table/view.h"

/* In the order of deletion: a file goes before whatever names it, so an interrupted run leaves a trail. */
typedef enum calve_role {
    CALVE_ROLE_CONTENT,
    CALVE_ROLE_MANIFEST,
    CALVE_ROLE_LIST,
    CALVE_ROLE_VERSION /* a metadata file, or the version hint */
} calve_role;

typedef struct calve_reached {
    const char *path; /* as recorded */
    calve_role role;
    int64_t size;
} calve_reached;

/* Start from zero. */
typedef struct calve_reach {
    calve_map files; /* from a path in normal form to its calve_reached */
    /* For what is on its way out: a list or manifest that is missing or damaged leads nowhere, and those that
     * this other reach has followed are left out. Otherwise one that cannot be read is an error. */
    const struct calve_reach *survivors;
    bool needs_no_sizes; /* so no file is opened just to be measured */

    calve_arena arena;
    calve_map followed, inodes, names;
    size_t identified; /* how many of the files are in the last two */
} calve_reach;

void calve_reach_free(calve_reach *reach);

/* Adds those of the view's snapshots whose byte in `marks` is `wanted`, and their statistics files. NULL
 * `marks` means all. No manifest is kept in memory. */
CALVE_MUST_USE calve_status calve_reach_snapshots(calve_reach *reach, const calve_view *view,
                                                  const bool *marks, bool wanted, calve_error *err);
/* Adds the current metadata file, the version hint and, with `logged`, the earlier versions in its log. */
CALVE_MUST_USE calve_status calve_reach_versions(calve_reach *reach, const calve_metadata *metadata,
                                                 bool logged, calve_error *err);

CALVE_MUST_USE calve_status calve_reach_add(calve_reach *reach, calve_reached file, calve_error *err);

/* Whether it has this path, under any spelling of it. */
CALVE_MUST_USE calve_status calve_reach_has(bool *out, const calve_reach *reach, const char *path,
                                            calve_error *err);
/* Why a path that it does not have may lead to one of its files all the same, or NULL. */
CALVE_MUST_USE calve_status calve_reach_doubt(const char **reason, calve_reach *reach, const char *path,
                                              calve_error *err);

/* What every spelling of a local file has in common. */
typedef struct calve_inode {
    uint64_t device, number;
} calve_inode;
bool calve_inode_of(calve_inode *out, const char *path); /* false if it is remote or absent */
/* The normal form, and for a local path that exists, the one without symbolic links. */
CALVE_MUST_USE calve_status calve_real_path(const char **out, calve_arena *arena, const char *path,
                                            calve_error *err);
/* -1 if the file is absent. */
CALVE_MUST_USE calve_status calve_size_of(int64_t *out, calve_io *io, const char *path, calve_error *err);

#endif
