/* memory.c: files and sinks that live in memory. */
#include "base/mem.h"
#include "storage/io.h"

typedef struct {
    calve_file base;
    const uint8_t *data;
    char name[];
} memory_file;

static calve_status memory_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    (void)err;
    memcpy(to, ((memory_file *)file)->data + offset, size);
    return CALVE_OK;
}

static void memory_close(calve_file *file) {
    calve_free(file);
}

calve_status calve_file_of_bytes(calve_file **out, const char *name, calve_bytes bytes, calve_error *err) {
    static const calve_file_ops ops = {.read = memory_read, .close = memory_close};
    *out = NULL;
    size_t name_size = strlen(name) + 1;
    memory_file *file = calve_malloc(sizeof *file + name_size);
    CALVE_TRY(calve_allocated(file, err));
    file->base = (calve_file){&ops, memcpy(file->name, name, name_size), bytes.size};
    file->data = bytes.data;
    *out = &file->base;
    return CALVE_OK;
}

typedef struct {
    calve_sink base;
    calve_buf *buf;
    char name[];
} memory_sink;

static calve_status memory_write(calve_sink *sink, calve_bytes bytes, calve_error *err) {
    return calve_buf_append(((memory_sink *)sink)->buf, bytes.data, bytes.size, err);
}

static calve_status memory_finish(calve_sink *sink, calve_error *err) {
    (void)sink, (void)err;
    return CALVE_OK;
}

static void memory_free(calve_sink *sink) {
    calve_free(sink);
}

calve_status calve_sink_of_buf(calve_sink **out, const char *name, calve_buf *buf, calve_error *err) {
    static const calve_sink_ops ops = {.write = memory_write, .finish = memory_finish, .free = memory_free};
    *out = NULL;
    size_t name_size = strlen(name) + 1;
    memory_sink *sink = calve_malloc(sizeof *sink + name_size);
    CALVE_TRY(calve_allocated(sink, err));
    sink->base = (calve_sink){&ops, memcpy(sink->name, name, name_size), 0};
    sink->buf = buf;
    *out = &sink->base;
    return CALVE_OK;
}
