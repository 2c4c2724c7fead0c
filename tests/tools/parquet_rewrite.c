/* Rewrites a Parquet file, and prints as JSON what its manifest entry would say.
 *
 *     parquet_rewrite write  SOURCE TARGET      [PROPERTY=VALUE...]   through the reader and the writer
 *     parquet_rewrite splice SOURCE TARGET KEEP [PROPERTY=VALUE...]   KEEP is a file with a 0 or 1 byte for
 * each row
 *
 * A splice is checked. It exits with the status of any failure. */
#include <stdio.h>

#include "format/parquet/file.h"
#include "format/parquet/splice_check.h"
#include "support/splice_one.h"

typedef struct run {
    calve_arena arena;
    calve_env env;
    calve_io *io;
    calve_props properties;
    calve_write_options options;
    calve_datafile *source, *target;
    calve_sink *sink;
    calve_reader *reader;
    calve_writer *writer;
    calve_column batch;
    calve_buf mask;
    calve_bitset keep;
    calve_splice_witness *witness;
    calve_written written;
} run;

/* A file without field ids gets fresh ones. */
static calve_status open_parquet(calve_datafile **out, run *r, const char *path, bool standalone,
                                 calve_error *err) {
    calve_file *file;
    CALVE_TRY(calve_io_open(&file, r->io, path, err));
    CALVE_TRY(calve_datafile_open(out, file, CALVE_PARQUET,
                                  &(calve_datafile_options){.standalone = standalone}, err));
    if (standalone || calve_pq_file_of(*out)->tree.has_ids) return CALVE_OK;
    calve_datafile_close(*out);
    *out = NULL;
    return open_parquet(out, r, path, true, err);
}

static calve_status write_rows(run *r, calve_error *err) {
    const calve_type *schema = r->source->schema;
    CALVE_TRY(calve_reader_open(&r->reader, r->source, schema, NULL, r->env.pool, err));
    CALVE_TRY(calve_writer_open(&r->writer, r->sink, schema, &r->options, r->env.pool, err));
    CALVE_TRY(calve_column_init(&r->batch, schema, err));
    for (uint64_t row = 0; row < r->source->row_count; row += CALVE_BATCH_ROWS) {
        calve_column_clear(&r->batch);
        CALVE_TRY(calve_reader_read(&r->batch, r->reader, row,
                                    CALVE_MIN(r->source->row_count - row, CALVE_BATCH_ROWS), NULL, err));
        CALVE_TRY(calve_writer_write(r->writer, &r->batch, err));
    }
    return calve_writer_finish(&r->written, &r->arena, r->writer, err);
}

static calve_status splice_rows(run *r, const char *keep_path, calve_error *err) {
    CALVE_TRY(calve_io_read_all(&r->mask, r->io, keep_path, err));
    if (r->mask.size != r->source->row_count)
        return calve_error_set(err, CALVE_USAGE, "%s has the wrong size", keep_path);
    CALVE_TRY(calve_bitset_init(&r->keep, r->mask.size, false, err));
    calve_bitset_from_mask(&r->keep, 0, r->mask.data, r->mask.size);
    CALVE_TRY(calve_splice_witness_new(&r->witness, err));
    calve_splice_request request = {
        .schema = r->source->schema, .options = &r->options, .witness = r->witness};
    CALVE_TRY(splice_one(&r->written, &r->arena, r->sink, r->source, &r->keep, &request, r->env.pool, err));
    CALVE_TRY(open_parquet(&r->target, r, r->sink->path, false, err));
    return calve_splice_check(&(calve_splice_part){r->witness, r->source, &r->keep}, 1, r->target,
                              r->written.metrics, r->written.metrics_count, r->env.pool, err);
}

static calve_status rewrite(run *r, int argc, char **argv, calve_error *err) {
    bool splices = argc > 1 && strcmp(argv[1], "splice") == 0;
    if (argc < 4 + splices) return calve_error_set(err, CALVE_USAGE, "too few arguments");
    for (int i = 4 + splices; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (!equals) return calve_error_set(err, CALVE_USAGE, "%s is not PROPERTY=VALUE", argv[i]);
        *equals = '\0';
        CALVE_TRY(calve_props_set(&r->properties, &r->arena, argv[i], equals + 1, err));
    }
    CALVE_TRY(calve_pool_new(&r->env.pool, 2, err));
    CALVE_TRY(calve_io_new(&r->io, &r->env, NULL, err));
    CALVE_TRY(open_parquet(&r->source, r, argv[2], false, err));
    CALVE_TRY(calve_write_options_init(&r->options, &r->properties, r->source->schema, false, err));
    CALVE_TRY(calve_io_create(&r->sink, r->io, argv[3], err));
    return splices ? splice_rows(r, argv[4], err) : write_rows(r, err);
}

static void print_bound(const char *name, calve_bytes bound) {
    if (!bound.data) return;
    printf(", \"%s\": \"", name);
    for (size_t i = 0; i < bound.size; i++) printf("%02x", bound.data[i]);
    printf("\"");
}

static void print_written(const calve_written *written) {
    printf("{\"rows\": %" PRId64 ", \"size\": %" PRId64 ", \"splits\": [", written->record_count,
           written->file_size);
    for (size_t i = 0; i < written->split_count; i++)
        printf("%s%" PRId64, i ? ", " : "", written->split_offsets[i]);
    printf("], \"metrics\": [");
    for (size_t i = 0; i < written->metrics_count; i++) {
        const calve_metrics *m = &written->metrics[i];
        printf("%s{\"id\": %d, \"size\": %" PRId64 ", \"values\": %" PRId64 ", \"nulls\": %" PRId64
               ", \"nans\": %" PRId64,
               i ? ", " : "", m->field_id, m->size, m->values, m->nulls, m->nans);
        print_bound("lower", m->lower);
        print_bound("upper", m->upper);
        printf("}");
    }
    printf("]}\n");
}

int main(int argc, char **argv) {
    run r = {0};
    calve_error err;
    calve_status st = rewrite(&r, argc, argv, &err);
    if (st == CALVE_OK)
        print_written(&r.written);
    else
        (void)fprintf(stderr, "%s\n", err.message);
    calve_splice_witness_free(r.witness);
    calve_bitset_free(&r.keep);
    calve_buf_free(&r.mask);
    calve_column_free(&r.batch);
    calve_writer_free(r.writer);
    calve_reader_free(r.reader);
    calve_sink_free(r.sink);
    calve_datafile_close(r.source);
    calve_datafile_close(r.target);
    calve_io_free(r.io);
    calve_pool_free(r.env.pool);
    calve_arena_free(&r.arena);
    return (int)st;
}
