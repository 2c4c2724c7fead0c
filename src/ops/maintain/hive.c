/* hive.c: see hive.h. */
#include "ops/maintain/hive.h"

#include "column/text.h"
#include "storage/path.h"

static calve_status parse_value(calve_value *out, calve_arena *arena, const calve_field *column,
                                calve_bytes escaped, calve_error *err) {
    calve_bytes text;
    *out = (calve_value){0};
    CALVE_TRY(calve_path_unescape(&text, arena, escaped, false, err));
    if (calve_bytes_equal(text, calve_bytes_of("__HIVE_DEFAULT_PARTITION__"))) return CALVE_OK;
    return calve_value_parse(out, arena, column->type, text, err);
}

calve_status calve_hive_value(calve_value *out, bool *is_given, calve_arena *arena, const char *path,
                              const calve_field *column, calve_error *err) {
    const char *found = NULL;
    size_t length = strlen(column->name);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (strncmp(slash + 1, column->name, length) == 0 && slash[1 + length] == '=' &&
            strchr(slash + 2 + length, '/'))
            found = slash + 2 + length;
    if (!(*is_given = found != NULL)) return CALVE_OK;
    return parse_value(out, arena, column, (calve_bytes){(const uint8_t *)found, strcspn(found, "/")}, err);
}

static const calve_field *identity_source(const calve_metadata *metadata, calve_bytes name) {
    for (size_t i = 0; i < metadata->spec->field_count; i++) {
        const calve_partition_field *field = &metadata->spec->fields[i];
        const calve_field *source = calve_schema_find(metadata->schema->type, field->source_id, NULL);
        if (source && field->transform.kind == CALVE_IDENTITY &&
            calve_bytes_equal(name, calve_bytes_of(source->name)))
            return source;
    }
    return NULL;
}

calve_status calve_hive_filter_parse(calve_hive_filter *out, calve_arena *arena, const char *text,
                                     const calve_metadata *metadata, calve_error *err) {
    char *rest = calve_arena_strdup(arena, text);
    *out = (calve_hive_filter){CALVE_ARENA_NEW(arena, struct calve_hive_term, strlen(text) + 1)};
    CALVE_TRY(calve_allocated(rest ? out->terms : NULL, err));
    for (char *value; (value = strsep(&rest, "/"));) {
        struct calve_hive_term *term = &out->terms[out->count++];
        calve_bytes name;
        CALVE_TRY(calve_path_unescape(&name, arena, calve_bytes_of(strsep(&value, "=")), false, err));
        if (!value)
            return calve_error_set(err, CALVE_USAGE, "a partition filter reads COL=VALUE/COL=VALUE, not '%s'",
                                   text);
        if (!(term->column = identity_source(metadata, name)))
            return calve_error_set(err, CALVE_INVALID,
                                   "the partition filter names %.*s, by which the table is not partitioned",
                                   CALVE_BYTES_ARG(name));
        calve_status st = parse_value(&term->value, arena, term->column, calve_bytes_of(value), err);
        CALVE_TRY(calve_error_wrap(err, st, "the partition filter's %s", term->column->name));
    }
    return CALVE_OK;
}

calve_status calve_hive_filter_test(bool *out, calve_arena *arena, const calve_hive_filter *filter,
                                    const char *path, calve_error *err) {
    *out = true;
    for (size_t i = 0; *out && i < filter->count; i++) {
        const struct calve_hive_term *term = &filter->terms[i];
        calve_value value;
        bool is_given;
        CALVE_TRY(calve_hive_value(&value, &is_given, arena, path, term->column, err));
        if (!is_given)
            return calve_error_set(err, CALVE_INVALID, "no folder gives its %s to the partition filter",
                                   term->column->name);
        *out = value.valid == term->value.valid &&
               (!value.valid || calve_value_compare(term->column->type, &value, &term->value) == 0);
    }
    return CALVE_OK;
}
