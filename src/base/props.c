/* props.c: see props.h. Nearly every list is short, and is searched from end to end. */
#include "base/props.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"

enum { LONGEST_WITHOUT_INDEX = 32 };

/* A slot past `count` is free: it was filled through another copy of this view. */
static bool is_filled(const calve_props *props, uint32_t slot) {
    return slot && slot <= props->count;
}

static uint32_t *slot_for(const calve_props *props, const char *key) {
    for (uint64_t i = calve_hash_bytes(calve_bytes_of(key));; i++) {
        uint32_t *slot = &props->index[i % (2 * props->capacity)];
        if (!is_filled(props, *slot) || strcmp(props->items[*slot - 1].key, key) == 0) return slot;
    }
}

static calve_prop *find(const calve_props *props, const char *key) {
    if (props && props->index) {
        uint32_t slot = *slot_for(props, key);
        return is_filled(props, slot) ? &props->items[slot - 1] : NULL;
    }
    for (size_t i = 0; props && i < props->count; i++)
        if (strcmp(props->items[i].key, key) == 0) return &props->items[i];
    return NULL;
}

static void fill_index(calve_props *props) {
    memset(props->index, 0, 2 * props->capacity * sizeof *props->index);
    for (size_t i = 0; i < props->count; i++) *slot_for(props, props->items[i].key) = (uint32_t)i + 1;
}

calve_status calve_props_index(calve_props *props, calve_arena *arena, calve_error *err) {
    if (props->capacity <= LONGEST_WITHOUT_INDEX) return CALVE_OK;
    if (props->capacity >= UINT32_MAX) return calve_error_nomem(err);
    CALVE_TRY(calve_allocated(props->index = CALVE_ARENA_NEW(arena, uint32_t, 2 * props->capacity), err));
    fill_index(props);
    return CALVE_OK;
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const calve_prop *)a)->key, ((const calve_prop *)b)->key);
}

void calve_props_sort(calve_props *props) {
    if (props->count > 1) qsort(props->items, props->count, sizeof *props->items, by_key);
    if (props->index) fill_index(props);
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
        CALVE_TRY(calve_props_index(props, arena, err));
    }
    CALVE_TRY(calve_allocated(key = calve_arena_strdup(arena, key), err));
    if (props->index) *slot_for(props, key) = (uint32_t)props->count + 1;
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
