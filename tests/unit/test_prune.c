/* test_prune.c: pruning never rules out what a row comes to, and does rule out what it plainly can. */
#include <math.h>

#include "column/scalar.h"
#include "expr/prune.h"
#include "support/check.h"
#include "support/lisp.h"

enum { T = CALVE_MAY_TRUE, F = CALVE_MAY_FALSE, N = CALVE_MAY_NULL, MOST_ROWS = 4 };

/* Columns, and the edges of their types. Columns of one family compare with each other's values. */
static const struct {
    const char *name, *type;
    char family;
    const char *values[12];
} columns[] = {
    {"i",
     "int",
     'n',
     {"0", "1", "-1", "9", "10", "11", "-10", "-11", "2147483647", "-2147483648", "-2147483640",
      "2147483640"}},
    {"l",
     "long",
     'n',
     {"0", "1", "-1", "9", "10", "9007199254740992L", "9007199254740993L", "2147483647", "2147483648L",
      "9223372036854775807L", "-9223372036854775808L", "-9223372036854775800L"}},
    {"m",
     "decimal:4,2",
     'n',
     {"0.00", "0.01", "-0.01", "0.09", "0.10", "1.00", "1.50", "-1.50", "9.00", "99.99", "-99.99", "10.00"}},
    {"f",
     "float",
     'n',
     {"0e0", "-0e0", "1e0", "1.5e0", "0.1e0", "-1e0", "(sqrt -1)", "(sqrt -1)", "(power 0 -1)",
      "(- (power 0 -1))", "9e0", "1e30"}},
    {"g",
     "double",
     'n',
     {"0e0", "-0e0", "1e0", "1.5e0", "0.1e0", "-1e0", "(sqrt -1)", "(sqrt -1)", "(power 0 -1)",
      "9007199254740992e0", "9e0", "1e-300"}},
    {"s",
     "string",
     's',
     {"''", "'a'", "'aa'", "'aab'", "'ab'", "'abc'", "'abd'", "'ac'", "'b'", "'aé'", "'a😀'", "'a😀b'"}},
    {"d",
     "date",
     't',
     {"'1970-01-01'", "'1969-12-31'", "'1969-12-30'", "'1970-01-02'", "'1969-12-01'", "'1969-11-30'",
      "'1969-01-01'", "'1968-12-31'", "'2024-02-29'", "'2024-03-01'", "'2023-12-31'", "'2024-01-01'"}},
    {"t",
     "timestamptz",
     't',
     {"'1970-01-01'", "'1969-12-31 23:59:59.999999'", "'1969-12-31 00:00:00.999999'", "'1969-12-31 23:00'",
      "'1969-12-30 22:00:00.999999'", "'1969-01-01 00:00:00.999999'", "'1969-11-30 12:00'",
      "'1970-01-01 01:00'", "'2024-02-29 23:59:59.999999'", "'2024-03-01'", "'2024-03-01 00:59:59'",
      "'2023-12-31 23:59:59.999999'"}},
    {"n",
     "timestamp_ns",
     't',
     {"'1970-01-01'", "'1969-12-31 23:59:59.999999999'", "'1969-12-31'", "'1969-12-30 22:00'", "'1677-09-22'",
      "'2262-04-11'", "'1970-01-01 00:00:00.000000001'", "'1969-11-30 12:00'",
      "'2024-02-29 23:59:59.999999999'", "'2024-03-01'", "'2024-03-01 00:00:00.000000001'",
      "'2023-12-31 23:00'"}},
    {"b",
     "boolean",
     'b',
     {"true", "false", "true", "false", "true", "false", "true", "false", "true", "false", "true", "false"}},
};
enum { COLUMNS = CALVE_COUNT(columns), VALUES = CALVE_COUNT(columns[0].values) };

static calve_arena fixed, arena; /* the second lasts for one round */
static const calve_expr_builder builder = {&arena};
static const calve_type *schema;
static calve_value values[COLUMNS][VALUES];
static calve_facts facts[COLUMNS];
static uint64_t seed;

static size_t pick(size_t count) {
    return test_random(&seed) % count;
}
#define PICK(array) (array)[pick(CALVE_COUNT(array))]
#define TEXT(...) calve_arena_printf(&arena, __VA_ARGS__)

static const calve_expr *build(const char *text) {
    const calve_expr *expr;
    CHECK_OK(lisp_build(&expr, &builder, schema, text));
    return expr;
}

static const char *typed_value(size_t column, size_t index) {
    return TEXT("(cast %s %s)", columns[column].values[index], columns[column].type);
}

static int set_up(void **state) {
    (void)state;
    calve_field fields[COLUMNS];
    for (size_t c = 0; c < COLUMNS; c++) {
        fields[c] = (calve_field){(int32_t)c, columns[c].name, lisp_type(&arena, columns[c].type)};
        for (size_t v = 0; v < VALUES; v++) values[c][v] = build(typed_value(c, v))->value;
    }
    schema = calve_type_nested(&arena, CALVE_STRUCT, fields, COLUMNS);
    calve_arena_absorb(&fixed, &arena);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    calve_arena_free(&arena);
    calve_arena_free(&fixed);
    return 0;
}

static void give_facts(calve_facts *out, void *context, int32_t field_id, const calve_type *type) {
    (void)context;
    assert_true(calve_type_equal(type, schema->fields[field_id].type));
    *out = facts[field_id];
}

static size_t relative_of(size_t column) {
    size_t other = pick(2) ? column : pick(COLUMNS);
    return columns[other].family == columns[column].family ? other : column;
}

static const char *random_constant(size_t column) {
    return pick(12) ? typed_value(relative_of(column), pick(VALUES)) : "null";
}

static const char *random_condition(int depth) {
    static const char *const comparisons[] = {"=", "<>", "<", "<=", ">", ">=", "<=>"};
    static const char *const joiners[] = {"and", "or", "and", "or", "coalesce", "<=>", "="};
    static const char *const patterns[] = {"%",   "a%",  "aa%", "ab%", "abc%%", "a_",
                                           "a%b", "_b%", "a😀%", "b%",  "ab"};
    if (depth && pick(3)) {
        const char *first = random_condition(depth - 1);
        if (!pick(3)) return TEXT("(%s %s)", pick(4) ? "not" : "isnull", first);
        const char *second = random_condition(depth - 1);
        return TEXT("(%s %s %s)", PICK(joiners), first, second);
    }
    size_t c = pick(COLUMNS), shape = pick(12);
    const char *column = columns[c].name, *constant = random_constant(c), *op = PICK(comparisons);
    if (!pick(8)) column = TEXT("(%s %s %s)", c % 2 ? "cast" : "try", column, columns[relative_of(c)].type);
    if (shape == 0 && pick(2)) {
        size_t k = pick(COLUMNS);
        const char *second = random_constant(k);
        return TEXT("(in (struct %s %s) (struct %s %s) %s)", column, columns[k].name, constant, second,
                    pick(4) ? "(struct null null)" : "null");
    }
    if (shape < 3) {
        for (size_t more = pick(4); more; more--) constant = TEXT("%s %s", constant, random_constant(c));
        return TEXT("(in %s %s)", column, constant);
    }
    if (shape == 3) return TEXT("(isnull %s)", column);
    if (shape == 4) return TEXT("(%s %s %s)", op, column, columns[relative_of(c)].name);
    if (shape == 5) return TEXT("(%s %s %s)", op, constant, column);
    if (shape == 6 && columns[c].family == 'n') return TEXT("(isnan %s)", column);
    if (shape < 8 && columns[c].family == 'b') return column;
    if (shape < 8 && columns[c].family == 's') return TEXT("(startswith %s %s)", column, constant);
    if (shape < 10 && columns[c].family == 's') return TEXT("(like %s '%s')", column, PICK(patterns));
    return TEXT("(%s %s %s)", op, column, constant);
}

static calve_bytes encode(const calve_type *type, const calve_value *value) {
    calve_buf bytes = {0};
    CHECK_OK(calve_value_encode(&bytes, type, value, &test_error));
    calve_bytes copy = {calve_arena_copy(&arena, bytes.data, bytes.size), bytes.size};
    calve_buf_free(&bytes);
    return copy;
}

/* As a manifest would have them: strings cut to two characters, and any part perhaps missing. */
static calve_range_facts summarise(const calve_type *type, const calve_value *rows, size_t count) {
    calve_metrics metrics = {.values = (int64_t)count};
    calve_value low = {0}, high = {0};
    for (const calve_value *v = rows; v < rows + count; v++) {
        bool nan = v->valid && calve_type_is_floating(type) && isnan(v->real);
        metrics.nulls += !v->valid;
        metrics.nans += nan;
        if (nan || !v->valid) continue;
        if (!low.valid || calve_value_compare(type, v, &low) < 0) low = *v;
        if (calve_value_compare(type, v, &high) > 0) high = *v;
    }
    if (low.valid && pick(8)) metrics.lower = encode(type, &low);
    if (high.valid && pick(8)) metrics.upper = encode(type, &high);
    if (type->kind == CALVE_STRING && pick(2)) {
        size_t whole = metrics.upper.size;
        if (metrics.lower.data) metrics.lower = calve_utf8_prefix(metrics.lower, 2);
        if (metrics.upper.data) metrics.upper = calve_utf8_prefix(metrics.upper, 2);
        if (metrics.upper.size < whole) ((uint8_t *)metrics.upper.data)[metrics.upper.size - 1]++;
    }
    if (!pick(8)) metrics.nulls = -1;
    if (!pick(4)) metrics.nans = -1;
    if (!pick(8)) metrics.values = -1;
    return calve_facts_of_metrics(type, &metrics);
}

/* With the mistakes of Java's past releases. */
static calve_value partition_of(calve_transform transform, const calve_type *type, const calve_value *value) {
    calve_value part = calve_transform_value(transform, type, value);
    if (!part.valid) return part;
    bool timed = transform.kind >= CALVE_YEAR && !(transform.kind == CALVE_DAY && type->kind == CALVE_DATE);
    if (timed && part.integer < 0) part.integer += (int64_t)pick(3) - 1;
    if (transform.kind == CALVE_BUCKET && type->kind == CALVE_STRING &&
        memchr(value->bytes.data, 0xF0, value->bytes.size))
        part.integer = (int64_t)pick((size_t)transform.parameter);
    return part;
}

/* A bloom filter with no false positives, which like a real one tells the zeros apart. */
static bool column_contains(void *filter, const calve_type *type, const calve_value *value) {
    const calve_column *column = filter;
    for (size_t row = 0; row < column->length; row++) {
        calve_value held = calve_column_get(column, row);
        if (held.valid && calve_bytes_equal(encode(type, &held), encode(type, value))) return true;
    }
    return false;
}

static void random_column(calve_column *column, size_t c, size_t count) {
    static const char *const transforms[] = {"identity",    "bucket[4]", "truncate[10]", "truncate[2]",
                                             "truncate[1]", "year",      "month",        "day",
                                             "hour",        "void"};
    const calve_type *type = column->type;
    calve_value rows[MOST_ROWS] = {{0}}, parts[MOST_ROWS];
    for (size_t row = 0; row < count; row++) {
        if (pick(6)) rows[row] = row && pick(2) ? rows[0] : values[c][pick(VALUES)];
        CHECK_OK(calve_column_append_value(column, &rows[row], 1, &test_error));
    }
    calve_facts *known = &facts[c];
    *known = (calve_facts){.may_contain = pick(5) ? NULL : column_contains, .filter = column};
    if (pick(2)) known->range = summarise(type, rows, count);
    for (int attempt = 0; attempt < CALVE_MAX_TRANSFORM_FACTS; attempt++) {
        calve_transform transform = calve_transform_parse(PICK(transforms));
        const calve_type *result = calve_transform_type(transform, type);
        if (!result) continue;
        for (size_t row = 0; row < count; row++) parts[row] = partition_of(transform, type, &rows[row]);
        known->transforms[known->transform_count].transform = transform;
        known->transforms[known->transform_count++].range =
            count == 1 ? calve_facts_of_value(result, parts) : summarise(result, parts, count);
    }
}

/* What the rows come to, leaving out any that fails. */
static unsigned actual_outcomes(const calve_expr *condition, const calve_column *batch) {
    calve_evaluator *evaluator;
    unsigned seen = 0;
    CHECK_OK(calve_evaluator_new(&evaluator, condition, &test_error));
    for (size_t row = 0; row < batch->length; row++) {
        uint8_t active[MOST_ROWS] = {0};
        const calve_column *result;
        active[row] = 1;
        if (calve_evaluate(&result, evaluator, batch, active, &test_error) == CALVE_OK)
            seen |= calve_column_is_null(result, row) ? N : result->values.data[row] ? T : F;
    }
    calve_evaluator_free(evaluator);
    return seen;
}

/* (x, y) IN (a subquery), or x alone. */
static const calve_expr *random_subquery(const char **text) {
    size_t x = pick(COLUMNS), y = pick(COLUMNS);
    const char *types[] = {columns[relative_of(x)].type, columns[relative_of(y)].type}, *list = "";
    bool pair = pick(2);
    for (size_t count = 1 + pick(3); count; count--) {
        const char *key = TEXT("(try %s %s)", random_constant(x), types[0]);
        list = pair ? TEXT("%s (struct %s (try %s %s))", list, key, random_constant(y), types[1])
                    : TEXT("%s %s", list, key);
    }
    const char *value = pair ? TEXT("(struct %s %s)", columns[x].name, columns[y].name) : columns[x].name;
    const calve_expr *keys = build(TEXT("(array%s)", list)), *condition;
    calve_column column = {0};
    CHECK_OK(calve_column_init(&column, keys->type->fields[0].type, &test_error));
    for (size_t i = 0; i < keys->value.nested.count; i++)
        CHECK_OK(calve_column_append_value(&column, &keys->value.nested.items[i], 1, &test_error));
    CHECK_OK(calve_expr_in_column(&condition, &builder, build(value), &column, &test_error));
    *text = TEXT("%s in a subquery of%s", value, list);
    return condition;
}

TEST(no_row_comes_to_an_outcome_that_was_ruled_out) {
    const char *asked = getenv("CALVE_PRUNE_ROUNDS");
    size_t rounds = asked ? strtoul(asked, NULL, 10) : 2000, conditions = 0, decided = 0;
    for (size_t round = 0; round < rounds; round++) {
        seed = round;
        calve_column batch = {0};
        size_t count = 1 + pick(MOST_ROWS);
        CHECK_OK(calve_column_init(&batch, schema, &test_error));
        for (size_t c = 0; c < COLUMNS; c++) random_column(&batch.children[c], c, count);
        CHECK_OK(calve_column_extend(&batch, NULL, count, &test_error));
        for (int i = 0; i < 20; i++, conditions++) {
            const char *text = random_condition(i % 2 ? 0 : 2);
            const calve_expr *condition = i < 18 ? build(text) : random_subquery(&text);
            unsigned may = calve_outcomes(condition, give_facts, NULL),
                     seen = actual_outcomes(condition, &batch);
            if (seen & ~may) fail_msg("round %zu: %s comes to %u, outside %u", round, text, seen, may);
            decided += may == T || !(may & T);
        }
        calve_column_free(&batch);
        calve_arena_free(&arena);
    }
    assert_true(decided > conditions / 4); /* allowing everything would be sound too */
}

static calve_range_facts between(const calve_type *type, const char *low, const char *high) {
    const calve_expr *ends[] = {build(low), build(high)};
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(calve_expr_cast(&ends[i], &builder, ends[i], type, CALVE_CAST_EXPLICIT, NULL, &test_error));
    return (calve_range_facts){.no_nulls = true, .lower = ends[0]->value, .upper = ends[1]->value};
}

TEST(facts_rule_out_what_they_plainly_can) {
    static const struct {
        const char *column, *transform, *low, *high, *condition;
        unsigned wanted;
    } examples[] = {
        {"i", NULL, "5", "9", "(< i 5)", F},
        {"i", NULL, "5", "9", "(<= i 9L)", T},
        {"i", NULL, "5", "9", "(< i 9)", T | F},
        {"i", NULL, "5", "9", "(> i 9.5)", F},
        {"i", NULL, "5", "9", "(< i 3000000000L)", T},
        {"i", NULL, "5", "9", "(= i '10')", F},
        {"i", NULL, "5", "9", "(in i 4 10)", F},
        {"i", NULL, "5", "5", "(in i 4 5)", T},
        {"i", NULL, "5", "9", "(not (in i 4 null))", N},
        {"i", NULL, "5", "9", "(or (isnull i) (<=> i null))", F},
        {"i", NULL, "5", "9", "(and (> i 9) (> (+ l 1) 2))", F},
        {"l", NULL, "5", "9", "(in (struct s l) (struct 'a' 4) (struct 'b' 10))", F},
        {"g", NULL, "1", "2", "(> g 3)", T | F},
        {"g", NULL, "1", "2", "(< g 1)", F},
        {"f", NULL, "1", "2", "(= f 2.1)", F},
        {"b", NULL, "true", "true", "(not b)", F},
        {"s", NULL, "'aba'", "'abz'", "(like s 'ab%')", T},
        {"s", NULL, "'aba'", "'abz'", "(like s 'ab%c')", T | F},
        {"s", NULL, "'aba'", "'abz'", "(startswith s 'ac')", F},
        {"s", "truncate[2]", "'ab'", "'ab'", "(< s 'ac')", T},
        {"s", "truncate[2]", "'ab'", "'ab'", "(= s 'abzz')", T | F},
        {"s", "truncate[2]", "'a'", "'a'", "(= s 'a')", T},
        {"i", "truncate[10]", "-10", "-10", "(< i 0)", T},
        {"i", "truncate[10]", "2147483646", "2147483646", "(< i 0)", T | F},
        {"l", "truncate[10]", "2147483646", "2147483646", "(< l 0)", T | F},
        {"m", "truncate[50]", "10.50", "10.50", "(>= m 11)", F},
        {"l", "bucket[16]", "3", "3", "(= l 34)", T | F},
        {"l", "bucket[16]", "4", "4", "(in l 34)", F},
        {"l", "bucket[16]", "4", "4", "(<> l 34)", T},
        {"s", "bucket[2]", "0", "0", "(= s '😀')", T | F},
        {"s", "bucket[2]", "1", "1", "(= s '😀')", T | F},
        {"t", "day", "'2024-03-01'", "'2024-03-01'", "(and (>= t '2024-03-01') (< t '2024-03-02'))", T},
        {"t", "day", "'2024-03-01'", "'2024-03-01'", "(= (cast t date) '2024-03-01')", T},
        {"t", "day", "'1970-01-01'", "'1970-01-01'", "(< t '1970-01-01')", T | F},
        {"d", "day", "'1970-01-01'", "'1970-01-01'", "(< d '1970-01-01')", F},
        {"d", "month", "649", "649", "(<= d '2024-02-29')", T},
        {"n", "year", "54", "54", "(< n '2024-01-01')", F},
        {"i", "void", "null", "null", "(= i 1)", T | F | N},
    };
    for (size_t i = 0; i < CALVE_COUNT(examples); i++) {
        const calve_field *field = calve_schema_child(schema, examples[i].column);
        calve_facts *known = (calve_facts *)memset(facts, 0, sizeof facts) + field->id;
        calve_transform transform =
            calve_transform_parse(examples[i].transform ? examples[i].transform : "identity");
        known->transform_count = examples[i].transform != NULL;
        known->transforms[0].transform = transform;
        *(known->transform_count ? &known->transforms[0].range : &known->range) =
            between(calve_transform_type(transform, field->type), examples[i].low, examples[i].high);
        unsigned may = calve_outcomes(build(examples[i].condition), give_facts, NULL);
        if (may != examples[i].wanted)
            fail_msg("%s may come to %u, not %u", examples[i].condition, may, examples[i].wanted);
    }
}

TEST(bounds_that_cannot_be_trusted_are_left_out) {
    const calve_type *real = calve_type_of(CALVE_DOUBLE), *whole = calve_type_of(CALVE_INT);
    calve_value nan = calve_value_real(NAN), one = calve_value_real(1);
    calve_metrics metrics = {0, -1, 2, 0, -1, encode(real, &one), encode(real, &nan)};
    assert_false(calve_facts_of_metrics(real, &metrics).lower.valid);
    assert_false(calve_facts_of_metrics(real, &metrics).no_nans);
    metrics.lower = calve_bytes_of("sixteen bytes...");
    assert_false(calve_facts_of_metrics(whole, &metrics).lower.valid);
    assert_false(calve_facts_of_metrics(calve_type_of(CALVE_UUID), &metrics).lower.valid);

    calve_range_facts low = between(whole, "1", "5"), high = between(whole, "6", "9"),
                      crossed = between(whole, "9", "6");
    assert_false(calve_facts_overlap(whole, &low, &high));
    assert_true(calve_facts_overlap(whole, &low, &crossed));
    low.no_nulls = high.no_nulls = false;
    assert_true(calve_facts_overlap(whole, &low, &high));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_row_comes_to_an_outcome_that_was_ruled_out),
        cmocka_unit_test(facts_rule_out_what_they_plainly_can),
        cmocka_unit_test(bounds_that_cannot_be_trusted_are_left_out),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
