/* assign.c: see assign.h. */
#include "expr/assign.h"

#include "base/bitset.h"

struct calve_assigner {
    const calve_type *output;
    calve_buf which, rows;
    calve_evaluator *evaluators[]; /* for each field of the output that has a new value */
};

calve_status calve_assigner_new(calve_assigner **out, const calve_type *output, const calve_type *schema,
                                const calve_expr *const *values, calve_error *err) {
    calve_assigner *assigner =
        calve_calloc(1, sizeof *assigner + output->field_count * sizeof(calve_evaluator *));
    CALVE_TRY(calve_allocated(*out = assigner, err));
    assigner->output = output;
    for (size_t i = 0; values && i < output->field_count; i++) {
        calve_field_path path;
        if (!calve_schema_find(schema, output->fields[i].id, &path) || !values[path.index[0]]) continue;
        calve_status st = calve_evaluator_new(&assigner->evaluators[i], values[path.index[0]], err);
        if (st == CALVE_OK) continue;
        calve_assigner_free(assigner);
        *out = NULL;
        return st;
    }
    return CALVE_OK;
}

void calve_assigner_free(calve_assigner *assigner) {
    if (!assigner) return;
    for (size_t i = 0; i < assigner->output->field_count; i++) calve_evaluator_free(assigner->evaluators[i]);
    calve_buf_free(&assigner->which);
    calve_buf_free(&assigner->rows);
    calve_free(assigner);
}

static calve_status append_all(calve_column *to, const calve_column *from, size_t length, calve_error *err) {
    return from ? calve_column_append_range(to, from, 0, length, err)
                : calve_column_append_nulls(to, length, err);
}

/* A `fresh` of NULL stands for NULL values. */
static calve_status append_blend(calve_column *to, calve_assigner *assigner, const calve_column *old,
                                 const calve_column *fresh, const uint8_t *changed, calve_error *err) {
    size_t length = old->length, width = calve_type_width(to->type);
    CALVE_TRY(calve_buf_resize(&assigner->rows, length * sizeof(uint32_t), err));
    uint32_t *rows = (uint32_t *)(void *)assigner->rows.data;
    if (fresh && width && !calve_column_validity(old) && !calve_column_validity(fresh)) {
        CALVE_TRY(append_all(to, old, length, err));
        uint8_t *values = to->values.data + (to->length - length) * width;
        for (size_t i = 0, count = calve_mask_positions(rows, changed, length); i < count; i++)
            memcpy(values + rows[i] * width, fresh->values.data + rows[i] * width, width);
        return CALVE_OK;
    }
    for (size_t i = 0; i < length; i++) rows[i] = changed[i] && !fresh ? CALVE_NO_ROW : (uint32_t)i;
    if (!fresh) return calve_column_append_taken(to, old, rows, length, err);
    CALVE_TRY(calve_buf_resize(&assigner->which, length * sizeof(uint32_t), err));
    uint32_t *which = (uint32_t *)(void *)assigner->which.data;
    for (size_t i = 0; i < length; i++) which[i] = changed[i];
    return calve_column_append_mixed(to, (const calve_column *[]){old, fresh}, which, rows, length, err);
}

/* The cast to a column's type names the column itself. An overflow or an explicit CAST within the value
 * cannot. */
static calve_status blame(calve_status st, const calve_field *field, calve_error *err) {
    static const char named[] = "column ";
    if (st != CALVE_INVALID || strncmp(err->message, named, strlen(named)) == 0) return st;
    return calve_error_wrap(err, st, "%s%s", named, field->name);
}

calve_status calve_assign(calve_column *out, calve_assigner *assigner, const calve_column *batch,
                          const uint8_t *changed, calve_error *err) {
    size_t length = batch->length, changes = changed ? calve_mask_count(changed, length) : length;
    for (size_t i = 0; i < assigner->output->field_count; i++) {
        const calve_field *field = &assigner->output->fields[i];
        int32_t id = field->id;
        calve_evaluator *evaluator = assigner->evaluators[i];
        calve_column *to = &out->children[i];
        const calve_column *fresh = NULL;
        if (!changes || (!evaluator && id != CALVE_ID_LAST_UPDATED)) {
            CALVE_TRY(append_all(to, calve_column_find(batch, id), length, err));
            continue;
        }
        if (evaluator) CALVE_TRY(blame(calve_evaluate(&fresh, evaluator, batch, changed, err), field, err));
        if (changes == length)
            CALVE_TRY(append_all(to, fresh, length, err));
        else
            CALVE_TRY(append_blend(to, assigner, calve_column_find(batch, id), fresh, changed, err));
    }
    CALVE_TRY(calve_column_extend(out, NULL, length, err));
    return calve_column_check_required(out, assigner->output, err);
}
