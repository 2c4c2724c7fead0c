/* assign.h: the new versions of rows, as the SET of an UPDATE or a clause of a MERGE makes them. */
#ifndef CALVE_EXPR_ASSIGN_H
#define CALVE_EXPR_ASSIGN_H

#include "expr/expr.h"

/* For one thread. */
typedef struct calve_assigner calve_assigner;

/* `values` has an expression or NULL for each top-level field of `schema`, or is NULL. `output` is any of
 * those fields and of the row lineage columns. All are borrowed. */
CALVE_MUST_USE calve_status calve_assigner_new(calve_assigner **out, const calve_type *output,
                                               const calve_type *schema, const calve_expr *const *values,
                                               calve_error *err);
void calve_assigner_free(calve_assigner *assigner);

/* Appends a row to `out` for each of `batch`. Where `changed` is 1, or everywhere for NULL, it has the new
 * values and no last-updated number. All else comes from the field of `batch` with the same id, or is NULL if
 * there is none. A NULL for a required field is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_assign(calve_column *out, calve_assigner *assigner,
                                         const calve_column *batch, const uint8_t *changed, calve_error *err);

#endif
