/* request.h: a statement or command as the bytes that every task of it carries. */
#ifndef CALVE_API_REQUEST_H
#define CALVE_API_REQUEST_H

#include "api/statements.h"
#include "ops/tasks/wire.h"

/* Only the next statement and its own parameters. `divided` names a source, or is NULL. */
void calve_request_of_statement(calve_packer *p, const calve_statements *statements, const char *divided);
void calve_request_of_command(calve_packer *p, const char *command, const char *const *operands,
                              const char *const *options);

/* Runs it in `session`. A driver gives the `statements` that it was made from. A task gives NULL, and
 * `inputs` with its sources. */
CALVE_MUST_USE calve_status calve_request_run(calve_report *out, calve_connection *db, calve_session *session,
                                              calve_bytes request, calve_statements *statements,
                                              const calve_inputs *inputs, calve_error *err);

#endif
