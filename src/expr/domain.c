/* domain.c: turns statistics and partitions into the values that a column may hold. Whatever a writer is
 * known to get wrong is widened or left out here, so that the pruner can believe the rest. */
#include "expr/domain.h"

#include <math.h>

#include "expr/decimal.h"
#include "expr/moment.h"

static bool is_nan(const calve_type *type, const calve_value *value) {
    return value->valid && calve_type_is_floating(type) && isnan(value->real);
}

calve_range_facts calve_facts_of_value(const calve_type *type, const calve_value *value) {
    bool nan = is_nan(type, value);
    calve_range_facts facts = {
        .no_nulls = value->valid, .no_nans = !nan, .no_ordinary = nan || !value->valid};
    if (!facts.no_ordinary && type->kind <= CALVE_BINARY) facts.lower = facts.upper = *value;
    return facts;
}

static calve_value decode_bound(const calve_type *type, calve_bytes bytes) {
    calve_value value;
    return bytes.data && calve_value_decode(&value, type, bytes) ? value : (calve_value){0};
}

calve_range_facts calve_facts_of_metrics(const calve_type *type, const calve_metrics *metrics) {
    bool floating = calve_type_is_floating(type);
    calve_range_facts facts = {.no_nans = !floating};
    /* The counts of a nested column's leaves say nothing of it, and a count of no values contradicts any row.
     */
    if (!metrics || calve_type_is_nested(type) || metrics->values == 0) return facts;
    int64_t nulls = CALVE_MAX(metrics->nulls, 0), nans = floating ? CALVE_MAX(metrics->nans, 0) : 0;
    facts.no_nulls = metrics->nulls == 0;
    facts.no_nans =
        !floating || metrics->nans == 0 || (metrics->values > 0 && nulls == metrics->values && !nans);
    facts.no_ordinary = metrics->values > 0 && metrics->values - nulls == nans;
    if (type->kind == CALVE_UUID || type->kind > CALVE_BINARY) return facts;
    calve_value lower = decode_bound(type, metrics->lower), upper = decode_bound(type, metrics->upper);
    if (is_nan(type, &lower) || is_nan(type, &upper)) return facts;
    facts.lower = lower;
    facts.upper = upper;
    return facts;
}

int calve_domain_top(const calve_domain *d, const calve_value *value) {
    if (!d->upper.valid) return 1;
    if (d->upper_is_prefix && value->bytes.size >= d->upper.bytes.size &&
        calve_bytes_equal(d->upper.bytes, (calve_bytes){value->bytes.data, d->upper.bytes.size}))
        return 1;
    return calve_value_compare(d->type, &d->upper, value);
}

int calve_domain_bottom(const calve_domain *d, const calve_value *value) {
    return d->lower.valid ? calve_value_compare(d->type, &d->lower, value) : -1;
}

static void forget_bounds(calve_domain *d) {
    d->lower = d->upper = (calve_value){0};
    d->upper_is_prefix = false;
}

calve_domain calve_domain_of_range(const calve_type *type, const calve_range_facts *range) {
    calve_domain d = {
        type,         !range->no_nulls, calve_type_is_floating(type) && !range->no_nans, !range->no_ordinary,
        range->lower, range->upper};
    if (type->kind > CALVE_BINARY || is_nan(type, &d.lower) || is_nan(type, &d.upper)) forget_bounds(&d);
    int order = d.lower.valid ? calve_domain_top(&d, &d.lower) : 1;
    /* Java orders UUIDs as signed numbers, so only a single value means the same to everyone. */
    if (order < 0 || (type->kind == CALVE_UUID && order != 0)) forget_bounds(&d);
    return d;
}

bool calve_facts_overlap(const calve_type *type, const calve_range_facts *a, const calve_range_facts *b) {
    calve_domain x = calve_domain_of_range(type, a), y = calve_domain_of_range(type, b);
    if ((x.may_null && y.may_null) || (x.may_nan && y.may_nan)) return true;
    return x.may_ordinary && y.may_ordinary && (!y.lower.valid || calve_domain_top(&x, &y.lower) >= 0) &&
           (!x.lower.valid || calve_domain_top(&y, &x.lower) >= 0);
}

/* The first value of a time partition, less `before`; NULL if the type does not reach that far. */
static calve_value partition_start(const calve_type *type, calve_transform_kind unit, int64_t index,
                                   int before) {
    calve_moment start = {index * (unit == CALVE_HOUR ? 3600 : CALVE_SECONDS_PER_DAY)};
    if (unit == CALVE_YEAR || unit == CALVE_MONTH) {
        int64_t months = unit == CALVE_YEAR ? index * 12 : index;
        if (llabs(months) > 12 * 6000000) return (calve_value){0};
        calve_date first = {(int32_t)(1970 + calve_floor_div(months, 12)),
                            (int32_t)calve_floor_mod(months, 12) + 1, 1};
        start.seconds = calve_days_of_date(first) * CALVE_SECONDS_PER_DAY;
    }
    calve_value value;
    bool fits = calve_moment_store(&value, type, start, NULL) &&
                calve_exact_store(&value, type, (calve_int128)value.integer - before);
    return fits ? value : (calve_value){0};
}

/* Before 1970, Java has put rows one partition too high (until 0.11) and one too low (at x.999999 s). */
static void unproject_time(calve_domain *d, calve_transform_kind unit, const calve_domain *parts) {
    enum { WRAPPED_HOURS = 1700000000 }; /* the hours of the farthest timestamps wrap around to beyond this */
    if (!parts->lower.valid || !parts->upper.valid) return;
    int64_t low = parts->lower.integer, high = parts->upper.integer;
    if (low < -WRAPPED_HOURS || high > WRAPPED_HOURS) return;
    bool slack = unit != CALVE_DAY || d->type->kind != CALVE_DATE;
    d->lower = partition_start(d->type, unit, low - (slack && low <= 0), 0);
    d->upper = partition_start(d->type, unit, high + (slack && high < 0) + 1, 1);
}

static void unproject_truncate(calve_domain *d, int32_t width, const calve_domain *parts) {
    const calve_type *type = d->type;
    if (calve_type_has_bytes(type)) {
        d->lower = parts->lower;
        d->upper = parts->upper;
        if (!d->upper.valid) return;
        size_t length = type->kind == CALVE_STRING ? calve_utf8_length(d->upper.bytes) : d->upper.bytes.size;
        d->upper_is_prefix = length >= (size_t)width;
        return;
    }
    /* Past this width Java's remainder of an int overflows, and a long may once have been an int. */
    if (!parts->lower.valid || !parts->upper.valid || (calve_is_integral(type) && width > 1 << 30)) return;
    calve_int128 low = calve_scaled_of(type, &parts->lower).unscaled, high;
    if (__builtin_add_overflow(calve_scaled_of(type, &parts->upper).unscaled, width - 1, &high)) return;
    /* The lowest integers truncate to below the minimum, and wrap around to within a width of the maximum. */
    if (calve_is_integral(type) && low <= INT32_MAX && high > INT32_MAX) low = CALVE_MIN(low, INT32_MIN);
    if (calve_is_integral(type) && high > INT64_MAX) return;
    if (!calve_exact_store(&d->lower, type, low)) d->lower.valid = false;
    if (!calve_exact_store(&d->upper, type, high)) d->upper.valid = false;
}

/* The source values that can land in these partitions. Every transform keeps NULL, and only NULL, as NULL. */
static calve_domain unproject(const calve_type *type, calve_transform transform,
                              const calve_range_facts *range) {
    const calve_type *result = transform.kind < CALVE_VOID ? calve_transform_type(transform, type) : NULL;
    if (!result) return calve_domain_of_range(type, &(calve_range_facts){0});
    calve_domain parts = calve_domain_of_range(result, range);
    if (transform.kind == CALVE_IDENTITY) return parts;
    calve_domain d = {type, parts.may_null, false, parts.may_ordinary};
    if (transform.kind == CALVE_TRUNCATE)
        unproject_truncate(&d, transform.parameter, &parts);
    else if (transform.kind != CALVE_BUCKET)
        unproject_time(&d, transform.kind, &parts);
    return d;
}

static void intersect(calve_domain *d, const calve_domain *other) {
    d->may_null &= other->may_null;
    d->may_nan &= other->may_nan;
    d->may_ordinary &= other->may_ordinary;
    if (other->lower.valid && calve_domain_bottom(d, &other->lower) < 0) d->lower = other->lower;
    if (other->upper.valid && (!d->upper.valid || calve_domain_top(other, &d->upper) < 0 ||
                               (!other->upper_is_prefix && calve_domain_top(d, &other->upper) > 0))) {
        d->upper = other->upper;
        d->upper_is_prefix = other->upper_is_prefix;
    }
}

calve_domain calve_domain_of_facts(const calve_type *type, const calve_facts *facts) {
    calve_domain d = calve_domain_of_range(type, &facts->range);
    for (size_t i = 0; i < facts->transform_count; i++) {
        calve_domain allowed = unproject(type, facts->transforms[i].transform, &facts->transforms[i].range);
        intersect(&d, &allowed);
    }
    /* Facts that contradict each other prove nothing, though logic would let them prove anything. */
    bool crossed = d.may_ordinary && d.lower.valid && calve_domain_top(&d, &d.lower) < 0;
    if (crossed || !(d.may_null || d.may_nan || d.may_ordinary))
        return calve_domain_of_range(type, &(calve_range_facts){0});
    return d;
}

/* Java before 0.12 hashed characters beyond the Basic Multilingual Plane wrongly. */
static bool hashed_alike_by_all(const calve_type *type, const calve_value *value) {
    for (size_t i = 0; type->kind == CALVE_STRING && i < value->bytes.size; i++)
        if (value->bytes.data[i] >= 0xF0) return false;
    return true;
}

bool calve_facts_admit(const calve_facts *facts, const calve_type *type, const calve_value *value) {
    for (size_t i = 0; i < facts->transform_count; i++) {
        calve_transform transform = facts->transforms[i].transform;
        const calve_type *result =
            transform.kind == CALVE_BUCKET ? calve_transform_type(transform, type) : NULL;
        if (!result || !hashed_alike_by_all(type, value)) continue;
        calve_domain buckets = calve_domain_of_range(result, &facts->transforms[i].range);
        calve_value bucket = calve_transform_value(transform, type, value);
        if (calve_domain_bottom(&buckets, &bucket) > 0 || calve_domain_top(&buckets, &bucket) < 0)
            return false;
    }
    /* A bloom filter hashes the two zeros apart. */
    if (!facts->may_contain || (calve_type_is_floating(type) && value->real == 0)) return true;
    return facts->may_contain(facts->filter, type, value);
}
