/* catalog.c: the checks that come before any catalog's operation. */
#include "base/fault.h"
#include "catalog/backend.h"
#include "column/scalar.h"

enum { MAX_NAME_SIZE = 255 }; /* of a column in the JDBC layout, and of a file's name */

calve_status calve_catalog_new(calve_catalog **out, size_t size, const calve_catalog_ops *ops,
                               const calve_env *env, const char *name, const calve_props *settings,
                               calve_error *err) {
    calve_catalog *catalog = calve_calloc(1, size);
    *out = NULL;
    CALVE_TRY(calve_allocated(catalog, err));
    *catalog = (calve_catalog){.ops = ops, .env = env};
    calve_status st = calve_allocated(catalog->name = calve_arena_strdup(&catalog->arena, name), err);
    if (st == CALVE_OK && settings)
        st = calve_props_set_all(&catalog->settings, &catalog->arena, settings, err);
    if (st == CALVE_OK)
        *out = catalog;
    else
        calve_catalog_free(catalog);
    return st;
}

void calve_catalog_free(calve_catalog *catalog) {
    if (!catalog) return;
    if (catalog->ops->free) catalog->ops->free(catalog);
    calve_arena_free(&catalog->arena);
    calve_free(catalog);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void calve_names_sort(calve_names *names, size_t first) {
    if (names->count <= first) return;
    qsort((void *)(names->items + first), names->count - first, sizeof *names->items, compare_names);
    size_t kept = first + 1;
    for (size_t i = kept; i < names->count; i++)
        if (strcmp(names->items[i], names->items[kept - 1]) != 0) names->items[kept++] = names->items[i];
    names->count = kept;
}

/* With no slash and no empty level, no level can be "." or "..", so a name never leaves the warehouse. */
static calve_status check_levels(const char *name, calve_error *err) {
    if (!calve_utf8_valid(calve_bytes_of(name)))
        return calve_error_set(err, CALVE_INVALID, "a name is not valid UTF-8");
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            return calve_error_set(err, CALVE_INVALID, "a name may not hold a control character");
        if (*at == '/' || *at == '\\')
            return calve_error_set(err, CALVE_INVALID, "the name '%s' may not hold a slash", name);
    }
    if (!name[0] || name[0] == '.' || name[strlen(name) - 1] == '.' || strstr(name, ".."))
        return calve_error_set(err, CALVE_INVALID, "the name '%s' has an empty part", name);
    return CALVE_OK;
}

static calve_status check_size(const char *name, size_t size, calve_error *err) {
    if (size <= MAX_NAME_SIZE) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "the name '%.40s...' is longer than %d bytes", name,
                           MAX_NAME_SIZE);
}

static calve_status check_namespace(const char *space, calve_error *err) {
    CALVE_TRY(check_levels(space, err));
    return check_size(space, strlen(space), err);
}

static calve_status check_table(const calve_catalog *catalog, const char *name, calve_error *err) {
    if (catalog->ops->names_are_paths) return CALVE_OK;
    CALVE_TRY(check_levels(name, err));
    const char *dot = strrchr(name, '.');
    if (!dot)
        return calve_error_set(
            err, CALVE_INVALID,
            "table %s needs a namespace, as in db.%s, or a slash if it is a folder, as in ./%s", name, name,
            name);
    CALVE_TRY(check_size(name, (size_t)(dot - name), err));
    return check_size(dot + 1, strlen(dot + 1), err);
}

static calve_status begin(const calve_catalog *catalog, bool is_able, const char *deed, calve_error *err) {
    if (catalog->unavailable)
        return calve_error_set(err, CALVE_UNSUPPORTED, "catalog %s: %s", catalog->name, catalog->unavailable);
    if (!is_able && catalog->ops->names_are_paths)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "only a catalog can %s, and this one was opened by its path", deed);
    if (!is_able) return calve_error_set(err, CALVE_UNSUPPORTED, "catalog %s cannot %s", catalog->name, deed);
    if (calve_fault("catalog"))
        return calve_error_set(err, CALVE_IO, "catalog %s: injected fault", catalog->name);
    return CALVE_OK;
}

/* A back end may fail with its outputs half made. */
static calve_status all_or_nothing(calve_metadata **out, calve_io **io, calve_status st) {
    if (st == CALVE_OK) return st;
    calve_metadata_free(*out);
    *out = NULL;
    if (io) {
        calve_io_free(*io);
        *io = NULL;
    }
    return st;
}

calve_status calve_catalog_load(calve_metadata **out, calve_io **io, calve_catalog *catalog, const char *name,
                                calve_error *err) {
    *out = NULL;
    if (io) *io = NULL;
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(begin(catalog, catalog->ops->load, "load a table", err));
    calve_status st = all_or_nothing(out, io, catalog->ops->load(out, io, catalog, name, err));
    size_t size = strlen(catalog->name); /* Spark's users start a table's name with its catalog's */
    if (st == CALVE_NOT_FOUND && strncmp(name, catalog->name, size) == 0 && name[size] == '.' &&
        strchr(name + size + 1, '.'))
        calve_error_append(err, "; without the catalog's name, it is %s", name + size + 1);
    return st;
}

calve_status calve_catalog_stage(calve_metadata **out, calve_io **io, calve_catalog *catalog,
                                 const char *name, const calve_table_definition *definition,
                                 calve_error *err) {
    *out = NULL;
    if (io) *io = NULL;
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(begin(catalog, catalog->ops->stage, "create a table", err));
    return all_or_nothing(out, io, catalog->ops->stage(out, io, catalog, name, definition, err));
}

calve_status calve_catalog_commit(calve_metadata **out, calve_catalog *catalog, calve_io *io,
                                  const char *name, const calve_metadata *base, const calve_metadata *next,
                                  const json_t *updates, calve_error *err) {
    *out = NULL;
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(begin(catalog, catalog->ops->commit, "change a table", err));
    return all_or_nothing(out, NULL, catalog->ops->commit(out, catalog, io, name, base, next, updates, err));
}

calve_status calve_catalog_drop(calve_catalog *catalog, const char *name, calve_error *err) {
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(begin(catalog, catalog->ops->drop, "drop a table", err));
    return catalog->ops->drop(catalog, name, err);
}

calve_status calve_catalog_rename(calve_catalog *catalog, const char *name, const char *new_name,
                                  calve_error *err) {
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(check_table(catalog, new_name, err));
    CALVE_TRY(begin(catalog, catalog->ops->rename, "rename a table", err));
    return catalog->ops->rename(catalog, name, new_name, err);
}

calve_status calve_catalog_register(calve_catalog *catalog, const char *name, const char *metadata_path,
                                    calve_error *err) {
    CALVE_TRY(check_table(catalog, name, err));
    CALVE_TRY(begin(catalog, catalog->ops->register_table, "register a table", err));
    return catalog->ops->register_table(catalog, name, metadata_path, err);
}

calve_status calve_catalog_list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *catalog,
                                           calve_error *err) {
    CALVE_TRY(begin(catalog, catalog->ops->list_namespaces, "list namespaces", err));
    return catalog->ops->list_namespaces(out, arena, catalog, err);
}

static calve_status list_every_table(calve_names *out, calve_arena *arena, calve_catalog *catalog,
                                     calve_error *err) {
    calve_names spaces = {0};
    size_t first = out->count;
    calve_status st = calve_catalog_list_namespaces(&spaces, arena, catalog, err);
    for (size_t i = 0; st == CALVE_OK && i < spaces.count; i++) {
        st = catalog->ops->list_tables(out, arena, catalog, spaces.items[i], err);
        if (st == CALVE_NOT_FOUND) st = CALVE_OK; /* dropped meanwhile */
    }
    calve_names_sort(out, first);
    CALVE_VEC_FREE(&spaces);
    return st;
}

calve_status calve_catalog_list_tables(calve_names *out, calve_arena *arena, calve_catalog *catalog,
                                       const char *space, calve_error *err) {
    if (space) CALVE_TRY(check_namespace(space, err));
    CALVE_TRY(begin(catalog, catalog->ops->list_tables, "list tables", err));
    return space ? catalog->ops->list_tables(out, arena, catalog, space, err)
                 : list_every_table(out, arena, catalog, err);
}

calve_status calve_catalog_create_namespace(calve_catalog *catalog, const char *space,
                                            const calve_props *properties, calve_error *err) {
    CALVE_TRY(check_namespace(space, err));
    CALVE_TRY(begin(catalog, catalog->ops->create_namespace, "create a namespace", err));
    return catalog->ops->create_namespace(catalog, space, properties ? properties : &(calve_props){0}, err);
}

calve_status calve_catalog_drop_namespace(calve_catalog *catalog, const char *space, calve_error *err) {
    CALVE_TRY(check_namespace(space, err));
    CALVE_TRY(begin(catalog, catalog->ops->drop_namespace, "drop a namespace", err));
    return catalog->ops->drop_namespace(catalog, space, err);
}
