/* codec.h: compression, over the libraries that do it. Contexts are kept for each thread. */
#ifndef CALVE_FORMAT_CODEC_H
#define CALVE_FORMAT_CODEC_H

#include "base/buf.h"

typedef enum calve_codec {
    CALVE_CODEC_NONE,
    CALVE_CODEC_SNAPPY,
    CALVE_CODEC_GZIP,
    CALVE_CODEC_DEFLATE, /* raw, as in Avro */
    CALVE_CODEC_ZSTD,
    CALVE_CODEC_BROTLI,
    CALVE_CODEC_LZ4_RAW,
    CALVE_CODEC_LZ4_HADOOP /* read only; also takes the raw and framed data that old writers labelled so */
} calve_codec;

enum { CALVE_DEFAULT_LEVEL = INT32_MIN };

/* Appends to `out`. */
CALVE_MUST_USE calve_status calve_compress(calve_buf *out, calve_codec codec, int level, calve_bytes input,
                                           calve_error *err);
/* The result must have exactly `size` bytes. */
CALVE_MUST_USE calve_status calve_decompress(uint8_t *out, size_t size, calve_codec codec, calve_bytes input,
                                             calve_error *err);
/* Appends a result of unknown size, refusing one over `limit`. For none, snappy, gzip, deflate and zstd. */
CALVE_MUST_USE calve_status calve_decompress_unsized(calve_buf *out, size_t limit, calve_codec codec,
                                                     calve_bytes input, calve_error *err);
/* zlib's CRC-32. Start from 0. */
uint32_t calve_crc32(uint32_t crc, calve_bytes bytes);

#endif
