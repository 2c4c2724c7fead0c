/* footer.c: parquet.thrift as tables for thrift.c. Members that Calve has no use for are skipped. */
#include "format/parquet/footer.h"

#include "format/parquet/bloom.h"
#include "format/parquet/thrift.h"

const char *const calve_pq_edge_algorithms[] = {"spherical", "vincenty", "thomas", "andoyer", "karney"};

/* Each describes one member of the C struct OWNER. */
#define MEMBER(id, kind, name, flags, shape, beside)                                                         \
    { id, CALVE_THRIFT_##kind, offsetof(OWNER, name), flags, shape, beside }
#define REQUIRED(id, kind, name, shape) MEMBER(id, kind, name, CALVE_THRIFT_REQUIRED, shape, 0)
#define OPTIONAL(id, kind, name, shape) MEMBER(id, kind, name, 0, shape, 0)
#define FLAGGED(id, kind, name, shape, flag)                                                                 \
    MEMBER(id, kind, name, CALVE_THRIFT_FLAGGED, shape, offsetof(OWNER, flag))
#define OPTIONAL_LIST(id, kind, name, shape, count)                                                          \
    MEMBER(id, kind, name, CALVE_THRIFT_LIST, shape, offsetof(OWNER, count))
#define REQUIRED_LIST(id, kind, name, shape, count)                                                          \
    MEMBER(id, kind, name, CALVE_THRIFT_LIST | CALVE_THRIFT_REQUIRED, shape, offsetof(OWNER, count))
/* A structure whose members lie among those of its owner. */
#define INLINE(id, shape)                                                                                    \
    { id, CALVE_THRIFT_STRUCT, 0, 0, shape, 0 }

#define SHAPE(variable, name, is_union, ...)                                                                 \
    static const calve_thrift_member variable##_members[] = {__VA_ARGS__};                                   \
    static const calve_thrift_shape variable = {name, sizeof(OWNER), variable##_members,                     \
                                                CALVE_COUNT(variable##_members), is_union}
#define STRUCT(variable, name, ...) SHAPE(variable, name, false, __VA_ARGS__)

/* A page header, and which inner header it has. */
typedef struct page_envelope {
    calve_pq_page_header h;
    bool is_data, is_dictionary, is_data_v2;
} page_envelope;

typedef struct index_envelope {
    calve_pq_column_index index;
    size_t min_count, max_count, null_count, nan_count;
} index_envelope;

typedef struct bloom_header {
    int32_t num_bytes, algorithm, hash, compression;
} bloom_header;

/* A union of empty structs, which is how Parquet spells some enumerations. */
static const calve_thrift_shape choice = {"a union", sizeof(int32_t), NULL, 0, true};

/* clang-format off */
#define OWNER calve_pq_logical
STRUCT(decimal_type, "DecimalType",
       REQUIRED(1, I32, scale, NULL),
       REQUIRED(2, I32, precision, NULL));
STRUCT(time_type, "TimeType",
       REQUIRED(1, BOOL, is_adjusted_to_utc, NULL),
       REQUIRED(2, STRUCT, unit, &choice));
STRUCT(int_type, "IntType",
       REQUIRED(1, I8, bit_width, NULL),
       REQUIRED(2, BOOL, is_signed, NULL));
STRUCT(variant_type, "VariantType",
       OPTIONAL(1, I8, specification_version, NULL));
STRUCT(geometry_type, "GeometryType",
       OPTIONAL(1, BINARY, crs, NULL));
STRUCT(geography_type, "GeographyType",
       OPTIONAL(1, BINARY, crs, NULL),
       OPTIONAL(2, I32, algorithm, NULL));
SHAPE(logical_type, "LogicalType", true,
      INLINE(CALVE_PQ_LOGICAL_DECIMAL, &decimal_type),
      INLINE(CALVE_PQ_LOGICAL_TIME, &time_type),
      INLINE(CALVE_PQ_LOGICAL_TIMESTAMP, &time_type),
      INLINE(CALVE_PQ_LOGICAL_INTEGER, &int_type),
      INLINE(CALVE_PQ_LOGICAL_VARIANT, &variant_type),
      INLINE(CALVE_PQ_LOGICAL_GEOMETRY, &geometry_type),
      INLINE(CALVE_PQ_LOGICAL_GEOGRAPHY, &geography_type));
#undef OWNER

#define OWNER calve_pq_element
STRUCT(schema_element, "SchemaElement",
       OPTIONAL(1, I32, type, NULL),
       OPTIONAL(2, I32, type_length, NULL),
       OPTIONAL(3, I32, repetition_type, NULL),
       REQUIRED(4, BINARY, name, NULL),
       OPTIONAL(5, I32, num_children, NULL),
       OPTIONAL(6, I32, converted_type, NULL),
       OPTIONAL(7, I32, scale, NULL),
       OPTIONAL(8, I32, precision, NULL),
       OPTIONAL(9, I32, field_id, NULL),
       OPTIONAL(10, STRUCT, logical, &logical_type));
#undef OWNER

#define OWNER calve_pq_statistics
STRUCT(statistics, "Statistics",
       OPTIONAL(1, BINARY, max, NULL),
       OPTIONAL(2, BINARY, min, NULL),
       OPTIONAL(3, I64, null_count, NULL),
       OPTIONAL(5, BINARY, max_value, NULL),
       OPTIONAL(6, BINARY, min_value, NULL),
       OPTIONAL(7, BOOL, is_max_value_exact, NULL),
       OPTIONAL(8, BOOL, is_min_value_exact, NULL),
       OPTIONAL(9, I64, nan_count, NULL));
#undef OWNER

#define OWNER calve_pq_encoding_stats
STRUCT(encoding_stats, "PageEncodingStats",
       REQUIRED(1, I32, page_type, NULL),
       REQUIRED(2, I32, encoding, NULL),
       REQUIRED(3, I32, count, NULL));
#undef OWNER

#define OWNER calve_pq_column_meta
STRUCT(column_meta, "ColumnMetaData",
       REQUIRED(1, I32, type, NULL),
       REQUIRED_LIST(2, I32, encodings, NULL, encoding_count),
       REQUIRED_LIST(3, BINARY, path_in_schema, NULL, path_length),
       REQUIRED(4, I32, codec, NULL),
       REQUIRED(5, I64, num_values, NULL),
       REQUIRED(6, I64, total_uncompressed_size, NULL),
       REQUIRED(7, I64, total_compressed_size, NULL),
       REQUIRED(9, I64, data_page_offset, NULL),
       OPTIONAL(11, I64, dictionary_page_offset, NULL),
       OPTIONAL(12, POINTER, statistics, &statistics),
       OPTIONAL_LIST(13, STRUCT, encoding_stats, &encoding_stats, encoding_stats_count),
       OPTIONAL(14, I64, bloom_filter_offset, NULL),
       OPTIONAL(15, I32, bloom_filter_length, NULL));
#undef OWNER

#define OWNER calve_pq_chunk
STRUCT(column_chunk, "ColumnChunk",
       OPTIONAL(1, BINARY, file_path, NULL),
       REQUIRED(2, I64, file_offset, NULL),
       OPTIONAL(3, POINTER, meta, &column_meta),
       OPTIONAL(4, I64, offset_index_offset, NULL),
       OPTIONAL(5, I32, offset_index_length, NULL),
       OPTIONAL(6, I64, column_index_offset, NULL),
       OPTIONAL(7, I32, column_index_length, NULL),
       OPTIONAL(8, NOTICED, encrypted, NULL));
#undef OWNER

#define OWNER calve_pq_row_group
STRUCT(row_group, "RowGroup",
       REQUIRED_LIST(1, STRUCT, columns, &column_chunk, column_count),
       REQUIRED(2, I64, total_byte_size, NULL),
       REQUIRED(3, I64, num_rows, NULL),
       OPTIONAL(5, I64, file_offset, NULL),
       OPTIONAL(6, I64, total_compressed_size, NULL));
#undef OWNER

#define OWNER calve_pq_key_value
STRUCT(key_value, "KeyValue",
       REQUIRED(1, BINARY, key, NULL),
       OPTIONAL(2, BINARY, value, NULL));
#undef OWNER

#define OWNER calve_pq_footer
STRUCT(file_metadata, "FileMetaData",
       REQUIRED(1, I32, version, NULL),
       REQUIRED_LIST(2, STRUCT, schema, &schema_element, schema_count),
       REQUIRED(3, I64, num_rows, NULL),
       REQUIRED_LIST(4, STRUCT, row_groups, &row_group, row_group_count),
       OPTIONAL_LIST(5, STRUCT, key_values, &key_value, key_value_count),
       OPTIONAL(6, BINARY, created_by, NULL),
       OPTIONAL_LIST(7, STRUCT, column_orders, &choice, column_order_count),
       OPTIONAL(8, NOTICED, encrypted, NULL));
#undef OWNER

#define OWNER page_envelope
STRUCT(data_page, "DataPageHeader",
       REQUIRED(1, I32, h.num_values, NULL),
       REQUIRED(2, I32, h.encoding, NULL),
       REQUIRED(3, I32, h.definition_level_encoding, NULL),
       REQUIRED(4, I32, h.repetition_level_encoding, NULL),
       FLAGGED(5, STRUCT, h.statistics, &statistics, h.has_statistics));
STRUCT(dictionary_page, "DictionaryPageHeader",
       REQUIRED(1, I32, h.num_values, NULL),
       REQUIRED(2, I32, h.encoding, NULL));
STRUCT(data_page_v2, "DataPageHeaderV2",
       REQUIRED(1, I32, h.num_values, NULL),
       REQUIRED(2, I32, h.num_nulls, NULL),
       REQUIRED(3, I32, h.num_rows, NULL),
       REQUIRED(4, I32, h.encoding, NULL),
       REQUIRED(5, I32, h.definition_levels_byte_length, NULL),
       REQUIRED(6, I32, h.repetition_levels_byte_length, NULL),
       OPTIONAL(7, BOOL, h.is_compressed, NULL),
       FLAGGED(8, STRUCT, h.statistics, &statistics, h.has_statistics));
STRUCT(page_header, "PageHeader",
       REQUIRED(1, I32, h.type, NULL),
       REQUIRED(2, I32, h.uncompressed_page_size, NULL),
       REQUIRED(3, I32, h.compressed_page_size, NULL),
       FLAGGED(4, I32, h.crc, NULL, h.has_crc),
       FLAGGED(5, STRUCT, h, &data_page, is_data),
       FLAGGED(7, STRUCT, h, &dictionary_page, is_dictionary),
       FLAGGED(8, STRUCT, h, &data_page_v2, is_data_v2));
#undef OWNER

#define OWNER calve_pq_page_location
STRUCT(page_location, "PageLocation",
       REQUIRED(1, I64, offset, NULL),
       REQUIRED(2, I32, compressed_page_size, NULL),
       REQUIRED(3, I64, first_row_index, NULL));
#undef OWNER

#define OWNER calve_pq_offset_index
STRUCT(offset_index, "OffsetIndex",
       REQUIRED_LIST(1, STRUCT, pages, &page_location, page_count));
#undef OWNER

#define OWNER index_envelope
STRUCT(column_index, "ColumnIndex",
       REQUIRED_LIST(1, BOOL, index.null_pages, NULL, index.page_count),
       REQUIRED_LIST(2, BINARY, index.min_values, NULL, min_count),
       REQUIRED_LIST(3, BINARY, index.max_values, NULL, max_count),
       REQUIRED(4, I32, index.boundary_order, NULL),
       OPTIONAL_LIST(5, I64, index.null_counts, NULL, null_count),
       OPTIONAL_LIST(8, I64, index.nan_counts, NULL, nan_count));
#undef OWNER

#define OWNER bloom_header
STRUCT(bloom_filter_header, "BloomFilterHeader",
       REQUIRED(1, I32, num_bytes, NULL),
       REQUIRED(2, STRUCT, algorithm, &choice),
       REQUIRED(3, STRUCT, hash, &choice),
       REQUIRED(4, STRUCT, compression, &choice));
#undef OWNER
/* clang-format on */

calve_status calve_pq_footer_parse(calve_pq_footer *out, calve_arena *arena, calve_bytes bytes,
                                   calve_error *err) {
    calve_cursor cursor = calve_cursor_of(bytes);
    return calve_thrift_read(out, arena, &file_metadata, &cursor, err);
}

calve_status calve_pq_footer_write(calve_buf *out, const calve_pq_footer *footer, calve_error *err) {
    return calve_thrift_write(out, &file_metadata, footer, err);
}

static page_envelope envelope_of(const calve_pq_page_header *header) {
    return (page_envelope){*header, header->type == CALVE_PQ_DATA_PAGE,
                           header->type == CALVE_PQ_DICTIONARY_PAGE, header->type == CALVE_PQ_DATA_PAGE_V2};
}

calve_status calve_pq_page_header_parse(calve_pq_page_header *out, calve_cursor *cursor, calve_error *err) {
    page_envelope found;
    CALVE_TRY(calve_thrift_read(&found, NULL, &page_header, cursor, err));
    *out = found.h;
    page_envelope wanted = envelope_of(out);
    if (found.is_data != wanted.is_data || found.is_dictionary != wanted.is_dictionary ||
        found.is_data_v2 != wanted.is_data_v2)
        return calve_error_set(err, CALVE_CORRUPT, "a page of type %d has the header of another type",
                               out->type);
    if (out->uncompressed_page_size < 0 || out->compressed_page_size < 0 || out->num_values < 0 ||
        out->num_nulls < 0 || out->num_rows < 0 || out->definition_levels_byte_length < 0 ||
        out->repetition_levels_byte_length < 0)
        return calve_error_set(err, CALVE_CORRUPT, "a page header has a negative size or count");
    return CALVE_OK;
}

calve_status calve_pq_page_header_write(calve_buf *out, const calve_pq_page_header *header,
                                        calve_error *err) {
    page_envelope envelope = envelope_of(header);
    return calve_thrift_write(out, &page_header, &envelope, err);
}

calve_status calve_pq_offset_index_parse(calve_pq_offset_index *out, calve_arena *arena, calve_bytes bytes,
                                         calve_error *err) {
    calve_cursor cursor = calve_cursor_of(bytes);
    return calve_thrift_read(out, arena, &offset_index, &cursor, err);
}

calve_status calve_pq_offset_index_write(calve_buf *out, const calve_pq_offset_index *index,
                                         calve_error *err) {
    return calve_thrift_write(out, &offset_index, index, err);
}

calve_status calve_pq_column_index_parse(calve_pq_column_index *out, calve_arena *arena, calve_bytes bytes,
                                         calve_error *err) {
    calve_cursor cursor = calve_cursor_of(bytes);
    index_envelope found;
    CALVE_TRY(calve_thrift_read(&found, arena, &column_index, &cursor, err));
    *out = found.index;
    size_t pages = out->page_count;
    if (found.min_count != pages || found.max_count != pages ||
        (out->null_counts && found.null_count != pages) || (out->nan_counts && found.nan_count != pages))
        return calve_error_set(err, CALVE_CORRUPT, "the lists of a column index differ in length");
    return CALVE_OK;
}

calve_status calve_pq_column_index_write(calve_buf *out, const calve_pq_column_index *index,
                                         calve_error *err) {
    size_t pages = index->page_count;
    return calve_thrift_write(out, &column_index, &(index_envelope){*index, pages, pages, pages, pages}, err);
}

enum { BLOOM_BLOCK_ALGORITHM = 1, BLOOM_XXHASH = 1, BLOOM_UNCOMPRESSED = 1 };

calve_status calve_pq_bloom_header_parse(int32_t *num_bytes, calve_cursor *cursor, calve_error *err) {
    bloom_header header;
    CALVE_TRY(calve_thrift_read(&header, NULL, &bloom_filter_header, cursor, err));
    if (header.algorithm != BLOOM_BLOCK_ALGORITHM || header.hash != BLOOM_XXHASH ||
        header.compression != BLOOM_UNCOMPRESSED)
        return calve_error_set(err, CALVE_UNSUPPORTED, "a bloom filter is of an unknown kind");
    if (header.num_bytes <= 0 || header.num_bytes % CALVE_PQ_BLOOM_BLOCK)
        return calve_error_set(err, CALVE_CORRUPT, "a bloom filter has %d bytes", header.num_bytes);
    *num_bytes = header.num_bytes;
    return CALVE_OK;
}

calve_status calve_pq_bloom_header_write(calve_buf *out, int32_t num_bytes, calve_error *err) {
    bloom_header header = {num_bytes, BLOOM_BLOCK_ALGORITHM, BLOOM_XXHASH, BLOOM_UNCOMPRESSED};
    return calve_thrift_write(out, &bloom_filter_header, &header, err);
}

enum { LZO = 3 };
static const struct {
    int32_t number;
    calve_codec codec;
} codecs[] = {{0, CALVE_CODEC_NONE},   {1, CALVE_CODEC_SNAPPY},     {2, CALVE_CODEC_GZIP},
              {4, CALVE_CODEC_BROTLI}, {5, CALVE_CODEC_LZ4_HADOOP}, {6, CALVE_CODEC_ZSTD},
              {7, CALVE_CODEC_LZ4_RAW}};

calve_status calve_pq_codec_from_file(calve_codec *out, int32_t number, calve_error *err) {
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++) {
        if (codecs[i].number != number) continue;
        *out = codecs[i].codec;
        return CALVE_OK;
    }
    if (number == LZO) return calve_error_set(err, CALVE_UNSUPPORTED, "LZO compression is not supported");
    return calve_error_set(err, CALVE_UNSUPPORTED, "compression codec %d is unknown", number);
}

int32_t calve_pq_codec_number(calve_codec codec) {
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++)
        if (codecs[i].codec == codec) return codecs[i].number;
    return CALVE_PQ_ABSENT;
}
