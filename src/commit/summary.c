/* summary.c: the keys of the spec's "Optional Snapshot Summary Fields", and Calve's ledger beside them. */
#include "commit/summary.h"

typedef enum {
    DATA_FILES,
    RECORDS,
    DELETE_FILES,
    FILES_SIZE,
    POSITION_DELETES,
    EQUALITY_DELETES,
    POSITION_FILES,
    EQUALITY_FILES,
    VECTORS,
    MEASURE_COUNT
} measure;
enum { TOTAL_COUNT = POSITION_FILES };

static const struct {
    const char *added, *removed, *total;
} KEYS[MEASURE_COUNT] = {
    {"added-data-files", "deleted-data-files", "total-data-files"},
    {"added-records", "deleted-records", "total-records"},
    {"added-delete-files", "removed-delete-files", "total-delete-files"},
    {"added-files-size", "removed-files-size", "total-files-size"},
    {"added-position-deletes", "removed-position-deletes", "total-position-deletes"},
    {"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes"},
    {"added-position-delete-files", "removed-position-delete-files"},
    {"added-equality-delete-files", "removed-equality-delete-files"},
    {"added-dvs", "removed-dvs"},
};

typedef struct {
    uint64_t of[MEASURE_COUNT];
} amounts;

static amounts measure_files(const calve_entries *files) {
    amounts sum = {0};
    for (size_t i = 0; i < files->count; i++) {
        const calve_entry *entry = files->items[i];
        bool by_key = entry->content == CALVE_EQUALITY_DELETES, vector = calve_entry_is_vector(entry);
        sum.of[FILES_SIZE] += (uint64_t)(vector ? entry->content_size : entry->file_size);
        sum.of[entry->content == CALVE_DATA ? DATA_FILES : DELETE_FILES]++;
        sum.of[entry->content == CALVE_DATA ? RECORDS
               : by_key                     ? EQUALITY_DELETES
                                            : POSITION_DELETES] += (uint64_t)entry->record_count;
        if (entry->content != CALVE_DATA)
            sum.of[by_key ? EQUALITY_FILES : vector ? VECTORS : POSITION_FILES]++;
    }
    return sum;
}

/* Whether a snapshot's summary has all its totals, and agrees with what its manifest list counts. */
static bool read_totals(amounts *totals, const calve_snapshot *snapshot, calve_manifest_list manifests) {
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        int64_t value;
        if (!calve_parse_int(&value, calve_props_get(&snapshot->summary, KEYS[i].total, "")) || value < 0)
            return false;
        totals->of[i] = (uint64_t)value;
    }
    amounts listed = {0};
    for (size_t i = 0; i < manifests.count; i++) {
        const calve_manifest *m = &manifests.items[i];
        listed.of[m->holds_deletes ? DELETE_FILES : DATA_FILES] +=
            (uint64_t)m->files[CALVE_ADDED] + (uint64_t)m->files[CALVE_EXISTING];
        if (!m->holds_deletes)
            listed.of[RECORDS] += (uint64_t)m->rows[CALVE_ADDED] + (uint64_t)m->rows[CALVE_EXISTING];
    }
    return listed.of[DATA_FILES] == totals->of[DATA_FILES] &&
           listed.of[DELETE_FILES] == totals->of[DELETE_FILES] && listed.of[RECORDS] == totals->of[RECORDS];
}

/* A missing or wrong total would be inherited for ever, so it is counted again. */
static calve_status parent_totals(amounts *totals, const calve_view *view, const calve_snapshot *parent,
                                  calve_error *err) {
    calve_manifest_list manifests;
    CALVE_TRY(calve_view_manifests(&manifests, view, parent, err));
    if (parent && read_totals(totals, parent, manifests)) return CALVE_OK;
    calve_entries files = {0};
    calve_status st = calve_view_files(&files, &files, view, parent, err);
    *totals = measure_files(&files);
    CALVE_VEC_FREE(&files);
    return st;
}

static const char *operation_of(const calve_change *change, const amounts *added, const amounts *removed) {
    /* Java looks for new position deletes only under "delete" and "overwrite". Labelled "replace", those that
     * take over from an equality delete would be missed by a compaction that is already running. */
    if (change->keeps_rows)
        return added->of[POSITION_FILES] + added->of[VECTORS] && !added->of[DATA_FILES] ? "delete"
                                                                                        : "replace";
    bool takes_away = removed->of[DATA_FILES] || added->of[DELETE_FILES] || removed->of[DELETE_FILES];
    return !takes_away ? "append" : added->of[DATA_FILES] ? "overwrite" : "delete";
}

static calve_status count_partitions(int64_t *out, const calve_change *change, const calve_manifest_set *set,
                                     calve_error *err) {
    calve_map partitions = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < change->added.count; i++)
        CALVE_CHECK(calve_map_put(&partitions, change->added.items[i]->partition_key, set, err));
    for (size_t i = 0; i < set->removed.count; i++)
        CALVE_CHECK(calve_map_put(&partitions, set->removed.items[i]->partition_key, set, err));
    *out = (int64_t)partitions.entries.count;
done:
    calve_map_free(&partitions);
    return st;
}

/* What the statement meant, which lets an audit prove what it could otherwise only suspect. */
static calve_status add_ledger(calve_props *summary, calve_arena *arena, const calve_change *change,
                               bool verified, calve_error *err) {
    CALVE_TRY(calve_props_set(summary, arena, "engine-name", "calve", err));
    CALVE_TRY(calve_props_set(summary, arena, "engine-version", CALVE_VERSION, err));
    CALVE_TRY(calve_props_set(summary, arena, "calve.command", change->command, err));
    CALVE_TRY(calve_props_set(summary, arena, "calve.verified", verified ? "true" : "false", err));
    if (change->read)
        CALVE_TRY(calve_props_set_int(summary, arena, "calve.read-snapshot-id", change->read->id, err));
    if (change->new_keys.count)
        CALVE_TRY(
            calve_props_set_int(summary, arena, "calve.keys-deleted", (int64_t)change->new_keys.count, err));
    else
        CALVE_TRY(calve_props_set_int(summary, arena, "calve.rows-deleted", change->rows_deleted, err));
    CALVE_TRY(calve_props_set_int(summary, arena, "calve.rows-updated", change->rows_updated, err));
    CALVE_TRY(calve_props_set_int(summary, arena, "calve.rows-inserted", change->rows_inserted, err));
    return calve_props_set_all(summary, arena, &change->summary, err);
}

calve_status calve_summarize(calve_snapshot *snapshot, calve_arena *arena, const calve_view *view,
                             const calve_change *change, const calve_manifest_set *set, bool verified,
                             calve_error *err) {
    calve_props *summary = &snapshot->summary;
    amounts added = measure_files(&change->added), removed = measure_files(&set->removed), totals = {0};
    int64_t partitions = 0;
    CALVE_TRY(
        parent_totals(&totals, view, calve_metadata_snapshot(view->metadata, snapshot->parent_id), err));
    CALVE_TRY(count_partitions(&partitions, change, set, err));
    snapshot->operation = operation_of(change, &added, &removed);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        if (added.of[i])
            CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].added, (int64_t)added.of[i], err));
        if (removed.of[i])
            CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].removed, (int64_t)removed.of[i], err));
    }
    CALVE_TRY(calve_props_set_int(summary, arena, "changed-partition-count", partitions, err));
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].total,
                                      (int64_t)(totals.of[i] + added.of[i] - removed.of[i]), err));
    return add_ledger(summary, arena, change, verified, err);
}
