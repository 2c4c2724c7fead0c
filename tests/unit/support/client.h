/* client.h: drives the public API from lines of text, for tests that play many statements and commands. */
#ifndef CALVE_TEST_CLIENT_H
#define CALVE_TEST_CLIENT_H

#include <stdio.h>

#include "calve/calve.h"

/* Runs SQL, or a command written as "$compact|db.t|--sort|id|--rewrite-all|true". Unless `out` is NULL, the
 * last result goes to it as CSV. */
calve_status client_run(FILE *out, calve_connection *db, const char *line, calve_error *err);
/* The same for a line that must succeed: a failure ends the program. The caller frees the CSV with free(). */
char *client_ask(calve_connection *db, const char *line);
void client_must(calve_connection *db, const char *line);

/* Prints a line on standard error and exits with 1. */
_Noreturn __attribute__((format(printf, 1, 2))) void client_fail(const char *format, ...);

#endif
