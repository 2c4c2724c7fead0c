/* footer.h: the structures of parquet.thrift, and their compact encoding in both directions.
 *
 * Members keep their Thrift names and numbers. An optional member that is absent is CALVE_PQ_ABSENT if it is
 * a number or a flag, has a NULL `data` if it is bytes, and is NULL if it is a pointer; writing leaves such
 * members out. Parsing checks the encoding and that required members are there, not that values make sense.
 * Parsed bytes point into the input, which must outlive them. */
#ifndef CALVE_FORMAT_PARQUET_FOOTER_H
#define CALVE_FORMAT_PARQUET_FOOTER_H

#include "base/arena.h"
#include "base/cursor.h"
#include "format/codec.h"

enum { CALVE_PQ_ABSENT = -1 };

enum { /* Type */
       CALVE_PQ_BOOLEAN,
       CALVE_PQ_INT32,
       CALVE_PQ_INT64,
       CALVE_PQ_INT96,
       CALVE_PQ_FLOAT,
       CALVE_PQ_DOUBLE,
       CALVE_PQ_BYTE_ARRAY,
       CALVE_PQ_FIXED_LEN_BYTE_ARRAY
};

enum { CALVE_PQ_REQUIRED, CALVE_PQ_OPTIONAL, CALVE_PQ_REPEATED };

enum { /* Encoding */
       CALVE_PQ_PLAIN = 0,
       CALVE_PQ_PLAIN_DICTIONARY = 2,
       CALVE_PQ_RLE = 3,
       CALVE_PQ_BIT_PACKED = 4,
       CALVE_PQ_DELTA_BINARY_PACKED = 5,
       CALVE_PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
       CALVE_PQ_DELTA_BYTE_ARRAY = 7,
       CALVE_PQ_RLE_DICTIONARY = 8,
       CALVE_PQ_BYTE_STREAM_SPLIT = 9,
       CALVE_PQ_ALP = 10
};

enum { CALVE_PQ_DATA_PAGE, CALVE_PQ_INDEX_PAGE, CALVE_PQ_DICTIONARY_PAGE, CALVE_PQ_DATA_PAGE_V2 };

enum { /* ConvertedType */
       CALVE_PQ_CONVERTED_UTF8,
       CALVE_PQ_CONVERTED_MAP,
       CALVE_PQ_CONVERTED_MAP_KEY_VALUE,
       CALVE_PQ_CONVERTED_LIST,
       CALVE_PQ_CONVERTED_ENUM,
       CALVE_PQ_CONVERTED_DECIMAL,
       CALVE_PQ_CONVERTED_DATE,
       CALVE_PQ_CONVERTED_TIME_MILLIS,
       CALVE_PQ_CONVERTED_TIME_MICROS,
       CALVE_PQ_CONVERTED_TIMESTAMP_MILLIS,
       CALVE_PQ_CONVERTED_TIMESTAMP_MICROS,
       CALVE_PQ_CONVERTED_UINT_8,
       CALVE_PQ_CONVERTED_UINT_16,
       CALVE_PQ_CONVERTED_UINT_32,
       CALVE_PQ_CONVERTED_UINT_64,
       CALVE_PQ_CONVERTED_INT_8,
       CALVE_PQ_CONVERTED_INT_16,
       CALVE_PQ_CONVERTED_INT_32,
       CALVE_PQ_CONVERTED_INT_64,
       CALVE_PQ_CONVERTED_JSON,
       CALVE_PQ_CONVERTED_BSON,
       CALVE_PQ_CONVERTED_INTERVAL
};

enum { /* the members of the union LogicalType; a newer file may have others */
       CALVE_PQ_LOGICAL_NONE = 0,
       CALVE_PQ_LOGICAL_STRING = 1,
       CALVE_PQ_LOGICAL_MAP = 2,
       CALVE_PQ_LOGICAL_LIST = 3,
       CALVE_PQ_LOGICAL_ENUM = 4,
       CALVE_PQ_LOGICAL_DECIMAL = 5,
       CALVE_PQ_LOGICAL_DATE = 6,
       CALVE_PQ_LOGICAL_TIME = 7,
       CALVE_PQ_LOGICAL_TIMESTAMP = 8,
       CALVE_PQ_LOGICAL_INTEGER = 10,
       CALVE_PQ_LOGICAL_UNKNOWN = 11,
       CALVE_PQ_LOGICAL_JSON = 12,
       CALVE_PQ_LOGICAL_BSON = 13,
       CALVE_PQ_LOGICAL_UUID = 14,
       CALVE_PQ_LOGICAL_FLOAT16 = 15,
       CALVE_PQ_LOGICAL_VARIANT = 16,
       CALVE_PQ_LOGICAL_GEOMETRY = 17,
       CALVE_PQ_LOGICAL_GEOGRAPHY = 18
};

enum { CALVE_PQ_MILLIS = 1, CALVE_PQ_MICROS, CALVE_PQ_NANOS };        /* TimeUnit */
enum { CALVE_PQ_TYPE_ORDER = 1, CALVE_PQ_IEEE_754_TOTAL_ORDER };      /* ColumnOrder */
enum { CALVE_PQ_UNORDERED, CALVE_PQ_ASCENDING, CALVE_PQ_DESCENDING }; /* BoundaryOrder */

enum { CALVE_PQ_VARIANT_VERSION = 1 };

/* EdgeInterpolationAlgorithm, by Iceberg's names. */
enum { CALVE_PQ_EDGE_ALGORITHMS = 5 };
extern const char *const calve_pq_edge_algorithms[CALVE_PQ_EDGE_ALGORITHMS];

/* Only the members that belong to `kind` mean anything. */
typedef struct calve_pq_logical {
    int32_t kind;
    int32_t precision, scale; /* decimal */
    int32_t unit;             /* time, timestamp */
    int8_t is_adjusted_to_utc;
    int8_t bit_width, is_signed;  /* integer */
    int8_t specification_version; /* variant; optional */
    calve_bytes crs;              /* geometry, geography; optional */
    int32_t algorithm;            /* geography; optional */
} calve_pq_logical;

/* All but the name are optional. */
typedef struct calve_pq_element {
    calve_bytes name;
    int32_t type, type_length, repetition_type, num_children, converted_type, scale, precision, field_id;
    calve_pq_logical logical;
} calve_pq_element;

/* All are optional. */
typedef struct calve_pq_statistics {
    calve_bytes min, max; /* deprecated: in signed order whatever the type */
    calve_bytes min_value, max_value;
    int64_t null_count, nan_count;
    int8_t is_min_value_exact, is_max_value_exact;
} calve_pq_statistics;

#define CALVE_PQ_NO_STATISTICS                                                                               \
    ((calve_pq_statistics){                                                                                  \
        .null_count = -1, .nan_count = -1, .is_min_value_exact = -1, .is_max_value_exact = -1})

typedef struct calve_pq_encoding_stats {
    int32_t page_type, encoding, count;
} calve_pq_encoding_stats;

/* ColumnMetaData. */
typedef struct calve_pq_column_meta {
    int32_t type, codec;
    int32_t *encodings;
    size_t encoding_count;
    calve_bytes *path_in_schema;
    size_t path_length;
    int64_t num_values, total_uncompressed_size, total_compressed_size, data_page_offset;
    /* The rest are optional. */
    int64_t dictionary_page_offset, bloom_filter_offset;
    int32_t bloom_filter_length;
    calve_pq_statistics *statistics;
    calve_pq_encoding_stats *encoding_stats;
    size_t encoding_stats_count;
} calve_pq_column_meta;

/* ColumnChunk. All but `file_offset` are optional. */
typedef struct calve_pq_chunk {
    calve_bytes file_path;
    int64_t file_offset;
    calve_pq_column_meta *meta;
    int64_t offset_index_offset, column_index_offset;
    int32_t offset_index_length, column_index_length;
    bool encrypted; /* never written */
} calve_pq_chunk;

typedef struct calve_pq_row_group {
    calve_pq_chunk *columns;
    size_t column_count;
    int64_t total_byte_size, num_rows;
    int64_t file_offset, total_compressed_size; /* optional */
} calve_pq_row_group;

typedef struct calve_pq_key_value {
    calve_bytes key, value; /* the value is optional */
} calve_pq_key_value;

/* FileMetaData. */
typedef struct calve_pq_footer {
    int32_t version;
    calve_pq_element *schema; /* depth first, from the root */
    size_t schema_count;
    int64_t num_rows;
    calve_pq_row_group *row_groups;
    size_t row_group_count;
    /* The rest are optional. */
    calve_pq_key_value *key_values;
    size_t key_value_count;
    calve_bytes created_by;
    int32_t *column_orders;
    size_t column_order_count;
    bool encrypted; /* never written */
} calve_pq_footer;

/* PageHeader, with the members of its three kinds of inner header side by side. */
typedef struct calve_pq_page_header {
    int32_t type, uncompressed_page_size, compressed_page_size;
    bool has_crc;
    uint32_t crc;
    int32_t num_values, encoding;                                 /* data and dictionary pages */
    int32_t definition_level_encoding, repetition_level_encoding; /* version 1 */
    /* Version 2. */
    int32_t num_nulls, num_rows, definition_levels_byte_length, repetition_levels_byte_length;
    int8_t is_compressed; /* optional, and true when absent */
    /* Optional, in data pages. */
    bool has_statistics;
    calve_pq_statistics statistics;
} calve_pq_page_header;

typedef struct calve_pq_page_location {
    int64_t offset, first_row_index;
    int32_t compressed_page_size; /* with its header */
} calve_pq_page_location;

typedef struct calve_pq_offset_index {
    calve_pq_page_location *pages;
    size_t page_count;
} calve_pq_offset_index;

/* Parsing checks that every list has `page_count` items. */
typedef struct calve_pq_column_index {
    size_t page_count;
    int8_t *null_pages;
    calve_bytes *min_values, *max_values;
    int32_t boundary_order;
    int64_t *null_counts, *nan_counts; /* optional */
} calve_pq_column_index;

/* The parsers fail with CALVE_CORRUPT. Those that take a cursor move it past the structure. */
CALVE_MUST_USE calve_status calve_pq_footer_parse(calve_pq_footer *out, calve_arena *arena, calve_bytes bytes,
                                                  calve_error *err);
/* It also checks that the inner header fits `type`, and that no size or count is negative. */
CALVE_MUST_USE calve_status calve_pq_page_header_parse(calve_pq_page_header *out, calve_cursor *cursor,
                                                       calve_error *err);
CALVE_MUST_USE calve_status calve_pq_offset_index_parse(calve_pq_offset_index *out, calve_arena *arena,
                                                        calve_bytes bytes, calve_error *err);
CALVE_MUST_USE calve_status calve_pq_column_index_parse(calve_pq_column_index *out, calve_arena *arena,
                                                        calve_bytes bytes, calve_error *err);
/* BloomFilterHeader: gives the size of the bitset after it, a positive multiple of 32. Anything but an
 * uncompressed split-block filter over xxHash is CALVE_UNSUPPORTED. */
CALVE_MUST_USE calve_status calve_pq_bloom_header_parse(int32_t *num_bytes, calve_cursor *cursor,
                                                        calve_error *err);

/* These append. */
CALVE_MUST_USE calve_status calve_pq_footer_write(calve_buf *out, const calve_pq_footer *footer,
                                                  calve_error *err);
CALVE_MUST_USE calve_status calve_pq_page_header_write(calve_buf *out, const calve_pq_page_header *header,
                                                       calve_error *err);
CALVE_MUST_USE calve_status calve_pq_offset_index_write(calve_buf *out, const calve_pq_offset_index *index,
                                                        calve_error *err);
CALVE_MUST_USE calve_status calve_pq_column_index_write(calve_buf *out, const calve_pq_column_index *index,
                                                        calve_error *err);
CALVE_MUST_USE calve_status calve_pq_bloom_header_write(calve_buf *out, int32_t num_bytes, calve_error *err);

/* Between CompressionCodec and ours. LZO and unknown codecs are CALVE_UNSUPPORTED, by name. */
CALVE_MUST_USE calve_status calve_pq_codec_from_file(calve_codec *out, int32_t number, calve_error *err);
int32_t calve_pq_codec_number(calve_codec codec); /* CALVE_PQ_ABSENT for one that Parquet lacks */

#endif
