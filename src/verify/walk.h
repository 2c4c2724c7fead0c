/* walk.h: going through a table's history one commit at a time, in bounded memory. */
#ifndef CALVE_VERIFY_WALK_H
#define CALVE_VERIFY_WALK_H

#include "table/view.h"

/* A snapshot and its retained ancestors, oldest first. */
typedef struct calve_line {
    const calve_snapshot **items;
    size_t count;
} calve_line;

/* `head` may be NULL. */
CALVE_MUST_USE calve_status calve_line_of(calve_line *out, calve_arena *arena, const calve_metadata *metadata,
                                          const calve_snapshot *head, calve_error *err);
/* By its id, or by a branch or tag. NULL `text` gives NULL. */
CALVE_MUST_USE calve_status calve_find_snapshot(const calve_snapshot **out, const calve_metadata *metadata,
                                                const char *text, calve_error *err);
/* The schema that a snapshot was written under, or the current one if that is not recorded. */
const calve_schema_version *calve_schema_at(const calve_metadata *metadata, const calve_snapshot *snapshot);

/* A view with a manifest cache of its own, which neighbouring commits share. */
typedef struct calve_walk {
    calve_view view;
    size_t baseline; /* what the first commit after emptying the cache left in it */
} calve_walk;

CALVE_MUST_USE calve_status calve_walk_begin(calve_walk *walk, const calve_view *view, calve_error *err);
/* Call it before each commit. It reports progress and may empty the cache, which ends every entry from it. */
CALVE_MUST_USE calve_status calve_walk_step(calve_walk *walk, const char *step, size_t done, size_t total,
                                            calve_error *err);
void calve_walk_free(calve_walk *walk);

#endif
