/* splice_one.h: a whole file spliced from one source. */
#ifndef CALVE_TEST_SPLICE_ONE_H
#define CALVE_TEST_SPLICE_ONE_H

#include "format/parquet/splice.h"

static inline calve_status splice_one(calve_written *out, calve_arena *arena, calve_sink *sink,
                                      calve_datafile *source, const calve_bitset *keep,
                                      const calve_splice_request *request, calve_pool *pool,
                                      calve_error *err) {
    calve_splicer *splicer;
    CALVE_TRY(calve_splicer_open(&splicer, sink, request->schema, request->options, err));
    calve_status st = calve_splicer_add(splicer, source, keep, request, pool, err);
    if (st == CALVE_OK) st = calve_splicer_finish(out, arena, splicer, err);
    calve_splicer_free(splicer);
    return st;
}

#endif
