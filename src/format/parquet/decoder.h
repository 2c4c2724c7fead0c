/* decoder.h: the values of one page, in any encoding, as physical values or as dictionary indices.
 *
 * NULLs are not among them. Every failure but exhausted memory is CALVE_CORRUPT or CALVE_UNSUPPORTED. */
#ifndef CALVE_FORMAT_PARQUET_DECODER_H
#define CALVE_FORMAT_PARQUET_DECODER_H

#include "format/parquet/runs.h"
#include "format/parquet/tree.h"

/* The most values that one read takes, so that a step's working arrays stay in the first-level cache. */
enum { CALVE_PQ_STEP = 1024 };

typedef struct calve_pq_decoder {
    int32_t encoding, physical;
    size_t width;
    calve_cursor bytes;            /* plain values, split streams, or the bytes after delta lengths */
    calve_runs runs;               /* indices or booleans */
    calve_deltas deltas, prefixes; /* integers or lengths, and the lengths of shared prefixes */
    size_t next;                   /* the position in split streams */
    calve_buf scratch;
    size_t previous_size; /* of the last value in `scratch`, from which the next takes its prefix */
} calve_pq_decoder;

static inline bool calve_pq_uses_dictionary(int32_t encoding) {
    return encoding == CALVE_PQ_RLE_DICTIONARY || encoding == CALVE_PQ_PLAIN_DICTIONARY;
}

/* CALVE_UNSUPPORTED unless values in this encoding can be read. */
CALVE_MUST_USE calve_status calve_pq_check_encoding(int32_t encoding, calve_error *err);

/* `*decoder` is zeroed, or has read another page and keeps its buffer. It borrows `values`, which lie inside
 * a calve_buf. The entries of a dictionary page are CALVE_PQ_PLAIN. */
CALVE_MUST_USE calve_status calve_pq_decoder_open(calve_pq_decoder *decoder, const calve_pq_node *leaf,
                                                  int32_t encoding, calve_bytes values, calve_error *err);
void calve_pq_decoder_free(calve_pq_decoder *decoder);

/* The next two take at most CALVE_PQ_STEP values. What they point to is followed by slack, need not be
 * aligned, and is valid until the next call. */
CALVE_MUST_USE calve_status calve_pq_decoder_fixed(const uint8_t **out, calve_pq_decoder *decoder,
                                                   size_t count, calve_error *err); /* of the leaf's width */
CALVE_MUST_USE calve_status calve_pq_decoder_bytes(calve_bytes *out, calve_pq_decoder *decoder, size_t count,
                                                   calve_error *err); /* for BYTE_ARRAY */
/* For a dictionary encoding. It checks that each index is below `entry_count`. */
CALVE_MUST_USE calve_status calve_pq_decoder_indices(uint32_t *out, calve_pq_decoder *decoder, size_t count,
                                                     size_t entry_count, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_decoder_skip(calve_pq_decoder *decoder, size_t count, calve_error *err);

#endif
