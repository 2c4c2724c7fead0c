/* splice.h: rewriting a Parquet file without some of its rows, and without decoding what does not change.
 *
 * A page that loses no row is copied as compressed bytes. A page that loses some is filtered where it stands,
 * as levels, dictionary indices and plain values, and compressed again; no column is ever built. Pages and
 * row groups that lose every row vanish. The footer, statistics and page index are made afresh.
 *
 * No removed value survives:
 *   - A dictionary entry that only removed rows used is dropped. Surviving pages are searched for such
 *     entries until each is found in use. The last entries then move into the holes, so only
 *     the pages that use those change. Entries that no row ever used, which some writers store, go too.
 *   - The bounds of a page that changes come from its values. An untouched page keeps its old bounds, or is
 *     decoded if it had none. The bounds of chunks and of the file come from the pages'.
 *   - The bloom filter of a chunk that loses a row is built again.
 *
 * The chunks of a row group are spliced in parallel, as are slices of a large chunk. Memory stays near a row
 * group's compressed size. */
#ifndef CALVE_FORMAT_PARQUET_SPLICE_H
#define CALVE_FORMAT_PARQUET_SPLICE_H

#include "format/writer.h"

typedef struct calve_splice_witness calve_splice_witness; /* splice_check.h */

/* Appends to `batch` one row for each kept row among the `count` source rows from `first`. The batch arrives
 * empty, with a child for each supplied field in the schema's order; the callback sets its length too. Calls
 * come one at a time in ascending order, perhaps on different threads, and skip ranges with no kept row. */
typedef calve_status (*calve_supply_fn)(calve_column *batch, void *context, uint64_t first, size_t count,
                                        calve_error *err);

typedef struct calve_splice_request {
    const calve_type *schema; /* of the new file */
    const calve_write_options *options;
    /* Ids of top-level fields that are encoded afresh from `supply`, whether or not the source has them. */
    const int32_t *supplied;
    size_t supplied_count;
    calve_supply_fn supply;
    void *context;
    calve_splice_witness *witness; /* optional, and good for one splice */
} calve_splice_request;

/* Whether the source is Parquet in a codec that the options allow, and stores each field that is not supplied
 * as the writer would, under the same ids and with the same type, nullability and layout, and has no other
 * fields but supplied ones. Names and the order of fields may differ. */
bool calve_splice_fits(const calve_datafile *source, const calve_type *schema,
                       const calve_write_options *options, const int32_t *supplied, size_t supplied_count);

/* One new file, made of the row groups of any number of sources. It borrows its arguments. */
typedef struct calve_splicer calve_splicer;
CALVE_MUST_USE calve_status calve_splicer_open(calve_splicer **out, calve_sink *sink,
                                               const calve_type *schema, const calve_write_options *options,
                                               calve_error *err);
/* Appends the rows of `source` whose bit in `keep` is set. The request has the splicer's schema and options.
 * A source that does not fit is CALVE_UNSUPPORTED. */
CALVE_MUST_USE calve_status calve_splicer_add(calve_splicer *splicer, calve_datafile *source,
                                              const calve_bitset *keep, const calve_splice_request *request,
                                              calve_pool *pool, calve_error *err);
/* Ends the file and finishes the sink. */
CALVE_MUST_USE calve_status calve_splicer_finish(calve_written *out, calve_arena *arena,
                                                 calve_splicer *splicer, calve_error *err);
void calve_splicer_free(calve_splicer *splicer);

#endif
