/* schema.c: parses an Avro schema into a tree, within limits on its depth and its expanded size. */
#include "format/avro/schema.h"

#include <stdio.h>

#include "base/json_memory.h"
#include "base/map.h"

enum { MAX_NODES = 1 << 18, MAX_NAME_BYTES = 64 << 20 };

static const char *const kind_names[] = {"null",   "boolean", "int",  "long",   "float", "double", "bytes",
                                         "string", "fixed",   "enum", "record", "array", "map",    "union"};

typedef struct {
    calve_arena *arena;
    calve_map named; /* full name to its JSON */
    size_t node_count, name_bytes;
    calve_error *err;
} parser;

/* Where a type appears. */
typedef struct {
    const char *space;
    unsigned depth;
} scope;

static calve_status parse(calve_avro_node *node, parser *p, const json_t *json, scope at);

static calve_status malformed(const parser *p, const calve_avro_node *node, const char *why) {
    return calve_error_set(p->err, CALVE_CORRUPT, "field \"%s\": %s", node->name, why);
}

static const char *text_of(const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));
    return text ? text : "";
}

/* -1 unless it is a non-negative int. */
static int32_t number_of(const json_t *json, const char *key) {
    const json_t *number = json_object_get(json, key);
    json_int_t value = json_is_integer(number) ? json_integer_value(number) : -1;
    return value >= 0 && value <= INT32_MAX ? (int32_t)value : -1;
}

/* A named type counts at each use, so a small schema can stand for a huge one. */
static calve_status count_nodes(parser *p, size_t count) {
    if ((p->node_count += count) <= MAX_NODES) return CALVE_OK;
    return calve_error_set(p->err, CALVE_UNSUPPORTED, "it has more than %d fields and symbols", MAX_NODES);
}

static calve_status add_children(calve_avro_node *node, parser *p, size_t count) {
    CALVE_TRY(count_nodes(p, count));
    node->count = count;
    return calve_allocated(node->children = CALVE_ARENA_NEW(p->arena, calve_avro_node, count), p->err);
}

/* Every name passes through here, since names too count at each use. `space` may be empty. */
static calve_status keep_name(const char **out, parser *p, const char *space, const char *name) {
    if ((p->name_bytes += strlen(space) + strlen(name)) > MAX_NAME_BYTES) {
        calve_error_set(p->err, CALVE_UNSUPPORTED, "its names come to more than %d MB", MAX_NAME_BYTES >> 20);
        return CALVE_UNSUPPORTED;
    }
    *out = strchr(name, '.') || !*space ? calve_arena_strdup(p->arena, name)
                                        : calve_arena_printf(p->arena, "%s.%s", space, name);
    return calve_allocated(*out, p->err);
}

static calve_status enter_namespace(scope *at, parser *p, const char *full_name) {
    const char *dot = strrchr(full_name, '.');
    size_t size = dot ? (size_t)(dot - full_name) : 0;
    return calve_allocated(
        at->space = calve_arena_text(p->arena, (calve_bytes){(const uint8_t *)full_name, size}), p->err);
}

/* Records a named type, and moves `at` into its namespace. */
static calve_status define(parser *p, const json_t *json, scope *at) {
    const char *space = json_string_value(json_object_get(json, "namespace")), *full;
    CALVE_TRY(keep_name(&full, p, space ? space : at->space, text_of(json, "name")));
    CALVE_TRY(enter_namespace(at, p, full));
    return calve_map_put(&p->named, calve_bytes_of(full), json, p->err);
}

static calve_status parse_reference(calve_avro_node *node, parser *p, const char *name, scope at) {
    const char *full;
    CALVE_TRY(keep_name(&full, p, at.space, name));
    const json_t *json = calve_map_get(&p->named, calve_bytes_of(full));
    if (!json) json = calve_map_get(&p->named, calve_bytes_of(full = name));
    if (!json)
        return calve_error_set(p->err, CALVE_CORRUPT, "field \"%s\": unknown type \"%s\"", node->name, name);
    CALVE_TRY(enter_namespace(&at, p, full));
    return parse(node, p, json, at);
}

static bool is_null(const json_t *json) {
    return strcmp(json_is_string(json) ? json_string_value(json) : text_of(json, "type"), "null") == 0;
}

static calve_status parse_union(calve_avro_node *node, parser *p, const json_t *json, scope at) {
    const json_t *first = json_array_get(json, 0), *second = json_array_get(json, 1);
    size_t count = json_array_size(json);
    if (count == 1 || (count == 2 && is_null(first) != is_null(second))) {
        if (node->branches) return malformed(p, node, "a union holds a union");
        node->branches = (uint8_t)count;
        node->branch = count == 2 && is_null(first);
        CALVE_TRY(parse(node, p, node->branch ? second : first, at));
        node->is_empty = false;
        return CALVE_OK;
    }
    node->kind = CALVE_AVRO_UNION;
    CALVE_TRY(add_children(node, p, count));
    at.depth++;
    for (size_t i = 0; i < node->count; i++) {
        node->children[i] = (calve_avro_node){.name = node->name, .id = CALVE_NO_ID};
        CALVE_TRY(parse(&node->children[i], p, json_array_get(json, i), at));
    }
    return CALVE_OK;
}

static calve_status parse_record(calve_avro_node *node, parser *p, const json_t *json, scope at) {
    const json_t *fields = json_object_get(json, "fields");
    if (!json_is_array(fields)) return malformed(p, node, "a record has no fields");
    CALVE_TRY(add_children(node, p, json_array_size(fields)));
    node->is_empty = true;
    node->is_variant = strcmp(text_of(json, "logicalType"), "variant") == 0;
    for (size_t i = 0; i < node->count; i++) {
        const json_t *field = json_array_get(fields, i);
        const char *original = text_of(field, "iceberg-field-name");
        calve_avro_node *child = &node->children[i];
        child->id = number_of(field, "field-id");
        CALVE_TRY(keep_name(&child->name, p, "", *original ? original : text_of(field, "name")));
        CALVE_TRY(parse(child, p, json_object_get(field, "type"), at));
        node->is_empty &= child->is_empty;
    }
    return CALVE_OK;
}

static calve_status parse_array(calve_avro_node *node, parser *p, const json_t *json, scope at) {
    bool is_map = strcmp(text_of(json, "logicalType"), "map") == 0;
    CALVE_TRY(add_children(node, p, 1));
    calve_avro_node *element = node->children;
    *element = (calve_avro_node){.name = "element", .id = number_of(json, "element-id")};
    CALVE_TRY(parse(element, p, json_object_get(json, "items"), at));
    if (!is_map) return CALVE_OK;
    if (element->kind != CALVE_AVRO_RECORD || element->count != 2 || element->branches)
        return malformed(p, node, "the items of a map are not pairs");
    node->kind = CALVE_AVRO_MAP;
    node->count = 2;
    node->children = element->children;
    node->children[0].name = "key";
    node->children[1].name = "value";
    return CALVE_OK;
}

static calve_status parse_map(calve_avro_node *node, parser *p, const json_t *json, scope at) {
    CALVE_TRY(add_children(node, p, 2));
    node->children[0] = (calve_avro_node){.name = "key",
                                          .id = number_of(json, "key-id"),
                                          .kind = CALVE_AVRO_STRING,
                                          .type = calve_type_of(CALVE_STRING)};
    node->children[1] = (calve_avro_node){.name = "value", .id = number_of(json, "value-id")};
    return parse(&node->children[1], p, json_object_get(json, "values"), at);
}

static calve_status parse_enum(calve_avro_node *node, parser *p, const json_t *json) {
    const json_t *list = json_object_get(json, "symbols");
    node->type = calve_type_of(CALVE_STRING);
    node->count = json_array_size(list);
    CALVE_TRY(count_nodes(p, node->count));
    calve_bytes *symbols = CALVE_ARENA_NEW(p->arena, calve_bytes, node->count);
    CALVE_TRY(calve_allocated(node->symbols = symbols, p->err));
    for (size_t i = 0; i < node->count; i++) {
        const char *symbol = json_string_value(json_array_get(list, i));
        if (!symbol) return malformed(p, node, "a symbol is not a string");
        CALVE_TRY(keep_name(&symbol, p, "", symbol));
        symbols[i] = calve_bytes_of(symbol);
    }
    return CALVE_OK;
}

/* Avro's timestamps are instants, unless Iceberg's writers say otherwise. Iceberg's spec has the opposite
 * default, which never shows: in a table's files, the table's type decides. */
static bool is_in_utc(const json_t *json) {
    return !json_is_false(json_object_get(json, "adjust-to-utc")) &&
           strcmp(text_of(json, "adjust-to-utc"), "false") != 0;
}

/* Avro says that a logical type which is unknown, or does not suit its base, is to be ignored. */
static calve_kind primitive_kind(calve_avro_node *node, const json_t *json) {
    static const calve_kind plain[] = {CALVE_UNKNOWN, CALVE_BOOLEAN, CALVE_INT,    CALVE_LONG, CALVE_FLOAT,
                                       CALVE_DOUBLE,  CALVE_BINARY,  CALVE_STRING, CALVE_FIXED};
    static const struct {
        const char *name;
        calve_avro_kind base;
        calve_kind kind, in_utc;
    } logical[] = {
        {"date", CALVE_AVRO_INT, CALVE_DATE, CALVE_DATE},
        {"time-millis", CALVE_AVRO_INT, CALVE_TIME, CALVE_TIME},
        {"time-micros", CALVE_AVRO_LONG, CALVE_TIME, CALVE_TIME},
        {"timestamp-millis", CALVE_AVRO_LONG, CALVE_TIMESTAMP, CALVE_TIMESTAMPTZ},
        {"timestamp-micros", CALVE_AVRO_LONG, CALVE_TIMESTAMP, CALVE_TIMESTAMPTZ},
        {"timestamp-nanos", CALVE_AVRO_LONG, CALVE_TIMESTAMP_NS, CALVE_TIMESTAMPTZ_NS},
        {"local-timestamp-millis", CALVE_AVRO_LONG, CALVE_TIMESTAMP, CALVE_TIMESTAMP},
        {"local-timestamp-micros", CALVE_AVRO_LONG, CALVE_TIMESTAMP, CALVE_TIMESTAMP},
        {"local-timestamp-nanos", CALVE_AVRO_LONG, CALVE_TIMESTAMP_NS, CALVE_TIMESTAMP_NS},
        {"decimal", CALVE_AVRO_BYTES, CALVE_DECIMAL, CALVE_DECIMAL},
        {"decimal", CALVE_AVRO_FIXED, CALVE_DECIMAL, CALVE_DECIMAL},
    };
    const char *name = text_of(json, "logicalType");
    if (node->kind == CALVE_AVRO_FIXED && node->size == 16 && strcmp(name, "uuid") == 0) return CALVE_UUID;
    node->is_uuid_text = node->kind == CALVE_AVRO_STRING && strcmp(name, "uuid") == 0;
    for (size_t i = 0; *name && i < CALVE_COUNT(logical); i++) {
        if (logical[i].base != node->kind || strcmp(logical[i].name, name) != 0) continue;
        node->is_millis = strstr(name, "millis") != NULL;
        return is_in_utc(json) ? logical[i].in_utc : logical[i].kind;
    }
    return plain[node->kind];
}

static calve_status parse_primitive(calve_avro_node *node, parser *p, const json_t *json) {
    node->is_empty = node->kind == CALVE_AVRO_NULL;
    if (node->kind == CALVE_AVRO_FIXED) {
        if (number_of(json, "size") < 0) return malformed(p, node, "a fixed has no size");
        node->size = (size_t)number_of(json, "size");
        node->is_empty = node->size == 0;
        if (node->is_empty) return CALVE_OK;
    }
    calve_kind kind = primitive_kind(node, json);
    int32_t precision = number_of(json, "precision");
    int32_t scale = json_object_get(json, "scale") ? number_of(json, "scale") : 0;
    /* Avro has an invalid logical type ignored too. */
    if (kind == CALVE_DECIMAL && (precision < 1 || scale < 0 || scale > precision))
        kind = node->kind == CALVE_AVRO_FIXED ? CALVE_FIXED : CALVE_BINARY;
    if (kind == CALVE_DECIMAL) {
        if (precision > CALVE_MAX_PRECISION) return CALVE_OK;
        node->type = calve_type_decimal(p->arena, precision, scale);
    } else {
        node->type =
            kind == CALVE_FIXED ? calve_type_fixed(p->arena, (int32_t)node->size) : calve_type_of(kind);
    }
    return calve_allocated(node->type, p->err);
}

static calve_status parse(calve_avro_node *node, parser *p, const json_t *json, scope at) {
    if (at.depth > 2 * CALVE_MAX_DEPTH) /* a map of pairs takes two levels */
        return calve_error_set(p->err, CALVE_UNSUPPORTED, "field \"%s\" is recursive or nests too deeply",
                               node->name);
    if (json_is_array(json)) return parse_union(node, p, json, at);
    const json_t *type = json_is_object(json) ? json_object_get(json, "type") : json;
    if (json_is_object(type) || json_is_array(type))
        return parse(node, p, type, (scope){at.space, at.depth + 1});
    const char *name = json_string_value(type);
    if (!name) return malformed(p, node, "it has no type");
    if (json_is_object(json) && strcmp(name, "error") == 0) name = "record"; /* a protocol's word for one */

    size_t kind = 0, kinds = json_is_object(json) ? CALVE_AVRO_UNION : CALVE_AVRO_FIXED;
    while (kind < kinds && strcmp(name, kind_names[kind]) != 0) kind++;
    if (kind == kinds) return parse_reference(node, p, name, at);
    node->kind = (calve_avro_kind)kind;
    if (kind >= CALVE_AVRO_FIXED && kind <= CALVE_AVRO_RECORD) CALVE_TRY(define(p, json, &at));
    at.depth++;
    switch (node->kind) {
    case CALVE_AVRO_RECORD: return parse_record(node, p, json, at);
    case CALVE_AVRO_ARRAY: return parse_array(node, p, json, at);
    case CALVE_AVRO_MAP: return parse_map(node, p, json, at);
    case CALVE_AVRO_ENUM: return parse_enum(node, p, json);
    default: return parse_primitive(node, p, json);
    }
}

calve_status calve_avro_schema_parse(calve_avro_node **out, calve_arena *arena, calve_bytes json,
                                     calve_error *err) {
    *out = NULL;
    calve_avro_node *root = CALVE_ARENA_NEW(arena, calve_avro_node, 1);
    CALVE_TRY(calve_allocated(root, err));
    *root = (calve_avro_node){.name = "", .id = CALVE_NO_ID};
    json_error_t problem;
    json_t *document;
    CALVE_TRY(calve_json_load(&document, &problem, json, JSON_DECODE_ANY | JSON_ALLOW_NUL, err));
    if (!document)
        return calve_error_set(err, CALVE_CORRUPT, "its Avro schema is not JSON: %s", problem.text);
    parser p = {.arena = arena, .err = err};
    calve_status st = parse(root, &p, document, (scope){"", 0});
    calve_map_free(&p.named);
    json_decref(document);
    if (st == CALVE_OK && (root->kind != CALVE_AVRO_RECORD || root->branches))
        st = calve_error_set(err, CALVE_UNSUPPORTED, "it is not a record");
    if (st == CALVE_OK) *out = root;
    return calve_error_wrap(err, st, "Avro schema");
}

calve_type_label calve_avro_node_label(const calve_avro_node *node) {
    if (node->type) return calve_type_name(node->type);
    calve_type_label label;
    snprintf(label.text, sizeof label.text, "an Avro %s", kind_names[node->kind]);
    return label;
}
