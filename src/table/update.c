/* update.c: builds the updates of the REST protocol, choosing ids as Java would. */
#include "table/update.h"

#include "table/json.h"
#include "table/layout.h"

static calve_status put_unless(json_t *object, const char *key, int64_t value, int64_t absent,
                               calve_error *err) {
    return value == absent ? CALVE_OK : calve_json_put(object, key, err, "I", CALVE_JSON_LONG(value));
}

static calve_status write_snapshot(json_t *json, const calve_snapshot *snapshot, calve_error *err) {
    CALVE_TRY(put_unless(json, "sequence-number", snapshot->sequence, 0, err));
    CALVE_TRY(calve_json_put(json, "snapshot-id", err, "I", CALVE_JSON_LONG(snapshot->id)));
    CALVE_TRY(put_unless(json, "parent-snapshot-id", snapshot->parent_id, CALVE_NO_SNAPSHOT, err));
    CALVE_TRY(calve_json_put(json, "timestamp-ms", err, "I", CALVE_JSON_LONG(snapshot->timestamp_ms)));
    CALVE_TRY(calve_json_put(json, "summary", err, "{s:s}", "operation", snapshot->operation));
    CALVE_TRY(calve_json_put_props(json_object_get(json, "summary"), &snapshot->summary, err));
    CALVE_TRY(calve_json_put(json, "manifest-list", err, "s", snapshot->manifest_list));
    CALVE_TRY(put_unless(json, "schema-id", snapshot->schema_id, -1, err));
    if (snapshot->first_row_id < 0) return CALVE_OK;
    CALVE_TRY(calve_json_put(json, "first-row-id", err, "I", CALVE_JSON_LONG(snapshot->first_row_id)));
    return put_unless(json, "added-rows", snapshot->added_rows, -1, err);
}

calve_status calve_update_add_snapshot(json_t *updates, const calve_snapshot *snapshot, calve_error *err) {
    json_t *json = json_object();
    calve_status st;
    CALVE_CHECK(calve_allocated(json, err));
    CALVE_CHECK(write_snapshot(json, snapshot, err));
    CALVE_CHECK(calve_json_push(updates, err, "{s:s,s:O}", "action", "add-snapshot", "snapshot", json));
done:
    json_decref(json);
    return st;
}

calve_status calve_update_remove_snapshots(json_t *updates, const int64_t *ids, size_t count,
                                           calve_error *err) {
    /* One id an update, which is all that older servers accept. */
    for (size_t i = 0; i < count; i++)
        CALVE_TRY(calve_json_push(updates, err, "{s:s,s:[I]}", "action", "remove-snapshots", "snapshot-ids",
                                  CALVE_JSON_LONG(ids[i])));
    return CALVE_OK;
}

calve_status calve_update_set_ref(json_t *updates, const calve_ref *ref, calve_error *err) {
    json_t *json;
    calve_status st;
    CALVE_CHECK(calve_json_pack(&json, err, "{s:s,s:s,s:I,s:s}", "action", "set-snapshot-ref", "ref-name",
                                ref->name, "snapshot-id", CALVE_JSON_LONG(ref->snapshot_id), "type",
                                ref->is_tag ? "tag" : "branch"));
    CALVE_CHECK(put_unless(json, "min-snapshots-to-keep", ref->min_snapshots_to_keep, 0, err));
    CALVE_CHECK(put_unless(json, "max-snapshot-age-ms", ref->max_snapshot_age_ms, 0, err));
    CALVE_CHECK(put_unless(json, "max-ref-age-ms", ref->max_ref_age_ms, 0, err));
    CALVE_CHECK(calve_json_push(updates, err, "O", json));
done:
    json_decref(json);
    return st;
}

calve_status calve_update_remove_ref(json_t *updates, const char *name, calve_error *err) {
    return calve_json_push(updates, err, "{s:s,s:s}", "action", "remove-snapshot-ref", "ref-name", name);
}

calve_status calve_update_property(json_t *updates, const char *key, const char *value, calve_error *err) {
    if (value)
        return calve_json_push(updates, err, "{s:s,s:{s:s}}", "action", "set-properties", "updates", key,
                               value);
    return calve_json_push(updates, err, "{s:s,s:[s]}", "action", "remove-properties", "removals", key);
}

calve_status calve_update_format_version(json_t *updates, int version, calve_error *err) {
    return calve_json_push(updates, err, "{s:s,s:i}", "action", "upgrade-format-version", "format-version",
                           version);
}

calve_status calve_update_remove_statistics(json_t *updates, int64_t snapshot_id, calve_error *err) {
    CALVE_TRY(calve_json_push(updates, err, "{s:s,s:I}", "action", "remove-statistics", "snapshot-id",
                              CALVE_JSON_LONG(snapshot_id)));
    return calve_json_push(updates, err, "{s:s,s:I}", "action", "remove-partition-statistics", "snapshot-id",
                           CALVE_JSON_LONG(snapshot_id));
}

/* After an addition the id is -1, "the one just added", since a server may number it differently. */
static calve_status choose(json_t *updates, const char *action, const char *key, int32_t id,
                           calve_error *err) {
    return calve_json_push(updates, err, "{s:s,s:i}", "action", action, key, id);
}

static calve_status next_id(int32_t *id, int32_t used, calve_error *err) {
    if (used == INT32_MAX) return calve_error_set(err, CALVE_UNSUPPORTED, "the table has run out of ids");
    *id = CALVE_MAX(*id, used + 1);
    return CALVE_OK;
}

static bool same_identifiers(const calve_schema_version *a, const calve_schema_version *b) {
    for (size_t i = 0; i < a->identifier_count; i++) {
        size_t j = 0;
        while (j < b->identifier_count && b->identifier_ids[j] != a->identifier_ids[i]) j++;
        if (j == b->identifier_count) return false;
    }
    return a->identifier_count == b->identifier_count;
}

/* Names, ids, comments and defaults all count here, and JSON is the one form that has them all. */
static calve_status find_schema(const calve_schema_version **out, const calve_metadata *base,
                                const calve_schema_version *schema, calve_error *err) {
    json_t *wanted = NULL, *candidate = NULL;
    calve_status st;
    *out = NULL;
    CALVE_CHECK(calve_type_to_json(&wanted, schema->type, err));
    for (size_t i = 0; i < base->schema_count && *out != base->schema; i++) {
        const calve_schema_version *known = &base->schemas[i];
        if (!calve_type_equal(known->type, schema->type) || !same_identifiers(known, schema)) continue;
        CALVE_CHECK(calve_type_to_json(&candidate, known->type, err));
        if (json_equal(candidate, wanted)) *out = known;
        json_decref(candidate);
    }
done:
    json_decref(wanted);
    return st;
}

calve_status calve_update_schema(json_t *updates, const calve_metadata *base,
                                 const calve_schema_version *schema, calve_error *err) {
    const calve_schema_version *known;
    CALVE_TRY(find_schema(&known, base, schema, err));
    if (known)
        return known == base->schema ? CALVE_OK
                                     : choose(updates, "set-current-schema", "schema-id", known->id, err);

    calve_schema_version fresh = *schema;
    fresh.id = 0;
    for (size_t i = 0; i < base->schema_count; i++) CALVE_TRY(next_id(&fresh.id, base->schemas[i].id, err));
    int32_t highest = calve_layout_highest_id(schema->type);
    json_t *json;
    CALVE_TRY(calve_schema_version_to_json(&json, &fresh, err));
    CALVE_TRY(calve_json_push(updates, err, "{s:s,s:o,s:i}", "action", "add-schema", "schema", json,
                              "last-column-id", CALVE_MAX(highest, base->last_column_id)));
    return choose(updates, "set-current-schema", "schema-id", -1, err);
}

static const calve_partition_field *find_in_spec(const calve_spec *spec,
                                                 const calve_partition_field *wanted) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (calve_partition_same_term(&spec->fields[i], wanted) &&
            (!wanted->name || !strcmp(wanted->name, spec->fields[i].name)))
            return &spec->fields[i];
    return NULL;
}

/* A field of the current spec keeps its id when it is renamed. */
static const calve_partition_field *find_known(const calve_metadata *base,
                                               const calve_partition_field *field) {
    calve_partition_field unnamed = {.source_id = field->source_id, .transform = field->transform};
    const calve_partition_field *known = find_in_spec(base->spec, field);
    if (!known) known = find_in_spec(base->spec, &unnamed);
    for (size_t i = 0; !known && i < base->spec_count; i++) known = find_in_spec(&base->specs[i], field);
    return known;
}

/* The spec's "Partitioning": v1 numbers the fields by their place, and later versions reuse an equal one's
 * id. */
static calve_status number_fields(calve_partition_field *fields, size_t count, calve_arena *arena,
                                  const calve_metadata *base, calve_error *err) {
    int32_t last_id = base->last_partition_id;
    for (size_t i = 0; i < count; i++) {
        calve_partition_field *field = &fields[i];
        if (field->transform.kind == CALVE_UNKNOWN_TRANSFORM)
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "cannot change a partition spec that has an unknown transform");
        const calve_partition_field *known = base->format_version > 1 ? find_known(base, field) : NULL;
        for (size_t j = 0; known && j < i; j++)
            if (fields[j].id == known->id) known = NULL;
        if (known) {
            field->id = known->id;
            if (!field->name) field->name = known->name;
            continue;
        }
        if (!field->name)
            CALVE_TRY(
                calve_partition_default_name(&field->name, arena, base->schema->type, field, true, err));
        CALVE_TRY(next_id(&last_id, last_id, err));
        field->id = base->format_version == 1 ? CALVE_FIRST_PARTITION_ID + (int32_t)i : last_id;
    }
    return CALVE_OK;
}

static bool same_spec(const calve_spec *a, const calve_spec *b) {
    if (a->field_count != b->field_count) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!calve_partition_same_term(&a->fields[i], &b->fields[i]) ||
            strcmp(a->fields[i].name, b->fields[i].name) != 0)
            return false;
    return true;
}

static calve_status use_spec(json_t *updates, const calve_metadata *base, const calve_spec *spec,
                             calve_error *err) {
    if (same_spec(base->spec, spec)) return CALVE_OK;
    int32_t id = 0;
    for (size_t i = 0; i < base->spec_count; i++) {
        if (same_spec(&base->specs[i], spec))
            return choose(updates, "set-default-spec", "spec-id", base->specs[i].id, err);
        CALVE_TRY(next_id(&id, base->specs[i].id, err));
    }
    json_t *fields;
    CALVE_TRY(calve_spec_fields_to_json(&fields, spec, err));
    CALVE_TRY(calve_json_push(updates, err, "{s:s,s:{s:i,s:o}}", "action", "add-spec", "spec", "spec-id", id,
                              "fields", fields));
    return choose(updates, "set-default-spec", "spec-id", -1, err);
}

calve_status calve_update_spec(json_t *updates, const calve_metadata *base,
                               const calve_partition_field *fields, size_t count, calve_error *err) {
    calve_arena arena = {0};
    calve_partition_field *numbered = calve_arena_copy(&arena, fields, count * sizeof *fields);
    calve_status st = calve_allocated(numbered, err);
    if (st == CALVE_OK) st = number_fields(numbered, count, &arena, base, err);
    if (st == CALVE_OK)
        st = use_spec(updates, base, &(calve_spec){.fields = numbered, .field_count = count}, err);
    calve_arena_free(&arena);
    return st;
}

static bool same_order(const calve_sort_order *order, const calve_sort_field *fields, size_t count) {
    if (order->field_count != count) return false;
    for (size_t i = 0; i < count; i++) {
        const calve_sort_field *a = &order->fields[i], *b = &fields[i];
        if (a->source_id != b->source_id || a->descending != b->descending ||
            a->nulls_last != b->nulls_last || !calve_transform_same(a->transform, b->transform))
            return false;
    }
    return true;
}

calve_status calve_update_sort_order(json_t *updates, const calve_metadata *base,
                                     const calve_sort_field *fields, size_t count, calve_error *err) {
    if (same_order(base->sort_order, fields, count)) return CALVE_OK;
    int32_t id = 1;
    for (size_t i = 0; i < base->sort_order_count; i++) {
        const calve_sort_order *known = &base->sort_orders[i];
        if (same_order(known, fields, count))
            return choose(updates, "set-default-sort-order", "sort-order-id", known->id, err);
        CALVE_TRY(next_id(&id, known->id, err));
    }
    json_t *json;
    CALVE_TRY(calve_sort_fields_to_json(&json, fields, count, err));
    CALVE_TRY(calve_json_push(updates, err, "{s:s,s:{s:i,s:o}}", "action", "add-sort-order", "sort-order",
                              "order-id", count ? id : 0, "fields", json));
    return choose(updates, "set-default-sort-order", "sort-order-id", -1, err);
}
