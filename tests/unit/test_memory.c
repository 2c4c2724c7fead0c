/* test_memory.c: the shuffle, and the memory that is counted by estimate. */
#include <stdlib.h>

#include "base/json_memory.h"
#include "storage/shuffle.h"
#include "support/check.h"
#include "support/versions.h"
#include "table/json.h"

enum { KEYS = 600000, COMMON_KEY = 7, COMMON_ROWS = 100000, LIMIT = 3 << 20 };

typedef struct {
    uint32_t *part_of; /* for each key, counting from 1 */
    uint32_t parts, crowded_parts;
    uint64_t rows[2];
} census;

static calve_status count_part(void *context, calve_part *part, unsigned slot, calve_error *err) {
    (void)slot;
    census *c = context;
    uint64_t weight = 0;
    c->parts++;
    for (calve_shuffle_side side = CALVE_HELD; side <= CALVE_PASSING; side++) {
        for (;;) {
            const calve_column *batch;
            CALVE_TRY(calve_part_next(&batch, part, side, err));
            if (!batch) break;
            for (size_t i = 0; i < batch->length; i++) {
                uint32_t *own = &c->part_of[CALVE_VALUES(batch->children, int32_t)[i]];
                if (side == CALVE_HELD && !*own) *own = c->parts;
                assert_int_equal(*own, c->parts);
            }
            c->rows[side] += batch->length;
            if (side == CALVE_HELD) weight += calve_held_bytes(calve_column_size(batch), batch->length);
        }
    }
    if (weight <= calve_part_room(part)) return CALVE_OK;
    assert_int_equal(c->part_of[COMMON_KEY], c->parts);
    c->crowded_parts++;
    return CALVE_OK;
}

TEST(a_shuffle_splits_until_each_part_fits_or_has_a_key_that_cannot) {
    static const calve_env env;
    int32_t *keys = malloc((KEYS + COMMON_ROWS) * sizeof *keys);
    census c = {calloc(KEYS, sizeof(uint32_t))};
    for (int32_t i = 0; i < KEYS + COMMON_ROWS; i++) keys[i] = i < KEYS ? i : COMMON_KEY;
    calve_column held = calve_shuffle_numbers(CALVE_INT, keys, KEYS + COMMON_ROWS),
                 passing = calve_shuffle_numbers(CALVE_INT, keys, KEYS / 2);
    size_t before = calve_mem_used();
    calve_mem_set_limit(before + LIMIT);
    calve_shuffle *shuffle;
    CHECK_OK(calve_shuffle_new(&shuffle, &env, 1, &test_error));
    CHECK_OK(calve_shuffle_add(shuffle, CALVE_HELD, (const calve_column *[]){&held}, 1, &test_error));
    CHECK_OK(calve_shuffle_add(shuffle, CALVE_PASSING, (const calve_column *[]){&passing}, 1, &test_error));
    CHECK_OK(calve_shuffle_run(shuffle, NULL, count_part, &c, &test_error));
    calve_shuffle_free(shuffle);
    calve_mem_set_limit(SIZE_MAX);
    assert_int_equal(c.rows[CALVE_HELD], held.length);
    assert_int_equal(c.rows[CALVE_PASSING], passing.length);
    assert_int_equal(c.crowded_parts, 1);
    assert_int_equal(calve_mem_used(), before);
    free(keys);
    free(c.part_of);
}

/* Only a whole program may set Jansson's allocator. This one counts blocks as glibc's malloc() sizes them. */
static size_t jansson_bytes;

static void *counting_malloc(size_t size) {
    size_t *block = malloc(size + 16);
    jansson_bytes += *block = CALVE_MAX((size + 8 + 15) / 16 * 16, (size_t)32);
    return block + 2;
}

static void counting_free(void *given) {
    size_t *block = (size_t *)given - 2;
    jansson_bytes -= *block;
    free(block);
}

static void check_estimates(calve_bytes text) {
    json_set_alloc_funcs(counting_malloc, counting_free);
    json_t *json;
    CHECK_OK(calve_json_load(&json, NULL, text, 0, &test_error));
    assert_non_null(json);
    size_t actual = jansson_bytes, of_tree = calve_json_weight(json);
    json_decref(json);
    json_set_alloc_funcs(malloc, free);
    assert_in_range(of_tree, actual, 2 * actual);
    assert_in_range(calve_json_text_weight(text), actual, 2 * actual);
}

static calve_metadata *table_with_snapshots(int64_t count) {
    static const calve_env env;
    calve_arena arena = {0};
    calve_table_definition definition = versions_definition(&arena, "2");
    calve_metadata *m, *next;
    CHECK_OK(calve_metadata_create(&m, &env, &definition, "/w/t/", &test_error));
    for (int64_t id = 1; id <= count; id++, m = next) {
        json_t *updates = json_array();
        versions_add_snapshot(updates, m, "main", id);
        CHECK_OK(calve_metadata_apply(&next, m, updates, id, &test_error));
        json_decref(updates);
        calve_metadata_free(m);
    }
    calve_arena_free(&arena);
    return m;
}

TEST(the_estimates_of_janssons_memory_err_high_but_not_twofold) {
    static const char *const ITEMS[] = {"{}", "[]", "\"\"", "1.5", "{\"a\":[1,\"b\\\"{\"]}"};
    calve_buf text = {0};
    for (size_t i = 0; i < CALVE_COUNT(ITEMS); i++, calve_buf_clear(&text)) {
        for (int n = 0; n < 1025; n++)
            CHECK_OK(calve_buf_printf(&text, &test_error, "%c%s", n ? ',' : '[', ITEMS[i]));
        CHECK_OK(calve_buf_append_text(&text, "]", &test_error));
        check_estimates(calve_buf_view(&text));
    }
    calve_metadata *m = table_with_snapshots(50);
    CHECK_OK(calve_json_write(&text, m->json, &test_error));
    calve_metadata_free(m);
    check_estimates(calve_buf_view(&text));
    calve_buf_free(&text);
}

TEST(metadata_is_charged_for_its_document_until_the_last_version_that_shares_it_goes) {
    enum { LARGE = 1 << 20 };
    size_t before = calve_mem_used();
    calve_metadata *plain = table_with_snapshots(1), *base, *next;
    char *filler = calloc(LARGE, 1);
    json_t *json = json_deep_copy(plain->json), *updates = json_array();
    json_object_set_new(json, "unknown", json_stringn(filler, LARGE));
    CHECK_OK(calve_metadata_parse(&base, json, NULL, &test_error));
    versions_add_snapshot(updates, base, "main", 2);
    CHECK_OK(calve_metadata_apply(&next, base, updates, 2, &test_error));
    assert_in_range(calve_mem_used() - before, LARGE, LARGE + LARGE / 2);
    calve_metadata_free(base);
    assert_in_range(calve_mem_used() - before, LARGE, LARGE + LARGE / 2);
    calve_metadata_free(next);
    calve_metadata_free(plain);
    assert_int_equal(calve_mem_used(), before);
    json_decref(json);
    json_decref(updates);
    free(filler);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shuffle_splits_until_each_part_fits_or_has_a_key_that_cannot),
        cmocka_unit_test(the_estimates_of_janssons_memory_err_high_but_not_twofold),
        cmocka_unit_test(metadata_is_charged_for_its_document_until_the_last_version_that_shares_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
