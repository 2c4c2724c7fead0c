/* by_key.h: an edit that deletes by key, with equality deletes, and reads none of the table. */
#ifndef CALVE_OPS_LOAD_BY_KEY_H
#define CALVE_OPS_LOAD_BY_KEY_H

#include "ops/command.h"
#include "ops/edit.h"

typedef struct calve_keyed_edit {
    calve_edit edit;
    calve_keys keys;
    bool already_applied; /* its --commit-id has been seen, so nothing is to be done */
    bool warned_of_padding;
    calve_table_writer *deletes;
    calve_column projected;
} calve_keyed_edit;

/* Takes --key, --branch and --commit-id from `arguments`. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_keyed_edit_begin(calve_keyed_edit *keyed, calve_job *job,
                                                   const char *command, const calve_arguments *arguments,
                                                   calve_error *err);
/* Deletes every earlier row that has the key of one of these. The batch has at least the keys, by id. */
CALVE_MUST_USE calve_status calve_keyed_edit_delete(calve_keyed_edit *keyed, const calve_column *batch,
                                                    const uint8_t *mask, calve_error *err);
CALVE_MUST_USE calve_status calve_keyed_edit_finish(calve_keyed_edit *keyed, calve_error *err);
void calve_keyed_edit_free(calve_keyed_edit *keyed);

#define CALVE_BY_KEY_OPTIONS                                                                                 \
    {"key", "COL[,COL]", "the key columns; by default the table's identifier fields"},                       \
        {"commit-id", "TEXT", "apply the batch once, however often it is sent with this id"}, {              \
        "branch", "NAME", "write to this branch"                                                             \
    }

#endif
