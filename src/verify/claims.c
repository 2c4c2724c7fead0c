/* claims.c: see claims.h. */
#include "verify/claims.h"

#include <math.h>

#include "base/cursor.h"
#include "column/compare.h"
#include "verify/show.h"

/* The first row whose value lies outside [lower, upper], or the length. NaN lies outside no range. */
#define FIND_OUTSIDE(type, member)                                                                           \
    do {                                                                                                     \
        const type *values = CALVE_VALUES(column, type);                                                     \
        for (; row < length; row++)                                                                          \
            if (((lower->valid && values[row] < lower->member) ||                                            \
                 (upper->valid && values[row] > upper->member)) &&                                           \
                (!valid || valid[row]))                                                                      \
                break;                                                                                       \
    } while (0)

/* The first seven bytes and then the length, up to 8. Of two values, the one with the lower rank is the
 * lower, and equal ranks mean equal values unless both are that long. Eight bytes are read. */
static inline uint64_t rank_of(const uint8_t *value, size_t size) {
    size_t kept = CALVE_MIN(size, 7);
    return (calve_load_be64(value) & ~(UINT64_MAX >> 8 * kept)) | CALVE_MIN(size, 8);
}

static uint64_t rank_of_bound(calve_bytes bound) {
    uint8_t start[8] = {0};
    if (bound.size) memcpy(start, bound.data, CALVE_MIN(bound.size, sizeof start));
    return rank_of(start, bound.size);
}

static size_t first_bytes_outside(const calve_column *column, const calve_value *lower,
                                  const calve_value *upper) {
    const uint8_t *valid = calve_column_validity(column);
    size_t width = calve_type_width(column->type);
    /* Ranks from `from` up to `to` are surely inside. */
    uint64_t from = lower->valid ? rank_of_bound(lower->bytes) + (lower->bytes.size >= 8) : 0;
    uint64_t to = upper->valid ? rank_of_bound(upper->bytes) + (upper->bytes.size < 8) : UINT64_MAX;
    uint64_t span = column->values.size && from < to ? to - from : 0;
    for (size_t row = 0; row < column->length; row++) {
        calve_bytes value =
            width ? (calve_bytes){column->values.data + row * width, width} : calve_column_bytes(column, row);
        if ((span && rank_of(value.data, value.size) - from < span) || (valid && !valid[row])) continue;
        if ((lower->valid && calve_bytes_compare(value, lower->bytes) < 0) ||
            (upper->valid && calve_bytes_compare(value, upper->bytes) > 0))
            return row;
    }
    return column->length;
}

static size_t first_outside(const calve_column *column, const calve_value *lower, const calve_value *upper) {
    const uint8_t *valid = calve_column_validity(column);
    size_t row = 0, length = column->length, width = calve_type_width(column->type);
    calve_kind kind = column->type->kind;
    if (kind == CALVE_FLOAT)
        FIND_OUTSIDE(float, real);
    else if (kind == CALVE_DOUBLE)
        FIND_OUTSIDE(double, real);
    else if (kind == CALVE_DECIMAL)
        FIND_OUTSIDE(calve_int128, decimal);
    else if (kind == CALVE_BOOLEAN)
        FIND_OUTSIDE(uint8_t, integer);
    else if (kind == CALVE_FIXED || kind == CALVE_STRING || kind == CALVE_BINARY)
        return first_bytes_outside(column, lower, upper);
    else if (width == 4)
        FIND_OUTSIDE(int32_t, integer);
    else if (width == 8)
        FIND_OUTSIDE(int64_t, integer);
    else
        return length; /* writers disagree on the order of UUIDs, and other types have none */
    return row;
}

static int64_t count_nans(const calve_column *column) {
    int64_t nans = 0;
    if (column->type->kind == CALVE_FLOAT)
        for (size_t i = 0; i < column->length; i++) nans += isnan(CALVE_VALUES(column, float)[i]) != 0;
    if (column->type->kind == CALVE_DOUBLE)
        for (size_t i = 0; i < column->length; i++) nans += isnan(CALVE_VALUES(column, double)[i]) != 0;
    return nans;
}

static calve_status refuse(const calve_entry *entry, const char *what, const char *name,
                           const calve_column *batch, size_t row, calve_error *err) {
    calve_error_set(err, CALVE_VERIFY_FAILED, "%s has a row outside its recorded %s %s:", entry->path, what,
                    name);
    calve_show_row(err, batch, row);
    return CALVE_VERIFY_FAILED;
}

static calve_status check_partition(const calve_entry *entry, const calve_spec *spec, size_t index,
                                    const calve_column *batch, calve_error *err) {
    const calve_partition_field *field = &spec->fields[index];
    const calve_column *source = calve_column_find(batch, field->source_id);
    const calve_type *type = source ? calve_transform_type(field->transform, source->type) : NULL;
    if (!type || field->transform.kind == CALVE_VOID || field->transform.kind == CALVE_UNKNOWN_TRANSFORM)
        return CALVE_OK;
    calve_column actual = {0}, claimed = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&actual, type, err));
    CALVE_CHECK(calve_column_init(&claimed, type, err));
    CALVE_CHECK(calve_transform_column(&actual, field->transform, source, err));
    CALVE_CHECK(calve_column_append_value(&claimed, &entry->partition[index], batch->length, err));
    size_t row = calve_column_first_difference(&actual, &claimed);
    if (row < batch->length) st = refuse(entry, "partition", field->name, batch, row, err);
done:
    calve_column_free(&actual);
    calve_column_free(&claimed);
    return st;
}

calve_status calve_claims_check(calve_claims *claims, const calve_metadata *metadata,
                                const calve_entry *entry, const calve_column *batch, calve_error *err) {
    while (claims->counts.count < 2 * (size_t)entry->metrics_count)
        CALVE_TRY(CALVE_VEC_PUSH(&claims->counts, 0, err));
    claims->rows += (int64_t)batch->length;
    for (size_t i = 0; i < entry->metrics_count; i++) {
        const calve_metrics *metrics = &entry->metrics[i];
        const calve_column *column = calve_column_find(batch, metrics->field_id);
        if (!column || calve_type_is_nested(column->type)) continue;
        claims->counts.items[2 * i] += (int64_t)calve_column_null_count(column);
        claims->counts.items[2 * i + 1] += count_nans(column);
        calve_value lower = {0}, upper = {0};
        if (metrics->lower.data && !calve_value_decode(&lower, column->type, metrics->lower))
            lower = (calve_value){0};
        if (metrics->upper.data && !calve_value_decode(&upper, column->type, metrics->upper))
            upper = (calve_value){0};
        size_t row = first_outside(column, &lower, &upper);
        if (row < batch->length)
            return refuse(entry, "bounds for", calve_schema_find(batch->type, metrics->field_id, NULL)->name,
                          batch, row, err);
    }
    const calve_spec *spec = calve_metadata_spec(metadata, entry->spec_id);
    for (size_t i = 0; spec && i < spec->field_count; i++)
        CALVE_TRY(check_partition(entry, spec, i, batch, err));
    return CALVE_OK;
}

calve_status calve_claims_merge(calve_claims *claims, const calve_claims *more, calve_error *err) {
    while (claims->counts.count < more->counts.count) CALVE_TRY(CALVE_VEC_PUSH(&claims->counts, 0, err));
    for (size_t i = 0; i < more->counts.count; i++) claims->counts.items[i] += more->counts.items[i];
    claims->rows += more->rows;
    return CALVE_OK;
}

calve_status calve_claims_finish(const calve_claims *claims, const calve_entry *entry, const calve_type *type,
                                 calve_error *err) {
    for (size_t i = 0; i < claims->counts.count / 2; i++) {
        const calve_metrics *metrics = &entry->metrics[i];
        calve_field_path path;
        const calve_field *field = calve_schema_find(type, metrics->field_id, &path);
        if (!field || path.repeated || calve_type_is_nested(field->type)) continue;
        static const char *const names[] = {"NULLs", "NaNs", "values"};
        const int64_t claimed[] = {metrics->nulls, metrics->nans, metrics->values};
        const int64_t actual[] = {claims->counts.items[2 * i], claims->counts.items[2 * i + 1], claims->rows};
        for (size_t k = 0; k < CALVE_COUNT(names); k++) {
            /* Java leaves the rows of a NULL struct out of some of its fields' counts. */
            if (claimed[k] < 0 || claimed[k] == actual[k] ||
                (path.depth > 1 && k != 1 && claimed[k] < actual[k]))
                continue;
            return calve_error_set(err, CALVE_VERIFY_FAILED,
                                   "%s has %" PRId64 " %s in %s, but is recorded with %" PRId64, entry->path,
                                   actual[k], names[k], field->name, claimed[k]);
        }
    }
    return CALVE_OK;
}

void calve_claims_free(calve_claims *claims) {
    CALVE_VEC_FREE(&claims->counts);
    claims->rows = 0;
}
