/* clauses.c: see clauses.h. */
#include "ops/modify/clauses.h"

#include "expr/assign.h"

typedef struct calve_clause_state {
    calve_evaluator *condition; /* or NULL */
    calve_assigner *assigner;   /* NULL for DELETE */
} clause_state;

size_t calve_clauses_count(const calve_merge_request *request, calve_merge_case when) {
    size_t count = 0;
    for (size_t i = 0; i < request->clause_count; i++) count += request->clauses[i].when == when;
    return count;
}

calve_status calve_clauses_inputs(const calve_type **out, calve_arena *arena, const calve_edit *edit,
                                  const calve_merge_request *request, calve_merge_case when,
                                  const calve_expr *also, calve_error *err) {
    const calve_type *stored = edit->change->stored, *all;
    calve_ids ids = {0};
    calve_status st;
    CALVE_CHECK(calve_expr_columns(&ids, also, err));
    for (size_t c = 0; c < request->clause_count; c++) {
        const calve_merge_clause *clause = &request->clauses[c];
        if (clause->when != when) continue;
        CALVE_CHECK(calve_expr_columns(&ids, clause->condition, err));
        for (size_t i = 0; clause->values && i < stored->field_count; i++) {
            const calve_expr *value = i < edit->schema->field_count ? clause->values[i] : NULL;
            CALVE_CHECK(value ? calve_expr_columns(&ids, value, err)
                              : calve_ids_add(&ids, stored->fields[i].id, err));
        }
    }
    CALVE_CHECK(calve_schema_union(&all, arena, edit->schema, &calve_metadata_columns, err));
    st = calve_schema_select(out, arena, all, ids.items, ids.count, err);
done:
    CALVE_VEC_FREE(&ids);
    return st;
}

calve_status calve_clauses_init(calve_clauses *clauses, calve_edit *edit, const calve_merge_request *request,
                                calve_merge_case when, const calve_type *input, calve_error *err) {
    *clauses = (calve_clauses){edit};
    for (size_t i = 0; i < request->clause_count; i++) {
        const calve_merge_clause *clause = &request->clauses[i];
        if (clause->when != when) continue;
        CALVE_TRY(CALVE_VEC_PUSH(&clauses->states, (clause_state){0}, err));
        clause_state *state = &clauses->states.items[clauses->states.count - 1];
        if (clause->condition) CALVE_TRY(calve_evaluator_new(&state->condition, clause->condition, err));
        if (clause->values)
            CALVE_TRY(calve_assigner_new(&state->assigner, edit->change->stored, edit->schema, clause->values,
                                         err));
    }
    CALVE_TRY(calve_column_init(&clauses->picked, input, err));
    return calve_column_init(&clauses->made, edit->change->stored, err);
}

void calve_clauses_free(calve_clauses *clauses) {
    for (size_t i = 0; i < clauses->states.count; i++) {
        calve_evaluator_free(clauses->states.items[i].condition);
        calve_assigner_free(clauses->states.items[i].assigner);
    }
    CALVE_VEC_FREE(&clauses->states);
    calve_buf_free(&clauses->pending);
    calve_buf_free(&clauses->chosen);
    calve_buf_free(&clauses->deleted);
    calve_buf_free(&clauses->written);
    calve_column_free(&clauses->picked);
    calve_column_free(&clauses->made);
}

static calve_status write_chosen(calve_clauses *clauses, calve_assigner *assigner, const calve_column *batch,
                                 calve_error *err) {
    size_t count = calve_mask_count(clauses->chosen.data, batch->length);
    if (!count) return CALVE_OK;
    if (count < batch->length) {
        calve_column_clear(&clauses->picked);
        CALVE_TRY(calve_column_append_masked(&clauses->picked, batch, clauses->chosen.data, err));
        batch = &clauses->picked;
    }
    calve_column_clear(&clauses->made);
    CALVE_TRY(calve_assign(&clauses->made, assigner, batch, NULL, err));
    return calve_edit_add(clauses->edit, &clauses->made, err);
}

static calve_status reset(calve_buf *mask, const uint8_t *from, uint8_t value, size_t length,
                          calve_error *err) {
    calve_buf_clear(mask);
    return from ? calve_buf_append(mask, from, length, err) : calve_buf_fill(mask, value, length, err);
}

calve_status calve_clauses_run(calve_clauses *clauses, const calve_column *batch, const uint8_t *active,
                               calve_error *err) {
    size_t length = batch->length;
    CALVE_TRY(reset(&clauses->pending, active, 1, length, err));
    CALVE_TRY(reset(&clauses->deleted, NULL, 0, length, err));
    CALVE_TRY(reset(&clauses->written, NULL, 0, length, err));
    for (size_t c = 0; c < clauses->states.count; c++) {
        const clause_state *state = &clauses->states.items[c];
        CALVE_TRY(reset(&clauses->chosen, clauses->pending.data, 0, length, err));
        if (state->condition)
            CALVE_TRY(calve_evaluate_filter(clauses->chosen.data, state->condition, batch, err));
        uint8_t *fate = state->assigner ? clauses->written.data : clauses->deleted.data;
        for (size_t i = 0; i < length; i++) {
            fate[i] |= clauses->chosen.data[i];
            clauses->pending.data[i] ^= clauses->chosen.data[i];
        }
        if (state->assigner) CALVE_TRY(write_chosen(clauses, state->assigner, batch, err));
    }
    return CALVE_OK;
}
