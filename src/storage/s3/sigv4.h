/* sigv4.h: AWS Signature Version 4, for S3, STS and REST catalogs. */
#ifndef CALVE_STORAGE_S3_SIGV4_H
#define CALVE_STORAGE_S3_SIGV4_H

#include "storage/http/client.h"

typedef struct calve_aws_keys {
    const char *id;             /* NULL for none */
    const char *secret, *token; /* the latter may be NULL */
    int64_t expires_ms;         /* 0 if they do not, or if it is not known */
} calve_aws_keys;

CALVE_MUST_USE calve_status calve_aws_keys_copy(calve_aws_keys *out, calve_arena *arena, calve_aws_keys keys,
                                                calve_error *err);
bool calve_aws_keys_equal(const calve_aws_keys *a, const calve_aws_keys *b);
/* Hides their secrets in a message. */
void calve_aws_keys_redact(calve_error *err, const calve_aws_keys *keys);

/* Adds the signature to the request's headers, whose names are in lower case and which can grow in `arena`.
 * The URL's query is escaped as calve_url_parameter() does it. */
CALVE_MUST_USE calve_status calve_sigv4_sign(calve_http_request *request, calve_arena *arena,
                                             const calve_aws_keys *keys, const char *region,
                                             const char *service, int64_t now_ms, calve_error *err);

#endif
