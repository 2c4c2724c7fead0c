/* source.h: rows from outside any table. */
#ifndef CALVE_OPS_SOURCE_H
#define CALVE_OPS_SOURCE_H

#include "ops/session.h"

/* Whether a path names a plain file by its ending, and so not a table. */
bool calve_is_plain_file(const char *path);

/* Opens a plain file. Where its format has no types, the columns whose names are in `expected` take those
 * types, and the rest are inferred. `expected` and `options` may be NULL. `arena` must outlive the stream. */
CALVE_MUST_USE calve_status calve_source_open(calve_rows **out, calve_arena *arena, calve_session *session,
                                              const char *path, const calve_type *expected,
                                              const calve_props *options, calve_error *err);

#endif
