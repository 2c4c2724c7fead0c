/* trial.h: one rule, bound to a table's schema and tried on one of its snapshots. */
#ifndef CALVE_OPS_CHECK_TRIAL_H
#define CALVE_OPS_CHECK_TRIAL_H

#include "ops/check/rules.h"
#include "ops/session.h"

enum { CALVE_SAMPLE_ROWS = 5 };

typedef struct calve_subject {
    calve_session *session;
    calve_arena *arena;
    calve_view view;
    const calve_snapshot *snapshot; /* NULL is the empty table */
} calve_subject;

typedef struct calve_rule_trial {
    const calve_rule *rule;
    const calve_field **fields;  /* for each of the rule's columns */
    const calve_type *shown;     /* those, or what its condition reads, and the table's identifier fields */
    const calve_expr *condition; /* the rows to look at, or NULL for all */

    /* The outcome, in the subject's arena. */
    int64_t violations; /* rows, or 1 for a rule about the whole table */
    const char *message;
    const char *samples[CALVE_SAMPLE_ROWS]; /* as JSON objects */
    size_t sample_count;
} calve_rule_trial;

/* Failures of both name the rule. */
CALVE_MUST_USE calve_status calve_rule_trial_bind(calve_rule_trial *out, const calve_subject *subject,
                                                  const calve_rule *rule, calve_error *err);
/* Only a health rule reads `health`. */
CALVE_MUST_USE calve_status calve_rule_trial_run(calve_rule_trial *trial, const calve_subject *subject,
                                                 const calve_health *health, calve_error *err);

/* Whether maintenance made it, and so it has its parent's rows. A conversion of deletes is labelled "delete".
 */
static inline bool calve_snapshot_is_upkeep(const calve_snapshot *snapshot) {
    return strcmp(snapshot->operation, "replace") == 0 ||
           strcmp(calve_props_get(&snapshot->summary, "calve.command", ""), "convert-deletes") == 0;
}

/* A value of a rule, in a column's type. `text` may be NULL. */
CALVE_MUST_USE calve_status calve_rule_trial_value(calve_value *out, const calve_subject *subject,
                                                   const calve_field *field, const char *text,
                                                   calve_error *err);

#endif
