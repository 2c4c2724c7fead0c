/* dump_file: prints Parquet or Avro files as JSON lines, one object for each row.
 *
 *     dump_file [--schema] [--readable] [--count] FILE...
 *
 * --schema     print the Iceberg schema first
 * --readable   leave out the columns that Iceberg has no type for, rather than refuse the file
 * --count      read every value, but print only the number of rows
 *
 * A file that fails gets one line on standard error, and makes the exit status 1. */
#include <stdio.h>

#include "base/mem.h"
#include "column/schema.h"
#include "column/text.h"
#include "format/datafile.h"

typedef struct settings {
    bool schema, readable, count;
} settings;

static calve_status print_schema(const calve_type *schema, calve_error *err) {
    json_t *json;
    CALVE_TRY(calve_type_to_json(&json, schema, err));
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
    return CALVE_OK;
}

static calve_status print_rows(calve_rows *rows, calve_buf *line, bool count_only, calve_error *err) {
    uint64_t count = 0;
    for (;;) {
        calve_column *batch;
        CALVE_TRY(calve_rows_next(&batch, rows, err));
        if (!batch) break;
        if (!calve_column_is_sound(batch)) abort();
        count += batch->length;
        for (size_t row = 0; !count_only && row < batch->length; row++) {
            calve_buf_clear(line);
            CALVE_TRY(calve_column_format_json(line, batch, row, err));
            puts(calve_buf_text(line));
        }
    }
    if (count_only) printf("%" PRIu64 "\n", count);
    return CALVE_OK;
}

static calve_status dump(calve_io *io, const char *path, settings s, calve_error *err) {
    const char *extension = strrchr(path, '.');
    calve_format_kind format = extension && strcmp(extension, ".avro") == 0 ? CALVE_AVRO : CALVE_PARQUET;
    calve_file *file;
    calve_datafile *datafile;
    calve_rows *rows;
    CALVE_TRY(calve_io_open(&file, io, path, err));
    CALVE_TRY(calve_datafile_open(&datafile, file, format,
                                  &(calve_datafile_options){.standalone = !s.readable}, err));
    CALVE_TRY(calve_datafile_rows(&rows, datafile, NULL, err));

    calve_buf line = {0};
    calve_status st = s.schema ? print_schema(rows->schema, err) : CALVE_OK;
    if (st == CALVE_OK) st = print_rows(rows, &line, s.count, err);
    calve_buf_free(&line);
    calve_rows_free(rows);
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
        } else if (dump(io, argv[i], s, &err) != CALVE_OK) {
            fprintf(stderr, "error: %s\n", err.message);
            failed = true;
        }
    }
    calve_io_free(io);
    return failed;
}
