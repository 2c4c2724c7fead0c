/* aggregate.c: hash aggregation. Each slot groups the batches that it reads, and the slots merge at the end.
 *
 * Past the memory limit, a slot sends what it has to shuffles and starts afresh. The pairs of each DISTINCT
 * aggregate then meet part by part and become groups, and last the groups meet and become results. */
#include "ops/query/partial.h"
#include "storage/spill.h"

typedef struct {
    calve_partial *partial; /* NULL until it is used */
    size_t size;            /* its part of `held` */
} slot_state;

typedef struct {
    calve_rows base;
    calve_rows *input;
    const calve_env *env;
    calve_grouping plan;
    slot_state *slots;
    unsigned slot_count;

    atomic_size_t held;
    atomic_bool has_spilled;
    calve_shuffle *groups; /* NULL without keys */
    calve_shuffle **pairs; /* for each aggregate, NULL unless it is DISTINCT */
    size_t settling;       /* the aggregate whose pairs are meeting */
    calve_spill *results;  /* or NULL if they are in the first slot */

    bool is_finished;
    uint64_t given; /* groups, or bytes of `results` */
    calve_column batch;
} aggregate_rows;

static calve_status partial_of(calve_partial **out, aggregate_rows *self, unsigned slot, calve_error *err) {
    assert(slot < self->slot_count);
    calve_partial **own = &self->slots[slot].partial;
    if (!*own) CALVE_TRY(calve_partial_new(own, self->env, &self->plan, err));
    *out = *own;
    return CALVE_OK;
}

static calve_status spill_partial(const aggregate_rows *self, calve_partial *p, calve_error *err) {
    for (size_t i = 0; i < self->plan.aggregate_count; i++)
        if (self->pairs[i]) CALVE_TRY(calve_partial_send_pairs(p, i, self->pairs[i], err));
    return self->groups ? calve_partial_send_groups(p, self->groups, err) : CALVE_OK;
}

static calve_status spill_slot(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const aggregate_rows *self = context;
    return self->slots[index].partial ? spill_partial(self, self->slots[index].partial, err) : CALVE_OK;
}

/* Gives what all the slots hold. */
static size_t weigh(aggregate_rows *self, slot_state *slot) {
    size_t size = calve_partial_size(slot->partial), change = size - slot->size; /* it may wrap, and back */
    slot->size = size;
    return atomic_fetch_add(&self->held, change) + change;
}

/* Half a share, as a table that grows needs its old size and twice that. An input that has one thread may use
 * it all. */
static calve_status stay_within_limit(aggregate_rows *self, unsigned index, calve_error *err) {
    slot_state *slot = &self->slots[index];
    size_t budget = calve_mem_share() / 2;
    if (weigh(self, slot) <= budget || slot->size < budget / self->slot_count) return CALVE_OK;
    self->has_spilled = true;
    CALVE_TRY(spill_partial(self, slot->partial, err));
    weigh(self, slot);
    return CALVE_OK;
}

static calve_status consume(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    calve_partial *p;
    CALVE_TRY(partial_of(&p, context, slot, err));
    CALVE_TRY(calve_partial_add(p, batch, err));
    return stay_within_limit(context, slot, err);
}

static calve_status settle_pairs(void *context, calve_part *part, unsigned slot, calve_error *err) {
    aggregate_rows *self = context;
    calve_partial *p;
    CALVE_TRY(partial_of(&p, self, slot, err));
    for (;;) {
        const calve_column *batch;
        CALVE_TRY(calve_part_next(&batch, part, CALVE_HELD, err));
        if (!batch) break;
        CALVE_TRY(calve_partial_take_pairs(p, self->settling, batch, err));
    }
    CALVE_TRY(calve_partial_settle(p, err));
    return stay_within_limit(self, slot, err);
}

static calve_status finish_groups(void *context, calve_part *part, unsigned slot, calve_error *err) {
    (void)slot;
    const aggregate_rows *self = context;
    calve_partial *p = NULL;
    const calve_column *batch;
    calve_column results = {0};
    calve_status st;
    CALVE_CHECK(calve_partial_new(&p, self->env, &self->plan, err));
    CALVE_CHECK(calve_column_init(&results, self->base.schema, err));
    while ((st = calve_part_next(&batch, part, CALVE_HELD, err)) == CALVE_OK && batch)
        CALVE_CHECK(calve_partial_take_groups(p, batch, err));
    for (size_t first = 0; st == CALVE_OK; first += results.length) {
        CALVE_CHECK(calve_partial_results(&results, p, first, err));
        if (!results.length) break;
        st = calve_spill_write(NULL, self->results, &results, err);
    }
done:
    calve_column_free(&results);
    calve_partial_free(p);
    return st;
}

static calve_status merge_slots(aggregate_rows *self, calve_error *err) {
    calve_partial *whole;
    CALVE_TRY(partial_of(&whole, self, 0, err));
    for (slot_state *slot = self->slots + 1; slot < self->slots + self->slot_count; slot++) {
        if (slot->partial) CALVE_TRY(calve_partial_merge(whole, slot->partial, err));
        calve_partial_free(slot->partial);
        slot->partial = NULL;
    }
    return calve_partial_settle(whole, err);
}

static calve_status finish_on_disk(aggregate_rows *self, calve_error *err) {
    CALVE_TRY(calve_env_run(self->env, NULL, self->slot_count, spill_slot, self, err));
    for (size_t i = 0; i < self->plan.aggregate_count; i++) {
        self->settling = i;
        if (self->pairs[i]) CALVE_TRY(calve_shuffle_run(self->pairs[i], NULL, settle_pairs, self, err));
        calve_shuffle_free(self->pairs[i]);
        self->pairs[i] = NULL;
    }
    if (!self->groups) return merge_slots(self, err);
    CALVE_TRY(calve_env_run(self->env, NULL, self->slot_count, spill_slot, self, err));
    CALVE_TRY(calve_spill_open(&self->results, self->env, err));
    CALVE_TRY(calve_shuffle_run(self->groups, NULL, finish_groups, self, err));
    calve_shuffle_free(self->groups);
    self->groups = NULL;
    return CALVE_OK;
}

static calve_status aggregate_input(aggregate_rows *self, calve_error *err) {
    const calve_grouping *plan = &self->plan;
    CALVE_TRY(calve_allocated(self->pairs = CALVE_NEW(calve_shuffle *, plan->aggregate_count), err));
    if (plan->key_count) CALVE_TRY(calve_shuffle_new(&self->groups, self->env, plan->key_count, err));
    for (size_t i = 0; i < plan->aggregate_count; i++)
        if (plan->aggregates[i].distinct)
            CALVE_TRY(calve_shuffle_new(&self->pairs[i], self->env, plan->key_count + 1, err));
    CALVE_TRY(calve_rows_each(self->input, consume, self, err));
    CALVE_TRY(self->has_spilled ? finish_on_disk(self, err) : merge_slots(self, err));
    CALVE_TRY(calve_column_init(&self->batch, self->base.schema, err));
    self->is_finished = true;
    return CALVE_OK;
}

static calve_status aggregate_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    aggregate_rows *self = (aggregate_rows *)rows;
    if (!self->is_finished) CALVE_TRY(aggregate_input(self, err));
    if (self->results) {
        if (self->given == calve_spill_size(self->results)) return CALVE_OK;
        CALVE_TRY(calve_spill_read(&self->batch, self->results, &self->given, err));
    } else {
        CALVE_TRY(calve_partial_results(&self->batch, self->slots[0].partial, (size_t)self->given, err));
        self->given += self->batch.length;
    }
    *batch = self->batch.length ? &self->batch : NULL;
    return CALVE_OK;
}

static void aggregate_free(calve_rows *rows) {
    aggregate_rows *self = (aggregate_rows *)rows;
    for (unsigned i = 0; i < self->slot_count; i++) calve_partial_free(self->slots[i].partial);
    for (size_t i = 0; self->pairs && i < self->plan.aggregate_count; i++) calve_shuffle_free(self->pairs[i]);
    calve_free((void *)self->pairs);
    calve_shuffle_free(self->groups);
    calve_spill_close(self->results);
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
    slot_state *slots = CALVE_NEW(slot_state, slot_count);
    if (!self || !slots) {
        calve_free(self);
        calve_free(slots);
        return calve_error_nomem(err);
    }
    *self = (aggregate_rows){{&ops, grouping->schema}, *rows, env, *grouping, slots, slot_count};
    *rows = &self->base;
    return CALVE_OK;
}
