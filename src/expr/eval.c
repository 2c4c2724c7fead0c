/* eval.c: runs an expression over a batch, a node at a time. Frames keep their buffers between batches. */
#include "expr/node.h"

struct calve_evaluator {
    calve_frame root;
};

static calve_status frame_init(calve_frame *f, const calve_expr *expr, calve_error *err) {
    f->expr = expr;
    f->column = &f->out;
    f->step = expr->op != CALVE_OP_LITERAL;
    CALVE_TRY(calve_column_init(&f->out, expr->type, err));
    if (expr->op == CALVE_OP_LITERAL) return calve_column_append_value(&f->out, &expr->value, 1, err);
    size_t count = calve_expr_operands(expr);
    CALVE_TRY(calve_allocated(f->args = CALVE_NEW(calve_frame, count), err));
    f->arg_count = count;
    for (size_t i = 0; i < count; i++) CALVE_TRY(frame_init(&f->args[i], expr->args[i], err));
    return CALVE_OK;
}

static void frame_free(calve_frame *f) {
    for (size_t i = 0; i < f->arg_count; i++) frame_free(&f->args[i]);
    calve_free(f->args);
    calve_column_free(&f->out);
    calve_column_free(&f->spare);
    calve_buf_free(&f->scratch);
    calve_buf_free(&f->text);
}

calve_status calve_evaluator_new(calve_evaluator **out, const calve_expr *expr, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_evaluator, 1), err));
    calve_status st = frame_init(&(*out)->root, expr, err);
    if (st != CALVE_OK) {
        calve_evaluator_free(*out);
        *out = NULL;
    }
    return st;
}

void calve_evaluator_free(calve_evaluator *evaluator) {
    if (!evaluator) return;
    frame_free(&evaluator->root);
    calve_free(evaluator);
}

static calve_status find_column(calve_frame *f, const calve_column *batch, calve_error *err) {
    const calve_expr *expr = f->expr;
    const calve_column *column = calve_column_find(batch, expr->field_id);
    if (!column || !calve_type_equal(column->type, expr->type) || column->length != batch->length)
        return calve_error_set(err, CALVE_INVALID,
                               "the rows have no column %s (field %" PRId32 ") of type %s", expr->name,
                               expr->field_id, CALVE_TYPE_NAME(expr->type));
    f->column = column;
    return CALVE_OK;
}

calve_status calve_frame_run(calve_frame *f, const calve_column *batch, const uint8_t *active,
                             calve_error *err) {
    if (f->expr->op == CALVE_OP_LITERAL) return CALVE_OK;
    if (f->expr->op == CALVE_OP_COLUMN) return find_column(f, batch, err);
    const calve_routine *routine = calve_routine_of(f->expr);
    f->batch = batch;
    f->rows = batch->length;
    f->active = active;
    f->column = &f->out;
    calve_column_clear(&f->out);
    if (!(routine->flags & CALVE_LAZY))
        for (size_t i = 0; i < f->arg_count; i++) CALVE_TRY(calve_frame_run(&f->args[i], batch, active, err));
    return routine->kernel(f, err);
}

calve_status calve_frame_spread(const calve_column **out, calve_frame *f, size_t rows, calve_error *err) {
    *out = f->column;
    if (f->step || rows == 1) return CALVE_OK;
    *out = &f->spare;
    if (!f->spare.type) CALVE_TRY(calve_column_init(&f->spare, f->expr->type, err));
    calve_column_clear(&f->spare);
    return calve_column_append_value(&f->spare, &f->expr->value, rows, err);
}

calve_status calve_evaluate(const calve_column **out, calve_evaluator *evaluator, const calve_column *batch,
                            const uint8_t *active, calve_error *err) {
    CALVE_TRY(calve_frame_run(&evaluator->root, batch, active, err));
    return calve_frame_spread(out, &evaluator->root, batch->length, err);
}

static void mask_and(uint8_t *restrict mask, const uint8_t *restrict other, size_t count) {
    for (size_t i = 0; i < count; i++) mask[i] &= other[i];
}

calve_status calve_evaluate_filter(uint8_t *mask, calve_evaluator *evaluator, const calve_column *batch,
                                   calve_error *err) {
    const calve_type *type = evaluator->root.expr->type;
    if (type->kind > CALVE_BOOLEAN)
        return calve_error_set(err, CALVE_INVALID, "a condition must be boolean, not %s",
                               CALVE_TYPE_NAME(type));
    if (!batch->length) return CALVE_OK;
    const calve_column *result;
    CALVE_TRY(calve_evaluate(&result, evaluator, batch, mask, err));
    if (type->kind == CALVE_UNKNOWN)
        memset(mask, 0, batch->length);
    else
        mask_and(mask, result->values.data, batch->length); /* a NULL holds 0 */
    return CALVE_OK;
}

calve_status calve_frame_open(calve_frame *f, calve_error *err) {
    CALVE_TRY(calve_buf_resize(&f->out.values, f->rows * calve_type_width(f->out.type), err));
    f->out.length = f->rows;
    return CALVE_OK;
}

void calve_frame_settle(calve_frame *f) {
    calve_column *out = &f->out;
    if (!out->valid.size || !memchr(out->valid.data, 0, f->rows)) {
        calve_buf_clear(&out->valid);
        return;
    }
    const uint8_t *restrict valid = out->valid.data;
    size_t width = calve_type_width(out->type), rows = f->rows;
    if (width == 1) {
        mask_and(out->values.data, valid, rows);
    } else if (width == 4) {
        uint32_t *restrict values = CALVE_VALUES(out, uint32_t);
        for (size_t i = 0; i < rows; i++) values[i] &= 0u - valid[i];
    } else {
        assert(width == 8);
        uint64_t *restrict values = CALVE_VALUES(out, uint64_t);
        for (size_t i = 0; i < rows; i++) values[i] &= (uint64_t)0 - valid[i];
    }
}

calve_status calve_frame_inherit_nulls(calve_frame *f, calve_error *err) {
    for (size_t i = 0; i < f->arg_count && f->rows; i++) {
        const uint8_t *valid = calve_column_validity(f->args[i].column);
        if (!valid) continue;
        if (!f->out.valid.size) CALVE_TRY(calve_buf_fill(&f->out.valid, 1, f->rows, err));
        if (f->args[i].step)
            mask_and(f->out.valid.data, valid, f->rows);
        else if (!valid[0])
            memset(f->out.valid.data, 0, f->rows);
    }
    calve_frame_settle(f);
    return CALVE_OK;
}

static calve_status blame(calve_frame *f, const calve_value *args, calve_status st, calve_error *err) {
    calve_error unused;
    calve_buf_clear(&f->text);
    if (st == CALVE_NO_MEMORY || calve_expr_format_with(&f->text, f->expr, args, &unused) != CALVE_OK)
        return st;
    return calve_error_wrap(err, st, "%s", calve_buf_text(&f->text));
}

static calve_status call_on_row(calve_value *out, calve_frame *f, size_t row, calve_arena *items,
                                calve_error *err) {
    const calve_routine *routine = calve_routine_of(f->expr);
    calve_value *args = (calve_value *)(void *)f->scratch.data;
    for (size_t i = 0; i < f->arg_count; i++) {
        const calve_frame *arg = &f->args[i];
        if (!arg->step)
            args[i] = arg->expr->value;
        else if (calve_type_is_nested(arg->expr->type))
            CALVE_TRY(calve_column_get_nested(&args[i], items, arg->column, row, err));
        else
            args[i] = calve_column_get(arg->column, row);
        if (!args[i].valid && !(routine->flags & CALVE_SEES_NULLS)) return CALVE_OK;
    }
    calve_buf_clear(&f->text);
    calve_status st =
        routine->row(out, &(calve_row_call){f->expr, routine, args, f->arg_count, &f->text}, err);
    return st == CALVE_OK ? st : blame(f, args, st, err);
}

calve_status calve_frame_by_row(calve_frame *f, calve_error *err) {
    calve_arena items = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_resize(&f->scratch, f->arg_count * sizeof(calve_value), err));
    for (size_t row = 0; row < f->rows; row++) {
        if (!calve_frame_is_active(f, row)) continue;
        calve_value result = {0};
        CALVE_CHECK(call_on_row(&result, f, row, &items, err));
        if (result.valid) CALVE_CHECK(calve_expr_put(&f->out, row, &result, err));
    }
    st = calve_column_append_nulls(&f->out, f->rows - f->out.length, err);
done:
    calve_arena_free(&items);
    return st;
}

calve_status calve_expr_put(calve_column *out, size_t row, const calve_value *value, calve_error *err) {
    if (row > out->length) CALVE_TRY(calve_column_append_nulls(out, row - out->length, err));
    uint8_t flag = value->integer != 0;
    int32_t narrow = (int32_t)value->integer;
    switch (out->type->kind) {
    case CALVE_BOOLEAN: CALVE_TRY(calve_buf_append(&out->values, &flag, 1, err)); break;
    case CALVE_INT:
    case CALVE_DATE: CALVE_TRY(calve_buf_append(&out->values, &narrow, 4, err)); break;
    case CALVE_LONG:
    case CALVE_TIMESTAMP:
    case CALVE_TIMESTAMPTZ: CALVE_TRY(calve_buf_append(&out->values, &value->integer, 8, err)); break;
    case CALVE_DOUBLE: CALVE_TRY(calve_buf_append(&out->values, &value->real, 8, err)); break;
    case CALVE_DECIMAL: CALVE_TRY(calve_buf_append(&out->values, &value->decimal, 16, err)); break;
    default: return calve_column_append_value(out, value, 1, err);
    }
    out->length++;
    return out->valid.size ? calve_buf_append(&out->valid, "\1", 1, err) : CALVE_OK;
}
