/* arrow_export.c: schemas, batches and streams out to Arrow.
 *
 * Every node owns its memory, since a consumer may move a child out and release it after the parent. */
#include <errno.h>
#include <stdio.h>

#include "base/bitset.h"
#include "base/mem.h"
#include "column/arrow.h"
#include "column/text.h"

enum { SLAB_BYTES = 4 << 20 }; /* from this size, the buffers of a batch are allocated together */

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    calve_arena_free(schema->private_data);
    calve_free(schema->private_data);
    schema->release = NULL;
}

static const char *format_of(calve_arena *arena, const calve_type *type) {
    static const char *const FORMATS[] = {[CALVE_UNKNOWN] = "n",
                                          [CALVE_BOOLEAN] = "b",
                                          [CALVE_INT] = "i",
                                          [CALVE_LONG] = "l",
                                          [CALVE_FLOAT] = "f",
                                          [CALVE_DOUBLE] = "g",
                                          [CALVE_DATE] = "tdD",
                                          [CALVE_TIME] = "ttu",
                                          [CALVE_TIMESTAMP] = "tsu:",
                                          [CALVE_TIMESTAMPTZ] = "tsu:UTC",
                                          [CALVE_TIMESTAMP_NS] = "tsn:",
                                          [CALVE_TIMESTAMPTZ_NS] = "tsn:UTC",
                                          [CALVE_UUID] = "w:16",
                                          [CALVE_STRING] = "u",
                                          [CALVE_BINARY] = "z",
                                          [CALVE_GEOMETRY] = "z",
                                          [CALVE_GEOGRAPHY] = "z",
                                          [CALVE_VARIANT] = "+s",
                                          [CALVE_STRUCT] = "+s",
                                          [CALVE_LIST] = "+l",
                                          [CALVE_MAP] = "+m"};
    if (type->kind == CALVE_DECIMAL)
        return calve_arena_printf(arena, "d:%d,%d", type->precision, type->scale);
    return type->kind == CALVE_FIXED ? calve_arena_printf(arena, "w:%d", type->length) : FORMATS[type->kind];
}

/* Metadata is a count of pairs, and then each text after its length. */
static calve_status add_metadata(calve_buf *metadata, const char *key, const char *value, calve_error *err) {
    if (!metadata->size) CALVE_TRY(calve_buf_fill(metadata, 0, sizeof(int32_t), err));
    metadata->data[0]++;
    for (int i = 0; i < 2; i++) {
        const char *text = i ? value : key;
        CALVE_TRY(calve_buf_append(metadata, &(int32_t){(int32_t)strlen(text)}, sizeof(int32_t), err));
        CALVE_TRY(calve_buf_append_text(metadata, text, err));
    }
    return CALVE_OK;
}

static calve_status describe_spatial(calve_buf *json, const calve_type *type, calve_error *err) {
    const char *crs = type->parameters && *type->parameters ? type->parameters : "OGC:CRS84";
    const char *comma = type->kind == CALVE_GEOGRAPHY ? strrchr(crs, ',') : NULL;
    CALVE_TRY(calve_buf_append_text(json, "{\"crs\":", err));
    CALVE_TRY(calve_json_quote(
        json, (calve_bytes){(const uint8_t *)crs, comma ? (size_t)(comma - crs) : strlen(crs)}, err));
    if (type->kind == CALVE_GEOGRAPHY) {
        CALVE_TRY(calve_buf_append_text(json, ",\"edges\":", err));
        CALVE_TRY(
            calve_json_quote(json, calve_bytes_of(comma ? comma + strspn(comma, ", ") : "spherical"), err));
    }
    return calve_buf_append_text(json, "}", err);
}

static calve_status export_metadata(const char **out, calve_arena *arena, const calve_field *field,
                                    calve_error *err) {
    calve_kind kind = field->type->kind;
    bool spatial = kind == CALVE_GEOMETRY || kind == CALVE_GEOGRAPHY;
    calve_buf metadata = {0}, parameters = {0};
    calve_status st = CALVE_OK;
    char id[16];
    snprintf(id, sizeof id, "%d", field->id);
    if (field->id != CALVE_NO_ID) CALVE_CHECK(add_metadata(&metadata, "PARQUET:field_id", id, err));
    if (spatial) CALVE_CHECK(describe_spatial(&parameters, field->type, err));
    if (spatial || kind == CALVE_UUID || kind == CALVE_VARIANT) {
        const char *name = spatial              ? "geoarrow.wkb"
                           : kind == CALVE_UUID ? "arrow.uuid"
                                                : "arrow.parquet.variant";
        CALVE_CHECK(add_metadata(&metadata, "ARROW:extension:name", name, err));
        CALVE_CHECK(add_metadata(&metadata, "ARROW:extension:metadata", calve_buf_text(&parameters), err));
    }
    if (metadata.size)
        st = calve_allocated(*out = calve_arena_copy(arena, metadata.data, metadata.size), err);
done:
    calve_buf_free(&metadata);
    calve_buf_free(&parameters);
    return st;
}

/* After a failure `out` may still need releasing, as may the result of export_array(). */
static calve_status export_field(struct ArrowSchema *out, const calve_field *field, calve_error *err) {
    const calve_type *type = field->type;
    calve_arena *arena = CALVE_NEW(calve_arena, 1);
    CALVE_TRY(calve_allocated(arena, err));
    *out = (struct ArrowSchema){
        .flags = field->required ? 0 : ARROW_FLAG_NULLABLE, .release = release_schema, .private_data = arena};
    CALVE_TRY(calve_allocated(out->format = format_of(arena, type), err));
    CALVE_TRY(calve_allocated(out->name = calve_arena_strdup(arena, field->name), err));
    CALVE_TRY(export_metadata(&out->metadata, arena, field, err));

    /* Arrow puts a struct between a map and its keys and values. */
    calve_type pair = {CALVE_STRUCT, .field_count = 2, .fields = type->fields};
    calve_field entries = {CALVE_NO_ID, "entries", &pair, true};
    size_t count = type->kind == CALVE_MAP ? 1 : type->field_count;
    struct ArrowSchema *children = CALVE_ARENA_NEW(arena, struct ArrowSchema, count);
    CALVE_TRY(calve_allocated(children, err));
    CALVE_TRY(calve_allocated(out->children = CALVE_ARENA_NEW(arena, struct ArrowSchema *, count), err));
    for (size_t i = 0; i < count; i++) {
        out->children[out->n_children++] = &children[i];
        CALVE_TRY(export_field(&children[i], type->kind == CALVE_MAP ? &entries : &type->fields[i], err));
    }
    return CALVE_OK;
}

calve_status calve_arrow_export_schema(struct ArrowSchema *out, const calve_type *type, calve_error *err) {
    *out = (struct ArrowSchema){0};
    calve_status st = export_field(out, &(calve_field){CALVE_NO_ID, "", type, true}, err);
    if (st != CALVE_OK && out->release) out->release(out);
    return st;
}

typedef struct {
    const void *buffers[3];
    calve_loan *loan;             /* if the last buffer is lent */
    struct ArrowArray children[]; /* and then a pointer to each */
} array_node;

static void release_array(struct ArrowArray *array) {
    array_node *node = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (node->children[i].release) node->children[i].release(&node->children[i]);
    for (int64_t i = 0; i < array->n_buffers - (node->loan != NULL); i++)
        calve_free((void *)node->buffers[i]);
    calve_loan_release(node->loan);
    calve_free(node);
    array->release = NULL;
}

static calve_status new_array(struct ArrowArray *out, size_t length, size_t child_count, calve_error *err) {
    array_node *node =
        calve_calloc(1, sizeof *node + child_count * (sizeof *node->children + sizeof *out->children));
    CALVE_TRY(calve_allocated(node, err));
    *out = (struct ArrowArray){.length = (int64_t)length,
                               .n_buffers = 1,
                               .n_children = (int64_t)child_count,
                               .buffers = node->buffers,
                               .children = (void *)(node->children + child_count),
                               .release = release_array,
                               .private_data = node};
    for (size_t i = 0; i < child_count; i++) out->children[i] = &node->children[i];
    return CALVE_OK;
}

static calve_status pack_bits(const void **out, const uint8_t *mask, size_t count, calve_error *err) {
    calve_bitset bits = {0};
    CALVE_TRY(calve_bitset_init(&bits, count, false, err));
    calve_bitset_from_mask(&bits, 0, mask, count);
    *out = bits.words;
    return CALVE_OK;
}

static size_t with_margin(size_t size) {
    return size + size / 32 + sizeof(int32_t);
}

/* The consumer may keep the buffer for long, so one that is mostly empty gives the rest back first. */
static calve_status move_buffer(struct ArrowArray *out, calve_buf *buf, calve_slab *slab, calve_error *err) {
    array_node *node = out->private_data;
    bool shrinks = !buf->loan && buf->capacity / 2 > buf->size + 1024;
    void *data = shrinks ? calve_realloc(buf->data, buf->size) : buf->data;
    CALVE_TRY(calve_allocated(node->buffers[out->n_buffers++] = data, err));
    node->loan = buf->loan;
    /* The next batch will be much like this one. An empty column still has one offset. */
    size_t expected = with_margin(buf->loan ? 0 : buf->size);
    *buf = (calve_buf){.data = calve_slab_take(slab, expected + CALVE_BUF_SLACK)};
    if (buf->data) buf->capacity = expected;
    return calve_allocated(buf->data, err);
}

/* `excused` is how many NULLs a required field has only because its parent is NULL. Arrow's writers refuse
 * those, so they go out as the zeros that lie under them. */
static calve_status export_array(struct ArrowArray *out, calve_column *column, size_t excused,
                                 calve_slab *slab, calve_error *err) {
    const calve_type *type = column->type;
    size_t nulls = calve_column_null_count(column);
    CALVE_TRY(new_array(out, column->length, type->kind == CALVE_MAP ? 1 : column->child_count, err));
    if (type->kind == CALVE_UNKNOWN) {
        out->n_buffers = 0;
        out->null_count = out->length;
        return CALVE_OK;
    }
    if (nulls > excused) {
        out->null_count = (int64_t)nulls;
        CALVE_TRY(pack_bits(&out->buffers[0], column->valid.data, column->length, err));
    }
    if (calve_type_has_offsets(type)) CALVE_TRY(move_buffer(out, &column->offsets, slab, err));
    if (type->kind == CALVE_BOOLEAN)
        return pack_bits(&out->buffers[out->n_buffers++], column->values.data, column->length, err);
    if (!calve_type_is_nested(type)) return move_buffer(out, &column->values, slab, err);
    if (type->kind == CALVE_MAP) {
        out = out->children[0];
        CALVE_TRY(new_array(out, column->children[0].length, 2, err));
    }
    for (size_t i = 0; i < column->child_count; i++) {
        bool inherits = type->fields[i].required && !calve_type_is_repeated(type);
        CALVE_TRY(export_array(out->children[i], &column->children[i], inherits ? nulls : 0, slab, err));
    }
    return CALVE_OK;
}

calve_status calve_arrow_export_batch(struct ArrowArray *out, calve_column *batch, calve_error *err) {
    *out = (struct ArrowArray){0};
    size_t size = calve_column_size(batch) - calve_column_lent(batch);
    calve_slab *slab = size >= SLAB_BYTES ? calve_slab_new(with_margin(with_margin(size))) : NULL;
    calve_status st = export_array(out, batch, 0, slab, err);
    calve_slab_close(slab);
    calve_column_clear(batch);
    if (st != CALVE_OK && out->release) out->release(out);
    return st;
}

typedef struct {
    calve_rows *rows;
    bool ended;
    calve_status status;
    calve_error error;
} stream_state;

static int errno_of(calve_status status) {
    switch (status) {
    case CALVE_OK: return 0;
    case CALVE_NO_MEMORY: return ENOMEM;
    case CALVE_CANCELLED: return ECANCELED;
    case CALVE_UNSUPPORTED: return ENOSYS;
    case CALVE_INVALID:
    case CALVE_USAGE: return EINVAL;
    default: return EIO;
    }
}

static int stream_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    stream_state *s = stream->private_data;
    if (s->status == CALVE_OK) s->status = calve_arrow_export_schema(out, s->rows->schema, &s->error);
    return errno_of(s->status);
}

static int stream_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    stream_state *s = stream->private_data;
    calve_column *batch = NULL;
    *out = (struct ArrowArray){0};
    if (s->status == CALVE_OK && !s->ended) s->status = calve_rows_next(&batch, s->rows, &s->error);
    if (s->status == CALVE_OK && batch) s->status = calve_arrow_export_batch(out, batch, &s->error);
    s->ended = !batch;
    return errno_of(s->status);
}

static const char *stream_error(struct ArrowArrayStream *stream) {
    const stream_state *s = stream->private_data;
    return s->status == CALVE_OK ? NULL : s->error.message;
}

static void stream_release(struct ArrowArrayStream *stream) {
    stream_state *s = stream->private_data;
    calve_rows_free(s->rows);
    calve_free(s);
    stream->release = NULL;
}

calve_status calve_arrow_export_rows(struct ArrowArrayStream *out, calve_rows *rows, calve_error *err) {
    *out = (struct ArrowArrayStream){0};
    stream_state *s = CALVE_NEW(stream_state, 1);
    if (!s) {
        calve_rows_free(rows);
        return calve_error_nomem(err);
    }
    s->rows = rows;
    *out = (struct ArrowArrayStream){stream_schema, stream_next, stream_error, stream_release, s};
    return CALVE_OK;
}
