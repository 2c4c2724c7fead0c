/* comparison.c: =, <>, <, <=, >, >= and <=>, under a total order: NaN is highest and the zeros are equal. */
#include "expr/comparison.h"

#include "base/cpu.h"
#include "base/cursor.h"
#include "column/compare.h"
#include "expr/coerce.h"
#include "expr/decimal.h"
#include "expr/numeral.h"

/* The left side is a column. The right is one too, or a single value if `scalar`. */
typedef struct comparison {
    calve_kind kind;
    const void *left, *right;
    bool scalar;
    unsigned order; /* just one */
    uint8_t invert;
    size_t rows;
} comparison;

/* Branch-free, so that the loops vectorise. For integers the tests for NaN compile to nothing. */
#define IS_NAN(x) __builtin_isunordered(x, x)
#define NEVER(x) 0
#define EQUAL(x, y, nan) (((x) == (y)) | (nan(x) & nan(y)))
#define BELOW(x, y, nan) (((x) < (y)) | ((nan(x) ^ 1) & nan(y)))
#define COMPARE_LOOPS(type, nan)                                                                             \
    do {                                                                                                     \
        const type *restrict a = c->left, *restrict b = c->right; /* NOLINT(bugprone-macro-parentheses) */   \
        if (c->order == CALVE_EQUAL)                                                                         \
            for (size_t i = 0; i < rows; i++) out[i] = EQUAL(a[i], b[i * step], nan) ^ invert;               \
        else if (c->order == CALVE_BELOW)                                                                    \
            for (size_t i = 0; i < rows; i++) out[i] = BELOW(a[i], b[i * step], nan) ^ invert;               \
        else                                                                                                 \
            for (size_t i = 0; i < rows; i++) out[i] = BELOW(b[i * step], a[i], nan) ^ invert;               \
    } while (0)

__attribute__((always_inline)) static inline void compare_numbers(uint8_t *restrict out, const comparison *c,
                                                                  size_t step) {
    size_t rows = c->rows;
    uint8_t invert = c->invert;
    switch (c->kind) {
    case CALVE_BOOLEAN: COMPARE_LOOPS(uint8_t, NEVER); break;
    case CALVE_INT:
    case CALVE_DATE: COMPARE_LOOPS(int32_t, NEVER); break;
    case CALVE_FLOAT: COMPARE_LOOPS(float, IS_NAN); break;
    case CALVE_DOUBLE: COMPARE_LOOPS(double, IS_NAN); break;
    case CALVE_DECIMAL: COMPARE_LOOPS(calve_int128, NEVER); break;
    default: COMPARE_LOOPS(int64_t, NEVER);
    }
}

static void compare_portable(uint8_t *restrict out, const comparison *c) {
    if (c->scalar)
        compare_numbers(out, c, 0);
    else
        compare_numbers(out, c, 1);
}

#ifdef CALVE_X86
CALVE_AVX2 static void compare_avx2(uint8_t *restrict out, const comparison *c) {
    if (c->scalar)
        compare_numbers(out, c, 0);
    else
        compare_numbers(out, c, 1);
}
#endif

static void compare_fixed_width(uint8_t *out, const calve_frame *a, const calve_frame *b, unsigned orders,
                                size_t rows) {
    bool invert = orders & (orders - 1); /* two orders are the opposite of the third */
    comparison c = {a->expr->type->kind,
                    a->column->values.data,
                    b->column->values.data,
                    !b->step,
                    invert ? orders ^ CALVE_ANY_ORDER : orders,
                    invert,
                    rows};
#ifdef CALVE_X86
    if (calve_cpu() & CALVE_CPU_AVX2) {
        compare_avx2(out, &c);
        return;
    }
#endif
    compare_portable(out, &c);
}

static uint8_t holds(unsigned orders, int sign) {
    return (orders & (sign < 0 ? CALVE_BELOW : sign ? CALVE_ABOVE : CALVE_EQUAL)) != 0;
}

/* The first eight bytes, padded with zeros. Values whose heads differ are in the order of their heads. */
static inline uint64_t head_of(calve_bytes value) {
    uint64_t word = calve_load_be64(value.data);
    return value.size < 8 ? word & ~(UINT64_MAX >> 8 * value.size) : word;
}

static inline calve_bytes bytes_at(const calve_column *column, size_t width, size_t row) {
    return width ? (calve_bytes){column->values.data + row * width, width} : calve_column_bytes(column, row);
}

/* `width` is 0 if the values have lengths of their own. */
static inline __attribute__((always_inline)) void compare_heads(uint8_t *restrict out, const calve_frame *a,
                                                                const calve_frame *b, size_t b_step,
                                                                size_t width, unsigned orders, size_t rows) {
    uint8_t below = holds(orders, -1), above = holds(orders, 1);
    const calve_column first = *a->column, second = *b->column; /* copies, which stay in registers */
    for (size_t i = 0, a_step = a->step; i < rows; i++) {
        calve_bytes x = bytes_at(&first, width, i * a_step), y = bytes_at(&second, width, i * b_step);
        uint64_t left = head_of(x), right = head_of(y);
        out[i] = left == right ? holds(orders, calve_bytes_compare(x, y))
                               : (below & (left < right)) | (above & (left > right));
    }
}

static void compare_bytes(uint8_t *out, const calve_frame *a, const calve_frame *b, size_t width,
                          unsigned orders, size_t rows) {
    if (b->step)
        compare_heads(out, a, b, 1, width, orders, rows);
    else if (width == 16)
        compare_heads(out, a, b, 0, 16, orders, rows);
    else
        compare_heads(out, a, b, 0, width, orders, rows);
}

static int compare_row(const calve_frame *a, const calve_frame *b, size_t row) {
    const calve_type *x = a->expr->type, *y = b->expr->type;
    if (!calve_is_exact(x)) return calve_column_compare(a->column, row * a->step, b->column, row * b->step);
    calve_value left = calve_column_get(a->column, row * a->step),
                right = calve_column_get(b->column, row * b->step);
    return left.valid && right.valid
               ? calve_scaled_compare(calve_scaled_of(x, &left), calve_scaled_of(y, &right))
               : 0;
}

static calve_status comparison_kernel(calve_frame *f, calve_error *err) {
    const calve_frame *a = &f->args[0], *b = &f->args[1];
    unsigned orders = calve_orders_of(f->expr->op);
    if (!a->step) {
        a = &f->args[1];
        b = &f->args[0];
        orders = (orders & CALVE_EQUAL) | (orders & CALVE_BELOW ? CALVE_ABOVE : 0) |
                 (orders & CALVE_ABOVE ? CALVE_BELOW : 0);
    }
    CALVE_TRY(calve_frame_open(f, err));
    uint8_t *out = f->out.values.data;
    const calve_type *type = a->expr->type;
    if (type->kind < CALVE_UUID && a->step && calve_type_equal(type, b->expr->type))
        compare_fixed_width(out, a, b, orders, f->rows);
    else if (calve_type_has_bytes(type))
        compare_bytes(out, a, b, 0, orders, f->rows);
    else if (calve_type_value_is_bytes(type) && calve_type_equal(type, b->expr->type))
        compare_bytes(out, a, b, calve_type_width(type), orders, f->rows);
    else
        for (size_t i = 0; i < f->rows; i++) out[i] = holds(orders, compare_row(a, b, i));

    if (f->expr->op != CALVE_OP_SAME) return calve_frame_inherit_nulls(f, err);
    for (size_t i = 0; (a->column->valid.size || b->column->valid.size) && i < f->rows; i++) {
        bool left = calve_frame_is_null(a, i), right = calve_frame_is_null(b, i);
        if (left || right) out[i] = left && right;
    }
    return CALVE_OK;
}

static calve_status fit_literal(const calve_expr **literal, const calve_expr_builder *b, const calve_type *to,
                                calve_error *err) {
    const calve_type *from = (*literal)->type;
    calve_value value = (*literal)->value;
    calve_buf text = {0};
    calve_fit fit;
    calve_status st = calve_fit_value(&fit, &value, b, from, to, &text, err);
    if (st == CALVE_OK && fit == CALVE_FITS) st = calve_expr_literal(literal, b, to, &value, err);
    calve_buf_free(&text);
    if (st != CALVE_OK || fit != CALVE_NEVER_EQUAL || from->kind != CALVE_STRING || to->kind != CALVE_DECIMAL)
        return st;

    /* It is a number that the column cannot hold, so it compares as the decimal that it spells. */
    int precision, scale;
    if (!calve_numeral_shape(&precision, &scale, value.bytes))
        return calve_error_set(err, CALVE_INVALID, "'%.*s' has too many digits to compare with %s",
                               CALVE_BYTES_ARG(value.bytes), CALVE_TYPE_NAME(to));
    return calve_coerce(literal, b, calve_type_decimal(b->arena, precision, scale), err);
}

calve_status calve_expr_comparison(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                                   const calve_expr **args, size_t count, calve_error *err) {
    const calve_type *common;
    size_t side = args[1]->op == CALVE_OP_LITERAL;
    if (args[side]->op == CALVE_OP_LITERAL) CALVE_TRY(fit_literal(&args[side], b, args[!side]->type, err));
    CALVE_TRY(calve_comparison_type(&common, b->arena, args[0]->type, args[1]->type, err));

    /* Where 38 digits cannot hold both sides, they keep their own types, and nothing is rounded. */
    bool rounds = common->kind == CALVE_DECIMAL &&
                  common->scale < CALVE_MAX(calve_scale_of(args[0]->type), calve_scale_of(args[1]->type));
    for (size_t i = 0; i < count && !rounds; i++) CALVE_TRY(calve_coerce(&args[i], b, common, err));
    return calve_expr_node(out, b, (calve_expr){op, calve_type_of(CALVE_BOOLEAN), count, args},
                           (calve_routine){comparison_kernel}, err);
}
