/* convert.c: Parquet's types as Iceberg's (LogicalTypes.md, and Appendix A of the Iceberg spec).
 *
 * A value is never changed in silence: one that the target cannot hold is an error. The exception is
 * nanoseconds in a table's microsecond column, which are floored so that its files stay readable. */
#include "format/parquet/convert.h"

#include "column/scalar.h"

/* Stands for the converted type INTERVAL, whose number in the union LogicalType is reserved. */
enum { LOGICAL_INTERVAL = 9 };

#define NANOS_PER_DAY (CALVE_MICROS_PER_DAY * 1000)
enum { JULIAN_DAY_OF_1970 = 2440588 };

static calve_pq_logical of_kind(int32_t kind) {
    return (calve_pq_logical){.kind = kind};
}

static calve_pq_logical of_time(int32_t kind, int32_t unit) {
    return (calve_pq_logical){.kind = kind, .unit = unit, .is_adjusted_to_utc = 1};
}

calve_pq_logical calve_pq_logical_of(const calve_pq_element *e) {
    int32_t kind = e->logical.kind, converted = e->converted_type;
    if (kind > CALVE_PQ_LOGICAL_NONE && kind <= CALVE_PQ_LOGICAL_GEOGRAPHY) return e->logical;
    if (converted >= CALVE_PQ_CONVERTED_UINT_8 && converted <= CALVE_PQ_CONVERTED_INT_64)
        return (calve_pq_logical){.kind = CALVE_PQ_LOGICAL_INTEGER,
                                  .bit_width = (int8_t)(8 << (converted - CALVE_PQ_CONVERTED_UINT_8) % 4),
                                  .is_signed = (int8_t)(converted >= CALVE_PQ_CONVERTED_INT_8)};
    switch (converted) {
    case CALVE_PQ_CONVERTED_UTF8: return of_kind(CALVE_PQ_LOGICAL_STRING);
    case CALVE_PQ_CONVERTED_MAP:
    case CALVE_PQ_CONVERTED_MAP_KEY_VALUE: return of_kind(CALVE_PQ_LOGICAL_MAP);
    case CALVE_PQ_CONVERTED_LIST: return of_kind(CALVE_PQ_LOGICAL_LIST);
    case CALVE_PQ_CONVERTED_ENUM: return of_kind(CALVE_PQ_LOGICAL_ENUM);
    case CALVE_PQ_CONVERTED_DECIMAL:
        return (calve_pq_logical){.kind = CALVE_PQ_LOGICAL_DECIMAL,
                                  .precision = e->precision,
                                  .scale = e->scale == CALVE_PQ_ABSENT ? 0 : e->scale};
    case CALVE_PQ_CONVERTED_DATE: return of_kind(CALVE_PQ_LOGICAL_DATE);
    case CALVE_PQ_CONVERTED_TIME_MILLIS: return of_time(CALVE_PQ_LOGICAL_TIME, CALVE_PQ_MILLIS);
    case CALVE_PQ_CONVERTED_TIME_MICROS: return of_time(CALVE_PQ_LOGICAL_TIME, CALVE_PQ_MICROS);
    case CALVE_PQ_CONVERTED_TIMESTAMP_MILLIS: return of_time(CALVE_PQ_LOGICAL_TIMESTAMP, CALVE_PQ_MILLIS);
    case CALVE_PQ_CONVERTED_TIMESTAMP_MICROS: return of_time(CALVE_PQ_LOGICAL_TIMESTAMP, CALVE_PQ_MICROS);
    case CALVE_PQ_CONVERTED_JSON: return of_kind(CALVE_PQ_LOGICAL_JSON);
    case CALVE_PQ_CONVERTED_BSON: return of_kind(CALVE_PQ_LOGICAL_BSON);
    case CALVE_PQ_CONVERTED_INTERVAL: return of_kind(LOGICAL_INTERVAL);
    default: return e->logical;
    }
}

static calve_status refuse(calve_pq_node *leaf, calve_arena *arena, const char *what, calve_error *err) {
    leaf->refusal =
        calve_arena_printf(arena, "column %s is %s, for which Iceberg has no type", leaf->path, what);
    return calve_allocated(leaf->refusal, err);
}

static calve_status assign(calve_pq_node *leaf, const calve_type *type, calve_error *err) {
    leaf->type = type;
    return calve_allocated(type, err);
}

static calve_status assign_unannotated(calve_pq_node *leaf, calve_arena *arena, calve_error *err) {
    static const calve_kind kinds[] = {CALVE_BOOLEAN, CALVE_INT,    CALVE_LONG,  CALVE_TIMESTAMPTZ,
                                       CALVE_FLOAT,   CALVE_DOUBLE, CALVE_BINARY};
    if (leaf->physical == CALVE_PQ_FIXED_LEN_BYTE_ARRAY)
        return assign(leaf, calve_type_fixed(arena, (int32_t)leaf->width), err);
    return assign(leaf, calve_type_of(kinds[leaf->physical]), err);
}

static calve_status assign_spatial(calve_pq_node *leaf, calve_arena *arena, calve_error *err) {
    const calve_pq_logical *l = &leaf->logical;
    bool geography = l->kind == CALVE_PQ_LOGICAL_GEOGRAPHY;
    int32_t algorithm = geography ? CALVE_MAX(l->algorithm, 0) : 0;
    if (algorithm >= CALVE_PQ_EDGE_ALGORITHMS)
        return refuse(leaf, arena, "a geography with an unknown edge algorithm", err);

    calve_type *type = CALVE_ARENA_NEW(arena, calve_type, 1);
    CALVE_TRY(assign(leaf, type, err));
    type->kind = geography ? CALVE_GEOGRAPHY : CALVE_GEOMETRY;
    if (l->crs.size == 0 && algorithm == 0) return CALVE_OK;
    calve_bytes crs = l->crs.size ? l->crs : calve_bytes_of("OGC:CRS84");
    type->parameters = geography ? calve_arena_printf(arena, "%.*s, %s", CALVE_BYTES_ARG(crs),
                                                      calve_pq_edge_algorithms[algorithm])
                                 : calve_arena_text(arena, crs);
    return calve_allocated(type->parameters, err);
}

static calve_kind timestamp_kind(const calve_pq_logical *l) {
    if (l->unit == CALVE_PQ_NANOS)
        return l->is_adjusted_to_utc > 0 ? CALVE_TIMESTAMPTZ_NS : CALVE_TIMESTAMP_NS;
    return l->is_adjusted_to_utc > 0 ? CALVE_TIMESTAMPTZ : CALVE_TIMESTAMP;
}

static bool is_unsigned(const calve_pq_node *leaf) {
    return leaf->logical.kind == CALVE_PQ_LOGICAL_INTEGER && leaf->logical.is_signed == 0;
}

calve_status calve_pq_leaf_assign_type(calve_pq_node *leaf, calve_arena *arena, calve_error *err) {
    const calve_pq_logical *l = &leaf->logical;
    bool int32 = leaf->physical == CALVE_PQ_INT32, int64 = leaf->physical == CALVE_PQ_INT64;
    bool bytes = leaf->physical == CALVE_PQ_BYTE_ARRAY,
         fixed = leaf->physical == CALVE_PQ_FIXED_LEN_BYTE_ARRAY;
    bool has_unit = l->kind == CALVE_PQ_LOGICAL_TIME || l->kind == CALVE_PQ_LOGICAL_TIMESTAMP;
    if (has_unit && (l->unit < CALVE_PQ_MILLIS || l->unit > CALVE_PQ_NANOS))
        return refuse(leaf, arena, "a time in an unknown unit", err);

    switch (l->kind) {
    case CALVE_PQ_LOGICAL_STRING:
    case CALVE_PQ_LOGICAL_ENUM:
    case CALVE_PQ_LOGICAL_JSON:
        if (!bytes) break;
        return assign(leaf, calve_type_of(CALVE_STRING), err);
    case CALVE_PQ_LOGICAL_GEOMETRY:
    case CALVE_PQ_LOGICAL_GEOGRAPHY:
        if (!bytes) break;
        return assign_spatial(leaf, arena, err);
    case CALVE_PQ_LOGICAL_DECIMAL:
        if (!(int32 || int64 || bytes || fixed) || l->precision < 1 || l->scale < 0 ||
            l->scale > l->precision)
            break;
        if (l->precision > CALVE_MAX_PRECISION)
            return refuse(leaf, arena, "a DECIMAL of over 38 digits", err);
        return assign(leaf, calve_type_decimal(arena, l->precision, l->scale), err);
    case CALVE_PQ_LOGICAL_DATE:
        if (!int32) break;
        return assign(leaf, calve_type_of(CALVE_DATE), err);
    case CALVE_PQ_LOGICAL_TIME:
        if (!(l->unit == CALVE_PQ_MILLIS ? int32 : int64)) break;
        return assign(leaf, calve_type_of(CALVE_TIME), err);
    case CALVE_PQ_LOGICAL_TIMESTAMP:
        if (!int64) break;
        return assign(leaf, calve_type_of(timestamp_kind(l)), err);
    case CALVE_PQ_LOGICAL_INTEGER:
        if (!(l->bit_width == 64 ? int64 : int32)) break;
        if (!is_unsigned(leaf) || l->bit_width < 32) return assign_unannotated(leaf, arena, err);
        return assign(leaf, int32 ? calve_type_of(CALVE_LONG) : calve_type_decimal(arena, 20, 0), err);
    case CALVE_PQ_LOGICAL_UUID:
        if (!fixed || leaf->width != 16) break;
        return assign(leaf, calve_type_of(CALVE_UUID), err);
    case CALVE_PQ_LOGICAL_UNKNOWN: return assign(leaf, calve_type_of(CALVE_UNKNOWN), err);
    case CALVE_PQ_LOGICAL_FLOAT16: return refuse(leaf, arena, "FLOAT16", err);
    case LOGICAL_INTERVAL: return refuse(leaf, arena, "an INTERVAL", err);
    case CALVE_PQ_LOGICAL_MAP:
    case CALVE_PQ_LOGICAL_LIST:
    case CALVE_PQ_LOGICAL_VARIANT: break;
    /* An annotation from a later version of the format leaves the stored values as they are. */
    default: return assign_unannotated(leaf, arena, err);
    }
    leaf->refusal = calve_arena_printf(
        arena, "column %s has an annotation that does not fit its physical type", leaf->path);
    return calve_allocated(leaf->refusal, err);
}

static bool is_timestamp(calve_kind kind) {
    return kind >= CALVE_TIMESTAMP && kind <= CALVE_TIMESTAMPTZ_NS;
}

static bool find_rescaling(calve_pq_conversion *c, const calve_pq_node *leaf) {
    int64_t to_nanos = c->to->kind == CALVE_TIMESTAMP_NS || c->to->kind == CALVE_TIMESTAMPTZ_NS ? 1 : 1000;
    int64_t from_nanos = 1;
    if (leaf->type->kind == CALVE_DATE)
        from_nanos = NANOS_PER_DAY;
    else if (leaf->physical != CALVE_PQ_INT96 && leaf->logical.unit != CALVE_PQ_NANOS)
        from_nanos = leaf->logical.unit == CALVE_PQ_MILLIS ? 1000000 : 1000;

    c->multiplier = CALVE_MAX(from_nanos / to_nanos, 1);
    c->divisor = CALVE_MAX(to_nanos / from_nanos, 1);
    if (leaf->physical == CALVE_PQ_INT96)
        c->method = CALVE_PQ_FROM_INT96;
    else if (from_nanos != to_nanos)
        c->method = CALVE_PQ_RESCALE_TIME;
    return true;
}

bool calve_pq_conversion_find(calve_pq_conversion *out, const calve_pq_node *leaf, const calve_type *to,
                              bool exact) {
    const calve_type *from = leaf->type;
    *out = (calve_pq_conversion){.to = to,
                                 .from_width = leaf->width,
                                 .to_width = calve_type_width(to),
                                 .is_unsigned = is_unsigned(leaf),
                                 .exact = exact};
    if (calve_type_has_bytes(to)) return calve_type_has_bytes(from);
    if (is_timestamp(to->kind)) {
        bool from_date = from->kind == CALVE_DATE && calve_type_promotes(from, to);
        return (is_timestamp(from->kind) || from_date) && find_rescaling(out, leaf);
    }
    switch (to->kind) {
    case CALVE_LONG:
        if (leaf->physical == CALVE_PQ_INT32) out->method = CALVE_PQ_WIDEN_INTEGER;
        return from->kind == CALVE_INT || from->kind == CALVE_LONG;
    case CALVE_DOUBLE:
        if (from->kind == CALVE_FLOAT) out->method = CALVE_PQ_WIDEN_FLOAT;
        return calve_type_is_floating(from);
    case CALVE_DECIMAL:
        out->method = leaf->physical <= CALVE_PQ_INT64 ? CALVE_PQ_WIDEN_INTEGER : CALVE_PQ_BIG_ENDIAN_DECIMAL;
        out->narrows = from->precision > to->precision;
        return from->kind == CALVE_DECIMAL && from->scale == to->scale;
    case CALVE_TIME: return from->kind == CALVE_TIME && find_rescaling(out, leaf);
    case CALVE_UUID:
    case CALVE_FIXED:
        if (from->kind == CALVE_BINARY) return to->kind == CALVE_FIXED; /* as DuckDB writes it */
        return (from->kind == CALVE_UUID || from->kind == CALVE_FIXED) && leaf->width == out->to_width;
    default: return from->kind == to->kind;
    }
}

static calve_status out_of_range(const calve_pq_conversion *c, calve_error *err) {
    return calve_error_set(err, CALVE_UNSUPPORTED, "a value is out of range for %s", CALVE_TYPE_NAME(c->to));
}

static calve_status too_precise(const calve_pq_conversion *c, calve_error *err) {
    return calve_error_set(err, CALVE_UNSUPPORTED, "a value has nanoseconds, which %s cannot hold",
                           CALVE_TYPE_NAME(c->to));
}

static inline int64_t load_signed(const uint8_t *from, size_t index, size_t width) {
    return width == 4 ? (int32_t)calve_load_le32(from + 4 * index)
                      : (int64_t)calve_load_le64(from + 8 * index);
}

static void widen_integers(uint8_t *restrict out, const calve_pq_conversion *c, const uint8_t *restrict from,
                           size_t count) {
    size_t width = c->from_width;
    uint64_t keep = c->is_unsigned && width == 4 ? UINT32_MAX : UINT64_MAX;
    if (c->to_width == 8) {
        for (size_t i = 0; i < count; i++)
            calve_store_le64(out + 8 * i, (uint64_t)load_signed(from, i, 4) & keep);
        return;
    }
    uint64_t sign = !c->is_unsigned;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = (uint64_t)load_signed(from, i, width) & keep;
        calve_store_le64(out + 16 * i, value);
        calve_store_le64(out + 16 * i + 8, 0 - (value >> 63 & sign));
    }
}

static void widen_floats(uint8_t *restrict out, const uint8_t *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float narrow;
        memcpy(&narrow, from + 4 * i, 4);
        double wide = narrow;
        memcpy(out + 8 * i, &wide, 8);
    }
}

static inline bool load_decimal(uint8_t *out, calve_bytes from) {
    for (; from.size > 16; from.data++, from.size--)
        if (from.data[0] != (from.data[1] & 0x80 ? 0xFF : 0)) return false;
    if (from.size == 0) return false;
    calve_int128 value = calve_decimal_load_be(from.data, from.size);
    memcpy(out, &value, sizeof value);
    return true;
}

static bool load_decimals(uint8_t *out, const uint8_t *from, size_t width, size_t count) {
    /* Where 16 bytes can be loaded, an arithmetic shift drops those of the next value and extends the sign.
     */
    size_t i = 0;
    for (; width <= 16 && i * width + 16 <= count * width; i++) {
        const uint8_t *at = from + i * width;
        calve_uint128 bits = (calve_uint128)calve_load_be64(at) << 64 | calve_load_be64(at + 8);
        calve_int128 value = (calve_int128)bits >> (128 - 8 * width);
        memcpy(out + 16 * i, &value, sizeof value);
    }
    for (; i < count; i++)
        if (!load_decimal(out + 16 * i, (calve_bytes){from + i * width, width})) return false;
    return true;
}

static calve_status check_digits(const uint8_t *decimals, const calve_pq_conversion *c, size_t count,
                                 calve_error *err) {
    for (size_t i = 0; c->narrows && i < count; i++) {
        calve_int128 value;
        memcpy(&value, decimals + 16 * i, sizeof value);
        if (!calve_decimal_fits(value, c->to->precision)) return out_of_range(c, err);
    }
    return CALVE_OK;
}

static calve_status rescale(uint8_t *out, const calve_pq_conversion *c, const uint8_t *from, size_t count,
                            calve_error *err) {
    for (size_t i = 0; i < count; i++) {
        int64_t value = load_signed(from, i, c->from_width);
        if (c->divisor > 1) {
            if (c->exact && value % 1000) return too_precise(c, err);
            value = calve_floor_div(value, 1000);
        } else if (__builtin_mul_overflow(value, c->multiplier, &value)) {
            return out_of_range(c, err);
        }
        calve_store_le64(out + 8 * i, (uint64_t)value);
    }
    return CALVE_OK;
}

/* Nanoseconds within the day, then the Julian day. */
static calve_status from_int96(uint8_t *out, const calve_pq_conversion *c, const uint8_t *from, size_t count,
                               calve_error *err) {
    for (size_t i = 0; i < count; i++, from += 12) {
        int64_t nanos = load_signed(from, 0, 8), days = load_signed(from, 2, 4) - JULIAN_DAY_OF_1970;
        calve_int128 value = (calve_int128)days * NANOS_PER_DAY + nanos;
        if (c->divisor > 1) {
            if (c->exact && nanos % 1000) return too_precise(c, err);
            /* Spark wraps around when it writes its latest instants, and wrapping again restores them. */
            value = (calve_int128)days * CALVE_MICROS_PER_DAY + calve_floor_div(nanos, 1000);
        } else if (value < INT64_MIN || value > INT64_MAX) {
            return out_of_range(c, err);
        }
        calve_store_le64(out + 8 * i, (uint64_t)value);
    }
    return CALVE_OK;
}

calve_status calve_pq_convert(uint8_t *out, const calve_pq_conversion *c, const uint8_t *from, size_t count,
                              calve_error *err) {
    switch (c->method) {
    case CALVE_PQ_AS_STORED: memcpy(out, from, count * c->from_width); break;
    case CALVE_PQ_WIDEN_INTEGER: widen_integers(out, c, from, count); break;
    case CALVE_PQ_WIDEN_FLOAT: widen_floats(out, from, count); break;
    case CALVE_PQ_BIG_ENDIAN_DECIMAL:
        if (!load_decimals(out, from, c->from_width, count)) return out_of_range(c, err);
        break;
    case CALVE_PQ_RESCALE_TIME: return rescale(out, c, from, count, err);
    case CALVE_PQ_FROM_INT96: return from_int96(out, c, from, count, err);
    }
    return check_digits(out, c, count, err);
}

calve_status calve_pq_convert_bytes(uint8_t *out, const calve_pq_conversion *c, const calve_bytes *from,
                                    size_t count, calve_error *err) {
    if (c->to->kind == CALVE_FIXED) {
        for (size_t i = 0; i < count; i++) {
            if (from[i].size != c->to_width) return out_of_range(c, err);
            memcpy(out + i * c->to_width, from[i].data, c->to_width);
        }
        return CALVE_OK;
    }
    for (size_t i = 0; i < count; i++)
        if (!load_decimal(out + 16 * i, from[i])) return out_of_range(c, err);
    return check_digits(out, c, count, err);
}

calve_value calve_pq_convert_value(const calve_pq_conversion *c, calve_bytes plain) {
    calve_kind kind = c->to->kind;
    if (!plain.data || (c->from_width && plain.size != c->from_width)) return (calve_value){0};
    if (c->to_width == 0 || kind == CALVE_UUID || kind == CALVE_FIXED) return calve_value_bytes(plain);

    union {
        uint8_t bytes[16];
        float narrow;
        double wide;
        calve_int128 decimal;
    } v;
    calve_error ignored;
    calve_status st = c->from_width ? calve_pq_convert(v.bytes, c, plain.data, 1, &ignored)
                                    : calve_pq_convert_bytes(v.bytes, c, &plain, 1, &ignored);
    if (st != CALVE_OK) return (calve_value){0};
    switch (kind) {
    case CALVE_BOOLEAN: return calve_value_integer(v.bytes[0] & 1);
    case CALVE_FLOAT: return calve_value_real(v.narrow);
    case CALVE_DOUBLE: return calve_value_real(v.wide);
    case CALVE_DECIMAL: return (calve_value){.valid = true, .decimal = v.decimal};
    default: return calve_value_integer(load_signed(v.bytes, 0, c->to_width));
    }
}
