/* metadata_rules.h: what must hold of a snapshot's manifests, whoever wrote them. No data file is read. */
#ifndef CALVE_VERIFY_METADATA_RULES_H
#define CALVE_VERIFY_METADATA_RULES_H

#include "table/diff.h"

/* Hears of one broken rule. `rule` is a short fixed name such as "duplicate-file", `path` the file at fault,
 * and `message` a sentence that names it. The texts last only for the call. */
typedef calve_status (*calve_breach_fn)(void *context, const char *rule, const char *path,
                                        const char *message, calve_error *err);

/* Checks all of one snapshot: its sequence numbers, that no file is live twice, that deletes lie in their
 * targets' partitions, one deletion vector at most for a file, the manifests' lowest sequence numbers, and
 * that no two files share row ids. A manifest that cannot be read is a failure, not a breach. */
CALVE_MUST_USE calve_status calve_check_snapshot_rules(const calve_view *view, const calve_snapshot *snapshot,
                                                       calve_breach_fn breach, void *context,
                                                       calve_error *err);

/* Checks what one commit changed, given the `diff` from its parent, at a cost that depends on the change
 * alone: its own numbers and manifests, and that each kept file keeps its sequence number, partition, row
 * count and row ids. */
CALVE_MUST_USE calve_status calve_check_commit_rules(const calve_view *view, const calve_snapshot *snapshot,
                                                     const calve_diff *diff, calve_breach_fn breach,
                                                     void *context, calve_error *err);

#endif
