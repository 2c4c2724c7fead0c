/* spill.c: each batch is its length, then its serial form. A writer claims its range first, so needs no lock.
 */
#include "storage/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/fault.h"
#include "base/mem.h"
#include "column/serial.h"

enum { HEADER_SIZE = 8 };

struct calve_spill {
    int fd;
    char *folder;
    _Atomic uint64_t size;
};

static int open_unnamed(const char *folder) {
    int fd = -1;
#ifdef O_TMPFILE
    fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0) return fd;
#endif
    char *path = calve_format("%s/calve-spill-XXXXXX", folder); /* for file systems without O_TMPFILE */
    if (path && (fd = mkostemp(path, O_CLOEXEC)) >= 0) unlink(path);
    int number = path ? errno : ENOMEM;
    calve_free(path);
    errno = number;
    return fd;
}

calve_status calve_spill_open(calve_spill **out, const calve_env *env, calve_error *err) {
    const char *folder = env->temp_dir ? env->temp_dir : getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    *out = NULL;
    calve_spill *spill = CALVE_NEW(calve_spill, 1);
    CALVE_TRY(calve_allocated(spill, err));
    calve_status st;
    spill->fd = -1;
    atomic_init(&spill->size, 0);
    CALVE_CHECK(calve_allocated(spill->folder = calve_strdup(folder), err));
    if ((spill->fd = open_unnamed(folder)) < 0) {
        calve_error_errno(err, errno, "creating a temporary file in %s", folder);
        CALVE_CHECK(CALVE_IO); /* a missing folder must not pass for a missing table */
    }
    *out = spill;
done:
    if (st != CALVE_OK) calve_spill_close(spill);
    return st;
}

void calve_spill_close(calve_spill *spill) {
    if (!spill) return;
    if (spill->fd >= 0) close(spill->fd);
    calve_free(spill->folder);
    calve_free(spill);
}

uint64_t calve_spill_size(const calve_spill *spill) {
    return atomic_load(&spill->size);
}

static calve_status transfer(const calve_spill *spill, bool writes, uint8_t *data, size_t size,
                             uint64_t position, calve_error *err) {
    if (calve_fault("io"))
        return calve_error_set(err, CALVE_IO, "a temporary file in %s: injected fault", spill->folder);
    for (size_t done = 0; done < size;) {
        off_t at = (off_t)(position + done);
        ssize_t count = writes ? pwrite(spill->fd, data + done, size - done, at)
                               : pread(spill->fd, data + done, size - done, at);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0)
            return calve_error_errno(err, count ? errno : EIO, "%s a temporary file in %s",
                                     writes ? "writing" : "reading", spill->folder);
        done += (size_t)count;
    }
    return CALVE_OK;
}

calve_status calve_spill_write(uint64_t *position, calve_spill *spill, const calve_column *batch,
                               calve_error *err) {
    calve_buf bytes = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_resize(&bytes, HEADER_SIZE, err));
    CALVE_CHECK(calve_column_serialize(&bytes, batch, err));
    calve_store_le64(bytes.data, bytes.size - HEADER_SIZE);
    uint64_t start = atomic_fetch_add(&spill->size, bytes.size);
    if (position) *position = start;
    st = transfer(spill, true, bytes.data, bytes.size, start, err);
done:
    calve_buf_free(&bytes);
    return st;
}

calve_status calve_spill_read(calve_column *batch, calve_spill *spill, uint64_t *position, calve_error *err) {
    uint8_t header[HEADER_SIZE];
    CALVE_TRY(transfer(spill, false, header, HEADER_SIZE, *position, err));
    uint64_t size = calve_load_le64(header), start = *position + HEADER_SIZE;
    if (size > calve_spill_size(spill) - start)
        return calve_error_set(err, CALVE_CORRUPT, "a temporary file in %s was damaged", spill->folder);
    calve_buf bytes = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_resize(&bytes, (size_t)size, err));
    CALVE_CHECK(transfer(spill, false, bytes.data, bytes.size, start, err));
    st = calve_column_deserialize(batch, calve_buf_view(&bytes), err);
    CALVE_CHECK(calve_error_wrap(err, st, "a temporary file in %s", spill->folder));
    *position = start + size;
done:
    calve_buf_free(&bytes);
    return st;
}

calve_status calve_spill_append(calve_spill *spill, calve_bytes bytes, calve_error *err) {
    uint64_t start = atomic_fetch_add(&spill->size, bytes.size);
    return transfer(spill, true, (uint8_t *)bytes.data, bytes.size, start, err);
}

typedef struct {
    calve_file base;
    const calve_spill *spill;
} spill_file;

static calve_status read_file(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    return transfer(((spill_file *)file)->spill, false, to, size, offset, err);
}

static void close_file(calve_file *file) {
    calve_free(file);
}

calve_status calve_spill_as_file(calve_file **out, const calve_spill *spill, const char *name,
                                 calve_error *err) {
    static const calve_file_ops OPS = {.read = read_file, .close = close_file};
    spill_file *file = CALVE_NEW(spill_file, 1);
    *out = (calve_file *)file;
    CALVE_TRY(calve_allocated(file, err));
    *file = (spill_file){{&OPS, name, calve_spill_size(spill)}, spill};
    return CALVE_OK;
}

calve_status calve_spill_read_bytes(calve_buf *out, calve_spill *spill, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(out, spill->size, err));
    CALVE_TRY(transfer(spill, false, out->data + out->size, spill->size, 0, err));
    out->size += spill->size;
    return CALVE_OK;
}
