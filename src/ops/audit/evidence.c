/* evidence.c: the snapshots that expiry must leave for an audit and a repair. */
#include "ops/audit/audit.h"
#include "ops/audit/findings.h"

static void keep_descendants(bool *needed, const calve_metadata *metadata, const calve_snapshot *snapshot) {
    for (size_t i = 0; i < metadata->ref_count; i++) {
        const calve_snapshot *at = calve_metadata_snapshot(metadata, metadata->refs[i].snapshot_id);
        if (metadata->refs[i].is_tag || !calve_metadata_is_ancestor(metadata, snapshot->id, at)) continue;
        for (; at && at != snapshot; at = calve_metadata_snapshot(metadata, at->parent_id))
            needed[at - metadata->snapshots] = true;
    }
}

calve_status calve_audit_evidence(bool *needed, const calve_view *view, const bool *expiring,
                                  calve_error *err) {
    const calve_metadata *metadata = view->metadata;
    bool *only = CALVE_NEW(bool, metadata->snapshot_count);
    CALVE_TRY(calve_allocated(only, err));
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        const calve_snapshot *parent = calve_metadata_snapshot(metadata, metadata->snapshots[i].parent_id);
        only[i] = parent && (expiring[i] || expiring[parent - metadata->snapshots]);
    }
    calve_audit audit;
    calve_status st =
        calve_audit_run(&audit, metadata->location, view, &(calve_audit_options){.only = only}, err);
    for (size_t i = 0; st == CALVE_OK && i < audit.findings.count; i++) {
        const calve_finding *finding = audit.findings.items[i];
        if (finding->state != CALVE_OPEN || finding->is_doubtful) continue;
        needed[finding->snapshot - metadata->snapshots] = true;
        needed[calve_metadata_snapshot(metadata, finding->snapshot->parent_id) - metadata->snapshots] = true;
        keep_descendants(needed, metadata, finding->snapshot);
    }
    calve_audit_free(&audit);
    calve_free(only);
    return st;
}
