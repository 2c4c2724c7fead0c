/* The Parquet writer and the splicer against filtering in memory, and the splice check against mistakes. */
#include "base/cpu.h"
#include "base/mem.h"
#include "column/compare.h"
#include "format/parquet/splice_check.h"
#include "format/parquet/survivors.h"
#include "format/parquet/unfold.h"
#include "support/check.h"
#include "support/faults.h"
#include "support/random_rows.h"
#include "support/splice_one.h"
#include "support/writing.h"

typedef struct stored {
    calve_buf bytes;
    calve_datafile *file;
    calve_written written;
} stored;

typedef struct trial {
    calve_arena arena;
    calve_pool *pool;
    calve_write_options options;
    calve_column rows;
    stored old, new;
    calve_bitset keep;
    calve_splice_witness *witness;
} trial;

static void reopen(stored *s, const char *name) {
    calve_file *file;
    calve_datafile_close(s->file);
    CHECK_OK(calve_file_of_bytes(&file, name, calve_buf_view(&s->bytes), &test_error));
    CHECK_OK(calve_datafile_open(&s->file, file, CALVE_PARQUET, NULL, &test_error));
}

static void start(trial *t, calve_codec codec, int64_t page_rows) {
    *t = (trial){0};
    CHECK_OK(calve_pool_new(&t->pool, 2, &test_error));
    CHECK_OK(calve_write_options_init(&t->options, NULL, NULL, false, &test_error));
    t->options.codec = codec;
    t->options.codec_is_default = false;
    t->options.page_rows = page_rows;
}

/* Writes the rows in batches of `step`, and keeps them all. */
static void write_source(trial *t, size_t step) {
    calve_sink *sink;
    calve_writer *writer;
    calve_column batch = {0};
    CHECK_OK(calve_sink_of_buf(&sink, "old", &t->old.bytes, &test_error));
    CHECK_OK(calve_writer_open(&writer, sink, t->rows.type, &t->options, t->pool, &test_error));
    for (size_t first = 0; first < t->rows.length; first += step) {
        CHECK_OK(calve_column_init(&batch, t->rows.type, &test_error));
        CHECK_OK(calve_column_append_range(&batch, &t->rows, first, CALVE_MIN(step, t->rows.length - first),
                                           &test_error));
        CHECK_OK(calve_writer_write(writer, &batch, &test_error));
    }
    CHECK_OK(calve_writer_finish(&t->old.written, &t->arena, writer, &test_error));
    calve_column_free(&batch);
    calve_writer_free(writer);
    calve_sink_free(sink);
    reopen(&t->old, "old");
    CHECK_OK(calve_bitset_init(&t->keep, t->rows.length, true, &test_error));
}

static void finish(trial *t) {
    calve_splice_witness_free(t->witness);
    calve_bitset_free(&t->keep);
    calve_datafile_close(t->old.file);
    calve_datafile_close(t->new.file);
    calve_buf_free(&t->old.bytes);
    calve_buf_free(&t->new.bytes);
    calve_column_free(&t->rows);
    calve_pool_free(t->pool);
    calve_arena_free(&t->arena);
}

static calve_status run_splice(trial *t, calve_splice_request request) {
    calve_sink *sink;
    calve_splice_witness_free(t->witness);
    t->witness = NULL;
    calve_buf_clear(&t->new.bytes);
    CALVE_TRY(calve_splice_witness_new(&t->witness, &test_error));
    CALVE_TRY(calve_sink_of_buf(&sink, "new", &t->new.bytes, &test_error));
    if (!request.schema) request.schema = t->rows.type;
    request.options = &t->options;
    request.witness = t->witness;
    calve_status st =
        splice_one(&t->new.written, &t->arena, sink, t->old.file, &t->keep, &request, t->pool, &test_error);
    calve_sink_free(sink);
    return st;
}

static calve_status check_with(trial *t, const calve_metrics *metrics) {
    return calve_splice_check(&(calve_splice_part){t->witness, t->old.file, &t->keep}, 1, t->new.file,
                              metrics, t->new.written.metrics_count, t->pool, &test_error);
}

static calve_status splice_and_check(trial *t, calve_splice_request request) {
    CALVE_TRY(run_splice(t, request));
    reopen(&t->new, "new");
    return check_with(t, t->new.written.metrics);
}

static void assert_holds(const stored *s, const calve_column *rows, const calve_bitset *keep) {
    calve_column wanted = {0}, found = {0};
    calve_reader *reader;
    uint8_t *mask = calve_malloc(rows->length);
    calve_bitset_to_mask(mask, keep, 0, rows->length);
    CHECK_OK(calve_column_init(&wanted, rows->type, &test_error));
    CHECK_OK(calve_column_init(&found, rows->type, &test_error));
    CHECK_OK(calve_column_append_masked(&wanted, rows, mask, &test_error));
    CHECK_OK(calve_reader_open(&reader, s->file, rows->type, NULL, NULL, &test_error));
    CHECK_OK(calve_reader_read(&found, reader, 0, s->file->row_count, NULL, &test_error));
    assert_int_equal(found.length, wanted.length);
    assert_int_equal(s->written.record_count, wanted.length);
    assert_int_equal(calve_column_first_difference(&found, &wanted), wanted.length);
    calve_reader_free(reader);
    calve_column_free(&wanted);
    calve_column_free(&found);
    calve_free(mask);
}

/* Every entry must be used, and none may repeat. */
static void assert_dictionary_is_tight(const calve_pq_file *file, size_t group, const calve_pq_node *leaf) {
    calve_pq_pages pages = {0};
    calve_pq_unfolded entries = {0}, page = {0};
    calve_pq_raw_page raw;
    calve_bitset used = {0};
    CHECK_OK(calve_pq_pages_open(&pages, file, group, leaf, &test_error));
    CHECK_OK(calve_pq_pages_dictionary(&raw, &pages, &test_error));
    if (raw.range.size) CHECK_OK(calve_pq_unfold(&entries, &pages, &raw, 0, &test_error));
    CHECK_OK(calve_bitset_init(&used, entries.value_count, false, &test_error));
    for (;;) {
        CHECK_OK(calve_pq_pages_next(&raw, &pages, &test_error));
        if (!raw.range.size) break;
        CHECK_OK(calve_pq_unfold(&page, &pages, &raw, entries.value_count, &test_error));
        for (size_t i = 0; page.indices && i < page.value_count; i++)
            calve_bitset_set(&used, page.indices[i]);
    }
    assert_int_equal(calve_bitset_count(&used), entries.value_count);
    for (size_t i = 0; i < entries.value_count; i++)
        for (size_t j = 0; j < i; j++)
            assert_false(calve_bytes_equal(calve_pq_item(leaf, entries.items, i),
                                           calve_pq_item(leaf, entries.items, j)));
    calve_bitset_free(&used);
    calve_pq_unfolded_free(&entries);
    calve_pq_unfolded_free(&page);
    calve_pq_pages_free(&pages);
}

static void remove_at_random(calve_bitset *keep, uint64_t *seed) {
    static const uint64_t longest[] = {1, 1, 3, 40, 400};
    uint64_t length = longest[test_random(seed) % CALVE_COUNT(longest)];
    for (uint64_t n = test_random(seed) % 2 ? 2 : test_random(seed) % (keep->size / length + 2); n; n--) {
        uint64_t first = test_random(seed) % keep->size, count = 1 + test_random(seed) % length;
        calve_bitset_fill(keep, first, CALVE_MIN(count, keep->size - first), false);
    }
}

TEST(a_splice_of_a_random_table_is_the_table_filtered) {
    static const unsigned distinct[] = {0, 1, 3, 20, 60};
    for (uint64_t round = 1; round <= 80; round++) {
        uint64_t seed = round;
        trial t;
        start(&t, round % 3 ? CALVE_CODEC_NONE : CALVE_CODEC_ZSTD, (int64_t)(1 + test_random(&seed) % 120));
        if (round % 2) t.options.row_group_bytes = 2000;
        if (round % 7 < 2) t.options.dictionary_bytes = 150;
        if (round % 7 == 3) t.options.page_bytes = 100;
        const calve_type *schema = round % 8 ? random_schema(&t.arena, &seed, 5, 3, 0)
                                             : random_schema_of_every_kind(&t.arena, &seed, 0);
        random_rows(&t.rows, schema, &seed, 1 + test_random(&seed) % 600,
                    distinct[round % CALVE_COUNT(distinct)]);
        write_source(&t, 1 + test_random(&seed) % 300);
        assert_holds(&t.old, &t.rows, &t.keep);

        remove_at_random(&t.keep, &seed);
        assert_true(calve_splice_fits(t.old.file, schema, &t.options, NULL, 0));
        CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));
        assert_holds(&t.new, &t.rows, &t.keep);
        const calve_pq_file *file = calve_pq_file_of(t.new.file);
        for (size_t group = 0; group < file->footer.row_group_count; group++)
            for (size_t i = 0; i < file->tree.root.leaf_count; i++)
                assert_dictionary_is_tight(file, group, file->tree.leaves[i]);
        finish(&t);
    }
}

enum { ROWS = 1000, PAGE_ROWS = 100 };

static const calve_type *struct_of(trial *t, const calve_field *fields, size_t count) {
    return calve_type_nested(&t->arena, CALVE_STRUCT, fields, count);
}

/* `id` counts up and is PLAIN. `tens` rises every ten rows, and has a dictionary. */
static void start_counting(trial *t) {
    start(t, CALVE_CODEC_ZSTD, PAGE_ROWS);
    calve_field fields[] = {{1, "id", calve_type_of(CALVE_LONG), true},
                            {2, "tens", calve_type_of(CALVE_INT), false}};
    CHECK_OK(calve_column_init(&t->rows, struct_of(t, fields, 2), &test_error));
    for (int64_t i = 0; i < ROWS; i++)
        CHECK_OK(calve_column_append_row(
            &t->rows, (calve_value[]){calve_value_integer(i), calve_value_integer(i / 10)}, &test_error));
    write_source(t, ROWS);
}

/* Each column is several megabytes. The last starts with a dictionary, outgrows it, and has NULLs. */
TEST(a_large_chunk_is_spliced_in_slices_that_keep_their_order) {
    uint64_t seed = 1;
    trial t;
    start(&t, CALVE_CODEC_NONE, 5000);
    t.options.dictionary_bytes = 20000;
    calve_field fields[] = {{1, "id", calve_type_of(CALVE_LONG), true},
                            {2, "s", calve_type_of(CALVE_STRING), false}};
    CHECK_OK(calve_column_init(&t.rows, struct_of(&t, fields, 2), &test_error));
    for (int64_t i = 0; i < 400000; i++) {
        char text[32];
        snprintf(text, sizeof text, "text number %" PRId64, i / 100);
        calve_value row[] = {calve_value_integer(i), i % 7 ? calve_value_text(text) : (calve_value){0}};
        CHECK_OK(calve_column_append_row(&t.rows, row, &test_error));
    }
    write_source(&t, 8192);
    for (int i = 0; i < 200; i++) calve_bitset_clear(&t.keep, test_random(&seed) % t.keep.size);
    calve_bitset_fill(&t.keep, 20000, 12000, false);
    CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));
    assert_holds(&t.new, &t.rows, &t.keep);
    finish(&t);
}

enum { MOST_SURVIVORS = 40 };

static void assert_any_change_to_words_shows(const uint8_t *mask, size_t count, size_t width,
                                             uint64_t *seed) {
    uint8_t old[MOST_SURVIVORS * 8] = {0}, new[sizeof old + CALVE_BUF_SLACK] = {0};
    size_t size = 0;
    for (size_t i = 0; i < count * width; i++) {
        old[i] = (uint8_t)test_random(seed);
        if (mask[i / width]) new[size++] = old[i];
    }
    assert_true(calve_words_survive(old, new, mask, count, width));
    for (size_t i = 0; i < size + width; i++) {
        new[i] ^= 0x10;
        assert_int_equal(calve_words_survive(old, new, mask, count, width), i >= size);
        new[i] ^= 0x10;
    }
}

static size_t store_plain(calve_bytes *value, uint8_t *to, const uint8_t *text, size_t size) {
    calve_store_le32(to, (uint32_t)size);
    *value = (calve_bytes){memcpy(to + 4, text, size), size};
    return 4 + size;
}

static void assert_any_change_to_bytes_shows(const uint8_t *mask, size_t count, uint64_t *seed) {
    uint8_t old_page[MOST_SURVIVORS * 12], new_page[sizeof old_page];
    calve_bytes old[MOST_SURVIVORS] = {0}, new[MOST_SURVIVORS] = {0};
    size_t size = 0;
    for (size_t i = 0, kept = 0, old_size = 0; i < count; i++) {
        uint64_t text = test_random(seed);
        old_size += store_plain(&old[i], old_page + old_size, (uint8_t *)&text, text % 9);
        if (mask[i]) size += store_plain(&new[kept++], new_page + size, old[i].data, old[i].size);
    }
    assert_true(calve_plain_bytes_survive(old, new, mask, count));
    for (size_t i = 0; i < size; i++) {
        new_page[i] ^= 1;
        assert_false(calve_plain_bytes_survive(old, new, mask, count));
        new_page[i] ^= 1;
    }
}

TEST(the_quick_comparisons_notice_a_change_to_any_surviving_byte) {
    for (uint64_t round = 1; round <= 400; round++) {
        uint64_t seed = round;
        uint8_t mask[MOST_SURVIVORS];
        size_t count = test_random(&seed) % (MOST_SURVIVORS + 1);
        for (size_t i = 0; i < count; i++) mask[i] = test_random(&seed) % 5 < round % 7;
        calve_cpu_restrict(round % 2 ? 0 : ~0u);
        assert_any_change_to_words_shows(mask, count, 4, &seed);
        assert_any_change_to_words_shows(mask, count, 8, &seed);
        assert_any_change_to_bytes_shows(mask, count, &seed);
    }
}

TEST(only_a_source_with_the_same_layout_fits) {
    trial t;
    start_counting(&t);
    const calve_field id = t.rows.type->fields[0], tens = t.rows.type->fields[1];
    const calve_field renamed = {2, "other", tens.type}, widened = {2, "tens", id.type},
                      required = {2, "tens", tens.type, true}, dated = {2, "tens", calve_type_of(CALVE_DATE)},
                      added = {3, "tens", tens.type};
#define FITS(supplied, ...)                                                                                  \
    calve_splice_fits(                                                                                       \
        t.old.file,                                                                                          \
        struct_of(&t, (calve_field[]){__VA_ARGS__}, CALVE_COUNT(((calve_field[]){__VA_ARGS__}))),            \
        &t.options, &(int32_t){supplied}, 1)
    assert_true(FITS(0, renamed, id));
    assert_true(FITS(2, id, widened));
    assert_true(FITS(3, id, renamed, added));
    assert_false(FITS(0, id));
    assert_false(FITS(0, id, widened));
    assert_false(FITS(0, id, required));
    assert_false(FITS(0, id, dated));
    assert_false(FITS(0, id, added));
    assert_false(FITS(0, id, renamed, added));
    t.options.codec = CALVE_CODEC_GZIP;
    assert_false(FITS(0, id, tens));
    CHECK_FAILS(run_splice(&t, (calve_splice_request){0}), CALVE_UNSUPPORTED, "another codec");
    t.options.codec_is_default = true;
    assert_true(FITS(0, id, tens));
    finish(&t);
}

typedef struct supplier {
    const calve_column *rows;
    const calve_bitset *keep;
    uint64_t next;
} supplier;

static calve_status supply(calve_column *batch, void *context, uint64_t first, size_t count,
                           calve_error *err) {
    supplier *s = context;
    if (first < s->next) return calve_error_set(err, CALVE_INVALID, "rows were asked for out of order");
    s->next = first + count;
    uint8_t mask[ROWS] = {0};
    calve_bitset_to_mask(mask + first, s->keep, first, count);
    return calve_column_append_fields(batch, s->rows, mask, err);
}

TEST(supplied_columns_replace_or_join_those_of_the_source) {
    trial t;
    uint64_t seed = 5;
    start(&t, CALVE_CODEC_SNAPPY, 30);
    t.options.row_group_bytes = 3000;
    const calve_type *whole = random_schema(&t.arena, &seed, 6, 2, RANDOM_KIND(CALVE_UNKNOWN));
    calve_column updated = {0};
    random_rows(&updated, whole, &seed, ROWS, 10);
    random_rows(&t.rows, struct_of(&t, whole->fields, 5), &seed, ROWS, 10);
    for (size_t i = 0; i < 5; i++) {
        if (i == 1) continue;
        calve_column_clear(&updated.children[i]);
        CHECK_OK(calve_column_append_range(&updated.children[i], &t.rows.children[i], 0, ROWS, &test_error));
    }
    write_source(&t, ROWS);
    assert_true(t.old.file->split_count > 1);
    calve_bitset_fill(&t.keep, 90, 420, false);

    int32_t supplied[] = {whole->fields[5].id, whole->fields[1].id};
    supplier source = {&updated, &t.keep};
    CHECK_OK(splice_and_check(&t, (calve_splice_request){whole, NULL, supplied, 2, supply, &source}));
    assert_holds(&t.new, &updated, &t.keep);
    calve_column_free(&updated);
    finish(&t);
}

TEST(each_mistake_of_the_splicer_is_caught) {
    static const struct {
        const char *fault, *message;
    } mistakes[] = {
        {"splice-drop-row", "column id: the page from row 300 has 89 values, but should have 90"},
        {"splice-alter-value", "column id: row 300 was not copied as it was"},
        {"splice-shift-column", "column id: row 301 was not copied as it was"},
        {"splice-stale-page", "column tens: the page from row 900"},
        {"splice-wrong-bound", "column id: the page from row 0 contradicts the column index"},
    };
    trial t;
    start_counting(&t);
    calve_pool_free(t.pool);
    t.pool = NULL; /* so that the first column to meet a fault is known */
    calve_bitset_fill(&t.keep, 350, 10, false);
    for (size_t i = 0; i < CALVE_COUNT(mistakes); i++) {
        fault_arm(mistakes[i].fault, 1);
        CHECK_FAILS(splice_and_check(&t, (calve_splice_request){0}), CALVE_VERIFY_FAILED,
                    mistakes[i].message);
        assert_true(fault_disarm());
    }
    CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));
    finish(&t);
}

TEST(a_wrong_index_is_caught_where_the_dictionary_stands) {
    trial t;
    start_counting(&t);
    calve_pool_free(t.pool);
    t.pool = NULL;
    calve_bitset_clear(&t.keep, 350);
    fault_arm("splice-shift-column", 2); /* the first is in the other column */
    CHECK_FAILS(splice_and_check(&t, (calve_splice_request){0}), CALVE_VERIFY_FAILED,
                "column tens: row 310 was not copied as it was");
    assert_true(fault_disarm());
    finish(&t);
}

TEST(a_version_2_header_that_miscounts_its_rows_is_caught) {
    trial t;
    start_counting(&t);
    t.options.v2_pages = true;
    calve_pool_free(t.pool);
    t.pool = NULL;
    calve_bitset_clear(&t.keep, 350);
    fault_arm("splice-miscount-rows", 1);
    CHECK_FAILS(splice_and_check(&t, (calve_splice_request){0}), CALVE_VERIFY_FAILED, "its header miscounts");
    assert_true(fault_disarm());
    finish(&t);
}

TEST(the_check_refuses_other_rows_and_untrue_metrics) {
    trial t;
    start_counting(&t);
    calve_bitset_clear(&t.keep, 350);
    CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));

    calve_metrics metrics[] = {t.new.written.metrics[0], t.new.written.metrics[1]};
    metrics[1].nulls = 1;
    CHECK_FAILS(check_with(&t, metrics), CALVE_VERIFY_FAILED,
                "column tens: 1 NULLs are recorded, but there are 0");
    metrics[1].nulls = 0;
    int64_t too_low = ROWS - 2;
    metrics[0].upper = (calve_bytes){(const uint8_t *)&too_low, sizeof too_low};
    CHECK_FAILS(check_with(&t, metrics), CALVE_VERIFY_FAILED,
                "column id: the page from row 900 has values outside");

    calve_bitset_set(&t.keep, 350);
    calve_bitset_clear(&t.keep, 351);
    CHECK_FAILS(check_with(&t, t.new.written.metrics), CALVE_VERIFY_FAILED, "row 350 was wrongly removed");
    finish(&t);
}

TEST(the_check_notices_damage_to_any_page) {
    trial t;
    start_counting(&t);
    calve_bitset_fill(&t.keep, 350, 10, false);
    CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));
    size_t end = (size_t)calve_pq_file_of(t.new.file)->footer.row_groups[0].columns[0].column_index_offset;
    for (size_t at = 4; at < end; at += 3) {
        t.new.bytes.data[at] ^= 1 << at % 8;
        assert_int_equal(check_with(&t, t.new.written.metrics), CALVE_VERIFY_FAILED);
        t.new.bytes.data[at] ^= 1 << at % 8;
    }
    finish(&t);
}

TEST(running_out_of_memory_anywhere_is_a_clean_failure) {
    trial t;
    start_counting(&t);
    calve_bitset_fill(&t.keep, 350, 10, false);
    CHECK_OK(splice_and_check(&t, (calve_splice_request){0}));
    bool fired = true;
    unsigned long nth = 0;
    while (fired) {
        fault_arm("alloc", ++nth);
        calve_status st = run_splice(&t, (calve_splice_request){0});
        if (st == CALVE_OK) st = check_with(&t, t.new.written.metrics);
        fired = fault_disarm();
        assert_int_equal(st, fired ? CALVE_NO_MEMORY : CALVE_OK);
    }
    assert_true(nth > 50);
    finish(&t);
}

static calve_status write_whole(trial *t, const calve_type *schema) {
    calve_sink *sink = NULL;
    calve_writer *writer = NULL;
    calve_status st;
    calve_buf_clear(&t->new.bytes);
    CALVE_CHECK(calve_sink_of_buf(&sink, "new", &t->new.bytes, &test_error));
    CALVE_CHECK(calve_writer_open(&writer, sink, schema, &t->options, t->pool, &test_error));
    CALVE_CHECK(calve_writer_write(writer, &t->rows, &test_error));
    st = calve_writer_finish(&t->new.written, &t->arena, writer, &test_error);
done:
    calve_writer_free(writer);
    calve_sink_free(sink);
    return st;
}

TEST(the_writer_fails_cleanly_without_memory_or_a_required_value) {
    trial t;
    uint64_t seed = 9;
    start(&t, CALVE_CODEC_NONE, 20);
    random_rows(&t.rows, random_schema(&t.arena, &seed, 4, 2, 0), &seed, 50, 5);
    bool fired = true;
    for (unsigned long nth = 1; fired; nth++) {
        fault_arm("alloc", nth);
        calve_status st = write_whole(&t, t.rows.type);
        fired = fault_disarm();
        assert_int_equal(st, fired ? CALVE_NO_MEMORY : CALVE_OK);
    }

    calve_field field = {1, "needed", calve_type_of(CALVE_INT), true};
    CHECK_OK(calve_column_init(&t.rows, struct_of(&t, &field, 1), &test_error));
    CHECK_OK(calve_column_append_row(&t.rows, &(calve_value){0}, &test_error));
    CHECK_FAILS(write_whole(&t, t.rows.type), CALVE_INVALID, "needed");
    finish(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_splice_of_a_random_table_is_the_table_filtered),
        cmocka_unit_test(a_large_chunk_is_spliced_in_slices_that_keep_their_order),
        cmocka_unit_test(the_quick_comparisons_notice_a_change_to_any_surviving_byte),
        cmocka_unit_test(only_a_source_with_the_same_layout_fits),
        cmocka_unit_test(supplied_columns_replace_or_join_those_of_the_source),
        cmocka_unit_test(each_mistake_of_the_splicer_is_caught),
        cmocka_unit_test(a_wrong_index_is_caught_where_the_dictionary_stands),
        cmocka_unit_test(a_version_2_header_that_miscounts_its_rows_is_caught),
        cmocka_unit_test(the_check_refuses_other_rows_and_untrue_metrics),
        cmocka_unit_test(the_check_notices_damage_to_any_page),
        cmocka_unit_test(running_out_of_memory_anywhere_is_a_clean_failure),
        cmocka_unit_test(the_writer_fails_cleanly_without_memory_or_a_required_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
