/* writer.c: Avro data and delete files. Like Java's, they carry a row count and no column metrics. */
#include "format/avro/encode.h"
#include "format/backend.h"

typedef struct {
    calve_writer base;
    const calve_type *schema;
    calve_avro_encoder encoder;
} avro_writer;

static calve_status put_field(calve_avro_encoder *e, const calve_field *field, const calve_column *column,
                              size_t row, calve_error *err);

static calve_status put_children(calve_avro_encoder *e, const calve_type *type, const calve_column *column,
                                 size_t row, calve_error *err) {
    for (size_t i = 0; i < type->field_count; i++)
        CALVE_TRY(put_field(e, &type->fields[i], &column->children[i], row, err));
    return CALVE_OK;
}

static calve_status put_field(calve_avro_encoder *e, const calve_field *field, const calve_column *column,
                              size_t row, calve_error *err) {
    const calve_type *type = field->type;
    bool present = !calve_column_is_null(column, row);
    if (!present && field->required)
        return calve_error_set(err, CALVE_INVALID, "the required field \"%s\" is NULL", field->name);
    calve_avro_put_presence(e, field, present);
    if (!present) return CALVE_OK;
    if (!calve_type_is_nested(type)) {
        calve_value value = calve_column_get(column, row);
        return calve_avro_put_value(e, field, &value, err);
    }
    if (!calve_type_is_repeated(type)) return put_children(e, type, column, row, err);
    int32_t first = calve_column_offsets(column)[row], end = calve_column_offsets(column)[row + 1];
    if (end > first) calve_avro_put_long(e, end - first);
    for (int32_t item = first; item < end; item++)
        CALVE_TRY(put_children(e, type, column, (size_t)item, err));
    calve_avro_put_long(e, 0);
    return CALVE_OK;
}

static calve_status write_batch(calve_writer *base, const calve_column *batch, calve_error *err) {
    avro_writer *writer = (avro_writer *)base;
    for (size_t row = 0; row < batch->length; row++) {
        CALVE_TRY(put_children(&writer->encoder, writer->schema, batch, row, err));
        CALVE_TRY(calve_avro_end_record(&writer->encoder, err));
    }
    return CALVE_OK;
}

static uint64_t estimate_size(const calve_writer *base) {
    const calve_avro_encoder *e = &((const avro_writer *)base)->encoder;
    return e->sink->size + e->block.size;
}

static calve_status finish(calve_written *out, calve_arena *arena, calve_writer *base, calve_error *err) {
    (void)arena;
    calve_avro_encoder *e = &((avro_writer *)base)->encoder;
    CALVE_TRY(calve_avro_encoder_finish(e, err));
    *out = (calve_written){.record_count = e->row_count, .file_size = (int64_t)e->sink->size};
    return CALVE_OK;
}

static void free_writer(calve_writer *base) {
    calve_avro_encoder_free(&((avro_writer *)base)->encoder);
    calve_free(base);
}

static calve_status describe(calve_props *metadata, calve_arena *arena, const calve_type *schema,
                             calve_error *err) {
    json_t *json;
    CALVE_TRY(calve_type_to_json(&json, schema, err));
    size_t size = json_dumpb(json, NULL, 0, JSON_COMPACT);
    char *text = CALVE_ARENA_NEW(arena, char, size + 1);
    bool spelled = text && size && json_dumpb(json, text, size, JSON_COMPACT) == size;
    json_decref(json);
    return spelled ? calve_props_set(metadata, arena, "iceberg.schema", text, err) : calve_error_nomem(err);
}

calve_status calve_avro_writer_open(calve_writer **out, calve_sink *sink, const calve_type *schema,
                                    const calve_write_options *options, calve_error *err) {
    *out = NULL;
    avro_writer *writer = CALVE_NEW(avro_writer, 1);
    CALVE_TRY(calve_allocated(writer, err));
    *writer = (avro_writer){{write_batch, estimate_size, finish, free_writer}, schema};
    calve_arena arena = {0};
    calve_props metadata = {0};
    calve_status st;
    CALVE_CHECK(describe(&metadata, &arena, schema, err));
    CALVE_CHECK(calve_props_set_all(&metadata, &arena, &options->metadata, err));
    CALVE_CHECK(calve_avro_encoder_open(&writer->encoder, sink, schema, "table", &metadata, options->codec,
                                        options->level, err));
    *out = &writer->base;
done:
    if (st != CALVE_OK) free_writer(&writer->base);
    calve_arena_free(&arena);
    return st;
}
