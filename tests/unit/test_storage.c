/* Local storage, relocation and paths. */
#include <stdio.h>
#include <unistd.h>

#include "storage/path.h"
#include "storage/s3/profile.h"
#include "support/check.h"
#include "support/faults.h"
#include "support/storage.h"
#include "support/writing.h"

static calve_env env;
static calve_io *io;
static calve_arena arena;

static const char *scratch(const char *name) {
    return calve_arena_strdup(&arena, test_scratch(name));
}

static void put(const char *name) {
    CHECK_OK(calve_io_write_all(io, scratch(name), calve_bytes_of(name), &test_error));
}

static bool exists(const char *name) {
    return access(test_scratch(name), F_OK) == 0;
}

TEST(local_storage_keeps_the_contract_under_every_spelling) {
    storage_conformance(io, scratch("plain"));
    storage_conformance(io, calve_arena_printf(&arena, "file:%s", test_scratch("short")));
    storage_conformance(io, calve_arena_printf(&arena, "file://%s", test_scratch("long")));
    assert_int_equal(chdir(test_scratch("")), 0);
    storage_conformance(io, "relative");
    assert_true(exists("short/m/v1") && exists("long/m/v1") && exists("relative/m/v1"));
}

TEST(creating_never_overwrites) {
    put("taken");
    CHECK_FAILS(calve_io_write_all(io, scratch("taken"), calve_bytes_of("x"), &test_error), CALVE_EXISTS,
                "taken");
    assert_true(exists("taken"));
}

TEST(what_cannot_be_opened_is_refused_by_name) {
    calve_file *file;
    CHECK_FAILS(calve_io_open(&file, io, "nosuch://bucket/x", &test_error), CALVE_UNSUPPORTED, "\"nosuch\"");
    CHECK_FAILS(calve_io_open(&file, io, "file://elsewhere/x", &test_error), CALVE_UNSUPPORTED,
                "another host");
    CHECK_FAILS(calve_io_open(&file, io, scratch(""), &test_error), CALVE_INVALID, "a folder");
}

TEST(a_stale_hadoop_checksum_goes_with_its_file) {
    put("crc/hint"), put("crc/.hint.crc"), put("crc/data"), put("crc/.data.crc");
    CHECK_FAILS(calve_io_publish(io, scratch("crc/hint"), calve_bytes_of("2"), false, &test_error),
                CALVE_EXISTS, "hint");
    assert_true(exists("crc/.hint.crc"));
    CHECK_OK(calve_io_publish(io, scratch("crc/hint"), calve_bytes_of("2"), true, &test_error));
    CHECK_OK(calve_io_remove(io, (const char *[]){scratch("crc/data")}, 1, &test_error));
    assert_false(exists("crc/.hint.crc") || exists("crc/.data.crc"));
}

static calve_status note(void *context, const calve_listed *entry, calve_error *err) {
    return calve_buf_printf(context, err, "%s%s;", entry->path, entry->is_link ? "@" : "");
}

TEST(listing_does_not_follow_links) {
    put("outside/secret"), put("inside/placeholder");
    assert_int_equal(rename(scratch("inside/placeholder"), scratch("outside/other")), 0);
    assert_int_equal(symlink(scratch("outside"), scratch("inside/link")), 0);
    calve_buf seen = {0};
    CHECK_OK(calve_io_list(io, scratch("inside"), true, note, &seen, &test_error));
    assert_string_equal(calve_buf_text(&seen), test_scratch("inside/link@;"));
    calve_buf_free(&seen);
}

static calve_status race(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    calve_status st =
        calve_io_publish(io, "race/v2", (calve_bytes){(const uint8_t *)&index, sizeof index}, false, err);
    ((bool *)context)[index] = st == CALVE_OK;
    return st == CALVE_EXISTS ? CALVE_OK : st;
}

TEST(one_of_many_publishers_wins_and_its_bytes_stay) {
    bool won[16];
    size_t winner;
    calve_buf found = {0};
    assert_int_equal(chdir(test_scratch("")), 0);
    CHECK_OK(calve_pool_run(env.pool, CALVE_COUNT(won), race, won, &test_error));
    CHECK_OK(calve_io_read_all(&found, io, "race/v2", &test_error));
    assert_int_equal(found.size, sizeof winner);
    memcpy(&winner, found.data, sizeof winner);
    for (size_t i = 0; i < CALVE_COUNT(won); i++) assert_int_equal(won[i], i == winner);
    calve_buf_free(&found);
}

TEST(a_write_that_fails_at_any_step_leaves_no_file) {
    for (unsigned nth = 1;; nth++) {
        fault_arm("io", nth);
        calve_status st = calve_io_write_all(io, scratch("faulty"), calve_bytes_of("x"), &test_error);
        bool fired = fault_disarm();
        CHECK_FAILS(st, fired ? CALVE_IO : CALVE_OK, "faulty");
        assert_int_equal(exists("faulty"), !fired);
        if (!fired) break;
    }
}

TEST(a_relocated_table_is_readable_and_nothing_more) {
    put("moved/data/f");
    calve_io *inner, *moved;
    calve_file *file;
    calve_buf found = {0};
    CHECK_OK(calve_io_new(&inner, &env, NULL, &test_error));
    CHECK_OK(calve_io_relocate(&moved, inner, "file:/old/t/", scratch("moved"), &test_error));
    CHECK_OK(calve_io_read_all(&found, moved, "file:///old/t/data/f", &test_error));
    assert_string_equal(calve_buf_text(&found), "moved/data/f");
    CHECK_FAILS(calve_io_open(&file, moved, "/old/t2/data/f", &test_error), CALVE_NOT_FOUND,
                "/old/t2/data/f");
    calve_buf_clear(&found);
    CHECK_OK(calve_io_list(moved, "file:/old/t/data", true, note, &found, &test_error));
    assert_string_equal(calve_buf_text(&found), "file:/old/t/data/f;");
    CHECK_FAILS(calve_io_write_all(moved, "/old/t/x", (calve_bytes){0}, &test_error), CALVE_DENIED,
                "read-only");
    CHECK_FAILS(calve_io_remove(moved, (const char *[]){"/old/t/data/f"}, 1, &test_error), CALVE_DENIED,
                "read-only");
    calve_buf_free(&found);
    calve_io_free(moved);
}

TEST(spellings_of_one_place_have_one_normal_form) {
    static const char *const cases[][2] = {{"file:/a/b/", "/a/b"},
                                           {"file:///a//b", "/a/b"},
                                           {"file://localhost/a", "/a"},
                                           {"/a/./c/../b", "/a/b"},
                                           {"/../..", "/"},
                                           {"S3A://b/k/", "s3://b/k"},
                                           {"s3n://b/K/../x", "s3://b/K/../x"},
                                           {"a:b/c", "/a:b/c"},
                                           {".", "/"}};
    assert_int_equal(chdir("/"), 0);
    for (size_t i = 0; i < CALVE_COUNT(cases); i++) {
        const char *normal;
        CHECK_OK(calve_path_normal(&normal, &arena, cases[i][0], &test_error));
        assert_string_equal(normal, cases[i][1]);
    }
    assert_true(calve_path_is_inside("/t/data", "/t") && calve_path_is_inside("/t", "/"));
    assert_false(calve_path_is_inside("/t2/data", "/t") || calve_path_is_inside("/t", "/t"));
}

TEST(each_partition_of_aws_has_its_own_domain) {
    static const char *const domains[][2] = {
        {"us-east-1", "amazonaws.com"},       {"us-gov-west-1", "amazonaws.com"},
        {"eu-west-1", "amazonaws.com"},       {"cn-north-1", "amazonaws.com.cn"},
        {"eusc-de-east-1", "amazonaws.eu"},   {"us-iso-east-1", "c2s.ic.gov"},
        {"us-isob-east-1", "sc2s.sgov.gov"},  {"eu-isoe-west-1", "cloud.adc-e.uk"},
        {"us-isof-south-1", "csp.hci.ic.gov"}};
    for (size_t i = 0; i < CALVE_COUNT(domains); i++)
        assert_string_equal(calve_aws_domain(domains[i][0]), domains[i][1]);
}

TEST(a_segment_is_escaped_as_java_does) {
    calve_buf out = {0};
    CHECK_OK(calve_path_escape(&out, calve_bytes_of("../a b+é*~_=%"), &test_error));
    assert_string_equal(calve_buf_text(&out), "..%2Fa+b%2B%C3%A9*%7E_%3D%25");
    calve_buf_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(local_storage_keeps_the_contract_under_every_spelling),
        cmocka_unit_test(creating_never_overwrites),
        cmocka_unit_test(what_cannot_be_opened_is_refused_by_name),
        cmocka_unit_test(a_stale_hadoop_checksum_goes_with_its_file),
        cmocka_unit_test(listing_does_not_follow_links),
        cmocka_unit_test(one_of_many_publishers_wins_and_its_bytes_stay),
        cmocka_unit_test(a_write_that_fails_at_any_step_leaves_no_file),
        cmocka_unit_test(a_relocated_table_is_readable_and_nothing_more),
        cmocka_unit_test(spellings_of_one_place_have_one_normal_form),
        cmocka_unit_test(each_partition_of_aws_has_its_own_domain),
        cmocka_unit_test(a_segment_is_escaped_as_java_does),
    };
    if (calve_pool_new(&env.pool, 4, &test_error) || calve_io_new(&io, &env, NULL, &test_error)) return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    calve_io_free(io);
    calve_pool_free(env.pool);
    calve_arena_free(&arena);
    return failed;
}
