/* backend.h: what a file format implements behind datafile.h and writer.h. */
#ifndef CALVE_FORMAT_BACKEND_H
#define CALVE_FORMAT_BACKEND_H

#include "format/datafile.h"
#include "format/writer.h"

/* The first member of a format's own reader. The callers in datafile.c add the file's name to failures. */
struct calve_reader {
    calve_datafile *datafile;
    uint64_t passed; /* the end of the last read, which datafile.c keeps; zero it */
};

/* Rows of one column that are stored alike. */
typedef struct calve_stretch {
    uint64_t end; /* the row after the last */
    /* The values that the rows' indices stand for, with NULL as the last. NULL if the rows hold no indices.
     */
    const calve_column *dictionary;
    uint64_t dictionary_serial; /* never 0; it changes whenever the dictionary does */
} calve_stretch;

typedef struct calve_datafile_ops {
    calve_status (*open_reader)(calve_reader **out, calve_datafile *datafile, const calve_type *projection,
                                const calve_bitset *wanted, calve_pool *pool, calve_error *err);
    calve_status (*read)(calve_column *batch, calve_reader *reader, uint64_t first, size_t count,
                         const uint8_t *mask, calve_error *err);
    void (*free_reader)(calve_reader *reader);
    /* Optional, as a pair, for a reader of one field. They move forward together with `read`. The first tells
     * how the rows from `first` on are stored, without decompressing them, and the second reads rows of that
     * stretch as indices into its dictionary. */
    calve_status (*stretch)(calve_stretch *out, calve_reader *reader, uint64_t first, calve_error *err);
    calve_status (*read_indices)(uint32_t *out, calve_reader *reader, uint64_t first, size_t count,
                                 calve_error *err);
    /* Optional, as in calve_datafile_announce(). */
    uint64_t (*announce)(calve_reader *reader, uint64_t most_bytes);
    /* Optional. */
    calve_status (*prune)(calve_bitset *rows, calve_datafile *datafile, const calve_type *schema,
                          const calve_expr *condition, calve_error *err);
    void (*close)(calve_datafile *datafile); /* all but `file` */
} calve_datafile_ops;

/* Puts the file's name before a failure's message, and returns `st`. */
calve_status calve_datafile_blame(calve_status st, const calve_file *file, calve_error *err);
/* CALVE_CORRUPT, naming the file, if it does not have all of these rows. */
CALVE_MUST_USE calve_status calve_datafile_check_rows(const calve_datafile *datafile, uint64_t first,
                                                      uint64_t count, calve_error *err);

/* The value that the file's partition gives a field, or NULL if it gives none. */
const calve_value *calve_datafile_constant(const calve_datafile *datafile, int32_t field_id);
/* Refuses a standalone file unless all its columns could be a table's. */
CALVE_MUST_USE calve_status calve_standalone_check(const calve_datafile *datafile, calve_error *err);

/* They borrow `file`, and `options` is not NULL. */
CALVE_MUST_USE calve_status calve_parquet_open(calve_datafile **out, calve_file *file,
                                               const calve_datafile_options *options, calve_error *err);
CALVE_MUST_USE calve_status calve_avro_open(calve_datafile **out, calve_file *file,
                                            const calve_datafile_options *options, calve_error *err);

/* The first member of a format's own writer. */
struct calve_writer {
    calve_status (*write)(calve_writer *writer, const calve_column *batch, calve_error *err);
    uint64_t (*size)(const calve_writer *writer);
    calve_status (*finish)(calve_written *out, calve_arena *arena, calve_writer *writer, calve_error *err);
    void (*free)(calve_writer *writer);
};

CALVE_MUST_USE calve_status calve_parquet_writer_open(calve_writer **out, calve_sink *sink,
                                                      const calve_type *schema,
                                                      const calve_write_options *options, calve_pool *pool,
                                                      calve_error *err);
CALVE_MUST_USE calve_status calve_avro_writer_open(calve_writer **out, calve_sink *sink,
                                                   const calve_type *schema,
                                                   const calve_write_options *options, calve_error *err);

#endif
