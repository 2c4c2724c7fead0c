/* parse_literal.c: the names of types, and literals. */
#include <strings.h>

#include "column/field_index.h"
#include "column/text.h"
#include "sql/parser.h"

/* Spark's names, then Iceberg's. Where they clash, as TIMESTAMP does, Spark's meaning wins. */
static const struct {
    const char *name;
    calve_kind kind;
} plain_types[] = {
    {"BOOLEAN", CALVE_BOOLEAN},
    {"TINYINT", CALVE_INT},
    {"BYTE", CALVE_INT},
    {"SMALLINT", CALVE_INT},
    {"SHORT", CALVE_INT},
    {"INT", CALVE_INT},
    {"INTEGER", CALVE_INT},
    {"BIGINT", CALVE_LONG},
    {"LONG", CALVE_LONG},
    {"FLOAT", CALVE_FLOAT},
    {"REAL", CALVE_FLOAT},
    {"DOUBLE", CALVE_DOUBLE},
    {"DATE", CALVE_DATE},
    {"TIMESTAMP WITHOUT TIME ZONE", CALVE_TIMESTAMP},
    {"TIMESTAMP WITH TIME ZONE", CALVE_TIMESTAMPTZ},
    {"TIMESTAMP", CALVE_TIMESTAMPTZ},
    {"TIMESTAMP_LTZ", CALVE_TIMESTAMPTZ},
    {"TIMESTAMP_NTZ", CALVE_TIMESTAMP},
    {"STRING", CALVE_STRING},
    {"BINARY", CALVE_BINARY},
    {"VARIANT", CALVE_VARIANT},
    {"VOID", CALVE_UNKNOWN},
    {"TIME", CALVE_TIME},
    {"TIMESTAMPTZ", CALVE_TIMESTAMPTZ},
    {"TIMESTAMP_NS", CALVE_TIMESTAMP_NS},
    {"TIMESTAMPTZ_NS", CALVE_TIMESTAMPTZ_NS},
    {"UUID", CALVE_UUID},
    {"UNKNOWN", CALVE_UNKNOWN},
};

static const calve_type *made(calve_parser *p, const calve_type *type) {
    return calve_parser_allocated(p, type) ? type : calve_type_of(CALVE_UNKNOWN);
}

static const calve_type *decimal_type(calve_parser *p) {
    int64_t precision = 10, scale = 0;
    if (calve_parser_accept(p, "(")) {
        precision = calve_parse_count(p, "a decimal's precision", 1, CALVE_MAX_PRECISION);
        if (calve_parser_accept(p, ",")) scale = calve_parse_count(p, "this decimal's scale", 0, precision);
        calve_parser_expect(p, ")");
    }
    return made(p, calve_type_decimal(p->arena, (int)precision, (int)scale));
}

static const calve_type *fixed_type(calve_parser *p) {
    bool square = calve_parser_accept(p, "[");
    if (!square) calve_parser_expect(p, "(");
    int64_t length = calve_parse_count(p, "a length", 1, INT32_MAX);
    calve_parser_expect(p, square ? "]" : ")");
    return made(p, calve_type_fixed(p->arena, (int32_t)length));
}

static const calve_type *spatial_type(calve_parser *p, calve_kind kind) {
    calve_type type = {.kind = kind};
    if (calve_parser_accept(p, "(")) {
        size_t start = calve_parser_at(p);
        if (calve_parser_is(p, CALVE_TOKEN_STRING)) {
            type.parameters = calve_parse_string(p, "a reference system");
        } else {
            if (calve_parser_sees(p, ")")) calve_parser_expected(p, "a reference system");
            while (!calve_parser_is(p, CALVE_TOKEN_END) && !calve_parser_sees(p, ")")) p->next++;
            type.parameters = calve_parser_sees(p, ")") ? calve_parser_text_since(p, start) : NULL;
        }
        calve_parser_expect(p, ")");
    }
    return made(p, calve_arena_copy(p->arena, &type, sizeof type));
}

static calve_field child_type(calve_parser *p, const char *name) {
    calve_field field = {.id = CALVE_NO_ID, .name = name, .type = calve_parse_type(p)};
    field.required = calve_parser_accept(p, "NOT NULL");
    if (calve_parser_accept(p, "COMMENT")) field.doc = calve_parse_string(p, "a comment");
    return field;
}

static const calve_type *nested_type(calve_parser *p, calve_kind kind) {
    CALVE_VEC(calve_field) fields = {0};
    CALVE_VEC(size_t) places = {0}; /* of a struct's names */
    calve_parser_enter(p);
    p->depth++; /* a type may nest only half as deep as a statement */
    calve_parser_expect(p, "<");
    if (kind == CALVE_LIST) {
        CALVE_PARSER_PUSH(p, &fields, child_type(p, "element"));
    } else if (kind == CALVE_MAP) {
        calve_field key = child_type(p, "key");
        key.required = true;
        CALVE_PARSER_PUSH(p, &fields, key);
        calve_parser_expect(p, ",");
        CALVE_PARSER_PUSH(p, &fields, child_type(p, "value"));
    } else {
        do {
            CALVE_PARSER_PUSH(p, &places, calve_parser_at(p));
            const char *name = calve_parse_word(p, "a field name");
            calve_parser_accept(p, ":");
            CALVE_PARSER_PUSH(p, &fields, child_type(p, name));
        } while (calve_parser_accept(p, ","));
    }
    calve_parser_expect(p, ">");
    p->depth -= 2;
    if (p->status != CALVE_OK) return calve_type_of(CALVE_UNKNOWN);
    const calve_type *type = made(p, calve_type_nested(p->arena, kind, fields.items, fields.count));
    for (size_t i = 0; p->status == CALVE_OK && i < places.count; i++) {
        const char *name = type->fields[i].name;
        if (calve_next_namesake(type, calve_bytes_of(name), NULL) != &type->fields[i])
            calve_parser_fail(p, CALVE_INVALID, places.items[i], "the field %s is named twice", name);
    }
    return type;
}

const calve_type *calve_parse_type(calve_parser *p) {
    for (size_t i = 0; i < CALVE_COUNT(plain_types); i++)
        if (calve_parser_accept(p, plain_types[i].name)) return calve_type_of(plain_types[i].kind);
    if (calve_parser_accept(p, "VARCHAR") || calve_parser_accept(p, "CHAR")) {
        if (calve_parser_accept(p, "(")) {
            calve_parse_count(p, "a length", 0, INT32_MAX);
            calve_parser_expect(p, ")");
        }
        return calve_type_of(CALVE_STRING);
    }
    if (calve_parser_accept(p, "DECIMAL") || calve_parser_accept(p, "DEC") ||
        calve_parser_accept(p, "NUMERIC"))
        return decimal_type(p);
    if (calve_parser_accept(p, "FIXED")) return fixed_type(p);
    if (calve_parser_accept(p, "GEOMETRY")) return spatial_type(p, CALVE_GEOMETRY);
    if (calve_parser_accept(p, "GEOGRAPHY")) return spatial_type(p, CALVE_GEOGRAPHY);
    if (calve_parser_accept(p, "STRUCT")) return nested_type(p, CALVE_STRUCT);
    if (calve_parser_accept(p, "MAP")) return nested_type(p, CALVE_MAP);
    if (calve_parser_accept(p, "ARRAY") || calve_parser_accept(p, "LIST")) return nested_type(p, CALVE_LIST);
    calve_parser_expected(p, "a type");
    return calve_type_of(CALVE_UNKNOWN);
}

static calve_ast_expr *literal(calve_parser *p, calve_kind kind, calve_value value, size_t at) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_LITERAL, at);
    node->type = calve_type_of(kind);
    node->value = value;
    return node;
}

const calve_ast_expr *calve_parser_text_literal(calve_parser *p, calve_bytes text, size_t at) {
    return literal(p, CALVE_STRING, calve_value_bytes(text), at);
}

/* The narrowest decimal that holds these digits, or NULL. */
static const calve_type *decimal_type_for(calve_parser *p, const char *digits) {
    digits += strspn(digits, "-0");
    int64_t whole = (int64_t)strspn(digits, "0123456789"), scale = 0, exponent = 0;
    if (digits[whole] == '.') scale = (int64_t)strspn(digits + whole + 1, "0123456789");
    const char *mark = strpbrk(digits, "eE");
    if (mark && (!calve_parse_int(&exponent, mark + 1) || exponent > 1000 || exponent < -1000)) return NULL;
    whole = CALVE_MAX(whole + exponent, 0);
    scale = CALVE_MAX(scale - exponent, 0);
    if (whole + scale > CALVE_MAX_PRECISION) return NULL;
    return made(p, calve_type_decimal(p->arena, (int)CALVE_MAX(whole + scale, 1), (int)scale));
}

/* The sign is part of the literal, or the lowest int and long could not be written. */
static const calve_ast_expr *number(calve_parser *p) {
    calve_ast_expr *node = literal(p, CALVE_INT, (calve_value){0}, calve_parser_at(p));
    bool negative = calve_parser_accept(p, "-");
    calve_token token = calve_parser_peek(p, 0);
    p->next++;
    const char *written = p->text + token.at;
    int size = (int)CALVE_MIN(token.size, (size_t)1000);
    char *digits = calve_arena_printf(p->arena, "%s%.*s", negative ? "-" : "", size, written);
    if (!calve_parser_allocated(p, digits)) return node;

    size_t length = strlen(digits);
    while (length && digits[length - 1] != '.' && (digits[length - 1] < '0' || digits[length - 1] > '9'))
        length--;
    size_t suffix_size = strlen(digits + length);
    int suffix = suffix_size == 1 || strcasecmp(digits + length, "bd") == 0 ? digits[length] | 0x20 : 0;
    digits[length] = '\0';

    int64_t value = 0;
    bool is_whole = calve_parse_int(&value, digits), fits = (suffix || !suffix_size) && token.size < 1000;
    if (suffix == 'l' || suffix == 's' || suffix == 'y' || (!suffix && is_whole)) {
        int64_t most = suffix == 's' ? INT16_MAX : suffix == 'y' ? INT8_MAX : INT64_MAX;
        fits = fits && is_whole && value <= most && value >= -most - 1;
        if (suffix == 'l' || value != (int32_t)value) node->type = calve_type_of(CALVE_LONG);
        node->value = calve_value_integer(value);
    } else {
        bool is_real = suffix == 'f' || suffix == 'd' || (!suffix && strpbrk(digits, "eE"));
        const calve_type *type =
            is_real ? calve_type_of(suffix == 'f' ? CALVE_FLOAT : CALVE_DOUBLE) : decimal_type_for(p, digits);
        calve_error ignored;
        fits = fits && type && (is_real || !suffix || suffix == 'b') &&
               calve_value_parse(&node->value, p->arena, type, calve_bytes_of(digits), &ignored) == CALVE_OK;
        node->type = type;
    }
    if (!fits)
        calve_parser_fail(p, CALVE_INVALID, node->at, "the number %.*s is malformed or out of range",
                          CALVE_MIN(size, 60), written);
    return node;
}

static const calve_ast_expr *hex(calve_parser *p, size_t at) {
    calve_bytes digits = calve_parse_bytes(p, "hex digits");
    const char *even = calve_arena_printf(p->arena, "%s%s", digits.size % 2 ? "0" : "", digits.data);
    calve_ast_expr *node = literal(p, CALVE_BINARY, (calve_value){0}, at);
    if (!calve_parser_allocated(p, even) || p->status != CALVE_OK) return node;
    if (strspn((const char *)digits.data, "0123456789abcdefABCDEF") != digits.size)
        calve_parser_fail(p, CALVE_INVALID, at, "a binary literal holds only hex digits");
    else
        p->status = calve_value_parse(&node->value, p->arena, node->type, calve_bytes_of(even), p->err);
    return node;
}

/* Adds an amount such as "-3" or, of seconds, "1.5". */
static bool add_to_interval(calve_ast_interval *interval, calve_bytes amount, calve_bytes unit) {
    static const struct {
        const char *name;
        calve_ast_interval size;
    } units[] = {
        {"year", {.months = 12}},
        {"month", {.months = 1}},
        {"week", {.days = 7}},
        {"day", {.days = 1}},
        {"hour", {.micros = 3600000000}},
        {"minute", {.micros = 60000000}},
        {"second", {.micros = 1000000}},
        {"millisecond", {.micros = 1000}},
        {"microsecond", {.micros = 1}},
    };
    const calve_type millionths = {.kind = CALVE_DECIMAL, .precision = 24, .scale = 6};
    calve_value value;
    calve_error ignored;
    calve_arena unused = {0};
    calve_status st = calve_value_parse(&value, &unused, &millionths, amount, &ignored);
    calve_arena_free(&unused);
    if (st != CALVE_OK) return false;
    if (unit.size && (unit.data[unit.size - 1] | 0x20) == 's') unit.size--;
    for (size_t i = 0; i < CALVE_COUNT(units); i++) {
        const calve_ast_interval *size = &units[i].size;
        if (strlen(units[i].name) != unit.size ||
            strncasecmp(units[i].name, (const char *)unit.data, unit.size))
            continue;
        if (value.decimal % 1000000 && size->micros != 1000000) return false;
        calve_int128 whole = value.decimal / 1000000;
        interval->has_time |= size->micros != 0;
        return !__builtin_add_overflow(interval->months, whole * size->months, &interval->months) &&
               !__builtin_add_overflow(interval->days, whole * size->days, &interval->days) &&
               !__builtin_add_overflow(interval->micros, value.decimal * size->micros / 1000000,
                                       &interval->micros);
    }
    return false;
}

static calve_bytes next_field(const char **text) {
    const char *start = *text + strspn(*text, " ");
    *text = start + strcspn(start, " ");
    return (calve_bytes){(const uint8_t *)start, (size_t)(*text - start)};
}

static bool sees_unit(const calve_parser *p, size_t ahead) {
    calve_token token = calve_parser_peek(p, ahead);
    calve_ast_interval scratch = {0};
    calve_bytes word = {(const uint8_t *)p->text + token.at, token.size};
    return token.kind == CALVE_TOKEN_WORD && add_to_interval(&scratch, calve_bytes_of("0"), word);
}

static bool sees_amount(const calve_parser *p, size_t ahead) {
    ahead += calve_parser_sees_at(p, ahead, "-");
    calve_token_kind kind = calve_parser_peek(p, ahead).kind;
    return (kind == CALVE_TOKEN_NUMBER || kind == CALVE_TOKEN_STRING) && sees_unit(p, ahead + 1);
}

/* INTERVAL 1 DAY 2 HOURS, INTERVAL '1' DAY or INTERVAL '1 day 2 hours'. */
static const calve_ast_expr *interval(calve_parser *p, size_t at) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_INTERVAL, at);
    bool sound = true;
    if (!sees_amount(p, 0)) {
        const char *text = calve_parse_string(p, "an amount and a unit of time");
        do {
            calve_bytes amount = next_field(&text);
            sound = add_to_interval(&node->interval, amount, next_field(&text));
        } while (sound && text[strspn(text, " ")]);
    }
    while (sound && sees_amount(p, 0)) {
        bool negative = calve_parser_accept(p, "-");
        const char *amount;
        if (calve_parser_is(p, CALVE_TOKEN_STRING)) {
            amount = calve_parse_string(p, "an amount");
        } else {
            size_t start = calve_parser_at(p);
            p->next++;
            amount = calve_parser_text_since(p, start);
        }
        if (negative) amount = calve_arena_printf(p->arena, "-%s", amount);
        if (!calve_parser_allocated(p, amount)) break;
        sound = add_to_interval(&node->interval, calve_bytes_of(amount),
                                calve_bytes_of(calve_parse_word(p, "a unit of time")));
    }
    if (!sound || calve_parser_sees(p, "TO"))
        calve_parser_fail(p, CALVE_INVALID, at,
                          "write an interval as whole amounts with units, such as INTERVAL 1 DAY 6 HOURS");
    return node;
}

/* DATE '2024-01-31' is a cast, since what it means may depend on the session's time zone. */
static const calve_ast_expr *typed(calve_parser *p) {
    for (size_t i = 0; i < CALVE_COUNT(plain_types); i++) {
        if (plain_types[i].kind < CALVE_DATE || plain_types[i].kind > CALVE_UUID ||
            !calve_parser_sees(p, plain_types[i].name))
            continue;
        calve_ast_expr *node = calve_parser_node(p, CALVE_AST_CAST, calve_parser_at(p));
        node->type = calve_parse_type(p);
        calve_parser_add_arg(p, node,
                             calve_parser_text_literal(p, calve_parse_bytes(p, "a string"), node->at));
        return node;
    }
    return NULL;
}

const calve_ast_expr *calve_parse_literal(calve_parser *p) {
    size_t at = calve_parser_at(p);
    calve_token_kind second = calve_parser_peek(p, 1).kind;
    if (calve_parser_is(p, CALVE_TOKEN_NUMBER) || (second == CALVE_TOKEN_NUMBER && calve_parser_sees(p, "-")))
        return number(p);
    if (calve_parser_is(p, CALVE_TOKEN_STRING))
        return calve_parser_text_literal(p, calve_parse_bytes(p, "a string"), at);
    if (calve_parser_accept(p, "NULL")) return literal(p, CALVE_UNKNOWN, (calve_value){0}, at);
    if (calve_parser_accept(p, "TRUE")) return literal(p, CALVE_BOOLEAN, calve_value_integer(1), at);
    if (calve_parser_accept(p, "FALSE")) return literal(p, CALVE_BOOLEAN, calve_value_integer(0), at);
    if (calve_parser_sees(p, "INTERVAL") &&
        (second == CALVE_TOKEN_STRING || second == CALVE_TOKEN_NUMBER || sees_amount(p, 1))) {
        p->next++;
        return interval(p, at);
    }
    if (second != CALVE_TOKEN_STRING) return NULL;
    return calve_parser_accept(p, "X") ? hex(p, at) : typed(p);
}
