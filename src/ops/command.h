/* command.h: everything that Calve does beside SQL, as one table.
 *
 * The C API, the command line with its help and completion, Python and SQL's CALL all go through it. */
#ifndef CALVE_OPS_COMMAND_H
#define CALVE_OPS_COMMAND_H

#include "ops/session.h"

typedef struct calve_option {
    const char *name;  /* as after "--" */
    const char *value; /* what to call its value, or NULL for a switch */
    const char *help;
} calve_option;

typedef struct calve_arguments {
    const char *const *operands; /* the table, then any files */
    size_t operand_count;
    calve_props options; /* only ones that the command has; a switch is "true" or "false" */
    /* Opens the caller's own rows, given in place of a file; NULL if there are none. It may be called again.
     */
    calve_status (*open_input)(calve_rows **out, void *self, calve_error *err);
    void *self;
} calve_arguments;

typedef struct calve_command {
    const char *name, *operands, *summary; /* "import", "TABLE FILE...", one line */
    const char *examples;
    size_t min_operands, max_operands;
    const calve_option *options; /* ends at a NULL name; may be NULL */
    calve_status (*run)(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err);
} calve_command;

const calve_command *calve_command_at(size_t index); /* NULL past the last */
/* An unknown command or option, or a wrong number of operands, is CALVE_USAGE. */
CALVE_MUST_USE calve_status calve_command_run(calve_report *out, calve_session *session, const char *name,
                                              const calve_arguments *arguments, calve_error *err);

/* Each gives `fallback` when the option is absent, and CALVE_USAGE when it is malformed. */
CALVE_MUST_USE calve_status calve_option_int(int64_t *out, const calve_arguments *arguments, const char *name,
                                             int64_t fallback, calve_error *err);
CALVE_MUST_USE calve_status calve_option_size(int64_t *bytes, const calve_arguments *arguments,
                                              const char *name, int64_t fallback,
                                              calve_error *err); /* 512MB */
CALVE_MUST_USE calve_status calve_option_duration(int64_t *ms, const calve_arguments *arguments,
                                                  const char *name, int64_t fallback,
                                                  calve_error *err); /* 90m, 5d */
bool calve_option_is_on(const calve_arguments *arguments, const char *name);

/* "512MB" or "2GiB", in powers of 1024 and either case. */
CALVE_MUST_USE bool calve_parse_size(int64_t *bytes, const char *text);

/* One of Spark's procedures, run as the command that does its job. An argument's name is NULL if it came by
 * position. */
typedef struct calve_call_argument {
    const char *name;
    const calve_type *type;
    calve_value value;
} calve_call_argument;
CALVE_MUST_USE calve_status calve_call(calve_report *out, calve_session *session, const char *procedure,
                                       const calve_call_argument *arguments, size_t count, calve_error *err);

#endif
