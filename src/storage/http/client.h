/* client.h: one HTTP exchange at a time for each caller, on connections that are kept for reuse.
 *
 * TLS is always verified. No redirect is followed, so credentials reach only the host that the caller named.
 * No message of this layer shows a header, a body or more of a URL than its origin. Threads share a client.
 */
#ifndef CALVE_STORAGE_HTTP_CLIENT_H
#define CALVE_STORAGE_HTTP_CLIENT_H

#include "base/env.h"
#include "base/props.h"

typedef struct calve_http calve_http;

/* Zeroed members take their defaults. The client borrows the text. */
typedef struct calve_http_options {
    const char *ca_bundle;                /* a file or folder to trust in place of the system's */
    const char *client_cert, *client_key; /* for servers that ask for one */
    const char *proxy;                    /* NULL follows the environment, and "" means none */
    int64_t connect_timeout_ms;
    int64_t stall_timeout_ms; /* how long nothing may move */
} calve_http_options;

typedef struct calve_http_request {
    const char *method, *url;
    calve_props headers;
    calve_bytes body;
    uint8_t *into; /* optional: takes the body of a 206, which must be `into_size` bytes */
    size_t into_size;
    bool at_most_once;           /* it must never be sent twice, not even when a connection proves dead */
    bool outlives_cancel;        /* for a commit or a clean-up */
    const atomic_bool *unwanted; /* optional: stops it once true */
} calve_http_request;

typedef struct calve_http_response {
    int status;      /* 0 if none came. It may be set although the rest of the answer failed */
    bool was_sent;   /* the server may have acted on it */
    bool is_passing; /* the failure, or the status, is of a kind that another try may get past */
    calve_buf headers, body;
} calve_http_response;

/* The settings ssl.cabundle, ssl.client.cert and ssl.client.key, and the variable `ca_variable`. */
CALVE_MUST_USE calve_status calve_http_read_tls(calve_http_options *options, const calve_props *settings,
                                                const char *ca_variable, calve_error *err);
/* A setting in seconds, which may have a fraction. Leaves `*out` alone if it is absent. */
CALVE_MUST_USE calve_status calve_http_read_seconds(int64_t *out_ms, const calve_props *settings,
                                                    const char *key, calve_error *err);

CALVE_MUST_USE calve_status calve_http_new(calve_http **out, const calve_env *env,
                                           const calve_http_options *options, calve_error *err);
void calve_http_free(calve_http *http);

/* CALVE_OK once a whole answer came, whatever its status. It reuses the buffers of `*out`. */
CALVE_MUST_USE calve_status calve_http_send(calve_http_response *out, calve_http *http,
                                            const calve_http_request *request, calve_error *err);
/* The same, with up to `tries` attempts while the trouble may pass. */
CALVE_MUST_USE calve_status calve_http_fetch(calve_http_response *out, calve_http *http,
                                             const calve_http_request *request, int tries, calve_error *err);
/* Waits before another try, longer as `failures` grows from 1, and as long as Retry-After asks within reason.
 */
CALVE_MUST_USE calve_status calve_http_pause(const calve_http *http, const calve_http_request *request,
                                             const calve_http_response *response, int failures,
                                             calve_error *err);

/* The value of a header, or NULL. */
const char *calve_http_header(const calve_http_response *response, const char *name);
void calve_http_response_free(calve_http_response *response);

/* Makes a server's words fit for a message: hides `secret`, which may be NULL, and control characters. */
void calve_http_redact(calve_error *err, const char *secret);

#endif
