/* props.c: see props.h. Lists are short, so lookups are linear. */
#include "base/props.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static calve_prop *find(const calve_props *props, const char *key) {
    for (size_t i = 0; props && i < props->count; i++)
        if (strcmp(props->items[i].key, key) == 0) return &props->items[i];
    return NULL;
}

const char *calve_props_get(const calve_props *props, const char *key, const char *fallback) {
    const calve_prop *prop = find(props, key);
    return prop ? prop->value : fallback;
}

bool calve_parse_int(int64_t *out, const char *text) {
    const char *digits = text + (*text == '-' || *text == '+');
    if (*digits < '0' || *digits > '9') return false;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return errno == 0 && !*end;
}

calve_status calve_props_int(int64_t *out, const calve_props *props, const char *key, int64_t fallback,
                             calve_error *err) {
    const char *text = calve_props_get(props, key, NULL);
    *out = fallback;
    if (!text || calve_parse_int(out, text)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "property %s: '%s' is not a whole number", key, text);
}

calve_status calve_props_bool(bool *out, const calve_props *props, const char *key, bool fallback,
                              calve_error *err) {
    const char *text = calve_props_get(props, key, NULL);
    *out = text ? strcasecmp(text, "true") == 0 : fallback;
    if (!text || *out || strcasecmp(text, "false") == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "property %s: '%s' is neither true nor false", key, text);
}

calve_status calve_props_set(calve_props *props, calve_arena *arena, const char *key, const char *value,
                             calve_error *err) {
    CALVE_TRY(calve_allocated(value = calve_arena_strdup(arena, value), err));
    calve_prop *prop = find(props, key);
    if (prop) {
        prop->value = value;
        return CALVE_OK;
    }
    if (props->count >= props->capacity) {
        size_t capacity = props->count * 2 + 8;
        calve_prop *items = CALVE_ARENA_NEW(arena, calve_prop, capacity);
        CALVE_TRY(calve_allocated(items, err));
        if (props->count) memcpy(items, props->items, props->count * sizeof *items);
        *props = (calve_props){items, props->count, capacity};
    }
    CALVE_TRY(calve_allocated(key = calve_arena_strdup(arena, key), err));
    props->items[props->count++] = (calve_prop){key, value};
    return CALVE_OK;
}

calve_status calve_props_set_int(calve_props *props, calve_arena *arena, const char *key, int64_t value,
                                 calve_error *err) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return calve_props_set(props, arena, key, text, err);
}

calve_status calve_props_set_all(calve_props *props, calve_arena *arena, const calve_props *from,
                                 calve_error *err) {
    for (size_t i = 0; from && i < from->count; i++)
        CALVE_TRY(calve_props_set(props, arena, from->items[i].key, from->items[i].value, err));
    return CALVE_OK;
}
