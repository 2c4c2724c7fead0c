/* join.c: see join.h. Keys match by SQL's equality: the zeros are one, NaN is NaN, and NULL matches only
 * under <=>. */
#include "ops/modify/join.h"

#include "column/compare.h"
#include "column/text.h"

/* Up to here the source's keys prune files one by one, and beyond it by their range. */
enum { LISTED_KEYS = 50000 };

typedef enum { NEITHER = 0, TARGET = 1, SOURCE = 2, BOTH = 3 } side;

static side sides_of(const calve_expr *expr, const calve_type *source) {
    if (expr->op == CALVE_OP_COLUMN) return calve_schema_find(source, expr->field_id, NULL) ? SOURCE : TARGET;
    unsigned sides = NEITHER;
    for (size_t i = 0; i < expr->arg_count; i++) sides |= sides_of(expr->args[i], source);
    return (side)sides;
}

calve_status calve_both(const calve_expr **out, const calve_expr_builder *b, const calve_expr *left,
                        const calve_expr *right, calve_error *err) {
    if (left && right)
        return calve_expr_apply(out, b, CALVE_OP_AND, (const calve_expr *[]){left, right}, 2, err);
    *out = left ? left : right;
    return CALVE_OK;
}

static calve_status add_key(calve_join_terms *terms, const calve_expr_builder *b, const calve_expr *target,
                            const calve_expr *source, bool matches_null, calve_error *err) {
    if (!calve_type_equal(target->type, source->type)) {
        const calve_type *common;
        CALVE_TRY(calve_common_type(&common, b->arena, target->type, source->type, err));
        CALVE_TRY(calve_expr_cast(&target, b, target, common, CALVE_CAST_EXPLICIT, NULL, err));
        CALVE_TRY(calve_expr_cast(&source, b, source, common, CALVE_CAST_EXPLICIT, NULL, err));
    }
    terms->keys[terms->key_count].target = target;
    terms->keys[terms->key_count].source = source;
    terms->keys[terms->key_count++].matches_null = matches_null;
    return CALVE_OK;
}

static calve_status add_term(calve_join_terms *terms, const calve_expr_builder *b, const calve_expr *term,
                             const calve_type *source, calve_error *err) {
    if (term->op == CALVE_OP_AND) {
        for (size_t i = 0; i < term->arg_count; i++)
            CALVE_TRY(add_term(terms, b, term->args[i], source, err));
        return CALVE_OK;
    }
    if (!(sides_of(term, source) & SOURCE))
        return calve_both(&terms->target_only, b, terms->target_only, term, err);
    if ((term->op == CALVE_OP_EQ || term->op == CALVE_OP_SAME) && terms->key_count < CALVE_MAX_KEYS)
        for (size_t i = 0; i < 2; i++) {
            const calve_expr *own = term->args[i], *theirs = term->args[1 - i];
            if (sides_of(own, source) != TARGET || sides_of(theirs, source) != SOURCE) continue;
            CALVE_TRY(add_key(terms, b, own, theirs, term->op == CALVE_OP_SAME, err));
            /* Decimals that no one type holds are rounded to make a key, so a hit is only a candidate. */
            if (calve_type_equal(own->type, theirs->type)) return CALVE_OK;
        }
    return calve_both(&terms->residual, b, terms->residual, term, err);
}

calve_status calve_join_terms_init(calve_join_terms *out, const calve_expr_builder *b, const calve_expr *on,
                                   const calve_type *target, const calve_type *source, calve_error *err) {
    *out = (calve_join_terms){0};
    CALVE_TRY(add_term(out, b, on, source, err));
    const calve_expr *sides[CALVE_MAX_KEYS];
    for (size_t i = 0; i < out->key_count; i++) sides[i] = out->keys[i].target;
    return calve_columns_read(&out->key_inputs, b->arena, target, sides, out->key_count, err);
}

/* The keys of one batch. */
typedef struct {
    size_t count;
    calve_evaluator *evaluators[CALVE_MAX_KEYS];
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_column *copies;
} key_values;

static void free_keys(key_values *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        calve_evaluator_free(keys->evaluators[i]);
        calve_column_free(&keys->copies[i]);
    }
    calve_free(keys->copies);
}

static calve_status evaluate_keys(key_values *keys, const calve_join_terms *terms, side of,
                                  const calve_column *batch, calve_error *err) {
    CALVE_TRY(calve_allocated(keys->copies = CALVE_NEW(calve_column, terms->key_count), err));
    keys->count = terms->key_count;
    for (size_t i = 0; i < keys->count; i++) {
        const calve_expr *key = of == SOURCE ? terms->keys[i].source : terms->keys[i].target;
        CALVE_TRY(calve_evaluator_new(&keys->evaluators[i], key, err));
        CALVE_TRY(calve_evaluate(&keys->columns[i], keys->evaluators[i], batch, NULL, err));
        if (!calve_type_is_floating(key->type) && !calve_type_is_nested(key->type)) continue;
        CALVE_TRY(calve_column_init(&keys->copies[i], key->type, err));
        CALVE_TRY(calve_column_append_masked(&keys->copies[i], keys->columns[i], NULL, err));
        calve_column_unify_zeros(&keys->copies[i]);
        keys->columns[i] = &keys->copies[i];
    }
    return CALVE_OK;
}

static calve_status bound(const calve_expr **scope, const calve_expr_builder *b, calve_op op,
                          const calve_expr *key, const calve_column *values, size_t row, calve_error *err) {
    calve_value value, found = calve_column_get(values, row);
    const calve_expr *args[] = {key, NULL}, *test;
    CALVE_TRY(calve_value_copy(&value, b->arena, key->type, &found, err));
    CALVE_TRY(calve_expr_literal(&args[1], b, key->type, &value, err));
    CALVE_TRY(calve_expr_apply(&test, b, op, args, 2, err));
    return calve_both(scope, b, *scope, test, err);
}

static void find_integer_extremes(uint32_t ends[2], const calve_column *values) {
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    bool is_long = values->type->kind == CALVE_LONG;
    ends[0] = ends[1] = 0;
    for (uint32_t i = 0; i < values->length; i++) {
        if (calve_column_is_null(values, i)) continue;
        int64_t value = is_long ? CALVE_VALUES(values, int64_t)[i] : CALVE_VALUES(values, int32_t)[i];
        if (value <= lowest) lowest = value, ends[0] = i;
        if (value >= highest) highest = value, ends[1] = i;
    }
}

/* The rows of the lowest and the highest value. They are NULL only if all are. */
static void find_extremes(uint32_t ends[2], const calve_column *values) {
    if (values->type->kind == CALVE_INT || values->type->kind == CALVE_LONG) {
        find_integer_extremes(ends, values);
        return;
    }
    uint32_t lowest = 0, highest = 0;
    for (uint32_t i = 1; i < values->length; i++) {
        if (calve_column_is_null(values, i)) continue;
        if (calve_column_compare(values, i, values, highest) > 0) highest = i;
        if (calve_column_is_null(values, lowest) ||
            (highest != i && calve_column_compare(values, i, values, lowest) < 0))
            lowest = i;
    }
    ends[0] = lowest;
    ends[1] = highest;
}

static calve_status bound_by_extremes(const calve_expr **scope, const calve_expr_builder *b,
                                      const calve_expr *key, const calve_column *values, calve_error *err) {
    uint32_t ends[2];
    find_extremes(ends, values);
    CALVE_TRY(bound(scope, b, CALVE_OP_GE, key, values, ends[0], err));
    return bound(scope, b, CALVE_OP_LE, key, values, ends[1], err);
}

static bool narrows_scope(const calve_join_terms *terms, size_t key) {
    return !terms->keys[key].matches_null && !calve_type_is_nested(terms->keys[key].target->type);
}

static calve_status narrow_scope(const calve_expr **scope, const calve_expr_builder *b, const calve_expr *key,
                                 const calve_column *values, calve_error *err) {
    if (values->length <= LISTED_KEYS) {
        calve_column copy = {0};
        const calve_expr *listed;
        calve_status st = calve_column_init(&copy, key->type, err);
        if (st == CALVE_OK) st = calve_column_append_masked(&copy, values, NULL, err);
        if (st == CALVE_OK) st = calve_expr_in_column(&listed, b, key, &copy, err);
        calve_column_free(&copy);
        return st == CALVE_OK ? calve_both(scope, b, *scope, listed, err) : st;
    }
    return bound_by_extremes(scope, b, key, values, err);
}

static bool can_match(const calve_join_terms *terms, const key_values *keys, size_t row) {
    for (size_t k = 0; k < keys->count; k++)
        if (!terms->keys[k].matches_null && calve_column_is_null(keys->columns[k], row)) return false;
    return true;
}

calve_status calve_join_table_index(calve_join_table *table, const calve_join_terms *terms,
                                    const calve_expr_builder *b, calve_error *err) {
    size_t length = table->rows.length;
    key_values keys = {0};
    const calve_type *types[CALVE_MAX_KEYS];
    calve_status st;
    table->terms = terms;
    CALVE_CHECK(calve_allocated(table->next = CALVE_NEW(uint32_t, length), err));
    CALVE_CHECK(evaluate_keys(&keys, terms, SOURCE, &table->rows, err));
    for (size_t i = 0; i < keys.count; i++) {
        const calve_expr *target = terms->keys[i].target;
        types[i] = target->type;
        if (b && narrows_scope(terms, i))
            CALVE_CHECK(narrow_scope(&table->scope, b, target, keys.columns[i], err));
    }
    if (keys.count) {
        CALVE_CHECK(calve_keyset_new(&table->keys, types, keys.count, err));
        CALVE_CHECK(calve_keyset_reserve(table->keys, length, err));
        CALVE_CHECK(calve_keyset_add(table->next, table->keys, keys.columns, err));
    }
    while (table->first.count < (keys.count ? calve_keyset_count(table->keys) : 1))
        CALVE_CHECK(CALVE_VEC_PUSH(&table->first, CALVE_NO_ROW, err));
    for (size_t row = length; row-- > 0;) {
        uint32_t *first = &table->first.items[table->next[row]];
        table->next[row] = *first;
        if (can_match(terms, &keys, row)) *first = (uint32_t)row;
    }
done:
    free_keys(&keys);
    return st;
}

void calve_join_table_free(calve_join_table *table) {
    calve_column_free(&table->rows);
    calve_keyset_free(table->keys);
    CALVE_VEC_FREE(&table->first);
    calve_free(table->next);
    *table = (calve_join_table){0};
}

calve_status calve_join_table_probe(uint32_t *rows, const calve_join_table *table, const calve_column *batch,
                                    calve_error *err) {
    key_values keys = {0};
    calve_status st;
    CALVE_CHECK(evaluate_keys(&keys, table->terms, TARGET, batch, err));
    if (keys.count)
        CALVE_CHECK(calve_keyset_find(rows, table->keys, keys.columns, err));
    else
        memset(rows, 0, batch->length * sizeof *rows);
    for (size_t i = 0; i < batch->length; i++)
        if (rows[i] != CALVE_NO_ROW) rows[i] = table->first.items[rows[i]];
done:
    free_keys(&keys);
    return st;
}

calve_status calve_join_table_describe(calve_buf *out, const calve_join_table *table, uint32_t row,
                                       calve_error *err) {
    key_values keys = {0};
    calve_status st;
    CALVE_CHECK(evaluate_keys(&keys, table->terms, SOURCE, &table->rows, err));
    if (!keys.count) st = calve_column_format_json(out, &table->rows, row, err);
    for (size_t i = 0; i < keys.count; i++) {
        CALVE_CHECK(calve_buf_append_text(out, i ? ", " : "", err));
        CALVE_CHECK(calve_expr_format(out, table->terms->keys[i].target, err));
        CALVE_CHECK(calve_buf_append_text(out, " = ", err));
        CALVE_CHECK(calve_column_format_json(out, keys.columns[i], row, err));
    }
done:
    free_keys(&keys);
    return st;
}

static calve_status hash_keys(uint64_t *hashes, const calve_join_terms *terms, const key_values *keys,
                              size_t length, calve_error *err) {
    memset(hashes, 0x6A, length * sizeof *hashes);
    for (size_t k = 0; k < keys->count; k++) CALVE_TRY(calve_column_hash(hashes, keys->columns[k], err));
    for (size_t i = 0; i < length; i++)
        hashes[i] = can_match(terms, keys, i) ? hashes[i] | 1 : CALVE_JOIN_NO_HASH;
    return CALVE_OK;
}

/* `ends` is two rows, or zeroed. */
static calve_status widen(calve_column *ends, const calve_type *type, const calve_column *values,
                          calve_error *err) {
    calve_column contenders = {0};
    uint32_t rows[2];
    calve_status st;
    CALVE_CHECK(calve_column_init(&contenders, type, err));
    if (ends->type) calve_column_swap(&contenders, ends);
    CALVE_CHECK(calve_column_init(ends, type, err));
    find_extremes(rows, values);
    CALVE_CHECK(calve_column_append_taken(&contenders, values, rows, 2, err));
    find_extremes(rows, &contenders);
    st = calve_column_append_taken(ends, &contenders, rows, 2, err);
done:
    calve_column_free(&contenders);
    return st;
}

calve_status calve_join_hash_source(uint64_t *hashes, calve_join_range *widened,
                                    const calve_join_terms *terms, const calve_column *batch,
                                    calve_error *err) {
    while (widened->count < terms->key_count) CALVE_TRY(CALVE_VEC_PUSH(widened, (calve_column){0}, err));
    key_values keys = {0};
    calve_status st;
    CALVE_CHECK(evaluate_keys(&keys, terms, SOURCE, batch, err));
    for (size_t k = 0; k < keys.count; k++)
        if (narrows_scope(terms, k))
            CALVE_CHECK(widen(&widened->items[k], terms->keys[k].source->type, keys.columns[k], err));
    st = hash_keys(hashes, terms, &keys, batch->length, err);
done:
    free_keys(&keys);
    return st;
}

calve_status calve_join_hash_target(uint64_t *hashes, const calve_join_terms *terms,
                                    const calve_column *batch, calve_error *err) {
    key_values keys = {0};
    calve_status st = evaluate_keys(&keys, terms, TARGET, batch, err);
    if (st == CALVE_OK) st = hash_keys(hashes, terms, &keys, batch->length, err);
    free_keys(&keys);
    return st;
}

calve_status calve_join_range_scope(const calve_expr **scope, const calve_join_range *range,
                                    const calve_join_terms *terms, const calve_expr_builder *b,
                                    calve_error *err) {
    for (size_t k = 0; k < range->count; k++)
        if (range->items[k].length)
            CALVE_TRY(bound_by_extremes(scope, b, terms->keys[k].target, &range->items[k], err));
    return CALVE_OK;
}

void calve_join_range_free(calve_join_range *range) {
    for (size_t k = 0; k < range->count; k++) calve_column_free(&range->items[k]);
    CALVE_VEC_FREE(range);
}
