/* metadata.h: one version of a table's metadata file. It never changes, so threads share it. */
#ifndef CALVE_TABLE_METADATA_H
#define CALVE_TABLE_METADATA_H

#include "base/map.h"
#include "base/props.h"
#include "column/schema.h"
#include "expr/transform.h"
#include "format/datafile.h"

#define CALVE_NO_SNAPSHOT INT64_C(-1)

typedef struct calve_schema_version {
    int32_t id;
    const calve_type *type;
    const int32_t *identifier_ids;
    size_t identifier_count;
} calve_schema_version;

typedef struct calve_partition_field {
    int32_t source_id, id;
    const char *name, *transform_text;
    calve_transform transform;
} calve_partition_field;

typedef struct calve_spec {
    int32_t id;
    const calve_partition_field *fields;
    size_t field_count;
    /* The tuple's struct, from the newest type of each source. A field's kind is CALVE_UNKNOWN where its
     * transform is unknown or no schema has its source. */
    const calve_type *type;
    bool unpartitioned; /* it has no field but void ones */
} calve_spec;

typedef struct calve_sort_field {
    int32_t source_id;
    calve_transform transform;
    bool descending, nulls_last;
} calve_sort_field;

typedef struct calve_sort_order {
    int32_t id;
    const calve_sort_field *fields;
    size_t field_count;
} calve_sort_order;

typedef struct calve_snapshot {
    int64_t id, parent_id; /* the latter may be CALVE_NO_SNAPSHOT, or expired */
    int64_t sequence, timestamp_ms;
    int32_t schema_id;                /* or -1 */
    int64_t first_row_id, added_rows; /* or -1 */
    const char *operation;            /* "overwrite" when not recorded */
    calve_props summary;              /* without the operation */
    const char *manifest_list;        /* or NULL, when a v1 snapshot names its manifests itself */
    const char *const *manifests;
    size_t manifest_count;
} calve_snapshot;

typedef struct calve_ref {
    const char *name;
    int64_t snapshot_id;
    bool is_tag;
    int64_t max_ref_age_ms, max_snapshot_age_ms, min_snapshots_to_keep; /* 0 when not set */
} calve_ref;

typedef struct calve_log_entry {
    int64_t timestamp_ms;
    int64_t snapshot_id; /* in the snapshot log */
    const char *path;    /* in the metadata log and among the statistics files */
} calve_log_entry;

typedef struct calve_metadata {
    calve_arena arena;
    json_t *json; /* the whole document, with the fields that Calve does not know */
    struct calve_json_account *json_account;
    const char *path; /* where it was read from, or NULL while it is only staged */
    int format_version;
    const char *uuid;     /* NULL in some v1 tables */
    const char *location; /* without a trailing slash */
    int64_t last_sequence, last_updated_ms, next_row_id;
    int32_t last_column_id, last_partition_id;
    calve_props properties;
    const calve_mapping *mapping; /* or NULL */
    const char *mapping_problem;  /* why the name mapping cannot be read, or NULL */

    const calve_schema_version *schemas, *schema;
    const calve_spec *specs, *spec;
    const calve_sort_order *sort_orders, *sort_order;
    const calve_snapshot *snapshots, *current; /* the latter is NULL in a table with no snapshot */
    const calve_ref *refs;                     /* with "main" whenever there is a current snapshot */
    const calve_log_entry *snapshot_log, *metadata_log;
    const calve_log_entry *statistics; /* partition statistics too */
    size_t schema_count, spec_count, sort_order_count, snapshot_count, ref_count;
    size_t snapshot_log_count, metadata_log_count, statistics_count;
    calve_map snapshots_by_id;
    /* Those of its manifests, as they are read. This alone changes, under its own lock. */
    struct calve_avro_known *avro_schemas;
} calve_metadata;

/* Versions 1 to 3, gzipped or not. Later versions and encrypted tables are refused by name. */
CALVE_MUST_USE calve_status calve_metadata_load(calve_metadata **out, calve_io *io, const char *path,
                                                calve_error *err);
/* Takes its own reference to `json`, which must not change afterwards. `path` may be NULL. */
CALVE_MUST_USE calve_status calve_metadata_parse(calve_metadata **out, json_t *json, const char *path,
                                                 calve_error *err);
/* The same for a document that `updates` made of `base`'s. The nodes that they share are counted once. */
CALVE_MUST_USE calve_status calve_metadata_parse_successor(calve_metadata **out, json_t *json,
                                                           const calve_metadata *base, const json_t *updates,
                                                           calve_error *err);
void calve_metadata_free(calve_metadata *metadata);

/* Each gives NULL when absent. */
const calve_snapshot *calve_metadata_snapshot(const calve_metadata *metadata, int64_t id);
const calve_snapshot *calve_metadata_snapshot_at(const calve_metadata *metadata, int64_t timestamp_ms);
const calve_ref *calve_metadata_ref(const calve_metadata *metadata, const char *name);
const calve_snapshot *calve_metadata_head(const calve_metadata *metadata, const char *ref);
const calve_schema_version *calve_metadata_schema(const calve_metadata *metadata, int32_t id);
const calve_spec *calve_metadata_spec(const calve_metadata *metadata, int32_t id);
const calve_sort_order *calve_metadata_sort_order(const calve_metadata *metadata, int32_t id);
/* The current schema if it has the field, else the newest that does. */
const calve_type *calve_metadata_schema_with(const calve_metadata *metadata, int32_t field_id);
/* A snapshot is its own ancestor, and CALVE_NO_SNAPSHOT is everyone's. */
bool calve_metadata_is_ancestor(const calve_metadata *metadata, int64_t ancestor_id,
                                const calve_snapshot *of);

/* As the metadata file and a manifest's header spell them. */
CALVE_MUST_USE calve_status calve_schema_version_to_json(json_t **out, const calve_schema_version *schema,
                                                         calve_error *err);
CALVE_MUST_USE calve_status calve_spec_fields_to_json(json_t **out, const calve_spec *spec, calve_error *err);

#endif
