/* Maintenance against a commit that lands while it works, and against failing allocations.
 *
 * The rival commits from inside a progress report, when the command has read the table and not yet published.
 */
#include <stdio.h>

#include "base/buf.h"
#include "base/mem.h"
#include "calve/calve.h"
#include "commit/table_writer.h"
#include "support/check.h"
#include "support/faults.h"

#define ERR (&test_error)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    calve_connection *db, *rival;
    const char *step; /* at whose first report the rival acts; NULL once it has */
    const char *sql, *keys;
    void (*act)(const char *warehouse);
    char name[32];
    int compactions; /* how many times rewriting began */
} race;

static void run_sql(calve_connection *db, const char *text) {
    calve_result *result;
    CHECK_OK(calve_sql(&result, db, text, NULL, ERR));
    calve_result_free(result);
}

static void delete_keys(calve_connection *db, const char *query) {
    calve_result *keys;
    struct ArrowArrayStream stream;
    CHECK_OK(calve_sql(&keys, db, query, NULL, ERR));
    CHECK_OK(calve_result_arrow(&stream, keys, ERR));
    calve_result_free(keys);
    CHECK_OK(calve_run(NULL, db, "delete-keys", WORDS("db.t"), WORDS("key", "id"), &stream, ERR));
}

static void interfere(void *context, const char *step, uint64_t done, uint64_t total) {
    (void)total;
    race *r = context;
    r->compactions += done == 1 && strcmp(step, "compacting") == 0;
    if (!r->step || strcmp(step, r->step) != 0) return;
    r->step = NULL;
    if (r->sql) run_sql(r->rival, r->sql);
    if (r->keys) delete_keys(r->rival, r->keys);
    if (r->act) r->act(test_scratch(r->name));
}

static bool agree(void *context, const char *plan) {
    (void)plan;
    interfere(context, "asking", 0, 0);
    return true;
}

/* A table of two files, {1, 2} and {3, 4}, whose manifests are merged at every chance. */
static void set_up(race *r, int version) {
    static int tables;
    char create[400];
    *r = (race){0};
    snprintf(r->name, sizeof r->name, "race-%d", tables++);
    calve_options options = {.struct_size = sizeof options, .warehouse = test_scratch(r->name), .threads = 1};
    CHECK_OK(calve_connect(&r->rival, &options, ERR));
    options.context = r;
    options.progress = interfere;
    options.confirm = agree;
    CHECK_OK(calve_connect(&r->db, &options, ERR));
    snprintf(create, sizeof create,
             "CREATE TABLE db.t (id INT, g INT) TBLPROPERTIES ('format-version'='%d', "
             "'write.delete.mode'='merge-on-read', 'commit.manifest.min-count-to-merge'='1', "
             "'commit.retry.min-wait-ms'='1')",
             version);
    run_sql(r->rival, create);
    run_sql(r->rival, "INSERT INTO db.t VALUES (1, 0), (2, 0); INSERT INTO db.t VALUES (3, 0), (4, 0)");
}

static bool collect(void *buf, const char *data, size_t size) {
    calve_error err;
    return calve_buf_append(buf, data, size, &err) == CALVE_OK;
}

/* `expected` is the values of one column, each followed by a space. */
static void check_column(const race *r, const char *query, const char *expected) {
    static const calve_output_options as_csv = {.struct_size = sizeof as_csv, .format = CALVE_OUTPUT_CSV};
    calve_result *result;
    calve_buf text = {0};
    CHECK_OK(calve_sql(&result, r->rival, query, NULL, ERR));
    CHECK_OK(calve_result_render(result, &as_csv, collect, &text, ERR));
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\n') text.data[i] = ' ';
    assert_string_equal(strchr(calve_buf_text(&text), ' ') + 1, expected);
    calve_buf_free(&text);
    calve_result_free(result);
}

static void finish(race *r, const char *expected_ids) {
    assert_null(r->step);
    check_column(r, "SELECT id FROM db.t ORDER BY id", expected_ids);
    calve_close(r->db);
    calve_close(r->rival);
}

static calve_status command(race *r, const char *name, const char *const *options) {
    return calve_run(NULL, r->db, name, WORDS("db.t"), options, NULL, ERR);
}

TEST(a_concurrent_equality_delete_applies_to_the_compacted_file) {
    for (int version = 2; version <= 3; version++) {
        race r;
        set_up(&r, version);
        r.step = "compacting";
        r.keys = "SELECT 2 AS id";
        r.sql = "INSERT INTO db.t VALUES (5, 0)";
        CHECK_OK(command(&r, "compact", NULL));
        assert_int_equal(r.compactions, 1);
        CHECK_OK(command(&r, "rewrite-manifests", WORDS("rewrite-all", "true")));
        finish(&r, "1 3 4 5 ");
    }
}

TEST(a_concurrent_position_delete_makes_compaction_start_again) {
    for (int version = 2; version <= 3; version++) {
        race r;
        set_up(&r, version);
        r.step = "compacting";
        r.sql = "DELETE FROM db.t WHERE id IN (1, 3)";
        CHECK_OK(command(&r, "compact", NULL));
        assert_int_equal(r.compactions, 2);
        finish(&r, "2 4 ");
    }
}

TEST(a_delete_that_loses_to_a_compaction_still_deletes) {
    race r;
    set_up(&r, 2);
    r.step = "delete";
    r.sql = "CALL system.rewrite_data_files('db.t')";
    run_sql(r.db, "DELETE FROM db.t WHERE id = 2");
    finish(&r, "1 3 4 ");
}

/* Deletes id 2 in the current spec's partition g = 0 alone, as Flink would. Calve's own covers every spec. */
static calve_status delete_if_approved(const char *warehouse,
                                       calve_status (*approve)(calve_txn *, void *, calve_error *),
                                       void *approver) {
    calve_env env = {0};
    calve_catalog *catalog;
    calve_table *table;
    calve_txn *txn;
    calve_change *change;
    calve_keys keys;
    calve_column row = {0};
    calve_table_writer *writer;
    const calve_snapshot *staged;
    CHECK_OK(calve_catalog_open(&catalog, &env, warehouse, NULL, ERR));
    CHECK_OK(calve_table_open(&table, &env, catalog, "db.t", false, ERR));
    CHECK_OK(calve_txn_begin(&txn, table, CALVE_VERIFY_OFF, ERR));
    CHECK_OK(calve_change_new(&change, &txn->view, "main", "test", ERR));
    CHECK_OK(calve_keys_init(&keys, &txn->arena, &txn->view, (int32_t[]){1, 2}, 2, ERR));
    CHECK_OK(calve_column_init(&row, keys.schema, ERR));
    CHECK_OK(
        calve_column_append_row(&row, (calve_value[]){calve_value_integer(2), calve_value_integer(0)}, ERR));
    CHECK_OK(calve_table_writer_open(&writer, txn, change, &(calve_table_writer_options){&keys}, ERR));
    CHECK_OK(calve_table_writer_write(writer, &row, ERR));
    CHECK_OK(calve_table_writer_finish(writer, ERR));
    calve_table_writer_free(writer);
    calve_column_free(&row);
    CHECK_OK(calve_txn_stage(&staged, txn, change, ERR));
    txn->approve = approve;
    txn->approver = approver;
    calve_status st = calve_txn_commit(txn, ERR);
    calve_txn_free(txn);
    calve_table_close(table);
    calve_catalog_free(catalog);
    return st;
}

static void delete_in_one_partition(const char *warehouse) {
    CHECK_OK(delete_if_approved(warehouse, NULL, NULL));
}

static calve_status count_and_conflict(calve_txn *txn, void *calls, calve_error *err) {
    (void)txn;
    ++*(int *)calls;
    return calve_error_set(err, CALVE_CONFLICT, "the table changed while it was being approved");
}

TEST(a_conflict_in_approval_is_not_retried_like_a_lost_swap) {
    race r;
    int calls = 0;
    set_up(&r, 2);
    assert_int_equal(delete_if_approved(test_scratch(r.name), count_and_conflict, &calls), CALVE_CONFLICT);
    assert_int_equal(calls, 1);
    finish(&r, "1 2 3 4 ");
}

TEST(rows_do_not_move_into_reach_of_a_delete_that_missed_them) {
    race r;
    set_up(&r, 2);
    run_sql(r.rival, "ALTER TABLE db.t ADD PARTITION FIELD g");
    r.step = "compacting";
    r.act = delete_in_one_partition;
    CHECK_OK(command(&r, "compact", NULL));
    assert_int_equal(r.compactions, 2);
    finish(&r, "1 2 3 4 ");
}

TEST(conversion_loses_no_concurrent_change) {
    static const char *const rivals[][2] = {{"DELETE FROM db.t WHERE id = 1", "3 4 "},
                                            {"CALL system.rewrite_data_files('db.t')", "1 3 4 "},
                                            {"INSERT INTO db.t VALUES (2, 1)", "1 2 3 4 "}};
    for (size_t i = 0; i < 2 * CALVE_COUNT(rivals); i++) {
        race r;
        set_up(&r, 2 + (int)(i % 2));
        delete_keys(r.rival, "SELECT 2 AS id");
        r.step = "converting deletes";
        r.sql = rivals[i / 2][0];
        CHECK_OK(command(&r, "convert-deletes", NULL));
        check_column(&r, "SELECT count(*) FROM db.t.delete_files WHERE content = 2", "0 ");
        finish(&r, rivals[i / 2][1]);
    }
}

TEST(a_ref_that_is_saved_during_expiry_keeps_its_files) {
    race r;
    set_up(&r, 2);
    run_sql(r.rival, "ALTER TABLE db.t CREATE BRANCH b; DELETE FROM db.t; INSERT INTO db.t VALUES (9, 0)");
    run_sql(r.rival, "ALTER TABLE db.t SET TBLPROPERTIES ('history.expire.max-ref-age-ms'='1')");
    r.step = "reading snapshots";
    r.sql = "ALTER TABLE db.t UNSET TBLPROPERTIES ('history.expire.max-ref-age-ms')";
    CHECK_OK(command(&r, "expire", WORDS("older-than", "0s")));
    check_column(&r, "SELECT count(*) FROM db.t.snapshots", "2 ");
    check_column(&r, "SELECT id FROM db.t VERSION AS OF 'b' ORDER BY id", "1 2 3 4 ");
    finish(&r, "9 ");
}

TEST(erase_drops_no_tag_that_it_did_not_show) {
    race r;
    set_up(&r, 2);
    r.step = "asking";
    r.sql = "ALTER TABLE db.t CREATE TAG late";
    CHECK_FAILS(command(&r, "erase", WORDS("where", "id = 3")), CALVE_COMMIT_UNKNOWN,
                "on late; the erasure stopped");
    check_column(&r, "SELECT id FROM db.t VERSION AS OF 'late' ORDER BY id", "1 2 3 4 ");
    CHECK_OK(command(&r, "erase", WORDS("where", "id = 3")));
    finish(&r, "1 2 4 ");
}

TEST(erase_needs_no_second_attempt_beside_an_equality_delete) {
    for (int version = 2; version <= 3; version++) {
        race r;
        set_up(&r, version);
        r.step = "compacting";
        r.keys = "SELECT 4 AS id";
        CHECK_OK(command(&r, "erase", WORDS("where", "id = 3")));
        assert_int_equal(r.compactions, 1);
        finish(&r, "1 2 ");
    }
}

TEST(no_failed_allocation_changes_a_row_or_leaks) {
    const struct {
        const char *name, *const *options;
    } commands[] = {{"convert-deletes"},
                    {"compact", WORDS("zorder", "id,g")},
                    {"erase", WORDS("where", "id = 2")},
                    {"maintain", WORDS("older-than", "0s")}};
    race r;
    set_up(&r, 3);
    delete_keys(r.rival, "SELECT 2 AS id");
    for (size_t i = 0; i < CALVE_COUNT(commands); i++) {
        bool fired = true;
        for (unsigned long nth = 1; fired; nth += 1 + nth / 24) {
            fault_arm("alloc", nth);
            calve_status st = command(&r, commands[i].name, commands[i].options);
            fired = fault_disarm();
            if (!fired) CHECK_OK(st);
            check_column(&r, "SELECT id FROM db.t ORDER BY id", "1 3 4 ");
        }
    }
    finish(&r, "1 3 4 ");
    assert_int_equal(calve_mem_used(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_concurrent_equality_delete_applies_to_the_compacted_file),
        cmocka_unit_test(a_concurrent_position_delete_makes_compaction_start_again),
        cmocka_unit_test(a_delete_that_loses_to_a_compaction_still_deletes),
        cmocka_unit_test(rows_do_not_move_into_reach_of_a_delete_that_missed_them),
        cmocka_unit_test(a_conflict_in_approval_is_not_retried_like_a_lost_swap),
        cmocka_unit_test(conversion_loses_no_concurrent_change),
        cmocka_unit_test(a_ref_that_is_saved_during_expiry_keeps_its_files),
        cmocka_unit_test(erase_drops_no_tag_that_it_did_not_show),
        cmocka_unit_test(erase_needs_no_second_attempt_beside_an_equality_delete),
        cmocka_unit_test(no_failed_allocation_changes_a_row_or_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
