/* writer.h: writing one Parquet or Avro file, and learning what its manifest entry should say. */
#ifndef CALVE_FORMAT_WRITER_H
#define CALVE_FORMAT_WRITER_H

#include "format/codec.h"
#include "format/datafile.h"

typedef struct calve_write_options {
    calve_format_kind format;
    calve_codec codec;
    int level;
    bool codec_is_default; /* the table names none, so a splice may keep its source's */
    bool v2_pages;
    int64_t row_group_bytes, page_bytes, page_rows, dictionary_bytes;
    const calve_props *properties;  /* for the settings of single columns: metrics and bloom filters */
    const calve_type *table_schema; /* whose names those settings use */
    const int32_t *sort_ids;        /* fields that get bounds unless a setting of their own says not */
    size_t sort_id_count;
    bool full_metrics;    /* untruncated, whatever the properties say */
    calve_props metadata; /* for the file's own key-value section */
} calve_write_options;

/* Reads write.format.default, write.parquet.* and write.avro.*, or their write.delete.* twins, with Java's
 * defaults. It borrows its arguments, and `properties` and `table_schema` may be NULL. */
CALVE_MUST_USE calve_status calve_write_options_init(calve_write_options *out, const calve_props *properties,
                                                     const calve_type *table_schema, bool for_deletes,
                                                     calve_error *err);

typedef struct calve_written {
    int64_t record_count, file_size;
    const calve_metrics *metrics; /* by ascending id, as write.metadata.metrics.* allows */
    size_t metrics_count;
    const int64_t *split_offsets;
    size_t split_count;
} calve_written;

typedef struct calve_writer calve_writer;

/* It borrows its arguments. With a `pool`, columns are encoded in parallel. */
CALVE_MUST_USE calve_status calve_writer_open(calve_writer **out, calve_sink *sink, const calve_type *schema,
                                              const calve_write_options *options, calve_pool *pool,
                                              calve_error *err);
/* The first children of `batch` are the schema's. A NULL in a required field is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_writer_write(calve_writer *writer, const calve_column *batch,
                                               calve_error *err);
/* An estimate of the file's size if it ended now. */
uint64_t calve_writer_size(const calve_writer *writer);
/* Ends the file and finishes the sink. */
CALVE_MUST_USE calve_status calve_writer_finish(calve_written *out, calve_arena *arena, calve_writer *writer,
                                                calve_error *err);
void calve_writer_free(calve_writer *writer);

#endif
