/* partitioner.c: see partitioner.h. */
#include "commit/partitioner.h"

#include "table/keys.h"

calve_status calve_partitioner_init(calve_partitioner *partitioner, const calve_spec *spec,
                                    calve_error *err) {
    *partitioner = (calve_partitioner){spec};
    const calve_type *types[CALVE_MAX_KEYS];
    if (spec->field_count > CALVE_MAX_KEYS)
        return calve_error_set(err, CALVE_UNSUPPORTED, "more than %d partition fields", CALVE_MAX_KEYS);
    for (size_t i = 0; i < spec->field_count; i++) {
        types[i] = spec->type->fields[i].type;
        if (spec->fields[i].transform.kind == CALVE_UNKNOWN_TRANSFORM)
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "cannot write under the unknown partition transform %s",
                                   spec->fields[i].transform_text);
    }
    CALVE_TRY(calve_column_init(&partitioner->ids, calve_type_of(CALVE_INT), err));
    CALVE_TRY(calve_column_init(&partitioner->tuples, spec->type, err));
    return spec->unpartitioned ? CALVE_OK
                               : calve_keyset_new(&partitioner->seen, types, spec->field_count, err);
}

void calve_partitioner_free(calve_partitioner *partitioner) {
    calve_column_free(&partitioner->ids);
    calve_column_free(&partitioner->tuples);
    calve_keyset_free(partitioner->seen);
    *partitioner = (calve_partitioner){0};
}

calve_status calve_partitioner_assign(calve_partitioner *partitioner, const calve_column *batch,
                                      calve_error *err) {
    const calve_spec *spec = partitioner->spec;
    calve_column_clear(&partitioner->ids);
    CALVE_TRY(calve_buf_fill(&partitioner->ids.values, 0, batch->length * sizeof(uint32_t), err));
    partitioner->ids.length = batch->length;
    if (!partitioner->seen) return CALVE_OK;
    const calve_column *keys[CALVE_MAX_KEYS];
    calve_column_clear(&partitioner->tuples);
    for (size_t i = 0; i < spec->field_count; i++) {
        const calve_partition_field *field = &spec->fields[i];
        const calve_column *source = calve_column_find(batch, field->source_id);
        calve_column *values = &partitioner->tuples.children[i];
        keys[i] = values;
        if (field->transform.kind == CALVE_VOID)
            CALVE_TRY(calve_column_append_nulls(values, batch->length, err));
        else if (source)
            CALVE_TRY(calve_transform_column(values, field->transform, source, err));
        else
            return calve_error_set(err, CALVE_INVALID,
                                   "the source column of partition field %s is not in the schema",
                                   field->name);
    }
    return calve_keyset_add(CALVE_VALUES(&partitioner->ids, uint32_t), partitioner->seen, keys, err);
}

size_t calve_partitioner_count(const calve_partitioner *partitioner) {
    return partitioner->seen ? calve_keyset_count(partitioner->seen) : partitioner->ids.length > 0;
}

calve_status calve_partitioner_describe(calve_entry *entry, calve_arena *arena,
                                        const calve_partitioner *partitioner, uint32_t id, calve_error *err) {
    calve_value tuple[CALVE_MAX_KEYS] = {0};
    calve_column row = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&row, partitioner->spec->type, err));
    for (size_t i = 0; partitioner->seen && i < row.child_count; i++) {
        CALVE_CHECK(calve_keyset_append_keys(&row.children[i], partitioner->seen, i, id, 1, err));
        tuple[i] = calve_column_get(&row.children[i], 0);
    }
    st = calve_entry_set_partition(entry, arena, partitioner->spec, tuple, err);
done:
    calve_column_free(&row);
    return st;
}
