/* runs.h: decoders of Parquet's two integer streams: the hybrid of repeated and bit-packed runs, which holds
 * levels, dictionary indices and booleans, and DELTA_BINARY_PACKED.
 *
 * They borrow their bytes, which must lie inside a calve_buf, and may be copied to look ahead. Each function
 * returns false if the stream is malformed or ends too soon. */
#ifndef CALVE_FORMAT_PARQUET_RUNS_H
#define CALVE_FORMAT_PARQUET_RUNS_H

#include "base/cursor.h"

typedef struct calve_runs {
    calve_cursor rest; /* after the current run */
    unsigned width;
    size_t left;           /* values left in the current run */
    uint32_t value;        /* of a repeated run */
    const uint8_t *packed; /* of a packed run, else NULL */
    size_t next;           /* the position in a packed run */
    bool high_bit_first;
} calve_runs;

/* The bits that values up to `largest` need. */
static inline unsigned calve_bit_width(uint32_t largest) {
    return largest ? 32 - (unsigned)__builtin_clz(largest) : 0;
}

/* `width` is at most 32. */
calve_runs calve_runs_of(calve_bytes bytes, unsigned width);
/* One packed run with no header: PLAIN booleans or, high bit first, BIT_PACKED levels. `width` is 1 to 8. */
calve_runs calve_runs_of_packed(calve_bytes bytes, unsigned width, bool high_bit_first);

CALVE_MUST_USE bool calve_runs_read8(uint8_t *out, calve_runs *runs, size_t count); /* for widths up to 8 */
CALVE_MUST_USE bool calve_runs_read32(uint32_t *out, calve_runs *runs, size_t count);
CALVE_MUST_USE bool calve_runs_skip(calve_runs *runs, size_t count);
/* Skips `count` values if one repeated run shows that they all are `value`. Otherwise it skips none. */
CALVE_MUST_USE bool calve_runs_skip_if_all(calve_runs *runs, size_t count, uint32_t value);

typedef struct calve_deltas {
    calve_cursor rest; /* after the current miniblock */
    uint64_t left;     /* values left in the stream */
    uint64_t last, min_delta;
    bool started;
    size_t miniblock_count, miniblock_size;
    calve_bytes widths; /* of the block's miniblocks that are yet to start */
    const uint8_t *packed;
    unsigned width;
    size_t next; /* the position in the miniblock */
} calve_deltas;

CALVE_MUST_USE bool calve_deltas_open(calve_deltas *out, calve_bytes bytes);
/* Sums wrap, so the low half of each result is right for INT32. */
CALVE_MUST_USE bool calve_deltas_read(uint64_t *out, calve_deltas *deltas, size_t count);
/* The bytes that follow a stream that was just opened. */
CALVE_MUST_USE bool calve_deltas_after(calve_bytes *out, const calve_deltas *deltas);

#endif
