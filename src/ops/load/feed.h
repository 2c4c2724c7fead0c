/* feed.h: a command's files, one after another, as rows of the table's own types.
 *
 * Columns match by name, in any order and case. A value that would change in the table's type is an error. */
#ifndef CALVE_OPS_LOAD_FEED_H
#define CALVE_OPS_LOAD_FEED_H

#include "ops/command.h"

typedef struct calve_feed_request {
    calve_session *session;
    const calve_arguments *arguments; /* the files follow the table */
    const calve_type *schema;
    bool is_keys;                /* the file may have other columns, which is otherwise an error */
    const calve_type *must_have; /* the fields that get no default when they are absent; may be NULL */
    calve_rows **first; /* if it points to the first input, open already, the feed takes that and clears it */
} calve_feed_request;

CALVE_MUST_USE calve_status calve_feed_open(calve_rows **out, const calve_feed_request *request,
                                            calve_error *err);
/* What messages call input number `index`. */
const char *calve_feed_name(const calve_arguments *arguments, size_t index);
/* Input number `index` as it is. `expected` and `keys` may be NULL. */
CALVE_MUST_USE calve_status calve_feed_open_raw(calve_rows **out, calve_arena *arena, calve_session *session,
                                                const calve_arguments *arguments, size_t index,
                                                const calve_type *expected, const calve_type *keys,
                                                calve_error *err);

#endif
