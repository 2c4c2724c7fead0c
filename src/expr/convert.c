/* convert.c: casts single values as Spark's ANSI mode does. An exact cast is one that can be undone. */
#include "expr/convert.h"

#include <math.h>
#include <strings.h>

#include "column/text.h"
#include "expr/decimal.h"
#include "expr/moment.h"
#include "expr/numeral.h"

static bool is_binary(const calve_type *t) {
    return t->kind >= CALVE_UUID && t->kind <= CALVE_GEOGRAPHY && t->kind != CALVE_STRING;
}

bool calve_conversion_exists(const calve_type *from, const calve_type *to, calve_cast_rule rule,
                             bool constant) {
    bool asked = rule == CALVE_CAST_EXPLICIT || rule == CALVE_CAST_TRY;
    if (from->kind == CALVE_UNKNOWN || calve_type_equal(from, to)) return true;
    if (to->kind == CALVE_UNKNOWN || calve_type_is_nested(to) || from->kind == CALVE_VARIANT) return false;
    if (calve_is_numeric(from) && calve_is_numeric(to)) return true;
    if (calve_is_dated(from) && calve_is_dated(to)) return true;
    if (is_binary(from) && is_binary(to))
        return from->kind == CALVE_BINARY || to->kind == CALVE_BINARY ||
               (from->kind <= CALVE_FIXED && to->kind <= CALVE_FIXED);
    if (from->kind == CALVE_STRING) {
        if (to->kind >= CALVE_GEOMETRY) return rule == CALVE_CAST_EXACT;
        return rule != CALVE_CAST_ASSIGN || constant || to->kind == CALVE_UUID;
    }
    if (to->kind == CALVE_STRING) {
        if (rule == CALVE_CAST_EXACT) return from->kind == CALVE_UUID || from->kind == CALVE_BINARY;
        return asked || from->kind <= CALVE_BINARY;
    }
    if (calve_is_numeric(from)) return asked && (to->kind == CALVE_BOOLEAN || calve_is_instant(to));
    if (calve_is_numeric(to)) return asked && (from->kind == CALVE_BOOLEAN || calve_is_instant(from));
    return asked && calve_is_timestamp(from) && to->kind == CALVE_TIME;
}

bool calve_conversion_is_lossless(const calve_type *from, const calve_type *to, const calve_zone *zone) {
    if (calve_type_equal(from, to)) return true;
    if (calve_is_exact(from) && to->kind == CALVE_DECIMAL)
        return calve_whole_digits(from) <= calve_whole_digits(to) && calve_scale_of(from) <= to->scale;
    if (from->kind == CALVE_INT) return to->kind == CALVE_LONG || to->kind == CALVE_DOUBLE;
    if (from->kind == CALVE_FLOAT) return to->kind == CALVE_DOUBLE;
    if (from->kind == CALVE_UUID || from->kind == CALVE_FIXED) return to->kind == CALVE_BINARY;
    return calve_is_dated(from) && calve_is_timestamp(to) && calve_is_nanos(from) <= calve_is_nanos(to) &&
           (!zone || calve_is_instant(from) == calve_is_instant(to));
}

bool calve_conversion_keeps_order(const calve_type *from, const calve_type *to, const calve_zone *zone) {
    if (calve_is_exact(from) && calve_is_numeric(to)) return true;
    /* A zone's clock can go back, but never by so much that one midnight comes before the last. */
    if (calve_is_dated(from) && calve_is_dated(to))
        return !zone || from->kind == CALVE_DATE || calve_is_instant(from) == calve_is_instant(to);
    return calve_conversion_is_lossless(from, to, zone);
}

calve_status calve_expr_overflow(const calve_type *type, calve_error *err) {
    return calve_error_set(err, CALVE_INVALID, "the result overflows %s", CALVE_TYPE_NAME(type));
}

/* One cast under way. The steps return CALVE_INVALID through refuse(), which leaves `err` alone. */
typedef struct step {
    const calve_type *from, *to;
    const calve_zone *zone;
    calve_buf *text;
    const char *cause;
    calve_error *err;
} step;

static const char out_of_range[] = "it overflows the type",
                  malformed[] = "it is not a valid value of the type", changed[] = "the value would change";

static calve_status refuse_unless(bool fine, step *s, const char *cause) {
    if (!fine) s->cause = cause;
    return fine ? CALVE_OK : CALVE_INVALID;
}

static calve_status store_real(calve_value *out, step *s, double value, bool was_finite) {
    *out = calve_value_real(s->to->kind == CALVE_FLOAT ? (float)value : value);
    return refuse_unless(!was_finite || isfinite(out->real), s, out_of_range);
}

static calve_status store_numeral(calve_value *out, step *s, calve_numeral *n) {
    if (calve_type_is_floating(s->to)) return store_real(out, s, calve_numeral_to_real(n, s->to), true);
    calve_int128 unscaled;
    return refuse_unless(calve_numeral_to_decimal(&unscaled, n, calve_scale_of(s->to)) &&
                             calve_exact_store(out, s->to, unscaled),
                         s, out_of_range);
}

static calve_status from_exact(calve_value *out, step *s, calve_scaled value) {
    calve_int128 unscaled = value.unscaled;
    if (s->to->kind == CALVE_BOOLEAN) {
        *out = calve_value_integer(unscaled != 0);
        return CALVE_OK;
    }
    if (!calve_type_is_floating(s->to)) {
        bool decimal = s->to->kind == CALVE_DECIMAL;
        int scale = calve_is_instant(s->to) ? (calve_is_nanos(s->to) ? 9 : 6) : calve_scale_of(s->to);
        bool fits = scale == value.scale ||
                    calve_scaled_round(&unscaled, value, scale, decimal ? CALVE_HALF_UP : CALVE_TOWARD_ZERO);
        return refuse_unless(fits && calve_exact_store(out, s->to, unscaled), s, out_of_range);
    }
    if (value.scale == 0)
        return store_real(out, s, s->to->kind == CALVE_FLOAT ? (float)unscaled : (double)unscaled, true);
    /* Both operands are exact here, so their quotient is the nearest double. */
    if (s->to->kind == CALVE_DOUBLE && value.scale <= 22 && fabs((double)unscaled) < 0x1p53)
        return store_real(out, s, (double)unscaled / (double)calve_pow10(value.scale), true);
    calve_numeral n;
    calve_numeral_of_decimal(&n, unscaled, value.scale);
    return store_numeral(out, s, &n);
}

static calve_status from_real(calve_value *out, step *s, double value) {
    if (calve_type_is_floating(s->to)) return store_real(out, s, value, isfinite(value));
    if (s->to->kind == CALVE_BOOLEAN) return from_exact(out, s, (calve_scaled){value != 0});
    CALVE_TRY(refuse_unless(fabs(value) < 1e38, s, isnan(value) ? malformed : out_of_range));
    if (calve_is_integral(s->to)) return from_exact(out, s, (calve_scaled){(calve_int128)value});
    if (calve_is_instant(s->to)) {
        CALVE_TRY(refuse_unless(fabs(value) < 1e18, s, out_of_range));
        return from_exact(out, s, (calve_scaled){(calve_int128)(value * 1e6), 6});
    }
    calve_numeral n;
    CALVE_TRY(calve_numeral_of_real(&n, calve_type_of(CALVE_DOUBLE), value, s->text, s->err));
    return store_numeral(out, s, &n);
}

static calve_status from_temporal(calve_value *out, step *s, int64_t value) {
    calve_moment moment = calve_moment_of(s->from, value);
    if (calve_is_integral(s->to)) return from_exact(out, s, (calve_scaled){moment.seconds});
    if (calve_is_numeric(s->to))
        return from_exact(out, s, (calve_scaled){value, calve_is_nanos(s->from) ? 9 : 6});
    return refuse_unless(calve_moment_store(out, s->to, moment, s->zone), s, out_of_range);
}

static calve_status from_bytes(calve_value *out, step *s, calve_bytes bytes) {
    size_t width = calve_type_width(s->to);
    *out = calve_value_bytes(bytes);
    return refuse_unless(!width || bytes.size == width, s, "it has the wrong length");
}

/* Reads Calve's own spelling, which never rounds. */
static calve_status parse_exactly(calve_value *out, step *s, calve_bytes text) {
    calve_arena arena = {0};
    calve_error detail;
    size_t start = s->text->size;
    calve_status st = calve_value_parse(out, &arena, s->to, text, &detail);
    if (st == CALVE_OK && s->to->kind >= CALVE_UUID) {
        st = calve_buf_append(s->text, out->bytes.data, out->bytes.size, &detail);
        if (st == CALVE_OK) out->bytes.data = s->text->data + start;
    }
    calve_arena_free(&arena);
    if (st == CALVE_NO_MEMORY) return calve_error_nomem(s->err);
    return refuse_unless(st == CALVE_OK, s, "it is not exactly a value of the type");
}

static bool is_one_of(calve_bytes text, const char *words) {
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == text.size && strncasecmp(words, (const char *)text.data, size) == 0) return true;
    }
    return false;
}

static calve_status from_string(calve_value *out, step *s, calve_bytes text) {
    if (s->to->kind > CALVE_UUID) return from_bytes(out, s, text);
    while (text.size && text.data[0] <= ' ') text = (calve_bytes){text.data + 1, text.size - 1};
    while (text.size && text.data[text.size - 1] <= ' ') text.size--;
    if (s->to->kind == CALVE_UUID) return parse_exactly(out, s, text);
    if (s->to->kind == CALVE_BOOLEAN) {
        *out = calve_value_integer(is_one_of(text, "true t yes y 1"));
        return refuse_unless(out->integer || is_one_of(text, "false f no n 0"), s, malformed);
    }
    if (!calve_is_numeric(s->to)) {
        calve_moment moment;
        CALVE_TRY(refuse_unless(calve_moment_parse(&moment, s->to, text), s, malformed));
        return refuse_unless(calve_moment_store(out, s->to, moment, s->zone), s, out_of_range);
    }
    calve_numeral n;
    if (calve_numeral_parse(&n, text) && (n.whole || !calve_is_integral(s->to)))
        return store_numeral(out, s, &n);
    CALVE_TRY(refuse_unless(calve_type_is_floating(s->to), s, malformed));
    if (is_one_of(text, "nan")) return store_real(out, s, NAN, false);
    if (is_one_of(text, "-inf -infinity")) return store_real(out, s, -INFINITY, false);
    CALVE_TRY(refuse_unless(is_one_of(text, "inf +inf infinity +infinity"), s, malformed));
    return store_real(out, s, INFINITY, false);
}

/* Spark's spelling: [1, null], {1, a} and {k -> v} for nested values. */
static calve_status spell(step *s, const calve_type *type, const calve_value *value) {
    if (!value->valid) return calve_buf_append_text(s->text, "null", s->err);
    if (type->kind >= CALVE_DATE && type->kind <= CALVE_TIMESTAMPTZ_NS)
        return calve_moment_format(s->text, type, value->integer, s->zone, s->err);
    if (calve_type_is_floating(type) && isfinite(value->real)) {
        calve_numeral n;
        CALVE_TRY(calve_numeral_of_real(&n, type, value->real, s->text, s->err));
        return calve_numeral_format(s->text, &n, s->err);
    }
    if (type->kind == CALVE_FIXED || type->kind == CALVE_BINARY) {
        CALVE_TRY(refuse_unless(calve_utf8_valid(value->bytes), s, "it is not UTF-8"));
        return calve_buf_append(s->text, value->bytes.data, value->bytes.size, s->err);
    }
    if (type->kind < CALVE_STRUCT) return calve_value_format(s->text, type, value, s->err);
    CALVE_TRY(calve_buf_append_text(s->text, type->kind == CALVE_LIST ? "[" : "{", s->err));
    for (size_t i = 0; i < value->nested.count; i++) {
        if (i)
            CALVE_TRY(
                calve_buf_append_text(s->text, type->kind == CALVE_MAP && i % 2 ? " -> " : ", ", s->err));
        CALVE_TRY(spell(s, type->fields[i % type->field_count].type, &value->nested.items[i]));
    }
    return calve_buf_append_text(s->text, type->kind == CALVE_LIST ? "]" : "}", s->err);
}

static calve_status convert(calve_value *out, step *s, const calve_value *value) {
    const calve_type *from = s->from;
    if (s->to->kind == CALVE_STRING) {
        size_t start = s->text->size;
        CALVE_TRY(spell(s, from, value));
        *out = calve_value_bytes((calve_bytes){s->text->data + start, s->text->size - start});
        return CALVE_OK;
    }
    if (from->kind == CALVE_STRING) return from_string(out, s, value->bytes);
    if (from->kind >= CALVE_UUID) return from_bytes(out, s, value->bytes);
    if (from->kind >= CALVE_DATE) return from_temporal(out, s, value->integer);
    if (calve_type_is_floating(from)) return from_real(out, s, value->real);
    return from_exact(out, s, calve_scaled_of(from, value));
}

static calve_status convert_exactly(calve_value *out, step *s, const calve_value *value) {
    if (s->from->kind == CALVE_STRING) return parse_exactly(out, s, value->bytes);
    CALVE_TRY(convert(out, s, value));
    if (s->from->kind >= CALVE_UUID) return CALVE_OK;
    step back = {s->to, s->from, s->zone, s->text, NULL, s->err};
    calve_value again;
    calve_status st = convert(&again, &back, out);
    if (st == CALVE_NO_MEMORY) return st;
    return refuse_unless(st == CALVE_OK && calve_value_compare(s->from, value, &again) == 0, s, changed);
}

calve_status calve_convert(calve_value *out, const calve_conversion *how, const calve_value *value,
                           calve_buf *text, calve_error *err) {
    *out = *value;
    if (!value->valid || calve_type_equal(how->from, how->to)) return CALVE_OK;
    step s = {how->from, how->to, how->zone, text, NULL, err};
    calve_status st =
        how->rule == CALVE_CAST_EXACT ? convert_exactly(out, &s, value) : convert(out, &s, value);
    if (!s.cause) return st;
    *out = (calve_value){0};
    if (how->quiet) return CALVE_OK;
    calve_buf shown = {0};
    st = calve_literal_format(&shown, how->from, value, true, err);
    if (st == CALVE_OK)
        st = calve_error_set(err, CALVE_INVALID, "cannot cast %s to %s: %s", calve_buf_text(&shown),
                             CALVE_TYPE_NAME(how->to), s.cause);
    calve_buf_free(&shown);
    return st;
}
