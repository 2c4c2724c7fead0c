/* map.c: the operators that work on one batch at a time: filter, project and relabel.
 *
 * Each slot has its own evaluators and output, so batches pass through on whichever thread read them. */
#include "base/bitset.h"
#include "column/field_index.h"
#include "ops/query/query.h"

typedef struct {
    calve_column *input; /* the batch that is being mapped, or NULL */
    size_t done, step;   /* how many of its rows have been, and may be at once */
    calve_column slice, batch;
    calve_evaluator **evaluators;
    calve_buf mask;
} map_slot;

typedef struct map_rows {
    calve_rows base;
    calve_rows *input;
    const calve_env *env;
    calve_status (*apply)(calve_column **batch, struct map_rows *self, map_slot *slot, calve_error *err);
    const calve_expr *condition;
    const calve_expr *const *exprs;
    size_t expr_count;
    bool may_widen; /* it computes values of no fixed width */
    size_t *moves;  /* for each output, the input column that it takes without a copy, or SIZE_MAX */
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

static calve_status make_ready(map_slot *slot, const map_rows *self, calve_error *err) {
    if (!slot->evaluators) {
        CALVE_TRY(calve_column_init(&slot->batch, self->base.schema, err));
        CALVE_TRY(calve_allocated(slot->evaluators = CALVE_NEW(calve_evaluator *, self->expr_count), err));
        slot->step = self->may_widen ? calve_batch_rows(&slot->batch, SIZE_MAX) : SIZE_MAX;
    }
    for (size_t i = 0; i < self->expr_count; i++)
        if (!slot->evaluators[i]) CALVE_TRY(calve_evaluator_new(&slot->evaluators[i], self->exprs[i], err));
    return CALVE_OK;
}

/* Maps the slot's input, or the next slice of it where the whole would make too large a batch. */
static calve_status map_step(calve_column **batch, map_rows *self, map_slot *slot, calve_error *err) {
    CALVE_TRY(calve_env_check(self->env, err)); /* the caller's own rows never look */
    CALVE_TRY(make_ready(slot, self, err));
    size_t length = slot->input->length, count = CALVE_MIN(length - slot->done, slot->step);
    *batch = slot->input;
    if (count < length) {
        if (!slot->slice.type) CALVE_TRY(calve_column_init(&slot->slice, self->input->schema, err));
        calve_column_clear(*batch = &slot->slice);
        CALVE_TRY(calve_column_append_range(*batch, slot->input, slot->done, count, err));
    }
    if ((slot->done += count) == length) slot->input = NULL, slot->done = 0;
    calve_column_clear(&slot->batch);
    CALVE_TRY(self->apply(batch, self, slot, err));
    if (self->may_widen) slot->step = calve_batch_rows(*batch, SIZE_MAX);
    return CALVE_OK;
}

static calve_status map_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    map_rows *self = (map_rows *)rows;
    map_slot *slot = self->slots;
    do {
        *batch = NULL;
        if (!slot->input) CALVE_TRY(calve_rows_next(&slot->input, self->input, err));
        if (slot->input) CALVE_TRY(map_step(batch, self, slot, err));
    } while (*batch && !(*batch)->length);
    return CALVE_OK;
}

static calve_status map_consume(void *context, calve_column *batch, unsigned index, calve_error *err) {
    map_rows *self = context;
    assert(index < self->slot_count);
    map_slot *slot = &self->slots[index];
    for (slot->input = batch; slot->input;) {
        CALVE_TRY(map_step(&batch, self, slot, err));
        if (batch->length) CALVE_TRY(self->consume(self->context, batch, index, err));
    }
    return CALVE_OK;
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
        calve_column_free(&slot->slice);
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
    self->base = (calve_rows){&ops, schema, (*rows)->expected_length};
    self->env = env;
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
    self->base.expected_length = 0;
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
    const calve_type *input = self->input->schema;
    bool *moved = CALVE_NEW(bool, input->field_count);
    CALVE_TRY(calve_allocated(moved, err));
    for (size_t i = 0; i < self->expr_count; i++) {
        self->moves[i] = SIZE_MAX;
        if (values[i]->op != CALVE_OP_COLUMN) continue;
        calve_field_span near = calve_fields_near_id(input, values[i]->field_id);
        size_t from = near.first;
        while (from < near.end && input->fields[from].id != values[i]->field_id) from++;
        if (from == near.end || moved[from]) continue;
        moved[from] = true;
        self->moves[i] = from;
    }
    for (size_t i = 0; i < self->expr_count; i++)
        self->may_widen |= self->moves[i] == SIZE_MAX && !calve_type_width(values[i]->type);
    calve_free(moved);
    return CALVE_OK;
}

calve_status calve_query_relabel(calve_rows **rows, const calve_env *env, const calve_type *schema,
                                 calve_error *err) {
    CALVE_TRY(map_new(rows, env, schema, err));
    for (size_t i = 0; i < schema->field_count; i++) ((map_rows *)*rows)->moves[i] = i;
    return CALVE_OK;
}
