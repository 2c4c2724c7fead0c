/* cache.h: reads of an object's bytes, ahead of need and in parallel, within one budget of memory.
 *
 * Bytes are kept under an object's path and ETag, so a file that is opened again, as the verifier does, is
 * not fetched again, and one that was replaced is never mistaken for its predecessor. */
#ifndef CALVE_STORAGE_S3_CACHE_H
#define CALVE_STORAGE_S3_CACHE_H

#include "storage/s3/store.h"

typedef struct calve_s3_object calve_s3_object;

CALVE_MUST_USE calve_status calve_s3_cache_new(calve_s3_cache **out, calve_s3 *s3, calve_error *err);
void calve_s3_cache_free(calve_s3_cache *cache); /* when no object is held */

/* `etag` is empty if the store gave none. Only the bytes before `end` are ever asked for. */
CALVE_MUST_USE calve_status calve_s3_object_hold(calve_s3_object **out, calve_s3_cache *cache,
                                                 const char *path, const char *etag, uint64_t size,
                                                 uint64_t end, calve_error *err);
void calve_s3_object_release(calve_s3_object *object);

/* As in calve_file_ops. */
CALVE_MUST_USE calve_status calve_s3_object_read(calve_s3_object *object, uint8_t *to, calve_range range,
                                                 calve_error *err);
void calve_s3_object_prefetch(calve_s3_object *object, const calve_range *ranges, size_t count);

/* The range that a 206 says it holds, and the object's size. */
CALVE_MUST_USE calve_status calve_s3_content_range(calve_range *out, uint64_t *size,
                                                   const calve_http_response *response, calve_error *err);

#endif
