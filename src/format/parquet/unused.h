/* unused.h: dictionary entries that no row uses. A file stores them, and no reader of its rows sees them. */
#ifndef CALVE_FORMAT_PARQUET_UNUSED_H
#define CALVE_FORMAT_PARQUET_UNUSED_H

#include "format/datafile.h"

/* Sets a byte of `sought`, which arrives zeroed, for each of a field's entries that matters. */
typedef calve_status (*calve_pq_seek_fn)(uint8_t *sought, void *context, int32_t field_id,
                                         const calve_column *entries, calve_error *err);

/* Whether some row group has such an entry, in a field of `schema` at any depth, that none of its rows uses.
 * Indices are read only where an entry is sought, and nothing where the writer is known to store none. */
CALVE_MUST_USE calve_status calve_pq_find_unused(bool *found, const calve_datafile *datafile,
                                                 const calve_type *schema, calve_pq_seek_fn seek,
                                                 void *context, calve_error *err);

#endif
