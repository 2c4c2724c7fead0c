/* merge.c: MERGE, as a hash join against the target's live rows.
 *
 * The source is taken in parts that fit in memory, usually one. For each part the target's keys are probed,
 * and its other columns are read only where a key hit. If the parts keep reading the same keys, the rest of
 * the source is joined on disk. New rows are written as they are made. What is kept throughout is two bits
 * for each target row, matched and retired, and the files lose their retired rows last. */
#include "ops/division.h"
#include "ops/modify/matching.h"
#include "storage/shuffle.h"

enum { LARGEST_PART_BYTES = 1 << 30 };

typedef calve_merging merge;

/* One part of the source against the target. */
typedef struct {
    merge *merge;
    calve_source_part part;
} pass;

/* The same against one file. */
typedef struct {
    calve_matcher matcher;
    calve_target_rows rows;
} file_pass;

static calve_status probe_part(uint32_t *found, const void *table, const calve_column *batch,
                               calve_error *err) {
    return calve_join_table_probe(found, table, batch, err);
}

static calve_status join_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    file_pass *p = context;
    p->rows.batch = &reader->batch;
    p->rows.positions = reader->positions.items;
    CALVE_TRY(calve_matcher_run(&p->matcher, &p->rows, err));
    p->rows.candidates += reader->batch.length;
    return CALVE_OK;
}

static calve_status join_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    pass *p = context;
    const calve_probe probe = {p->part.table.scope, probe_part, &p->part.table};
    calve_hits hits;
    calve_status st = calve_hits_find(&hits, p->merge, index, &probe, err);
    file_pass own = {{p->merge, &p->part}, {.candidates = hits.found.items, .file = index}};
    if (st == CALVE_OK) st = calve_hits_read(&hits, p->merge, join_batch, &own, err);
    calve_matcher_free(&own.matcher);
    calve_hits_free(&hits);
    return st;
}

/* WHEN NOT MATCHED BY SOURCE in one file. */
typedef struct {
    merge *merge;
    calve_target_file *state;
    calve_clauses clauses;
} visit;

static calve_status take_unmatched(void *context, calve_entry_reader *reader, calve_error *err) {
    visit *v = context;
    size_t length = reader->batch.length;
    CALVE_TRY(calve_clauses_run(&v->clauses, &reader->batch, NULL, err));
    for (size_t i = 0; i < length; i++)
        if (v->clauses.deleted.data[i] || v->clauses.written.data[i])
            calve_bitset_set(&v->state->retired, reader->positions.items[i]);
    v->merge->edit.deleted += (int64_t)calve_mask_count(v->clauses.deleted.data, length);
    v->merge->edit.updated += (int64_t)calve_mask_count(v->clauses.written.data, length);
    return CALVE_OK;
}

static calve_status run_by_source(merge *m, calve_target_file *state, const calve_open_file *file,
                                  calve_error *err) {
    CALVE_TRY(calve_target_file_start(state, file, err));
    calve_bitset *unmatched = &state->matched;
    calve_bitset_invert(unmatched);
    CALVE_TRY(calve_live_rows(unmatched, file, err));
    visit v = {m, state};
    calve_read_request request = {file->entry, file->datafile, m->unmatched_inputs, unmatched,
                                  .positions = true};
    calve_status st = calve_clauses_init(&v.clauses, &m->edit, m->request, CALVE_NOT_MATCHED_BY_SOURCE,
                                         m->unmatched_inputs, err);
    if (st == CALVE_OK) st = calve_read_each(m->plan->view.env, &request, take_unmatched, &v, err);
    calve_clauses_free(&v.clauses);
    return st;
}

static calve_status finish_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    merge *m = context;
    calve_target_file *state = &m->files[index];
    if (!m->has_by_source && !calve_bitset_count(&state->retired)) return CALVE_OK;
    calve_open_file file;
    calve_status st = calve_plan_open(&file, m->plan, index, err);
    if (st == CALVE_OK && m->has_by_source) st = run_by_source(m, state, &file, err);
    if (st == CALVE_OK && calve_bitset_count(&state->retired))
        st = calve_edit_retire(&m->edit, &file, &state->retired, err);
    calve_plan_close(&file);
    return st;
}

/* The scope must cover every target row whose presence or absence could change the outcome. */
static calve_status plan_target(merge *m, const calve_expr *source_scope, calve_error *err) {
    calve_change *change = m->edit.change;
    if (!m->has_by_source)
        CALVE_TRY(calve_both(&change->isolation.scope, &m->builder, m->terms.target_only, source_scope, err));
    CALVE_TRY(
        calve_plan_scan(&m->plan, &change->view, change->read, m->edit.schema, change->isolation.scope, err));
    m->edit.job->outcome->delete_files_applied += (int64_t)m->plan->delete_count;
    return calve_allocated(m->files = CALVE_NEW(calve_target_file, m->plan->file_count), err);
}

static uint64_t held_bytes(const calve_column *rows) {
    return calve_held_bytes(calve_column_size(rows), rows->length);
}

/* Growing a part step by step takes longer than reading it, so its first rows size the rest. */
static calve_status make_room(calve_column *rows, uint64_t expected, uint64_t room, calve_error *err) {
    const double margin = 1.05; /* for strings that get longer */
    double factor =
        CALVE_MIN((double)expected / (double)rows->length, (double)room / (double)held_bytes(rows));
    return factor > 1 ? calve_column_reserve_times(rows, factor * margin, err) : CALVE_OK;
}

static calve_status read_part(calve_column *rows, bool *is_last, uint64_t rows_before, merge *m,
                              calve_error *err) {
    uint64_t room = CALVE_MIN(calve_mem_share(), (size_t)LARGEST_PART_BYTES);
    uint64_t expected = CALVE_MAX(m->source->expected_length, rows_before) - rows_before;
    calve_column *batch;
    CALVE_TRY(calve_column_init(rows, m->source->schema, err));
    do {
        CALVE_TRY(calve_env_check(m->edit.change->view.env, err));
        CALVE_TRY(calve_rows_next(&batch, m->source, err));
        if (!batch) break;
        bool was_short = rows->length < CALVE_BATCH_ROWS;
        CALVE_TRY(calve_column_append_range(rows, batch, 0, batch->length, err));
        if (was_short && rows->length >= CALVE_BATCH_ROWS) CALVE_TRY(make_room(rows, expected, room, err));
    } while (held_bytes(rows) < room);
    *is_last = !batch;
    return CALVE_OK;
}

/* A row that matched kept its source row from being inserted, so the outcome depends on it even if no clause
 * changed it. */
static calve_status note_consulted(merge *m, calve_error *err) {
    if (!calve_clauses_count(m->request, CALVE_NOT_MATCHED)) return CALVE_OK;
    for (size_t i = 0; i < m->plan->file_count; i++)
        if (calve_bitset_count(&m->files[i].matched) && !calve_bitset_count(&m->files[i].retired))
            CALVE_TRY(CALVE_VEC_PUSH(&m->edit.change->isolation.consulted, m->plan->files[i].entry, err));
    return CALVE_OK;
}

/* Adds the part's length to `*source_rows`. */
static calve_status run_part(bool *is_last, uint64_t *source_rows, merge *m, calve_error *err) {
    const calve_env *env = m->edit.change->view.env;
    calve_division *division = m->edit.job->session->division;
    pass p = {m};
    calve_arena passing = {0};
    calve_expr_builder builder = m->builder;
    calve_status st;
    CALVE_CHECK(read_part(&p.part.table.rows, is_last, *source_rows, m, err));
    size_t length = p.part.table.rows.length;
    *source_rows += length;
    /* Only the scope of a whole source must last, for validating the commit. */
    if (m->plan || !*is_last) builder.arena = &passing;
    CALVE_CHECK(calve_source_part_index(&p.part, m, &builder, err));
    if (!m->plan) CALVE_CHECK(plan_target(m, *is_last ? p.part.table.scope : NULL, err));
    if (length) CALVE_CHECK(calve_env_run(env, "matching", m->plan->file_count, join_file, &p, err));
    if (division) CALVE_CHECK(division->ops->note_matches(division, &p.part.matched, err));
    st = calve_source_part_insert(&p.part, m, env->pool, err);
done:
    calve_source_part_free(&p.part);
    calve_arena_free(&passing);
    return st;
}

/* Parts need no disk and keep the rows in order, so they go on while their cost is linear: as it is for a
 * small target, or one that is clustered like the source. With no key there is nothing to shuffle by. */
static calve_status join(merge *m, calve_error *err) {
    uint64_t source_rows = 0;
    for (bool is_last = false; !is_last;) {
        if (m->terms.key_count && m->keys_read > 2 * (m->searched_rows + source_rows))
            return calve_merge_shuffled(m, err);
        CALVE_TRY(run_part(&is_last, &source_rows, m, err));
    }
    return CALVE_OK;
}

static calve_status prepare(merge *m, calve_job *job, calve_error *err) {
    const calve_merge_request *request = m->request;
    calve_arena *arena = &job->txn->arena;
    m->builder = (calve_expr_builder){arena, .zone = job->session->zone};
    const char *command = request->is_delete ? "delete" : "merge";
    CALVE_TRY(calve_edit_begin(&m->edit, job, command, command, err));
    m->edit.change->isolation.against_deletes = true;
    m->source = request->source;
    m->inserts = calve_clauses_count(request, CALVE_NOT_MATCHED) > 0;
    m->has_by_source = calve_clauses_count(request, CALVE_NOT_MATCHED_BY_SOURCE) > 0;
    for (size_t i = 0; i < request->clause_count; i++) {
        const calve_merge_clause *clause = &request->clauses[i];
        m->edit.gathers_small_files |= clause->values != NULL;
        if (clause->when == CALVE_MATCHED)
            m->tolerates_repeats =
                !clause->values && !clause->condition && calve_clauses_count(request, CALVE_MATCHED) == 1;
    }
    const calve_type *source = request->source->schema;
    CALVE_TRY(calve_join_terms_init(&m->terms, &m->builder, request->on, m->edit.schema, source, err));
    CALVE_TRY(calve_clauses_inputs(&m->unmatched_inputs, arena, &m->edit, request,
                                   CALVE_NOT_MATCHED_BY_SOURCE, NULL, err));
    return calve_merging_choose_inputs(m, m->terms.residual, err);
}

/* Leaves in `m->source` the rows that are to be joined here, or NULL if tasks join them all. */
static calve_status divide(merge *m, calve_job *job, calve_error *err) {
    calve_division *division = job->session->division;
    calve_divided_merge divided = {&m->terms, &m->builder, m->source, m->inserts, m->has_by_source};
    if (calve_job_delegates(job)) {
        calve_workload work = {.condition = m->has_by_source ? NULL : m->terms.target_only,
                               .merge = &divided};
        m->source = NULL;
        return calve_job_run(job, m->edit.change, &work, err);
    }
    CALVE_TRY(division->ops->take_source(division, &divided, err));
    m->source = divided.source;
    m->inserts = divided.inserts;
    return CALVE_OK;
}

static calve_status join_and_retire(merge *m, calve_error *err) {
    CALVE_TRY(join(m, err));
    CALVE_TRY(note_consulted(m, err));
    return calve_env_run(m->plan->view.env, m->edit.change->command, m->plan->file_count, finish_file, m,
                         err);
}

calve_status calve_merge(calve_job *job, const calve_merge_request *request, calve_error *err) {
    merge m = {.request = request};
    calve_status st;
    CALVE_CHECK(prepare(&m, job, err));
    if (job->session->division) CALVE_CHECK(divide(&m, job, err));
    if (m.source) CALVE_CHECK(join_and_retire(&m, err));
    st = calve_edit_finish(&m.edit, err);
done:
    for (size_t i = 0; m.files && i < m.plan->file_count; i++) {
        calve_bitset_free(&m.files[i].matched);
        calve_bitset_free(&m.files[i].retired);
    }
    calve_free(m.files);
    calve_plan_free(m.plan);
    calve_edit_free(&m.edit);
    return st;
}
