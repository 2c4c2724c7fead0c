/* expr.h: typed expressions with Spark's meaning under ANSI rules. They are immutable and live in arenas.
 *
 * A column is named by its field id, so an expression runs on any batch that has those fields. */
#ifndef CALVE_EXPR_EXPR_H
#define CALVE_EXPR_EXPR_H

#include "column/column.h"
#include "column/schema.h"
#include "expr/zone.h"

typedef enum calve_op {
    CALVE_OP_LITERAL,
    CALVE_OP_COLUMN,
    CALVE_OP_FIELD, /* of a struct that is not itself a column */
    CALVE_OP_NOT,
    CALVE_OP_AND,
    CALVE_OP_OR, /* the last two take any number of arguments */
    CALVE_OP_EQ,
    CALVE_OP_NE,
    CALVE_OP_LT,
    CALVE_OP_LE,
    CALVE_OP_GT,
    CALVE_OP_GE,
    CALVE_OP_SAME, /* <=> */
    CALVE_OP_IS_NULL,
    CALVE_OP_IN,   /* the value, then the list */
    CALVE_OP_LIKE, /* the value, the pattern, and optionally the escape */
    CALVE_OP_ADD,
    CALVE_OP_SUBTRACT,
    CALVE_OP_MULTIPLY,
    CALVE_OP_DIVIDE,
    CALVE_OP_MODULO,
    CALVE_OP_NEGATE,
    CALVE_OP_CASE, /* condition and result in turn, then optionally the ELSE */
    CALVE_OP_CAST,
    CALVE_OP_CALL
} calve_op;

typedef struct calve_expr {
    calve_op op;
    const calve_type *type;
    size_t arg_count;
    const struct calve_expr *const *args;
    calve_value value;      /* literal */
    int32_t field_id;       /* column */
    const char *name;       /* column, field, call; for a cast, the column that receives it or NULL */
    const void *detail;     /* what the evaluator prepared */
    uint32_t depth, weight; /* its levels, and its nodes with shared ones counted at each use */
    bool constant;          /* it reads no column; unless it is a literal, computing it fails */
    bool fallible;
    bool written; /* a literal as it was given, not one that was computed */
} calve_expr;

enum { CALVE_EXPR_MAX_DEPTH = 1000, CALVE_EXPR_MAX_WEIGHT = 250000 };

/* What building needs. */
typedef struct calve_expr_builder {
    calve_arena *arena;
    int64_t now_micros;            /* current_timestamp(), one value for a statement */
    const struct calve_zone *zone; /* the session's time zone; NULL is UTC */
} calve_expr_builder;

/* Builders check types, add the casts that Spark would, and fold constants. A comparison of a column with a
 * constant casts the constant where that is exact, so that statistics still apply. A constant that cannot be
 * computed, such as 1 / 0, is built all the same, and fails when a row reaches it. */
CALVE_MUST_USE calve_status calve_expr_literal(const calve_expr **out, const calve_expr_builder *b,
                                               const calve_type *type, const calve_value *value,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_expr_column(const calve_expr **out, const calve_expr_builder *b,
                                              const calve_field *field, calve_error *err);
/* A field of a column that has ids is itself a column. */
CALVE_MUST_USE calve_status calve_expr_field(const calve_expr **out, const calve_expr_builder *b,
                                             const calve_expr *of, const char *name, calve_error *err);
CALVE_MUST_USE calve_status calve_expr_field_at(const calve_expr **out, const calve_expr_builder *b,
                                                const calve_expr *of, size_t index, calve_error *err);
/* The struct `of` with `values` assigned to its fields: one for each, or NULL to keep it. The result has the
 * type of `of`. As in Spark's UPDATE, a NULL struct becomes one whose other fields are NULL. */
CALVE_MUST_USE calve_status calve_expr_with_fields(const calve_expr **out, const calve_expr_builder *b,
                                                   const calve_expr *of, const calve_expr *const *values,
                                                   calve_error *err);
/* Any operator from NOT to CASE. */
CALVE_MUST_USE calve_status calve_expr_apply(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                                             const calve_expr *const *args, size_t count, calve_error *err);
/* By name, in any case. SQL's other syntax arrives as add_interval(x, months, days, microseconds),
 * subscript(x, i), concat(a, b) and div(a, b). */
CALVE_MUST_USE calve_status calve_expr_call(const calve_expr **out, const calve_expr_builder *b,
                                            const char *function, const calve_expr *const *args, size_t count,
                                            calve_error *err);
/* value IN (keys), as a subquery gives them: one column, or a struct on both sides, whose NULL fields are
 * unknowns. It takes the contents of `keys`. */
CALVE_MUST_USE calve_status calve_expr_in_column(const calve_expr **out, const calve_expr_builder *b,
                                                 const calve_expr *value, calve_column *keys,
                                                 calve_error *err);
/* Stands for the same where only `some` of the keys are known. It is for choosing files, never for
 * evaluating, and `value` must read a column. */
CALVE_MUST_USE calve_status calve_expr_in_withheld(const calve_expr **out, const calve_expr_builder *b,
                                                   const calve_expr *value, const calve_column *some,
                                                   calve_error *err);

typedef enum calve_cast_rule {
    CALVE_CAST_EXPLICIT,
    CALVE_CAST_TRY,    /* NULL in place of an error */
    CALVE_CAST_ASSIGN, /* storing into a column */
    CALVE_CAST_EXACT   /* keys and imported values: an error wherever the value would change */
} calve_cast_rule;
/* The result's type is `to` itself, ids and all. Errors show the value, and name `column` unless NULL. */
CALVE_MUST_USE calve_status calve_expr_cast(const calve_expr **out, const calve_expr_builder *b,
                                            const calve_expr *value, const calve_type *to,
                                            calve_cast_rule rule, const char *column, calve_error *err);
/* The type that both widen to, as in VALUES or CASE. */
CALVE_MUST_USE calve_status calve_common_type(const calve_type **out, calve_arena *arena, const calve_type *a,
                                              const calve_type *b, calve_error *err);

/* Adds the ids of the columns that it reads. `expr` may be NULL. */
CALVE_MUST_USE calve_status calve_expr_columns(calve_ids *ids, const calve_expr *expr, calve_error *err);
/* Appends it as SQL. */
CALVE_MUST_USE calve_status calve_expr_format(calve_buf *out, const calve_expr *expr, calve_error *err);

/* The scratch space for running one expression on one thread. */
typedef struct calve_evaluator calve_evaluator;
CALVE_MUST_USE calve_status calve_evaluator_new(calve_evaluator **out, const calve_expr *expr,
                                                calve_error *err);
void calve_evaluator_free(calve_evaluator *evaluator);
/* A value for each row, valid until the next call and while `batch` is. Rows whose byte in `active` is 0
 * raise no error and get any value; NULL means all rows. */
CALVE_MUST_USE calve_status calve_evaluate(const calve_column **out, calve_evaluator *evaluator,
                                           const calve_column *batch, const uint8_t *active,
                                           calve_error *err);
/* Clears the mask byte of each row for which the condition is not TRUE. */
CALVE_MUST_USE calve_status calve_evaluate_filter(uint8_t *mask, calve_evaluator *evaluator,
                                                  const calve_column *batch, calve_error *err);
/* Whether any value could make it fail. If not, it may run on dictionary entries that no live row uses. */
bool calve_expr_may_fail(const calve_expr *expr);

#endif
