/* tree.h: a Parquet schema as a tree of Iceberg's shapes, with the levels that place each node's values.
 *
 * The wrapper groups of lists and maps, in every legacy spelling, are gone: a list has one child, its
 * element, and a map has two. */
#ifndef CALVE_FORMAT_PARQUET_TREE_H
#define CALVE_FORMAT_PARQUET_TREE_H

#include "format/datafile.h"
#include "format/parquet/footer.h"

typedef enum calve_pq_shape {
    CALVE_PQ_SHAPE_LEAF,
    CALVE_PQ_SHAPE_STRUCT, /* or a variant */
    CALVE_PQ_SHAPE_LIST,
    CALVE_PQ_SHAPE_MAP
} calve_pq_shape;

/* A pair of levels (r, d) of any leaf below a node gives the node a place if r <= repetition and d >= place.
 * The place holds a value if d >= definition, and else NULL. For a leaf, `definition` and `repetition` are
 * the highest levels. */
typedef struct calve_pq_depth {
    uint8_t place, definition, repetition;
} calve_pq_depth;

typedef struct calve_pq_node {
    calve_pq_shape shape;
    const char *name, *path; /* the path is names joined with dots, for messages */
    int32_t id;              /* stored, mapped or by position; or CALVE_NO_ID */
    bool required;
    calve_pq_depth depth;
    struct calve_pq_node *children;
    size_t child_count;
    size_t first_leaf, leaf_count; /* positions among a row group's chunks */

    const calve_type *type; /* the nearest in Iceberg, or NULL with the reason in `refusal` */
    const char *refusal;

    calve_pq_logical logical; /* from the converted type where that is all there is */
    int32_t physical;         /* of a leaf */
    size_t width;             /* of a leaf's decoded value: 1 for BOOLEAN, and 0 for BYTE_ARRAY */
} calve_pq_node;

typedef struct calve_pq_tree {
    calve_pq_node root;
    const calve_pq_node **leaves; /* root.leaf_count of them */
    const char *refusal;          /* the first of any node */
    bool has_ids;                 /* the file stores some */
    bool by_position;             /* it has none and no mapping, so only its top level is numbered */
} calve_pq_tree;

CALVE_MUST_USE calve_status calve_pq_tree_build(calve_pq_tree *out, calve_arena *arena,
                                                const calve_pq_footer *footer,
                                                const calve_datafile_options *options, calve_error *err);

/* A direct child; NULL when absent. */
const calve_pq_node *calve_pq_node_child(const calve_pq_node *parent, int32_t id);
const calve_pq_node *calve_pq_node_named(const calve_pq_node *parent, const char *name);
/* A later child of `parent` that has the id of `child`, or NULL. */
const calve_pq_node *calve_pq_node_twin(const calve_pq_node *parent, const calve_pq_node *child);

#endif
