/* prune.h: what a condition can come to on a set of rows, from facts about its columns.
 *
 * One function serves manifests, partitions, files, row groups and pages. It returns every outcome that it
 * cannot rule out, so "no row matches" is the absence of TRUE and "all rows match" is TRUE alone. Tracking
 * NULL as its own outcome is what makes NOT safe. */
#ifndef CALVE_EXPR_PRUNE_H
#define CALVE_EXPR_PRUNE_H

#include "expr/expr.h"
#include "expr/transform.h"

enum { CALVE_MAY_TRUE = 1, CALVE_MAY_FALSE = 2, CALVE_MAY_NULL = 4, CALVE_MAY_ANYTHING = 7 };

/* What is known of some values. Zeroed, nothing is. */
typedef struct calve_range_facts {
    bool no_nulls, no_nans;
    bool no_ordinary; /* every value is NULL or NaN */
    calve_value lower,
        upper; /* enclose the ordinary values without having to be among them; NULL if unknown */
} calve_range_facts;

enum { CALVE_MAX_TRANSFORM_FACTS = 4 };

typedef struct calve_facts {
    calve_range_facts range;
    /* Facts about transforms of the column, from partitions. An identity partition goes here too. */
    size_t transform_count;
    struct {
        calve_transform transform;
        calve_range_facts range;
    } transforms[CALVE_MAX_TRANSFORM_FACTS];
    /* Optional, from a bloom filter: false only if the value is certainly absent. */
    bool (*may_contain)(void *filter, const calve_type *type, const calve_value *value);
    void *filter;
} calve_facts;

/* Fills in `*facts`, which arrives zeroed, with values of `type`. They must last until calve_outcomes()
 * returns. */
typedef void (*calve_facts_fn)(calve_facts *facts, void *context, int32_t field_id, const calve_type *type);

/* A NULL condition is TRUE. */
unsigned calve_outcomes(const calve_expr *condition, calve_facts_fn facts_of, void *context);

calve_range_facts calve_facts_of_value(const calve_type *type, const calve_value *value);
/* `metrics` may be NULL. Bounds that cannot be trusted are left out: NaN, UUIDs, the wrong length. */
calve_range_facts calve_facts_of_metrics(const calve_type *type, const calve_metrics *metrics);
/* Whether the two could hold an identical value, NULL and NaN included. */
bool calve_facts_overlap(const calve_type *type, const calve_range_facts *a, const calve_range_facts *b);

#endif
