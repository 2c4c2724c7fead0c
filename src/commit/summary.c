/* summary.c: the keys of the spec's "Optional Snapshot Summary Fields", and Calve's ledger beside them. */
#include "commit/summary.h"

#include "commit/location.h"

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

static void measure_file(amounts *sum, const calve_entry *entry) {
    bool by_key = entry->content == CALVE_EQUALITY_DELETES, vector = calve_entry_is_vector(entry);
    sum->of[FILES_SIZE] += (uint64_t)(vector ? entry->content_size : entry->file_size);
    sum->of[entry->content == CALVE_DATA ? DATA_FILES : DELETE_FILES]++;
    sum->of[entry->content == CALVE_DATA ? RECORDS
            : by_key                     ? EQUALITY_DELETES
                                         : POSITION_DELETES] += (uint64_t)entry->record_count;
    if (entry->content != CALVE_DATA) sum->of[by_key ? EQUALITY_FILES : vector ? VECTORS : POSITION_FILES]++;
}

static amounts measure_files(const calve_entries *files) {
    amounts sum = {0};
    for (size_t i = 0; i < files->count; i++) measure_file(&sum, files->items[i]);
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

typedef struct {
    const calve_entry *sample;
    amounts added, removed;
} partition_change;

typedef struct {
    calve_arena arena;
    calve_map by_key;
    CALVE_VEC(partition_change *) all;
} partition_changes;

static calve_status measure_partitions(partition_changes *changes, const calve_entries *files, bool added,
                                       calve_error *err) {
    for (size_t i = 0; i < files->count; i++) {
        const calve_entry *entry = files->items[i];
        partition_change *change = calve_map_get(&changes->by_key, entry->partition_key);
        if (!change) {
            CALVE_TRY(calve_allocated(change = CALVE_ARENA_NEW(&changes->arena, partition_change, 1), err));
            change->sample = entry;
            CALVE_TRY(calve_map_put(&changes->by_key, entry->partition_key, change, err));
            CALVE_TRY(CALVE_VEC_PUSH(&changes->all, change, err));
        }
        measure_file(added ? &change->added : &change->removed, entry);
    }
    return CALVE_OK;
}

/* Such as "partitions.day=2024-01-31" = "added-data-files=1,added-records=5". */
static calve_status describe_partition(calve_props *summary, calve_arena *arena, const calve_spec *spec,
                                       const partition_change *change, calve_error *err) {
    if (!spec || spec->unpartitioned) return CALVE_OK;
    calve_buf key = {0}, value = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_append_text(&key, "partitions.", err));
    CALVE_CHECK(calve_partition_path(&key, spec, change->sample, SIZE_MAX, err));
    key.size--; /* the last slash */
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        if (change->added.of[i])
            CALVE_CHECK(calve_buf_printf(&value, err, ",%s=%" PRIu64, KEYS[i].added, change->added.of[i]));
        if (change->removed.of[i])
            CALVE_CHECK(
                calve_buf_printf(&value, err, ",%s=%" PRIu64, KEYS[i].removed, change->removed.of[i]));
    }
    st = calve_props_set(summary, arena, calve_buf_text(&key), calve_buf_text(&value) + 1, err);
done:
    calve_buf_free(&key);
    calve_buf_free(&value);
    return st;
}

static calve_status add_partitions(calve_props *summary, calve_arena *arena, const calve_metadata *metadata,
                                   const calve_entries *added, const calve_entries *removed,
                                   calve_error *err) {
    partition_changes changes = {0};
    int64_t limit;
    calve_status st;
    CALVE_CHECK(calve_props_int(&limit, &metadata->properties, "write.summary.partition-limit", 0, err));
    CALVE_CHECK(measure_partitions(&changes, added, true, err));
    CALVE_CHECK(measure_partitions(&changes, removed, false, err));
    int64_t count = (int64_t)changes.all.count;
    CALVE_CHECK(calve_props_set_int(summary, arena, "changed-partition-count", count, err));
    if (!count || count > limit) goto done;
    CALVE_CHECK(calve_props_set(summary, arena, "partition-summaries-included", "true", err));
    for (size_t i = 0; i < changes.all.count; i++) {
        const partition_change *change = changes.all.items[i];
        CALVE_CHECK(describe_partition(summary, arena, calve_metadata_spec(metadata, change->sample->spec_id),
                                       change, err));
    }
done:
    CALVE_VEC_FREE(&changes.all);
    calve_map_free(&changes.by_key);
    calve_arena_free(&changes.arena);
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
    CALVE_TRY(
        parent_totals(&totals, view, calve_metadata_snapshot(view->metadata, snapshot->parent_id), err));
    snapshot->operation = operation_of(change, &added, &removed);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        if (added.of[i])
            CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].added, (int64_t)added.of[i], err));
        if (removed.of[i])
            CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].removed, (int64_t)removed.of[i], err));
    }
    CALVE_TRY(add_partitions(summary, arena, view->metadata, &change->added, &set->removed, err));
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        CALVE_TRY(calve_props_set_int(summary, arena, KEYS[i].total,
                                      (int64_t)(totals.of[i] + added.of[i] - removed.of[i]), err));
    return add_ledger(summary, arena, change, verified, err);
}
