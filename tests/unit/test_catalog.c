/* test_catalog.c: what every catalog promises.
 *
 * It runs on SQLite and on a Hadoop warehouse. CALVE_TEST_CATALOG adds one more, as settings with spaces
 * between them: "type=rest uri=http://localhost:8181". Each test works in a namespace with a random name.
 * The setting "lacks" lists what that server is known not to do. */
#include <pthread.h>
#include <stdio.h>

#include "support/catalogs.h"
#include "support/check.h"
#include "support/faults.h"
#include "support/versions.h"

static const calve_env env;
static calve_arena arena;
static calve_props settings;
static calve_catalog *catalog;
static const char *space;
static CALVE_VEC(calve_table *) open_tables;

static const char *named(const char *table) {
    return calve_arena_printf(&arena, "%s.%s", space, table);
}

static calve_table *own(calve_table *table) {
    CHECK_OK(CALVE_VEC_PUSH(&open_tables, table, &test_error));
    return table;
}

static calve_table *create(const char *name) {
    calve_table *table;
    CHECK_OK(catalogs_create(&table, &env, catalog, named(name)));
    return own(table);
}

static calve_table *open_table(const char *name) {
    calve_table *table;
    CHECK_OK(calve_table_open(&table, &env, catalog, named(name), false, &test_error));
    return own(table);
}

static const char *property(const calve_table *table, const char *key) {
    return calve_props_get(&table->view.metadata->properties, key, "absent");
}

static bool lacks(const char *ability) {
    return strstr(calve_props_get(&settings, "lacks", ""), ability);
}

static int set_up(void **state) {
    (void)state;
    space = calve_arena_printf(&arena, "n%" PRIx64, calve_env_random(&env));
    return calve_catalog_connect(&catalog, &env, "test", &settings, &test_error);
}

static int tear_down(void **state) {
    (void)state;
    fault_disarm();
    for (size_t i = 0; i < open_tables.count; i++) calve_table_close(open_tables.items[i]);
    CALVE_VEC_FREE(&open_tables);
    calve_catalog_free(catalog);
    return 0;
}

TEST(a_table_exists_from_its_first_commit_and_only_one_creator_wins) {
    calve_table_definition definition = versions_definition(&arena, "2");
    calve_table *staged, *other;
    CHECK_OK(calve_table_stage(&staged, &env, catalog, named("t"), &definition, &test_error));
    own(staged);
    CHECK_FAILS(calve_table_open(&other, &env, catalog, named("t"), false, &test_error), CALVE_NOT_FOUND,
                named("t"));
    const char *winner = create("t")->view.metadata->uuid;
    CHECK_FAILS(catalogs_set(staged, "a", "1", &test_error), CALVE_EXISTS, "already exists");
    CHECK_FAILS(catalogs_create(&other, &env, catalog, named("t")), CALVE_EXISTS, "already exists");
    assert_string_equal(open_table("t")->view.metadata->uuid, winner);
}

static calve_status append(calve_table *table, int64_t id) {
    json_t *updates = json_array();
    calve_metadata *next;
    versions_add_snapshot(updates, table->view.metadata, "main", id);
    CHECK_OK(calve_metadata_apply(&next, table->view.metadata, updates, 0, &test_error));
    calve_status st = calve_table_commit(table, next, updates, &test_error);
    calve_metadata_free(next);
    json_decref(updates);
    return st;
}

TEST(a_stale_base_is_a_conflict_that_leaves_nothing_behind) {
    calve_table *first = create("t"), *second = open_table("t");
    int64_t id = calve_env_now_ms(&env) / 1000;
    CHECK_OK(append(first, id));
    CHECK_FAILS(append(second, id + 1), CALVE_CONFLICT, "");
    assert_int_equal(catalogs_count_versions(first, first->view.metadata->location), 2);
    CHECK_OK(calve_table_reload(second, &test_error));
    CHECK_OK(append(second, id + 1));
    const calve_metadata *head = open_table("t")->view.metadata;
    assert_int_equal(head->current->parent_id, id);
    assert_string_equal(head->metadata_log[1].path, first->view.metadata->path);
}

enum { WRITERS = 4, CHANGES = 10 };

typedef struct writer {
    pthread_t thread;
    int number;
    const char *table;
    calve_status status;
    calve_error err;
} writer;

static void *write_changes(void *context) {
    writer *w = context;
    calve_catalog *mine = NULL;
    calve_table *table = NULL;
    calve_status st;
    CALVE_CHECK(calve_catalog_connect(&mine, &env, "test", &settings, &w->err));
    CALVE_CHECK(calve_table_open(&table, &env, mine, w->table, false, &w->err));
    for (int i = 0; st == CALVE_OK && i < CHANGES; i++) {
        char key[32];
        snprintf(key, sizeof key, "writer%d.%d", w->number, i);
        while ((st = catalogs_set(table, key, "done", &w->err)) == CALVE_CONFLICT)
            CALVE_CHECK(calve_table_reload(table, &w->err));
    }
done:
    w->status = st;
    calve_table_close(table);
    calve_catalog_free(mine);
    return NULL;
}

TEST(racing_writers_lose_no_change) {
    if (lacks("atomic-commits")) skip();
    size_t before = create("t")->view.metadata->properties.count;
    writer writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = (writer){.number = i, .table = named("t")};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_changes, &writers[i]), 0);
    }
    for (int i = 0; i < WRITERS; i++) pthread_join(writers[i].thread, NULL);
    for (int i = 0; i < WRITERS; i++) {
        test_error = writers[i].err;
        CHECK_OK(writers[i].status);
    }
    assert_int_equal(open_table("t")->view.metadata->properties.count, before + (size_t)WRITERS * CHANGES);
}

TEST(a_lost_answer_is_resolved_by_looking_or_else_reported_as_unknown) {
    calve_table *table = create("t");
    fault_arm("catalog-lost-answer", 1);
    CHECK_OK(catalogs_set(table, "a", "1", &test_error));
    assert_true(fault_disarm());
    fault_arm("catalog-lost-answer", 0);
    CHECK_FAILS(catalogs_set(table, "b", "2", &test_error), CALVE_COMMIT_UNKNOWN, "cannot tell");
    fault_disarm();
    assert_string_equal(property(open_table("t"), "a"), "1");
    assert_string_equal(property(open_table("t"), "b"), "2");
}

TEST(whichever_call_fails_the_status_tells_whether_the_commit_landed) {
    static const char *const points[] = {"catalog", "io", "alloc"};
    calve_table *table = create("t");
    for (size_t i = 0; i < CALVE_COUNT(points); i++) {
        unsigned nth = 0;
        for (bool fired = true; fired;) {
            const char *value = calve_arena_printf(&arena, "%s %u", points[i], ++nth);
            fault_arm(points[i], nth);
            calve_status st = catalogs_set(table, "attempt", value, &test_error);
            fired = fault_disarm();
            CHECK_OK(calve_table_reload(table, &test_error));
            assert_true(fired || st == CALVE_OK);
            if (st != CALVE_COMMIT_UNKNOWN)
                assert_int_equal(st == CALVE_OK, strcmp(property(table, "attempt"), value) == 0);
        }
        /* A REST catalog's server writes the metadata file, so a commit there uses no storage. */
        bool is_rest = strncmp(calve_props_get(&settings, "uri", ""), "http", 4) == 0;
        assert_int_equal(nth > 1, !is_rest || strcmp(points[i], "io") != 0);
    }
}

TEST(the_log_is_trimmed_and_a_writer_whose_base_was_retired_still_loses) {
    calve_table *table = create("t"), *stale = open_table("t");
    CHECK_OK(catalogs_set(table, "write.metadata.delete-after-commit.enabled", "true", &test_error));
    CHECK_OK(catalogs_set(table, "write.metadata.previous-versions-max", "2", &test_error));
    CHECK_OK(catalogs_set(table, "write.metadata.compression-codec", "gzip", &test_error));
    CHECK_OK(append(table, calve_env_now_ms(&env) / 1000 - 1));
    const calve_metadata *head = open_table("t")->view.metadata;
    assert_int_equal(head->metadata_log_count, 2);
    assert_int_equal(!strstr(head->path, ".gz.metadata.json"), lacks("metadata-properties"));
    assert_int_equal(catalogs_count_versions(table, head->location), lacks("metadata-properties") ? 5 : 3);
    CHECK_FAILS(append(stale, calve_env_now_ms(&env) / 1000), CALVE_CONFLICT, "");
}

TEST(no_name_leads_out_of_the_warehouse) {
    static const char *const names[] = {"t", "..t", "a..t", "a.", "a./t", "a.b\\t", "a.t\n", "a.\xFF"};
    calve_table_definition definition = versions_definition(&arena, "2");
    calve_metadata *staged;
    for (size_t i = 0; i < CALVE_COUNT(names); i++)
        CHECK_FAILS(calve_catalog_stage(&staged, NULL, catalog, names[i], &definition, &test_error),
                    CALVE_INVALID, "name");
}

TEST(listings_are_sorted_and_names_stay_text) {
    const char *odd = lacks("odd-names") ? "plain" : "it's; --";
    create("z");
    create(odd);
    create("inner.t");
    calve_names names = {0};
    CHECK_OK(calve_catalog_list_tables(&names, &arena, catalog, space, &test_error));
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[0], named(odd));
    assert_string_equal(names.items[1], named("z"));
    if (!lacks("missing-namespaces"))
        CHECK_FAILS(calve_catalog_list_tables(&names, &arena, catalog, named("none"), &test_error),
                    CALVE_NOT_FOUND, "namespace");
    names.count = 0;
    CHECK_OK(calve_catalog_list_namespaces(&names, &arena, catalog, &test_error));
    size_t at = 0;
    while (at < names.count && strcmp(names.items[at], space) != 0) at++;
    assert_true(at + 1 < names.count);
    assert_string_equal(names.items[at + 1], named("inner"));
    CALVE_VEC_FREE(&names);
}

TEST(dropping_and_renaming_keep_the_files_and_an_open_table_notices_its_replacement) {
    calve_table *table = create("t");
    const calve_metadata *first = table->view.metadata;
    if (!catalog->ops->drop) {
        CHECK_FAILS(calve_catalog_drop(catalog, named("t"), &test_error), CALVE_UNSUPPORTED, "cannot drop");
        return;
    }
    if (lacks("renaming")) {
        CHECK_FAILS(calve_catalog_rename(catalog, named("t"), named("u"), &test_error), CALVE_UNSUPPORTED,
                    "cannot rename");
        CHECK_FAILS(calve_catalog_register(catalog, named("u"), first->path, &test_error), CALVE_UNSUPPORTED,
                    "cannot register");
        CHECK_OK(calve_catalog_drop(catalog, named("t"), &test_error));
        create("t");
        CHECK_FAILS(calve_table_reload(table, &test_error), CALVE_NOT_FOUND, "was replaced");
        return;
    }
    CHECK_OK(calve_catalog_rename(catalog, named("t"), named("u"), &test_error));
    assert_string_not_equal(create("t")->view.metadata->uuid, first->uuid);
    CHECK_FAILS(calve_table_reload(table, &test_error), CALVE_NOT_FOUND, "was replaced");
    CHECK_FAILS(calve_catalog_rename(catalog, named("t"), named("u"), &test_error), CALVE_EXISTS, named("u"));
    CHECK_OK(calve_catalog_drop(catalog, named("u"), &test_error));
    CHECK_FAILS(calve_catalog_drop(catalog, named("u"), &test_error), CALVE_NOT_FOUND, named("u"));
    CHECK_OK(calve_catalog_register(catalog, named("back"), first->path, &test_error));
    assert_string_equal(open_table("back")->view.metadata->uuid, first->uuid);
}

TEST(only_an_empty_namespace_is_dropped) {
    if (!catalog->ops->create_namespace) {
        CHECK_FAILS(calve_catalog_create_namespace(catalog, space, NULL, &test_error), CALVE_UNSUPPORTED,
                    "cannot create");
        return;
    }
    CHECK_OK(calve_catalog_create_namespace(catalog, space, &(calve_props){&(calve_prop){"owner", "me"}, 1},
                                            &test_error));
    CHECK_FAILS(calve_catalog_create_namespace(catalog, space, NULL, &test_error), CALVE_EXISTS, space);
    create("t");
    CHECK_FAILS(calve_catalog_drop_namespace(catalog, space, &test_error), CALVE_INVALID, "not empty");
    CHECK_OK(calve_catalog_drop(catalog, named("t"), &test_error));
    CHECK_OK(calve_catalog_drop_namespace(catalog, space, &test_error));
    CHECK_FAILS(calve_catalog_drop_namespace(catalog, space, &test_error), CALVE_NOT_FOUND, space);
}

static int run_on(const char *label, char *text) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_table_exists_from_its_first_commit_and_only_one_creator_wins,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stale_base_is_a_conflict_that_leaves_nothing_behind, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(racing_writers_lose_no_change, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_lost_answer_is_resolved_by_looking_or_else_reported_as_unknown,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(whichever_call_fails_the_status_tells_whether_the_commit_landed,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_log_is_trimmed_and_a_writer_whose_base_was_retired_still_loses,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_name_leads_out_of_the_warehouse, set_up, tear_down),
        cmocka_unit_test_setup_teardown(listings_are_sorted_and_names_stay_text, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            dropping_and_renaming_keep_the_files_and_an_open_table_notices_its_replacement, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(only_an_empty_namespace_is_dropped, set_up, tear_down),

    };
    settings = (calve_props){0};
    for (char *key; (key = strsep(&text, " "));) {
        char *value = key + strcspn(key, "=");
        if (*value) *value++ = '\0';
        if (*key && calve_props_set(&settings, &arena, key, value, &test_error) != CALVE_OK) return 1;
    }
    print_message("catalog: %s\n", label);
    return cmocka_run_group_tests_name(label, tests, NULL, NULL);
}

int main(void) {
    const char *folder = calve_arena_strdup(&arena, test_scratch("")), *extra = getenv("CALVE_TEST_CATALOG");
    int failed = run_on(
        "sqlite", calve_arena_printf(&arena, "uri=sqlite:///%sdb/c.db warehouse=%ssql", folder, folder));
    failed += run_on("hadoop", calve_arena_printf(&arena, "type=hadoop warehouse=file://%shadoop", folder));
    if (extra) failed += run_on("CALVE_TEST_CATALOG", calve_arena_strdup(&arena, extra));
    calve_arena_free(&arena);
    return failed;
}
