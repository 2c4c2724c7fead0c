/* summary.h: a snapshot's operation and summary. Other engines choose what to validate, read and stream by
 * them, so they are exact. */
#ifndef CALVE_COMMIT_SUMMARY_H
#define CALVE_COMMIT_SUMMARY_H

#include "commit/manifests.h"

CALVE_MUST_USE calve_status calve_summarize(calve_snapshot *snapshot, calve_arena *arena,
                                            const calve_view *view, const calve_change *change,
                                            const calve_manifest_set *set, bool verified, calve_error *err);

#endif
