/* standalone.c: a Parquet or Avro file from outside any table, as a stream of rows.
 *
 * Its names and values are checked once, here, so that no table ever holds one that other engines reject. */
#include "base/mem.h"
#include "column/field_index.h"
#include "column/scalar.h"
#include "format/backend.h"

static calve_status check_names(const calve_type *type, calve_error *err) {
    for (const calve_field *field = type->fields; field && field < type->fields + type->field_count;
         field++) {
        calve_bytes name = calve_bytes_of(field->name);
        if (!calve_utf8_valid(name))
            return calve_error_set(err, CALVE_CORRUPT, "a column's name is not UTF-8");
        for (const calve_field *other = NULL; (other = calve_next_namesake(type, name, other)) != field;)
            if (strcmp(field->name, other->name) == 0)
                return calve_error_set(err, CALVE_UNSUPPORTED, "two columns are named %s", field->name);
        CALVE_TRY(check_names(field->type, err));
    }
    return CALVE_OK;
}

calve_status calve_standalone_check(const calve_datafile *datafile, calve_error *err) {
    if (datafile->refusal) return calve_error_set(err, CALVE_UNSUPPORTED, "%s", datafile->refusal);
    return check_names(datafile->schema, err);
}

static bool is_text(const calve_column *column) {
    calve_bytes all = calve_buf_view(&column->values);
    const int32_t *offsets = calve_column_offsets(column);
    bool valid = calve_utf8_valid(all);
    for (size_t row = 0; row < column->length && (size_t)offsets[row] < all.size; row++)
        valid &= (all.data[offsets[row]] & 0xC0) != 0x80; /* no value starts inside a character */
    return valid;
}

static bool lies_within_a_day(const calve_column *column) {
    const int64_t *times = CALVE_VALUES(column, int64_t);
    bool within = true;
    for (size_t row = 0; row < column->length; row++) within &= (uint64_t)times[row] < CALVE_MICROS_PER_DAY;
    return within;
}

static bool fits_precision(const calve_column *column) {
    const calve_int128 *decimals = CALVE_VALUES(column, calve_int128),
                       limit = calve_pow10(column->type->precision);
    bool fits = true;
    for (size_t row = 0; row < column->length; row++) fits &= decimals[row] > -limit && decimals[row] < limit;
    return fits;
}

static calve_status check_values(const calve_column *column, const char *name, calve_error *err) {
    const calve_type *type = column->type;
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(check_values(&column->children[i], type->kind == CALVE_STRUCT ? type->fields[i].name : name,
                               err));
    if (type->kind == CALVE_STRING && !is_text(column))
        return calve_error_set(err, CALVE_CORRUPT, "column %s holds text that is not UTF-8", name);
    if ((type->kind == CALVE_TIME && !lies_within_a_day(column)) ||
        (type->kind == CALVE_DECIMAL && !fits_precision(column)))
        return calve_error_set(err, CALVE_CORRUPT, "column %s holds a value that is out of range for %s",
                               name, CALVE_TYPE_NAME(type));
    return CALVE_OK;
}

typedef struct file_rows {
    calve_rows base;
    calve_datafile *datafile;
    calve_reader *reader;
    calve_column batch;
    uint64_t next;
    size_t batch_rows;
} file_rows;

static calve_status next_batch(calve_column **batch, calve_rows *rows, calve_error *err) {
    file_rows *r = (file_rows *)rows;
    size_t count = CALVE_MIN(r->datafile->row_count - r->next, r->batch_rows);
    if (count == 0) return CALVE_OK;
    calve_column_clear(&r->batch);
    r->next += count;
    CALVE_TRY(calve_reader_read(&r->batch, r->reader, r->next - count, count, NULL, err));
    CALVE_TRY(calve_datafile_blame(check_values(&r->batch, "", err), r->datafile->file, err));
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
