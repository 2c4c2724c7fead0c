/* The sorter past its budget, and aggregation over several slots, against plain arrays; and a whole query
 * that runs out of memory. */
#include "ops/query/query.h"
#include "sql/sql.h"
#include "support/check.h"
#include "support/faults.h"

enum { ROWS = 10000, KEYS = 97, BATCH = 25, SLOTS = 4 };

typedef struct {
    calve_value key;
    int64_t serial;
    char text[8];
} model_row;

static model_row model[ROWS];
static calve_field fields[3];
static const calve_type schema = {.kind = CALVE_STRUCT, .field_count = 3, .fields = fields};

static void make_model(void) {
    fields[0] = (calve_field){1, "key", calve_type_of(CALVE_INT)};
    fields[1] = (calve_field){2, "serial", calve_type_of(CALVE_LONG)};
    fields[2] = (calve_field){3, "text", calve_type_of(CALVE_STRING)};
    uint64_t seed = 7;
    for (int i = 0; i < ROWS; i++) {
        int64_t key = (int64_t)(test_random(&seed) % KEYS);
        model[i] = (model_row){key ? calve_value_integer(key) : (calve_value){0}, i};
        for (int j = 0; j < 2; j++) model[i].text[j] = (char)('a' + test_random(&seed) % 7);
    }
}

static void fill(calve_column *batch, size_t first) {
    CHECK_OK(calve_column_init(batch, &schema, &test_error));
    for (const model_row *row = model + first; row < model + first + BATCH; row++) {
        calve_value values[] = {row->key, calve_value_integer(row->serial), calve_value_text(row->text)};
        CHECK_OK(calve_column_append_row(batch, values, &test_error));
    }
}

/* Descending keys with NULL first, and ties in the order of arrival. */
static int by_key_then_serial(const void *a, const void *b) {
    const model_row *x = a, *y = b;
    int64_t left = x->key.valid ? x->key.integer : KEYS, right = y->key.valid ? y->key.integer : KEYS;
    return (int)(left != right ? right - left : x->serial - y->serial);
}

static calve_status sort_model(calve_column *out, const calve_env *env, size_t budget, uint64_t limit) {
    const calve_sorter_key key = {.column = 0, .descending = true};
    calve_sorter *sorter;
    calve_column batch = {0};
    calve_rows *rows = NULL;
    calve_status st = CALVE_OK;
    CHECK_OK(calve_sorter_new(&sorter, env, &schema, &(calve_sorter_options){&key, 1, limit, budget},
                              &test_error));
    for (size_t first = 0; st == CALVE_OK && first < ROWS; first += BATCH) {
        fill(&batch, first);
        st = calve_sorter_add(sorter, &batch, NULL, &test_error);
    }
    if (st != CALVE_OK) calve_sorter_free(sorter);
    if (st == CALVE_OK) st = calve_sorter_finish(&rows, sorter, &test_error);
    if (st == CALVE_OK) st = calve_rows_collect(out, rows, &test_error);
    calve_rows_free(rows);
    calve_column_free(&batch);
    return st;
}

TEST(a_sort_is_stable_in_memory_and_over_one_or_two_merges) {
    const size_t budgets[] = {0, 60000, 1000}; /* no run, a few, and more than one merge takes */
    const uint64_t limits[] = {0, 10, 1234};
    const calve_env env = {0};
    for (size_t i = 0; i < 9; i++) {
        calve_column sorted = {0};
        make_model();
        CHECK_OK(sort_model(&sorted, &env, budgets[i / 3], limits[i % 3]));
        qsort(model, ROWS, sizeof *model, by_key_then_serial);
        assert_int_equal(sorted.length, limits[i % 3] ? limits[i % 3] : ROWS);
        for (size_t row = 0; row < sorted.length; row++) {
            assert_int_equal(CALVE_VALUES(&sorted.children[1], int64_t)[row], model[row].serial);
            assert_true(calve_bytes_equal(calve_column_bytes(&sorted.children[2], row),
                                          calve_bytes_of(model[row].text)));
        }
        calve_column_free(&sorted);
    }
}

TEST(a_sort_that_cannot_spill_names_the_folder) {
    const calve_env env = {.temp_dir = test_scratch("absent")};
    calve_column sorted = {0};
    make_model();
    CHECK_FAILS(sort_model(&sorted, &env, 60000, 0), CALVE_IO, "absent");
}

/* Deals the batches to the slots in turn, as threads would but repeatably. */
static calve_status deal(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    (void)rows;
    calve_column batch = {0};
    for (size_t first = 0; first < ROWS; first += BATCH) {
        fill(&batch, first);
        CHECK_OK(consume(context, &batch, (unsigned)(first / BATCH % SLOTS), err));
    }
    calve_column_free(&batch);
    return CALVE_OK;
}

static void keep(calve_rows *rows) {
    (void)rows;
}

static void check_group(const calve_column *results, size_t row, const calve_value *key) {
    int64_t count = 0, sum = 0, least = INT64_MAX, distinct = 0;
    const char *greatest = "";
    bool seen[8][8] = {0};
    for (const model_row *r = model; r < model + ROWS; r++) {
        if (key && calve_value_compare(fields[0].type, key, &r->key) != 0) continue;
        count++;
        sum += r->serial;
        least = CALVE_MIN(least, r->serial);
        if (strcmp(r->text, greatest) > 0) greatest = r->text;
        distinct += !seen[r->text[0] - 'a'][r->text[1] - 'a'];
        seen[r->text[0] - 'a'][r->text[1] - 'a'] = true;
    }
    const int64_t wanted[] = {count, sum, least, distinct};
    for (size_t i = 0; i < 4; i++) assert_int_equal(calve_column_get(&results[i], row).integer, wanted[i]);
    assert_true(calve_bytes_equal(calve_column_bytes(&results[4], row), calve_bytes_of(greatest)));
}

TEST(slots_merge_to_the_totals_of_one_pass) {
    static const calve_rows_ops dealer = {.each = deal, .free = keep};
    calve_env env = {0};
    calve_arena arena = {0};
    const calve_expr *columns[3];
    make_model();
    CHECK_OK(calve_pool_new(&env.pool, SLOTS, &test_error));
    for (size_t i = 0; i < 3; i++)
        CHECK_OK(calve_expr_column(&columns[i], &(calve_expr_builder){&arena}, &fields[i], &test_error));
    const calve_aggregate aggregates[] = {{CALVE_AGGREGATE_COUNT},
                                          {CALVE_AGGREGATE_SUM, columns[1]},
                                          {CALVE_AGGREGATE_MIN, columns[1]},
                                          {CALVE_AGGREGATE_COUNT, columns[2], true},
                                          {CALVE_AGGREGATE_MAX, columns[2]}};
    const calve_field results[] = {fields[0], fields[1], fields[1], fields[1], fields[1], fields[2]};
    for (size_t keys = 0; keys < 2; keys++) {
        calve_rows input = {&dealer, &schema}, *rows = &input;
        const calve_type type = {.kind = CALVE_STRUCT, .field_count = 5 + keys, .fields = results + 1 - keys};
        calve_column out = {0};
        CHECK_OK(calve_query_aggregate(&rows, &env, &(calve_grouping){&type, columns, aggregates, keys, 5},
                                       &test_error));
        CHECK_OK(calve_rows_collect(&out, rows, &test_error));
        assert_int_equal(out.length, keys ? KEYS : 1);
        for (size_t row = 0; row < out.length; row++) {
            calve_value key = calve_column_get(out.children, row);
            check_group(out.children + keys, row, keys ? &key : NULL);
        }
        calve_column_free(&out);
        calve_rows_free(rows);
    }
    calve_arena_free(&arena);
    calve_pool_free(env.pool);
}

static calve_status run_to_end(size_t *count, const char *text) {
    calve_env env = {0};
    calve_session session = {.env = &env};
    calve_script *script;
    calve_report report = {0};
    calve_column result = {0};
    calve_status st = calve_script_parse(&script, text, &test_error);
    if (st == CALVE_OK) st = calve_script_run(&report, &session, script, 0, NULL, &test_error);
    calve_script_free(script); /* the rows must not need it */
    if (st == CALVE_OK) st = calve_rows_collect(&result, report.rows, &test_error);
    *count = result.length;
    calve_column_free(&result);
    calve_report_free(&report);
    calve_session_end(&session);
    return st;
}

TEST(a_query_leaks_nothing_whichever_allocation_fails) {
    static const char query[] =
        "WITH w(n, s) AS (VALUES (1, 'a'), (2.5, 'b') UNION ALL SELECT id, 'c' || id FROM range(4)) "
        "SELECT DISTINCT s, count(DISTINCT n), max(upper(s)), struct(s AS f).f::binary FROM w WHERE n IN "
        "(SELECT id "
        "FROM range(9)) AND EXISTS (SELECT 1 FROM w i WHERE i.s = w.s AND i.n = w.n) AND n >= (SELECT 1) "
        "GROUP BY s HAVING sum(n) > 0 ORDER BY 1 LIMIT 9 OFFSET 1";
    size_t used = calve_mem_used(), count = 0;
    bool fired = true;
    for (unsigned nth = 1; fired; nth++) {
        fault_arm("alloc", nth);
        calve_status st = run_to_end(&count, query);
        fired = fault_disarm();
        assert_true(st == CALVE_OK ? count == 3 : fired && st == CALVE_NO_MEMORY);
        assert_int_equal(calve_mem_used(), used);
    }
}

/* Each link is within the parser's limit, and the binder descends through them all. */
static calve_status run_chain(int links) {
    calve_buf text = {0};
    CHECK_OK(calve_buf_append_text(&text, "WITH c0 AS (SELECT 1)", &test_error));
    for (int i = 1; i <= links; i++) {
        CHECK_OK(calve_buf_printf(&text, &test_error, ", c%d AS (SELECT (SELECT * FROM c%d)", i, i - 1));
        for (int term = 0; term < 190; term++) CHECK_OK(calve_buf_append_text(&text, " + 1", &test_error));
        CHECK_OK(calve_buf_append_text(&text, ")", &test_error));
    }
    CHECK_OK(calve_buf_printf(&text, &test_error, " SELECT * FROM c%d", links));
    size_t count;
    calve_status st = run_to_end(&count, calve_buf_text(&text));
    calve_buf_free(&text);
    return st;
}

TEST(named_queries_do_not_multiply_the_depth_of_expressions) {
    CHECK_OK(run_chain(2));
    CHECK_FAILS(run_chain(50), CALVE_UNSUPPORTED, "levels deep");
}

TEST(an_interrupt_stops_a_query_whose_source_never_looks) {
    calve_env env = {0};
    calve_script *script;
    calve_session session = {.env = &env};
    calve_report report = {0};
    calve_column *batch;
    CHECK_OK(calve_script_parse(&script, "SELECT count(*) FROM VALUES (1), (2)", &test_error));
    CHECK_OK(calve_script_run(&report, &session, script, 0, NULL, &test_error));
    env.cancelled = true;
    assert_int_equal(calve_rows_next(&batch, report.rows, &test_error), CALVE_CANCELLED);
    calve_report_free(&report);
    calve_script_free(script);
    calve_session_end(&session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sort_is_stable_in_memory_and_over_one_or_two_merges),
        cmocka_unit_test(a_sort_that_cannot_spill_names_the_folder),
        cmocka_unit_test(slots_merge_to_the_totals_of_one_pass),
        cmocka_unit_test(a_query_leaks_nothing_whichever_allocation_fails),
        cmocka_unit_test(named_queries_do_not_multiply_the_depth_of_expressions),
        cmocka_unit_test(an_interrupt_stops_a_query_whose_source_never_looks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
