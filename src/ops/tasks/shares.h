/* shares.h: cuts an operation's files into shares of about equal bytes.
 *
 * Manifests are streamed past the cache, and a chosen entry is kept only in its packed form. A share gets
 * every delete that names one of its files, one of its partitions or the whole table. No statistic decides
 * that, since a task's verifier must see all that a local one would. */
#ifndef CALVE_OPS_TASKS_SHARES_H
#define CALVE_OPS_TASKS_SHARES_H

#include "ops/division.h"
#include "ops/tasks/wire.h"

typedef struct calve_share_limits {
    uint64_t bytes; /* the most that a share should have */
    unsigned slots; /* the fewest shares wanted, where the work is worth it */
} calve_share_limits;

typedef struct calve_share {
    const struct calve_packed_file *files;
    size_t file_count;
    const calve_unit *units; /* cover the first of the files */
    size_t unit_count;
    const struct calve_packed_deletes *deletes;
    int64_t bytes;
} calve_share;
typedef CALVE_VEC(calve_share) calve_shares;

/* Appends the shares of the workload's files, but for those whose paths are in `covered`. They live in
 * `arena`. */
CALVE_MUST_USE calve_status calve_shares_plan(calve_shares *out, calve_arena *arena,
                                              const calve_change *change, const calve_workload *work,
                                              const calve_map *covered, calve_share_limits limits,
                                              calve_error *err);

/* Its data files and then its deletes, each for calve_unpack_entries(), and its units. */
void calve_share_pack(calve_packer *p, const calve_share *share);
CALVE_MUST_USE calve_status calve_share_files(calve_entry_list *out, calve_arena *arena,
                                              const calve_share *share, const calve_metadata *metadata,
                                              calve_error *err);

#endif
