/* s3.h: the back end for S3 and the stores that speak its protocol. */
#ifndef CALVE_STORAGE_S3_S3_H
#define CALVE_STORAGE_S3_S3_H

#include "storage/io.h"

/* Whether the path's scheme is s3, s3a or s3n. */
bool calve_s3_serves(const char *path);
/* Checks the settings and contacts nothing. It borrows all three; `vendor` may be NULL. */
CALVE_MUST_USE calve_status calve_s3_new(calve_io **out, const calve_env *env, const calve_props *settings,
                                         calve_vendor *vendor, calve_error *err);

#endif
