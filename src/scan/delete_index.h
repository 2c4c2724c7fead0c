/* delete_index.h: which delete files apply to a data file, by the spec's "Scan Planning".
 *
 * Nothing here takes a statement's filter. A delete file is left out only for what it and the data file are,
 * so the answer is as right for a rewrite, which copies the rows that do not match, as for a read. */
#ifndef CALVE_SCAN_DELETE_INDEX_H
#define CALVE_SCAN_DELETE_INDEX_H

#include "table/keys.h"

typedef struct calve_delete_index {
    const calve_view *view;
    calve_arena arena;
    calve_map by_target, by_partition; /* to chains of deletes */
    struct calve_indexed_delete *global;
    calve_map keys; /* by a file's list of ids */
} calve_delete_index;

/* Safe to free after a failure. `view` is borrowed. */
CALVE_MUST_USE calve_status calve_delete_index_build(calve_delete_index *index, const calve_view *view,
                                                     const calve_entries *deletes, calve_error *err);
void calve_delete_index_free(calve_delete_index *index);

/* Replaces the contents of `out`. A deletion vector hides the position delete files that it took in. */
CALVE_MUST_USE calve_status calve_deletes_for(calve_entries *out, const calve_delete_index *index,
                                              const calve_entry *data, calve_error *err);

/* Of an equality delete in the index. */
const calve_keys *calve_delete_keys(const calve_delete_index *index, const calve_entry *entry);
bool calve_delete_is_global(const calve_metadata *metadata, const calve_entry *entry);

#endif
