/* type.c: making, comparing and naming types. */
#include "column/type.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "column/field_index.h"
#include "column/value.h"

static const calve_type BINARY = {CALVE_BINARY};

static const calve_field VARIANT_FIELDS[] = {
    {CALVE_NO_ID, "metadata", &BINARY, true},
    {CALVE_NO_ID, "value", &BINARY, true},
};

static const struct {
    calve_type type;
    const char *name;
    uint8_t width;
} KINDS[CALVE_MAP + 1] = {
    {{CALVE_UNKNOWN}, "unknown", 0},
    {{CALVE_BOOLEAN}, "boolean", 1},
    {{CALVE_INT}, "int", 4},
    {{CALVE_LONG}, "long", 8},
    {{CALVE_FLOAT}, "float", 4},
    {{CALVE_DOUBLE}, "double", 8},
    {{CALVE_DECIMAL}, "decimal", 16},
    {{CALVE_DATE}, "date", 4},
    {{CALVE_TIME}, "time", 8},
    {{CALVE_TIMESTAMP}, "timestamp", 8},
    {{CALVE_TIMESTAMPTZ}, "timestamptz", 8},
    {{CALVE_TIMESTAMP_NS}, "timestamp_ns", 8},
    {{CALVE_TIMESTAMPTZ_NS}, "timestamptz_ns", 8},
    {{CALVE_UUID}, "uuid", 16},
    {{CALVE_FIXED}, "fixed", 0},
    {{CALVE_STRING}, "string", 0},
    {{CALVE_BINARY}, "binary", 0},
    {{CALVE_GEOMETRY}, "geometry", 0},
    {{CALVE_GEOGRAPHY}, "geography", 0},
    {{CALVE_VARIANT, .field_count = 2, .fields = VARIANT_FIELDS}, "variant", 0},
    {{CALVE_STRUCT}, "struct", 0},
    {{CALVE_LIST}, "list", 0},
    {{CALVE_MAP}, "map", 0},
};

const calve_type *calve_type_of(calve_kind kind) {
    return &KINDS[kind].type;
}

const char *calve_kind_name(calve_kind kind) {
    return KINDS[kind].name;
}

size_t calve_type_width(const calve_type *type) {
    return type->kind == CALVE_FIXED ? (size_t)type->length : KINDS[type->kind].width;
}

const calve_type *calve_type_decimal(calve_arena *arena, int precision, int scale) {
    calve_type type = {CALVE_DECIMAL, .precision = precision, .scale = scale};
    return calve_arena_copy(arena, &type, sizeof type);
}

const calve_type *calve_type_fixed(calve_arena *arena, int32_t length) {
    calve_type type = {CALVE_FIXED, .length = length};
    return calve_arena_copy(arena, &type, sizeof type);
}

const calve_type *calve_type_nested(calve_arena *arena, calve_kind kind, const calve_field *fields,
                                    size_t count) {
    calve_type type = {kind, .field_count = count};
    type.fields = calve_arena_copy(arena, fields, count * sizeof *fields);
    return type.fields ? calve_type_indexed(calve_arena_copy(arena, &type, sizeof type), arena) : NULL;
}

static bool copy_text(const char **text, calve_arena *arena) {
    return !*text || (*text = calve_arena_strdup(arena, *text));
}

static bool copy_default(const calve_value **value, calve_arena *arena, const calve_type *type) {
    if (!*value) return true;
    calve_error ignored; /* only memory can fail */
    calve_value *copy = CALVE_ARENA_NEW(arena, calve_value, 1);
    if (!copy || calve_value_copy(copy, arena, type, *value, &ignored) != CALVE_OK) return false;
    *value = copy;
    return true;
}

const calve_type *calve_type_copy(calve_arena *arena, const calve_type *type) {
    if (type == calve_type_of(type->kind)) return type;
    calve_type *copy = calve_arena_copy(arena, type, sizeof *type);
    if (!copy || !copy_text(&copy->parameters, arena)) return NULL;
    calve_field *fields = calve_arena_copy(arena, type->fields, type->field_count * sizeof *fields);
    if (!fields) return NULL;
    for (calve_field *field = fields; field < fields + type->field_count; field++) {
        if (!(field->type = calve_type_copy(arena, field->type)) || !copy_text(&field->name, arena) ||
            !copy_text(&field->doc, arena) || !copy_default(&field->initial_default, arena, field->type) ||
            !copy_default(&field->write_default, arena, field->type))
            return NULL;
    }
    copy->fields = fields;
    return calve_type_indexed(copy, arena);
}

/* Takes the next of a list of parameters, without the spaces around it. */
static calve_bytes next_parameter(const char **list, const char *fallback) {
    const char *start = *list + strspn(*list, " ");
    size_t size = strcspn(start, ",");
    *list = start + size + (start[size] == ',');
    while (size && start[size - 1] == ' ') size--;
    return size ? (calve_bytes){(const uint8_t *)start, size} : calve_bytes_of(fallback);
}

static bool same_spatial_parameters(const calve_type *a, const calve_type *b) {
    static const char *const DEFAULTS[] = {"OGC:CRS84", "spherical"};
    const char *left = a->parameters ? a->parameters : "", *right = b->parameters ? b->parameters : "";
    for (size_t i = 0; i < CALVE_COUNT(DEFAULTS); i++) {
        calve_bytes x = next_parameter(&left, DEFAULTS[i]), y = next_parameter(&right, DEFAULTS[i]);
        if (x.size != y.size || strncasecmp((const char *)x.data, (const char *)y.data, x.size) != 0)
            return false;
    }
    return strcmp(left, right) == 0;
}

bool calve_type_equal(const calve_type *a, const calve_type *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->field_count != b->field_count) return false;
    switch (a->kind) {
    case CALVE_DECIMAL: return a->precision == b->precision && a->scale == b->scale;
    case CALVE_FIXED: return a->length == b->length;
    case CALVE_GEOMETRY:
    case CALVE_GEOGRAPHY: return same_spatial_parameters(a, b);
    default:
        for (size_t i = 0; i < a->field_count; i++)
            if (!calve_type_equal(a->fields[i].type, b->fields[i].type)) return false;
        return true;
    }
}

bool calve_type_promotes(const calve_type *from, const calve_type *to) {
    if (calve_type_equal(from, to)) return true;
    switch (from->kind) {
    case CALVE_UNKNOWN: return true;
    case CALVE_INT: return to->kind == CALVE_LONG;
    case CALVE_FLOAT: return to->kind == CALVE_DOUBLE;
    case CALVE_DATE: return to->kind == CALVE_TIMESTAMP || to->kind == CALVE_TIMESTAMP_NS;
    case CALVE_DECIMAL:
        return to->kind == CALVE_DECIMAL && to->scale == from->scale && to->precision > from->precision;
    default: return false;
    }
}

CALVE_PRINTF(2, 3) static void add_to_label(calve_type_label *label, const char *format, ...) {
    size_t used = strlen(label->text);
    va_list args;
    va_start(args, format);
    vsnprintf(label->text + used, sizeof label->text - used, format, args);
    va_end(args);
}

static void spell(calve_type_label *label, const calve_type *type) {
    add_to_label(label, "%s", KINDS[type->kind].name);
    if (type->kind == CALVE_DECIMAL) add_to_label(label, "(%d,%d)", type->precision, type->scale);
    if (type->kind == CALVE_FIXED) add_to_label(label, "[%d]", type->length);
    if (type->parameters) add_to_label(label, "(%s)", type->parameters);
    if (type->kind < CALVE_STRUCT) return;
    add_to_label(label, "<");
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) add_to_label(label, ", ");
        if (type->kind == CALVE_STRUCT) add_to_label(label, "%s: ", type->fields[i].name);
        spell(label, type->fields[i].type);
    }
    add_to_label(label, ">");
}

calve_type_label calve_type_name(const calve_type *type) {
    calve_type_label label = {""};
    spell(&label, type);
    if (strlen(label.text) == sizeof label.text - 1) {
        size_t end = sizeof label.text - sizeof "...";
        while ((label.text[end] & 0xC0) == 0x80) end--; /* keep UTF-8 whole */
        memcpy(label.text + end, "...", sizeof "...");
    }
    return label;
}
