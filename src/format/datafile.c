/* datafile.c: hands each call to the file's format, and puts the file's name on what goes wrong. */
#include "format/backend.h"

#include "base/mem.h"
#include "column/scalar.h"

calve_status calve_datafile_blame(calve_status st, const calve_file *file, calve_error *err) {
    if (st == CALVE_OK) return st;
    if (st == CALVE_IO && strstr(err->message, file->path)) return st; /* storage has named it */
    return calve_error_wrap(err, st, "%s", file->path);
}

static calve_status check_standalone(const calve_type *type, calve_error *err) {
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        for (size_t j = 0; j < i; j++)
            if (strcmp(field->name, type->fields[j].name) == 0)
                return calve_error_set(err, CALVE_UNSUPPORTED, "two columns are named %s", field->name);
        if (!calve_utf8_valid(calve_bytes_of(field->name)))
            return calve_error_set(err, CALVE_CORRUPT, "a column's name is not UTF-8");
        CALVE_TRY(check_standalone(field->type, err));
    }
    return CALVE_OK;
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
    if (st == CALVE_OK && given.standalone)
        st = datafile->refusal ? calve_error_set(err, CALVE_UNSUPPORTED, "%s", datafile->refusal)
                               : check_standalone(datafile->schema, err);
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

typedef struct file_rows {
    calve_rows base;
    calve_datafile *datafile;
    calve_reader *reader;
    calve_column batch;
    uint64_t next;
    size_t batch_rows;
} file_rows;

/* Text from outside a table is checked once, here, so that no table ever holds a string that others reject.
 */
static calve_status check_text(const calve_column *column, const char *name, calve_error *err) {
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(check_text(&column->children[i],
                             column->type->kind == CALVE_STRUCT ? column->type->fields[i].name : name, err));
    if (column->type->kind != CALVE_STRING) return CALVE_OK;

    calve_bytes all = calve_buf_view(&column->values);
    const int32_t *offsets = calve_column_offsets(column);
    bool valid = calve_utf8_valid(all);
    for (size_t row = 0; row < column->length && (size_t)offsets[row] < all.size; row++)
        valid &= (all.data[offsets[row]] & 0xC0) != 0x80; /* no value starts inside a character */
    return valid ? CALVE_OK
                 : calve_error_set(err, CALVE_CORRUPT, "column %s holds text that is not UTF-8", name);
}

static calve_status next_batch(calve_column **batch, calve_rows *rows, calve_error *err) {
    file_rows *r = (file_rows *)rows;
    size_t count = CALVE_MIN(r->datafile->row_count - r->next, r->batch_rows);
    if (count == 0) return CALVE_OK;
    calve_column_clear(&r->batch);
    r->next += count;
    CALVE_TRY(calve_reader_read(&r->batch, r->reader, r->next - count, count, NULL, err));
    CALVE_TRY(calve_datafile_blame(check_text(&r->batch, "", err), r->datafile->file, err));
    r->batch_rows = calve_batch_rows(&r->batch, CALVE_BATCH_ROWS);
    *batch = &r->batch;
    return CALVE_OK;
}

static void free_rows(calve_rows *rows) {
    file_rows *r = (file_rows *)rows;
    calve_column_free(&r->batch);
    calve_reader_free(r->reader);
    calve_datafile_close(r->datafile);
    calve_free(r);
}

calve_status calve_datafile_rows(calve_rows **out, calve_datafile *datafile, calve_pool *pool,
                                 calve_error *err) {
    static const calve_rows_ops ops = {.next = next_batch, .free = free_rows};
    *out = NULL;
    file_rows *r = CALVE_NEW(file_rows, 1);
    if (!r) {
        calve_datafile_close(datafile);
        return calve_error_nomem(err);
    }
    *r = (file_rows){.base = {&ops, datafile->schema, datafile->row_count}, .datafile = datafile};
    r->batch_rows = calve_batch_rows(&r->batch, CALVE_BATCH_ROWS);
    calve_status st;
    CALVE_CHECK(calve_column_init(&r->batch, datafile->schema, err));
    CALVE_CHECK(calve_reader_open(&r->reader, datafile, datafile->schema, NULL, pool, err));
    *out = &r->base;
done:
    if (st != CALVE_OK) free_rows(&r->base);
    return st;
}
