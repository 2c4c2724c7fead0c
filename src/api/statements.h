/* statements.h: a parsed script with its inputs, which is run here or divided into tasks. */
#ifndef CALVE_API_STATEMENTS_H
#define CALVE_API_STATEMENTS_H

#include "api/handles.h"
#include "ops/command.h"
#include "sql/sql.h"

typedef struct calve_named_rows {
    const char *name;
    calve_replay *replay;
    /* If it has only a piece of the rows, a second use in one attempt at the statement would be wrong. */
    const calve_backoff *divided; /* which counts the attempts */
    int64_t used_in;              /* one more than the last attempt that used it */
} calve_named_rows;

struct calve_statements {
    calve_connection *db;
    calve_script *script;
    size_t next;
    calve_arena arena;
    calve_sql_inputs inputs;
    calve_parameter *given; /* its parameters as the caller spelt them */
    calve_named_rows *sources;
    size_t source_count;
};

calve_named_rows *calve_statements_source(const calve_statements *statements, const char *name); /* or NULL */

/* A command's arguments are copied, since a report's rows may borrow them. */
CALVE_MUST_USE calve_status calve_copy_arguments(calve_arguments *out, calve_arena *arena,
                                                 const char *const *operands, const char *const *options,
                                                 calve_error *err);

#endif
