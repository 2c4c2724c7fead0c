/* receipt.h: the result of one attempt at one task. It holds entries, counts and fingerprints, and no row. */
#ifndef CALVE_OPS_TASKS_RECEIPT_H
#define CALVE_OPS_TASKS_RECEIPT_H

#include "ops/report.h"
#include "ops/tasks/wire.h"
#include "verify/parts.h"

typedef struct calve_receipt {
    calve_arena arena;
    const char *job;
    int64_t task;
    const char *prefix; /* of the names of its files, which no other attempt has */

    calve_outcome outcome;
    calve_entry_list added, consulted;
    calve_touch *touches; /* without their rows */
    size_t touch_count;
    int64_t files_spliced;
    calve_part part;
    calve_bytes extra; /* what route.h says of a MERGE, or an errand's answer */
} calve_receipt;

/* The prefix of the attempt that wrote a file of this name, or NULL data if it is not the job's. */
calve_bytes calve_attempt_of(const char *name, const char *job);

/* Packs `job`, `task`, `prefix`, `outcome`, `part` and `extra`, with the files of `change`, which may be
 * NULL. */
CALVE_MUST_USE calve_status calve_receipt_pack(calve_packer *p, const calve_receipt *receipt,
                                               const calve_change *change, calve_error *err);
/* Copies the message and reads whose it is. Then the rest is read with the metadata that its task had. Safe
 * to free after a failure. */
CALVE_MUST_USE calve_status calve_receipt_open(calve_receipt *out, calve_unpacker *rest, calve_bytes message,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_receipt_read(calve_receipt *receipt, calve_unpacker *rest,
                                               const calve_metadata *metadata, calve_error *err);
void calve_receipt_free(calve_receipt *receipt);

/* Adds its files and rows to a change, which borrows them, and its other counts to `outcome` unless NULL. */
CALVE_MUST_USE calve_status calve_receipt_apply(calve_change *change, calve_outcome *outcome,
                                                const calve_receipt *receipt, calve_error *err);

#endif
