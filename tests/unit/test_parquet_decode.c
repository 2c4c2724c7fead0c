/* The decoding kernels against their definitions, on every CPU path, and the decoders on the spec's examples.
 */
#include "support/check.h"

#include "base/cpu.h"
#include "format/parquet/pages.h"
#include "format/parquet/unpack.h"

static const unsigned cpus[] = {0, CALVE_CPU_AVX2};
enum { MOST = 77, UNTOUCHED = 0x5A };

static void randomise(uint8_t *bytes, size_t size, uint64_t seed) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)test_random(&seed);
}

static uint64_t bit_by_bit(const uint8_t *packed, size_t index, unsigned width) {
    uint64_t value = 0;
    for (size_t k = 0, bit = index * width; k < width; k++, bit++)
        value |= (uint64_t)(packed[bit / 8] >> bit % 8 & 1) << k;
    return value;
}

static void check_unpacking(const uint8_t *packed, size_t first, size_t count, unsigned width) {
    uint8_t narrow[MOST + 1];
    uint32_t middle[MOST + 1];
    uint64_t wide[MOST + 1];
    wide[count] = middle[count] = narrow[count] = UNTOUCHED;
    if (width <= 8) calve_unpack8(narrow, packed, first, count, width);
    if (width <= 32) calve_unpack32(middle, packed, first, count, width);
    calve_unpack64(wide, packed, first, count, width);
    for (size_t i = 0; i <= count; i++) {
        uint64_t expected = i < count ? bit_by_bit(packed, first + i, width) : UNTOUCHED;
        if (width <= 8) assert_int_equal(narrow[i], expected);
        if (width <= 32) assert_int_equal(middle[i], expected);
        assert_int_equal(wide[i], expected);
    }
}

TEST(unpacking_is_right_at_every_width_start_and_length) {
    static const size_t counts[] = {0, 1, 7, 8, 9, 16, 31, MOST};
    uint8_t packed[(MOST + 10) * 8 + CALVE_BUF_SLACK];
    randomise(packed, sizeof packed, 1);
    for (size_t cpu = 0; cpu < CALVE_COUNT(cpus); cpu++) {
        calve_cpu_restrict(cpus[cpu]);
        for (unsigned width = 0; width <= 64; width++)
            for (size_t first = 0; first < 10; first++)
                for (size_t i = 0; i < CALVE_COUNT(counts); i++)
                    check_unpacking(packed, first, counts[i], width);
    }
}

static void check_lookups(size_t count, uint64_t seed) {
    uint8_t table[50 * 16 + CALVE_BUF_SLACK], out[MOST * 16], mask[MOST], before[MOST];
    uint32_t indices[MOST], largest = 0;
    randomise(table, sizeof table, seed);
    for (size_t i = 0; i < count; i++) {
        indices[i] = (uint32_t)(test_random(&seed) % 50);
        largest = CALVE_MAX(largest, indices[i]);
        before[i] = test_random(&seed) & 1;
    }
    assert_int_equal(calve_largest32(indices, count), largest);
    for (size_t width = 1; width <= 16; width++) {
        calve_gather(out, table + 1, indices, count, width);
        for (size_t i = 0; i < count; i++)
            assert_memory_equal(out + i * width, table + 1 + indices[i] * width, width);
    }
    for (size_t i = 0; i < sizeof table; i++) table[i] &= 1;
    for (size_t entries = 1; entries < 600; entries += 1 + entries / 2) {
        for (size_t i = 0; i < count; i++) indices[i] = (uint32_t)(test_random(&seed) % entries);
        memcpy(mask, before, count);
        calve_mask_by_index(mask, &(calve_buf){.data = table, .size = entries}, indices, count);
        for (size_t i = 0; i < count; i++) assert_int_equal(mask[i], before[i] & table[indices[i]]);
    }

    if (count) indices[count / 2] = UINT32_MAX;
    assert_int_equal(calve_largest32(indices, count), count ? UINT32_MAX : 0);
}

TEST(lookups_are_right_at_every_width_and_length) {
    for (size_t cpu = 0; cpu < CALVE_COUNT(cpus); cpu++) {
        calve_cpu_restrict(cpus[cpu]);
        for (size_t count = 0; count <= MOST; count++) check_lookups(count, count + 1);
    }
}

TEST(spreading_keeps_the_order_and_zeroes_the_gaps) {
    static const uint8_t zero[16];
    uint64_t seed = 1;
    for (size_t width = 1; width <= 16; width++) {
        for (unsigned eighths = 0; eighths <= 8; eighths++) {
            uint8_t dense[MOST * 16], values[MOST * 16], valid[MOST];
            randomise(dense, sizeof dense, width);
            memcpy(values, dense, sizeof values);
            for (size_t i = 0; i < MOST; i++) valid[i] = test_random(&seed) % 8 < eighths;
            calve_spread(values, calve_mask_count(valid, MOST), valid, MOST, width);
            for (size_t i = 0, next = 0; i < MOST; next += valid[i++])
                assert_memory_equal(values + i * width, valid[i] ? dense + next * width : zero, width);
        }
    }
}

/* The bytes, followed by the slack that decoders rely on. */
#define PADDED(...) ((calve_bytes){(const uint8_t[128]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

TEST(both_bit_orders_of_levels_give_zero_to_seven) {
    static const uint8_t expected[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const calve_pq_node leaf = {.depth = {.definition = 7}};
    const calve_bytes bodies[] = {PADDED(4, 0, 0, 0, 3, 0x88, 0xC6, 0xFA, 42), PADDED(0x05, 0x39, 0x77, 42)};
    const int32_t encodings[] = {CALVE_PQ_RLE, CALVE_PQ_BIT_PACKED};
    for (size_t i = 0; i < CALVE_COUNT(bodies); i++) {
        calve_pq_page_header header = {.num_values = 8, .definition_level_encoding = encodings[i]};
        calve_pq_page_parts parts;
        CHECK_OK(calve_pq_page_split(&parts, &(calve_buf){0}, &leaf, CALVE_CODEC_NONE, &header, bodies[i],
                                     &test_error));
        assert_true(calve_bytes_equal(parts.values, PADDED(42)));

        uint8_t levels[8];
        calve_runs again = parts.definition;
        CHECK_OK(calve_pq_levels_read(levels, &parts.definition, 3, 7, &test_error));
        CHECK_OK(calve_pq_levels_read(levels + 3, &parts.definition, 5, 7, &test_error));
        assert_memory_equal(levels, expected, sizeof expected);
        CHECK_FAILS(calve_pq_levels_read(levels, &parts.definition, 1, 7, &test_error), CALVE_CORRUPT,
                    "too few");
        CHECK_FAILS(calve_pq_levels_read(levels, &again, 8, 6, &test_error), CALVE_CORRUPT, "level 7");
    }
}

TEST(a_repeated_run_is_skipped_only_when_it_covers_everything) {
    calve_runs runs = calve_runs_of(PADDED(5 << 1, 1, 3 << 1, 0), 1);
    assert_false(calve_runs_skip_if_all(&runs, 6, 1));
    assert_false(calve_runs_skip_if_all(&runs, 2, 0));
    assert_true(calve_runs_skip_if_all(&runs, 4, 1));
    uint32_t rest[4];
    assert_true(calve_runs_read32(rest, &runs, 4));
    assert_memory_equal(rest, ((uint32_t[]){1, 0, 0, 0}), sizeof rest);
}

TEST(runs_that_claim_more_than_they_hold_are_rejected) {
    calve_runs too_wide = calve_runs_of(PADDED(1 << 1, 4), 2),
               cut = calve_runs_of(PADDED(2 << 1 | 1, 0xFF), 4);
    assert_false(calve_runs_skip(&too_wide, 1));
    assert_true(calve_runs_skip(&cut, 2));
    assert_false(calve_runs_skip(&cut, 1));

    calve_deltas deltas;
    uint64_t values[3];
    assert_false(calve_deltas_open(&deltas, PADDED(0x80, 1, 0, 3, 0))); /* no miniblocks */
    assert_true(calve_deltas_open(&deltas, PADDED(0x80, 1, 4, 3, 0, 0, 16, 0, 0, 0, 1, 2, 3)));
    assert_false(calve_deltas_read(values, &deltas, 3));
}

TEST(deltas_ignore_the_widths_of_unused_miniblocks) {
    /* 7, then deltas of -2 + {0, 0, 0, 3, 3, 3, 3} in two bits each, and a byte that follows the stream. */
    calve_bytes stream = PADDED(0x80, 1, 4, 8, 14, 3, 2, 99, 99, 99, 0xC0, 0x3F, 0, 0, 0, 0, 0, 0, 42), after;
    calve_deltas deltas;
    uint64_t values[8];
    assert_true(calve_deltas_open(&deltas, stream));
    assert_true(calve_deltas_after(&after, &deltas));
    assert_true(calve_bytes_equal(after, PADDED(42)));
    assert_true(calve_deltas_read(values, &deltas, 8));
    assert_memory_equal(values, ((uint64_t[]){7, 5, 3, 1, 2, 3, 4, 5}), sizeof values);
    assert_false(calve_deltas_read(values, &deltas, 1));
}

TEST(a_page_that_outgrows_its_size_is_told_from_one_that_is_cut) {
    static const calve_codec codecs[] = {CALVE_CODEC_SNAPPY, CALVE_CODEC_GZIP, CALVE_CODEC_ZSTD,
                                         CALVE_CODEC_BROTLI};
    uint8_t page[3000] = {0}, found[sizeof page];
    calve_buf packed = {0};
    randomise(page, sizeof page / 2, 1);
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++) {
        calve_buf_clear(&packed);
        CHECK_OK(calve_compress(&packed, codecs[i], CALVE_DEFAULT_LEVEL, (calve_bytes){page, sizeof page},
                                &test_error));
        CHECK_OK(calve_decompress(found, sizeof page, codecs[i], calve_buf_view(&packed), &test_error));
        assert_memory_equal(found, page, sizeof page);
        CHECK_FAILS(calve_decompress(found, sizeof page - 1, codecs[i], calve_buf_view(&packed), &test_error),
                    CALVE_CORRUPT, "holds more than 2999 bytes");
        CHECK_FAILS(calve_decompress(found, sizeof page, codecs[i],
                                     (calve_bytes){packed.data, packed.size / 2}, &test_error),
                    CALVE_CORRUPT, "is damaged");
    }
    calve_buf_free(&packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unpacking_is_right_at_every_width_start_and_length),
        cmocka_unit_test(lookups_are_right_at_every_width_and_length),
        cmocka_unit_test(spreading_keeps_the_order_and_zeroes_the_gaps),
        cmocka_unit_test(both_bit_orders_of_levels_give_zero_to_seven),
        cmocka_unit_test(a_repeated_run_is_skipped_only_when_it_covers_everything),
        cmocka_unit_test(runs_that_claim_more_than_they_hold_are_rejected),
        cmocka_unit_test(deltas_ignore_the_widths_of_unused_miniblocks),
        cmocka_unit_test(a_page_that_outgrows_its_size_is_told_from_one_that_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
