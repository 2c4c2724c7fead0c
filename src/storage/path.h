/* path.h: locations as tables record them: a URL, or a plain path that may be relative.
 *
 * As in Hadoop, a location is never percent-decoded. Nothing here looks at a file or follows a link. */
#ifndef CALVE_STORAGE_PATH_H
#define CALVE_STORAGE_PATH_H

#include "base/arena.h"

/* What comes before ":/", such as "s3". Empty for a plain path. */
calve_bytes calve_path_scheme(const char *path);
/* The part of `path` to give to the operating system: "/a" for file:/a and file:///a, and all of a plain
 * path. NULL if it is not on this machine. */
const char *calve_path_local(const char *path);
/* What follows the last slash. */
const char *calve_path_name(const char *path);

/* A plain path made absolute from the working folder and tidied. A URL only loses its trailing slashes. */
CALVE_MUST_USE calve_status calve_path_absolute(const char **out, calve_arena *arena, const char *path,
                                                calve_error *err);
/* One spelling for comparing, never for recording. A local path is absolute and plain, without ".", ".." or
 * repeated slashes. Elsewhere the scheme is in lower case, and s3a and s3n are s3. No slash trails. */
CALVE_MUST_USE calve_status calve_path_normal(const char **out, calve_arena *arena, const char *path,
                                              calve_error *err);
/* Whether `path` lies strictly below `folder`. Both are in normal form. */
bool calve_path_is_inside(const char *path, const char *folder);
/* Whether one of its names starts with a dot or an underscore, as Hadoop hides files, other than a
 * partition's folder. */
bool calve_path_is_hidden(const char *rest);

/* Appends one segment, escaped as Java's URLEncoder does it in the name of a partition's folder. */
CALVE_MUST_USE calve_status calve_path_escape(calve_buf *out, calve_bytes segment, calve_error *err);
/* The reverse. Hive escapes in the same way, but leaves a plus sign for what it is. */
CALVE_MUST_USE calve_status calve_path_unescape(calve_bytes *out, calve_arena *arena, calve_bytes segment,
                                                bool plus_is_space, calve_error *err);

#endif
