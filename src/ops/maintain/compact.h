/* compact.h: rewrites data files without their dead rows, at a good size and perhaps in a new order. */
#ifndef CALVE_OPS_MAINTAIN_COMPACT_H
#define CALVE_OPS_MAINTAIN_COMPACT_H

#include "ops/maintain/upkeep.h"

typedef struct calve_compaction {
    const char *where; /* SQL that chooses files, or NULL */
    /* Columns such as "a DESC NULLS LAST, b" or "zorder(a, b)", "" for the table's order, or NULL to pack. */
    const char *order;
    int64_t target_bytes, min_bytes, max_bytes; /* 0 for the table's, 75% of that and 180% of that */
    int64_t min_input_files;                    /* small files are merged once a partition has this many */
    int64_t delete_file_threshold;              /* a file with this many delete files is rewritten */
    int64_t dead_permille;                      /* and one with this share of dead rows, in thousandths */
    int64_t max_group_bytes;                    /* sorted as one */
    int64_t max_commits;                        /* above 1, an interrupted run keeps what it committed */
    bool rewrite_all;
    bool (*may_choose)(void *self, const calve_entry *file); /* narrows the choice further; may be NULL */
    void *self;
} calve_compaction;

/* Rewrites any file that has deletes, and merges any two small files. */
extern const calve_compaction calve_thorough_compaction;
/* Java's thresholds, which rewrite less, for a job that runs often. */
extern const calve_compaction calve_frugal_compaction;

CALVE_MUST_USE calve_status calve_compact(calve_upkeep *out, const calve_target *target,
                                          const calve_compaction *options, calve_error *err);

#endif
