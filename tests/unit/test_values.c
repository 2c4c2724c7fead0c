/* test_values.c: types, schemas and single values against the forms that the specifications give. */
#include "column/scalar.h"
#include "column/schema.h"
#include "column/text.h"
#include "column/variant.h"
#include "support/check.h"
#include "support/random_rows.h"

#define E (&test_error)
#define BYTES(literal) ((calve_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static calve_arena arena;
static calve_buf text;

static int clean_up(void **state) {
    (void)state;
    calve_buf_free(&text);
    calve_arena_free(&arena);
    return calve_mem_used() != 0;
}

static void expect_text(const char *wanted) {
    assert_string_equal(calve_buf_text(&text), wanted);
    calve_buf_clear(&text);
}

/* JSON with ' for ". */
static json_t *json_of(const char *source) {
    char *copy = calve_arena_strdup(&arena, source);
    for (char *at = copy; (at = strchr(at, '\''));) *at = '"';
    json_t *json = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(json);
    return json;
}

static calve_status read_type(const calve_type **out, const char *source) {
    json_t *json = *source == '{' ? json_of(source) : json_string(source);
    calve_status st = calve_type_from_json(out, &arena, json, E);
    json_decref(json);
    return st;
}

static const calve_type *type_of(const char *source) {
    const calve_type *type;
    CHECK_OK(read_type(&type, source));
    return type;
}

TEST(text_is_read_loosely_and_written_in_one_form) {
    static const char *const CASES[][3] = {
        {"boolean", "TRUE", "true"},
        {"long", "-9223372036854775808", "-9223372036854775808"},
        {"float", "0.1", "0.1"},
        {"float", "16777217", "16777216.0"},
        {"double", "-0", "-0.0"},
        {"double", "4.9E-324", "5e-324"},
        {"double", "-inf", "-Infinity"},
        {"decimal(9, 2)", "1.42e1", "14.20"},
        {"decimal(3,3)", "-.0010", "-0.001"},
        {"decimal(38,38)", "1e-38", "0.00000000000000000000000000000000000001"},
        {"decimal(38,1)", "9e36", "9000000000000000000000000000000000000.0"},
        {"date", "-0001-2-3", "-0001-02-03"},
        {"date", "+5881580-07-11", "+5881580-07-11"},
        {"time", "22:31", "22:31:00"},
        {"timestamp", "1969-12-31 23:59:59.5", "1969-12-31T23:59:59.500000"},
        {"timestamptz", "2017-11-16t14:31:08-08:00", "2017-11-16T22:31:08+00:00"},
        {"timestamptz_ns", "1677-09-21T00:12:43.145224192Z", "1677-09-21T00:12:43.145224192+00:00"},
        {"uuid", "F79C3E09677C4BBDA4793F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
        {"fixed[ 4 ]", "000102FF", "000102ff"},
    };
    for (size_t i = 0; i < CALVE_COUNT(CASES); i++) {
        calve_value value;
        CHECK_OK(calve_value_parse(&value, &arena, type_of(CASES[i][0]), calve_bytes_of(CASES[i][1]), E));
        CHECK_OK(calve_value_format(&text, type_of(CASES[i][0]), &value, E));
        expect_text(CASES[i][2]);
    }
}

TEST(text_that_would_lose_something_is_refused) {
    static const char *const CASES[][2] = {
        {"int", "2147483648"},
        {"int", "1.5"},
        {"int", "-"},
        {"long", "9223372036854775808"},
        {"float", "1e39"},
        {"double", "."},
        {"double", "1e"},
        {"double", "1,5"},
        {"decimal(4,2)", "1.005"},
        {"decimal(4,2)", "100"},
        {"date", "1900-02-29"},
        {"date", "+5881580-07-12"},
        {"date", "2020-01-01T01:00"},
        {"time", "24:00"},
        {"time", "01:02:03.1234567"},
        {"timestamp", "2020-01-01T00:00Z"},
        {"timestamp_ns", "2263-01-01"},
        {"timestamptz", "2020-01-01T00:00+1"},
        {"uuid", "f79c3e09"},
        {"fixed[2]", "00"},
        {"binary", "abc"},
    };
    calve_value value;
    for (size_t i = 0; i < CALVE_COUNT(CASES); i++)
        CHECK_FAILS(calve_value_parse(&value, &arena, type_of(CASES[i][0]), calve_bytes_of(CASES[i][1]), E),
                    CALVE_INVALID, CASES[i][1]);
    static const char *const NOT_UTF8[] = {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE4\xB8",
                                           "\x80"};
    for (size_t i = 0; i < CALVE_COUNT(NOT_UTF8); i++)
        CHECK_FAILS(calve_value_parse(&value, &arena, type_of("string"), calve_bytes_of(NOT_UTF8[i]), E),
                    CALVE_INVALID, "UTF-8");
}

TEST(every_primitive_survives_its_text_and_its_bytes) {
    uint64_t seed = 5;
    calve_column batch = {0};
    random_rows(&batch, random_schema_of_every_kind(&arena, &seed, 0), &seed, 500, 0);
    for (size_t i = 0; i < CALVE_VARIANT * batch.length; i++) {
        const calve_column *column = &batch.children[i / batch.length];
        calve_value value = calve_column_get(column, i % batch.length), back;
        if (!value.valid) continue;
        CHECK_OK(calve_value_format(&text, column->type, &value, E));
        CHECK_OK(calve_value_parse(&back, &arena, column->type, calve_buf_view(&text), E));
        assert_int_equal(calve_value_compare(column->type, &value, &back), 0);
        calve_buf_clear(&text);
        CHECK_OK(calve_value_encode(&text, column->type, &value, E));
        assert_true(calve_value_decode(&back, column->type, calve_buf_view(&text)));
        assert_int_equal(calve_value_compare(column->type, &value, &back), 0);
        calve_buf_clear(&text);
    }
    calve_column_free(&batch);
}

TEST(bounds_are_read_by_their_length) {
    calve_value value;
    assert_true(calve_value_decode(&value, type_of("long"), BYTES("\xFE\xFF\xFF\xFF")) &&
                value.integer == -2);
    assert_true(calve_value_decode(&value, type_of("double"), BYTES("\0\0\xC0\x3F")) && value.real == 1.5);
    assert_true(calve_value_decode(&value, type_of("timestamp"), BYTES("\1\0\0\0")) &&
                value.integer == CALVE_MICROS_PER_DAY);
    assert_false(calve_value_decode(&value, type_of("timestamptz"), BYTES("\1\0\0\0")));
    assert_false(calve_value_decode(&value, type_of("timestamp_ns"), BYTES("\0\0\0\1")));
    assert_false(calve_value_decode(&value, type_of("int"), BYTES("\0\0\0\0\0\0\0\0")));
    CHECK_OK(calve_value_encode(&text, type_of("decimal(9,2)"),
                                &(calve_value){.valid = true, .decimal = -129}, E));
    CHECK_OK(calve_value_encode(&text, type_of("decimal(9,2)"),
                                &(calve_value){.valid = true, .decimal = -128}, E));
    expect_text("\xFF\x7F\x80");
    assert_true(calve_decimal_bytes(9) == 4 && calve_decimal_bytes(19) == 9 && calve_decimal_bytes(38) == 16);
}

TEST(the_calendar_counts_every_day_of_a_thousand_years) {
    calve_date date = {-400, 1, 1};
    for (int64_t days = -719528 - 146097; date.year < 600; days++) {
        calve_date got = calve_date_of_days(days);
        if (memcmp(&got, &date, sizeof date) != 0 || calve_days_of_date(date) != days)
            fail_msg("day %" PRId64, days);
        if (++date.day <= calve_days_in_month(date.year, date.month)) continue;
        date = (calve_date){date.year + date.month / 12, date.month % 12 + 1, 1};
    }
    assert_int_equal(calve_days_of_date((calve_date){2017, 11, 16}), 17486);
}

static const char SCHEMA[] =
    "{'type':'struct','fields':["
    "{'id':7,'name':'a.b','required':true,'type':'decimal(9,2)','doc':'d','initial-default':'14.20'},"
    "{'id':3,'name':'Point','required':false,'initial-default':{},'write-default':{},'type':{'type':'struct',"
    "'fields':["
    "{'id':9,'name':'x','required':true,'type':'int','initial-default':1,'write-default':2},"
    "{'id':8,'name':'y','required':true,'type':'string','initial-default':'i','write-default':'w'}]}},"
    "{'id':4,'name':'tags','required':false,'write-default':{'keys':[1],'values':[[0.5,null]]},'type':{'type'"
    ":'map',"
    "'key-id':5,'key':'long','value-id':6,'value-required':true,"
    "'value':{'type':'list','element-id':20,'element-required':false,'element':'float'}}},"
    "{'id':1,'name':'g','required':false,'type':'geography(srid:4326, karney)'}]}";

TEST(a_schema_is_written_as_it_was_read) {
    const calve_type *schema = calve_type_copy(&arena, type_of(SCHEMA));
    json_t *wanted = json_of(SCHEMA), *written;
    CHECK_OK(calve_type_to_json(&written, schema, E));
    assert_true(json_equal(written, wanted));
    json_decref(wanted);
    json_decref(written);
    CHECK_OK(calve_value_format(&text, schema->fields[1].type, schema->fields[1].write_default, E));
    expect_text("{\"x\":2,\"y\":\"w\"}");
    CHECK_OK(calve_value_format(&text, schema->fields[2].type, schema->fields[2].write_default, E));
    expect_text("{\"1\":[0.5,null]}");
    assert_true(calve_type_equal(type_of("geography"), type_of("geography(OGC:CRS84, spherical)")));
    assert_false(calve_type_equal(type_of("geography"), schema->fields[3].type));
}

TEST(a_bad_schema_is_refused_with_its_cause) {
    const calve_type *type;
    CHECK_FAILS(read_type(&type, "interval"), CALVE_UNSUPPORTED, "interval");
    CHECK_FAILS(read_type(&type, "decimal(39,0)"), CALVE_CORRUPT, "decimal(39,0)");
    CHECK_FAILS(read_type(&type, "fixed"), CALVE_CORRUPT, "parameters");
    CHECK_FAILS(
        read_type(&type,
                  "{'type':'map','key-id':1,'key':'int','value-id':1,'value-required':true,'value':'int'}"),
        CALVE_CORRUPT, "id 1 is used twice");
    CHECK_FAILS(
        read_type(
            &type,
            "{'type':'struct','fields':[{'id':1,'name':'a','required':true,'type':'int'},{'name':'a'}]}"),
        CALVE_CORRUPT, "name a is used twice");
    CHECK_FAILS(read_type(&type, "{'type':'struct','fields':[{'id':1,'name':'a','required':true,'type':'int',"
                                 "'write-default':'1'}]}"),
                CALVE_CORRUPT, "field a: write-default");
    const char *deep = "'int'";
    for (int i = 0; i <= CALVE_MAX_DEPTH; i++)
        deep = calve_arena_printf(
            &arena, "{'type':'list','element-id':%d,'element-required':true,'element':%s}", i, deep);
    CHECK_FAILS(read_type(&type, deep), CALVE_UNSUPPORTED, "nested");
}

TEST(fields_are_found_chosen_and_numbered) {
    const calve_type *schema = type_of(SCHEMA), *part, *rest;
    const calve_field *field;
    CHECK_OK(calve_schema_lookup(&field, schema, "a.b", E));
    assert_int_equal(field->id, 7);
    CHECK_OK(calve_schema_lookup(&field, schema, "point.Y", E));
    assert_int_equal(field->id, 8);
    CHECK_FAILS(calve_schema_lookup(&field, schema, "tgas", E), CALVE_NOT_FOUND, "did you mean tags?");
    calve_field_path path;
    assert_non_null(calve_schema_find(schema, 8, &path));
    assert_true(path.depth == 2 && path.index[1] == 1 && path.nullable && !path.repeated);
    assert_string_equal(calve_schema_full_name(&arena, schema, 20), "tags.value.element");

    CHECK_OK(calve_schema_select(&part, &arena, schema, (int32_t[]){20, 8, 99}, 3, E));
    assert_string_equal(CALVE_TYPE_NAME(part),
                        "struct<Point: struct<y: string>, tags: map<long, list<float>>>");
    CHECK_OK(calve_schema_select(&rest, &arena, schema, (int32_t[]){9}, 1, E));
    CHECK_OK(calve_schema_union(&part, &arena, part, rest, E));
    CHECK_OK(calve_value_format(&text, part->fields[0].type, part->fields[0].initial_default, E));
    expect_text("{\"y\":\"i\",\"x\":1}");

    int32_t last_id = 10;
    CHECK_OK(calve_schema_assign_ids(&part, &arena, schema, &last_id, E));
    assert_string_equal(calve_schema_full_name(&arena, part, 14), "g");
    assert_string_equal(calve_schema_full_name(&arena, part, 17), "tags.key");
    assert_int_equal(last_id, 19);
}

TEST(json_holds_any_text_as_text) {
    CHECK_OK(calve_json_quote(&text, BYTES("\"\\\n\0\x1B\xC3\xA9\xFF"), E));
    expect_text("\"\\\"\\\\\\n\\u0000\\u001b\xC3\xA9\\ufffd\"");
}

TEST(a_variant_shows_as_json_unless_it_is_cut_short) {
    calve_bytes metadata = BYTES("\x01\x02\x00\x01\x02xy");
    calve_bytes value = BYTES("\x02\x02\x00\x01\x00\x06\x11"
                              "\x20\x02\xFB\xFF\xFF\xFF"
                              "\x03\x03\x00\x01\x03\x05\x04\x05z\x0C\xFF");
    CHECK_OK(calve_variant_format_json(&text, metadata, value, E));
    expect_text("{\"x\":\"-0.05\",\"y\":[true,\"z\",-1]}");
    while (value.size--)
        CHECK_FAILS(calve_variant_format_json(&text, metadata, value, E), CALVE_CORRUPT, "variant");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(text_is_read_loosely_and_written_in_one_form, clean_up),
        cmocka_unit_test_teardown(text_that_would_lose_something_is_refused, clean_up),
        cmocka_unit_test_teardown(every_primitive_survives_its_text_and_its_bytes, clean_up),
        cmocka_unit_test_teardown(bounds_are_read_by_their_length, clean_up),
        cmocka_unit_test_teardown(the_calendar_counts_every_day_of_a_thousand_years, clean_up),
        cmocka_unit_test_teardown(a_schema_is_written_as_it_was_read, clean_up),
        cmocka_unit_test_teardown(a_bad_schema_is_refused_with_its_cause, clean_up),
        cmocka_unit_test_teardown(fields_are_found_chosen_and_numbered, clean_up),
        cmocka_unit_test_teardown(json_holds_any_text_as_text, clean_up),
        cmocka_unit_test_teardown(a_variant_shows_as_json_unless_it_is_cut_short, clean_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
