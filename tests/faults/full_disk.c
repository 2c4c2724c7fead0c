/* full_disk.c: the fault point "full-disk", at each system call that needs room, SQLite's among them.
 *
 * The program is linked with --wrap for each function below, so the engine's own handling of errno runs. */
#include <errno.h>
#include <sqlite3.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/fault.h"

#define NEEDS_ROOM(type, name, parameters, arguments)                                                        \
    type __real_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                                  \
    type __wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                                  \
    type __wrap_##name parameters {                                                                          \
        if (!calve_fault("full-disk")) return __real_##name arguments;                                       \
        errno = ENOSPC;                                                                                      \
        return -1;                                                                                           \
    }

NEEDS_ROOM(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size))
NEEDS_ROOM(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
NEEDS_ROOM(ssize_t, copy_file_range, (int from, off_t *a, int to, off_t *b, size_t size, unsigned flags),
           (from, a, to, b, size, flags))
NEEDS_ROOM(int, fsync, (int fd), (fd))
NEEDS_ROOM(int, fdatasync, (int fd), (fd))
NEEDS_ROOM(int, mkdir, (const char *path, mode_t mode), (path, mode))
NEEDS_ROOM(int, link, (const char *from, const char *to), (from, to))
NEEDS_ROOM(int, rename, (const char *from, const char *to), (from, to))

__attribute__((constructor)) static void reach_into_sqlite(void) {
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    files->xSetSystemCall(files, "write", (sqlite3_syscall_ptr)__wrap_write);
    files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)__wrap_pwrite64);
}
