/* join.h: a MERGE's ON as a hash join, with source rows on the build side. */
#ifndef CALVE_OPS_MODIFY_JOIN_H
#define CALVE_OPS_MODIFY_JOIN_H

#include "column/keyset.h"
#include "ops/modify.h"
#include "table/keys.h"

/* ON, taken apart. With no key, every source row is a candidate for every target row. */
typedef struct calve_join_terms {
    struct {
        const calve_expr *target, *source; /* of equal types */
        bool matches_null;
    } keys[CALVE_MAX_KEYS];
    size_t key_count;
    const calve_expr *target_only, *residual; /* either may be NULL */
    const calve_type *key_inputs;             /* the target's columns that the keys read */
} calve_join_terms;

CALVE_MUST_USE calve_status calve_join_terms_init(calve_join_terms *out, const calve_expr_builder *b,
                                                  const calve_expr *on, const calve_type *target,
                                                  const calve_type *source, calve_error *err);

/* Source rows, indexed by key. Threads may probe it at once. */
typedef struct calve_join_table {
    const calve_join_terms *terms;
    calve_column rows;
    calve_keyset *keys;
    CALVE_VEC(uint32_t) first; /* each key's first row, or CALVE_NO_ROW if it can match nothing */
    uint32_t *next;            /* each row's successor with the same key */
    /* TRUE for every target row that could match, in a form that statistics can test. NULL if there is none.
     */
    const calve_expr *scope;
} calve_join_table;

/* Indexes `table->rows`. The scope is built in `b`, unless that is NULL. */
CALVE_MUST_USE calve_status calve_join_table_index(calve_join_table *table, const calve_join_terms *terms,
                                                   const calve_expr_builder *b, calve_error *err);
void calve_join_table_free(calve_join_table *table);
/* The first candidate for each row of a batch of `key_inputs`, or CALVE_NO_ROW. */
CALVE_MUST_USE calve_status calve_join_table_probe(uint32_t *rows, const calve_join_table *table,
                                                   const calve_column *batch, calve_error *err);
/* Appends the key of a source row, for a message. */
CALVE_MUST_USE calve_status calve_join_table_describe(calve_buf *out, const calve_join_table *table,
                                                      uint32_t row, calve_error *err);

/* The lowest and highest of each key, among source rows that are no longer at hand. Zeroed, it has seen none.
 */
typedef CALVE_VEC(calve_column) calve_join_range;

/* Hashes each row's keys, alike on both sides, or gives CALVE_JOIN_NO_HASH if they can match nothing. */
enum { CALVE_JOIN_NO_HASH = 0 };
CALVE_MUST_USE calve_status calve_join_hash_source(uint64_t *hashes, calve_join_range *widened,
                                                   const calve_join_terms *terms, const calve_column *batch,
                                                   calve_error *err);
CALVE_MUST_USE calve_status calve_join_hash_target(uint64_t *hashes, const calve_join_terms *terms,
                                                   const calve_column *batch, calve_error *err);
/* Narrows `*scope`, which is as in a calve_join_table. */
CALVE_MUST_USE calve_status calve_join_range_scope(const calve_expr **scope, const calve_join_range *range,
                                                   const calve_join_terms *terms, const calve_expr_builder *b,
                                                   calve_error *err);
void calve_join_range_free(calve_join_range *range);

/* `a AND b`, where NULL is TRUE. */
CALVE_MUST_USE calve_status calve_both(const calve_expr **out, const calve_expr_builder *b,
                                       const calve_expr *left, const calve_expr *right, calve_error *err);

#endif
