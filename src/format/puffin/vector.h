/* vector.h: deletion vectors, the Puffin spec's blobs of type deletion-vector-v1. */
#ifndef CALVE_FORMAT_PUFFIN_VECTOR_H
#define CALVE_FORMAT_PUFFIN_VECTOR_H

#include "base/bitset.h"
#include "storage/io.h"

/* What a manifest entry says of a vector: content_offset, content_size_in_bytes and record_count. */
typedef struct calve_vector_place {
    int64_t offset, size, cardinality;
} calve_vector_place;

/* Adds the vector's positions to `rows`. A wrong length, checksum or cardinality, or a position beyond the
 * size of `rows`, is CALVE_CORRUPT and names the file. */
CALVE_MUST_USE calve_status calve_vector_read(calve_bitset *rows, calve_file *file, calve_vector_place place,
                                              calve_error *err);

/* CALVE_CORRUPT unless the file ends as a Puffin footer does. */
CALVE_MUST_USE calve_status calve_vector_check_end(calve_file *file, calve_error *err);

/* Writes any number of vectors to one Puffin file. */
typedef struct calve_vector_writer calve_vector_writer;

/* It borrows `sink`, which is empty. */
CALVE_MUST_USE calve_status calve_vector_writer_open(calve_vector_writer **out, calve_sink *sink,
                                                     calve_error *err);
/* `data_file` is the path exactly as the data file's manifest entry has it. */
CALVE_MUST_USE calve_status calve_vector_writer_add(calve_vector_place *out, calve_vector_writer *writer,
                                                    const char *data_file, const calve_bitset *deleted,
                                                    calve_error *err);
/* Writes the footer and finishes the sink, whose size is then the file's. */
CALVE_MUST_USE calve_status calve_vector_writer_finish(calve_vector_writer *writer, calve_error *err);
void calve_vector_writer_free(calve_vector_writer *writer);

#endif
