/* writer.c: a table's write properties as options, and the dispatch to each format's writer. */
#include "format/writer.h"

#include <stdio.h>
#include <strings.h>

#include "format/backend.h"

enum {
    ROW_GROUP_BYTES = 128 << 20,
    PAGE_BYTES = 1 << 20,
    PAGE_ROWS = 20000,
    DICTIONARY_BYTES = 2 << 20,
    AVRO_ZSTD_LEVEL = 1,
    MAX_SIZE_SETTING = 1 << 30 /* a page's size is a signed 32-bit number */
};

typedef struct setting {
    char key[64];
    const char *value; /* or NULL */
} setting;

/* write.NAME, unless a delete file has write.delete.NAME. */
static setting find_setting(const calve_props *properties, bool for_deletes, const char *name) {
    setting found;
    (void)snprintf(found.key, sizeof found.key, "write.%s%s", for_deletes ? "delete." : "", name);
    found.value = calve_props_get(properties, found.key, NULL);
    return found.value || !for_deletes ? found : find_setting(properties, false, name);
}

static calve_status read_size(int64_t *out, const calve_props *properties, bool for_deletes, const char *name,
                              int64_t fallback, calve_error *err) {
    setting found = find_setting(properties, for_deletes, name);
    CALVE_TRY(calve_props_int(out, properties, found.key, fallback, err));
    if (*out > 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "property %s must be positive, not %s", found.key,
                           found.value);
}

static calve_status read_format(calve_write_options *out, bool for_deletes, calve_error *err) {
    setting found = find_setting(out->properties, for_deletes, "format.default");
    if (!found.value || strcasecmp(found.value, "parquet") == 0)
        out->format = CALVE_PARQUET;
    else if (strcasecmp(found.value, "avro") == 0)
        out->format = CALVE_AVRO;
    else
        return calve_error_set(
            err, strcasecmp(found.value, "orc") == 0 ? CALVE_UNSUPPORTED : CALVE_INVALID,
            "property %s is '%s', but Calve writes Parquet and Avro, and not ORC or any other format",
            found.key, found.value);
    return CALVE_OK;
}

static calve_status read_codec(calve_write_options *out, bool for_deletes, calve_error *err) {
    static const struct {
        const char *name;
        calve_codec parquet, avro;
        bool in_avro;
    } codecs[] = {
        {"zstd", CALVE_CODEC_ZSTD, CALVE_CODEC_ZSTD, true},
        {"gzip", CALVE_CODEC_GZIP, CALVE_CODEC_DEFLATE, true},
        {"snappy", CALVE_CODEC_SNAPPY, CALVE_CODEC_SNAPPY, true},
        {"uncompressed", CALVE_CODEC_NONE, CALVE_CODEC_NONE, true},
        {"brotli", CALVE_CODEC_BROTLI},
        {"lz4_raw", CALVE_CODEC_LZ4_RAW},
        {"lz4", CALVE_CODEC_LZ4_RAW}, /* Parquet has deprecated its first LZ4 for this one */
    };
    bool avro = out->format == CALVE_AVRO;
    setting found = find_setting(out->properties, for_deletes,
                                 avro ? "avro.compression-codec" : "parquet.compression-codec");
    out->codec_is_default = !found.value;
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++) {
        if (strcasecmp(found.value ? found.value : "gzip", codecs[i].name) != 0 ||
            (avro && !codecs[i].in_avro))
            continue;
        out->codec = avro ? codecs[i].avro : codecs[i].parquet;
        return CALVE_OK;
    }
    return calve_error_set(err, CALVE_UNSUPPORTED,
                           "property %s is '%s', but must be zstd, gzip, snappy%s or uncompressed", found.key,
                           found.value, avro ? "" : ", lz4, brotli");
}

static calve_status read_level(calve_write_options *out, bool for_deletes, calve_error *err) {
    bool avro = out->format == CALVE_AVRO;
    setting found = find_setting(out->properties, for_deletes,
                                 avro ? "avro.compression-level" : "parquet.compression-level");
    int64_t level = avro && out->codec == CALVE_CODEC_ZSTD ? AVRO_ZSTD_LEVEL : CALVE_DEFAULT_LEVEL;
    CALVE_TRY(calve_props_int(&level, out->properties, found.key, level, err));
    if (level < INT32_MIN || level > INT32_MAX)
        return calve_error_set(err, CALVE_INVALID, "property %s is out of range: %s", found.key, found.value);
    out->level = (int)level;
    return CALVE_OK;
}

static calve_status read_page_version(calve_write_options *out, bool for_deletes, calve_error *err) {
    setting found = find_setting(out->properties, for_deletes, "parquet.page-version");
    out->v2_pages = found.value && strcasecmp(found.value, "v2") == 0;
    if (!found.value || out->v2_pages || strcasecmp(found.value, "v1") == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "property %s is '%s', but must be v1 or v2", found.key,
                           found.value);
}

calve_status calve_write_options_init(calve_write_options *out, const calve_props *properties,
                                      const calve_type *table_schema, bool for_deletes, calve_error *err) {
    static const calve_props none = {0};
    if (!properties) properties = &none;
    *out = (calve_write_options){.properties = properties, .table_schema = table_schema};
    CALVE_TRY(read_format(out, for_deletes, err));
    CALVE_TRY(read_codec(out, for_deletes, err));
    CALVE_TRY(read_level(out, for_deletes, err));
    CALVE_TRY(read_page_version(out, for_deletes, err));
    CALVE_TRY(read_size(&out->row_group_bytes, properties, for_deletes, "parquet.row-group-size-bytes",
                        ROW_GROUP_BYTES, err));
    CALVE_TRY(
        read_size(&out->page_bytes, properties, for_deletes, "parquet.page-size-bytes", PAGE_BYTES, err));
    CALVE_TRY(read_size(&out->page_rows, properties, for_deletes, "parquet.page-row-limit", PAGE_ROWS, err));
    CALVE_TRY(read_size(&out->dictionary_bytes, properties, for_deletes, "parquet.dict-size-bytes",
                        DICTIONARY_BYTES, err));
    out->page_bytes = CALVE_MIN(out->page_bytes, MAX_SIZE_SETTING);
    out->dictionary_bytes = CALVE_MIN(out->dictionary_bytes, MAX_SIZE_SETTING);
    return CALVE_OK;
}

calve_status calve_writer_open(calve_writer **out, calve_sink *sink, const calve_type *schema,
                               const calve_write_options *options, calve_pool *pool, calve_error *err) {
    *out = NULL;
    if (options->format == CALVE_PARQUET)
        return calve_parquet_writer_open(out, sink, schema, options, pool, err);
    if (options->format == CALVE_AVRO) return calve_avro_writer_open(out, sink, schema, options, err);
    return calve_error_set(err, CALVE_UNSUPPORTED, "%s: rows are written only as Parquet or Avro",
                           sink->path);
}

calve_status calve_writer_write(calve_writer *writer, const calve_column *batch, calve_error *err) {
    return writer->write(writer, batch, err);
}

uint64_t calve_writer_size(const calve_writer *writer) {
    return writer->size(writer);
}

calve_status calve_writer_finish(calve_written *out, calve_arena *arena, calve_writer *writer,
                                 calve_error *err) {
    *out = (calve_written){0};
    return writer->finish(out, arena, writer, err);
}

void calve_writer_free(calve_writer *writer) {
    if (writer) writer->free(writer);
}
