/* test_column.c: the kernels against plain models that work on single values, over random schemas. */
#include <math.h>

#include "base/cpu.h"
#include "base/map.h"
#include "column/arrow.h"
#include "column/compare.h"
#include "column/keyset.h"
#include "column/schema.h"
#include "column/serial.h"
#include "support/check.h"
#include "support/faults.h"
#include "support/random_rows.h"

#define E (&test_error)
enum { ROWS = 700 };

static calve_arena arena;
static calve_column from, other, out;
static uint64_t seed;

static int clean_up(void **state) {
    (void)state;
    calve_cpu_restrict(~0u);
    calve_column_free(&from);
    calve_column_free(&other);
    calve_column_free(&out);
    calve_arena_free(&arena);
    return calve_mem_used() != 0;
}

/* Odd rounds run the portable kernels. */
static const calve_type *start_round(unsigned round, unsigned distinct) {
    assert_int_equal(clean_up(NULL), 0);
    seed = round;
    calve_cpu_restrict(round % 2 ? 0 : ~0u);
    const calve_type *type =
        round < 2 ? random_schema_of_every_kind(&arena, &seed, 0) : random_schema(&arena, &seed, 3, 2, 0);
    random_rows(&from, type, &seed, ROWS, distinct);
    random_rows(&other, type, &seed, ROWS, distinct);
    CHECK_OK(calve_column_init(&out, type, E));
    assert_true(calve_column_is_sound(&from));
    return type;
}

static calve_value value_at(const calve_column *column, uint32_t row) {
    calve_value value = {0};
    if (row != CALVE_NO_ROW) CHECK_OK(calve_column_get_nested(&value, &arena, column, row, E));
    return value;
}

/* The model of "identical". */
static calve_bytes key_at(const calve_column *const *columns, size_t count, uint32_t row) {
    calve_buf key = {0};
    for (size_t k = 0; k < count; k++) {
        calve_value value = value_at(columns[k], row);
        CHECK_OK(calve_value_append_key(&key, columns[k]->type, &value, E));
    }
    calve_bytes kept = {calve_arena_copy(&arena, key.data, key.size), key.size};
    calve_buf_free(&key);
    return kept;
}

static void expect_row(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    assert_true(calve_bytes_equal(key_at(&a, 1, (uint32_t)a_row), key_at(&b, 1, (uint32_t)b_row)));
}

static void expect_tidy(const calve_column *column, size_t length) {
    assert_int_equal(column->length, length);
    assert_true(calve_column_is_sound(column));
    assert_int_equal(column->valid.size != 0, calve_column_null_count(column) != 0);
    for (size_t k = 0; k < column->child_count; k++)
        expect_tidy(&column->children[k], column->children[k].length);
}

TEST(a_mask_of_any_density_keeps_just_its_rows) {
    static const unsigned PER_THOUSAND[] = {0, 30, 500, 900, 995, 1000};
    for (unsigned round = 0; round < 6; round++) {
        start_round(round, 0);
        for (size_t d = 0; d < CALVE_COUNT(PER_THOUSAND); d++) {
            uint8_t mask[ROWS];
            for (size_t i = 0; i < ROWS; i++) mask[i] = test_random(&seed) % 1000 < PER_THOUSAND[d];
            size_t at = CALVE_MIN(out.length, d);
            calve_column_truncate(&out, at);
            CHECK_OK(d % 2 ? calve_column_append_fields(&out, &from, mask, E)
                           : calve_column_append_masked(&out, &from, mask, E));
            for (size_t i = 0; i < ROWS; i++)
                if (mask[i]) expect_row(&out, at++, &from, i);
            expect_tidy(&out, at);
        }
    }
}

TEST(rows_are_taken_by_number_from_one_source_or_several) {
    for (unsigned round = 1; round < 8; round++) {
        start_round(round, 0);
        const calve_column *sources[] = {&from, NULL, &other};
        uint32_t rows[100], which[100];
        for (size_t i = 0; i < 100; i++) {
            rows[i] = round % 2 && i % 9 == 0 ? CALVE_NO_ROW : (uint32_t)(test_random(&seed) % ROWS);
            which[i] = test_random(&seed) & 2;
        }
        CHECK_OK(calve_column_append_range(&out, &from, 333, 100, E));
        CHECK_OK(calve_column_append_taken(&out, &from, rows, 100, E));
        CHECK_OK(calve_column_append_mixed(&out, sources, which, rows, 100, E));
        expect_tidy(&out, 300);
        for (size_t i = 0; i < 100; i++) {
            expect_row(&out, i, &from, 333 + i);
            expect_row(&out, 100 + i, &from, rows[i]);
            expect_row(&out, 200 + i, sources[which[i]], rows[i]);
        }
    }
}

TEST(nullified_rows_leave_nothing_at_any_depth) {
    for (unsigned round = 1; round < 6; round++) {
        start_round(round, 0);
        uint8_t valid[ROWS];
        for (size_t i = 0; i < ROWS; i++) valid[i] = i < 40 || (i > 40 && test_random(&seed) % 3);
        CHECK_OK(calve_column_append_masked(&out, &from, NULL, E));
        assert_int_equal(calve_column_first_difference(&out, &from), ROWS);
        CHECK_OK(calve_column_nullify(&out, valid, E));
        expect_tidy(&out, ROWS);
        for (size_t i = 0; i < ROWS; i++) expect_row(&out, i, &from, valid[i] ? i : CALVE_NO_ROW);
        assert_int_equal(calve_column_first_difference(&out, &from), 40);
        CHECK_OK(calve_column_check_required(&out, out.type, E));
    }
}

TEST(hashes_are_equal_just_for_identical_values_on_every_cpu) {
    start_round(0, 3);
    for (size_t k = 0; k < from.child_count; k++) {
        const calve_column *column = &from.children[k];
        uint64_t fast[ROWS] = {0}, portable[ROWS] = {0};
        calve_cpu_restrict(~0u);
        CHECK_OK(calve_column_hash(fast, column, E));
        calve_cpu_restrict(0);
        CHECK_OK(calve_column_hash(portable, column, E));
        assert_memory_equal(fast, portable, sizeof fast);
        for (uint32_t a = 0; a < ROWS; a++) {
            uint32_t b = (uint32_t)(test_random(&seed) % ROWS);
            bool same = calve_bytes_equal(key_at(&column, 1, a), key_at(&column, 1, b));
            assert_int_equal(calve_column_identical(column, a, column, b), same);
            assert_int_equal(fast[a] == fast[b], same);
            assert_int_not_equal(fast[a], 0);
        }
    }
}

TEST(every_byte_of_a_string_counts_in_its_hash_and_its_neighbours_do_not) {
    enum { LONGEST = 80 };
    for (size_t size = 0; size <= LONGEST; size++) {
        uint8_t text[LONGEST + 1] = {0};
        calve_value value = {.valid = true, .bytes = {text, size}};
        CHECK_OK(calve_column_init(&from, calve_type_of(CALVE_BINARY), E));
        CHECK_OK(calve_column_append_value(&from, &value, 1, E));
        uint64_t alone = 0, hashes[LONGEST + 3] = {0};
        CHECK_OK(calve_column_hash(&alone, &from, E));
        for (size_t i = 0; i < size; text[i++] = 0) {
            text[i] = 1;
            CHECK_OK(calve_column_append_value(&from, &value, 1, E));
        }
        value.bytes.size = size + 1;
        CHECK_OK(calve_column_append_value(&from, &value, 1, E));
        value.bytes.size = LONGEST + 1;
        memset(text, 0xFF, sizeof text);
        CHECK_OK(calve_column_append_value(&from, &value, 1, E));
        CHECK_OK(calve_column_hash(hashes, &from, E));
        assert_int_equal(hashes[0], alone);
        for (size_t a = 0; a < from.length; a++)
            for (size_t b = 0; b < a; b++) assert_int_not_equal(hashes[a], hashes[b]);
    }
}

TEST(nans_are_one_zeros_are_two_and_maps_have_no_order) {
    const calve_type *real = calve_type_of(CALVE_DOUBLE);
    calve_field pair[] = {{1, "key", real, true}, {2, "value", real}};
    const double entries[][4] = {{1, NAN, 2, 0.0}, {2, 0.0, 1, -NAN}, {1, NAN, 2, -0.0}, {NAN, 1, 0.0, 2}};
    CHECK_OK(calve_column_init(&from, calve_type_nested(&arena, CALVE_MAP, pair, 2), E));
    for (size_t row = 0; row < 4; row++) {
        calve_value items[4];
        for (size_t i = 0; i < 4; i++) items[i] = calve_value_real(entries[row][i]);
        CHECK_OK(calve_column_append_value(&from, &(calve_value){.valid = true, .nested = {items, 4}}, 1, E));
    }
    uint64_t hashes[4] = {0};
    CHECK_OK(calve_column_hash(hashes, &from, E));
    for (size_t row = 1; row < 4; row++) {
        assert_int_equal(calve_column_identical(&from, 0, &from, row), row == 1);
        assert_int_equal(hashes[0] == hashes[row], row == 1);
    }
    calve_column_unify_zeros(&from);
    assert_true(calve_column_identical(&from, 0, &from, 2));
}

static int model_order(const calve_sort_key *key, uint32_t a_row, uint32_t b_row) {
    calve_value a = value_at(key->column, a_row), b = value_at(key->column, b_row);
    bool reversed = a.valid && b.valid ? key->descending : key->nulls_last;
    return calve_value_compare(key->column->type, reversed ? &b : &a, reversed ? &a : &b);
}

TEST(sorting_is_stable_and_follows_sql_order) {
    for (unsigned distinct = 0; distinct <= 40; distinct += 40) {
        start_round(distinct != 0, distinct);
        for (size_t k = 0; k < 2 * from.child_count; k++) {
            calve_sort_key keys[] = {{&from.children[k / 2], k % 2, test_random(&seed) & 1},
                                     {&other.children[test_random(&seed) % other.child_count], k & 2, k & 4}};
            uint32_t rows[ROWS];
            CHECK_OK(calve_sort_rows(rows, ROWS, keys, 2, E));
            for (size_t i = 1; i < ROWS; i++) {
                int order = model_order(&keys[0], rows[i - 1], rows[i]);
                if (!order) order = model_order(&keys[1], rows[i - 1], rows[i]);
                assert_true(order < 0 || (order == 0 && rows[i - 1] < rows[i]));
            }
        }
    }
}

TEST(strings_that_share_long_prefixes_sort_by_what_follows) {
    static const uint8_t ZEROS[40];
    uint32_t rows[40];
    CHECK_OK(calve_column_init(&from, calve_type_of(CALVE_BINARY), E));
    for (size_t i = 0; i < 40; i++) {
        calve_value value = calve_value_bytes((calve_bytes){ZEROS, i * 7 % 40});
        CHECK_OK(calve_column_append_value(&from, &value, 1, E));
    }
    CHECK_OK(calve_sort_rows(rows, 40, &(calve_sort_key){&from}, 1, E));
    for (size_t i = 0; i < 40; i++) assert_int_equal(calve_column_bytes(&from, rows[i]).size, i);
}

static void check_keyset(const size_t *chosen, size_t count) {
    const calve_type *types[3];
    const calve_column *sides[2][3];
    for (size_t k = 0; k < count; k++) {
        sides[0][k] = &from.children[chosen[k]];
        sides[1][k] = &other.children[chosen[k]];
        types[k] = sides[0][k]->type;
    }
    calve_keyset *set;
    calve_map model = {0};
    CHECK_OK(calve_keyset_new(&set, types, count, E));
    for (size_t side = 0; side < 2; side++) {
        uint32_t found[ROWS], added[ROWS];
        size_t before = model.entries.count;
        CHECK_OK(calve_keyset_find(found, set, sides[side], E));
        CHECK_OK(calve_keyset_add(added, set, sides[side], E));
        for (uint32_t i = 0; i < ROWS; i++) {
            calve_map_entry *entry;
            CHECK_OK(calve_map_add(&entry, &model, key_at(sides[side], count, i), E));
            assert_int_equal(added[i], entry - model.entries.items);
            assert_int_equal(found[i], added[i] < before ? added[i] : CALVE_NO_ROW);
        }
        assert_int_equal(calve_keyset_count(set), model.entries.count);
        CHECK_OK(calve_column_init(&out, types[count - 1], E));
        CHECK_OK(calve_keyset_append_keys(&out, set, count - 1, 0, model.entries.count, E));
        expect_tidy(&out, model.entries.count);
        for (size_t i = 0; i < ROWS; i++)
            assert_true(calve_column_identical(&out, added[i], sides[side][count - 1], i));
    }
    calve_map_free(&model);
    calve_keyset_free(set);
}

TEST(a_keyset_numbers_identical_keys_alike_in_the_order_first_seen) {
    static const size_t PACKED[][3] = {{CALVE_INT, CALVE_LONG, CALVE_BOOLEAN},
                                       {CALVE_FLOAT, CALVE_DATE, CALVE_DOUBLE},
                                       {CALVE_BOOLEAN, CALVE_UUID, CALVE_FLOAT},
                                       {CALVE_LONG, CALVE_TIME, CALVE_DOUBLE}};
    for (unsigned round = 0; round < 2; round++) {
        start_round(round, round ? 9 : 0);
        for (size_t k = 0; k < from.child_count; k++)
            check_keyset((size_t[]){k, CALVE_STRING}, 1 + (round && k % 2));
        for (size_t i = 0; i < CALVE_COUNT(PACKED); i++) check_keyset(PACKED[i], 3);
    }
}

TEST(a_keyset_loses_no_key_as_it_grows) {
    enum { COUNT = 200000 };
    const calve_type *type = calve_type_of(CALVE_LONG);
    const calve_column *keys = &from;
    uint32_t *ids = CALVE_ARENA_NEW(&arena, uint32_t, COUNT);
    calve_keyset *set;
    CHECK_OK(calve_keyset_new(&set, &type, 1, E));
    CHECK_OK(calve_column_init(&from, type, E));
    CHECK_OK(calve_column_append_value(&from, &(calve_value){.valid = true}, COUNT, E));
    for (size_t i = 0; i < COUNT; i++) CALVE_VALUES(&from, int64_t)[i] = (int64_t)i << 33;
    CHECK_OK(calve_keyset_add(ids, set, &keys, E));
    for (size_t i = 0; i < COUNT; i++) CALVE_VALUES(&from, int64_t)[i] /= 2;
    CHECK_OK(calve_keyset_find(ids, set, &keys, E));
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(ids[i], i % 2 ? CALVE_NO_ROW : i / 2);
    calve_keyset_free(set);
}

TEST(a_stored_batch_comes_back_whole_or_is_refused) {
    start_round(0, 0);
    calve_buf bytes = {0};
    calve_column_truncate(&from, 9);
    CHECK_OK(calve_column_serialize(&bytes, &from, E));
    CHECK_OK(calve_column_deserialize(&other, calve_buf_view(&bytes), E));
    expect_tidy(&other, 9);
    for (size_t i = 0; i < 9; i++) expect_row(&other, i, &from, i);
    for (size_t i = 0; i < bytes.size; i++) {
        CHECK_FAILS(calve_column_deserialize(&out, (calve_bytes){bytes.data, i}, E), CALVE_CORRUPT,
                    "damaged");
        bytes.data[i] ^= 0x04;
        calve_status st = calve_column_deserialize(&out, calve_buf_view(&bytes), E);
        assert_true((st == CALVE_OK || st == CALVE_CORRUPT) && calve_column_is_sound(&out));
        bytes.data[i] ^= 0x04;
    }
    calve_buf_free(&bytes);
}

/* Takes the contents of `other`. */
static calve_status pass_through_arrow(void) {
    calve_rows *rows;
    struct ArrowArrayStream stream;
    CALVE_TRY(calve_rows_of_batch(&rows, &other, E));
    CALVE_TRY(calve_arrow_export_rows(&stream, rows, E));
    CALVE_TRY(calve_arrow_import_rows(&rows, &stream, E));
    calve_column collected = {0};
    calve_status st = calve_rows_collect(&collected, rows, E);
    if (st == CALVE_OK) calve_column_swap(&out, &collected);
    calve_column_free(&collected);
    calve_rows_free(rows);
    return st;
}

TEST(arrow_exchange_fails_cleanly_wherever_memory_runs_out) {
    const calve_type *type = start_round(0, 0);
    calve_column_truncate(&from, 20);
    bool fired = true;
    for (unsigned long nth = 1; fired; nth++) {
        CHECK_OK(calve_column_init(&other, type, E));
        CHECK_OK(calve_column_append_masked(&other, &from, NULL, E));
        fault_arm("alloc", nth);
        calve_status st = pass_through_arrow();
        fired = fault_disarm();
        CHECK_FAILS(st, fired ? CALVE_NO_MEMORY : CALVE_OK, "memory");
    }
    expect_tidy(&out, 20);
    for (size_t i = 0; i < 20; i++) expect_row(&out, i, &from, i);
}

static int (*honest_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);

static int next_with_unmarked_nulls(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    int code = honest_next(stream, array);
    if (array->release) array->children[0]->null_count = 1;
    return code;
}

TEST(arrow_nulls_that_have_no_bitmap_are_refused) {
    const calve_field field = {1, "n", calve_type_of(CALVE_INT)};
    const calve_type type = {CALVE_STRUCT, .field_count = 1, .fields = &field};
    calve_column given = {0}, *batch;
    calve_rows *rows;
    struct ArrowArrayStream stream;
    calve_value seven = calve_value_integer(7);
    CHECK_OK(calve_column_init(&given, &type, E));
    CHECK_OK(calve_column_append_row(&given, &seven, E));
    CHECK_OK(calve_rows_of_batch(&rows, &given, E));
    CHECK_OK(calve_arrow_export_rows(&stream, rows, E));
    honest_next = stream.get_next;
    stream.get_next = next_with_unmarked_nulls;
    CHECK_OK(calve_arrow_import_rows(&rows, &stream, E));
    CHECK_FAILS(calve_rows_next(&batch, rows, E), CALVE_INVALID, "column n: malformed");
    calve_rows_free(rows);
}

TEST(exporting_moves_values_and_a_child_outlives_its_parent) {
    start_round(0, 0);
    const int64_t *values = CALVE_VALUES(&from.children[CALVE_LONG], int64_t);
    int64_t last = values[ROWS - 1];
    struct ArrowArray array;
    CHECK_OK(calve_arrow_export_batch(&array, &from, E));
    expect_tidy(&from, 0);
    CHECK_OK(calve_column_append_masked(&from, &other, NULL, E));
    expect_tidy(&from, ROWS);
    struct ArrowArray child = *array.children[CALVE_LONG];
    array.children[CALVE_LONG]->release = NULL;
    array.release(&array);
    assert_ptr_equal(child.buffers[1], values);
    assert_int_equal(values[ROWS - 1], last);
    child.release(&child);
}

TEST(a_null_in_a_required_field_is_named) {
    calve_field inner = {2, "x", calve_type_of(CALVE_INT), true};
    calve_field outer = {1, "point", calve_type_nested(&arena, CALVE_STRUCT, &inner, 1)};
    CHECK_OK(calve_column_init(&from, calve_type_nested(&arena, CALVE_STRUCT, &outer, 1), E));
    calve_value null = {0};
    CHECK_OK(calve_column_append_row(&from, &null, E));
    CHECK_OK(calve_column_check_required(&from, from.type, E));
    CHECK_OK(calve_column_append_row(&from, &(calve_value){.valid = true, .nested = {&null, 1}}, E));
    CHECK_FAILS(calve_column_check_required(&from, from.type, E), CALVE_INVALID, "point.x is required");
}

TEST(more_than_two_gigabytes_in_one_column_is_refused) {
    calve_value large = calve_value_bytes((calve_bytes){calve_arena_alloc(&arena, 1 << 20, 1), 1 << 20});
    static const uint32_t FIRST[2048];
    CHECK_OK(calve_column_init(&from, calve_type_of(CALVE_BINARY), E));
    CHECK_OK(calve_column_init(&out, from.type, E));
    CHECK_OK(calve_column_append_value(&from, &large, 1, E));
    CHECK_FAILS(calve_column_append_taken(&out, &from, FIRST, 2048, E), CALVE_UNSUPPORTED, "2 GB");
    CHECK_FAILS(calve_column_append_value(&from, &large, 2047, E), CALVE_UNSUPPORTED, "2 GB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_mask_of_any_density_keeps_just_its_rows, clean_up),
        cmocka_unit_test_teardown(rows_are_taken_by_number_from_one_source_or_several, clean_up),
        cmocka_unit_test_teardown(nullified_rows_leave_nothing_at_any_depth, clean_up),
        cmocka_unit_test_teardown(hashes_are_equal_just_for_identical_values_on_every_cpu, clean_up),
        cmocka_unit_test_teardown(every_byte_of_a_string_counts_in_its_hash_and_its_neighbours_do_not,
                                  clean_up),
        cmocka_unit_test_teardown(nans_are_one_zeros_are_two_and_maps_have_no_order, clean_up),
        cmocka_unit_test_teardown(sorting_is_stable_and_follows_sql_order, clean_up),
        cmocka_unit_test_teardown(strings_that_share_long_prefixes_sort_by_what_follows, clean_up),
        cmocka_unit_test_teardown(a_keyset_numbers_identical_keys_alike_in_the_order_first_seen, clean_up),
        cmocka_unit_test_teardown(a_keyset_loses_no_key_as_it_grows, clean_up),
        cmocka_unit_test_teardown(a_stored_batch_comes_back_whole_or_is_refused, clean_up),
        cmocka_unit_test_teardown(arrow_exchange_fails_cleanly_wherever_memory_runs_out, clean_up),
        cmocka_unit_test_teardown(arrow_nulls_that_have_no_bitmap_are_refused, clean_up),
        cmocka_unit_test_teardown(exporting_moves_values_and_a_child_outlives_its_parent, clean_up),
        cmocka_unit_test_teardown(a_null_in_a_required_field_is_named, clean_up),
        cmocka_unit_test_teardown(more_than_two_gigabytes_in_one_column_is_refused, clean_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
