/* audit.c: an audit as errands. Of the rows at fault only counts and samples come back. */
#include "ops/tasks/errands.h"

enum { COMMIT_BYTES = 256 << 10 };        /* what its manifests cost */
#define LARGEST_COMMIT (INT64_C(1) << 44) /* so that sums of claimed sizes cannot overflow */

/* A snapshot goes by its place in the metadata, which both sides have in one version. */
static void pack_snapshot(calve_packer *p, const calve_metadata *metadata, const calve_snapshot *snapshot) {
    calve_pack_int(p, snapshot ? snapshot - metadata->snapshots + 1 : 0);
}

static const calve_snapshot *unpack_snapshot(calve_unpacker *u, const calve_metadata *metadata, bool needed) {
    size_t place = calve_unpack_below(u, metadata->snapshot_count + 1);
    calve_unpack_require(u, place || !needed);
    return place ? &metadata->snapshots[place - 1] : NULL;
}

static calve_status pack_finding(calve_packer *p, const calve_metadata *metadata, const calve_finding *f,
                                 calve_error *err) {
    const int64_t numbers[] = {f->kind,     f->grade,       f->state,          f->is_doubtful,
                               f->is_exact, f->is_rollback, f->has_wrong_rows, (int64_t)f->row_count};
    calve_pack_text(p, f->id);
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) calve_pack_int(p, numbers[i]);
    pack_snapshot(p, metadata, f->snapshot);
    calve_pack_text(p, f->cause);
    calve_pack_int(p, (int64_t)f->undone.count);
    for (size_t i = 0; i < f->undone.count; i++) {
        calve_pack_text(p, f->undone.items[i].path);
        calve_pack_text(p, f->undone.items[i].kind);
        calve_pack_int(p, f->undone.items[i].snapshot_id);
    }
    calve_pack_int(p, (int64_t)f->trails.count);
    for (size_t i = 0; i < f->trails.count; i++) {
        const calve_trail *trail = &f->trails.items[i];
        const int64_t counts[] = {trail->ref - metadata->refs, trail->count.live, trail->count.changed,
                                  trail->count.missing};
        for (size_t k = 0; k < CALVE_COUNT(counts); k++) calve_pack_int(p, counts[k]);
        calve_pack_text(p, trail->problem);
    }
    return calve_pack_column(p, &f->sample, err);
}

static calve_status unpack_finding(calve_audit *audit, calve_unpacker *u, calve_error *err) {
    const calve_metadata *metadata = audit->view.metadata;
    calve_finding *f = CALVE_ARENA_NEW(&audit->arena, calve_finding, 1);
    CALVE_TRY(calve_allocated(f, err));
    CALVE_TRY(CALVE_VEC_PUSH(&audit->findings, f, err));
    const char *id = calve_unpack_name(u);
    memcpy(f->id, id, strnlen(id, sizeof f->id - 1));
    f->kind = (calve_finding_kind)calve_unpack_below(u, CALVE_UNREADABLE + 1);
    f->grade = (calve_grade)calve_unpack_below(u, CALVE_UNKNOWABLE + 1);
    f->state = (calve_finding_state)calve_unpack_below(u, CALVE_ACCEPTED + 1);
    bool *const flags[] = {&f->is_doubtful, &f->is_exact, &f->is_rollback, &f->has_wrong_rows};
    for (size_t i = 0; i < CALVE_COUNT(flags); i++) *flags[i] = calve_unpack_int(u);
    f->row_count = (uint64_t)calve_unpack_int(u);
    f->snapshot = unpack_snapshot(u, metadata, true);
    f->cause = calve_unpack_name(u);
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_undone_delete undone = {calve_unpack_name(u)};
        undone.kind = calve_unpack_name(u);
        undone.snapshot_id = calve_unpack_int(u);
        CALVE_TRY(CALVE_VEC_PUSH(&f->undone, undone, err));
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_trail trail = {metadata->refs + calve_unpack_below(u, metadata->ref_count)};
        trail.count.live = calve_unpack_int(u);
        trail.count.changed = calve_unpack_int(u);
        trail.count.missing = calve_unpack_int(u);
        trail.problem = calve_unpack_text(u);
        CALVE_TRY(CALVE_VEC_PUSH(&f->trails, trail, err));
    }
    CALVE_TRY(calve_column_init(&f->sample, metadata->schema->type, err));
    return calve_unpack_column(&f->sample, u, err);
}

static calve_status pack_audit(calve_packer *p, const calve_audit *audit, calve_error *err) {
    const calve_metadata *metadata = audit->view.metadata;
    calve_pack_int(p, CALVE_OK);
    calve_pack_int(p, (int64_t)audit->commit_count);
    calve_pack_int(p, audit->history_expired);
    calve_pack_int(p, (int64_t)audit->snapshots.count);
    for (size_t i = 0; i < audit->snapshots.count; i++) pack_snapshot(p, metadata, audit->snapshots.items[i]);
    calve_pack_int(p, (int64_t)audit->risks.count);
    for (size_t i = 0; i < audit->risks.count; i++) {
        pack_snapshot(p, metadata, audit->risks.items[i].snapshot);
        calve_pack_text(p, audit->risks.items[i].reason);
    }
    calve_pack_int(p, (int64_t)audit->bars.count);
    for (size_t i = 0; i < audit->bars.count; i++) {
        pack_snapshot(p, metadata, audit->bars.items[i].snapshot);
        calve_pack_int(p, audit->bars.items[i].live);
    }
    calve_pack_int(p, (int64_t)audit->findings.count);
    for (size_t i = 0; i < audit->findings.count; i++)
        CALVE_TRY(pack_finding(p, metadata, audit->findings.items[i], err));
    return CALVE_OK;
}

static calve_status unpack_audit(calve_audit *audit, calve_unpacker *u, calve_error *err) {
    const calve_metadata *metadata = audit->view.metadata;
    calve_status failure = (calve_status)calve_unpack_int(u);
    if (failure != CALVE_OK) return calve_error_set(err, failure, "%s", calve_unpack_name(u));
    audit->commit_count = (size_t)calve_unpack_int(u);
    audit->history_expired = calve_unpack_int(u);
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        const calve_snapshot *snapshot = unpack_snapshot(u, metadata, true);
        CALVE_TRY(CALVE_VEC_PUSH(&audit->snapshots, snapshot, err));
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_risk risk = {unpack_snapshot(u, metadata, true)};
        risk.reason = calve_unpack_name(u);
        CALVE_TRY(CALVE_VEC_PUSH(&audit->risks, risk, err));
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        calve_bar bar = {unpack_snapshot(u, metadata, true)};
        bar.live = calve_unpack_int(u);
        CALVE_TRY(CALVE_VEC_PUSH(&audit->bars, bar, err));
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) CALVE_TRY(unpack_finding(audit, u, err));
    return calve_unpacked(u, err);
}

static int64_t claimed(const calve_snapshot *commit, const char *key) {
    int64_t bytes;
    return calve_parse_int(&bytes, calve_props_get(&commit->summary, key, ""))
               ? CALVE_MIN(CALVE_MAX(bytes, 0), LARGEST_COMMIT)
               : 0;
}

/* About what screening a commit reads, or 0 if it is not screened. */
static int64_t cost_of(const calve_metadata *metadata, size_t index, const calve_audit_options *options) {
    const calve_snapshot *commit = &metadata->snapshots[index];
    if (options->metadata_only || (options->since && commit->timestamp_ms <= options->since->timestamp_ms))
        return 0;
    if (strcmp(commit->operation, "append") == 0 || !calve_metadata_snapshot(metadata, commit->parent_id))
        return COMMIT_BYTES;
    return COMMIT_BYTES + claimed(commit, "added-files-size") + claimed(commit, "removed-files-size");
}

/* Asks about runs of commits of about equal bytes, and appends the verdicts that have come. */
static calve_status ask_screening(bool *is_complete, calve_packer *verdicts, calve_roster *r,
                                  const calve_table *table, const calve_audit_options *options,
                                  calve_error *err) {
    const calve_metadata *metadata = table->view.metadata;
    size_t count = metadata->snapshot_count;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) total += cost_of(metadata, i, options);
    int64_t target = (int64_t)CALVE_MIN(r->limits.bytes, (uint64_t)total / CALVE_MAX(r->limits.slots, 1));
    calve_packer brief = {0};
    calve_status st = CALVE_OK;
    *is_complete = true;
    for (size_t first = 0, end; first < count; first = end) {
        int64_t bytes = cost_of(metadata, first, options), next;
        end = first + 1;
        if (!bytes) continue;
        for (; end < count && (next = cost_of(metadata, end, options)) && bytes + next / 2 <= target; end++)
            bytes += next;
        calve_buf_clear(&brief.buf);
        calve_pack_int(&brief, (int64_t)first);
        calve_pack_int(&brief, (int64_t)end);
        calve_pack_int(&brief, options->is_member);
        calve_planned_task *task;
        CALVE_CHECK(calve_roster_errand(&task, r, CALVE_SCREEN_TASK, table, first, err));
        CALVE_CHECK(calve_roster_brief(r, task, &brief, err));
        if (task->receipt) calve_pack_raw(verdicts, task->receipt->extra);
        *is_complete &= task->receipt != NULL;
    }
done:
    calve_buf_free(&brief.buf);
    return st;
}

calve_status calve_answer_screening(calve_packer *out, const calve_view *view, calve_unpacker *brief,
                                    calve_error *err) {
    size_t first = calve_unpack_below(brief, view->metadata->snapshot_count);
    size_t end = calve_unpack_below(brief, view->metadata->snapshot_count + 1);
    bool is_member = calve_unpack_int(brief);
    calve_walk walk = {0};
    calve_buf assumed = {0};
    calve_status st;
    CALVE_TRY(calve_unpacked(brief, err));
    CALVE_CHECK(calve_walk_begin(&walk, view, err));
    for (size_t i = first; i < end; i++) {
        bool is_clear;
        calve_buf_clear(&assumed);
        CALVE_CHECK(calve_walk_step(&walk, "audit", i - first, end - first, err));
        CALVE_CHECK(calve_audit_screen(&is_clear, &assumed, &walk.view, &view->metadata->snapshots[i], err));
        if (!is_clear) continue;
        calve_pack_int(out, (int64_t)i);
        calve_pack_bytes(out, calve_buf_view(&assumed));
    }
done:
    calve_buf_free(&assumed);
    calve_walk_free(&walk);
    return is_member && calve_is_tables_fault(st) ? CALVE_OK : st; /* the last task will meet it too */
}

calve_status calve_ask_audit(calve_audit *out, calve_roster *r, const calve_table *table,
                             const calve_audit_options *options, calve_error *err) {
    calve_packer brief = {0};
    calve_planned_task *task;
    bool is_screened;
    calve_status st;
    pack_snapshot(&brief, table->view.metadata,
                  options->since ? calve_metadata_snapshot(table->view.metadata, options->since->id) : NULL);
    calve_pack_int(&brief, options->metadata_only);
    calve_pack_int(&brief, options->has_bars);
    calve_pack_int(&brief, options->is_member);
    calve_pack_int(&brief, (int64_t)options->sample_rows);
    CALVE_CHECK(ask_screening(&is_screened, &brief, r, table, options, err));
    if (!is_screened) goto done;
    CALVE_CHECK(calve_roster_errand(&task, r, CALVE_AUDIT_TASK, table, 0, err));
    CALVE_CHECK(calve_roster_brief(r, task, &brief, err));
    if (task->receipt) st = unpack_audit(out, &(calve_unpacker){calve_cursor_of(task->receipt->extra)}, err);
done:
    calve_buf_free(&brief.buf);
    return st;
}

calve_status calve_answer_audit(calve_packer *out, const calve_view *view, calve_unpacker *brief,
                                calve_error *err) {
    size_t count = view->metadata->snapshot_count;
    calve_clearance *cleared = CALVE_ARENA_NEW(brief->arena, calve_clearance, count + 1);
    CALVE_TRY(calve_allocated(cleared, err));
    calve_audit_options options = {unpack_snapshot(brief, view->metadata, false), .cleared = cleared,
                                   .is_shown = true};
    options.metadata_only = calve_unpack_int(brief);
    options.has_bars = calve_unpack_int(brief);
    options.is_member = calve_unpack_int(brief);
    options.sample_rows = (size_t)calve_unpack_int(brief);
    while (calve_cursor_left(&brief->cursor)) {
        calve_clearance *one = &cleared[calve_unpack_below(brief, count)];
        *one = (calve_clearance){true, calve_unpack_bytes(brief)};
    }
    CALVE_TRY(calve_unpacked(brief, err));
    calve_audit audit;
    calve_status st = calve_audit_run(&audit, "", view, &options, err);
    if (options.is_member && calve_is_tables_fault(st)) {
        calve_pack_int(out, st);
        calve_pack_text(out, err->message);
        st = CALVE_OK;
    } else if (st == CALVE_OK) {
        st = pack_audit(out, &audit, err);
    }
    calve_audit_free(&audit);
    return st;
}
