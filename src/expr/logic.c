/* logic.c: three-valued logic and the operators that choose. Each evaluates an argument only on the rows
 * that reach it, so a guard such as x <> 0 AND 1 / x > 1 protects what follows. */
#include "expr/coerce.h"
#include "expr/function.h"

static calve_status not_kernel(calve_frame *f, calve_error *err) {
    const calve_column *in;
    CALVE_TRY(calve_frame_spread(&in, &f->args[0], f->rows, err));
    CALVE_TRY(calve_frame_open(f, err));
    uint8_t *restrict out = f->out.values.data;
    const uint8_t *restrict values = in->values.data;
    for (size_t i = 0, rows = f->rows; i < rows; i++) out[i] = values[i] ^ 1;
    return calve_frame_inherit_nulls(f, err);
}

static calve_status is_null_kernel(calve_frame *f, calve_error *err) {
    const calve_column *in;
    CALVE_TRY(calve_frame_spread(&in, &f->args[0], f->rows, err));
    CALVE_TRY(calve_frame_open(f, err));
    uint8_t *restrict out = f->out.values.data;
    const uint8_t *restrict valid = calve_column_validity(in);
    if (!valid) memset(out, 0, f->rows);
    for (size_t i = 0, rows = f->rows; valid && i < rows; i++) out[i] = valid[i] ^ 1;
    return CALVE_OK;
}

/* Takes out of `open` the rows that `term` decides, and out of `known` those where it is NULL. */
static void absorb_term(uint8_t *restrict open, uint8_t *restrict known, const calve_column *term,
                        uint8_t decisive) {
    const uint8_t *restrict values = term->values.data, *restrict valid = calve_column_validity(term);
    size_t rows = term->length;
    if (!valid) {
        for (size_t i = 0; i < rows; i++) open[i] &= values[i] ^ decisive;
        return;
    }
    for (size_t i = 0; i < rows; i++) {
        open[i] &= (values[i] ^ decisive) | (valid[i] ^ 1);
        known[i] &= valid[i];
    }
}

static calve_status junction_kernel(calve_frame *f, calve_error *err) {
    size_t rows = f->rows;
    uint8_t decisive = f->expr->op == CALVE_OP_OR;
    CALVE_TRY(calve_frame_open(f, err));
    CALVE_TRY(calve_buf_fill(&f->out.valid, 1, rows, err));
    uint8_t *open = f->out.values.data, *known = f->out.valid.data;
    calve_frame_copy_active(open, f);
    for (size_t i = 0; i < f->arg_count && memchr(open, 1, rows); i++) {
        const calve_column *term;
        CALVE_TRY(calve_frame_run(&f->args[i], f->batch, open, err));
        CALVE_TRY(calve_frame_spread(&term, &f->args[i], rows, err));
        absorb_term(open, known, term, decisive);
    }
    for (size_t i = 0; i < rows; i++) {
        known[i] |= open[i] ^ 1;
        open[i] ^= decisive;
    }
    calve_frame_settle(f);
    return CALVE_OK;
}

static calve_status need_boolean(const calve_expr **arg, const calve_expr_builder *b, const char *where,
                                 calve_error *err) {
    if ((*arg)->type->kind > CALVE_BOOLEAN)
        return calve_error_set(err, CALVE_INVALID, "%s needs a boolean, not %s", where,
                               CALVE_TYPE_NAME((*arg)->type));
    return calve_coerce(arg, b, calve_type_of(CALVE_BOOLEAN), err);
}

/* A chain built a pair at a time is merged in runs: merging it all would copy it once for each term. */
enum { LONGEST_MERGE = 64 };

static calve_status junction(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                             const calve_expr **args, size_t count, calve_error *err) {
    if (count == 1) {
        *out = args[0];
        return CALVE_OK;
    }
    CALVE_VEC(const calve_expr *) terms = {0};
    calve_status st;
    for (size_t i = 0; i < count; i++) {
        bool merges = args[i]->op == op && args[i]->arg_count < LONGEST_MERGE;
        for (size_t k = 0; k < (merges ? args[i]->arg_count : 1); k++)
            CALVE_CHECK(CALVE_VEC_PUSH(&terms, merges ? args[i]->args[k] : args[i], err));
    }
    st = calve_expr_node(out, b, (calve_expr){op, calve_type_of(CALVE_BOOLEAN), terms.count, terms.items},
                         (calve_routine){junction_kernel, .flags = CALVE_LAZY}, err);
done:
    CALVE_VEC_FREE(&terms);
    return st;
}

calve_status calve_expr_logic(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                              const calve_expr **args, size_t count, calve_error *err) {
    calve_expr shape = {op, calve_type_of(CALVE_BOOLEAN), count, args};
    if (op == CALVE_OP_IS_NULL) return calve_expr_node(out, b, shape, (calve_routine){is_null_kernel}, err);
    for (size_t i = 0; i < count; i++) CALVE_TRY(need_boolean(&args[i], b, calve_op_spelling(op), err));
    if (op == CALVE_OP_NOT) return calve_expr_node(out, b, shape, (calve_routine){not_kernel}, err);
    return junction(out, b, op, args, count, err);
}

/* Which argument gives each row its value. It lives in the frame's scratch space. */
typedef struct choice {
    const calve_column **sources;
    uint32_t *which, *rows;
    uint8_t *open, *taken;
} choice;

/* Until it is chosen, a row takes a NULL from a source of its own, which comes after the arguments. */
static calve_status choice_begin(choice *c, calve_frame *f, calve_error *err) {
    if (!f->spare.type) CALVE_TRY(calve_column_init(&f->spare, f->expr->type, err));
    if (!f->spare.length) CALVE_TRY(calve_column_append_nulls(&f->spare, 1, err));
    size_t source_bytes = (f->arg_count + 1) * sizeof *c->sources;
    CALVE_TRY(calve_buf_resize(&f->scratch, source_bytes + f->rows * (2 * sizeof(uint32_t) + 2), err));
    c->sources = (const calve_column **)(void *)f->scratch.data;
    c->which = (uint32_t *)(void *)(f->scratch.data + source_bytes);
    c->rows = c->which + f->rows;
    c->open = (uint8_t *)(c->rows + f->rows);
    c->taken = c->open + f->rows;
    for (size_t i = 0; i <= f->arg_count; i++) c->sources[i] = &f->spare;
    for (size_t row = 0; row < f->rows; row++) c->which[row] = (uint32_t)f->arg_count;
    memset(c->rows, 0, f->rows * sizeof *c->rows);
    calve_frame_copy_active(c->open, f);
    return CALVE_OK;
}

/* Gives the `taken` rows the value of an argument that has run. */
static void choose(choice *c, const calve_frame *f, size_t index) {
    c->sources[index] = f->args[index].column;
    for (size_t row = 0; row < f->rows; row++) {
        if (!c->taken[row]) continue;
        c->which[row] = (uint32_t)index;
        c->rows[row] = (uint32_t)(row * f->args[index].step);
        c->open[row] = 0;
    }
}

static calve_status case_kernel(calve_frame *f, calve_error *err) {
    choice c;
    CALVE_TRY(choice_begin(&c, f, err));
    for (size_t i = 0; i < f->arg_count && memchr(c.open, 1, f->rows); i++) {
        memcpy(c.taken, c.open, f->rows);
        if (i + 1 < f->arg_count) {
            calve_frame *when = &f->args[i++];
            CALVE_TRY(calve_frame_run(when, f->batch, c.open, err));
            for (size_t row = 0; row < f->rows; row++)
                c.taken[row] &= when->column->values.data[row * when->step];
            if (!memchr(c.taken, 1, f->rows)) continue;
        }
        CALVE_TRY(calve_frame_run(&f->args[i], f->batch, c.taken, err));
        choose(&c, f, i);
    }
    return calve_column_append_mixed(&f->out, c.sources, c.which, c.rows, f->rows, err);
}

calve_status calve_expr_case(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                             const calve_expr **args, size_t count, calve_error *err) {
    const calve_type *type = calve_type_of(CALVE_UNKNOWN);
    for (size_t i = 0; i < count; i++) {
        bool result = i % 2 || i + 1 == count;
        CALVE_TRY(result ? calve_common_type(&type, b->arena, type, args[i]->type, err)
                         : need_boolean(&args[i], b, "WHEN", err));
    }
    for (size_t i = 0; i < count; i++)
        if (i % 2 || i + 1 == count) CALVE_TRY(calve_coerce(&args[i], b, type, err));
    return calve_expr_node(out, b, (calve_expr){op, type, count, args},
                           (calve_routine){case_kernel, .flags = CALVE_LAZY}, err);
}

calve_status calve_coalesce_kernel(calve_frame *f, calve_error *err) {
    choice c;
    CALVE_TRY(choice_begin(&c, f, err));
    for (size_t i = 0; i < f->arg_count && memchr(c.open, 1, f->rows); i++) {
        CALVE_TRY(calve_frame_run(&f->args[i], f->batch, c.open, err));
        for (size_t row = 0; row < f->rows; row++)
            c.taken[row] = c.open[row] && !calve_frame_is_null(&f->args[i], row);
        choose(&c, f, i);
    }
    return calve_column_append_mixed(&f->out, c.sources, c.which, c.rows, f->rows, err);
}
