/* profile.h: AWS settings, from a catalog's settings, the environment and the shared files in ~/.aws. */
#ifndef CALVE_STORAGE_S3_PROFILE_H
#define CALVE_STORAGE_S3_PROFILE_H

#include "base/props.h"

/* The setting SERVICE.NAME, else client.NAME, else NULL. Here and below an empty value counts as absent. */
const char *calve_aws_setting(const calve_props *settings, const char *service, const char *name);
const char *calve_aws_variable(const char *name);

/* The profile's lines from both files, those of the credentials file winning. None if it is absent. A NULL
 * `name` means AWS_PROFILE's, else the default one. */
CALVE_MUST_USE calve_status calve_aws_profile(calve_props *out, calve_arena *arena, const char *name,
                                              calve_error *err);
/* From the settings, the environment or the profile, else us-east-1. */
CALVE_MUST_USE calve_status calve_aws_region(const char **out, calve_arena *arena,
                                             const calve_props *settings, const char *service,
                                             calve_error *err);
/* Whether it can be part of a host's name, as a region or a bucket must. */
bool calve_aws_is_label(calve_bytes text);
/* What follows the region in the names of AWS's hosts. */
const char *calve_aws_domain(const char *region);

/* A small local file, without the blanks at its end. */
CALVE_MUST_USE calve_status calve_aws_read_file(char **out, calve_arena *arena, const char *path,
                                                calve_error *err);

#endif
