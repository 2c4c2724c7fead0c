/* layout_json.c: schemas, partition specs and sort orders, from and to the spec's Appendix C. */
#include "table/json.h"
#include "table/layout.h"

static calve_status parse_schema(calve_schema_version *out, calve_arena *arena, const json_t *json,
                                 calve_error *err) {
    CALVE_TRY(calve_json_int_or(&out->id, json, "schema-id", 0, err));
    CALVE_TRY(calve_type_from_json(&out->type, arena, json, err));
    if (out->type->kind != CALVE_STRUCT) return calve_error_set(err, CALVE_CORRUPT, "it is not a struct");

    json_t *list;
    CALVE_TRY(calve_json_array(&list, json, "identifier-field-ids", false, err));
    out->identifier_count = json_array_size(list);
    int32_t *ids = CALVE_ARENA_NEW(arena, int32_t, out->identifier_count);
    CALVE_TRY(calve_allocated(out->identifier_ids = ids, err));
    for (size_t i = 0; i < out->identifier_count; i++)
        CALVE_TRY(calve_json_as_int(&ids[i], json_array_get(list, i), "identifier-field-ids", err));
    return CALVE_OK;
}

static calve_status parse_schemas(calve_metadata *m, calve_error *err) {
    json_t *list, *only = NULL;
    CALVE_TRY(calve_json_array(&list, m->json, "schemas", m->format_version > 1, err));
    if (!list) CALVE_TRY(calve_json_object(&only, m->json, "schema", true, err));
    size_t count = only ? 1 : json_array_size(list);
    calve_schema_version *schemas = CALVE_ARENA_NEW(&m->arena, calve_schema_version, count);
    CALVE_TRY(calve_allocated(m->schemas = schemas, err));
    for (size_t i = 0; i < count; i++, m->schema_count++) {
        calve_status st = parse_schema(&schemas[i], &m->arena, only ? only : json_array_get(list, i), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "schemas[%zu]", i);
        if (calve_metadata_schema(m, schemas[i].id))
            return calve_error_set(err, CALVE_CORRUPT, "two schemas have the id %d", schemas[i].id);
    }
    int32_t id = only ? schemas[0].id : 0;
    if (!only) CALVE_TRY(calve_json_int(&id, m->json, "current-schema-id", err));
    m->schema = calve_metadata_schema(m, id);
    return m->schema
               ? CALVE_OK
               : calve_error_set(err, CALVE_CORRUPT, "the current schema, %d, is not in \"schemas\"", id);
}

/* No known transform has several sources, so a field with several keeps the first and counts as unknown. */
static calve_status parse_term(int32_t *source_id, calve_transform *transform, const char **text,
                               const json_t *json, calve_error *err) {
    json_t *sources;
    CALVE_TRY(calve_json_text(text, json, "transform", err));
    CALVE_TRY(calve_json_array(&sources, json, "source-ids", false, err));
    *transform = json_array_size(sources) > 1 ? (calve_transform){CALVE_UNKNOWN_TRANSFORM}
                                              : calve_transform_parse(*text);
    if (json_array_size(sources))
        return calve_json_as_int(source_id, json_array_get(sources, 0), "source-ids", err);
    return calve_json_int(source_id, json, "source-id", err);
}

static const calve_type *partition_field_type(const calve_metadata *m, const calve_partition_field *field) {
    const calve_type *schema = calve_metadata_schema_with(m, field->source_id), *type = NULL;
    if (schema && field->transform.kind != CALVE_UNKNOWN_TRANSFORM)
        type =
            calve_transform_type(field->transform, calve_schema_find(schema, field->source_id, NULL)->type);
    return type ? type : calve_type_of(CALVE_UNKNOWN);
}

static calve_status parse_spec_fields(calve_spec *out, calve_metadata *m, const json_t *list,
                                      calve_error *err) {
    size_t count = out->field_count = json_array_size(list);
    calve_partition_field *fields = CALVE_ARENA_NEW(&m->arena, calve_partition_field, count);
    calve_field *tuple = CALVE_ARENA_NEW(&m->arena, calve_field, count);
    if (!fields || !tuple) return calve_error_nomem(err);
    out->fields = fields;
    out->unpartitioned = true;
    for (size_t i = 0; i < count; i++) {
        const json_t *json = json_array_get(list, i);
        calve_partition_field *field = &fields[i];
        CALVE_TRY(calve_json_text(&field->name, json, "name", err));
        CALVE_TRY(
            calve_json_int_or(&field->id, json, "field-id", CALVE_FIRST_PARTITION_ID + (int32_t)i, err));
        CALVE_TRY(parse_term(&field->source_id, &field->transform, &field->transform_text, json, err));
        for (size_t j = 0; j < i; j++)
            if (fields[j].id == field->id)
                return calve_error_set(err, CALVE_CORRUPT, "two partition fields have the id %d", field->id);
        tuple[i] =
            (calve_field){.id = field->id, .name = field->name, .type = partition_field_type(m, field)};
        out->unpartitioned &= field->transform.kind == CALVE_VOID;
        m->last_partition_id = CALVE_MAX(m->last_partition_id, field->id);
    }
    return calve_allocated(out->type = calve_type_nested(&m->arena, CALVE_STRUCT, tuple, count), err);
}

static calve_status parse_spec(calve_spec *out, calve_metadata *m, const json_t *json, calve_error *err) {
    json_t *fields;
    CALVE_TRY(calve_json_int(&out->id, json, "spec-id", err));
    CALVE_TRY(calve_json_array(&fields, json, "fields", true, err));
    return parse_spec_fields(out, m, fields, err);
}

static calve_status parse_specs(calve_metadata *m, calve_error *err) {
    json_t *list, *only = NULL;
    CALVE_TRY(calve_json_int_or(&m->last_partition_id, m->json, "last-partition-id",
                                CALVE_FIRST_PARTITION_ID - 1, err));
    CALVE_TRY(calve_json_array(&list, m->json, "partition-specs", m->format_version > 1, err));
    if (!list) CALVE_TRY(calve_json_array(&only, m->json, "partition-spec", true, err));
    size_t count = only ? 1 : json_array_size(list);
    calve_spec *specs = CALVE_ARENA_NEW(&m->arena, calve_spec, count);
    CALVE_TRY(calve_allocated(m->specs = specs, err));
    for (size_t i = 0; i < count; i++, m->spec_count++) {
        calve_status st = only ? parse_spec_fields(&specs[i], m, only, err)
                               : parse_spec(&specs[i], m, json_array_get(list, i), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "partition-specs[%zu]", i);
        if (calve_metadata_spec(m, specs[i].id))
            return calve_error_set(err, CALVE_CORRUPT, "two partition specs have the id %d", specs[i].id);
    }
    int32_t id = 0;
    if (!only) CALVE_TRY(calve_json_int(&id, m->json, "default-spec-id", err));
    m->spec = calve_metadata_spec(m, id);
    return m->spec ? CALVE_OK
                   : calve_error_set(err, CALVE_CORRUPT,
                                     "the default spec, %d, is not in \"partition-specs\"", id);
}

static calve_status parse_choice(bool *out, const json_t *json, const char *key, const char *no,
                                 const char *yes, calve_error *err) {
    const char *text;
    CALVE_TRY(calve_json_text(&text, json, key, err));
    *out = strcasecmp(text, yes) == 0;
    if (*out || strcasecmp(text, no) == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "\"%s\" is \"%s\", not %s or %s", key, text, no, yes);
}

static calve_status parse_sort_order(calve_sort_order *out, calve_arena *arena, const json_t *json,
                                     calve_error *err) {
    json_t *list;
    CALVE_TRY(calve_json_int(&out->id, json, "order-id", err));
    CALVE_TRY(calve_json_array(&list, json, "fields", true, err));
    out->field_count = json_array_size(list);
    calve_sort_field *fields = CALVE_ARENA_NEW(arena, calve_sort_field, out->field_count);
    CALVE_TRY(calve_allocated(out->fields = fields, err));
    for (size_t i = 0; i < out->field_count; i++) {
        const json_t *field = json_array_get(list, i);
        const char *text;
        CALVE_TRY(parse_term(&fields[i].source_id, &fields[i].transform, &text, field, err));
        CALVE_TRY(parse_choice(&fields[i].descending, field, "direction", "asc", "desc", err));
        CALVE_TRY(parse_choice(&fields[i].nulls_last, field, "null-order", "nulls-first", "nulls-last", err));
    }
    return CALVE_OK;
}

static calve_status parse_sort_orders(calve_metadata *m, calve_error *err) {
    json_t *list;
    CALVE_TRY(calve_json_array(&list, m->json, "sort-orders", m->format_version > 1, err));
    size_t count = json_array_size(list);
    calve_sort_order *orders = CALVE_ARENA_NEW(&m->arena, calve_sort_order, CALVE_MAX(count, 1));
    CALVE_TRY(calve_allocated(m->sort_orders = orders, err));
    for (size_t i = 0; i < count; i++, m->sort_order_count++) {
        calve_status st = parse_sort_order(&orders[i], &m->arena, json_array_get(list, i), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "sort-orders[%zu]", i);
        if (calve_metadata_sort_order(m, orders[i].id))
            return calve_error_set(err, CALVE_CORRUPT, "two sort orders have the id %d", orders[i].id);
    }
    int32_t id = 0;
    if (count)
        CALVE_TRY(calve_json_int(&id, m->json, "default-sort-order-id", err));
    else
        m->sort_order_count = 1; /* zeroed, it is the unsorted order */
    m->sort_order = calve_metadata_sort_order(m, id);
    return m->sort_order ? CALVE_OK
                         : calve_error_set(err, CALVE_CORRUPT,
                                           "the default sort order, %d, is not in \"sort-orders\"", id);
}

int32_t calve_layout_highest_id(const calve_type *type) {
    int32_t highest = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        int32_t below = calve_layout_highest_id(type->fields[i].type);
        highest = CALVE_MAX(highest, CALVE_MAX(below, type->fields[i].id));
    }
    return highest;
}

calve_status calve_layout_parse(calve_metadata *metadata, calve_error *err) {
    CALVE_TRY(calve_json_int(&metadata->last_column_id, metadata->json, "last-column-id", err));
    CALVE_TRY(parse_schemas(metadata, err));
    /* A counter that lags would hand out an id again, and old files would then fill the new column. */
    for (size_t i = 0; i < metadata->schema_count; i++) {
        int32_t highest = calve_layout_highest_id(metadata->schemas[i].type);
        metadata->last_column_id = CALVE_MAX(metadata->last_column_id, highest);
    }
    CALVE_TRY(parse_specs(metadata, err));
    return parse_sort_orders(metadata, err);
}

/* Gives the caller `json` if all went well. */
static calve_status deliver(json_t **out, json_t *json, calve_status st) {
    *out = st == CALVE_OK ? json : NULL;
    if (st != CALVE_OK) json_decref(json);
    return st;
}

calve_status calve_schema_version_to_json(json_t **out, const calve_schema_version *schema,
                                          calve_error *err) {
    json_t *json = NULL;
    calve_status st;
    CALVE_CHECK(calve_type_to_json(&json, schema->type, err));
    CALVE_CHECK(calve_json_put(json, "schema-id", err, "i", schema->id));
    if (schema->identifier_count) CALVE_CHECK(calve_json_put(json, "identifier-field-ids", err, "[]"));
    for (size_t i = 0; i < schema->identifier_count; i++)
        CALVE_CHECK(calve_json_push(json_object_get(json, "identifier-field-ids"), err, "i",
                                    schema->identifier_ids[i]));
done:
    return deliver(out, json, st);
}

calve_status calve_spec_fields_to_json(json_t **out, const calve_spec *spec, calve_error *err) {
    json_t *json = json_array();
    calve_status st = calve_allocated(json, err);
    for (size_t i = 0; st == CALVE_OK && i < spec->field_count; i++) {
        const calve_partition_field *field = &spec->fields[i];
        char known[32];
        const char *transform = field->transform_text;
        if (field->transform.kind != CALVE_UNKNOWN_TRANSFORM) {
            calve_transform_format(known, field->transform);
            transform = known;
        }
        st = calve_json_push(json, err, "{s:s,s:s,s:i,s:i}", "name", field->name, "transform", transform,
                             "source-id", field->source_id, "field-id", field->id);
    }
    return deliver(out, json, st);
}

calve_status calve_sort_fields_to_json(json_t **out, const calve_sort_field *fields, size_t count,
                                       calve_error *err) {
    json_t *json = json_array();
    calve_status st;
    CALVE_CHECK(calve_allocated(json, err));
    for (const calve_sort_field *field = fields; count--; field++) {
        if (field->transform.kind == CALVE_UNKNOWN_TRANSFORM)
            CALVE_CHECK(calve_error_set(err, CALVE_UNSUPPORTED, "cannot sort by an unknown transform"));
        char transform[32];
        calve_transform_format(transform, field->transform);
        CALVE_CHECK(calve_json_push(json, err, "{s:s,s:i,s:s,s:s}", "transform", transform, "source-id",
                                    field->source_id, "direction", field->descending ? "desc" : "asc",
                                    "null-order", field->nulls_last ? "nulls-last" : "nulls-first"));
    }
done:
    return deliver(out, json, st);
}
