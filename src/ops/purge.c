/* purge.c: deletes files, but never one that may be somebody else's. */
#include "ops/purge.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/path.h"

enum { REMOVAL_BATCH = 1000 };

/* The longest, so that a link which the table's properties name is a location and not a way out of one. */
static const char *location_of(const calve_purge *purge, const char *normal) {
    const char *best = NULL;
    for (size_t i = 0; i < purge->locations.count; i++) {
        const char *location = purge->locations.items[i];
        if (calve_path_is_inside(normal, location) && (!best || strlen(location) > strlen(best)))
            best = location;
    }
    return best;
}

calve_status calve_locations_of(calve_locations *out, calve_arena *arena, const calve_metadata *metadata,
                                calve_error *err) {
    static const char *const keys[CALVE_MAX_LOCATIONS - 1] = {
        "write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"};
    out->count = 0;
    for (size_t i = 0; i < CALVE_MAX_LOCATIONS; i++) {
        const char *location =
            i ? calve_props_get(&metadata->properties, keys[i - 1], "") : metadata->location;
        if (!*location) continue;
        CALVE_TRY(calve_path_normal(&location, arena, location, err));
        if (strlen(location) > 1) out->items[out->count++] = location; /* "/" is nobody's own */
    }
    return CALVE_OK;
}

calve_status calve_purge_init(calve_purge *out, const calve_table *table, calve_error *err) {
    const calve_metadata *metadata = table->view.metadata;
    *out = (calve_purge){.env = table->view.env, .io = table->view.io};
    CALVE_TRY(calve_table_check_writable(table, err));
    bool enabled;
    CALVE_TRY(calve_props_bool(&enabled, &metadata->properties, "gc.enabled", true, err));
    if (!enabled)
        return calve_error_set(err, CALVE_DENIED,
                               "%s has gc.enabled=false, so its files may be shared and none is deleted",
                               table->name);
    CALVE_TRY(calve_locations_of(&out->locations, &out->arena, metadata, err));
    if (!metadata->path) return CALVE_OK;
    const char *own;
    CALVE_TRY(calve_path_normal(&own, &out->arena, metadata->path, err));
    if (location_of(out, own)) return CALVE_OK;
    return calve_error_set(err, CALVE_DENIED,
                           "the metadata of %s is %s, outside its location %s, so it may be a copy and none "
                           "of its files is deleted",
                           table->name, metadata->path, metadata->location);
}

void calve_purge_free(calve_purge *purge) {
    calve_arena_free(&purge->arena);
}

/* Looks at each name below the first `skip` bytes. It cuts `path` as it goes, and mends it. */
static calve_status find_link(const char **reason, char *path, size_t skip, calve_error *err) {
    for (char *end = path + skip; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char cut = *end;
        *end = '\0';
        struct stat status;
        int failure = lstat(path, &status) == 0 ? 0 : errno;
        *end = cut;
        if (failure == ENOENT || failure == ENOTDIR) break;
        if (failure) return calve_error_errno(err, failure, "%s", path);
        if (S_ISLNK(status.st_mode)) {
            *reason = "it is reached through a symbolic link";
            break;
        }
    }
    return CALVE_OK;
}

calve_status calve_purge_check(const char **reason, const calve_purge *purge, const char *path,
                               calve_error *err) {
    calve_arena arena = {0};
    const char *normal;
    calve_status st;
    *reason = NULL;
    CALVE_CHECK(calve_path_normal(&normal, &arena, path, err));
    const char *location = location_of(purge, normal);
    if (!location) {
        *reason = "it is outside the table's locations";
    } else if (strstr(path, "/../") || strcmp(calve_path_name(path), "..") == 0) {
        /* After a link, ".." leads somewhere else than the text says. */
        *reason = "its path holds '..'";
    } else if (calve_path_local(normal)) {
        char *copy = calve_arena_strdup(&arena, normal);
        CALVE_CHECK(calve_allocated(copy, err));
        st = find_link(reason, copy, strlen(location), err);
    }
done:
    calve_arena_free(&arena);
    return st;
}

calve_status calve_purge_remove(const calve_purge *purge, const char *const *paths, size_t count,
                                calve_error *err) {
    const calve_env *env = purge->env;
    for (size_t next = 0; next < count;) {
        const char *batch[REMOVAL_BATCH];
        size_t size = 0;
        CALVE_TRY(calve_env_check(env, err));
        for (; next < count && size < REMOVAL_BATCH; next++) {
            const char *reason;
            CALVE_TRY(calve_purge_check(&reason, purge, paths[next], err));
            if (!reason)
                batch[size++] = paths[next];
            else
                calve_env_warn(env, "kept %s: %s", paths[next], reason);
        }
        if (size) CALVE_TRY(calve_io_remove(purge->io, batch, size, err));
        if (env->progress) env->progress(env->self, "deleting files", next, count);
    }
    return CALVE_OK;
}

calve_status calve_purge_remove_folder(const calve_purge *purge, const char *path, calve_error *err) {
    const char *reason, *local = calve_path_local(path);
    CALVE_TRY(calve_purge_check(&reason, purge, path, err));
    if (reason || !local || rmdir(local) == 0 || errno == ENOTEMPTY || errno == EEXIST || errno == ENOENT)
        return CALVE_OK;
    return calve_error_errno(err, errno, "cannot remove the folder %s", path);
}
