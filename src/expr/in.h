/* in.h: the keys of an IN, hashed for the evaluator and sorted for the pruner. */
#ifndef CALVE_EXPR_IN_H
#define CALVE_EXPR_IN_H

#include "column/keyset.h"
#include "expr/node.h"

/* One field of every key. Its zeros are all positive. */
typedef struct calve_in_field {
    calve_column keys;
    uint32_t *order; /* the rows of `keys` from lowest to highest, NULLs first */
    size_t nulls;
} calve_in_field;

/* The `state` of an IN node, whose first `field_count` arguments are the values to look for. */
typedef struct calve_in_keys {
    size_t field_count;
    calve_in_field *fields;
    calve_keyset *set;
    bool has_null;
    bool subquery; /* otherwise the node's other arguments are the list as it was written */
    bool withheld; /* another process has the keys, so statistics decide nothing */
    bool vacuous;  /* there was nothing to compare with, so even NULL is not in it */
} calve_in_keys;

#endif
