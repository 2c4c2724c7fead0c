/* reach.c: follows manifest lists and manifests, each once.
 *
 * Two spellings can lead to one file: through a link, a mount or another endpoint. So a local file is also
 * known by its inode, and any other by its last name. */
#include "ops/maintain/reach.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "storage/path.h"

void calve_reach_free(calve_reach *reach) {
    calve_map_free(&reach->files);
    calve_map_free(&reach->followed);
    calve_map_free(&reach->inodes);
    calve_map_free(&reach->names);
    calve_arena_free(&reach->arena);
    *reach = (calve_reach){0};
}

static calve_status add_file(calve_reach *reach, calve_arena *scratch, calve_reached file, calve_error *err) {
    const char *normal;
    calve_map_entry *slot;
    CALVE_TRY(calve_path_normal(&normal, scratch, file.path, err));
    CALVE_TRY(calve_map_add(&slot, &reach->files, calve_bytes_of(normal), err));
    if (slot->value) return CALVE_OK;
    file.path = strcmp(file.path, normal) == 0 ? (const char *)slot->key.data
                                               : calve_arena_strdup(&reach->arena, file.path);
    CALVE_TRY(calve_allocated(file.path, err));
    return calve_allocated(slot->value = calve_arena_copy(&reach->arena, &file, sizeof file), err);
}

calve_status calve_reach_add(calve_reach *reach, calve_reached file, calve_error *err) {
    return add_file(reach, &reach->arena, file, err);
}

calve_status calve_size_of(int64_t *out, calve_io *io, const char *path, calve_error *err) {
    calve_file *file;
    calve_status st = calve_io_open(&file, io, path, err);
    *out = st == CALVE_OK ? (int64_t)file->size : -1;
    if (st == CALVE_OK) calve_file_close(file);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

typedef struct {
    calve_reach *reach;
    const calve_view *view;
    pthread_mutex_t lock;
    calve_arena arena;
    CALVE_VEC(const calve_snapshot *) snapshots;
    CALVE_VEC(calve_manifest) manifests;
} walk;

static calve_status forgive(const walk *w, calve_status st, const calve_error *err) {
    if (!w->reach->survivors || (st != CALVE_NOT_FOUND && st != CALVE_CORRUPT)) return st;
    if (st == CALVE_CORRUPT) calve_env_warn(w->view->env, "the files that it lists stay: %s", err->message);
    return CALVE_OK;
}

static calve_status is_new(bool *out, walk *w, const char *path, calve_error *err) {
    const calve_reach *survivors = w->reach->survivors;
    calve_bytes key = calve_bytes_of(path);
    *out =
        !calve_map_get(&w->reach->followed, key) && !(survivors && calve_map_get(&survivors->followed, key));
    return *out ? calve_map_put(&w->reach->followed, key, w->reach, err) : CALVE_OK;
}

/* For a file whose size nothing records. One that is absent is left out. */
static calve_status add_measured(walk *w, calve_arena *scratch, const char *path, calve_role role,
                                 calve_error *err) {
    int64_t size = 0;
    if (!w->reach->needs_no_sizes) CALVE_TRY(calve_size_of(&size, w->view->io, path, err));
    if (size < 0 && w->reach->survivors) return CALVE_OK;
    pthread_mutex_lock(&w->lock);
    calve_status st = add_file(w->reach, scratch, (calve_reached){path, role, CALVE_MAX(size, 0)}, err);
    pthread_mutex_unlock(&w->lock);
    return st;
}

static calve_status note_manifests(walk *w, calve_manifest_list list, calve_error *err) {
    for (size_t i = 0; i < list.count; i++) {
        calve_manifest manifest = list.items[i];
        bool fresh;
        CALVE_TRY(is_new(&fresh, w, manifest.path, err));
        if (!fresh) continue;
        manifest.partitions = NULL;
        manifest.partition_count = 0;
        manifest.key_metadata.data = (const uint8_t *)calve_arena_text(&w->arena, manifest.key_metadata);
        CALVE_TRY(calve_allocated(manifest.key_metadata.data, err));
        CALVE_TRY(calve_allocated(manifest.path = calve_arena_strdup(&w->arena, manifest.path), err));
        CALVE_TRY(CALVE_VEC_PUSH(&w->manifests, manifest, err));
    }
    return CALVE_OK;
}

static calve_status follow_list(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    walk *w = context;
    const calve_snapshot *snapshot = w->snapshots.items[index];
    calve_arena arena = {0};
    calve_manifest_list list;
    calve_status st;
    CALVE_CHECK(calve_manifest_list_read(&list, &arena, w->view->io, w->view->metadata, snapshot, err));
    if (snapshot->manifest_list)
        CALVE_CHECK(add_measured(w, &arena, snapshot->manifest_list, CALVE_ROLE_LIST, err));
    pthread_mutex_lock(&w->lock);
    st = note_manifests(w, list, err);
    pthread_mutex_unlock(&w->lock);
done:
    calve_arena_free(&arena);
    return forgive(w, st, err);
}

static calve_status follow_manifest(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    walk *w = context;
    const calve_manifest *manifest = &w->manifests.items[index];
    calve_arena arena = {0};
    calve_entry_list entries;
    calve_status st;
    CALVE_CHECK(calve_manifest_read(&entries, &arena, w->view->io, w->view->metadata, manifest, err));
    pthread_mutex_lock(&w->lock);
    st = add_file(w->reach, &arena, (calve_reached){manifest->path, CALVE_ROLE_MANIFEST, manifest->length},
                  err);
    for (const calve_entry *e = entries.items; st == CALVE_OK && e && e < entries.items + entries.count; e++)
        if (e->status != CALVE_DELETED)
            st = add_file(w->reach, &arena, (calve_reached){e->path, CALVE_ROLE_CONTENT, e->file_size}, err);
    pthread_mutex_unlock(&w->lock);
done:
    calve_arena_free(&arena);
    return forgive(w, st, err);
}

calve_status calve_reach_snapshots(calve_reach *reach, const calve_view *view, const bool *marks, bool wanted,
                                   calve_error *err) {
    const calve_metadata *metadata = view->metadata;
    walk w = {reach, view, PTHREAD_MUTEX_INITIALIZER};
    calve_status st;
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        const calve_snapshot *snapshot = &metadata->snapshots[i];
        bool fresh = !marks || marks[i] == wanted;
        if (fresh && snapshot->manifest_list) CALVE_CHECK(is_new(&fresh, &w, snapshot->manifest_list, err));
        if (fresh) CALVE_CHECK(CALVE_VEC_PUSH(&w.snapshots, snapshot, err));
    }
    for (size_t i = 0; i < metadata->statistics_count; i++) {
        const calve_snapshot *of = calve_metadata_snapshot(metadata, metadata->statistics[i].snapshot_id);
        if (!marks || (of ? marks[of - metadata->snapshots] == wanted : !reach->survivors))
            CALVE_CHECK(add_measured(&w, &w.arena, metadata->statistics[i].path, CALVE_ROLE_CONTENT, err));
    }
    CALVE_CHECK(calve_env_run(view->env, "reading snapshots", w.snapshots.count, follow_list, &w, err));
    st = calve_env_run(view->env, "reading manifests", w.manifests.count, follow_manifest, &w, err);
done:
    CALVE_VEC_FREE(&w.snapshots);
    CALVE_VEC_FREE(&w.manifests);
    calve_arena_free(&w.arena);
    pthread_mutex_destroy(&w.lock);
    return st;
}

calve_status calve_reach_versions(calve_reach *reach, const calve_metadata *metadata, bool logged,
                                  calve_error *err) {
    const char *hint = calve_arena_printf(&reach->arena, "%s/metadata/version-hint.text", metadata->location);
    CALVE_TRY(calve_allocated(hint, err));
    CALVE_TRY(calve_reach_add(reach, (calve_reached){hint, CALVE_ROLE_VERSION}, err));
    if (metadata->path)
        CALVE_TRY(calve_reach_add(reach, (calve_reached){metadata->path, CALVE_ROLE_VERSION}, err));
    for (size_t i = 0; logged && i < metadata->metadata_log_count; i++)
        CALVE_TRY(
            calve_reach_add(reach, (calve_reached){metadata->metadata_log[i].path, CALVE_ROLE_VERSION}, err));
    return CALVE_OK;
}

calve_status calve_reach_has(bool *out, const calve_reach *reach, const char *path, calve_error *err) {
    calve_arena arena = {0};
    const char *normal;
    calve_status st = calve_path_normal(&normal, &arena, path, err);
    *out = st == CALVE_OK && calve_map_find(&reach->files, calve_bytes_of(normal));
    calve_arena_free(&arena);
    return st;
}

calve_status calve_real_path(const char **out, calve_arena *arena, const char *path, calve_error *err) {
    const char *local = calve_path_local(path);
    char real[PATH_MAX];
    if (!local || !realpath(local, real)) return calve_path_normal(out, arena, path, err);
    return calve_allocated(*out = calve_arena_strdup(arena, real), err);
}

bool calve_inode_of(calve_inode *out, const char *path) {
    const char *local = calve_path_local(path);
    struct stat status;
    if (!local || stat(local, &status) != 0) return false;
    *out = (calve_inode){(uint64_t)status.st_dev, (uint64_t)status.st_ino};
    return true;
}

calve_status calve_reach_doubt(const char **reason, calve_reach *reach, const char *path, calve_error *err) {
    calve_inode found;
    *reason = NULL;
    for (; reach->identified < reach->files.entries.count; reach->identified++) {
        const calve_reached *file = reach->files.entries.items[reach->identified].value;
        if (calve_inode_of(&found, file->path))
            CALVE_TRY(calve_map_put(&reach->inodes, CALVE_KEY(found), file, err));
        else
            CALVE_TRY(calve_map_put(&reach->names, calve_bytes_of(calve_path_name(file->path)), file, err));
    }
    if (calve_inode_of(&found, path) && calve_map_get(&reach->inodes, CALVE_KEY(found)))
        *reason = "the table uses the same file under another path";
    else if (calve_map_get(&reach->names, calve_bytes_of(calve_path_name(path))))
        *reason = "the table uses a file of that name, whose path may lead here too";
    return CALVE_OK;
}
