/* diff.h: the files by which two snapshots differ. It goes by their live entries, never by labels. */
#ifndef CALVE_TABLE_DIFF_H
#define CALVE_TABLE_DIFF_H

#include "table/view.h"

typedef struct calve_diff {
    calve_entries added, removed; /* data and delete files */
    /* Files in both that were listed anew, side by side as each snapshot has them. */
    calve_entries kept_before, kept_after;
} calve_diff;

/* Reads only the manifests that the two do not share. Either snapshot may be NULL. */
CALVE_MUST_USE calve_status calve_diff_snapshots(calve_diff *out, const calve_view *view,
                                                 const calve_snapshot *before, const calve_snapshot *after,
                                                 calve_error *err);
void calve_diff_free(calve_diff *diff);

/* A map whose keys are entries: a path, and for a deletion vector its place in the file too. */
CALVE_MUST_USE calve_status calve_entry_map_put(calve_map *map, const calve_entry *entry, const void *value,
                                                calve_error *err);
void *calve_entry_map_get(const calve_map *map, const calve_entry *entry);

/* The same by sequence number and partition too. A writer that repeats a commit lists a delete file twice,
 * and one listing may be spent while the other still applies. */
CALVE_MUST_USE calve_status calve_listing_map_put(calve_map *map, const calve_entry *entry, const void *value,
                                                  calve_error *err);
void *calve_listing_map_get(const calve_map *map, const calve_entry *entry);

#endif
