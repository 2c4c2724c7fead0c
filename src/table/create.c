/* create.c: the first metadata of a table. */
#include "table/json.h"
#include "table/layout.h"
#include "table/properties.h"
#include "table/update.h"

static bool is_by_time(const calve_partition_field *field) {
    return field->transform.kind >= CALVE_YEAR && field->transform.kind <= CALVE_HOUR;
}

static calve_status write_spec(json_t *json, calve_arena *arena, const calve_table_definition *definition,
                               calve_error *err) {
    size_t count = definition->spec.field_count;
    calve_partition_field *fields = calve_arena_copy(arena, definition->spec.fields, count * sizeof *fields);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < count; i++) {
        calve_partition_field *field = &fields[i];
        const char *usual_name;
        CALVE_TRY(
            calve_partition_default_name(&usual_name, arena, definition->schema.type, field, false, err));
        if (!field->name) field->name = usual_name;
        field->id = CALVE_FIRST_PARTITION_ID + (int32_t)i;
        for (size_t j = 0; j < i; j++)
            if (fields[j].source_id == field->source_id && is_by_time(&fields[j]) && is_by_time(field))
                return calve_error_set(err, CALVE_INVALID,
                                       "the partition fields %s and %s divide the same time twice",
                                       fields[j].name, field->name);
    }
    json_t *list;
    CALVE_TRY(calve_spec_fields_to_json(&list, &(calve_spec){.fields = fields, .field_count = count}, err));
    CALVE_TRY(calve_json_put(json, "partition-specs", err, "[{s:i,s:o}]", "spec-id", 0, "fields", list));
    return calve_json_put(json, "default-spec-id", err, "i", 0);
}

static calve_status write_layout(json_t *json, calve_arena *arena, const calve_table_definition *definition,
                                 calve_error *err) {
    calve_schema_version schema = definition->schema;
    schema.id = 0;
    json_t *part;
    CALVE_TRY(calve_json_put(json, "last-column-id", err, "i", calve_layout_highest_id(schema.type)));
    CALVE_TRY(calve_schema_version_to_json(&part, &schema, err));
    CALVE_TRY(calve_json_put(json, "schemas", err, "[o]", part));
    CALVE_TRY(calve_json_put(json, "current-schema-id", err, "i", 0));
    CALVE_TRY(write_spec(json, arena, definition, err));

    const calve_sort_order *order = &definition->sort_order;
    int order_id = order->field_count ? 1 : 0;
    CALVE_TRY(calve_sort_fields_to_json(&part, order->fields, order->field_count, err));
    CALVE_TRY(calve_json_put(json, "sort-orders", err, "[{s:i,s:o}]", "order-id", order_id, "fields", part));
    return calve_json_put(json, "default-sort-order-id", err, "i", order_id);
}

static calve_status write_properties(json_t *json, const calve_table_definition *definition,
                                     calve_error *err) {
    /* A table that does not name its codec means gzip, the default of older releases. */
    CALVE_TRY(calve_json_put(json, "properties", err, "{s:s}", "write.parquet.compression-codec", "zstd"));
    for (size_t i = 0; i < definition->properties.count; i++) {
        const calve_prop *property = &definition->properties.items[i];
        if (strcmp(property->key, "format-version") == 0) continue;
        CALVE_TRY(calve_property_check(property->key, property->value, definition->schema.type, err));
        CALVE_TRY(
            calve_json_put(json_object_get(json, "properties"), property->key, err, "s", property->value));
    }
    return CALVE_OK;
}

static calve_status write_table(json_t **out, calve_arena *arena, const calve_env *env,
                                const calve_table_definition *definition, const char *location,
                                calve_error *err) {
    int version;
    CALVE_TRY(calve_property_format_version(
        &version, calve_props_get(&definition->properties, "format-version", "2"), err));
    char uuid[CALVE_UUID_TEXT];
    calve_env_uuid(uuid, env);
    size_t size = strlen(location);
    while (size > 1 && location[size - 1] == '/') size--;
    CALVE_TRY(calve_json_pack(out, err, "{s:i,s:s,s:s%,s:I}", "format-version", version, "table-uuid", uuid,
                              "location", location, size, "last-updated-ms",
                              CALVE_JSON_LONG(calve_env_now_ms(env))));
    CALVE_TRY(calve_json_keep(arena, *out, err));
    if (version >= 2) CALVE_TRY(calve_json_put(*out, "last-sequence-number", err, "i", 0));
    if (version >= 3) CALVE_TRY(calve_json_put(*out, "next-row-id", err, "i", 0));
    CALVE_TRY(write_layout(*out, arena, definition, err));
    CALVE_TRY(write_properties(*out, definition, err));
    CALVE_TRY(calve_json_put(*out, "refs", err, "{}"));
    static const char *const lists[] = {"snapshots", "statistics", "partition-statistics", "snapshot-log",
                                        "metadata-log"};
    for (size_t i = 0; i < CALVE_COUNT(lists); i++) CALVE_TRY(calve_json_put(*out, lists[i], err, "[]"));
    return CALVE_OK;
}

calve_status calve_metadata_create(calve_metadata **out, const calve_env *env,
                                   const calve_table_definition *definition, const char *location,
                                   calve_error *err) {
    *out = NULL;
    calve_arena arena = {0};
    calve_metadata *outline = NULL;
    json_t *json;
    calve_status st;
    CALVE_CHECK(write_table(&json, &arena, env, definition, location, err));
    CALVE_CHECK(calve_metadata_parse(&outline, json, NULL, err));
    CALVE_CHECK(calve_layout_check(outline, NULL, err));
    /* Applying nothing adds the fields that follow from the rest, such as v1's twins. */
    CALVE_CHECK(calve_metadata_apply(out, outline, NULL, outline->last_updated_ms, err));
done:
    calve_metadata_free(outline);
    calve_arena_free(&arena);
    return st == CALVE_CORRUPT ? CALVE_INVALID : st;
}
