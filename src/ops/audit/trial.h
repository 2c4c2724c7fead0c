/* trial.h: one commit before the auditor. */
#ifndef CALVE_OPS_AUDIT_TRIAL_H
#define CALVE_OPS_AUDIT_TRIAL_H

#include "ops/audit/findings.h"
#include "verify/comparison.h"

/* A commit that removed a data file. */
typedef struct calve_removal {
    const calve_snapshot *commit;
    bool was_rewrite;
    const struct calve_removal *other; /* of the same path, on another branch or earlier */
} calve_removal;

/* The paths whose removal was asked about, as in calve_clearance. */
typedef struct calve_assumptions {
    calve_buf *paths;
    bool is_incomplete;
} calve_assumptions;

typedef struct calve_trial {
    calve_audit *audit;
    const calve_map *removals;  /* by path, of the commits audited so far */
    calve_assumptions *assumed; /* or NULL */
    calve_comparison comparison;
    const calve_schema_version *schema;
    calve_arena arena;
    bool carries_ids; /* its writer kept the ids of the rows that it copied or updated */
} calve_trial;

/* A finding to be. One that names a set of rows, and has none in it, is dropped. */
typedef struct calve_charge {
    calve_finding_kind kind;
    const char *variant; /* tells apart a commit's findings of one kind */
    calve_grade grade;
    bool is_doubtful, is_inexact, is_rollback;
    const calve_row_set *wrong, *missing;
    uint64_t row_count;          /* if it is not that of the sets */
    const calve_row_set *hidden; /* the rows of the parent whose deletes were undone */
    const calve_snapshot *start; /* where `wrong` is live, if not in the commit itself */
    const char *cause;
} calve_charge;

CALVE_MUST_USE calve_status calve_trial_begin(calve_trial *trial, calve_audit *audit, const calve_view *view,
                                              const calve_snapshot *before, const calve_snapshot *after,
                                              calve_error *err);
void calve_trial_free(calve_trial *trial);
CALVE_MUST_USE calve_status calve_trial_charge(calve_trial *trial, const calve_charge *charge,
                                               calve_error *err);
/* The latest removal of this path among the commit's ancestors, or NULL. */
const calve_removal *calve_trial_removal(const calve_trial *trial, calve_bytes path);

/* What a commit's summary says. A count that it lacks is -1. */
bool calve_commit_is(const calve_snapshot *commit, const char *operation);
bool calve_commit_has_ledger(const calve_snapshot *commit);
bool calve_commit_was_verified(const calve_snapshot *commit);
bool calve_commit_is_reload(const calve_snapshot *commit);
int64_t calve_commit_count(const calve_snapshot *commit, const char *key);
/* 1000 * major + minor of the Java library that wrote it, or 0. */
int calve_commit_java_version(const calve_snapshot *commit);
enum { CALVE_JAVA_FIXED_12467 = 1009 };

/* risk.c: why the manifests alone suggest that deleted rows came back, or NULL. */
CALVE_MUST_USE calve_status calve_trial_risk(const char **reason, calve_trial *trial, calve_error *err);
/* judge.c: charges the commit with whatever its rows show. */
CALVE_MUST_USE calve_status calve_judge_commit(calve_trial *trial, calve_error *err);
/* rollback.c: charges a move of main, from `before` to `after` at that time, with the rows that it changed.
 */
CALVE_MUST_USE calve_status calve_judge_rollback(calve_trial *trial, int64_t timestamp_ms, calve_error *err);

/* suspects.c: new rows that equal deleted ones, in a commit that was allowed to add rows. */
typedef struct calve_suspicion {
    calve_row_set returned, risen; /* in the added files, and their equals among the ghosts */
    uint64_t out, copied, others;  /* the rows that went out, those that came in again, and other new ones */
    bool has_counts, counts_explain; /* whether the writer counted its new rows, and they cover these */
} calve_suspicion;
CALVE_MUST_USE calve_status calve_judge_suspects(calve_trial *trial, calve_suspicion *suspicion,
                                                 calve_error *err);

/* misses.c: deletes that did not do what their writer thought. */
CALVE_MUST_USE calve_status calve_judge_misses(calve_trial *trial, calve_error *err);

#endif
