/* accumulator.c: counts, sums, minimums and maximums.
 *
 * Integers and decimals are summed exactly and checked once, at the end, so whether a sum overflows does not
 * depend on the order in which threads met the rows. */
#include "ops/query/accumulator.h"

#include "base/bitset.h"
#include "column/compare.h"
#include "column/scalar.h"

typedef struct calve_cell {
    union {
        calve_int128 exact;
        double real;
        uint32_t row; /* in `kept` */
    };
    int64_t count; /* of values that are not NULL */
    int64_t wraps; /* the true sum is exact + wraps * 2^128 */
} cell;

calve_status calve_aggregate_type(const calve_type **out, calve_arena *arena,
                                  const calve_aggregate *aggregate, calve_error *err) {
    *out = calve_type_of(CALVE_LONG);
    if (aggregate->kind == CALVE_AGGREGATE_COUNT) return CALVE_OK;
    const calve_type *type = aggregate->argument->type;
    bool is_sum = aggregate->kind == CALVE_AGGREGATE_SUM;
    if (!is_sum && aggregate->kind != CALVE_AGGREGATE_AVG) {
        *out = type;
        return CALVE_OK;
    }
    if (type->kind < CALVE_INT || type->kind > CALVE_DECIMAL)
        return calve_error_set(err, CALVE_INVALID, "%s() takes a number, not %s", is_sum ? "sum" : "avg",
                               CALVE_TYPE_NAME(type));
    if (type->kind == CALVE_DECIMAL)
        *out = calve_type_decimal(arena, CALVE_MIN(type->precision + (is_sum ? 10 : 4), CALVE_MAX_PRECISION),
                                  CALVE_MIN(type->scale + (is_sum ? 0 : 4), CALVE_MAX_PRECISION));
    else if (!is_sum || calve_type_is_floating(type))
        *out = calve_type_of(CALVE_DOUBLE);
    return calve_allocated(*out, err);
}

static bool is_extreme(const calve_aggregate *aggregate) {
    return aggregate->kind == CALVE_AGGREGATE_MIN || aggregate->kind == CALVE_AGGREGATE_MAX;
}

static bool is_exact(const calve_type *type) {
    return type->kind >= CALVE_INT && type->kind <= CALVE_TIMESTAMPTZ_NS && !calve_type_is_floating(type);
}

bool calve_aggregate_keeps_values(const calve_aggregate *aggregate) {
    return is_extreme(aggregate) && !is_exact(aggregate->argument->type);
}

static inline calve_int128 exact_at(const calve_column *values, size_t width, size_t row) {
    return width == 4   ? CALVE_VALUES(values, int32_t)[row]
           : width == 8 ? CALVE_VALUES(values, int64_t)[row]
                        : CALVE_VALUES(values, calve_int128)[row];
}

static inline void add_exact(cell *c, calve_int128 value) {
    if (__builtin_add_overflow(c->exact, value, &c->exact)) c->wraps += value < 0 ? -1 : 1;
}

void calve_accumulator_free(calve_accumulator *a) {
    CALVE_VEC_FREE(&a->cells);
    calve_column_free(&a->kept);
}

size_t calve_accumulator_size(const calve_accumulator *a) {
    return a->cells.capacity * sizeof(cell) + calve_column_size(&a->kept);
}

calve_status calve_accumulator_grow(calve_accumulator *a, size_t group_count, calve_error *err) {
    if (group_count <= a->cells.count) return CALVE_OK;
    size_t extra = group_count - a->cells.count;
    CALVE_TRY(CALVE_VEC_RESERVE(&a->cells, extra, err));
    memset(a->cells.items + a->cells.count, 0, extra * sizeof(cell));
    a->cells.count = group_count;
    return CALVE_OK;
}

static void count_values(cell *cells, const uint8_t *valid, const uint32_t *groups, size_t count) {
    if (!groups)
        cells->count += (int64_t)(valid ? calve_mask_count(valid, count) : count);
    else
        for (size_t i = 0; i < count; i++) cells[groups[i]].count += !valid || valid[i];
}

/* The value under a NULL is zero, so no sum looks at validity. */
static void sum_exact(cell *cells, const calve_column *values, const uint32_t *groups, size_t count) {
    size_t width = calve_type_width(values->type);
    /* 2^32 values of 28 digits fit in 127 bits, so such a batch needs no checks. */
    if (groups || count > UINT32_MAX || (width == 16 && values->type->precision > 28)) {
        for (size_t i = 0; i < count; i++)
            add_exact(&cells[groups ? groups[i] : 0], exact_at(values, width, i));
    } else if (width == 4) {
        int64_t sum = 0;
        for (size_t i = 0; i < count; i++) sum += CALVE_VALUES(values, int32_t)[i];
        add_exact(cells, sum);
    } else {
        calve_int128 sum = 0;
        if (width == 8)
            for (size_t i = 0; i < count; i++) sum += CALVE_VALUES(values, int64_t)[i];
        else
            for (size_t i = 0; i < count; i++) sum += CALVE_VALUES(values, calve_int128)[i];
        add_exact(cells, sum);
    }
}

static void sum_real(cell *cells, const calve_column *values, const uint32_t *groups, size_t count) {
    bool is_double = values->type->kind == CALVE_DOUBLE;
    double sum = cells->real;
    for (size_t i = 0; i < count; i++) {
        double value = is_double ? CALVE_VALUES(values, double)[i] : CALVE_VALUES(values, float)[i];
        if (groups)
            cells[groups[i]].real += value;
        else
            sum += value;
    }
    if (!groups) cells->real = sum;
}

static inline void offer_exact(cell *c, calve_int128 value, bool wants_least) {
    if (!c->count || (value < c->exact) == wants_least) c->exact = value;
    c->count = 1;
}

/* Drops the values that have since been beaten. */
static calve_status compact_kept(calve_accumulator *a, calve_error *err) {
    calve_column live = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&live, a->kept.type, err));
    for (cell *c = a->cells.items; c && c < a->cells.items + a->cells.count; c++) {
        if (!c->count) continue;
        CALVE_CHECK(calve_column_append_range(&live, &a->kept, c->row, 1, err));
        c->row = (uint32_t)live.length - 1;
    }
    calve_column_swap(&a->kept, &live);
done:
    calve_column_free(&live);
    return st;
}

static calve_status offer_row(calve_accumulator *a, cell *c, const calve_column *values, size_t row,
                              calve_error *err) {
    if (c->count) {
        int order = calve_column_compare(values, row, &a->kept, c->row);
        if (a->aggregate->kind == CALVE_AGGREGATE_MIN ? order >= 0 : order <= 0) return CALVE_OK;
    }
    if (!a->kept.type) CALVE_TRY(calve_column_init(&a->kept, a->aggregate->argument->type, err));
    if (a->kept.length > 2 * a->cells.count + 64) CALVE_TRY(compact_kept(a, err));
    c->row = (uint32_t)a->kept.length;
    c->count = 1;
    return calve_column_append_range(&a->kept, values, row, 1, err);
}

static calve_status offer_values(calve_accumulator *a, const calve_column *values, const uint32_t *groups,
                                 size_t count, calve_error *err) {
    bool exact = is_exact(values->type), wants_least = a->aggregate->kind == CALVE_AGGREGATE_MIN;
    size_t width = calve_type_width(values->type);
    const uint8_t *valid = calve_column_validity(values);
    for (size_t i = 0; i < count; i++) {
        if (valid && !valid[i]) continue;
        cell *c = &a->cells.items[groups ? groups[i] : 0];
        if (exact)
            offer_exact(c, exact_at(values, width, i), wants_least);
        else
            CALVE_TRY(offer_row(a, c, values, i, err));
    }
    return CALVE_OK;
}

calve_status calve_accumulator_add(calve_accumulator *a, const calve_column *values, const uint32_t *groups,
                                   size_t count, calve_error *err) {
    if (is_extreme(a->aggregate)) return offer_values(a, values, groups, count, err);
    count_values(a->cells.items, values ? calve_column_validity(values) : NULL, groups, count);
    if (a->aggregate->kind != CALVE_AGGREGATE_COUNT)
        (is_exact(values->type) ? sum_exact : sum_real)(a->cells.items, values, groups, count);
    return CALVE_OK;
}

/* A value that `part` keeps is at `row` of `kept`. */
static calve_status merge_cell(calve_accumulator *a, cell *whole, const cell *part, const calve_column *kept,
                               size_t row, calve_error *err) {
    bool exact = !a->aggregate->argument || is_exact(a->aggregate->argument->type);
    if (!part->count) return CALVE_OK;
    if (is_extreme(a->aggregate)) {
        if (!exact) return offer_row(a, whole, kept, row, err);
        offer_exact(whole, part->exact, a->aggregate->kind == CALVE_AGGREGATE_MIN);
        return CALVE_OK;
    }
    whole->count += part->count;
    whole->wraps += part->wraps;
    if (exact)
        add_exact(whole, part->exact);
    else
        whole->real += part->real;
    return CALVE_OK;
}

calve_status calve_accumulator_merge(calve_accumulator *a, const calve_accumulator *from, size_t first,
                                     const uint32_t *groups, size_t count, calve_error *err) {
    for (size_t i = 0; i < count; i++) {
        const cell *part = &from->cells.items[first + i];
        CALVE_TRY(merge_cell(a, &a->cells.items[groups ? groups[i] : 0], part, &from->kept, part->row, err));
    }
    return CALVE_OK;
}

void calve_saved_states_free(calve_saved_states *saved) {
    calve_column_free(&saved->cells);
    calve_column_free(&saved->kept);
}

calve_status calve_accumulator_save(calve_saved_states *saved, const calve_accumulator *a, size_t first,
                                    size_t count, calve_error *err) {
    static const calve_type CELL = {CALVE_FIXED, .length = sizeof(cell)};
    const cell *cells = a->cells.items + first;
    CALVE_TRY(calve_column_init(&saved->cells, &CELL, err));
    CALVE_TRY(calve_buf_append(&saved->cells.values, cells, count * sizeof(cell), err));
    CALVE_TRY(calve_column_extend(&saved->cells, NULL, count, err));
    if (!calve_aggregate_keeps_values(a->aggregate)) return CALVE_OK;
    CALVE_TRY(calve_column_init(&saved->kept, a->aggregate->argument->type, err));
    for (const cell *c = cells; c < cells + count; c++)
        CALVE_TRY(c->count ? calve_column_append_range(&saved->kept, &a->kept, c->row, 1, err)
                           : calve_column_append_nulls(&saved->kept, 1, err));
    return CALVE_OK;
}

calve_status calve_accumulator_restore(calve_accumulator *a, const calve_column *cells,
                                       const calve_column *kept, const uint32_t *groups, calve_error *err) {
    for (size_t i = 0; i < cells->length; i++)
        CALVE_TRY(merge_cell(a, &a->cells.items[groups[i]], &CALVE_VALUES(cells, cell)[i], kept, i, err));
    return CALVE_OK;
}

/* The mean with `digits` more places, rounded half away from zero. */
static bool decimal_mean(calve_int128 *out, const cell *c, int digits) {
    calve_int128 factor = calve_pow10(digits), rest = c->exact % c->count * factor;
    calve_int128 fraction = (2 * rest + (rest < 0 ? -c->count : c->count)) / ((calve_int128)2 * c->count);
    return !__builtin_mul_overflow(c->exact / c->count, factor, out) &&
           !__builtin_add_overflow(*out, fraction, out);
}

/* False if it does not fit. */
static bool result_of(calve_value *out, const calve_aggregate *aggregate, const calve_type *type,
                      const cell *c) {
    *out = (calve_value){.valid = true};
    const calve_type *argument = aggregate->argument->type;
    bool is_mean = aggregate->kind == CALVE_AGGREGATE_AVG;
    if (type->kind == CALVE_DOUBLE) {
        out->real = (is_exact(argument) ? (double)c->exact : c->real) / (is_mean ? (double)c->count : 1);
        return true;
    }
    if (type->kind != CALVE_DECIMAL) return !__builtin_add_overflow(c->exact, 0, &out->integer);
    out->decimal = c->exact;
    if (c->wraps || (is_mean && !decimal_mean(&out->decimal, c, type->scale - argument->scale))) return false;
    return calve_decimal_fits(out->decimal, type->precision);
}

calve_status calve_accumulator_results(calve_column *out, const calve_accumulator *a, size_t first,
                                       size_t count, calve_error *err) {
    for (size_t i = first; i < first + count; i++) {
        const cell *c = &a->cells.items[i];
        calve_value value = {0};
        if (a->aggregate->kind == CALVE_AGGREGATE_COUNT) {
            value = calve_value_integer(c->count);
        } else if (c->count && calve_aggregate_keeps_values(a->aggregate)) {
            CALVE_TRY(calve_column_append_range(out, &a->kept, c->row, 1, err));
            continue;
        } else if (c->count && !result_of(&value, a->aggregate, out->type, c)) {
            return calve_error_set(err, CALVE_INVALID, "arithmetic overflow: %s() does not fit in %s",
                                   a->aggregate->kind == CALVE_AGGREGATE_AVG ? "avg" : "sum",
                                   CALVE_TYPE_NAME(out->type));
        }
        CALVE_TRY(calve_column_append_value(out, &value, 1, err));
    }
    return CALVE_OK;
}
