/* comparison.h: a comparison is the set of orders for which it holds, to the evaluator and the pruner alike.
 */
#ifndef CALVE_EXPR_COMPARISON_H
#define CALVE_EXPR_COMPARISON_H

#include "expr/expr.h"

enum { CALVE_BELOW = 1, CALVE_EQUAL = 2, CALVE_ABOVE = 4, CALVE_ANY_ORDER = 7 };

static inline unsigned calve_orders_of(calve_op op) {
    switch (op) {
    case CALVE_OP_NE: return CALVE_BELOW | CALVE_ABOVE;
    case CALVE_OP_LT: return CALVE_BELOW;
    case CALVE_OP_LE: return CALVE_BELOW | CALVE_EQUAL;
    case CALVE_OP_GT: return CALVE_ABOVE;
    case CALVE_OP_GE: return CALVE_ABOVE | CALVE_EQUAL;
    default: return CALVE_EQUAL;
    }
}

#endif
