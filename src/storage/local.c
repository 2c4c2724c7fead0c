/* local.c: names on a local file system: making, syncing, publishing, removing and listing them.
 *
 * A file survives a crash only if its bytes, its name and the name of each new folder above it were synced.
 */
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "storage/path.h"

typedef struct {
    calve_io base;
    calve_pool *pool;
    pthread_mutex_t lock;
    calve_map unsynced; /* the folders in which we made a folder since the last sync */
} local_io;

static calve_bytes folder_of(const char *local) {
    size_t size = (size_t)(calve_path_name(local) - local);
    return size ? (calve_bytes){(const uint8_t *)local, size} : calve_bytes_of("./");
}

static calve_status make_folders_above(local_io *self, const char *path, calve_error *err) {
    char *prefix = calve_strdup(calve_path_local(path));
    CALVE_TRY(calve_allocated(prefix, err));
    calve_status st = CALVE_OK;
    pthread_mutex_lock(&self->lock);
    for (char *slash = prefix; st == CALVE_OK && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(prefix, 0777) == 0) {
            st = calve_map_put(&self->unsynced, folder_of(prefix), NULL, err);
        } else {
            int number = errno;
            if (number != EEXIST && access(prefix, F_OK) != 0)
                st = calve_error_errno(err, number, "cannot make the folder %s for %s", prefix, path);
        }
        *slash = '/';
    }
    pthread_mutex_unlock(&self->lock);
    calve_free(prefix);
    return st;
}

static calve_status local_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    (void)io;
    return calve_local_file_open(out, path, err);
}

static calve_status local_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    calve_status st = calve_local_sink_open(out, path, err);
    if (st != CALVE_NOT_FOUND) return st;
    CALVE_TRY(make_folders_above((local_io *)io, path, err));
    return calve_local_sink_open(out, path, err);
}

/* Gives errno, or 0. */
static int sync_one(const char *local, bool folder) {
    int fd = open(local, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno;
    int number;
    do number = (folder ? fsync(fd) : fdatasync(fd)) == 0 ? 0 : errno;
    while (number == EINTR);
    close(fd);
    return folder && number == EINVAL ? 0 : number; /* some file systems have no folders to sync */
}

static calve_status sync_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const char *path = ((const char *const *)context)[index];
    int number = sync_one(calve_path_local(path), false);
    return number ? calve_error_errno(err, number, "cannot sync %s", path) : CALVE_OK;
}

static calve_status sync_folders(const calve_map *folders, calve_error *err) {
    for (size_t i = 0; i < folders->entries.count; i++) {
        const char *folder = (const char *)folders->entries.items[i].key.data;
        int number = sync_one(folder, true);
        /* A folder that has been removed since holds nothing to keep. */
        if (number && number != ENOENT)
            return calve_error_errno(err, number, "cannot sync the folder %s", folder);
    }
    return CALVE_OK;
}

static calve_status sync_new_folders(local_io *self, calve_error *err) {
    pthread_mutex_lock(&self->lock);
    calve_status st = sync_folders(&self->unsynced, err);
    if (st == CALVE_OK) calve_map_free(&self->unsynced);
    pthread_mutex_unlock(&self->lock);
    return st;
}

static calve_status local_sync(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    local_io *self = (local_io *)io;
    calve_map folders = {0};
    calve_status st;
    CALVE_CHECK(calve_pool_run(self->pool, count, sync_file, (void *)paths, err));
    for (size_t i = 0; i < count; i++)
        CALVE_CHECK(calve_map_put(&folders, folder_of(calve_path_local(paths[i])), NULL, err));
    CALVE_CHECK(sync_folders(&folders, err));
    st = sync_new_folders(self, err);
done:
    calve_map_free(&folders);
    return st;
}

/* Hadoop keeps a checksum in .NAME.crc, and refuses to read a file that no longer matches it. */
static int remove_checksum(const char *local) {
    char sibling[PATH_MAX];
    int size = snprintf(sibling, sizeof sibling, "%.*s.%s.crc", CALVE_BYTES_ARG(folder_of(local)),
                        calve_path_name(local));
    if (size < 0 || (size_t)size >= sizeof sibling || unlink(sibling) == 0) return 0;
    return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ? 0 : errno;
}

/* Leaves `bytes`, durable, in a hidden file beside `local`. */
static calve_status write_temporary(const char **out, calve_arena *arena, local_io *self, const char *local,
                                    calve_bytes bytes, calve_error *err) {
    calve_sink *sink = NULL;
    calve_status st = CALVE_EXISTS;
    const char *path = NULL;
    for (unsigned attempt = 0; st == CALVE_EXISTS; attempt++) {
        path = calve_arena_printf(arena, "%.*s.calve-%ld-%u.tmp", CALVE_BYTES_ARG(folder_of(local)),
                                  (long)getpid(), attempt);
        CALVE_TRY(calve_allocated(path, err));
        st = local_create(&sink, &self->base, path, err);
    }
    if (st != CALVE_OK) return st;
    CALVE_CHECK(sink->ops->write(sink, bytes, err));
    CALVE_CHECK(sink->ops->finish(sink, err));
    *out = path;
    CALVE_CHECK(sync_file((void *)&path, 0, 0, err));
    st = sync_new_folders(self, err);
done:
    calve_sink_free(sink);
    return st;
}

/* An error from link or rename proves nothing, since over NFS a reply can be lost. The target's inode tells.
 */
static calve_status move_into_place(const char **temporary, const char *local, bool replace,
                                    calve_error *err) {
    struct stat ours, found;
    if (stat(*temporary, &ours) != 0) return calve_error_errno(err, errno, "cannot inspect %s", *temporary);
    int number = replace ? remove_checksum(local) : 0;
    if (number) return calve_error_errno(err, number, "cannot remove its old checksum");
    if ((replace ? rename(*temporary, local) : link(*temporary, local)) != 0) {
        number = errno;
        bool present = lstat(local, &found) == 0;
        if (!present && errno != ENOENT && number != ENAMETOOLONG) {
            calve_error_errno(err, number, "it may or may not be there");
            return CALVE_COMMIT_UNKNOWN;
        }
        if (!present || found.st_dev != ours.st_dev || found.st_ino != ours.st_ino)
            return calve_error_errno(err, number, "%s", replace ? "rename" : "link");
    }
    if (replace) *temporary = NULL; /* another writer may have the name by now */
    return CALVE_OK;
}

static calve_status local_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                                  calve_error *err) {
    const char *local = calve_path_local(path), *temporary = NULL;
    calve_arena arena = {0};
    calve_status st;
    const char *folder = calve_arena_text(&arena, folder_of(local));
    CALVE_CHECK(calve_allocated(folder, err));
    CALVE_CHECK(write_temporary(&temporary, &arena, (local_io *)io, local, bytes, err));
    CALVE_CHECK(move_into_place(&temporary, local, replace, err));
    int number = sync_one(folder, true);
    if (number) {
        calve_error_errno(err, number, "it is there, but may not survive a crash");
        st = CALVE_COMMIT_UNKNOWN;
    }
done:
    if (temporary) unlink(temporary);
    calve_arena_free(&arena);
    return calve_error_wrap(err, st, "cannot publish %s", path);
}

/* Goes on after a failure, so that a clean-up leaves as little as it can. */
static calve_status local_remove(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    (void)io;
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < count; i++) {
        const char *local = calve_path_local(paths[i]);
        bool gone = unlink(local) == 0 || errno == ENOENT || errno == ENOTDIR;
        int number = gone ? remove_checksum(local) : errno;
        if (number && st == CALVE_OK) st = calve_error_errno(err, number, "cannot remove %s", paths[i]);
    }
    return st;
}

typedef struct {
    calve_buf path;
    bool recursive;
    calve_list_fn visit;
    void *context;
} listing;

static calve_status list_folder(listing *list, int parent, const char *name, int flags, calve_error *err);

static calve_status list_entry(listing *list, int folder, const char *name, calve_error *err) {
    if (list->path.data[list->path.size - 1] != '/') CALVE_TRY(calve_buf_append_text(&list->path, "/", err));
    CALVE_TRY(calve_buf_append_text(&list->path, name, err));
    const char *path = calve_buf_text(&list->path);
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? CALVE_OK : calve_error_errno(err, errno, "cannot inspect %s", path);
    calve_listed entry = {.path = path,
                          .size = (uint64_t)info.st_size,
                          .modified_ms = (int64_t)info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000,
                          .is_folder = S_ISDIR(info.st_mode),
                          .is_link = S_ISLNK(info.st_mode)};
    CALVE_TRY(list->visit(list->context, &entry, err));
    return entry.is_folder && list->recursive ? list_folder(list, folder, name, O_NOFOLLOW, err) : CALVE_OK;
}

static calve_status list_folder(listing *list, int parent, const char *name, int flags, calve_error *err) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR)) return CALVE_OK;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    calve_status st = CALVE_OK;
    for (size_t size = list->path.size; folder && st == CALVE_OK; list->path.size = size) {
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found) break;
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
            st = list_entry(list, fd, found->d_name, err);
    }
    if (st == CALVE_OK && errno)
        st = calve_error_errno(err, errno, "cannot list %s", calve_buf_text(&list->path));
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    return st;
}

static calve_status local_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                               void *context, calve_error *err) {
    (void)io;
    listing list = {.recursive = recursive, .visit = visit, .context = context};
    calve_status st = calve_buf_append_text(&list.path, folder, err);
    if (st == CALVE_OK) st = list_folder(&list, AT_FDCWD, calve_path_local(folder), 0, err);
    calve_buf_free(&list.path);
    return st;
}

static void local_free(calve_io *io) {
    local_io *self = (local_io *)io;
    pthread_mutex_destroy(&self->lock);
    calve_map_free(&self->unsynced);
    calve_free(self);
}

calve_status calve_local_new(calve_io **out, calve_pool *pool, calve_error *err) {
    static const calve_io_ops ops = {local_open,   local_create, local_sync, local_publish,
                                     local_remove, local_list,   local_free};
    *out = NULL;
    local_io *self = CALVE_NEW(local_io, 1);
    CALVE_TRY(calve_allocated(self, err));
    *self = (local_io){.base.ops = &ops, .pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = &self->base;
    return CALVE_OK;
}
