/* keys.c: see keys.h. */
#include "table/keys.h"

static int compare_ids(const void *a, const void *b) {
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

calve_status calve_keys_init(calve_keys *out, calve_arena *arena, const calve_view *view, const int32_t *ids,
                             size_t count, calve_error *err) {
    if (!count) return calve_error_set(err, CALVE_CORRUPT, "an equality delete has no key columns");
    if (count > CALVE_MAX_KEYS)
        return calve_error_set(err, CALVE_UNSUPPORTED, "a key of %zu columns is over the limit of %d", count,
                               CALVE_MAX_KEYS);
    int32_t *sorted = calve_arena_copy(arena, ids, count * sizeof *ids);
    const calve_type **types = CALVE_ARENA_NEW(arena, const calve_type *, count);
    CALVE_TRY(calve_allocated(sorted ? types : NULL, err));
    qsort(sorted, count, sizeof *sorted, compare_ids);
    *out = (calve_keys){.ids = sorted, .types = types};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || sorted[i] != sorted[out->count - 1]) sorted[out->count++] = sorted[i];
    CALVE_TRY(calve_view_key_schema(&out->schema, arena, view, sorted, out->count, err));
    for (size_t i = 0; i < out->count; i++) {
        calve_field_path path;
        const calve_field *field = calve_schema_find(out->schema, sorted[i], &path);
        if (!field || path.repeated)
            return calve_error_set(err, CALVE_CORRUPT, "the key column with id %" PRId32 " is %s", sorted[i],
                                   field ? "inside a list or map" : "in none of the table's schemas");
        types[i] = field->type;
    }
    return CALVE_OK;
}

void calve_keys_columns(const calve_column **columns, const calve_keys *keys, const calve_column *batch) {
    for (size_t i = 0; i < keys->count; i++) columns[i] = calve_column_find(batch, keys->ids[i]);
}

static const calve_field *first_absent(const calve_type *wanted, const calve_type *stored) {
    for (size_t i = 0; i < wanted->field_count; i++) {
        const calve_field *field = &wanted->fields[i], *inner;
        if (!calve_schema_find(stored, field->id, NULL)) return field;
        if (field->type->kind == CALVE_STRUCT && (inner = first_absent(field->type, stored))) return inner;
    }
    return NULL;
}

calve_status calve_read_deletes(const calve_view *view, const calve_entry *entry,
                                const calve_type *projection, calve_visit_fn visit, void *context,
                                calve_error *err) {
    calve_arena arena = {0};
    calve_read_request request = {.entry = entry, .projection = projection};
    calve_status st;
    CALVE_CHECK(calve_view_open(&request.datafile, &arena, view, entry, projection, err));
    const calve_field *absent = first_absent(projection, request.datafile->schema);
    if (absent)
        st = calve_error_set(err, CALVE_CORRUPT, "delete file %s lacks its column %s (id %" PRId32 ")",
                             entry->path, absent->name, absent->id);
    else
        st = calve_read_each(view->env, &request, visit, context, err);
done:
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_row_count(uint64_t *out, const calve_view *view, const calve_entry *entry,
                             calve_error *err) {
    *out = (uint64_t)entry->record_count;
    if (entry->record_count >= 0) return CALVE_OK;
    calve_arena arena = {0};
    calve_datafile *datafile = NULL;
    calve_status st = calve_view_open(&datafile, &arena, view, entry, view->metadata->schema->type, err);
    if (st == CALVE_OK) *out = datafile->row_count;
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    return st;
}
