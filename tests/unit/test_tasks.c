/* test_tasks.c: jobs through the public API, with forged results and failing allocations. */
#include <ftw.h>
#include <stdio.h>

#include "base/hash.h"
#include "calve/tasks.h"
#include "support/check.h"
#include "support/faults.h"

enum { MOST_MESSAGES = 64, LARGEST_MESSAGE = 8192 };

static const char MERGE[] = "MERGE INTO db.t t USING (SELECT id * 3 AS id FROM range(9)) s ON t.id = s.id "
                            "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *";
enum { SUM_BEFORE = 186, SUM_AFTER_MERGE = 168 };

typedef struct {
    uint64_t address;
    size_t size;
    uint8_t data[LARGEST_MESSAGE];
} letter;

static struct {
    letter letters[MOST_MESSAGES];
    size_t count, next;
    uint64_t reader;
} post;

static bool send_letter(void *context, uint64_t address, const calve_message *message) {
    (void)context;
    assert_true(post.count < MOST_MESSAGES && message->size <= LARGEST_MESSAGE);
    letter *l = &post.letters[post.count++];
    l->address = address;
    memcpy(l->data, message->data, l->size = message->size);
    return true;
}

static bool receive_letter(void *context, calve_message *parcel) {
    (void)context;
    for (; post.next < post.count && !parcel->data; post.next++)
        if (post.letters[post.next].address == post.reader)
            *parcel = (calve_message){post.letters[post.next].data, post.letters[post.next].size};
    return true;
}

/* Two files, of which one has a position delete. */
static calve_connection *connect_to(const char *name) {
    calve_connection *db;
    CHECK_OK(calve_connect(&db, &(calve_options){sizeof(calve_options), test_scratch(name), .threads = 1},
                           &test_error));
    CHECK_OK(calve_sql(
        NULL, db,
        "CREATE TABLE db.t AS SELECT id FROM range(10); INSERT INTO db.t SELECT id FROM range(10, 20);"
        "ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read');"
        "DELETE FROM db.t WHERE id = 4; ALTER TABLE db.t CREATE TAG start",
        NULL, &test_error));
    return db;
}

static void check_sum(calve_connection *db, int sum) {
    char text[80];
    snprintf(text, sizeof text, "ASSERT (SELECT sum(id) FROM db.t) = %d", sum);
    CHECK_OK(calve_sql(NULL, db, text, NULL, &test_error));
}

static size_t file_count;

static int count_file(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)path, (void)info, (void)place;
    file_count += kind == FTW_F;
    return 0;
}

static size_t files_in(const char *name) {
    file_count = 0;
    assert_int_equal(nftw(test_scratch(name), count_file, 8, FTW_PHYS), 0);
    return file_count;
}

static calve_status run_round(calve_message *results, calve_connection *db, calve_tasks *tasks) {
    const calve_task_io io = {sizeof io, .send = send_letter, .receive = receive_letter};
    for (size_t i = 0; i < calve_tasks_count(tasks); i++) {
        calve_task task;
        CALVE_TRY(calve_tasks_get(&task, tasks, i, &test_error));
        post.reader = task.address;
        post.next = 0;
        CALVE_TRY(calve_task_run(db, &task.message, &io, &test_error));
        results[i] = (calve_message){post.letters[post.count - 1].data, post.letters[post.count - 1].size};
    }
    return CALVE_OK;
}

static uint64_t task_bytes;
static size_t rounds; /* of the last job */

/* `forge`, unless NULL, may alter the last result before each commit. */
static calve_status run_job(calve_connection *db, const char *sql, void (*forge)(letter *result)) {
    calve_statements *statements;
    calve_tasks *tasks = NULL;
    calve_result *result = NULL;
    calve_message results[MOST_MESSAGES];
    post.count = rounds = 0;
    CALVE_TRY(calve_statements_open(&statements, db, sql, NULL, &test_error));
    calve_status st = calve_tasks_plan(
        &tasks, statements,
        &(calve_task_options){sizeof(calve_task_options), task_bytes, .slots = forge ? 1 : 2}, &test_error);
    while (st == CALVE_OK && !result) {
        CALVE_CHECK(run_round(results, db, tasks));
        rounds++;
        if (forge) forge(&post.letters[post.count - 1]);
        st = calve_tasks_commit(&result, tasks, results, calve_tasks_count(tasks), &test_error);
    }
done:
    calve_result_free(result);
    calve_tasks_free(tasks);
    calve_statements_free(statements);
    return st;
}

static void start_over(calve_connection *db) {
    CHECK_OK(
        calve_sql(NULL, db, "CALL system.set_current_snapshot('db.t', ref => 'start')", NULL, &test_error));
}

/* It closes `db`. */
static void fail_allocations(calve_connection *db, const char *name, const char *sql, int sum_after,
                             unsigned long stride) {
    size_t failures = 0;
    bool has_fired = true;
    for (unsigned long nth = 1; has_fired; nth += stride) {
        size_t files = files_in(name);
        fault_arm("alloc", nth);
        calve_status st = run_job(db, sql, NULL);
        has_fired = fault_disarm();
        if (st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN) {
            assert_true(files_in(name) > files);
            check_sum(db, sum_after);
            start_over(db);
        } else {
            assert_int_equal(st, CALVE_NO_MEMORY);
            assert_int_equal(files_in(name), files);
            failures++;
        }
    }
    assert_true(failures * stride > 500);
    calve_close(db);
}

TEST(a_merge_that_runs_out_of_memory_leaves_no_file) {
    fail_allocations(connect_to("merge"), "merge", MERGE, SUM_AFTER_MERGE, 23);
}

/* Four files that each span the keys, and a source too wide to copy to them all. */
TEST(a_shuffled_merge_with_errands_that_runs_out_of_memory_leaves_no_file) {
    calve_connection *db = connect_to("shuffled");
    CHECK_OK(calve_sql(NULL, db,
                       "INSERT INTO db.t VALUES (-50), (50); INSERT INTO db.t VALUES (-60), (60);"
                       "ALTER TABLE db.t SET TBLPROPERTIES ('calve.check.enforce' = 'true', "
                       "'calve.check.rules' = 'rules: [{unique: [id]}]'); ALTER TABLE db.t REPLACE TAG start",
                       NULL, &test_error));
    task_bytes = 1;
    fail_allocations(db, "shuffled",
                     "MERGE INTO db.t t USING (SELECT id * 3 AS id, repeat('x', 40) AS wide FROM range(9)) s "
                     "ON t.id = s.id WHEN MATCHED AND t.id IN (SELECT id FROM range(99)) THEN DELETE "
                     "WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
                     SUM_AFTER_MERGE, 211);
    task_bytes = 0;
    assert_int_equal(rounds, 7); /* the subquery, the five of a shuffle, and the rules */
}

TEST(a_compaction_that_runs_out_of_memory_leaves_no_file) {
    fail_allocations(connect_to("compact"), "compact",
                     "CALL system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))",
                     SUM_BEFORE, 23);
}

static size_t forged_byte;
static bool was_forged;

static bool is_in_text(const uint8_t *byte) {
    for (int i = -3; i <= 3; i++)
        if (byte[i] < ' ' || byte[i] > '~') return false;
    return true;
}

/* With a right checksum, as a fault in packing it would leave. A path's ends stand for the rest of it. */
static void flip_a_bit(letter *result) {
    size_t body = result->size - sizeof(uint64_t);
    while (forged_byte + 4 < body && is_in_text(&result->data[body - 1 - forged_byte])) forged_byte++;
    if (!(was_forged = forged_byte < body)) return;
    result->data[body - 1 - forged_byte] ^= 2;
    uint64_t checksum = calve_hash_bytes((calve_bytes){result->data, body});
    memcpy(result->data + body, &checksum, sizeof checksum);
}

TEST(no_flipped_bit_of_a_result_commits_wrong_rows) {
    static const char *const refusals[] = {"did not see the delete file", "but the change has",
                                           "not those that the tasks verified", "malformed"};
    bool seen[CALVE_COUNT(refusals)] = {0};
    calve_connection *db = connect_to("forged");
    for (forged_byte = 0, was_forged = true; was_forged; forged_byte++) {
        if (run_job(db, "UPDATE db.t SET id = id + 100 WHERE id < 6", flip_a_bit) == CALVE_OK) {
            check_sum(db, SUM_BEFORE + 500);
            start_over(db);
            continue;
        }
        for (size_t i = 0; i < CALVE_COUNT(refusals); i++)
            seen[i] |= strstr(test_error.message, refusals[i]) != NULL;
        check_sum(db, SUM_BEFORE);
    }
    for (size_t i = 0; i < CALVE_COUNT(refusals); i++) assert_true(seen[i]);
    calve_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_flipped_bit_of_a_result_commits_wrong_rows),
        cmocka_unit_test(a_merge_that_runs_out_of_memory_leaves_no_file),
        cmocka_unit_test(a_shuffled_merge_with_errands_that_runs_out_of_memory_leaves_no_file),
        cmocka_unit_test(a_compaction_that_runs_out_of_memory_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
