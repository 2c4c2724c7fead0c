/* retention.c: everything expires unless something keeps it: a ref, a branch's recent history, or youth. */
#include "ops/maintain/retention.h"

#define FIVE_DAYS_MS (INT64_C(5) * 24 * 60 * 60 * 1000)

static calve_status read_setting(int64_t *out, const calve_metadata *metadata, const char *key,
                                 int64_t fallback, calve_error *err) {
    CALVE_TRY(calve_props_int(out, &metadata->properties, key, fallback, err));
    return *out >= 0 ? CALVE_OK : calve_error_set(err, CALVE_INVALID, "property %s is negative", key);
}

static int64_t moment_before(int64_t now_ms, int64_t age_ms) {
    int64_t moment;
    return __builtin_sub_overflow(now_ms, age_ms, &moment) ? INT64_MIN : moment;
}

static void keep_history(calve_verdicts *out, bool *is_on_branch, const calve_metadata *metadata,
                         const calve_ref *branch, const calve_retention *policy) {
    int64_t cutoff = branch->max_snapshot_age_ms > 0
                         ? moment_before(policy->now_ms, branch->max_snapshot_age_ms)
                         : policy->cutoff_ms;
    int64_t least = branch->min_snapshots_to_keep > 0 ? branch->min_snapshots_to_keep : policy->retain_last;
    const calve_snapshot *snapshot = calve_metadata_snapshot(metadata, branch->snapshot_id);
    bool keeping = true;
    for (int64_t seen = 0; snapshot; seen++) {
        keeping &= seen < least || snapshot->timestamp_ms >= cutoff;
        if (!keeping && is_on_branch[snapshot - metadata->snapshots]) break; /* as is all that is older */
        is_on_branch[snapshot - metadata->snapshots] = true;
        if (keeping) out->snapshot_expires[snapshot - metadata->snapshots] = false;
        snapshot = calve_metadata_snapshot(metadata, snapshot->parent_id);
    }
}

static calve_status expire_named(calve_verdicts *out, const calve_metadata *metadata, int64_t id,
                                 calve_error *err) {
    const calve_snapshot *snapshot = calve_metadata_snapshot(metadata, id);
    for (size_t i = 0; i < metadata->ref_count; i++)
        if (metadata->refs[i].snapshot_id == id && !out->ref_expires[i])
            return calve_error_set(err, CALVE_INVALID, "snapshot %" PRId64 " cannot expire while %s names it",
                                   id, metadata->refs[i].name);
    if (snapshot) out->snapshot_expires[snapshot - metadata->snapshots] = true;
    return CALVE_OK;
}

calve_status calve_retention_apply(calve_verdicts *out, calve_arena *arena, const calve_metadata *metadata,
                                   const calve_retention *policy, calve_error *err) {
    calve_retention p = *policy;
    int64_t snapshot_age, least, ref_age;
    CALVE_TRY(read_setting(&snapshot_age, metadata, "history.expire.max-snapshot-age-ms", FIVE_DAYS_MS, err));
    CALVE_TRY(read_setting(&least, metadata, "history.expire.min-snapshots-to-keep", 1, err));
    CALVE_TRY(read_setting(&ref_age, metadata, "history.expire.max-ref-age-ms", INT64_MAX, err));
    if (p.cutoff_ms == INT64_MIN) p.cutoff_ms = moment_before(p.now_ms, snapshot_age);
    if (!p.retain_last) p.retain_last = least;

    size_t count = metadata->snapshot_count;
    bool *flags = CALVE_ARENA_NEW(arena, bool, 2 * count + metadata->ref_count);
    CALVE_TRY(calve_allocated(flags, err));
    bool *is_on_branch = flags + count;
    *out = (calve_verdicts){flags, flags + 2 * count};
    for (size_t i = 0; i < count; i++) out->snapshot_expires[i] = true;
    for (size_t i = 0; i < metadata->ref_count; i++) {
        const calve_ref *ref = &metadata->refs[i];
        const calve_snapshot *head = calve_metadata_snapshot(metadata, ref->snapshot_id);
        int64_t oldest = moment_before(p.now_ms, ref->max_ref_age_ms > 0 ? ref->max_ref_age_ms : ref_age);
        out->ref_expires[i] = !head || (strcmp(ref->name, "main") != 0 && head->timestamp_ms < oldest);
        if (out->ref_expires[i]) continue;
        out->snapshot_expires[head - metadata->snapshots] = false;
        if (!ref->is_tag) keep_history(out, is_on_branch, metadata, ref, &p);
    }
    /* A young snapshot on no branch may be staged, and about to be published. */
    for (size_t i = 0; i < count; i++)
        if (!is_on_branch[i] && metadata->snapshots[i].timestamp_ms >= p.cutoff_ms)
            out->snapshot_expires[i] = false;
    for (size_t i = 0; i < p.id_count; i++) CALVE_TRY(expire_named(out, metadata, p.ids[i], err));
    return CALVE_OK;
}
