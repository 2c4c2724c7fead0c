/* findings.h: an audit of one table, and what it found. */
#ifndef CALVE_OPS_AUDIT_FINDINGS_H
#define CALVE_OPS_AUDIT_FINDINGS_H

#include "verify/row_set.h"
#include "verify/walk.h"

typedef enum calve_finding_kind {
    CALVE_RESURRECTED,
    CALVE_LOST,
    CALVE_DUPLICATED,
    CALVE_ALTERED,
    CALVE_APPEARED,
    CALVE_LINEAGE_LOST,
    CALVE_STALE_UPDATE,
    CALVE_INEFFECTIVE_DELETE,
    CALVE_BROKEN_METADATA,
    CALVE_UNREADABLE
} calve_finding_kind;

/* Proven: no writer that follows the spec could have done it. Suspect: some statement could have. */
typedef enum calve_grade { CALVE_PROVEN, CALVE_SUSPECT, CALVE_UNKNOWABLE } calve_grade;
typedef enum calve_finding_state { CALVE_OPEN, CALVE_REPAIRED, CALVE_ACCEPTED } calve_finding_state;

/* What has become of a finding's rows at one branch or tag. */
typedef struct calve_trail {
    const calve_ref *ref;
    calve_row_set live, changed; /* the wrong rows as they were, and later versions of them */
    calve_row_set missing;       /* in files that the table no longer has */
    uint64_t untraced;           /* rows that may live on with other values, but cannot be pointed to */
    const char *problem;         /* why they could not be followed, or NULL */
    struct {
        int64_t live, changed, missing;
    } count; /* at the end, with the untraced among the changed */
} calve_trail;

typedef struct calve_undone_delete {
    const char *path, *kind;
    int64_t snapshot_id;
} calve_undone_delete;

typedef struct calve_finding {
    char id[13];
    calve_finding_kind kind;
    calve_grade grade;
    calve_finding_state state;
    bool is_doubtful; /* low confidence */
    bool is_exact;    /* the sets are the very rows at fault, so they can be followed and repaired */
    bool is_rollback, has_wrong_rows;
    const calve_snapshot *snapshot; /* NULL if the whole table is unreadable */
    const calve_snapshot *start;    /* where `wrong` is live */
    const char *cause;
    uint64_t row_count;
    calve_row_set wrong, missing;
    const calve_type *key; /* the columns by which to know a row after an update, or NULL */
    CALVE_VEC(calve_undone_delete) undone;
    CALVE_VEC(calve_trail) trails;
    calve_column sample; /* in the table's present schema, if the audit is shown */
} calve_finding;

typedef struct calve_risk {
    const calve_snapshot *snapshot;
    const char *reason;
} calve_risk;

typedef struct calve_bar {
    const calve_snapshot *snapshot;
    int64_t live; /* rows, or -1 where the files are gone */
} calve_bar;

/* The verdict on a commit that was read by itself, in ignorance of what earlier ones removed. */
typedef struct calve_clearance {
    bool is_clear;
    calve_bytes assumed; /* the paths that it took never to have been removed, each with its NUL */
} calve_clearance;

typedef struct calve_audit_options {
    const calve_snapshot *since; /* leave out this snapshot and its ancestors */
    bool metadata_only;
    /* For each of the metadata's snapshots, whether to look at its commit. With it, only those at risk are
     * read, and nothing else is checked. */
    const bool *only;
    const calve_clearance *cleared; /* likewise for each, if their rows were read elsewhere */
    bool is_shown, has_bars;        /* take samples for a report, and count rows for its timeline */
    size_t sample_rows;
    bool is_member; /* of a namespace, whose audit a failure that is the table's fault does not end */
} calve_audit_options;

/* One that a task sent has what a report shows, and no set of rows. */
typedef struct calve_audit {
    const char *table;
    calve_view view; /* zero if the whole table is unreadable */
    calve_audit_options options;
    calve_arena arena;
    CALVE_VEC(calve_finding *) findings;
    CALVE_VEC(calve_risk) risks;
    /* The window: its snapshots by time, and how many of them were compared with a parent or have none. */
    CALVE_VEC(const calve_snapshot *) snapshots;
    CALVE_VEC(calve_bar) bars;
    size_t commit_count;
    bool history_expired;
} calve_audit;

/* It borrows `table` and what `view` points to. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_audit_run(calve_audit *audit, const char *table, const calve_view *view,
                                            const calve_audit_options *options, calve_error *err);
void calve_audit_free(calve_audit *audit);

/* Reads the rows of one commit, as an audit would, and says whether it would find nothing.
 * It appends what it assumed. */
CALVE_MUST_USE calve_status calve_audit_screen(bool *is_clear, calve_buf *assumed, const calve_view *view,
                                               const calve_snapshot *commit, calve_error *err);

/* Adds a proven finding with no rows. Its id follows from `anchor`, `kind` and `variant`. */
CALVE_MUST_USE calve_status calve_audit_add(calve_finding **out, calve_audit *audit, int64_t anchor,
                                            calve_finding_kind kind, const char *variant, calve_error *err);
/* Adds the finding that `err` kept `snapshot`, or if that is NULL the table, from being judged. */
CALVE_MUST_USE calve_status calve_audit_add_unreadable(calve_audit *audit, const calve_snapshot *snapshot,
                                                       const char *variant, calve_error *err);
/* Marks the findings that `ids`, joined with commas, name. An unknown id is CALVE_NOT_FOUND. */
CALVE_MUST_USE calve_status calve_audit_choose(bool *chosen, const calve_audit *audit, const char *ids,
                                               calve_error *err);
const char *calve_finding_kind_name(calve_finding_kind kind);
/* What `repair` acts on without being given an id. */
bool calve_finding_is_routine(const calve_finding *finding, bool with_suspects);
static inline bool calve_is_tables_fault(calve_status st) {
    return st != CALVE_OK && st != CALVE_NO_MEMORY && st != CALVE_CANCELLED;
}
/* Whether a failure to read means that the evidence is gone, and not that the audit should be tried again. */
static inline bool calve_is_lost_evidence(calve_status st) {
    return st == CALVE_NOT_FOUND || st == CALVE_CORRUPT || st == CALVE_UNSUPPORTED;
}

/* follow.c: gives each exact finding that is not accepted a trail for every ref that descends from it. */
CALVE_MUST_USE calve_status calve_audit_follow(calve_audit *audit, calve_walk *walk, calve_error *err);

/* exhibits.c: the samples and the bars. */
CALVE_MUST_USE calve_status calve_audit_exhibit(calve_audit *audit, calve_error *err);
/* One of the snapshot's findings, an open one if there is any; or NULL. */
const calve_finding *calve_finding_at(const calve_audit *audit, const calve_snapshot *snapshot);

/* records.c: the table's properties that say which findings were repaired or accepted. */
calve_finding_state calve_recorded_state(const calve_metadata *metadata, const calve_finding *finding);
struct calve_txn;
CALVE_MUST_USE calve_status calve_record_findings(struct calve_txn *txn, const calve_audit *audit,
                                                  const bool *chosen, calve_finding_state state,
                                                  calve_error *err);

#endif
