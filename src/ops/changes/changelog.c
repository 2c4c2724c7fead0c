/* changelog.c: what went out of each commit and what came in, less the rows that it merely copied.
 *
 * A commit's deletes come first, then its updates in the order of their keys, then its inserts. */
#include "ops/changes/changelog.h"

#include <stdio.h>

#include "storage/sorter.h"
#include "verify/comparison.h"
#include "verify/match.h"
#include "verify/walk.h"

typedef enum { DELETES, UPDATES_BY_ID, UPDATES_BY_KEY, INSERTS, PHASE_COUNT } phase;

typedef struct {
    calve_rows rows;
    calve_walk walk;
    calve_changelog_request request;
    calve_arena arena;
    calve_column batch;

    size_t next_commit;
    int64_t ordinal;
    char commit_id[24];
    calve_comparison comparison;
    calve_row_set updates[2][2]; /* by id and by key; before and after */
    phase next_phase;
    calve_rows *source;      /* of the present phase */
    const char *change_type; /* or NULL when the last column of `source` tells an update's sides apart */
    calve_arena source_arena;
} changelog;

static void end_phase(changelog *log) {
    calve_rows_free(log->source);
    log->source = NULL;
    calve_arena_free(&log->source_arena);
}

static void end_commit(changelog *log) {
    for (size_t i = 0; i < 4; i++) calve_row_set_free(&log->updates[i / 2][i % 2]);
    calve_comparison_free(&log->comparison);
}

/* Leaves the deletes in `out` and the inserts in `in`. */
static calve_status compare_commit(changelog *log, calve_error *err) {
    calve_comparison *c = &log->comparison;
    const calve_changelog_request *request = &log->request;
    bool has_ids = calve_comparison_has_lineage(c);
    CALVE_TRY(calve_compare_replaced(c, err));
    CALVE_TRY(calve_compare_kept(c, true, err));
    CALVE_TRY(calve_row_set_unite(&c->out, &c->masked, err));
    CALVE_TRY(calve_row_set_unite(&c->in, &c->unmasked, err));
    if (has_ids) {
        /* So that of two equal rows, the one that was copied is the one that goes. */
        const calve_type *with_id;
        CALVE_TRY(
            calve_schema_union(&with_id, &log->source_arena, request->schema, &calve_row_id_column, err));
        CALVE_TRY(calve_cancel_rows(&c->out, &c->in, &c->view, with_id, err));
    }
    CALVE_TRY(calve_cancel_rows(&c->out, &c->in, &c->view, request->schema, err));
    if (has_ids && request->pairs_by_row_id)
        CALVE_TRY(calve_pair_rows(&log->updates[0][0], &log->updates[0][1], &c->out, &c->in, &c->view,
                                  &calve_row_id_column, err));
    if (!request->key) return CALVE_OK;
    return calve_pair_rows(&log->updates[1][0], &log->updates[1][1], &c->out, &c->in, &c->view, request->key,
                           err);
}

static calve_status begin_commit(changelog *log, calve_error *err) {
    const calve_snapshot *commit = log->request.commits[log->next_commit++];
    calve_comparison *c = &log->comparison;
    end_commit(log);
    CALVE_TRY(calve_walk_step(&log->walk, "changes", log->next_commit - 1, log->request.commit_count, err));
    const calve_snapshot *parent = calve_metadata_snapshot(log->walk.view.metadata, commit->parent_id);
    calve_status st = calve_comparison_begin(c, &log->walk.view, parent, commit, err);
    if (st == CALVE_OK) st = compare_commit(log, err);
    CALVE_TRY(calve_error_wrap(err, st, "snapshot %" PRId64, commit->id));
    /* Spark numbers every commit but compactions. One that changed rows all the same gets a number here. */
    bool changed = c->out.count || c->in.count || log->updates[0][0].count || log->updates[1][0].count;
    log->ordinal += changed || strcmp(commit->operation, "replace") != 0;
    snprintf(log->commit_id, sizeof log->commit_id, "%" PRId64, commit->id);
    log->next_phase = DELETES;
    return CALVE_OK;
}

typedef struct {
    calve_sorter *sorter;
    calve_column rows; /* as read, then the key as a struct, then the side */
    bool after;
} sorting;

static calve_status sort_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    sorting *s = context;
    size_t count = batch->child_count;
    calve_value side = calve_value_integer(s->after);
    calve_column_clear(&s->rows);
    CALVE_TRY(calve_column_append_fields(&s->rows.children[count], batch, NULL, err));
    CALVE_TRY(calve_column_append_value(&s->rows.children[count + 1], &side, batch->length, err));
    for (size_t i = 0; i < count; i++) calve_column_swap(&s->rows.children[i], &batch->children[i]);
    s->rows.length = batch->length;
    return calve_sorter_add(s->sorter, &s->rows, NULL, err);
}

/* The sort is stable, so each row before its update comes just ahead of the row after it. */
static calve_status open_updates(changelog *log, const calve_row_set sides[2], const calve_type *key,
                                 calve_error *err) {
    calve_arena *arena = &log->source_arena;
    const calve_type *read, *sorted;
    const calve_field extra[] = {{CALVE_ID_FIRST_RESERVED, "key", key},
                                 {CALVE_ID_FIRST_RESERVED + 1, "after", calve_type_of(CALVE_BOOLEAN)}};
    CALVE_TRY(calve_schema_union(&read, arena, log->request.schema, key, err));
    CALVE_TRY(calve_schema_union(&sorted, arena, read,
                                 &(calve_type){CALVE_STRUCT, .field_count = 2, .fields = extra}, err));
    const calve_sorter_options options = {&(calve_sorter_key){read->field_count}, 1};
    sorting s = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&s.rows, sorted, err));
    CALVE_CHECK(calve_sorter_new(&s.sorter, log->walk.view.env, sorted, &options, err));
    for (size_t side = 0; side < 2; side++) {
        s.after = side;
        CALVE_CHECK(calve_row_set_read(&sides[side], &log->walk.view, read, sort_batch, &s, err));
    }
    st = calve_sorter_finish(&log->source, s.sorter, err);
    s.sorter = NULL;
done:
    calve_sorter_free(s.sorter);
    calve_column_free(&s.rows);
    return st;
}

static calve_status begin_phase(changelog *log, calve_error *err) {
    phase now = log->next_phase++;
    log->change_type = now == DELETES ? "DELETE" : now == INSERTS ? "INSERT" : NULL;
    if (log->change_type)
        return calve_row_set_open(&log->source, now == DELETES ? &log->comparison.out : &log->comparison.in,
                                  &log->walk.view, log->request.schema, err);
    const calve_row_set *sides = log->updates[now == UPDATES_BY_KEY];
    if (!sides[0].count) return CALVE_OK;
    return open_updates(log, sides, now == UPDATES_BY_KEY ? log->request.key : &calve_row_id_column, err);
}

static calve_status label_rows(changelog *log, calve_column *from, calve_error *err) {
    size_t count = log->request.schema->field_count, length = from->length;
    calve_column *labels = &log->batch.children[count];
    calve_column_clear(&log->batch);
    for (size_t row = 0; !log->change_type && row < length; row++) {
        bool after = from->children[from->child_count - 1].values.data[row];
        calve_value type = calve_value_text(after ? "UPDATE_AFTER" : "UPDATE_BEFORE");
        CALVE_TRY(calve_column_append_value(&labels[0], &type, 1, err));
    }
    const calve_value values[] = {calve_value_text(log->change_type), calve_value_integer(log->ordinal),
                                  calve_value_text(log->commit_id)};
    for (size_t i = !log->change_type; i < CALVE_COUNT(values); i++)
        CALVE_TRY(calve_column_append_value(&labels[i], &values[i], length, err));
    for (size_t i = 0; i < count; i++) calve_column_swap(&log->batch.children[i], &from->children[i]);
    log->batch.length = length;
    return CALVE_OK;
}

static calve_status next_batch(calve_column **batch, calve_rows *rows, calve_error *err) {
    changelog *log = (changelog *)rows;
    for (;;) {
        calve_column *found = NULL;
        if (log->source) CALVE_TRY(calve_rows_next(&found, log->source, err));
        if (found) {
            CALVE_TRY(label_rows(log, found, err));
            *batch = &log->batch;
            return CALVE_OK;
        }
        end_phase(log);
        if (log->next_phase < PHASE_COUNT)
            CALVE_TRY(begin_phase(log, err));
        else if (log->next_commit < log->request.commit_count)
            CALVE_TRY(begin_commit(log, err));
        else
            return CALVE_OK;
    }
}

static void free_changelog(calve_rows *rows) {
    changelog *log = (changelog *)rows;
    end_phase(log);
    end_commit(log);
    calve_column_free(&log->batch);
    calve_walk_free(&log->walk);
    calve_arena_free(&log->arena);
    calve_free(log);
}

/* The ids are those of the spec's "Reserved Field IDs". */
static calve_status describe_rows(changelog *log, calve_error *err) {
    const calve_type *text = calve_type_of(CALVE_STRING), *schema = log->request.schema;
    const calve_field labels[] = {{2147483543, "_change_type", text, true},
                                  {2147483542, "_change_ordinal", calve_type_of(CALVE_INT), true},
                                  {2147483541, "_commit_snapshot_id", text, true}};
    for (size_t i = 0; i < CALVE_COUNT(labels); i++)
        if (calve_schema_child(schema, labels[i].name))
            return calve_error_set(err, CALVE_UNSUPPORTED, "the table has a column %s of its own",
                                   labels[i].name);
    CALVE_TRY(calve_schema_union(&log->rows.schema, &log->arena, schema,
                                 &(calve_type){CALVE_STRUCT, .field_count = 3, .fields = labels}, err));
    return calve_column_init(&log->batch, log->rows.schema, err);
}

calve_status calve_changelog_open(calve_rows **out, const calve_view *view,
                                  const calve_changelog_request *request, calve_error *err) {
    static const calve_rows_ops ops = {.next = next_batch, .free = free_changelog};
    changelog *log = CALVE_NEW(changelog, 1);
    *out = NULL;
    CALVE_TRY(calve_allocated(log, err));
    *log = (changelog){{&ops}, .request = *request, .ordinal = -1, .next_phase = PHASE_COUNT};
    calve_status st = calve_walk_begin(&log->walk, view, err);
    if (st == CALVE_OK) st = describe_rows(log, err);
    if (st == CALVE_OK)
        *out = &log->rows;
    else
        free_changelog(&log->rows);
    return st;
}
