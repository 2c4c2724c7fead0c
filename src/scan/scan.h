/* scan.h: the live rows of a snapshot that meet a condition. */
#ifndef CALVE_SCAN_SCAN_H
#define CALVE_SCAN_SCAN_H

#include "table/view.h"

typedef struct calve_scan_request {
    const calve_snapshot *snapshot; /* NULL is the empty table */
    const calve_type *schema;       /* the table's, as of the time that is read */
    /* Any selection of `schema` and calve_metadata_columns. With no field, batches still have a length. */
    const calve_type *projection;
    const calve_expr *condition; /* over the same columns, or NULL */
    bool is_lazy;                /* it may never be read, so plan it only then */
} calve_scan_request;

/* Rows come in the order of the manifests and files. What the arguments point to must outlive the stream. */
CALVE_MUST_USE calve_status calve_scan_open(calve_rows **out, const calve_view *view,
                                            const calve_scan_request *request, calve_error *err);

#endif
