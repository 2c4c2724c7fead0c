/* check.c: the check command. */
#include "column/scalar.h"
#include "ops/check/inspection.h"
#include "ops/commands.h"
#include "storage/path.h"

calve_status calve_inspection_note(calve_inspection *inspection, calve_flaw flaw, calve_error *err) {
    enum { MOST_LISTED = 1000 };
    if (++inspection->flaw_counts[flaw.kind] > MOST_LISTED && !flaw.trial) return CALVE_OK;
    const char **texts[] = {&flaw.name, &flaw.message, &flaw.path};
    for (size_t i = 0; i < CALVE_COUNT(texts); i++)
        if (*texts[i])
            CALVE_TRY(
                calve_allocated(*texts[i] = calve_arena_strdup(inspection->subject.arena, *texts[i]), err));
    return CALVE_VEC_PUSH(&inspection->flaws, flaw, err);
}

/* Whether a failure follows from damage that has been reported. */
static bool is_explained(const calve_inspection *in, calve_status status) {
    return calve_is_damage(status) &&
           in->flaw_counts[CALVE_FLAW_FILE] + in->flaw_counts[CALVE_FLAW_METADATA] > 0;
}

static calve_status measure_health(calve_inspection *in, calve_error *err) {
    calve_status st = calve_health_measure(&in->health, &in->subject.view, in->subject.snapshot, true, err);
    in->has_health = st == CALVE_OK;
    if (is_explained(in, st)) return CALVE_OK;
    return calve_is_damage(st)
               ? calve_inspection_note(in, (calve_flaw){CALVE_FLAW_METADATA, "unreadable", err->message}, err)
               : st;
}

/* A rule that cannot be tried has not passed. */
static calve_status try_rule(calve_inspection *in, calve_rule_trial *trial, calve_error *err) {
    bool can_try = in->has_health || trial->rule->kind != CALVE_RULE_HEALTH;
    calve_status st = can_try ? calve_rule_trial_run(trial, &in->subject, &in->health, err) : CALVE_CORRUPT;
    if (is_explained(in, st)) {
        trial->violations = -1;
        trial->message = "it could not be tried, because of the damage";
    } else {
        CALVE_TRY(st);
    }
    if (!trial->violations) return CALVE_OK;
    return calve_inspection_note(
        in, (calve_flaw){CALVE_FLAW_RULE, trial->rule->name, trial->message, .trial = trial}, err);
}

static calve_status inspect(calve_inspection *in, const calve_rules *rules, calve_error *err) {
    CALVE_TRY(calve_allocated(in->trials = CALVE_ARENA_NEW(in->subject.arena, calve_rule_trial, rules->count),
                              err));
    for (; in->trial_count < rules->count; in->trial_count++)
        CALVE_TRY(calve_rule_trial_bind(&in->trials[in->trial_count], &in->subject,
                                        &rules->items[in->trial_count], err));
    CALVE_TRY(calve_inspect_integrity(in, err));
    CALVE_TRY(measure_health(in, err));
    for (size_t i = 0; i < in->trial_count; i++) CALVE_TRY(try_rule(in, &in->trials[i], err));
    return CALVE_OK;
}

static calve_status read_text(calve_buf *out, const calve_session *session, const char *path,
                              calve_error *err) {
    calve_io *io;
    CALVE_TRY(calve_io_new(&io, session->env, &session->catalog->settings, err));
    calve_status st = calve_io_read_all(out, io, path, err);
    calve_io_free(io);
    return st;
}

typedef struct {
    const char *yaml;
    const calve_rules *rules;
    bool enforce;
} storing;

static calve_status set_properties(json_t *updates, const calve_metadata *base, void *context,
                                   calve_error *err) {
    (void)base;
    const storing *s = context;
    CALVE_TRY(calve_update_property(updates, CALVE_RULES_PROPERTY, s->yaml, err));
    return s->enforce ? calve_update_property(updates, CALVE_ENFORCE_PROPERTY, "true", err) : CALVE_OK;
}

static calve_status store_rules(calve_job *job, void *context, calve_error *err) {
    calve_arena *arena = &job->txn->arena;
    storing *s = calve_arena_copy(arena, context, sizeof *s);
    CALVE_TRY(calve_allocated(s, err));
    CALVE_TRY(calve_allocated(s->yaml = calve_arena_strdup(arena, s->yaml), err));
    calve_subject subject = {job->session, arena, job->txn->view};
    calve_rule_trial trial;
    for (size_t i = 0; i < s->rules->count; i++)
        CALVE_TRY(calve_rule_trial_bind(&trial, &subject, &s->rules->items[i], err));
    return calve_txn_alter(job->txn, set_properties, s, err);
}

static calve_status store(calve_report *out, calve_session *session, const calve_arguments *arguments,
                          calve_buf *yaml, const calve_rules *rules, calve_error *err) {
    storing s = {calve_buf_text(yaml), rules, calve_option_is_on(arguments, "enforce")};
    if (strlen(s.yaml) != yaml->size || !calve_utf8_valid(calve_buf_view(yaml)))
        return calve_error_set(err, CALVE_INVALID, "rules that are stored must be saved as UTF-8");
    calve_outcome outcome;
    CALVE_TRY(calve_session_change(&outcome, session, arguments->operands[0], store_rules, &s, err));
    out->committed = outcome.committed;
    return calve_buf_printf(&out->summary, err, "%s %s%s", session->dry_run ? "would store" : "stored",
                            CALVE_COUNT_TEXT((int64_t)rules->count, "rule"),
                            s.enforce ? ", enforced on every commit" : "");
}

static calve_status take_rules_file(calve_rules *rules, calve_report *out, calve_session *session,
                                    const calve_arguments *arguments, const char *path, bool stores,
                                    calve_error *err) {
    const char *folder = calve_arena_printf(&out->arena, "%.*s", (int)(calve_path_name(path) - path), path);
    calve_buf yaml = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(folder, err));
    CALVE_CHECK(read_text(&yaml, session, path, err));
    st = calve_rules_parse(rules, &out->arena, calve_buf_view(&yaml), stores ? NULL : folder, err);
    CALVE_CHECK(calve_error_wrap(err, st, "%s", path));
    if (stores) st = store(out, session, arguments, &yaml, rules, err);
done:
    calve_buf_free(&yaml);
    return st;
}

static calve_status run_check(calve_report *out, calve_session *session, const calve_arguments *arguments,
                              calve_error *err) {
    const char *path = calve_props_get(&arguments->options, "rules", NULL),
               *ref = calve_props_get(&arguments->options, "branch", NULL);
    bool stores = calve_option_is_on(arguments, "store") || calve_option_is_on(arguments, "enforce");
    if (stores && !path) return calve_error_set(err, CALVE_USAGE, "--store and --enforce need --rules FILE");
    calve_inspection in = {{session, &out->arena},
                           arguments->operands[0],
                           calve_option_is_on(arguments, "deep"),
                           calve_option_is_on(arguments, "current-only")};
    calve_rules rules = {0};
    if (path) CALVE_TRY(take_rules_file(&rules, out, session, arguments, path, stores, err));
    if (stores) return CALVE_OK;
    CALVE_TRY(calve_session_read(&in.subject.view, &out->arena, session, in.table, err));
    const calve_metadata *metadata = in.subject.view.metadata;
    in.subject.snapshot = calve_metadata_head(metadata, ref ? ref : "main");
    if (ref && !in.subject.snapshot && strcmp(ref, "main") != 0)
        return calve_error_set(err, CALVE_NOT_FOUND, "%s has no branch or tag %s", in.table, ref);
    if (!path) CALVE_TRY(calve_rules_stored(&rules, &out->arena, metadata, err));
    calve_status st = inspect(&in, &rules, err);
    if (st == CALVE_OK)
        st = calve_inspection_present(out, &in, calve_option_is_on(arguments, "prometheus"), err);
    CALVE_VEC_FREE(&in.flaws);
    return st;
}

const calve_command calve_check_command = {
    .name = "check",
    .operands = "TABLE",
    .summary = "Check a table's files, metadata, health and data-quality rules",
    .examples = "calve check db.orders\n"
                "calve check db.orders --rules orders.yaml --prometheus\n"
                "calve check db.orders --rules orders.yaml --enforce",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"rules", "FILE", "rules in YAML, in place of any that the table stores"},
            {"deep", NULL, "also read the rows, to check recorded bounds and partition values"},
            {"current-only", NULL, "skip the files that only other snapshots have"},
            {"branch", "NAME", "try the rules on this branch or tag"},
            {"prometheus", NULL, "print metrics in Prometheus's text format"},
            {"store", NULL, "instead of checking, keep the rules in the table's properties"},
            {"enforce", NULL, "store them, and refuse every later commit that breaks one"},
            {0},
        },
    .run = run_check,
};
