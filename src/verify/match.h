/* match.h: pairs the rows of two sets, one for one, by the values of some columns.
 *
 * Values are equal as in compare.h. Among equal rows, those that come first in their set are paired first, so
 * the result does not depend on threads or on the memory limit. */
#ifndef CALVE_VERIFY_MATCH_H
#define CALVE_VERIFY_MATCH_H

#include "verify/row_set.h"

/* Takes the pairs out of both sets, which leaves their differences as multisets. It goes by 64-bit hashes, so
 * the rows that remain certainly have no partner. */
CALVE_MUST_USE calve_status calve_cancel_rows(calve_row_set *left, calve_row_set *right,
                                              const calve_view *view, const calve_type *columns,
                                              calve_error *err);

/* The same, but the pairs are confirmed on their values, and added to the first two sets. Either of those may
 * be NULL. */
CALVE_MUST_USE calve_status calve_pair_rows(calve_row_set *left_paired, calve_row_set *right_paired,
                                            calve_row_set *left, calve_row_set *right, const calve_view *view,
                                            const calve_type *columns, calve_error *err);

#endif
