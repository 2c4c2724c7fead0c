/* lisp.c: reads prefix notation into calls of the builders. */
#include "lisp.h"

#include "check.h"
#include "column/text.h"
#include "expr/node.h"

typedef struct reader {
    const calve_expr_builder *b;
    const calve_type *schema;
    const char *at;
} reader;

const calve_type *lisp_type(calve_arena *arena, const char *name) {
    if (strncmp(name, "decimal:", 8) == 0) {
        char *comma;
        int precision = (int)strtol(name + 8, &comma, 10);
        return calve_type_decimal(arena, precision, (int)strtol(comma + 1, NULL, 10));
    }
    for (calve_kind kind = CALVE_UNKNOWN; kind <= CALVE_BINARY; kind++)
        if (kind != CALVE_DECIMAL && kind != CALVE_FIXED &&
            !strcmp(CALVE_TYPE_NAME(calve_type_of(kind)), name))
            return calve_type_of(kind);
    return NULL;
}

static char peek(reader *r) {
    r->at += strspn(r->at, " ");
    return *r->at;
}

static char *word(reader *r) {
    size_t size = peek(r) == '\'' ? strcspn(r->at + 1, "'") + 2 : strcspn(r->at, " ()");
    char *text = calve_arena_text(r->b->arena, (calve_bytes){(const uint8_t *)r->at, size});
    r->at += size;
    return text;
}

static calve_status atom(const calve_expr **out, reader *r) {
    char *text = word(r);
    size_t size = strlen(text);
    const calve_type *type = calve_type_of(CALVE_INT);
    const char *point = strchr(text, '.');
    if (strcmp(text, "null") == 0)
        return calve_expr_literal(out, r->b, calve_type_of(CALVE_UNKNOWN), NULL, &test_error);
    if (*text == '\'') {
        type = calve_type_of(CALVE_STRING);
        text++ [size - 1] = '\0';
    } else if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        type = calve_type_of(CALVE_BOOLEAN);
    } else if (*text > '9') {
        return calve_expr_column(out, r->b, calve_schema_child(r->schema, text), &test_error);
    } else if (text[size - 1] == 'L') {
        type = calve_type_of(CALVE_LONG);
        text[size - 1] = '\0';
    } else if (strchr(text, 'e')) {
        type = calve_type_of(CALVE_DOUBLE);
    } else if (point) {
        int scale = (int)strlen(point + 1);
        type = calve_type_decimal(r->b->arena, (int)(point - text - (ptrdiff_t)strspn(text, "-0")) + scale,
                                  scale);
    }
    calve_value value;
    CHECK_OK(calve_value_parse(&value, r->b->arena, type, calve_bytes_of(text), &test_error));
    return calve_expr_literal(out, r->b, type, &value, &test_error);
}

static calve_status form(const calve_expr **out, reader *r);

static calve_status application(const calve_expr **out, reader *r) {
    static const char *const casts[] = {"cast", "try", "assign", "exact"};
    const char *head = word(r);
    const calve_expr *args[16];
    size_t count = 0;
    for (size_t rule = 0; rule < CALVE_COUNT(casts); rule++) {
        if (strcmp(head, casts[rule]) != 0) continue;
        CALVE_TRY(form(&args[0], r));
        const char *name = word(r);
        const calve_type *type = lisp_type(r->b->arena, name);
        return calve_expr_cast(out, r->b, args[0], type ? type : calve_schema_child(r->schema, name)->type,
                               (calve_cast_rule)rule, type ? NULL : name, &test_error);
    }
    if (strcmp(head, ".") == 0 || strcmp(head, "with") == 0) {
        CALVE_TRY(form(&args[0], r));
        const char *name = word(r);
        if (*head == '.') return calve_expr_field(out, r->b, args[0], name, &test_error);
        const calve_expr *values[CALVE_COUNT(args)] = {0};
        CALVE_TRY(form(&values[calve_schema_child(args[0]->type, name) - args[0]->type->fields], r));
        return calve_expr_with_fields(out, r->b, args[0], values, &test_error);
    }
    while (peek(r) != ')') {
        assert_true(*r->at && count < CALVE_COUNT(args));
        CALVE_TRY(form(&args[count++], r));
    }
    for (calve_op op = CALVE_OP_NOT; op <= CALVE_OP_CASE; op++)
        if (strcasecmp(head, calve_op_spelling(op)) == 0 && (op != CALVE_OP_SUBTRACT || count == 2))
            return calve_expr_apply(out, r->b, op, args, count, &test_error);
    return calve_expr_call(out, r->b, head, args, count, &test_error);
}

static calve_status form(const calve_expr **out, reader *r) {
    if (peek(r) != '(') return atom(out, r);
    r->at++;
    CALVE_TRY(application(out, r));
    assert_int_equal(peek(r), ')');
    r->at++;
    return CALVE_OK;
}

calve_status lisp_build(const calve_expr **out, const calve_expr_builder *b, const calve_type *schema,
                        const char *text) {
    return form(out, &(reader){b, schema, text});
}
