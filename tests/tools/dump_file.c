/* dump_file: prints Parquet or Avro files as JSON lines, one object for each row.
 *
 *     dump_file [--schema] [--readable] [--count] [--keep N M] FILE...
 *
 * --schema     print the Iceberg schema first
 * --readable   leave out the columns that Iceberg has no type for, rather than refuse the file
 * --count      read every value, but print only the number of rows
 * --keep N M   read through a mask that keeps the last N rows of every M
 *
 * A file that fails gets one line on standard error, and makes the exit status 1. */
#include <stdio.h>

#include "base/mem.h"
#include "column/schema.h"
#include "column/text.h"
#include "format/datafile.h"

typedef struct settings {
    bool schema, readable, count;
    int64_t keep, period;
} settings;

static calve_status print_schema(const calve_type *schema, calve_error *err) {
    json_t *json;
    CALVE_TRY(calve_type_to_json(&json, schema, err));
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
    return CALVE_OK;
}

typedef struct printer {
    const settings *settings;
    calve_buf line;
    uint64_t count;
} printer;

static calve_status print_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    printer *p = context;
    if (!calve_column_is_sound(batch)) abort();
    p->count += batch->length;
    for (size_t row = 0; !p->settings->count && row < batch->length; row++) {
        calve_buf_clear(&p->line);
        CALVE_TRY(calve_column_format_json(&p->line, batch, row, err));
        puts(calve_buf_text(&p->line));
    }
    return CALVE_OK;
}

/* These two take the file. */
static calve_status print_all(printer *p, calve_datafile *datafile, calve_error *err) {
    calve_rows *rows;
    CALVE_TRY(calve_datafile_rows(&rows, datafile, NULL, err));
    calve_status st = calve_rows_each(rows, print_batch, p, err);
    calve_rows_free(rows);
    return st;
}

static calve_status print_masked(printer *p, calve_datafile *datafile, calve_error *err) {
    uint64_t period = (uint64_t)p->settings->period, dropped = period - (uint64_t)p->settings->keep;
    calve_reader *reader = NULL;
    calve_column batch = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&batch, datafile->schema, err));
    CALVE_CHECK(calve_reader_open(&reader, datafile, datafile->schema, NULL, NULL, err));
    uint8_t mask[1500];
    for (uint64_t first = 0; first < datafile->row_count; first += sizeof mask) {
        size_t count = CALVE_MIN(datafile->row_count - first, sizeof mask);
        for (size_t i = 0; i < count; i++) mask[i] = (first + i) % period >= dropped;
        calve_column_clear(&batch);
        CALVE_CHECK(calve_reader_read(&batch, reader, first, count, mask, err));
        CALVE_CHECK(print_batch(p, &batch, 0, err));
    }
done:
    calve_reader_free(reader);
    calve_column_free(&batch);
    calve_datafile_close(datafile);
    return st;
}

static calve_status dump(calve_io *io, const char *path, const settings *s, calve_error *err) {
    const char *extension = strrchr(path, '.');
    calve_format_kind format = extension && strcmp(extension, ".avro") == 0 ? CALVE_AVRO : CALVE_PARQUET;
    calve_file *file;
    calve_datafile *datafile;
    CALVE_TRY(calve_io_open(&file, io, path, err));
    CALVE_TRY(calve_datafile_open(&datafile, file, format,
                                  &(calve_datafile_options){.standalone = !s->readable}, err));

    printer p = {.settings = s};
    calve_status st = s->schema ? print_schema(datafile->schema, err) : CALVE_OK;
    if (st != CALVE_OK)
        calve_datafile_close(datafile);
    else
        st = s->period > 0 ? print_masked(&p, datafile, err) : print_all(&p, datafile, err);
    if (st == CALVE_OK && s->count) printf("%" PRIu64 "\n", p.count);
    calve_buf_free(&p.line);
    return st;
}

int main(int argc, char **argv) {
    calve_mem_set_limit((size_t)1 << 30);
    calve_env env = {0};
    calve_error err;
    calve_io *io;
    if (calve_io_new(&io, &env, NULL, &err) != CALVE_OK) {
        fprintf(stderr, "error: %s\n", err.message);
        return 1;
    }
    settings s = {0};
    bool failed = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--schema") == 0) {
            s.schema = true;
        } else if (strcmp(argv[i], "--readable") == 0) {
            s.readable = true;
        } else if (strcmp(argv[i], "--count") == 0) {
            s.count = true;
        } else if (strcmp(argv[i], "--keep") == 0 && i + 2 < argc && calve_parse_int(&s.keep, argv[i + 1]) &&
                   calve_parse_int(&s.period, argv[i + 2])) {
            i += 2;
        } else if (dump(io, argv[i], &s, &err) != CALVE_OK) {
            fprintf(stderr, "error: %s\n", err.message);
            failed = true;
        }
    }
    calve_io_free(io);
    return failed;
}
