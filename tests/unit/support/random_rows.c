/* random_rows.c: see random_rows.h. */
#include "support/random_rows.h"

#include <float.h>
#include <math.h>

#include "base/hash.h"
#include "column/scalar.h"
#include "column/schema.h"
#include "support/check.h"

typedef struct {
    calve_arena *arena;
    uint64_t *seed;
    uint32_t excluded;
} schema_maker;

static const uint32_t CONTAINERS =
    RANDOM_KIND(CALVE_STRUCT) | RANDOM_KIND(CALVE_LIST) | RANDOM_KIND(CALVE_MAP);
static const uint32_t NOT_KEYS = RANDOM_V3_KINDS | RANDOM_KIND(CALVE_FLOAT) | RANDOM_KIND(CALVE_DOUBLE);

static uint64_t below(uint64_t *seed, uint64_t limit) {
    return test_random(seed) % limit;
}

static const void *present(const void *pointer) {
    assert_non_null(pointer);
    return pointer;
}

static calve_kind pick_kind(const schema_maker *m, unsigned depth, uint32_t excluded) {
    excluded |= m->excluded | (depth ? 0 : CONTAINERS);
    if ((~excluded & CONTAINERS) && below(m->seed, 4) == 0) excluded |= ~CONTAINERS;
    for (;;) {
        calve_kind kind = (calve_kind)below(m->seed, CALVE_MAP + 1);
        if (!(excluded & RANDOM_KIND(kind))) return kind;
    }
}

static const calve_type *make_type(const schema_maker *m, calve_kind kind, unsigned depth) {
    if (kind == CALVE_DECIMAL) {
        int precision = 1 + (int)below(m->seed, CALVE_MAX_PRECISION);
        return present(calve_type_decimal(m->arena, precision, (int)below(m->seed, (uint64_t)precision + 1)));
    }
    if (kind == CALVE_FIXED) return present(calve_type_fixed(m->arena, 1 + (int32_t)below(m->seed, 20)));
    if (kind < CALVE_STRUCT) return calve_type_of(kind);
    static const char *const NAMES[][3] = {{"a", "b", "c"}, {"element"}, {"key", "value"}};
    calve_field fields[3];
    size_t count = kind == CALVE_STRUCT ? 1 + below(m->seed, 3) : kind == CALVE_LIST ? 1 : 2;
    for (size_t i = 0; i < count; i++) {
        bool key = kind == CALVE_MAP && i == 0;
        calve_kind inner =
            key ? pick_kind(m, 0, NOT_KEYS) : pick_kind(m, depth - 1, RANDOM_KIND(CALVE_UNKNOWN));
        fields[i] = (calve_field){0, NAMES[kind - CALVE_STRUCT][i], make_type(m, inner, depth - 1)};
        fields[i].required = key || below(m->seed, 3) == 0;
    }
    return present(calve_type_nested(m->arena, kind, fields, count));
}

static const calve_type *numbered(calve_arena *arena, const calve_field *fields, size_t count) {
    const calve_type *schema, plain = {CALVE_STRUCT, .field_count = count, .fields = fields};
    CHECK_OK(calve_schema_assign_ids(&schema, arena, &plain, &(int32_t){0}, &test_error));
    return schema;
}

const calve_type *random_schema(calve_arena *arena, uint64_t *seed, size_t field_count, unsigned depth,
                                uint32_t excluded) {
    schema_maker m = {arena, seed, excluded};
    calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, field_count);
    assert_non_null(fields);
    for (size_t i = 0; i < field_count; i++) {
        calve_kind kind = pick_kind(&m, depth, 0);
        fields[i].name = present(calve_arena_printf(arena, "c%zu", i));
        fields[i].type = make_type(&m, kind, depth);
        fields[i].required = kind != CALVE_UNKNOWN && below(seed, 3) == 0;
    }
    return numbered(arena, fields, field_count);
}

const calve_type *random_schema_of_every_kind(calve_arena *arena, uint64_t *seed, uint32_t excluded) {
    schema_maker m = {arena, seed, excluded};
    calve_field fields[CALVE_MAP + 1];
    size_t count = 0;
    for (calve_kind kind = CALVE_UNKNOWN; kind <= CALVE_MAP; kind++)
        if (!(excluded & RANDOM_KIND(kind)))
            fields[count++] = (calve_field){0, calve_kind_name(kind), make_type(&m, kind, 2)};
    return numbered(arena, fields, count);
}

typedef struct {
    calve_arena arena;
    uint64_t *seed, salt;
    unsigned distinct;
} row_maker;

/* The ends of the range, small numbers, and numbers of every size between. */
static calve_int128 make_integer(uint64_t *seed, calve_int128 least, calve_int128 most) {
    uint64_t style = below(seed, 16);
    if (style < 2) return style ? least : most;
    calve_uint128 bits = test_random(seed);
    bits = (bits << 64 | test_random(seed)) % (calve_uint128)most;
    calve_int128 value = (calve_int128)(style < 6 ? bits % 100 : style < 10 ? bits >> below(seed, 24) : bits);
    return least < 0 && below(seed, 2) ? -value : value;
}

static double make_real(uint64_t *seed, bool narrow) {
    const double special[] = {NAN,
                              -NAN,
                              0.0,
                              -0.0,
                              INFINITY,
                              -INFINITY,
                              narrow ? FLT_MAX : DBL_MAX,
                              narrow ? FLT_TRUE_MIN : DBL_TRUE_MIN};
    uint64_t style = below(seed, 32);
    if (style < CALVE_COUNT(special)) return special[style];
    double value = (double)(int64_t)test_random(seed);
    value = style < 20 ? fmod(value, 1e7) / 100 : ldexp(value, (int)below(seed, 120) - 100);
    return narrow ? (float)value : value;
}

static calve_value make_bytes(calve_arena *arena, uint64_t *seed, const calve_type *type) {
    static const uint32_t ODD[] = {'"', '\\', '\n', ',', ' ', 0xE9, 0x4E16, 0x1F9CA};
    size_t count =
        calve_type_has_bytes(type) ? below(seed, below(seed, 8) ? 12 : 80) : calve_type_width(type);
    uint8_t *bytes = calve_arena_alloc(arena, count, 4);
    assert_non_null(bytes);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t r = test_random(seed);
        if (type->kind == CALVE_STRING)
            size += calve_utf8_store(bytes + size, r % 8 ? 'a' + (uint32_t)(r / 8 % 26) : ODD[r / 8 % 8]);
        else
            bytes[size++] = r % 4 ? (uint8_t)(r / 4) : r % 8 ? 0xFF : 0;
    }
    return calve_value_bytes((calve_bytes){bytes, size});
}

static calve_value make_point(calve_arena *arena, uint64_t *seed) {
    uint8_t wkb[21] = {1, 1};
    for (size_t at = 5; at < sizeof wkb; at += 8)
        memcpy(wkb + at, &(double){(double)below(seed, 720) / 4 - 90}, 8);
    return calve_value_bytes((calve_bytes){present(calve_arena_copy(arena, wkb, sizeof wkb)), sizeof wkb});
}

/* An empty dictionary, and one 8-bit integer. */
static calve_value make_variant(calve_arena *arena, uint64_t *seed) {
    uint8_t value[] = {3 << 2, (uint8_t)test_random(seed)};
    calve_value parts[] = {calve_value_bytes((calve_bytes){(const uint8_t *)"\x01\x00\x00", 3}),
                           calve_value_bytes((calve_bytes){present(calve_arena_copy(arena, value, 2)), 2})};
    return (calve_value){.valid = true, .nested = {present(calve_arena_copy(arena, parts, sizeof parts)), 2}};
}

static calve_value make_leaf(calve_arena *arena, uint64_t seed, const calve_type *type) {
    switch (type->kind) {
    case CALVE_UNKNOWN: return (calve_value){0};
    case CALVE_BOOLEAN: return calve_value_integer((int64_t)below(&seed, 2));
    case CALVE_INT:
    case CALVE_DATE: return calve_value_integer((int64_t)make_integer(&seed, INT32_MIN, INT32_MAX));
    case CALVE_TIME: return calve_value_integer((int64_t)make_integer(&seed, 0, CALVE_MICROS_PER_DAY - 1));
    case CALVE_FLOAT:
    case CALVE_DOUBLE: return calve_value_real(make_real(&seed, type->kind == CALVE_FLOAT));
    case CALVE_DECIMAL: {
        calve_int128 most = calve_pow10(type->precision) - 1;
        return (calve_value){.valid = true, .decimal = make_integer(&seed, -most, most)};
    }
    case CALVE_GEOMETRY:
    case CALVE_GEOGRAPHY: return make_point(arena, &seed);
    case CALVE_VARIANT: return make_variant(arena, &seed);
    default:
        if (calve_type_value_is_bytes(type)) return make_bytes(arena, &seed, type);
        return calve_value_integer((int64_t)make_integer(&seed, INT64_MIN, INT64_MAX));
    }
}

/* `place` stands for the way down to the field, and with the salt fixes its share of NULLs for one batch. */
static bool is_null(const row_maker *m, const calve_field *field, uint64_t place) {
    static const uint8_t SIXTEENTHS[] = {0, 0, 0, 1, 1, 2, 2, 2, 4, 4, 8, 8, 15, 16};
    uint64_t share = SIXTEENTHS[calve_hash_word(place ^ m->salt) % CALVE_COUNT(SIXTEENTHS)];
    return !field->required && below(m->seed, 16) < share;
}

static calve_value make_value(row_maker *m, const calve_type *type, uint64_t place) {
    if (type->kind < CALVE_STRUCT)
        return make_leaf(&m->arena, m->distinct ? place + below(m->seed, m->distinct) : test_random(m->seed),
                         type);
    size_t arity = type->field_count, groups = type->kind == CALVE_STRUCT ? 1 : below(m->seed, 4), count = 0;
    calve_value *items = CALVE_ARENA_NEW(&m->arena, calve_value, groups * arity);
    assert_non_null(items);
    for (size_t group = 0; group < groups; group++) {
        for (size_t i = 0; i < arity; i++) {
            uint64_t inner = calve_hash_word(place + i + 1);
            bool null = is_null(m, &type->fields[i], inner);
            items[count + i] = null ? (calve_value){0} : make_value(m, type->fields[i].type, inner);
        }
        bool repeats = false;
        for (size_t i = 0; type->kind == CALVE_MAP && i < count; i += 2)
            repeats |= calve_value_compare(type->fields[0].type, &items[i], &items[count]) == 0;
        if (!repeats) count += arity;
    }
    return (calve_value){.valid = true, .nested = {items, count}};
}

void random_rows(calve_column *out, const calve_type *type, uint64_t *seed, size_t count, unsigned distinct) {
    row_maker m = {.seed = seed, .salt = test_random(seed), .distinct = distinct};
    CHECK_OK(calve_column_init(out, type, &test_error));
    for (size_t row = 0; row < count; row++) {
        calve_value value = make_value(&m, type, 1);
        CHECK_OK(calve_column_append_value(out, &value, 1, &test_error));
        if (row % 256 == 255) calve_arena_free(&m.arena);
    }
    calve_arena_free(&m.arena);
}
