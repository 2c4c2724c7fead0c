/* delete_keys.c: the delete-keys command. */
#include "ops/commands.h"
#include "ops/load/by_key.h"
#include "ops/load/feed.h"
#include "ops/source.h"

/* The keys, with the other fields of the structs that they are in: a file may hold those, and need not. */
static calve_status with_siblings(const calve_type **out, calve_arena *arena, const calve_type *keys,
                                  const calve_type *schema, bool is_nested, calve_error *err) {
    const calve_type *listed = is_nested ? schema : keys;
    calve_field *fields = calve_arena_copy(arena, listed->fields, listed->field_count * sizeof *fields);
    CALVE_TRY(calve_allocated(fields, err));
    for (calve_field *field = fields; field < fields + listed->field_count; field++) {
        const calve_field *key = calve_schema_find(keys, field->id, NULL);
        if (!key)
            field->required = false;
        else if (key->type->kind == CALVE_STRUCT)
            CALVE_TRY(with_siblings(&field->type, arena, key->type,
                                    calve_schema_find(schema, field->id, NULL)->type, true, err));
    }
    return calve_allocated(*out = calve_type_nested(arena, CALVE_STRUCT, fields, listed->field_count), err);
}

static calve_status delete_keys(calve_job *job, void *context, calve_error *err) {
    const calve_arguments *arguments = context;
    calve_keyed_edit keyed;
    calve_rows *rows = NULL;
    calve_column *batch;
    calve_status st;
    CALVE_CHECK(calve_keyed_edit_begin(&keyed, job, "delete-keys", arguments, err));
    if (keyed.already_applied) goto done;
    calve_feed_request request = {job->session, arguments, .is_keys = true, .must_have = keyed.keys.schema};
    CALVE_CHECK(
        with_siblings(&request.schema, &job->txn->arena, keyed.keys.schema, keyed.edit.schema, false, err));
    CALVE_CHECK(calve_feed_open(&rows, &request, err));
    while ((st = calve_rows_next(&batch, rows, err)) == CALVE_OK && batch)
        CALVE_CHECK(calve_keyed_edit_delete(&keyed, batch, NULL, err));
    if (st == CALVE_OK) st = calve_keyed_edit_finish(&keyed, err);
done:
    calve_rows_free(rows);
    calve_keyed_edit_free(&keyed);
    return st;
}

static calve_status run_delete_keys(calve_report *out, calve_session *session,
                                    const calve_arguments *arguments, calve_error *err) {
    calve_outcome outcome;
    CALVE_TRY(
        calve_session_change(&outcome, session, arguments->operands[0], delete_keys, (void *)arguments, err));
    return calve_report_outcome(out, &outcome, err);
}

const calve_command calve_delete_keys_command = {
    .name = "delete-keys",
    .operands = "TABLE FILE",
    .summary = "Delete every row that has one of a file's keys, by equality deletes",
    .examples = "calve delete-keys db.events gone.jsonl --key id",
    .min_operands = 1,
    .max_operands = 2,
    .options =
        (const calve_option[]){
            CALVE_BY_KEY_OPTIONS,
            CALVE_SOURCE_OPTIONS,
            {0},
        },
    .run = run_delete_keys,
};
