/* enforce.c: see enforce.h. */
#include "ops/check/enforce.h"

#include "ops/check/trial.h"
#include "ops/division.h"

static bool same_property(const calve_metadata *a, const calve_metadata *b, const char *key) {
    return strcmp(calve_props_get(&a->properties, key, ""), calve_props_get(&b->properties, key, "")) == 0;
}

/* Whether main has gained nothing but new rewrites of the same rows. */
static bool keeps_rows(const calve_metadata *base, const calve_metadata *next) {
    int64_t id = next->current ? next->current->id : CALVE_NO_SNAPSHOT;
    for (const calve_snapshot *at;
         !calve_metadata_snapshot(base, id) && (at = calve_metadata_snapshot(next, id)); id = at->parent_id)
        if (!calve_snapshot_is_upkeep(at)) return false;
    return id == (base->current ? base->current->id : CALVE_NO_SNAPSHOT);
}

/* Age and health come of time and upkeep, and the commit that would mend them must not be refused. */
static bool is_about_rows(const calve_rule *rule) {
    return rule->kind != CALVE_RULE_FRESHNESS && rule->kind != CALVE_RULE_HEALTH;
}

static calve_status try_rules(const calve_subject *subject, calve_error *err) {
    calve_rules rules;
    CALVE_TRY(calve_rules_stored(&rules, subject->arena, subject->view.metadata, err));
    for (const calve_rule *rule = rules.items; rule && rule < rules.items + rules.count; rule++) {
        calve_rule_trial trial;
        CALVE_TRY(calve_rule_trial_bind(&trial, subject, rule, err));
        if (is_about_rows(rule)) CALVE_TRY(calve_rule_trial_run(&trial, subject, NULL, err));
        if (!trial.violations) continue;
        calve_error_set(err, CALVE_VERIFY_FAILED, "rule %s: %s", rule->name, trial.message);
        for (size_t i = 0; i < trial.sample_count; i++) calve_error_append(err, "\n  %s", trial.samples[i]);
        return CALVE_VERIFY_FAILED;
    }
    return CALVE_OK;
}

calve_status calve_try_rules(calve_session *session, const calve_view *view, calve_error *err) {
    calve_arena arena = {0};
    calve_status st = try_rules(&(calve_subject){session, &arena, *view, view->metadata->current}, err);
    calve_arena_free(&arena);
    return calve_error_wrap(err, st, "the table enforces its rules, so nothing was published");
}

calve_status calve_enforce_rules(calve_txn *txn, void *session, calve_error *err) {
    const calve_metadata *base = txn->table->view.metadata, *next = txn->view.metadata;
    bool is_enforced;
    CALVE_TRY(calve_props_bool(&is_enforced, &next->properties, CALVE_ENFORCE_PROPERTY, false, err));
    if (!is_enforced) return CALVE_OK;
    if (!txn->table->is_staged && keeps_rows(base, next) && base->schema->id == next->schema->id &&
        same_property(base, next, CALVE_RULES_PROPERTY) && same_property(base, next, CALVE_ENFORCE_PROPERTY))
        return CALVE_OK;
    txn->pinned = true;
    calve_division *division = ((calve_session *)session)->division;
    return division ? division->ops->try_rules(division, txn, err)
                    : calve_try_rules(session, &txn->view, err);
}
