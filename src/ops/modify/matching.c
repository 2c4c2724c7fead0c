/* matching.c: see matching.h. */
#include "ops/modify/matching.h"

enum { SLICE_ROWS = 4 * CALVE_BATCH_ROWS };

calve_status calve_merging_choose_inputs(calve_merging *m, const calve_expr *also, calve_error *err) {
    calve_arena *arena = m->builder.arena;
    CALVE_TRY(
        calve_clauses_inputs(&m->matched_inputs, arena, &m->edit, m->request, CALVE_MATCHED, also, err));
    return calve_schema_union(&m->pair_type, arena, m->matched_inputs, m->request->source->schema, err);
}

calve_status calve_target_file_start(calve_target_file *state, const calve_open_file *file,
                                     calve_error *err) {
    if (state->matched.words) return CALVE_OK;
    CALVE_TRY(calve_bitset_init(&state->retired, file->datafile->row_count, false, err));
    return calve_bitset_init(&state->matched, file->datafile->row_count, false, err);
}

typedef struct {
    calve_hits *hits;
    const calve_probe *probe;
} search;

static calve_status probe_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    const search *s = context;
    calve_hits *hits = s->hits;
    CALVE_TRY(CALVE_VEC_RESERVE(&hits->found, reader->batch.length, err));
    uint32_t *found = hits->found.items + hits->found.count;
    CALVE_TRY(s->probe->find(found, s->probe->self, &reader->batch, err));
    for (size_t i = 0; i < reader->batch.length; i++) {
        if (found[i] == CALVE_NO_ROW) continue;
        calve_bitset_set(&hits->rows, reader->positions.items[i]);
        hits->found.items[hits->found.count++] = found[i];
    }
    return CALVE_OK;
}

calve_status calve_hits_find(calve_hits *out, calve_merging *m, size_t index, const calve_probe *probe,
                             calve_error *err) {
    *out = (calve_hits){0};
    const calve_entry *entry = m->plan->files[index].entry;
    if (!(calve_entry_outcomes(probe->scope, m->plan->view.metadata, entry, false) & CALVE_MAY_TRUE))
        return CALVE_OK;
    CALVE_TRY(calve_plan_open(&out->file, m->plan, index, err));
    calve_datafile *datafile = out->file.datafile;
    calve_target_file *state = &m->files[index];
    calve_bitset rows = {0};
    calve_read_request request = {entry, datafile, m->terms.key_inputs, &rows, .positions = true};
    calve_status st;
    CALVE_CHECK(calve_bitset_init(&out->rows, datafile->row_count, false, err));
    CALVE_CHECK(calve_bitset_init(&rows, datafile->row_count, true, err));
    if (probe->scope && !calve_reads_metadata(request.projection))
        CALVE_CHECK(calve_datafile_prune(&rows, datafile, m->edit.schema, probe->scope, err));
    m->keys_read += calve_bitset_count(&rows);
    if (!state->was_searched) m->searched_rows += datafile->row_count;
    state->was_searched = true;
    CALVE_CHECK(calve_matching_rows(&rows, &out->file, m->terms.target_only, err));
    CALVE_CHECK(calve_read_each(m->plan->view.env, &request, probe_batch, &(search){out, probe}, err));
    if (out->found.count) st = calve_target_file_start(state, &out->file, err);
done:
    calve_bitset_free(&rows);
    return st;
}

calve_status calve_hits_read(const calve_hits *hits, const calve_merging *m, calve_visit_fn visit,
                             void *context, calve_error *err) {
    if (!hits->found.count) return CALVE_OK;
    calve_read_request request = {hits->file.entry, hits->file.datafile, m->matched_inputs, &hits->rows,
                                  .positions = true};
    return calve_read_each(m->plan->view.env, &request, visit, context, err);
}

void calve_hits_free(calve_hits *hits) {
    CALVE_VEC_FREE(&hits->found);
    calve_bitset_free(&hits->rows);
    calve_plan_close(&hits->file);
}

calve_status calve_source_part_index(calve_source_part *part, const calve_merging *m,
                                     const calve_expr_builder *b, calve_error *err) {
    CALVE_TRY(calve_bitset_init(&part->matched, part->table.rows.length, false, err));
    return calve_join_table_index(&part->table, &m->terms, b, err);
}

typedef struct {
    calve_merging *merging;
    const calve_source_part *part;
    size_t slice_rows;
} insertion;

static calve_status insert_slice(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const insertion *job = context;
    calve_merging *m = job->merging;
    const calve_column *source = &job->part->table.rows;
    size_t end = CALVE_MIN((index + 1) * job->slice_rows, source->length);
    CALVE_VEC(uint32_t) rows = {0};
    calve_column batch = {0};
    calve_clauses clauses = {0};
    calve_status st;
    CALVE_CHECK(calve_env_check(m->plan->view.env, err));
    for (size_t row = index * job->slice_rows; row < end; row++)
        if (!calve_bitset_get(&job->part->matched, row))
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

calve_status calve_source_part_insert(const calve_source_part *part, calve_merging *m, calve_pool *pool,
                                      calve_error *err) {
    if (!m->inserts) return CALVE_OK;
    insertion job = {m, part, calve_batch_rows(&part->table.rows, SLICE_ROWS)};
    size_t slices = (part->table.rows.length + job.slice_rows - 1) / job.slice_rows;
    return calve_pool_run(pool, slices, insert_slice, &job, err);
}

void calve_source_part_free(calve_source_part *part) {
    calve_join_table_free(&part->table);
    calve_bitset_free(&part->matched);
}

static calve_status refuse_repeat(const calve_source_part *part, uint32_t source_row, calve_error *err) {
    calve_buf key = {0};
    calve_status st = calve_join_table_describe(&key, &part->table, source_row, err);
    if (st == CALVE_OK)
        st = calve_error_set(err, CALVE_INVALID,
                             "MERGE: more than one source row would change the same target row, for %s",
                             calve_buf_text(&key));
    calve_buf_free(&key);
    return st;
}

static calve_status build_pairs(calve_matcher *v, const calve_column *target, calve_error *err) {
    const calve_column *source = &v->part->table.rows;
    size_t count = v->target_rows.count;
    calve_column_clear(&v->pairs);
    calve_column *to = v->pairs.children;
    for (size_t i = 0; i < target->child_count; i++)
        CALVE_TRY(calve_column_append_taken(to++, &target->children[i], v->target_rows.items, count, err));
    for (size_t i = 0; i < source->child_count; i++)
        CALVE_TRY(calve_column_append_taken(to++, &source->children[i], v->source_rows.items, count, err));
    return calve_column_extend(&v->pairs, NULL, count, err);
}

/* Sets a bit, and tells whether it was set already. */
static inline bool mark(calve_bitset *rows, uint64_t position, bool is_shared) {
    if (is_shared) return calve_bitset_set_shared(rows, position);
    bool was_set = calve_bitset_get(rows, position);
    calve_bitset_set(rows, position);
    return was_set;
}

static calve_status run_pairs(calve_matcher *v, const calve_target_rows *rows, calve_error *err) {
    calve_merging *m = v->merging;
    size_t count = v->target_rows.count;
    CALVE_TRY(calve_env_check(m->plan->view.env, err));
    CALVE_TRY(build_pairs(v, rows->batch, err));
    calve_buf_clear(&v->joined);
    CALVE_TRY(calve_buf_fill(&v->joined, 1, count, err));
    if (v->residual) CALVE_TRY(calve_evaluate_filter(v->joined.data, v->residual, &v->pairs, err));
    CALVE_TRY(calve_clauses_run(&v->clauses, &v->pairs, v->joined.data, err));
    int64_t deleted = 0, updated = 0;
    for (size_t i = 0; i < count; i++) {
        if (!v->joined.data[i]) continue;
        uint32_t row = v->target_rows.items[i];
        calve_target_file *file = &m->files[rows->files ? rows->files[row] : rows->file];
        mark(&file->matched, rows->positions[row], rows->files);
        calve_bitset_set_shared(&v->part->matched, v->source_rows.items[i]);
        if (!v->clauses.deleted.data[i] && !v->clauses.written.data[i]) continue;
        if (mark(&file->retired, rows->positions[row], rows->files)) {
            if (m->tolerates_repeats) continue;
            return refuse_repeat(v->part, v->source_rows.items[i], err);
        }
        deleted += v->clauses.deleted.data[i];
        updated += v->clauses.written.data[i];
    }
    m->edit.deleted += deleted;
    m->edit.updated += updated;
    v->target_rows.count = v->source_rows.count = 0;
    return CALVE_OK;
}

static calve_status start_matcher(calve_matcher *v, calve_error *err) {
    calve_merging *m = v->merging;
    CALVE_TRY(calve_column_init(&v->pairs, m->pair_type, err));
    CALVE_TRY(calve_clauses_init(&v->clauses, &m->edit, m->request, CALVE_MATCHED, m->pair_type, err));
    return m->terms.residual ? calve_evaluator_new(&v->residual, m->terms.residual, err) : CALVE_OK;
}

calve_status calve_matcher_run(calve_matcher *matcher, const calve_target_rows *rows, calve_error *err) {
    const calve_join_table *table = &matcher->part->table;
    if (!matcher->pairs.type) CALVE_TRY(start_matcher(matcher, err));
    size_t most = calve_batch_rows(rows->batch, calve_batch_rows(&table->rows, CALVE_BATCH_ROWS));
    for (size_t i = 0; i < rows->batch->length; i++) {
        for (uint32_t row = rows->candidates[i]; row != CALVE_NO_ROW; row = table->next[row]) {
            CALVE_TRY(CALVE_VEC_PUSH(&matcher->target_rows, (uint32_t)i, err));
            CALVE_TRY(CALVE_VEC_PUSH(&matcher->source_rows, row, err));
            if (matcher->target_rows.count == most) CALVE_TRY(run_pairs(matcher, rows, err));
        }
    }
    return matcher->target_rows.count ? run_pairs(matcher, rows, err) : CALVE_OK;
}

void calve_matcher_free(calve_matcher *matcher) {
    calve_clauses_free(&matcher->clauses);
    calve_evaluator_free(matcher->residual);
    calve_column_free(&matcher->pairs);
    calve_buf_free(&matcher->joined);
    CALVE_VEC_FREE(&matcher->target_rows);
    CALVE_VEC_FREE(&matcher->source_rows);
}
