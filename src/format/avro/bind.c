/* bind.c: matches a file's schema to the one that is wanted, once, so that decoding looks nothing up. */
#include <stdlib.h>

#include "column/scalar.h"
#include "format/avro/decode.h"

typedef struct {
    calve_arena *arena;
    bool by_name;
    calve_error *err;
} binder;

static bool is_micros(calve_kind kind) {
    return kind == CALVE_TIMESTAMP || kind == CALVE_TIMESTAMPTZ;
}

static bool is_nanos(calve_kind kind) {
    return kind == CALVE_TIMESTAMP_NS || kind == CALVE_TIMESTAMPTZ_NS;
}

bool calve_avro_can_read(const calve_avro_node *node, const calve_type *type) {
    const calve_type *stored = node->type;
    if (!stored) return false;
    if (stored->kind == CALVE_UNKNOWN || calve_type_promotes(stored, type)) return true;
    /* Writers differ in which annotations they bother with, and the table's schema has the last word. */
    calve_kind from = stored->kind, to = type->kind;
    switch (from) {
    case CALVE_INT: return to == CALVE_DATE;
    case CALVE_DATE: return to == CALVE_INT;
    case CALVE_LONG: return to == CALVE_INT || to == CALVE_TIME || is_micros(to) || is_nanos(to);
    case CALVE_UUID:
    case CALVE_FIXED:
        return to == CALVE_BINARY ||
               ((to == CALVE_UUID || to == CALVE_FIXED) && calve_type_width(type) == node->size);
    case CALVE_STRING:
    case CALVE_BINARY: return calve_type_has_bytes(type) || (to == CALVE_UUID && node->is_uuid_text);
    default: return (is_micros(from) && is_micros(to)) || (is_nanos(from) && is_nanos(to));
    }
}

static int64_t factor_of(const calve_avro_node *node, calve_kind to) {
    if (node->type->kind == CALVE_DATE && is_micros(to)) return CALVE_MICROS_PER_DAY;
    if (node->type->kind == CALVE_DATE && is_nanos(to)) return CALVE_MICROS_PER_DAY * 1000;
    return node->is_millis ? 1000 : 1;
}

static calve_status bind_node(calve_avro_binding *binding, const binder *b);

/* A record's fields, in the order of their ids. */
typedef struct {
    calve_avro_binding **items;
    size_t count;
} sorted_fields;

static int by_id(const void *a, const void *b) {
    const calve_avro_binding *x = *(calve_avro_binding *const *)a, *y = *(calve_avro_binding *const *)b;
    return x->node->id != y->node->id ? (x->node->id < y->node->id ? -1 : 1) : (x > y) - (x < y);
}

static calve_status find_by_id(calve_avro_binding **out, sorted_fields stored, int32_t id, calve_error *err) {
    size_t low = 0;
    for (size_t high = stored.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stored.items[middle]->node->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == stored.count || stored.items[low]->node->id != id) return CALVE_OK;
    *out = stored.items[low];
    if (low + 1 == stored.count || stored.items[low + 1]->node->id != id) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "fields \"%s\" and \"%s\" have the same id",
                           (*out)->node->name, stored.items[low + 1]->node->name);
}

/* A field with an id goes by its name only among the nodes that have none, which sort first. */
static calve_avro_binding *find_by_name(sorted_fields stored, const calve_field *field) {
    for (size_t i = 0; i < stored.count; i++) {
        calve_avro_binding *child = stored.items[i];
        if (field->id != CALVE_NO_ID && child->node->id != CALVE_NO_ID) break;
        if (!child->field && strcmp(child->node->name, field->name) == 0) return child;
    }
    return NULL;
}

static calve_status bind_fields(calve_avro_binding *record, calve_avro_binding *children, const binder *b) {
    const calve_type *type = record->field->type;
    size_t *absent = CALVE_ARENA_NEW(b->arena, size_t, type->field_count);
    sorted_fields stored = {CALVE_ARENA_NEW(b->arena, calve_avro_binding *, record->node->count),
                            record->node->count};
    if (!absent || !stored.items) return calve_error_nomem(b->err);
    record->absent = absent;
    for (size_t i = 0; i < stored.count; i++) stored.items[i] = &children[i];
    qsort((void *)stored.items, stored.count, sizeof *stored.items, by_id);

    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        calve_avro_binding *found = NULL;
        if (field->id != CALVE_NO_ID) CALVE_TRY(find_by_id(&found, stored, field->id, b->err));
        if (!found && (b->by_name || field->id == CALVE_NO_ID)) found = find_by_name(stored, field);
        if (!found || found->field) {
            absent[record->absent_count++] = i;
            continue;
        }
        found->field = field;
        found->index = i;
        CALVE_TRY(bind_node(found, b));
    }
    return CALVE_OK;
}

static calve_status bind_items(calve_avro_binding *repeated, calve_avro_binding *children, const binder *b) {
    for (size_t i = 0; i < repeated->node->count; i++) {
        children[i].field = &repeated->field->type->fields[i];
        children[i].index = i;
        CALVE_TRY(bind_node(&children[i], b));
    }
    return CALVE_OK;
}

/* Some writers leave the logical type off an array of pairs. */
static calve_status see_as_map(const calve_avro_node **node, const binder *b) {
    const calve_avro_node *pair = (*node)->children;
    if (pair->kind != CALVE_AVRO_RECORD || pair->count != 2 || pair->branches) return CALVE_OK;
    calve_avro_node *map = calve_arena_copy(b->arena, *node, sizeof *map);
    CALVE_TRY(calve_allocated(map, b->err));
    map->kind = CALVE_AVRO_MAP;
    map->count = 2;
    map->children = pair->children;
    *node = map;
    return CALVE_OK;
}

static calve_status bind_node(calve_avro_binding *binding, const binder *b) {
    const calve_type *type = binding->field->type;
    if (type->kind == CALVE_MAP && binding->node->kind == CALVE_AVRO_ARRAY)
        CALVE_TRY(see_as_map(&binding->node, b));
    const calve_avro_node *node = binding->node;
    if (calve_avro_can_read(node, type)) {
        binding->factor = factor_of(node, type->kind);
        if (!node->is_uuid_text || type->kind != CALVE_UUID) return CALVE_OK;
        return calve_allocated(binding->uuid = CALVE_ARENA_NEW(b->arena, uint8_t, calve_type_width(type)),
                               b->err);
    }
    calve_avro_kind wanted = type->kind == CALVE_LIST  ? CALVE_AVRO_ARRAY
                             : type->kind == CALVE_MAP ? CALVE_AVRO_MAP
                                                       : CALVE_AVRO_RECORD;
    if (!calve_type_is_nested(type) || node->kind != wanted)
        return calve_error_set(b->err, node->kind == CALVE_AVRO_UNION ? CALVE_UNSUPPORTED : CALVE_CORRUPT,
                               "field \"%s\" is stored as %s, which cannot be read as %s",
                               binding->field->name, calve_avro_node_label(node).text, CALVE_TYPE_NAME(type));
    if (type->kind == CALVE_VARIANT && node->count > type->field_count)
        return calve_error_set(b->err, CALVE_UNSUPPORTED, "field \"%s\" is a shredded variant",
                               binding->field->name);
    calve_avro_binding *children = CALVE_ARENA_NEW(b->arena, calve_avro_binding, node->count);
    CALVE_TRY(calve_allocated(binding->children = children, b->err));
    for (size_t i = 0; i < node->count; i++) children[i].node = &node->children[i];
    return wanted == CALVE_AVRO_RECORD ? bind_fields(binding, children, b) : bind_items(binding, children, b);
}

calve_status calve_avro_bind(calve_avro_binding *out, calve_arena *arena, const calve_avro_node *record,
                             const calve_type *schema, bool by_name, calve_error *err) {
    calve_field *root = CALVE_ARENA_NEW(arena, calve_field, 1);
    CALVE_TRY(calve_allocated(root, err));
    *root = (calve_field){.id = CALVE_NO_ID, .name = record->name, .type = schema, .required = true};
    *out = (calve_avro_binding){.node = record, .field = root};
    return bind_node(out, &(binder){arena, by_name, err});
}
