/* The public API: lifetimes, ownership and failure. The command's and Python's tests cover what it computes.
 */
#include <pthread.h>

#include "base/buf.h"
#include "base/mem.h"
#include "calve/calve.h"
#include "support/check.h"
#include "support/faults.h"

#define ERR (&test_error)

static calve_connection *connect_to(const char *folder) {
    calve_connection *db;
    calve_options options = {.struct_size = sizeof options, .warehouse = test_scratch(folder)};
    CHECK_OK(calve_connect(&db, &options, ERR));
    return db;
}

static bool collect(void *buf, const char *data, size_t size) {
    calve_error err;
    return calve_buf_append(buf, data, size, &err) == CALVE_OK;
}

static const calve_output_options as_csv = {.struct_size = sizeof as_csv, .format = CALVE_OUTPUT_CSV};

static void check_csv(calve_result *result, const char *expected) {
    calve_buf text = {0};
    CHECK_OK(calve_result_render(result, &as_csv, collect, &text, ERR));
    assert_string_equal(calve_buf_text(&text), expected);
    calve_buf_free(&text);
}

static void check_query(calve_connection *db, const char *query, const calve_inputs *inputs,
                        const char *expected) {
    calve_result *result;
    CHECK_OK(calve_sql(&result, db, query, inputs, ERR));
    check_csv(result, expected);
    calve_result_free(result);
}

static void open_stream(struct ArrowArrayStream *out, calve_connection *db, const char *query) {
    calve_result *result;
    CHECK_OK(calve_sql(&result, db, query, NULL, ERR));
    CHECK_OK(calve_result_arrow(out, result, ERR));
    calve_result_free(result);
}

TEST(options_may_be_older_or_newer_than_the_library) {
    struct {
        calve_options known;
        uint64_t future;
    } options;
    memset(&options, 0, sizeof options);
    options.known.warehouse = test_scratch("sizes");
    calve_connection *db;
    CHECK_FAILS(calve_connect(&db, &options.known, ERR), CALVE_USAGE, "struct_size");

    options.known.struct_size = sizeof options;
    CHECK_OK(calve_connect(&db, &options.known, ERR));
    calve_close(db);
    options.future = 1;
    CHECK_FAILS(calve_connect(&db, &options.known, ERR), CALVE_USAGE, "does not have");
    assert_null(db);

    options.known.verify = "beyond an older caller's struct";
    options.known.struct_size = offsetof(calve_options, verify);
    CHECK_OK(calve_connect(&db, &options.known, NULL));
    calve_close(db);
}

TEST(a_result_and_its_stream_outlive_the_connection) {
    size_t used = calve_mem_used();
    calve_connection *db = connect_to("outlive");
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    open_stream(&stream, db, "CREATE TABLE db.t AS SELECT id FROM range(5); SELECT id FROM db.t");
    CHECK_FAILS(calve_set(db, "threads", "1", ERR), CALVE_USAGE, "is open");
    calve_close(db);
    assert_int_equal(stream.get_next(&stream, &batch), 0);
    stream.release(&stream);
    assert_int_equal(((const int64_t *)batch.children[0]->buffers[1])[4], 4);
    batch.release(&batch);
    assert_int_equal(calve_mem_used(), used);
}

TEST(statements_give_their_results_in_turn_and_stop_at_a_failure) {
    calve_connection *db = connect_to("turns");
    calve_statements *statements;
    calve_result *result;
    CHECK_OK(calve_statements_open(
        &statements, db, "SELECT 1 AS n; SELECT * FROM db.no; CREATE TABLE db.t (n INT)", NULL, ERR));
    assert_int_equal(calve_statements_count(statements), 3);
    CHECK_OK(calve_statements_next(&result, statements, ERR));
    check_csv(result, "n\n1\n");
    check_csv(result, "n\n1\n");
    calve_result_free(result);
    CHECK_FAILS(calve_statements_next(&result, statements, ERR), CALVE_NOT_FOUND, "db.no");
    CHECK_OK(calve_statements_next(&result, statements, ERR));
    assert_null(result);
    calve_statements_free(statements);

    CHECK_FAILS(calve_sql(NULL, db, "SELECT 1 / id FROM range(2); CREATE TABLE db.t (n INT)", NULL, ERR),
                CALVE_INVALID, "zero");
    CHECK_OK(calve_run(&result, db, "list", NULL, NULL, NULL, ERR));
    check_csv(result, "table\n");
    calve_result_free(result);
    calve_close(db);
}

TEST(a_stream_is_taken_even_when_the_call_fails) {
    calve_connection *db = connect_to("taken");
    struct ArrowArrayStream stream;
    calve_parameter parameter = {.type = "int", .value = "seven"};
    calve_inputs inputs = {sizeof inputs, &parameter, 1, &(calve_source){"given", &stream}, 1};
    open_stream(&stream, db, "SELECT 1 AS n");
    CHECK_FAILS(calve_sql(NULL, db, "SELECT ? FROM given", &inputs, ERR), CALVE_INVALID, "parameter 1");
    assert_null(stream.release);
    open_stream(&stream, db, "SELECT 1 AS n");
    CHECK_FAILS(calve_run(NULL, db, "frobnicate", NULL, NULL, &stream, ERR), CALVE_USAGE, "frobnicate");
    assert_null(stream.release);
    calve_close(db);
}

TEST(parameters_are_found_in_any_order_and_a_name_is_given_once) {
    calve_connection *db = connect_to("parameters");
    calve_parameter given[] = {{.name = "b", .type = "int", .value = "1"},
                               {.type = "int", .value = "2"},
                               {.name = "a", .type = "int", .value = "3"},
                               {.type = "int", .value = "4"}};
    calve_inputs inputs = {sizeof inputs, given, CALVE_COUNT(given)};
    /* WHERE is bound before the results are. */
    const char *text = "ASSERT (SELECT array(:a, ?, :b, :a) WHERE ? = 4) = array(3, 2, 1, 3)";
    CHECK_OK(calve_sql(NULL, db, text, &inputs, ERR));
    given[0].name = "a";
    CHECK_FAILS(calve_sql(NULL, db, text, &inputs, ERR), CALVE_INVALID, ":a is given twice");
    calve_close(db);
}

/* A source that lets a rival commit once it has been read to its end. */
static struct {
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *out);
    calve_connection *rival;
    calve_status outcome;
} race;

static void *commit_rival(void *unused) {
    race.outcome = calve_sql(NULL, race.rival, "UPDATE db.t SET n = n + 100", NULL, NULL);
    return unused;
}

static int next_then_race(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    int failure = race.get_next(stream, out);
    pthread_t thread;
    if (!failure && !out->release && pthread_create(&thread, NULL, commit_rival, NULL) == 0)
        pthread_join(thread, NULL);
    return failure;
}

TEST(a_statement_that_loses_a_race_reads_its_whole_source_again) {
    calve_connection *db = connect_to("race");
    race.rival = connect_to("race");
    race.outcome = CALVE_INVALID;
    CHECK_OK(calve_sql(NULL, db, "CREATE TABLE db.t AS SELECT id, id AS n FROM range(3)", NULL, ERR));
    struct ArrowArrayStream stream;
    open_stream(&stream, db, "SELECT id FROM range(30000)");
    race.get_next = stream.get_next;
    stream.get_next = next_then_race;
    calve_inputs inputs = {
        .struct_size = sizeof inputs, .sources = &(calve_source){"s", &stream}, .source_count = 1};
    check_query(
        db,
        "MERGE INTO db.t t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = t.n + 1 "
        "WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, 0); SELECT count(*) AS c, sum(n) AS n FROM db.t",
        &inputs, "c,n\n30000,306\n");
    assert_int_equal(race.outcome, CALVE_OK);
    calve_close(race.rival);
    calve_close(db);
}

TEST(an_interrupt_lasts_until_the_next_script) {
    calve_connection *db = connect_to("interrupt");
    calve_result *result;
    CHECK_OK(calve_sql(&result, db, "SELECT * FROM range(1000000000000)", NULL, ERR));
    calve_interrupt(db);
    CHECK_FAILS(calve_result_finish(NULL, result, ERR), CALVE_CANCELLED, "");
    check_query(db, "SELECT 1 AS n", NULL, "n\n1\n");
    CHECK_FAILS(calve_result_finish(NULL, result, ERR), CALVE_CANCELLED, "");
    calve_result_free(result);
    calve_close(db);
}

TEST(closing_rolls_back) {
    calve_connection *db = connect_to("rollback");
    CHECK_OK(calve_sql(NULL, db, "CREATE TABLE db.t AS SELECT 1 AS n; BEGIN; DELETE FROM db.t", NULL, ERR));
    assert_true(calve_in_transaction(db));
    calve_close(db);
    db = connect_to("rollback");
    check_query(db, "SELECT * FROM db.t", NULL, "n\n1\n");
    calve_close(db);
}

static calve_status use_everything(calve_buf *text) {
    static const char *const table[] = {"db.t", NULL};
    calve_options options = {
        .struct_size = sizeof options, .warehouse = test_scratch("faults"), .threads = 1};
    calve_connection *db;
    calve_result *result = NULL;
    struct ArrowArrayStream stream;
    calve_parameter parameter = {.type = "decimal(3,1)", .value = "1.5"};
    calve_inputs inputs = {sizeof inputs, &parameter, 1, &(calve_source){"given", &stream}, 1};
    calve_status st;
    CALVE_TRY(calve_connect(&db, &options, ERR));
    CALVE_CHECK(calve_run(NULL, db, "history", table, NULL, NULL, ERR));
    CALVE_CHECK(calve_sql(NULL, db, "SELECT * FROM db.t.files; SELECT * FROM db.t.partitions", NULL, ERR));
    CALVE_CHECK(calve_run(&result, db, "describe", table, NULL, NULL, ERR));
    CALVE_CHECK(calve_result_arrow(&stream, result, ERR));
    calve_result_free(result);
    CALVE_CHECK(calve_sql(&result, db, "SELECT partitioning AS p, ? AS n FROM given", &inputs, ERR));
    st = calve_result_render(result, NULL, collect, text, ERR);
done:
    calve_result_free(result);
    calve_close(db);
    return st;
}

TEST(any_allocation_may_fail_without_a_leak_or_a_wrong_answer) {
    calve_connection *db = connect_to("faults");
    CHECK_OK(calve_sql(NULL, db, "CREATE TABLE db.t PARTITIONED BY (n) AS SELECT 1 AS n", NULL, ERR));
    calve_close(db);
    calve_buf text = {0};
    CHECK_OK(calve_buf_reserve(&text, 1024, ERR));
    size_t used = calve_mem_used();
    bool fired = true;
    for (unsigned long nth = 1; fired; nth++) {
        calve_buf_clear(&text);
        fault_arm("alloc", nth);
        calve_status st = use_everything(&text);
        fired = fault_disarm();
        if (st == CALVE_OK)
            assert_string_equal(calve_buf_text(&text), "p        n\n-----  ---\n[\"n\"]  1.5\n");
        else
            CHECK_FAILS(st, fired ? CALVE_NO_MEMORY : CALVE_OK, "memory");
        assert_int_equal(calve_mem_used(), used);
    }
    calve_buf_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
        cmocka_unit_test(a_result_and_its_stream_outlive_the_connection),
        cmocka_unit_test(statements_give_their_results_in_turn_and_stop_at_a_failure),
        cmocka_unit_test(a_stream_is_taken_even_when_the_call_fails),
        cmocka_unit_test(parameters_are_found_in_any_order_and_a_name_is_given_once),
        cmocka_unit_test(a_statement_that_loses_a_race_reads_its_whole_source_again),
        cmocka_unit_test(an_interrupt_lasts_until_the_next_script),
        cmocka_unit_test(closing_rolls_back),
        cmocka_unit_test(any_allocation_may_fail_without_a_leak_or_a_wrong_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
