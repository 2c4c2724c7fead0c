/* issuers.h: the services and programs that hand out temporary AWS keys. No message shows what they said
 * beyond a refusal's reason. */
#ifndef CALVE_STORAGE_S3_ISSUERS_H
#define CALVE_STORAGE_S3_ISSUERS_H

#include "storage/s3/sigv4.h"

typedef struct calve_aws_search {
    const calve_env *env;
    const calve_props *settings;
    const char *service; /* the start of the settings' keys */
    calve_arena *arena;  /* takes the keys */
} calve_aws_search;

typedef struct calve_aws_role {
    const char *arn;
    const char *session_name, *external_id, *seconds; /* each may be NULL */
} calve_aws_role;

CALVE_MUST_USE calve_status calve_aws_assume_role(calve_aws_keys *out, const calve_aws_search *search,
                                                  const calve_aws_role *role, calve_aws_keys source,
                                                  calve_error *err);
CALVE_MUST_USE calve_status calve_aws_web_identity(calve_aws_keys *out, const calve_aws_search *search,
                                                   const calve_aws_role *role, const char *token_file,
                                                   calve_error *err);
CALVE_MUST_USE calve_status calve_aws_process_keys(calve_aws_keys *out, const calve_aws_search *search,
                                                   const char *command, calve_error *err);
/* These two leave `*out` alone where there is no such role. */
CALVE_MUST_USE calve_status calve_aws_container_keys(calve_aws_keys *out, const calve_aws_search *search,
                                                     calve_error *err);
CALVE_MUST_USE calve_status calve_aws_instance_keys(calve_aws_keys *out, const calve_aws_search *search,
                                                    calve_error *err);

#endif
