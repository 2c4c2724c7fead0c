/* datafile.c: hands each call to the file's format, and puts the file's name on what goes wrong. */
#include "format/backend.h"

calve_status calve_datafile_blame(calve_status st, const calve_file *file, calve_error *err) {
    if (st == CALVE_OK) return st;
    if (st == CALVE_IO && strstr(err->message, file->path)) return st; /* storage has named it */
    return calve_error_wrap(err, st, "%s", file->path);
}

const calve_value *calve_datafile_constant(const calve_datafile *datafile, int32_t field_id) {
    const calve_datafile_options *options = &datafile->options;
    for (size_t i = 0; i < options->constant_count; i++)
        if (options->constants[i].field_id == field_id) return &options->constants[i].value;
    return NULL;
}

static calve_status open_format(calve_datafile **out, calve_file *file, calve_format_kind format,
                                const calve_datafile_options *options, calve_error *err) {
    switch (format) {
    case CALVE_PARQUET: return calve_parquet_open(out, file, options, err);
    case CALVE_AVRO: return calve_avro_open(out, file, options, err);
    case CALVE_ORC: return calve_error_set(err, CALVE_UNSUPPORTED, "ORC files are not supported");
    default: return calve_error_set(err, CALVE_CORRUPT, "a Puffin file holds no rows");
    }
}

calve_status calve_datafile_open(calve_datafile **out, calve_file *file, calve_format_kind format,
                                 const calve_datafile_options *options, calve_error *err) {
    *out = NULL;
    const calve_datafile_options given = options ? *options : (calve_datafile_options){0};
    calve_datafile *datafile = NULL;
    calve_status st = open_format(&datafile, file, format, &given, err);
    if (st == CALVE_OK && given.standalone) st = calve_standalone_check(datafile, err);
    if (st == CALVE_OK) {
        *out = datafile;
        return st;
    }
    calve_datafile_blame(st, file, err);
    if (datafile) datafile->ops->close(datafile);
    calve_file_close(file);
    return st;
}

void calve_datafile_close(calve_datafile *datafile) {
    if (!datafile) return;
    calve_file *file = datafile->file;
    datafile->ops->close(datafile);
    calve_file_close(file);
}

static calve_status miscounted(const calve_datafile *datafile, uint64_t expected, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "%s: it has %" PRIu64 " rows, not %" PRIu64,
                           datafile->file->path, datafile->row_count, expected);
}

calve_status calve_datafile_prune(calve_bitset *rows, calve_datafile *datafile, const calve_type *schema,
                                  const calve_expr *condition, calve_error *err) {
    if (!condition || !datafile->ops->prune) return CALVE_OK;
    if (rows->size != datafile->row_count) return miscounted(datafile, rows->size, err);
    return calve_datafile_blame(datafile->ops->prune(rows, datafile, schema, condition, err), datafile->file,
                                err);
}

calve_status calve_datafile_check_rows(const calve_datafile *datafile, uint64_t first, uint64_t count,
                                       calve_error *err) {
    if (first <= datafile->row_count && count <= datafile->row_count - first) return CALVE_OK;
    return miscounted(datafile, first + count, err);
}

calve_status calve_reader_open(calve_reader **out, calve_datafile *datafile, const calve_type *projection,
                               const calve_bitset *wanted, calve_pool *pool, calve_error *err) {
    *out = NULL;
    calve_status st = datafile->ops->open_reader(out, datafile, projection, wanted, pool, err);
    return calve_datafile_blame(st, datafile->file, err);
}

uint64_t calve_datafile_announce(calve_datafile *datafile, const calve_type *projection,
                                 const calve_bitset *wanted, uint64_t most_bytes) {
    calve_reader *reader;
    calve_error ignored;
    if (!datafile->ops->announce || !datafile->file->ops->prefetch ||
        calve_reader_open(&reader, datafile, projection, wanted, NULL, &ignored) != CALVE_OK)
        return UINT64_MAX;
    uint64_t size = datafile->ops->announce(reader, most_bytes);
    calve_reader_free(reader);
    return size;
}

calve_status calve_reader_read(calve_column *batch, calve_reader *reader, uint64_t first, size_t count,
                               const uint8_t *mask, calve_error *err) {
    const calve_datafile *datafile = reader->datafile;
    CALVE_TRY(calve_datafile_check_rows(datafile, first, count, err));
    if (count == 0) return CALVE_OK;
    assert(first >= reader->passed);
    reader->passed = first + count;
    return calve_datafile_blame(datafile->ops->read(batch, reader, first, count, mask, err), datafile->file,
                                err);
}

void calve_reader_free(calve_reader *reader) {
    if (reader) reader->datafile->ops->free_reader(reader);
}
