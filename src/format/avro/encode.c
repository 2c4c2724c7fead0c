/* encode.c: see encode.h. */
#include "format/avro/encode.h"

#include "base/hash.h"
#include "column/scalar.h"

enum { BLOCK_BYTES = 128 << 10, BLOCK_ROWS = 1 << 20 };

static void put_raw(calve_avro_encoder *e, const void *data, size_t size) {
    calve_error unused;
    e->out_of_memory |= calve_buf_append(&e->block, data, size, &unused) != CALVE_OK;
}

void calve_avro_put_long(calve_avro_encoder *e, int64_t value) {
    calve_error unused;
    e->out_of_memory |= calve_buf_append_varint(&e->block, calve_zigzag(value), &unused) != CALVE_OK;
}

void calve_avro_put_bytes(calve_avro_encoder *e, calve_bytes bytes) {
    calve_avro_put_long(e, (int64_t)bytes.size);
    put_raw(e, bytes.data, bytes.size);
}

void calve_avro_put_presence(calve_avro_encoder *e, const calve_field *field, bool present) {
    if (!field->required && field->type->kind != CALVE_UNKNOWN) calve_avro_put_long(e, present);
}

calve_status calve_avro_put_value(calve_avro_encoder *e, const calve_field *field, const calve_value *value,
                                  calve_error *err) {
    const calve_type *type = field->type;
    uint8_t bytes[sizeof(calve_int128)];
    size_t size;
    switch (type->kind) {
    case CALVE_UNKNOWN: return CALVE_OK;
    case CALVE_BOOLEAN: put_raw(e, &(uint8_t){value->integer != 0}, 1); return CALVE_OK;
    case CALVE_FLOAT: put_raw(e, &(float){(float)value->real}, sizeof(float)); return CALVE_OK;
    case CALVE_DOUBLE: put_raw(e, &value->real, sizeof value->real); return CALVE_OK;
    case CALVE_DECIMAL:
        size = calve_decimal_bytes(type->precision);
        if (calve_decimal_minimal_bytes(value->decimal) > size) break;
        calve_decimal_store_be(bytes, size, value->decimal);
        put_raw(e, bytes, size);
        return CALVE_OK;
    case CALVE_UUID:
    case CALVE_FIXED:
        if (value->bytes.size != calve_type_width(type)) break;
        put_raw(e, value->bytes.data, value->bytes.size);
        return CALVE_OK;
    default:
        if (calve_type_has_bytes(type))
            calve_avro_put_bytes(e, value->bytes);
        else
            calve_avro_put_long(e, value->integer);
        return CALVE_OK;
    }
    return calve_error_set(err, CALVE_INVALID, "a value of \"%s\" does not fit %s", field->name,
                           CALVE_TYPE_NAME(type));
}

static void put_property(calve_avro_encoder *e, const char *key, const char *value) {
    calve_avro_put_bytes(e, calve_bytes_of(key));
    calve_avro_put_bytes(e, calve_bytes_of(value));
}

calve_status calve_avro_encoder_open(calve_avro_encoder *e, calve_sink *sink, const calve_type *schema,
                                     const char *name, const calve_props *metadata, calve_codec codec,
                                     int level, calve_error *err) {
    /* Iceberg calls Avro's deflate "gzip". */
    *e = (calve_avro_encoder){sink, codec == CALVE_CODEC_GZIP ? CALVE_CODEC_DEFLATE : codec, level};
    const char *codec_name = calve_avro_codec_name(e->codec);
    if (!codec_name)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "Avro files take only gzip, snappy, zstd or no compression");
    /* The marker need only be unlikely in the data, and a file's name has a UUID in it. */
    XXH128_hash_t marker = XXH3_128bits(sink->path, strlen(sink->path));
    memcpy(e->sync, &marker, sizeof e->sync);

    CALVE_TRY(calve_avro_schema_format(&e->packed, schema, name, err));
    put_raw(e, "Obj\1", 4);
    calve_avro_put_long(e, (int64_t)metadata->count + 2);
    put_property(e, "avro.schema", calve_buf_text(&e->packed));
    put_property(e, "avro.codec", codec_name);
    for (size_t i = 0; i < metadata->count; i++)
        put_property(e, metadata->items[i].key, metadata->items[i].value);
    calve_avro_put_long(e, 0);
    put_raw(e, e->sync, sizeof e->sync);
    if (e->out_of_memory) return calve_error_nomem(err);
    CALVE_TRY(calve_sink_write(sink, calve_buf_view(&e->block), err));
    calve_buf_clear(&e->block);
    return CALVE_OK;
}

static calve_status flush(calve_avro_encoder *e, calve_error *err) {
    calve_bytes body = calve_buf_view(&e->block);
    if (e->codec != CALVE_CODEC_NONE) {
        calve_buf_clear(&e->packed);
        CALVE_TRY(calve_compress(&e->packed, e->codec, e->level, body, err));
        if (e->codec == CALVE_CODEC_SNAPPY) {
            uint8_t checksum[4];
            calve_store_be32(checksum, calve_crc32(0, body));
            CALVE_TRY(calve_buf_append(&e->packed, checksum, sizeof checksum, err));
        }
        body = calve_buf_view(&e->packed);
    }
    uint8_t frame[20], *end = calve_store_varint(frame, calve_zigzag(e->block_rows));
    end = calve_store_varint(end, calve_zigzag((int64_t)body.size));
    CALVE_TRY(calve_sink_write(e->sink, (calve_bytes){frame, (size_t)(end - frame)}, err));
    CALVE_TRY(calve_sink_write(e->sink, body, err));
    calve_buf_clear(&e->block);
    e->block_rows = 0;
    return calve_sink_write(e->sink, (calve_bytes){e->sync, sizeof e->sync}, err);
}

calve_status calve_avro_end_record(calve_avro_encoder *e, calve_error *err) {
    if (e->out_of_memory) return calve_error_nomem(err);
    e->row_count++;
    e->block_rows++;
    return e->block.size >= BLOCK_BYTES || e->block_rows >= BLOCK_ROWS ? flush(e, err) : CALVE_OK;
}

calve_status calve_avro_encoder_finish(calve_avro_encoder *e, calve_error *err) {
    if (e->block_rows) CALVE_TRY(flush(e, err));
    return calve_sink_finish(e->sink, err);
}

void calve_avro_encoder_free(calve_avro_encoder *e) {
    calve_buf_free(&e->block);
    calve_buf_free(&e->packed);
}
