/* reader.h: an open Avro data file, and its slots of calve_datafile_ops that read rows. */
#ifndef CALVE_FORMAT_AVRO_READER_H
#define CALVE_FORMAT_AVRO_READER_H

#include "format/avro/container.h"
#include "format/backend.h"

typedef struct calve_avro_datafile {
    calve_datafile base;
    calve_arena arena;
    calve_avro_file avro; /* its nodes have the ids that readers ask for */
} calve_avro_datafile;

CALVE_MUST_USE calve_status calve_avro_reader_open(calve_reader **out, calve_datafile *datafile,
                                                   const calve_type *projection, const calve_bitset *wanted,
                                                   calve_pool *pool, calve_error *err);
CALVE_MUST_USE calve_status calve_avro_reader_read(calve_column *batch, calve_reader *base, uint64_t first,
                                                   size_t count, const uint8_t *mask, calve_error *err);
void calve_avro_reader_free(calve_reader *base);

#endif
