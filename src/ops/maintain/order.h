/* order.h: an order of rows that a compaction is asked for, other than the table's own. */
#ifndef CALVE_OPS_MAINTAIN_ORDER_H
#define CALVE_OPS_MAINTAIN_ORDER_H

#include "commit/table_writer.h"

enum { CALVE_MAX_ORDER_COLUMNS = 16 };

typedef struct calve_order {
    bool interleaves; /* z-order */
    size_t count;
    struct {
        const calve_field *field;
        bool descending, nulls_last;
    } terms[CALVE_MAX_ORDER_COLUMNS];
} calve_order;

/* Reads "a DESC NULLS LAST, b" or "zorder(a, b)". A name may be in backquotes. */
CALVE_MUST_USE calve_status calve_order_parse(calve_order *out, const calve_type *schema, const char *text,
                                              calve_error *err);

/* Puts one group's rows in order, spilling if it must. */
typedef struct calve_orderer calve_orderer;

/* The bounds of `files` tell a z-order the range of each column. */
CALVE_MUST_USE calve_status calve_orderer_new(calve_orderer **out, const calve_change *change,
                                              const calve_order *order, const calve_entry *const *files,
                                              size_t file_count, calve_error *err);
CALVE_MUST_USE calve_status calve_orderer_add(calve_orderer *orderer, const calve_column *batch,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_orderer_drain(calve_orderer *orderer, calve_table_writer *writer,
                                                calve_error *err);
void calve_orderer_free(calve_orderer *orderer);

#endif
