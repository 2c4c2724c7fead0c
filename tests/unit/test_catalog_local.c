/* test_catalog_local.c: the embedded catalog, its configuration, and tables that are opened by path. */
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "catalog/rest/protocol.h"
#include "support/catalogs.h"
#include "support/check.h"
#include "support/versions.h"

static const calve_env env;

/* Each test has a folder of its own as its working folder and its home, and no other settings. */
static int set_up(void **state) {
    (void)state;
    char folder[4096];
    snprintf(folder, sizeof folder, "%s", test_scratch("XXXXXX"));
    return !mkdtemp(folder) || chdir(folder) || clearenv() || setenv("HOME", folder, 1);
}

static void write_file(const char *path, const char *text) {
    calve_io *io;
    CHECK_OK(calve_io_new(&io, &env, NULL, &test_error));
    CHECK_OK(calve_io_publish(io, path, calve_bytes_of(text), true, &test_error));
    calve_io_free(io);
}

static calve_catalog *open_catalog(const char *warehouse, const char *name) {
    calve_catalog *catalog;
    CHECK_OK(calve_catalog_open(&catalog, &env, warehouse, name, &test_error));
    return catalog;
}

static void create(calve_catalog *catalog, const char *name) {
    calve_table *table;
    CHECK_OK(catalogs_create(&table, &env, catalog, name));
    calve_table_close(table);
}

static void assert_read_only(const char *path, bool relocate, const char *reason) {
    calve_table *table;
    CHECK_OK(calve_table_open(&table, &env, NULL, path, relocate, &test_error));
    CHECK_FAILS(catalogs_set(table, "a", "1", &test_error), CALVE_DENIED, reason);
    calve_table_close(table);
}

static void assert_file(calve_table *table, const char *path, const char *text) {
    calve_buf found = {0};
    CHECK_OK(calve_io_read_all(&found, table->view.io, path, &test_error));
    assert_string_equal(calve_buf_text(&found), text);
    calve_buf_free(&found);
}

TEST(reading_creates_nothing_and_writing_records_absolute_plain_locations) {
    calve_catalog *catalog = open_catalog(NULL, NULL);
    calve_names names = {0};
    calve_table *table;
    CHECK_OK(calve_catalog_list_tables(&names, &catalog->arena, catalog, NULL, &test_error));
    CHECK_FAILS(calve_table_open(&table, &env, catalog, "db.t", false, &test_error), CALVE_NOT_FOUND, "db.t");
    CHECK_FAILS(calve_catalog_drop(catalog, "db.t", &test_error), CALVE_NOT_FOUND, "db.t");
    assert_int_not_equal(access("warehouse", F_OK), 0);

    CHECK_OK(catalogs_create(&table, &env, catalog, "db.a#b?*"));
    assert_int_equal(access("warehouse/catalog.db", F_OK), 0);
    assert_string_equal(table->view.metadata->location,
                        calve_arena_printf(&table->arena, "%s/warehouse/db/a_b__", getenv("HOME")));
    calve_table_close(table);
    calve_catalog_free(catalog);
}

TEST(a_new_table_never_moves_in_with_the_files_of_a_dropped_one) {
    calve_catalog *catalog = open_catalog("w", NULL);
    calve_table *table;
    create(catalog, "db.t");
    CHECK_OK(calve_catalog_drop(catalog, "db.t", &test_error));
    CHECK_OK(catalogs_create(&table, &env, catalog, "db.t"));
    assert_non_null(strstr(table->view.metadata->location, "/w/db/t-"));
    CHECK_OK(catalogs_set(table, "write.metadata.path", "elsewhere/", &test_error));
    assert_int_equal(catalogs_count_versions(table, "elsewhere"), 1);
    assert_int_equal(catalogs_count_versions(table, "w/db/t"), 1);
    calve_table_close(table);
    calve_catalog_free(catalog);
}

TEST(in_the_layout_v1_views_are_left_alone_and_tables_are_marked) {
    sqlite3 *db;
    assert_int_equal(sqlite3_open("catalog.db", &db), SQLITE_OK);
    assert_int_equal(
        sqlite3_exec(db,
                     "CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, "
                     "metadata_location, previous_metadata_location, iceberg_type, "
                     "PRIMARY KEY (catalog_name, table_namespace, table_name)); INSERT INTO iceberg_tables "
                     "VALUES ('default', 'db', 'v', 'x', NULL, 'VIEW'), "
                     "('other', 'db', 'u', 'x', NULL, 'TABLE'), ('default', 'db', 'lost', 'x', NULL, NULL)",
                     NULL, NULL, NULL),
        SQLITE_OK);
    calve_catalog *catalog = open_catalog(".", NULL);
    calve_table *table;
    calve_names names = {0};
    create(catalog, "db.t");
    CHECK_OK(calve_catalog_list_tables(&names, &catalog->arena, catalog, "db", &test_error));
    assert_int_equal(names.count, 2);
    CHECK_FAILS(calve_table_open(&table, &env, catalog, "db.v", false, &test_error), CALVE_UNSUPPORTED,
                "view");
    CHECK_FAILS(calve_table_open(&table, &env, catalog, "db.lost", false, &test_error), CALVE_CORRUPT,
                "db.lost");
    CHECK_FAILS(calve_catalog_drop(catalog, "db.v", &test_error), CALVE_NOT_FOUND, "db.v");
    assert_int_equal(
        sqlite3_exec(db, "DELETE FROM iceberg_tables WHERE table_name = 't' AND iceberg_type = 'TABLE'", NULL,
                     NULL, NULL),
        SQLITE_OK);
    assert_int_equal(sqlite3_changes(db), 1);
    sqlite3_close(db);
    CALVE_VEC_FREE(&names);
    calve_catalog_free(catalog);
}

TEST(a_catalog_file_that_is_no_database_is_named) {
    write_file("w/catalog.db", "These are notes, and not a database of any kind.");
    calve_catalog *catalog = open_catalog("w", NULL);
    calve_table *table;
    CHECK_FAILS(catalogs_create(&table, &env, catalog, "db.t"), CALVE_CORRUPT, "w/catalog.db");
    calve_catalog_free(catalog);
}

TEST(a_hadoop_folder_ignores_a_stale_hint_and_puts_it_right) {
    calve_table *table;
    CHECK_OK(catalogs_create(&table, &env, NULL, "./t"));
    CHECK_OK(catalogs_set(table, "a", "1", &test_error));
    calve_table_close(table);
    write_file("t/metadata/version-hint.text", "1");
    write_file("t/metadata/.version-hint.text.crc", "stale");
    assert_int_equal(symlink("t", "link"), 0);
    CHECK_OK(calve_table_open(&table, &env, NULL, "link/", false, &test_error));
    CHECK_OK(catalogs_set(table, "b", "2", &test_error));
    assert_file(table, "t/metadata/version-hint.text", "3");
    assert_int_not_equal(access("t/metadata/.version-hint.text.crc", F_OK), 0);
    assert_string_equal(table->view.metadata->metadata_log[1].path,
                        calve_arena_printf(&table->arena, "%s/t/metadata/v2.metadata.json", getenv("HOME")));
    CHECK_FAILS(catalogs_set(table, "write.metadata.path", "x", &test_error), CALVE_INVALID, "cannot move");
    calve_table_close(table);
}

TEST(only_a_hadoop_folder_in_its_own_place_is_writable_by_path) {
    calve_catalog *catalog = open_catalog("w", NULL);
    calve_table *table;
    create(catalog, "db.t");
    create(NULL, "./t");
    assert_read_only("w/db/t", false, "a catalog manages");
    assert_read_only("t/metadata/v1.metadata.json", false, "one fixed version");
    CHECK_FAILS(catalogs_create(&table, &env, NULL, "w/db/t"), CALVE_EXISTS, "w/db/t");
    write_file("t/data/file", "moved along");
    assert_int_equal(rename("t", "copy"), 0);
    assert_read_only("./copy", false, "it is a copy");
    assert_read_only("./copy", true, "--relocate");
    CHECK_OK(calve_table_open(&table, &env, NULL, "copy/metadata/v1.metadata.json", true, &test_error));
    assert_file(table, "t/data/file", "moved along");
    calve_table_close(table);

    CHECK_FAILS(calve_table_open(&table, &env, NULL, "./t", false, &test_error), CALVE_NOT_FOUND,
                "no table at ./t");
    write_file("w/db/t/metadata/00001-a.metadata.json", "{}");
    write_file("w/db/t/metadata/00001-b.metadata.json", "{}");
    CHECK_FAILS(calve_table_open(&table, &env, NULL, "w/db/t", false, &test_error), CALVE_INVALID,
                "both claim");
    calve_catalog_free(catalog);
}

TEST(arguments_beat_the_environment_which_beats_the_file) {
    write_file(".pyiceberg.yaml", "default-catalog: my-lake\n"
                                  "catalog:\n"
                                  "  My-Lake:\n"
                                  "    uri: sqlite:///lake.db\n"
                                  "    warehouse: from-file\n"
                                  "    s3.region: file\n"
                                  "    SSL:\n"
                                  "      client: {cert: c.pem}\n"
                                  "  cloud: {type: glue, s3.region: far}\n");
    setenv("PYICEBERG_CATALOG__MY_LAKE__S3__REGION", "environment", 1);
    setenv("PYICEBERG_CATALOG__MY_LAKE__S3__ACCESS_KEY_ID", "Key__1", 1);
    calve_catalog *catalog = open_catalog(NULL, NULL);
    assert_string_equal(calve_props_get(&catalog->settings, "s3.region", ""), "environment");
    assert_string_equal(calve_props_get(&catalog->settings, "s3.access-key-id", ""), "Key__1");
    assert_string_equal(calve_props_get(&catalog->settings, "ssl.client.cert", ""), "c.pem");
    create(catalog, "db.a");
    calve_catalog_free(catalog);
    create(catalog = open_catalog("from-argument", "my-lake"), "db.b");
    calve_catalog_free(catalog);
    setenv("CALVE_WAREHOUSE", "from-variable", 1);
    create(catalog = open_catalog(NULL, NULL), "db.c");
    calve_catalog_free(catalog);
    static const char *const made[] = {"lake.db", "from-file/db/a", "from-argument/db/b",
                                       "from-variable/catalog.db"};
    for (size_t i = 0; i < CALVE_COUNT(made); i++) assert_int_equal(access(made[i], F_OK), 0);

    calve_table *table;
    CHECK_FAILS(calve_catalog_open(&catalog, &env, NULL, "other", &test_error), CALVE_USAGE,
                "other is not configured");
    catalog = open_catalog(NULL, "cloud");
    CHECK_FAILS(calve_table_open(&table, &env, catalog, "db.t", false, &test_error), CALVE_UNSUPPORTED,
                "type glue");
    CHECK_OK(catalogs_create(&table, &env, catalog, "./t"));
    assert_string_equal(calve_props_get(&table->catalog->settings, "s3.region", ""), "far");
    calve_table_close(table);
    calve_catalog_free(catalog);
}

TEST(a_bad_configuration_file_is_named_with_its_line_but_not_its_secrets) {
    calve_catalog *catalog;
    write_file(".pyiceberg.yaml", "catalog:\n  default:\n    token: secret: word\n");
    CHECK_FAILS(calve_catalog_open(&catalog, &env, NULL, NULL, &test_error), CALVE_USAGE,
                ".pyiceberg.yaml: line 3");
    assert_null(strstr(test_error.message, "secret"));
    write_file(".pyiceberg.yaml", "catalog:\n  default: &loop\n    again: *loop\n");
    CHECK_FAILS(calve_catalog_open(&catalog, &env, NULL, NULL, &test_error), CALVE_USAGE,
                "nested too deeply");
    static const char *const refused[][2] = {
        {"catalog:\n  default:\n    token: caf\xE9\xE9\n", "byte 36"},
        {"catalog:\n  default:\n    warehouse: \"a\\0b\"\n", "line 3: text may not hold a NUL"},
        {"default-catalog: a\n---\n---\ncatalog: {}\n", "line 4: the file may hold only one document"}};
    for (size_t i = 0; i < CALVE_COUNT(refused); i++) {
        write_file(".pyiceberg.yaml", refused[i][0]);
        CHECK_FAILS(calve_catalog_open(&catalog, &env, NULL, NULL, &test_error), CALVE_USAGE, refused[i][1]);
    }
    calve_catalog_free(open_catalog("w", NULL));
    write_file(".pyiceberg.yaml", "---\ncatalog:\n  default: {uri: 'sqlite:///a.db'}\n---\n");
    calve_catalog_free(open_catalog(NULL, NULL));
}

/* Takes `value`. */
static calve_metadata *with_member(const calve_metadata *from, const char *key, json_t *value) {
    calve_metadata *changed;
    json_t *json = json_deep_copy(from->json);
    assert_int_equal(json_object_set_new(json, key, value), 0);
    CHECK_OK(calve_metadata_parse(&changed, json, from->path, &test_error));
    json_decref(json);
    return changed;
}

TEST(a_forged_log_gets_no_metadata_file_outside_the_table_retired) {
    static const char *const paths[] = {
        "t/metadata/link/00001-a.metadata.json", "t/metadata/link/../metadata/00001-b.metadata.json",
        "t/link/00001-c.metadata.json", "t/../other/metadata/00001-d.metadata.json",
        "t/metadata/00001-own.metadata.json"};
    calve_table *table;
    CHECK_OK(catalogs_create(&table, &env, NULL, "./t"));
    CHECK_OK(catalogs_set(table, "write.metadata.delete-after-commit.enabled", "true", &test_error));
    write_file("other/metadata/v1.metadata.json", "");
    assert_true(symlink("../../other/metadata", "t/metadata/link") == 0 &&
                symlink("../other", "t/link") == 0);
    json_t *log = json_array();
    for (size_t i = 0; i < CALVE_COUNT(paths); i++) {
        write_file(paths[i], "");
        json_array_append_new(log, json_pack("{s:i,s:s}", "timestamp-ms", 1, "metadata-file", paths[i]));
    }
    calve_metadata *forged = with_member(table->view.metadata, "metadata-log", log);
    table->view.metadata = forged;
    CHECK_OK(catalogs_set(table, "write.metadata.previous-versions-max", "1", &test_error));
    for (size_t i = 0; i < CALVE_COUNT(paths); i++)
        assert_int_equal(access(paths[i], F_OK) == 0, !strstr(paths[i], "own"));
    calve_table_close(table);
    calve_metadata_free(forged);
}

TEST(a_rivals_change_is_not_taken_for_a_lost_removal_of_statistics) {
    static const char *const lists[] = {"statistics", "partition-statistics"};
    calve_table *table;
    CHECK_OK(catalogs_create(&table, &env, NULL, "./t"));
    const calve_metadata *next = table->view.metadata;
    for (size_t i = 0; i < CALVE_COUNT(lists); i++) {
        calve_metadata *base =
            with_member(next, lists[i], versions_json("[{'snapshot-id':1,'statistics-path':'s'}]"));
        calve_metadata *rivals = with_member(base, "properties", versions_json("{'a':'b'}"));
        calve_metadata *both = with_member(next, "properties", versions_json("{'a':'b'}"));
        assert_false(calve_rest_has_landed(rivals, base, next));
        assert_true(calve_rest_has_landed(both, base, next));
        calve_metadata_free(both);
        calve_metadata_free(rivals);
        calve_metadata_free(base);
    }
    calve_table_close(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(reading_creates_nothing_and_writing_records_absolute_plain_locations, set_up),
        cmocka_unit_test_setup(a_new_table_never_moves_in_with_the_files_of_a_dropped_one, set_up),
        cmocka_unit_test_setup(in_the_layout_v1_views_are_left_alone_and_tables_are_marked, set_up),
        cmocka_unit_test_setup(a_catalog_file_that_is_no_database_is_named, set_up),
        cmocka_unit_test_setup(a_hadoop_folder_ignores_a_stale_hint_and_puts_it_right, set_up),
        cmocka_unit_test_setup(only_a_hadoop_folder_in_its_own_place_is_writable_by_path, set_up),
        cmocka_unit_test_setup(arguments_beat_the_environment_which_beats_the_file, set_up),
        cmocka_unit_test_setup(a_bad_configuration_file_is_named_with_its_line_but_not_its_secrets, set_up),
        cmocka_unit_test_setup(a_forged_log_gets_no_metadata_file_outside_the_table_retired, set_up),
        cmocka_unit_test_setup(a_rivals_change_is_not_taken_for_a_lost_removal_of_statistics, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
