/* domain.h: the values that an operand may take, as every fact about it allows. */
#ifndef CALVE_EXPR_DOMAIN_H
#define CALVE_EXPR_DOMAIN_H

#include "expr/prune.h"

/* "Ordinary" is neither NULL nor NaN. */
typedef struct calve_domain {
    const calve_type *type;
    bool may_null, may_nan, may_ordinary;
    calve_value lower, upper; /* inclusive; NULL if there is none */
    bool upper_is_prefix;     /* values that begin with `upper` are within it too */
} calve_domain;

calve_domain calve_domain_of_range(const calve_type *type, const calve_range_facts *range);
/* What the column's own range and its partitions allow together. */
calve_domain calve_domain_of_facts(const calve_type *type, const calve_facts *facts);
/* Negative, zero or positive as the top of the domain is below, at or above an ordinary value. */
int calve_domain_top(const calve_domain *domain, const calve_value *value);
int calve_domain_bottom(const calve_domain *domain, const calve_value *value);
/* False only if buckets or a bloom filter show that the column lacks this ordinary value. */
bool calve_facts_admit(const calve_facts *facts, const calve_type *type, const calve_value *value);

#endif
