/* open.c: decides which catalog the user means, and which back end serves it. */
#include <unistd.h>

#include "catalog/backend.h"
#include "catalog/config.h"
#include "catalog/database.h"
#include "storage/path.h"

static bool starts_with(const char *text, const char *start) {
    return strncasecmp(text, start, strlen(start)) == 0;
}

static calve_status unavailable(calve_catalog **out, const calve_env *env, const char *name,
                                const calve_props *settings, const char *type, calve_error *err) {
    static const calve_catalog_ops none = {0};
    CALVE_TRY(calve_catalog_new(out, sizeof **out, &none, env, name, settings, err));
    (*out)->unavailable =
        calve_arena_printf(&(*out)->arena, "catalogs of the type %s are not supported", type);
    return calve_allocated((*out)->unavailable, err);
}

static calve_status connect_sqlite(calve_catalog **out, const calve_env *env, const char *name,
                                   const calve_props *settings, const char *path, calve_error *err) {
    calve_database *database;
    CALVE_TRY(calve_sqlite_new(&database, env, path, err));
    return calve_sql_catalog_new(out, env, name, settings, database, err);
}

/* SQLAlchemy writes sqlite:///relative and sqlite:////absolute, and JDBC jdbc:sqlite:either. */
static calve_status sqlite_path(const char **out, const char *name, const char *uri, calve_error *err) {
    const char *rest = strchr(starts_with(uri, "jdbc:") ? uri + 5 : uri, ':');
    *out = !rest ? "" : starts_with(uri, "jdbc:") ? rest + 1 : starts_with(rest, ":///") ? rest + 4 : "";
    if (**out && **out != ':' && !strchr(*out, '?')) return CALVE_OK;
    return calve_error_set(
        err, CALVE_USAGE,
        "catalog %s: the uri must name a file and no options, as in sqlite:////data/catalog.db", name);
}

/* The one place where a type meets its back end. A uri may hold a password, so no message shows it. */
static calve_status dispatch(calve_catalog **out, const calve_env *env, const char *name,
                             const calve_props *settings, calve_error *err) {
    const char *uri = calve_props_get(settings, "uri", "");
    const char *driver = starts_with(uri, "jdbc:") ? uri + 5 : uri;
    bool is_sqlite = starts_with(driver, "sqlite"), is_postgres = starts_with(driver, "postgres");
    const char *type = calve_props_get(settings, "type",
                                       is_sqlite || is_postgres     ? "sql"
                                       : starts_with(uri, "http")   ? "rest"
                                       : starts_with(uri, "thrift") ? "hive"
                                                                    : NULL);
    if (!type)
        type = calve_props_get(settings, "py-catalog-impl", calve_props_get(settings, "catalog-impl", NULL));
    if (!type)
        return calve_error_set(err, CALVE_USAGE, "catalog %s: set its type, or a uri that implies one", name);

    if (strcasecmp(type, "hadoop") == 0) return calve_hadoop_catalog_new(out, env, name, settings, err);
    bool is_rest = strcasecmp(type, "rest") == 0;
    if (!is_rest && strcasecmp(type, "sql") != 0 && strcasecmp(type, "jdbc") != 0)
        return unavailable(out, env, name, settings, type, err);
    if (!uri[0]) return calve_error_set(err, CALVE_USAGE, "catalog %s: the type %s needs a uri", name, type);
    if (is_rest) return calve_rest_catalog_new(out, env, name, settings, err);
    if (is_postgres) {
        calve_database *database;
        CALVE_TRY(calve_postgres_new(&database, env, driver, settings, err));
        return calve_sql_catalog_new(out, env, name, settings, database, err);
    }
    if (!is_sqlite) return unavailable(out, env, name, settings, "sql on this database", err);
    const char *path;
    CALVE_TRY(sqlite_path(&path, name, uri, err));
    return connect_sqlite(out, env, name, settings, path, err);
}

calve_status calve_catalog_connect(calve_catalog **out, const calve_env *env, const char *name,
                                   const calve_props *settings, calve_error *err) {
    *out = NULL;
    calve_status st = dispatch(out, env, name, settings, err);
    if (st == CALVE_OK) return st;
    calve_catalog_free(*out);
    *out = NULL;
    return st;
}

static const char *warehouse_variable(void) {
    const char *value = getenv("CALVE_WAREHOUSE");
    return value && value[0] ? value : NULL;
}

static calve_status open_embedded(calve_catalog **out, calve_arena *arena, const calve_env *env,
                                  calve_props *settings, const char *warehouse, calve_error *err) {
    if (!calve_path_local(warehouse))
        return calve_error_set(err, CALVE_USAGE,
                               "the warehouse %s is not a local folder, so it cannot hold catalog.db: "
                               "configure a catalog for it in .pyiceberg.yaml",
                               warehouse);
    const char *folder, *path;
    CALVE_TRY(calve_path_absolute(&folder, arena, calve_path_local(warehouse), err));
    CALVE_TRY(calve_allocated(path = calve_arena_printf(arena, "%s/catalog.db", folder), err));
    CALVE_TRY(calve_props_set(settings, arena, "warehouse", folder, err));
    return connect_sqlite(out, env, "default", settings, path, err);
}

static bool locates_a_catalog(const calve_props *settings) {
    static const char *const keys[] = {"type", "uri", "py-catalog-impl", "catalog-impl"};
    for (size_t i = 0; i < CALVE_COUNT(keys); i++)
        if (calve_props_get(settings, keys[i], NULL)) return true;
    return false;
}

static calve_status choose(calve_catalog **out, calve_arena *arena, const calve_env *env,
                           const char *warehouse, const char *name, calve_error *err) {
    if (warehouse && !warehouse[0]) return calve_error_set(err, CALVE_USAGE, "the warehouse's path is empty");
    const char *folder = warehouse ? warehouse : warehouse_variable();
    if (!name && folder) return open_embedded(out, arena, env, &(calve_props){0}, folder, err);

    calve_catalog_config config;
    CALVE_TRY(calve_catalog_config_read(&config, arena, name, err));
    if (strcmp(config.name, "default") == 0 && !locates_a_catalog(&config.settings)) {
        if (!folder && config.listed && !config.settings.count && access("warehouse/catalog.db", F_OK) != 0)
            calve_env_warn(env,
                           "using ./warehouse, since %s has no default catalog; --catalog chooses among %s",
                           config.file, config.listed);
        if (!folder) folder = calve_props_get(&config.settings, "warehouse", "warehouse");
        return open_embedded(out, arena, env, &config.settings, folder, err);
    }
    if (!config.settings.count)
        return calve_error_set(err, CALVE_USAGE,
                               "catalog %s is not configured, in %s or by PYICEBERG_CATALOG__* variables%s%s",
                               config.name, config.file ? config.file : "a .pyiceberg.yaml",
                               config.listed ? "; the file has " : "", config.listed ? config.listed : "");
    if (warehouse) CALVE_TRY(calve_props_set(&config.settings, arena, "warehouse", warehouse, err));
    return calve_catalog_connect(out, env, config.name, &config.settings, err);
}

calve_status calve_catalog_open(calve_catalog **out, const calve_env *env, const char *warehouse,
                                const char *name, calve_error *err) {
    *out = NULL;
    calve_arena arena = {0};
    calve_status st = choose(out, &arena, env, warehouse, name, err);
    calve_arena_free(&arena);
    return st;
}
