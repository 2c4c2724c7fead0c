/* Avro data files and deletion vectors. tests/formats/test_avro.py checks them against other implementations.
 */
#include "base/cursor.h"
#include "column/compare.h"
#include "column/text.h"
#include "format/backend.h"
#include "format/puffin/vector.h"
#include "support/check.h"
#include "support/random_rows.h"
#include "support/writing.h"

static calve_arena arena;

static void write_rows(calve_buf *out, const calve_column *rows, calve_codec codec) {
    calve_sink *sink;
    calve_writer *writer;
    calve_written written;
    calve_write_options options = {.format = CALVE_AVRO, .codec = codec, .level = CALVE_DEFAULT_LEVEL};
    calve_buf_clear(out);
    CHECK_OK(calve_sink_of_buf(&sink, "t.avro", out, &test_error));
    CHECK_OK(calve_writer_open(&writer, sink, rows->type, &options, NULL, &test_error));
    CHECK_OK(calve_writer_write(writer, rows, &test_error));
    CHECK_OK(calve_writer_finish(&written, &arena, writer, &test_error));
    assert_int_equal(written.record_count, rows->length);
    assert_int_equal(written.file_size, out->size);
    calve_writer_free(writer);
    calve_sink_free(sink);
}

static calve_status read_rows(calve_column *out, calve_bytes bytes, const calve_type *projection,
                              const calve_datafile_options *options, const uint8_t *mask) {
    calve_error *err = &test_error;
    calve_file *file;
    calve_datafile *datafile = NULL;
    calve_reader *reader = NULL;
    calve_status st;
    CALVE_CHECK(calve_column_init(out, projection, err));
    CALVE_CHECK(calve_file_of_bytes(&file, "t.avro", bytes, err));
    CALVE_CHECK(calve_datafile_open(&datafile, file, CALVE_AVRO, options, err));
    CALVE_CHECK(calve_reader_open(&reader, datafile, projection, NULL, NULL, err));
    for (uint64_t first = 0; first < datafile->row_count; first += 333)
        CALVE_CHECK(calve_reader_read(out, reader, first, CALVE_MIN(datafile->row_count - first, 333),
                                      mask ? mask + first : NULL, err));
    assert_true(calve_column_is_sound(out));
done:
    calve_reader_free(reader);
    calve_datafile_close(datafile);
    return st;
}

TEST(any_chosen_rows_of_any_schema_come_back) {
    static const calve_codec codecs[] = {CALVE_CODEC_NONE, CALVE_CODEC_DEFLATE, CALVE_CODEC_SNAPPY,
                                         CALVE_CODEC_ZSTD};
    enum { ROWS = 3000 };
    calve_column rows = {0}, wanted = {0}, found = {0};
    calve_buf file = {0};
    uint8_t mask[ROWS];
    for (uint64_t round = 0; round < 12; round++) {
        uint64_t seed = round;
        const calve_type *schema =
            round < 4 ? random_schema_of_every_kind(&arena, &seed, 0) : random_schema(&arena, &seed, 5, 3, 0);
        random_rows(&rows, schema, &seed, ROWS, 0);
        write_rows(&file, &rows, codecs[round % 4]);
        for (size_t i = 0; i < ROWS; i++)
            mask[i] = round % 3 == 0 || ((i < 100 || i > 2800) && test_random(&seed) % 2);
        CHECK_OK(calve_column_init(&wanted, schema, &test_error));
        CHECK_OK(calve_column_append_masked(&wanted, &rows, mask, &test_error));
        CHECK_OK(read_rows(&found, calve_buf_view(&file), schema, NULL, mask));
        assert_int_equal(found.length, wanted.length);
        assert_int_equal(calve_column_first_difference(&found, &wanted), wanted.length);
    }
    calve_column_free(&rows), calve_column_free(&wanted), calve_column_free(&found), calve_buf_free(&file);
}

TEST(a_damaged_file_is_refused_by_name_or_read_soundly) {
    uint64_t seed = 7;
    const calve_type *schema = random_schema(&arena, &seed, 6, 2, 0);
    calve_column rows = {0}, found = {0};
    calve_buf file = {0};
    random_rows(&rows, schema, &seed, 30, 0);
    write_rows(&file, &rows, CALVE_CODEC_NONE);
    for (int i = 0; i < 1500; i++) {
        uint8_t *byte = &file.data[test_random(&seed) % file.size], before = *byte;
        *byte = (uint8_t)test_random(&seed);
        if (read_rows(&found, calve_buf_view(&file), schema, NULL, NULL) != CALVE_OK)
            assert_non_null(strstr(test_error.message, "t.avro"));
        *byte = before;
    }
    for (size_t cut = 1; cut < 40; cut++)
        CHECK_FAILS(read_rows(&found, (calve_bytes){file.data, file.size - cut}, schema, NULL, NULL),
                    CALVE_CORRUPT, "cut short");
    calve_column_free(&rows), calve_column_free(&found), calve_buf_free(&file);
}

/* A file of one record. */
static calve_bytes file_of(const char *fields, calve_bytes record) {
    const char *schema =
        calve_arena_printf(&arena, "{\"type\":\"record\",\"name\":\"r\",\"fields\":[%s]}", fields);
    uint8_t *start = CALVE_ARENA_NEW(&arena, uint8_t, strlen(schema) + record.size + 100);
    uint8_t *end = mempcpy(start, "Obj\1\2\26avro.schema", 17);
    end = mempcpy(calve_store_varint(end, 2 * strlen(schema)), schema, strlen(schema));
    end = calve_store_varint(calve_store_varint(end + 1 + 16, 2), 2 * record.size);
    end = mempcpy(end, record.data, record.size);
    return (calve_bytes){start, (size_t)(end + 16 - start)};
}
#define BYTES(text) ((calve_bytes){(const uint8_t *)(text), sizeof(text) - 1})

static calve_status expect_row(calve_bytes file, const char *fields, const calve_datafile_options *options,
                               const char *wanted) {
    json_t *json =
        json_loads(calve_arena_printf(&arena, "{\"type\":\"struct\",\"fields\":[%s]}", fields), 0, NULL);
    const calve_type *projection;
    CHECK_OK(calve_type_from_json(&projection, &arena, json, &test_error));
    json_decref(json);
    calve_column row = {0};
    calve_buf text = {0};
    calve_status st = read_rows(&row, file, projection, options, NULL);
    if (st == CALVE_OK) {
        CHECK_OK(calve_column_format_json(&text, &row, 0, &test_error));
        assert_string_equal(calve_buf_text(&text), wanted);
    }
    calve_buf_free(&text), calve_column_free(&row);
    return st;
}
#define STORED(id, name, type) "{\"name\":\"" name "\",\"field-id\":" #id ",\"type\":" type "}"
#define WANTED(id, name, type, more)                                                                         \
    "{\"id\":" #id ",\"name\":\"" name "\",\"type\":\"" type "\",\"required\":" more "}"

TEST(fields_resolve_by_id_then_constant_then_default) {
    calve_bytes file = file_of(
        STORED(1, "a", "\"int\"") "," STORED(2, "b", "[\"int\",\"string\"]") "," STORED(
            3, "c",
            "\"float\"") "," STORED(4, "d",
                                    "\"int\"") "," STORED(5, "e",
                                                          "{\"type\":\"int\",\"logicalType\":\"date\"}"),
        BYTES("\x05\x02\x02x\x00\x00\xC0\x3F\x02\x02"));
    calve_constant constant = {4, calve_value_integer(44)};
    calve_datafile_options options = {.constants = &constant, .constant_count = 1};
    CHECK_OK(expect_row(
        file,
        WANTED(3, "z", "double", "true") "," WANTED(1, "y", "long", "true") "," WANTED(
            9, "a", "int",
            "false") "," WANTED(8, "n", "int",
                                "true,\"initial-default\":7") "," WANTED(4, "d", "int",
                                                                         "true") "," WANTED(5, "e",
                                                                                            "timestamp",
                                                                                            "true"),
        &options, "{\"z\":1.5,\"y\":-3,\"a\":null,\"n\":7,\"d\":44,\"e\":\"1970-01-02T00:00:00\"}"));
    CHECK_FAILS(expect_row(file, WANTED(9, "gone", "int", "true"), NULL, ""), CALVE_CORRUPT,
                "required field \"gone\"");
    CHECK_FAILS(expect_row(file, WANTED(1, "a", "string", "true"), NULL, ""), CALVE_CORRUPT, "stored as int");
    CHECK_FAILS(expect_row(file, WANTED(2, "b", "int", "true"), NULL, ""), CALVE_UNSUPPORTED, "union");
}

TEST(a_file_without_ids_needs_a_name_mapping) {
    calve_bytes file = file_of("{\"name\":\"old\",\"type\":[\"int\",\"null\"]}", BYTES("\x00\x0A"));
    calve_datafile_options options = {0};
    CHECK_FAILS(expect_row(file, WANTED(3, "old", "int", "false"), NULL, ""), CALVE_UNSUPPORTED,
                "no field ids");
    CHECK_OK(calve_mapping_parse(&options.mapping, &arena, "[{\"field-id\":3,\"names\":[\"new\",\"old\"]}]",
                                 &test_error));
    CHECK_OK(expect_row(file, WANTED(3, "new", "int", "false"), &options, "{\"new\":5}"));
    CHECK_FAILS(calve_mapping_parse(&options.mapping, &arena, "[{\"names\":[1]}]", &test_error),
                CALVE_CORRUPT, "name mapping");
}

TEST(a_recursive_schema_is_refused) {
    CHECK_FAILS(expect_row(file_of(STORED(1, "next", "[\"null\",\"r\"]"), BYTES("\x00")), "", NULL, ""),
                CALVE_UNSUPPORTED, "recursive");
}

TEST(a_long_name_counts_at_each_use_of_its_type) {
    enum { LENGTH = 1 << 16, USES = 1 << 10 };
    calve_buf fields = {0};
    CHECK_OK(calve_buf_printf(
        &fields, &test_error,
        "{\"name\":\"a\",\"type\":{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"%*s\"]}}", LENGTH, ""));
    for (int i = 0; i < USES; i++)
        CHECK_OK(calve_buf_printf(&fields, &test_error, ",{\"name\":\"a%d\",\"type\":\"e\"}", i));
    CHECK_FAILS(expect_row(file_of(calve_buf_text(&fields), BYTES("\x00")), "", NULL, ""), CALVE_UNSUPPORTED,
                "more than 64 MB");
    calve_buf_free(&fields);
}

TEST(a_block_cannot_claim_more_records_than_its_codec_could_hold) {
    uint64_t seed = 1;
    const calve_type *schema = calve_type_nested(
        &arena, CALVE_STRUCT, &(calve_field){.id = 1, .name = "a", .type = calve_type_of(CALVE_INT)}, 1);
    calve_column rows = {0};
    calve_buf file = {0};
    random_rows(&rows, schema, &seed, 0, 0);
    for (calve_codec codec = CALVE_CODEC_NONE; codec <= CALVE_CODEC_ZSTD; codec++) {
        uint8_t block[7 + 16] = {0x80, 0x80, 0x80, 0x01, 4, 0, 0}; /* 2^20 records in 2 bytes */
        write_rows(&file, &rows, codec);
        memcpy(block + 7, file.data + file.size - 16, 16);
        CHECK_OK(calve_buf_append(&file, block, sizeof block, &test_error));
        CHECK_FAILS(read_rows(&rows, calve_buf_view(&file), schema, NULL, NULL), CALVE_CORRUPT,
                    "claims 1048576 records");
    }
    calve_column_free(&rows), calve_buf_free(&file);
}

static calve_status read_vector(calve_bitset *rows, uint64_t size, const calve_buf *bytes,
                                calve_vector_place place) {
    calve_file *file;
    CHECK_OK(calve_bitset_init(rows, size, false, &test_error));
    CHECK_OK(calve_file_of_bytes(&file, "t.puffin", calve_buf_view(bytes), &test_error));
    calve_status st = calve_vector_read(rows, file, place, &test_error);
    calve_file_close(file);
    return st;
}

TEST(a_vector_reads_back_and_damage_never_escapes_its_rows) {
    enum { ROWS = 4 * 65536 + 5 };
    calve_bitset deleted = {0}, none = {0}, found = {0};
    uint64_t seed = 3;
    CHECK_OK(calve_bitset_init(&none, ROWS, false, &test_error));
    CHECK_OK(calve_bitset_init(&deleted, ROWS, false, &test_error));
    for (int i = 0; i < 100; i++) calve_bitset_set(&deleted, test_random(&seed) % 65536);
    for (int i = 0; i < 20000; i++) calve_bitset_set(&deleted, 65536 + test_random(&seed) % 65536);
    calve_bitset_fill(&deleted, ROWS - 70000, 70000, true);

    calve_buf file = {0};
    calve_sink *sink;
    calve_vector_writer *writer;
    calve_vector_place empty, place;
    CHECK_OK(calve_sink_of_buf(&sink, "t.puffin", &file, &test_error));
    CHECK_OK(calve_vector_writer_open(&writer, sink, &test_error));
    CHECK_OK(calve_vector_writer_add(&empty, writer, "a", &none, &test_error));
    CHECK_OK(calve_vector_writer_add(&place, writer, "b", &deleted, &test_error));
    CHECK_OK(calve_vector_writer_finish(writer, &test_error));
    calve_vector_writer_free(writer);
    calve_sink_free(sink);

    CHECK_OK(read_vector(&found, ROWS, &file, empty));
    assert_true(calve_bitset_equal(&found, &none));
    CHECK_OK(read_vector(&found, ROWS, &file, place));
    assert_true(calve_bitset_equal(&found, &deleted));
    CHECK_FAILS(read_vector(&found, ROWS - 1, &file, place), CALVE_CORRUPT, "deletes position 262148");
    CHECK_FAILS(read_vector(&found, ROWS, &file, (calve_vector_place){place.offset, place.size, 1}),
                CALVE_CORRUPT, "says 1");

    calve_bytes body = {file.data + place.offset + 4, (size_t)place.size - 8};
    uint8_t *checksum = file.data + place.offset + place.size - 4;
    *checksum ^= 1;
    CHECK_FAILS(read_vector(&found, ROWS, &file, place), CALVE_CORRUPT, "checksum");
    for (int i = 0; i < 600; i++) { /* with the checksum made to match, so that the containers are reached */
        size_t at = test_random(&seed) % 120;
        uint8_t *byte = i % 2 ? checksum - 1 - at % 24 : file.data + place.offset + 4 + at, before = *byte;
        *byte = (uint8_t)test_random(&seed);
        calve_store_be32(checksum, calve_crc32(0, body));
        calve_status st = read_vector(&found, ROWS, &file, place);
        if (st == CALVE_OK)
            assert_int_equal(calve_bitset_count(&found), place.cardinality);
        else
            CHECK_FAILS(st, CALVE_CORRUPT, "t.puffin");
        *byte = before;
    }
    calve_bitset_free(&deleted), calve_bitset_free(&none), calve_bitset_free(&found), calve_buf_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_chosen_rows_of_any_schema_come_back),
        cmocka_unit_test(a_damaged_file_is_refused_by_name_or_read_soundly),
        cmocka_unit_test(fields_resolve_by_id_then_constant_then_default),
        cmocka_unit_test(a_file_without_ids_needs_a_name_mapping),
        cmocka_unit_test(a_recursive_schema_is_refused),
        cmocka_unit_test(a_long_name_counts_at_each_use_of_its_type),
        cmocka_unit_test(a_block_cannot_claim_more_records_than_its_codec_could_hold),
        cmocka_unit_test(a_vector_reads_back_and_damage_never_escapes_its_rows),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    calve_arena_free(&arena);
    return failed;
}
