/* expire.c: audit, read, commit, read again, delete.
 *
 * Whatever can fail is tried before the commit. The files that stay are then found again from a fresh load,
 * so a tag or a rollback that won the race keeps its files. */
#include "ops/maintain/expire.h"

#include "ops/audit/audit.h"
#include "ops/commands.h"

typedef struct {
    calve_expiry *out;
    const calve_retention *policy;
    calve_arena arena;
    const calve_metadata *planned;
    bool *approved; /* beside its snapshots: old enough, and no evidence */
} expiry;

/* A later version may keep more than the plan did, but never loses a snapshot that was not audited. */
static calve_status write_updates(json_t *updates, const calve_metadata *base, void *context,
                                  calve_error *err) {
    expiry *e = context;
    calve_verdicts now;
    CALVE_TRY(calve_retention_apply(&now, &e->arena, base, e->policy, err));
    e->out->refs_removed = e->out->snapshots_expired = 0;
    for (size_t i = 0; i < base->ref_count; i++) {
        if (!now.ref_expires[i]) continue;
        CALVE_TRY(calve_update_remove_ref(updates, base->refs[i].name, err));
        e->out->refs_removed++;
    }
    for (size_t i = 0; i < base->snapshot_count; i++) {
        const calve_snapshot *known = calve_metadata_snapshot(e->planned, base->snapshots[i].id);
        now.snapshot_expires[i] &= known && e->approved[known - e->planned->snapshots];
        if (!now.snapshot_expires[i]) continue;
        CALVE_TRY(calve_update_remove_snapshots(updates, &base->snapshots[i].id, 1, err));
        e->out->snapshots_expired++;
    }
    return e->out->snapshots_expired ? calve_audit_forget(updates, base, now.snapshot_expires, err)
                                     : CALVE_OK;
}

static calve_status hold_evidence(expiry *e, const calve_view *view, calve_error *err) {
    size_t count = e->planned->snapshot_count;
    bool *needed = CALVE_ARENA_NEW(&e->arena, bool, count);
    CALVE_TRY(calve_allocated(needed, err));
    calve_status st = calve_audit_evidence(needed, view, e->approved, err);
    CALVE_TRY(calve_error_wrap(err, st, "cannot audit the snapshots that would expire (--force skips this)"));
    for (size_t i = 0; i < count; i++) {
        e->out->snapshots_held += e->approved[i] && needed[i];
        e->approved[i] &= !needed[i];
    }
    return CALVE_OK;
}

static void add_up(calve_heap *heap, const calve_reach *reach, const calve_reach *except) {
    for (size_t i = 0; i < reach->files.entries.count; i++) {
        const calve_map_entry *entry = &reach->files.entries.items[i];
        if (except && calve_map_find(&except->files, entry->key)) continue;
        heap->files++;
        (void)__builtin_add_overflow(heap->bytes, ((const calve_reached *)entry->value)->size, &heap->bytes);
    }
}

static calve_status plan(calve_reach *leaving, expiry *e, calve_custody *custody, bool force,
                         calve_error *err) {
    const calve_view *view = &custody->table->view;
    calve_verdicts verdicts;
    for (size_t i = 0; i < e->policy->id_count; i++)
        if (!calve_metadata_snapshot(e->planned, e->policy->ids[i]))
            return calve_error_set(err, CALVE_NOT_FOUND, "the table has no snapshot %" PRId64,
                                   e->policy->ids[i]);
    CALVE_TRY(calve_retention_apply(&verdicts, &e->arena, e->planned, e->policy, err));
    e->approved = verdicts.snapshot_expires;
    if (!force && memchr(e->approved, true, e->planned->snapshot_count))
        CALVE_TRY(hold_evidence(e, view, err));

    calve_status st = calve_reach_snapshots(&custody->needed, view, e->approved, false, err);
    CALVE_TRY(calve_error_wrap(err, st, "nothing expires, since a snapshot that would stay cannot be read"));
    CALVE_TRY(calve_reach_snapshots(leaving, view, e->approved, true, err));
    add_up(&e->out->before, &custody->needed, NULL);
    add_up(&e->out->before, leaving, &custody->needed);
    return CALVE_OK;
}

static calve_status delete_files(calve_custody *custody, const calve_reach *leaving, calve_error *err) {
    if (!custody->session->dry_run) CALVE_TRY(calve_custody_refresh(custody, true, err));
    CALVE_TRY(calve_custody_propose_all(custody, leaving, err));
    return calve_custody_execute(custody, err);
}

calve_status calve_expire(calve_expiry *out, calve_custody *custody, const calve_retention *policy,
                          bool force, calve_error *err) {
    const calve_metadata *metadata = custody->table->view.metadata;
    *out = (calve_expiry){.snapshots_before = (int64_t)metadata->snapshot_count};
    expiry e = {out, policy, .planned = metadata};
    calve_reach leaving = {.survivors = &custody->needed};
    calve_txn *txn = NULL;
    calve_status st;
    CALVE_CHECK(calve_txn_begin(&txn, custody->table, custody->session->verify, err));
    txn->is_patient = true;
    CALVE_CHECK(plan(&leaving, &e, custody, force, err));
    CALVE_CHECK(calve_txn_alter(txn, write_updates, &e, err));
    if (!out->snapshots_expired && !out->refs_removed) goto done;
    if (!custody->session->dry_run) CALVE_CHECK(calve_txn_commit(txn, err));
    out->committed = !custody->session->dry_run;
    st = delete_files(custody, &leaving, err);
    out->is_unfinished = custody->is_blind;
    if (st != CALVE_OK && out->committed) {
        calve_env_warn(custody->session->env,
                       "the snapshots have expired, but files of theirs are left for remove-orphans: %s",
                       err->message);
        out->is_unfinished = true;
        st = CALVE_OK;
    }
done:
    calve_txn_free(txn);
    calve_reach_free(&leaving);
    calve_arena_free(&e.arena);
    return st;
}

calve_status calve_expiry_describe(calve_buf *out, const calve_expiry *e, const calve_custody *custody,
                                   const char *separator, calve_error *err) {
    calve_heap gone = custody->deleted;
    if (e->snapshots_expired)
        CALVE_TRY(calve_buf_printf(
            out, err, "%s -> %s%s%s (%s) -> %s (%s)", CALVE_COUNT_TEXT(e->snapshots_before, "snapshot"),
            CALVE_COUNT_TEXT(e->snapshots_before - e->snapshots_expired, "snapshot"), separator,
            CALVE_COUNT_TEXT(e->before.files, "file"), CALVE_SIZE_TEXT(e->before.bytes),
            CALVE_COUNT_TEXT(e->before.files - gone.files, "file"),
            CALVE_SIZE_TEXT(e->before.bytes - gone.bytes)));
    else
        CALVE_TRY(calve_buf_printf(out, err, "No snapshot %s",
                                   e->snapshots_held ? "expires" : "is old enough, and free, to expire"));
    if (e->refs_removed)
        CALVE_TRY(calve_buf_printf(out, err, "%sPast their age: %s", separator,
                                   CALVE_COUNT_TEXT(e->refs_removed, "ref")));
    if (!e->snapshots_held) return CALVE_OK;
    return calve_buf_printf(
        out, err,
        "%sKept %s as the evidence of an open audit finding: see `calve audit`, or expire "
        "with --force",
        separator, CALVE_COUNT_TEXT(e->snapshots_held, "snapshot"));
}

static calve_status read_ids(calve_retention *policy, calve_arena *arena, const char *text,
                             calve_error *err) {
    char *rest = calve_arena_strdup(arena, text);
    int64_t *ids = CALVE_ARENA_NEW(arena, int64_t, strlen(text) + 1);
    CALVE_TRY(calve_allocated(rest ? ids : NULL, err));
    policy->ids = ids;
    for (const char *id; (id = strsep(&rest, ","));)
        if (!calve_parse_int(&ids[policy->id_count++], id + strspn(id, " ")))
            return calve_error_set(err, CALVE_USAGE, "--snapshots takes ids joined with commas, not '%s'",
                                   text);
    return CALVE_OK;
}

calve_status calve_retention_options(calve_retention *out, calve_arena *arena, const calve_env *env,
                                     const calve_arguments *arguments, calve_error *err) {
    const char *ids = calve_props_get(&arguments->options, "snapshots", NULL);
    int64_t age;
    *out = (calve_retention){calve_env_now_ms(env)};
    CALVE_TRY(calve_option_cutoff(&out->cutoff_ms, env, arguments, err));
    CALVE_TRY(calve_option_duration(&age, arguments, "older-than", -1, err));
    /* Quick commits, or another writer's clock, can put a snapshot ahead of ours. */
    if (age == 0) out->cutoff_ms = INT64_MAX;
    CALVE_TRY(calve_option_int(&out->retain_last, arguments, "retain-last", 0, err));
    if (out->retain_last < 1 && calve_props_get(&arguments->options, "retain-last", NULL))
        return calve_error_set(err, CALVE_USAGE, "--retain-last must be at least 1");
    return ids ? read_ids(out, arena, ids, err) : CALVE_OK;
}

static calve_status report(calve_report *out, const calve_expiry *e, const calve_custody *custody,
                           calve_error *err) {
    static const char columns[] =
        "committed boolean, dry_run boolean, snapshots_before long, snapshots_after long, "
        "snapshots_expired long, snapshots_held_for_audit long, refs_removed long, files_before long, "
        "files_after long, bytes_before long, bytes_after long, files_deleted long, bytes_deleted long, "
        "kept list<struct<path string, reason string>>";
    calve_heap gone = custody->deleted;
    bool dry_run = custody->session->dry_run;
    /* clang-format off */
    const int64_t numbers[] = {
        e->committed, dry_run, e->snapshots_before, e->snapshots_before - e->snapshots_expired,
        e->snapshots_expired, e->snapshots_held, e->refs_removed, e->before.files, e->before.files - gone.files,
        e->before.bytes, e->before.bytes - gone.bytes, gone.files, gone.bytes};
    /* clang-format on */
    calve_value values[CALVE_COUNT(numbers) + 1];
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) values[i] = calve_value_integer(numbers[i]);
    out->has_findings = e->snapshots_held || e->is_unfinished;
    CALVE_TRY(calve_expiry_describe(&out->text, e, custody, "\n", err));
    CALVE_TRY(calve_buf_append_text(&out->text, "\n", err));
    CALVE_TRY(calve_custody_report(&values[CALVE_COUNT(numbers)], out, custody, "Kept", err));
    CALVE_TRY(calve_report_record(out, columns, values, err));
    if (dry_run) return calve_buf_append_text(&out->summary, "Dry run: nothing was changed", err);
    if (!e->committed) return CALVE_OK;
    return calve_buf_printf(&out->summary, err, "Expired %s, and deleted %s",
                            CALVE_COUNT_TEXT(e->snapshots_expired, "snapshot"),
                            CALVE_COUNT_TEXT(gone.files, "file"));
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    calve_retention policy;
    calve_custody custody = {0};
    calve_expiry result;
    calve_status st;
    CALVE_CHECK(calve_retention_options(&policy, &out->arena, session->env, arguments, err));
    CALVE_CHECK(calve_custody_open(&custody, session, arguments->operands[0], "expire", NULL, err));
    CALVE_CHECK(calve_expire(&result, &custody, &policy, calve_option_is_on(arguments, "force"), err));
    out->committed = result.committed;
    st = report(out, &result, &custody, err);
done:
    calve_custody_close(&custody);
    return st;
}

const calve_command calve_expire_command = {
    .name = "expire",
    .operands = "TABLE",
    .summary = "Remove old snapshots, and delete the files that only they need",
    .examples = "calve expire db.events --dry-run\n"
                "calve expire db.events --older-than 7d --retain-last 10",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"older-than", "AGE", "default: history.expire.max-snapshot-age-ms, or 5d"},
            {"before", "TIME", "the same as a moment; UTC if it has no offset"},
            {"retain-last", "N", "keep this many of each branch, whatever their age; default 1"},
            {"snapshots", "ID,ID", "these expire too, whatever their age"},
            {"force", NULL, "skip the audit, and destroy the evidence of any finding"},
            {0}},
    .run = run,
};
