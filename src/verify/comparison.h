/* comparison.h: the physical rows by which two snapshots differ, whatever their labels and summaries say.
 *
 * It goes in steps, so that a caller reads only what its question needs. No step opens a data file other than
 * to test its keys against equality deletes. */
#ifndef CALVE_VERIFY_COMPARISON_H
#define CALVE_VERIFY_COMPARISON_H

#include "table/diff.h"
#include "verify/row_set.h"

typedef struct calve_comparison {
    calve_view view;
    const calve_snapshot *before, *after; /* the former may be NULL */
    calve_diff diff;
    /* A delete file whose sequence number or partition changed counts as removed and added. */
    calve_entries removed_data, added_data, removed_deletes, added_deletes;
    calve_entries relisted_before, relisted_after; /* the data files to which that happened */

    /* From calve_compare_replaced(). */
    calve_row_set out, ghosts;   /* the live and the dead rows of the removed files */
    calve_row_set in, stillborn; /* the same of the added files */
    /* From calve_compare_kept(). */
    calve_row_set masked, unmasked; /* live only before, and only after */

    calve_entries deletes[2];
    bool has_deletes[2];
} calve_comparison;

/* Reads manifests only. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_comparison_begin(calve_comparison *c, const calve_view *view,
                                                   const calve_snapshot *before, const calve_snapshot *after,
                                                   calve_error *err);
void calve_comparison_free(calve_comparison *c);

/* All the live delete files of one of the two. */
CALVE_MUST_USE calve_status calve_comparison_deletes(const calve_entries **out, calve_comparison *c,
                                                     bool after, calve_error *err);

CALVE_MUST_USE calve_status calve_compare_replaced(calve_comparison *c, calve_error *err);
/* Without `with_masked` it finds only the unmasked rows, and a commit that drops no delete costs nothing. */
CALVE_MUST_USE calve_status calve_compare_kept(calve_comparison *c, bool with_masked, calve_error *err);

/* Appends those of `files` that have this content. */
CALVE_MUST_USE calve_status calve_entries_of(calve_entries *out, const calve_entries *files,
                                             calve_content content, calve_error *err);
/* Adds the paths that the position deletes among `deletes` name, each with the delete as its value. */
CALVE_MUST_USE calve_status calve_named_files(calve_map *paths, const calve_view *view,
                                              const calve_entries *deletes, calve_error *err);
/* Appends those of `deletes` that hide any of `rows`. */
CALVE_MUST_USE calve_status calve_find_hiders(calve_entries *out, const calve_row_set *rows,
                                              const calve_view *view, const calve_entries *deletes,
                                              calve_error *err);

/* Whether the rows of both snapshots have ids. */
static inline bool calve_comparison_has_lineage(const calve_comparison *c) {
    return c->before && c->before->first_row_id >= 0 && c->after->first_row_id >= 0;
}
/* Moves the rows that store a row id, and so claim to continue an older row, from `rows` to `carried`. */
CALVE_MUST_USE calve_status calve_take_carried(calve_row_set *carried, calve_row_set *rows,
                                               const calve_view *view, calve_error *err);
/* `_row_id` alone, as the columns to match on. */
extern const calve_type calve_row_id_column;

#endif
