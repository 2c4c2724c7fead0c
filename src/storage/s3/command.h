/* command.h: runs a shell command from the user's own AWS configuration, for what it prints. */
#ifndef CALVE_STORAGE_S3_COMMAND_H
#define CALVE_STORAGE_S3_COMMAND_H

#include "base/buf.h"
#include "base/env.h"

/* Appends its output. CALVE_DENIED if it fails. A cancellation kills it. */
CALVE_MUST_USE calve_status calve_command_output(calve_buf *out, const calve_env *env, const char *command,
                                                 calve_error *err);

#endif
