/* script.c: the entry to SQL. It parses a text, hands each statement on, and runs the session's own. */
#include <strings.h>

#include "ops/command.h"
#include "sql/lexer.h"
#include "sql/run.h"

struct calve_script {
    calve_arena arena;
    const char *text;
    CALVE_VEC(calve_ast_statement) statements;
    CALVE_VEC(size_t) first_parameters;
    size_t parameter_count;
};

calve_status calve_script_parse(calve_script **out, const char *text, calve_error *err) {
    *out = NULL;
    calve_script *script = CALVE_NEW(calve_script, 1);
    CALVE_TRY(calve_allocated(script, err));
    calve_status st;
    CALVE_CHECK(calve_allocated(script->text = calve_arena_strdup(&script->arena, text), err));
    for (calve_ast_statement s = {0}; text[s.end];) {
        CALVE_CHECK(calve_sql_parse(&s, &script->arena, script->text, s.end, err));
        if (s.kind == CALVE_SQL_NOTHING) continue;
        CALVE_CHECK(CALVE_VEC_PUSH(&script->statements, s, err));
        CALVE_CHECK(CALVE_VEC_PUSH(&script->first_parameters, script->parameter_count, err));
        script->parameter_count += s.parameter_count;
    }
    *out = script;
done:
    if (st != CALVE_OK) calve_script_free(script);
    return st;
}

void calve_script_free(calve_script *script) {
    if (!script) return;
    CALVE_VEC_FREE(&script->statements);
    CALVE_VEC_FREE(&script->first_parameters);
    calve_arena_free(&script->arena);
    calve_free(script);
}

size_t calve_script_count(const calve_script *script) {
    return script->statements.count;
}

static bool is_named(const calve_ast_source *source, const char *name) {
    const calve_ast_words *parts = &source->name.parts;
    return source->kind == CALVE_FROM_NAME && !source->name.is_path &&
           strcasecmp(parts->items[parts->count - 1], name) == 0;
}

calve_statement_outline calve_script_outline(const calve_script *script, size_t index, const char *source) {
    const calve_ast_statement *s = &script->statements.items[index];
    calve_statement_outline out = {.text = {(const uint8_t *)script->text + s->at, s->end - s->at},
                                   .first_parameter = script->first_parameters.items[index],
                                   .parameter_count = s->parameter_count};
    out.is_divisible =
        s->kind == CALVE_SQL_DELETE || s->kind == CALVE_SQL_UPDATE || s->kind == CALVE_SQL_MERGE;
    if (s->kind == CALVE_SQL_CALL) {
        const calve_ast_words *name = &s->target.name.parts;
        out.is_divisible = strcasecmp(name->items[name->count - 1], "rewrite_data_files") == 0 ||
                           strcasecmp(name->items[name->count - 1], "rewrite_position_delete_files") == 0;
    }
    out.merges_source = source && s->kind == CALVE_SQL_MERGE && !s->with.count &&
                        is_named(&s->source, source) && s->source.name.parts.count == 1;
    return out;
}

bool calve_sql_is_complete(const char *text) {
    calve_error ignored;
    calve_token token = {0};
    for (bool is_closed = false;; is_closed = token.kind == CALVE_TOKEN_END) {
        if (calve_token_read(&token, text, token.at + token.size, &ignored) != CALVE_OK) return false;
        if (!token.size) return is_closed;
    }
}

calve_status calve_sql_condition(const calve_expr **out, calve_arena *arena, calve_session *session,
                                 const calve_type *schema, const char *text, calve_error *err) {
    const calve_ast_expr *tree;
    CALVE_TRY(calve_sql_parse_expr(&tree, arena, text, err));
    calve_binder b;
    calve_binder_init(&b, session, arena, text, err);
    b.expected = schema;
    const calve_relation table = {.schema = schema};
    return calve_bind_condition(out, &b, &(calve_scope){.relations = {&table}, .clause = "the filter"}, tree);
}

static calve_status run_set(calve_binder *b, const calve_ast_statement *s) {
    calve_session *session = b->session;
    const calve_prop *setting = s->properties.items;
    size_t at = s->target.name.at;
    if (strcasecmp(setting->key, "spark.sql.session.timeZone") == 0) {
        const calve_zone *zone;
        CALVE_TRY(calve_bind_place(b, calve_zone_load(&zone, &session->arena, setting->value, b->err), at));
        const char *name = calve_arena_strdup(&session->arena, setting->value);
        CALVE_TRY(calve_allocated(name, b->err));
        session->zone = zone;
        session->zone_name = name;
        return CALVE_OK;
    }
    if (strcasecmp(setting->key, "spark.sql.sources.partitionOverwriteMode") != 0)
        return calve_bind_fail(b, CALVE_UNSUPPORTED, at,
                               "there is no setting %s; SET takes TIME ZONE and "
                               "spark.sql.sources.partitionOverwriteMode",
                               setting->key);
    bool is_dynamic = strcasecmp(setting->value, "dynamic") == 0;
    if (!is_dynamic && strcasecmp(setting->value, "static") != 0)
        return calve_bind_fail(b, CALVE_INVALID, at, "the overwrite mode is static or dynamic, not %s",
                               setting->value);
    session->dynamic_overwrite = is_dynamic;
    return CALVE_OK;
}

static calve_status run_use(calve_binder *b, const calve_ast_statement *s) {
    const char *space;
    CALVE_TRY(calve_bind_namespace(&space, b, &s->target.name));
    CALVE_TRY(calve_allocated(space = calve_arena_strdup(&b->session->arena, space), b->err));
    b->session->space = space;
    return CALVE_OK;
}

static calve_status run_assert(calve_binder *b, const calve_ast_statement *s) {
    const calve_expr *condition;
    calve_value value;
    CALVE_TRY(calve_bind_condition(&condition, b, &(calve_scope){.clause = "ASSERT"}, s->condition));
    if (b->session->dry_run && b->session->held) {
        calve_env_warn(b->session->env,
                       "a dry run cannot check this, as its changes are not made: %s. To try it, run the "
                       "transaction with ROLLBACK in place of COMMIT",
                       s->text);
        return CALVE_OK;
    }
    CALVE_TRY(calve_bind_value(&value, b, condition));
    if (value.valid && value.integer) return CALVE_OK;
    return calve_error_set(b->err, CALVE_VERIFY_FAILED, "assertion failed%s: %s",
                           value.valid ? "" : " (it is NULL)", s->text);
}

static calve_status run_call(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    const calve_ast_words *name = &s->target.name.parts;
    if (name->count > 3 || (name->count > 1 && strcasecmp(name->items[name->count - 2], "system") != 0))
        return calve_bind_fail(b, CALVE_NOT_FOUND, s->target.name.at, "procedures are named system.NAME");
    const calve_catalog *catalog = b->session->catalog;
    if (name->count == 3 && (!catalog || strcasecmp(name->items[0], catalog->name) != 0))
        return calve_bind_fail(b, CALVE_NOT_FOUND, s->target.name.at,
                               "%s is not this connection's catalog; connect to it, or write system.%s",
                               name->items[0], name->items[2]);
    calve_call_argument *arguments;
    CALVE_TRY(CALVE_BIND_NEW(b, arguments, s->assignments.count));
    for (size_t i = 0; i < s->assignments.count; i++) {
        const calve_ast_assignment *given = &s->assignments.items[i];
        if (given->target.parts.count > 1)
            return calve_bind_fail(b, CALVE_INVALID, given->target.at, "an argument's name has no dot");
        if (given->target.parts.count) arguments[i].name = given->target.parts.items[0];
        CALVE_TRY(calve_bind_constant(&arguments[i].value, &arguments[i].type, b, given->value, "CALL"));
    }
    /* The procedure starts from an empty report, so its arguments move out of this one's arena. */
    calve_arena kept = out->arena;
    out->arena = (calve_arena){0};
    calve_status st =
        calve_call(out, b->session, name->items[name->count - 1], arguments, s->assignments.count, b->err);
    calve_arena_absorb(&out->arena, &kept);
    return st;
}

static calve_status run_commit(calve_report *out, calve_binder *b) {
    calve_outcome outcome;
    CALVE_TRY(calve_session_commit(&outcome, b->session, b->err));
    return calve_report_outcome(out, &outcome, b->err);
}

/* The EXPLAIN of a change is its dry run. */
static calve_status explain_change(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    bool was_dry = b->session->dry_run;
    b->session->dry_run = true;
    calve_status st = calve_run_change(out, b, s);
    b->session->dry_run = was_dry;
    return st;
}

static calve_status run_statement(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    switch (s->kind) {
    case CALVE_SQL_NOTHING: break;
    case CALVE_SQL_QUERY:
        return s->explain ? calve_run_explain(out, b, s) : calve_bind_query(&out->rows, b, s->query);
    case CALVE_SQL_INSERT:
    case CALVE_SQL_DELETE:
    case CALVE_SQL_UPDATE:
    case CALVE_SQL_MERGE: return s->explain ? explain_change(out, b, s) : calve_run_change(out, b, s);
    case CALVE_SQL_CREATE_TABLE: return calve_run_create(out, b, s);
    case CALVE_SQL_DROP_TABLE: return calve_run_drop(out, b, s);
    case CALVE_SQL_ALTER_TABLE: return calve_run_alter(out, b, s);
    case CALVE_SQL_CREATE_NAMESPACE:
    case CALVE_SQL_DROP_NAMESPACE: return calve_run_namespace(out, b, s);
    case CALVE_SQL_USE: return run_use(b, s);
    case CALVE_SQL_SHOW_TABLES:
    case CALVE_SQL_SHOW_NAMESPACES:
    case CALVE_SQL_SHOW_PROPERTIES: return calve_run_show(out, b, s);
    case CALVE_SQL_DESCRIBE: return calve_run_describe(out, b, s);
    case CALVE_SQL_BEGIN: return calve_session_begin(b->session, b->err);
    case CALVE_SQL_COMMIT: return run_commit(out, b);
    case CALVE_SQL_ROLLBACK: calve_session_rollback(b->session); break;
    case CALVE_SQL_ASSERT: return run_assert(b, s);
    case CALVE_SQL_SET: return run_set(b, s);
    case CALVE_SQL_CALL: return run_call(out, b, s);
    }
    return CALVE_OK;
}

/* Before any statement runs, so that a script is never cut short by a miscount. */
static calve_status check_parameters(const calve_script *script, const calve_sql_inputs *inputs,
                                     calve_error *err) {
    size_t given = 0;
    for (size_t i = 0; inputs && i < inputs->parameter_count; i++) given += !inputs->parameters[i].name;
    if (given == script->parameter_count) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "the SQL has %zu ? parameter%s, but %zu value%s given",
                           script->parameter_count, script->parameter_count == 1 ? "" : "s", given,
                           given == 1 ? " was" : "s were");
}

static calve_status check_parameter_names(const calve_sql_inputs *inputs, calve_error *err) {
    calve_map seen = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; inputs && st == CALVE_OK && i < inputs->parameter_count; i++) {
        const char *name = inputs->parameters[i].name;
        if (!name) continue;
        st = calve_map_find(&seen, calve_bytes_of(name))
                 ? calve_error_set(err, CALVE_INVALID, "the parameter :%s is given twice", name)
                 : calve_map_put(&seen, calve_bytes_of(name), NULL, err);
    }
    calve_map_free(&seen);
    return st;
}

calve_status calve_script_run(calve_report *out, calve_session *session, const calve_script *script,
                              size_t index, const calve_sql_inputs *inputs, calve_error *err) {
    assert(index < script->statements.count);
    const calve_ast_statement *s = &script->statements.items[index];
    *out = (calve_report){0};
    calve_binder b;
    calve_binder_init(&b, session, &out->arena, script->text, err);
    b.inputs = inputs;
    b.first_parameter = script->first_parameters.items[index];
    b.only_marks = inputs && inputs->parameter_count == script->parameter_count;
    b.with = &(calve_named_queries){s->with.items, s->with.count, NULL};
    bool was_open = session->in_transaction;
    calve_status st = index == 0 ? check_parameters(script, inputs, err) : CALVE_OK;
    if (st == CALVE_OK && index == 0) st = check_parameter_names(inputs, err);
    if (st == CALVE_OK) st = run_statement(out, &b, s);
    if (st == CALVE_OK) return st;
    st = calve_report_failure(out, st, err);
    calve_report_free(out);
    calve_session_abort(session);
    if (was_open && st != CALVE_COMMIT_UNKNOWN) calve_error_append(err, "\nthe transaction was rolled back");
    return st;
}
