/* like.h: a constant LIKE pattern, as far as the pruner can use it. */
#ifndef CALVE_EXPR_LIKE_H
#define CALVE_EXPR_LIKE_H

#include "base/buf.h"

/* The `state` of a LIKE node whose pattern is a well-formed constant. */
typedef struct calve_like {
    calve_bytes pattern; /* with escapes resolved, and wildcards as bytes that UTF-8 never uses */
    calve_bytes prefix;  /* what comes before the first wildcard */
    bool prefix_only;    /* the rest matches anything */
} calve_like;

#endif
