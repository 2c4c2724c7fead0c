/* image.c: see image.h. Empty folders do not count. */
#include "image.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/client.h"

typedef void (*visit_fn)(void *context, const char *path);

static void walk(const char *folder, bool prunes, visit_fn visit, void *context) {
    DIR *entries = opendir(folder);
    if (!entries) client_fail("cannot list %s", folder);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) >= (int)sizeof path) abort();
        if (entry->d_type == DT_DIR)
            walk(path, prunes, visit, context);
        else
            visit(context, path);
    }
    closedir(entries);
    if (prunes) rmdir(folder);
}

static calve_bytes read_file(calve_arena *arena, const char *path) {
    struct stat info;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &info) != 0) client_fail("cannot open %s", path);
    size_t size = (size_t)info.st_size;
    uint8_t *data = calve_arena_alloc(arena, size, 1);
    if (!data || fread(data, 1, size, file) != size) client_fail("cannot read %s", path);
    fclose(file);
    return (calve_bytes){data, size};
}

static bool holds(const char *path, const calve_bytes *contents) {
    calve_arena arena = {0};
    bool same = calve_bytes_equal(read_file(&arena, path), *contents);
    calve_arena_free(&arena);
    return same;
}

static void keep(void *context, const char *path) {
    image *out = context;
    calve_error err;
    calve_bytes contents = read_file(&out->arena, path);
    const void *kept = calve_arena_copy(&out->arena, &contents, sizeof contents);
    if (!kept || calve_map_put(&out->files, calve_bytes_of(path), kept, &err) != CALVE_OK)
        client_fail("no memory for %s", path);
}

void image_take(image *out) {
    *out = (image){0};
    walk(".", false, keep, out);
}

typedef struct {
    const image *then;
    image_changes changes;
} comparison;

static void compare(void *context, const char *path) {
    comparison *c = context;
    const calve_bytes *contents = calve_map_get(&c->then->files, calve_bytes_of(path));
    if (contents) {
        c->changes.removed--;
        c->changes.altered += !holds(path, contents);
    } else if (strstr(path, ".db-journal")) {
        c->changes.altered++; /* part of SQLite's file, which its next user rolls back */
    } else {
        c->changes.added++;
        snprintf(c->changes.example, sizeof c->changes.example, "%.500s", path);
    }
}

image_changes image_compare(const image *then) {
    comparison c = {then, {.removed = then->files.entries.count}};
    walk(".", false, compare, &c);
    return c.changes;
}

static void remove_if_changed(void *then, const char *path) {
    const calve_bytes *contents = calve_map_get(&((const image *)then)->files, calve_bytes_of(path));
    if (!contents || !holds(path, contents)) unlink(path);
}

static void write_file(const char *path, const calve_bytes *contents) {
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(contents->data, 1, contents->size, file) != contents->size || fclose(file) != 0)
        client_fail("cannot write %s", path);
}

void image_restore(const image *then) {
    walk(".", true, remove_if_changed, (void *)then);
    for (size_t i = 0; i < then->files.entries.count; i++) {
        const calve_map_entry *file = &then->files.entries.items[i];
        if (access((const char *)file->key.data, F_OK) != 0)
            write_file((const char *)file->key.data, file->value);
    }
}

void image_free(image *files) {
    calve_map_free(&files->files);
    calve_arena_free(&files->arena);
}
