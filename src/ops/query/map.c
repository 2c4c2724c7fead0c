/* map.c: the operators that turn each batch into one other: filter, project and relabel.
 *
 * Each slot has its own evaluators and output, so batches pass through on whichever thread read them. */
#include "base/bitset.h"
#include "ops/query/query.h"

typedef struct {
    calve_column batch;
    calve_evaluator **evaluators;
    calve_buf mask;
} map_slot;

typedef struct map_rows {
    calve_rows base;
    calve_rows *input;
    calve_status (*apply)(calve_column **batch, struct map_rows *self, map_slot *slot, calve_error *err);
    const calve_expr *condition;
    const calve_expr *const *exprs;
    size_t expr_count;
    size_t *moves; /* for each output, the input column that it takes without a copy, or SIZE_MAX */
    map_slot *slots;
    unsigned slot_count;
    calve_batch_fn consume;
    void *context;
} map_rows;

static calve_status filter_batch(calve_column **batch, map_rows *self, map_slot *slot, calve_error *err) {
    (void)self;
    size_t length = (*batch)->length;
    calve_buf_clear(&slot->mask);
    CALVE_TRY(calve_buf_fill(&slot->mask, 1, length, err));
    CALVE_TRY(calve_evaluate_filter(slot->mask.data, slot->evaluators[0], *batch, err));
    if (calve_mask_count(slot->mask.data, length) == length) return CALVE_OK;
    CALVE_TRY(calve_column_append_masked(&slot->batch, *batch, slot->mask.data, err));
    *batch = &slot->batch;
    return CALVE_OK;
}

static calve_status project_batch(calve_column **batch, map_rows *self, map_slot *slot, calve_error *err) {
    calve_column *in = *batch, *out = &slot->batch;
    for (size_t i = 0; i < self->expr_count; i++) {
        if (self->moves[i] != SIZE_MAX) continue;
        const calve_column *values;
        CALVE_TRY(calve_evaluate(&values, slot->evaluators[i], in, NULL, err));
        CALVE_TRY(calve_column_append_range(&out->children[i], values, 0, in->length, err));
    }
    for (size_t i = 0; i < out->child_count; i++)
        if (self->moves[i] != SIZE_MAX) calve_column_swap(&out->children[i], &in->children[self->moves[i]]);
    CALVE_TRY(calve_column_extend(out, NULL, in->length, err));
    calve_column_clear(in);
    *batch = out;
    return CALVE_OK;
}

static calve_status map_batch(calve_column **batch, map_rows *self, unsigned index, calve_error *err) {
    assert(index < self->slot_count);
    map_slot *slot = &self->slots[index];
    if (!slot->evaluators) {
        CALVE_TRY(calve_column_init(&slot->batch, self->base.schema, err));
        CALVE_TRY(calve_allocated(slot->evaluators = CALVE_NEW(calve_evaluator *, self->expr_count), err));
    }
    for (size_t i = 0; i < self->expr_count; i++)
        if (!slot->evaluators[i]) CALVE_TRY(calve_evaluator_new(&slot->evaluators[i], self->exprs[i], err));
    calve_column_clear(&slot->batch);
    return self->apply(batch, self, slot, err);
}

static calve_status map_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    map_rows *self = (map_rows *)rows;
    do {
        CALVE_TRY(calve_rows_next(batch, self->input, err));
        if (*batch) CALVE_TRY(map_batch(batch, self, 0, err));
    } while (*batch && !(*batch)->length);
    return CALVE_OK;
}

static calve_status map_consume(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    map_rows *self = context;
    CALVE_TRY(map_batch(&batch, self, slot, err));
    return batch->length ? self->consume(self->context, batch, slot, err) : CALVE_OK;
}

static calve_status map_each(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    map_rows *self = (map_rows *)rows;
    self->consume = consume;
    self->context = context;
    return calve_rows_each(self->input, map_consume, self, err);
}

static void map_free(calve_rows *rows) {
    map_rows *self = (map_rows *)rows;
    for (unsigned i = 0; self->slots && i < self->slot_count; i++) {
        map_slot *slot = &self->slots[i];
        for (size_t j = 0; slot->evaluators && j < self->expr_count; j++)
            calve_evaluator_free(slot->evaluators[j]);
        calve_free((void *)slot->evaluators);
        calve_column_free(&slot->batch);
        calve_buf_free(&slot->mask);
    }
    calve_rows_free(self->input);
    calve_free(self->slots);
    calve_free(self->moves);
    calve_free(self);
}

static calve_status map_new(calve_rows **rows, const calve_env *env, const calve_type *schema,
                            calve_error *err) {
    static const calve_rows_ops ops = {.next = map_next, .each = map_each, .free = map_free};
    map_rows *self = CALVE_NEW(map_rows, 1);
    CALVE_TRY(calve_allocated(self, err));
    self->base = (calve_rows){&ops, schema};
    self->apply = project_batch;
    self->slot_count = calve_pool_slots(env->pool);
    self->slots = CALVE_NEW(map_slot, self->slot_count);
    self->moves = CALVE_NEW(size_t, schema->field_count);
    if (!self->slots || !self->moves) {
        map_free(&self->base);
        return calve_error_nomem(err);
    }
    self->input = *rows;
    *rows = &self->base;
    return CALVE_OK;
}

calve_status calve_query_filter(calve_rows **rows, const calve_env *env, const calve_expr *condition,
                                calve_error *err) {
    CALVE_TRY(map_new(rows, env, (*rows)->schema, err));
    map_rows *self = (map_rows *)*rows;
    self->apply = filter_batch;
    self->condition = condition;
    self->exprs = &self->condition;
    self->expr_count = 1;
    return CALVE_OK;
}

calve_status calve_query_project(calve_rows **rows, const calve_env *env, const calve_type *schema,
                                 const calve_expr *const *values, calve_error *err) {
    CALVE_TRY(map_new(rows, env, schema, err));
    map_rows *self = (map_rows *)*rows;
    self->exprs = values;
    self->expr_count = schema->field_count;
    for (size_t i = 0; i < self->expr_count; i++) self->moves[i] = SIZE_MAX;
    const calve_type *input = self->input->schema;
    for (size_t from = 0; from < input->field_count; from++) {
        for (size_t i = 0; i < self->expr_count; i++) {
            if (values[i]->op != CALVE_OP_COLUMN || values[i]->field_id != input->fields[from].id) continue;
            self->moves[i] = from;
            break;
        }
    }
    return CALVE_OK;
}

calve_status calve_query_relabel(calve_rows **rows, const calve_env *env, const calve_type *schema,
                                 calve_error *err) {
    CALVE_TRY(map_new(rows, env, schema, err));
    for (size_t i = 0; i < schema->field_count; i++) ((map_rows *)*rows)->moves[i] = i;
    return CALVE_OK;
}
