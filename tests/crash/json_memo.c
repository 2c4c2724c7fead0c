/* json_memo.c: see json_memo.h. */
#include "json_memo.h"

#include <jansson.h>

#include "base/map.h"
#include "support/client.h"

typedef struct {
    json_t *document;
    size_t flags;
} parsed;

static struct {
    bool is_on;
    calve_map by_text;
    calve_arena arena;
} memo;

void json_memo_reset(bool is_on) {
    for (size_t i = 0; i < memo.by_text.entries.count; i++)
        json_decref(((parsed *)memo.by_text.entries.items[i].value)->document);
    calve_map_free(&memo.by_text);
    calve_arena_free(&memo.arena);
    memo.is_on = is_on;
}

json_t *__real_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size, size_t flags, json_error_t *error) {
    calve_bytes key = {(const uint8_t *)text, size};
    const parsed *seen = calve_map_get(&memo.by_text, key);
    if (seen && seen->flags == flags) return json_incref(seen->document);
    json_t *document = __real_json_loadb(text, size, flags, error);
    if (seen || !document || !memo.is_on) return document;
    calve_error err;
    const parsed *kept = calve_arena_copy(&memo.arena, &(parsed){document, flags}, sizeof *kept);
    if (!kept || calve_map_put(&memo.by_text, key, kept, &err) != CALVE_OK) client_fail("out of memory");
    return json_incref(document);
}
