/* trust.c: see trust.h. */
#include "storage/http/trust.h"

#include <stdlib.h>
#include <unistd.h>

const char *calve_http_system_cas(void) {
    const char *file = getenv("SSL_CERT_FILE"); /* OpenSSL's variable, which libcurl's own default hides */
    if (file && file[0]) return file;
#ifdef CALVE_CARRIED_PREFIX
    /* A libcurl that came in a wheel knows only where the system that built it kept them. */
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu and Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat and Amazon Linux */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem", /* SUSE */
        "/etc/ssl/cert.pem",
        NULL,
    };
    for (const char *const *bundle = bundles; *bundle; bundle++)
        if (access(*bundle, R_OK) == 0) return *bundle;
#endif
    return NULL;
}
