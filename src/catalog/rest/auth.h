/* auth.h: who a request to a REST catalog says it is from. Only the user's own settings decide that, so a
 * server cannot have the secret sent elsewhere. Threads share one. */
#ifndef CALVE_CATALOG_REST_AUTH_H
#define CALVE_CATALOG_REST_AUTH_H

#include "storage/s3/credentials.h"

typedef struct calve_rest_auth calve_rest_auth;

/* Borrows `settings` and `http`. A kind of authentication that Calve lacks is refused by name. */
CALVE_MUST_USE calve_status calve_rest_auth_new(calve_rest_auth **out, const calve_env *env, calve_http *http,
                                                const calve_props *settings, const char *base_url,
                                                calve_error *err);
void calve_rest_auth_free(calve_rest_auth *auth);

/* Adds the settings header.NAME, with their names in lower case. */
CALVE_MUST_USE calve_status calve_rest_user_headers(calve_props *headers, calve_arena *arena,
                                                    const calve_props *settings, calve_error *err);

/* What a request carried. */
typedef struct calve_rest_proof {
    const char *token; /* or NULL */
    calve_aws_keys keys;
} calve_rest_proof;

/* `rejected`, unless NULL, was just refused, so whatever can be renewed is. */
CALVE_MUST_USE calve_status calve_rest_auth_prove(calve_rest_proof *out, calve_arena *arena,
                                                  calve_rest_auth *auth, const calve_rest_proof *rejected,
                                                  calve_error *err);
/* The last thing done to a request, whose headers can grow in `arena`. */
CALVE_MUST_USE calve_status calve_rest_auth_apply(calve_http_request *request, calve_arena *arena,
                                                  const calve_rest_auth *auth, const calve_rest_proof *proof,
                                                  calve_error *err);
/* Hides every secret that a server could have quoted. */
void calve_rest_auth_redact(calve_error *err, const calve_rest_auth *auth, const calve_rest_proof *proof);

#endif
