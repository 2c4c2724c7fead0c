/* writing.c: see writing.h. */
#include "support/writing.h"

#include "base/mem.h"

calve_status calve_io_write_all(calve_io *io, const char *path, calve_bytes bytes, calve_error *err) {
    calve_sink *sink;
    CALVE_TRY(calve_io_create(&sink, io, path, err));
    calve_status st = calve_sink_write(sink, bytes, err);
    if (st == CALVE_OK) st = calve_sink_finish(sink, err);
    calve_sink_free(sink);
    return st;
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
