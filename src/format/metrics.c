/* metrics.c: metrics modes as Java's MetricsConfig assigns them, and the truncation of bounds. */
#include "format/metrics.h"

#include <strings.h>

#include "column/scalar.h"

enum { DEFAULT_LENGTH = 16, DEFAULT_COLUMN_LIMIT = 100 };
enum { FIRST_SURROGATE = 0xD800, LAST_SURROGATE = 0xDFFF, LAST_CODE_POINT = 0x10FFFF };

/* Leaves `*mode` alone when the property is absent. */
static calve_status read_mode(calve_metrics_mode *mode, const calve_props *properties, const char *key,
                              calve_error *err) {
    static const char truncate[] = "truncate(";
    const char *text = calve_props_get(properties, key, NULL);
    if (!text) return CALVE_OK;
    char *end = NULL;
    long length =
        strncasecmp(text, truncate, strlen(truncate)) == 0 ? strtol(text + strlen(truncate), &end, 10) : 0;
    if (length > 0 && strcmp(end, ")") == 0)
        *mode = (calve_metrics_mode){true, (size_t)length};
    else if (strcasecmp(text, "none") == 0)
        *mode = (calve_metrics_mode){false, 0};
    else if (strcasecmp(text, "counts") == 0)
        *mode = (calve_metrics_mode){true, 0};
    else if (strcasecmp(text, "full") == 0)
        *mode = (calve_metrics_mode){true, SIZE_MAX};
    else
        return calve_error_set(err, CALVE_INVALID,
                               "property %s is '%s', but must be none, counts, truncate(N) or full", key,
                               text);
    return CALVE_OK;
}

/* A level's own primitives come before anything nested in it. */
static calve_status choose_fields(calve_metrics_config *config, const calve_type *type, size_t limit,
                                  calve_error *err) {
    for (size_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].type->kind > CALVE_VARIANT) continue;
        if (config->chosen.count < limit)
            CALVE_TRY(CALVE_VEC_PUSH(&config->chosen, type->fields[i].id, err));
        else
            config->limited = true;
    }
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].type->kind > CALVE_VARIANT)
            CALVE_TRY(choose_fields(config, type->fields[i].type, limit, err));
    return CALVE_OK;
}

calve_status calve_metrics_config_init(calve_metrics_config *out, const calve_write_options *options,
                                       const calve_type *schema, calve_error *err) {
    static const char default_key[] = "write.metadata.metrics.default";
    *out = (calve_metrics_config){.options = options, .fallback = {true, DEFAULT_LENGTH}};
    const calve_props *properties = options->properties;
    if (properties && calve_props_get(properties, default_key, NULL))
        return read_mode(&out->fallback, properties, default_key, err);
    int64_t limit = DEFAULT_COLUMN_LIMIT;
    if (properties)
        CALVE_TRY(calve_props_int(&limit, properties, "write.metadata.metrics.max-inferred-column-defaults",
                                  limit, err));
    return choose_fields(out, options->table_schema ? options->table_schema : schema,
                         limit < 0 ? DEFAULT_COLUMN_LIMIT : (size_t)limit, err);
}

calve_status calve_metrics_mode_of(calve_metrics_mode *out, const calve_metrics_config *config,
                                   int32_t field_id, const char *name, calve_error *err) {
    if (config->options->full_metrics) {
        *out = (calve_metrics_mode){true, SIZE_MAX};
        return CALVE_OK;
    }
    bool left_out = config->limited && !calve_ids_contain(&config->chosen, field_id);
    *out = left_out ? (calve_metrics_mode){false, 0} : config->fallback;
    for (size_t i = 0; !out->bound_length && i < config->options->sort_id_count; i++)
        if (config->options->sort_ids[i] == field_id) *out = (calve_metrics_mode){true, DEFAULT_LENGTH};
    if (!config->options->properties) return CALVE_OK;
    char *key = calve_format("write.metadata.metrics.column.%s", name);
    CALVE_TRY(calve_allocated(key, err));
    calve_status st = read_mode(out, config->options->properties, key, err);
    calve_free(key);
    return st;
}

calve_status calve_bound_below(calve_bytes *out, calve_arena *arena, calve_bytes value, bool text,
                               size_t length, calve_error *err) {
    *out = (calve_bytes){0};
    if (value.size > length)
        value = text ? calve_utf8_prefix(value, length) : (calve_bytes){value.data, length};
    if (text && !calve_utf8_valid(value)) return CALVE_OK;
    /* An upper bound may need the spare byte: its last code point can grow. */
    *out = (calve_bytes){(const uint8_t *)calve_arena_text(arena, value), value.size};
    return calve_allocated(out->data, err);
}

/* Each raises the last unit that can rise, drops the rest, and gives the new size, which is 0 if none can. */
static size_t increment_bytes(uint8_t *bytes, size_t size) {
    while (size && bytes[size - 1] == UINT8_MAX) size--;
    if (size) bytes[size - 1]++;
    return size;
}

static size_t increment_text(uint8_t *text, size_t size) {
    while (size) {
        size_t start = size - 1;
        while ((text[start] & 0xC0) == 0x80) start--;
        uint32_t code_point;
        calve_utf8_load(&code_point, (calve_bytes){text + start, size - start});
        if (code_point < LAST_CODE_POINT) {
            uint8_t next[4];
            size = calve_utf8_store(next,
                                    code_point + 1 == FIRST_SURROGATE ? LAST_SURROGATE + 1 : code_point + 1);
            memcpy(text + start, next, size);
            return start + size;
        }
        size = start;
    }
    return 0;
}

calve_status calve_bound_above(calve_bytes *out, calve_arena *arena, calve_bytes value, bool text,
                               size_t length, calve_error *err) {
    CALVE_TRY(calve_bound_below(out, arena, value, text, length, err));
    if (!out->data || out->size == value.size) return CALVE_OK;
    uint8_t *prefix = (uint8_t *)out->data;
    out->size = text ? increment_text(prefix, out->size) : increment_bytes(prefix, out->size);
    if (!out->size) out->data = NULL;
    return CALVE_OK;
}
