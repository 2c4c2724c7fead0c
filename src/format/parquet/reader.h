/* reader.h: Parquet's side of calve_datafile_ops, where backend.h gives each contract. */
#ifndef CALVE_FORMAT_PARQUET_READER_H
#define CALVE_FORMAT_PARQUET_READER_H

#include "format/backend.h"

CALVE_MUST_USE calve_status calve_pq_reader_open(calve_reader **out, calve_datafile *datafile,
                                                 const calve_type *projection, const calve_bitset *wanted,
                                                 calve_pool *pool, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_reader_read(calve_column *batch, calve_reader *reader, uint64_t first,
                                                 size_t count, const uint8_t *mask, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_reader_stretch(calve_stretch *out, calve_reader *reader, uint64_t first,
                                                    calve_error *err);
CALVE_MUST_USE calve_status calve_pq_reader_indices(uint32_t *out, calve_reader *reader, uint64_t first,
                                                    size_t count, calve_error *err);
uint64_t calve_pq_reader_announce(calve_reader *reader, uint64_t most_bytes);
void calve_pq_reader_free(calve_reader *reader);

CALVE_MUST_USE calve_status calve_pq_prune(calve_bitset *rows, calve_datafile *datafile,
                                           const calve_type *schema, const calve_expr *condition,
                                           calve_error *err);

#endif
