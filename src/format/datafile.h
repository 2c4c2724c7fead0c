/* datafile.h: reading Parquet and Avro files by field id and row position.
 *
 * Every failure's message names the file. Nothing here knows about deletes. */
#ifndef CALVE_FORMAT_DATAFILE_H
#define CALVE_FORMAT_DATAFILE_H

#include "base/bitset.h"
#include "column/rows.h"
#include "expr/expr.h"
#include "format/mapping.h"
#include "storage/io.h"

typedef enum calve_format_kind { CALVE_PARQUET, CALVE_AVRO, CALVE_PUFFIN, CALVE_ORC } calve_format_kind;

typedef struct calve_datafile_options {
    const calve_mapping *mapping;
    /* Identity partition values, in the types that readers will ask for. As in Java they win over the file.
     */
    const calve_constant *constants;
    size_t constant_count;
    /* A file from outside any table: its ids are ignored, and its fields numbered afresh. */
    bool standalone;
} calve_datafile_options;

typedef struct calve_datafile calve_datafile;
typedef struct calve_reader calve_reader;
typedef struct calve_row_filter calve_row_filter;

/* It does not change once open, so threads share it. It is the first member of each format's own struct. */
struct calve_datafile {
    const struct calve_datafile_ops *ops;
    calve_format_kind format;
    calve_file *file;
    calve_datafile_options options;
    uint64_t row_count;
    /* What it stores, in the nearest Iceberg types. A field that has none is absent, and its reason is kept
     * in `refusal`: only a standalone file, or a reader that wants the field, is refused for it. */
    const calve_type *schema;
    const char *refusal;
    /* The first row of each row group or run of blocks: where a reader starts at no cost. */
    const uint64_t *splits;
    size_t split_count;
};

/* It takes `file`, even on failure. What `options` points to must outlive it; NULL means none. */
CALVE_MUST_USE calve_status calve_datafile_open(calve_datafile **out, calve_file *file,
                                                calve_format_kind format,
                                                const calve_datafile_options *options, calve_error *err);
void calve_datafile_close(calve_datafile *datafile);

/* Clears the rows that statistics, the page index or bloom filters prove not to match. `schema` has the
 * condition's columns. */
CALVE_MUST_USE calve_status calve_datafile_prune(calve_bitset *rows, calve_datafile *datafile,
                                                 const calve_type *schema, const calve_expr *condition,
                                                 calve_error *err);

/* Reads the fields of `projection` by id at every depth, promoting types. A field that the file lacks gets
 * its initial default or NULL, and is an error if required. One thread uses a reader; with a `pool` it
 * spreads its columns over more. `wanted`, which may be NULL, has every row that will be asked for, to plan
 * the I/O by. */
CALVE_MUST_USE calve_status calve_reader_open(calve_reader **out, calve_datafile *datafile,
                                              const calve_type *projection, const calve_bitset *wanted,
                                              calve_pool *pool, calve_error *err);
/* Appends those of the `count` rows from `first` whose mask byte is 1, or all for a NULL mask. Each call
 * starts at or after the end of the last. Pages with no wanted row are not decompressed. The first children
 * of `batch` are the projection's, and any after them are left alone. */
CALVE_MUST_USE calve_status calve_reader_read(calve_column *batch, calve_reader *reader, uint64_t first,
                                              size_t count, const uint8_t *mask, calve_error *err);
void calve_reader_free(calve_reader *reader);

/* Tells a remote store what such a reader would fetch, unless that is more than `most_bytes`. Returns the
 * size, or UINT64_MAX if it cannot tell. It is only a hint, so a failure is left for the reader to find. */
uint64_t calve_datafile_announce(calve_datafile *datafile, const calve_type *projection,
                                 const calve_bitset *wanted, uint64_t most_bytes);

/* Evaluates a condition on a file's rows, on dictionaries where it can. It moves forward as a reader does. */
CALVE_MUST_USE calve_status calve_row_filter_open(calve_row_filter **out, calve_datafile *datafile,
                                                  const calve_type *schema, const calve_expr *condition,
                                                  const calve_bitset *wanted, calve_error *err);
/* Clears the mask byte of each row for which it is not TRUE. Rows already cleared raise no error. */
CALVE_MUST_USE calve_status calve_row_filter_apply(uint8_t *mask, calve_row_filter *filter, uint64_t first,
                                                   size_t count, calve_error *err);
void calve_row_filter_free(calve_row_filter *filter);

/* All the rows of a standalone file. It takes `datafile`, even on failure. */
CALVE_MUST_USE calve_status calve_datafile_rows(calve_rows **out, calve_datafile *datafile, calve_pool *pool,
                                                calve_error *err);

#endif
