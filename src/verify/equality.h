/* equality.h: the verifier's own way to apply equality deletes, at a cost of rows plus keys under any memory
 * limit. */
#ifndef CALVE_VERIFY_EQUALITY_H
#define CALVE_VERIFY_EQUALITY_H

#include "table/keys.h"

/* A data file whose live rows are in question. */
typedef struct calve_subject {
    const calve_entry *entry, *vector;
    calve_bitset dead;
} calve_subject;
typedef CALVE_VEC(calve_subject *) calve_subjects;

/* Adds to `dead` each row whose key is in a newer one of `deletes`, which come oldest first. */
CALVE_MUST_USE calve_status calve_strike_keys(const calve_subjects *files, const calve_view *view,
                                              const calve_keys *keys, const calve_entry *const *deletes,
                                              size_t count, calve_error *err);

#endif
