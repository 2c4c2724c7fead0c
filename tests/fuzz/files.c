/* files.c: the targets that read one data, delete or text file. */
#include "base/cursor.h"
#include "format/parquet/splice.h"
#include "format/puffin/vector.h"
#include "format/text/text.h"
#include "support/writing.h"
#include "targets.h"

/* A few bytes may truly hold billions of equal rows. */
enum { MAX_ROWS = 20000, VECTOR_ROWS = 1 << 18 };

static calve_status open_datafile(calve_datafile **out, calve_bytes input, calve_format_kind format,
                                  bool standalone, calve_error *err) {
    calve_file *file;
    CALVE_TRY(calve_file_of_bytes(&file, "input", input, err));
    return calve_datafile_open(out, file, format, &(calve_datafile_options){.standalone = standalone}, err);
}

/* Everything, then a scattered part, which takes the paths that skip. */
static calve_status read_rows(calve_datafile *datafile, calve_error *err) {
    static uint8_t scattered[MAX_ROWS];
    size_t count = (size_t)CALVE_MIN(datafile->row_count, MAX_ROWS);
    for (size_t i = 0; i < count; i++) scattered[i] = i % 3 == 0 && i / 16 % 2;
    calve_status st = CALVE_OK;
    for (int pass = 0; pass < 2; pass++) {
        calve_reader *reader = NULL;
        calve_column batch = {0};
        calve_status read = calve_column_init(&batch, datafile->schema, err);
        if (read == CALVE_OK) read = calve_reader_open(&reader, datafile, datafile->schema, NULL, NULL, err);
        if (read == CALVE_OK)
            read = calve_reader_read(&batch, reader, 0, count, pass ? scattered : NULL, err);
        calve_reader_free(reader);
        calve_column_free(&batch);
        if (read != CALVE_OK) st = read;
    }
    return st;
}

static calve_status read_datafile(calve_bytes input, calve_format_kind format, calve_error *err) {
    calve_datafile *datafile;
    CALVE_TRY(open_datafile(&datafile, input, format, true, err));
    calve_status st = read_rows(datafile, err);
    calve_datafile_close(datafile);
    return st;
}

calve_status fuzz_parquet(calve_bytes input, calve_error *err) {
    return read_datafile(input, CALVE_PARQUET, err);
}

calve_status fuzz_avro(calve_bytes input, calve_error *err) {
    return read_datafile(input, CALVE_AVRO, err);
}

calve_status fuzz_splice(calve_bytes input, calve_error *err) {
    calve_datafile *source;
    CALVE_TRY(open_datafile(&source, input, CALVE_PARQUET, false, err));
    calve_arena arena = {0};
    calve_bitset keep = {0};
    calve_buf spliced = {0};
    calve_sink *sink = NULL;
    calve_splicer *splicer = NULL;
    calve_write_options options;
    calve_written written;
    calve_splice_request request = {source->schema, &options};
    calve_status st = CALVE_OK;
    if (source->row_count > MAX_ROWS) goto done;
    CALVE_CHECK(calve_write_options_init(&options, NULL, source->schema, false, err));
    CALVE_CHECK(calve_bitset_init(&keep, source->row_count, false, err));
    for (uint64_t row = 0; row < source->row_count; row++)
        if (row % 5 != 1 || row / 16 % 2) calve_bitset_set(&keep, row);
    CALVE_CHECK(calve_sink_of_buf(&sink, "spliced", &spliced, err));
    CALVE_CHECK(calve_splicer_open(&splicer, sink, source->schema, &options, err));
    CALVE_CHECK(calve_splicer_add(splicer, source, &keep, &request, NULL, err));
    st = calve_splicer_finish(&written, &arena, splicer, err);
done:
    calve_splicer_free(splicer);
    calve_sink_free(sink);
    calve_buf_free(&spliced);
    calve_bitset_free(&keep);
    calve_arena_free(&arena);
    calve_datafile_close(source);
    return st;
}

static calve_status append_big_endian(calve_buf *out, uint32_t value, calve_error *err) {
    const uint8_t bytes[] = {value >> 24, value >> 16, value >> 8, value};
    return calve_buf_append(out, bytes, sizeof bytes, err);
}

/* The input is a 32-bit cardinality, then the magic and the bitmap. Mutation would never find the checksum.
 */
calve_status fuzz_vector(calve_bytes input, calve_error *err) {
    if (input.size < 4) return CALVE_OK;
    calve_bytes body = {input.data + 4, input.size - 4};
    calve_buf blob = {0};
    calve_bitset rows = {0};
    calve_file *file = NULL;
    calve_status st;
    CALVE_CHECK(append_big_endian(&blob, (uint32_t)body.size, err));
    CALVE_CHECK(calve_buf_append(&blob, body.data, body.size, err));
    CALVE_CHECK(append_big_endian(&blob, calve_crc32(0, body), err));
    CALVE_CHECK(calve_file_of_bytes(&file, "input", calve_buf_view(&blob), err));
    CALVE_CHECK(calve_bitset_init(&rows, VECTOR_ROWS, false, err));
    st = calve_vector_read(&rows, file,
                           (calve_vector_place){0, (int64_t)blob.size, calve_load_le32(input.data)}, err);
done:
    calve_file_close(file);
    calve_bitset_free(&rows);
    calve_buf_free(&blob);
    return st;
}

static calve_status read_text(calve_bytes input, calve_text_format format, calve_error *err) {
    static const calve_env env;
    calve_file *file;
    calve_rows *rows;
    calve_column *batch;
    CALVE_TRY(calve_file_of_bytes(&file, "input", input, err));
    CALVE_TRY(
        calve_text_open(&rows, file, &env, &(calve_text_request){format, .options = &(calve_props){0}}, err));
    calve_status st;
    do st = calve_rows_next(&batch, rows, err);
    while (st == CALVE_OK && batch);
    calve_rows_free(rows);
    return st;
}

calve_status fuzz_csv(calve_bytes input, calve_error *err) {
    return read_text(input, CALVE_TEXT_CSV, err);
}

calve_status fuzz_jsonl(calve_bytes input, calve_error *err) {
    return read_text(input, CALVE_TEXT_JSON, err);
}
