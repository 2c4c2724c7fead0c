/* lisp.h: expressions in prefix notation, so that the expression layer is tested without the SQL parser.
 *
 *     (and (> id 5) (in name 'a' null))    (cast '1.5' decimal:3,1)    (upper (. point label))
 *
 * Numbers are ints, longs (1L), decimals (1.0) or doubles (1e0). The casts are cast, try, assign and exact,
 * and take a type or the name of a column that has it. */
#ifndef CALVE_TEST_LISP_H
#define CALVE_TEST_LISP_H

#include "expr/expr.h"

/* Reports through test_error. */
CALVE_MUST_USE calve_status lisp_build(const calve_expr **out, const calve_expr_builder *b,
                                       const calve_type *schema, const char *text);
const calve_type *lisp_type(calve_arena *arena, const char *name);

#endif
