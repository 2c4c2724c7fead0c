/* aggregate.c: hash aggregation. Each slot groups the batches that it reads, and the slots merge at the end.
 *
 * A DISTINCT aggregate only collects the distinct (keys, value) pairs, which are accumulated once merged. */
#include "column/compare.h"
#include "column/keyset.h"
#include "ops/query/accumulator.h"

/* An expression's values, with -0.0 turned to 0.0 where they are to be hashed. */
typedef struct {
    calve_evaluator *evaluator;
    calve_column copy;
} operand;

typedef struct {
    operand argument;
    calve_accumulator accumulator;
    calve_keyset *pairs;
} measure;

typedef struct {
    bool is_ready;
    operand *keys;
    measure *measures;
    const calve_column **columns; /* the keys, then a DISTINCT argument */
    calve_keyset *groups;         /* NULL without keys */
    calve_buf group_ids, pair_ids;
} partial;

typedef struct {
    calve_rows base;
    calve_rows *input;
    const calve_env *env;
    calve_grouping plan;
    partial *slots;
    unsigned slot_count;
    bool is_merged;
    size_t given;
    calve_column batch;
} aggregate_rows;

static void operand_free(operand *o) {
    calve_evaluator_free(o->evaluator);
    calve_column_free(&o->copy);
}

static void partial_free(partial *p, const calve_grouping *plan) {
    for (size_t i = 0; p->keys && i < plan->key_count; i++) operand_free(&p->keys[i]);
    for (size_t i = 0; p->measures && i < plan->aggregate_count; i++) {
        operand_free(&p->measures[i].argument);
        calve_accumulator_free(&p->measures[i].accumulator);
        calve_keyset_free(p->measures[i].pairs);
    }
    calve_free(p->keys);
    calve_free(p->measures);
    calve_free((void *)p->columns);
    calve_keyset_free(p->groups);
    calve_buf_free(&p->group_ids);
    calve_buf_free(&p->pair_ids);
    *p = (partial){0};
}

static calve_status operand_init(operand *o, const calve_expr *expr, calve_error *err) {
    CALVE_TRY(calve_evaluator_new(&o->evaluator, expr, err));
    return calve_column_init(&o->copy, expr->type, err);
}

/* `types` has room for the keys and one more. */
static calve_status partial_init(partial *p, const calve_grouping *plan, const calve_type **types,
                                 calve_error *err) {
    CALVE_TRY(calve_allocated(p->keys = CALVE_NEW(operand, plan->key_count), err));
    CALVE_TRY(calve_allocated(p->measures = CALVE_NEW(measure, plan->aggregate_count), err));
    CALVE_TRY(calve_allocated(p->columns = CALVE_NEW(const calve_column *, plan->key_count + 1), err));
    for (size_t i = 0; i < plan->key_count; i++) {
        types[i] = plan->keys[i]->type;
        CALVE_TRY(operand_init(&p->keys[i], plan->keys[i], err));
    }
    if (plan->key_count) CALVE_TRY(calve_keyset_new(&p->groups, types, plan->key_count, err));
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const calve_aggregate *aggregate = &plan->aggregates[i];
        measure *m = &p->measures[i];
        m->accumulator.aggregate = aggregate;
        CALVE_TRY(calve_accumulator_grow(&m->accumulator, 1, err));
        if (!aggregate->argument) continue;
        CALVE_TRY(operand_init(&m->argument, aggregate->argument, err));
        types[plan->key_count] = aggregate->argument->type;
        if (aggregate->distinct) CALVE_TRY(calve_keyset_new(&m->pairs, types, plan->key_count + 1, err));
    }
    return CALVE_OK;
}

static calve_status make_ready(partial *p, const calve_grouping *plan, calve_error *err) {
    if (p->is_ready) return CALVE_OK;
    const calve_type **types = CALVE_NEW(const calve_type *, plan->key_count + 1);
    calve_status st = types ? partial_init(p, plan, types, err) : calve_error_nomem(err);
    calve_free((void *)types);
    p->is_ready = st == CALVE_OK;
    if (!p->is_ready) partial_free(p, plan);
    return st;
}

static size_t group_count(const partial *p) {
    return p->groups ? calve_keyset_count(p->groups) : 1;
}

static calve_status evaluate_key(const calve_column **out, operand *o, const calve_column *batch,
                                 calve_error *err) {
    CALVE_TRY(calve_evaluate(out, o->evaluator, batch, NULL, err));
    if (!calve_type_is_floating(o->copy.type) && !calve_type_is_nested(o->copy.type)) return CALVE_OK;
    calve_column_clear(&o->copy);
    CALVE_TRY(calve_column_append_range(&o->copy, *out, 0, batch->length, err));
    calve_column_unify_zeros(&o->copy);
    *out = &o->copy;
    return CALVE_OK;
}

/* The group of each row of `p->columns`, or NULL when there are no keys. */
static calve_status find_groups(const uint32_t **out, partial *p, const calve_grouping *plan, size_t count,
                                calve_error *err) {
    *out = NULL;
    if (!p->groups) return CALVE_OK;
    CALVE_TRY(calve_buf_resize(&p->group_ids, count * sizeof(uint32_t), err));
    uint32_t *ids = (uint32_t *)(void *)p->group_ids.data;
    CALVE_TRY(calve_keyset_add(ids, p->groups, p->columns, err));
    for (size_t i = 0; i < plan->aggregate_count; i++)
        CALVE_TRY(calve_accumulator_grow(&p->measures[i].accumulator, group_count(p), err));
    *out = ids;
    return CALVE_OK;
}

static calve_status add_pairs(partial *p, measure *m, size_t count, calve_error *err) {
    CALVE_TRY(calve_buf_resize(&p->pair_ids, count * sizeof(uint32_t), err));
    return calve_keyset_add((uint32_t *)(void *)p->pair_ids.data, m->pairs, p->columns, err);
}

static calve_status consume(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    aggregate_rows *self = context;
    const calve_grouping *plan = &self->plan;
    assert(slot < self->slot_count);
    partial *p = &self->slots[slot];
    CALVE_TRY(make_ready(p, plan, err));
    for (size_t i = 0; i < plan->key_count; i++)
        CALVE_TRY(evaluate_key(&p->columns[i], &p->keys[i], batch, err));
    const uint32_t *groups;
    CALVE_TRY(find_groups(&groups, p, plan, batch->length, err));
    for (measure *m = p->measures; m < p->measures + plan->aggregate_count; m++) {
        if (m->pairs) {
            CALVE_TRY(evaluate_key(&p->columns[plan->key_count], &m->argument, batch, err));
            CALVE_TRY(add_pairs(p, m, batch->length, err));
            continue;
        }
        const calve_column *values = NULL;
        if (m->argument.evaluator)
            CALVE_TRY(calve_evaluate(&values, m->argument.evaluator, batch, NULL, err));
        CALVE_TRY(calve_accumulator_add(&m->accumulator, values, groups, batch->length, err));
    }
    return CALVE_OK;
}

/* Points `p->columns` at some of the entries of `set`, which holds pairs of `m`, or groups if that is NULL.
 */
static calve_status load_keys(aggregate_rows *self, partial *p, measure *m, const calve_keyset *set,
                              size_t first, size_t count, calve_error *err) {
    CALVE_TRY(calve_env_check(self->env, err));
    for (size_t i = 0; i < self->plan.key_count + (m != NULL); i++) {
        calve_column *column = i < self->plan.key_count ? &p->keys[i].copy : &m->argument.copy;
        calve_column_clear(column);
        CALVE_TRY(calve_keyset_append_keys(column, set, i, first, count, err));
        p->columns[i] = column;
    }
    return CALVE_OK;
}

static size_t next_count(size_t first, size_t total) {
    return CALVE_MIN(total - first, (size_t)CALVE_BATCH_ROWS);
}

static calve_status merge_slot(aggregate_rows *self, partial *into, const partial *from, calve_error *err) {
    for (size_t first = 0, count; (count = next_count(first, group_count(from))); first += count) {
        const uint32_t *groups;
        CALVE_TRY(load_keys(self, into, NULL, from->groups, first, count, err));
        CALVE_TRY(find_groups(&groups, into, &self->plan, count, err));
        for (size_t i = 0; i < self->plan.aggregate_count; i++)
            CALVE_TRY(calve_accumulator_merge(&into->measures[i].accumulator, &from->measures[i].accumulator,
                                              first, groups, count, err));
    }
    for (size_t i = 0; i < self->plan.aggregate_count; i++) {
        const calve_keyset *pairs = from->measures[i].pairs;
        if (!pairs) continue;
        for (size_t first = 0, count; (count = next_count(first, calve_keyset_count(pairs)));
             first += count) {
            CALVE_TRY(load_keys(self, into, &into->measures[i], pairs, first, count, err));
            CALVE_TRY(add_pairs(into, &into->measures[i], count, err));
        }
    }
    return CALVE_OK;
}

static calve_status accumulate_pairs(aggregate_rows *self, partial *p, measure *m, calve_error *err) {
    for (size_t first = 0, count; (count = next_count(first, calve_keyset_count(m->pairs))); first += count) {
        const uint32_t *groups;
        CALVE_TRY(load_keys(self, p, m, m->pairs, first, count, err));
        CALVE_TRY(find_groups(&groups, p, &self->plan, count, err));
        CALVE_TRY(calve_accumulator_add(&m->accumulator, &m->argument.copy, groups, count, err));
    }
    return CALVE_OK;
}

static calve_status aggregate_input(aggregate_rows *self, calve_error *err) {
    partial *whole = &self->slots[0];
    CALVE_TRY(make_ready(whole, &self->plan, err));
    CALVE_TRY(calve_rows_each(self->input, consume, self, err));
    for (unsigned i = 1; i < self->slot_count; i++) {
        if (self->slots[i].is_ready) CALVE_TRY(merge_slot(self, whole, &self->slots[i], err));
        partial_free(&self->slots[i], &self->plan);
    }
    for (size_t i = 0; i < self->plan.aggregate_count; i++)
        if (whole->measures[i].pairs) CALVE_TRY(accumulate_pairs(self, whole, &whole->measures[i], err));
    self->is_merged = true;
    return calve_column_init(&self->batch, self->base.schema, err);
}

static calve_status aggregate_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    aggregate_rows *self = (aggregate_rows *)rows;
    if (!self->is_merged) CALVE_TRY(aggregate_input(self, err));
    const partial *whole = &self->slots[0];
    size_t first = self->given, count = next_count(first, group_count(whole));
    if (!count) return CALVE_OK;
    calve_column_clear(&self->batch);
    calve_column *column = self->batch.children;
    for (size_t i = 0; i < self->plan.key_count; i++)
        CALVE_TRY(calve_keyset_append_keys(column++, whole->groups, i, first, count, err));
    for (size_t i = 0; i < self->plan.aggregate_count; i++)
        CALVE_TRY(calve_accumulator_results(column++, &whole->measures[i].accumulator, first, count, err));
    self->given += count;
    *batch = &self->batch;
    return calve_column_extend(&self->batch, NULL, count, err);
}

static void aggregate_free(calve_rows *rows) {
    aggregate_rows *self = (aggregate_rows *)rows;
    for (unsigned i = 0; i < self->slot_count; i++) partial_free(&self->slots[i], &self->plan);
    calve_column_free(&self->batch);
    calve_rows_free(self->input);
    calve_free(self->slots);
    calve_free(self);
}

calve_status calve_query_aggregate(calve_rows **rows, const calve_env *env, const calve_grouping *grouping,
                                   calve_error *err) {
    static const calve_rows_ops ops = {.next = aggregate_next, .free = aggregate_free};
    unsigned slot_count = calve_pool_slots(env->pool);
    aggregate_rows *self = CALVE_NEW(aggregate_rows, 1);
    partial *slots = CALVE_NEW(partial, slot_count);
    if (!self || !slots) {
        calve_free(self);
        calve_free(slots);
        return calve_error_nomem(err);
    }
    *self = (aggregate_rows){{&ops, grouping->schema}, *rows, env, *grouping, slots, slot_count};
    *rows = &self->base;
    return CALVE_OK;
}
