/* digest.c: see digest.h. */
#include "storage/http/digest.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/dynlib.h"

/* clang-format off */
#define FUNCTIONS(X) X(EVP_Digest) X(EVP_sha256) X(EVP_md5) X(HMAC) X(EVP_EncodeBlock) X(EVP_DecodeBlock)
/* clang-format on */

static struct { FUNCTIONS(CALVE_DYNLIB_POINTER) } lib;

static calve_dynlib library = {"signing requests",
                               "libssl3",
                               {"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.3.dylib"},
                               (const char *const[]){FUNCTIONS(CALVE_DYNLIB_NAME) NULL},
                               &lib};

static calve_status computed(bool ok, const char *name, calve_error *err) {
    return ok ? CALVE_OK : calve_error_set(err, CALVE_IO, "libcrypto failed to compute %s", name);
}

void calve_sha256_spell(char out[CALVE_SHA256_TEXT], const uint8_t digest[CALVE_SHA256_BYTES]) {
    for (size_t i = 0; i < CALVE_SHA256_BYTES; i++) {
        out[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        out[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    out[CALVE_SHA256_TEXT - 1] = '\0';
}

calve_status calve_sha256_text(char out[CALVE_SHA256_TEXT], calve_bytes data, calve_error *err) {
    uint8_t digest[CALVE_SHA256_BYTES];
    CALVE_TRY(calve_dynlib_load(&library, err));
    CALVE_TRY(
        computed(lib.EVP_Digest(data.data, data.size, digest, NULL, lib.EVP_sha256(), NULL), "SHA-256", err));
    calve_sha256_spell(out, digest);
    return CALVE_OK;
}

calve_status calve_hmac_sha256(uint8_t out[CALVE_SHA256_BYTES], calve_bytes key, calve_bytes data,
                               calve_error *err) {
    uint8_t digest[CALVE_SHA256_BYTES];
    CALVE_TRY(calve_dynlib_load(&library, err));
    CALVE_TRY(
        computed(lib.HMAC(lib.EVP_sha256(), key.data, (int)key.size, data.data, data.size, digest, NULL),
                 "an HMAC", err));
    memcpy(out, digest, sizeof digest);
    return CALVE_OK;
}

calve_status calve_base64(const char **out, calve_arena *arena, calve_bytes data, calve_error *err) {
    assert(data.size < INT_MAX / 2);
    uint8_t *text = CALVE_ARENA_NEW(arena, uint8_t, (data.size + 2) / 3 * 4 + 1);
    CALVE_TRY(calve_allocated(*out = (const char *)text, err));
    CALVE_TRY(calve_dynlib_load(&library, err));
    lib.EVP_EncodeBlock(text, data.data, (int)data.size);
    return CALVE_OK;
}

calve_status calve_md5_base64(const char **out, calve_arena *arena, calve_bytes data, calve_error *err) {
    uint8_t digest[16];
    CALVE_TRY(calve_dynlib_load(&library, err));
    CALVE_TRY(computed(lib.EVP_Digest(data.data, data.size, digest, NULL, lib.EVP_md5(), NULL), "MD5", err));
    return calve_base64(out, arena, (calve_bytes){digest, sizeof digest}, err);
}

calve_status calve_base64_read(calve_bytes *out, calve_arena *arena, const char *text, calve_error *err) {
    size_t length = strlen(text);
    while (length && (unsigned char)text[length - 1] <= ' ') length--;
    uint8_t *data = CALVE_ARENA_NEW(arena, uint8_t, length + 1);
    CALVE_TRY(calve_allocated(data, err));
    CALVE_TRY(calve_dynlib_load(&library, err));
    int size = length < INT_MAX ? lib.EVP_DecodeBlock(data, (const uint8_t *)text, (int)length) : -1;
    if (size <= 0) return calve_error_set(err, CALVE_INVALID, "it is not base64");
    /* libcrypto counts the padding. */
    *out = (calve_bytes){data, (size_t)size - (text[length - 1] == '=') - (text[length - 2] == '=')};
    return CALVE_OK;
}
