/* io.c: the checks and conveniences that every back end shares. The fault point "io" fails any call here. */
#include "storage/io.h"

#include "base/fault.h"

enum { COPY_STEP = 1 << 20 };

static calve_status fault(const char *verb, const char *path, calve_error *err) {
    if (!calve_fault("io")) return CALVE_OK;
    return calve_error_set(err, CALVE_IO, "cannot %s %s: injected fault", verb, path);
}

void calve_io_free(calve_io *io) {
    if (io) io->ops->free(io);
}

calve_status calve_io_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    *out = NULL;
    CALVE_TRY(fault("open", path, err));
    return io->ops->open(out, io, path, err);
}

void calve_io_expect(calve_io *io, const char *path) {
    if (io->ops->expect) io->ops->expect(io, path);
}

calve_status calve_io_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    *out = NULL;
    CALVE_TRY(fault("create", path, err));
    return io->ops->create(out, io, path, err);
}

calve_status calve_io_sync(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    if (!count) return CALVE_OK;
    CALVE_TRY(fault("sync", paths[0], err));
    return io->ops->sync(io, paths, count, err);
}

calve_status calve_io_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                              calve_error *err) {
    CALVE_TRY(fault("publish", path, err));
    return io->ops->publish(io, path, bytes, replace, err);
}

calve_status calve_io_remove(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    if (!count) return CALVE_OK;
    CALVE_TRY(fault("remove", paths[0], err));
    return io->ops->remove(io, paths, count, err);
}

calve_status calve_io_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                           void *context, calve_error *err) {
    CALVE_TRY(fault("list", folder, err));
    return io->ops->list(io, folder, recursive, visit, context, err);
}

calve_status calve_io_read_all(calve_buf *out, calve_io *io, const char *path, calve_error *err) {
    calve_file *file;
    CALVE_TRY(calve_io_open(&file, io, path, err));
    calve_status st = calve_file_read_range(out, file, (calve_range){0, file->size}, err);
    calve_file_close(file);
    return st;
}

static calve_status check_range(const calve_file *file, calve_range range, calve_error *err) {
    if (range.offset <= file->size && range.size <= file->size - range.offset) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT,
                           "cannot read %" PRIu64 " bytes at offset %" PRIu64 " of %s: it has only %" PRIu64,
                           range.size, range.offset, file->path, file->size);
}

calve_status calve_file_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    CALVE_TRY(check_range(file, (calve_range){offset, size}, err));
    if (!size) return CALVE_OK;
    CALVE_TRY(fault("read", file->path, err));
    return file->ops->read(file, to, offset, size, err);
}

calve_status calve_file_read_range(calve_buf *out, calve_file *file, calve_range range, calve_error *err) {
    calve_buf_clear(out);
    CALVE_TRY(check_range(file, range, err));
    CALVE_TRY(calve_buf_reserve(out, range.size, err));
    CALVE_TRY(calve_file_read(file, out->data, range.offset, range.size, err));
    out->size = range.size;
    return CALVE_OK;
}

void calve_file_prefetch(calve_file *file, const calve_range *ranges, size_t count) {
    if (count && file->ops->prefetch) file->ops->prefetch(file, ranges, count);
}

void calve_file_close(calve_file *file) {
    if (file) file->ops->close(file);
}

calve_status calve_sink_write(calve_sink *sink, calve_bytes bytes, calve_error *err) {
    if (!bytes.size) return CALVE_OK;
    CALVE_TRY(fault("write", sink->path, err));
    CALVE_TRY(sink->ops->write(sink, bytes, err));
    sink->size += bytes.size;
    return CALVE_OK;
}

static calve_status copy_through_memory(calve_sink *sink, calve_file *from, calve_range range,
                                        calve_error *err) {
    calve_buf step = {0};
    calve_status st = CALVE_OK;
    for (uint64_t copied = 0; st == CALVE_OK && copied < range.size; copied += step.size) {
        calve_range part = {range.offset + copied, CALVE_MIN(range.size - copied, (uint64_t)COPY_STEP)};
        st = calve_file_read_range(&step, from, part, err);
        if (st == CALVE_OK) st = calve_sink_write(sink, calve_buf_view(&step), err);
    }
    calve_buf_free(&step);
    return st;
}

calve_status calve_sink_copy(calve_sink *sink, calve_file *from, calve_range range, calve_error *err) {
    CALVE_TRY(check_range(from, range, err));
    if (!range.size) return CALVE_OK;
    CALVE_TRY(fault("write", sink->path, err));
    calve_status st = sink->ops->copy ? sink->ops->copy(sink, from, range, err) : CALVE_UNSUPPORTED;
    if (st == CALVE_UNSUPPORTED) return copy_through_memory(sink, from, range, err);
    if (st == CALVE_OK) sink->size += range.size;
    return st;
}

calve_status calve_sink_finish(calve_sink *sink, calve_error *err) {
    CALVE_TRY(fault("finish", sink->path, err));
    return sink->ops->finish(sink, err);
}

void calve_sink_free(calve_sink *sink) {
    if (sink) sink->ops->free(sink);
}
