/* metadata_tables.c: a table's metadata as rows, with the names, order and types of Spark's columns. */
#include <strings.h>

#include "column/text.h"
#include "ops/inspect.h"
#include "ops/inspect/ancestry.h"

typedef struct {
    const calve_view *view;
    const calve_metadata *metadata;
    const calve_snapshot *snapshot;
    calve_column batch;
    calve_arena arena;
    const calve_type *partition; /* the fields of every spec, or NULL if there are none */
    calve_entries entries;
} listing;

static const calve_value null;

static calve_value snapshot_id(int64_t id) {
    return id == CALVE_NO_SNAPSHOT ? null : calve_value_integer(id);
}
static calve_value if_set(int64_t number) {
    return number ? calve_value_integer(number) : null;
}
static calve_value if_present(calve_bytes bytes) {
    return bytes.data ? calve_value_bytes(bytes) : null;
}

static calve_status start(listing *l, const char *columns, calve_error *err) {
    return calve_report_columns_with(&l->batch, &l->arena, columns, l->partition, err);
}

static calve_status list_snapshots(listing *l, calve_error *err) {
    CALVE_TRY(start(l,
                    "committed_at timestamptz, snapshot_id long, parent_id long, operation string, "
                    "manifest_list string, summary map<string, string>",
                    err));
    for (size_t i = 0; i < l->metadata->snapshot_count; i++) {
        const calve_snapshot *s = &l->metadata->snapshots[i];
        calve_value row[6] = {calve_instant_of_ms(s->timestamp_ms), snapshot_id(s->id),
                              snapshot_id(s->parent_id), calve_value_text(s->operation),
                              calve_value_text(s->manifest_list)};
        CALVE_TRY(calve_report_props(&row[5], &l->arena, &s->summary, err));
        CALVE_TRY(calve_column_append_row(&l->batch, row, err));
    }
    return CALVE_OK;
}

static calve_status list_history(listing *l, calve_error *err) {
    const bool *is_ancestor = calve_current_ancestors(&l->arena, l->metadata);
    CALVE_TRY(calve_allocated(is_ancestor, err));
    CALVE_TRY(
        start(l, "made_current_at timestamptz, snapshot_id long, parent_id long, is_current_ancestor boolean",
              err));
    for (size_t i = 0; i < l->metadata->snapshot_log_count; i++) {
        const calve_log_entry *entry = &l->metadata->snapshot_log[i];
        const calve_snapshot *s = calve_metadata_snapshot(l->metadata, entry->snapshot_id);
        calve_value row[] = {calve_instant_of_ms(entry->timestamp_ms), snapshot_id(entry->snapshot_id),
                             s ? snapshot_id(s->parent_id) : null,
                             calve_value_integer(s && is_ancestor[s - l->metadata->snapshots])};
        CALVE_TRY(calve_column_append_row(&l->batch, row, err));
    }
    return CALVE_OK;
}

static calve_status list_refs(listing *l, calve_error *err) {
    CALVE_TRY(start(l,
                    "name string, type string, snapshot_id long, max_reference_age_in_ms long, "
                    "min_snapshots_to_keep int, max_snapshot_age_in_ms long",
                    err));
    for (size_t i = 0; i < l->metadata->ref_count; i++) {
        const calve_ref *ref = &l->metadata->refs[i];
        calve_value row[] = {
            calve_value_text(ref->name),        calve_value_text(ref->is_tag ? "TAG" : "BRANCH"),
            snapshot_id(ref->snapshot_id),      if_set(ref->max_ref_age_ms),
            if_set(ref->min_snapshots_to_keep), if_set(ref->max_snapshot_age_ms)};
        CALVE_TRY(calve_column_append_row(&l->batch, row, err));
    }
    return CALVE_OK;
}

/* NULL where the bound is absent or cannot be read. */
static calve_status bound_text(calve_value *out, calve_arena *arena, const calve_type *type,
                               calve_bytes bound, calve_error *err) {
    calve_value value;
    if (!bound.data || type->kind == CALVE_UNKNOWN || !calve_value_decode(&value, type, bound))
        return CALVE_OK;
    calve_buf text = {0};
    calve_status st = calve_value_format(&text, type, &value, err);
    const char *kept = calve_arena_text(arena, calve_buf_view(&text));
    *out = calve_value_bytes((calve_bytes){(const uint8_t *)kept, text.size});
    calve_buf_free(&text);
    return st == CALVE_OK ? calve_allocated(kept, err) : st;
}

static calve_status partition_summaries(calve_value *out, listing *l, const calve_manifest *m,
                                        calve_error *err) {
    const calve_spec *spec = calve_metadata_spec(l->metadata, m->spec_id);
    size_t count = spec && m->partitions ? CALVE_MIN(m->partition_count, spec->field_count) : 0;
    calve_value *items = CALVE_ARENA_NEW(&l->arena, calve_value, 5 * count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < count; i++) {
        const calve_partition_summary *summary = &m->partitions[i];
        calve_value *fields = items + count + 4 * i;
        fields[0] = calve_value_integer(summary->contains_null);
        fields[1] = calve_value_integer(summary->may_contain_nan);
        CALVE_TRY(bound_text(&fields[2], &l->arena, spec->type->fields[i].type, summary->lower, err));
        CALVE_TRY(bound_text(&fields[3], &l->arena, spec->type->fields[i].type, summary->upper, err));
        items[i] = calve_report_items(fields, 4);
    }
    *out = calve_report_items(items, count);
    return CALVE_OK;
}

static calve_status list_manifests(listing *l, calve_error *err) {
    static const calve_entry_status order[] = {CALVE_ADDED, CALVE_EXISTING, CALVE_DELETED};
    calve_manifest_list manifests;
    CALVE_TRY(calve_view_manifests(&manifests, l->view, l->snapshot, err));
    CALVE_TRY(
        start(l,
              "content int, path string, length long, partition_spec_id int, added_snapshot_id long, "
              "added_data_files_count int, existing_data_files_count int, deleted_data_files_count int, "
              "added_delete_files_count int, existing_delete_files_count int, "
              "deleted_delete_files_count int, partition_summaries list<struct<contains_null boolean, "
              "contains_nan boolean, lower_bound string, upper_bound string>>",
              err));
    for (size_t i = 0; i < manifests.count; i++) {
        const calve_manifest *m = &manifests.items[i];
        calve_value row[12] = {calve_value_integer(m->holds_deletes), calve_value_text(m->path),
                               calve_value_integer(m->length), calve_value_integer(m->spec_id),
                               snapshot_id(m->added_snapshot_id)};
        for (size_t s = 0; s < 3; s++) {
            row[5 + s] = calve_report_count(m->holds_deletes ? 0 : m->files[order[s]]);
            row[8 + s] = calve_report_count(m->holds_deletes ? m->files[order[s]] : 0);
        }
        CALVE_TRY(partition_summaries(&row[11], l, m, err));
        CALVE_TRY(calve_column_append_row(&l->batch, row, err));
    }
    return CALVE_OK;
}

static int by_id(const void *a, const void *b) {
    int32_t left = ((const calve_field *)a)->id, right = ((const calve_field *)b)->id;
    return (left > right) - (left < right);
}

/* Each partition field that the table ever had, by id, under its newest name. */
static calve_status unite_specs(listing *l, calve_error *err) {
    size_t most = 0, count = 0;
    for (size_t s = 0; s < l->metadata->spec_count; s++) most += l->metadata->specs[s].field_count;
    calve_field *fields = CALVE_ARENA_NEW(&l->arena, calve_field, most);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t s = 0; s < l->metadata->spec_count; s++) {
        const calve_spec *spec = &l->metadata->specs[s];
        for (size_t f = 0; f < spec->field_count; f++) {
            const calve_field *field = &spec->type->fields[f];
            size_t at = 0;
            while (at < count && fields[at].id != field->id) at++;
            if (field->type->kind == CALVE_UNKNOWN) continue;
            if (at == count) fields[count++] = (calve_field){.id = field->id, .type = field->type};
            if (spec->fields[f].transform.kind != CALVE_VOID) fields[at].type = field->type;
            fields[at].name = field->name;
        }
    }
    if (!count) return CALVE_OK;
    qsort(fields, count, sizeof *fields, by_id);
    return calve_allocated(l->partition = calve_type_nested(&l->arena, CALVE_STRUCT, fields, count), err);
}

static calve_status united_partition(calve_value *out, calve_arena *arena, const listing *l,
                                     const calve_entry *entry, calve_error *err) {
    size_t count = l->partition->field_count;
    calve_value *items = CALVE_ARENA_NEW(arena, calve_value, count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < count; i++) {
        for (size_t f = 0; f < entry->partition_type->field_count; f++) {
            const calve_field *own = &entry->partition_type->fields[f], *united = &l->partition->fields[i];
            if (own->id == united->id && calve_type_equal(own->type, united->type))
                items[i] = entry->partition[f];
        }
    }
    *out = calve_report_items(items, count);
    return CALVE_OK;
}

enum { METRIC_MAPS = 6 };

static calve_status metric_maps(calve_value *maps, calve_arena *arena, const calve_entry *entry,
                                calve_error *err) {
    for (size_t which = 0; which < METRIC_MAPS; which++) {
        calve_value *items = CALVE_ARENA_NEW(arena, calve_value, 2 * (size_t)entry->metrics_count);
        CALVE_TRY(calve_allocated(items, err));
        size_t count = 0;
        for (size_t i = 0; i < entry->metrics_count; i++) {
            const calve_metrics *m = &entry->metrics[i];
            const calve_value all[METRIC_MAPS] = {calve_report_count(m->size),  calve_report_count(m->values),
                                                  calve_report_count(m->nulls), calve_report_count(m->nans),
                                                  if_present(m->lower),         if_present(m->upper)};
            if (!all[which].valid) continue;
            items[count++] = calve_value_integer(m->field_id);
            items[count++] = all[which];
        }
        maps[which] = entry->metrics_count ? calve_report_items(items, count) : null;
    }
    return CALVE_OK;
}

static calve_status add_file(listing *l, calve_arena *scratch, const calve_entry *e, calve_error *err) {
    static const char *const formats[] = {
        [CALVE_PARQUET] = "PARQUET", [CALVE_AVRO] = "AVRO", [CALVE_PUFFIN] = "PUFFIN", [CALVE_ORC] = "ORC"};
    calve_value *splits =
        CALVE_ARENA_NEW(scratch, calve_value, (size_t)e->split_count + e->equality_id_count);
    CALVE_TRY(calve_allocated(splits, err));
    calve_value *ids = splits + e->split_count;
    for (size_t i = 0; i < e->split_count; i++) splits[i] = calve_value_integer(e->split_offsets[i]);
    for (size_t i = 0; i < e->equality_id_count; i++) ids[i] = calve_value_integer(e->equality_ids[i]);

    calve_value row[21], *at = row;
    *at++ = calve_value_integer(e->content);
    *at++ = calve_value_text(e->path);
    *at++ = calve_value_text(formats[e->format]);
    *at++ = calve_value_integer(e->spec_id);
    if (l->partition) CALVE_TRY(united_partition(at++, scratch, l, e, err));
    *at++ = calve_value_integer(e->record_count);
    *at++ = calve_value_integer(e->file_size);
    CALVE_TRY(metric_maps(at, scratch, e, err));
    at += METRIC_MAPS;
    *at++ = if_present(e->key_metadata);
    *at++ = e->split_count ? calve_report_items(splits, e->split_count) : null;
    *at++ = e->equality_id_count ? calve_report_items(ids, e->equality_id_count) : null;
    *at++ = calve_report_count(e->sort_order_id);
    *at++ = calve_report_count(e->first_row_id);
    *at++ = calve_value_text(e->referenced_data_file);
    *at++ = calve_entry_is_vector(e) ? calve_value_integer(e->content_offset) : null;
    *at = calve_entry_is_vector(e) ? calve_value_integer(e->content_size) : null;
    return calve_column_append_row(&l->batch, row, err);
}

#define FILE_COLUMNS(partition)                                                                              \
    "content int, file_path string, file_format string, spec_id int, " partition "record_count long, "       \
    "file_size_in_bytes long, column_sizes map<int, long>, value_counts map<int, long>, "                    \
    "null_value_counts map<int, long>, nan_value_counts map<int, long>, lower_bounds map<int, binary>, "     \
    "upper_bounds map<int, binary>, key_metadata binary, split_offsets list<long>, equality_ids list<int>, " \
    "sort_order_id int, first_row_id long, referenced_data_file string, content_offset long, "               \
    "content_size_in_bytes long"

static calve_status load_entries(listing *l, bool data, bool deletes, calve_error *err) {
    CALVE_TRY(unite_specs(l, err));
    if (data) CALVE_TRY(calve_view_files(&l->entries, NULL, l->view, l->snapshot, err));
    return deletes ? calve_view_files(NULL, &l->entries, l->view, l->snapshot, err) : CALVE_OK;
}

static calve_status list_entries(listing *l, bool data, bool deletes, calve_error *err) {
    CALVE_TRY(load_entries(l, data, deletes, err));
    calve_status st = start(l, l->partition ? FILE_COLUMNS("partition $, ") : FILE_COLUMNS(""), err);
    for (size_t i = 0; st == CALVE_OK && i < l->entries.count; i++) {
        calve_arena scratch = {0};
        st = add_file(l, &scratch, l->entries.items[i], err);
        calve_arena_free(&scratch);
    }
    return st;
}

static calve_status list_files(listing *l, calve_error *err) {
    return list_entries(l, true, true, err);
}
static calve_status list_data_files(listing *l, calve_error *err) {
    return list_entries(l, true, false, err);
}
static calve_status list_delete_files(listing *l, calve_error *err) {
    return list_entries(l, false, true, err);
}

typedef struct {
    calve_value tuple;
    int32_t spec_id;
    uint64_t records[3], files[3], data_bytes; /* by calve_content */
    const calve_snapshot *newest;
} partition_totals;

/* As in Spark, specs share a partition when their tuples are equal in the united type. */
static calve_status find_partition(partition_totals **out, calve_map *partitions, calve_buf *key, listing *l,
                                   const calve_entry *entry, calve_error *err) {
    calve_value tuple = {0};
    calve_buf_clear(key);
    if (l->partition) {
        CALVE_TRY(united_partition(&tuple, &l->arena, l, entry, err));
        CALVE_TRY(calve_value_append_key(key, l->partition, &tuple, err));
    }
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, partitions, calve_buf_view(key), err));
    if (!slot->value) {
        partition_totals fresh = {.tuple = tuple, .spec_id = entry->spec_id};
        CALVE_TRY(calve_allocated(slot->value = calve_arena_copy(&l->arena, &fresh, sizeof fresh), err));
    }
    *out = slot->value;
    return CALVE_OK;
}

static calve_status add_partition(listing *l, const partition_totals *p, calve_error *err) {
    const uint64_t totals[] = {p->records[CALVE_DATA],
                               p->files[CALVE_DATA],
                               p->data_bytes,
                               p->records[CALVE_POSITION_DELETES],
                               p->files[CALVE_POSITION_DELETES],
                               p->records[CALVE_EQUALITY_DELETES],
                               p->files[CALVE_EQUALITY_DELETES]};
    calve_value row[11] = {p->tuple, calve_value_integer(p->spec_id)};
    for (size_t i = 0; i < CALVE_COUNT(totals); i++) row[2 + i] = calve_report_count((int64_t)totals[i]);
    if (p->newest) {
        row[9] = calve_instant_of_ms(p->newest->timestamp_ms);
        row[10] = snapshot_id(p->newest->id);
    }
    return calve_column_append_row(&l->batch, l->partition ? row : row + 2, err);
}

#define TOTAL_COLUMNS                                                                                        \
    "record_count long, file_count int, total_data_file_size_in_bytes long, "                                \
    "position_delete_record_count long, position_delete_file_count int, equality_delete_record_count long, " \
    "equality_delete_file_count int, last_updated_at timestamptz, last_updated_snapshot_id long"

static calve_status list_partitions(listing *l, calve_error *err) {
    calve_map partitions = {0};
    calve_buf key = {0};
    calve_status st;
    CALVE_CHECK(load_entries(l, true, true, err));
    CALVE_CHECK(start(l, l->partition ? "partition $, spec_id int, " TOTAL_COLUMNS : TOTAL_COLUMNS, err));
    for (size_t i = 0; i < l->entries.count; i++) {
        const calve_entry *entry = l->entries.items[i];
        partition_totals *p;
        CALVE_CHECK(find_partition(&p, &partitions, &key, l, entry, err));
        p->records[entry->content] += (uint64_t)entry->record_count;
        p->files[entry->content]++;
        if (entry->content == CALVE_DATA) p->data_bytes += (uint64_t)entry->file_size;
        const calve_snapshot *added = calve_metadata_snapshot(l->metadata, entry->snapshot_id);
        if (added && (!p->newest || added->timestamp_ms > p->newest->timestamp_ms)) {
            p->newest = added;
            p->spec_id = entry->spec_id;
        }
    }
    for (size_t i = 0; i < partitions.entries.count; i++)
        CALVE_CHECK(add_partition(l, partitions.entries.items[i].value, err));
done:
    calve_buf_free(&key);
    calve_map_free(&partitions);
    return st;
}

typedef struct {
    const char *name;
    calve_status (*list)(listing *l, calve_error *err);
} metadata_table;

static const metadata_table *find_table(const char *name) {
    static const metadata_table tables[] = {
        {"snapshots", list_snapshots}, {"history", list_history},       {"refs", list_refs},
        {"files", list_files},         {"data_files", list_data_files}, {"delete_files", list_delete_files},
        {"manifests", list_manifests}, {"partitions", list_partitions}};
    for (size_t i = 0; i < CALVE_COUNT(tables); i++)
        if (strcasecmp(tables[i].name, name) == 0) return &tables[i];
    return NULL;
}

bool calve_is_metadata_table(const char *name) {
    return find_table(name) != NULL;
}

calve_status calve_metadata_table(calve_rows **out, const calve_view *view, const calve_snapshot *snapshot,
                                  const char *name, calve_error *err) {
    *out = NULL;
    const metadata_table *table = find_table(name);
    if (!table) return calve_error_set(err, CALVE_NOT_FOUND, "there is no metadata table named '%s'", name);
    listing l = {.view = view, .metadata = view->metadata, .snapshot = snapshot};
    calve_status st = table->list(&l, err);
    if (st == CALVE_OK) st = calve_rows_of_batch(out, &l.batch, err);
    calve_column_free(&l.batch);
    CALVE_VEC_FREE(&l.entries);
    calve_arena_free(&l.arena);
    return st;
}
