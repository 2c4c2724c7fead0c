/* keys.c: an equality delete file is a trace if it has the key of an erased row, or if one of its own rows
 * may meet the condition, judged by whichever of the condition's columns it stores.
 *
 * The erased keys are taken as many at a time as fit in memory, and the files are read for each lot. */
#include "column/keyset.h"
#include "ops/erase/traces.h"

/* The files that have one choice of key columns. */
typedef struct {
    const calve_traces *traces;
    const calve_view *view;
    CALVE_VEC(calve_trace *) files;
    calve_keys keys;
    calve_keyset *erased;
    calve_buf ids;
} inquiry;

/* The reading of one delete file. */
typedef struct {
    const calve_traces *traces;
    const inquiry *inquiry;
    const calve_column *batch;
    size_t row;
    calve_evaluator *evaluator; /* if it stores all the condition's columns */
    bool stores_some, found;
    calve_buf scratch;
} reading;

static calve_bytes listed_ids(const calve_entry *entry) {
    return (calve_bytes){(const uint8_t *)entry->equality_ids, entry->equality_id_count * sizeof(int32_t)};
}

static void facts_of_row(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    const reading *r = context;
    const calve_column *column = calve_column_find(r->batch, field_id);
    if (!column || calve_type_is_nested(type)) return;
    calve_value value = calve_column_get(column, r->row);
    facts->range = calve_facts_of_value(type, &value);
}

static calve_status check_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    reading *r = context;
    size_t length = reader->batch.length;
    const calve_column *columns[CALVE_MAX_KEYS];
    if (r->found) return CALVE_OK;
    r->batch = &reader->batch;
    calve_keys_columns(columns, &r->inquiry->keys, r->batch);
    CALVE_TRY(calve_buf_resize(&r->scratch, length * sizeof(uint32_t), err));
    uint32_t *ids = (uint32_t *)(void *)r->scratch.data;
    CALVE_TRY(calve_keyset_find(ids, r->inquiry->erased, columns, err));
    for (size_t i = 0; i < length; i++) r->found |= ids[i] != CALVE_NO_ROW;
    if (r->evaluator) {
        memset(r->scratch.data, 1, length);
        CALVE_TRY(calve_evaluate_filter(r->scratch.data, r->evaluator, r->batch, err));
        r->found |= calve_mask_count(r->scratch.data, length) > 0;
        return CALVE_OK;
    }
    for (r->row = 0; r->stores_some && !r->found && r->row < length; r->row++)
        r->found = calve_outcomes(r->traces->condition, facts_of_row, r) & CALVE_MAY_TRUE;
    return CALVE_OK;
}

static calve_status judge_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const inquiry *q = context;
    const calve_traces *t = q->traces;
    calve_trace *trace = q->files.items[index];
    if (trace->is_judged && trace->is_tainted) return CALVE_OK; /* by an earlier lot */
    reading r = {t, q};
    calve_arena arena = {0};
    calve_ids stored = {0};
    calve_read_request request = {trace->entry};
    const calve_type *tested;
    calve_status st;
    CALVE_CHECK(calve_view_open(&request.datafile, &arena, q->view, trace->entry, NULL, err));
    for (size_t i = 0; i < t->columns.count; i++)
        if (calve_schema_find(request.datafile->schema, t->columns.items[i], NULL))
            CALVE_CHECK(CALVE_VEC_PUSH(&stored, t->columns.items[i], err));
    r.stores_some = stored.count > 0;
    if (stored.count == t->columns.count) CALVE_CHECK(calve_evaluator_new(&r.evaluator, t->condition, err));
    CALVE_CHECK(calve_schema_select(&tested, &arena, t->projection, stored.items, stored.count, err));
    CALVE_CHECK(calve_schema_union(&request.projection, &arena, q->keys.schema, tested, err));
    st = calve_read_each(q->view->env, &request, check_batch, &r, err);
done:
    trace->is_judged = true;
    trace->is_tainted = r.found || st != CALVE_OK;
    calve_evaluator_free(r.evaluator);
    calve_buf_free(&r.scratch);
    calve_datafile_close(request.datafile);
    CALVE_VEC_FREE(&stored);
    calve_arena_free(&arena);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

static calve_status judge_files(inquiry *q, calve_error *err) {
    return calve_env_run(q->view->env, "searching equality deletes", q->files.count, judge_file, q, err);
}

static calve_status start_lot(inquiry *q, calve_error *err) {
    calve_keyset_free(q->erased);
    q->erased = NULL;
    return calve_keyset_new(&q->erased, q->keys.types, q->keys.count, err);
}

static calve_status add_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    inquiry *q = context;
    if (calve_keyset_size(q->erased) > calve_mem_share()) {
        CALVE_TRY(judge_files(q, err));
        CALVE_TRY(start_lot(q, err));
    }
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &q->keys, &reader->batch);
    CALVE_TRY(calve_buf_resize(&q->ids, reader->batch.length * sizeof(uint32_t), err));
    return calve_keyset_add((uint32_t *)(void *)q->ids.data, q->erased, columns, err);
}

static calve_status read_erased_keys(inquiry *q, const calve_trace *data, calve_error *err) {
    calve_arena arena = {0};
    calve_read_request request = {data->entry, .projection = q->keys.schema, .rows = &data->matches};
    calve_status st = calve_view_open(&request.datafile, &arena, q->view, data->entry, q->keys.schema, err);
    if (st == CALVE_OK) st = calve_read_each(q->view->env, &request, add_keys, q, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

static bool awaits_judgement(const calve_trace *trace) {
    return !trace->is_judged && trace->entry->content == CALVE_EQUALITY_DELETES;
}

/* Judges every file that has the key columns of `like`. */
static calve_status judge_alike(const calve_traces *traces, const calve_view *view, const calve_entry *like,
                                calve_error *err) {
    inquiry q = {traces, view};
    calve_arena arena = {0};
    calve_status st;
    CALVE_CHECK(calve_keys_init(&q.keys, &arena, view, like->equality_ids, like->equality_id_count, err));
    CALVE_CHECK(start_lot(&q, err));
    for (size_t i = 0; i < traces->files.entries.count; i++) {
        calve_trace *trace = traces->files.entries.items[i].value;
        if (awaits_judgement(trace) && calve_bytes_equal(listed_ids(trace->entry), listed_ids(like)))
            CALVE_CHECK(CALVE_VEC_PUSH(&q.files, trace, err));
    }
    for (size_t i = 0; i < traces->files.entries.count; i++) {
        const calve_trace *data = traces->files.entries.items[i].value;
        if (data->matches.words) CALVE_CHECK(read_erased_keys(&q, data, err));
    }
    st = judge_files(&q, err);
done:
    CALVE_VEC_FREE(&q.files);
    calve_keyset_free(q.erased);
    calve_buf_free(&q.ids);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_traces_judge_keys(calve_traces *traces, const calve_view *view, calve_error *err) {
    for (size_t i = 0; i < traces->files.entries.count; i++) {
        const calve_trace *trace = traces->files.entries.items[i].value;
        if (awaits_judgement(trace)) CALVE_TRY(judge_alike(traces, view, trace->entry, err));
    }
    return CALVE_OK;
}
