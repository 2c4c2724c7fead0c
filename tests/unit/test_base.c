/* test_base.c: the pool, bitsets, containers, the cursor and the memory limit. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bitset.h"
#include "base/blocking.h"
#include "base/cursor.h"
#include "base/dynlib.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/props.h"
#include "base/signals.h"
#include "support/check.h"
#include "support/faults.h"

enum { THREADS = 4, OUTER = 12, INNER = 200 };

typedef struct {
    calve_pool *pool;
    atomic_int busy[THREADS], clashes, *runs;
    size_t first_failure;
} loop;

static calve_status leaf_task(void *context, size_t index, unsigned slot, calve_error *err) {
    loop *l = context;
    l->clashes += l->busy[slot]++;
    l->runs[index]++;
    l->busy[slot]--;
    return index < l->first_failure ? CALVE_OK : calve_error_set(err, CALVE_IO, "task %zu.", index);
}

static calve_status nesting_task(void *context, size_t index, unsigned slot, calve_error *err) {
    loop *outer = context,
         inner = {.runs = outer->runs + index * INNER, .first_failure = outer->first_failure};
    outer->clashes += outer->busy[slot]++;
    calve_status st = calve_pool_run(outer->pool, INNER, leaf_task, &inner, err);
    outer->busy[slot]--;
    outer->clashes += inner.clashes;
    return calve_error_wrap(err, st, "loop %zu", index);
}

TEST(nested_loops_run_each_task_once_and_never_share_a_slot) {
    atomic_int runs[OUTER * INNER] = {0};
    loop l = {.runs = runs, .first_failure = SIZE_MAX};
    CHECK_OK(calve_pool_new(&l.pool, THREADS, &test_error));
    assert_int_equal(calve_pool_slots(l.pool), THREADS);
    for (int round = 0; round < 20; round++)
        CHECK_OK(calve_pool_run(l.pool, OUTER, nesting_task, &l, &test_error));
    for (size_t i = 0; i < CALVE_COUNT(runs); i++) assert_int_equal(runs[i], 20);
    assert_int_equal(l.clashes, 0);
    calve_pool_free(l.pool);
}

TEST(a_loop_reports_its_lowest_failure_and_starts_no_more) {
    atomic_int runs[OUTER * INNER] = {0};
    loop l = {.runs = runs, .first_failure = 7};
    CHECK_FAILS(calve_pool_run(NULL, OUTER, nesting_task, &l, &test_error), CALVE_IO, "loop 0: task 7.");
    assert_int_equal(runs[8] + runs[INNER], 0);
    CHECK_OK(calve_pool_new(&l.pool, THREADS, &test_error));
    for (int round = 0; round < 20; round++)
        CHECK_FAILS(calve_pool_run(l.pool, OUTER, nesting_task, &l, &test_error), CALVE_IO,
                    "loop 0: task 7.");
    assert_int_equal(runs[INNER - 1] + runs[(OUTER - 1) * INNER], 0);
    calve_pool_free(l.pool);
}

TEST(a_bitset_agrees_with_an_array_at_every_alignment) {
    uint64_t seed = 1;
    for (size_t size = 1; size < 300; size += 7) {
        uint8_t model[300] = {0}, mask[300];
        uint32_t positions[300];
        calve_bitset set = {0};
        CHECK_OK(calve_bitset_init(&set, size, false, &test_error));
        for (int step = 0; step < 30; step++) {
            size_t first = test_random(&seed) % size, count = test_random(&seed) % (size - first + 1),
                   ones = 0;
            if (step % 3 == 0) {
                for (size_t i = 0; i < count; i++) model[first + i] = test_random(&seed) & 1;
                calve_bitset_from_mask(&set, first, model + first, count);
            } else if (step % 3 == 1) {
                memset(model + first, step & 1, count);
                calve_bitset_fill(&set, first, count, step & 1);
            } else {
                for (size_t i = 0; i < size; i++) model[i] ^= 1;
                calve_bitset_invert(&set);
            }
            for (size_t i = 0; i < size; i++) assert_int_equal(calve_bitset_get(&set, i), model[i]);
            calve_bitset_to_mask(mask, &set, first, count);
            assert_memory_equal(mask, model + first, count);
            size_t found = calve_mask_positions(positions, mask, count);
            for (size_t i = 0; i < count; i++)
                if (mask[i]) assert_int_equal(positions[ones++], i);
            assert_int_equal(found, ones);
            assert_int_equal(calve_mask_count(mask, count), ones);
            assert_int_equal(calve_bitset_count_range(&set, first, count), ones);
            const uint8_t *zero = memchr(model + first, 0, size - first);
            assert_int_equal(calve_bitset_next(&set, first, false), zero ? (size_t)(zero - model) : size);
        }
        calve_bitset_free(&set);
    }
}

TEST(a_slab_goes_back_with_the_last_of_its_blocks) {
    enum { BLOCKS = 5, SIZE = 1001 };
    size_t before = calve_mem_used();
    calve_slab *slab = calve_slab_new(4 * SIZE);
    uint8_t *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = memset(calve_slab_take(slab, SIZE), i, SIZE);
        assert_int_equal((uintptr_t)blocks[i] % 16, 0);
    }
    calve_slab_close(slab);
    blocks[1] = calve_realloc(blocks[1], 3 * SIZE);
    memset(blocks[1] + SIZE, 0xFF, 2 * SIZE);
    for (int i = BLOCKS - 1; i >= 0; i--) {
        assert_true(calve_mem_used() >= before + 4 * SIZE);
        for (size_t k = 0; k < SIZE; k++) assert_int_equal(blocks[i][k], i);
        calve_free(blocks[i]);
    }
    assert_int_equal(calve_mem_used(), before);
}

TEST(bitsets_combine_as_sets) {
    calve_bitset a = {0}, b = {0}, c = {0};
    CHECK_OK(calve_bitset_init(&a, 130, false, &test_error));
    CHECK_OK(calve_bitset_init(&b, 130, true, &test_error));
    calve_bitset_fill(&a, 10, 90, true);
    calve_bitset_fill(&b, 0, 60, false);
    CHECK_OK(calve_bitset_copy(&c, &a, &test_error));
    assert_true(calve_bitset_equal(&a, &c));
    calve_bitset_and(&c, &b);
    assert_int_equal(calve_bitset_count(&c), 40);
    calve_bitset_or(&a, &b);
    calve_bitset_subtract(&a, &c);
    assert_int_equal(calve_bitset_count(&a), 80);
    assert_false(calve_bitset_equal(&a, &c));
    calve_bitset_free(&a);
    calve_bitset_free(&b);
    calve_bitset_free(&c);
}

TEST(a_map_keeps_its_entries_in_order_as_it_grows) {
    static char values[2000];
    calve_map map = {0};
    for (size_t i = 0; i < 2000; i++) {
        size_t key = i % 1000;
        CHECK_OK(calve_map_put(&map, CALVE_KEY(key), &values[i], &test_error));
    }
    assert_int_equal(map.entries.count, 1000);
    for (size_t i = 0; i < 2000; i++)
        assert_ptr_equal(calve_map_get(&map, CALVE_KEY(i)), i < 1000 ? &values[i + 1000] : NULL);
    for (size_t i = 0; i < 1000; i++) assert_true(calve_bytes_equal(map.entries.items[i].key, CALVE_KEY(i)));
    calve_map_free(&map);
}

static char released[8];
static void note_release(void *name) {
    released[strlen(released)] = *(char *)name;
}

TEST(an_arena_releases_what_it_owns_newest_first_and_gives_all_memory_back) {
    size_t before = calve_mem_used();
    calve_arena arena = {0}, other = {0};
    for (size_t size = 0; size < 100000; size = 3 * size + 1) {
        assert_string_equal(calve_arena_strdup(&arena, "odd"), "odd");
        uint8_t *bytes = calve_arena_alloc(&arena, size, 1);
        assert_true(bytes && (uintptr_t)bytes % 16 == 0 && !memchr(bytes, 0xFF, size));
        memset(bytes, 0xFF, size);
    }
    assert_null(calve_arena_alloc(&arena, SIZE_MAX / 2, 4));
    CHECK_OK(calve_arena_own(&arena, "a", note_release, &test_error));
    CHECK_OK(calve_arena_own(&arena, "b", note_release, &test_error));
    fault_arm("alloc", 1);
    CHECK_FAILS(calve_arena_own(&other, "x", note_release, &test_error), CALVE_NO_MEMORY, "");
    assert_true(fault_disarm());
    const char *kept = calve_arena_printf(&other, "%d", 42);
    calve_arena_absorb(&arena, &other);
    calve_arena_free(&other);
    assert_string_equal(kept, "42");
    calve_arena_free(&arena);
    assert_string_equal(released, "xba");
    assert_int_equal(calve_mem_used(), before);
}

TEST(a_cursor_refuses_short_and_overlong_input) {
    uint8_t bytes[11];
    assert_int_equal(calve_store_varint(bytes, 300) - bytes, 2);
    assert_memory_equal(bytes, "\xAC\x02", 2);
    assert_int_equal(calve_store_varint(bytes, calve_zigzag(INT64_MIN)) - bytes, 10);
    int64_t value;
    for (size_t size = 0; size <= 10; size++) {
        calve_cursor c = calve_cursor_of((calve_bytes){bytes, size});
        assert_int_equal(calve_cursor_zigzag(&value, &c), size == 10);
    }
    assert_true(value == INT64_MIN);
    bytes[9] = 2;
    calve_cursor c = calve_cursor_of((calve_bytes){bytes, 10});
    assert_false(calve_cursor_zigzag(&value, &c));
    calve_bytes taken;
    c = calve_cursor_of(calve_bytes_of("abc"));
    assert_false(calve_cursor_take(&taken, &c, UINT64_MAX));
    assert_false(calve_cursor_read(&value, &c, 4));
    assert_true(calve_cursor_take(&taken, &c, 3) && calve_cursor_left(&c) == 0);
}

TEST(the_memory_limit_refuses_growth_and_keeps_what_was_held) {
    size_t before = calve_mem_used();
    calve_buf buf = {0};
    calve_mem_set_limit(before + 10000);
    CHECK_OK(calve_buf_append_text(&buf, "kept", &test_error));
    CHECK_FAILS(calve_buf_reserve(&buf, 10000, &test_error), CALVE_NO_MEMORY, "memory");
    assert_string_equal(calve_buf_text(&buf), "kept");
    assert_null(calve_calloc(SIZE_MAX / 2, 3));
    CHECK_OK(calve_buf_reserve(&buf, 9000, &test_error));
    assert_null(calve_malloc(1000));
    calve_mem_set_limit(SIZE_MAX);
    calve_buf_free(&buf);
    assert_int_equal(calve_mem_used(), before);
}

TEST(a_missing_library_or_function_is_named) {
    void *pointers[1];
    calve_dynlib absent = {
        "testing", "libabsent1", {"libabsent.so.1"}, (const char *const[]){"f", NULL}, pointers};
    CHECK_FAILS(calve_dynlib_load(&absent, &test_error), CALVE_UNSUPPORTED,
                "libabsent.so.1 (Debian's package libabsent1)");
    absent.files[1] = "libm.so.6";
    CHECK_FAILS(calve_dynlib_load(&absent, &test_error), CALVE_UNSUPPORTED, "it lacks f");
}

TEST(properties_keep_their_order_and_are_found_however_many_there_are) {
    enum { COUNT = 100000 };
    calve_arena arena = {0};
    calve_props props = {0};
    char key[16];
    for (int i = 0; i < 2 * COUNT; i++) {
        snprintf(key, sizeof key, "k%d", i % COUNT);
        CHECK_OK(calve_props_set_int(&props, &arena, key, i, &test_error));
    }
    assert_int_equal(props.count, COUNT);
    assert_string_equal(props.items[2].key, "k2");
    calve_props_sort(&props);
    assert_string_equal(props.items[2].key, "k10");
    calve_props earlier = props;
    CHECK_OK(calve_props_set(&props, &arena, "later", "1", &test_error));
    assert_null(calve_props_get(&earlier, "later", NULL));
    for (int i = 0; i <= COUNT; i++) {
        int64_t value;
        snprintf(key, sizeof key, "k%d", i);
        CHECK_OK(calve_props_int(&value, &props, key, -1, &test_error));
        assert_int_equal(value, i < COUNT ? COUNT + i : -1);
    }
    calve_arena_free(&arena);
}

static volatile sig_atomic_t sigpipes;

static void count_sigpipe(int number) {
    sigpipes += number == SIGPIPE;
}

static void write_guarded(int fd) {
    calve_sigpipe_guard guard = calve_sigpipe_block();
    assert_true(write(fd, "x", 1) == -1 && errno == EPIPE);
    calve_sigpipe_restore(guard);
}

TEST(a_guarded_write_raises_no_sigpipe_and_takes_none_of_the_hosts) {
    int ends[2];
    struct sigaction before;
    assert_int_equal(sigaction(SIGPIPE, &(struct sigaction){.sa_handler = count_sigpipe}, &before), 0);
    assert_true(pipe(ends) == 0 && close(ends[0]) == 0);
    write_guarded(ends[1]);
    assert_int_equal(sigpipes, 0);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    raise(SIGPIPE);
    write_guarded(ends[1]);
    assert_int_equal(sigpipes, 0);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    assert_int_equal(sigpipes, 1);
    close(ends[1]);
    sigaction(SIGPIPE, &before, NULL);
}

static sem_t may_finish, was_freed;

static void wait_for_leave(calve_blocking *call) {
    (void)call;
    sem_wait(&may_finish);
}

static void note_freeing(calve_blocking *call) {
    calve_free(call);
    sem_post(&was_freed);
}

TEST(a_cancelled_call_is_left_behind_and_freed_once_it_ends) {
    assert_true(sem_init(&may_finish, 0, 0) == 0 && sem_init(&was_freed, 0, 0) == 0);
    calve_blocking *call = CALVE_NEW(calve_blocking, 1);
    *call = (calve_blocking){wait_for_leave, note_freeing};
    CHECK_FAILS(calve_blocking_run(call, &(calve_env){.cancelled = true}, &test_error), CALVE_CANCELLED,
                "cancelled");
    calve_blocking_release(call);
    assert_int_equal(sem_trywait(&was_freed), -1);
    sem_post(&may_finish);
    assert_int_equal(sem_wait(&was_freed), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_loops_run_each_task_once_and_never_share_a_slot),
        cmocka_unit_test(a_loop_reports_its_lowest_failure_and_starts_no_more),
        cmocka_unit_test(a_bitset_agrees_with_an_array_at_every_alignment),
        cmocka_unit_test(a_slab_goes_back_with_the_last_of_its_blocks),
        cmocka_unit_test(bitsets_combine_as_sets),
        cmocka_unit_test(a_map_keeps_its_entries_in_order_as_it_grows),
        cmocka_unit_test(an_arena_releases_what_it_owns_newest_first_and_gives_all_memory_back),
        cmocka_unit_test(a_cursor_refuses_short_and_overlong_input),
        cmocka_unit_test(the_memory_limit_refuses_growth_and_keeps_what_was_held),
        cmocka_unit_test(a_missing_library_or_function_is_named),
        cmocka_unit_test(properties_keep_their_order_and_are_found_however_many_there_are),
        cmocka_unit_test(a_guarded_write_raises_no_sigpipe_and_takes_none_of_the_hosts),
        cmocka_unit_test(a_cancelled_call_is_left_behind_and_freed_once_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
