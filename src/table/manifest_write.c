/* manifest_write.c: writes one manifest, and works out what the manifest list should say of it. */
#include <math.h>

#include "table/json.h"
#include "table/manifest_schema.h"

enum { V1_BLOCK_SIZE = 64 << 20 }; /* required there, and read by nobody */

typedef struct {
    bool has_null, has_nan;
    calve_value lower, upper;
} field_range;

typedef struct {
    calve_arena arena;
    int version;
    calve_type partition_type;
    calve_record_layout entry_layout, file_layout;
    field_range *ranges;

    const calve_entry *entry; /* the one being written */
    calve_value *tuple;       /* its partition, in the types above */
} writer;

static calve_value metric_of(const calve_metrics *metrics, size_t number) {
    switch (number) {
    case FILE_COLUMN_SIZES: return calve_value_if_known(metrics->size);
    case FILE_VALUE_COUNTS: return calve_value_if_known(metrics->values);
    case FILE_NULL_COUNTS: return calve_value_if_known(metrics->nulls);
    case FILE_NAN_COUNTS: return calve_value_if_known(metrics->nans);
    case FILE_LOWER_BOUNDS: return calve_value_if_present(metrics->lower);
    default: return calve_value_if_present(metrics->upper);
    }
}

static int64_t count_metrics(const calve_entry *entry, size_t number) {
    int64_t count = 0;
    for (size_t i = 0; i < entry->metrics_count; i++) count += metric_of(&entry->metrics[i], number).valid;
    return count;
}

static void put_metrics(calve_avro_encoder *e, const calve_entry *entry, size_t number) {
    calve_avro_put_long(e, count_metrics(entry, number));
    for (size_t i = 0; i < entry->metrics_count; i++) {
        calve_value value = metric_of(&entry->metrics[i], number);
        if (!value.valid) continue;
        calve_avro_put_long(e, entry->metrics[i].field_id);
        if (number >= FILE_LOWER_BOUNDS)
            calve_avro_put_bytes(e, value.bytes);
        else
            calve_avro_put_long(e, value.integer);
    }
}

/* A map or list that would be empty is null instead, so each is one run and the end. */
static calve_status put_file_part(void *context, calve_avro_encoder *e, size_t number, calve_error *err) {
    const writer *w = context;
    const calve_entry *entry = w->entry;
    if (number == FILE_PARTITION)
        return calve_put_fields(e, &w->partition_type, NULL, w->tuple, NULL, NULL, err);
    if (number == FILE_SPLIT_OFFSETS) {
        calve_avro_put_long(e, entry->split_count);
        for (size_t i = 0; i < entry->split_count; i++) calve_avro_put_long(e, entry->split_offsets[i]);
    } else if (number == FILE_EQUALITY_IDS) {
        calve_avro_put_long(e, entry->equality_id_count);
        for (size_t i = 0; i < entry->equality_id_count; i++) calve_avro_put_long(e, entry->equality_ids[i]);
    } else {
        put_metrics(e, entry, number);
    }
    calve_avro_put_long(e, 0);
    return CALVE_OK;
}

static calve_status put_file(void *context, calve_avro_encoder *e, size_t number, calve_error *err) {
    writer *w = context;
    const calve_entry *entry = w->entry;
    bool is_vector = calve_entry_is_vector(entry);
    calve_value values[FILE_FIELDS] = {
        [FILE_CONTENT] = calve_value_integer(entry->content),
        [FILE_PATH] = calve_value_text(entry->path),
        [FILE_FORMAT] = calve_value_text(calve_format_names[entry->format]),
        [FILE_PARTITION] = {.valid = true},
        [FILE_RECORD_COUNT] = calve_value_integer(entry->record_count),
        [FILE_SIZE] = calve_value_integer(entry->file_size),
        [FILE_BLOCK_SIZE] = calve_value_integer(V1_BLOCK_SIZE),
        [FILE_KEY_METADATA] = calve_value_if_present(entry->key_metadata),
        [FILE_SPLIT_OFFSETS] = {.valid = entry->split_count > 0},
        [FILE_EQUALITY_IDS] = {.valid = entry->equality_id_count > 0},
        [FILE_SORT_ORDER_ID] = calve_value_if_known(entry->sort_order_id),
        [FILE_FIRST_ROW_ID] = calve_value_if_known(entry->content == CALVE_DATA ? entry->first_row_id : -1),
        [FILE_REFERENCED] = calve_value_text(entry->referenced_data_file),
        [FILE_CONTENT_OFFSET] = calve_value_if_known(is_vector ? entry->content_offset : -1),
        [FILE_CONTENT_SIZE] = calve_value_if_known(is_vector ? entry->content_size : -1),
    };
    for (number = FILE_COLUMN_SIZES; number <= FILE_UPPER_BOUNDS; number++)
        values[number].valid = count_metrics(entry, number) > 0;
    return calve_put_fields(e, &w->file_layout.type, w->file_layout.numbers, values, put_file_part, w, err);
}

/* Bounds put -0.0 below 0.0, unlike SQL. */
static bool is_below(const calve_type *type, const calve_value *a, const calve_value *b) {
    int order = calve_value_compare(type, a, b);
    return order < 0 || (order == 0 && calve_type_is_floating(type) && signbit(a->real) && !signbit(b->real));
}

static void widen(field_range *range, const calve_type *type, const calve_value *value) {
    if (!value->valid) {
        range->has_null = true;
    } else if (calve_type_is_floating(type) && isnan(value->real)) {
        range->has_nan = true;
    } else {
        if (!range->lower.valid || is_below(type, value, &range->lower)) range->lower = *value;
        if (!range->upper.valid || is_below(type, &range->upper, value)) range->upper = *value;
    }
}

/* An entry may have been read before a source column was promoted. */
static calve_status take_partition(writer *w, calve_error *err) {
    for (size_t i = 0; i < w->partition_type.field_count; i++) {
        const calve_field *field = &w->partition_type.fields[i];
        calve_value *value = &w->tuple[i];
        *value = w->entry->partition[i];
        const calve_type *from = w->entry->partition_type->fields[i].type;
        if (value->valid &&
            !(calve_type_promotes(from, field->type) && calve_value_promote(value, from, field->type)))
            return calve_error_set(err, CALVE_INVALID, "its partition value \"%s\" does not fit %s",
                                   field->name, CALVE_TYPE_NAME(field->type));
        widen(&w->ranges[i], field->type, value);
    }
    return CALVE_OK;
}

static const char *objection(const calve_entry *entry, const calve_manifest *manifest, int version) {
    if (entry->spec_id != manifest->spec_id) return "a manifest holds files of one partition spec";
    if ((entry->content != CALVE_DATA) != manifest->holds_deletes)
        return "a manifest holds data or deletes, not both";
    if (version < 2 && entry->content != CALVE_DATA) return "format version 1 has no delete files";
    if (version < 3 && calve_entry_is_vector(entry)) return "deletion vectors need format version 3";
    if (version > 1 && entry->status == CALVE_EXISTING && entry->sequence == CALVE_UNASSIGNED)
        return "an existing file must keep its sequence number";
    return NULL;
}

static calve_status put_entry(calve_manifest *out, writer *w, calve_avro_encoder *e, calve_error *err) {
    const calve_entry *entry = w->entry;
    const char *why = objection(entry, out, w->version);
    if (why) return calve_error_set(err, CALVE_INVALID, "%s", why);
    CALVE_TRY(take_partition(w, err));
    calve_value values[ENTRY_FIELDS] = {
        [ENTRY_STATUS] = calve_value_integer(entry->status),
        [ENTRY_SNAPSHOT_ID] = calve_value_if_known(entry->snapshot_id),
        [ENTRY_SEQUENCE] = calve_value_if_known(entry->sequence),
        [ENTRY_FILE_SEQUENCE] = calve_value_if_known(entry->file_sequence),
        [ENTRY_FILE] = {.valid = true},
    };
    if (w->version == 1 && !values[ENTRY_SNAPSHOT_ID].valid)
        values[ENTRY_SNAPSHOT_ID] = calve_value_integer(out->added_snapshot_id);
    CALVE_TRY(calve_put_fields(e, &w->entry_layout.type, w->entry_layout.numbers, values, put_file, w, err));

    out->files[entry->status]++;
    int64_t *rows = &out->rows[entry->status];
    if (__builtin_add_overflow(*rows, CALVE_MAX(entry->record_count, 0), rows))
        return calve_error_set(err, CALVE_CORRUPT, "its record count is too large");
    if (entry->status != CALVE_DELETED && entry->sequence != CALVE_UNASSIGNED &&
        (out->min_sequence == CALVE_UNASSIGNED || entry->sequence < out->min_sequence))
        out->min_sequence = entry->sequence;
    return calve_avro_end_record(e, err);
}

static calve_status keep_bound(calve_bytes *out, calve_arena *arena, const calve_type *type,
                               const calve_value *bound, calve_error *err) {
    if (!bound->valid) return CALVE_OK;
    calve_buf encoded = {0};
    calve_status st = calve_value_encode(&encoded, type, bound, err);
    calve_value bytes = calve_value_bytes(calve_buf_view(&encoded));
    if (st == CALVE_OK) st = calve_keep_bytes(out, arena, &bytes, err);
    calve_buf_free(&encoded);
    return st;
}

static calve_status summarise(calve_manifest *out, calve_arena *arena, const writer *w, calve_error *err) {
    size_t count = w->partition_type.field_count;
    calve_partition_summary *summaries = CALVE_ARENA_NEW(arena, calve_partition_summary, count);
    CALVE_TRY(calve_allocated(summaries, err));
    for (size_t i = 0; i < count; i++) {
        const calve_type *type = w->partition_type.fields[i].type;
        const field_range *range = &w->ranges[i];
        /* Java orders UUIDs as signed and the spec as unsigned, so any range would mislead some reader. A
         * missing bound would say "all NULL", which leaves only giving no summaries at all. */
        if (type->kind == CALVE_UUID && calve_value_compare(type, &range->lower, &range->upper) != 0)
            return CALVE_OK;
        summaries[i] = (calve_partition_summary){range->has_null, range->has_nan};
        CALVE_TRY(keep_bound(&summaries[i].lower, arena, type, &range->lower, err));
        CALVE_TRY(keep_bound(&summaries[i].upper, arena, type, &range->upper, err));
    }
    out->partitions = summaries;
    out->partition_count = count;
    return CALVE_OK;
}

/* Where the spec's type is unknown, the entries bring theirs from the manifests that they were read from. */
static calve_status prepare(writer *w, const calve_spec *spec, const calve_entry *const *entries,
                            size_t count, calve_error *err) {
    size_t width = spec->type->field_count;
    calve_field *fields = calve_arena_copy(&w->arena, spec->type->fields, width * sizeof *fields);
    w->ranges = CALVE_ARENA_NEW(&w->arena, field_range, width);
    w->tuple = CALVE_ARENA_NEW(&w->arena, calve_value, width);
    if (!fields || !w->ranges || !w->tuple) return calve_error_nomem(err);
    for (size_t i = 0; i < width; i++) {
        fields[i].required = false;
        if (fields[i].type->kind != CALVE_UNKNOWN) continue;
        for (size_t k = 0; k < count && entries[k]->spec_id == spec->id; k++) {
            const calve_type *own = entries[k]->partition_type->fields[i].type;
            if (fields[i].type->kind == CALVE_UNKNOWN || calve_type_promotes(fields[i].type, own))
                fields[i].type = own;
        }
    }
    w->partition_type = (calve_type){CALVE_STRUCT, .field_count = width, .fields = fields};
    calve_entry_layout(&w->entry_layout, &w->file_layout, &w->partition_type, w->version);
    return CALVE_OK;
}

static bool has_sources(const calve_schema_version *schema, const calve_spec *spec) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (!calve_schema_find(schema->type, spec->fields[i].source_id, NULL)) return false;
    return true;
}

/* Readers bind the header's spec to the header's schema, so an old spec may need an old schema. */
static const calve_schema_version *schema_for(const calve_metadata *metadata, const calve_spec *spec) {
    if (has_sources(metadata->schema, spec)) return metadata->schema;
    for (size_t i = metadata->schema_count; i-- > 0;)
        if (has_sources(&metadata->schemas[i], spec)) return &metadata->schemas[i];
    return metadata->schema;
}

/* Takes `json`. */
static calve_status set_json(calve_props *header, calve_arena *arena, const char *key, json_t *json,
                             calve_error *err) {
    calve_buf text = {0};
    calve_status st = calve_json_write(&text, json, err);
    if (st == CALVE_OK) st = calve_props_set(header, arena, key, calve_buf_text(&text), err);
    calve_buf_free(&text);
    json_decref(json);
    return st;
}

static calve_status describe(calve_props *header, calve_arena *arena, const calve_metadata *metadata,
                             const calve_spec *spec, bool holds_deletes, calve_error *err) {
    const calve_schema_version *schema = schema_for(metadata, spec);
    json_t *json;
    CALVE_TRY(calve_schema_version_to_json(&json, schema, err));
    CALVE_TRY(set_json(header, arena, "schema", json, err));
    CALVE_TRY(calve_props_set_int(header, arena, "schema-id", schema->id, err));
    CALVE_TRY(calve_spec_fields_to_json(&json, spec, err));
    CALVE_TRY(set_json(header, arena, "partition-spec", json, err));
    CALVE_TRY(calve_props_set_int(header, arena, "partition-spec-id", spec->id, err));
    CALVE_TRY(calve_props_set_int(header, arena, "format-version", metadata->format_version, err));
    if (metadata->format_version == 1) return CALVE_OK;
    return calve_props_set(header, arena, "content", holds_deletes ? "deletes" : "data", err);
}

calve_status calve_manifest_write(calve_manifest *out, calve_arena *arena, calve_io *io, const char *path,
                                  const calve_metadata *metadata, int64_t snapshot_id,
                                  const calve_entry *const *entries, size_t count, calve_error *err) {
    *out = (calve_manifest){.spec_id = count ? entries[0]->spec_id : metadata->spec->id,
                            .holds_deletes = count && entries[0]->content != CALVE_DATA,
                            .sequence = CALVE_UNASSIGNED,
                            .min_sequence = CALVE_UNASSIGNED,
                            .added_snapshot_id = snapshot_id,
                            .first_row_id = CALVE_UNASSIGNED};
    const calve_spec *spec = calve_metadata_spec(metadata, out->spec_id);
    if (!spec)
        return calve_error_set(err, CALVE_INVALID, "manifest %s: the table has no partition spec %" PRId32,
                               path, out->spec_id);
    writer w = {.version = metadata->format_version};
    calve_props header = {0};
    calve_avro_encoder e = {0};
    calve_sink *sink = NULL;
    calve_status st;
    CALVE_CHECK(calve_allocated(out->path = calve_arena_strdup(arena, path), err));
    CALVE_CHECK(prepare(&w, spec, entries, count, err));
    CALVE_CHECK(describe(&header, &w.arena, metadata, spec, out->holds_deletes, err));
    CALVE_CHECK(calve_manifest_file_create(&e, &sink, io, path, metadata, &w.entry_layout.type,
                                           "manifest_entry", &header, err));
    for (size_t i = 0; i < count; i++) {
        w.entry = entries[i];
        st = put_entry(out, &w, &e, err);
        CALVE_CHECK(calve_error_wrap(err, st, "manifest %s: %s", path, w.entry->path));
    }
    CALVE_CHECK(summarise(out, arena, &w, err));
    CALVE_CHECK(calve_avro_encoder_finish(&e, err));
    out->length = (int64_t)sink->size;
done:
    calve_avro_encoder_free(&e);
    calve_sink_free(sink);
    calve_arena_free(&w.arena);
    return st;
}
