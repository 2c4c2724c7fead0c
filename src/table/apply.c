/* apply.c: turns one version of a table's metadata, and a list of updates, into the next.
 *
 * The new document starts as a shallow copy of the old one. A list or object at its top is copied, shallowly
 * again, the first time that it changes, and nothing deeper is ever changed in place. So the old version
 * stays intact, unknown fields ride along, and the cost is linear in the snapshots however many updates there
 * are. */
#include "table/json.h"
#include "table/layout.h"
#include "table/update.h"

/* Schemas, specs and sort orders are kept alike: a list, an id in each item, and the id that is in use. */
typedef enum family_kind { SCHEMAS, SPECS, ORDERS } family_kind;
static const struct family {
    const char *list, *id, *in_use, *payload, *choice;
} families[] = {
    [SCHEMAS] = {"schemas", "schema-id", "current-schema-id", "schema", "schema-id"},
    [SPECS] = {"partition-specs", "spec-id", "default-spec-id", "spec", "spec-id"},
    [ORDERS] = {"sort-orders", "order-id", "default-sort-order-id", "sort-order", "sort-order-id"},
};

typedef struct draft {
    const calve_metadata *base;
    json_t *json;
    int version;
    int64_t now_ms, last_sequence, next_row_id, current_id;
    int32_t last_added[CALVE_COUNT(families)];
    bool layout_changed;
    calve_map added;   /* snapshot id to its JSON */
    calve_map removed; /* snapshot ids, which leave the lists in one pass at the end */
} draft;

static calve_status writable(json_t **out, draft *d, const char *key, json_type type, calve_error *err) {
    *out = calve_json_member(d->json, key);
    if (*out && *out != json_object_get(d->base->json, key)) return CALVE_OK;
    *out = *out ? calve_json_copy(*out) : type == JSON_ARRAY ? json_array() : json_object();
    return json_object_set_new(d->json, key, *out) == 0 ? CALVE_OK : calve_error_nomem(err);
}

static int64_t number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* The place of the item whose `key` is `id`, or the list's size. */
static size_t position(const json_t *list, const char *key, int64_t id) {
    size_t i = 0;
    while (i < json_array_size(list) && number(json_array_get(list, i), key) != id) i++;
    return i;
}

static json_t *find(const draft *d, family_kind kind, int64_t id) {
    const json_t *list = json_object_get(d->json, families[kind].list);
    return json_array_get(list, position(list, families[kind].id, id));
}

static bool has_snapshot(const draft *d, int64_t id) {
    return (calve_metadata_snapshot(d->base, id) || calve_map_find(&d->added, CALVE_KEY(id))) &&
           !calve_map_find(&d->removed, CALVE_KEY(id));
}

/* Writes out what a v1 file may leave implied, so that the updates meet one shape. */
static calve_status spell_out(draft *d, calve_error *err) {
    const calve_metadata *base = d->base;
    json_t *json;
    if (!calve_json_member(d->json, "schemas")) {
        CALVE_TRY(calve_allocated(json = calve_json_copy(json_object_get(d->json, "schema")), err));
        CALVE_TRY(calve_json_put(d->json, "schemas", err, "[o]", json));
        CALVE_TRY(calve_json_put(json, "schema-id", err, "i", base->schema->id));
        CALVE_TRY(calve_json_put(d->json, "current-schema-id", err, "i", base->schema->id));
    }
    if (!calve_json_member(d->json, "partition-specs")) {
        CALVE_TRY(calve_spec_fields_to_json(&json, base->spec, err));
        CALVE_TRY(
            calve_json_put(d->json, "partition-specs", err, "[{s:i,s:o}]", "spec-id", 0, "fields", json));
        CALVE_TRY(calve_json_put(d->json, "default-spec-id", err, "i", 0));
    }
    if (!json_array_size(json_object_get(d->json, "sort-orders"))) {
        CALVE_TRY(calve_json_put(d->json, "sort-orders", err, "[{s:i,s:[]}]", "order-id", 0, "fields"));
        CALVE_TRY(calve_json_put(d->json, "default-sort-order-id", err, "i", 0));
    }
    if (base->current && !json_object_get(json_object_get(d->json, "refs"), "main")) {
        CALVE_TRY(writable(&json, d, "refs", JSON_OBJECT, err));
        CALVE_TRY(calve_json_put(json, "main", err, "{s:I,s:s}", "snapshot-id",
                                 CALVE_JSON_LONG(d->current_id), "type", "branch"));
    }
    CALVE_TRY(calve_json_put(d->json, "last-column-id", err, "i", base->last_column_id));
    return calve_json_put(d->json, "last-partition-id", err, "i", base->last_partition_id);
}

static calve_status upgrade(draft *d, json_t *update, calve_error *err) {
    int32_t version;
    CALVE_TRY(calve_json_int(&version, update, "format-version", err));
    if (version > 3)
        return calve_error_set(err, CALVE_UNSUPPORTED, "format v%d is not supported: Calve writes v1 to v3",
                               version);
    if (version < d->version)
        return calve_error_set(err, CALVE_INVALID, "a v%d table cannot go back to v%d", d->version, version);
    d->version = version;
    return calve_json_put(d->json, "format-version", err, "i", version);
}

static calve_status raise_counter(draft *d, const char *key, int64_t value, calve_error *err) {
    return value > number(d->json, key) ? calve_json_put(d->json, key, err, "I", CALVE_JSON_LONG(value))
                                        : CALVE_OK;
}

static calve_status add_item(draft *d, family_kind kind, json_t *update, calve_error *err) {
    const struct family *family = &families[kind];
    json_t *item, *list;
    CALVE_TRY(calve_json_object(&item, update, family->payload, true, err));
    CALVE_TRY(calve_json_int(&d->last_added[kind], item, family->id, err));
    const json_t *existing = find(d, kind, d->last_added[kind]);
    if (existing && json_equal(existing, item)) return CALVE_OK;
    if (existing)
        return calve_error_set(err, CALVE_CONFLICT, "another %s has taken the id %d", family->payload,
                               d->last_added[kind]);
    d->layout_changed = true;
    CALVE_TRY(writable(&list, d, family->list, JSON_ARRAY, err));
    return calve_json_push(list, err, "O", item);
}

static calve_status use_item(draft *d, family_kind kind, json_t *update, calve_error *err) {
    int32_t id;
    CALVE_TRY(calve_json_int(&id, update, families[kind].choice, err));
    if (id == -1) id = d->last_added[kind];
    if (!find(d, kind, id))
        return calve_error_set(err, CALVE_INVALID, "the table has no %s %d", families[kind].payload, id);
    d->layout_changed = true;
    return calve_json_put(d->json, families[kind].in_use, err, "i", id);
}

static calve_status add_schema(draft *d, json_t *update, calve_error *err) {
    CALVE_TRY(add_item(d, SCHEMAS, update, err));
    calve_arena arena = {0};
    const calve_type *type;
    calve_status st = calve_type_from_json(&type, &arena, json_object_get(update, "schema"), err);
    if (st == CALVE_OK) st = raise_counter(d, "last-column-id", calve_layout_highest_id(type), err);
    calve_arena_free(&arena);
    return st == CALVE_OK ? raise_counter(d, "last-column-id", number(update, "last-column-id"), err) : st;
}

static calve_status add_spec(draft *d, json_t *update, calve_error *err) {
    CALVE_TRY(add_item(d, SPECS, update, err));
    const json_t *fields = json_object_get(json_object_get(update, "spec"), "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        int32_t id;
        CALVE_TRY(calve_json_int(&id, json_array_get(fields, i), "field-id", err));
        CALVE_TRY(raise_counter(d, "last-partition-id", id, err));
    }
    return CALVE_OK;
}

/* The spec's "Snapshot Row IDs". Like sequence numbers, they are shared by all branches. */
static calve_status take_row_ids(draft *d, const json_t *snapshot, calve_error *err) {
    int64_t first, count;
    CALVE_TRY(calve_json_long(&first, snapshot, "first-row-id", err));
    CALVE_TRY(calve_json_long(&count, snapshot, "added-rows", err));
    if (first < d->next_row_id)
        return calve_error_set(err, CALVE_CONFLICT,
                               "row ids from %" PRId64 " are taken: the next is %" PRId64, first,
                               d->next_row_id);
    if (count < 0 || __builtin_add_overflow(first, count, &d->next_row_id))
        return calve_error_set(err, CALVE_INVALID, "\"added-rows\" is out of range");
    return CALVE_OK;
}

static calve_status add_snapshot(draft *d, json_t *update, calve_error *err) {
    json_t *snapshot, *list;
    int64_t id, sequence;
    CALVE_TRY(calve_json_object(&snapshot, update, "snapshot", true, err));
    CALVE_TRY(calve_json_long(&id, snapshot, "snapshot-id", err));
    CALVE_TRY(calve_json_long_or(&sequence, snapshot, "sequence-number", 0, err));
    if (calve_metadata_snapshot(d->base, id) || calve_map_find(&d->added, CALVE_KEY(id)))
        return calve_error_set(err, CALVE_EXISTS, "the table already has snapshot %" PRId64, id);
    if (d->version == 1 && sequence != 0)
        return calve_error_set(err, CALVE_INVALID, "a v1 snapshot has no sequence number");
    if (d->version > 1 && sequence <= d->last_sequence)
        return calve_error_set(err, CALVE_CONFLICT,
                               "sequence number %" PRId64 " is taken: the last is %" PRId64, sequence,
                               d->last_sequence);
    if (d->version >= 3) CALVE_TRY(take_row_ids(d, snapshot, err));
    d->last_sequence = sequence;
    CALVE_TRY(calve_map_put(&d->added, CALVE_KEY(id), snapshot, err));
    CALVE_TRY(writable(&list, d, "snapshots", JSON_ARRAY, err));
    return calve_json_push(list, err, "O", snapshot);
}

static calve_status remove_snapshots(draft *d, json_t *update, calve_error *err) {
    json_t *ids;
    CALVE_TRY(calve_json_array(&ids, update, "snapshot-ids", true, err));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        int64_t id;
        CALVE_TRY(calve_json_as_long(&id, json_array_get(ids, i), "snapshot-ids", err));
        if (has_snapshot(d, id)) CALVE_TRY(calve_map_put(&d->removed, CALVE_KEY(id), NULL, err));
    }
    return CALVE_OK;
}

static calve_status set_ref(draft *d, json_t *update, calve_error *err) {
    static const char *const members[] = {"snapshot-id", "type", "min-snapshots-to-keep",
                                          "max-snapshot-age-ms", "max-ref-age-ms"};
    const char *name, *type;
    int64_t id;
    int32_t min_snapshots;
    CALVE_TRY(calve_json_text(&name, update, "ref-name", err));
    CALVE_TRY(calve_json_text(&type, update, "type", err));
    CALVE_TRY(calve_json_long(&id, update, "snapshot-id", err));
    CALVE_TRY(calve_json_int_or(&min_snapshots, update, "min-snapshots-to-keep", 0, err));
    if (!name[0]) return calve_error_set(err, CALVE_INVALID, "a branch or tag needs a name");
    if (!has_snapshot(d, id))
        return calve_error_set(err, CALVE_NOT_FOUND, "the table has no snapshot %" PRId64, id);
    if (strcasecmp(type, "tag") == 0 && (min_snapshots || calve_json_member(update, "max-snapshot-age-ms")))
        return calve_error_set(err, CALVE_INVALID, "tag %s: only a branch has snapshot retention", name);

    json_t *refs, *ref;
    CALVE_TRY(writable(&refs, d, "refs", JSON_OBJECT, err));
    ref = json_object_get(refs, name);
    CALVE_TRY(calve_allocated(ref = ref ? calve_json_copy(ref) : json_object(), err));
    CALVE_TRY(calve_json_put(refs, name, err, "o", ref));
    for (size_t i = 0; i < CALVE_COUNT(members); i++) {
        json_t *value = calve_json_member(update, members[i]);
        if (value)
            CALVE_TRY(calve_json_put(ref, members[i], err, "O", value));
        else
            json_object_del(ref, members[i]);
    }
    if (strcmp(name, "main") == 0) d->current_id = id;
    return CALVE_OK;
}

static calve_status remove_ref(draft *d, json_t *update, calve_error *err) {
    const char *name;
    json_t *refs;
    CALVE_TRY(calve_json_text(&name, update, "ref-name", err));
    CALVE_TRY(writable(&refs, d, "refs", JSON_OBJECT, err));
    json_object_del(refs, name);
    if (strcmp(name, "main") == 0) d->current_id = CALVE_NO_SNAPSHOT;
    return CALVE_OK;
}

static calve_status set_properties(draft *d, json_t *update, calve_error *err) {
    json_t *values, *properties;
    CALVE_TRY(calve_json_object(&values, update, "updates", true, err));
    CALVE_TRY(writable(&properties, d, "properties", JSON_OBJECT, err));
    return json_object_update(properties, values) == 0 ? CALVE_OK : calve_error_nomem(err);
}

static calve_status remove_properties(draft *d, json_t *update, calve_error *err) {
    json_t *keys, *properties;
    CALVE_TRY(calve_json_array(&keys, update, "removals", true, err));
    CALVE_TRY(writable(&properties, d, "properties", JSON_OBJECT, err));
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key;
        CALVE_TRY(calve_json_as_text(&key, json_array_get(keys, i), "removals", err));
        json_object_del(properties, key);
    }
    return CALVE_OK;
}

static calve_status remove_statistics(draft *d, const char *key, const json_t *update, calve_error *err) {
    int64_t id;
    CALVE_TRY(calve_json_long(&id, update, "snapshot-id", err));
    json_t *list = json_object_get(d->json, key);
    if (!json_array_size(list)) return CALVE_OK;
    CALVE_TRY(writable(&list, d, key, JSON_ARRAY, err));
    while (json_array_remove(list, position(list, "snapshot-id", id)) == 0) {
    }
    return CALVE_OK;
}

static calve_status apply_one(draft *d, json_t *update, calve_error *err) {
    const char *action;
    CALVE_TRY(calve_json_text(&action, update, "action", err));
    if (!strcmp(action, "add-snapshot")) return add_snapshot(d, update, err);
    if (!strcmp(action, "remove-snapshots")) return remove_snapshots(d, update, err);
    if (!strcmp(action, "set-snapshot-ref")) return set_ref(d, update, err);
    if (!strcmp(action, "remove-snapshot-ref")) return remove_ref(d, update, err);
    if (!strcmp(action, "set-properties")) return set_properties(d, update, err);
    if (!strcmp(action, "remove-properties")) return remove_properties(d, update, err);
    if (!strcmp(action, "add-schema")) return add_schema(d, update, err);
    if (!strcmp(action, "add-spec")) return add_spec(d, update, err);
    if (!strcmp(action, "add-sort-order")) return add_item(d, ORDERS, update, err);
    if (!strcmp(action, "set-current-schema")) return use_item(d, SCHEMAS, update, err);
    if (!strcmp(action, "set-default-spec")) return use_item(d, SPECS, update, err);
    if (!strcmp(action, "set-default-sort-order")) return use_item(d, ORDERS, update, err);
    if (!strcmp(action, "remove-statistics")) return remove_statistics(d, "statistics", update, err);
    if (!strcmp(action, "remove-partition-statistics"))
        return remove_statistics(d, "partition-statistics", update, err);
    if (!strcmp(action, "upgrade-format-version")) return upgrade(d, update, err);
    return calve_error_set(err, CALVE_UNSUPPORTED, "the update \"%s\" is not supported", action);
}

/* Keeps the items whose snapshot is still there. A gap in the snapshot log would send time travel to the
 * wrong snapshot, so with `no_gaps` everything before a lost item goes too. */
static calve_status keep_live(draft *d, const char *key, bool no_gaps, calve_error *err) {
    const json_t *list = calve_json_member(d->json, key);
    if (!list) return CALVE_OK;
    json_t *kept = json_array();
    calve_status st = calve_allocated(kept, err);
    for (size_t i = 0; st == CALVE_OK && i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        if (has_snapshot(d, number(item, "snapshot-id")))
            st = calve_json_push(kept, err, "O", item);
        else if (no_gaps)
            json_array_clear(kept);
    }
    if (st == CALVE_OK) st = calve_json_put(d->json, key, err, "O", kept);
    json_decref(kept);
    return st;
}

/* Only where main ends up is logged: no reader ever saw the steps between. Java refuses a log that runs
 * backwards, so its times never do, whatever the clocks of the writers say. */
static calve_status log_head(draft *d, calve_error *err) {
    const calve_metadata *base = d->base;
    int64_t floor =
        base->snapshot_log_count ? base->snapshot_log[base->snapshot_log_count - 1].timestamp_ms : INT64_MIN;
    d->now_ms = CALVE_MAX(d->now_ms, floor);
    if (d->current_id == CALVE_NO_SNAPSHOT || (base->current && base->current->id == d->current_id))
        return CALVE_OK;
    const json_t *added = calve_map_get(&d->added, CALVE_KEY(d->current_id));
    int64_t time = added ? CALVE_MAX(number(added, "timestamp-ms"), floor) : d->now_ms;
    d->now_ms = CALVE_MAX(d->now_ms, time);
    json_t *log;
    CALVE_TRY(writable(&log, d, "snapshot-log", JSON_ARRAY, err));
    return calve_json_push(log, err, "{s:I,s:I}", "timestamp-ms", CALVE_JSON_LONG(time), "snapshot-id",
                           CALVE_JSON_LONG(d->current_id));
}

static calve_status write_version_fields(draft *d, calve_error *err) {
    if (d->version == 1) {
        json_t *spec = find(d, SPECS, number(d->json, "default-spec-id"));
        CALVE_TRY(calve_json_put(d->json, "schema", err, "O",
                                 find(d, SCHEMAS, number(d->json, "current-schema-id"))));
        CALVE_TRY(calve_json_put(d->json, "partition-spec", err, "O", json_object_get(spec, "fields")));
    } else {
        json_object_del(d->json, "schema");
        json_object_del(d->json, "partition-spec");
        CALVE_TRY(
            calve_json_put(d->json, "last-sequence-number", err, "I", CALVE_JSON_LONG(d->last_sequence)));
    }
    if (d->version >= 3)
        CALVE_TRY(calve_json_put(d->json, "next-row-id", err, "I", CALVE_JSON_LONG(d->next_row_id)));
    /* Appendix F: older readers need the -1, and v3 has none of those. */
    if (d->version >= 3 && d->current_id == CALVE_NO_SNAPSHOT)
        return calve_json_put(d->json, "current-snapshot-id", err, "n");
    return calve_json_put(d->json, "current-snapshot-id", err, "I", CALVE_JSON_LONG(d->current_id));
}

static calve_status finish(draft *d, calve_error *err) {
    CALVE_TRY(log_head(d, err));
    if (d->removed.entries.count) {
        CALVE_TRY(keep_live(d, "snapshots", false, err));
        CALVE_TRY(keep_live(d, "snapshot-log", true, err));
        CALVE_TRY(keep_live(d, "statistics", false, err));
        CALVE_TRY(keep_live(d, "partition-statistics", false, err));
    }
    CALVE_TRY(write_version_fields(d, err));
    return calve_json_put(d->json, "last-updated-ms", err, "I", CALVE_JSON_LONG(d->now_ms));
}

calve_status calve_metadata_apply(calve_metadata **out, const calve_metadata *base, const json_t *updates,
                                  int64_t now_ms, calve_error *err) {
    *out = NULL;
    draft d = {.base = base,
               .json = calve_json_copy(base->json),
               .version = base->format_version,
               .now_ms = CALVE_MAX(now_ms, base->last_updated_ms),
               .last_sequence = base->last_sequence,
               .next_row_id = base->next_row_id,
               .current_id = base->current ? base->current->id : CALVE_NO_SNAPSHOT,
               .last_added = {-1, -1, -1}};
    calve_status st;
    CALVE_CHECK(calve_allocated(d.json, err));
    CALVE_CHECK(spell_out(&d, err));
    for (size_t i = 0; i < json_array_size(updates); i++)
        CALVE_CHECK(apply_one(&d, json_array_get(updates, i), err));
    CALVE_CHECK(finish(&d, err));
    /* Parsing makes the checks that any file gets, such as that no ref has lost its snapshot. */
    CALVE_CHECK(calve_metadata_parse_successor(out, d.json, base, updates, err));
    if (d.layout_changed) CALVE_CHECK(calve_layout_check(*out, base, err));
done:
    if (st != CALVE_OK) {
        calve_metadata_free(*out);
        *out = NULL;
    }
    calve_map_free(&d.added);
    calve_map_free(&d.removed);
    json_decref(d.json);
    return st == CALVE_CORRUPT ? CALVE_INVALID : st; /* the base was sound, so the updates are at fault */
}
