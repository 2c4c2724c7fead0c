/* sql.c: tables whose current metadata file is named by a row of a database.
 *
 * A commit makes its file durable under a fresh name, then swaps the row. The file is removed only when the
 * swap is known not to have happened. */
#include "base/fault.h"
#include "catalog/backend.h"
#include "catalog/backoff.h"
#include "catalog/folder.h"
#include "catalog/jdbc.h"
#include "catalog/version.h"
#include "storage/path.h"

/* A writer may retire the file between the reading of the row and of the file, so a missing one is an error
 * only if the row still names it. */
static calve_status load_current(calve_metadata **out, calve_jdbc *jdbc, calve_io *io, const char *name,
                                 calve_error *err) {
    calve_arena arena = {0};
    const char *path, *missing = NULL;
    calve_status st;
    for (;; missing = path) {
        CALVE_CHECK(calve_env_check(jdbc->catalog.env, err));
        CALVE_CHECK(calve_jdbc_find(&path, &arena, jdbc, name, err));
        st = calve_metadata_load(out, io, path, err);
        if (st != CALVE_NOT_FOUND || (missing && strcmp(missing, path) == 0)) break;
    }
    /* Callers take CALVE_NOT_FOUND to mean that the name is free. */
    st = calve_error_wrap(err, st == CALVE_NOT_FOUND ? CALVE_CORRUPT : st, "table %s", name);
done:
    calve_arena_free(&arena);
    return st;
}

/* Keeps `own` for the caller, if it wants storage. */
static calve_status hand_over(calve_io **io, calve_io *own, calve_status st) {
    if (io)
        *io = own;
    else
        calve_io_free(own);
    return st;
}

static calve_status load(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                         calve_error *err) {
    calve_io *own;
    CALVE_TRY(calve_io_new(&own, self->env, &self->settings, err));
    return hand_over(io, own, load_current(out, (calve_jdbc *)self, own, name, err));
}

static calve_status note_any(void *found, const calve_listed *entry, calve_error *err) {
    (void)err;
    *(bool *)found |= !entry->is_folder;
    return CALVE_OK;
}

/* Other engines read some characters of a path as part of a URL or a pattern, so a folder's name does without
 * them. */
static void make_plain(char *name) {
    for (; *name; name++)
        if ((unsigned char)*name < 0x80 && !strchr("._-", *name) && !(*name >= '0' && *name <= '9') &&
            !((*name | 0x20) >= 'a' && (*name | 0x20) <= 'z'))
            *name = '_';
}

/* The embedded catalog's file shares the warehouse with the namespaces, and SQLite cannot open it while a
 * folder has the name of one of its journals. */
static bool names_a_catalog_file(const char *folder) {
    static const char *const files[] = {"catalog.db", "catalog.db-journal", "catalog.db-wal",
                                        "catalog.db-shm"};
    for (size_t i = 0; i < CALVE_COUNT(files); i++)
        if (strcasecmp(folder, files[i]) == 0) return true;
    return false;
}

/* A table that was dropped or renamed leaves its files where they were. Its successor gets another folder, or
 * cleaning up after one would destroy the other. */
static calve_status choose_location(const char **out, calve_arena *arena, calve_jdbc *jdbc, calve_io *io,
                                    const char *name, calve_error *err) {
    char *space = calve_arena_strdup(arena, name);
    CALVE_TRY(calve_allocated(space, err));
    make_plain(space);
    char *table = strrchr(space, '.');
    *table++ = '\0';
    if (names_a_catalog_file(space)) *strchr(space, '.') = '_';

    const char *parent, *metadata;
    CALVE_TRY(calve_jdbc_namespace_location(&parent, arena, jdbc, name, err));
    const char *root = parent ? parent : calve_props_get(&jdbc->catalog.settings, "warehouse", NULL);
    if (!root)
        return calve_error_set(err, CALVE_INVALID,
                               "table %s needs a LOCATION, since catalog %s has no warehouse", name,
                               jdbc->catalog.name);
    CALVE_TRY(calve_path_absolute(&root, arena, root, err));
    *out = parent ? calve_arena_printf(arena, "%s/%s", root, table)
                  : calve_arena_printf(arena, "%s/%s/%s", root, space, table);
    CALVE_TRY(calve_allocated(*out, err));

    bool taken = false;
    CALVE_TRY(calve_allocated(metadata = calve_arena_printf(arena, "%s/metadata", *out), err));
    CALVE_TRY(calve_io_list(io, metadata, false, note_any, &taken, err));
    if (taken)
        *out =
            calve_arena_printf(arena, "%s-%08" PRIx32, *out, (uint32_t)calve_env_random(jdbc->catalog.env));
    return calve_allocated(*out, err);
}

/* A catalog's metadata files would hide a Hadoop table from those who read it by its folder. */
static calve_status claim_location(const char **out, calve_arena *arena, calve_io *io, const char *given,
                                   calve_error *err) {
    bool taken;
    CALVE_TRY(calve_path_absolute(out, arena, given, err));
    CALVE_TRY(calve_folder_is_table(&taken, io, *out, err));
    if (!taken) return CALVE_OK;
    return calve_error_set(
        err, CALVE_INVALID,
        "%s is the folder of another table: choose another LOCATION, or add that table with `calve register`",
        *out);
}

static calve_status check_free(calve_arena *arena, calve_jdbc *jdbc, const char *name, calve_error *err) {
    const char *path;
    calve_status st = calve_jdbc_find(&path, arena, jdbc, name, err);
    if (st == CALVE_OK || st == CALVE_UNSUPPORTED)
        return calve_error_set(err, CALVE_EXISTS, "%s %s already exists", st == CALVE_OK ? "table" : "view",
                               name);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

static calve_status stage(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                          const calve_table_definition *definition, calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    calve_arena arena = {0};
    calve_io *own = NULL;
    const char *location;
    calve_status st;
    CALVE_CHECK(check_free(&arena, jdbc, name, err));
    CALVE_CHECK(calve_io_new(&own, self->env, &self->settings, err));
    if (!definition->location)
        CALVE_CHECK(choose_location(&location, &arena, jdbc, own, name, err));
    else if (!definition->location[0])
        CALVE_CHECK(calve_error_set(err, CALVE_INVALID, "the location of table %s is empty", name));
    else
        CALVE_CHECK(claim_location(&location, &arena, own, definition->location, err));
    CALVE_CHECK(calve_metadata_create(out, self->env, definition, location, err));
done:
    calve_arena_free(&arena);
    return hand_over(io, own, st);
}

/* Files are deleted on the word of where the current version lies, so only a change may move it. */
static calve_status check_in_place(calve_arena *arena, const calve_metadata *base, calve_error *err) {
    const char *current, *usual = calve_arena_printf(arena, "%s/metadata", base->location), *moved;
    CALVE_TRY(calve_allocated(usual, err));
    CALVE_TRY(calve_path_normal(&current, arena, base->path, err));
    CALVE_TRY(calve_path_normal(&usual, arena, usual, err));
    CALVE_TRY(calve_path_normal(&moved, arena,
                                calve_props_get(&base->properties, "write.metadata.path", usual), err));
    if (calve_path_is_inside(current, usual) || calve_path_is_inside(current, moved)) return CALVE_OK;
    bool is_linked;
    CALVE_TRY(calve_folder_holds(&is_linked, arena, moved, current, err));
    if (is_linked) return CALVE_OK;
    return calve_error_set(
        err, CALVE_DENIED,
        "the metadata file %s is not in %s, so it may be a copy: move it there and register it again",
        base->path, moved);
}

static calve_status name_next_file(const char **out, calve_arena *arena, const calve_env *env,
                                   const calve_metadata *base, const calve_metadata *next, calve_error *err) {
    int64_t number = -1;
    if (base) CALVE_TRY(check_in_place(arena, base, err));
    if (base) calve_version_of(&number, base->path);
    const char *suffix, *folder = calve_props_get(&next->properties, "write.metadata.path", NULL);
    CALVE_TRY(calve_version_suffix(&suffix, next, err));
    if (!folder)
        CALVE_TRY(calve_allocated(folder = calve_arena_printf(arena, "%s/metadata", next->location), err));
    CALVE_TRY(calve_path_absolute(&folder, arena, folder, err));
    char uuid[CALVE_UUID_TEXT];
    calve_env_uuid(uuid, env);
    return calve_allocated(
        *out = calve_arena_printf(arena, "%s/%05" PRId64 "-%s%s", folder, number + 1, uuid, suffix), err);
}

typedef struct {
    calve_jdbc *jdbc;
    calve_io *io;
    const char *name, *base_path, *path;
    const calve_props *properties;
    calve_metadata *head; /* as found after a lost answer */
} swap_request;

static calve_status load_head(void *context, calve_error *err) {
    swap_request *r = context;
    return load_current(&r->head, r->jdbc, r->io, r->name, err);
}

/* Finding our file proves that the swap landed, and finding another successor of the base that it never will.
 * Anything else proves nothing, since the request may still be on its way. */
static calve_status look_for_swap(swap_request *r, calve_error *err) {
    calve_status st = CALVE_COMMIT_UNKNOWN;
    if (calve_check_status(r->jdbc->catalog.env, r->properties, load_head, r)) {
        ptrdiff_t base_place = r->base_path ? calve_version_place(r->head, r->base_path) : -1;
        if (calve_version_place(r->head, r->path) >= 0)
            st = CALVE_OK;
        else if (base_place >= 0 && (size_t)base_place < r->head->metadata_log_count)
            st = calve_error_set(err, CALVE_CONFLICT, "table %s was changed by another writer", r->name);
    }
    calve_metadata_free(r->head);
    return st == CALVE_COMMIT_UNKNOWN
               ? calve_error_wrap(err, st, "cannot tell whether table %s now points at %s", r->name, r->path)
               : st;
}

/* Points the table at the file of `stored`. */
static calve_status swap(calve_jdbc *jdbc, calve_io *io, const char *name, const char *base_path,
                         const calve_metadata *stored, calve_error *err) {
    calve_status st = calve_jdbc_swap(jdbc, name, base_path, stored->path, err);
    if ((st == CALVE_OK || st == CALVE_CONFLICT) && calve_fault("catalog-lost-answer"))
        st = calve_error_set(err, CALVE_COMMIT_UNKNOWN, "injected fault");
    swap_request request = {jdbc, io, name, base_path, stored->path, &stored->properties};
    return st == CALVE_COMMIT_UNKNOWN ? look_for_swap(&request, err) : st;
}

static calve_status commit(calve_metadata **out, calve_catalog *self, calve_io *io, const char *name,
                           const calve_metadata *base, const calve_metadata *next, const json_t *updates,
                           calve_error *err) {
    (void)updates;
    calve_arena arena = {0};
    calve_buf bytes = {0};
    const char *path, *base_path = base ? base->path : NULL;
    calve_status st;
    CALVE_CHECK(name_next_file(&path, &arena, self->env, base, next, err));
    CALVE_CHECK(calve_version_prepare(out, &bytes, self->env, next, path, base, base_path, err));
    st = calve_io_publish(io, path, calve_buf_view(&bytes), false, err);
    /* The name is fresh, so storage that cannot tell whether one is taken will do. */
    if (st == CALVE_UNSUPPORTED) st = calve_io_publish(io, path, calve_buf_view(&bytes), true, err);
    if (st == CALVE_COMMIT_UNKNOWN) st = CALVE_IO; /* the file may be there, but nothing points at it */
    if (st == CALVE_OK) st = swap((calve_jdbc *)self, io, name, base_path, *out, err);

    calve_error cleanup;
    if (st == CALVE_OK)
        calve_version_retire(self->env, io, base, *out);
    else if (st != CALVE_COMMIT_UNKNOWN && calve_io_remove(io, &path, 1, &cleanup) != CALVE_OK)
        calve_env_warn(self->env, "an unused metadata file may remain: %s", cleanup.message);
done:
    calve_buf_free(&bytes);
    calve_arena_free(&arena);
    return st;
}

static calve_status register_table(calve_catalog *self, const char *name, const char *metadata_path,
                                   calve_error *err) {
    calve_arena arena = {0};
    calve_io *io = NULL;
    calve_metadata *metadata = NULL;
    const char *path;
    calve_status st;
    CALVE_CHECK(calve_path_absolute(&path, &arena, metadata_path, err));
    CALVE_CHECK(calve_io_new(&io, self->env, &self->settings, err));
    CALVE_CHECK(calve_metadata_load(&metadata, io, path, err));
    CALVE_CHECK(swap((calve_jdbc *)self, io, name, NULL, metadata, err));
done:
    calve_metadata_free(metadata);
    calve_io_free(io);
    calve_arena_free(&arena);
    return st;
}

static void free_catalog(calve_catalog *self) {
    calve_database *database = ((calve_jdbc *)self)->database;
    if (database) database->ops->free(database);
}

calve_status calve_sql_catalog_new(calve_catalog **out, const calve_env *env, const char *name,
                                   const calve_props *settings, calve_database *database, calve_error *err) {
    static const calve_catalog_ops ops = {
        .load = load,
        .stage = stage,
        .commit = commit,
        .drop = calve_jdbc_drop,
        .rename = calve_jdbc_rename,
        .register_table = register_table,
        .list_tables = calve_jdbc_list_tables,
        .list_namespaces = calve_jdbc_list_namespaces,
        .create_namespace = calve_jdbc_create_namespace,
        .drop_namespace = calve_jdbc_drop_namespace,
        .free = free_catalog,
    };
    calve_status st = calve_catalog_new(out, sizeof(calve_jdbc), &ops, env, name, settings, err);
    if (st == CALVE_OK)
        ((calve_jdbc *)*out)->database = database;
    else
        database->ops->free(database);
    return st;
}
