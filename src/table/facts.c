/* facts.c: turns summaries, partitions and metrics into facts for calve_outcomes(). What is missing is
 * unknown. */
#include "table/facts.h"

#include <math.h>

#include "column/scalar.h"
#include "table/view.h"

bool calve_partition_value_as(calve_value *value, const calve_type *from, const calve_type *to) {
    if (from->kind == CALVE_UNKNOWN) return false; /* it says nothing, not even NULL */
    if (!value->valid) return true;
    if (calve_type_promotes(from, to)) return calve_value_promote(value, from, to);
    if (!calve_type_promotes(to, from)) return false;
    if (to->kind == CALVE_DATE) {
        int64_t per_day = CALVE_MICROS_PER_DAY * (from->kind >= CALVE_TIMESTAMP_NS ? 1000 : 1);
        if (value->integer % per_day != 0) return false;
        value->integer /= per_day;
    }
    switch (to->kind) {
    case CALVE_DATE:
    case CALVE_INT: return value->integer >= INT32_MIN && value->integer <= INT32_MAX;
    case CALVE_FLOAT: return isnan(value->real) || (float)value->real == value->real;
    case CALVE_DECIMAL: return calve_decimal_fits(value->decimal, to->precision);
    default: return false;
    }
}

typedef struct {
    const calve_spec *spec; /* or NULL */
    const calve_manifest *manifest;
    const calve_entry *entry;
    bool partition_only;
} subject;

/* The type of the i-th partition field, if that field tells anything about this column. */
static const calve_type *result_type(const calve_spec *spec, size_t i, int32_t field_id,
                                     const calve_type *type) {
    const calve_partition_field *field = &spec->fields[i];
    bool useful = field->source_id == field_id && field->transform.kind < CALVE_VOID;
    return useful ? calve_transform_type(field->transform, type) : NULL;
}

static void add_transform(calve_facts *facts, calve_transform transform, calve_range_facts range) {
    if (facts->transform_count == CALVE_MAX_TRANSFORM_FACTS) return;
    facts->transforms[facts->transform_count].transform = transform;
    facts->transforms[facts->transform_count++].range = range;
}

static calve_range_facts facts_of_summary(const calve_type *type, const calve_partition_summary *summary) {
    bool may_be_nan = summary->may_contain_nan && calve_type_is_floating(type);
    calve_metrics metrics = {.size = -1,
                             .values = -1,
                             .nulls = summary->contains_null ? -1 : 0,
                             .nans = may_be_nan ? -1 : 0,
                             .lower = summary->lower,
                             .upper = summary->upper};
    calve_range_facts range = calve_facts_of_metrics(type, &metrics);
    /* Here no bounds means only NULL or NaN. If it denies those too, its writer just left the bounds out. */
    if (summary->lower.data || summary->upper.data) return range;
    if (!summary->contains_null && !may_be_nan) return (calve_range_facts){0};
    range.no_ordinary = true;
    return range;
}

static void manifest_facts(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    const subject *of = context;
    if (!of->spec || !of->manifest->partitions || of->manifest->partition_count != of->spec->field_count)
        return;
    for (size_t i = 0; i < of->spec->field_count; i++) {
        const calve_type *result = result_type(of->spec, i, field_id, type);
        if (result)
            add_transform(facts, of->spec->fields[i].transform,
                          facts_of_summary(result, &of->manifest->partitions[i]));
    }
}

static void entry_facts(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    const subject *of = context;
    const calve_entry *entry = of->entry;
    /* Stored lineage is NULL wherever a row inherits it, so its metrics do not describe what readers see. */
    bool use_metrics = !of->partition_only && !calve_type_is_nested(type) && field_id != CALVE_ID_ROW_ID &&
                       field_id != CALVE_ID_LAST_UPDATED;
    for (size_t i = 0; of->spec && i < of->spec->field_count; i++) {
        const calve_type *result = result_type(of->spec, i, field_id, type);
        if (!result) continue;
        calve_value value = entry->partition[i];
        if (!calve_partition_value_as(&value, entry->partition_type->fields[i].type, result)) continue;
        add_transform(facts, of->spec->fields[i].transform, calve_facts_of_value(result, &value));
        /* An identity value wins over whatever the file holds. */
        use_metrics &= of->spec->fields[i].transform.kind != CALVE_IDENTITY;
    }
    if (use_metrics) facts->range = calve_facts_of_metrics(type, calve_entry_metrics(entry, field_id));
}

unsigned calve_manifest_outcomes(const calve_expr *condition, const calve_metadata *metadata,
                                 const calve_manifest *manifest) {
    subject of = {calve_metadata_spec(metadata, manifest->spec_id), .manifest = manifest};
    return calve_outcomes(condition, manifest_facts, &of);
}

unsigned calve_entry_outcomes(const calve_expr *condition, const calve_metadata *metadata,
                              const calve_entry *entry, bool partition_only) {
    subject of = {calve_metadata_spec(metadata, entry->spec_id), .entry = entry,
                  .partition_only = partition_only};
    return calve_outcomes(condition, entry_facts, &of);
}

calve_facts calve_entry_facts(const calve_metadata *metadata, const calve_entry *entry, int32_t field_id,
                              const calve_type *type) {
    subject of = {calve_metadata_spec(metadata, entry->spec_id), .entry = entry};
    calve_facts facts = {0};
    entry_facts(&facts, &of, field_id, type);
    return facts;
}
