/* splice_check.h: proof that a spliced file holds exactly the kept rows of its source.
 *
 * Decompressing both files again would cost more than the splice, so the proof has two halves.
 *   - While the splicer works, a witness is shown each new page before compression, beside its source page.
 *     It decodes the new one, confirms that it holds the source's levels and values at the kept rows, and
 *     remembers its checksum and its range of values.
 *   - Afterwards the check walks the pages of both files as storage returns them. Each new page must be one
 *     that the witness saw, or equal in every byte to a source page that lost no row and whose dictionary
 *     entries have not changed.
 *
 * It shares the page decoders with the splicer, and none of its filtering. It trusts the compression library,
 * and the source's own statistics for pages that were copied. Supplied fields are the caller's to check. */
#ifndef CALVE_FORMAT_PARQUET_SPLICE_CHECK_H
#define CALVE_FORMAT_PARQUET_SPLICE_CHECK_H

#include "format/writer.h"

typedef struct calve_splice_witness calve_splice_witness;

/* For the `witness` of one calve_splice_request. It keeps copies of what it needs, so the source and the
 * request may go before the check. A splice that it catches out fails at once with CALVE_VERIFY_FAILED. */
CALVE_MUST_USE calve_status calve_splice_witness_new(calve_splice_witness **out, calve_error *err);
void calve_splice_witness_free(calve_splice_witness *witness);

typedef struct calve_splice_part {
    calve_splice_witness *witness;
    calve_datafile *source;
    const calve_bitset *keep; /* must be the rows that the witness saw kept */
} calve_splice_part;

/* `spliced` is the new file, opened from storage, and `parts` its sources in order. For each column that was
 * not supplied it checks row counts, page checksums, the origin of every page, and that the file's statistics
 * and `metrics` count its NULLs and enclose its values. A failure is CALVE_VERIFY_FAILED, and names the
 * column and the source's row. */
CALVE_MUST_USE calve_status calve_splice_check(const calve_splice_part *parts, size_t part_count,
                                               calve_datafile *spliced, const calve_metrics *metrics,
                                               size_t metrics_count, calve_pool *pool, calve_error *err);

/* After a failure, the source's row at or after which it lies, or -1 if it was not about particular rows. */
int64_t calve_splice_faulty_row(const calve_splice_witness *witness);

#endif
