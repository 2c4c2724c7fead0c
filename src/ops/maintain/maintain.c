/* maintain.c: gives each table what it needs, in an order in which each step makes the next one's work less.
 *
 * Deletes are converted first, after which manifests tell exactly how dead each file is. Files are deleted
 * last, and only for a table whose earlier steps went well. One table's failure does not stop the others. */
#include "ops/commands.h"
#include "ops/health.h"
#include "ops/maintain/compact.h"
#include "ops/maintain/convert.h"
#include "ops/maintain/expire.h"
#include "ops/maintain/ground.h"
#include "ops/maintain/orphans.h"
#include "ops/maintain/regroup.h"

enum { WORTHWHILE_MANIFEST_GAIN = 10 };

typedef struct {
    calve_session *session;
    calve_report *report;
    const calve_arguments *arguments;
    calve_neighbours neighbours;
    calve_column rows;
    int64_t steps_taken, failures;
    calve_status failure;

    const char *table;
    calve_health health;
    bool is_in_doubt; /* a step's commit may have landed */
} visit;

/* What one step came to. */
typedef struct {
    bool is_needed, is_refused;
    calve_heap before, after;
    calve_buf detail;
} finding;

static bool suffers(const visit *v, calve_symptom symptom) {
    return calve_health_level(&v->health, symptom) > calve_symptoms[symptom].tolerated;
}

static calve_status note_upkeep(finding *f, visit *v, const calve_upkeep *u, calve_heap before,
                                calve_heap after, calve_error *err) {
    *f = (finding){u->commits > 0, .before = before, .after = after};
    v->report->committed |= f->is_needed && !v->session->dry_run;
    return f->is_needed ? calve_upkeep_describe(&f->detail, u, "; ", err) : CALVE_OK;
}

/* Before any commit, which would put a version where the metadata says, and so make a false location true. */
static calve_status check_ground(const visit *v, const calve_metadata *metadata, calve_error *err) {
    bool deletes_files;
    CALVE_TRY(calve_props_bool(&deletes_files, &metadata->properties, "gc.enabled", true, err));
    return deletes_files ? calve_ground_check(v->session->catalog, v->table, metadata, err) : CALVE_OK;
}

static calve_status examine(finding *f, visit *v, calve_error *err) {
    calve_arena arena = {0};
    calve_view view;
    const calve_health *h = &v->health;
    calve_status st;
    CALVE_CHECK(calve_session_read(&view, &arena, v->session, v->table, err));
    CALVE_CHECK(check_ground(v, view.metadata, err));
    CALVE_CHECK(calve_health_measure(&v->health, &view, view.metadata->current, false, err));
    f->before = f->after = (calve_heap){h->data_files, h->data_bytes};
    st = calve_buf_printf(&f->detail, err, "%s (%" PRId64 " small), %s (%" PRId64 " by key), %s, %s",
                          CALVE_COUNT_TEXT(h->data_files, "data file"), h->small_files,
                          CALVE_COUNT_TEXT(h->delete_files, "delete file"), h->equality_delete_files,
                          CALVE_COUNT_TEXT(h->manifests, "manifest"),
                          CALVE_COUNT_TEXT((int64_t)view.metadata->snapshot_count, "snapshot"));
done:
    calve_arena_free(&arena);
    return st;
}

static calve_status convert(finding *f, visit *v, calve_error *err) {
    calve_upkeep u = {0};
    if (!v->health.equality_delete_files && !suffers(v, CALVE_DELETES_PER_FILE)) return CALVE_OK;
    CALVE_TRY(calve_convert_deletes(&u, &(calve_target){v->session, v->table, "main"}, &(calve_conversion){0},
                                    err));
    return note_upkeep(f, v, &u, u.before.deletes, u.after.deletes, err);
}

static calve_status compact(finding *f, visit *v, calve_error *err) {
    calve_upkeep u = {0};
    calve_compaction options = calve_frugal_compaction;
    if (!v->health.small_files && !v->health.delete_files) return CALVE_OK;
    if (suffers(v, CALVE_SMALL_FILES)) options.min_input_files = calve_thorough_compaction.min_input_files;
    if (suffers(v, CALVE_DEAD_ROW_SHARE))
        options.dead_permille = CALVE_MIN(options.dead_permille,
                                          (int64_t)(calve_symptoms[CALVE_DEAD_ROW_SHARE].tolerated * 1000));
    CALVE_TRY(calve_compact(&u, &(calve_target){v->session, v->table, "main"}, &options, err));
    return note_upkeep(f, v, &u, u.before.data, u.after.data, err);
}

static calve_status regroup(finding *f, visit *v, calve_error *err) {
    calve_upkeep u = {0};
    CALVE_TRY(calve_rewrite_manifests(&u, &(calve_target){v->session, v->table, "main"},
                                      WORTHWHILE_MANIFEST_GAIN, err));
    return note_upkeep(f, v, &u, u.before.manifests, u.after.manifests, err);
}

static calve_status note_deletions(finding *f, const calve_custody *custody, calve_heap before,
                                   calve_error *err) {
    f->before = before;
    f->after = (calve_heap){before.files - custody->deleted.files, before.bytes - custody->deleted.bytes};
    if (!custody->spared.count) return CALVE_OK;
    return calve_buf_printf(&f->detail, err, "; kept %s, such as %s: %s",
                            CALVE_COUNT_TEXT((int64_t)custody->spared.count, "file"),
                            custody->spared.items[0].path, custody->spared.items[0].reason);
}

static calve_status expire(finding *f, visit *v, calve_error *err) {
    calve_custody custody;
    calve_expiry expiry;
    calve_retention policy; /* an age counts from now, however long the earlier steps took */
    CALVE_TRY(calve_retention_options(&policy, &v->report->arena, v->session->env, v->arguments, err));
    calve_status st = calve_custody_open(&custody, v->session, v->table, "maintain", &v->neighbours, err);
    f->is_refused = st == CALVE_DENIED;
    CALVE_CHECK(st);
    CALVE_CHECK(calve_expire(&expiry, &custody, &policy, false, err));
    f->is_needed = expiry.snapshots_expired || expiry.refs_removed;
    v->report->committed |= expiry.committed;
    v->report->has_findings |= expiry.snapshots_held || expiry.is_unfinished;
    CALVE_CHECK(calve_expiry_describe(&f->detail, &expiry, &custody, "; ", err));
    st = note_deletions(f, &custody, expiry.before, err);
done:
    calve_custody_close(&custody);
    return st;
}

static calve_status sweep(finding *f, visit *v, calve_error *err) {
    calve_custody custody;
    calve_sweep found;
    calve_status st = calve_custody_open(&custody, v->session, v->table, "maintain", &v->neighbours, err);
    f->is_refused = st == CALVE_DENIED;
    CALVE_CHECK(st);
    st = calve_remove_orphans(&found, &custody, NULL, calve_env_now_ms(v->session->env) - CALVE_ORPHAN_AGE_MS,
                              err);
    f->is_refused = found.is_refused;
    CALVE_CHECK(st);
    f->is_needed = custody.deleted.files > 0;
    v->report->has_findings |= custody.is_blind;
    CALVE_CHECK(calve_sweep_describe(&f->detail, &found, &custody, "; ", err));
    st = note_deletions(f, &custody, found.before, err);
done:
    calve_custody_close(&custody);
    return st;
}

static const struct {
    const char *name;
    calve_status (*run)(finding *f, visit *v, calve_error *err);
} STEPS[] = {{"examine", examine},           {"convert-deletes", convert}, {"compact", compact},
             {"rewrite-manifests", regroup}, {"expire", expire},           {"remove-orphans", sweep}};

static calve_status add_row(visit *v, const char *step, const char *result, const char *detail,
                            const finding *f, calve_error *err) {
    calve_value row[8] = {calve_value_text(v->table), calve_value_text(step), calve_value_text(result),
                          calve_value_text(detail)};
    const int64_t numbers[] = {f->before.files, f->after.files, f->before.bytes, f->after.bytes};
    for (size_t i = 0; f->before.files && i < CALVE_COUNT(numbers); i++)
        row[4 + i] = calve_value_integer(numbers[i]);
    CALVE_TRY(calve_column_append_row(&v->rows, row, err));
    if (step == STEPS[0].name) return calve_buf_printf(&v->report->text, err, "%s: %s\n", v->table, detail);
    return calve_buf_printf(&v->report->text, err, "  %-18s %s%s%s\n", step, result, *detail ? ": " : "",
                            detail);
}

static calve_status maintain_table(visit *v, calve_error *err) {
    for (size_t i = 0; i < CALVE_COUNT(STEPS); i++) {
        finding f = {0};
        calve_status st = STEPS[i].run(&f, v, err);
        bool failed = st != CALVE_OK && !f.is_refused;
        const char *result = failed                ? "failed"
                             : f.is_refused        ? "skipped"
                             : i == 0              ? "done"
                             : !f.is_needed        ? "not needed"
                             : v->session->dry_run ? "needed"
                                                   : "done";
        v->steps_taken += f.is_needed;
        v->is_in_doubt |= st == CALVE_COMMIT_UNKNOWN;
        calve_status shown =
            st == CALVE_CANCELLED
                ? st
                : add_row(v, STEPS[i].name, result, st == CALVE_OK ? calve_buf_text(&f.detail) : err->message,
                          &f, err);
        calve_buf_free(&f.detail);
        CALVE_TRY(shown);
        if (!failed) continue;
        v->failures++;
        v->failure = st;
        break;
    }
    return CALVE_OK;
}

/* A name is a table's if there is such a table, and else a namespace's. */
static calve_status find_tables(calve_names *out, bool *is_table, visit *v, const char *name,
                                calve_error *err) {
    calve_arena *arena = &v->report->arena;
    calve_catalog *catalog = v->session->catalog;
    calve_names spaces = {0};
    calve_status st = CALVE_OK;
    *is_table = true;
    if (strchr(name, '/')) return CALVE_VEC_PUSH(out, name, err);
    if (strchr(name, '.')) {
        calve_metadata *metadata = NULL;
        st = calve_catalog_load(&metadata, NULL, catalog, name, err);
        calve_metadata_free(metadata);
        if (st != CALVE_NOT_FOUND) return st == CALVE_OK ? CALVE_VEC_PUSH(out, name, err) : st;
    }
    CALVE_CHECK(calve_catalog_list_namespaces(&spaces, arena, catalog, err));
    for (size_t i = 0; i < spaces.count; i++) *is_table &= strcmp(spaces.items[i], name) != 0;
    st = *is_table ? calve_error_set(err, CALVE_NOT_FOUND, "there is no table or namespace %s", name)
                   : calve_catalog_list_tables(out, arena, catalog, name, err);
done:
    CALVE_VEC_FREE(&spaces);
    return st;
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    visit v = {session, out, arguments};
    calve_retention checked;
    calve_names tables = {0};
    bool is_table;
    calve_status st;
    CALVE_CHECK(calve_refuse_in_transaction(session, "maintain", err));
    CALVE_CHECK(calve_retention_options(&checked, &out->arena, session->env, arguments, err));
    CALVE_CHECK(find_tables(&tables, &is_table, &v, arguments->operands[0], err));
    v.neighbours.serves_many = !is_table;
    CALVE_CHECK(
        calve_report_columns(&v.rows, &out->arena,
                             "table string, step string, result string, detail string, files_before long, "
                             "files_after long, bytes_before long, bytes_after long",
                             err));
    for (size_t i = 0; i < tables.count; i++) {
        v.table = tables.items[i];
        CALVE_CHECK(maintain_table(&v, err));
    }
    /* A plain failure would hide the report, and promise that nothing was committed. */
    if (is_table && !out->committed) CALVE_CHECK(v.failure);
    out->has_findings |= v.failures > 0;
    CALVE_CHECK(calve_buf_printf(
        &out->summary, err, "%s %s for %s", session->dry_run ? "Dry run: would take" : "Took",
        CALVE_COUNT_TEXT(v.steps_taken, "step"), CALVE_COUNT_TEXT((int64_t)tables.count, "table")));
    if (v.failures)
        CALVE_CHECK(calve_buf_printf(&out->summary, err, ", of which %" PRId64 " failed", v.failures));
    st = calve_rows_of_batch(&out->rows, &v.rows, err);
done:
    calve_column_free(&v.rows);
    calve_neighbours_free(&v.neighbours);
    CALVE_VEC_FREE(&tables);
    if (st != CALVE_OK && out->committed) calve_error_append(err, "; the steps before that stay committed");
    if (st != CALVE_OK && st != CALVE_COMMIT_UNKNOWN && v.is_in_doubt)
        calve_error_append(err, "; an earlier step may have been committed");
    return calve_status_after(st, out->committed || v.is_in_doubt);
}

const calve_command calve_maintain_command = {
    .name = "maintain",
    .operands = "TABLE|NAMESPACE",
    .summary = "Convert deletes, compact, expire and remove orphans, as each table needs",
    .examples = "calve maintain db.events --dry-run\n"
                "calve --quiet maintain db --older-than 7d",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){{"older-than", "AGE", "of the snapshots to expire; default as for expire"},
                               {"retain-last", "N", "keep this many snapshots of each branch; default 1"},
                               {0}},
    .run = run,
};
