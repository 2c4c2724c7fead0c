/* storage_check.c: runs tests of storage on a folder of an object store.
 * Usage: storage_check FOLDER TESTS [KEY=VALUE...], where TESTS is a pattern for their names. */
#include <stdio.h>
#include <stdlib.h>

#include "base/vec.h"
#include "support/check.h"
#include "support/faults.h"
#include "support/storage.h"
#include "support/writing.h"

static calve_env env;
static calve_arena arena;
static calve_props settings;
static calve_io *io;
static const char *folder;

static const char *at(const char *name) {
    return calve_arena_printf(&arena, "%s/%s", folder, name);
}

static calve_bytes noise(size_t size, uint64_t seed) {
    uint64_t *words = CALVE_ARENA_NEW(&arena, uint64_t, size / 8 + 1);
    for (size_t i = 0; i <= size / 8; i++) words[i] = test_random(&seed);
    return (calve_bytes){(const uint8_t *)words, size};
}

static void assert_reads(calve_file *file, calve_bytes whole, calve_range range) {
    calve_buf found = {0};
    CHECK_OK(calve_file_read_range(&found, file, range, &test_error));
    assert_true(memcmp(found.data, whole.data + range.offset, range.size) == 0);
    calve_buf_free(&found);
}

static calve_file *written(const char *name, calve_bytes bytes) {
    calve_file *file;
    CHECK_OK(calve_io_write_all(io, at(name), bytes, &test_error));
    CHECK_OK(calve_io_open(&file, io, at(name), &test_error));
    assert_int_equal(file->size, bytes.size);
    return file;
}

static int set_up(void **state) {
    (void)state;
    return calve_io_new(&io, &env, &settings, &test_error);
}

static int tear_down(void **state) {
    (void)state;
    calve_mem_set_limit(SIZE_MAX);
    env.cancelled = false;
    calve_io_free(io);
    return 0;
}

TEST(conformance) {
    storage_conformance(io, at("conformance"));
}

typedef struct reading {
    calve_file *file;
    calve_bytes whole;
} reading;

static calve_status read_at_random(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const reading *r = context;
    uint64_t seed = index + 1;
    calve_range ranges[4];
    for (size_t i = 0; i < CALVE_COUNT(ranges); i++) {
        ranges[i].offset = test_random(&seed) % r->whole.size;
        ranges[i].size = test_random(&seed) % CALVE_MIN(r->whole.size - ranges[i].offset + 1, 400000);
    }
    calve_file_prefetch(r->file, ranges, index % 4);
    calve_buf found = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 1; st == CALVE_OK && i < CALVE_COUNT(ranges); i++) {
        st = calve_file_read_range(&found, r->file, ranges[i], err);
        if (st == CALVE_OK && memcmp(found.data, r->whole.data + ranges[i].offset, found.size) != 0)
            st = calve_error_set(err, CALVE_CORRUPT, "wrong bytes at %" PRIu64, ranges[i].offset);
    }
    calve_buf_free(&found);
    return st;
}

TEST(threads_read_the_right_bytes_of_a_multipart_object_while_the_cache_evicts) {
    reading r = {.whole = noise((17 << 20) + 5, 1)};
    r.file = written("parts", r.whole);
    calve_pool *pool;
    CHECK_OK(calve_pool_new(&pool, 4, &test_error));
    size_t before = calve_mem_used();
    calve_mem_set_limit(before + (12 << 20));
    calve_file_prefetch(r.file, (calve_range[]){{0, UINT64_MAX}, {UINT64_MAX, 5}}, 2);
    CHECK_OK(calve_pool_run(pool, 40, read_at_random, &r, &test_error));
    assert_true(calve_mem_used() - before < calve_mem_share());
    calve_pool_free(pool);
    calve_file_close(r.file);
}

TEST(a_replaced_object_is_never_mixed_with_its_predecessor) {
    calve_bytes first = noise(2 << 20, 2), second = noise(2 << 20, 3);
    calve_file *old = written("replaced", first), *fresh;
    assert_reads(old, first, (calve_range){0, 100});
    CHECK_OK(calve_io_publish(io, at("replaced"), second, true, &test_error));
    CHECK_OK(calve_io_open(&fresh, io, at("replaced"), &test_error));
    assert_reads(fresh, second, (calve_range){0, second.size});
    CHECK_FAILS(calve_file_read(old, (char[1]){0}, 1 << 20, 1, &test_error), CALVE_IO, "was replaced");
    calve_file_close(old);
    calve_file_close(fresh);
}

static calve_status collect(void *context, const calve_listed *entry, calve_error *err) {
    return entry->is_folder ? CALVE_OK : calve_props_set(context, &arena, entry->path, "", err);
}

static calve_props listed(const char *name) {
    calve_props found = {0};
    CHECK_OK(calve_io_list(io, at(name), true, collect, &found, &test_error));
    return found;
}

TEST(names_stay_text_in_urls_listings_and_batches) {
    const char *paths[] = {at("odd/a+b c"), at("odd/<Key>&amp;'\""), at("odd/q?x=1#y"), at("odd/100%"),
                           at("odd/é=日本/~*")};
    for (size_t i = 0; i < CALVE_COUNT(paths); i++)
        CHECK_OK(calve_io_write_all(io, paths[i], calve_bytes_of("x"), &test_error));
    calve_props found = listed("odd");
    assert_int_equal(found.count, CALVE_COUNT(paths));
    for (size_t i = 0; i < CALVE_COUNT(paths); i++) assert_non_null(calve_props_get(&found, paths[i], NULL));
    CHECK_OK(calve_io_remove(io, paths, CALVE_COUNT(paths), &test_error));
    assert_int_equal(listed("odd").count, 0);
}

static calve_status write_empty(void *paths, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    return calve_io_write_all(io, ((const char **)paths)[index], (calve_bytes){0}, err);
}

TEST(many_objects_are_listed_in_pages_and_removed_in_batches) {
    const char *paths[1010];
    for (size_t i = 0; i < CALVE_COUNT(paths); i++) paths[i] = at(calve_arena_printf(&arena, "many/%zu", i));
    calve_pool *pool;
    CHECK_OK(calve_pool_new(&pool, 4, &test_error));
    CHECK_OK(calve_pool_run(pool, CALVE_COUNT(paths), write_empty, (void *)paths, &test_error));
    calve_pool_free(pool);
    assert_int_equal(listed("many").count, CALVE_COUNT(paths));
    CHECK_OK(calve_io_remove(io, paths + 1, CALVE_COUNT(paths) - 1, &test_error));
    assert_int_equal(listed("many").count, 1);
}

TEST(many_open_files_hold_more_than_the_memory_limit) {
    calve_bytes bytes = noise(9 << 20, 8);
    calve_sink *sinks[12];
    calve_mem_set_limit(calve_mem_used() + (14 << 20));
    for (size_t i = 0; i < CALVE_COUNT(sinks); i++)
        CHECK_OK(calve_io_create(&sinks[i], io, at(calve_arena_printf(&arena, "open/%zu", i)), &test_error));
    for (size_t offset = 0, step = 1 << 19; offset < bytes.size; offset += step)
        for (size_t i = 0; i < (offset < 3 * step ? CALVE_COUNT(sinks) : 1); i++)
            CHECK_OK(calve_sink_write(sinks[i], (calve_bytes){bytes.data + offset, step}, &test_error));
    for (size_t i = 0; i < CALVE_COUNT(sinks); i++) {
        calve_file *file;
        CHECK_OK(calve_sink_finish(sinks[i], &test_error));
        CHECK_OK(calve_io_open(&file, io, sinks[i]->path, &test_error));
        assert_int_equal(file->size, i ? 3 << 19 : bytes.size);
        for (uint64_t offset = 0; offset < file->size; offset += 3 << 19)
            assert_reads(file, bytes, (calve_range){offset, 3 << 19});
        calve_file_close(file);
        calve_sink_free(sinks[i]);
    }
}

TEST(a_cancelled_upload_fails_and_leaves_no_object) {
    calve_sink *sink;
    CHECK_OK(calve_io_create(&sink, io, at("cancelled/big"), &test_error));
    CHECK_OK(calve_sink_write(sink, noise(9 << 20, 4), &test_error));
    env.cancelled = true;
    CHECK_FAILS(calve_sink_finish(sink, &test_error), CALVE_CANCELLED, "cancelled/big");
    calve_sink_free(sink);
    env.cancelled = false;
    assert_int_equal(listed("cancelled").count, 0);
}

TEST(whichever_allocation_fails_a_read_is_right_or_an_error) {
    calve_bytes bytes = noise(300000, 5);
    calve_file_close(written("alloc", bytes));
    const char *path = at("alloc");
    unsigned nth = 0;
    for (bool fired = true; fired;) {
        calve_io *fresh;
        calve_buf found = {0};
        fault_arm("alloc", ++nth);
        calve_status st = calve_io_new(&fresh, &env, &settings, &test_error);
        if (st == CALVE_OK) st = calve_io_read_all(&found, fresh, path, &test_error);
        calve_io_free(fresh);
        fired = fault_disarm();
        assert_true(st == CALVE_OK ? calve_bytes_equal(calve_buf_view(&found), bytes)
                                   : fired && st == CALVE_NO_MEMORY);
        calve_buf_free(&found);
    }
    assert_true(nth > 10);
}

/* The caller counts the requests of these two. */
TEST(counted_walk_in_small_steps) {
    calve_bytes bytes = noise(7 << 20, 6);
    calve_file *file = written("walked", bytes);
    for (uint64_t offset = 0; offset + 40 < bytes.size; offset += 64000)
        assert_reads(file, bytes, (calve_range){offset, 40});
    calve_file_close(file);
}

TEST(counted_hints_for_two_clusters_of_ranges_read_twice) {
    calve_bytes bytes = noise(7 << 20, 7);
    calve_range ranges[] = {{5000000, 9000}, {1000, 5000}, {90000, 70000}, {5100000, 20}, {6000, 100}};
    calve_file *file = written("hinted", bytes);
    for (int round = 0; round < 2; round++) {
        if (round) CHECK_OK(calve_io_open(&file, io, at("hinted"), &test_error));
        calve_file_prefetch(file, ranges, CALVE_COUNT(ranges));
        for (size_t i = 0; i < CALVE_COUNT(ranges); i++) assert_reads(file, bytes, ranges[i]);
        calve_file_close(file);
    }
}

int main(int count, char **words) {
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(conformance),
        CASE(threads_read_the_right_bytes_of_a_multipart_object_while_the_cache_evicts),
        CASE(a_replaced_object_is_never_mixed_with_its_predecessor),
        CASE(names_stay_text_in_urls_listings_and_batches),
        CASE(many_objects_are_listed_in_pages_and_removed_in_batches),
        CASE(many_open_files_hold_more_than_the_memory_limit),
        CASE(a_cancelled_upload_fails_and_leaves_no_object),
        CASE(whichever_allocation_fails_a_read_is_right_or_an_error),
        CASE(counted_walk_in_small_steps),
        CASE(counted_hints_for_two_clusters_of_ranges_read_twice),
    };
    if (count < 3) return fputs("usage: storage_check FOLDER TESTS [KEY=VALUE...]\n", stderr), 2;
    folder = words[1];
    cmocka_set_test_filter(words[2]);
    for (int i = 3; i < count; i++) {
        const char *key = strsep(&words[i], "=");
        if (!words[i] || calve_props_set(&settings, &arena, key, words[i], &test_error) != CALVE_OK) return 2;
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    calve_arena_free(&arena);
    return failed;
}
