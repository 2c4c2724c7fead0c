/* entry.c: questions about one manifest entry. */
#include "table/manifest_schema.h"

const calve_metrics *calve_entry_metrics(const calve_entry *entry, int32_t field_id) {
    for (size_t low = 0, high = entry->metrics_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entry->metrics[middle].field_id == field_id) return &entry->metrics[middle];
        if (entry->metrics[middle].field_id < field_id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

calve_bytes calve_entry_target(const calve_entry *entry) {
    if (entry->content != CALVE_POSITION_DELETES) return (calve_bytes){0};
    if (entry->referenced_data_file) return calve_bytes_of(entry->referenced_data_file);
    const calve_metrics *paths = calve_entry_metrics(entry, CALVE_ID_DELETE_FILE_PATH);
    bool single =
        paths && paths->lower.data && paths->upper.data && calve_bytes_equal(paths->lower, paths->upper);
    return single ? paths->lower : (calve_bytes){0};
}

calve_status calve_partition_key(calve_buf *out, int32_t spec_id, const calve_type *type,
                                 const calve_value *tuple, calve_error *err) {
    calve_buf_clear(out);
    CALVE_TRY(calve_buf_append(out, &spec_id, sizeof spec_id, err));
    for (size_t i = 0; i < type->field_count; i++)
        CALVE_TRY(calve_value_append_key(out, type->fields[i].type, &tuple[i], err));
    return CALVE_OK;
}

calve_status calve_entry_set_partition(calve_entry *entry, calve_arena *arena, const calve_spec *spec,
                                       const calve_value *tuple, calve_error *err) {
    const calve_type *type = spec->type;
    calve_value *copy = CALVE_ARENA_NEW(arena, calve_value, type->field_count);
    CALVE_TRY(calve_allocated(copy, err));
    for (size_t i = 0; i < type->field_count; i++) {
        if (tuple[i].valid && type->fields[i].type->kind == CALVE_UNKNOWN)
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "the partition field \"%s\" has an unknown transform or source",
                                   type->fields[i].name);
        CALVE_TRY(calve_value_copy(&copy[i], arena, type->fields[i].type, &tuple[i], err));
    }
    /* Entries outlive the metadata that they were made under when a commit is retried. */
    CALVE_TRY(calve_allocated(entry->partition_type = calve_type_copy(arena, type), err));
    entry->spec_id = spec->id;
    entry->partition = copy;
    calve_buf key = {0};
    calve_status st = calve_partition_key(&key, spec->id, type, copy, err);
    calve_value bytes = calve_value_bytes(calve_buf_view(&key));
    if (st == CALVE_OK) st = calve_keep_bytes(&entry->partition_key, arena, &bytes, err);
    calve_buf_free(&key);
    return st;
}
