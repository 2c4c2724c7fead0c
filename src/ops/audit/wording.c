/* wording.c: see wording.h. */
#include "ops/audit/wording.h"

#include <stdio.h>
#include <time.h>

#include "ops/audit/trial.h"

calve_verdict calve_audit_verdict(const calve_audit *audit) {
    static const calve_verdict by_grade[] = {CALVE_VERDICT_DAMAGED, CALVE_VERDICT_SUSPECT,
                                             CALVE_VERDICT_UNKNOWN};
    calve_verdict verdict =
        audit->options.metadata_only && audit->risks.count ? CALVE_VERDICT_AT_RISK : CALVE_VERDICT_CLEAN;
    for (size_t i = 0; i < audit->findings.count; i++)
        if (audit->findings.items[i]->state == CALVE_OPEN)
            verdict = CALVE_MAX(verdict, by_grade[audit->findings.items[i]->grade]);
    return verdict;
}

const char *calve_verdict_name(calve_verdict verdict) {
    return (const char *[]){"clean", "at-risk", "unknown", "suspect", "damaged"}[verdict];
}

const char *calve_grade_name(calve_grade grade) {
    return (const char *[]){"proven", "suspect", "unknown"}[grade];
}

static int64_t count_open(const calve_audit *audit) {
    int64_t count = 0;
    for (size_t i = 0; i < audit->findings.count; i++) count += audit->findings.items[i]->state == CALVE_OPEN;
    return count;
}

calve_time_text calve_time_of(int64_t timestamp_ms) {
    calve_time_text out = {"an unknown time"};
    time_t seconds = (time_t)(timestamp_ms / 1000);
    struct tm parts;
    if (gmtime_r(&seconds, &parts)) strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S UTC", &parts);
    return out;
}

const char *calve_say_verdict(calve_arena *arena, const calve_audit *audit) {
    switch (calve_audit_verdict(audit)) {
    case CALVE_VERDICT_CLEAN:
        return audit->options.metadata_only ? "no commit is at risk, by its metadata"
               : audit->findings.count      ? "clean, with no open finding"
                                            : "clean";
    case CALVE_VERDICT_AT_RISK:
        return calve_arena_printf(arena, "%s at risk, and no rows read",
                                  CALVE_COUNT_TEXT((int64_t)audit->risks.count, "commit"));
    default:
        return calve_arena_printf(arena, "%s, with %s", calve_verdict_name(calve_audit_verdict(audit)),
                                  CALVE_COUNT_TEXT(count_open(audit), "finding"));
    }
}

const char *calve_say_window(calve_arena *arena, const calve_audit *audit) {
    if (!audit->view.metadata) return "Nothing was covered.";
    if (!audit->snapshots.count) return "The table has no snapshots.";
    const calve_snapshot *first = audit->snapshots.items[0],
                         *last = audit->snapshots.items[audit->snapshots.count - 1];
    return calve_arena_printf(
        arena, "Covered %s, from snapshot %" PRId64 " (%s) to %" PRId64 " (%s).%s",
        CALVE_COUNT_TEXT((int64_t)audit->commit_count, "commit"), first->id,
        calve_time_of(first->timestamp_ms).text, last->id, calve_time_of(last->timestamp_ms).text,
        audit->history_expired ? " Earlier history has expired, and cannot be judged." : "");
}

const char *calve_say_finding(calve_arena *arena, const calve_finding *finding) {
    static const char *const fates[] = {"resurrected",
                                        "lost",
                                        "duplicated",
                                        "altered",
                                        "appeared",
                                        "given new ids",
                                        "updated after deletion",
                                        "missed by a delete"};
    if (finding->kind == CALVE_BROKEN_METADATA) return "corrupt metadata";
    if (finding->kind == CALVE_UNREADABLE)
        return finding->snapshot ? "an unreadable commit" : "an unreadable table";
    return calve_arena_printf(arena, "%s %s%s", CALVE_COUNT_TEXT((int64_t)finding->row_count, "row"),
                              fates[finding->kind], finding->is_rollback ? " by a rollback" : "");
}

const char *calve_say_writer(calve_arena *arena, const calve_snapshot *snapshot) {
    const char *engine = calve_props_get(&snapshot->summary, "engine-name", "");
    const char *version = calve_props_get(&snapshot->summary, "engine-version", "");
    const char *library = calve_props_get(&snapshot->summary, "iceberg-version", ""),
               *commit = strstr(library, " (commit");
    if (!*engine && !*library) return "an unnamed writer";
    return calve_arena_printf(arena, "%s%s%s%s%.*s", engine, *engine && *version ? " " : "",
                              *engine ? version : "", *engine && *library ? ", " : "",
                              (int)(commit ? (size_t)(commit - library) : strlen(library)), library);
}

/* The branch where a repair has the most to do, main before others; or NULL. */
static const calve_trail *trail_to_repair(const calve_finding *finding) {
    const calve_trail *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < finding->trails.count; i++) {
        const calve_trail *trail = &finding->trails.items[i];
        int need = trail->count.live || trail->count.missing ? 2 : !trail->count.changed;
        int rank = trail->ref->is_tag || trail->problem || !need
                       ? 0
                       : 2 * need + (strcmp(trail->ref->name, "main") == 0);
        if (rank > best_rank) best = trail;
        best_rank = CALVE_MAX(rank, best_rank);
    }
    return best;
}

const char *calve_say_remedy(calve_arena *arena, const calve_audit *audit, const calve_finding *finding) {
    if (!finding->snapshot) return "Make the table readable again, or drop it.";
    const calve_trail *trail = trail_to_repair(finding);
    const char *table = calve_shell_word(arena, audit->table),
               *branch = calve_shell_word(arena, trail ? trail->ref->name : "main");
    if (!table || !branch) return NULL;
    if (!trail || finding->is_rollback)
        return calve_arena_printf(arena, "calve audit %s --accept %s", table, finding->id);
    bool is_main = strcmp(branch, "main") == 0, needs_id = !calve_finding_is_routine(finding, true);
    return calve_arena_printf(arena, "calve repair %s%s%s%s%s", table,
                              needs_id                         ? " --finding "
                              : finding->grade == CALVE_PROVEN ? ""
                                                               : " --suspect",
                              needs_id ? finding->id : "", is_main ? "" : " --branch ",
                              is_main ? "" : branch);
}

static calve_status say_trail(calve_buf *out, const calve_finding *finding, const calve_trail *trail,
                              calve_error *err) {
    CALVE_TRY(calve_buf_printf(out, err, "%s%s: ", out->size ? "\n" : "", trail->ref->name));
    if (trail->problem) return calve_buf_printf(out, err, "cannot be followed: %s", trail->problem);
    int64_t left = finding->has_wrong_rows ? trail->count.live : trail->count.missing;
    CALVE_TRY(calve_buf_printf(out, err, "%s still %s", CALVE_COUNT_TEXT(left, "row"),
                               finding->has_wrong_rows ? "live" : "missing"));
    int64_t changed = trail->count.changed;
    return changed ? calve_buf_printf(out, err, ", and %s changed since, for you to judge",
                                      CALVE_COUNT_TEXT(changed, "row"))
                   : CALVE_OK;
}

static calve_status say_undone(calve_buf *out, const calve_finding *finding, calve_error *err) {
    enum { SHOWN = 3 };
    for (size_t i = 0; i < CALVE_MIN(finding->undone.count, (size_t)SHOWN); i++) {
        const calve_undone_delete *delete = &finding->undone.items[i];
        CALVE_TRY(calve_buf_printf(out, err, "%s%s %s, of snapshot %" PRId64, i ? "\n" : "", delete->kind,
                                   delete->path, delete->snapshot_id));
    }
    return finding->undone.count > SHOWN
               ? calve_buf_printf(out, err, "\nand %zu more", finding->undone.count - SHOWN)
               : CALVE_OK;
}

static calve_status add_fact(calve_props *facts, calve_arena *arena, const char *label, calve_buf *text,
                             calve_error *err) {
    calve_status st = text->size ? calve_props_set(facts, arena, label, calve_buf_text(text), err) : CALVE_OK;
    calve_buf_clear(text);
    return st;
}

calve_status calve_say_facts(calve_props *out, calve_arena *arena, const calve_audit *audit,
                             const calve_finding *finding, calve_error *err) {
    const calve_snapshot *snapshot = finding->snapshot;
    if (!snapshot) return calve_props_set(out, arena, "cause", finding->cause, err);
    const char *writer = calve_say_writer(arena, snapshot), *remedy = calve_say_remedy(arena, audit, finding);
    calve_buf text = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(writer ? remedy : NULL, err));
    CALVE_CHECK(calve_buf_printf(&text, err, "%" PRId64 " (%s), at %s", snapshot->id, snapshot->operation,
                                 calve_time_of(snapshot->timestamp_ms).text));
    CALVE_CHECK(add_fact(out, arena, "snapshot", &text, err));
    if (!finding->is_rollback) CALVE_CHECK(calve_props_set(out, arena, "writer", writer, err));
    CALVE_CHECK(calve_props_set(out, arena, "cause", finding->cause, err));
    CALVE_CHECK(say_undone(&text, finding, err));
    CALVE_CHECK(add_fact(out, arena, "undid", &text, err));
    for (size_t i = 0; i < finding->trails.count; i++)
        CALVE_CHECK(say_trail(&text, finding, &finding->trails.items[i], err));
    CALVE_CHECK(add_fact(out, arena, "now", &text, err));
    if (finding->state == CALVE_OPEN) st = calve_props_set(out, arena, "remedy", remedy, err);
done:
    calve_buf_free(&text);
    return st;
}

void calve_defuse_text(calve_buf *text) {
    for (size_t i = 0; i < text->size; i++) {
        uint8_t *at = &text->data[i];
        if (i + 1 < text->size && at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) at[0] = at[1] = '?';
        if ((*at < ' ' && *at != '\n') || *at == 0x7F) *at = '?';
    }
}
