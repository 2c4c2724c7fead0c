/* changelog.h: the rows that a run of commits inserted, deleted and updated. */
#ifndef CALVE_OPS_CHANGES_CHANGELOG_H
#define CALVE_OPS_CHANGES_CHANGELOG_H

#include "column/rows.h"
#include "table/view.h"

typedef struct calve_changelog_request {
    const calve_snapshot *const *commits; /* oldest first, each with its parent retained or with none */
    size_t commit_count;
    const calve_type *schema;
    const calve_type *key; /* the columns that pair updates, or NULL */
    bool pairs_by_row_id;  /* before `key`, where rows have ids */
} calve_changelog_request;

/* The columns of `schema`, then _change_type, _change_ordinal and _commit_snapshot_id. The stream compares
 * one commit at a time. It borrows what `view` and `request` point to. */
CALVE_MUST_USE calve_status calve_changelog_open(calve_rows **out, const calve_view *view,
                                                 const calve_changelog_request *request, calve_error *err);

#endif
