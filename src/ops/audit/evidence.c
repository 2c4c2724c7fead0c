/* evidence.c: the snapshots that expiry must leave for an audit and a repair. */
#include "ops/audit/audit.h"
#include "ops/audit/findings.h"

/* Keeps each branch from its head back to its oldest commit that is marked in `guilty`. */
static void keep_descendants(bool *needed, const calve_metadata *metadata, const bool *guilty) {
    for (size_t i = 0; i < metadata->ref_count; i++) {
        if (metadata->refs[i].is_tag) continue;
        const calve_snapshot *unkept = calve_metadata_snapshot(metadata, metadata->refs[i].snapshot_id);
        for (const calve_snapshot *at = unkept; at; at = calve_metadata_snapshot(metadata, at->parent_id))
            for (; guilty[at - metadata->snapshots] && unkept != at;
                 unkept = calve_metadata_snapshot(metadata, unkept->parent_id))
                needed[unkept - metadata->snapshots] = true;
    }
}

calve_status calve_audit_evidence(bool *needed, const calve_view *view, const bool *expiring,
                                  calve_error *err) {
    const calve_metadata *metadata = view->metadata;
    bool *only = CALVE_NEW(bool, 2 * metadata->snapshot_count);
    CALVE_TRY(calve_allocated(only, err));
    bool *guilty = only + metadata->snapshot_count;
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
        needed[finding->snapshot - metadata->snapshots] = guilty[finding->snapshot - metadata->snapshots] =
            true;
        needed[calve_metadata_snapshot(metadata, finding->snapshot->parent_id) - metadata->snapshots] = true;
    }
    if (audit.findings.count) keep_descendants(needed, metadata, guilty);
    calve_audit_free(&audit);
    calve_free(only);
    return st;
}
