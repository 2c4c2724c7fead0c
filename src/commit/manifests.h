/* manifests.h: the manifests of the snapshot that a change makes on top of a parent. */
#ifndef CALVE_COMMIT_MANIFESTS_H
#define CALVE_COMMIT_MANIFESTS_H

#include "verify/change.h"

typedef CALVE_VEC(const char *) calve_paths;

typedef struct calve_manifest_set {
    calve_arena arena;
    CALVE_VEC(calve_manifest) manifests;
    calve_entries removed; /* data files, and every delete file that goes */
} calve_manifest_set;

/* Adds each file's path to `written`, in `path_arena`, before it is created. Free `*out` after a failure too.
 */
CALVE_MUST_USE calve_status calve_manifests_apply(calve_manifest_set *out, const calve_view *view,
                                                  const calve_change *change, const calve_snapshot *parent,
                                                  int64_t snapshot_id, calve_paths *written,
                                                  calve_arena *path_arena, calve_error *err);
void calve_manifest_set_free(calve_manifest_set *set);

#endif
