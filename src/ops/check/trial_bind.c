/* trial_bind.c: a rule as a condition on rows. Most rules become the condition that offending rows meet, so
 * that statistics spare the files that have none. As in SQL's constraints, NULL breaks no rule but not_null.
 */
#include "ops/check/trial.h"

#include "column/text.h"
#include "expr/moment.h"

typedef struct {
    const calve_subject *subject;
    calve_expr_builder builder;
    const calve_expr **columns;
    calve_error *err;
} binder;

calve_status calve_rule_trial_value(calve_value *out, const calve_subject *subject, const calve_field *field,
                                    const char *text, calve_error *err) {
    *out = (calve_value){0};
    if (!text) return CALVE_OK;
    const calve_type *type = field->type;
    CALVE_TRY(calve_value_parse(out, subject->arena, type, calve_bytes_of(text), err));
    /* An instant with no offset is in the session's time zone. */
    calve_value local;
    const calve_type *local_type = calve_type_of(calve_is_nanos(type) ? CALVE_TIMESTAMP_NS : CALVE_TIMESTAMP);
    if (!calve_is_instant(type) ||
        calve_value_parse(&local, subject->arena, local_type, calve_bytes_of(text), err) != CALVE_OK ||
        calve_moment_store(out, type, calve_moment_of(local_type, local.integer), subject->session->zone))
        return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "'%s' is out of range", text);
}

static calve_status apply(const calve_expr **out, binder *b, calve_op op, const calve_expr *x,
                          const calve_expr *y) {
    return calve_expr_apply(out, &b->builder, op, (const calve_expr *[]){x, y}, y ? 2 : 1, b->err);
}

/* `*total` may be NULL so far. */
static calve_status join(const calve_expr **total, binder *b, calve_op op, const calve_expr *more) {
    if (*total) return apply(total, b, op, *total, more);
    *total = more;
    return CALVE_OK;
}

static calve_status literal(const calve_expr **out, binder *b, const calve_field *field, const char *text) {
    calve_value value;
    CALVE_TRY(calve_rule_trial_value(&value, b->subject, field, text, b->err));
    return calve_expr_literal(out, &b->builder, field->type, &value, b->err);
}

static calve_status any_null(const calve_expr **out, binder *b, const calve_rule *rule) {
    for (size_t i = 0; i < rule->columns.count; i++) {
        const calve_expr *is_null;
        CALVE_TRY(apply(&is_null, b, CALVE_OP_IS_NULL, b->columns[i], NULL));
        CALVE_TRY(join(out, b, CALVE_OP_OR, is_null));
    }
    return CALVE_OK;
}

static calve_status beyond(const calve_expr **out, binder *b, const calve_rule_trial *t, calve_op op,
                           const char *bound) {
    const calve_expr *test;
    if (!bound) return CALVE_OK;
    CALVE_TRY(literal(&test, b, t->fields[0], bound));
    CALVE_TRY(apply(&test, b, op, b->columns[0], test));
    return join(out, b, CALVE_OP_OR, test);
}

/* A NULL in the list would make NOT IN true of nothing, so it is left out. */
static calve_status listed(const calve_expr **out, binder *b, const calve_rule_trial *t) {
    const calve_rule_texts *values = &t->rule->values;
    const calve_expr **args = CALVE_ARENA_NEW(b->builder.arena, const calve_expr *, values->count + 1);
    CALVE_TRY(calve_allocated(args, b->err));
    size_t count = 0;
    args[count++] = b->columns[0];
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i]) CALVE_TRY(literal(&args[count++], b, t->fields[0], values->items[i]));
    if (count == 1) return any_null(out, b, t->rule);
    return calve_expr_apply(out, &b->builder, CALVE_OP_IN, args, count, b->err);
}

static calve_status bind_sql(const calve_expr **out, binder *b, const char *text) {
    calve_session *session = b->subject->session;
    return session->bind_condition(out, b->builder.arena, session, b->subject->view.metadata->schema->type,
                                   text, b->err);
}

static calve_status bind_test(const calve_expr **out, binder *b, const calve_rule_trial *t) {
    const calve_rule *rule = t->rule;
    switch (rule->kind) {
    case CALVE_RULE_NOT_NULL: return any_null(out, b, rule);
    case CALVE_RULE_RANGE:
        CALVE_TRY(beyond(out, b, t, CALVE_OP_LT, rule->min));
        return beyond(out, b, t, CALVE_OP_GT, rule->max);
    case CALVE_RULE_UNIQUE: CALVE_TRY(any_null(out, b, rule)); break;
    case CALVE_RULE_ACCEPTED_VALUES: CALVE_TRY(listed(out, b, t)); break;
    case CALVE_RULE_CONDITION: CALVE_TRY(bind_sql(out, b, rule->condition)); break;
    default: return CALVE_OK;
    }
    return apply(out, b, CALVE_OP_NOT, *out, NULL);
}

static calve_status bind_column(calve_rule_trial *t, binder *b, size_t index) {
    const calve_type *schema = b->subject->view.metadata->schema->type;
    const char *name = t->rule->columns.items[index];
    calve_field_path path;
    CALVE_TRY(calve_schema_lookup(&t->fields[index], schema, name, b->err));
    const calve_field *field = calve_schema_find(schema, t->fields[index]->id, &path);
    calve_kind kind = field->type->kind;
    if (path.repeated)
        return calve_error_set(b->err, CALVE_INVALID, "%s lies in a list or a map; use a condition", name);
    if ((t->rule->kind != CALVE_RULE_NOT_NULL && calve_type_is_nested(field->type)) ||
        (t->rule->kind == CALVE_RULE_FRESHNESS &&
         (kind < CALVE_DATE || kind == CALVE_TIME || kind > CALVE_TIMESTAMPTZ_NS)))
        return calve_error_set(b->err, CALVE_INVALID, "it does not apply to %s, which is a %s", name,
                               CALVE_TYPE_NAME(field->type));
    return calve_expr_column(&b->columns[index], &b->builder, field, b->err);
}

static calve_status bind_rule(calve_rule_trial *t, binder *b, calve_ids *shown) {
    const calve_rule *rule = t->rule;
    const calve_schema_version *schema = b->subject->view.metadata->schema;
    calve_arena *arena = b->builder.arena;
    CALVE_TRY(calve_allocated(t->fields = CALVE_ARENA_NEW(arena, const calve_field *, rule->columns.count),
                              b->err));
    CALVE_TRY(calve_allocated(b->columns = CALVE_ARENA_NEW(arena, const calve_expr *, rule->columns.count),
                              b->err));
    for (size_t i = 0; i < rule->columns.count; i++) {
        CALVE_TRY(bind_column(t, b, i));
        CALVE_TRY(calve_ids_add(shown, t->fields[i]->id, b->err));
    }
    const calve_expr *test = NULL;
    CALVE_TRY(bind_test(&test, b, t));
    if (rule->where) CALVE_TRY(bind_sql(&t->condition, b, rule->where));
    if (test) CALVE_TRY(join(&t->condition, b, CALVE_OP_AND, test));
    CALVE_TRY(calve_expr_columns(shown, test, b->err));
    /* The scan of these rules gives only offending rows, so more columns cost little. */
    bool finds_rows = test && rule->kind != CALVE_RULE_UNIQUE;
    for (size_t i = 0; finds_rows && i < schema->identifier_count; i++)
        CALVE_TRY(calve_ids_add(shown, schema->identifier_ids[i], b->err));
    if (finds_rows && !schema->identifier_count && schema->type->field_count)
        CALVE_TRY(calve_ids_add(shown, schema->type->fields[0].id, b->err));
    return calve_schema_select(&t->shown, arena, schema->type, shown->items, shown->count, b->err);
}

calve_status calve_rule_trial_bind(calve_rule_trial *out, const calve_subject *subject,
                                   const calve_rule *rule, calve_error *err) {
    *out = (calve_rule_trial){rule};
    binder b = {subject, {subject->arena, .zone = subject->session->zone}, .err = err};
    calve_ids shown = {0};
    calve_status st = bind_rule(out, &b, &shown);
    CALVE_VEC_FREE(&shown);
    return calve_error_wrap(err, st, "rule %s", rule->name);
}
