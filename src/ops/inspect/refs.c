/* refs.c: the commands that move a pointer and write no data: rollback, fast-forward and register. */
#include "column/text.h"
#include "ops/commands.h"
#include "storage/path.h"
#include "table/evolve.h"

typedef struct {
    calve_alter action;
    const char *branch;
    int64_t before, after;
} move;

static calve_status plan(json_t *updates, const calve_metadata *base, void *action, calve_error *err) {
    return calve_alter_plan(updates, base, action, err);
}

static int64_t head_id(const calve_txn *txn, const char *branch) {
    const calve_ref *ref = calve_metadata_ref(txn->view.metadata, branch);
    return ref ? ref->snapshot_id : CALVE_NO_SNAPSHOT;
}

static calve_status keep(const char **text, calve_arena *arena, calve_error *err) {
    return *text ? calve_allocated(*text = calve_arena_strdup(arena, *text), err) : CALVE_OK;
}

static calve_status stage_move(calve_job *job, void *context, calve_error *err) {
    move *m = context;
    calve_txn *txn = job->txn;
    calve_alter *action = calve_arena_copy(&txn->arena, &m->action, sizeof *action);
    CALVE_TRY(calve_allocated(action, err));
    CALVE_TRY(keep(&action->name, &txn->arena, err));
    CALVE_TRY(keep(&action->ref.name, &txn->arena, err));
    txn->pinned = true; /* so that the two ids reported are those of the commit that lands */
    m->before = head_id(txn, m->branch);
    CALVE_TRY(calve_txn_alter(txn, plan, action, err));
    m->after = head_id(txn, m->branch);
    return CALVE_OK;
}

static calve_status run_move(calve_report *out, calve_session *session, const char *table, move *m,
                             calve_error *err) {
    calve_outcome outcome;
    CALVE_TRY(calve_session_change(&outcome, session, table, stage_move, m, err));
    out->committed = outcome.committed;
    calve_value values[4] = {[2] = calve_value_text(m->branch), [3] = calve_value_integer(outcome.committed)};
    CALVE_TRY(calve_report_snapshot_id(&values[0], &out->arena, m->after, err));
    CALVE_TRY(calve_report_snapshot_id(&values[1], &out->arena, m->before, err));
    CALVE_TRY(calve_report_record(
        out, "snapshot_id string, previous_snapshot_id string, branch string, committed boolean", values,
        err));
    CALVE_TRY(calve_buf_printf(&out->text, err, "%s of %s %s at snapshot %" PRId64, m->branch, table,
                               session->dry_run ? "would be" : "is", m->after));
    if (m->before != m->after && m->before != CALVE_NO_SNAPSHOT)
        CALVE_TRY(calve_buf_printf(&out->text, err, ", in place of %" PRId64, m->before));
    return calve_buf_append_text(&out->text, "\n", err);
}

static calve_status parse_time(int64_t *ms, calve_arena *arena, const char *text, calve_error *err) {
    calve_value instant;
    if (calve_value_parse(&instant, arena, calve_type_of(CALVE_TIMESTAMPTZ), calve_bytes_of(text), err))
        return calve_error_wrap(err, CALVE_USAGE, "--to-time");
    *ms = instant.integer / 1000;
    return CALVE_OK;
}

static calve_status run_rollback(calve_report *out, calve_session *session, const calve_arguments *arguments,
                                 calve_error *err) {
    const char *id = calve_props_get(&arguments->options, "to", NULL);
    const char *time = calve_props_get(&arguments->options, "to-time", NULL);
    const char *ref = calve_props_get(&arguments->options, "to-ref", NULL);
    bool any = calve_option_is_on(arguments, "any-snapshot");
    if (!!id + !!time + !!ref != 1)
        return calve_error_set(err, CALVE_USAGE,
                               "rollback needs one of --to SNAPSHOT, --to-time and --to-ref");
    if (time ? any : ref && !any)
        return calve_error_set(err, CALVE_USAGE,
                               "--to-ref needs --any-snapshot, and --to-time cannot take it");

    move m = {{.kind = any ? CALVE_ALTER_SET_CURRENT_SNAPSHOT : CALVE_ALTER_ROLLBACK, .name = ref}, "main"};
    CALVE_TRY(calve_option_int(&m.action.ref.snapshot_id, arguments, "to", CALVE_NO_SNAPSHOT, err));
    if (time) {
        m.action.kind = CALVE_ALTER_ROLLBACK_TO_TIME;
        CALVE_TRY(parse_time(&m.action.timestamp_ms, &out->arena, time, err));
    }
    return run_move(out, session, arguments->operands[0], &m, err);
}

const calve_command calve_rollback_command = {
    .name = "rollback",
    .operands = "TABLE",
    .summary = "Make an earlier snapshot the current one",
    .examples = "calve rollback db.events --to 5781947118336215154\n"
                "calve rollback db.events --to-time 2025-03-04T09:00:00Z",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){{"to", "SNAPSHOT", "an id from `calve history`"},
                               {"to-time", "TIME", "the last snapshot before it; UTC if it has no offset"},
                               {"to-ref", "REF", "the head of a branch or tag; needs --any-snapshot"},
                               {"any-snapshot", NULL, "allow one that is no ancestor, as to undo a rollback"},
                               {0}},
    .run = run_rollback,
};

static calve_status run_fast_forward(calve_report *out, calve_session *session,
                                     const calve_arguments *arguments, calve_error *err) {
    const char *branch = calve_props_get(&arguments->options, "branch", "main");
    const char *to = calve_props_get(&arguments->options, "to", NULL);
    if (!to) return calve_error_set(err, CALVE_USAGE, "fast-forward needs --to REF");
    move m = {{.kind = CALVE_ALTER_FAST_FORWARD, .name = to, .ref.name = branch}, branch};
    return run_move(out, session, arguments->operands[0], &m, err);
}

const calve_command calve_fast_forward_command = {
    .name = "fast-forward",
    .operands = "TABLE",
    .summary = "Move a branch ahead to the head of another",
    .examples = "calve fast-forward db.events --to staging",
    .min_operands = 1,
    .max_operands = 1,
    .options = (const calve_option[]){{"to", "REF", "the branch or tag to catch up with"},
                                      {"branch", "BRANCH", "the branch to move; main by default"},
                                      {0}},
    .run = run_fast_forward,
};

static calve_status run_register(calve_report *out, calve_session *session, const calve_arguments *arguments,
                                 calve_error *err) {
    calve_catalog *catalog = session->catalog;
    const char *name = arguments->operands[0], *path;
    if (session->in_transaction)
        return calve_error_set(err, CALVE_INVALID, "a table cannot be registered inside a transaction");
    if (strchr(name, '/'))
        return calve_error_set(err, CALVE_USAGE, "register needs a name such as db.events, not the path %s",
                               name);
    if (!catalog->ops->register_table)
        return calve_error_set(err, CALVE_UNSUPPORTED, "this catalog cannot register tables");
    CALVE_TRY(calve_path_absolute(&path, &out->arena, arguments->operands[1], err));

    calve_value values[] = {calve_value_text(name), calve_value_text(path),
                            calve_value_integer(!session->dry_run)};
    CALVE_TRY(calve_report_record(out, "table string, metadata_file string, committed boolean", values, err));
    CALVE_TRY(calve_buf_printf(&out->text, err, "%s %s from %s\n",
                               session->dry_run ? "Would register" : "Registered", name, path));
    if (session->dry_run) {
        calve_view view;
        return calve_session_read(&view, &out->arena, session, path, err);
    }
    CALVE_TRY(calve_catalog_register(catalog, name, path, err));
    out->committed = true;
    return CALVE_OK;
}

const calve_command calve_register_command = {
    .name = "register",
    .operands = "TABLE METADATA",
    .summary = "Add an existing table to the catalog, by its metadata file",
    .examples = "calve register db.events /data/events/metadata/v12.metadata.json",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_register,
};
