/* metadata_parse.c: a metadata file, checked and indexed.
 *
 * What comes out can be trusted: ids are unique, every ref leads to a snapshot, "main" is the current
 * snapshot, and a walk along parents ends. Text is borrowed from the document, which the result keeps alive.
 */
#include "base/json_memory.h"
#include "format/avro/known.h"
#include "format/codec.h"
#include "table/json.h"
#include "table/layout.h"

#define MAX_UNZIPPED_SIZE ((size_t)2 << 30)

static calve_status parse_manifest_paths(calve_snapshot *out, calve_arena *arena, const json_t *json,
                                         calve_error *err) {
    json_t *list;
    CALVE_TRY(calve_json_array(&list, json, "manifests", false, err));
    if (!list) return calve_json_text(&out->manifest_list, json, "manifest-list", err);
    CALVE_TRY(calve_json_text_or(&out->manifest_list, json, "manifest-list", NULL, err));
    if (out->manifest_list) return CALVE_OK;
    out->manifest_count = json_array_size(list);
    const char **paths = CALVE_ARENA_NEW(arena, const char *, out->manifest_count);
    CALVE_TRY(calve_allocated(out->manifests = paths, err));
    for (size_t i = 0; i < out->manifest_count; i++)
        CALVE_TRY(calve_json_as_text(&paths[i], json_array_get(list, i), "manifests", err));
    return CALVE_OK;
}

static calve_status parse_snapshot(calve_snapshot *out, calve_metadata *m, const json_t *json,
                                   calve_error *err) {
    json_t *summary;
    CALVE_TRY(calve_json_long(&out->id, json, "snapshot-id", err));
    CALVE_TRY(calve_json_long_or(&out->parent_id, json, "parent-snapshot-id", CALVE_NO_SNAPSHOT, err));
    CALVE_TRY(calve_json_long_or(&out->sequence, json, "sequence-number", 0, err));
    CALVE_TRY(calve_json_long(&out->timestamp_ms, json, "timestamp-ms", err));
    CALVE_TRY(calve_json_int_or(&out->schema_id, json, "schema-id", -1, err));
    CALVE_TRY(calve_json_long_or(&out->first_row_id, json, "first-row-id", -1, err));
    CALVE_TRY(calve_json_long_or(&out->added_rows, json, "added-rows", -1, err));
    CALVE_TRY(calve_json_object(&summary, json, "summary", false, err));
    CALVE_TRY(calve_json_text_or(&out->operation, summary, "operation", "overwrite", err));
    CALVE_TRY(calve_json_as_props(&out->summary, &m->arena, summary, "operation", err));
    CALVE_TRY(parse_manifest_paths(out, &m->arena, json, err));

    if (calve_json_member(json, "key-id"))
        return calve_error_set(err, CALVE_UNSUPPORTED, "encrypted tables are not supported");
    if (out->id == CALVE_NO_SNAPSHOT)
        return calve_error_set(err, CALVE_CORRUPT, "the id -1 means no snapshot");
    if (out->sequence < 0 || out->sequence > m->last_sequence)
        return calve_error_set(err, CALVE_CORRUPT,
                               "its sequence number, %" PRId64
                               ", is not between 0 and the table's last, %" PRId64,
                               out->sequence, m->last_sequence);
    calve_map_entry *entry;
    CALVE_TRY(calve_map_add(&entry, &m->snapshots_by_id, CALVE_KEY(out->id), err));
    if (entry->value)
        return calve_error_set(err, CALVE_CORRUPT, "two snapshots have the id %" PRId64, out->id);
    entry->value = out;
    return CALVE_OK;
}

/* Each walk marks what it passes and stops at any mark, so the whole check is linear. */
static calve_status check_no_cycle(const calve_metadata *m, calve_error *err) {
    size_t *walks = CALVE_NEW(size_t, m->snapshot_count);
    calve_status st = calve_allocated(walks, err);
    for (size_t walk = 1; st == CALVE_OK && walk <= m->snapshot_count; walk++) {
        const calve_snapshot *at = &m->snapshots[walk - 1];
        for (; at && !walks[at - m->snapshots]; at = calve_metadata_snapshot(m, at->parent_id))
            walks[at - m->snapshots] = walk;
        if (at && walks[at - m->snapshots] == walk)
            st = calve_error_set(err, CALVE_CORRUPT, "snapshot %" PRId64 " is its own ancestor", at->id);
    }
    calve_free(walks);
    return st;
}

static calve_status parse_snapshots(calve_metadata *m, calve_error *err) {
    json_t *list;
    CALVE_TRY(calve_json_array(&list, m->json, "snapshots", false, err));
    m->snapshot_count = json_array_size(list);
    calve_snapshot *snapshots = CALVE_ARENA_NEW(&m->arena, calve_snapshot, m->snapshot_count);
    CALVE_TRY(calve_allocated(m->snapshots = snapshots, err));
    for (size_t i = 0; i < m->snapshot_count; i++) {
        calve_status st = parse_snapshot(&snapshots[i], m, json_array_get(list, i), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "snapshots[%zu]", i);
    }
    return check_no_cycle(m, err);
}

static calve_status parse_retention(int64_t *out, const json_t *json, const char *key, calve_error *err) {
    CALVE_TRY(calve_json_long_or(out, json, key, 0, err));
    if (*out > 0 || !calve_json_member(json, key)) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "\"%s\" is not positive", key);
}

static calve_status parse_ref(calve_ref *out, const calve_metadata *m, const json_t *json, calve_error *err) {
    const char *type;
    CALVE_TRY(calve_json_long(&out->snapshot_id, json, "snapshot-id", err));
    CALVE_TRY(calve_json_text(&type, json, "type", err));
    CALVE_TRY(parse_retention(&out->max_ref_age_ms, json, "max-ref-age-ms", err));
    CALVE_TRY(parse_retention(&out->max_snapshot_age_ms, json, "max-snapshot-age-ms", err));
    CALVE_TRY(parse_retention(&out->min_snapshots_to_keep, json, "min-snapshots-to-keep", err));
    out->is_tag = strcasecmp(type, "tag") == 0;
    if (!out->is_tag && strcasecmp(type, "branch") != 0)
        return calve_error_set(err, CALVE_CORRUPT, "its type is \"%s\", not branch or tag", type);
    if (calve_metadata_snapshot(m, out->snapshot_id)) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "its snapshot, %" PRId64 ", is not in the table",
                           out->snapshot_id);
}

static calve_status parse_refs(calve_metadata *m, calve_error *err) {
    json_t *object;
    CALVE_TRY(calve_json_object(&object, m->json, "refs", false, err));
    calve_ref *refs = CALVE_ARENA_NEW(&m->arena, calve_ref, json_object_size(object) + 1);
    CALVE_TRY(calve_allocated(m->refs = refs, err));
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        calve_ref *ref = &refs[m->ref_count++];
        ref->name = json_object_iter_key(at);
        calve_status st = parse_ref(ref, m, json_object_iter_value(at), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "ref %s", ref->name);
    }

    int64_t id;
    CALVE_TRY(calve_json_long_or(&id, m->json, "current-snapshot-id", CALVE_NO_SNAPSHOT, err));
    m->current = calve_metadata_snapshot(m, id);
    if (!m->current && id != CALVE_NO_SNAPSHOT)
        return calve_error_set(err, CALVE_CORRUPT,
                               "the current snapshot, %" PRId64 ", is not in \"snapshots\"", id);
    const calve_ref *trunk = calve_metadata_ref(m, "main");
    if (trunk && trunk->is_tag)
        return calve_error_set(err, CALVE_CORRUPT, "main is a tag, and must be a branch");
    if (trunk && trunk->snapshot_id != id)
        return calve_error_set(err, CALVE_CORRUPT,
                               "the current snapshot is %" PRId64 ", but main is at %" PRId64, id,
                               trunk->snapshot_id);
    if (!trunk && m->current) refs[m->ref_count++] = (calve_ref){.name = "main", .snapshot_id = id};
    return CALVE_OK;
}

/* A list of the document whose items fit calve_log_entry, by the members that each must have. */
typedef struct log_shape {
    const char *key, *time, *snapshot, *path;
} log_shape;

static calve_status parse_log_entry(calve_log_entry *out, const log_shape *shape, const json_t *json,
                                    calve_error *err) {
    out->snapshot_id = CALVE_NO_SNAPSHOT;
    if (shape->time) CALVE_TRY(calve_json_long(&out->timestamp_ms, json, shape->time, err));
    if (shape->snapshot) CALVE_TRY(calve_json_long(&out->snapshot_id, json, shape->snapshot, err));
    return shape->path ? calve_json_text(&out->path, json, shape->path, err) : CALVE_OK;
}

/* Appends to what `*out` holds. */
static calve_status parse_log(const calve_log_entry **out, size_t *count, calve_metadata *m, log_shape shape,
                              calve_error *err) {
    json_t *list;
    CALVE_TRY(calve_json_array(&list, m->json, shape.key, false, err));
    calve_log_entry *entries = CALVE_ARENA_NEW(&m->arena, calve_log_entry, *count + json_array_size(list));
    CALVE_TRY(calve_allocated(entries, err));
    if (*count) memcpy(entries, *out, *count * sizeof *entries);
    *out = entries;
    for (size_t i = 0; i < json_array_size(list); i++) {
        calve_status st = parse_log_entry(&entries[(*count)++], &shape, json_array_get(list, i), err);
        if (st != CALVE_OK) return calve_error_wrap(err, st, "%s[%zu]", shape.key, i);
    }
    return CALVE_OK;
}

static calve_status parse_logs(calve_metadata *m, calve_error *err) {
    const log_shape snapshots = {"snapshot-log", "timestamp-ms", "snapshot-id", NULL};
    const log_shape files = {"metadata-log", "timestamp-ms", NULL, "metadata-file"};
    log_shape statistics = {"statistics", NULL, "snapshot-id", "statistics-path"};
    CALVE_TRY(parse_log(&m->snapshot_log, &m->snapshot_log_count, m, snapshots, err));
    CALVE_TRY(parse_log(&m->metadata_log, &m->metadata_log_count, m, files, err));
    CALVE_TRY(parse_log(&m->statistics, &m->statistics_count, m, statistics, err));
    statistics.key = "partition-statistics";
    return parse_log(&m->statistics, &m->statistics_count, m, statistics, err);
}

static calve_status parse_properties(calve_metadata *m, calve_error *err) {
    json_t *object;
    CALVE_TRY(calve_json_object(&object, m->json, "properties", false, err));
    CALVE_TRY(calve_json_as_props(&m->properties, &m->arena, object, NULL, err));
    if (json_array_size(json_object_get(m->json, "encryption-keys")) ||
        json_object_get(object, "encryption.key-id"))
        return calve_error_set(err, CALVE_UNSUPPORTED, "encrypted tables are not supported");
    const char *mapping = calve_props_get(&m->properties, "schema.name-mapping.default", NULL);
    if (!mapping) return CALVE_OK;
    /* As in Java, a malformed mapping stops the reading of data files alone, so that it can be mended. */
    calve_error problem;
    calve_status st = calve_mapping_parse(&m->mapping, &m->arena, mapping, &problem);
    if (st == CALVE_CORRUPT)
        return calve_allocated(m->mapping_problem = calve_arena_strdup(&m->arena, problem.message), err);
    return st == CALVE_OK ? st : calve_error_set(err, st, "%s", problem.message);
}

static calve_status parse_header(calve_metadata *m, calve_error *err) {
    if (!json_is_object(m->json)) return calve_error_set(err, CALVE_CORRUPT, "it is not a JSON object");
    if (json_object_get(m->json, "view-uuid"))
        return calve_error_set(err, CALVE_UNSUPPORTED, "it is a view, and views are not supported");
    int32_t version;
    CALVE_TRY(calve_json_int(&version, m->json, "format-version", err));
    if (version < 1 || version > 3)
        return calve_error_set(err, version < 1 ? CALVE_CORRUPT : CALVE_UNSUPPORTED,
                               "format v%d is not supported: Calve reads v1 to v3", version);
    m->format_version = version;

    const char *location;
    CALVE_TRY(calve_json_text(&location, m->json, "location", err));
    calve_bytes trimmed = calve_bytes_of(location);
    while (trimmed.size > 1 && location[trimmed.size - 1] == '/') trimmed.size--;
    if (!trimmed.size) return calve_error_set(err, CALVE_CORRUPT, "\"location\" is empty");
    CALVE_TRY(calve_allocated(m->location = calve_arena_text(&m->arena, trimmed), err));

    CALVE_TRY(calve_json_text_or(&m->uuid, m->json, "table-uuid", NULL, err));
    CALVE_TRY(calve_json_long(&m->last_updated_ms, m->json, "last-updated-ms", err));
    if (version >= 2) CALVE_TRY(calve_json_long(&m->last_sequence, m->json, "last-sequence-number", err));
    if (version >= 3) CALVE_TRY(calve_json_long(&m->next_row_id, m->json, "next-row-id", err));
    if (m->last_sequence < 0 || m->last_sequence == INT64_MAX)
        return calve_error_set(err, CALVE_CORRUPT, "\"last-sequence-number\" is out of range");
    return m->next_row_id < 0 ? calve_error_set(err, CALVE_CORRUPT, "\"next-row-id\" is negative") : CALVE_OK;
}

static calve_status parse(calve_metadata **out, json_t *json, const char *path, calve_json_account *account,
                          size_t weight, calve_error *err) {
    *out = NULL;
    calve_metadata *m = CALVE_NEW(calve_metadata, 1);
    CALVE_TRY(calve_allocated(m, err));
    m->json = json_incref(json);
    calve_status st;
    CALVE_CHECK(calve_json_account_join(&m->json_account, account, weight, err));
    if (path) CALVE_CHECK(calve_allocated(m->path = calve_arena_strdup(&m->arena, path), err));
    CALVE_CHECK(calve_avro_known_new(&m->avro_schemas, &m->arena, err));
    CALVE_CHECK(parse_header(m, err));
    CALVE_CHECK(parse_properties(m, err));
    CALVE_CHECK(calve_layout_parse(m, err));
    CALVE_CHECK(parse_snapshots(m, err));
    CALVE_CHECK(parse_refs(m, err));
    CALVE_CHECK(parse_logs(m, err));
    *out = m;
    return CALVE_OK;
done:
    calve_metadata_free(m);
    return path ? calve_error_wrap(err, st, "metadata file %s", path) : st;
}

calve_status calve_metadata_parse(calve_metadata **out, json_t *json, const char *path, calve_error *err) {
    return parse(out, json, path, NULL, calve_json_weight(json), err);
}

calve_status calve_metadata_parse_successor(calve_metadata **out, json_t *json, const calve_metadata *base,
                                            const json_t *updates, calve_error *err) {
    return parse(out, json, NULL, base->json_account, calve_json_weight(updates), err);
}

/* It goes by the first bytes, since writers disagree on where ".gz" belongs in the name. */
static calve_status decode(json_t **out, calve_bytes bytes, calve_error *err) {
    if (bytes.size < 2 || bytes.data[0] != 0x1F || bytes.data[1] != 0x8B)
        return calve_json_read(out, bytes, err);
    calve_buf text = {0};
    calve_status st = calve_decompress_unsized(&text, MAX_UNZIPPED_SIZE, CALVE_CODEC_GZIP, bytes, err);
    if (st == CALVE_OK) st = calve_json_read(out, calve_buf_view(&text), err);
    calve_buf_free(&text);
    return st;
}

calve_status calve_metadata_load(calve_metadata **out, calve_io *io, const char *path, calve_error *err) {
    *out = NULL;
    calve_buf raw = {0};
    json_t *json = NULL;
    calve_status st = calve_io_read_all(&raw, io, path, err);
    if (st == CALVE_OK)
        st = calve_error_wrap(err, decode(&json, calve_buf_view(&raw), err), "metadata file %s", path);
    calve_buf_free(&raw);
    if (st == CALVE_OK) st = calve_metadata_parse(out, json, path, err);
    json_decref(json);
    return st;
}

void calve_metadata_free(calve_metadata *metadata) {
    if (!metadata) return;
    calve_map_free(&metadata->snapshots_by_id);
    calve_arena_free(&metadata->arena);
    json_decref(metadata->json);
    calve_json_account_leave(metadata->json_account);
    calve_free(metadata);
}
