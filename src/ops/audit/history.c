/* history.c: takes an audit through every commit that a branch or tag reaches, and every rollback. */
#include "ops/audit/trial.h"
#include "ops/inspect/ancestry.h"
#include "verify/metadata_rules.h"

typedef struct {
    calve_audit *audit;
    const calve_metadata *metadata;
    calve_walk walk;
    calve_arena arena;
    bool *seen;           /* for each of the metadata's snapshots */
    calve_map removals;   /* see calve_trial */
    calve_map breaches;   /* each rule and path that has been reported */
    calve_map by_rule;    /* the findings of `subject` */
    calve_map unreadable; /* the ids of the snapshots that have been reported so */
    calve_assumptions *assumed;
    const calve_snapshot *subject;
    bool is_commit; /* `subject` is blamed for its breaches, and did not merely inherit them */
} tour;

static void end_tour(tour *t) {
    calve_map_free(&t->removals);
    calve_map_free(&t->breaches);
    calve_map_free(&t->by_rule);
    calve_map_free(&t->unreadable);
    calve_arena_free(&t->arena);
}

static calve_status note_breach(void *context, const char *rule, const char *path, const char *message,
                                calve_error *err) {
    tour *t = context;
    const char *name = calve_arena_printf(&t->arena, "%s %s", rule, path);
    CALVE_TRY(calve_allocated(name, err));
    if (calve_map_get(&t->breaches, calve_bytes_of(name))) return CALVE_OK;
    CALVE_TRY(calve_map_put(&t->breaches, calve_bytes_of(name), t, err));
    if (calve_map_get(&t->by_rule, calve_bytes_of(rule))) return CALVE_OK;
    calve_finding *finding;
    CALVE_TRY(calve_audit_add(&finding, t->audit, t->is_commit ? t->subject->id : CALVE_NO_SNAPSHOT,
                              CALVE_BROKEN_METADATA, t->is_commit ? rule : name, err));
    finding->snapshot = t->subject;
    CALVE_TRY(calve_allocated(finding->cause = calve_arena_printf(&t->audit->arena, "%s.", message), err));
    return calve_map_put(&t->by_rule, calve_bytes_of(rule), finding, err);
}

static void turn_to(tour *t, const calve_snapshot *subject, bool is_commit) {
    calve_map_free(&t->by_rule);
    t->by_rule = (calve_map){0};
    t->subject = subject;
    t->is_commit = is_commit;
}

/* Evidence that is gone is a finding. Any other failure stands. */
static calve_status unless_lost(calve_status st, tour *t, const calve_snapshot *snapshot, const char *variant,
                                calve_error *err) {
    if (!calve_is_lost_evidence(st)) return st;
    if (calve_map_find(&t->unreadable, CALVE_KEY(snapshot->id))) return CALVE_OK;
    CALVE_TRY(calve_audit_add_unreadable(t->audit, snapshot, variant, err));
    return calve_map_put(&t->unreadable, CALVE_KEY(snapshot->id), NULL, err);
}

static calve_status touch_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const calve_comparison *c = context;
    calve_file *file;
    CALVE_TRY(calve_io_open(&file, c->view.io, c->diff.added.items[index]->path, err));
    calve_file_close(file);
    return CALVE_OK;
}

static calve_status note_removals(tour *t, const calve_comparison *c, calve_error *err) {
    for (size_t i = 0; i < c->removed_data.count; i++) {
        calve_map_entry *entry;
        CALVE_TRY(calve_map_add(&entry, &t->removals, calve_bytes_of(c->removed_data.items[i]->path), err));
        calve_removal removal = {c->after, c->added_data.count > 0, entry->value};
        CALVE_TRY(calve_allocated(entry->value = calve_arena_copy(&t->arena, &removal, sizeof removal), err));
    }
    return CALVE_OK;
}

static bool still_clear(const calve_trial *trial, const calve_clearance *clearance) {
    const char *paths = (const char *)clearance->assumed.data;
    for (size_t at = 0, size; at < clearance->assumed.size; at += size + 1) {
        size = strnlen(paths + at, clearance->assumed.size - at);
        if (calve_trial_removal(trial, (calve_bytes){clearance->assumed.data + at, size})) return false;
    }
    return clearance->is_clear;
}

/* With no parent, there is only the metadata to check and the files to find. */
static calve_status try_commit(tour *t, const calve_snapshot *parent, const calve_snapshot *commit,
                               calve_error *err) {
    const calve_audit_options *options = &t->audit->options;
    calve_trial trial;
    calve_comparison *c = &trial.comparison;
    calve_risk risk = {commit};
    calve_status st;
    turn_to(t, commit, true);
    CALVE_CHECK(calve_trial_begin(&trial, t->audit, &t->walk.view, parent, commit, err));
    trial.removals = &t->removals;
    trial.assumed = t->assumed;
    if (!options->only && (parent || commit->parent_id == CALVE_NO_SNAPSHOT))
        CALVE_CHECK(calve_check_commit_rules(&c->view, commit, &c->diff, note_breach, t, err));
    if (parent) CALVE_CHECK(calve_trial_risk(&risk.reason, &trial, err));
    if (risk.reason) CALVE_CHECK(CALVE_VEC_PUSH(&t->audit->risks, risk, err));
    CALVE_CHECK(note_removals(t, c, err));
    if (options->metadata_only || (options->only && !risk.reason)) goto done;
    if (options->cleared && still_clear(&trial, &options->cleared[commit - t->metadata->snapshots]))
        goto done;
    if (parent) CALVE_CHECK(calve_judge_commit(&trial, err));
    if (!options->only) st = calve_env_run(c->view.env, NULL, c->diff.added.count, touch_file, c, err);
done:
    calve_trial_free(&trial);
    return unless_lost(st, t, commit, "", err);
}

calve_status calve_audit_screen(bool *is_clear, calve_buf *assumed, const calve_view *view,
                                const calve_snapshot *commit, calve_error *err) {
    calve_audit audit = {"", *view};
    tour t = {&audit, view->metadata, {*view}, .assumed = &(calve_assumptions){assumed}};
    calve_status st = try_commit(&t, calve_metadata_snapshot(view->metadata, commit->parent_id), commit, err);
    *is_clear = !audit.findings.count && !t.assumed->is_incomplete;
    end_tour(&t);
    calve_audit_free(&audit);
    return st;
}

static calve_status mark_line(tour *t, const calve_snapshot *head, bool is_audited, calve_error *err) {
    const calve_snapshot *first = t->metadata->snapshots;
    if (!head || t->seen[head - first]) return CALVE_OK;
    calve_arena arena = {0};
    calve_line line;
    calve_status st;
    CALVE_CHECK(calve_line_of(&line, &arena, t->metadata, head, err));
    for (size_t i = 0; i < line.count; i++) {
        if (is_audited && !t->seen[line.items[i] - first])
            CALVE_CHECK(CALVE_VEC_PUSH(&t->audit->snapshots, line.items[i], err));
        t->seen[line.items[i] - first] = true;
    }
done:
    calve_arena_free(&arena);
    return st;
}

static calve_status try_commits(tour *t, calve_error *err) {
    calve_audit *audit = t->audit;
    const calve_metadata *metadata = t->metadata;
    CALVE_TRY(mark_line(t, audit->options.since, false, err));
    CALVE_TRY(mark_line(t, metadata->current, true, err));
    for (size_t i = 0; i < metadata->ref_count; i++)
        CALVE_TRY(mark_line(t, calve_metadata_snapshot(metadata, metadata->refs[i].snapshot_id), true, err));
    for (size_t i = 0; i < audit->snapshots.count; i++) {
        const calve_snapshot *commit = audit->snapshots.items[i];
        const calve_snapshot *parent = calve_metadata_snapshot(metadata, commit->parent_id);
        bool is_orphan = !parent && commit->parent_id != CALVE_NO_SNAPSHOT;
        audit->history_expired |= is_orphan;
        audit->commit_count += !is_orphan;
        if (audit->options.only ? !parent || !audit->options.only[commit - metadata->snapshots]
                                : is_orphan && audit->options.since)
            continue;
        CALVE_TRY(calve_walk_step(&t->walk, "audit", i, audit->snapshots.count, err));
        CALVE_TRY(try_commit(t, parent, commit, err));
    }
    return CALVE_OK;
}

/* Where history has a gap, or the table was replaced by a new one, nothing says that main went back. */
static calve_status went_back(bool *out, tour *t, const calve_snapshot *from, const calve_snapshot *to,
                              calve_error *err) {
    *out = false;
    if (!from || !to || calve_metadata_is_ancestor(t->metadata, from->id, to)) return CALVE_OK;
    calve_arena arena = {0};
    calve_line line;
    calve_status st = calve_line_of(&line, &arena, t->metadata, to, err);
    if (st == CALVE_OK)
        *out = line.items[0]->sequence != from->sequence ? line.items[0]->sequence < from->sequence
                                                         : line.items[0]->timestamp_ms <= from->timestamp_ms;
    calve_arena_free(&arena);
    return st;
}

static calve_status try_rollbacks(tour *t, calve_error *err) {
    const calve_metadata *metadata = t->metadata;
    const calve_snapshot *since = t->audit->options.since;
    for (size_t i = 1; i < metadata->snapshot_log_count; i++) {
        const calve_log_entry *step = &metadata->snapshot_log[i];
        const calve_snapshot *from = calve_metadata_snapshot(metadata, step[-1].snapshot_id);
        const calve_snapshot *to = calve_metadata_snapshot(metadata, step->snapshot_id);
        bool is_rollback;
        if (since && step->timestamp_ms < since->timestamp_ms) continue;
        CALVE_TRY(went_back(&is_rollback, t, from, to, err));
        if (!is_rollback) continue;
        CALVE_TRY(CALVE_VEC_PUSH(&t->audit->risks, ((calve_risk){to, "main was rolled back to it"}), err));
        if (t->audit->options.metadata_only) continue;
        CALVE_TRY(calve_walk_step(&t->walk, "audit rollbacks", i, metadata->snapshot_log_count, err));
        calve_trial trial;
        calve_status st = calve_trial_begin(&trial, t->audit, &t->walk.view, from, to, err);
        if (st == CALVE_OK) st = calve_judge_rollback(&trial, step->timestamp_ms, err);
        calve_trial_free(&trial);
        CALVE_TRY(unless_lost(st, t, to, "rollback", err));
    }
    return CALVE_OK;
}

/* Some rules relate files of different commits, so each branch is also checked whole. */
static calve_status try_heads(tour *t, calve_error *err) {
    for (const calve_ref *ref = t->metadata->refs; ref && ref < t->metadata->refs + t->metadata->ref_count;
         ref++) {
        const calve_snapshot *head = calve_metadata_snapshot(t->metadata, ref->snapshot_id);
        if (ref->is_tag || !head) continue;
        turn_to(t, head, false);
        CALVE_TRY(unless_lost(calve_check_snapshot_rules(&t->walk.view, head, note_breach, t, err), t, head,
                              "", err));
    }
    return CALVE_OK;
}

/* A record of a repair counts only while the repair holds, so a rollback opens the finding again. */
static bool is_mended(const calve_finding *finding) {
    for (size_t i = 0; i < finding->trails.count; i++) {
        const calve_trail *trail = &finding->trails.items[i];
        if (!trail->ref->is_tag && (trail->live.count || trail->missing.count || trail->problem))
            return false;
    }
    return true;
}

calve_status calve_audit_run(calve_audit *audit, const char *table, const calve_view *view,
                             const calve_audit_options *options, calve_error *err) {
    *audit = (calve_audit){table, *view, *options};
    tour t = {audit, view->metadata};
    calve_status st;
    CALVE_CHECK(calve_allocated(t.seen = CALVE_ARENA_NEW(&t.arena, bool, t.metadata->snapshot_count), err));
    CALVE_CHECK(calve_walk_begin(&t.walk, view, err));
    CALVE_CHECK(try_commits(&t, err));
    if (!options->only) CALVE_CHECK(try_rollbacks(&t, err));
    if (!options->only) CALVE_CHECK(try_heads(&t, err));
    for (size_t i = 0; i < audit->findings.count; i++)
        audit->findings.items[i]->state = calve_recorded_state(t.metadata, audit->findings.items[i]);
    CALVE_CHECK(calve_audit_follow(audit, &t.walk, err));
    for (size_t i = 0; i < audit->findings.count; i++) {
        calve_finding *finding = audit->findings.items[i];
        if (finding->state == CALVE_REPAIRED && !is_mended(finding)) finding->state = CALVE_OPEN;
    }
    if (options->since) CALVE_CHECK(CALVE_VEC_PUSH(&audit->snapshots, options->since, err));
    CALVE_VEC_SORT(&audit->snapshots, calve_older_snapshot_first);
done:
    calve_walk_free(&t.walk);
    end_tour(&t);
    return st == CALVE_OK && options->is_shown ? calve_audit_exhibit(audit, err) : st;
}
