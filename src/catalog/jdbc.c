/* jdbc.c: the statements of the SQL catalog.
 *
 * Every change is one statement, so it is atomic without a transaction, and names reach the database only as
 * bound values. A new catalog gets the layout V0, which every client reads. One that exists is never
 * migrated. */
#include "catalog/jdbc.h"

#include <stdio.h>

#include "catalog/backend.h"

#define STATEMENT(text, ...)                                                                                 \
    ((calve_statement){text, (const char *[]){__VA_ARGS__}, CALVE_COUNT(((const char *[]){__VA_ARGS__}))})

#define ONE_TABLE " WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3"
#define ONE_NAMESPACE " WHERE catalog_name = $1 AND namespace = $2"
#define INSERT_PROPERTY                                                                                      \
    "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) "      \
    "VALUES "
#define NO_VIEWS(jdbc, text)                                                                                 \
    ((jdbc)->has_views ? text " AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)" : (text))

typedef struct split_name {
    char space[256];
    const char *table;
} split_name;

/* The name has been checked, so it has a dot and its parts fit. */
static split_name split(const char *name) {
    split_name parts = {.table = strrchr(name, '.') + 1};
    snprintf(parts.space, sizeof parts.space, "%.*s", (int)(parts.table - name - 1), name);
    return parts;
}

static calve_status execute(int64_t *changed, calve_jdbc *jdbc, calve_statement statement, calve_error *err) {
    int64_t ignored;
    return jdbc->database->ops->execute(changed ? changed : &ignored, jdbc->database, statement, err);
}

static calve_status query(calve_names *cells, calve_arena *arena, calve_jdbc *jdbc, calve_statement statement,
                          calve_error *err) {
    return jdbc->database->ops->query(cells, arena, jdbc->database, statement, err);
}

static calve_status probe(calve_jdbc *jdbc, calve_error *err) {
    calve_database *db = jdbc->database;
    if (!jdbc->has_tables) {
        bool found;
        CALVE_TRY(db->ops->has_column(&found, db, "iceberg_tables", "table_name", err));
        if (found)
            CALVE_TRY(db->ops->has_column(&jdbc->has_views, db, "iceberg_tables", "iceberg_type", err));
        jdbc->has_tables = found;
    }
    if (jdbc->has_namespaces) return CALVE_OK;
    return db->ops->has_column(&jdbc->has_namespaces, db, "iceberg_namespace_properties", "property_key",
                               err);
}

static calve_status create_layout(calve_jdbc *jdbc, calve_error *err) {
    static const char *const tables[] = {
        "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, "
        "table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, "
        "metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), "
        "PRIMARY KEY (catalog_name, table_namespace, table_name))",
        "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, "
        "namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, "
        "property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))"};
    CALVE_TRY(probe(jdbc, err));
    if (jdbc->has_tables && jdbc->has_namespaces) return CALVE_OK;
    for (size_t i = 0; i < CALVE_COUNT(tables); i++) {
        calve_status st = execute(NULL, jdbc, (calve_statement){tables[i]}, err);
        /* Even with IF NOT EXISTS, a server may refuse the loser of a race. */
        if (st != CALVE_OK && st != CALVE_EXISTS) return st == CALVE_COMMIT_UNKNOWN ? CALVE_IO : st;
    }
    return probe(jdbc, err);
}

static calve_status no_such(const calve_jdbc *jdbc, const char *kind, const char *name, calve_error *err) {
    const char *warehouse = calve_props_get(&jdbc->catalog.settings, "warehouse", NULL);
    calve_error_set(err, CALVE_NOT_FOUND, "%s %s does not exist in catalog %s", kind, name,
                    jdbc->catalog.name);
    if (warehouse) calve_error_append(err, " (warehouse %s)", warehouse);
    return CALVE_NOT_FOUND;
}

static calve_status if_taken(calve_status st, const char *kind, const char *name, calve_error *err) {
    return st == CALVE_EXISTS ? calve_error_set(err, st, "%s %s already exists", kind, name) : st;
}

calve_status calve_jdbc_find(const char **out, calve_arena *arena, calve_jdbc *jdbc, const char *name,
                             calve_error *err) {
    CALVE_TRY(probe(jdbc, err));
    if (!jdbc->has_tables) return no_such(jdbc, "table", name, err);
    const char *text = jdbc->has_views
                           ? "SELECT metadata_location, iceberg_type FROM iceberg_tables" ONE_TABLE
                           : "SELECT metadata_location, NULL FROM iceberg_tables" ONE_TABLE;
    split_name parts = split(name);
    calve_names cells = {0};
    calve_status st;
    CALVE_CHECK(
        query(&cells, arena, jdbc, STATEMENT(text, jdbc->catalog.name, parts.space, parts.table), err));
    if (!cells.count)
        st = no_such(jdbc, "table", name, err);
    else if (cells.items[1] && strcmp(cells.items[1], "TABLE") != 0)
        st = calve_error_set(err, CALVE_UNSUPPORTED, "%s is a view, and views are not supported", name);
    else if (!(*out = cells.items[0]))
        st = calve_error_set(err, CALVE_CORRUPT, "catalog %s records no metadata file for table %s",
                             jdbc->catalog.name, name);
done:
    CALVE_VEC_FREE(&cells);
    return st;
}

/* A table implies its namespace. The row only makes that outlast the table, so a failure is no failure. */
static void record_namespace(calve_jdbc *jdbc, const char *space) {
    calve_error err;
    const char *text = INSERT_PROPERTY "($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING";
    if (execute(NULL, jdbc, STATEMENT(text, jdbc->catalog.name, space), &err) != CALVE_OK)
        calve_env_warn(jdbc->catalog.env, "namespace %s will last only as long as its tables: %s", space,
                       err.message);
}

static calve_status insert_table(calve_jdbc *jdbc, const char *name, const char *path, calve_error *err) {
    CALVE_TRY(create_layout(jdbc, err));
    const char *text = jdbc->has_views
                           ? "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                             "metadata_location, iceberg_type) VALUES ($1, $2, $3, $4, 'TABLE')"
                           : "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                             "metadata_location) VALUES ($1, $2, $3, $4)";
    split_name parts = split(name);
    calve_status st =
        execute(NULL, jdbc, STATEMENT(text, jdbc->catalog.name, parts.space, parts.table, path), err);
    if (st == CALVE_OK) record_namespace(jdbc, parts.space);
    return if_taken(st, "table", name, err);
}

calve_status calve_jdbc_swap(calve_jdbc *jdbc, const char *name, const char *base_path, const char *path,
                             calve_error *err) {
    if (!base_path) return insert_table(jdbc, name, path, err);
    const char *text =
        "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5" ONE_TABLE
        " AND metadata_location = $6";
    split_name parts = split(name);
    int64_t changed;
    CALVE_TRY(execute(
        &changed, jdbc,
        STATEMENT(text, jdbc->catalog.name, parts.space, parts.table, path, base_path, base_path), err));
    return changed ? CALVE_OK
                   : calve_error_set(err, CALVE_CONFLICT, "table %s was changed by another writer", name);
}

calve_status calve_jdbc_namespace_location(const char **out, calve_arena *arena, calve_jdbc *jdbc,
                                           const char *name, calve_error *err) {
    *out = NULL;
    CALVE_TRY(probe(jdbc, err));
    if (!jdbc->has_namespaces) return CALVE_OK;
    const char *text = "SELECT property_value FROM iceberg_namespace_properties" ONE_NAMESPACE
                       " AND property_key = 'location'";
    split_name parts = split(name);
    calve_names cells = {0};
    calve_status st = query(&cells, arena, jdbc, STATEMENT(text, jdbc->catalog.name, parts.space), err);
    if (cells.count && cells.items[0] && cells.items[0][0]) *out = cells.items[0];
    CALVE_VEC_FREE(&cells);
    return st;
}

calve_status calve_jdbc_drop(calve_catalog *self, const char *name, calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    split_name parts = split(name);
    int64_t changed = 0;
    CALVE_TRY(probe(jdbc, err));
    const char *text = NO_VIEWS(jdbc, "DELETE FROM iceberg_tables" ONE_TABLE);
    if (jdbc->has_tables)
        CALVE_TRY(execute(&changed, jdbc, STATEMENT(text, self->name, parts.space, parts.table), err));
    return changed ? CALVE_OK : no_such(jdbc, "table", name, err);
}

calve_status calve_jdbc_rename(calve_catalog *self, const char *name, const char *new_name,
                               calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    split_name from = split(name), to = split(new_name);
    int64_t changed = 0;
    CALVE_TRY(probe(jdbc, err));
    if (!jdbc->has_tables) return no_such(jdbc, "table", name, err);
    const char *text =
        NO_VIEWS(jdbc, "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5" ONE_TABLE);
    calve_status st =
        execute(&changed, jdbc, STATEMENT(text, self->name, from.space, from.table, to.space, to.table), err);
    CALVE_TRY(if_taken(st, "table", new_name, err));
    if (!changed) return no_such(jdbc, "table", name, err);
    record_namespace(jdbc, to.space);
    return CALVE_OK;
}

calve_status calve_jdbc_list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *self,
                                        calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    const char *implied = "SELECT DISTINCT table_namespace FROM iceberg_tables WHERE catalog_name = $1 AND "
                          "table_namespace <> ''";
    const char *recorded = "SELECT DISTINCT namespace FROM iceberg_namespace_properties WHERE catalog_name = "
                           "$1 AND namespace <> ''";
    size_t first = out->count;
    CALVE_TRY(probe(jdbc, err));
    if (jdbc->has_tables) CALVE_TRY(query(out, arena, jdbc, STATEMENT(implied, self->name), err));
    if (jdbc->has_namespaces) CALVE_TRY(query(out, arena, jdbc, STATEMENT(recorded, self->name), err));
    /* The parents join the list as it is walked, and so get their own turn. */
    for (size_t i = first; i < out->count; i++) {
        const char *name = out->items[i], *dot = strrchr(name, '.');
        if (!dot || dot == name) continue;
        const char *parent = calve_arena_printf(arena, "%.*s", (int)(dot - name), name);
        CALVE_TRY(calve_allocated(parent, err));
        CALVE_TRY(CALVE_VEC_PUSH(out, parent, err));
    }
    calve_names_sort(out, first);
    return CALVE_OK;
}

typedef struct namespace_state {
    bool exists, has_children;
} namespace_state;

static calve_status look_at_namespace(namespace_state *out, calve_catalog *self, const char *space,
                                      calve_error *err) {
    calve_arena arena = {0};
    calve_names all = {0};
    size_t size = strlen(space);
    calve_status st = calve_jdbc_list_namespaces(&all, &arena, self, err);
    *out = (namespace_state){0};
    for (size_t i = 0; i < all.count; i++) {
        if (strncmp(all.items[i], space, size) != 0) continue;
        out->exists |= all.items[i][size] == '\0';
        out->has_children |= all.items[i][size] == '.';
    }
    CALVE_VEC_FREE(&all);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_jdbc_list_tables(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    const char *space, calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    size_t first = out->count;
    CALVE_TRY(probe(jdbc, err));
    const char *text = NO_VIEWS(jdbc, "SELECT table_namespace || '.' || table_name FROM iceberg_tables WHERE "
                                      "catalog_name = $1 AND table_namespace = $2 AND table_name <> ''");
    if (jdbc->has_tables) CALVE_TRY(query(out, arena, jdbc, STATEMENT(text, self->name, space), err));
    calve_names_sort(out, first);
    namespace_state state = {.exists = out->count > first};
    if (!state.exists) CALVE_TRY(look_at_namespace(&state, self, space, err));
    return state.exists ? CALVE_OK : no_such(jdbc, "namespace", space, err);
}

calve_status calve_jdbc_create_namespace(calve_catalog *self, const char *space,
                                         const calve_props *properties, calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    namespace_state state;
    CALVE_TRY(look_at_namespace(&state, self, space, err));
    if (state.exists) return if_taken(CALVE_EXISTS, "namespace", space, err);
    CALVE_TRY(create_layout(jdbc, err));

    calve_buf text = {0};
    const char **values = CALVE_NEW(const char *, 2 + 2 * properties->count);
    size_t count = 0;
    calve_status st;
    CALVE_CHECK(calve_allocated((void *)values, err));
    values[count++] = self->name;
    values[count++] = space;
    CALVE_CHECK(calve_buf_append_text(&text, INSERT_PROPERTY "($1, $2, 'exists', 'true')", err));
    for (size_t i = 0; i < properties->count; i++) {
        if (strcmp(properties->items[i].key, "exists") == 0) continue;
        values[count++] = properties->items[i].key;
        values[count++] = properties->items[i].value;
        CALVE_CHECK(calve_buf_printf(&text, err, ", ($1, $2, $%zu, $%zu)", count - 1, count));
    }
    st = execute(NULL, jdbc, (calve_statement){calve_buf_text(&text), values, count}, err);
done:
    calve_free((void *)values);
    calve_buf_free(&text);
    return if_taken(st, "namespace", space, err);
}

calve_status calve_jdbc_drop_namespace(calve_catalog *self, const char *space, calve_error *err) {
    calve_jdbc *jdbc = (calve_jdbc *)self;
    namespace_state state;
    CALVE_TRY(look_at_namespace(&state, self, space, err));
    if (!state.exists) return no_such(jdbc, "namespace", space, err);
    if (state.has_children)
        return calve_error_set(err, CALVE_INVALID, "namespace %s is not empty: it holds other namespaces",
                               space);
    CALVE_TRY(create_layout(jdbc, err));
    const char *text =
        "DELETE FROM iceberg_namespace_properties" ONE_NAMESPACE
        " AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2)";
    int64_t changed;
    CALVE_TRY(execute(&changed, jdbc, STATEMENT(text, self->name, space), err));
    return changed ? CALVE_OK
                   : calve_error_set(err, CALVE_INVALID,
                                     "namespace %s is not empty: it holds tables or views", space);
}
