/* version.c: naming, encoding and retiring metadata files. */
#include "catalog/version.h"

#include "format/codec.h"
#include "storage/path.h"
#include "table/json.h"

enum { DEFAULT_PREVIOUS_VERSIONS = 100, MAX_DIGITS = 18 };

static bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

calve_version_style calve_version_of(int64_t *number, const char *path) {
    const char *name = calve_path_name(path), *digits = name + (name[0] == 'v');
    size_t count = strspn(digits, "0123456789");
    const char *rest = digits + count;
    *number = -1;
    if (count == 0 || count > MAX_DIGITS) return CALVE_NOT_A_VERSION;
    if (name[0] == 'v') {
        if (strcmp(rest, ".metadata.json") != 0 && strcmp(rest, ".gz.metadata.json") != 0 &&
            strcmp(rest, ".metadata.json.gz") != 0)
            return CALVE_NOT_A_VERSION;
    } else if (rest[0] != '-' ||
               !(ends_with(rest, ".metadata.json") || ends_with(rest, ".metadata.json.gz"))) {
        return CALVE_NOT_A_VERSION;
    }
    *number = strtoll(digits, NULL, 10);
    return name[0] == 'v' ? CALVE_HADOOP_VERSION : CALVE_CATALOG_VERSION;
}

calve_status calve_version_suffix(const char **out, const calve_metadata *metadata, calve_error *err) {
    const char *codec = calve_props_get(&metadata->properties, "write.metadata.compression-codec", "none");
    *out = strcasecmp(codec, "gzip") == 0 ? ".gz.metadata.json" : ".metadata.json";
    if (strcasecmp(codec, "gzip") == 0 || strcasecmp(codec, "none") == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID,
                           "property write.metadata.compression-codec: '%s' is not one of none, gzip", codec);
}

static calve_status extend_log(json_t *json, const calve_metadata *next, const calve_metadata *base,
                               const char *base_path, calve_error *err) {
    int64_t limit;
    CALVE_TRY(calve_props_int(&limit, &next->properties, "write.metadata.previous-versions-max",
                              DEFAULT_PREVIOUS_VERSIONS, err));
    const json_t *before = json_object_get(base->json, "metadata-log");
    size_t count = json_array_size(before), room = (size_t)CALVE_MAX(limit, 1) - 1;
    CALVE_TRY(calve_json_put(json, "metadata-log", err, "[]"));
    json_t *log = json_object_get(json, "metadata-log");
    for (size_t i = count - CALVE_MIN(count, room); i < count; i++)
        CALVE_TRY(calve_json_push(log, err, "O", json_array_get(before, i)));
    return calve_json_push(log, err, "{s:I,s:s}", "timestamp-ms", CALVE_JSON_LONG(base->last_updated_ms),
                           "metadata-file", base_path);
}

static calve_status encode(calve_buf *out, const json_t *json, bool gzip, calve_error *err) {
    if (!gzip) return calve_json_write(out, json, err);
    calve_buf text = {0};
    calve_status st = calve_json_write(&text, json, err);
    if (st == CALVE_OK)
        st = calve_compress(out, CALVE_CODEC_GZIP, CALVE_DEFAULT_LEVEL, calve_buf_view(&text), err);
    calve_buf_free(&text);
    return st;
}

calve_status calve_version_prepare(calve_metadata **out, calve_buf *bytes, const calve_env *env,
                                   const calve_metadata *next, const char *path, const calve_metadata *base,
                                   const char *base_path, calve_error *err) {
    *out = NULL;
    json_t *json = calve_json_copy(next->json);
    calve_status st;
    CALVE_CHECK(calve_allocated(json, err));
    if (!next->uuid) {
        char uuid[CALVE_UUID_TEXT];
        calve_env_uuid(uuid, env);
        CALVE_CHECK(calve_json_put(json, "table-uuid", err, "s", uuid));
    }
    if (base) CALVE_CHECK(extend_log(json, next, base, base_path, err));
    CALVE_CHECK(encode(bytes, json, ends_with(path, ".gz.metadata.json"), err));
    CALVE_CHECK(calve_metadata_parse(out, json, path, err));
done:
    json_decref(json);
    return st;
}

ptrdiff_t calve_version_place(const calve_metadata *metadata, const char *path) {
    const char *name = calve_path_name(path);
    if (strcmp(calve_path_name(metadata->path), name) == 0) return (ptrdiff_t)metadata->metadata_log_count;
    for (size_t i = metadata->metadata_log_count; i--;)
        if (strcmp(calve_path_name(metadata->metadata_log[i].path), name) == 0) return (ptrdiff_t)i;
    return -1;
}

static calve_status lies_in(bool *out, calve_arena *arena, const char *path, const char *folder,
                            calve_error *err) {
    CALVE_TRY(calve_path_normal(&path, arena, path, err));
    CALVE_TRY(calve_path_normal(&folder, arena, folder, err));
    *out = calve_path_is_inside(path, folder) && calve_path_name(path) == path + strlen(folder) + 1;
    return CALVE_OK;
}

/* The log is only text in a file, and may name anything. A file goes only if it lies directly in a folder for
 * the table's metadata, since a symbolic link further down, or a "..", could lead anywhere. */
static calve_status retire_one(calve_arena *arena, calve_io *io, const calve_metadata *stored,
                               const char *path, calve_error *err) {
    int64_t number;
    if (calve_version_of(&number, path) == CALVE_NOT_A_VERSION || calve_version_place(stored, path) >= 0 ||
        strstr(path, "/../"))
        return CALVE_OK;
    const char *usual = calve_arena_printf(arena, "%s/metadata", stored->location);
    const char *chosen = calve_props_get(&stored->properties, "write.metadata.path", NULL);
    bool is_own;
    CALVE_TRY(calve_allocated(usual, err));
    CALVE_TRY(lies_in(&is_own, arena, path, usual, err));
    if (!is_own && chosen) CALVE_TRY(lies_in(&is_own, arena, path, chosen, err));
    return is_own ? calve_io_remove(io, &path, 1, err) : CALVE_OK;
}

void calve_version_retire(const calve_env *env, calve_io *io, const calve_metadata *base,
                          const calve_metadata *stored) {
    if (!base) return;
    calve_arena arena = {0};
    calve_error err;
    bool enabled = false;
    size_t dropped = base->metadata_log_count + 1 - stored->metadata_log_count;
    calve_status st = calve_props_bool(&enabled, &stored->properties,
                                       "write.metadata.delete-after-commit.enabled", false, &err);
    for (size_t i = 0; st == CALVE_OK && enabled && i < dropped; i++)
        st = retire_one(&arena, io, stored, base->metadata_log[i].path, &err);
    if (st != CALVE_OK)
        calve_env_warn(env, "the change is committed, but old metadata files remain: %s", err.message);
    calve_arena_free(&arena);
}
