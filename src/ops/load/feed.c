/* feed.c: see feed.h. */
#include "ops/load/feed.h"

#include "expr/assign.h"
#include "ops/source.h"

typedef struct {
    calve_rows base;
    calve_feed_request request;
    size_t next_input;
    calve_arena arena; /* of the open input */
    calve_rows *input;
    calve_assigner *assigner;
    bool is_verbatim; /* the input has just the wanted columns, in order, and none needs a cast */
    calve_column batch;
} feed;

static size_t input_count(const calve_arguments *arguments) {
    return arguments->operand_count - 1 + (arguments->open_input != NULL);
}

const char *calve_feed_name(const calve_arguments *arguments, size_t index) {
    return index + 1 < arguments->operand_count ? arguments->operands[index + 1] : "the given rows";
}

calve_status calve_feed_open_raw(calve_rows **out, calve_arena *arena, calve_session *session,
                                 const calve_arguments *arguments, size_t index, const calve_type *expected,
                                 const calve_type *keys, calve_error *err) {
    *out = NULL;
    if (index >= input_count(arguments))
        return calve_error_set(err, CALVE_USAGE, "a file to read is needed after the table");
    if (index + 1 == arguments->operand_count) return arguments->open_input(out, arguments->self, err);
    calve_source_request request = {calve_feed_name(arguments, index), expected, keys, &arguments->options};
    return calve_source_open(out, arena, session, &request, err);
}

/* A cast would fill an absent field with NULL, which as a key would delete the wrong rows. */
static calve_status check_fields(const calve_type *given, const calve_field *needed, calve_error *err) {
    if (given->kind != CALVE_STRUCT || needed->type->kind != CALVE_STRUCT) return CALVE_OK;
    for (size_t i = 0; i < needed->type->field_count; i++) {
        const calve_field *field = &needed->type->fields[i], *found = calve_schema_child(given, field->name);
        if (!found)
            return calve_error_set(err, CALVE_INVALID, "its %s has no field %s", needed->name, field->name);
        CALVE_TRY(check_fields(found->type, field, err));
    }
    return CALVE_OK;
}

static calve_status value_for(const calve_expr **out, const calve_field **used, feed *f,
                              const calve_field *field, calve_error *err) {
    const calve_feed_request *request = &f->request;
    calve_expr_builder b = {&f->arena, .zone = request->session->zone};
    const calve_field *needed =
        request->must_have ? calve_schema_find(request->must_have, field->id, NULL) : NULL;
    if ((*used = calve_schema_child(f->input->schema, field->name))) {
        if (needed) CALVE_TRY(check_fields((*used)->type, needed, err));
        CALVE_TRY(calve_expr_column(out, &b, *used, err));
        return calve_expr_cast(out, &b, *out, field->type, CALVE_CAST_EXACT, field->name, err);
    }
    if (!needed && (field->write_default || !field->required))
        return calve_expr_literal(out, &b, field->type,
                                  field->write_default ? field->write_default : &(calve_value){0}, err);
    const char *nearest = calve_schema_nearest(f->input->schema, field->name);
    calve_error_set(err, CALVE_INVALID, "it has no column %s", field->name);
    if (nearest) calve_error_append(err, "; the nearest is %s", nearest);
    return CALVE_INVALID;
}

static calve_status match_columns(feed *f, calve_error *err) {
    const calve_type *schema = f->request.schema, *source = f->input->schema;
    const calve_expr **values = CALVE_ARENA_NEW(&f->arena, const calve_expr *, schema->field_count);
    bool *is_used = CALVE_ARENA_NEW(&f->arena, bool, source->field_count);
    CALVE_TRY(calve_allocated(values ? is_used : NULL, err));
    f->is_verbatim = schema->field_count == source->field_count;
    for (size_t i = 0; i < schema->field_count; i++) {
        const calve_field *used;
        CALVE_TRY(value_for(&values[i], &used, f, &schema->fields[i], err));
        if (used) is_used[used - source->fields] = true;
        f->is_verbatim = f->is_verbatim && used == &source->fields[i] && values[i]->op == CALVE_OP_COLUMN;
    }
    for (size_t i = 0; !f->request.is_keys && i < source->field_count; i++) {
        if (is_used[i]) continue;
        const char *nearest = calve_schema_nearest(schema, source->fields[i].name);
        calve_error_set(err, CALVE_INVALID, "its column %s is not in the table", source->fields[i].name);
        if (nearest) calve_error_append(err, "; did you mean %s?", nearest);
        return CALVE_INVALID;
    }
    return calve_assigner_new(&f->assigner, schema, schema, values, err);
}

static void close_input(feed *f) {
    calve_assigner_free(f->assigner);
    calve_rows_free(f->input);
    calve_arena_free(&f->arena);
    f->assigner = NULL;
    f->input = NULL;
}

static calve_status blame(const feed *f, calve_status st, calve_error *err) {
    return calve_error_wrap(err, st, "%s", calve_feed_name(f->request.arguments, f->next_input - 1));
}

static calve_status open_next(feed *f, calve_error *err) {
    const calve_feed_request *r = &f->request;
    close_input(f);
    size_t index = f->next_input++;
    if (r->first && *r->first) {
        f->input = *r->first;
        *r->first = NULL;
    } else {
        CALVE_TRY(calve_feed_open_raw(&f->input, &f->arena, r->session, r->arguments, index, r->schema,
                                      r->must_have, err));
    }
    /* A file with no rows and so no columns says nothing about them. */
    return f->input->schema->field_count ? blame(f, match_columns(f, err), err) : CALVE_OK;
}

static calve_status feed_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    feed *f = (feed *)rows;
    calve_column *raw;
    for (;;) {
        CALVE_TRY(calve_rows_next(&raw, f->input, err));
        if (raw) break;
        if (f->next_input == input_count(f->request.arguments)) return CALVE_OK;
        CALVE_TRY(open_next(f, err));
    }
    if (!f->assigner) CALVE_TRY(blame(f, match_columns(f, err), err));
    calve_column_clear(&f->batch);
    *batch = &f->batch;
    if (!f->is_verbatim) return blame(f, calve_assign(&f->batch, f->assigner, raw, NULL, err), err);
    calve_column_swap(&f->batch, raw);
    return blame(f, calve_column_check_required(&f->batch, f->request.schema, err), err);
}

static void feed_free(calve_rows *rows) {
    feed *f = (feed *)rows;
    close_input(f);
    calve_column_free(&f->batch);
    calve_free(f);
}

calve_status calve_feed_open(calve_rows **out, const calve_feed_request *request, calve_error *err) {
    static const calve_rows_ops ops = {feed_next, NULL, feed_free};
    *out = NULL;
    feed *f = CALVE_NEW(feed, 1);
    CALVE_TRY(calve_allocated(f, err));
    *f = (feed){{&ops, request->schema}, *request};
    calve_status st = calve_column_init(&f->batch, request->schema, err);
    if (st == CALVE_OK) st = open_next(f, err);
    if (st == CALVE_OK)
        *out = &f->base;
    else
        feed_free(&f->base);
    return st;
}
