/* trust.h: the CAs to trust when no setting names any. */
#ifndef CALVE_STORAGE_HTTP_TRUST_H
#define CALVE_STORAGE_HTTP_TRUST_H

/* A file or folder, or NULL to leave it to libcurl. */
const char *calve_http_system_cas(void);

#endif
