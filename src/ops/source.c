/* source.c: finds a plain file, tells its format, and hands it to that format's reader.
 *
 * A statement that loses a race opens its source again, so what can be read only once is copied to a
 * temporary file that lasts as long as the session. */
#include "ops/source.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/datafile.h"
#include "format/text/text.h"
#include "storage/path.h"
#include "storage/spill.h"

const calve_option calve_source_options[] = {CALVE_SOURCE_OPTIONS, {0}};

typedef struct calve_pipe {
    struct calve_pipe *next;
    const char *name;
    calve_spill *copy;
    bool is_whole;
} calve_pipe;

typedef struct {
    const char *word;
    enum { UNKNOWN, PARQUET, AVRO, CSV, TSV, JSON } format;
} format_name;

static const format_name FORMATS[] = {{"parquet", PARQUET}, {"avro", AVRO},   {"csv", CSV},  {"tsv", TSV},
                                      {"jsonl", JSON},      {"ndjson", JSON}, {"json", JSON}};

static int format_called(const char *word, size_t size) {
    for (size_t i = 0; i < CALVE_COUNT(FORMATS); i++)
        if (strlen(FORMATS[i].word) == size && strncasecmp(word, FORMATS[i].word, size) == 0)
            return FORMATS[i].format;
    return UNKNOWN;
}

static int format_of_ending(const char *path) {
    size_t end = strlen(path);
    if (end > 3 && strcasecmp(path + end - 3, ".gz") == 0) end -= 3;
    size_t start = end;
    while (start && path[start - 1] != '.') start--;
    return start ? format_called(path + start, end - start) : UNKNOWN;
}

bool calve_is_plain_file(const char *path) {
    /* A table may be opened by its metadata file. */
    if (strstr(calve_path_name(path), "metadata.json")) return false;
    return strcmp(path, "-") == 0 || format_of_ending(path) != UNKNOWN;
}

static void close_spill(void *spill) {
    calve_spill_close(spill);
}

static void free_io(void *io) {
    calve_io_free(io);
}

static calve_status drain(calve_pipe *pipe, const calve_env *env, int fd, calve_error *err) {
    enum { BLOCK = 1 << 16 };
    uint8_t *block = calve_malloc(BLOCK);
    calve_status st = calve_allocated(block, err);
    while (st == CALVE_OK && !pipe->is_whole && (st = calve_env_check(env, err)) == CALVE_OK) {
        ssize_t count = read(fd, block, BLOCK);
        if (count > 0) st = calve_spill_append(pipe->copy, (calve_bytes){block, (size_t)count}, err);
        if (count < 0 && errno != EINTR) st = calve_error_errno(err, errno, "reading %s", pipe->name);
        pipe->is_whole = count == 0;
    }
    calve_free(block);
    return st;
}

/* `path` is NULL for standard input. */
static calve_status open_pipe(calve_file **out, calve_session *session, const char *path, calve_error *err) {
    const char *name = path ? path : "standard input";
    calve_pipe *pipe = session->pipes;
    while (pipe && strcmp(pipe->name, name) != 0) pipe = pipe->next;
    if (!pipe) {
        CALVE_TRY(calve_allocated(pipe = CALVE_ARENA_NEW(&session->arena, calve_pipe, 1), err));
        CALVE_TRY(calve_allocated(pipe->name = calve_arena_strdup(&session->arena, name), err));
        CALVE_TRY(calve_spill_open(&pipe->copy, session->env, err));
        CALVE_TRY(calve_arena_own(&session->arena, pipe->copy, close_spill, err));
        int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
        if (fd < 0) return calve_error_errno(err, errno, "opening %s", name);
        pipe->next = session->pipes;
        session->pipes = pipe;
        calve_status st = drain(pipe, session->env, fd, err);
        if (path) close(fd);
        CALVE_TRY(st);
    }
    if (!pipe->is_whole)
        return calve_error_set(err, CALVE_IO, "%s was read only in part, and cannot be read again", name);
    return calve_spill_as_file(out, pipe->copy, pipe->name, err);
}

static calve_status open_file(calve_file **out, calve_arena *arena, calve_session *session, const char *path,
                              calve_error *err) {
    if (strcmp(path, "-") == 0) return open_pipe(out, session, NULL, err);
    const char *local = calve_path_local(path);
    struct stat facts;
    if (local && stat(local, &facts) == 0 && S_ISFIFO(facts.st_mode))
        return open_pipe(out, session, local, err);
    calve_io *io;
    CALVE_TRY(calve_io_new(&io, session->env, session->catalog ? &session->catalog->settings : NULL, err));
    CALVE_TRY(calve_arena_own(arena, io, free_io, err));
    return calve_io_open(out, io, path, err);
}

/* The option decides, then a magic number, then the name. */
static calve_status find_format(int *out, calve_file *file, const char *path, const calve_props *options,
                                calve_error *err) {
    const char *given = calve_props_get(options, "input-format", NULL);
    if (given) {
        if ((*out = format_called(given, strlen(given))) != UNKNOWN) return CALVE_OK;
        return calve_error_set(err, CALVE_USAGE,
                               "--input-format takes parquet, avro, csv, tsv or jsonl, not '%s'", given);
    }
    uint8_t magic[5] = {0};
    CALVE_TRY(calve_file_read(file, magic, 0, (size_t)CALVE_MIN(file->size, sizeof magic), err));
    /* A Thrift field header follows Parquet's magic, where a column called PAR1 has a printable byte. */
    bool is_parquet = memcmp(magic, "PAR1", 4) == 0 && magic[4] == 0x15;
    *out = is_parquet ? PARQUET : memcmp(magic, "Obj\1", 4) == 0 ? AVRO : format_of_ending(path);
    return CALVE_OK;
}

static bool is_text(int format) {
    return format != PARQUET && format != AVRO;
}

static calve_status refuse_text_options(const calve_file *file, const calve_props *options,
                                        calve_error *err) {
    for (const calve_option *option = calve_source_options; option->name; option++)
        if (strcmp(option->name, "input-format") != 0 && calve_props_get(options, option->name, NULL))
            return calve_error_set(err, CALVE_USAGE,
                                   "%s: --%s is for CSV and JSON, and this file has its own types",
                                   file->path, option->name);
    return CALVE_OK;
}

calve_status calve_source_open(calve_rows **out, calve_arena *arena, calve_session *session,
                               const calve_source_request *request, calve_error *err) {
    static const calve_props NO_OPTIONS = {0};
    static const calve_datafile_options STANDALONE = {.standalone = true};
    *out = NULL;
    const char *path = request->path;
    const calve_props *options = request->options ? request->options : &NO_OPTIONS;
    calve_file *file = NULL;
    int format = UNKNOWN;
    CALVE_TRY(open_file(&file, arena, session, path, err));
    calve_status st = find_format(&format, file, path, options, err);
    if (st == CALVE_OK && !is_text(format)) st = refuse_text_options(file, options, err);
    if (st != CALVE_OK) {
        calve_file_close(file);
        return st;
    }
    if (is_text(format)) {
        static const calve_text_format TEXT_FORMATS[] = {[UNKNOWN] = CALVE_TEXT_ANY,
                                                         [CSV] = CALVE_TEXT_CSV,
                                                         [TSV] = CALVE_TEXT_TSV,
                                                         [JSON] = CALVE_TEXT_JSON};
        calve_text_request text = {TEXT_FORMATS[format], request->expected, request->keys,
                                   request->option_hint, options,           session->zone};
        return calve_text_open(out, file, session->env, &text, err);
    }
    calve_datafile *datafile;
    CALVE_TRY(
        calve_datafile_open(&datafile, file, format == AVRO ? CALVE_AVRO : CALVE_PARQUET, &STANDALONE, err));
    return calve_datafile_rows(out, datafile, session->env->pool, err);
}
