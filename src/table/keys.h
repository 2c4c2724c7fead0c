/* keys.h: the key columns of an equality delete, in one order whatever its file says. */
#ifndef CALVE_TABLE_KEYS_H
#define CALVE_TABLE_KEYS_H

#include "table/entry_reader.h"

enum { CALVE_MAX_KEYS = 256 };

typedef struct calve_keys {
    const int32_t *ids; /* ascending */
    const calve_type *const *types;
    size_t count;
    const calve_type *schema; /* what to read in order to get them */
} calve_keys;

CALVE_MUST_USE calve_status calve_keys_init(calve_keys *out, calve_arena *arena, const calve_view *view,
                                            const int32_t *ids, size_t count, calve_error *err);
/* Points `columns` at the keys inside a batch of `keys->schema`. */
void calve_keys_columns(const calve_column **columns, const calve_keys *keys, const calve_column *batch);

/* Visits the rows of a delete file. A column of `projection` that it lacks is CALVE_CORRUPT, not NULL. */
CALVE_MUST_USE calve_status calve_read_deletes(const calve_view *view, const calve_entry *entry,
                                               const calve_type *projection, calve_visit_fn visit,
                                               void *context, calve_error *err);
/* A data file's rows, from the file itself if the manifest does not know. */
CALVE_MUST_USE calve_status calve_row_count(uint64_t *out, const calve_view *view, const calve_entry *entry,
                                            calve_error *err);

#endif
