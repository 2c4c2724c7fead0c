/* layout.c: Iceberg types as Parquet schema elements, and each leaf's settings from the table's properties.
 */
#include "format/parquet/layout.h"

#include <strings.h>

#include "column/scalar.h"
#include "column/text.h"
#include "format/parquet/bloom.h"

enum { INT32_DIGITS = 9, INT64_DIGITS = 18, BLOOM_BYTES = 1 << 20, MAX_BLOOM_BYTES = 128 << 20 };
static const double bloom_rate = 0.01;

typedef struct builder {
    calve_pqw_layout *layout;
    const calve_write_options *options;
    calve_metrics_config metrics;
    uint32_t steps[CALVE_MAX_DEPTH + 2];
    calve_bytes path[2 * CALVE_MAX_DEPTH + 4];
    calve_error *err;
} builder;

/* How far down the schema the builder is. */
typedef struct place {
    size_t depth, path_length;
    unsigned definition, repetition;
    int32_t owner_id; /* of the nearest field that has one */
} place;

static calve_pq_element new_element(calve_bytes name, int32_t repetition, int32_t field_id) {
    const int32_t absent = CALVE_PQ_ABSENT;
    return (calve_pq_element){.name = name,
                              .repetition_type = repetition,
                              .field_id = field_id,
                              .type = absent,
                              .type_length = absent,
                              .num_children = absent,
                              .converted_type = absent,
                              .scale = absent,
                              .precision = absent,
                              .logical.algorithm = absent};
}

static void annotate(calve_pq_element *element, int32_t physical, int32_t logical, int32_t converted) {
    element->type = physical;
    element->logical.kind = logical;
    element->converted_type = converted;
}

static void describe_decimal(calve_pq_element *element, const calve_type *type) {
    int32_t physical = type->precision <= INT32_DIGITS ? CALVE_PQ_INT32 : CALVE_PQ_INT64;
    if (type->precision > INT64_DIGITS) {
        physical = CALVE_PQ_FIXED_LEN_BYTE_ARRAY;
        element->type_length = (int32_t)calve_decimal_bytes(type->precision);
    }
    annotate(element, physical, CALVE_PQ_LOGICAL_DECIMAL, CALVE_PQ_CONVERTED_DECIMAL);
    element->precision = element->logical.precision = type->precision;
    element->scale = element->logical.scale = type->scale;
}

static void describe_time(calve_pq_element *element, calve_kind kind) {
    bool nanos = kind == CALVE_TIMESTAMP_NS || kind == CALVE_TIMESTAMPTZ_NS;
    if (kind == CALVE_TIME)
        annotate(element, CALVE_PQ_INT64, CALVE_PQ_LOGICAL_TIME, CALVE_PQ_CONVERTED_TIME_MICROS);
    else
        annotate(element, CALVE_PQ_INT64, CALVE_PQ_LOGICAL_TIMESTAMP,
                 nanos ? CALVE_PQ_ABSENT : CALVE_PQ_CONVERTED_TIMESTAMP_MICROS);
    element->logical.unit = nanos ? CALVE_PQ_NANOS : CALVE_PQ_MICROS;
    element->logical.is_adjusted_to_utc = (int8_t)(kind == CALVE_TIMESTAMPTZ || kind == CALVE_TIMESTAMPTZ_NS);
}

static calve_bytes trim(const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (end > start && end[-1] == ' ') end--;
    return (calve_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

/* The parameters are a reference system, and for a geography perhaps a comma and an algorithm. */
static void describe_spatial(calve_pq_element *element, const calve_type *type) {
    bool geography = type->kind == CALVE_GEOGRAPHY;
    annotate(element, CALVE_PQ_BYTE_ARRAY, geography ? CALVE_PQ_LOGICAL_GEOGRAPHY : CALVE_PQ_LOGICAL_GEOMETRY,
             CALVE_PQ_ABSENT);
    if (!type->parameters) return;
    const char *end = type->parameters + strlen(type->parameters);
    const char *comma = geography ? strrchr(type->parameters, ',') : NULL;
    for (size_t i = 0; comma && i < CALVE_PQ_EDGE_ALGORITHMS; i++) {
        calve_bytes name = trim(comma + 1, end);
        if (name.size == strlen(calve_pq_edge_algorithms[i]) &&
            strncasecmp((const char *)name.data, calve_pq_edge_algorithms[i], name.size) == 0)
            element->logical.algorithm = (int32_t)i;
    }
    element->logical.crs =
        trim(type->parameters, element->logical.algorithm == CALVE_PQ_ABSENT ? end : comma);
}

static void describe_primitive(calve_pq_element *element, const calve_type *type) {
    switch (type->kind) {
    case CALVE_BOOLEAN: element->type = CALVE_PQ_BOOLEAN; break;
    case CALVE_INT: element->type = CALVE_PQ_INT32; break;
    case CALVE_LONG: element->type = CALVE_PQ_INT64; break;
    case CALVE_FLOAT: element->type = CALVE_PQ_FLOAT; break;
    case CALVE_DOUBLE: element->type = CALVE_PQ_DOUBLE; break;
    case CALVE_BINARY: element->type = CALVE_PQ_BYTE_ARRAY; break;
    case CALVE_STRING:
        annotate(element, CALVE_PQ_BYTE_ARRAY, CALVE_PQ_LOGICAL_STRING, CALVE_PQ_CONVERTED_UTF8);
        break;
    case CALVE_DATE: annotate(element, CALVE_PQ_INT32, CALVE_PQ_LOGICAL_DATE, CALVE_PQ_CONVERTED_DATE); break;
    case CALVE_DECIMAL: describe_decimal(element, type); break;
    case CALVE_GEOMETRY:
    case CALVE_GEOGRAPHY: describe_spatial(element, type); break;
    case CALVE_UUID:
    case CALVE_FIXED:
        element->type = CALVE_PQ_FIXED_LEN_BYTE_ARRAY;
        element->type_length = (int32_t)calve_type_width(type);
        if (type->kind == CALVE_UUID) element->logical.kind = CALVE_PQ_LOGICAL_UUID;
        break;
    default: describe_time(element, type->kind);
    }
}

static size_t item_size(const calve_pq_element *element) {
    switch (element->type) {
    case CALVE_PQ_BOOLEAN: return 1;
    case CALVE_PQ_INT32:
    case CALVE_PQ_FLOAT: return 4;
    case CALVE_PQ_BYTE_ARRAY: return sizeof(calve_bytes);
    case CALVE_PQ_FIXED_LEN_BYTE_ARRAY: return (size_t)element->type_length;
    default: return 8;
    }
}

static calve_status column_key(const char **out, builder *b, const char *setting,
                               const calve_pqw_leaf *leaf) {
    *out = calve_arena_printf(&b->layout->arena, "write.parquet.%s.column.%s", setting, leaf->name);
    return calve_allocated(*out, b->err);
}

static calve_status read_switch(bool *value, builder *b, const char *setting, const calve_pqw_leaf *leaf) {
    const char *key;
    if (!*value) return CALVE_OK;
    CALVE_TRY(column_key(&key, b, setting, leaf));
    return calve_props_bool(value, b->options->properties, key, true, b->err);
}

static calve_status read_bloom_settings(calve_pqw_leaf *leaf, builder *b) {
    const calve_props *properties = b->options->properties;
    const char *key;
    bool enabled;
    CALVE_TRY(column_key(&key, b, "bloom-filter-enabled", leaf));
    CALVE_TRY(calve_props_bool(&enabled, properties, key, false, b->err));
    if (!enabled || leaf->physical == CALVE_PQ_BOOLEAN) return CALVE_OK;

    int64_t limit;
    CALVE_TRY(
        calve_props_int(&limit, properties, "write.parquet.bloom-filter-max-bytes", BLOOM_BYTES, b->err));
    leaf->bloom_limit = (size_t)CALVE_MAX(CALVE_MIN(limit, MAX_BLOOM_BYTES), CALVE_PQ_BLOOM_BLOCK);
    CALVE_TRY(column_key(&key, b, "bloom-filter-ndv", leaf));
    CALVE_TRY(calve_props_int(&leaf->bloom_distinct, properties, key, 0, b->err));
    CALVE_TRY(column_key(&key, b, "bloom-filter-fpp", leaf));
    const char *rate = calve_props_get(properties, key, NULL);
    calve_value parsed = calve_value_real(bloom_rate);
    if (rate && (calve_value_parse(&parsed, &b->layout->arena, calve_type_of(CALVE_DOUBLE),
                                   calve_bytes_of(rate), b->err) != CALVE_OK ||
                 !(parsed.real > 0 && parsed.real < 1)))
        return calve_error_set(b->err, CALVE_INVALID, "property %s must be between 0 and 1, not '%s'", key,
                               rate);
    leaf->bloom_rate = parsed.real;
    return CALVE_OK;
}

static calve_status read_settings(calve_pqw_leaf *leaf, builder *b) {
    calve_kind kind = leaf->type->kind;
    /* As in the version 1 files of parquet-java, which other readers have seen the most of. */
    leaf->dictionary = leaf->physical != CALVE_PQ_BOOLEAN && leaf->physical != CALVE_PQ_FIXED_LEN_BYTE_ARRAY;
    leaf->statistics = leaf->field_id != CALVE_NO_ID && kind != CALVE_GEOMETRY && kind != CALVE_GEOGRAPHY;
    if (leaf->field_id == CALVE_NO_ID) return CALVE_OK;
    if (!leaf->max_repetition)
        CALVE_TRY(calve_metrics_mode_of(&leaf->metrics, &b->metrics, leaf->field_id, leaf->name, b->err));
    /* Java orders UUIDs as signed numbers, and would skip files wrongly by bounds in the spec's order. */
    if (!leaf->statistics || kind == CALVE_UUID) leaf->metrics.bound_length = 0;
    if (!b->options->properties) return CALVE_OK;
    CALVE_TRY(read_switch(&leaf->dictionary, b, "dict-encoding-enabled", leaf));
    CALVE_TRY(read_switch(&leaf->statistics, b, "stats-enabled", leaf));
    return read_bloom_settings(leaf, b);
}

static calve_status add_leaf(builder *b, const calve_field *field, calve_pq_element element, place at) {
    calve_pqw_layout *layout = b->layout;
    const calve_type *names = b->options->table_schema;
    if (!names || !calve_schema_find(names, at.owner_id, NULL)) names = layout->schema;
    describe_primitive(&element, field->type);
    calve_pqw_leaf leaf = {
        .type = field->type,
        .field_id = field->id,
        .name = at.owner_id == CALVE_NO_ID ? field->name
                                           : calve_schema_full_name(&layout->arena, names, at.owner_id),
        .physical = element.type,
        .item_size = item_size(&element),
        .max_definition = at.definition,
        .max_repetition = at.repetition,
        .steps = calve_arena_copy(&layout->arena, b->steps, at.depth * sizeof *b->steps),
        .depth = at.depth,
        .path = calve_arena_copy(&layout->arena, b->path, at.path_length * sizeof *b->path),
        .path_length = at.path_length,
        .v2_pages = b->options->v2_pages,
    };
    if (!leaf.name || !leaf.steps || !leaf.path) return calve_error_nomem(b->err);
    CALVE_TRY(read_settings(&leaf, b));
    CALVE_TRY(CALVE_VEC_PUSH(&layout->elements, element, b->err));
    return CALVE_VEC_PUSH(&layout->leaves, leaf, b->err);
}

/* Java keeps the letters of every script. Beyond Latin-1 this goes by Unicode's blocks, which is near enough,
 * since readers find columns by id. */
static bool is_letter(uint32_t c) {
    if (c < 0xC0) return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    return c != 0xD7 && c != 0xF7 && (c < 0x2000 || (c >= 0x3040 && c < 0xD800));
}

static calve_status escape_name(calve_buf *out, calve_bytes name, calve_error *err) {
    for (size_t at = 0, size; at < name.size; at += size) {
        uint32_t c;
        size = calve_utf8_load(&c, (calve_bytes){name.data + at, name.size - at});
        bool digit = c >= '0' && c <= '9';
        if (digit && at == 0) CALVE_TRY(calve_buf_append_text(out, "_", err));
        if (digit || is_letter(c))
            CALVE_TRY(calve_buf_append(out, name.data + at, size, err));
        else if (c <= 0xFFFF)
            CALVE_TRY(calve_buf_printf(out, err, "_x%X", c));
        else
            CALVE_TRY(calve_buf_printf(out, err, "_x%X_x%X", 0xD7C0 + (c >> 10),
                                       0xDC00 + (c & 0x3FF))); /* UTF-16 */
    }
    return CALVE_OK;
}

/* The name as Java escapes it for Avro's sake, with the id after it if a sibling is really called that. */
static calve_status stored_name(const char **out, builder *b, const calve_type *parent,
                                const calve_field *field) {
    *out = parent->kind == CALVE_LIST ? "element" : field == parent->fields ? "key" : "value";
    if (calve_type_is_repeated(parent)) return CALVE_OK;
    calve_buf name = {0};
    calve_status st;
    CALVE_CHECK(escape_name(&name, calve_bytes_of(field->name), b->err));
    if (strcmp(calve_buf_text(&name), field->name) != 0 && calve_schema_child(parent, calve_buf_text(&name)))
        CALVE_CHECK(calve_buf_printf(&name, b->err, "_%d", field->id));
    st = calve_allocated(*out = calve_arena_text(&b->layout->arena, calve_buf_view(&name)), b->err);
done:
    calve_buf_free(&name);
    return st;
}

static calve_status add_field(builder *b, const calve_field *field, const char *name, place at);

/* Adds `group`, then the fields of `type` under it. */
static calve_status add_group(builder *b, const calve_type *type, calve_pq_element group, place at,
                              const char *name) {
    group.num_children = 0;
    for (size_t i = 0; i < type->field_count; i++)
        group.num_children += type->fields[i].type->kind != CALVE_UNKNOWN;
    if (!group.num_children ||
        (calve_type_is_repeated(type) && (size_t)group.num_children != type->field_count))
        return calve_error_set(b->err, CALVE_UNSUPPORTED,
                               "Parquet cannot store %s, as it holds no field of a known type", name);
    if (at.depth > CALVE_MAX_DEPTH)
        return calve_error_set(b->err, CALVE_UNSUPPORTED, "%s is nested too deeply", name);
    CALVE_TRY(CALVE_VEC_PUSH(&b->layout->elements, group, b->err));
    at.depth++;
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        if (field->type->kind == CALVE_UNKNOWN) continue;
        const char *stored;
        CALVE_TRY(stored_name(&stored, b, type, field));
        b->steps[at.depth - 1] = (uint32_t)i;
        CALVE_TRY(add_field(b, field, stored, at));
    }
    return CALVE_OK;
}

static calve_status add_field(builder *b, const calve_field *field, const char *name, place at) {
    calve_kind kind = field->type->kind;
    calve_pq_element element =
        new_element(calve_bytes_of(name), field->required ? CALVE_PQ_REQUIRED : CALVE_PQ_OPTIONAL, field->id);
    b->path[at.path_length++] = element.name;
    at.definition += !field->required;
    if (field->id != CALVE_NO_ID) at.owner_id = field->id;
    if (!calve_type_is_nested(field->type)) return add_leaf(b, field, element, at);
    if (kind == CALVE_VARIANT)
        element.logical =
            (calve_pq_logical){CALVE_PQ_LOGICAL_VARIANT, .specification_version = CALVE_PQ_VARIANT_VERSION};
    if (calve_type_is_repeated(field->type)) {
        if (kind == CALVE_LIST)
            annotate(&element, CALVE_PQ_ABSENT, CALVE_PQ_LOGICAL_LIST, CALVE_PQ_CONVERTED_LIST);
        else
            annotate(&element, CALVE_PQ_ABSENT, CALVE_PQ_LOGICAL_MAP, CALVE_PQ_CONVERTED_MAP);
        element.num_children = 1;
        CALVE_TRY(CALVE_VEC_PUSH(&b->layout->elements, element, b->err));
        element = new_element(calve_bytes_of(kind == CALVE_LIST ? "list" : "key_value"), CALVE_PQ_REPEATED,
                              CALVE_PQ_ABSENT);
        b->path[at.path_length++] = element.name;
        at.definition++;
        at.repetition++;
    }
    return add_group(b, field->type, element, at, field->name);
}

calve_status calve_pqw_layout_init(calve_pqw_layout *layout, const calve_type *schema,
                                   const calve_write_options *options, calve_error *err) {
    *layout = (calve_pqw_layout){.schema = schema};
    builder b = {.layout = layout, .options = options, .err = err};
    calve_status st = calve_metrics_config_init(&b.metrics, options, schema, err);
    if (st == CALVE_OK)
        st = add_group(&b, schema, new_element(calve_bytes_of("table"), CALVE_PQ_ABSENT, CALVE_PQ_ABSENT),
                       (place){.owner_id = CALVE_NO_ID}, "the schema");
    CALVE_VEC_FREE(&b.metrics.chosen);
    return st;
}

void calve_pqw_layout_free(calve_pqw_layout *layout) {
    CALVE_VEC_FREE(&layout->elements);
    CALVE_VEC_FREE(&layout->leaves);
    calve_arena_free(&layout->arena);
}
