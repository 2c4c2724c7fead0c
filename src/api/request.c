/* request.c: see request.h. It opens with the command's name, or with NULL for a statement. */
#include "api/request.h"

#include "ops/division.h"

void calve_request_of_statement(calve_packer *p, const calve_statements *s, const char *divided) {
    calve_statement_outline outline = calve_script_outline(s->script, s->next, NULL);
    calve_pack_text(p, NULL);
    calve_pack_text(p, divided);
    calve_pack_bytes(p, outline.text);
    size_t count = outline.parameter_count;
    for (size_t i = 0; i < s->inputs.parameter_count; i++) count += s->given[i].name != NULL;
    calve_pack_int(p, (int64_t)count);
    for (size_t i = 0, place = 0; i < s->inputs.parameter_count; i++) {
        const calve_parameter *given = &s->given[i];
        if (!given->name && place++ - outline.first_parameter >= outline.parameter_count) continue;
        calve_pack_text(p, given->name);
        calve_pack_text(p, given->type);
        calve_pack_bytes(p, (calve_bytes){(const uint8_t *)given->value, given->size});
    }
}

static void pack_words(calve_packer *p, const char *const *words) {
    size_t count = 0;
    while (words && words[count]) count++;
    calve_pack_int(p, (int64_t)count + 1);
    for (size_t i = 0; i <= count; i++) calve_pack_text(p, i < count ? words[i] : NULL);
}

void calve_request_of_command(calve_packer *p, const char *command, const char *const *operands,
                              const char *const *options) {
    calve_pack_text(p, command);
    pack_words(p, operands);
    pack_words(p, options);
}

static const char **unpack_words(calve_unpacker *u) {
    size_t count;
    const char **words = (const char **)calve_unpack_array(&count, u, sizeof *words);
    for (size_t i = 0; i < count; i++) words[i] = calve_unpack_text(u);
    calve_unpack_require(u, count && !words[count - 1]);
    return words;
}

static calve_status run_command(calve_report *out, calve_session *session, const char *command,
                                calve_unpacker *u, calve_error *err) {
    const char **operands = unpack_words(u), **options = unpack_words(u);
    calve_arguments arguments = {0};
    CALVE_TRY(calve_unpacked(u, err));
    CALVE_TRY(calve_copy_arguments(&arguments, &out->arena, operands, options, err));
    return calve_command_run(out, session, command, &arguments, err);
}

static calve_status unpack_statement(calve_statements **out, calve_connection *db, calve_unpacker *u,
                                     calve_inputs inputs, calve_error *err) {
    const char *text = calve_arena_text(u->arena, calve_unpack_bytes(u));
    CALVE_TRY(calve_allocated(text, err));
    calve_parameter *parameters = calve_unpack_array(&inputs.parameter_count, u, sizeof *parameters);
    for (size_t i = 0; i < inputs.parameter_count; i++) {
        parameters[i].name = calve_unpack_text(u);
        parameters[i].type = calve_unpack_text(u);
        calve_bytes value = calve_unpack_bytes(u);
        parameters[i].value = value.data && !value.size ? "" : (const char *)value.data;
        parameters[i].size = value.size;
    }
    inputs.parameters = parameters;
    CALVE_TRY(calve_unpacked(u, err));
    CALVE_TRY(calve_statements_open(out, db, text, &inputs, err));
    calve_unpack_require(u, calve_statements_count(*out) == 1 &&
                                calve_script_outline((*out)->script, 0, NULL).is_divisible);
    return calve_unpacked(u, err);
}

static calve_status run_statement(calve_report *out, calve_session *session, calve_statements *s,
                                  const char *divided, calve_error *err) {
    calve_named_rows *source = divided ? calve_statements_source(s, divided) : NULL;
    if (divided && !source)
        return calve_error_set(err, CALVE_USAGE, "the divided source %s was not given", divided);
    if (source) *source = (calve_named_rows){source->name, source->replay, &session->division->backoff};
    return calve_script_run(out, session, s->script, s->next, &s->inputs, err);
}

calve_status calve_request_run(calve_report *out, calve_connection *db, calve_session *session,
                               calve_bytes request, calve_statements *statements, const calve_inputs *inputs,
                               calve_error *err) {
    calve_arena arena = {0};
    calve_unpacker u = {calve_cursor_of(request), &arena};
    calve_statements *own = NULL;
    const char *command = calve_unpack_text(&u), *divided = command ? NULL : calve_unpack_text(&u);
    calve_status st;
    if (!command && !statements) CALVE_CHECK(unpack_statement(&own, db, &u, *inputs, err));
    st = command ? run_command(out, session, command, &u, err)
                 : run_statement(out, session, own ? own : statements, divided, err);
done:
    calve_statements_free(own);
    calve_arena_free(&arena);
    return st;
}
