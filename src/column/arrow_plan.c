/* arrow_plan.c: reads Arrow's format strings. */
#include "column/arrow_plan.h"

#include "base/cursor.h"
#include "base/map.h"
#include "column/number.h"
#include "column/scalar.h"

static const struct {
    const char *format;
    calve_kind kind;
    calve_arrow_layout layout;
    uint8_t width;
    int32_t factor, divisor; /* 0 for 1 */
} FORMATS[] = {
    {"n", CALVE_UNKNOWN, CALVE_ARROW_NULL},
    {"b", CALVE_BOOLEAN, CALVE_ARROW_BITS},
    {"c", CALVE_INT, CALVE_ARROW_INTEGER, 1},
    {"C", CALVE_INT, CALVE_ARROW_INTEGER, 1},
    {"s", CALVE_INT, CALVE_ARROW_INTEGER, 2},
    {"S", CALVE_INT, CALVE_ARROW_INTEGER, 2},
    {"i", CALVE_INT, CALVE_ARROW_SAME, 4},
    {"I", CALVE_LONG, CALVE_ARROW_INTEGER, 4},
    {"l", CALVE_LONG, CALVE_ARROW_SAME, 8},
    {"L", CALVE_DECIMAL, CALVE_ARROW_INTEGER, 8},
    {"e", CALVE_FLOAT, CALVE_ARROW_HALF, 2},
    {"f", CALVE_FLOAT, CALVE_ARROW_SAME, 4},
    {"g", CALVE_DOUBLE, CALVE_ARROW_SAME, 8},
    {"u", CALVE_STRING, CALVE_ARROW_BYTES, 4},
    {"U", CALVE_STRING, CALVE_ARROW_BYTES, 8},
    {"vu", CALVE_STRING, CALVE_ARROW_BYTES_VIEW},
    {"z", CALVE_BINARY, CALVE_ARROW_BYTES, 4},
    {"Z", CALVE_BINARY, CALVE_ARROW_BYTES, 8},
    {"vz", CALVE_BINARY, CALVE_ARROW_BYTES_VIEW},
    {"tdD", CALVE_DATE, CALVE_ARROW_SAME, 4},
    {"tdm", CALVE_DATE, CALVE_ARROW_INTEGER, 8, 0, 86400000},
    {"tts", CALVE_TIME, CALVE_ARROW_INTEGER, 4, 1000000},
    {"ttm", CALVE_TIME, CALVE_ARROW_INTEGER, 4, 1000},
    {"ttu", CALVE_TIME, CALVE_ARROW_INTEGER, 8},
    {"ttn", CALVE_TIME, CALVE_ARROW_INTEGER, 8, 0, 1000},
    {"tss:", CALVE_TIMESTAMP, CALVE_ARROW_INTEGER, 8, 1000000},
    {"tsm:", CALVE_TIMESTAMP, CALVE_ARROW_INTEGER, 8, 1000},
    {"tsu:", CALVE_TIMESTAMP, CALVE_ARROW_SAME, 8},
    {"tsn:", CALVE_TIMESTAMP_NS, CALVE_ARROW_SAME, 8},
    {"d:", CALVE_DECIMAL, CALVE_ARROW_INTEGER},
    {"w:", CALVE_FIXED, CALVE_ARROW_SAME},
    {"+s", CALVE_STRUCT, CALVE_ARROW_STRUCT},
    {"+l", CALVE_LIST, CALVE_ARROW_LIST, 4},
    {"+L", CALVE_LIST, CALVE_ARROW_LIST, 8},
    {"+vl", CALVE_LIST, CALVE_ARROW_LIST_VIEW, 4},
    {"+vL", CALVE_LIST, CALVE_ARROW_LIST_VIEW, 8},
    {"+w:", CALVE_LIST, CALVE_ARROW_FIXED_LIST},
    {"+m", CALVE_MAP, CALVE_ARROW_LIST, 4},
    {"+r", CALVE_UNKNOWN, CALVE_ARROW_RUNS},
};

static calve_status refuse(const char *format, calve_error *err) {
    static const char *const NAMES[][2] = {
        {"tD", "duration"}, {"ti", "interval"}, {"+u", "union"}, {"d:", "decimal"}};
    const char *name = "type";
    for (size_t i = 0; i < CALVE_COUNT(NAMES); i++)
        if (strncmp(format, NAMES[i][0], 2) == 0) name = NAMES[i][1];
    return calve_error_set(err, CALVE_UNSUPPORTED, "the Arrow %s \"%s\" has no Iceberg type", name, format);
}

static calve_status malformed(calve_error *err) {
    return calve_error_set(err, CALVE_INVALID, "the Arrow schema is malformed");
}

static bool has_extension(const struct ArrowSchema *schema, const char *name) {
    const uint8_t *at = (const uint8_t *)schema->metadata;
    if (!at) return false;
    int32_t count = (int32_t)calve_load_le32(at);
    for (at += 4; count > 0; count--) {
        calve_bytes key = {at + 4, calve_load_le32(at)};
        calve_bytes value = {key.data + key.size + 4, calve_load_le32(key.data + key.size)};
        if (calve_bytes_equal(key, calve_bytes_of("ARROW:extension:name")))
            return calve_bytes_equal(value, calve_bytes_of(name));
        at = value.data + value.size;
    }
    return false;
}

/* Reads up to `most` numbers from 0 to INT32_MAX between commas. Returns how many, or 0 for anything else. */
static size_t scan_numbers(int64_t *out, const char *text, size_t most) {
    for (size_t count = 0; count < most; count++) {
        size_t size = strcspn(text, ",");
        if (!calve_scan_integer(&out[count], (calve_bytes){(const uint8_t *)text, size}) || out[count] < 0 ||
            out[count] > INT32_MAX)
            break;
        if (!text[size]) return count + 1;
        text += size + 1;
    }
    return 0;
}

/* Fills in everything but what depends on children. */
static calve_status read_format(calve_arrow_plan *plan, calve_arena *arena, const char *format,
                                calve_error *err) {
    size_t row = 0, size = strcspn(format, ":");
    size += format[size] == ':';
    while (row < CALVE_COUNT(FORMATS) &&
           !(strncmp(FORMATS[row].format, format, size) == 0 && !FORMATS[row].format[size]))
        row++;
    if (row == CALVE_COUNT(FORMATS)) return refuse(format, err);
    calve_kind kind = FORMATS[row].kind;
    const char *parameters = format + size;
    if (*parameters && kind == CALVE_TIMESTAMP) kind = CALVE_TIMESTAMPTZ;
    if (*parameters && kind == CALVE_TIMESTAMP_NS) kind = CALVE_TIMESTAMPTZ_NS;
    plan->type = calve_type_of(kind);
    plan->layout = FORMATS[row].layout;
    plan->width = FORMATS[row].width;
    plan->is_unsigned = strchr("CSIL", *format);
    plan->factor = CALVE_MAX(FORMATS[row].factor, 1);
    plan->divisor = CALVE_MAX(FORMATS[row].divisor, 1);
    int64_t n[3] = {20, 0, 128}; /* as they stand, the decimal that holds any uint64 */
    if (*format == 'd') {
        if (scan_numbers(n, parameters, 3) < 2 || n[0] < 1 || n[0] > CALVE_MAX_PRECISION || n[1] > n[0] ||
            (n[2] != 32 && n[2] != 64 && n[2] != 128))
            return refuse(format, err);
        plan->width = (size_t)n[2] / 8;
    } else if (kind == CALVE_FIXED || plan->layout == CALVE_ARROW_FIXED_LIST) {
        if (!scan_numbers(n, parameters, 1) || (kind == CALVE_FIXED && n[0] == 0)) return refuse(format, err);
        plan->width = (size_t)n[0];
    }
    if (kind == CALVE_DECIMAL) plan->type = calve_type_decimal(arena, (int)n[0], (int)n[1]);
    if (kind == CALVE_FIXED) plan->type = calve_type_fixed(arena, (int32_t)n[0]);
    return calve_allocated(plan->type, err);
}

static calve_status plan_field(calve_arrow_plan *plan, calve_arena *arena, const struct ArrowSchema *schema,
                               unsigned depth, calve_error *err);

static bool has_children(const struct ArrowSchema *schema, int64_t count) {
    if (count < 0 || schema->n_children != count || (count && !schema->children)) return false;
    for (int64_t i = 0; i < count; i++)
        if (!schema->children[i] || !schema->children[i]->format) return false;
    return true;
}

static void free_column(void *column) {
    calve_column_free(column);
}

/* A dictionary or runs: integers that point at values. */
static calve_status plan_encoded(calve_arrow_plan *plan, calve_arena *arena, calve_arrow_layout layout,
                                 const char *integers, const struct ArrowSchema *values, unsigned depth,
                                 calve_error *err) {
    if (strlen(integers) != 1 || !strchr("cCsSiIlL", *integers)) return malformed(err);
    CALVE_TRY(read_format(plan, arena, integers, err));
    CALVE_TRY(calve_allocated(plan->children = CALVE_ARENA_NEW(arena, calve_arrow_plan, 1), err));
    plan->children->name = plan->name;
    CALVE_TRY(plan_field(plan->children, arena, values, depth + 1, err));
    plan->layout = layout;
    plan->type = plan->children->type;
    CALVE_TRY(calve_arena_own(arena, &plan->decoded, free_column, err));
    return calve_column_init(&plan->decoded, plan->type, err);
}

static calve_status check_names(const calve_field *fields, size_t count, calve_error *err) {
    calve_map seen = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < count; i++) {
        calve_bytes name = calve_bytes_of(fields[i].name);
        if (!calve_utf8_valid(name))
            st = calve_error_set(err, CALVE_INVALID, "the name of column %zu is not UTF-8", i + 1);
        else if (calve_map_find(&seen, name))
            st = calve_error_set(err, CALVE_INVALID, "two columns are named \"%s\"", fields[i].name);
        else
            st = calve_map_put(&seen, name, NULL, err);
    }
    calve_map_free(&seen);
    return st;
}

static calve_status plan_nested(calve_arrow_plan *plan, calve_arena *arena, const struct ArrowSchema *schema,
                                unsigned depth, calve_error *err) {
    calve_kind kind = plan->type->kind;
    if (!has_children(schema, kind == CALVE_STRUCT ? schema->n_children : 1)) return malformed(err);
    if (kind == CALVE_MAP && !has_children(schema = schema->children[0], 2)) return malformed(err);
    size_t count = (size_t)schema->n_children;
    calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, count);
    CALVE_TRY(calve_allocated(fields, err));
    CALVE_TRY(calve_allocated(plan->children = CALVE_ARENA_NEW(arena, calve_arrow_plan, count), err));
    for (size_t i = 0; i < count; i++) {
        const struct ArrowSchema *from = schema->children[i];
        calve_arrow_plan *child = &plan->children[i];
        const char *name = kind == CALVE_STRUCT ? from->name
                           : kind == CALVE_LIST ? "element"
                           : i                  ? "value"
                                                : "key";
        CALVE_TRY(calve_allocated(child->name = calve_arena_strdup(arena, name ? name : ""), err));
        CALVE_TRY(
            calve_error_wrap(err, plan_field(child, arena, from, depth + 1, err), "column %s", child->name));
        bool required = !(from->flags & ARROW_FLAG_NULLABLE) && child->type->kind != CALVE_UNKNOWN;
        fields[i] =
            (calve_field){CALVE_NO_ID, child->name, child->type, required || (kind == CALVE_MAP && i == 0)};
    }
    CALVE_TRY(check_names(fields, count, err));
    return calve_allocated(plan->type = calve_type_nested(arena, kind, fields, count), err);
}

static bool is_plain_variant(const calve_type *type) {
    const calve_type *variant = calve_type_of(CALVE_VARIANT);
    if (type->kind != CALVE_STRUCT || type->field_count != variant->field_count) return false;
    for (size_t i = 0; i < variant->field_count; i++)
        if (strcmp(type->fields[i].name, variant->fields[i].name) != 0 ||
            type->fields[i].type->kind != CALVE_BINARY)
            return false;
    return true;
}

static calve_status plan_field(calve_arrow_plan *plan, calve_arena *arena, const struct ArrowSchema *schema,
                               unsigned depth, calve_error *err) {
    if (!schema->format) return malformed(err);
    if (depth > CALVE_MAX_DEPTH)
        return calve_error_set(err, CALVE_UNSUPPORTED, "types are nested more than %d deep", CALVE_MAX_DEPTH);
    if (schema->dictionary)
        return plan_encoded(plan, arena, CALVE_ARROW_DICTIONARY, schema->format, schema->dictionary, depth,
                            err);
    CALVE_TRY(read_format(plan, arena, schema->format, err));
    if (plan->layout == CALVE_ARROW_RUNS)
        return has_children(schema, 2)
                   ? plan_encoded(plan, arena, CALVE_ARROW_RUNS, schema->children[0]->format,
                                  schema->children[1], depth, err)
                   : malformed(err);
    if (calve_type_is_nested(plan->type)) CALVE_TRY(plan_nested(plan, arena, schema, depth, err));
    /* Any other extension type is read as its storage, as Arrow prescribes. */
    if (plan->type->length == 16 && has_extension(schema, "arrow.uuid"))
        plan->type = calve_type_of(CALVE_UUID);
    if (depth && has_extension(schema, "arrow.parquet.variant")) {
        if (!is_plain_variant(plan->type))
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "an Arrow variant must be a struct of metadata and value alone");
        plan->type = calve_type_of(CALVE_VARIANT);
    }
    return CALVE_OK;
}

calve_status calve_arrow_plan_of(calve_arrow_plan *out, calve_arena *arena, const struct ArrowSchema *schema,
                                 calve_error *err) {
    *out = (calve_arrow_plan){.name = ""};
    if (schema->format && strcmp(schema->format, "+s") != 0)
        return calve_error_set(err, CALVE_INVALID, "an Arrow stream of rows holds structs, not \"%s\"",
                               schema->format);
    return plan_field(out, arena, schema, 0, err);
}
