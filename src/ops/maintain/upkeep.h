/* upkeep.h: what the commands share that commit a snapshot with the same rows as its parent. */
#ifndef CALVE_OPS_MAINTAIN_UPKEEP_H
#define CALVE_OPS_MAINTAIN_UPKEEP_H

#include "ops/command.h"
#include "ops/division.h"
#include "scan/delete_index.h"

typedef struct calve_heap {
    int64_t files, bytes;
} calve_heap;

/* What one snapshot is made of. A deletion vector counts as a file of its own length. */
typedef struct calve_census {
    calve_heap data, deletes, manifests;
} calve_census;

/* What a command did, over all its commits. `after` leaves out what others committed meanwhile, and in a dry
 * run is an estimate. Start from zero. */
typedef struct calve_upkeep {
    calve_census before, after;
    int64_t commits; /* made, or in a dry run foreseen */
    int64_t snapshot_id;
    int64_t data_files_removed, delete_files_removed, files_spliced;
    bool is_measured;
} calve_upkeep;

/* One attempt at one commit. In a dry run it lists what goes in `change`, and writes nothing. */
typedef struct calve_chore {
    calve_job *job;
    calve_change *change;
    bool dry_run;
    calve_census foreseen; /* in a dry run, what would be added; manifests only if all are rewritten */
    int64_t files_spliced;
} calve_chore;
typedef calve_status (*calve_chore_fn)(calve_chore *chore, void *context, calve_error *err);

typedef struct calve_target {
    calve_session *session;
    const char *table, *branch;
} calve_target;

/* The first operand, and --branch or else main. */
calve_target calve_target_of(calve_session *session, const calve_arguments *arguments);
/* Maintenance commits by itself, and deletes files that a rollback could not bring back. */
CALVE_MUST_USE calve_status calve_refuse_in_transaction(const calve_session *session, const char *command,
                                                        calve_error *err);

/* For a command that commits several times: any other failure would promise that nothing has changed. */
static inline calve_status calve_status_after(calve_status st, bool has_committed) {
    return st != CALVE_OK && has_committed ? CALVE_COMMIT_UNKNOWN : st;
}

/* Has `fill` build a change to the branch's head, commits it unless it is empty, and adds to `*total`. */
CALVE_MUST_USE calve_status calve_upkeep_run(calve_upkeep *total, const calve_target *target,
                                             const char *command, calve_chore_fn fill, void *context,
                                             calve_error *err);
/* Appends such as "data files 40 (1.2 MB) -> 1 (310.0 KB)" for each kind that changed. */
CALVE_MUST_USE calve_status calve_upkeep_describe(calve_buf *out, const calve_upkeep *upkeep,
                                                  const char *separator, calve_error *err);
CALVE_MUST_USE calve_status calve_upkeep_report(calve_report *out, const calve_session *session,
                                                const calve_upkeep *upkeep, calve_error *err);

/* Appends the data files that may hold a row which meets `where`, which is SQL or NULL. */
CALVE_MUST_USE calve_status calve_chore_choose(calve_entries *out, calve_chore *chore, const char *where,
                                               calve_error *err);
/* Makes the change remove every delete file except those in `kept`, and those that apply to a data file which
 * is not in `settled`. Both are keyed by the entry's address, and `kept` is added to. */
CALVE_MUST_USE calve_status calve_chore_drop_deletes(calve_chore *chore, const calve_map *settled,
                                                     calve_map *kept, calve_error *err);

/* calve_job_run() for a workload that lists its files. A driver appends the other files within reach of a
 * delete that is to go, so that tasks confirm that those lose nothing. */
CALVE_MUST_USE calve_status calve_chore_run(calve_chore *chore, calve_workload *work, calve_error *err);

#endif
