/* digest.h: the hashes and encodings that requests are signed with, from OpenSSL's libcrypto. */
#ifndef CALVE_STORAGE_HTTP_DIGEST_H
#define CALVE_STORAGE_HTTP_DIGEST_H

#include "base/arena.h"

enum { CALVE_SHA256_BYTES = 32, CALVE_SHA256_TEXT = 2 * CALVE_SHA256_BYTES + 1 };

CALVE_MUST_USE calve_status calve_sha256_text(char out[CALVE_SHA256_TEXT], calve_bytes data,
                                              calve_error *err);
/* `key` may be `out`. */
CALVE_MUST_USE calve_status calve_hmac_sha256(uint8_t out[CALVE_SHA256_BYTES], calve_bytes key,
                                              calve_bytes data, calve_error *err);
void calve_sha256_spell(char out[CALVE_SHA256_TEXT], const uint8_t digest[CALVE_SHA256_BYTES]);

CALVE_MUST_USE calve_status calve_base64(const char **out, calve_arena *arena, calve_bytes data,
                                         calve_error *err);
CALVE_MUST_USE calve_status calve_md5_base64(const char **out, calve_arena *arena, calve_bytes data,
                                             calve_error *err);
/* CALVE_INVALID, without showing `text`, if it is not base64. */
CALVE_MUST_USE calve_status calve_base64_read(calve_bytes *out, calve_arena *arena, const char *text,
                                              calve_error *err);

#endif
