/* manifest.h: manifests and manifest lists, read with everything inherited already resolved. */
#ifndef CALVE_TABLE_MANIFEST_H
#define CALVE_TABLE_MANIFEST_H

#include "table/metadata.h"

typedef enum calve_content { CALVE_DATA, CALVE_POSITION_DELETES, CALVE_EQUALITY_DELETES } calve_content;
typedef enum calve_entry_status { CALVE_EXISTING, CALVE_ADDED, CALVE_DELETED } calve_entry_status;

/* A sequence number or first row id that is not there, or that a new file is to inherit. */
#define CALVE_UNASSIGNED INT64_C(-1)

/* A data or delete file, as a manifest lists it. */
typedef struct calve_entry {
    calve_entry_status status;
    calve_content content;
    calve_format_kind format;
    int32_t spec_id, sort_order_id; /* the latter may be -1 */
    const char *path;
    int64_t snapshot_id;
    int64_t sequence; /* the data sequence number, which alone decides the deletes that apply */
    int64_t file_sequence, first_row_id;
    int64_t record_count, file_size;

    const calve_type *partition_type; /* the spec's, with the manifest's own type where that is unknown */
    const calve_value *partition;     /* one for each field */
    calve_bytes partition_key;        /* equal exactly when spec and tuple are */

    const calve_metrics *metrics; /* by ascending id */
    const int64_t *split_offsets;
    const int32_t *equality_ids;
    uint32_t metrics_count, split_count, equality_id_count;

    const char *referenced_data_file;     /* or NULL */
    int64_t content_offset, content_size; /* of a deletion vector, else 0 */
    calve_bytes key_metadata;
} calve_entry;

typedef CALVE_VEC(const calve_entry *) calve_entries;

static inline bool calve_entry_is_vector(const calve_entry *entry) {
    return entry->format == CALVE_PUFFIN;
}
const calve_metrics *calve_entry_metrics(const calve_entry *entry, int32_t field_id); /* or NULL */
/* The one data file that a position delete names, by its reference or its equal bounds; else `data` is NULL.
 */
calve_bytes calve_entry_target(const calve_entry *entry);
/* Copies the tuple into `arena`, and sets the spec id and the three partition members. */
CALVE_MUST_USE calve_status calve_entry_set_partition(calve_entry *entry, calve_arena *arena,
                                                      const calve_spec *spec, const calve_value *tuple,
                                                      calve_error *err);

typedef struct calve_partition_summary {
    bool contains_null, may_contain_nan;
    calve_bytes lower, upper; /* `data` is NULL when every value is NULL or NaN */
} calve_partition_summary;

/* A manifest, as a manifest list has it. */
typedef struct calve_manifest {
    const char *path;
    int64_t length;
    int32_t spec_id;
    bool holds_deletes;
    int64_t sequence, min_sequence, added_snapshot_id, first_row_id;
    int64_t files[3], rows[3];                 /* by calve_entry_status; -1 when unknown */
    const calve_partition_summary *partitions; /* one for each field of the spec, or NULL */
    size_t partition_count;
    calve_bytes key_metadata;
} calve_manifest;

typedef struct calve_manifest_list {
    const calve_manifest *items;
    size_t count;
} calve_manifest_list;
typedef struct calve_entry_list {
    const calve_entry *items;
    size_t count;
} calve_entry_list;

CALVE_MUST_USE calve_status calve_manifest_list_read(calve_manifest_list *out, calve_arena *arena,
                                                     calve_io *io, const calve_metadata *metadata,
                                                     const calve_snapshot *snapshot, calve_error *err);
/* Every entry, the DELETED ones too. Nothing in the result points into `metadata` or `manifest`. */
CALVE_MUST_USE calve_status calve_manifest_read(calve_entry_list *out, calve_arena *arena, calve_io *io,
                                                const calve_metadata *metadata,
                                                const calve_manifest *manifest, calve_error *err);

/* Writes entries of one spec, all data or all deletes, each with its own status and numbers; CALVE_UNASSIGNED
 * is written as null. In `*out` the sequence number and first row id are unassigned, and so is min_sequence
 * unless a live entry has its own. */
CALVE_MUST_USE calve_status calve_manifest_write(calve_manifest *out, calve_arena *arena, calve_io *io,
                                                 const char *path, const calve_metadata *metadata,
                                                 int64_t snapshot_id, const calve_entry *const *entries,
                                                 size_t count, calve_error *err);
/* Writes snapshot->manifest_list. What is unassigned gets the snapshot's sequence number and, in v3, row ids
 * from its first_row_id; `*added_rows` is how many ids that took. */
CALVE_MUST_USE calve_status calve_manifest_list_write(int64_t *added_rows, calve_io *io,
                                                      const calve_metadata *metadata,
                                                      const calve_snapshot *snapshot,
                                                      const calve_manifest *manifests, size_t count,
                                                      calve_error *err);

#endif
