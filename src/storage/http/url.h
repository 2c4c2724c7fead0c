/* url.h: putting text into URLs, and taking them apart. */
#ifndef CALVE_STORAGE_HTTP_URL_H
#define CALVE_STORAGE_HTTP_URL_H

#include "base/arena.h"

typedef struct calve_url {
    bool is_secure;
    calve_bytes origin; /* scheme, host and port: all of a URL that a message may show */
    calve_bytes host;   /* with the port */
    calve_bytes path, query;
} calve_url;

/* Takes http and https only, and no user or password. `what` names the URL in messages, which never show it.
 */
CALVE_MUST_USE calve_status calve_url_parse(calve_url *out, const char *url, const char *what,
                                            calve_error *err);
/* The same check, giving a copy without trailing slashes. */
CALVE_MUST_USE calve_status calve_url_base(const char **out, calve_arena *arena, const char *url,
                                           const char *what, calve_error *err);

/* Percent-encodes all but RFC 3986's unreserved characters and those in `kept`. */
CALVE_MUST_USE calve_status calve_url_escape(calve_buf *out, calve_bytes text, const char *kept,
                                             calve_error *err);
/* Adds name=value to a query or a form, unless `value` is NULL. */
CALVE_MUST_USE calve_status calve_url_parameter(calve_buf *query, const char *name, const char *value,
                                                calve_error *err);

/* Undoes the escaping of a form's value, in which a plus is a space. */
CALVE_MUST_USE calve_status calve_url_decode(const char **out, calve_arena *arena, const char *text,
                                             calve_error *err);

#endif
