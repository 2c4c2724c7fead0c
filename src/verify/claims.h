/* claims.h: whether rows are what their file's manifest entry says: within its bounds and its partition.
 *
 * A wrong claim loses no row at once. It makes every engine that prunes by it skip rows later. */
#ifndef CALVE_VERIFY_CLAIMS_H
#define CALVE_VERIFY_CLAIMS_H

#include "table/view.h"

/* The counts so far, for one file. Start from zero. */
typedef struct calve_claims {
    CALVE_VEC(int64_t) counts; /* NULLs and NaNs in turn, for each of the entry's metrics */
    int64_t rows;
} calve_claims;

/* Checks the columns that `batch` has. A false claim is CALVE_VERIFY_FAILED, and shows the row. */
CALVE_MUST_USE calve_status calve_claims_check(calve_claims *claims, const calve_metadata *metadata,
                                               const calve_entry *entry, const calve_column *batch,
                                               calve_error *err);
/* Adds the counts of other rows of the same file. */
CALVE_MUST_USE calve_status calve_claims_merge(calve_claims *claims, const calve_claims *more,
                                               calve_error *err);
/* Checks the counts, after all the file's rows were given in batches of this type. */
CALVE_MUST_USE calve_status calve_claims_finish(const calve_claims *claims, const calve_entry *entry,
                                                const calve_type *type, calve_error *err);
void calve_claims_free(calve_claims *claims);

#endif
