/* test_text.c: what the command-line tests of text files cannot try often enough. */
#include <stdio.h>

#include "base/mem.h"
#include "column/number.h"
#include "column/scalar.h"
#include "column/text.h"
#include "format/text/cell.h"
#include "format/text/csv_lexer.h"
#include "format/text/text.h"
#include "support/check.h"
#include "support/faults.h"

static const char *const SAMPLES[] = {
    "id,name,price,day\r\n1,\"Ng, \"\"Al\"\"\",1234.5,2025-03-04\r\n2,,-0.25,2025-04-25 3:05 PM\r\n",
    "sep=;\nOrders\n\nid; n; day\n1; 1.234,5; 25.04.2025\n;;\n=\"007\"; 2; 4 Mar 2025\nTotal; 3;\n",
    "id\tv\n1\t\"{\"\"a\"\":[1,null]}\"\n2\t\"\"\"caf\xE9\"\"\"\n",
    ("{\"id\":1,\"v\":{\"b\":[1.5,{\"c\":\"\\u00e9\\ud83d\\ude00\"}]},\"m\":{\"\":1}}\n{\"day\":\"2024-02-"
     "29T00:00:00Z\"}\n"),
    "[{\"id\":18446744073709551616,\"v\":true},\n {\"id\":null,\"l\":[[],[1e5]]}]"};

static const calve_prop OPTIONS[] = {{"skip-footer", "1"},
                                     {"types", "v=variant"},
                                     {"trim", "true"},
                                     {"header", "none"},
                                     {"header", "2"},
                                     {"columns", "a,b"},
                                     {"quote", "none"},
                                     {"delimiter", "none"},
                                     {"null", "1,x"},
                                     {"decimal", "comma"},
                                     {"date-format", "ymd"},
                                     {"keep-blank-rows", "true"},
                                     {"types", "id=decimal(38,30),day=timestamptz_ns"}};

static calve_status read_all(size_t *count, calve_bytes text, const calve_prop *option) {
    static calve_env env;
    calve_props options = {(calve_prop *)option, option != NULL};
    calve_file *file;
    calve_rows *rows;
    calve_column *batch;
    calve_status st;
    *count = 0;
    CALVE_TRY(calve_file_of_bytes(&file, "sample", text, &test_error));
    CALVE_TRY(calve_text_open(&rows, file, &env, &(calve_text_request){.options = &options}, &test_error));
    while ((st = calve_rows_next(&batch, rows, &test_error)) == CALVE_OK && batch) {
        assert_true(calve_column_is_sound(batch));
        *count += batch->length;
    }
    calve_rows_free(rows);
    return st;
}

TEST(damaged_text_gives_sound_rows_or_an_error_that_names_the_file) {
    static const char *const PIECES[] = {
        "\"", ",", ";", "\n", "\r", "\t", " ", "{", "}",   "[",        "]",    "\\",
        "=",  "-", ".", ":",  "",   "# ", "0", "E", "\\u", "\xC2\xA0", "\xFF", "99999999999999999999"};
    uint64_t seed = 1;
    size_t used = calve_mem_used(), read = 0, count;
    for (int round = 0; round < 4000; round++) {
        char text[512];
        size_t size = (size_t)(stpcpy(text, SAMPLES[test_random(&seed) % CALVE_COUNT(SAMPLES)]) - text);
        for (uint64_t edits = 1 + test_random(&seed) % 3; edits; edits--) {
            const char *piece = PIECES[test_random(&seed) % CALVE_COUNT(PIECES)];
            size_t at = test_random(&seed) % (size + 1), cut = test_random(&seed) % 4, added = strlen(piece);
            if (cut > size - at || test_random(&seed) % 8 == 0) cut = size - at;
            memmove(text + at + added, text + at + cut, size - at - cut);
            memcpy(text + at, piece, added);
            size += added - cut;
        }
        size_t choice = test_random(&seed) % (2 * CALVE_COUNT(OPTIONS));
        calve_status st = read_all(&count, (calve_bytes){(const uint8_t *)text, size},
                                   choice < CALVE_COUNT(OPTIONS) ? &OPTIONS[choice] : NULL);
        if (st != CALVE_OK) assert_memory_equal(test_error.message, "sample: ", 8);
        read += st == CALVE_OK;
    }
    assert_in_range(read, 400, 3600);
    assert_int_equal(calve_mem_used(), used);
}

TEST(reading_survives_any_failed_allocation) {
    const calve_prop *options[] = {NULL, &OPTIONS[0], &OPTIONS[1], NULL, &OPTIONS[1]};
    size_t used = calve_mem_used(), count;
    for (size_t i = 0; i < CALVE_COUNT(SAMPLES); i++) {
        calve_status st = CALVE_NO_MEMORY;
        for (unsigned long nth = 1, fired = true; fired; nth++) {
            fault_arm("alloc", nth);
            st = read_all(&count, calve_bytes_of(SAMPLES[i]), options[i]);
            fired = fault_disarm();
            assert_true(fired || nth > 1);
            if (st == CALVE_OK) assert_int_equal(count, 2);
            assert_int_equal(calve_mem_used(), used);
        }
        CHECK_OK(st);
    }
}

TEST(a_cut_falls_only_where_a_record_ends) {
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        enum { SIZE = 24 };
        uint8_t text[SIZE + CALVE_BUF_SLACK] = {[SIZE] = '\n'}, copy[sizeof text];
        for (size_t i = 0; i < SIZE; i++) text[i] = (uint8_t) "\"\",,\n\r a="[test_random(&seed) % 9];
        calve_csv_dialect dialect = {',', '"', round % 2};
        calve_csv_lexer lexer = {memcpy(copy, text, sizeof text), copy + SIZE, dialect};
        bool ends_record[SIZE + 2] = {true};
        size_t sound = 0, count;
        while (lexer.at < lexer.end && calve_csv_record(NULL, &count, 0, &lexer, &test_error) == CALVE_OK)
            ends_record[sound = (size_t)(lexer.at - copy)] = true;
        for (size_t size = 1; size < CALVE_MIN(sound, SIZE); size++)
            assert_true(ends_record[calve_csv_cut(&dialect, (calve_bytes){text, size})]);
    }
}

TEST(plain_dates_agree_with_the_calendar) {
    for (int32_t days = -719162; days<2932897; days += days> 0 && days < 50000 ? 1 : 97) {
        calve_date date = calve_date_of_days(days);
        char text[40];
        int32_t got;
        snprintf(text, sizeof text, "%04d-%02d-%02d", date.year, date.month, date.day);
        if (date.month == 2 && date.day == 29) continue;
        assert_true(calve_plain_date_scan(&got, (const uint8_t *)text));
        assert_int_equal(got, days);
    }
    const char *const bad[] = {"2023-02-29", "2024-04-31", "2024-13-01",
                               "2024-00-01", "2024-01-00", "2024-01-1x"};
    for (size_t i = 0; i < CALVE_COUNT(bad); i++)
        assert_false(calve_plain_date_scan(&(int32_t){0}, (const uint8_t *)bad[i]));
}

TEST(plain_numbers_agree_with_the_general_parser) {
    const calve_type decimal = {CALVE_DECIMAL, 12, 4};
    const calve_type *types[] = {calve_type_of(CALVE_INT), calve_type_of(CALVE_LONG),
                                 calve_type_of(CALVE_DOUBLE), &decimal};
    uint64_t seed = 3;
    size_t stored = 0;
    for (int round = 0; round < 40000; round++) {
        char text[CALVE_NUMBER_TEXT];
        int64_t digits = (int64_t)test_random(&seed) >> test_random(&seed) % 64;
        char *end =
            calve_print_decimal(text, digits, (int)(test_random(&seed) % 2 * (test_random(&seed) % 19)));
        calve_bytes cell = {(const uint8_t *)text, (size_t)(end - text)};
        const calve_type *type = types[round % 4];
        calve_int128 slot = 0;
        calve_value right;
        if (!calve_cell_store_plain(&slot, 0, type->kind, type, cell, true)) continue;
        calve_value got =
            calve_column_get(&(calve_column){type, 1, .values = {(uint8_t *)&slot, sizeof slot}}, 0);
        CHECK_OK(calve_value_parse(&right, NULL, type, cell, &test_error));
        assert_int_equal(calve_value_compare(type, &got, &right), 0);
        stored++;
    }
    assert_true(stored > 10000);
}

TEST(a_plain_number_is_digits_around_at_most_one_point_whatever_follows_it) {
    static const char ALPHABET[] = "0123456789099..-/: \xB0\xFF";
    uint64_t seed = 4;
    for (int round = 0; round < 200000; round++) {
        uint8_t text[32];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (uint8_t)ALPHABET[test_random(&seed) % (sizeof ALPHABET - 1)];
        size_t size = test_random(&seed) % 12;
        char copy[32] = {0};
        memcpy(copy, text, size);
        const char *whole = copy + (copy[0] == '-');
        size_t before = strspn(whole, "0123456789"),
               after = whole[before] == '.' ? strspn(whole + before + 1, "0123456789") : 0;
        bool is_plain = before && !whole[before + (after ? after + 1 : 0)];
        calve_plain_number n;
        assert_int_equal(calve_plain_number_scan(&n, (calve_bytes){text, size}), is_plain);
        if (!is_plain) continue;
        int64_t digits = 0;
        for (const char *at = whole; *at; at++) digits = *at == '.' ? digits : digits * 10 + (*at - '0');
        assert_int_equal(n.digits, digits);
        assert_int_equal(n.whole, before);
        assert_int_equal(n.scale, after);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_text_gives_sound_rows_or_an_error_that_names_the_file),
        cmocka_unit_test(reading_survives_any_failed_allocation),
        cmocka_unit_test(a_cut_falls_only_where_a_record_ends),
        cmocka_unit_test(plain_dates_agree_with_the_calendar),
        cmocka_unit_test(plain_numbers_agree_with_the_general_parser),
        cmocka_unit_test(a_plain_number_is_digits_around_at_most_one_point_whatever_follows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
