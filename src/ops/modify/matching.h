/* matching.h: the steps of a MERGE that are the same in memory and on disk: finding the target rows that a
 * key hits, running the clauses over pairs, and inserting the source rows that had none. */
#ifndef CALVE_OPS_MODIFY_MATCHING_H
#define CALVE_OPS_MODIFY_MATCHING_H

#include "ops/modify/clauses.h"
#include "ops/modify/join.h"

/* Both sets are empty until a key hits the file. */
typedef struct calve_target_file {
    calve_bitset matched, retired;
    bool was_searched;
} calve_target_file;

typedef struct calve_merging {
    calve_edit edit;
    const calve_merge_request *request;
    calve_expr_builder builder;
    calve_join_terms terms;
    const calve_type *matched_inputs, *pair_type, *unmatched_inputs;
    calve_rows *source; /* the request's, or a task's part of it */
    bool inserts, has_by_source;
    bool tolerates_repeats; /* its one WHEN MATCHED is a plain DELETE, which may well hit a row twice */
    calve_plan *plan;
    calve_target_file *files;
    /* The rows of the files that were searched, and how many keys all the searches read. */
    atomic_uint_fast64_t searched_rows, keys_read;
} calve_merging;

/* Sets the target columns that are read for a pair: those of the clauses, and of `also`. */
CALVE_MUST_USE calve_status calve_merging_choose_inputs(calve_merging *m, const calve_expr *also,
                                                        calve_error *err);
CALVE_MUST_USE calve_status calve_target_file_start(calve_target_file *state, const calve_open_file *file,
                                                    calve_error *err);

/* The live rows of a file whose keys the source may have. */
typedef struct calve_hits {
    calve_open_file file;
    calve_bitset rows;
    CALVE_VEC(uint32_t) found; /* what the probe gave for each */
} calve_hits;

typedef struct calve_probe {
    const calve_expr *scope; /* TRUE for every row that may be a hit, or NULL */
    /* Gives CALVE_NO_ROW for each row of a batch of `key_inputs` that is none. */
    calve_status (*find)(uint32_t *found, const void *self, const calve_column *batch, calve_error *err);
    const void *self;
} calve_probe;

/* Searches the plan's file at `index`. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_hits_find(calve_hits *out, calve_merging *m, size_t index,
                                            const calve_probe *probe, calve_error *err);
/* Visits their `matched_inputs`, with their positions. */
CALVE_MUST_USE calve_status calve_hits_read(const calve_hits *hits, const calve_merging *m,
                                            calve_visit_fn visit, void *context, calve_error *err);
void calve_hits_free(calve_hits *hits);

/* Source rows that are in memory together. */
typedef struct calve_source_part {
    calve_join_table table;
    calve_bitset matched;
} calve_source_part;

/* Once `table.rows` is filled. As for calve_join_table_index(). */
CALVE_MUST_USE calve_status calve_source_part_index(calve_source_part *part, const calve_merging *m,
                                                    const calve_expr_builder *b, calve_error *err);
/* Runs WHEN NOT MATCHED, after every target row has met the part. `pool` may be NULL. */
CALVE_MUST_USE calve_status calve_source_part_insert(const calve_source_part *part, calve_merging *m,
                                                     calve_pool *pool, calve_error *err);
void calve_source_part_free(calve_source_part *part);

typedef struct calve_target_rows {
    const calve_column *batch;  /* of `matched_inputs` */
    const uint32_t *candidates; /* each row's first in the part, or CALVE_NO_ROW */
    const uint64_t *positions;
    /* Each row's file in the plan. If NULL, all are in `file`, which no other thread is at. */
    const uint32_t *files;
    size_t file;
} calve_target_rows;

/* Pairs target rows with their candidates and runs WHEN MATCHED, for one thread. Set the first two members in
 * a zeroed one. */
typedef struct calve_matcher {
    calve_merging *merging;
    calve_source_part *part;

    CALVE_VEC(uint32_t) target_rows, source_rows; /* of the pairs that are waiting */
    calve_column pairs;
    calve_evaluator *residual;
    calve_buf joined;
    calve_clauses clauses;
} calve_matcher;

CALVE_MUST_USE calve_status calve_matcher_run(calve_matcher *matcher, const calve_target_rows *rows,
                                              calve_error *err);
void calve_matcher_free(calve_matcher *matcher);

/* shuffled.c: joins all that is left of the source by way of temporary files. ON must have a key. */
CALVE_MUST_USE calve_status calve_merge_shuffled(calve_merging *m, calve_error *err);

#endif
