/* protocol.c: see protocol.h. */
#include "catalog/rest/protocol.h"

#include <strings.h>

#include "table/json.h"
#include "table/layout.h"

/* Stores the table's schema, partition spec and sort order under these keys. */
static calve_status put_layout(json_t *json, const calve_metadata *table, const char *spec_key,
                               const char *order_key, calve_error *err) {
    json_t *part;
    CALVE_TRY(calve_schema_version_to_json(&part, table->schema, err));
    CALVE_TRY(calve_json_put(json, "schema", err, "o", part));
    CALVE_TRY(calve_spec_fields_to_json(&part, table->spec, err));
    CALVE_TRY(calve_json_put(json, spec_key, err, "{s:i,s:o}", "spec-id", table->spec->id, "fields", part));
    CALVE_TRY(
        calve_sort_fields_to_json(&part, table->sort_order->fields, table->sort_order->field_count, err));
    return calve_json_put(json, order_key, err, "{s:i,s:o}", "order-id", table->sort_order->id, "fields",
                          part);
}

calve_status calve_rest_stage_request(json_t **out, const calve_env *env, const char *table,
                                      const calve_table_definition *definition, calve_error *err) {
    calve_metadata *draft = NULL;
    calve_status st;
    CALVE_CHECK(calve_json_pack(out, err, "{s:s,s:s*,s:b,s:{}}", "name", table, "location",
                                definition->location, "stage-create", true, "properties"));
    CALVE_CHECK(calve_metadata_create(&draft, env, definition, "/", err));
    CALVE_CHECK(put_layout(*out, draft, "partition-spec", "write-order", err));
    json_t *properties = json_object_get(*out, "properties");
    CALVE_CHECK(calve_json_put_props(properties, &draft->properties, err));
    if (calve_props_get(&definition->properties, "format-version", NULL))
        st = calve_json_put(properties, "format-version", err, "s#", &"0123456789"[draft->format_version], 1);
done:
    calve_metadata_free(draft);
    return st;
}

calve_status calve_rest_creation(json_t **out, const calve_metadata *staged, calve_error *err) {
    static const struct {
        const char *add, *key, *choose, *id_key;
    } parts[] = {{"add-schema", "schema", "set-current-schema", "schema-id"},
                 {"add-spec", "spec", "set-default-spec", "spec-id"},
                 {"add-sort-order", "sort-order", "set-default-sort-order", "sort-order-id"}};
    json_t *layout = json_object(), *updates = *out = json_array();
    calve_status st;
    if (!layout || !updates) CALVE_CHECK(calve_error_nomem(err));
    CALVE_CHECK(put_layout(layout, staged, "spec", "sort-order", err));
    if (staged->uuid)
        CALVE_CHECK(
            calve_json_push(updates, err, "{s:s,s:s}", "action", "assign-uuid", "uuid", staged->uuid));
    CALVE_CHECK(calve_update_format_version(updates, staged->format_version, err));
    for (size_t i = 0; i < CALVE_COUNT(parts); i++) {
        CALVE_CHECK(calve_json_push(updates, err, "{s:s,s:O}", "action", parts[i].add, parts[i].key,
                                    json_object_get(layout, parts[i].key)));
        CALVE_CHECK(
            calve_json_push(updates, err, "{s:s,s:i}", "action", parts[i].choose, parts[i].id_key, -1));
    }
    CALVE_CHECK(
        calve_json_push(updates, err, "{s:s,s:s}", "action", "set-location", "location", staged->location));
    if (staged->properties.count)
        st = calve_json_push(updates, err, "{s:s,s:O}", "action", "set-properties", "updates",
                             json_object_get(staged->json, "properties"));
done:
    json_decref(layout);
    return st;
}

static calve_status require_number(json_t *list, const char *type, const char *key, int32_t value,
                                   calve_error *err) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_object_get(json_array_get(list, i), key)) return CALVE_OK;
    return calve_json_push(list, err, "{s:s,s:i}", "type", type, key, value);
}

/* A null id requires that the ref is absent. */
static calve_status require_ref(json_t *list, const calve_metadata *base, const char *name,
                                calve_error *err) {
    const calve_ref *ref = calve_metadata_ref(base, name);
    return calve_json_push(list, err, ref ? "{s:s,s:s,s:I}" : "{s:s,s:s,s:n}", "type",
                           "assert-ref-snapshot-id", "ref", name, "snapshot-id",
                           CALVE_JSON_LONG(ref ? ref->snapshot_id : 0));
}

static bool is_one_of(const char *action, const char *const *actions) {
    while (*actions && strcmp(action, *actions) != 0) actions++;
    return *actions;
}
#define IS_ONE_OF(action, ...) is_one_of(action, (const char *const[]){__VA_ARGS__, NULL})

/* This asks more than Java does. New rows, a spec and an order were checked against the schema, so it must
 * not have changed. And manifests may name a new spec's id, which a rival that drops a partition field would
 * take. */
static calve_status require_for(json_t *list, const calve_metadata *base, const char *action,
                                calve_error *err) {
    if (IS_ONE_OF(action, "add-schema"))
        CALVE_TRY(require_number(list, "assert-last-assigned-field-id", "last-assigned-field-id",
                                 base->last_column_id, err));
    if (IS_ONE_OF(action, "add-spec"))
        CALVE_TRY(require_number(list, "assert-last-assigned-partition-id", "last-assigned-partition-id",
                                 base->last_partition_id, err));
    if (IS_ONE_OF(action, "set-current-schema", "add-snapshot", "add-spec", "add-sort-order"))
        CALVE_TRY(
            require_number(list, "assert-current-schema-id", "current-schema-id", base->schema->id, err));
    if (IS_ONE_OF(action, "set-default-spec", "add-spec"))
        CALVE_TRY(require_number(list, "assert-default-spec-id", "default-spec-id", base->spec->id, err));
    if (IS_ONE_OF(action, "set-default-sort-order"))
        CALVE_TRY(require_number(list, "assert-default-sort-order-id", "default-sort-order-id",
                                 base->sort_order->id, err));
    return CALVE_OK;
}

/* New rows depend on their own branch. Anything else may have been judged from every ref: which snapshots are
 * safe to remove, that a column holds no NULL, that rules hold, or where another ref points. */
static bool depends_on_every_ref(const json_t *updates) {
    bool adds_rows = false;
    for (size_t i = 0; i < json_array_size(updates); i++) {
        const char *action = json_string_value(json_object_get(json_array_get(updates, i), "action"));
        if (IS_ONE_OF(action, "remove-snapshots", "set-current-schema")) return true;
        adds_rows |= IS_ONE_OF(action, "add-snapshot");
    }
    return !adds_rows;
}

static calve_status add_name(calve_map *names, const char *name, calve_error *err) {
    return name ? calve_map_put(names, calve_bytes_of(name), name, err) : CALVE_OK;
}

/* The refs that must not have moved. */
static calve_status list_refs(calve_map *names, const calve_metadata *base, const json_t *updates,
                              calve_error *err) {
    for (size_t i = 0; i < json_array_size(updates); i++)
        CALVE_TRY(
            add_name(names, json_string_value(json_object_get(json_array_get(updates, i), "ref-name")), err));
    if (!depends_on_every_ref(updates)) return CALVE_OK;
    for (size_t i = 0; i < base->ref_count; i++) CALVE_TRY(add_name(names, base->refs[i].name, err));
    return add_name(names, "main", err);
}

calve_status calve_rest_requirements(json_t **out, const calve_metadata *base, const json_t *updates,
                                     calve_error *err) {
    CALVE_TRY(calve_allocated(*out = json_array(), err));
    if (!base) return calve_json_push(*out, err, "{s:s}", "type", "assert-create");
    if (base->uuid)
        CALVE_TRY(calve_json_push(*out, err, "{s:s,s:s}", "type", "assert-table-uuid", "uuid", base->uuid));
    for (size_t i = 0; i < json_array_size(updates); i++) {
        const char *action;
        CALVE_TRY(calve_json_text(&action, json_array_get(updates, i), "action", err));
        CALVE_TRY(require_for(*out, base, action, err));
    }
    calve_map names = {0};
    calve_status st = list_refs(&names, base, updates, err);
    for (size_t i = 0; st == CALVE_OK && i < names.entries.count; i++)
        st = require_ref(*out, base, names.entries.items[i].value, err);
    calve_map_free(&names);
    return st;
}

static bool same_member(const json_t *a, const json_t *b, const char *key) {
    const json_t *x = calve_json_member(a, key), *y = calve_json_member(b, key);
    return x == y || json_equal(x, y);
}

/* Whether every member of the object `key` that the commit set or removed is so in the head. */
static bool shows_members(const calve_metadata *head, const calve_metadata *base, const calve_metadata *next,
                          const char *key) {
    json_t *now = json_object_get(head->json, key),
           *sides[] = {json_object_get(base->json, key), json_object_get(next->json, key)};
    for (size_t i = 0; i < CALVE_COUNT(sides); i++)
        for (void *at = json_object_iter(sides[i]); at; at = json_object_iter_next(sides[i], at)) {
            const char *name = json_object_iter_key(at);
            if (!same_member(sides[0], sides[1], name) && !same_member(now, sides[1], name)) return false;
        }
    return true;
}

static bool lists_statistics(const calve_metadata *metadata, const char *path) {
    for (size_t i = 0; i < metadata->statistics_count; i++)
        if (strcmp(metadata->statistics[i].path, path) == 0) return true;
    return false;
}

bool calve_rest_has_landed(const calve_metadata *head, const calve_metadata *base,
                           const calve_metadata *next) {
    if (head->uuid && next->uuid ? strcasecmp(head->uuid, next->uuid) != 0 : !base) return false;
    if (!base) return true;
    /* A new snapshot's id is ours alone. Any other change counts as landed when all of it is there. */
    bool adds_snapshot = false;
    for (size_t i = 0; i < next->snapshot_count; i++) {
        if (calve_metadata_snapshot(base, next->snapshots[i].id)) continue;
        if (calve_metadata_snapshot(head, next->snapshots[i].id)) return true;
        adds_snapshot = true;
    }
    if (adds_snapshot || json_equal(head->json, base->json)) return false;
    for (size_t i = 0; i < base->snapshot_count; i++)
        if (!calve_metadata_snapshot(next, base->snapshots[i].id) &&
            calve_metadata_snapshot(head, base->snapshots[i].id))
            return false;
    for (size_t i = 0; i < base->statistics_count; i++)
        if (!lists_statistics(next, base->statistics[i].path) &&
            lists_statistics(head, base->statistics[i].path))
            return false;
    /* A rival's schema, spec or order would get the same id as ours, so they are compared whole. */
    static const char *const layout[] = {
        "format-version",  "location",        "current-schema-id",     "schemas",
        "default-spec-id", "partition-specs", "default-sort-order-id", "sort-orders"};
    for (size_t i = 0; i < CALVE_COUNT(layout); i++)
        if (!same_member(base->json, next->json, layout[i]) &&
            !same_member(head->json, next->json, layout[i]))
            return false;
    return shows_members(head, base, next, "properties") && shows_members(head, base, next, "refs");
}
