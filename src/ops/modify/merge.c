/* merge.c: MERGE, as a hash join against the target's live rows.
 *
 * The source is taken in parts that fit in memory, usually one. For each part the target's keys are probed,
 * and its other columns are read only where a key hit. New rows are written as they are made. What is kept
 * across parts is two bits for each target row, matched and retired, and the files lose their retired rows
 * last. */
#include "ops/division.h"
#include "ops/modify/clauses.h"
#include "ops/modify/join.h"

enum { SLICE_ROWS = 4 * CALVE_BATCH_ROWS, LARGEST_PART_BYTES = 1 << 30 };

typedef struct {
    calve_bitset matched, retired;
} target_file;

typedef struct {
    calve_edit edit;
    const calve_merge_request *request;
    calve_expr_builder builder;
    calve_join_terms terms;
    const calve_type *matched_inputs, *pair_type, *unmatched_inputs;
    calve_rows *source; /* the request's, or a task's part of it */
    bool inserts, has_by_source;
    bool tolerates_repeats; /* its one WHEN MATCHED is a plain DELETE, which may well hit a row twice */
    calve_plan *plan;
    target_file *files;

    calve_join_table part;
    calve_bitset source_matched;
} merge;

/* One target file against one part of the source. */
typedef struct {
    merge *merge;
    target_file *state;
    calve_bitset hits;
    CALVE_VEC(uint32_t) candidates; /* for each hit, its first source row */
    size_t next_hit;

    CALVE_VEC(uint32_t) target_rows, source_rows; /* of the pairs that are waiting */
    calve_column pairs;
    calve_evaluator *residual;
    calve_buf joined;
    calve_clauses clauses;
} visit;

static calve_status probe_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    visit *v = context;
    CALVE_TRY(CALVE_VEC_RESERVE(&v->candidates, reader->batch.length, err));
    uint32_t *found = v->candidates.items + v->candidates.count;
    CALVE_TRY(calve_join_table_probe(found, &v->merge->part, &reader->batch, err));
    for (size_t i = 0; i < reader->batch.length; i++) {
        if (found[i] == CALVE_NO_ROW) continue;
        calve_bitset_set(&v->hits, reader->positions.items[i]);
        v->candidates.items[v->candidates.count++] = found[i];
    }
    return CALVE_OK;
}

static calve_status refuse_repeat(const merge *m, uint32_t source_row, calve_error *err) {
    calve_buf key = {0};
    calve_status st = calve_join_table_describe(&key, &m->part, source_row, err);
    if (st == CALVE_OK)
        st = calve_error_set(err, CALVE_INVALID,
                             "MERGE: more than one source row would change the same target row, for %s",
                             calve_buf_text(&key));
    calve_buf_free(&key);
    return st;
}

static calve_status build_pairs(visit *v, const calve_column *target, calve_error *err) {
    const calve_column *source = &v->merge->part.rows;
    size_t count = v->target_rows.count;
    calve_column_clear(&v->pairs);
    calve_column *to = v->pairs.children;
    for (size_t i = 0; i < target->child_count; i++)
        CALVE_TRY(calve_column_append_taken(to++, &target->children[i], v->target_rows.items, count, err));
    for (size_t i = 0; i < source->child_count; i++)
        CALVE_TRY(calve_column_append_taken(to++, &source->children[i], v->source_rows.items, count, err));
    return calve_column_extend(&v->pairs, NULL, count, err);
}

static calve_status run_pairs(visit *v, const calve_entry_reader *reader, calve_error *err) {
    merge *m = v->merge;
    size_t count = v->target_rows.count;
    CALVE_TRY(calve_env_check(m->plan->view.env, err));
    CALVE_TRY(build_pairs(v, &reader->batch, err));
    calve_buf_clear(&v->joined);
    CALVE_TRY(calve_buf_fill(&v->joined, 1, count, err));
    if (v->residual) CALVE_TRY(calve_evaluate_filter(v->joined.data, v->residual, &v->pairs, err));
    CALVE_TRY(calve_clauses_run(&v->clauses, &v->pairs, v->joined.data, err));
    int64_t deleted = 0, updated = 0;
    for (size_t i = 0; i < count; i++) {
        if (!v->joined.data[i]) continue;
        uint64_t position = reader->positions.items[v->target_rows.items[i]];
        calve_bitset_set(&v->state->matched, position);
        calve_bitset_set_shared(&m->source_matched, v->source_rows.items[i]);
        if (!v->clauses.deleted.data[i] && !v->clauses.written.data[i]) continue;
        if (calve_bitset_get(&v->state->retired, position)) {
            if (m->tolerates_repeats) continue;
            return refuse_repeat(m, v->source_rows.items[i], err);
        }
        calve_bitset_set(&v->state->retired, position);
        deleted += v->clauses.deleted.data[i];
        updated += v->clauses.written.data[i];
    }
    m->edit.deleted += deleted;
    m->edit.updated += updated;
    v->target_rows.count = v->source_rows.count = 0;
    return CALVE_OK;
}

static calve_status join_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    visit *v = context;
    for (size_t i = 0; i < reader->batch.length; i++) {
        for (uint32_t row = v->candidates.items[v->next_hit++]; row != CALVE_NO_ROW;
             row = v->merge->part.next[row]) {
            CALVE_TRY(CALVE_VEC_PUSH(&v->target_rows, (uint32_t)i, err));
            CALVE_TRY(CALVE_VEC_PUSH(&v->source_rows, row, err));
            if (v->target_rows.count == CALVE_BATCH_ROWS) CALVE_TRY(run_pairs(v, reader, err));
        }
    }
    return v->target_rows.count ? run_pairs(v, reader, err) : CALVE_OK;
}

static calve_status start_file(target_file *state, const calve_open_file *file, calve_error *err) {
    if (state->matched.words) return CALVE_OK;
    CALVE_TRY(calve_bitset_init(&state->retired, file->datafile->row_count, false, err));
    return calve_bitset_init(&state->matched, file->datafile->row_count, false, err);
}

static calve_status find_hits(visit *v, const calve_open_file *file, calve_error *err) {
    const merge *m = v->merge;
    const calve_type *inputs = m->terms.key_inputs;
    bool stored = !calve_reads_metadata(inputs);
    calve_bitset rows = {0};
    calve_read_request request = {file->entry, file->datafile, inputs, &rows, .positions = true};
    calve_status st;
    CALVE_CHECK(calve_bitset_init(&v->hits, file->datafile->row_count, false, err));
    CALVE_CHECK(calve_bitset_init(&rows, file->datafile->row_count, true, err));
    if (m->part.scope && stored)
        CALVE_CHECK(calve_datafile_prune(&rows, file->datafile, m->edit.schema, m->part.scope, err));
    CALVE_CHECK(calve_matching_rows(&rows, file, m->terms.target_only, err));
    st = calve_read_each(m->plan->view.env, &request, probe_batch, v, err);
done:
    calve_bitset_free(&rows);
    return st;
}

static calve_status join_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    merge *m = context;
    if (!(calve_entry_outcomes(m->part.scope, m->plan->view.metadata, m->plan->files[index].entry, false) &
          CALVE_MAY_TRUE))
        return CALVE_OK;
    visit v = {m, &m->files[index]};
    calve_open_file file;
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, m->plan, index, err));
    CALVE_CHECK(find_hits(&v, &file, err));
    if (!v.candidates.count) goto done;
    CALVE_CHECK(start_file(v.state, &file, err));
    CALVE_CHECK(calve_column_init(&v.pairs, m->pair_type, err));
    CALVE_CHECK(calve_clauses_init(&v.clauses, &m->edit, m->request, CALVE_MATCHED, m->pair_type, err));
    if (m->terms.residual) CALVE_CHECK(calve_evaluator_new(&v.residual, m->terms.residual, err));
    calve_read_request request = {file.entry, file.datafile, m->matched_inputs, &v.hits, .positions = true};
    st = calve_read_each(m->plan->view.env, &request, join_batch, &v, err);
done:
    calve_clauses_free(&v.clauses);
    calve_evaluator_free(v.residual);
    calve_column_free(&v.pairs);
    calve_buf_free(&v.joined);
    CALVE_VEC_FREE(&v.target_rows);
    CALVE_VEC_FREE(&v.source_rows);
    CALVE_VEC_FREE(&v.candidates);
    calve_bitset_free(&v.hits);
    calve_plan_close(&file);
    return st;
}

static calve_status insert_slice(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    merge *m = context;
    const calve_column *source = &m->part.rows;
    size_t end = CALVE_MIN((index + 1) * SLICE_ROWS, source->length);
    CALVE_VEC(uint32_t) rows = {0};
    calve_column batch = {0};
    calve_clauses clauses = {0};
    calve_status st = CALVE_OK;
    for (size_t row = index * SLICE_ROWS; row < end; row++)
        if (!calve_bitset_get(&m->source_matched, row))
            CALVE_CHECK(CALVE_VEC_PUSH(&rows, (uint32_t)row, err));
    if (!rows.count) goto done;
    CALVE_CHECK(calve_column_init(&batch, source->type, err));
    CALVE_CHECK(calve_column_append_taken(&batch, source, rows.items, rows.count, err));
    CALVE_CHECK(calve_clauses_init(&clauses, &m->edit, m->request, CALVE_NOT_MATCHED, source->type, err));
    CALVE_CHECK(calve_clauses_run(&clauses, &batch, NULL, err));
    m->edit.inserted += (int64_t)calve_mask_count(clauses.written.data, batch.length);
done:
    calve_clauses_free(&clauses);
    calve_column_free(&batch);
    CALVE_VEC_FREE(&rows);
    return st;
}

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

static calve_status run_by_source(merge *m, target_file *state, const calve_open_file *file,
                                  calve_error *err) {
    CALVE_TRY(start_file(state, file, err));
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
    target_file *state = &m->files[index];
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
static calve_status plan_target(merge *m, bool whole_source, calve_error *err) {
    calve_change *change = m->edit.change;
    if (!m->has_by_source)
        CALVE_TRY(calve_both(&change->isolation.scope, &m->builder, m->terms.target_only,
                             whole_source ? m->part.scope : NULL, err));
    CALVE_TRY(
        calve_plan_scan(&m->plan, &change->view, change->read, m->edit.schema, change->isolation.scope, err));
    m->edit.job->outcome->delete_files_applied += (int64_t)m->plan->delete_count;
    return calve_allocated(m->files = CALVE_NEW(target_file, m->plan->file_count), err);
}

static calve_status read_part(bool *is_last, merge *m, calve_error *err) {
    enum { INDEX_BYTES_PER_ROW = 48 };
    calve_column *rows = &m->part.rows, *batch;
    calve_join_table_free(&m->part);
    CALVE_TRY(calve_column_init(rows, m->source->schema, err));
    do {
        CALVE_TRY(calve_env_check(m->edit.change->view.env, err));
        CALVE_TRY(calve_rows_next(&batch, m->source, err));
        if (batch) CALVE_TRY(calve_column_append_range(rows, batch, 0, batch->length, err));
    } while (batch && calve_column_size(rows) + rows->length * INDEX_BYTES_PER_ROW <
                          CALVE_MIN(calve_mem_share(), (size_t)LARGEST_PART_BYTES));
    *is_last = !batch;
    return calve_bitset_init(&m->source_matched, rows->length, false, err);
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

static calve_status run_part(bool *is_last, merge *m, calve_error *err) {
    const calve_env *env = m->edit.change->view.env;
    CALVE_TRY(read_part(is_last, m, err));
    /* Only the scope of a whole source must last, for validating the commit. */
    calve_arena passing = {0};
    calve_expr_builder builder = m->builder;
    if (m->plan || !*is_last) builder.arena = &passing;
    size_t length = m->part.rows.length;
    calve_status st;
    CALVE_CHECK(calve_join_table_index(&m->part, &m->terms, &builder, err));
    if (!m->plan) CALVE_CHECK(plan_target(m, *is_last, err));
    if (length) CALVE_CHECK(calve_env_run(env, "matching", m->plan->file_count, join_file, m, err));
    calve_division *division = m->edit.job->session->division;
    if (division) CALVE_CHECK(division->ops->note_matches(division, &m->source_matched, err));
    if (m->inserts)
        st = calve_env_run(env, NULL, (length + SLICE_ROWS - 1) / SLICE_ROWS, insert_slice, m, err);
done:
    calve_arena_free(&passing);
    return st;
}

static calve_status prepare(merge *m, calve_job *job, calve_error *err) {
    const calve_merge_request *request = m->request;
    calve_arena *arena = &job->txn->arena;
    m->builder = (calve_expr_builder){arena, .zone = job->session->zone};
    CALVE_TRY(calve_edit_begin(&m->edit, job, "merge", "merge", err));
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
    CALVE_TRY(calve_clauses_inputs(&m->matched_inputs, arena, &m->edit, request, CALVE_MATCHED,
                                   m->terms.residual, err));
    CALVE_TRY(calve_clauses_inputs(&m->unmatched_inputs, arena, &m->edit, request,
                                   CALVE_NOT_MATCHED_BY_SOURCE, NULL, err));
    return calve_schema_union(&m->pair_type, arena, m->matched_inputs, source, err);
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
    for (bool is_last = false; !is_last;) CALVE_TRY(run_part(&is_last, m, err));
    calve_join_table_free(&m->part);
    CALVE_TRY(note_consulted(m, err));
    return calve_env_run(m->plan->view.env, "merge", m->plan->file_count, finish_file, m, err);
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
    calve_join_table_free(&m.part);
    calve_bitset_free(&m.source_matched);
    calve_edit_free(&m.edit);
    return st;
}
