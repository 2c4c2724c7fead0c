/* json.c: typed access to jansson's values, with failures that name the member. */
#include "table/json.h"
#include "base/json_memory.h"

#include <stdarg.h>

json_t *calve_json_member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static calve_status refuse(const json_t *value, const char *what, const char *wanted, calve_error *err) {
    if (value)
        calve_error_set(err, CALVE_CORRUPT, "\"%s\" is not %s", what, wanted);
    else
        calve_error_set(err, CALVE_CORRUPT, "\"%s\" is missing", what);
    return CALVE_CORRUPT;
}

calve_status calve_json_as_long(int64_t *out, const json_t *value, const char *what, calve_error *err) {
    if (!json_is_integer(value)) return refuse(value, what, "a whole number", err);
    *out = json_integer_value(value);
    return CALVE_OK;
}

calve_status calve_json_as_int(int32_t *out, const json_t *value, const char *what, calve_error *err) {
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < INT32_MIN || number > INT32_MAX)
        return refuse(value, what, "a whole number of 32 bits", err);
    *out = (int32_t)number;
    return CALVE_OK;
}

calve_status calve_json_as_text(const char **out, const json_t *value, const char *what, calve_error *err) {
    const char *text = json_string_value(value);
    if (!text) return refuse(value, what, "a string", err);
    if (strlen(text) != json_string_length(value)) return refuse(value, what, "free of NUL characters", err);
    *out = text;
    return CALVE_OK;
}

calve_status calve_json_long(int64_t *out, const json_t *object, const char *key, calve_error *err) {
    return calve_json_as_long(out, calve_json_member(object, key), key, err);
}

calve_status calve_json_long_or(int64_t *out, const json_t *object, const char *key, int64_t fallback,
                                calve_error *err) {
    const json_t *value = calve_json_member(object, key);
    *out = fallback;
    return value ? calve_json_as_long(out, value, key, err) : CALVE_OK;
}

calve_status calve_json_int(int32_t *out, const json_t *object, const char *key, calve_error *err) {
    return calve_json_as_int(out, calve_json_member(object, key), key, err);
}

calve_status calve_json_int_or(int32_t *out, const json_t *object, const char *key, int32_t fallback,
                               calve_error *err) {
    const json_t *value = calve_json_member(object, key);
    *out = fallback;
    return value ? calve_json_as_int(out, value, key, err) : CALVE_OK;
}

calve_status calve_json_text(const char **out, const json_t *object, const char *key, calve_error *err) {
    return calve_json_as_text(out, calve_json_member(object, key), key, err);
}

calve_status calve_json_text_or(const char **out, const json_t *object, const char *key, const char *fallback,
                                calve_error *err) {
    const json_t *value = calve_json_member(object, key);
    *out = fallback;
    return value ? calve_json_as_text(out, value, key, err) : CALVE_OK;
}

calve_status calve_json_array(json_t **out, const json_t *object, const char *key, bool required,
                              calve_error *err) {
    *out = calve_json_member(object, key);
    return json_is_array(*out) || (!*out && !required) ? CALVE_OK : refuse(*out, key, "a list", err);
}

calve_status calve_json_object(json_t **out, const json_t *object, const char *key, bool required,
                               calve_error *err) {
    *out = calve_json_member(object, key);
    return json_is_object(*out) || (!*out && !required) ? CALVE_OK : refuse(*out, key, "an object", err);
}

calve_status calve_json_as_props(calve_props *out, calve_arena *arena, json_t *object, const char *except,
                                 calve_error *err) {
    *out = (calve_props){.capacity = json_object_size(object)};
    CALVE_TRY(calve_allocated(out->items = CALVE_ARENA_NEW(arena, calve_prop, out->capacity), err));
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        if (except && strcmp(key, except) == 0) continue;
        calve_prop *prop = &out->items[out->count++];
        prop->key = key;
        CALVE_TRY(calve_json_as_text(&prop->value, json_object_iter_value(at), key, err));
    }
    return calve_props_index(out, arena, err);
}

static calve_status pack(json_t **out, calve_error *err, const char *format, va_list arguments) {
    json_error_t failure;
    if ((*out = json_vpack_ex(&failure, 0, format, arguments))) return CALVE_OK;
    switch (json_error_code(&failure)) {
    case json_error_invalid_utf8:
        return calve_error_set(err, CALVE_INVALID, "a name or a value is not valid UTF-8");
    case json_error_null_value: return calve_error_set(err, CALVE_INVALID, "a name or a value is missing");
    default: return calve_error_nomem(err);
    }
}

calve_status calve_json_pack(json_t **out, calve_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    calve_status st = pack(out, err, format, arguments);
    va_end(arguments);
    return st;
}

calve_status calve_json_put(json_t *object, const char *key, calve_error *err, const char *format, ...) {
    json_t *value;
    CALVE_TRY(calve_json_pack(&value, err, "s", key)); /* tells a bad key from a lack of memory */
    json_decref(value);
    va_list arguments;
    va_start(arguments, format);
    calve_status st = pack(&value, err, format, arguments);
    va_end(arguments);
    return st == CALVE_OK && json_object_set_new(object, key, value) != 0 ? calve_error_nomem(err) : st;
}

calve_status calve_json_push(json_t *array, calve_error *err, const char *format, ...) {
    json_t *value;
    va_list arguments;
    va_start(arguments, format);
    calve_status st = pack(&value, err, format, arguments);
    va_end(arguments);
    return st == CALVE_OK && json_array_append_new(array, value) != 0 ? calve_error_nomem(err) : st;
}

calve_status calve_json_put_props(json_t *object, const calve_props *props, calve_error *err) {
    for (size_t i = 0; i < props->count; i++)
        CALVE_TRY(calve_json_put(object, props->items[i].key, err, "s", props->items[i].value));
    return CALVE_OK;
}

json_t *calve_json_copy(json_t *json) {
    json_t *copy = json_is_array(json) ? json_array() : json_object();
    if ((json_is_array(json) ? json_array_extend(copy, json) : json_object_update(copy, json)) == 0)
        return copy;
    json_decref(copy);
    return NULL;
}

static void release(void *json) {
    json_decref(json);
}

calve_status calve_json_keep(calve_arena *arena, json_t *json, calve_error *err) {
    CALVE_TRY(calve_allocated(json, err));
    return calve_arena_own(arena, json, release, err);
}

typedef struct json_writer {
    calve_buf *out;
    calve_error *err;
    bool failed; /* jansson ignores a failure while it writes a key, and would leave a gap in the text */
} json_writer;

static int append_text(const char *text, size_t size, void *context) {
    json_writer *writer = context;
    writer->failed = writer->failed || calve_buf_append(writer->out, text, size, writer->err) != CALVE_OK;
    return writer->failed ? -1 : 0;
}

calve_status calve_json_write(calve_buf *out, const json_t *json, calve_error *err) {
    json_writer writer = {out, err};
    return json_dump_callback(json, append_text, &writer, JSON_COMPACT) == 0 ? CALVE_OK
                                                                             : calve_error_nomem(err);
}

/* The nearest quoted text before a place, which for a number is its key. */
static calve_bytes key_before(calve_bytes text, size_t position) {
    size_t end = CALVE_MIN(position, text.size);
    while (end > 0 && text.data[--end] != '"') continue;
    size_t start = end;
    while (start > 0 && end - start < 64 && text.data[start - 1] != '"') start--;
    return (calve_bytes){text.data + start, end - start};
}

calve_status calve_json_read(json_t **out, calve_bytes text, calve_error *err) {
    json_error_t failure;
    CALVE_TRY(calve_json_load(out, &failure, text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, err));
    if (*out) return CALVE_OK;
    const char *problem = json_error_code(&failure) == json_error_numeric_overflow
                              ? "a number does not fit in 64 signed bits"
                              : "not valid JSON";
    calve_bytes key = json_error_code(&failure) == json_error_numeric_overflow
                          ? key_before(text, (size_t)failure.position)
                          : (calve_bytes){0};
    return calve_error_set(err, CALVE_CORRUPT, "line %d, column %d: %.*s%s%s (%s)", failure.line,
                           failure.column, CALVE_BYTES_ARG(key), key.size ? ": " : "", problem, failure.text);
}
