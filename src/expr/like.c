/* like.c: LIKE, in time proportional to the text times the pattern at worst. */
#include "expr/like.h"

#include "column/scalar.h"
#include "expr/function.h"

enum { ANY_ONE = 0xFE, ANY_RUN = 0xFF };

static calve_status compile(calve_buf *out, const calve_value *args, size_t count, calve_error *err) {
    calve_bytes pattern = args[1].bytes, escape = count > 2 ? args[2].bytes : calve_bytes_of("\\");
    if (calve_utf8_length(escape) != 1)
        return calve_error_set(err, CALVE_INVALID, "the escape must be one character");
    if (!calve_utf8_valid(pattern)) return calve_error_set(err, CALVE_INVALID, "the pattern is not UTF-8");
    CALVE_TRY(calve_buf_reserve(out, pattern.size, err));
    bool escaped = false;
    for (size_t at = 0; at < pattern.size;) {
        calve_bytes symbol = calve_utf8_prefix((calve_bytes){pattern.data + at, pattern.size - at}, 1);
        bool escapes = calve_bytes_equal(symbol, escape), wild = *symbol.data == '%' || *symbol.data == '_';
        at += symbol.size;
        if (escaped && !escapes && !wild) break;
        if (escaped || !(escapes || wild))
            CALVE_TRY(calve_buf_append(out, symbol.data, symbol.size, err));
        else if (!escapes)
            out->data[out->size++] = *symbol.data == '%' ? ANY_RUN : ANY_ONE;
        escaped = escapes && !escaped;
    }
    return escaped ? calve_error_set(err, CALVE_INVALID,
                                     "the escape character may only come before %%, _ or itself")
                   : CALVE_OK;
}

static size_t next_character(calve_bytes text, size_t at) {
    for (at++; at < text.size && (text.data[at] & 0xC0) == 0x80;) at++;
    return at;
}

/* Only the latest % is ever retried: whatever an earlier one could absorb, the latest can too. */
static bool matches(calve_bytes text, calve_bytes pattern) {
    size_t t = 0, p = 0, retry_text = 0, retry_pattern = 0;
    while (t < text.size) {
        int symbol = p < pattern.size ? pattern.data[p] : -1;
        if (symbol == ANY_RUN) {
            if (++p == pattern.size) return true;
            retry_pattern = p;
            retry_text = t;
        } else if (symbol == ANY_ONE || symbol == text.data[t]) {
            t = symbol == ANY_ONE ? next_character(text, t) : t + 1;
            p++;
        } else if (retry_pattern) {
            p = retry_pattern;
            t = retry_text = next_character(text, retry_text);
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == ANY_RUN) p++;
    return p == pattern.size;
}

static calve_status like_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    CALVE_TRY(compile(call->text, call->args, call->count, err));
    *out = calve_value_integer(matches(call->args[0].bytes, calve_buf_view(call->text)));
    return CALVE_OK;
}

static calve_status like_kernel(calve_frame *f, calve_error *err) {
    const calve_like *like = calve_routine_of(f->expr)->state;
    const calve_frame *text = &f->args[0];
    CALVE_TRY(calve_frame_open(f, err));
    for (size_t row = 0; row < f->rows; row++)
        f->out.values.data[row] = calve_frame_is_active(f, row) &&
                                  matches(calve_column_bytes(text->column, row * text->step), like->pattern);
    return calve_frame_inherit_nulls(f, err);
}

/* Gives NULL unless the pattern is a constant that compiles; what is wrong with it is for a row to find. */
static calve_status prepare(const calve_like **out, calve_arena *arena, const calve_expr *const *args,
                            size_t count, calve_error *err) {
    calve_value values[3] = {{0}};
    *out = NULL;
    for (size_t i = 1; i < count; i++) {
        if (args[i]->op != CALVE_OP_LITERAL || !args[i]->value.valid) return CALVE_OK;
        values[i] = args[i]->value;
    }
    calve_buf compiled = {0};
    calve_error failure;
    calve_status st = compile(&compiled, values, count, &failure);
    calve_like like = {
        {st == CALVE_OK ? calve_arena_copy(arena, compiled.data, compiled.size) : NULL, compiled.size}};
    calve_buf_free(&compiled);
    if (st == CALVE_INVALID) return CALVE_OK;
    CALVE_TRY(calve_allocated(like.pattern.data, err));
    size_t at = 0;
    while (at < like.pattern.size && like.pattern.data[at] < ANY_ONE) at++;
    like.prefix = (calve_bytes){like.pattern.data, at};
    while (at < like.pattern.size && like.pattern.data[at] == ANY_RUN) at++;
    like.prefix_only = at == like.pattern.size;
    return calve_allocated(*out = calve_arena_copy(arena, &like, sizeof like), err);
}

calve_status calve_expr_like(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                             const calve_expr **args, size_t count, calve_error *err) {
    for (size_t i = 0; i < count; i++) CALVE_TRY(calve_coerce_argument(&args[i], b, 's', "LIKE", err));
    const calve_like *like;
    CALVE_TRY(prepare(&like, b->arena, args, count, err));
    if (like && like->prefix.size == like->pattern.size) {
        calve_value whole = calve_value_bytes(like->prefix);
        CALVE_TRY(calve_expr_literal(&args[1], b, args[1]->type, &whole, err));
        return calve_expr_comparison(out, b, CALVE_OP_EQ, args, 2, err);
    }
    return calve_expr_node(out, b, (calve_expr){op, calve_type_of(CALVE_BOOLEAN), count, args},
                           like ? (calve_routine){like_kernel, .state = like}
                                : (calve_routine){.row = like_row, .flags = CALVE_FALLIBLE},
                           err);
}
