/* command.c: `audit`, of one table or of a namespace. */
#include "ops/audit/wording.h"
#include "ops/commands.h"
#include "ops/division.h"

enum { USUAL_SAMPLE_ROWS = 20 };

typedef struct {
    calve_session *session;
    const calve_arguments *arguments;
    size_t sample_rows;
    bool is_namespace;
    calve_arena arena;
    CALVE_VEC(calve_audit) audits;
} request;

static const char *option(const request *r, const char *name) {
    return calve_props_get(&r->arguments->options, name, NULL);
}

static calve_status audit_view(request *r, const char *table, const calve_view *view, calve_error *err) {
    calve_audit_options options = {.metadata_only = calve_option_is_on(r->arguments, "metadata-only"),
                                   .is_shown = true,
                                   .has_bars = option(r, "html") != NULL,
                                   .sample_rows = r->sample_rows,
                                   .is_member = r->is_namespace};
    CALVE_TRY(calve_find_snapshot(&options.since, view->metadata, option(r, "since"), err));
    CALVE_TRY(CALVE_VEC_PUSH(&r->audits, (calve_audit){0}, err));
    calve_audit *audit = &r->audits.items[r->audits.count - 1];
    calve_division *division = r->session->division;
    calve_status st = division ? division->ops->audit_run(audit, division, table, view, &options, err)
                               : calve_audit_run(audit, table, view, &options, err);
    return calve_error_wrap(err, st, "auditing %s", table);
}

static calve_status is_namespace(bool *out, request *r, const char *name, calve_error *err) {
    calve_catalog *catalog = r->session->catalog;
    calve_names names = {0};
    *out = false;
    if (strchr(name, '/') || !catalog || !catalog->ops->list_namespaces) return CALVE_OK;
    calve_status st = calve_catalog_list_namespaces(&names, &r->arena, catalog, err);
    for (size_t i = 0; st == CALVE_OK && i < names.count; i++) *out |= strcmp(names.items[i], name) == 0;
    CALVE_VEC_FREE(&names);
    return st;
}

/* One table's trouble is a finding, and no reason to leave the others unjudged. */
static calve_status audit_member(request *r, const char *table, calve_error *err) {
    size_t before = r->audits.count;
    calve_view view;
    calve_status st = calve_session_read(&view, &r->arena, r->session, table, err);
    if (st == CALVE_OK) st = audit_view(r, table, &view, err);
    if (!calve_is_tables_fault(st)) return st;
    if (r->audits.count > before) calve_audit_free(&r->audits.items[--r->audits.count]);
    CALVE_TRY(CALVE_VEC_PUSH(&r->audits, (calve_audit){table}, err));
    return calve_audit_add_unreadable(&r->audits.items[before], NULL, table, err);
}

static calve_status audit_namespace(request *r, const char *space, calve_error *err) {
    if (option(r, "since"))
        return calve_error_set(err, CALVE_USAGE, "--since needs a table, and %s is a namespace", space);
    calve_names tables = {0};
    calve_status st;
    CALVE_CHECK(calve_catalog_list_tables(&tables, &r->arena, r->session->catalog, space, err));
    r->is_namespace = true;
    for (size_t i = 0; i < tables.count; i++) CALVE_CHECK(audit_member(r, tables.items[i], err));
done:
    CALVE_VEC_FREE(&tables);
    return st;
}

/* A table comes before a namespace of the same name. */
static calve_status audit_subject(request *r, const char *name, calve_error *err) {
    calve_view view;
    calve_status st = calve_session_read(&view, &r->arena, r->session, name, err);
    if (st == CALVE_OK) return audit_view(r, name, &view, err);
    bool is_space;
    calve_error ignored;
    if (st != CALVE_NOT_FOUND && st != CALVE_INVALID && st != CALVE_USAGE) return st;
    return is_namespace(&is_space, r, name, &ignored) == CALVE_OK && is_space ? audit_namespace(r, name, err)
                                                                              : st;
}

typedef struct {
    const calve_audit *audit;
    const bool *chosen;
} acceptance;

static calve_status record_acceptance(calve_job *job, void *context, calve_error *err) {
    const acceptance *a = context;
    return calve_record_findings(job->txn, a->audit, a->chosen, CALVE_ACCEPTED, err);
}

static calve_status accept(calve_report *out, request *r, const char *table, const char *ids,
                           calve_error *err) {
    if (r->audits.count != 1 || r->audits.items[0].table != table)
        return calve_error_set(err, CALVE_USAGE, "--accept needs a table, and %s is a namespace", table);
    calve_audit *audit = &r->audits.items[0];
    bool *chosen = CALVE_ARENA_NEW(&r->arena, bool, audit->findings.count);
    calve_outcome outcome;
    CALVE_TRY(calve_allocated(chosen, err));
    CALVE_TRY(calve_audit_choose(chosen, audit, ids, err));
    CALVE_TRY(calve_session_change(&outcome, r->session, table, record_acceptance,
                                   &(acceptance){audit, chosen}, err));
    out->committed = outcome.committed;
    for (size_t i = 0; !r->session->dry_run && i < audit->findings.count; i++)
        if (chosen[i]) audit->findings.items[i]->state = CALVE_ACCEPTED;
    return calve_buf_printf(&out->summary, err, "%s %s",
                            r->session->dry_run ? "Dry run: would accept" : "Accepted", ids);
}

static calve_status write_page(calve_report *out, const request *r, const calve_audits *audits,
                               const char *path, calve_error *err) {
    const calve_catalog *catalog = r->session->catalog;
    calve_buf page = {0};
    calve_io *io = NULL;
    calve_status st;
    CALVE_CHECK(calve_audit_page(&page, audits, err));
    CALVE_CHECK(calve_io_new(&io, r->session->env, catalog ? &catalog->settings : NULL, err));
    CALVE_CHECK(calve_io_publish(io, path, calve_buf_view(&page), true, err));
    st = calve_buf_printf(&out->summary, err, "%sWrote %s", out->summary.size ? ". " : "", path);
done:
    calve_io_free(io);
    calve_buf_free(&page);
    return st == CALVE_COMMIT_UNKNOWN ? CALVE_IO : st;
}

static calve_status run_audit(calve_report *out, calve_session *session, const calve_arguments *arguments,
                              calve_error *err) {
    request r = {session, arguments};
    const char *subject = arguments->operands[0];
    int64_t sample_rows;
    calve_status st;
    CALVE_TRY(calve_option_int(&sample_rows, arguments, "rows", USUAL_SAMPLE_ROWS, err));
    if (sample_rows < 0) return calve_error_set(err, CALVE_USAGE, "--rows cannot be negative");
    r.sample_rows = (size_t)sample_rows;
    CALVE_CHECK(audit_subject(&r, subject, err));
    if (session->division) CALVE_CHECK(session->division->ops->await(session->division, err));
    if (option(&r, "accept")) CALVE_CHECK(accept(out, &r, subject, option(&r, "accept"), err));
    const calve_audits audits = {subject, r.audits.items, r.audits.count};
    CALVE_CHECK(calve_audit_report(out, &audits, err));
    if (option(&r, "html")) st = write_page(out, &r, &audits, option(&r, "html"), err);
done:
    for (size_t i = 0; i < r.audits.count; i++) calve_audit_free(&r.audits.items[i]);
    CALVE_VEC_FREE(&r.audits);
    calve_arena_free(&r.arena);
    if (st == CALVE_OK || !out->committed) return st;
    return calve_error_wrap(err, CALVE_COMMIT_UNKNOWN, "the finding was accepted, but the report failed");
}

const calve_command calve_audit_command = {
    .name = "audit",
    .operands = "TABLE",
    .summary = "Find rows that came back, went missing or changed in a table's or a namespace's history",
    .examples = "calve audit db.events --html report.html\n"
                "calve audit db --format json\n"
                "calve audit db.events --since 5781947118336215154",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){{"since", "SNAPSHOT", "leave out this snapshot and those before it"},
                               {"html", "FILE", "also write the report as one web page"},
                               {"accept", "ID[,ID]", "record that these findings were intended"},
                               {"rows", "N", "how many of a finding's rows to show; 20 by default"},
                               {"metadata-only", NULL, "only list the commits at risk, reading no rows"},
                               {0}},
    .run = run_audit,
};
