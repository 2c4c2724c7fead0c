/* inspection.h: what one run of the check command finds. */
#ifndef CALVE_OPS_CHECK_INSPECTION_H
#define CALVE_OPS_CHECK_INSPECTION_H

#include "ops/check/trial.h"

typedef enum calve_flaw_kind {
    CALVE_FLAW_FILE,
    CALVE_FLAW_METADATA,
    CALVE_FLAW_RULE,
    CALVE_FLAW_KINDS
} calve_flaw_kind;

typedef struct calve_flaw {
    calve_flaw_kind kind;
    const char *name, *message;
    const char *path;              /* or NULL */
    const calve_rule_trial *trial; /* or NULL */
} calve_flaw;

typedef struct calve_inspection {
    calve_subject subject;
    const char *table;
    bool is_deep, is_current_only;

    int64_t files_checked, snapshots_checked;
    int64_t flaw_counts[CALVE_FLAW_KINDS];
    CALVE_VEC(calve_flaw) flaws; /* every rule's, and the first of the others */
    calve_rule_trial *trials;
    size_t trial_count;
    calve_health health;
    bool has_health; /* damage may prevent it */
} calve_inspection;

/* Counts a flaw, and copies its texts. */
CALVE_MUST_USE calve_status calve_inspection_note(calve_inspection *inspection, calve_flaw flaw,
                                                  calve_error *err);
/* Whether a failure to read says that the table is damaged, and not that it is out of reach. */
static inline bool calve_is_damage(calve_status status) {
    return status == CALVE_NOT_FOUND || status == CALVE_CORRUPT || status == CALVE_VERIFY_FAILED;
}

/* integrity.c: the files, and the rules of the metadata. */
CALVE_MUST_USE calve_status calve_inspect_integrity(calve_inspection *inspection, calve_error *err);

/* present.c: the record, and the text for people or for Prometheus. */
CALVE_MUST_USE calve_status calve_inspection_present(calve_report *out, const calve_inspection *inspection,
                                                     bool for_prometheus, calve_error *err);

#endif
