/* records.c: the property calve.audit.ID is "repaired SNAPSHOT" or "accepted SNAPSHOT". It names the
 * finding's snapshot, and goes when that does. */
#include <stdio.h>

#include "commit/txn.h"
#include "ops/audit/audit.h"
#include "ops/audit/findings.h"

#define PREFIX "calve.audit."
static const char *const WORDS[] = {[CALVE_REPAIRED] = "repaired ", [CALVE_ACCEPTED] = "accepted "};

static calve_finding_state parse_record(int64_t *snapshot_id, const char *value) {
    for (calve_finding_state state = CALVE_REPAIRED; state <= CALVE_ACCEPTED; state++) {
        size_t length = strlen(WORDS[state]);
        if (strncmp(value, WORDS[state], length) == 0 && calve_parse_int(snapshot_id, value + length))
            return state;
    }
    return CALVE_OPEN;
}

calve_finding_state calve_recorded_state(const calve_metadata *metadata, const calve_finding *finding) {
    char key[sizeof PREFIX + sizeof finding->id];
    int64_t snapshot_id;
    snprintf(key, sizeof key, PREFIX "%s", finding->id);
    return parse_record(&snapshot_id, calve_props_get(&metadata->properties, key, ""));
}

calve_status calve_audit_forget(json_t *updates, const calve_metadata *metadata, const bool *expiring,
                                calve_error *err) {
    for (size_t i = 0; i < metadata->properties.count; i++) {
        const calve_prop *property = &metadata->properties.items[i];
        int64_t id;
        if (strncmp(property->key, PREFIX, strlen(PREFIX)) != 0 ||
            parse_record(&id, property->value) == CALVE_OPEN)
            continue;
        const calve_snapshot *snapshot = calve_metadata_snapshot(metadata, id);
        if (!snapshot || (expiring && expiring[snapshot - metadata->snapshots]))
            CALVE_TRY(calve_update_property(updates, property->key, NULL, err));
    }
    return CALVE_OK;
}

static calve_status set_records(json_t *updates, const calve_metadata *base, void *context,
                                calve_error *err) {
    const calve_props *records = context;
    CALVE_TRY(calve_audit_forget(updates, base, NULL, err));
    for (size_t i = 0; i < records->count; i++)
        CALVE_TRY(calve_update_property(updates, records->items[i].key, records->items[i].value, err));
    return CALVE_OK;
}

calve_status calve_record_findings(calve_txn *txn, const calve_audit *audit, const bool *chosen,
                                   calve_finding_state state, calve_error *err) {
    calve_props *records = CALVE_ARENA_NEW(&txn->arena, calve_props, 1);
    CALVE_TRY(calve_allocated(records, err));
    for (size_t i = 0; i < audit->findings.count; i++) {
        const calve_finding *finding = audit->findings.items[i];
        if (!chosen[i] || calve_recorded_state(audit->view.metadata, finding) == state) continue;
        char key[sizeof PREFIX + sizeof finding->id], value[40];
        snprintf(key, sizeof key, PREFIX "%s", finding->id);
        snprintf(value, sizeof value, "%s%" PRId64, WORDS[state], finding->snapshot->id);
        CALVE_TRY(calve_props_set(records, &txn->arena, key, value, err));
    }
    return records->count ? calve_txn_alter(txn, set_records, records, err) : CALVE_OK;
}
