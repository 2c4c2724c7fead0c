/* custody.h: decides, file by file, whether one that a command wants gone may go.
 *
 * A file goes only if no snapshot that stays reaches it under any spelling, no other table of the catalog
 * does, and the purge's guard passes it. Every doubt keeps the file, with its reason. */
#ifndef CALVE_OPS_MAINTAIN_CUSTODY_H
#define CALVE_OPS_MAINTAIN_CUSTODY_H

#include "ops/maintain/neighbours.h"
#include "ops/maintain/reach.h"
#include "ops/maintain/upkeep.h"
#include "ops/purge.h"

typedef struct calve_spared {
    const char *path, *reason;
} calve_spared;

typedef struct calve_custody {
    calve_session *session;
    calve_table *table;
    calve_purge purge;
    calve_neighbours *neighbours, own_neighbours;
    calve_reach needed;
    calve_arena arena;
    CALVE_VEC(calve_reached) doomed;
    CALVE_VEC(calve_spared) spared;
    calve_heap deleted;  /* or in a dry run, to be deleted */
    bool is_blind;       /* a file was spared because another table cannot be read */
    unsigned roles_done; /* a bit for each role whose files are deleted */
} calve_custody;

/* Refuses a table that is read-only, has gc.enabled=false, is registered twice, or claims a folder that
 * nothing vouches for. `neighbours` may be NULL. Safe to close after a failure. It must not move. */
CALVE_MUST_USE calve_status calve_custody_open(calve_custody *custody, calve_session *session,
                                               const char *table, const char *command,
                                               calve_neighbours *neighbours, calve_error *err);
void calve_custody_close(calve_custody *custody);

/* Loads the table afresh, and adds all that it reaches to `needed`; with `logged`, earlier metadata files
 * too. */
CALVE_MUST_USE calve_status calve_custody_refresh(calve_custody *custody, bool logged, calve_error *err);
/* Drops `needed` and every verdict, for a new round. */
void calve_custody_forget(calve_custody *custody);
/* Both copy what they keep. A file that is needed is passed over in silence. */
CALVE_MUST_USE calve_status calve_custody_propose(calve_custody *custody, calve_reached file,
                                                  calve_error *err);
CALVE_MUST_USE calve_status calve_custody_propose_all(calve_custody *custody, const calve_reach *files,
                                                      calve_error *err);
CALVE_MUST_USE calve_status calve_custody_spare(calve_custody *custody, const char *path, const char *reason,
                                                calve_error *err);
/* Deletes the doomed files, unless this is a dry run: by role, and metadata files oldest first. */
CALVE_MUST_USE calve_status calve_custody_execute(calve_custody *custody, calve_error *err);
/* Those of one role, ahead of their turn. */
CALVE_MUST_USE calve_status calve_custody_execute_role(calve_custody *custody, calve_role role,
                                                       calve_error *err);

/* The spared files as a list<struct<path string, reason string>> in the report's arena, and as lines of its
 * text that start with `verb`. */
CALVE_MUST_USE calve_status calve_custody_report(calve_value *list, calve_report *report,
                                                 const calve_custody *custody, const char *verb,
                                                 calve_error *err);

/* The moment before which things count as old: --before TIME, or now less --older-than. INT64_MIN if neither.
 */
CALVE_MUST_USE calve_status calve_option_cutoff(int64_t *ms, const calve_env *env,
                                                const calve_arguments *arguments, calve_error *err);

#endif
