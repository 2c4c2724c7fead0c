/* reach.h: the verifier's own answer to which delete files may apply to a data file. */
#ifndef CALVE_VERIFY_REACH_H
#define CALVE_VERIFY_REACH_H

#include "table/manifest.h"

/* Whether the spec's "Scan Planning" lets a delete file apply to a data file, by what names, partitions and
 * sequence numbers alone say. */
bool calve_delete_reaches(const calve_metadata *metadata, const calve_entry *delete, const calve_entry *data);
bool calve_reaches_every_partition(const calve_metadata *metadata, const calve_entry *delete);

/* calve_delete_reaches() for many deletes at once. */
typedef struct calve_delete_scopes {
    const calve_metadata *metadata;
    calve_arena arena;
    calve_map by_target, by_partition;
    struct calve_scope_link *anywhere;
} calve_delete_scopes;

/* Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_delete_scopes_init(calve_delete_scopes *reach,
                                                     const calve_metadata *metadata,
                                                     const calve_entries *deletes, calve_error *err);
/* Replaces the contents of `out`. */
CALVE_MUST_USE calve_status calve_deletes_reaching(calve_entries *out, const calve_delete_scopes *reach,
                                                   const calve_entry *data, calve_error *err);
/* One of them, or NULL. */
const calve_entry *calve_any_delete_reaching(const calve_delete_scopes *reach, const calve_entry *data);
void calve_delete_scopes_free(calve_delete_scopes *reach);

#endif
