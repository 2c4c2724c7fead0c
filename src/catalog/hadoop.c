/* hadoop.c: the catalogs that are only storage: a warehouse in Hadoop's layout, and tables named by their
 * paths.
 *
 * A table here is writable only when its folder alone decides what its current version is. */
#include "catalog/backend.h"
#include "catalog/folder.h"
#include "catalog/version.h"
#include "storage/path.h"

typedef struct hadoop_catalog {
    calve_catalog base;
    const char *warehouse; /* NULL when names are paths */
    bool relocate;
    calve_io *io;
} hadoop_catalog;

static bool is_metadata_file(const hadoop_catalog *catalog, const char *name) {
    const char *end = strstr(calve_path_name(name), ".json");
    return !catalog->warehouse && end && (!strcmp(end, ".json") || !strcmp(end, ".json.gz"));
}

/* The folder of a table or a namespace. That of a metadata file is the one above metadata/. */
static calve_status folder_of(const char **out, calve_arena *arena, const hadoop_catalog *catalog,
                              const char *name, calve_error *err) {
    char *folder;
    if (catalog->warehouse) {
        CALVE_TRY(
            calve_allocated(folder = calve_arena_printf(arena, "%s/%s", catalog->warehouse, name), err));
        for (char *dot = folder + strlen(catalog->warehouse); (dot = strchr(dot, '.'));) *dot = '/';
    } else if (is_metadata_file(catalog, name)) {
        CALVE_TRY(calve_path_absolute(&name, arena, name, err));
        CALVE_TRY(calve_allocated(folder = calve_arena_strdup(arena, name), err));
        for (int level = 0; level < 2 && strrchr(folder, '/'); level++) *strrchr(folder, '/') = '\0';
    } else {
        CALVE_TRY(calve_allocated(folder = calve_arena_strdup(arena, name), err));
        for (size_t size = strlen(folder); size > 1 && folder[size - 1] == '/';) folder[--size] = '\0';
    }
    *out = folder;
    return CALVE_OK;
}

/* Said once, when the table is opened. */
static calve_status warn_of_doubts(calve_arena *arena, const hadoop_catalog *catalog, const char *folder,
                                   const calve_metadata *metadata, calve_error *err) {
    bool at_home;
    int64_t number;
    CALVE_TRY(calve_same_folder(&at_home, arena, folder, metadata->location, err));
    if (!at_home && !catalog->relocate)
        calve_env_warn(catalog->base.env,
                       "the table in %s records its location as %s, and its files are read from there; "
                       "--relocate reads the copy",
                       folder, metadata->location);
    if (calve_version_of(&number, metadata->path) == CALVE_CATALOG_VERSION)
        calve_env_warn(
            catalog->base.env,
            "reading %s, the newest in its folder; only the table's catalog knows whether it was committed",
            metadata->path);
    return CALVE_OK;
}

static calve_status load(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                         calve_error *err) {
    hadoop_catalog *catalog = (hadoop_catalog *)self;
    calve_arena arena = {0};
    const char *folder;
    calve_status st;
    CALVE_CHECK(folder_of(&folder, &arena, catalog, name, err));
    if (is_metadata_file(catalog, name)) {
        CALVE_CHECK(calve_metadata_load(out, catalog->io, name, err));
    } else {
        st = calve_folder_load(out, self->env, catalog->io, folder, err);
        if (st == CALVE_NOT_FOUND && catalog->warehouse)
            calve_error_wrap(err, st, "table %s does not exist in catalog %s", name, self->name);
        if (st == CALVE_OK && io) st = warn_of_doubts(&arena, catalog, folder, *out, err);
    }
    if (st != CALVE_OK || !io) goto done;
    CALVE_CHECK(calve_io_new(io, self->env, &self->settings, err));
    if (catalog->relocate) {
        calve_io *inner = *io;
        *io = NULL;
        st = calve_io_relocate(io, inner, (*out)->location, folder, err);
    }
done:
    calve_arena_free(&arena);
    return st;
}

static calve_status why_read_only(const char **out, calve_arena *arena, calve_catalog *self, const char *name,
                                  const calve_metadata *metadata, calve_error *err) {
    const hadoop_catalog *catalog = (hadoop_catalog *)self;
    const char *folder;
    bool at_home;
    int64_t number;
    CALVE_TRY(folder_of(&folder, arena, catalog, name, err));
    CALVE_TRY(calve_same_folder(&at_home, arena, folder, metadata->location, err));
    *out = NULL;
    if (is_metadata_file(catalog, name)) {
        *out = "a metadata file is one fixed version; to write, name the table in its catalog, or its folder";
    } else if (catalog->relocate) {
        *out = "it was opened with --relocate, and its metadata still names files in the original location";
    } else if (calve_version_of(&number, metadata->path) != CALVE_HADOOP_VERSION) {
        *out = "a catalog manages this folder, and would not see the change; to write, name the table in its "
               "catalog";
    } else if (!at_home) {
        *out = calve_arena_printf(arena,
                                  "it is a copy: its recorded location is %s, and a change would land there",
                                  metadata->location);
        return calve_allocated(*out, err);
    }
    return CALVE_OK;
}

typedef struct children {
    calve_arena *arena;
    const char *space; /* NULL at the top */
    calve_names tables, others;
    bool has_table_parts; /* one of them is named as a table's own folders are */
} children;

/* A folder with a dot in its name has no name in the catalog. */
static calve_status note_child(void *context, const calve_listed *entry, calve_error *err) {
    children *found = context;
    const char *name = calve_path_name(entry->path);
    if (!entry->is_folder || !name[0] || strchr(name, '.')) return CALVE_OK;
    found->has_table_parts |= strcmp(name, "data") == 0 || strcmp(name, "metadata") == 0;
    name = found->space ? calve_arena_printf(found->arena, "%s.%s", found->space, name)
                        : calve_arena_strdup(found->arena, name);
    CALVE_TRY(calve_allocated(name, err));
    return CALVE_VEC_PUSH(&found->others, name, err);
}

/* Sorts the folders in a namespace into tables and others. */
static calve_status list_children(children *found, hadoop_catalog *catalog, calve_error *err) {
    const char *folder = catalog->warehouse;
    if (found->space) CALVE_TRY(folder_of(&folder, found->arena, catalog, found->space, err));
    CALVE_TRY(calve_io_list(catalog->io, folder, false, note_child, found, err));
    size_t kept = 0;
    for (size_t i = 0; i < found->others.count; i++) {
        const char *name = found->others.items[i];
        bool is_table;
        CALVE_TRY(folder_of(&folder, found->arena, catalog, name, err));
        CALVE_TRY(calve_folder_has_table(&is_table, catalog->io, folder, err));
        if (is_table)
            CALVE_TRY(CALVE_VEC_PUSH(&found->tables, name, err));
        else
            found->others.items[kept++] = name;
    }
    found->others.count = kept;
    return CALVE_OK;
}

static void free_children(children *found) {
    CALVE_VEC_FREE(&found->tables);
    CALVE_VEC_FREE(&found->others);
}

/* Appends `space`, unless it is NULL, and the namespaces below it. A table that was purged, or whose creation
 * failed, leaves its folders behind, and they are no namespace. */
static calve_status find_namespaces(calve_names *out, bool *holds_tables, calve_arena *arena,
                                    hadoop_catalog *catalog, const char *space, calve_error *err) {
    children found = {.arena = arena, .space = space};
    size_t first = out->count;
    calve_status st;
    CALVE_CHECK(list_children(&found, catalog, err));
    *holds_tables = found.tables.count > 0;
    for (size_t i = 0; i < found.others.count; i++) {
        bool below = false;
        CALVE_CHECK(find_namespaces(out, &below, arena, catalog, found.others.items[i], err));
        *holds_tables |= below;
    }
    if (space && strchr(space, '.') && found.has_table_parts && !*holds_tables)
        out->count = first;
    else if (space)
        st = CALVE_VEC_PUSH(out, space, err);
done:
    free_children(&found);
    return st;
}

/* To the outer of two tables, the files of the inner one would be orphans. */
static calve_status check_not_nested(calve_arena *arena, hadoop_catalog *catalog, const char *name,
                                     calve_error *err) {
    bool found = false;
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        const char *outer = calve_arena_printf(arena, "%.*s", (int)(dot - name), name), *folder;
        CALVE_TRY(calve_allocated(outer, err));
        CALVE_TRY(folder_of(&folder, arena, catalog, outer, err));
        CALVE_TRY(calve_folder_has_table(&found, catalog->io, folder, err));
        if (found)
            return calve_error_set(err, CALVE_INVALID, "table %s would lie in the folder of table %s", name,
                                   outer);
    }
    calve_names spaces = {0};
    calve_status st = find_namespaces(&spaces, &found, arena, catalog, name, err);
    CALVE_VEC_FREE(&spaces);
    if (st != CALVE_OK || !found) return st;
    return calve_error_set(err, CALVE_INVALID, "%s is a namespace that holds tables, so it cannot be one",
                           name);
}

static calve_status place_table(const char **out, calve_arena *arena, hadoop_catalog *catalog,
                                const char *name, const char *wanted, calve_error *err) {
    if (is_metadata_file(catalog, name))
        return calve_error_set(err, CALVE_INVALID, "%s names a metadata file, and a new table needs a folder",
                               name);
    bool taken, agrees = true;
    CALVE_TRY(folder_of(out, arena, catalog, name, err));
    CALVE_TRY(calve_path_absolute(out, arena, *out, err));
    if (wanted) CALVE_TRY(calve_same_folder(&agrees, arena, *out, wanted, err));
    if (!agrees)
        return calve_error_set(err, CALVE_INVALID,
                               "table %s is found by its folder, so its location cannot be %s", name, wanted);
    CALVE_TRY(calve_folder_has_table(&taken, catalog->io, *out, err));
    if (taken) return calve_error_set(err, CALVE_EXISTS, "table %s already exists", name);
    return catalog->warehouse ? check_not_nested(arena, catalog, name, err) : CALVE_OK;
}

static calve_status stage(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                          const calve_table_definition *definition, calve_error *err) {
    calve_arena arena = {0};
    const char *location = NULL;
    calve_status st = place_table(&location, &arena, (hadoop_catalog *)self, name, definition->location, err);
    if (st == CALVE_OK) st = calve_metadata_create(out, self->env, definition, location, err);
    if (st == CALVE_OK && io) st = calve_io_new(io, self->env, &self->settings, err);
    calve_arena_free(&arena);
    return st;
}

static calve_status commit(calve_metadata **out, calve_catalog *self, calve_io *io, const char *name,
                           const calve_metadata *base, const calve_metadata *next, const json_t *updates,
                           calve_error *err) {
    (void)updates;
    calve_arena arena = {0};
    const char *reason = NULL;
    calve_status st = base ? why_read_only(&reason, &arena, self, name, base, err) : CALVE_OK;
    if (reason) st = calve_error_set(err, CALVE_DENIED, "table %s is read-only: %s", name, reason);
    calve_arena_free(&arena);
    return st == CALVE_OK ? calve_folder_commit(out, self->env, io, base, next, err) : st;
}

static calve_status list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    calve_error *err) {
    size_t first = out->count;
    CALVE_TRY(find_namespaces(out, &(bool){0}, arena, (hadoop_catalog *)self, NULL, err));
    calve_names_sort(out, first);
    return CALVE_OK;
}

static calve_status check_namespace_exists(calve_arena *arena, calve_catalog *self, const char *space,
                                           calve_error *err) {
    calve_names all = {0};
    bool found = false;
    calve_status st = list_namespaces(&all, arena, self, err);
    for (size_t i = 0; i < all.count; i++) found |= strcmp(all.items[i], space) == 0;
    CALVE_VEC_FREE(&all);
    if (st != CALVE_OK || found) return st;
    return calve_error_set(err, CALVE_NOT_FOUND, "namespace %s does not exist in catalog %s", space,
                           self->name);
}

static calve_status list_tables(calve_names *out, calve_arena *arena, calve_catalog *self, const char *space,
                                calve_error *err) {
    children found = {.arena = arena, .space = space};
    calve_status st;
    CALVE_CHECK(list_children(&found, (hadoop_catalog *)self, err));
    if (!found.tables.count) CALVE_CHECK(check_namespace_exists(arena, self, space, err));
    calve_names_sort(&found.tables, 0);
    for (size_t i = 0; i < found.tables.count; i++)
        CALVE_CHECK(CALVE_VEC_PUSH(out, found.tables.items[i], err));
done:
    free_children(&found);
    return st;
}

static void free_catalog(calve_catalog *self) {
    calve_io_free(((hadoop_catalog *)self)->io);
}

static calve_status make(calve_catalog **out, const calve_catalog_ops *ops, const calve_env *env,
                         const char *name, const calve_props *settings, const char *warehouse,
                         calve_error *err) {
    CALVE_TRY(calve_catalog_new(out, sizeof(hadoop_catalog), ops, env, name, settings, err));
    hadoop_catalog *catalog = (hadoop_catalog *)*out;
    calve_status st = calve_io_new(&catalog->io, env, settings, err);
    if (st == CALVE_OK && warehouse)
        st = calve_path_absolute(&catalog->warehouse, &catalog->base.arena, warehouse, err);
    if (st == CALVE_OK) return st;
    calve_catalog_free(*out);
    *out = NULL;
    return st;
}

calve_status calve_hadoop_catalog_new(calve_catalog **out, const calve_env *env, const char *name,
                                      const calve_props *settings, calve_error *err) {
    /* Dropping and renaming would mean removing and moving files. */
    static const calve_catalog_ops ops = {
        .load = load,
        .stage = stage,
        .commit = commit,
        .list_tables = list_tables,
        .list_namespaces = list_namespaces,
        .why_read_only = why_read_only,
        .free = free_catalog,
    };
    *out = NULL;
    const char *warehouse = calve_props_get(settings, "warehouse", "");
    if (!warehouse[0])
        return calve_error_set(err, CALVE_USAGE, "catalog %s: the type hadoop needs a warehouse", name);
    return make(out, &ops, env, name, settings, warehouse, err);
}

calve_status calve_path_catalog_new(calve_catalog **out, const calve_env *env, const calve_props *settings,
                                    bool relocate, calve_error *err) {
    static const calve_catalog_ops ops = {
        .load = load,
        .stage = stage,
        .commit = commit,
        .why_read_only = why_read_only,
        .free = free_catalog,
        .names_are_paths = true,
    };
    CALVE_TRY(make(out, &ops, env, "of paths", settings, NULL, err));
    ((hadoop_catalog *)*out)->relocate = relocate;
    return CALVE_OK;
}
