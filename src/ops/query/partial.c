/* partial.c: see partial.h. */
#include "ops/query/partial.h"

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
    calve_keyset *pairs; /* NULL while there are none */
    calve_saved_states saved;
} measure;

struct calve_partial {
    const calve_env *env;
    const calve_grouping *plan;
    operand *keys;
    measure *measures;
    const calve_type **types;     /* of the keys, with room for one more */
    const calve_column **columns; /* the keys, then a DISTINCT argument or the saved states */
    calve_keyset *groups;         /* NULL without keys */
    CALVE_VEC(uint32_t) ids;
};

static void operand_free(operand *o) {
    calve_evaluator_free(o->evaluator);
    calve_column_free(&o->copy);
}

void calve_partial_free(calve_partial *p) {
    if (!p) return;
    for (size_t i = 0; p->keys && i < p->plan->key_count; i++) operand_free(&p->keys[i]);
    for (size_t i = 0; p->measures && i < p->plan->aggregate_count; i++) {
        operand_free(&p->measures[i].argument);
        calve_accumulator_free(&p->measures[i].accumulator);
        calve_keyset_free(p->measures[i].pairs);
        calve_saved_states_free(&p->measures[i].saved);
    }
    calve_free(p->keys);
    calve_free(p->measures);
    calve_free((void *)p->types);
    calve_free((void *)p->columns);
    calve_keyset_free(p->groups);
    CALVE_VEC_FREE(&p->ids);
    calve_free(p);
}

static calve_status operand_init(operand *o, const calve_expr *expr, calve_error *err) {
    CALVE_TRY(calve_evaluator_new(&o->evaluator, expr, err));
    return calve_column_init(&o->copy, expr->type, err);
}

static calve_status clear_groups(calve_partial *p, calve_error *err) {
    calve_keyset_free(p->groups);
    p->groups = NULL;
    for (size_t i = 0; i < p->plan->aggregate_count; i++) {
        calve_accumulator_free(&p->measures[i].accumulator);
        CALVE_TRY(calve_accumulator_grow(&p->measures[i].accumulator, 1, err));
    }
    return p->plan->key_count ? calve_keyset_new(&p->groups, p->types, p->plan->key_count, err) : CALVE_OK;
}

static calve_status set_up(calve_partial *p, calve_error *err) {
    const calve_grouping *plan = p->plan;
    p->keys = CALVE_NEW(operand, plan->key_count);
    p->measures = CALVE_NEW(measure, plan->aggregate_count);
    p->types = CALVE_NEW(const calve_type *, plan->key_count + 1);
    p->columns = CALVE_NEW(const calve_column *, plan->key_count + 2 * plan->aggregate_count);
    if (!p->keys || !p->measures || !p->types || !p->columns) return calve_error_nomem(err);
    for (size_t i = 0; i < plan->key_count; i++) {
        p->types[i] = plan->keys[i]->type;
        CALVE_TRY(operand_init(&p->keys[i], plan->keys[i], err));
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const calve_aggregate *aggregate = p->measures[i].accumulator.aggregate = &plan->aggregates[i];
        if (aggregate->argument) CALVE_TRY(operand_init(&p->measures[i].argument, aggregate->argument, err));
    }
    return clear_groups(p, err);
}

calve_status calve_partial_new(calve_partial **out, const calve_env *env, const calve_grouping *plan,
                               calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_partial, 1), err));
    **out = (calve_partial){env, plan};
    calve_status st = set_up(*out, err);
    if (st != CALVE_OK) {
        calve_partial_free(*out);
        *out = NULL;
    }
    return st;
}

size_t calve_partial_size(const calve_partial *p) {
    size_t size = p->groups ? calve_keyset_size(p->groups) : 0;
    for (const measure *m = p->measures; m < p->measures + p->plan->aggregate_count; m++)
        size += calve_accumulator_size(&m->accumulator) + (m->pairs ? calve_keyset_size(m->pairs) : 0);
    return size;
}

static size_t group_count(const calve_partial *p) {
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
static calve_status find_groups(const uint32_t **out, calve_partial *p, size_t count, calve_error *err) {
    *out = NULL;
    if (!p->groups) return CALVE_OK;
    CALVE_TRY(CALVE_VEC_RESERVE(&p->ids, count, err));
    CALVE_TRY(calve_keyset_add(p->ids.items, p->groups, p->columns, err));
    for (size_t i = 0; i < p->plan->aggregate_count; i++)
        CALVE_TRY(calve_accumulator_grow(&p->measures[i].accumulator, group_count(p), err));
    *out = p->ids.items;
    return CALVE_OK;
}

/* Those in `p->columns`. It spoils the result of find_groups(). */
static calve_status add_pairs(calve_partial *p, measure *m, size_t count, calve_error *err) {
    p->types[p->plan->key_count] = m->argument.copy.type;
    if (!m->pairs) CALVE_TRY(calve_keyset_new(&m->pairs, p->types, p->plan->key_count + 1, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&p->ids, count, err));
    return calve_keyset_add(p->ids.items, m->pairs, p->columns, err);
}

static void drop_pairs(measure *m) {
    calve_keyset_free(m->pairs);
    m->pairs = NULL;
}

calve_status calve_partial_add(calve_partial *p, const calve_column *batch, calve_error *err) {
    const calve_grouping *plan = p->plan;
    measure *end = p->measures + plan->aggregate_count;
    for (size_t i = 0; i < plan->key_count; i++)
        CALVE_TRY(evaluate_key(&p->columns[i], &p->keys[i], batch, err));
    const uint32_t *groups;
    CALVE_TRY(find_groups(&groups, p, batch->length, err));
    for (measure *m = p->measures; m < end; m++) {
        if (m->accumulator.aggregate->distinct) continue;
        const calve_column *values = NULL;
        if (m->argument.evaluator)
            CALVE_TRY(calve_evaluate(&values, m->argument.evaluator, batch, NULL, err));
        CALVE_TRY(calve_accumulator_add(&m->accumulator, values, groups, batch->length, err));
    }
    for (measure *m = p->measures; m < end; m++) {
        if (!m->accumulator.aggregate->distinct) continue;
        CALVE_TRY(evaluate_key(&p->columns[plan->key_count], &m->argument, batch, err));
        CALVE_TRY(add_pairs(p, m, batch->length, err));
    }
    return CALVE_OK;
}

/* How many to take next of the `total` entries of a table of this size. */
static size_t next_count(size_t size, size_t first, size_t total) {
    size_t fitting = calve_mem_batch() / (size / (total + 1) + 1) + 1;
    return CALVE_MIN(total - first, CALVE_MIN(fitting, (size_t)CALVE_BATCH_ROWS));
}

static size_t next_groups(const calve_partial *p, size_t first) {
    return next_count(calve_partial_size(p), first, group_count(p));
}

static size_t next_pairs(const measure *m, size_t first) {
    return m->pairs ? next_count(calve_keyset_size(m->pairs), first, calve_keyset_count(m->pairs)) : 0;
}

/* Points `p->columns` at some of the entries of `set`, which holds pairs of `m`, or groups if that is NULL.
 */
static calve_status load_keys(calve_partial *p, measure *m, const calve_keyset *set, size_t first,
                              size_t count, calve_error *err) {
    CALVE_TRY(calve_env_check(p->env, err));
    for (size_t i = 0; i < p->plan->key_count + (m != NULL); i++) {
        calve_column *column = i < p->plan->key_count ? &p->keys[i].copy : &m->argument.copy;
        calve_column_clear(column);
        CALVE_TRY(calve_keyset_append_keys(column, set, i, first, count, err));
        p->columns[i] = column;
    }
    return CALVE_OK;
}

calve_status calve_partial_merge(calve_partial *p, const calve_partial *from, calve_error *err) {
    for (size_t first = 0, count; (count = next_groups(from, first)); first += count) {
        const uint32_t *groups;
        CALVE_TRY(load_keys(p, NULL, from->groups, first, count, err));
        CALVE_TRY(find_groups(&groups, p, count, err));
        for (size_t i = 0; i < p->plan->aggregate_count; i++)
            CALVE_TRY(calve_accumulator_merge(&p->measures[i].accumulator, &from->measures[i].accumulator,
                                              first, groups, count, err));
    }
    for (size_t i = 0; i < p->plan->aggregate_count; i++) {
        const measure *theirs = &from->measures[i];
        for (size_t first = 0, count; (count = next_pairs(theirs, first)); first += count) {
            CALVE_TRY(load_keys(p, &p->measures[i], theirs->pairs, first, count, err));
            CALVE_TRY(add_pairs(p, &p->measures[i], count, err));
        }
    }
    return CALVE_OK;
}

calve_status calve_partial_settle(calve_partial *p, calve_error *err) {
    for (measure *m = p->measures; m < p->measures + p->plan->aggregate_count; m++) {
        for (size_t first = 0, count; (count = next_pairs(m, first)); first += count) {
            const uint32_t *groups;
            CALVE_TRY(load_keys(p, m, m->pairs, first, count, err));
            CALVE_TRY(find_groups(&groups, p, count, err));
            CALVE_TRY(calve_accumulator_add(&m->accumulator, &m->argument.copy, groups, count, err));
        }
        drop_pairs(m);
    }
    return CALVE_OK;
}

calve_status calve_partial_results(calve_column *batch, const calve_partial *p, size_t first,
                                   calve_error *err) {
    size_t count = next_groups(p, first);
    calve_column_clear(batch);
    calve_column *column = batch->children;
    for (size_t i = 0; i < p->plan->key_count; i++)
        CALVE_TRY(calve_keyset_append_keys(column++, p->groups, i, first, count, err));
    for (size_t i = 0; i < p->plan->aggregate_count; i++)
        CALVE_TRY(calve_accumulator_results(column++, &p->measures[i].accumulator, first, count, err));
    return calve_column_extend(batch, NULL, count, err);
}

calve_status calve_partial_send_groups(calve_partial *p, calve_shuffle *to, calve_error *err) {
    for (size_t first = 0, count; (count = next_groups(p, first)); first += count) {
        size_t width = p->plan->key_count;
        CALVE_TRY(load_keys(p, NULL, p->groups, first, count, err));
        for (measure *m = p->measures; m < p->measures + p->plan->aggregate_count; m++) {
            CALVE_TRY(calve_accumulator_save(&m->saved, &m->accumulator, first, count, err));
            p->columns[width++] = &m->saved.cells;
            if (calve_aggregate_keeps_values(m->accumulator.aggregate)) p->columns[width++] = &m->saved.kept;
        }
        CALVE_TRY(calve_shuffle_add(to, CALVE_HELD, p->columns, width, err));
    }
    return clear_groups(p, err);
}

calve_status calve_partial_take_groups(calve_partial *p, const calve_column *batch, calve_error *err) {
    const calve_column *column = batch->children;
    const uint32_t *groups;
    for (size_t i = 0; i < p->plan->key_count; i++) p->columns[i] = column++;
    CALVE_TRY(find_groups(&groups, p, batch->length, err));
    for (measure *m = p->measures; m < p->measures + p->plan->aggregate_count; m++) {
        const calve_column *cells = column++;
        const calve_column *kept = calve_aggregate_keeps_values(m->accumulator.aggregate) ? column++ : NULL;
        CALVE_TRY(calve_accumulator_restore(&m->accumulator, cells, kept, groups, err));
    }
    return CALVE_OK;
}

calve_status calve_partial_send_pairs(calve_partial *p, size_t aggregate, calve_shuffle *to,
                                      calve_error *err) {
    measure *m = &p->measures[aggregate];
    for (size_t first = 0, count; (count = next_pairs(m, first)); first += count) {
        CALVE_TRY(load_keys(p, m, m->pairs, first, count, err));
        CALVE_TRY(calve_shuffle_add(to, CALVE_HELD, p->columns, p->plan->key_count + 1, err));
    }
    drop_pairs(m);
    return CALVE_OK;
}

calve_status calve_partial_take_pairs(calve_partial *p, size_t aggregate, const calve_column *batch,
                                      calve_error *err) {
    for (size_t i = 0; i < batch->child_count; i++) p->columns[i] = &batch->children[i];
    return add_pairs(p, &p->measures[aggregate], batch->length, err);
}
