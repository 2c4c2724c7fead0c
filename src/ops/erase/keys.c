/* keys.c: an equality delete file is a trace if it has the key of an erased row, or if one of its own rows
 * may meet the condition, judged by whichever of the condition's columns it stores. */
#include "column/keyset.h"
#include "ops/erase/traces.h"

/* The keys of the erased rows, under one choice of key columns. */
typedef struct {
    calve_keys keys;
    calve_keyset *set;
    calve_buf ids;
} erased_keys;

typedef struct {
    calve_traces *traces;
    const calve_view *view;
    calve_arena arena;
    calve_map by_columns; /* to erased_keys */
    CALVE_VEC(calve_trace *) files;
} inquiry;

/* The reading of one delete file. */
typedef struct {
    const calve_traces *traces;
    const erased_keys *erased;
    const calve_column *batch;
    size_t row;
    calve_evaluator *evaluator; /* if it stores all the condition's columns */
    bool stores_some, found;
    calve_buf scratch;
} reading;

static calve_bytes listed_ids(const calve_entry *entry) {
    return (calve_bytes){(const uint8_t *)entry->equality_ids, entry->equality_id_count * sizeof(int32_t)};
}

static calve_status add_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    erased_keys *erased = context;
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &erased->keys, &reader->batch);
    CALVE_TRY(calve_buf_resize(&erased->ids, reader->batch.length * sizeof(uint32_t), err));
    return calve_keyset_add((uint32_t *)(void *)erased->ids.data, erased->set, columns, err);
}

static calve_status read_erased_keys(erased_keys *erased, const calve_view *view, const calve_trace *data,
                                     calve_error *err) {
    calve_arena arena = {0};
    calve_read_request request = {data->entry, .projection = erased->keys.schema, .rows = &data->matches};
    calve_status st = calve_view_open(&request.datafile, &arena, view, data->entry, erased->keys.schema, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, add_keys, erased, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

static void release_keys(void *object) {
    erased_keys *erased = object;
    calve_keyset_free(erased->set);
    calve_buf_free(&erased->ids);
}

static calve_status collect_keys(inquiry *q, const calve_entry *delete, calve_error *err) {
    if (calve_map_get(&q->by_columns, listed_ids(delete))) return CALVE_OK;
    erased_keys *erased = CALVE_ARENA_NEW(&q->arena, erased_keys, 1);
    CALVE_TRY(calve_allocated(erased, err));
    CALVE_TRY(calve_arena_own(&q->arena, erased, release_keys, err));
    CALVE_TRY(calve_keys_init(&erased->keys, &q->arena, q->view, delete->equality_ids,
                              delete->equality_id_count, err));
    CALVE_TRY(calve_keyset_new(&erased->set, erased->keys.types, erased->keys.count, err));
    for (size_t i = 0; i < q->traces->files.entries.count; i++) {
        const calve_trace *data = q->traces->files.entries.items[i].value;
        if (data->matches.words) CALVE_TRY(read_erased_keys(erased, q->view, data, err));
    }
    return calve_map_put(&q->by_columns, listed_ids(delete), erased, err);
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
    calve_keys_columns(columns, &r->erased->keys, r->batch);
    CALVE_TRY(calve_buf_resize(&r->scratch, length * sizeof(uint32_t), err));
    uint32_t *ids = (uint32_t *)(void *)r->scratch.data;
    CALVE_TRY(calve_keyset_find(ids, r->erased->set, columns, err));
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
    reading r = {t, calve_map_get(&q->by_columns, listed_ids(trace->entry))};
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
    CALVE_CHECK(calve_schema_union(&request.projection, &arena, r.erased->keys.schema, tested, err));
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

calve_status calve_traces_judge_keys(calve_traces *traces, const calve_view *view, calve_error *err) {
    inquiry q = {traces, view};
    calve_status st;
    for (size_t i = 0; i < traces->files.entries.count; i++) {
        calve_trace *trace = traces->files.entries.items[i].value;
        if (trace->is_judged || trace->entry->content != CALVE_EQUALITY_DELETES) continue;
        CALVE_CHECK(collect_keys(&q, trace->entry, err));
        CALVE_CHECK(CALVE_VEC_PUSH(&q.files, trace, err));
    }
    st = calve_env_run(view->env, "searching equality deletes", q.files.count, judge_file, &q, err);
done:
    CALVE_VEC_FREE(&q.files);
    calve_map_free(&q.by_columns);
    calve_arena_free(&q.arena);
    return st;
}
