/* cast.h: casting whole columns. */
#ifndef CALVE_EXPR_CAST_H
#define CALVE_EXPR_CAST_H

#include "expr/convert.h"

/* Initialises `out` with the values of `in` as `to`. */
CALVE_MUST_USE calve_status calve_expr_cast_column(calve_column *out, const calve_expr_builder *b,
                                                   const calve_column *in, const calve_type *to,
                                                   calve_cast_rule rule, calve_error *err);

/* What a cast node does at its top level. */
const calve_conversion *calve_cast_conversion(const calve_expr *cast);

#endif
