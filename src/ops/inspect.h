/* inspect.h: a table's metadata as rows, under Spark's names. */
#ifndef CALVE_OPS_INSPECT_H
#define CALVE_OPS_INSPECT_H

#include "ops/session.h"

/* snapshots, history, refs, files, data_files, delete_files, manifests or partitions. */
bool calve_is_metadata_table(const char *name);
CALVE_MUST_USE calve_status calve_metadata_table(calve_rows **out, const calve_view *view,
                                                 const calve_snapshot *snapshot, const char *name,
                                                 calve_error *err);

/* With `purge`, also deletes the files that the table reaches inside its own locations. */
CALVE_MUST_USE calve_status calve_drop_table(calve_session *session, const char *table, bool purge,
                                             calve_error *err);

#endif
