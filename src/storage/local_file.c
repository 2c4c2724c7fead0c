/* local_file.c: reading and writing one local file.
 *
 * Reads use pread, so threads share a descriptor. A sink starts write-back as it goes, so the disk works
 * while we encode and the sync before a commit finds little left to wait for. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "storage/local.h"
#include "storage/path.h"

enum { BUFFER_BYTES = 256 << 10, WRITE_BACK_BYTES = 4 << 20, SMALLEST_KERNEL_COPY = 32 << 10 };

typedef struct {
    calve_file base;
    int fd;
    char path[];
} local_file;

static calve_status shrank(const calve_file *file, calve_error *err) {
    return calve_error_set(err, CALVE_IO, "cannot read %s: it became shorter while it was open", file->path);
}

static calve_status file_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    for (size_t got = 0; got < size;) {
        ssize_t step = pread(((local_file *)file)->fd, (char *)to + got, size - got, (off_t)(offset + got));
        if (step == 0) return shrank(file, err);
        if (step < 0 && errno != EINTR) return calve_error_errno(err, errno, "cannot read %s", file->path);
        if (step > 0) got += (size_t)step;
    }
    return CALVE_OK;
}

static void file_close(calve_file *file) {
    close(((local_file *)file)->fd);
    calve_free(file);
}

static const calve_file_ops file_ops = {.read = file_read, .close = file_close};

calve_status calve_local_file_open(calve_file **out, const char *path, calve_error *err) {
    size_t path_size = strlen(path) + 1;
    local_file *file = calve_malloc(sizeof *file + path_size);
    CALVE_TRY(calve_allocated(file, err));
    /* O_NONBLOCK keeps a named pipe from hanging us, and means nothing for a regular file. */
    file->fd = open(calve_path_local(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    calve_status st;
    if (file->fd < 0 || fstat(file->fd, &info) != 0) {
        st = calve_error_errno(err, errno, "cannot open %s", path);
    } else if (!S_ISREG(info.st_mode)) {
        st = calve_error_set(err, CALVE_INVALID, "cannot open %s: it is %s", path,
                             S_ISDIR(info.st_mode) ? "a folder" : "not a regular file");
    } else {
        file->base = (calve_file){&file_ops, memcpy(file->path, path, path_size), (uint64_t)info.st_size};
        *out = &file->base;
        return CALVE_OK;
    }
    if (file->fd >= 0) close(file->fd);
    calve_free(file);
    return st;
}

typedef struct {
    calve_sink base;
    int fd;
    bool finished;
    calve_buf pending;
    uint64_t in_kernel, written_back;
    char path[];
} local_sink;

/* Only a hint: the sync reports any failure. */
static void start_write_back(local_sink *sink, uint64_t least) {
    uint64_t dirty = sink->in_kernel - sink->written_back;
    if (dirty < least) return;
#ifdef __linux__
    sync_file_range(sink->fd, (off_t)sink->written_back, (off_t)dirty, SYNC_FILE_RANGE_WRITE);
#endif
    sink->written_back = sink->in_kernel;
}

static calve_status write_through(local_sink *sink, calve_bytes bytes, calve_error *err) {
    for (size_t put = 0; put < bytes.size;) {
        ssize_t step = write(sink->fd, bytes.data + put, bytes.size - put);
        if (step < 0 && errno != EINTR) return calve_error_errno(err, errno, "cannot write %s", sink->path);
        if (step > 0) put += (size_t)step;
    }
    sink->in_kernel += bytes.size;
    start_write_back(sink, WRITE_BACK_BYTES);
    return CALVE_OK;
}

static calve_status flush(local_sink *sink, calve_error *err) {
    CALVE_TRY(write_through(sink, calve_buf_view(&sink->pending), err));
    calve_buf_clear(&sink->pending);
    return CALVE_OK;
}

static calve_status sink_write(calve_sink *base, calve_bytes bytes, calve_error *err) {
    local_sink *sink = (local_sink *)base;
    bool large = bytes.size >= BUFFER_BYTES / 2;
    if (large || sink->pending.size + bytes.size > BUFFER_BYTES) CALVE_TRY(flush(sink, err));
    if (large) return write_through(sink, bytes, err);
    return calve_buf_append(&sink->pending, bytes.data, bytes.size, err);
}

static calve_status sink_copy(calve_sink *base, calve_file *from, calve_range range, calve_error *err) {
    if (from->ops != &file_ops || range.size < SMALLEST_KERNEL_COPY) return CALVE_UNSUPPORTED;
#ifdef __linux__
    local_sink *sink = (local_sink *)base;
    CALVE_TRY(flush(sink, err));
    off_t offset = (off_t)range.offset;
    for (uint64_t left = range.size; left > 0;) {
        ssize_t step = copy_file_range(((local_file *)from)->fd, &offset, sink->fd, NULL,
                                       CALVE_MIN(left, (uint64_t)WRITE_BACK_BYTES), 0);
        if (step < 0 && errno == EINTR) continue;
        /* File systems decline in many ways. A real failure will recur on the way through memory. */
        if (step <= 0 && left == range.size) return CALVE_UNSUPPORTED;
        if (step == 0) return shrank(from, err);
        if (step < 0)
            return calve_error_errno(err, errno, "cannot copy from %s to %s", from->path, sink->path);
        left -= (uint64_t)step;
        sink->in_kernel += (uint64_t)step;
        start_write_back(sink, WRITE_BACK_BYTES);
    }
    return CALVE_OK;
#else
    (void)base, (void)err;
    return CALVE_UNSUPPORTED;
#endif
}

static calve_status sink_finish(calve_sink *base, calve_error *err) {
    local_sink *sink = (local_sink *)base;
    CALVE_TRY(flush(sink, err));
    calve_buf_free(&sink->pending);
    start_write_back(sink, 1);
    sink->finished = close(sink->fd) == 0;
    sink->fd = -1;
    return sink->finished ? CALVE_OK : calve_error_errno(err, errno, "cannot write %s", sink->path);
}

static void sink_free(calve_sink *base) {
    local_sink *sink = (local_sink *)base;
    if (sink->fd >= 0) close(sink->fd);
    if (!sink->finished) unlink(calve_path_local(sink->path));
    calve_buf_free(&sink->pending);
    calve_free(sink);
}

calve_status calve_local_sink_open(calve_sink **out, const char *path, calve_error *err) {
    static const calve_sink_ops ops = {sink_write, sink_copy, sink_finish, sink_free};
    size_t path_size = strlen(path) + 1;
    local_sink *sink = calve_calloc(1, sizeof *sink + path_size);
    CALVE_TRY(calve_allocated(sink, err));
    sink->fd = open(calve_path_local(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (sink->fd < 0) {
        calve_status st = calve_error_errno(err, errno, "cannot create %s", path);
        calve_free(sink);
        return st;
    }
    sink->base = (calve_sink){&ops, memcpy(sink->path, path, path_size), 0};
    *out = &sink->base;
    return CALVE_OK;
}
