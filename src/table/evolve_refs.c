/* evolve_refs.c: making, moving and dropping branches and tags. None of it writes a snapshot. */
#include "table/evolve_plan.h"

static const char *kind_of(const calve_ref *ref) {
    return ref->is_tag ? "tag" : "branch";
}

static calve_status need_snapshot(const calve_metadata *base, int64_t id, calve_error *err) {
    return calve_metadata_snapshot(base, id)
               ? CALVE_OK
               : calve_error_set(err, CALVE_NOT_FOUND, "the table has no snapshot %" PRId64, id);
}

static calve_status need_ref(const calve_ref **out, const calve_metadata *base, const char *name,
                             const char *kind, calve_error *err) {
    *out = calve_metadata_ref(base, name);
    return *out ? CALVE_OK
                : calve_error_set(err, CALVE_NOT_FOUND, "the table has no %s named %s", kind, name);
}

static calve_status need_kind(const calve_ref *ref, bool is_tag, calve_error *err) {
    if (ref->is_tag == is_tag) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "%s is a %s, not a %s", ref->name, kind_of(ref),
                           is_tag ? "tag" : "branch");
}

static calve_status set_ref(calve_alter_planner *p, const calve_ref *ref, calve_error *err) {
    const calve_ref *old = calve_metadata_ref(p->base, ref->name);
    if (old && old->snapshot_id == ref->snapshot_id && old->max_ref_age_ms == ref->max_ref_age_ms &&
        old->max_snapshot_age_ms == ref->max_snapshot_age_ms &&
        old->min_snapshots_to_keep == ref->min_snapshots_to_keep)
        return CALVE_OK;
    return calve_update_set_ref(p->updates, ref, err);
}

/* Keeps the branch's retention, or makes the branch. */
static calve_status move_branch(calve_alter_planner *p, const char *name, int64_t snapshot_id,
                                calve_error *err) {
    const calve_ref *old = calve_metadata_ref(p->base, name);
    calve_ref ref = old ? *old : (calve_ref){.name = name};
    ref.snapshot_id = snapshot_id;
    CALVE_TRY(need_snapshot(p->base, snapshot_id, err));
    return set_ref(p, &ref, err);
}

static calve_status create_or_replace(calve_alter_planner *p, calve_error *err) {
    const calve_alter *action = p->action;
    calve_ref ref = action->ref;
    const calve_ref *old = calve_metadata_ref(p->base, ref.name);
    if (action->kind == CALVE_ALTER_REPLACE_REF)
        CALVE_TRY(need_ref(&old, p->base, ref.name, kind_of(&ref), err));
    else if (old && !action->or_replace)
        return action->if_absent
                   ? CALVE_OK
                   : calve_error_set(err, CALVE_EXISTS, "%s %s already exists", kind_of(old), ref.name);

    if (old) {
        CALVE_TRY(need_kind(old, ref.is_tag, err));
        if (!ref.max_ref_age_ms) ref.max_ref_age_ms = old->max_ref_age_ms;
        if (!ref.max_snapshot_age_ms) ref.max_snapshot_age_ms = old->max_snapshot_age_ms;
        if (!ref.min_snapshots_to_keep) ref.min_snapshots_to_keep = old->min_snapshots_to_keep;
    }
    if (ref.snapshot_id == CALVE_NO_SNAPSHOT) {
        if (!p->base->current)
            return calve_error_set(err, CALVE_INVALID, "%s %s needs a snapshot, and main has none yet",
                                   kind_of(&ref), ref.name);
        ref.snapshot_id = p->base->current->id;
    }
    return set_ref(p, &ref, err);
}

static calve_status drop(calve_alter_planner *p, calve_error *err) {
    const calve_ref *wanted = &p->action->ref, *old;
    if (strcmp(wanted->name, "main") == 0)
        return calve_error_set(err, CALVE_INVALID, "the branch main cannot be dropped");
    if (p->action->if_exists && !calve_metadata_ref(p->base, wanted->name)) return CALVE_OK;
    CALVE_TRY(need_ref(&old, p->base, wanted->name, kind_of(wanted), err));
    CALVE_TRY(need_kind(old, wanted->is_tag, err));
    return calve_update_remove_ref(p->updates, old->name, err);
}

static calve_status fast_forward(calve_alter_planner *p, calve_error *err) {
    const calve_ref *target, *branch = calve_metadata_ref(p->base, p->action->ref.name);
    CALVE_TRY(need_ref(&target, p->base, p->action->name, "branch or tag", err));
    if (branch) {
        CALVE_TRY(need_kind(branch, false, err));
        if (!calve_metadata_is_ancestor(p->base, branch->snapshot_id,
                                        calve_metadata_snapshot(p->base, target->snapshot_id)))
            return calve_error_set(
                err, CALVE_INVALID,
                "cannot fast-forward %s to %s: it is not an ancestor, so its own changes would be lost",
                branch->name, target->name);
    }
    return move_branch(p, p->action->ref.name, target->snapshot_id, err);
}

static calve_status roll_back(calve_alter_planner *p, calve_error *err) {
    int64_t id = p->action->ref.snapshot_id;
    CALVE_TRY(need_snapshot(p->base, id, err));
    if (calve_metadata_is_ancestor(p->base, id, p->base->current)) return move_branch(p, "main", id, err);
    return calve_error_set(
        err, CALVE_INVALID,
        "cannot roll back to snapshot %" PRId64 ": it is not an ancestor of the current one", id);
}

/* An ancestor that the log leaves out may never have been current, as within a transaction. */
static calve_status roll_back_to_time(calve_alter_planner *p, calve_error *err) {
    const calve_metadata *base = p->base;
    const calve_snapshot *at = base->current;
    calve_map logged = {0};
    calve_status st;
    for (size_t i = 0; i < base->snapshot_log_count; i++)
        CALVE_CHECK(calve_map_put(&logged, CALVE_KEY(base->snapshot_log[i].snapshot_id), base, err));
    while (at && (at->timestamp_ms >= p->action->timestamp_ms ||
                  (base->snapshot_log_count && !calve_map_get(&logged, CALVE_KEY(at->id)))))
        at = calve_metadata_snapshot(base, at->parent_id);
    st = at ? move_branch(p, "main", at->id, err)
            : calve_error_set(err, CALVE_NOT_FOUND,
                              "cannot roll back: main has no snapshot from before that time in its log");
done:
    calve_map_free(&logged);
    return st;
}

static calve_status set_current(calve_alter_planner *p, calve_error *err) {
    const calve_ref *target = &p->action->ref;
    if (p->action->name) CALVE_TRY(need_ref(&target, p->base, p->action->name, "branch or tag", err));
    return move_branch(p, "main", target->snapshot_id, err);
}

calve_status calve_alter_plan_refs(calve_alter_planner *p, calve_error *err) {
    switch (p->action->kind) {
    case CALVE_ALTER_DROP_REF: return drop(p, err);
    case CALVE_ALTER_FAST_FORWARD: return fast_forward(p, err);
    case CALVE_ALTER_ROLLBACK: return roll_back(p, err);
    case CALVE_ALTER_ROLLBACK_TO_TIME: return roll_back_to_time(p, err);
    case CALVE_ALTER_SET_CURRENT_SNAPSHOT: return set_current(p, err);
    default: return create_or_replace(p, err);
    }
}
