/* save.c: a result as a file. A failure leaves no file, and an older one of that name as it was. */
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/printer.h"
#include "base/map.h"
#include "format/writer.h"
#include "storage/path.h"

static calve_status emit_to_sink(void *sink, calve_bytes text, calve_error *err) {
    return calve_sink_write(sink, text, err);
}

static calve_status write_text(calve_sink *sink, calve_result *result, calve_printer *printer,
                               calve_error *err) {
    printer->emit = emit_to_sink;
    printer->self = sink;
    CALVE_TRY(calve_print(printer, result, err));
    return calve_sink_finish(sink, err);
}

static calve_status write_parquet(calve_sink *sink, calve_arena *arena, calve_result *result,
                                  calve_printer *printer, calve_error *err) {
    const calve_type *schema;
    calve_write_options options;
    calve_writer *writer = NULL;
    calve_written written;
    int32_t last_id = 0;
    calve_status st;
    CALVE_TRY(calve_schema_assign_ids(&schema, arena, calve_replay_schema(result->replay), &last_id, err));
    CALVE_TRY(calve_write_options_init(&options, NULL, NULL, false, err));
    CALVE_TRY(calve_replay_open(&printer->rows, result->replay, err));
    CALVE_CHECK(calve_writer_open(&writer, sink, schema, &options, result->db->env.pool, err));
    for (;;) {
        calve_column *batch;
        CALVE_CHECK(calve_printer_next(&batch, printer, err));
        if (!batch) break;
        CALVE_CHECK(calve_writer_write(writer, batch, err));
    }
    st = calve_writer_finish(&written, arena, writer, err);
done:
    calve_writer_free(writer);
    calve_rows_free(printer->rows);
    return st;
}

static calve_status choose_format(bool *is_parquet, calve_output_format *format, const char *path,
                                  calve_error *err) {
    const char *dot = strrchr(calve_path_name(path), '.'), *ending = dot ? dot + 1 : "";
    *is_parquet = strcasecmp(ending, "parquet") == 0;
    if (strcasecmp(ending, "csv") == 0)
        *format = CALVE_OUTPUT_CSV;
    else if (strcasecmp(ending, "jsonl") == 0)
        *format = CALVE_OUTPUT_JSONL;
    else if (strcasecmp(ending, "json") == 0)
        *format = CALVE_OUTPUT_JSON;
    else if (!*is_parquet)
        return calve_error_set(err, CALVE_USAGE, "the name must end in .parquet, .csv, .jsonl or .json");
    return CALVE_OK;
}

static calve_status check_columns(const calve_type *schema, calve_error *err) {
    if (!schema->field_count)
        return calve_error_set(err, CALVE_INVALID, "the statement gives no rows to write");
    calve_map names = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < schema->field_count && st == CALVE_OK; i++) {
        const char *name = schema->fields[i].name;
        st = calve_map_find(&names, calve_bytes_of(name))
                 ? calve_error_set(err, CALVE_INVALID, "two columns are named %s; rename one with AS", name)
                 : calve_map_put(&names, calve_bytes_of(name), NULL, err);
    }
    calve_map_free(&names);
    return st;
}

/* An export that its owner keeps private stays so when it is written again. */
static calve_status keep_permissions(const char *draft, const char *older, calve_error *err) {
    struct stat found, fresh;
    if (stat(older, &found) != 0 || !S_ISREG(found.st_mode)) return CALVE_OK;
    mode_t wanted = found.st_mode & ACCESSPERMS;
    if (stat(draft, &fresh) == 0 && (fresh.st_mode & ACCESSPERMS) == wanted) return CALVE_OK;
    if (chmod(draft, wanted) == 0) return CALVE_OK;
    return calve_error_errno(err, errno, "cannot keep its permissions");
}

calve_status calve_result_save(calve_result *result, const char *path, const calve_output_options *options,
                               calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    calve_printer printer = {0};
    calve_arena arena = {0};
    calve_io *io = NULL;
    calve_sink *sink = NULL;
    bool is_parquet;
    calve_status st;
    CALVE_CHECK(
        calve_sized_copy(&printer.options, sizeof printer.options, options, "calve_output_options", err));
    CALVE_CHECK(choose_format(&is_parquet, &printer.options.format, path, err));
    CALVE_CHECK(check_columns(calve_replay_schema(result->replay), err));

    /* An object appears whole or not at all, and a local file does so by being renamed. */
    const char *local = calve_path_local(path), *draft = path;
    if (local) {
        char uuid[CALVE_UUID_TEXT];
        calve_env_uuid(uuid, &result->db->env);
        CALVE_CHECK(calve_allocated(draft = calve_arena_printf(&arena, "%s.%.8s.tmp", local, uuid), err));
    }
    const calve_catalog *catalog = result->db->session.catalog;
    CALVE_CHECK(calve_io_new(&io, &result->db->env, catalog ? &catalog->settings : NULL, err));
    CALVE_CHECK(calve_io_create(&sink, io, draft, err));
    if (local) CALVE_CHECK(keep_permissions(draft, local, err));
    CALVE_CHECK(is_parquet ? write_parquet(sink, &arena, result, &printer, err)
                           : write_text(sink, result, &printer, err));
    if (local && rename(draft, local) != 0) {
        st = calve_error_errno(err, errno, "cannot take its name");
        unlink(draft);
    }
done:
    calve_sink_free(sink);
    calve_io_free(io);
    calve_arena_free(&arena);
    return calve_error_wrap(err, st, "writing %s", path);
}
