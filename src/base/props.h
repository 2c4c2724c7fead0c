/* props.h: settings as text, such as a table's properties or a snapshot's summary. */
#ifndef CALVE_BASE_PROPS_H
#define CALVE_BASE_PROPS_H

#include "base/arena.h"

typedef struct calve_prop {
    const char *key, *value;
} calve_prop;

/* A view, in the order of first setting. The items and their text live in an arena. Keys change or move only
 * through these functions, which keep the index true. */
typedef struct calve_props {
    calve_prop *items;
    size_t count, capacity;
    uint32_t *index; /* NULL, or a hash table of places + 1 with two slots for each of `capacity` */
} calve_props;

/* Each gives `fallback` when the key is absent. A malformed value is CALVE_INVALID, and names the key. */
const char *calve_props_get(const calve_props *props, const char *key, const char *fallback);
CALVE_MUST_USE calve_status calve_props_int(int64_t *out, const calve_props *props, const char *key,
                                            int64_t fallback, calve_error *err);
CALVE_MUST_USE calve_status calve_props_bool(bool *out, const calve_props *props, const char *key,
                                             bool fallback, calve_error *err);

/* Copies both texts into `arena`, replacing any earlier value. */
CALVE_MUST_USE calve_status calve_props_set(calve_props *props, calve_arena *arena, const char *key,
                                            const char *value, calve_error *err);
CALVE_MUST_USE calve_status calve_props_set_int(calve_props *props, calve_arena *arena, const char *key,
                                                int64_t value, calve_error *err);
CALVE_MUST_USE calve_status calve_props_set_all(calve_props *props, calve_arena *arena,
                                                const calve_props *from, calve_error *err);

/* Makes lookups quick in a list whose items were filled in directly. */
CALVE_MUST_USE calve_status calve_props_index(calve_props *props, calve_arena *arena, calve_error *err);
/* Puts the items in the order of their keys. */
void calve_props_sort(calve_props *props);

/* A whole decimal number with an optional sign, and nothing else. */
CALVE_MUST_USE bool calve_parse_int(int64_t *out, const char *text);

#endif
