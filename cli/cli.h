/* cli.h: what the parts of the command share. They reach the engine through calve/calve.h alone. */
#ifndef CALVE_CLI_H
#define CALVE_CLI_H

#include <stdio.h>

#include "calve/calve.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_FINDINGS, EXIT_CONFLICT, EXIT_UNKNOWN };

/* arguments.c */

/* Names and values in turn, ending at a NULL, as calve_run() takes them. */
typedef struct cli_pairs {
    const char **items;
    size_t count;
} cli_pairs;

typedef struct cli_arguments {
    const char *command;   /* or NULL */
    const char **operands; /* ends at a NULL */
    cli_pairs globals, options;
} cli_arguments;

/* Commands are numbered from 0, which is `sql`. These number the options of one, or else the global ones. */
#define CLI_GLOBAL ((size_t)-1)
bool cli_command(calve_help *out, size_t command);
bool cli_option(calve_help *out, size_t command, size_t option);
bool cli_find_command(size_t *out, const char *name);
bool cli_find_option(calve_help *out, size_t command, const char *name, size_t length);

/* Says what is wrong, and returns false. Free `*out` either way. */
bool cli_parse(cli_arguments *out, int argc, char **argv);
void cli_arguments_free(cli_arguments *arguments);
const char *cli_get(const cli_pairs *pairs, const char *name); /* or NULL */
bool cli_is_on(const cli_pairs *pairs, const char *name);

/* help.c */

void cli_help(FILE *to);
void cli_command_help(FILE *to, size_t command);
/* For the shells' completion scripts: what may follow the words so far, one to a line. */
void cli_complete(int count, char **words);

/* terminal.c: everything that goes to standard error */

typedef struct cli_terminal {
    bool quiet, yes;
    bool bar_shown;
    char step[64];
    double step_started, last_drawn;
} cli_terminal;

bool cli_wants_color(int descriptor);
/* Each is one message, with control characters escaped. */
__attribute__((format(printf, 1, 2))) void cli_error(const char *format, ...);
void cli_remark(cli_terminal *terminal, const char *text);
void cli_clear_progress(cli_terminal *terminal);
/* The callbacks of calve_options, on a cli_terminal. */
void cli_warn(void *self, const char *message);
void cli_progress(void *self, const char *step, uint64_t done, uint64_t total);
bool cli_confirm(void *self, const char *plan);

/* signals.c */

/* Makes Ctrl-C and its like interrupt `db`; NULL stops that. */
void cli_watch_signals(calve_connection *db);
bool cli_interrupted(void);
bool cli_terminated(void); /* by any signal but Ctrl-C */
void cli_forget_interrupt(void);

/* execute.c: each returns an exit code */

typedef struct cli_session {
    calve_connection *db;
    cli_terminal terminal;
    calve_output_options output;
    const char *output_file; /* for the last statement's rows, or NULL */
    int write_failure;       /* the errno that ended standard output, or 0 */
    bool wrote;
} cli_session;

bool cli_parse_format(calve_output_format *out, const char *name);
int cli_fail(calve_status status, const calve_error *err);
int cli_run_script(cli_session *session, const char *text);
int cli_run_file(cli_session *session, const char *path); /* "-" is standard input */
int cli_run_command(cli_session *session, const char *name, const char *const *operands,
                    const char *const *options);

/* shell.c */

int cli_shell(cli_session *session);

#endif
