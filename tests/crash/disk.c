/* disk.c: see disk.h. A file's bytes outlive its name, as they do for a process that has it open. */
#include "disk.h"

#include "base/map.h"
#include "support/check.h"
#include "support/client.h"

typedef struct node {
    struct node *older;
    uint8_t *data;
    size_t size;
    int64_t modified_ms;
    bool is_durable;
    char path[];
} node;

static struct {
    disk_hooks hooks;
    calve_map names; /* to a node, or to NULL once removed */
    node *newest;
} disk;

static calve_status before(disk_call call, const char *path, calve_error *err) {
    return disk.hooks.before ? disk.hooks.before(call, path, err) : CALVE_OK;
}

static node *find(const char *path) {
    return calve_map_get(&disk.names, calve_bytes_of(path));
}

static void forget(const char *path) {
    calve_map_entry *entry = calve_map_find(&disk.names, calve_bytes_of(path));
    if (entry) entry->value = NULL;
}

static void append(node *file, calve_bytes bytes) {
    uint8_t *grown = realloc(file->data, file->size + bytes.size + 1);
    if (!grown) client_fail("no memory for %s", file->path);
    if (bytes.size) memcpy(grown + file->size, bytes.data, bytes.size);
    file->data = grown;
    file->size += bytes.size;
}

static calve_status add(node **out, const char *path, calve_bytes bytes, bool is_durable, calve_error *err) {
    node *file = *out = calloc(1, sizeof *file + strlen(path) + 1);
    CALVE_TRY(calve_allocated(file, err));
    memcpy(file->path, path, strlen(path));
    file->modified_ms = disk.hooks.now_ms ? disk.hooks.now_ms() : 0;
    file->is_durable = is_durable;
    file->older = disk.newest;
    disk.newest = file;
    append(file, bytes);
    return calve_map_put(&disk.names, calve_bytes_of(path), file, err);
}

void disk_reset(const disk_hooks *hooks) {
    for (node *file; (file = disk.newest);) {
        disk.newest = file->older;
        free(file->data);
        free(file);
    }
    calve_map_free(&disk.names);
    disk.hooks = hooks ? *hooks : (disk_hooks){0};
}

void disk_put(const char *path, const char *text) {
    node *file;
    calve_error err;
    if (add(&file, path, calve_bytes_of(text), true, &err) != CALVE_OK) client_fail("%s", err.message);
}

void disk_cut_power(uint64_t *seed) {
    for (node *file = disk.newest; file; file = file->older) {
        if (file->is_durable || find(file->path) != file) continue;
        uint64_t fate = test_random(seed) % 3;
        if (fate == 0) forget(file->path);
        if (fate == 1) file->size = test_random(seed) % (file->size + 1);
        file->is_durable = true;
    }
}

typedef struct {
    calve_file base;
    const node *file;
} open_file;

static calve_status file_read(calve_file *self, void *to, uint64_t offset, size_t size, calve_error *err) {
    CALVE_TRY(before(DISK_READ, self->path, err));
    memcpy(to, ((open_file *)self)->file->data + offset, size);
    return CALVE_OK;
}

static void file_close(calve_file *self) {
    calve_free(self);
}

static calve_status disk_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    static const calve_file_ops ops = {.read = file_read, .close = file_close};
    (void)io;
    CALVE_TRY(before(DISK_READ, path, err));
    const node *file = find(path);
    if (!file) return calve_error_set(err, CALVE_NOT_FOUND, "cannot open %s: there is no such file", path);
    open_file *opened = CALVE_NEW(open_file, 1);
    CALVE_TRY(calve_allocated(opened, err));
    *opened = (open_file){{&ops, file->path, file->size}, file};
    *out = &opened->base;
    return CALVE_OK;
}

typedef struct {
    calve_sink base;
    node *file;
    bool is_finished;
} open_sink;

static calve_status sink_write(calve_sink *self, calve_bytes bytes, calve_error *err) {
    calve_status st = before(DISK_WRITE, self->path, err);
    if (st != CALVE_OK) bytes.size /= 2;
    append(((open_sink *)self)->file, bytes);
    return st;
}

static calve_status sink_finish(calve_sink *self, calve_error *err) {
    CALVE_TRY(before(DISK_WRITE, self->path, err));
    ((open_sink *)self)->is_finished = true;
    return CALVE_OK;
}

static void sink_free(calve_sink *self) {
    calve_error ignored;
    if (!((open_sink *)self)->is_finished && before(DISK_REMOVE, self->path, &ignored) == CALVE_OK)
        forget(self->path);
    calve_free(self);
}

static calve_status taken(const char *path, calve_error *err) {
    return calve_error_set(err, CALVE_EXISTS, "cannot create %s: the name is taken", path);
}

static calve_status disk_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    static const calve_sink_ops ops = {.write = sink_write, .finish = sink_finish, .free = sink_free};
    (void)io;
    CALVE_TRY(before(DISK_WRITE, path, err));
    if (find(path)) return taken(path, err);
    node *file;
    CALVE_TRY(add(&file, path, (calve_bytes){0}, false, err));
    open_sink *sink = CALVE_NEW(open_sink, 1);
    CALVE_TRY(calve_allocated(sink, err));
    *sink = (open_sink){{&ops, file->path}, file};
    *out = &sink->base;
    return CALVE_OK;
}

static calve_status disk_sync(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    (void)io;
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(before(DISK_SYNC, paths[i], err));
        node *file = find(paths[i]);
        if (!file) return calve_error_set(err, CALVE_NOT_FOUND, "cannot sync %s: it is gone", paths[i]);
        file->is_durable = true;
    }
    return CALVE_OK;
}

static calve_status disk_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                                 calve_error *err) {
    (void)io;
    CALVE_TRY(before(DISK_PUBLISH, path, err));
    if (!replace && find(path)) return taken(path, err);
    node *file;
    CALVE_TRY(add(&file, path, bytes, true, err));
    return disk.hooks.published ? disk.hooks.published(path, err) : CALVE_OK;
}

static calve_status disk_remove(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    (void)io;
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(before(DISK_REMOVE, paths[i], err));
        forget(paths[i]);
    }
    return CALVE_OK;
}

/* As in an object store, a folder is there while a file is below it. */
static calve_status disk_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                              void *context, calve_error *err) {
    (void)io;
    CALVE_TRY(before(DISK_READ, folder, err));
    size_t size = strlen(folder);
    while (size && folder[size - 1] == '/') size--;
    calve_map folders = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < disk.names.entries.count; i++) {
        const node *file = disk.names.entries.items[i].value;
        if (!file || strncmp(file->path, folder, size) != 0 || file->path[size] != '/') continue;
        const char *slash = recursive ? NULL : strchr(file->path + size + 1, '/');
        calve_listed entry = {file->path, file->size, file->modified_ms};
        if (slash) {
            calve_map_entry *child;
            calve_bytes name = {(const uint8_t *)file->path, (size_t)(slash - file->path)};
            if (calve_map_find(&folders, name)) continue;
            CALVE_CHECK(calve_map_add(&child, &folders, name, err));
            entry = (calve_listed){(const char *)child->key.data, .is_folder = true};
        }
        st = visit(context, &entry, err);
    }
done:
    calve_map_free(&folders);
    return st;
}

static void disk_release(calve_io *io) {
    (void)io;
}

calve_status __wrap_calve_io_new(calve_io **out, const calve_env *env, const calve_props *settings,
                                 calve_error *err);
calve_status __wrap_calve_io_new(calve_io **out, const calve_env *env, const calve_props *settings,
                                 calve_error *err) {
    static const calve_io_ops ops = {.open = disk_open,
                                     .create = disk_create,
                                     .sync = disk_sync,
                                     .publish = disk_publish,
                                     .remove = disk_remove,
                                     .list = disk_list,
                                     .free = disk_release};
    static calve_io io = {&ops};
    (void)env, (void)settings, (void)err;
    *out = &io;
    return CALVE_OK;
}
