/* layout_check.c: the rules that tie a schema, a spec and a sort order together. They bind what Calve writes,
 * and are not asked of a table that it only reads. */
#include "table/layout.h"

static calve_status check_fields(const calve_type *type, int version, calve_error *err) {
    if (type->kind == CALVE_VARIANT) return CALVE_OK;
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        calve_kind kind = field->type->kind;
        bool has_default = (field->initial_default && field->initial_default->valid) ||
                           (field->write_default && field->write_default->valid);
        bool null_default_only = kind == CALVE_UNKNOWN || kind == CALVE_VARIANT || kind == CALVE_GEOMETRY ||
                                 kind == CALVE_GEOGRAPHY;
        if (!field->name[0]) return calve_error_set(err, CALVE_INVALID, "a column's name is empty");
        if (field->id >= CALVE_ID_FIRST_RESERVED)
            return calve_error_set(err, CALVE_INVALID, "column %s has the reserved id %d", field->name,
                                   field->id);
        if (version < 3 && (null_default_only || kind == CALVE_TIMESTAMP_NS || kind == CALVE_TIMESTAMPTZ_NS))
            return calve_error_set(err, CALVE_INVALID,
                                   "column %s: the type %s needs 'format-version'='3', and the table is v%d",
                                   field->name, CALVE_TYPE_NAME(field->type), version);
        if (version < 3 && field->initial_default && field->initial_default->valid)
            return calve_error_set(err, CALVE_INVALID,
                                   "column %s: a default needs 'format-version'='3', and the table is v%d",
                                   field->name, version);
        if (has_default && null_default_only)
            return calve_error_set(err, CALVE_INVALID, "column %s: the type %s takes no default but NULL",
                                   field->name, CALVE_TYPE_NAME(field->type));
        if (kind == CALVE_UNKNOWN && field->required)
            return calve_error_set(err, CALVE_INVALID, "column %s: the type unknown cannot be NOT NULL",
                                   field->name);
        CALVE_TRY(check_fields(field->type, version, err));
    }
    return CALVE_OK;
}

/* The spec's "Identifier Field IDs". */
static calve_status check_identifiers(const calve_schema_version *schema, calve_error *err) {
    for (size_t i = 0; i < schema->identifier_count; i++) {
        calve_field_path path;
        const calve_field *field = calve_schema_find(schema->type, schema->identifier_ids[i], &path);
        if (!field)
            return calve_error_set(err, CALVE_INVALID, "identifier field %d is not in the schema",
                                   schema->identifier_ids[i]);
        const char *problem = calve_type_is_nested(field->type)     ? "be of a primitive type"
                              : calve_type_is_floating(field->type) ? "not be a float or a double"
                              : path.repeated                       ? "not be inside a list or a map"
                              : path.nullable ? "be NOT NULL, as must any struct around it"
                                              : NULL;
        if (problem)
            return calve_error_set(err, CALVE_INVALID, "identifier field %s must %s", field->name, problem);
    }
    return CALVE_OK;
}

static calve_status check_term(const calve_type *schema, int32_t source_id, calve_transform transform,
                               const char *verb, calve_error *err) {
    if (transform.kind == CALVE_VOID || transform.kind == CALVE_UNKNOWN_TRANSFORM) return CALVE_OK;
    calve_field_path path;
    const calve_field *source = calve_schema_find(schema, source_id, &path);
    if (!source)
        return calve_error_set(err, CALVE_INVALID, "cannot %s by field %d, which is not in the schema", verb,
                               source_id);
    if (path.repeated)
        return calve_error_set(err, CALVE_INVALID, "cannot %s by %s, which is inside a list or a map", verb,
                               source->name);
    if (!calve_type_is_nested(source->type) && calve_transform_type(transform, source->type)) return CALVE_OK;
    char text[32];
    calve_transform_format(text, transform);
    return calve_error_set(err, CALVE_INVALID, "cannot %s by %s of %s, whose type is %s", verb, text,
                           source->name, CALVE_TYPE_NAME(source->type));
}

static calve_status check_spec(const calve_metadata *m, calve_error *err) {
    for (size_t i = 0; i < m->spec->field_count; i++) {
        const calve_partition_field *field = &m->spec->fields[i];
        if (!field->name[0]) return calve_error_set(err, CALVE_INVALID, "a partition field's name is empty");
        if (field->transform.kind == CALVE_UNKNOWN_TRANSFORM &&
            (!strncmp(field->transform_text, "bucket[", 7) ||
             !strncmp(field->transform_text, "truncate[", 9)))
            return calve_error_set(err, CALVE_INVALID, "cannot partition by %s: the number must be positive",
                                   field->transform_text);
        CALVE_TRY(check_term(m->schema->type, field->source_id, field->transform, "partition", err));
        if (m->format_version == 1 && field->id != CALVE_FIRST_PARTITION_ID + (int32_t)i)
            return calve_error_set(err, CALVE_INVALID, "partition field %s: v1 needs ids in sequence",
                                   field->name);
        for (const calve_partition_field *other = m->spec->fields; other < field; other++) {
            if (field->transform.kind != CALVE_VOID && calve_partition_same_term(field, other))
                return calve_error_set(err, CALVE_INVALID, "the table is already partitioned that way, by %s",
                                       other->name);
            if (strcmp(other->name, field->name) == 0)
                return calve_error_set(err, CALVE_INVALID, "two partition fields are named %s", field->name);
        }
    }
    return CALVE_OK;
}

static bool names_another_column(const calve_type *schema, const calve_partition_field *field) {
    const calve_field *column = calve_schema_child(schema, field->name);
    return column && column->id != field->source_id && strcmp(column->name, field->name) == 0;
}

/* Java binds every spec, old ones too, to the current schema, and may not open a table where they clash. */
static calve_status check_partition_names(const calve_metadata *m, const calve_metadata *base,
                                          calve_error *err) {
    for (const calve_spec *spec = m->specs; spec < m->specs + m->spec_count; spec++)
        for (size_t i = 0; i < spec->field_count; i++) {
            if (!names_another_column(m->schema->type, &spec->fields[i])) continue;
            if (base && calve_metadata_spec(base, spec->id) &&
                names_another_column(base->schema->type, &spec->fields[i]))
                continue;
            return calve_error_set(
                err, CALVE_INVALID,
                "%s would name both a column and, in spec %d, a partition field made from another column",
                spec->fields[i].name, spec->id);
        }
    return CALVE_OK;
}

calve_status calve_layout_check(const calve_metadata *metadata, const calve_metadata *base,
                                calve_error *err) {
    const calve_type *schema = metadata->schema->type;
    if (!schema->field_count) return calve_error_set(err, CALVE_INVALID, "a table needs at least one column");
    CALVE_TRY(check_fields(schema, metadata->format_version, err));
    CALVE_TRY(check_identifiers(metadata->schema, err));
    CALVE_TRY(check_spec(metadata, err));
    CALVE_TRY(check_partition_names(metadata, base, err));
    for (size_t i = 0; i < metadata->sort_order->field_count; i++) {
        const calve_sort_field *field = &metadata->sort_order->fields[i];
        CALVE_TRY(check_term(schema, field->source_id, field->transform, "sort", err));
    }
    return CALVE_OK;
}

calve_status calve_partition_default_name(const char **out, calve_arena *arena, const calve_type *schema,
                                          const calve_partition_field *field, bool with_parameter,
                                          calve_error *err) {
    static const char *const suffixes[] = {
        [CALVE_IDENTITY] = "",  [CALVE_BUCKET] = "_bucket", [CALVE_TRUNCATE] = "_trunc",
        [CALVE_YEAR] = "_year", [CALVE_MONTH] = "_month",   [CALVE_DAY] = "_day",
        [CALVE_HOUR] = "_hour", [CALVE_VOID] = "_null"};
    calve_transform_kind kind = field->transform.kind;
    if (kind == CALVE_UNKNOWN_TRANSFORM)
        return calve_error_set(err, CALVE_UNSUPPORTED, "cannot partition by an unknown transform");
    if (!calve_schema_find(schema, field->source_id, NULL))
        return calve_error_set(err, CALVE_INVALID, "cannot partition by field %d, which is not in the schema",
                               field->source_id);
    const char *source = calve_schema_full_name(arena, schema, field->source_id);
    CALVE_TRY(calve_allocated(source, err));
    if (with_parameter && (kind == CALVE_BUCKET || kind == CALVE_TRUNCATE))
        *out = calve_arena_printf(arena, "%s%s_%d", source, suffixes[kind], field->transform.parameter);
    else
        *out = calve_arena_printf(arena, "%s%s", source, suffixes[kind]);
    return calve_allocated(*out, err);
}
