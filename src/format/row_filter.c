/* row_filter.c: evaluates a conjunction in stages, each reading its own columns for the rows still standing.
 *
 * A stage on one column that cannot fail runs once on each dictionary. After that a row costs one look-up,
 * and a page costs nothing if the whole dictionary, NULL included, gave one answer. */
#include "format/backend.h"

#include "format/parquet/unpack.h"

typedef struct stage {
    calve_ids columns;
    CALVE_VEC(calve_evaluator *) evaluators;
    bool may_fail, uses_dictionaries;
    calve_reader *reader;
    calve_column batch;

    uint64_t dictionary_serial;
    calve_buf verdicts; /* for each entry */
    size_t passing;
} stage;

struct calve_row_filter {
    calve_datafile *datafile;
    calve_arena arena;
    CALVE_VEC(stage) stages;
    calve_buf indices, verdicts;
};

static bool same_ids(const calve_ids *a, const calve_ids *b) {
    for (size_t i = 0; i < a->count; i++)
        if (!calve_ids_contain(b, a->items[i])) return false;
    return a->count == b->count;
}

/* A conjunct that cannot fail may run early, and so joins a stage that reads the same columns. One that can
 * fail stays behind everything written before it, which may be its guard. */
static stage *stage_to_join(calve_row_filter *f, const calve_ids *columns, bool may_fail) {
    for (size_t i = 0; !may_fail && i < f->stages.count; i++)
        if (same_ids(&f->stages.items[i].columns, columns)) return &f->stages.items[i];
    return NULL;
}

static calve_status add_conjunct(calve_row_filter *f, const calve_expr *conjunct, calve_error *err) {
    /* Where rows are stored whole, each further reader would decode them all again. */
    if (conjunct->op == CALVE_OP_AND && f->datafile->ops->stretch) {
        for (size_t i = 0; i < conjunct->arg_count; i++) CALVE_TRY(add_conjunct(f, conjunct->args[i], err));
        return CALVE_OK;
    }
    calve_ids columns = {0};
    calve_status st;
    CALVE_CHECK(calve_expr_columns(&columns, conjunct, err));
    bool may_fail = calve_expr_may_fail(conjunct);
    stage *s = stage_to_join(f, &columns, may_fail);
    if (!s) {
        CALVE_CHECK(CALVE_VEC_PUSH(&f->stages, ((stage){.columns = columns, .may_fail = may_fail}), err));
        columns = (calve_ids){0};
        s = &f->stages.items[f->stages.count - 1];
    }
    CALVE_CHECK(CALVE_VEC_PUSH(&s->evaluators, NULL, err));
    st = calve_evaluator_new(&s->evaluators.items[s->evaluators.count - 1], conjunct, err);
done:
    CALVE_VEC_FREE(&columns);
    return st;
}

static calve_status open_stage(stage *s, calve_row_filter *f, const calve_type *schema,
                               const calve_bitset *wanted, calve_error *err) {
    const calve_type *projection;
    CALVE_TRY(calve_schema_select(&projection, &f->arena, schema, s->columns.items, s->columns.count, err));
    s->uses_dictionaries = f->datafile->ops->stretch && !s->may_fail && projection->field_count == 1;
    CALVE_TRY(calve_column_init(&s->batch, projection, err));
    return calve_reader_open(&s->reader, f->datafile, projection, wanted, NULL, err);
}

calve_status calve_row_filter_open(calve_row_filter **out, calve_datafile *datafile, const calve_type *schema,
                                   const calve_expr *condition, const calve_bitset *wanted,
                                   calve_error *err) {
    *out = NULL;
    calve_row_filter *f = CALVE_NEW(calve_row_filter, 1);
    CALVE_TRY(calve_allocated(f, err));
    f->datafile = datafile;
    calve_status st = condition ? add_conjunct(f, condition, err) : CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < f->stages.count; i++)
        st = open_stage(&f->stages.items[i], f, schema, wanted, err);
    if (st == CALVE_OK)
        *out = f;
    else
        calve_row_filter_free(f);
    return st;
}

void calve_row_filter_free(calve_row_filter *f) {
    if (!f) return;
    for (size_t i = 0; i < f->stages.count; i++) {
        stage *s = &f->stages.items[i];
        for (size_t j = 0; j < s->evaluators.count; j++)
            if (s->evaluators.items[j]) calve_evaluator_free(s->evaluators.items[j]);
        CALVE_VEC_FREE(&s->evaluators);
        CALVE_VEC_FREE(&s->columns);
        calve_reader_free(s->reader);
        calve_column_free(&s->batch);
        calve_buf_free(&s->verdicts);
    }
    CALVE_VEC_FREE(&f->stages);
    calve_buf_free(&f->indices);
    calve_buf_free(&f->verdicts);
    calve_arena_free(&f->arena);
    calve_free(f);
}

static calve_status evaluate(uint8_t *mask, const stage *s, const calve_column *batch, calve_error *err) {
    for (size_t i = 0; i < s->evaluators.count; i++)
        CALVE_TRY(calve_evaluate_filter(mask, s->evaluators.items[i], batch, err));
    return CALVE_OK;
}

static calve_status evaluate_all(calve_buf *verdicts, const stage *s, const calve_column *batch,
                                 calve_error *err) {
    calve_buf_clear(verdicts);
    CALVE_TRY(calve_buf_fill(verdicts, 1, batch->length, err));
    return evaluate(verdicts->data, s, batch, err);
}

static calve_status filter_values(uint8_t *mask, calve_row_filter *f, stage *s, uint64_t first, size_t count,
                                  calve_error *err) {
    calve_column_clear(&s->batch);
    /* With few rows gone, it is cheaper to read them all than to close the gaps and open them again. */
    if (calve_mask_count(mask, count) >= count - count / 4) {
        CALVE_TRY(calve_reader_read(&s->batch, s->reader, first, count, NULL, err));
        return evaluate(mask, s, &s->batch, err);
    }
    CALVE_TRY(calve_reader_read(&s->batch, s->reader, first, count, mask, err));
    CALVE_TRY(evaluate_all(&f->verdicts, s, &s->batch, err));
    CALVE_TRY(calve_buf_resize(&f->indices, count * sizeof(uint32_t), err));
    uint32_t *positions = (uint32_t *)(void *)f->indices.data;
    const uint8_t *verdicts = f->verdicts.data;
    size_t standing = calve_mask_positions(positions, mask, count);
    for (size_t i = 0; i < standing; i++) mask[positions[i]] = verdicts[i];
    return CALVE_OK;
}

static calve_status filter_indices(uint8_t *mask, calve_row_filter *f, stage *s, const calve_stretch *stretch,
                                   uint64_t first, size_t count, calve_error *err) {
    if (s->dictionary_serial != stretch->dictionary_serial) {
        calve_column entries = *stretch->dictionary;
        calve_column batch = {
            .type = s->batch.type, .length = entries.length, .children = &entries, .child_count = 1};
        CALVE_TRY(evaluate_all(&s->verdicts, s, &batch, err));
        s->passing = calve_mask_count(s->verdicts.data, entries.length);
        s->dictionary_serial = stretch->dictionary_serial;
    }
    if (s->passing == 0) memset(mask, 0, count);
    if (s->passing == 0 || s->passing == s->verdicts.size) return CALVE_OK;

    CALVE_TRY(calve_buf_resize(&f->indices, count * sizeof(uint32_t), err));
    uint32_t *indices = (uint32_t *)(void *)f->indices.data;
    calve_status st = f->datafile->ops->read_indices(indices, s->reader, first, count, err);
    if (st == CALVE_OK) calve_mask_by_index(mask, &s->verdicts, indices, count);
    return calve_datafile_blame(st, f->datafile->file, err);
}

static calve_status apply_stage(uint8_t *mask, calve_row_filter *f, stage *s, uint64_t first, size_t count,
                                calve_error *err) {
    const uint8_t *end = mask + count;
    for (uint8_t *from = mask; (from = memchr(from, 1, (size_t)(end - from)));) {
        uint64_t row = first + (uint64_t)(from - mask);
        calve_stretch stretch = {.end = first + count};
        if (s->uses_dictionaries)
            CALVE_TRY(calve_datafile_blame(f->datafile->ops->stretch(&stretch, s->reader, row, err),
                                           f->datafile->file, err));
        size_t length = CALVE_MIN(stretch.end, first + count) - row;
        if (!stretch.dictionary) length = calve_batch_rows(&s->batch, length);
        length = (size_t)((const uint8_t *)memrchr(from, 1, length) - from) + 1;
        CALVE_TRY(stretch.dictionary ? filter_indices(from, f, s, &stretch, row, length, err)
                                     : filter_values(from, f, s, row, length, err));
        from += length;
    }
    return CALVE_OK;
}

calve_status calve_row_filter_apply(uint8_t *mask, calve_row_filter *f, uint64_t first, size_t count,
                                    calve_error *err) {
    CALVE_TRY(calve_datafile_check_rows(f->datafile, first, count, err));
    for (size_t i = 0; count && i < f->stages.count; i++)
        CALVE_TRY(apply_stage(mask, f, &f->stages.items[i], first, count, err));
    return CALVE_OK;
}
