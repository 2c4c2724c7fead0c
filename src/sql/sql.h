/* sql.h: running SQL text. */
#ifndef CALVE_SQL_SQL_H
#define CALVE_SQL_SQL_H

#include "ops/session.h"

typedef struct calve_sql_parameter {
    const char *name; /* for :name; NULL for the next ? */
    const calve_type *type;
    calve_value value;
} calve_sql_parameter;

typedef struct calve_sql_inputs {
    const calve_sql_parameter *parameters;
    size_t parameter_count;
    /* Opens the caller's own rows of this name, which hide any table's, or leaves `*out` NULL if it has none.
     * It is called again when a statement is planned again. May be NULL. */
    calve_status (*open_rows)(calve_rows **out, void *self, const char *name, calve_error *err);
    void *self;
} calve_sql_inputs;

typedef struct calve_script calve_script;

/* Parses all the statements, so that a syntax error anywhere runs none. It copies `text`. */
CALVE_MUST_USE calve_status calve_script_parse(calve_script **out, const char *text, calve_error *err);
void calve_script_free(calve_script *script);
size_t calve_script_count(const calve_script *script);
/* Runs one statement; each is given the same `inputs`, which may be NULL and are checked at the first. A
 * query's rows are computed as they are read, and need only the session and the report, not the script or the
 * parameters. Any failure inside a transaction rolls it back. */
CALVE_MUST_USE calve_status calve_script_run(calve_report *out, calve_session *session,
                                             const calve_script *script, size_t index,
                                             const calve_sql_inputs *inputs, calve_error *err);

/* What dividing a statement into tasks needs to know of it. */
typedef struct calve_statement_outline {
    calve_bytes text;
    size_t first_parameter, parameter_count; /* its question marks, among the script's */
    bool is_divisible;
    bool merges_source; /* it is a MERGE, USING the rows named `source` as they are */
} calve_statement_outline;
calve_statement_outline calve_script_outline(const calve_script *script, size_t index, const char *source);

/* Whether the text ends in a semicolon that is outside every quote and comment. */
bool calve_sql_is_complete(const char *text);
/* Binds a boolean expression over `schema`. */
CALVE_MUST_USE calve_status calve_sql_condition(const calve_expr **out, calve_arena *arena,
                                                calve_session *session, const calve_type *schema,
                                                const char *text, calve_error *err);

#endif
