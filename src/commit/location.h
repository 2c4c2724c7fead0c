/* location.h: where a table's new files go, and the manifest entry that describes one. */
#ifndef CALVE_COMMIT_LOCATION_H
#define CALVE_COMMIT_LOCATION_H

#include "commit/txn.h"
#include "format/writer.h"

static inline void calve_entry_copy_partition(calve_entry *entry, const calve_entry *from) {
    entry->spec_id = from->spec_id;
    entry->partition_type = from->partition_type;
    entry->partition = from->partition;
    entry->partition_key = from->partition_key;
}

/* A data or delete file being written. */
typedef struct calve_new_file {
    calve_arena arena;
    calve_entry *entry; /* with its content, format, path and partition, and every number unassigned */
    calve_sink *sink;
} calve_new_file;

/* Follows write.data.path and write.object-storage.*. It borrows the partition of
 * `partition`. It is safe to discard after a failure. */
CALVE_MUST_USE calve_status calve_new_file_open(calve_new_file *file, calve_txn *txn, calve_content content,
                                                calve_format_kind format, const calve_entry *partition,
                                                calve_error *err);
/* Completes the entry and adds it to the change, leaving `file` empty. */
CALVE_MUST_USE calve_status calve_new_file_add(calve_new_file *file, calve_change *change,
                                               const calve_written *written, calve_error *err);
void calve_new_file_discard(calve_new_file *file);

/* Appends "name=value/" for each field of the entry's partition, escaped, and cut to `longest` bytes. */
CALVE_MUST_USE calve_status calve_partition_path(calve_buf *path, const calve_spec *spec,
                                                 const calve_entry *entry, size_t longest, calve_error *err);

/* The table's write options, with row groups that fit the memory limit. */
CALVE_MUST_USE calve_status calve_table_write_options(calve_write_options *out, calve_arena *arena,
                                                      const calve_metadata *metadata, calve_content content,
                                                      calve_error *err);

/* Each appends the folder under which new files of its kind go, with a final slash. */
CALVE_MUST_USE calve_status calve_data_folder(calve_buf *path, const calve_metadata *metadata,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_metadata_folder(calve_buf *path, const calve_metadata *metadata,
                                                  calve_error *err);

/* A fresh path for a manifest or a manifest list. Follows write.metadata.path. */
CALVE_MUST_USE calve_status calve_new_manifest_path(const char **out, calve_arena *arena,
                                                    const calve_view *view, const char *prefix,
                                                    const char *suffix, calve_error *err);

#endif
