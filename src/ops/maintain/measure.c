/* measure.c: a foreign footer's statistics may be absent, loose or wrong, so the values themselves are used.
 */
#include "ops/maintain/measure.h"

#include <math.h>

#include "format/metrics.h"

typedef struct calve_measured_column {
    int32_t id;
    const calve_type *type;
    int64_t values, nulls, nans;
    calve_value low, high;
} measured;

/* SQL's order, but with -0.0 below 0.0, as bounds have it. */
static int compare(const calve_type *type, const calve_value *a, const calve_value *b) {
    int order = calve_value_compare(type, a, b);
    return order || !calve_type_is_floating(type) ? order : !!signbit(b->real) - !!signbit(a->real);
}

static calve_status add_column(measured *m, calve_arena *arena, const calve_column *column,
                               calve_error *err) {
    calve_value low = {0}, high = {0};
    m->values += (int64_t)column->length;
    for (size_t row = 0; row < column->length; row++) {
        calve_value value = calve_column_get(column, row);
        bool is_nan = value.valid && calve_type_is_floating(m->type) && isnan(value.real);
        m->nulls += !value.valid;
        m->nans += is_nan;
        if (!value.valid || is_nan) continue;
        if (!low.valid || compare(m->type, &value, &low) < 0) low = value;
        if (!high.valid || compare(m->type, &value, &high) > 0) high = value;
    }
    if (low.valid && (!m->low.valid || compare(m->type, &low, &m->low) < 0))
        CALVE_TRY(calve_value_copy(&m->low, arena, m->type, &low, err));
    if (high.valid && (!m->high.valid || compare(m->type, &high, &m->high) > 0))
        CALVE_TRY(calve_value_copy(&m->high, arena, m->type, &high, err));
    return CALVE_OK;
}

static calve_status add_struct(calve_measure *measure, size_t *next, const calve_column *parent,
                               calve_error *err) {
    for (size_t i = 0; i < parent->child_count; i++) {
        const calve_field *field = &parent->type->fields[i];
        calve_kind kind = field->type->kind;
        if (kind == CALVE_STRUCT) CALVE_TRY(add_struct(measure, next, &parent->children[i], err));
        if (kind == CALVE_UNKNOWN || kind >= CALVE_GEOMETRY || field->id >= CALVE_ID_FIRST_RESERVED) continue;
        if (*next == measure->columns.count)
            CALVE_TRY(CALVE_VEC_PUSH(&measure->columns, ((measured){field->id}), err));
        measured *m = &measure->columns.items[(*next)++];
        if (!m->type)
            CALVE_TRY(calve_allocated(m->type = calve_type_copy(&measure->arena, field->type), err));
        CALVE_TRY(add_column(m, &measure->arena, &parent->children[i], err));
    }
    return CALVE_OK;
}

calve_status calve_measure_add(calve_measure *measure, const calve_column *batch, calve_error *err) {
    return add_struct(measure, &(size_t){0}, batch, err);
}

static calve_status set_bounds(calve_metrics *out, calve_arena *arena, const measured *m, size_t length,
                               calve_error *err) {
    bool is_text = m->type->kind == CALVE_STRING;
    if (!is_text && m->type->kind != CALVE_BINARY) length = SIZE_MAX;
    calve_buf bytes = {0};
    calve_status st;
    CALVE_CHECK(calve_value_encode(&bytes, m->type, &m->low, err));
    CALVE_CHECK(calve_bound_below(&out->lower, arena, calve_buf_view(&bytes), is_text, length, err));
    calve_buf_clear(&bytes);
    CALVE_CHECK(calve_value_encode(&bytes, m->type, &m->high, err));
    st = calve_bound_above(&out->upper, arena, calve_buf_view(&bytes), is_text, length, err);
done:
    calve_buf_free(&bytes);
    return st;
}

static int compare_ids(const void *left, const void *right) {
    const measured *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

calve_status calve_measure_finish(calve_entry *entry, calve_arena *arena, calve_measure *measure,
                                  const calve_metadata *metadata, calve_error *err) {
    const calve_type *schema = metadata->schema->type;
    calve_write_options options = {.properties = &metadata->properties, .table_schema = schema};
    calve_metrics_config config = {0};
    calve_metrics *metrics = CALVE_ARENA_NEW(arena, calve_metrics, measure->columns.count);
    calve_status st;
    CALVE_CHECK(calve_allocated(entry->metrics = metrics, err));
    CALVE_CHECK(calve_metrics_config_init(&config, &options, schema, err));
    CALVE_VEC_SORT(&measure->columns, compare_ids);
    for (size_t i = 0; i < measure->columns.count; i++) {
        const measured *m = &measure->columns.items[i];
        const char *name = calve_schema_full_name(&measure->arena, schema, m->id);
        calve_metrics_mode mode;
        CALVE_CHECK(calve_allocated(name, err));
        CALVE_CHECK(calve_metrics_mode_of(&mode, &config, m->id, name, err));
        if (!mode.counts) continue;
        calve_metrics *out = &metrics[entry->metrics_count++];
        *out =
            (calve_metrics){m->id, -1, m->values, m->nulls, calve_type_is_floating(m->type) ? m->nans : -1};
        if (mode.bound_length && m->low.valid) CALVE_CHECK(set_bounds(out, arena, m, mode.bound_length, err));
    }
done:
    CALVE_VEC_FREE(&config.chosen);
    return st;
}

void calve_measure_free(calve_measure *measure) {
    CALVE_VEC_FREE(&measure->columns);
    calve_arena_free(&measure->arena);
}
