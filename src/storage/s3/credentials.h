/* credentials.h: AWS keys, found where AWS's own tools look and renewed before they expire. */
#ifndef CALVE_STORAGE_S3_CREDENTIALS_H
#define CALVE_STORAGE_S3_CREDENTIALS_H

#include <pthread.h>

#include "storage/s3/sigv4.h"

/* Threads share one. Set the first four members, which it borrows, and zero the rest. */
typedef struct calve_aws_credentials {
    const calve_env *env;
    const calve_props *settings;
    const char *service; /* the start of the settings' keys: "s3" or "rest" */
    pthread_mutex_t lock;
    calve_arena arena;
    calve_aws_keys keys;
    int64_t renew_ms;
} calve_aws_credentials;

/* Copies the keys into `arena`. `rejected`, unless NULL, are keys that a server just refused, so they are
 * looked for afresh. CALVE_DENIED if there are none. */
CALVE_MUST_USE calve_status calve_aws_credentials_get(calve_aws_keys *out, calve_arena *arena,
                                                      calve_aws_credentials *credentials,
                                                      const calve_aws_keys *rejected, calve_error *err);
void calve_aws_credentials_free(calve_aws_credentials *credentials);

/* The keys that these settings spell out, if any. */
CALVE_MUST_USE calve_status calve_aws_keys_of_settings(calve_aws_keys *out, const calve_props *settings,
                                                       const char *service, calve_error *err);
/* When to replace a secret that expires at `expires_ms`, or never for 0. */
int64_t calve_renewal_time(int64_t now_ms, int64_t expires_ms);

/* Keys that a catalog hands out for its table's files. Threads call `keys` at once. */
typedef struct calve_vendor calve_vendor;
struct calve_vendor {
    /* Like calve_aws_credentials_get(), but where it has none for `path` it leaves `out->id` NULL. */
    calve_status (*keys)(calve_aws_keys *out, calve_arena *arena, calve_vendor *self, const char *path,
                         const calve_aws_keys *rejected, calve_error *err);
    void (*free)(calve_vendor *self);
};

#endif
