/* The parser: trees, literals, the place of an error, and input that is very long or very deep. */
#include <stdio.h>

#include "column/text.h"
#include "sql/ast.h"
#include "sql/sql.h"
#include "support/check.h"

static void print_tree(calve_buf *out, const calve_ast_expr *e) {
    static const char *const operators[] = {
        [CALVE_OP_NOT] = "not",    [CALVE_OP_AND] = "and",       [CALVE_OP_OR] = "or",
        [CALVE_OP_EQ] = "=",       [CALVE_OP_NE] = "<>",         [CALVE_OP_LT] = "<",
        [CALVE_OP_LE] = "<=",      [CALVE_OP_GT] = ">",          [CALVE_OP_GE] = ">=",
        [CALVE_OP_SAME] = "<=>",   [CALVE_OP_IS_NULL] = "null?", [CALVE_OP_IN] = "in",
        [CALVE_OP_LIKE] = "like",  [CALVE_OP_ADD] = "+",         [CALVE_OP_SUBTRACT] = "-",
        [CALVE_OP_MULTIPLY] = "*", [CALVE_OP_DIVIDE] = "/",      [CALVE_OP_MODULO] = "%",
        [CALVE_OP_NEGATE] = "neg", [CALVE_OP_CASE] = "case"};
    calve_error *err = &test_error;
    if (e->kind == CALVE_AST_LITERAL) {
        CHECK_OK(calve_value_format(out, e->type, &e->value, err));
        if (e->type->kind != CALVE_INT) CHECK_OK(calve_buf_printf(out, err, ":%s", CALVE_TYPE_NAME(e->type)));
    } else if (e->kind == CALVE_AST_NAME) {
        for (size_t i = 0; i < e->name.parts.count; i++)
            CHECK_OK(calve_buf_printf(out, err, "%s%s", i ? "/" : "", e->name.parts.items[i]));
    } else if (e->kind == CALVE_AST_INTERVAL) {
        CHECK_OK(calve_buf_printf(out, err, "%" PRId64 "m%" PRId64 "d%" PRId64 "us", e->interval.months,
                                  e->interval.days, e->interval.micros));
    } else if (e->kind == CALVE_AST_PARAMETER) {
        CHECK_OK(calve_buf_printf(out, err, "?%s%zu", e->word ? e->word : "", e->index));
    } else {
        CHECK_OK(calve_buf_printf(out, err, "(%s",
                                  e->kind == CALVE_AST_OPERATOR ? operators[e->op]
                                  : e->kind == CALVE_AST_CAST   ? CALVE_TYPE_NAME(e->type)
                                                                : e->word));
        for (size_t i = 0; i < e->args.count; i++) {
            CHECK_OK(calve_buf_append_text(out, " ", err));
            print_tree(out, e->args.items[i]);
        }
        CHECK_OK(calve_buf_append_text(out, ")", err));
    }
}

static void check_tree(const char *text, const char *wanted) {
    calve_arena arena = {0};
    calve_buf printed = {0};
    const calve_ast_expr *tree;
    CHECK_OK(calve_sql_parse_expr(&tree, &arena, text, &test_error));
    print_tree(&printed, tree);
    assert_string_equal(calve_buf_text(&printed), wanted);
    calve_buf_free(&printed);
    calve_arena_free(&arena);
}

static calve_status parse(const char *text) {
    calve_script *script;
    calve_status st = calve_script_parse(&script, text, &test_error);
    calve_script_free(script);
    return st;
}

TEST(operators_bind_as_in_spark) {
    check_tree("a OR b AND NOT c = 1 + 2 * -d", "(or a (and b (not (= c (+ 1 (* 2 (neg d)))))))");
    check_tree("a - 1 - 2", "(- (- a 1) 2)");
    check_tree("a NOT BETWEEN 1 AND 2 AND b", "(and (not (and (>= a 1) (<= a 2))) b)");
    check_tree("a = b IS NOT NULL", "(not (null? (= a b)))");
    check_tree("a IS DISTINCT FROM b", "(not (<=> a b))");
    check_tree("a IS NOT TRUE", "(not (<=> a true:boolean))");
    check_tree("a || b || c ILIKE p", "(like (lower (concat a b c)) (lower p))");
    check_tree("CASE a WHEN 1 THEN 2 ELSE 3 END", "(case (= a 1) 2 3)");
    check_tree("t.`a.``b`[0].c::long", "(long (c (subscript t/a.`b 0)))");
    check_tree("? + :n + ?", "(+ (+ ?0 ?n0) ?1)");
    check_tree("/* a /* nested */ b */ 2024_sales -- c", "2024_sales");
}

TEST(numbers_take_the_narrowest_type_unless_a_suffix_says) {
    check_tree("-2147483648", "-2147483648");
    check_tree("2147483648", "2147483648:long");
    check_tree("-9223372036854775808", "-9223372036854775808:long");
    check_tree("9223372036854775808", "9223372036854775808:decimal(19,0)");
    check_tree("007.50", "7.50:decimal(3,2)");
    check_tree(".05", "0.05:decimal(2,2)");
    check_tree("f(1L, 15e-1, 1.5F, 2.5d, 12e2BD)",
               "(f 1:long 1.5:double 1.5:float 2.5:double 1200:decimal(4,0))");
    CHECK_FAILS(parse("SELECT 128Y"), CALVE_INVALID, "128Y");
    CHECK_FAILS(parse("SELECT 1.5L"), CALVE_INVALID, "1.5L");
    CHECK_FAILS(parse("SELECT 1.5x"), CALVE_INVALID, "1.5x");
    CHECK_FAILS(parse("SELECT 1e999"), CALVE_INVALID, "out of range");
    CHECK_FAILS(parse("SELECT 123456789012345678901234567890123456789"), CALVE_INVALID, "out of range");
}

TEST(strings_and_typed_literals_are_decoded) {
    check_tree("'it''s' \"\\t\\\"\" '\\u00e9\\101\\%\\q'", "it's\t\"\xC3\xA9"
                                                           "A\\%q:string");
    check_tree("'\\uD83D\\uDE00'", "\xF0\x9F\x98\x80:string");
    check_tree("r'\\n'", "\\n:string");
    check_tree("X'aBc'", "0abc:binary");
    check_tree("TIMESTAMP 'x'", "(timestamptz x:string)");
    check_tree("TIMESTAMP_NTZ 'x'", "(timestamp x:string)");
    check_tree("INTERVAL 1 YEAR -2 WEEKS '1.5' SECONDS", "12m-14d1500000us");
    check_tree("INTERVAL '1 day 2 hours'", "0m1d7200000000us");
    CHECK_FAILS(parse("SELECT '\\uD83D'"), CALVE_INVALID, "Unicode");
    CHECK_FAILS(parse("SELECT '\xFF'"), CALVE_INVALID, "UTF-8");
    CHECK_FAILS(parse("SELECT X'0g'"), CALVE_INVALID, "hex");
    CHECK_FAILS(parse("SELECT d + INTERVAL 1.5 DAYS"), CALVE_INVALID, "whole amounts");
}

TEST(a_syntax_error_shows_its_place_in_characters) {
    CHECK_FAILS(parse("SELECT 1;\nSELECT '\xC5\xBC', FROM t"), CALVE_INVALID, "");
    assert_string_equal(test_error.message,
                        "syntax error: expected an expression, found 'FROM' (line 2, column 13)\n"
                        "  SELECT '\xC5\xBC', FROM t\n"
                        "              ^");
    CHECK_FAILS(parse("SELECT 'a"), CALVE_INVALID, "string never ends (line 1, column 8)");
    CHECK_FAILS(parse("SELECT /* a"), CALVE_INVALID, "comment never ends");
    CHECK_FAILS(parse("DELETE FROM t WHRE"), CALVE_INVALID, "expected WHERE");
    CHECK_FAILS(parse("SELECT * FROM a LEFT JOIN b ON true"), CALVE_UNSUPPORTED, "JOIN");
    CHECK_FAILS(parse("SELECT * FROM a, b"), CALVE_UNSUPPORTED, "JOIN");
}

static calve_status parse_repeated(const char *head, const char *opening, const char *middle,
                                   const char *closing, size_t count) {
    calve_buf text = {0};
    CHECK_OK(calve_buf_append_text(&text, head, &test_error));
    for (size_t i = 0; i < count; i++) CHECK_OK(calve_buf_append_text(&text, opening, &test_error));
    CHECK_OK(calve_buf_append_text(&text, middle, &test_error));
    for (size_t i = 0; i < count; i++) CHECK_OK(calve_buf_append_text(&text, closing, &test_error));
    calve_status st = parse(calve_buf_text(&text));
    calve_buf_free(&text);
    return st;
}

TEST(long_lists_parse_and_deep_nests_are_refused) {
    enum { MANY = 20000 };
    CHECK_OK(parse_repeated("SELECT ", "a AND b OR ", "c", "", MANY));
    CHECK_OK(parse_repeated("SELECT a IN (", "1, ", "1)", "", MANY));
    CHECK_OK(parse_repeated("VALUES ", "(1, 'a'), ", "(1, 'a')", "", MANY));
    CHECK_OK(parse_repeated("", "SELECT 1 UNION SELECT 2 UNION ALL ", "SELECT 3", "", 2000));
    const char *const nests[][4] = {
        {"SELECT ", "(", "1", ")"},           {"SELECT ", "NOT ", "a", ""},
        {"SELECT ", "- ", "a", ""},           {"SELECT ", "+ ", "a", ""},
        {"SELECT ", "", "a", " + a"},         {"SELECT ", "", "a", "::int"},
        {"SELECT ", "f(", "a", ")"},          {"SELECT ", "position(", "a", " IN b)"},
        {"SELECT a::", "ARRAY<", "INT", ">"}, {"", "SELECT * FROM (", "SELECT 1", ")"},
        {"", "(", "SELECT 1", ")"},           {"", "WITH a AS (", "SELECT 1", ") SELECT 1"}};
    for (size_t i = 0; i < CALVE_COUNT(nests); i++) {
        CHECK_OK(parse_repeated(nests[i][0], nests[i][1], nests[i][2], nests[i][3], 50));
        CHECK_FAILS(parse_repeated(nests[i][0], nests[i][1], nests[i][2], nests[i][3], MANY),
                    CALVE_UNSUPPORTED, "levels deep");
    }
    CHECK_FAILS(parse_repeated("SELECT ", "(", "a", " BETWEEN b AND c)", 60), CALVE_UNSUPPORTED, "repeats");
    CHECK_FAILS(parse_repeated("SELECT ", "count(*) FILTER (WHERE ", "a", ") BETWEEN b AND c", 40),
                CALVE_UNSUPPORTED, "repeats");
}

TEST(a_script_splits_only_at_semicolons_outside_quotes_and_comments) {
    calve_script *script;
    CHECK_OK(calve_script_parse(&script, ";SELECT ';' AS `;`;; /* ; */ COMMIT -- ;", &test_error));
    assert_int_equal(calve_script_count(script), 2);
    calve_script_free(script);
    assert_true(calve_sql_is_complete("SELECT 1; -- done\n"));
    assert_false(calve_sql_is_complete("SELECT 1; SELECT 2"));
    assert_false(calve_sql_is_complete("SELECT ';"));
    assert_false(calve_sql_is_complete("SELECT 1 -- ;"));
    assert_false(calve_sql_is_complete(""));
}

static const char every_rule[] =
    "WITH w (x) AS (VALUES (1)) SELECT DISTINCT a.*, struct(b AS c), trim(BOTH 'x' FROM s), count(*) FILTER "
    "(WHERE b)"
    " FROM db.t VERSION AS OF 1 a WHERE (a, b) NOT IN (SELECT 1, 2) AND EXISTS (SELECT extract(SECOND FROM "
    "t))"
    " GROUP BY 1 HAVING d - INTERVAL -1 DAY > DATE '2024-01-01' UNION ALL SELECT X'00' ORDER BY 1 DESC LIMIT "
    "1;"
    "MERGE INTO t USING 'f.csv' s ON t.a = s.a WHEN MATCHED AND b THEN UPDATE SET s.x = DEFAULT"
    " WHEN NOT MATCHED THEN INSERT (a) VALUES (1.5) WHEN NOT MATCHED BY SOURCE THEN DELETE;"
    "INSERT OVERWRITE t PARTITION (a = 1, b) (c) VALUES (1), (2);"
    "CREATE TABLE t (a DECIMAL(9, 2) NOT NULL DEFAULT 1, m MAP<STRING, STRUCT<x: FIXED[3], g "
    "GEOMETRY(srid:4326)>>)"
    " PARTITIONED BY (bucket(4, a), p INT) TBLPROPERTIES (a.b = -1, 'c' 'd' = true);"
    "ALTER TABLE t CREATE OR REPLACE BRANCH b AS OF VERSION 1 RETAIN 1 DAYS WITH SNAPSHOT RETENTION 2 "
    "SNAPSHOTS;"
    "ALTER TABLE t WRITE DISTRIBUTED BY PARTITION LOCALLY ORDERED BY truncate(s, 2) DESC NULLS FIRST;"
    "SET a.b = c d; ASSERT CASE WHEN a THEN b END AS 'c'; CALL system.f('t', options => map('a', 'b'))";

TEST(text_cut_anywhere_is_parsed_or_refused_with_a_place) {
    CHECK_OK(parse(every_rule));
    char text[sizeof every_rule];
    for (size_t size = 0; size < sizeof every_rule; size++) {
        snprintf(text, sizeof text, "%.*s", (int)size, every_rule);
        if (parse(text) != CALVE_OK) assert_non_null(strstr(test_error.message, "(line 1, column "));
    }
}

TEST(whichever_allocation_fails_the_parser_says_so) {
    calve_status st = CALVE_NO_MEMORY;
    size_t failures = 0;
    for (size_t room = 0; st != CALVE_OK; room += 512) {
        calve_mem_set_limit(calve_mem_used() + room);
        st = parse(every_rule);
        calve_mem_set_limit(SIZE_MAX);
        assert_true(st == CALVE_OK || st == CALVE_NO_MEMORY);
        failures += st != CALVE_OK;
    }
    assert_true(failures > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_spark),
        cmocka_unit_test(numbers_take_the_narrowest_type_unless_a_suffix_says),
        cmocka_unit_test(strings_and_typed_literals_are_decoded),
        cmocka_unit_test(a_syntax_error_shows_its_place_in_characters),
        cmocka_unit_test(long_lists_parse_and_deep_nests_are_refused),
        cmocka_unit_test(a_script_splits_only_at_semicolons_outside_quotes_and_comments),
        cmocka_unit_test(text_cut_anywhere_is_parsed_or_refused_with_a_place),
        cmocka_unit_test(whichever_allocation_fails_the_parser_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
