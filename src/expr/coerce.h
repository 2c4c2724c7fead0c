/* coerce.h: the casts that Spark's ANSI mode adds on its own. */
#ifndef CALVE_EXPR_COERCE_H
#define CALVE_EXPR_COERCE_H

#include "expr/node.h"

/* Casts in place, unless the type is already right. */
CALVE_MUST_USE calve_status calve_coerce(const calve_expr **expr, const calve_expr_builder *b,
                                         const calve_type *to, calve_error *err);
/* Casts args[0], args[stride]... below `count` to their common type. */
CALVE_MUST_USE calve_status calve_coerce_alike(const calve_type **type, const calve_expr_builder *b,
                                               const calve_expr **args, size_t count, size_t stride,
                                               calve_error *err);
/* The type in which the two compare. CALVE_INVALID where they do not, as maps do not. */
CALVE_MUST_USE calve_status calve_comparison_type(const calve_type **out, calve_arena *arena,
                                                  const calve_type *a, const calve_type *b, calve_error *err);

typedef enum calve_fit {
    CALVE_FITS,          /* comparing in the other side's own type gives the same answers */
    CALVE_NEVER_EQUAL,   /* no value of that type equals it */
    CALVE_NEEDS_WIDENING /* only a comparison in the common type can tell */
} calve_fit;

/* Tries to restate a value of type `from` in the type that it is compared with. It changes `*value` only
 * if it fits, and the result may borrow from `text`. */
CALVE_MUST_USE calve_status calve_fit_value(calve_fit *fit, calve_value *value, const calve_expr_builder *b,
                                            const calve_type *from, const calve_type *to, calve_buf *text,
                                            calve_error *err);

#endif
