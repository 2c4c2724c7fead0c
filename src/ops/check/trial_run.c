/* trial_run.c: tries a bound rule on the live rows. Uniqueness goes through the sorter, which spills. */
#include "ops/check/trial.h"

#include "column/compare.h"
#include "column/keyset.h"
#include "column/text.h"
#include "expr/moment.h"
#include "ops/load/feed.h"
#include "ops/query/query.h"
#include "scan/scan.h"

typedef struct {
    calve_rule_trial *trial;
    const calve_subject *subject;
    calve_error *err;

    calve_rows *rows;
    calve_buf scratch;
    calve_column held;
    calve_keyset *keys;
    const calve_column **key_columns;
} run;

static calve_status conclude(run *r, int64_t violations, const char *message) {
    r->trial->violations = violations;
    return calve_allocated(r->trial->message = message, r->err);
}

static calve_status conclude_rows(run *r, const char *singular, const char *plural) {
    int64_t count = r->trial->violations;
    if (!count) return CALVE_OK;
    return conclude(r, count,
                    calve_arena_printf(r->subject->arena, "%s %s", CALVE_COUNT_TEXT(count, "row"),
                                       count == 1 ? singular : plural));
}

static calve_status note_row(run *r, const calve_column *batch, size_t row) {
    calve_rule_trial *t = r->trial;
    t->violations++;
    if (t->sample_count == CALVE_SAMPLE_ROWS) return CALVE_OK;
    calve_buf json = {0};
    calve_status st = calve_column_format_json(&json, batch, row, r->err);
    if (st == CALVE_OK)
        st = calve_allocated(t->samples[t->sample_count++] =
                                 calve_arena_text(r->subject->arena, calve_buf_view(&json)),
                             r->err);
    calve_buf_free(&json);
    return st;
}

static calve_status each_batch(run *r, calve_rows *rows, calve_status (*visit)(run *, const calve_column *)) {
    for (calve_column *batch;;) {
        CALVE_TRY(calve_rows_next(&batch, rows, r->err));
        if (!batch) return CALVE_OK;
        CALVE_TRY(visit(r, batch));
    }
}

static calve_status note_all(run *r, const calve_column *batch) {
    for (size_t i = 0; i < batch->length; i++) CALVE_TRY(note_row(r, batch, i));
    return CALVE_OK;
}

static calve_status note_repeats(run *r, const calve_column *sorted) {
    if (r->held.length && calve_column_compare(&r->held, 0, sorted, 0) == 0)
        CALVE_TRY(note_row(r, sorted, 0));
    for (size_t i = 1; i < sorted->length; i++)
        if (calve_column_compare(sorted, i - 1, sorted, i) == 0) CALVE_TRY(note_row(r, sorted, i));
    calve_column_clear(&r->held);
    return calve_column_append_range(&r->held, sorted, sorted->length - 1, 1, r->err);
}

static calve_status try_unique(run *r) {
    const calve_type *columns = r->trial->shown;
    calve_sorter_key *order = CALVE_ARENA_NEW(r->subject->arena, calve_sorter_key, columns->field_count);
    calve_sorter_options *options = CALVE_ARENA_NEW(r->subject->arena, calve_sorter_options, 1);
    if (!order || !options) return calve_error_nomem(r->err);
    for (size_t i = 0; i < columns->field_count; i++) order[i].column = i;
    *options = (calve_sorter_options){order, columns->field_count};
    CALVE_TRY(calve_query_sort(&r->rows, r->subject->view.env, options, r->err));
    CALVE_TRY(calve_column_init(&r->held, columns, r->err));
    CALVE_TRY(each_batch(r, r->rows, note_repeats));
    return conclude_rows(r, "repeats the key of another", "repeat the key of another");
}

/* Points `key_columns` into the batch, and makes room for a number for each row. */
static calve_status find_keys(uint32_t **numbers, run *r, const calve_column *batch) {
    for (size_t i = 0; i < r->trial->rule->columns.count; i++)
        r->key_columns[i] = calve_column_find(batch, r->trial->fields[i]->id);
    CALVE_TRY(calve_buf_resize(&r->scratch, batch->length * sizeof **numbers, r->err));
    *numbers = (uint32_t *)(void *)r->scratch.data;
    return CALVE_OK;
}

static calve_status add_keys(run *r, const calve_column *batch) {
    uint32_t *numbers;
    CALVE_TRY(find_keys(&numbers, r, batch));
    return calve_keyset_add(numbers, r->keys, r->key_columns, r->err);
}

static calve_status note_forbidden(run *r, const calve_column *batch) {
    uint32_t *numbers;
    CALVE_TRY(find_keys(&numbers, r, batch));
    CALVE_TRY(calve_keyset_find(numbers, r->keys, r->key_columns, r->err));
    for (size_t i = 0; i < batch->length; i++)
        if (numbers[i] != CALVE_NO_ROW) CALVE_TRY(note_row(r, batch, i));
    return CALVE_OK;
}

static calve_status add_listed_keys(run *r) {
    const calve_rule_trial *t = r->trial;
    size_t width = t->rule->columns.count;
    CALVE_TRY(calve_column_init(&r->held, t->shown, r->err));
    for (size_t column = 0; column < width; column++) {
        calve_column *to = calve_column_find(&r->held, t->fields[column]->id);
        calve_column_clear(to);
        for (size_t i = column; i < t->rule->values.count; i += width) {
            calve_value value;
            CALVE_TRY(calve_rule_trial_value(&value, r->subject, t->fields[column], t->rule->values.items[i],
                                             r->err));
            CALVE_TRY(calve_column_append_value(to, &value, 1, r->err));
        }
    }
    r->held.length = t->rule->values.count / width;
    return r->held.length ? add_keys(r, &r->held) : CALVE_OK;
}

/* The file is read as delete-keys reads it, and NULL matches NULL as it does there. */
static calve_status add_keys_of_file(run *r) {
    calve_arguments arguments = {(const char *[]){"", r->trial->rule->file}, 2};
    calve_rows *rows;
    CALVE_TRY(calve_feed_open(&rows,
                              &(calve_feed_request){r->subject->session, &arguments, r->trial->shown,
                                                    .is_keys = true, .must_have = r->trial->shown},
                              r->err));
    calve_status st = each_batch(r, rows, add_keys);
    calve_rows_free(rows);
    return st;
}

static calve_status try_absent(run *r) {
    size_t width = r->trial->rule->columns.count;
    const calve_type **types = CALVE_ARENA_NEW(r->subject->arena, const calve_type *, width);
    r->key_columns = CALVE_ARENA_NEW(r->subject->arena, const calve_column *, width);
    if (!types || !r->key_columns) return calve_error_nomem(r->err);
    for (size_t i = 0; i < width; i++) types[i] = r->trial->fields[i]->type;
    CALVE_TRY(calve_keyset_new(&r->keys, types, width, r->err));
    CALVE_TRY(r->trial->rule->file ? add_keys_of_file(r) : add_listed_keys(r));
    CALVE_TRY(each_batch(r, r->rows, note_forbidden));
    return conclude_rows(r, "has a key that must be absent", "have a key that must be absent");
}

/* The count of rows if `field` is NULL, else its greatest value. */
static calve_status aggregate(calve_value *out, run *r, const calve_field *field) {
    calve_arena *arena = r->subject->arena;
    calve_aggregate *measure = CALVE_ARENA_NEW(arena, calve_aggregate, 1);
    calve_field result = {1, "result", field ? field->type : calve_type_of(CALVE_LONG)};
    calve_grouping grouping = {calve_type_nested(arena, CALVE_STRUCT, &result, 1), .aggregates = measure,
                               .aggregate_count = 1};
    if (!measure || !grouping.schema) return calve_error_nomem(r->err);
    measure->kind = field ? CALVE_AGGREGATE_MAX : CALVE_AGGREGATE_COUNT;
    if (field) CALVE_TRY(calve_expr_column(&measure->argument, &(calve_expr_builder){arena}, field, r->err));
    CALVE_TRY(calve_query_aggregate(&r->rows, r->subject->view.env, &grouping, r->err));
    CALVE_TRY(calve_rows_collect(&r->held, r->rows, r->err));
    *out = calve_column_get(&r->held.children[0], 0);
    return CALVE_OK;
}

static calve_status try_row_count(run *r) {
    const calve_rule *rule = r->trial->rule;
    calve_value count = {0};
    CALVE_TRY(aggregate(&count, r, NULL));
    bool too_few = count.integer < rule->least_rows;
    if (!too_few && count.integer <= rule->most_rows) return CALVE_OK;
    return conclude(r, 1,
                    calve_arena_printf(r->subject->arena, "it counts %s, and the %s is %s",
                                       CALVE_COUNT_TEXT(count.integer, "row"), too_few ? "min" : "max",
                                       too_few ? rule->min : rule->max));
}

/* Maintenance brings no news. If only such snapshots are left, the last change is at least as old as they
 * are, and how much older is not known. */
static calve_value last_change_ms(const calve_subject *subject) {
    const calve_metadata *metadata = subject->view.metadata;
    const calve_snapshot *at = subject->snapshot, *parent;
    while (at && calve_snapshot_is_upkeep(at) && (parent = calve_metadata_snapshot(metadata, at->parent_id)))
        at = parent;
    return at ? calve_value_integer(at->timestamp_ms) : (calve_value){0};
}

static calve_status try_freshness(run *r) {
    const calve_rule *rule = r->trial->rule;
    const calve_type *instant = calve_type_of(CALVE_TIMESTAMPTZ);
    calve_value newest = last_change_ms(r->subject);
    if (rule->columns.count) {
        const calve_field *field = r->trial->fields[0];
        CALVE_TRY(aggregate(&newest, r, field));
        if (newest.valid &&
            !calve_moment_store(&newest, instant, calve_moment_of(field->type, newest.integer),
                                r->subject->session->zone))
            return calve_error_set(r->err, CALVE_INVALID, "the newest %s is out of range", field->name);
        newest.integer = calve_floor_div(newest.integer, 1000);
    }
    if (!newest.valid)
        return conclude(r, 1, rule->columns.count ? "no row has a value" : "the table was never written");
    if (newest.integer >= calve_env_now_ms(r->subject->view.env) - rule->max_age_ms) return CALVE_OK;
    if (__builtin_mul_overflow(newest.integer, 1000, &newest.integer)) newest.integer = INT64_MIN;
    CALVE_TRY(calve_value_format(&r->scratch, instant, &newest, r->err));
    return conclude(r, 1,
                    calve_arena_printf(r->subject->arena, "the %s is from %s, more than %s ago",
                                       rule->columns.count ? "newest value" : "last change",
                                       calve_buf_text(&r->scratch), rule->max));
}

static calve_status try_health(run *r, const calve_health *health) {
    const calve_rule *rule = r->trial->rule;
    double level = calve_health_level(health, rule->symptom);
    if (level <= rule->limit) return CALVE_OK;
    CALVE_TRY(calve_health_format(&r->scratch, level, r->err));
    CALVE_TRY(calve_buf_append_text(&r->scratch, " is above the limit of ", r->err));
    CALVE_TRY(calve_health_format(&r->scratch, rule->limit, r->err));
    return conclude(r, 1,
                    calve_arena_printf(r->subject->arena, "%s; %s helps", calve_buf_text(&r->scratch),
                                       calve_symptoms[rule->symptom].remedy));
}

static calve_status try_rule(run *r, const calve_health *health) {
    const calve_rule_trial *t = r->trial;
    calve_rule_kind kind = t->rule->kind;
    if (kind == CALVE_RULE_HEALTH) return try_health(r, health);
    calve_scan_request request = {r->subject->snapshot, r->subject->view.metadata->schema->type, t->shown,
                                  t->condition};
    if (kind != CALVE_RULE_FRESHNESS || t->rule->columns.count)
        CALVE_TRY(calve_scan_open(&r->rows, &r->subject->view, &request, r->err));
    switch (kind) {
    case CALVE_RULE_UNIQUE: return try_unique(r);
    case CALVE_RULE_ABSENT: return try_absent(r);
    case CALVE_RULE_ROW_COUNT: return try_row_count(r);
    case CALVE_RULE_FRESHNESS: return try_freshness(r);
    default: CALVE_TRY(each_batch(r, r->rows, note_all));
    }
    if (kind == CALVE_RULE_NOT_NULL) return conclude_rows(r, "has a NULL", "have a NULL");
    if (kind == CALVE_RULE_RANGE) return conclude_rows(r, "is out of range", "are out of range");
    if (kind == CALVE_RULE_CONDITION) return conclude_rows(r, "does not meet it", "do not meet it");
    return conclude_rows(r, "has another value", "have another value");
}

calve_status calve_rule_trial_run(calve_rule_trial *trial, const calve_subject *subject,
                                  const calve_health *health, calve_error *err) {
    run r = {trial, subject, err};
    calve_status st = try_rule(&r, health);
    calve_rows_free(r.rows);
    calve_keyset_free(r.keys);
    calve_column_free(&r.held);
    calve_buf_free(&r.scratch);
    return calve_error_wrap(err, st, "rule %s", trial->rule->name);
}
