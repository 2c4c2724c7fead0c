/* function.h: the tables of SQL functions, one for each family. */
#ifndef CALVE_EXPR_FUNCTION_H
#define CALVE_EXPR_FUNCTION_H

#include "expr/node.h"

typedef struct calve_function calve_function;

/* A call whose arguments already suit the signature. A builder may overwrite them. */
typedef struct calve_call {
    const calve_function *function;
    const calve_expr_builder *b;
    const calve_expr **args;
    size_t count;
} calve_call;

struct calve_function {
    const char *name;
    /* A letter for each argument: s string, x string or binary, i int, l long, f double, n any number, d
     * date, t any timestamp, and a dot for anything. Those after | are optional, and * repeats the last. */
    const char *signature;
    calve_kind result; /* CALVE_UNKNOWN for the type of the first argument */
    calve_row_fn row;
    unsigned flags;
    int variant;
    /* For a function whose node or type depends on its arguments; else NULL. */
    calve_status (*build)(const calve_expr **out, const calve_call *call, calve_error *err);
};

/* Each ends with an entry that has no name. */
extern const calve_function calve_choice_functions[], calve_math_functions[], calve_string_functions[],
    calve_case_functions[], calve_time_functions[], calve_nested_functions[];

/* Casts to what a signature's letter asks for. `user` names the function in an error. */
CALVE_MUST_USE calve_status calve_coerce_argument(const calve_expr **arg, const calve_expr_builder *b,
                                                  char letter, const char *user, calve_error *err);
/* The node of a call that gives `type`, by the function's row function unless `kernel` is given. */
CALVE_MUST_USE calve_status calve_call_node(const calve_expr **out, const calve_call *call,
                                            const calve_type *type, calve_kernel kernel, calve_error *err);

CALVE_MUST_USE calve_status calve_coalesce_kernel(calve_frame *f, calve_error *err);
/* Casts the two operands of an arithmetic operator, and gives the type of its result. */
CALVE_MUST_USE calve_status calve_arithmetic_type(const calve_type **out, const calve_expr_builder *b,
                                                  calve_op op, const calve_expr **args, calve_error *err);
/* Computes the operator that is the routine's variant. */
CALVE_MUST_USE calve_status calve_arithmetic_row(calve_value *out, const calve_row_call *call,
                                                 calve_error *err);

#endif
