/* view.h: one version of a table's metadata, with the means to read the files below it. */
#ifndef CALVE_TABLE_VIEW_H
#define CALVE_TABLE_VIEW_H

#include "expr/prune.h"
#include "table/manifest.h"

/* Manifests that were read, for any number of versions and threads. What it hands out lasts until it is
 * freed. */
typedef struct calve_cache calve_cache;
CALVE_MUST_USE calve_status calve_cache_new(calve_cache **out, calve_error *err);
void calve_cache_free(calve_cache *cache);
size_t calve_cache_size(calve_cache *cache); /* bytes held */

/* It borrows all four, and is copied freely. */
typedef struct calve_view {
    const calve_env *env;
    calve_io *io;
    calve_cache *cache;
    const calve_metadata *metadata;
} calve_view;

/* A NULL snapshot is the empty table. */
CALVE_MUST_USE calve_status calve_view_manifests(calve_manifest_list *out, const calve_view *view,
                                                 const calve_snapshot *snapshot, calve_error *err);
CALVE_MUST_USE calve_status calve_view_entries(calve_entry_list *out, const calve_view *view,
                                               const calve_manifest *manifest, calve_error *err);
/* Appends the live entries of these manifests in order, reading them in parallel. */
CALVE_MUST_USE calve_status calve_view_live(calve_entries *out, const calve_view *view,
                                            const calve_manifest *const *manifests, size_t count,
                                            calve_error *err);
/* Appends all the live entries of a snapshot. Either list may be NULL. */
CALVE_MUST_USE calve_status calve_view_files(calve_entries *data, calve_entries *deletes,
                                             const calve_view *view, const calve_snapshot *snapshot,
                                             calve_error *err);

/* For a loop whose tasks each open a file: which later ones task `index` should announce to storage, so that
 * an object store has answered by their turn. */
calve_range calve_view_upcoming(const calve_view *view, size_t index, size_t count);
void calve_view_expect(const calve_view *view, const calve_entries *files, size_t index);

/* Makes the view, whose cache is still empty, see only these files in `snapshot`, and read no manifest for
 * it. It borrows the entries. */
CALVE_MUST_USE calve_status calve_view_narrow(const calve_view *view, const calve_snapshot *snapshot,
                                              calve_entry_list data, calve_entry_list deletes,
                                              calve_error *err);

/* Opens a data file, with the table's name mapping and its identity partition values in the types of
 * `schema`, or a Parquet or Avro delete file. A size that differs from the entry's is a warning, and a row
 * count an error. ORC and encrypted files are refused by name. `arena` must outlive the result. */
CALVE_MUST_USE calve_status calve_view_open(calve_datafile **out, calve_arena *arena, const calve_view *view,
                                            const calve_entry *entry, const calve_type *schema,
                                            calve_error *err);
/* Adds the positions of a deletion vector to `rows`. One beyond its size is CALVE_CORRUPT. */
CALVE_MUST_USE calve_status calve_view_read_vector(calve_bitset *rows, const calve_view *view,
                                                   const calve_entry *entry, calve_error *err);
/* The given fields and the structs around them, each in its newest type even if it was dropped, and then
 * optional. `ids` may name reserved columns too. */
CALVE_MUST_USE calve_status calve_view_key_schema(const calve_type **out, calve_arena *arena,
                                                  const calve_view *view, const int32_t *ids, size_t count,
                                                  calve_error *err);

/* calve_outcomes() for the rows of a manifest by its partition summaries, and for those of a file by its
 * partition and, unless `partition_only`, its metrics. */
unsigned calve_manifest_outcomes(const calve_expr *condition, const calve_metadata *metadata,
                                 const calve_manifest *manifest);
unsigned calve_entry_outcomes(const calve_expr *condition, const calve_metadata *metadata,
                              const calve_entry *entry, bool partition_only);
/* What is known of one column of a file, by its partition and its metrics. */
calve_facts calve_entry_facts(const calve_metadata *metadata, const calve_entry *entry, int32_t field_id,
                              const calve_type *type);

#endif
