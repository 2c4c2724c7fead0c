/* store.h: what the parts of the S3 back end share. */
#ifndef CALVE_STORAGE_S3_STORE_H
#define CALVE_STORAGE_S3_STORE_H

#include "storage/http/crew.h"
#include "storage/io.h"
#include "storage/s3/credentials.h"
#include "storage/s3/xml.h"

typedef struct calve_s3_options {
    const char *endpoint; /* NULL for AWS's own */
    const char *region;
    bool path_style, anonymous, may_delete;
    int tries;
    size_t part_bytes;
    calve_http_options http;
    calve_props every_headers;
    calve_props object_headers; /* for a request that starts an object */
    calve_props key_headers;    /* the customer's key, for a request that carries an object's bytes */
} calve_s3_options;

/* Refuses by name a setting that matters and that Calve lacks. */
CALVE_MUST_USE calve_status calve_s3_options_read(calve_s3_options *out, calve_arena *arena,
                                                  const calve_props *settings, calve_error *err);

typedef struct calve_s3_cache calve_s3_cache;

typedef struct calve_s3 {
    calve_io base;
    const calve_env *env;
    calve_s3_options options;
    calve_http *http;
    calve_crew *crew;
    calve_s3_cache *cache;
    calve_vendor *vendor;
    calve_aws_credentials credentials;
    atomic_size_t filling,
        uploading;             /* the memory of parts that are not yet full, and of those on their way */
    atomic_bool wants_digests; /* as a bucket with Object Lock does */

    pthread_mutex_t lock; /* over the rest */
    calve_arena arena;
    calve_props regions;               /* of the buckets that said they are elsewhere */
    TAILQ_HEAD(, calve_s3_tail) tails; /* those that are kept, oldest first */
    size_t tail_count;
    calve_status late_status; /* the first failure of what was written behind */
    calve_error late_error;
} calve_s3;

/* What reading ahead may hold, and what uploads may. */
size_t calve_s3_budget(void);

typedef struct calve_s3_place {
    calve_bytes bucket;
    const char *key;
} calve_s3_place;
CALVE_MUST_USE calve_status calve_s3_locate(calve_s3_place *out, const char *path, calve_error *err);

/* One request and its answer. Zero it, fill in the first part, and free it afterwards. */
typedef struct calve_s3_call {
    const char *path;
    calve_http_request request; /* without a URL. Its headers grow in `arena` */
    calve_buf query;
    bool to_bucket; /* the path's key is not part of the URL */
    bool reads_xml; /* a success has an XML body, which may yet hold an error */

    calve_http_response response;
    const calve_xml *xml;
    const char *code;    /* S3's name for the error, or "" */
    bool may_have_acted; /* in an attempt whose outcome is not known */
    calve_arena arena;
} calve_s3_call;

/* Signs and sends, and tries again while the trouble may pass. Any answer but 2xx is a failure, whose message
 * does not name the path. Only a missing object is CALVE_NOT_FOUND, and a failed condition is CALVE_EXISTS.
 */
CALVE_MUST_USE calve_status calve_s3_send(calve_s3_call *call, calve_s3 *s3, calve_error *err);
CALVE_MUST_USE calve_status calve_s3_add_headers(calve_s3_call *call, const calve_props *headers,
                                                 calve_error *err);
void calve_s3_call_free(calve_s3_call *call);

/* Prepares the PUT of a whole object. */
CALVE_MUST_USE calve_status calve_s3_prepare_put(calve_s3_call *call, const calve_s3 *s3, const char *path,
                                                 calve_bytes bytes, calve_error *err);

/* Sends one. Once sent it is not cancelled, or it could land after the clean-up. */
CALVE_MUST_USE calve_status calve_s3_put(bool *may_exist, calve_s3 *s3, const char *path, calve_bytes bytes,
                                         calve_error *err);

/* As in calve_io_ops. */
calve_status calve_s3_open(calve_file **out, calve_io *io, const char *path, calve_error *err);
calve_status calve_s3_create(calve_sink **out, calve_io *io, const char *path, calve_error *err);

#endif
