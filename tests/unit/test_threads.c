/* test_threads.c: work that many threads share gives the answers that arithmetic does. `make tsan` runs this
 * under ThreadSanitizer. */
#include <pthread.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/client.h"
#include "support/faults.h"

enum { THREADS = 4, AMPLE_MEMORY = 1 << 30, SMALL_MEMORY = 32 << 20, WRITERS = 3, ROUNDS = 4 };

static const char *warehouse;

static calve_connection *connect_with(uint64_t memory_limit) {
    calve_options options = {sizeof options, warehouse, .memory_limit = memory_limit, .threads = THREADS};
    calve_connection *db;
    calve_error err;
    if (calve_connect(&db, &options, &err) != CALVE_OK) client_fail("cannot connect: %s", err.message);
    return db;
}

static void check_row(calve_connection *db, const char *query, const char *row) {
    char *csv = client_ask(db, query);
    csv[strlen(csv) - 1] = '\0';
    assert_string_equal(strchr(csv, '\n') + 1, row);
    free(csv);
}

/* Ids 0 to 19,999 in four files of several row groups. */
static calve_connection *fill(const char *name, const char *properties) {
    warehouse = test_scratch(name);
    calve_connection *db = connect_with(AMPLE_MEMORY);
    char text[1024];
    snprintf(text, sizeof text,
             "CREATE TABLE db.t PARTITIONED BY (p) TBLPROPERTIES (%s, 'commit.retry.num-retries'='1000', "
             "'commit.retry.min-wait-ms'='1', 'commit.retry.max-wait-ms'='20', "
             "'write.parquet.row-group-size-bytes'='20000', 'write.parquet.page-row-limit'='500') AS "
             "SELECT id, id %% 4 AS p, 1L AS v, concat('row ', id) AS s, array(id) AS l FROM range(20000)",
             properties);
    client_must(db, text);
    return db;
}

static void delete_keys(calve_connection *db, const char *query) {
    char path[512], line[600];
    calve_result *keys;
    snprintf(path, sizeof path, "%s.csv", warehouse);
    CHECK_OK(calve_sql(&keys, db, query, NULL, &test_error));
    CHECK_OK(calve_result_save(keys, path, NULL, &test_error));
    calve_result_free(keys);
    snprintf(line, sizeof line, "$delete-keys|db.t|%s|--key|id", path);
    client_must(db, line);
}

TEST(threads_that_share_one_large_chunk_keep_every_value) {
    warehouse = test_scratch("slices");
    calve_connection *db = connect_with(AMPLE_MEMORY);
    client_must(db, "CREATE TABLE db.t AS SELECT id, concat('a text of some length, in row ', id) AS s "
                    "FROM range(100000)");
    client_must(db, "DELETE FROM db.t WHERE id % 1000 = 0");
    check_row(db, "SELECT count(*) FROM db.t WHERE s = concat('a text of some length, in row ', id)",
              "99900");
    calve_close(db);
}

static void change_and_scan(const char *name, const char *properties) {
    calve_connection *db = fill(name, properties);
    client_must(db, "UPDATE db.t SET v = 2 WHERE id % 100 < 2");
    delete_keys(db, "SELECT id FROM range(19000, 20000)");
    client_must(db, "DELETE FROM db.t WHERE id % 1000 >= 990");
    check_row(db, "SELECT count(*), sum(v), count(DISTINCT s) FROM db.t", "18810,19190,18810");
    client_must(db, "MERGE INTO db.t t USING range(18900, 19100) r ON t.id = r.id WHEN MATCHED THEN DELETE "
                    "WHEN NOT MATCHED THEN INSERT (id, p, v) VALUES (r.id, r.id % 4, 0)");
    delete_keys(db, "SELECT id FROM range(10)");
    client_must(db, "$convert-deletes|db.t");
    client_must(db, "$compact|db.t|--rewrite-all|true");
    check_row(db, "SELECT count(*), sum(v) FROM db.t", "18820,19086");
    check_row(db, "SELECT p, max(id) FROM db.t GROUP BY p ORDER BY p LIMIT 1", "0,19096");
    calve_close(db);
}

TEST(rewrites_on_many_threads_keep_the_right_rows) {
    change_and_scan("copy", "'format-version'='2'");
}

TEST(deletion_vectors_on_many_threads_keep_the_right_rows) {
    change_and_scan("vectors", "'format-version'='3', 'write.delete.mode'='merge-on-read', "
                               "'write.update.mode'='merge-on-read', 'write.merge.mode'='merge-on-read'");
}

/* It cannot succeed without a temporary file, which shows that it spills. */
static void run_spilling(calve_connection *db, const char *line) {
    CHECK_OK(calve_set(db, "temp-dir", "/dev/null", &test_error));
    CHECK_FAILS(client_run(NULL, db, line, &test_error), CALVE_IO, "temporary file");
    CHECK_OK(calve_set(db, "temp-dir", warehouse, &test_error));
    client_must(db, line);
}

TEST(spills_on_many_threads_lose_no_row) {
    calve_close(fill("spill", "'format-version'='2'"));
    calve_connection *db = connect_with(SMALL_MEMORY);
    run_spilling(db, "MERGE INTO db.t t USING (SELECT id, repeat('x', 40) AS s FROM range(80000)) r "
                     "ON t.id = r.id WHEN MATCHED THEN UPDATE SET s = r.s, v = 3 "
                     "WHEN NOT MATCHED THEN INSERT (id, p, v, s) VALUES (r.id, r.id % 4, 3, r.s)");
    run_spilling(db, "$compact|db.t|--rewrite-all|true|--sort|id DESC");
    run_spilling(db, "SELECT s, id FROM db.t ORDER BY id");
    check_row(db, "SELECT count(*), sum(v), sum(id), min(length(s)) FROM db.t", "80000,240000,3199960000,40");
    calve_close(db);
}

static void *add_one_each_round(void *db) {
    for (int i = 0; i < ROUNDS; i++) client_must(db, "UPDATE db.t SET v = v + 1 WHERE id = 7");
    return NULL;
}

TEST(connections_that_race_lose_no_update) {
    calve_connection *dbs[WRITERS] = {fill("race", "'write.update.mode'='merge-on-read'")};
    pthread_t threads[WRITERS];
    for (int i = 1; i < WRITERS; i++) dbs[i] = connect_with(0);
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_one_each_round, dbs[i]), 0);
    for (int i = 0; i < WRITERS; i++) pthread_join(threads[i], NULL);
    check_row(dbs[0], "SELECT v FROM db.t WHERE id = 7", "13");
    for (int i = 0; i < WRITERS; i++) calve_close(dbs[i]);
}

TEST(a_failure_on_one_thread_stops_the_others_cleanly) {
    calve_connection *db = fill("failing", "'format-version'='2'");
    for (unsigned long nth = 10; nth <= 40; nth += 10) {
        fault_arm("io", nth);
        CHECK_FAILS(client_run(NULL, db, "DELETE FROM db.t WHERE id % 999 = 0", &test_error), CALVE_IO,
                    "injected fault");
        assert_true(fault_disarm());
    }
    check_row(db, "SELECT count(*), sum(id) FROM db.t", "20000,199990000");
    calve_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewrites_on_many_threads_keep_the_right_rows),
        cmocka_unit_test(deletion_vectors_on_many_threads_keep_the_right_rows),
        cmocka_unit_test(threads_that_share_one_large_chunk_keep_every_value),
        cmocka_unit_test(spills_on_many_threads_lose_no_row),
        cmocka_unit_test(connections_that_race_lose_no_update),
        cmocka_unit_test(a_failure_on_one_thread_stops_the_others_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
