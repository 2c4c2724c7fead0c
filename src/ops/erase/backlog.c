/* backlog.c: see backlog.h. */
#include "ops/erase/backlog.h"

#include "table/json.h"

#define BACKLOG_KEY "calve.erase.remaining"

const char *calve_backlog_text(const calve_metadata *metadata) {
    return calve_props_get(&metadata->properties, BACKLOG_KEY, "");
}

calve_status calve_backlog_read(calve_map *paths, const calve_metadata *metadata, calve_error *err) {
    const char *text = calve_backlog_text(metadata), *path;
    json_t *list = NULL;
    calve_status st;
    if (!*text) return CALVE_OK;
    CALVE_CHECK(calve_json_read(&list, calve_bytes_of(text), err));
    if (!json_is_array(list)) st = calve_error_set(err, CALVE_CORRUPT, "it is not a list of paths");
    for (size_t i = 0; i < json_array_size(list); i++) {
        CALVE_CHECK(calve_json_as_text(&path, json_array_get(list, i), "a path", err));
        if (*path) CALVE_CHECK(calve_map_put(paths, calve_bytes_of(path), NULL, err));
    }
done:
    json_decref(list);
    return calve_error_wrap(err, st, "the property " BACKLOG_KEY);
}

calve_status calve_backlog_update(json_t *updates, const calve_metadata *base, const calve_map *was,
                                  const calve_map *now, calve_error *err) {
    json_t *list = json_array();
    calve_map stored = {0};
    calve_buf text = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(list, err));
    CALVE_CHECK(calve_backlog_read(&stored, base, err));
    for (size_t i = 0; i < now->entries.count; i++)
        CALVE_CHECK(calve_json_push(list, err, "s", now->entries.items[i].key.data));
    for (size_t i = 0; i < stored.entries.count; i++) {
        calve_bytes path = stored.entries.items[i].key;
        if (!calve_map_find(was, path) && !calve_map_find(now, path))
            CALVE_CHECK(calve_json_push(list, err, "s", path.data));
    }
    CALVE_CHECK(calve_json_write(&text, list, err));
    st = calve_update_property(updates, BACKLOG_KEY, json_array_size(list) ? calve_buf_text(&text) : NULL,
                               err);
done:
    json_decref(list);
    calve_map_free(&stored);
    calve_buf_free(&text);
    return st;
}
