/* manifest_schema.h: the records of manifests and manifest lists, as the readers and writers of both see
 * them.
 *
 * Each enum numbers a record's fields. Readers and writers fill an array of values by those numbers. */
#ifndef CALVE_TABLE_MANIFEST_SCHEMA_H
#define CALVE_TABLE_MANIFEST_SCHEMA_H

#include "format/avro/decode.h"
#include "format/avro/encode.h"
#include "table/manifest.h"

enum { ENTRY_STATUS, ENTRY_SNAPSHOT_ID, ENTRY_SEQUENCE, ENTRY_FILE_SEQUENCE, ENTRY_FILE, ENTRY_FIELDS };

enum {
    FILE_CONTENT,
    FILE_PATH,
    FILE_FORMAT,
    FILE_PARTITION,
    FILE_RECORD_COUNT,
    FILE_SIZE,
    FILE_BLOCK_SIZE,
    FILE_COLUMN_SIZES,
    FILE_VALUE_COUNTS,
    FILE_NULL_COUNTS,
    FILE_NAN_COUNTS,
    FILE_LOWER_BOUNDS,
    FILE_UPPER_BOUNDS,
    FILE_KEY_METADATA,
    FILE_SPLIT_OFFSETS,
    FILE_EQUALITY_IDS,
    FILE_SORT_ORDER_ID,
    FILE_FIRST_ROW_ID,
    FILE_REFERENCED,
    FILE_CONTENT_OFFSET,
    FILE_CONTENT_SIZE,
    FILE_FIELDS
};

enum {
    LIST_PATH,
    LIST_LENGTH,
    LIST_SPEC_ID,
    LIST_CONTENT,
    LIST_SEQUENCE,
    LIST_MIN_SEQUENCE,
    LIST_SNAPSHOT_ID,
    LIST_ADDED_FILES,
    LIST_EXISTING_FILES,
    LIST_DELETED_FILES,
    LIST_ADDED_ROWS,
    LIST_EXISTING_ROWS,
    LIST_DELETED_ROWS,
    LIST_PARTITIONS,
    LIST_KEY_METADATA,
    LIST_FIRST_ROW_ID,
    LIST_FIELDS
};

enum { SUMMARY_NULL, SUMMARY_NAN, SUMMARY_LOWER, SUMMARY_UPPER, SUMMARY_FIELDS };

/* One record in one format version. */
typedef struct calve_record_layout {
    calve_type type;
    calve_field fields[FILE_FIELDS];
    uint8_t numbers[FILE_FIELDS]; /* of each field, in the enums above */
} calve_record_layout;

/* For reading: every field, at its own number, and required only if every version requires it. */
enum { CALVE_ANY_VERSION = 0 };

/* The results point into themselves and at the other arguments, so none may move. */
void calve_entry_layout(calve_record_layout *entry, calve_record_layout *file, const calve_type *partition,
                        int version);
void calve_list_layout(calve_record_layout *list, int version);

extern const char *const calve_format_names[4]; /* by calve_format_kind */

/* Reads a whole file with one request. The result lives in `arena`. */
CALVE_MUST_USE calve_status calve_manifest_file_load(calve_avro_file *out, calve_arena *arena, calve_io *io,
                                                     const calve_metadata *metadata, const char *path,
                                                     calve_error *err);
/* Starts a file under the table's manifest codec. The caller frees both outputs, even after a failure. */
CALVE_MUST_USE calve_status calve_manifest_file_create(calve_avro_encoder *e, calve_sink **sink, calve_io *io,
                                                       const char *path, const calve_metadata *metadata,
                                                       const calve_type *schema, const char *name,
                                                       const calve_props *header, calve_error *err);

/* Writes a nested field that is present. */
typedef calve_status (*calve_put_nested_fn)(void *context, calve_avro_encoder *e, size_t number,
                                            calve_error *err);
/* Writes the fields of `type`. Field i has the value at numbers[i], or at i where `numbers` is NULL. */
CALVE_MUST_USE calve_status calve_put_fields(calve_avro_encoder *e, const calve_type *type,
                                             const uint8_t *numbers, const calve_value *values,
                                             calve_put_nested_fn nested, void *context, calve_error *err);

static inline int64_t calve_integer_or(const calve_value *value, int64_t fallback) {
    return value->valid ? value->integer : fallback;
}
/* NULL for -1, which is how entries and manifests say that a number is unknown or unassigned. */
static inline calve_value calve_value_if_known(int64_t number) {
    return (calve_value){.valid = number != -1, .integer = number};
}
static inline calve_value calve_value_if_present(calve_bytes bytes) {
    return (calve_value){.valid = bytes.data != NULL, .bytes = bytes};
}
/* Copies bytes that may be absent, and then `data` is NULL. */
CALVE_MUST_USE calve_status calve_keep_bytes(calve_bytes *out, calve_arena *arena, const calve_value *value,
                                             calve_error *err);
/* The same for a path, which may not be empty or hold a NUL. */
CALVE_MUST_USE calve_status calve_keep_path(const char **out, calve_arena *arena, const calve_value *value,
                                            calve_error *err);

/* Replaces `out` with a calve_entry's partition_key. */
CALVE_MUST_USE calve_status calve_partition_key(calve_buf *out, int32_t spec_id, const calve_type *type,
                                                const calve_value *tuple, calve_error *err);

#endif
