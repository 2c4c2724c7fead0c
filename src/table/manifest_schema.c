/* manifest_schema.c: the tables of the spec's "Manifests" and "Manifest Lists", and what both kinds of file
 * share. */
#include "table/manifest_schema.h"

#include <strings.h>

static const calve_type boolean = {CALVE_BOOLEAN}, int32 = {CALVE_INT}, int64 = {CALVE_LONG},
                        string = {CALVE_STRING}, binary = {CALVE_BINARY};

#define NESTED(nested_kind, ...)                                                                             \
    &(const calve_type) {                                                                                    \
        .kind = (nested_kind), .field_count = sizeof((calve_field[]){__VA_ARGS__}) / sizeof(calve_field),    \
        .fields = (const calve_field[]) {                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
#define LIST(id, type) NESTED(CALVE_LIST, {id, "element", type, true})
#define BY_COLUMN(key_id, type)                                                                              \
    NESTED(CALVE_MAP, {key_id, "key", &int32, true}, {(key_id) + 1, "value", type, true})

typedef struct {
    const char *use; /* in v1, v2 and v3: r for required, o for optional, - for not written */
    calve_field field;
} declaration;

static const declaration entry_fields[ENTRY_FIELDS] = {
    [ENTRY_STATUS] = {"rrr", {0, "status", &int32}},
    [ENTRY_SNAPSHOT_ID] = {"roo", {1, "snapshot_id", &int64}},
    [ENTRY_SEQUENCE] = {"-oo", {3, "sequence_number", &int64}},
    [ENTRY_FILE_SEQUENCE] = {"-oo", {4, "file_sequence_number", &int64}},
    [ENTRY_FILE] = {"rrr", {2, "data_file"}},
};

static const declaration file_fields[FILE_FIELDS] = {
    [FILE_CONTENT] = {"-rr", {134, "content", &int32}},
    [FILE_PATH] = {"rrr", {100, "file_path", &string}},
    [FILE_FORMAT] = {"rrr", {101, "file_format", &string}},
    [FILE_PARTITION] = {"rrr", {102, "partition"}},
    [FILE_RECORD_COUNT] = {"rrr", {103, "record_count", &int64}},
    [FILE_SIZE] = {"rrr", {104, "file_size_in_bytes", &int64}},
    [FILE_BLOCK_SIZE] = {"r--", {105, "block_size_in_bytes", &int64}},
    [FILE_COLUMN_SIZES] = {"ooo", {108, "column_sizes", BY_COLUMN(117, &int64)}},
    [FILE_VALUE_COUNTS] = {"ooo", {109, "value_counts", BY_COLUMN(119, &int64)}},
    [FILE_NULL_COUNTS] = {"ooo", {110, "null_value_counts", BY_COLUMN(121, &int64)}},
    [FILE_NAN_COUNTS] = {"ooo", {137, "nan_value_counts", BY_COLUMN(138, &int64)}},
    [FILE_LOWER_BOUNDS] = {"ooo", {125, "lower_bounds", BY_COLUMN(126, &binary)}},
    [FILE_UPPER_BOUNDS] = {"ooo", {128, "upper_bounds", BY_COLUMN(129, &binary)}},
    [FILE_KEY_METADATA] = {"ooo", {131, "key_metadata", &binary}},
    [FILE_SPLIT_OFFSETS] = {"ooo", {132, "split_offsets", LIST(133, &int64)}},
    [FILE_EQUALITY_IDS] = {"-oo", {135, "equality_ids", LIST(136, &int32)}},
    [FILE_SORT_ORDER_ID] = {"ooo", {140, "sort_order_id", &int32}},
    [FILE_FIRST_ROW_ID] = {"--o", {142, "first_row_id", &int64}},
    [FILE_REFERENCED] = {"-oo", {143, "referenced_data_file", &string}},
    [FILE_CONTENT_OFFSET] = {"--o", {144, "content_offset", &int64}},
    [FILE_CONTENT_SIZE] = {"--o", {145, "content_size_in_bytes", &int64}},
};

static const calve_field summary_fields[SUMMARY_FIELDS] = {
    [SUMMARY_NULL] = {509, "contains_null", &boolean, true},
    [SUMMARY_NAN] = {518, "contains_nan", &boolean},
    [SUMMARY_LOWER] = {510, "lower_bound", &binary},
    [SUMMARY_UPPER] = {511, "upper_bound", &binary},
};
static const calve_type summary = {CALVE_STRUCT, .field_count = SUMMARY_FIELDS, .fields = summary_fields};

static const declaration list_fields[LIST_FIELDS] = {
    [LIST_PATH] = {"rrr", {500, "manifest_path", &string}},
    [LIST_LENGTH] = {"rrr", {501, "manifest_length", &int64}},
    [LIST_SPEC_ID] = {"rrr", {502, "partition_spec_id", &int32}},
    [LIST_CONTENT] = {"-rr", {517, "content", &int32}},
    [LIST_SEQUENCE] = {"-rr", {515, "sequence_number", &int64}},
    [LIST_MIN_SEQUENCE] = {"-rr", {516, "min_sequence_number", &int64}},
    [LIST_SNAPSHOT_ID] = {"orr", {503, "added_snapshot_id", &int64}},
    [LIST_ADDED_FILES] = {"orr", {504, "added_files_count", &int32}},
    [LIST_EXISTING_FILES] = {"orr", {505, "existing_files_count", &int32}},
    [LIST_DELETED_FILES] = {"orr", {506, "deleted_files_count", &int32}},
    [LIST_ADDED_ROWS] = {"orr", {512, "added_rows_count", &int64}},
    [LIST_EXISTING_ROWS] = {"orr", {513, "existing_rows_count", &int64}},
    [LIST_DELETED_ROWS] = {"orr", {514, "deleted_rows_count", &int64}},
    [LIST_PARTITIONS] = {"ooo", {507, "partitions", LIST(508, &summary)}},
    [LIST_KEY_METADATA] = {"ooo", {519, "key_metadata", &binary}},
    [LIST_FIRST_ROW_ID] = {"--o", {520, "first_row_id", &int64}},
};

const char *const calve_format_names[] = {"PARQUET", "AVRO", "PUFFIN", "ORC"};

/* `inner` is the type of the field that was declared without one. */
static void lay_out(calve_record_layout *out, const declaration *declared, size_t count, int version,
                    const calve_type *inner) {
    assert(version >= CALVE_ANY_VERSION && version <= 3);
    out->type = (calve_type){CALVE_STRUCT, .fields = out->fields};
    for (size_t i = 0; i < count; i++) {
        const char *use = declared[i].use;
        if (version && use[version - 1] == '-') continue;
        calve_field *field = &out->fields[out->type.field_count];
        out->numbers[out->type.field_count++] = (uint8_t)i;
        *field = declared[i].field;
        field->required = version ? use[version - 1] == 'r' : strcmp(use, "rrr") == 0;
        if (!field->type) field->type = inner;
    }
}

void calve_entry_layout(calve_record_layout *entry, calve_record_layout *file, const calve_type *partition,
                        int version) {
    lay_out(file, file_fields, FILE_FIELDS, version, partition);
    lay_out(entry, entry_fields, ENTRY_FIELDS, version, &file->type);
}

void calve_list_layout(calve_record_layout *list, int version) {
    lay_out(list, list_fields, LIST_FIELDS, version, NULL);
}

static void close_file(void *file) {
    calve_file_close(file);
}

static void free_buf(void *buf) {
    calve_buf_free(buf);
}

calve_status calve_manifest_file_load(calve_avro_file *out, calve_arena *arena, calve_io *io,
                                      const calve_metadata *metadata, const char *path, calve_error *err) {
    calve_buf *raw = CALVE_ARENA_NEW(arena, calve_buf, 1);
    calve_file *file;
    CALVE_TRY(calve_allocated(raw, err));
    CALVE_TRY(calve_arena_own(arena, raw, free_buf, err));
    CALVE_TRY(calve_io_read_all(raw, io, path, err));
    CALVE_TRY(calve_file_of_bytes(&file, path, calve_buf_view(raw), err));
    CALVE_TRY(calve_arena_own(arena, file, close_file, err));
    return calve_error_wrap(err, calve_avro_file_open(out, arena, file, metadata->avro_schemas, err), "%s",
                            path);
}

calve_status calve_manifest_file_create(calve_avro_encoder *e, calve_sink **sink, calve_io *io,
                                        const char *path, const calve_metadata *metadata,
                                        const calve_type *schema, const char *name, const calve_props *header,
                                        calve_error *err) {
    static const struct {
        const char *name;
        calve_codec codec;
    } codecs[] = {{"gzip", CALVE_CODEC_DEFLATE},
                  {"zstd", CALVE_CODEC_ZSTD},
                  {"snappy", CALVE_CODEC_SNAPPY},
                  {"uncompressed", CALVE_CODEC_NONE}};
    static const char codec_key[] = "write.manifest.compression-codec",
                      level_key[] = "write.manifest.compression-level";
    const char *codec = calve_props_get(&metadata->properties, codec_key, "gzip");
    int64_t level;
    CALVE_TRY(calve_props_int(&level, &metadata->properties, level_key, CALVE_DEFAULT_LEVEL, err));
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++) {
        if (strcasecmp(codec, codecs[i].name) != 0) continue;
        CALVE_TRY(calve_io_create(sink, io, path, err));
        (*sink)->may_lag = true;
        return calve_avro_encoder_open(e, *sink, schema, name, header, codecs[i].codec, (int)level, err);
    }
    return calve_error_set(err, CALVE_INVALID, "%s is \"%s\", not gzip, zstd, snappy or uncompressed",
                           codec_key, codec);
}

calve_status calve_put_fields(calve_avro_encoder *e, const calve_type *type, const uint8_t *numbers,
                              const calve_value *values, calve_put_nested_fn nested, void *context,
                              calve_error *err) {
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        size_t number = numbers ? numbers[i] : i;
        if (!values[number].valid && field->required)
            return calve_error_set(err, CALVE_INVALID, "the required field \"%s\" has no value", field->name);
        calve_avro_put_presence(e, field, values[number].valid);
        if (!values[number].valid) continue;
        CALVE_TRY(calve_type_is_nested(field->type) ? nested(context, e, number, err)
                                                    : calve_avro_put_value(e, field, &values[number], err));
    }
    return CALVE_OK;
}

calve_status calve_keep_bytes(calve_bytes *out, calve_arena *arena, const calve_value *value,
                              calve_error *err) {
    *out = (calve_bytes){0};
    if (!value->valid) return CALVE_OK;
    *out = (calve_bytes){(const uint8_t *)calve_arena_text(arena, value->bytes), value->bytes.size};
    return calve_allocated(out->data, err);
}

calve_status calve_keep_path(const char **out, calve_arena *arena, const calve_value *value,
                             calve_error *err) {
    *out = NULL;
    if (!value->valid) return CALVE_OK;
    if (!value->bytes.size || memchr(value->bytes.data, 0, value->bytes.size))
        return calve_error_set(err, CALVE_CORRUPT, "a path is empty or holds a NUL");
    return calve_allocated(*out = calve_arena_text(arena, value->bytes), err);
}
