/* run.c: running SQL and commands on the caller's arguments. Every stream that the caller gives is taken,
 * whatever else fails. */
#include <strings.h>

#include "api/statements.h"
#include "column/arrow.h"
#include "column/text.h"
#include "ops/command.h"

static void release_stream(struct ArrowArrayStream *stream) {
    if (stream && stream->release) stream->release(stream);
}

/* A statement that loses a race reads its source again, so the rows are kept as they pass. */
static calve_status take_stream(calve_replay **out, calve_connection *db, struct ArrowArrayStream *stream,
                                calve_error *err) {
    if (!stream || !stream->release)
        return calve_error_set(err, CALVE_USAGE, "the Arrow stream is missing or was already released");
    calve_rows *rows;
    CALVE_TRY(calve_replay_new(out, &db->env, true, NULL, NULL, err));
    CALVE_TRY(calve_arrow_import_rows(&rows, stream, err));
    calve_replay_attach(*out, rows);
    return CALVE_OK;
}

calve_named_rows *calve_statements_source(const calve_statements *statements, const char *name) {
    for (size_t i = 0; i < statements->source_count; i++)
        if (strcasecmp(statements->sources[i].name, name) == 0) return &statements->sources[i];
    return NULL;
}

static calve_status open_source(calve_rows **out, void *self, const char *name, calve_error *err) {
    calve_named_rows *source = calve_statements_source(self, name);
    *out = NULL;
    if (!source) return CALVE_OK;
    if (source->divided && source->used_in > source->divided->attempts)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "%s is divided among tasks, so it can be read only as a MERGE's source", name);
    if (source->divided) source->used_in = source->divided->attempts + 1;
    return calve_replay_open(out, source->replay, err);
}

static calve_status take_sources(calve_statements *s, const calve_inputs *inputs, calve_error *err) {
    CALVE_TRY(calve_allocated(s->sources = CALVE_ARENA_NEW(&s->arena, calve_named_rows, inputs->source_count),
                              err));
    for (size_t i = 0; i < inputs->source_count; i++) {
        const calve_source *given = &inputs->sources[i];
        if (!given->name || calve_statements_source(s, given->name))
            return calve_error_set(err, CALVE_USAGE, "source %zu needs a name of its own", i + 1);
        CALVE_TRY(calve_allocated(s->sources[i].name = calve_arena_strdup(&s->arena, given->name), err));
        s->source_count++;
        CALVE_TRY(calve_error_wrap(err, take_stream(&s->sources[i].replay, s->db, given->stream, err),
                                   "source %s", given->name));
    }
    return CALVE_OK;
}

static calve_status parse_parameter(calve_sql_parameter *out, calve_arena *arena,
                                    const calve_parameter *given, calve_error *err) {
    if (given->name) CALVE_TRY(calve_allocated(out->name = calve_arena_strdup(arena, given->name), err));
    out->type = calve_type_of(given->value ? CALVE_STRING : CALVE_UNKNOWN);
    if (given->type) {
        json_t *name = json_string_nocheck(given->type);
        CALVE_TRY(calve_allocated(name, err));
        calve_status st = calve_type_from_json(&out->type, arena, name, err);
        json_decref(name);
        CALVE_TRY(st == CALVE_OK || st == CALVE_NO_MEMORY ? st : CALVE_USAGE);
    }
    if (!given->value) return CALVE_OK;
    if (out->type->kind == CALVE_UNKNOWN || calve_type_is_nested(out->type))
        return calve_error_set(err, CALVE_USAGE, "a %s can only be NULL", given->type);
    calve_bytes text = {(const uint8_t *)given->value, given->size ? given->size : strlen(given->value)};
    CALVE_TRY(calve_allocated(text.data = (const uint8_t *)calve_arena_text(arena, text), err));
    return calve_value_parse(&out->value, arena, out->type, text, err);
}

static calve_status copy_parameter(calve_parameter *out, calve_arena *arena, const calve_parameter *given,
                                   calve_error *err) {
    if (given->type) CALVE_TRY(calve_allocated(out->type = calve_arena_strdup(arena, given->type), err));
    if (!given->value) return CALVE_OK;
    out->size = given->size ? given->size : strlen(given->value);
    return calve_allocated(
        out->value = calve_arena_text(arena, (calve_bytes){(const uint8_t *)given->value, out->size}), err);
}

static calve_status prepare(calve_statements *s, const char *text, const calve_inputs *inputs,
                            calve_error *err) {
    calve_sql_parameter *parameters =
        CALVE_ARENA_NEW(&s->arena, calve_sql_parameter, inputs->parameter_count);
    CALVE_TRY(calve_allocated(parameters, err));
    for (size_t i = 0; i < inputs->parameter_count; i++)
        CALVE_TRY(calve_error_wrap(err,
                                   parse_parameter(&parameters[i], &s->arena, &inputs->parameters[i], err),
                                   "parameter %zu", i + 1));
    CALVE_TRY(calve_allocated(s->given = CALVE_ARENA_NEW(&s->arena, calve_parameter, inputs->parameter_count),
                              err));
    for (size_t i = 0; i < inputs->parameter_count; i++) {
        s->given[i].name = parameters[i].name;
        CALVE_TRY(copy_parameter(&s->given[i], &s->arena, &inputs->parameters[i], err));
    }
    s->inputs = (calve_sql_inputs){parameters, inputs->parameter_count, open_source, s};
    CALVE_TRY(take_sources(s, inputs, err));
    return calve_script_parse(&s->script, text, err);
}

calve_status calve_statements_open(calve_statements **out, calve_connection *db, const char *text,
                                   const calve_inputs *inputs, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    calve_statements *s = NULL;
    calve_inputs known;
    calve_status st;
    CALVE_CHECK(calve_sized_copy(&known, sizeof known, inputs, "calve_inputs", err));
    if (!db || !text) CALVE_CHECK(calve_error_set(err, CALVE_USAGE, "the connection or the SQL is NULL"));
    db->env.cancelled = false;
    CALVE_CHECK(calve_allocated(s = CALVE_NEW(calve_statements, 1), err));
    s->db = calve_connection_retain(db);
    st = prepare(s, text, &known, err);
done:
    for (size_t i = 0; i < known.source_count; i++) release_stream(known.sources[i].stream);
    if (st != CALVE_OK) calve_statements_free(s);
    *out = st == CALVE_OK ? s : NULL;
    return st;
}

size_t calve_statements_count(const calve_statements *statements) {
    return calve_script_count(statements->script);
}

/* Hands over a result that is filled, or frees one that failed. */
static calve_status deliver(calve_result **out, calve_result *result, calve_status st) {
    if (st == CALVE_OK)
        calve_result_seal(result);
    else
        calve_result_free(result);
    *out = st == CALVE_OK ? result : NULL;
    return st;
}

calve_status calve_statements_next(calve_result **out, calve_statements *s, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = NULL;
    size_t count = calve_script_count(s->script);
    if (s->next == count) return CALVE_OK;
    if (s->db->closed) return calve_error_set(err, CALVE_USAGE, "the connection is closed");
    calve_session *session = &s->db->session;
    calve_result *result = NULL;
    calve_status st = calve_env_check(session->env, err);
    if (st == CALVE_OK) st = calve_result_new(&result, s->db, err);
    if (st == CALVE_OK) st = calve_script_run(&result->report, session, s->script, s->next, &s->inputs, err);
    if (st != CALVE_OK) calve_session_abort(session);
    s->next = st == CALVE_OK ? s->next + 1 : count;
    return deliver(out, result, st);
}

void calve_statements_free(calve_statements *statements) {
    if (!statements) return;
    for (size_t i = 0; i < statements->source_count; i++) calve_replay_release(statements->sources[i].replay);
    calve_script_free(statements->script);
    calve_arena_free(&statements->arena);
    calve_connection_release(statements->db);
    calve_free(statements);
}

/* A query that nobody reads is still computed, since its failure must stop the script. */
static calve_status discard(calve_result *result, calve_error *err) {
    calve_session *session = &result->db->session;
    calve_status st = result->report.committed ? CALVE_OK : calve_result_finish(NULL, result, err);
    if (st != CALVE_OK) calve_session_abort(session);
    calve_result_free(result);
    return st;
}

calve_status calve_sql(calve_result **out, calve_connection *db, const char *text, const calve_inputs *inputs,
                       calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    if (out) *out = NULL;
    calve_statements *statements;
    CALVE_TRY(calve_statements_open(&statements, db, text, inputs, err));
    size_t left = calve_statements_count(statements);
    calve_status st = !left && out ? calve_result_new(out, db, err) : CALVE_OK;
    for (; left && st == CALVE_OK; left--) {
        calve_result *result;
        CALVE_CHECK(calve_statements_next(&result, statements, err));
        if (left == 1 && out)
            *out = result;
        else
            st = discard(result, err);
    }
done:
    calve_statements_free(statements);
    return st;
}

bool calve_sql_complete(const char *text) {
    return calve_sql_is_complete(text);
}

static calve_status open_input(calve_rows **out, void *replay, calve_error *err) {
    return calve_replay_open(out, replay, err);
}

calve_status calve_copy_arguments(calve_arguments *out, calve_arena *arena, const char *const *operands,
                                  const char *const *options, calve_error *err) {
    while (operands && operands[out->operand_count]) out->operand_count++;
    const char **copies = CALVE_ARENA_NEW(arena, const char *, out->operand_count);
    CALVE_TRY(calve_allocated((const void *)copies, err));
    out->operands = copies;
    for (size_t i = 0; i < out->operand_count; i++)
        CALVE_TRY(calve_allocated(copies[i] = calve_arena_strdup(arena, operands[i]), err));
    for (; options && *options; options += 2) {
        if (!options[1]) return calve_error_set(err, CALVE_USAGE, "--%s has no value", options[0]);
        if (calve_props_get(&out->options, options[0], NULL))
            return calve_error_set(err, CALVE_USAGE, "--%s is given twice", options[0]);
        CALVE_TRY(calve_props_set(&out->options, arena, options[0], options[1], err));
    }
    return CALVE_OK;
}

calve_status calve_run(calve_result **out, calve_connection *db, const char *command,
                       const char *const *operands, const char *const *options, struct ArrowArrayStream *rows,
                       calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    calve_result *result = NULL;
    calve_replay *input = NULL;
    calve_status st;
    if (!db || !command)
        CALVE_CHECK(calve_error_set(err, CALVE_USAGE, "the connection or the command is NULL"));
    db->env.cancelled = false;
    CALVE_CHECK(calve_result_new(&result, db, err));
    if (rows) CALVE_CHECK(take_stream(&input, db, rows, err));
    calve_arguments arguments = {.open_input = rows ? open_input : NULL, .self = input};
    CALVE_CHECK(calve_copy_arguments(&arguments, &result->report.arena, operands, options, err));
    st = calve_command_run(&result->report, &db->session, command, &arguments, err);
done:
    release_stream(rows);
    calve_replay_release(input);
    if (out) return deliver(out, result, st);
    CALVE_TRY(deliver(&result, result, st));
    return discard(result, err);
}

bool calve_command_help(calve_help *out, size_t command) {
    const calve_command *found = calve_command_at(command);
    if (found) *out = (calve_help){found->name, found->operands, found->summary, found->examples};
    return found != NULL;
}

bool calve_option_help(calve_help *out, size_t command, size_t option) {
    const calve_command *found = calve_command_at(command);
    for (const calve_option *at = found ? found->options : NULL; at && at->name; at++, option--) {
        if (option) continue;
        *out = (calve_help){at->name, at->value, at->help, NULL};
        return true;
    }
    return false;
}
