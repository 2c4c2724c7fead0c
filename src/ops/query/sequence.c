/* sequence.c: the operators that decide which rows come, and in what order: range, concat, limit and sort. */
#include "ops/query/query.h"

typedef struct {
    calve_rows base;
    const calve_env *env;
    uint64_t next, step, left; /* unsigned, so that stepping past the last value may wrap */
    calve_column batch;
} range_rows;

static calve_status range_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    range_rows *self = (range_rows *)rows;
    size_t count = (size_t)CALVE_MIN(self->left, (uint64_t)CALVE_BATCH_ROWS);
    if (!count) return CALVE_OK;
    CALVE_TRY(calve_env_check(self->env, err));
    if (!self->batch.type) CALVE_TRY(calve_column_init(&self->batch, rows->schema, err));
    calve_column_clear(&self->batch);
    if (self->batch.child_count) {
        calve_column *numbers = &self->batch.children[0];
        CALVE_TRY(calve_buf_resize(&numbers->values, count * sizeof(uint64_t), err));
        for (size_t i = 0; i < count; i++) CALVE_VALUES(numbers, uint64_t)[i] = self->next + i * self->step;
        CALVE_TRY(calve_column_extend(numbers, NULL, count, err));
    }
    self->next += count * self->step;
    self->left -= count;
    *batch = &self->batch;
    return calve_column_extend(&self->batch, NULL, count, err);
}

static void range_free(calve_rows *rows) {
    calve_column_free(&((range_rows *)rows)->batch);
    calve_free(rows);
}

calve_status calve_query_range(calve_rows **out, const calve_env *env, const calve_type *schema,
                               int64_t start, int64_t step, uint64_t count, calve_error *err) {
    static const calve_rows_ops ops = {.next = range_next, .free = range_free};
    range_rows *self = CALVE_NEW(range_rows, 1);
    CALVE_TRY(calve_allocated(self, err));
    *self = (range_rows){{&ops, schema}, env, (uint64_t)start, (uint64_t)step, count};
    *out = &self->base;
    return CALVE_OK;
}

typedef struct {
    calve_rows base;
    CALVE_VEC(calve_rows *) inputs;
    size_t current;
} concat_rows;

static calve_status concat_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    concat_rows *self = (concat_rows *)rows;
    for (; self->current < self->inputs.count; self->current++) {
        CALVE_TRY(calve_rows_next(batch, self->inputs.items[self->current], err));
        if (*batch) break;
    }
    return CALVE_OK;
}

static calve_status concat_each(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    concat_rows *self = (concat_rows *)rows;
    for (size_t i = 0; i < self->inputs.count; i++)
        CALVE_TRY(calve_rows_each(self->inputs.items[i], consume, context, err));
    return CALVE_OK;
}

static void concat_free(calve_rows *rows) {
    concat_rows *self = (concat_rows *)rows;
    for (size_t i = 0; i < self->inputs.count; i++) calve_rows_free(self->inputs.items[i]);
    CALVE_VEC_FREE(&self->inputs);
    calve_free(self);
}

calve_status calve_query_concat(calve_rows **rows, calve_rows *more, calve_error *err) {
    static const calve_rows_ops ops = {.next = concat_next, .each = concat_each, .free = concat_free};
    /* A concatenation grows in place, so that a long UNION is not a deep one. */
    bool is_new = (*rows)->ops != &ops;
    concat_rows *self = is_new ? CALVE_NEW(concat_rows, 1) : (concat_rows *)*rows;
    if (!self || CALVE_VEC_RESERVE(&self->inputs, 2, err) != CALVE_OK) {
        if (is_new) calve_free(self);
        calve_rows_free(more);
        return calve_error_nomem(err);
    }
    self->base = (calve_rows){&ops, (*rows)->schema};
    if (is_new) self->inputs.items[self->inputs.count++] = *rows;
    self->inputs.items[self->inputs.count++] = more;
    *rows = &self->base;
    return CALVE_OK;
}

typedef struct {
    calve_rows base;
    calve_rows *input;
    uint64_t to_skip, left;
    calve_column tail; /* of the batch in which the offset falls */
} limit_rows;

static calve_status limit_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    limit_rows *self = (limit_rows *)rows;
    if (!self->left) return CALVE_OK;
    for (;; self->to_skip -= (*batch)->length) {
        CALVE_TRY(calve_rows_next(batch, self->input, err));
        if (!*batch) return CALVE_OK;
        if ((*batch)->length > self->to_skip) break;
    }
    if (self->to_skip) {
        size_t first = (size_t)self->to_skip;
        CALVE_TRY(calve_column_init(&self->tail, rows->schema, err));
        CALVE_TRY(calve_column_append_range(&self->tail, *batch, first, (*batch)->length - first, err));
        self->to_skip = 0;
        *batch = &self->tail;
    }
    if ((*batch)->length > self->left) calve_column_truncate(*batch, (size_t)self->left);
    self->left -= (*batch)->length;
    return CALVE_OK;
}

static void limit_free(calve_rows *rows) {
    limit_rows *self = (limit_rows *)rows;
    calve_column_free(&self->tail);
    calve_rows_free(self->input);
    calve_free(self);
}

calve_status calve_query_limit(calve_rows **rows, uint64_t offset, uint64_t count, calve_error *err) {
    static const calve_rows_ops ops = {.next = limit_next, .free = limit_free};
    limit_rows *self = CALVE_NEW(limit_rows, 1);
    CALVE_TRY(calve_allocated(self, err));
    *self = (limit_rows){{&ops, (*rows)->schema}, *rows, offset, count};
    *rows = &self->base;
    return CALVE_OK;
}

typedef struct {
    calve_rows base;
    calve_rows *input, *sorted;
    const calve_env *env;
    calve_sorter_options options;
} sort_rows;

/* It reads in order, so that ties come out the same way every time. */
static calve_status sort_input(sort_rows *self, calve_error *err) {
    calve_sorter *sorter;
    CALVE_TRY(calve_sorter_new(&sorter, self->env, self->base.schema, &self->options, err));
    calve_status st;
    for (;;) {
        calve_column *batch;
        CALVE_CHECK(calve_rows_next(&batch, self->input, err));
        if (!batch) return calve_sorter_finish(&self->sorted, sorter, err);
        CALVE_CHECK(calve_sorter_add(sorter, batch, NULL, err));
    }
done:
    calve_sorter_free(sorter);
    return st;
}

static calve_status sort_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    sort_rows *self = (sort_rows *)rows;
    if (!self->sorted) CALVE_TRY(sort_input(self, err));
    return calve_rows_next(batch, self->sorted, err);
}

static void sort_free(calve_rows *rows) {
    sort_rows *self = (sort_rows *)rows;
    calve_rows_free(self->sorted);
    calve_rows_free(self->input);
    calve_free(self);
}

calve_status calve_query_sort(calve_rows **rows, const calve_env *env, const calve_sorter_options *options,
                              calve_error *err) {
    static const calve_rows_ops ops = {.next = sort_next, .free = sort_free};
    sort_rows *self = CALVE_NEW(sort_rows, 1);
    CALVE_TRY(calve_allocated(self, err));
    *self = (sort_rows){{&ops, (*rows)->schema}, *rows, NULL, env, *options};
    *rows = &self->base;
    return CALVE_OK;
}
