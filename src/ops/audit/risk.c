/* risk.c: the first pass. A commit can bring deleted rows back only in a few ways, and manifests show each.
 */
#include "ops/audit/trial.h"
#include "verify/parts.h"

static calve_status any_reaches(bool *out, const calve_metadata *metadata, const calve_entries *deletes,
                                const calve_entries *files, calve_error *err) {
    calve_delete_scopes scopes;
    calve_entries reaching = {0};
    calve_status st = calve_delete_scopes_init(&scopes, metadata, deletes, err);
    for (size_t i = 0; st == CALVE_OK && !reaching.count && i < files->count; i++)
        st = calve_deletes_reaching(&reaching, &scopes, files->items[i], err);
    *out = reaching.count > 0;
    calve_delete_scopes_free(&scopes);
    CALVE_VEC_FREE(&reaching);
    return st;
}

static calve_status drops_needed_delete(bool *out, const calve_comparison *c, calve_error *err) {
    calve_entries files = {0};
    calve_status st = calve_view_files(&files, NULL, &c->view, c->after, err);
    if (st == CALVE_OK) st = any_reaches(out, c->view.metadata, &c->removed_deletes, &files, err);
    CALVE_VEC_FREE(&files);
    return st;
}

static const char *plain_risk(const calve_trial *trial) {
    const calve_comparison *c = &trial->comparison;
    if (c->relisted_after.count) return "it changed the sequence number or partition of a data file";
    for (size_t i = 0; i < c->added_data.count; i++)
        if (calve_trial_removal(trial, calve_bytes_of(c->added_data.items[i]->path)))
            return "it added a data file that had been removed";
    bool takes_away = c->removed_data.count || c->added_deletes.count;
    if (calve_commit_is(c->after, "append") ? takes_away
                                            : calve_commit_is(c->after, "delete") && c->added_data.count)
        return "its files do not fit its label";
    return NULL;
}

calve_status calve_trial_risk(const char **reason, calve_trial *trial, calve_error *err) {
    calve_comparison *c = &trial->comparison;
    bool found = false;
    *reason = plain_risk(trial);
    if (*reason || calve_commit_was_verified(c->after)) return CALVE_OK;
    if (c->removed_data.count && c->added_data.count) {
        const calve_entries *deletes;
        CALVE_TRY(calve_comparison_deletes(&deletes, c, false, err));
        CALVE_TRY(any_reaches(&found, c->view.metadata, deletes, &c->removed_data, err));
        if (found) *reason = "it rewrote data files that had deletes";
    }
    if (found || !c->removed_deletes.count) return CALVE_OK;
    CALVE_TRY(drops_needed_delete(&found, c, err));
    if (found) *reason = "it removed delete files that could still apply";
    return CALVE_OK;
}
