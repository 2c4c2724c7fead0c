/* rules.h: a table's data-quality rules, as docs/check.md spells them in YAML. */
#ifndef CALVE_OPS_CHECK_RULES_H
#define CALVE_OPS_CHECK_RULES_H

#include "ops/health.h"

/* Table properties. */
#define CALVE_RULES_PROPERTY "calve.check.rules"
#define CALVE_ENFORCE_PROPERTY "calve.check.enforce"

typedef enum calve_rule_kind {
    CALVE_RULE_UNIQUE,
    CALVE_RULE_NOT_NULL,
    CALVE_RULE_RANGE,
    CALVE_RULE_ACCEPTED_VALUES,
    CALVE_RULE_ABSENT,
    CALVE_RULE_CONDITION,
    CALVE_RULE_ROW_COUNT,
    CALVE_RULE_FRESHNESS,
    CALVE_RULE_HEALTH
} calve_rule_kind;

typedef struct calve_rule_texts {
    const char **items; /* NULL for a YAML null */
    size_t count;
} calve_rule_texts;

/* Values stay text until the rule is bound to a schema. What was not given is NULL. */
typedef struct calve_rule {
    calve_rule_kind kind;
    const char *name; /* unique among the rules */
    calve_rule_texts columns;
    calve_rule_texts values; /* for each row, one for each column */
    const char *min, *max, *condition, *where, *file;
    int64_t least_rows, most_rows, max_age_ms;
    calve_symptom symptom;
    double limit;
} calve_rule;

typedef struct calve_rules {
    calve_rule *items;
    size_t count;
} calve_rules;

const char *calve_rule_kind_name(calve_rule_kind kind);

/* A key that it does not know is refused, with its line. Key files are found from `folder`, which ends in a
 * slash or is empty; if it is NULL they must have absolute paths. */
CALVE_MUST_USE calve_status calve_rules_parse(calve_rules *out, calve_arena *arena, calve_bytes yaml,
                                              const char *folder, calve_error *err);
/* Those in the table's properties, or none. */
CALVE_MUST_USE calve_status calve_rules_stored(calve_rules *out, calve_arena *arena,
                                               const calve_metadata *metadata, calve_error *err);

#endif
