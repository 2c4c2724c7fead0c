/* delete_keys.c: the delete-keys command. */
#include "ops/commands.h"
#include "ops/load/by_key.h"
#include "ops/load/feed.h"
#include "ops/source.h"

static calve_status delete_keys(calve_job *job, void *context, calve_error *err) {
    const calve_arguments *arguments = context;
    calve_keyed_edit keyed;
    calve_rows *rows = NULL;
    calve_column *batch;
    calve_status st;
    CALVE_CHECK(calve_keyed_edit_begin(&keyed, job, "delete-keys", arguments, err));
    if (keyed.already_applied) goto done;
    CALVE_CHECK(calve_feed_open(
        &rows, &(calve_feed_request){job->session, arguments, keyed.keys.schema, .is_keys = true}, err));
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
