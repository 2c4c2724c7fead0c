/* manifest_list.c: reads and writes the list of a snapshot's manifests. */
#include "table/manifest_schema.h"

/* By calve_entry_status. */
static const uint8_t file_counts[] = {LIST_EXISTING_FILES, LIST_ADDED_FILES, LIST_DELETED_FILES};
static const uint8_t row_counts[] = {LIST_EXISTING_ROWS, LIST_ADDED_ROWS, LIST_DELETED_ROWS};

typedef struct {
    calve_arena *arena;
    const calve_snapshot *snapshot;
    calve_avro_binding binding;
    CALVE_VEC(calve_manifest) manifests;
    CALVE_VEC(calve_partition_summary) summaries; /* of the record being read */
} decoder;

static calve_status read_summary(decoder *d, calve_cursor *c, const calve_avro_binding *item,
                                 calve_error *err) {
    calve_value values[SUMMARY_FIELDS];
    bool present;
    if (!calve_avro_get_presence(&present, c, item->node) || !present)
        return calve_avro_bad_value(item->node, err);
    CALVE_TRY(calve_avro_get_record(values, c, item, NULL, NULL, err));
    calve_partition_summary summary = {values[SUMMARY_NULL].integer,
                                       calve_integer_or(&values[SUMMARY_NAN], true)};
    CALVE_TRY(calve_keep_bytes(&summary.lower, d->arena, &values[SUMMARY_LOWER], err));
    CALVE_TRY(calve_keep_bytes(&summary.upper, d->arena, &values[SUMMARY_UPPER], err));
    return CALVE_VEC_PUSH(&d->summaries, summary, err);
}

static calve_status read_summaries(void *context, calve_cursor *c, const calve_avro_binding *list,
                                   calve_error *err) {
    for (size_t count; calve_avro_get_run(&count, c, list->node);) {
        if (count == 0) return CALVE_OK;
        while (count-- > 0) CALVE_TRY(read_summary(context, c, list->children, err));
    }
    return calve_avro_bad_value(list->node, err);
}

static calve_status read_manifest(void *context, calve_cursor *c, calve_error *err) {
    decoder *d = context;
    calve_value values[LIST_FIELDS];
    d->summaries.count = 0;
    CALVE_TRY(calve_avro_get_record(values, c, &d->binding, read_summaries, d, err));
    int64_t content = calve_integer_or(&values[LIST_CONTENT], 0);
    calve_manifest manifest = {.length = values[LIST_LENGTH].integer,
                               .spec_id = (int32_t)values[LIST_SPEC_ID].integer,
                               .holds_deletes = content == 1,
                               .sequence = calve_integer_or(&values[LIST_SEQUENCE], 0),
                               .min_sequence = calve_integer_or(&values[LIST_MIN_SEQUENCE], 0),
                               .added_snapshot_id =
                                   calve_integer_or(&values[LIST_SNAPSHOT_ID], d->snapshot->id),
                               .first_row_id = calve_integer_or(&values[LIST_FIRST_ROW_ID], CALVE_UNASSIGNED),
                               .partition_count = d->summaries.count};
    if (content != 0 && content != 1) return calve_error_set(err, CALVE_CORRUPT, "its content is unknown");
    if (manifest.sequence < 0 || manifest.first_row_id < CALVE_UNASSIGNED)
        return calve_error_set(err, CALVE_CORRUPT, "its sequence number or first row id is negative");
    for (size_t i = 0; i < CALVE_COUNT(file_counts); i++) {
        manifest.files[i] = CALVE_MAX(calve_integer_or(&values[file_counts[i]], -1), -1);
        manifest.rows[i] = CALVE_MAX(calve_integer_or(&values[row_counts[i]], -1), -1);
    }
    CALVE_TRY(calve_keep_path(&manifest.path, d->arena, &values[LIST_PATH], err));
    CALVE_TRY(calve_keep_bytes(&manifest.key_metadata, d->arena, &values[LIST_KEY_METADATA], err));
    if (values[LIST_PARTITIONS].valid) {
        manifest.partitions =
            calve_arena_copy(d->arena, d->summaries.items, d->summaries.count * sizeof *d->summaries.items);
        CALVE_TRY(calve_allocated(manifest.partitions, err));
    }
    return CALVE_VEC_PUSH(&d->manifests, manifest, err);
}

static calve_status decode(decoder *d, calve_arena *scratch, const calve_avro_file *avro, calve_error *err) {
    calve_record_layout layout;
    calve_list_layout(&layout, CALVE_ANY_VERSION);
    CALVE_TRY(calve_avro_bind(&d->binding, scratch, avro->root, &layout.type, true, err));
    CALVE_TRY(calve_avro_each_record(avro, read_manifest, d, err));
    /* A list that was cut right after its header is good Avro, and would read as an empty table. */
    int64_t files;
    if (!d->manifests.count &&
        calve_parse_int(&files, calve_props_get(&d->snapshot->summary, "total-data-files", "")) && files > 0)
        return calve_error_set(err, CALVE_CORRUPT, "it is empty, but its snapshot has %" PRId64 " data files",
                               files);
    return CALVE_OK;
}

/* A v1 snapshot may name its manifests itself. Only their headers tell their specs. */
static calve_status add_named(decoder *d, calve_io *io, const calve_metadata *metadata, const char *path,
                              calve_error *err) {
    calve_arena scratch = {0};
    calve_avro_file avro;
    int64_t spec_id = 0;
    calve_status st;
    CALVE_CHECK(calve_manifest_file_load(&avro, &scratch, io, metadata, path, err));
    if (!calve_parse_int(&spec_id, calve_props_get(&avro.metadata, "partition-spec-id", "0")) ||
        spec_id != (int32_t)spec_id)
        CALVE_CHECK(
            calve_error_set(err, CALVE_CORRUPT, "manifest %s: its partition-spec-id is malformed", path));
    calve_manifest manifest = {.path = calve_arena_strdup(d->arena, path),
                               .length = (int64_t)avro.file->size,
                               .spec_id = (int32_t)spec_id,
                               .added_snapshot_id = d->snapshot->id,
                               .first_row_id = CALVE_UNASSIGNED,
                               .files = {-1, -1, -1},
                               .rows = {-1, -1, -1}};
    CALVE_CHECK(calve_allocated(manifest.path, err));
    st = CALVE_VEC_PUSH(&d->manifests, manifest, err);
done:
    calve_arena_free(&scratch);
    return st;
}

calve_status calve_manifest_list_read(calve_manifest_list *out, calve_arena *arena, calve_io *io,
                                      const calve_metadata *metadata, const calve_snapshot *snapshot,
                                      calve_error *err) {
    *out = (calve_manifest_list){0};
    const char *path = snapshot->manifest_list;
    decoder d = {.arena = arena, .snapshot = snapshot};
    calve_arena scratch = {0};
    calve_status st;
    if (path) {
        calve_avro_file avro;
        CALVE_CHECK(calve_manifest_file_load(&avro, &scratch, io, metadata, path, err));
        CALVE_CHECK(calve_error_wrap(err, decode(&d, &scratch, &avro, err), "manifest list %s", path));
    } else {
        for (size_t i = 0; i < snapshot->manifest_count; i++)
            CALVE_CHECK(add_named(&d, io, metadata, snapshot->manifests[i], err));
    }
    for (size_t i = 0; i < d.manifests.count; i++) {
        calve_manifest *manifest = &d.manifests.items[i];
        const calve_spec *spec = calve_metadata_spec(metadata, manifest->spec_id);
        if (spec && spec->field_count == manifest->partition_count) continue;
        manifest->partitions = NULL; /* summaries that do not line up with the spec tell nothing */
        manifest->partition_count = 0;
    }
    const calve_manifest *items =
        calve_arena_copy(arena, d.manifests.items, d.manifests.count * sizeof *items);
    CALVE_CHECK(calve_allocated(items, err));
    *out = (calve_manifest_list){items, d.manifests.count};
done:
    CALVE_VEC_FREE(&d.manifests);
    CALVE_VEC_FREE(&d.summaries);
    calve_arena_free(&scratch);
    return st;
}

typedef struct {
    calve_io *io;
    const calve_metadata *metadata;
    const calve_snapshot *snapshot;
    calve_record_layout layout;
    int64_t next_row_id;
    calve_manifest manifest; /* the one being written */
} writer;

static calve_status too_many_rows(const calve_manifest *manifest, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "manifest %s: its row counts are too large", manifest->path);
}

/* Later versions require the counts that v1 could leave out. */
static calve_status count_entries(writer *w, calve_error *err) {
    calve_manifest *manifest = &w->manifest;
    bool counted = true;
    for (size_t i = 0; i < CALVE_COUNT(file_counts); i++)
        counted &= manifest->files[i] >= 0 && manifest->rows[i] >= 0;
    if (counted) return CALVE_OK;
    calve_arena arena = {0};
    calve_entry_list entries;
    calve_status st = calve_manifest_read(&entries, &arena, w->io, w->metadata, manifest, err);
    memset(manifest->files, 0, sizeof manifest->files);
    memset(manifest->rows, 0, sizeof manifest->rows);
    for (size_t i = 0; st == CALVE_OK && i < entries.count; i++) {
        const calve_entry *entry = &entries.items[i];
        int64_t *rows = &manifest->rows[entry->status];
        manifest->files[entry->status]++;
        if (__builtin_add_overflow(*rows, CALVE_MAX(entry->record_count, 0), rows))
            st = too_many_rows(manifest, err);
    }
    calve_arena_free(&arena);
    return st;
}

static calve_status assign(writer *w, calve_error *err) {
    calve_manifest *manifest = &w->manifest;
    int version = w->metadata->format_version;
    if (version == 1 && manifest->holds_deletes)
        return calve_error_set(err, CALVE_INVALID, "manifest %s: format version 1 has no delete files",
                               manifest->path);
    if (version == 1) return CALVE_OK;
    if (manifest->sequence == CALVE_UNASSIGNED) manifest->sequence = w->snapshot->sequence;
    if (manifest->min_sequence == CALVE_UNASSIGNED) manifest->min_sequence = manifest->sequence;
    CALVE_TRY(count_entries(w, err));
    if (manifest->holds_deletes) manifest->first_row_id = CALVE_UNASSIGNED;
    if (version < 3 || manifest->holds_deletes || manifest->first_row_id != CALVE_UNASSIGNED) return CALVE_OK;
    /* Existing files get room too, since those from before an upgrade have no ids yet. */
    manifest->first_row_id = w->next_row_id;
    if (__builtin_add_overflow(w->next_row_id, manifest->rows[CALVE_ADDED], &w->next_row_id) ||
        __builtin_add_overflow(w->next_row_id, manifest->rows[CALVE_EXISTING], &w->next_row_id))
        return too_many_rows(manifest, err);
    return CALVE_OK;
}

static calve_status put_summaries(void *context, calve_avro_encoder *e, size_t number, calve_error *err) {
    const writer *w = context;
    size_t index = 0, count = w->manifest.partition_count;
    while (w->layout.numbers[index] != number) index++;
    const calve_type *type = w->layout.fields[index].type->fields[0].type;
    if (count) calve_avro_put_long(e, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        const calve_partition_summary *summary = &w->manifest.partitions[i];
        const calve_value values[SUMMARY_FIELDS] = {
            [SUMMARY_NULL] = calve_value_integer(summary->contains_null),
            [SUMMARY_NAN] = calve_value_integer(summary->may_contain_nan),
            [SUMMARY_LOWER] = calve_value_if_present(summary->lower),
            [SUMMARY_UPPER] = calve_value_if_present(summary->upper)};
        CALVE_TRY(calve_put_fields(e, type, NULL, values, NULL, NULL, err));
    }
    calve_avro_put_long(e, 0);
    return CALVE_OK;
}

static calve_status put_manifest(writer *w, calve_avro_encoder *e, calve_error *err) {
    CALVE_TRY(assign(w, err));
    const calve_manifest *manifest = &w->manifest;
    calve_value values[LIST_FIELDS] = {
        [LIST_PATH] = calve_value_text(manifest->path),
        [LIST_LENGTH] = calve_value_integer(manifest->length),
        [LIST_SPEC_ID] = calve_value_integer(manifest->spec_id),
        [LIST_CONTENT] = calve_value_integer(manifest->holds_deletes),
        [LIST_SEQUENCE] = calve_value_integer(manifest->sequence),
        [LIST_MIN_SEQUENCE] = calve_value_integer(manifest->min_sequence),
        [LIST_SNAPSHOT_ID] = calve_value_integer(manifest->added_snapshot_id),
        [LIST_PARTITIONS] = {.valid = manifest->partitions != NULL},
        [LIST_KEY_METADATA] = calve_value_if_present(manifest->key_metadata),
        [LIST_FIRST_ROW_ID] = calve_value_if_known(manifest->first_row_id),
    };
    for (size_t i = 0; i < CALVE_COUNT(file_counts); i++) {
        values[file_counts[i]] = calve_value_if_known(manifest->files[i]);
        values[row_counts[i]] = calve_value_if_known(manifest->rows[i]);
    }
    CALVE_TRY(calve_put_fields(e, &w->layout.type, w->layout.numbers, values, put_summaries, w, err));
    return calve_avro_end_record(e, err);
}

static calve_status describe(calve_props *header, calve_arena *arena, const calve_snapshot *snapshot,
                             int version, calve_error *err) {
    CALVE_TRY(calve_props_set_int(header, arena, "snapshot-id", snapshot->id, err));
    CALVE_TRY(snapshot->parent_id == CALVE_NO_SNAPSHOT
                  ? calve_props_set(header, arena, "parent-snapshot-id", "null", err)
                  : calve_props_set_int(header, arena, "parent-snapshot-id", snapshot->parent_id, err));
    if (version >= 2)
        CALVE_TRY(calve_props_set_int(header, arena, "sequence-number", snapshot->sequence, err));
    if (version >= 3)
        CALVE_TRY(calve_props_set_int(header, arena, "first-row-id", snapshot->first_row_id, err));
    return calve_props_set_int(header, arena, "format-version", version, err);
}

calve_status calve_manifest_list_write(int64_t *added_rows, calve_io *io, const calve_metadata *metadata,
                                       const calve_snapshot *snapshot, const calve_manifest *manifests,
                                       size_t count, calve_error *err) {
    int version = metadata->format_version;
    assert(version < 3 || snapshot->first_row_id >= 0);
    writer w = {io, metadata, snapshot, .next_row_id = snapshot->first_row_id};
    calve_list_layout(&w.layout, version);
    calve_arena arena = {0};
    calve_props header = {0};
    calve_avro_encoder e = {0};
    calve_sink *sink = NULL;
    calve_status st;
    CALVE_CHECK(describe(&header, &arena, snapshot, version, err));
    CALVE_CHECK(calve_manifest_file_create(&e, &sink, io, snapshot->manifest_list, metadata, &w.layout.type,
                                           "manifest_file", &header, err));
    for (size_t i = 0; i < count; i++) {
        w.manifest = manifests[i];
        CALVE_CHECK(put_manifest(&w, &e, err));
    }
    st = calve_avro_encoder_finish(&e, err);
done:
    *added_rows = w.next_row_id - snapshot->first_row_id;
    calve_avro_encoder_free(&e);
    calve_sink_free(sink);
    calve_arena_free(&arena);
    return st;
}
