/* spell.c: writes expressions as SQL, for plans and messages. Names and strings are quoted, never pasted. */
#include <math.h>

#include "column/scalar.h"
#include "column/text.h"
#include "expr/cast.h"
#include "expr/in.h"

enum { BRIEF_CHARACTERS = 100, BRIEF_ITEMS = 10 };

/* Remembers the first failure, after which it writes nothing. */
typedef struct writer {
    calve_buf *out;
    bool brief;
    calve_status status;
    calve_error *err;
} writer;

static void put_bytes(writer *w, const void *data, size_t size) {
    if (w->status == CALVE_OK) w->status = calve_buf_append(w->out, data, size, w->err);
}

static void put(writer *w, const char *text) {
    put_bytes(w, text, strlen(text));
}

static void put_plain(writer *w, const calve_type *type, const calve_value *value) {
    if (w->status == CALVE_OK) w->status = calve_value_format(w->out, type, value, w->err);
}

static void put_string(writer *w, calve_bytes text) {
    calve_bytes shown = w->brief ? calve_utf8_prefix(text, BRIEF_CHARACTERS) : text;
    put(w, "'");
    for (size_t i = 0; i < shown.size; i++) {
        uint8_t byte = shown.data[i];
        if (byte == '\'' || byte == '\\') put(w, "\\");
        if (byte >= ' ' && byte != 0x7F)
            put_bytes(w, &byte, 1);
        else if (w->status == CALVE_OK)
            w->status = calve_buf_printf(w->out, w->err, "\\u%04X", byte);
    }
    put(w, shown.size < text.size ? "...'" : "'");
}

static void put_name(writer *w, const char *name) {
    static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    const char *quote = *name > '9' && !name[strspn(name, bare)] ? "" : "`";
    put(w, quote);
    for (; *name; name++) put_bytes(w, *name == '`' ? "``" : name, *name == '`' ? 2 : 1);
    put(w, quote);
}

static void put_literal(writer *w, const calve_type *type, const calve_value *value);

static void put_nested(writer *w, const calve_type *type, const calve_value *value) {
    size_t count = value->nested.count, shown = w->brief ? CALVE_MIN(count, BRIEF_ITEMS) : count;
    put(w, type->kind == CALVE_LIST ? "array(" : type->kind == CALVE_MAP ? "map(" : "struct(");
    for (size_t i = 0; i < shown; i++) {
        put(w, i ? ", " : "");
        put_literal(w, type->fields[i % type->field_count].type, &value->nested.items[i]);
    }
    put(w, shown < count ? ", ...)" : ")");
}

static void put_wrapped(writer *w, const char *before, const calve_type *type, const calve_value *value,
                        const char *after) {
    put(w, before);
    put_plain(w, type, value);
    put(w, after);
}

static void put_literal(writer *w, const calve_type *type, const calve_value *value) {
    if (!value->valid) {
        put(w, "NULL");
    } else if (calve_type_is_nested(type)) {
        put_nested(w, type, value);
    } else if (type->kind == CALVE_STRING) {
        put_string(w, value->bytes);
    } else if (type->kind > CALVE_UUID) {
        calve_value shown = *value;
        if (w->brief) shown.bytes.size = CALVE_MIN(shown.bytes.size, BRIEF_CHARACTERS);
        put_wrapped(w, "X'", calve_type_of(CALVE_BINARY), &shown,
                    shown.bytes.size < value->bytes.size ? "...'" : "'");
    } else if (type->kind >= CALVE_DATE) {
        const char *word = type->kind == CALVE_DATE   ? "DATE '"
                           : type->kind == CALVE_TIME ? "TIME '"
                           : type->kind == CALVE_UUID ? "'"
                           : calve_is_instant(type)   ? "TIMESTAMP '"
                                                      : "TIMESTAMP_NTZ '";
        put_wrapped(w, word, type, value, "'");
    } else if (calve_type_is_floating(type) && !isfinite(value->real)) {
        put_wrapped(w, "CAST('", type, value, type->kind == CALVE_FLOAT ? "' AS float)" : "' AS double)");
    } else {
        put_plain(w, type, value);
    }
}

static int binding(calve_op op) {
    if (op == CALVE_OP_OR) return 1;
    if (op == CALVE_OP_AND) return 2;
    if (op == CALVE_OP_NOT) return 3;
    if (op >= CALVE_OP_EQ && op <= CALVE_OP_LIKE) return 4;
    if (op == CALVE_OP_ADD || op == CALVE_OP_SUBTRACT) return 5;
    if (op >= CALVE_OP_MULTIPLY && op <= CALVE_OP_MODULO) return 6;
    return op == CALVE_OP_NEGATE ? 7 : 8;
}

static void put_expr(writer *w, const calve_expr *expr, const calve_value *values);

/* With `values`, those stand in for the arguments. */
static void put_args(writer *w, const calve_expr *expr, const calve_value *values, size_t first, size_t end,
                     const char *between) {
    for (size_t i = first; i < end; i++) {
        const calve_expr *arg = expr->args[i];
        bool brackets = expr->op == CALVE_OP_NEGATE
                            ? values || arg->op != CALVE_OP_COLUMN
                            : !values && binding(expr->op) < 8 && binding(arg->op) <= binding(expr->op);
        if (i > first) put(w, between);
        put(w, brackets ? "(" : "");
        if (values)
            put_literal(w, arg->type, &values[i]);
        else
            put_expr(w, arg, NULL);
        put(w, brackets ? ")" : "");
    }
}

static void put_in(writer *w, const calve_expr *expr) {
    const calve_in_keys *in = calve_routine_of(expr)->state;
    put(w, in->field_count > 1 ? "(" : "");
    put_args(w, expr, NULL, 0, in->field_count, ", ");
    put(w, in->field_count > 1 ? ") IN (" : " IN (");
    put_args(w, expr, NULL, in->field_count, expr->arg_count, ", ");
    calve_value count = calve_value_integer((int64_t)in->fields[0].keys.length);
    if (in->subquery) put_wrapped(w, "/* keys of a subquery: ", calve_type_of(CALVE_LONG), &count, " */");
    put(w, ")");
}

static void put_expr(writer *w, const calve_expr *expr, const calve_value *values) {
    size_t count = expr->arg_count;
    switch (expr->op) {
    case CALVE_OP_LITERAL: put_literal(w, expr->type, &expr->value); break;
    case CALVE_OP_COLUMN:
    case CALVE_OP_FIELD:
        if (expr->detail) {
            put_expr(w, count ? expr->args[0] : expr->detail, NULL);
            put(w, ".");
        }
        put_name(w, expr->name);
        break;
    case CALVE_OP_NOT:
    case CALVE_OP_NEGATE:
        put(w, expr->op == CALVE_OP_NOT ? "NOT " : "-");
        put_args(w, expr, values, 0, 1, "");
        break;
    case CALVE_OP_IS_NULL:
        put_args(w, expr, values, 0, 1, "");
        put(w, " IS NULL");
        break;
    case CALVE_OP_IN: put_in(w, expr); break;
    case CALVE_OP_CASE:
        put(w, "CASE");
        for (size_t i = 0; i < count; i++) {
            put(w, i % 2 ? " THEN " : i + 1 < count ? " WHEN " : " ELSE ");
            put_args(w, expr, values, i, i + 1, "");
        }
        put(w, " END");
        break;
    case CALVE_OP_CAST:
        put(w, calve_cast_conversion(expr)->quiet ? "TRY_CAST(" : "CAST(");
        put_args(w, expr, values, 0, 1, "");
        put(w, " AS ");
        put(w, CALVE_TYPE_NAME(expr->type));
        put(w, ")");
        break;
    case CALVE_OP_CALL:
        put(w, expr->name);
        put(w, "(");
        put_args(w, expr, values, 0, count, ", ");
        put(w, ")");
        break;
    default:
        for (size_t i = 0; i < count; i++) {
            if (i) {
                put(w, " ");
                put(w, expr->op == CALVE_OP_LIKE && i == 2 ? "ESCAPE" : calve_op_spelling(expr->op));
                put(w, " ");
            }
            put_args(w, expr, values, i, i + 1, "");
        }
    }
}

calve_status calve_expr_format(calve_buf *out, const calve_expr *expr, calve_error *err) {
    return expr ? calve_expr_format_with(out, expr, NULL, err) : calve_buf_append_text(out, "true", err);
}

calve_status calve_expr_format_with(calve_buf *out, const calve_expr *expr, const calve_value *args,
                                    calve_error *err) {
    writer w = {out, args != NULL, CALVE_OK, err};
    put_expr(&w, expr, args);
    return w.status;
}

calve_status calve_literal_format(calve_buf *out, const calve_type *type, const calve_value *value,
                                  bool brief, calve_error *err) {
    writer w = {out, brief, CALVE_OK, err};
    put_literal(&w, type, value);
    return w.status;
}
