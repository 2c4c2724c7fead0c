/* tail.h: the last bytes of an object. One request for them gives its size, a Parquet file's footer, and all
 * of a small file. Those of a file that never changes are fetched ahead of need, and kept for a while. */
#ifndef CALVE_STORAGE_S3_TAIL_H
#define CALVE_STORAGE_S3_TAIL_H

#include "storage/s3/store.h"

typedef struct calve_s3_tail {
    calve_job job;
    calve_s3 *s3;
    atomic_size_t holders;
    calve_buf unsent; /* all of an object that the job uploads first */
    atomic_bool is_unsent;
    calve_status status;
    uint64_t size; /* the object's */
    calve_http_response response;
    bool was_opened; /* this and `link` are under the store's lock */
    TAILQ_ENTRY(calve_s3_tail) link;
    char path[];
} calve_s3_tail;

/* Asks the store, unless the file was expected or written behind. Threads may share the result, which
 * is to be released after a failure too. */
CALVE_MUST_USE calve_status calve_s3_tail_hold(calve_s3_tail **out, calve_s3 *s3, const char *path,
                                               calve_error *err);
void calve_s3_tail_release(calve_s3_tail *tail);

/* As in calve_io_ops. */
void calve_s3_expect(calve_io *io, const char *path);

/* Takes `bytes`, uploads them and reads them back, all while the caller goes on. False, having done nothing,
 * if there is no room for that. */
bool calve_s3_write_behind(calve_s3 *s3, const char *path, calve_buf *bytes);
/* Waits for those uploads. Once one has failed, it always fails. */
CALVE_MUST_USE calve_status calve_s3_catch_up(calve_s3 *s3, calve_error *err);
/* Waits for them too, and drops every tail that is kept. */
void calve_s3_forget(calve_s3 *s3);

#endif
