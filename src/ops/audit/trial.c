/* trial.c: reads a commit's summary, and turns charges into findings that outlast the commit's manifests. */
#include "ops/audit/trial.h"

#include "table/keys.h"

bool calve_commit_is(const calve_snapshot *commit, const char *operation) {
    return strcmp(commit->operation, operation) == 0;
}

static bool says(const calve_snapshot *commit, const char *key, const char *value) {
    return strcmp(calve_props_get(&commit->summary, key, ""), value) == 0;
}

int64_t calve_commit_count(const calve_snapshot *commit, const char *key) {
    int64_t count;
    bool is_sane = calve_parse_int(&count, calve_props_get(&commit->summary, key, "")) && count >= 0 &&
                   count < INT64_MAX / 4;
    return is_sane ? count : -1;
}

bool calve_commit_has_ledger(const calve_snapshot *commit) {
    return calve_commit_count(commit, "calve.rows-inserted") >= 0 &&
           calve_commit_count(commit, "calve.rows-updated") >= 0;
}

bool calve_commit_was_verified(const calve_snapshot *commit) {
    return calve_commit_has_ledger(commit) && says(commit, "calve.verified", "true");
}

bool calve_commit_is_reload(const calve_snapshot *commit) {
    return says(commit, "replace-partitions", "true") || says(commit, "calve.command", "overwrite");
}

/* Java writes "Apache Iceberg 1.8.1 (commit ...)". */
int calve_commit_java_version(const calve_snapshot *commit) {
    static const char LEAD[] = "Apache Iceberg ";
    const char *text = calve_props_get(&commit->summary, "iceberg-version", "");
    if (strncmp(text, LEAD, strlen(LEAD)) != 0) return 0;
    char *end;
    unsigned long major = strtoul(text + strlen(LEAD), &end, 10);
    unsigned long minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
    return major < 1000 && minor < 1000 ? (int)(1000 * major + minor) : 0;
}

calve_status calve_trial_begin(calve_trial *trial, calve_audit *audit, const calve_view *view,
                               const calve_snapshot *before, const calve_snapshot *after, calve_error *err) {
    *trial = (calve_trial){audit, .schema = calve_schema_at(view->metadata, after)};
    return calve_comparison_begin(&trial->comparison, view, before, after, err);
}

void calve_trial_free(calve_trial *trial) {
    calve_comparison_free(&trial->comparison);
    calve_arena_free(&trial->arena);
}

const calve_removal *calve_trial_removal(const calve_trial *trial, calve_bytes path) {
    const calve_comparison *c = &trial->comparison;
    calve_error unused;
    if (trial->assumed &&
        calve_buf_printf(trial->assumed->paths, &unused, "%.*s%c", CALVE_BYTES_ARG(path), 0) != CALVE_OK)
        trial->assumed->is_incomplete = true;
    const calve_removal *removal = trial->removals ? calve_map_get(trial->removals, path) : NULL;
    while (removal && !calve_metadata_is_ancestor(c->view.metadata, removal->commit->id, c->before))
        removal = removal->other;
    return removal;
}

static calve_status note_undone(calve_finding *finding, calve_trial *trial, const calve_row_set *hidden,
                                calve_error *err) {
    calve_comparison *c = &trial->comparison;
    calve_arena *arena = &trial->audit->arena;
    const calve_entries *deletes;
    calve_entries hiders = {0};
    calve_status st;
    CALVE_CHECK(calve_comparison_deletes(&deletes, c, false, err));
    CALVE_CHECK(calve_find_hiders(&hiders, hidden, &c->view, deletes, err));
    for (size_t i = 0; i < hiders.count; i++) {
        const calve_entry *delete = hiders.items[i];
        bool by_key = delete->content == CALVE_EQUALITY_DELETES;
        const char *kind = by_key                          ? "equality delete"
                           : calve_entry_is_vector(delete) ? "deletion vector"
                                                           : "position delete";
        calve_undone_delete undone = {calve_arena_strdup(arena, delete->path), kind, delete->snapshot_id};
        CALVE_CHECK(calve_allocated(undone.path, err));
        CALVE_CHECK(CALVE_VEC_PUSH(&finding->undone, undone, err));
        if (by_key && !finding->key)
            CALVE_CHECK(calve_view_key_schema(&finding->key, arena, &c->view, delete->equality_ids,
                                              delete->equality_id_count, err));
    }
done:
    CALVE_VEC_FREE(&hiders);
    return st;
}

static calve_status keep_rows(calve_row_set *kept, const calve_row_set *rows, calve_arena *arena,
                              calve_error *err) {
    if (!rows) return CALVE_OK;
    CALVE_TRY(calve_row_set_unite(kept, rows, err));
    return calve_row_set_detach(kept, arena, err);
}

calve_status calve_trial_charge(calve_trial *trial, const calve_charge *charge, calve_error *err) {
    const calve_row_set *counted = charge->wrong ? charge->wrong : charge->missing;
    if (counted && !counted->count) return CALVE_OK;
    calve_audit *audit = trial->audit;
    const calve_snapshot *commit = trial->comparison.after;
    const calve_schema_version *schema = trial->schema;
    calve_finding *f;
    CALVE_TRY(
        calve_audit_add(&f, audit, commit->id, charge->kind, charge->variant ? charge->variant : "", err));
    f->grade = charge->grade;
    f->is_doubtful = charge->is_doubtful;
    f->is_rollback = charge->is_rollback;
    f->is_exact = counted && !charge->is_inexact;
    f->snapshot = commit;
    f->start = charge->start ? charge->start : commit;
    f->row_count = charge->row_count || !counted ? charge->row_count : calve_row_set_count(counted);
    CALVE_TRY(calve_allocated(f->cause = calve_arena_strdup(&audit->arena, charge->cause), err));
    CALVE_TRY(keep_rows(&f->wrong, charge->wrong, &audit->arena, err));
    CALVE_TRY(keep_rows(&f->missing, charge->missing, &audit->arena, err));
    f->has_wrong_rows = f->wrong.count > 0;
    if (counted && schema->identifier_count)
        CALVE_TRY(calve_view_key_schema(&f->key, &audit->arena, &audit->view, schema->identifier_ids,
                                        schema->identifier_count, err));
    return charge->hidden ? note_undone(f, trial, charge->hidden, err) : CALVE_OK;
}
