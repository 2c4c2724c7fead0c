/* replay.h: lets a stream be read from its start more than once.
 *
 * The first rows are kept in memory. Later ones go to a temporary file, or else can be read only once.
 * Threads may share a replay, each with its own reader. */
#ifndef CALVE_API_REPLAY_H
#define CALVE_API_REPLAY_H

#include "base/env.h"
#include "column/rows.h"

typedef struct calve_replay calve_replay;

/* With `spool`, every row can be read again. `on_free(owner)`, unless NULL, runs after the stream is freed.
 */
CALVE_MUST_USE calve_status calve_replay_new(calve_replay **out, const calve_env *env, bool spool,
                                             void (*on_free)(void *owner), void *owner, calve_error *err);
/* Takes `rows`. Without any, there are no rows and no columns. */
void calve_replay_attach(calve_replay *replay, calve_rows *rows);
/* It lives on until its last reader is freed. */
void calve_replay_release(calve_replay *replay);

const calve_type *calve_replay_schema(const calve_replay *replay);
CALVE_MUST_USE calve_status calve_replay_open(calve_rows **out, calve_replay *replay, calve_error *err);
CALVE_MUST_USE calve_status calve_replay_finish(uint64_t *row_count, calve_replay *replay, calve_error *err);

#endif
