/* codec.c: compression through zstd, snappy, libdeflate, lz4 and brotli.
 *
 * Setting up a zstd or deflate context costs as much as a small page, so each thread keeps its own until it
 * exits. They belong to the libraries' allocators: a few megabytes a thread, outside the memory limit. */
#include "format/codec.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <pthread.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"

enum { ZSTD_LEVEL = 3, DEFLATE_LEVEL = 6, MAX_DEFLATE_LEVEL = 12, BROTLI_LEVEL = 1, FIRST_GUESS = 4096 };

typedef struct contexts {
    ZSTD_CCtx *zstd_packer;
    ZSTD_DCtx *zstd_unpacker;
    struct libdeflate_compressor *deflater;
    struct libdeflate_decompressor *inflater;
    int deflater_level;
    bool registered;
} contexts;

static _Thread_local contexts thread_contexts;
static pthread_key_t exit_hook;
static bool exit_hook_made;

static void free_contexts(void *pointer) {
    contexts *c = pointer;
    ZSTD_freeCCtx(c->zstd_packer);
    ZSTD_freeDCtx(c->zstd_unpacker);
    libdeflate_free_compressor(c->deflater);
    libdeflate_free_decompressor(c->inflater);
    *c = (contexts){0};
}

static void make_exit_hook(void) {
    exit_hook_made = pthread_key_create(&exit_hook, free_contexts) == 0;
}

/* The hook must not outlive the library's code, and the thread that unloads it may never run the hook. */
__attribute__((destructor)) static void unload(void) {
    if (exit_hook_made) pthread_key_delete(exit_hook);
    free_contexts(&thread_contexts);
}

static contexts *own_contexts(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    contexts *c = &thread_contexts;
    if (!c->registered) {
        pthread_once(&once, make_exit_hook);
        c->registered = exit_hook_made && pthread_setspecific(exit_hook, c) == 0;
    }
    return c;
}

static const char *codec_name(calve_codec codec) {
    static const char *const names[] = {"uncompressed", "snappy", "gzip", "deflate",
                                        "zstd",         "brotli", "lz4",  "lz4"};
    return names[codec];
}

static calve_status compress_zstd(calve_buf *out, int level, calve_bytes input, calve_error *err) {
    contexts *c = own_contexts();
    if (!c->zstd_packer) CALVE_TRY(calve_allocated(c->zstd_packer = ZSTD_createCCtx(), err));
    size_t room = ZSTD_compressBound(input.size);
    CALVE_TRY(calve_buf_reserve(out, room, err));
    size_t size = ZSTD_compressCCtx(c->zstd_packer, out->data + out->size, room, input.data, input.size,
                                    level == CALVE_DEFAULT_LEVEL ? ZSTD_LEVEL : level);
    if (ZSTD_isError(size)) return calve_error_set(err, CALVE_NO_MEMORY, "zstd: %s", ZSTD_getErrorName(size));
    out->size += size;
    return CALVE_OK;
}

static calve_status compress_deflate(calve_buf *out, bool gzip, int level, calve_bytes input,
                                     calve_error *err) {
    contexts *c = own_contexts();
    level = level < 0 ? DEFLATE_LEVEL : CALVE_MIN(level, MAX_DEFLATE_LEVEL);
    if (!c->deflater || c->deflater_level != level) {
        libdeflate_free_compressor(c->deflater);
        c->deflater_level = level;
        CALVE_TRY(calve_allocated(c->deflater = libdeflate_alloc_compressor(level), err));
    }
    size_t room = libdeflate_gzip_compress_bound(c->deflater, input.size);
    CALVE_TRY(calve_buf_reserve(out, room, err));
    size_t size = (gzip ? libdeflate_gzip_compress : libdeflate_deflate_compress)(
        c->deflater, input.data, input.size, out->data + out->size, room);
    assert(size);
    out->size += size;
    return CALVE_OK;
}

static calve_status compress_snappy(calve_buf *out, calve_bytes input, calve_error *err) {
    size_t size = snappy_max_compressed_length(input.size);
    CALVE_TRY(calve_buf_reserve(out, size, err));
    if (snappy_compress((const char *)input.data, input.size, (char *)out->data + out->size, &size) !=
        SNAPPY_OK)
        return calve_error_nomem(err);
    out->size += size;
    return CALVE_OK;
}

static calve_status compress_brotli(calve_buf *out, int level, calve_bytes input, calve_error *err) {
    size_t size = BrotliEncoderMaxCompressedSize(input.size);
    CALVE_TRY(calve_buf_reserve(out, size, err));
    if (!BrotliEncoderCompress(level < 0 ? BROTLI_LEVEL : level, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC,
                               input.size, input.data, &size, out->data + out->size))
        return calve_error_nomem(err);
    out->size += size;
    return CALVE_OK;
}

static calve_status compress_lz4(calve_buf *out, calve_bytes input, calve_error *err) {
    int room = LZ4_compressBound((int)input.size);
    CALVE_TRY(calve_buf_reserve(out, (size_t)room, err));
    int size =
        LZ4_compress_default((const char *)input.data, (char *)out->data + out->size, (int)input.size, room);
    assert(size > 0);
    out->size += (size_t)size;
    return CALVE_OK;
}

calve_status calve_compress(calve_buf *out, calve_codec codec, int level, calve_bytes input,
                            calve_error *err) {
    input.data = calve_cursor_of(input).pos;
    if (input.size > LZ4_MAX_INPUT_SIZE)
        return calve_error_set(err, CALVE_UNSUPPORTED, "%zu bytes are too many for one block", input.size);
    switch (codec) {
    case CALVE_CODEC_NONE: return calve_buf_append(out, input.data, input.size, err);
    case CALVE_CODEC_SNAPPY: return compress_snappy(out, input, err);
    case CALVE_CODEC_GZIP:
    case CALVE_CODEC_DEFLATE: return compress_deflate(out, codec == CALVE_CODEC_GZIP, level, input, err);
    case CALVE_CODEC_ZSTD: return compress_zstd(out, level, input, err);
    case CALVE_CODEC_BROTLI: return compress_brotli(out, level, input, err);
    case CALVE_CODEC_LZ4_RAW: return compress_lz4(out, input, err);
    default: return calve_error_set(err, CALVE_UNSUPPORTED, "lz4 with Hadoop's framing cannot be written");
    }
}

/* Each of the following fills at most `room` bytes, and gives how many in `*size`. */
typedef enum outcome { UNPACKED, TOO_LONG, DAMAGED, OUT_OF_MEMORY } outcome;

static outcome unpack_zstd(uint8_t *out, size_t *size, size_t room, calve_bytes input) {
    contexts *c = own_contexts();
    if (!c->zstd_unpacker) c->zstd_unpacker = ZSTD_createDCtx();
    if (!c->zstd_unpacker) return OUT_OF_MEMORY;
    *size = ZSTD_decompressDCtx(c->zstd_unpacker, out, room, input.data, input.size);
    if (!ZSTD_isError(*size)) return UNPACKED;
    return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? TOO_LONG : DAMAGED;
}

/* A gzip stream may have several members. */
static outcome unpack_deflate(uint8_t *out, size_t *size, size_t room, bool gzip, calve_bytes input) {
    contexts *c = own_contexts();
    if (!c->inflater) c->inflater = libdeflate_alloc_decompressor();
    if (!c->inflater) return OUT_OF_MEMORY;
    do {
        size_t used, made;
        enum libdeflate_result result =
            (gzip ? libdeflate_gzip_decompress_ex : libdeflate_deflate_decompress_ex)(
                c->inflater, input.data, input.size, out + *size, room - *size, &used, &made);
        if (result != LIBDEFLATE_SUCCESS) return result == LIBDEFLATE_INSUFFICIENT_SPACE ? TOO_LONG : DAMAGED;
        *size += made;
        input = (calve_bytes){input.data + used, input.size - used};
    } while (gzip && input.size);
    return UNPACKED;
}

static outcome unpack_snappy(uint8_t *out, size_t *size, size_t room, calve_bytes input) {
    *size = room;
    snappy_status result = snappy_uncompress((const char *)input.data, input.size, (char *)out, size);
    if (result == SNAPPY_OK) return UNPACKED;
    return result == SNAPPY_BUFFER_TOO_SMALL ? TOO_LONG : DAMAGED;
}

/* BrotliDecoderDecompress() gives one answer for damage and for a lack of memory. */
static outcome unpack_brotli(uint8_t *out, size_t *size, size_t room, calve_bytes input) {
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!state) return OUT_OF_MEMORY;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state, &input.size, &input.data, &room, &out, size);
    BrotliDecoderErrorCode code =
        result == BROTLI_DECODER_RESULT_ERROR ? BrotliDecoderGetErrorCode(state) : BROTLI_DECODER_NO_ERROR;
    BrotliDecoderDestroyInstance(state);
    if (result == BROTLI_DECODER_RESULT_SUCCESS) return UNPACKED;
    if (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT) return TOO_LONG;
    bool is_allocation = code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES &&
                         code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES;
    return is_allocation ? OUT_OF_MEMORY : DAMAGED;
}

static outcome unpack_lz4_block(uint8_t *out, size_t *size, size_t room, calve_bytes input) {
    if (input.size > INT32_MAX || room > INT32_MAX) return DAMAGED;
    int made = LZ4_decompress_safe((const char *)input.data, (char *)out, (int)input.size, (int)room);
    *size = (size_t)made;
    return made < 0 ? DAMAGED : UNPACKED;
}

/* Hadoop gives the length of what it was asked to write, and then as many blocks as that took, each after its
 * own length. Both are big-endian. */
static bool is_lz4_hadoop(uint8_t *out, size_t room, calve_bytes input) {
    calve_cursor c = calve_cursor_of(input);
    for (calve_bytes length, block; calve_cursor_left(&c);) {
        if (!calve_cursor_take(&length, &c, 4)) return false;
        size_t left = calve_load_be32(length.data), made;
        if (left > room) return false;
        room -= left;
        do {
            if (!calve_cursor_take(&length, &c, 4) ||
                !calve_cursor_take(&block, &c, calve_load_be32(length.data)) ||
                unpack_lz4_block(out, &made, left, block) != UNPACKED)
                return false;
            out += made;
            left -= made;
        } while (left);
    }
    return room == 0;
}

static outcome unpack_lz4_legacy(uint8_t *out, size_t *size, size_t room, calve_bytes input) {
    const uint32_t frame_magic = 0x184D2204;
    *size = room;
    if (is_lz4_hadoop(out, room, input)) return UNPACKED;
    if (input.size < 4 || calve_load_le32(input.data) != frame_magic)
        return unpack_lz4_block(out, size, room, input);
    LZ4F_dctx *context;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION))) return OUT_OF_MEMORY;
    size_t left = LZ4F_decompress(context, out, size, input.data, &input.size, NULL);
    LZ4F_freeDecompressionContext(context);
    return left ? DAMAGED : UNPACKED;
}

static outcome unpack(uint8_t *out, size_t *size, size_t room, calve_codec codec, calve_bytes input) {
    input.data = calve_cursor_of(input).pos;
    *size = 0;
    switch (codec) {
    case CALVE_CODEC_NONE:
        if (input.size > room) return TOO_LONG;
        memcpy(out, input.data, *size = input.size);
        return UNPACKED;
    case CALVE_CODEC_SNAPPY: return unpack_snappy(out, size, room, input);
    case CALVE_CODEC_GZIP:
    case CALVE_CODEC_DEFLATE: return unpack_deflate(out, size, room, codec == CALVE_CODEC_GZIP, input);
    case CALVE_CODEC_ZSTD: return unpack_zstd(out, size, room, input);
    case CALVE_CODEC_BROTLI: return unpack_brotli(out, size, room, input);
    case CALVE_CODEC_LZ4_RAW: return unpack_lz4_block(out, size, room, input);
    default: return unpack_lz4_legacy(out, size, room, input);
    }
}

static calve_status report(outcome result, calve_codec codec, size_t room, calve_error *err) {
    if (result == OUT_OF_MEMORY) return calve_error_nomem(err);
    if (result == DAMAGED)
        return calve_error_set(err, CALVE_CORRUPT, "%s data is damaged", codec_name(codec));
    return calve_error_set(err, CALVE_CORRUPT, "%s data holds more than %zu bytes", codec_name(codec), room);
}

calve_status calve_decompress(uint8_t *out, size_t size, calve_codec codec, calve_bytes input,
                              calve_error *err) {
    if (size == 0 && input.size == 0) return CALVE_OK;
    uint8_t nothing;
    size_t made;
    outcome result = unpack(size ? out : &nothing, &made, size, codec, input);
    if (result != UNPACKED) return report(result, codec, size, err);
    if (made == size) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "%s data holds %zu bytes, not %zu", codec_name(codec), made,
                           size);
}

/* It never trusts a size that the input states, so the memory taken follows what really comes out. */
calve_status calve_decompress_unsized(calve_buf *out, size_t limit, calve_codec codec, calve_bytes input,
                                      calve_error *err) {
    if (codec == CALVE_CODEC_SNAPPY &&
        snappy_validate_compressed_buffer((const char *)input.data, input.size) != SNAPPY_OK)
        return report(DAMAGED, codec, 0, err);
    size_t guess = codec == CALVE_CODEC_NONE
                       ? input.size
                       : CALVE_MAX(input.size * 8 + FIRST_GUESS, out->capacity - out->size);
    for (size_t room = CALVE_MIN(guess, limit);; room = room > limit / 4 ? limit : room * 4) {
        size_t made;
        CALVE_TRY(calve_buf_reserve(out, room, err));
        outcome result = unpack(out->data + out->size, &made, room, codec, input);
        if (result == UNPACKED) {
            out->size += made;
            return CALVE_OK;
        }
        if (result != TOO_LONG || room == limit) return report(result, codec, limit, err);
    }
}

uint32_t calve_crc32(uint32_t crc, calve_bytes bytes) {
    return bytes.size ? libdeflate_crc32(crc, bytes.data, bytes.size) : crc;
}
