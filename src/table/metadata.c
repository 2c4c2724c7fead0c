/* metadata.c: finding things in one version of a table's metadata. */
#include "table/metadata.h"

const calve_snapshot *calve_metadata_snapshot(const calve_metadata *metadata, int64_t id) {
    return calve_map_get(&metadata->snapshots_by_id, CALVE_KEY(id));
}

/* The spec's "Point in Time Reads" go by the log, since a rollback makes an old snapshot current again. */
const calve_snapshot *calve_metadata_snapshot_at(const calve_metadata *metadata, int64_t timestamp_ms) {
    for (size_t i = metadata->snapshot_log_count; i--;)
        if (metadata->snapshot_log[i].timestamp_ms <= timestamp_ms)
            return calve_metadata_snapshot(metadata, metadata->snapshot_log[i].snapshot_id);
    return NULL;
}

const calve_ref *calve_metadata_ref(const calve_metadata *metadata, const char *name) {
    for (size_t i = 0; i < metadata->ref_count; i++)
        if (strcmp(metadata->refs[i].name, name) == 0) return &metadata->refs[i];
    return NULL;
}

const calve_snapshot *calve_metadata_head(const calve_metadata *metadata, const char *ref) {
    const calve_ref *found = calve_metadata_ref(metadata, ref);
    return found ? calve_metadata_snapshot(metadata, found->snapshot_id) : NULL;
}

const calve_schema_version *calve_metadata_schema(const calve_metadata *metadata, int32_t id) {
    for (size_t i = 0; i < metadata->schema_count; i++)
        if (metadata->schemas[i].id == id) return &metadata->schemas[i];
    return NULL;
}

const calve_spec *calve_metadata_spec(const calve_metadata *metadata, int32_t id) {
    for (size_t i = 0; i < metadata->spec_count; i++)
        if (metadata->specs[i].id == id) return &metadata->specs[i];
    return NULL;
}

const calve_sort_order *calve_metadata_sort_order(const calve_metadata *metadata, int32_t id) {
    for (size_t i = 0; i < metadata->sort_order_count; i++)
        if (metadata->sort_orders[i].id == id) return &metadata->sort_orders[i];
    return NULL;
}

const calve_type *calve_metadata_schema_with(const calve_metadata *metadata, int32_t field_id) {
    if (calve_schema_find(metadata->schema->type, field_id, NULL)) return metadata->schema->type;
    const calve_schema_version *newest = NULL;
    for (size_t i = metadata->schema_count; i--;) {
        const calve_schema_version *schema = &metadata->schemas[i];
        if ((!newest || schema->id > newest->id) && calve_schema_find(schema->type, field_id, NULL))
            newest = schema;
    }
    return newest ? newest->type : NULL;
}

bool calve_metadata_is_ancestor(const calve_metadata *metadata, int64_t ancestor_id,
                                const calve_snapshot *of) {
    if (ancestor_id == CALVE_NO_SNAPSHOT) return true;
    for (; of; of = calve_metadata_snapshot(metadata, of->parent_id))
        if (of->id == ancestor_id || of->parent_id == ancestor_id) return true;
    return false;
}
