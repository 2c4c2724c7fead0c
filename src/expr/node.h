/* node.h: what the files of this folder share: how a node is made, and what its kernel sees when it runs. */
#ifndef CALVE_EXPR_NODE_H
#define CALVE_EXPR_NODE_H

#include "expr/expr.h"

typedef struct calve_frame calve_frame;
typedef struct calve_routine calve_routine;

/* Fills the frame's empty `out` with a value for every row. */
typedef calve_status (*calve_kernel)(calve_frame *f, calve_error *err);

/* One row's arguments, for work that gains nothing from seeing a whole column. */
typedef struct calve_row_call {
    const calve_expr *expr;
    const calve_routine *routine;
    const calve_value *args;
    size_t count;
    calve_buf *text; /* empty; the result may borrow from it, or from the arguments */
} calve_row_call;
/* `*out` arrives NULL. An error gives the cause alone: the caller adds the operation and its values. */
typedef calve_status (*calve_row_fn)(calve_value *out, const calve_row_call *call, calve_error *err);

enum {
    CALVE_FALLIBLE = 1,  /* some value makes it fail */
    CALVE_LAZY = 2,      /* the kernel runs its arguments itself, on the rows that reach them */
    CALVE_SEES_NULLS = 4 /* the row function is called even when an argument is NULL */
};

/* The `detail` of every node but a literal or a column. A nested column's is the column around it. */
struct calve_routine {
    calve_kernel kernel; /* NULL to call `row` on each row */
    calve_row_fn row;
    unsigned flags;
    int variant;     /* tells apart the operations that share code */
    size_t operands; /* how many of the arguments are evaluated; 0 for all */
    const calve_zone *zone;
    const void *state;
};

static inline const calve_routine *calve_routine_of(const calve_expr *expr) {
    return expr->detail;
}
static inline size_t calve_expr_operands(const calve_expr *expr) {
    return expr->arg_count && calve_routine_of(expr)->operands ? calve_routine_of(expr)->operands
                                                               : expr->arg_count;
}
static inline bool calve_expr_is_call(const calve_expr *expr, const char *name) {
    return expr->op == CALVE_OP_CALL && strcmp(expr->name, name) == 0;
}

/* Makes a node from the op, type, name and arguments of `shape`, and folds it if it is constant. */
CALVE_MUST_USE calve_status calve_expr_node(const calve_expr **out, const calve_expr_builder *b,
                                            calve_expr shape, calve_routine routine, calve_error *err);
/* The literal that a constant folds to. */
CALVE_MUST_USE calve_status calve_expr_computed(const calve_expr **out, const calve_expr_builder *b,
                                                const calve_type *type, const calve_value *value,
                                                calve_error *err);
/* `fields` already have the types of the struct's fields. */
CALVE_MUST_USE calve_status calve_expr_struct(const calve_expr **out, const calve_expr_builder *b,
                                              const calve_type *type, const calve_expr *const *fields,
                                              calve_error *err);
const char *calve_op_spelling(calve_op op);
/* A value as a literal of SQL, cut short with "..." if `brief` and it is long. */
CALVE_MUST_USE calve_status calve_literal_format(calve_buf *out, const calve_type *type,
                                                 const calve_value *value, bool brief, calve_error *err);
/* An operation with these values in place of its arguments. */
CALVE_MUST_USE calve_status calve_expr_format_with(calve_buf *out, const calve_expr *expr,
                                                   const calve_value *args, calve_error *err);

/* Builders of one family of operators. They may overwrite `args`, and have the number that `op` takes. */
typedef calve_status calve_operator_builder(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                                            const calve_expr **args, size_t count, calve_error *err);
CALVE_MUST_USE calve_operator_builder calve_expr_logic, calve_expr_case, calve_expr_comparison,
    calve_expr_in_list, calve_expr_like, calve_expr_arithmetic;

/* One node's state in one evaluator. */
struct calve_frame {
    const calve_expr *expr;
    calve_frame *args;
    size_t arg_count;

    const calve_column *batch;
    size_t rows;
    const uint8_t *active; /* or NULL for all; the other rows must raise no error */

    const calve_column *column; /* the result, whose value for a row is at row * step */
    size_t step;                /* 0 for a literal, else 1 */
    calve_column out, spare;
    calve_buf scratch, text;
};

CALVE_MUST_USE calve_status calve_frame_run(calve_frame *f, const calve_column *batch, const uint8_t *active,
                                            calve_error *err);
/* The result with a value for each of `rows`, even if it is a literal. */
CALVE_MUST_USE calve_status calve_frame_spread(const calve_column **out, calve_frame *f, size_t rows,
                                               calve_error *err);
/* Sizes a fixed-width `out` for a kernel that writes values in place. */
CALVE_MUST_USE calve_status calve_frame_open(calve_frame *f, calve_error *err);
/* After the values are written: makes NULL the rows where an argument is. */
CALVE_MUST_USE calve_status calve_frame_inherit_nulls(calve_frame *f, calve_error *err);
/* After the values and `valid` are written: restores what column.h promises of NULLs. */
void calve_frame_settle(calve_frame *f);
/* The kernel that calls the routine's row function on each active row. */
CALVE_MUST_USE calve_status calve_frame_by_row(calve_frame *f, calve_error *err);
/* Appends NULLs up to `row`, and then a value that is not NULL. */
CALVE_MUST_USE calve_status calve_expr_put(calve_column *out, size_t row, const calve_value *value,
                                           calve_error *err);

static inline bool calve_frame_is_active(const calve_frame *f, size_t row) {
    return !f->active || f->active[row];
}
static inline bool calve_frame_is_null(const calve_frame *f, size_t row) {
    return calve_column_is_null(f->column, row * f->step);
}
/* Sets `rows` bytes to the active mask. */
static inline void calve_frame_copy_active(uint8_t *mask, const calve_frame *f) {
    if (f->active)
        memcpy(mask, f->active, f->rows);
    else
        memset(mask, 1, f->rows);
}

static inline bool calve_is_integral(const calve_type *t) {
    return t->kind == CALVE_INT || t->kind == CALVE_LONG;
}
static inline bool calve_is_exact(const calve_type *t) {
    return calve_is_integral(t) || t->kind == CALVE_DECIMAL;
}
static inline bool calve_is_numeric(const calve_type *t) {
    return t->kind >= CALVE_INT && t->kind <= CALVE_DECIMAL;
}
static inline bool calve_is_timestamp(const calve_type *t) {
    return t->kind >= CALVE_TIMESTAMP && t->kind <= CALVE_TIMESTAMPTZ_NS;
}
static inline bool calve_is_dated(const calve_type *t) {
    return t->kind == CALVE_DATE || calve_is_timestamp(t);
}
static inline bool calve_is_instant(const calve_type *t) {
    return t->kind == CALVE_TIMESTAMPTZ || t->kind == CALVE_TIMESTAMPTZ_NS;
}
static inline bool calve_is_nanos(const calve_type *t) {
    return t->kind == CALVE_TIMESTAMP_NS || t->kind == CALVE_TIMESTAMPTZ_NS;
}
/* The digits before the point that an exact type can hold, as Spark counts them. */
static inline int calve_whole_digits(const calve_type *t) {
    return t->kind == CALVE_INT ? 10 : t->kind == CALVE_LONG ? 20 : t->precision - t->scale;
}
static inline int calve_scale_of(const calve_type *t) {
    return t->kind == CALVE_DECIMAL ? t->scale : 0;
}

#endif
