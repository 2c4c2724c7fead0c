/* layout.h: a table's schemas, partition specs and sort orders, for the files of this folder. */
#ifndef CALVE_TABLE_LAYOUT_H
#define CALVE_TABLE_LAYOUT_H

#include "table/metadata.h"

enum { CALVE_FIRST_PARTITION_ID = 1000 };

/* Fills in all three from metadata->json, given the format version. */
CALVE_MUST_USE calve_status calve_layout_parse(calve_metadata *metadata, calve_error *err);
CALVE_MUST_USE calve_status calve_sort_fields_to_json(json_t **out, const calve_sort_field *fields,
                                                      size_t count, calve_error *err);

/* Whether the current schema, spec and order suit each other and the format version, so that other engines
 * will open the table. `base` is the version before, or NULL. */
CALVE_MUST_USE calve_status calve_layout_check(const calve_metadata *metadata, const calve_metadata *base,
                                               calve_error *err);
int32_t calve_layout_highest_id(const calve_type *type);

/* The name of a partition field that was given none. Java adds the bucket count or width only when the field
 * joins a table that exists. */
CALVE_MUST_USE calve_status calve_partition_default_name(const char **out, calve_arena *arena,
                                                         const calve_type *schema,
                                                         const calve_partition_field *field,
                                                         bool with_parameter, calve_error *err);

/* An unknown transform is the same as none. */
static inline bool calve_transform_same(calve_transform a, calve_transform b) {
    bool has_parameter = a.kind == CALVE_BUCKET || a.kind == CALVE_TRUNCATE;
    return a.kind == b.kind && a.kind != CALVE_UNKNOWN_TRANSFORM &&
           (!has_parameter || a.parameter == b.parameter);
}
static inline bool calve_partition_same_term(const calve_partition_field *a, const calve_partition_field *b) {
    return a->source_id == b->source_id && calve_transform_same(a->transform, b->transform);
}

#endif
