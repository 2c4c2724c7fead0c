/* ancestry.h: what the listings of snapshots share. */
#ifndef CALVE_OPS_INSPECT_ANCESTRY_H
#define CALVE_OPS_INSPECT_ANCESTRY_H

#include "table/metadata.h"

/* For each of the metadata's snapshots, whether the current one descends from it. NULL when out of memory. */
static inline const bool *calve_current_ancestors(calve_arena *arena, const calve_metadata *metadata) {
    bool *marks = CALVE_ARENA_NEW(arena, bool, metadata->snapshot_count);
    const calve_snapshot *snapshot = metadata->current;
    while (marks && snapshot && !marks[snapshot - metadata->snapshots]) {
        marks[snapshot - metadata->snapshots] = true;
        snapshot = calve_metadata_snapshot(metadata, snapshot->parent_id);
    }
    return marks;
}

/* For sorting pointers into one table's snapshots. */
static inline int calve_older_snapshot_first(const void *left, const void *right) {
    const calve_snapshot *a = *(const calve_snapshot *const *)left,
                         *b = *(const calve_snapshot *const *)right;
    if (a->sequence != b->sequence) return a->sequence < b->sequence ? -1 : 1;
    if (a->timestamp_ms != b->timestamp_ms) return a->timestamp_ms < b->timestamp_ms ? -1 : 1;
    return (a > b) - (a < b);
}

/* NULL for a time that microseconds cannot hold. */
static inline calve_value calve_instant_of_ms(int64_t ms) {
    int64_t micros;
    return __builtin_mul_overflow(ms, 1000, &micros) ? (calve_value){0} : calve_value_integer(micros);
}

#endif
