/* test_expr.c: what expressions, casts, time zones and transforms come to. */
#include <time.h>

#include "base/cpu.h"
#include "column/text.h"
#include "expr/transform.h"
#include "support/check.h"
#include "support/lisp.h"

typedef struct example {
    const char *text, *wanted; /* the rows' values joined by |, or ! and part of an error */
} example;

static calve_arena arena;
static calve_expr_builder builder = {&arena};
static calve_column batch, no_rows;

static const char schema_json[] =
    "{'type':'struct','fields':["
    "{'id':1,'name':'i','required':false,'type':'int'},"
    "{'id':2,'name':'f','required':false,'type':'double'},"
    "{'id':3,'name':'s','required':false,'type':'string'},"
    "{'id':4,'name':'m','required':false,'type':'decimal(38,0)'},"
    "{'id':5,'name':'p','required':false,'type':{'type':'struct','fields':["
    "{'id':7,'name':'x','required':true,'type':'long'},"
    "{'id':8,'name':'y','required':false,'type':'string','write-default':'none'}]}},"
    "{'id':6,'name':'l','required':false,'type':{'type':'list','element-id':9,'element':'int','element-"
    "required':false}}]}";
static const char *const rows[] = {
    "(struct 0 -0e0 '7' 10000000000000000000000000000000000001. (struct 1 'a') (array 1 2))",
    "(struct 2 (sqrt -1) 'x' 10000000000000000000000000000000000002. null null)",
    "(struct null null null null (struct 3 null) (array))",
    "(struct 2147483647 1.5e0 '' 1 (struct 4 'd') (array null 3))",
};

static const calve_expr *build(const char *text) {
    const calve_expr *expr;
    CHECK_OK(lisp_build(&expr, &builder, batch.type, text));
    return expr;
}

static int set_up(void **state) {
    (void)state;
    char *text = calve_arena_strdup(&arena, schema_json);
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    json_t *json = json_loads(text, 0, NULL);
    const calve_type *schema;
    CHECK_OK(calve_type_from_json(&schema, &arena, json, &test_error));
    json_decref(json);
    CHECK_OK(calve_column_init(&batch, schema, &test_error));
    CHECK_OK(calve_column_init(&no_rows, schema, &test_error));
    for (size_t i = 0; i < CALVE_COUNT(rows); i++) {
        const calve_expr *row;
        CHECK_OK(
            calve_expr_cast(&row, &builder, build(rows[i]), schema, CALVE_CAST_ASSIGN, NULL, &test_error));
        CHECK_OK(calve_column_append_value(&batch, &row->value, 1, &test_error));
    }
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    calve_column_free(&batch);
    calve_column_free(&no_rows);
    calve_arena_free(&arena);
    return 0;
}

/* Runs it twice, since an evaluator keeps its buffers. */
static calve_status run(calve_column *out, const calve_expr *expr, const calve_column *in,
                        const uint8_t *active) {
    calve_evaluator *evaluator;
    const calve_column *result;
    calve_status st;
    CHECK_OK(calve_evaluator_new(&evaluator, expr, &test_error));
    CALVE_CHECK(calve_evaluate(&result, evaluator, in, active, &test_error));
    CALVE_CHECK(calve_evaluate(&result, evaluator, in, active, &test_error));
    assert_true(calve_column_is_sound(result) && result->length == in->length);
    CHECK_OK(calve_column_init(out, expr->type, &test_error));
    CHECK_OK(calve_column_append_range(out, result, 0, result->length, &test_error));
done:
    calve_evaluator_free(evaluator);
    assert_true(st == CALVE_OK || calve_expr_may_fail(expr));
    return st;
}

static const char *answer(const calve_expr *expr, size_t count) {
    calve_column result = {0}, one_row = {.length = 1};
    const char *text = "";
    const calve_column *in = count == 1 ? &one_row : &batch;
    calve_status st;
    CHECK_OK(run(&result, expr, &no_rows, NULL));
    CHECK_OK(run(&result, expr, &batch, (const uint8_t[CALVE_COUNT(rows)]){0}));
    CALVE_CHECK(run(&result, expr, in, NULL));
    CALVE_CHECK(calve_expr_cast(&expr, &builder, expr, calve_type_of(CALVE_STRING), CALVE_CAST_EXPLICIT, NULL,
                                &test_error));
    CALVE_CHECK(run(&result, expr, in, NULL));
    for (size_t row = 0; row < count; row++) {
        calve_bytes value =
            calve_column_is_null(&result, row) ? calve_bytes_of("NULL") : calve_column_bytes(&result, row);
        text = calve_arena_printf(&arena, "%s%s%.*s", text, row ? "|" : "", CALVE_BYTES_ARG(value));
    }
done:
    calve_column_free(&result);
    return st == CALVE_OK ? text : NULL;
}

static void check_examples(const example *examples, size_t count, size_t row_count) {
    size_t wrong = 0;
    for (const example *e = examples; e < examples + count; e++) {
        const calve_expr *expr;
        const char *got =
            lisp_build(&expr, &builder, batch.type, e->text) == CALVE_OK ? answer(expr, row_count) : NULL;
        if (got ? strcmp(got, e->wanted) == 0
                : *e->wanted == '!' && strstr(test_error.message, e->wanted + 1))
            continue;
        print_error("%s gives %s, not %s\n", e->text, got ? got : test_error.message, e->wanted);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

TEST(constants_come_to_what_spark_makes_of_them) {
    static const example examples[] = {
#include "expr_constants.inc"
    };
    check_examples(examples, CALVE_COUNT(examples), 1);
}

TEST(an_error_counts_only_on_a_row_that_reaches_it) {
    static const example examples[] = {
        {"(and (<> i 0) (> (/ 4 i) 1))", "false|true|NULL|false"},
        {"(or (= i 0) (> (div 4 i) 1))", "true|true|NULL|false"},
        {"(case (= s '7') (cast s int) (= i 5) (div 1 0) -1)", "7|-1|-1|-1"},
        {"(case (= i 2) (div 1 0))", "!div(1, 0): division by zero"},
        {"(coalesce (. p x) (+ i 1))", "1|3|3|4"},
        {"(if (< i 9) (+ i 1) 0)", "1|3|0|0"},
        {"(+ i 1)", "!2147483647 + 1"},
        {"(% 5 (nullif i 0))", "NULL|1|NULL|5"},
        {"(if (> (size l) 0) (subscript l 1) 0)", "2|0|0|3"},
        {"(if (= s '7') (cast (array s) l) l)", "[7]|NULL|[]|[null, 3]"},
        {"(cast s i)", "!column i: cannot cast 'x' to int"},
    };
    check_examples(examples, CALVE_COUNT(examples), batch.length);
}

TEST(comparisons_and_lists_keep_null_nan_and_every_digit) {
    static const example examples[] = {
        {"(> f 1e308)", "false|true|NULL|false"},
        {"(<= 0 f)", "true|true|NULL|true"},
        {"(<=> i null)", "false|false|true|false"},
        {"(<=> i f)", "true|false|true|false"},
        {"(<> i 2.5)", "true|true|NULL|true"},
        {"(in f 0 (sqrt -1))", "true|true|NULL|false"},
        {"(not (in i 0 null))", "false|NULL|NULL|NULL"},
        {"(in i 0.5 3000000000L)", "false|false|NULL|false"},
        {"(in i 2 (- (. p x) 1))", "true|true|NULL|false"},
        {"(= m '10000000000000000000000000000000000001')", "true|false|NULL|false"},
        {"(in m '10000000000000000000000000000000000002' '1.5')", "false|true|NULL|false"},
        {"(< m 1.0000000000000000000000000000000000001)", "false|false|NULL|true"},
        {"(like s (concat s '%'))", "true|true|NULL|true"},
        {"(isnull (. p y))", "false|true|true|false"},
    };
    check_examples(examples, CALVE_COUNT(examples), batch.length);
}

TEST(each_cast_rule_allows_what_it_says) {
    static const example constants[] = {
        {"(assign '2024-02-29' date)", "2024-02-29"},
        {"(assign 1.5 int)", "1"},
        {"(assign true int)", "!without an explicit CAST"},
        {"(assign 'F79C3E09-677C-4BBD-A479-3F349CB785E7' uuid)", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
        {"(assign (named_struct 'y' 'a' 'x' 1) p)", "{1, a}"},
        {"(assign (struct 1) p)", "!column p: cannot cast"},
        {"(exact 1.5 int)", "!would change"},
        {"(exact 2e0 int)", "2"},
        {"(exact 0.1e0 float)", "!would change"},
        {"(exact 9007199254740993L double)", "!would change"},
        {"(exact '1.25' decimal:3,1)", "!not exactly"},
        {"(exact (cast '2024-01-01 10:00' timestamp) date)", "!would change"},
        {"(exact 7 string)", "!cannot cast int to string"},
        {"(exact (named_struct 'X' '5') p)", "{5, none}"},
        {"(exact (named_struct 'y' 'a') p)", "!required field x is missing"},
        {"(exact (named_struct 'x' 1 'z' 2) p)", "!field z has no place"},
        {"(try (array '1' 'x') l)", "[1, null]"},
        {"(cast 1e300 float)", "!overflows"},
        {"(cast (unhex 'ff') string)", "!not UTF-8"},
        {"(cast '2300-01-01' timestamp_ns)", "!overflows"},
        {"(cast '10:00:00.25' time)", "10:00:00.25"},
    };
    static const example columns[] = {
        {"(assign s int)", "!without an explicit CAST"},
        {"(try s long)", "7|NULL|NULL|NULL"},
        {"(exact (if (> i 0) (named_struct 'x' i) null) p)", "NULL|{2, none}|NULL|{2147483647, none}"},
        {"(assign (struct m s) p)",
         "!column p.x: cannot cast 10000000000000000000000000000000000001 to long"},
        {"(with p y i)", "{1, 0}|{null, 2}|{3, null}|{4, 2147483647}"},
        {"(. p xx)", "!did you mean x?"},
    };
    check_examples(constants, CALVE_COUNT(constants), 1);
    check_examples(columns, CALVE_COUNT(columns), batch.length);
}

static const char *in_subquery(const char *value, const char *list) {
    const calve_expr *keys = build(list), *expr;
    calve_column column = {0};
    CHECK_OK(calve_column_init(&column, keys->type->fields[0].type, &test_error));
    for (size_t i = 0; i < keys->value.nested.count; i++)
        CHECK_OK(calve_column_append_value(&column, &keys->value.nested.items[i], 1, &test_error));
    CHECK_OK(calve_expr_in_column(&expr, &builder, build(value), &column, &test_error));
    return answer(expr, batch.length);
}

TEST(a_null_in_a_subquery_is_an_unknown_field_by_field) {
    assert_string_equal(in_subquery("i", "(array)"), "false|false|false|false");
    assert_string_equal(in_subquery("i", "(array 2L 4294967296L)"), "false|true|NULL|false");
    assert_string_equal(in_subquery("i", "(array 2 null)"), "NULL|true|NULL|NULL");
    assert_string_equal(in_subquery("p", "(array (struct 1 'a') (struct 9 'd'))"), "true|NULL|false|false");
    assert_string_equal(in_subquery("p", "(array (struct 1.0 null) (struct 3 'c'))"), "NULL|NULL|NULL|false");
    assert_string_equal(in_subquery("p", "(array (struct null 'd') (struct 4 'd'))"), "false|NULL|NULL|true");
}

TEST(long_lists_and_chains_work_and_deep_nesting_is_refused) {
    enum { COUNT = 100000 };
    const calve_expr **args = CALVE_ARENA_NEW(&arena, const calve_expr *, COUNT), *expr = build("false");
    args[0] = build("i");
    for (int64_t i = 1; i < COUNT; i++) {
        calve_value key = calve_value_integer(2 * (COUNT - i));
        CHECK_OK(calve_expr_literal(&args[i], &builder, calve_type_of(CALVE_LONG), &key, &test_error));
    }
    const calve_expr *term = build("(= i 2)");
    for (int i = 0; i < 10000; i++)
        CHECK_OK(calve_expr_apply(&expr, &builder, CALVE_OP_OR, (const calve_expr *[]){expr, term}, 2,
                                  &test_error));
    assert_string_equal(answer(expr, batch.length), "false|true|NULL|false");
    CHECK_OK(calve_expr_apply(&expr, &builder, CALVE_OP_IN, args, COUNT, &test_error));
    assert_string_equal(answer(expr, batch.length), "false|true|NULL|false");

    while (term->depth < CALVE_EXPR_MAX_DEPTH - 1)
        CHECK_OK(calve_expr_apply(&term, &builder, CALVE_OP_NOT, &term, 1, &test_error));
    assert_string_equal(answer(term, batch.length), "true|false|NULL|true");
    CHECK_OK(calve_expr_apply(&term, &builder, CALVE_OP_NOT, &term, 1, &test_error));
    CHECK_FAILS(calve_expr_apply(&term, &builder, CALVE_OP_NOT, &term, 1, &test_error), CALVE_INVALID,
                "1000 levels");
    assert_string_equal(answer(build("(like (repeat 'a' 2000) (concat (repeat '%a' 100) 'b'))"), 1), "false");
}

TEST(every_comparison_kernel_agrees_with_the_order_of_values) {
    static const char *const types[] = {"boolean", "int",          "long",  "float",
                                        "double",  "decimal:20,1", "string"};
    static const char *const samples[] = {"null", "0", "-0e0", "1", "-1", "2147483647", "(sqrt -1)", "1e300"};
    uint64_t seed = 1;
    for (size_t t = 0; t < CALVE_COUNT(types) * 2; t++) {
        calve_cpu_restrict(t % 2 ? ~0u : 0);
        const calve_type *type = lisp_type(&arena, types[t / 2]);
        calve_field fields[] = {{1, "a", type}, {2, "b", type}};
        const calve_expr *operands[CALVE_COUNT(samples) + 1], *left, *expr;
        for (size_t i = 0; i < CALVE_COUNT(samples); i++)
            operands[i] = build(calve_arena_printf(&arena, "(try %s %s)", samples[i], types[t / 2]));
        CHECK_OK(calve_expr_column(&left, &builder, &fields[0], &test_error));
        CHECK_OK(calve_expr_column(&operands[CALVE_COUNT(samples)], &builder, &fields[1], &test_error));
        calve_column in = {0}, out = {0};
        CHECK_OK(calve_column_init(&in, calve_type_nested(&arena, CALVE_STRUCT, fields, 2), &test_error));
        while (in.length < 331) {
            calve_value row[2];
            for (size_t i = 0; i < 2; i++)
                row[i] = operands[test_random(&seed) % CALVE_COUNT(samples)]->value;
            CHECK_OK(calve_column_append_row(&in, row, &test_error));
        }
        for (size_t k = 0; k < 7 * CALVE_COUNT(operands); k++) {
            const calve_expr *right = operands[k / 7];
            CHECK_OK(calve_expr_apply(&expr, &builder, CALVE_OP_EQ + k % 7,
                                      (const calve_expr *[]){left, right}, 2, &test_error));
            CHECK_OK(run(&out, expr, &in, NULL));
            for (size_t row = 0; row < in.length; row++) {
                calve_value a = calve_column_get(&in.children[0], row);
                calve_value b = right->constant ? right->value : calve_column_get(&in.children[1], row);
                int sign = calve_value_compare(type, &a, &b);
                bool holds[] = {sign == 0,  sign != 0, (sign < 0), sign <= 0,
                                (sign > 0), sign >= 0, sign == 0};
                bool known = expr->op == CALVE_OP_SAME || (a.valid && b.valid);
                assert_int_equal(calve_column_is_null(&out, row), !known);
                assert_int_equal(out.values.data[row], known && holds[k % 7]);
            }
        }
        calve_column_free(&in);
        calve_column_free(&out);
    }
}

TEST(zones_give_the_offsets_that_the_c_library_does) {
    static const char *const names[] = {"Europe/Paris", "Australia/Lord_Howe", "Europe/Dublin",
                                        "America/Nuuk", "Asia/Kolkata"};
    const calve_zone *zone;
    for (size_t i = 0; i < CALVE_COUNT(names); i++) {
        CHECK_OK(calve_zone_load(&zone, &arena, names[i], &test_error));
        setenv("TZ", names[i], 1);
        tzset();
        for (time_t at = -3000000000; at < 5000000000; at += 200003) {
            struct tm local;
            assert_int_equal(calve_zone_offset(zone, at), localtime_r(&at, &local)->tm_gmtoff);
        }
    }
    CHECK_OK(calve_zone_load(&zone, &arena, "-03:30", &test_error));
    assert_int_equal(calve_zone_offset(zone, 0), -12600);
    CHECK_FAILS(calve_zone_load(&zone, &arena, "Mars/Olympus", &test_error), CALVE_INVALID,
                "unknown time zone");
    CHECK_FAILS(calve_zone_load(&zone, &arena, "../zoneinfo/CET", &test_error), CALVE_INVALID,
                "unknown time zone");

    static const example in_paris[] = {
        {"(cast '2024-03-31 02:30:00' timestamptz)", "2024-03-31 03:30:00"},
        {"(unix_timestamp '2024-10-27 02:30:00')", "1729989000"},
        {"(unix_timestamp (date_trunc 'hour' '2024-10-27 01:30:00Z'))", "1729990800"},
        {"(add_interval '2024-03-30 12:00:00' 0 1 0)", "2024-03-31 12:00:00"},
        {"(add_interval '2024-03-30 12:00:00' 0 0 86400000000L)", "2024-03-31 13:00:00"},
        {"(add_interval (cast '2024-01-31' date) 1 1 0)", "2024-03-01"},
        {"(day (cast '2024-01-01 23:30:00Z' timestamptz))", "2"},
    };
    CHECK_OK(calve_zone_load(&builder.zone, &arena, "Europe/Paris", &test_error));
    check_examples(in_paris, CALVE_COUNT(in_paris), 1);
    builder.zone = NULL;
}

TEST(an_expression_prints_as_sql) {
    calve_buf text = {0};
    CHECK_OK(calve_expr_format(
        &text, build("(and (or (= (. p x) 1.0) (in s 'a\\' null)) (not (< (* (- i 1) 2) 3L)))"),
        &test_error));
    assert_string_equal(calve_buf_text(&text), "(p.x = 1 OR s IN ('a\\\\', NULL)) AND NOT (i - 1) * 2 < 3");
    calve_buf_free(&text);
}

TEST(transforms_give_the_values_in_the_spec) {
    /* Appendix B's hashes, without the sign bit, and the examples of truncation. */
    static const struct {
        const char *transform, *value, *label;
        int32_t hash;
    } examples[] = {
        {.value = "34", .hash = 2017239379},
        {.value = "34L", .hash = 2017239379},
        {.value = "14.20", .hash = -500754589},
        {.value = "(cast '2017-11-16' date)", .hash = -653330422},
        {.value = "(cast '22:31:08' time)", .hash = -662762989},
        {.value = "(cast '2017-11-16T22:31:08' timestamp)", .hash = -2047944441},
        {.value = "(cast '2017-11-16T14:31:08.000001-08:00' timestamptz)", .hash = -1207196810},
        {.value = "(cast '2017-11-16T22:31:08.000001001' timestamp_ns)", .hash = -1207196810},
        {.value = "'iceberg'", .hash = 1210000089},
        {.value = "(unhex '00010203')", .hash = -188683207},
        {.value = "(cast 'f79c3e09-677c-4bbd-a479-3f349cb785e7' uuid)", .hash = 1488055340},
        {"truncate[10]", "-1", "-10"},
        {"truncate[10]", "-2147483648", "2147483646"},
        {"truncate[50]", "10.65", "10.50"},
        {"truncate[2]", "'é😀b'", "é😀"},
        {"truncate[2]", "(unhex '010203')", "AQI="},
        {"void", "1", "null"},
        {"year", "(cast '1969-12-31' date)", "1969"},
        {"month", "(cast '1969-12-31 23:59:59.999999' timestamp)", "1969-12"},
        {"day", "(cast '2024-03-01' timestamp_ns)", "2024-03-01"},
        {"hour", "(cast '1969-12-31 23:59' timestamp)", "1969-12-31-23"},
        {"identity", "(cast '2024-03-01 10:00:00.5' timestamptz)", "2024-03-01T10:00:00.5+00:00"},
    };
    for (size_t i = 0; i < CALVE_COUNT(examples); i++) {
        calve_transform transform =
            calve_transform_parse(examples[i].label ? examples[i].transform : "bucket[2147483647]");
        const calve_expr *source = build(examples[i].value);
        calve_column in = {0}, out = {0};
        calve_buf label = {0};
        CHECK_OK(run(&in, source, &batch, NULL));
        CHECK_OK(calve_column_init(&out, calve_transform_type(transform, source->type), &test_error));
        CHECK_OK(calve_transform_column(&out, transform, &in, &test_error));
        calve_value result = calve_column_get(&out, 3);
        CHECK_OK(calve_transform_label(&label, transform, out.type, &result, &test_error));
        assert_string_equal(calve_buf_text(&label),
                            examples[i].label
                                ? examples[i].label
                                : calve_arena_printf(&arena, "%d", examples[i].hash & INT32_MAX));
        calve_buf_free(&label);
        calve_column_free(&in);
        calve_column_free(&out);
    }
    assert_int_equal(calve_transform_parse("bucket[0]").kind, CALVE_UNKNOWN_TRANSFORM);
    assert_int_equal(calve_transform_parse("days2").kind, CALVE_UNKNOWN_TRANSFORM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_come_to_what_spark_makes_of_them),
        cmocka_unit_test(an_error_counts_only_on_a_row_that_reaches_it),
        cmocka_unit_test(comparisons_and_lists_keep_null_nan_and_every_digit),
        cmocka_unit_test(each_cast_rule_allows_what_it_says),
        cmocka_unit_test(a_null_in_a_subquery_is_an_unknown_field_by_field),
        cmocka_unit_test(long_lists_and_chains_work_and_deep_nesting_is_refused),
        cmocka_unit_test(every_comparison_kernel_agrees_with_the_order_of_values),
        cmocka_unit_test(an_expression_prints_as_sql),
        cmocka_unit_test(transforms_give_the_values_in_the_spec),
        cmocka_unit_test(zones_give_the_offsets_that_the_c_library_does),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
