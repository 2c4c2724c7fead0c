/* storage.c: see storage.h. */
#include "support/storage.h"

#include "base/map.h"
#include "support/check.h"
#include "support/writing.h"

typedef struct {
    calve_io *io;
    const char *folder;
    calve_arena arena;
} place;

static const char *at(place *p, const char *name) {
    const char *path = calve_arena_printf(&p->arena, "%s/%s", p->folder, name);
    assert_non_null(path);
    return path;
}

static void assert_holds(place *p, const char *name, calve_bytes wanted) {
    calve_buf found = {0};
    CHECK_OK(calve_io_read_all(&found, p->io, at(p, name), &test_error));
    assert_true(calve_bytes_equal(calve_buf_view(&found), wanted));
    calve_buf_free(&found);
}

static void assert_absent(place *p, const char *name) {
    calve_file *file;
    CHECK_FAILS(calve_io_open(&file, p->io, at(p, name), &test_error), CALVE_NOT_FOUND, name);
}

static void pieces_and_copies_arrive_in_order(place *p) {
    static const size_t sizes[] = {1, 0, 70000, 3, 5 << 20, 200000, 9};
    calve_buf all = {0}, wanted = {0};
    calve_sink *sink;
    uint64_t seed = 1;
    CHECK_OK(calve_io_create(&sink, p->io, at(p, "a/b c=%2F/big"), &test_error));
    for (size_t i = 0; i < CALVE_COUNT(sizes); i++) {
        size_t start = all.size;
        CHECK_OK(calve_buf_resize(&all, start + sizes[i], &test_error));
        for (size_t k = start; k < all.size; k++) all.data[k] = (uint8_t)test_random(&seed);
        CHECK_OK(calve_sink_write(sink, (calve_bytes){all.data + start, sizes[i]}, &test_error));
        assert_int_equal(sink->size, all.size);
    }
    CHECK_OK(calve_sink_finish(sink, &test_error));
    calve_sink_free(sink);
    CHECK_OK(calve_io_sync(p->io, (const char *[]){at(p, "a/b c=%2F/big")}, 1, &test_error));
    assert_holds(p, "a/b c=%2F/big", calve_buf_view(&all));

    calve_file *file;
    CHECK_OK(calve_io_open(&file, p->io, at(p, "a/b c=%2F/big"), &test_error));
    CHECK_OK(calve_io_create(&sink, p->io, at(p, "a/copy"), &test_error));
    for (size_t i = 0; i < CALVE_COUNT(sizes); i++) {
        CHECK_OK(calve_sink_write(sink, calve_bytes_of("|"), &test_error));
        CHECK_OK(calve_sink_copy(sink, file, (calve_range){7 * i, sizes[i]}, &test_error));
        CHECK_OK(calve_buf_append_text(&wanted, "|", &test_error));
        CHECK_OK(calve_buf_append(&wanted, all.data + 7 * i, sizes[i], &test_error));
        assert_int_equal(sink->size, wanted.size);
    }
    CHECK_OK(calve_sink_finish(sink, &test_error));
    assert_holds(p, "a/copy", calve_buf_view(&wanted));
    CHECK_FAILS(calve_file_read_range(&all, file, (calve_range){file->size - 1, 2}, &test_error),
                CALVE_CORRUPT, "big");
    CHECK_FAILS(calve_file_read_range(&all, file, (calve_range){2, UINT64_MAX}, &test_error), CALVE_CORRUPT,
                "big");
    calve_sink_free(sink);
    calve_file_close(file);
    calve_buf_free(&all);
    calve_buf_free(&wanted);
}

static void an_unfinished_file_leaves_nothing(place *p) {
    calve_sink *sink;
    CHECK_OK(calve_io_create(&sink, p->io, at(p, "unfinished"), &test_error));
    CHECK_OK(calve_sink_write(sink, calve_bytes_of("x"), &test_error));
    calve_sink_free(sink);
    assert_absent(p, "unfinished");
}

static void the_first_publisher_wins(place *p) {
    CHECK_OK(calve_io_publish(p->io, at(p, "m/v1"), calve_bytes_of("first"), false, &test_error));
    CHECK_FAILS(calve_io_publish(p->io, at(p, "m/v1"), calve_bytes_of("second"), false, &test_error),
                CALVE_EXISTS, "m/v1");
    assert_holds(p, "m/v1", calve_bytes_of("first"));
    CHECK_OK(calve_io_publish(p->io, at(p, "m/v1"), calve_bytes_of("3"), true, &test_error));
    assert_holds(p, "m/v1", calve_bytes_of("3"));
}

static void removing_twice_is_no_failure(place *p) {
    CHECK_OK(calve_io_write_all(p->io, at(p, "empty"), (calve_bytes){0}, &test_error));
    assert_holds(p, "empty", (calve_bytes){0});
    CHECK_OK(calve_io_remove(p->io, (const char *[]){at(p, "no/such"), at(p, "empty"), at(p, "empty")}, 3,
                             &test_error));
    assert_absent(p, "empty");
}

static calve_status note_file(void *context, const calve_listed *entry, calve_error *err) {
    if (entry->is_folder) return CALVE_OK;
    assert_true(entry->size > 0 && entry->modified_ms > 0);
    return calve_map_put(context, calve_bytes_of(entry->path), NULL, err);
}

static void assert_lists(place *p, const char *folder, bool recursive, const char *const *names,
                         size_t count) {
    calve_map found = {0};
    CHECK_OK(calve_io_list(p->io, folder, recursive, note_file, &found, &test_error));
    assert_int_equal(found.entries.count, count);
    for (size_t i = 0; i < count; i++)
        assert_non_null(calve_map_find(&found, calve_bytes_of(at(p, names[i]))));
    calve_map_free(&found);
}

void storage_conformance(calve_io *io, const char *folder) {
    place p = {io, folder};
    assert_lists(&p, folder, true, NULL, 0);
    pieces_and_copies_arrive_in_order(&p);
    an_unfinished_file_leaves_nothing(&p);
    the_first_publisher_wins(&p);
    removing_twice_is_no_failure(&p);
    assert_lists(&p, folder, true, (const char *[]){"a/b c=%2F/big", "a/copy", "m/v1"}, 3);
    assert_lists(&p, at(&p, "a"), false, (const char *[]){"a/copy"}, 1);
    assert_lists(&p, at(&p, "a/"), false, (const char *[]){"a/copy"}, 1);
    calve_arena_free(&p.arena);
}
