/* health.c: see health.h. */
#include "ops/health.h"

#include <math.h>

#include "column/number.h"
#include "scan/delete_index.h"
#include "scan/scan.h"

const calve_symptom_facts calve_symptoms[CALVE_SYMPTOMS] = {
    [CALVE_DEAD_ROW_SHARE] = {"dead_row_share", "share of stored rows that are deleted", "compact", 0.1},
    [CALVE_DELETES_PER_FILE] = {"deletes_per_file", "most delete files on one data file", "convert-deletes",
                                4},
    [CALVE_SMALL_FILES] = {"small_files", "small files that could be merged", "compact", 4},
    [CALVE_DANGLING_DELETES] = {"dangling_deletes", "delete files that apply to nothing", "convert-deletes",
                                0},
};

double calve_health_level(const calve_health *health, calve_symptom symptom) {
    switch (symptom) {
    case CALVE_DEAD_ROW_SHARE:
        return health->stored_rows ? (double)health->dead_rows / (double)health->stored_rows : 0;
    case CALVE_DELETES_PER_FILE: return (double)health->most_deletes_per_file;
    case CALVE_SMALL_FILES: return (double)health->small_files;
    default: return (double)health->dangling_deletes;
    }
}

calve_status calve_health_format(calve_buf *out, double level, calve_error *err) {
    char text[CALVE_NUMBER_TEXT];
    char *end = calve_print_real(
        text, round(level * 1e6) == 0 || level >= 1 ? level : round(level * 1e6) / 1e6, false);
    if (memcmp(end - 2, ".0", 2) == 0) end -= 2;
    return calve_buf_append(out, text, (size_t)(end - text), err);
}

static calve_status measure_data(calve_health *out, const calve_view *view, const calve_entries *data,
                                 calve_error *err) {
    enum { USUAL_TARGET = 512 << 20 };
    int64_t target;
    CALVE_TRY(calve_props_int(&target, &view->metadata->properties, "write.target-file-size-bytes",
                              USUAL_TARGET, err));
    calve_map lone = {0}; /* each partition's first small file, until it has a second */
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < data->count; i++) {
        const calve_entry *file = data->items[i];
        out->data_bytes += file->file_size;
        out->stored_rows += CALVE_MAX(file->record_count, 0);
        if (file->file_size >= target / 4 * 3) continue;
        size_t known = lone.entries.count;
        calve_map_entry *partition;
        CALVE_CHECK(calve_map_add(&partition, &lone, file->partition_key, err));
        bool is_first = lone.entries.count > known;
        out->small_files += is_first ? 0 : partition->value ? 2 : 1;
        partition->value = is_first ? (void *)file : NULL;
    }
done:
    calve_map_free(&lone);
    return st;
}

static calve_status measure_deletes(calve_health *out, const calve_view *view, const calve_entries *data,
                                    const calve_entries *deletes, calve_error *err) {
    calve_delete_index index;
    calve_entries applying = {0};
    calve_map used = {0};
    calve_status st;
    CALVE_CHECK(calve_delete_index_build(&index, view, deletes, err));
    for (size_t i = 0; i < data->count; i++) {
        CALVE_CHECK(calve_env_check(view->env, err));
        CALVE_CHECK(calve_deletes_for(&applying, &index, data->items[i], err));
        out->most_deletes_per_file = CALVE_MAX(out->most_deletes_per_file, (int64_t)applying.count);
        for (size_t k = 0; k < applying.count; k++) {
            uintptr_t address = (uintptr_t)applying.items[k];
            size_t known = used.entries.count;
            CALVE_CHECK(calve_map_put(&used, CALVE_KEY(address), NULL, err));
            if (used.entries.count > known) out->dead_rows += CALVE_MAX(applying.items[k]->record_count, 0);
        }
    }
    for (size_t i = 0; i < deletes->count; i++)
        out->equality_delete_files += deletes->items[i]->content == CALVE_EQUALITY_DELETES;
    out->dangling_deletes = (int64_t)(deletes->count - used.entries.count);
    out->dead_rows = CALVE_MIN(out->dead_rows, out->stored_rows);
done:
    calve_map_free(&used);
    CALVE_VEC_FREE(&applying);
    calve_delete_index_free(&index);
    return st;
}

static calve_status count_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot, (void)err;
    atomic_fetch_add((_Atomic int64_t *)context, (int64_t)batch->length);
    return CALVE_OK;
}

static calve_status count_dead(calve_health *out, const calve_view *view, const calve_snapshot *snapshot,
                               calve_error *err) {
    static const calve_type NO_COLUMNS = {.kind = CALVE_STRUCT};
    calve_rows *rows;
    _Atomic int64_t live = 0;
    calve_scan_request request = {snapshot, view->metadata->schema->type, &NO_COLUMNS};
    CALVE_TRY(calve_scan_open(&rows, view, &request, err));
    calve_status st = calve_rows_each(rows, count_batch, (void *)&live, err);
    calve_rows_free(rows);
    out->dead_rows = CALVE_MAX(out->stored_rows - live, 0);
    return st;
}

calve_status calve_health_measure(calve_health *out, const calve_view *view, const calve_snapshot *snapshot,
                                  bool counts_dead, calve_error *err) {
    calve_entries data = {0}, deletes = {0};
    calve_manifest_list manifests;
    calve_status st;
    *out = (calve_health){0};
    CALVE_CHECK(calve_view_manifests(&manifests, view, snapshot, err));
    CALVE_CHECK(calve_view_files(&data, &deletes, view, snapshot, err));
    out->manifests = (int64_t)manifests.count;
    out->data_files = (int64_t)data.count;
    out->delete_files = (int64_t)deletes.count;
    CALVE_CHECK(measure_data(out, view, &data, err));
    CALVE_CHECK(measure_deletes(out, view, &data, &deletes, err));
    if (counts_dead && out->dead_rows) st = count_dead(out, view, snapshot, err);
done:
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&deletes);
    return st;
}
