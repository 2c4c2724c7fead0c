/* binding.h: where each field of a projection comes from: a node of the file, or one value for every row. */
#ifndef CALVE_FORMAT_PARQUET_BINDING_H
#define CALVE_FORMAT_PARQUET_BINDING_H

#include "format/parquet/leaf.h"

typedef struct calve_pq_binding {
    const calve_pq_node *node; /* NULL if the file does not supply the field */
    calve_value constant;      /* in that case */
    struct calve_pq_binding *children;
    size_t child_count;
    /* A leaf's own reader. For a group of which no leaf is wanted, one that reads levels alone. */
    calve_pq_leaf_reader *reader;
    /* A reader at or below it, whose levels give a group its NULLs and its lengths. */
    calve_pq_leaf_reader *guide;
} calve_pq_binding;

typedef CALVE_VEC(const calve_pq_node *) calve_pq_leaf_list;

/* The arena owns the readers. The leaves that they read are added to `leaves`. */
CALVE_MUST_USE calve_status calve_pq_bind(calve_pq_binding *out, calve_pq_leaf_list *leaves,
                                          calve_arena *arena, const calve_pq_file *file,
                                          const calve_type *projection, calve_error *err);

#endif
