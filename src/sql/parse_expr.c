/* parse_expr.c: expressions, with Spark's precedence. Shorthands such as BETWEEN are spelt out here. */
#include "sql/parser.h"

calve_ast_expr *calve_parser_node(calve_parser *p, calve_ast_kind kind, size_t at) {
    calve_ast_expr *node = CALVE_ARENA_NEW(p->arena, calve_ast_expr, 1);
    if (!calve_parser_allocated(p, node)) node = memset(&p->spare_expr, 0, sizeof *node);
    node->kind = kind;
    node->at = at;
    return node;
}

/* A chain such as 1 + 1 + 1 deepens the tree without deepening the parser, so heights are capped too. */
static void stand_on(calve_parser *p, calve_ast_expr *node, unsigned height) {
    node->height = CALVE_MAX(node->height, height + 1);
    p->tallest = CALVE_MAX(p->tallest, node->height);
    if (node->height > CALVE_SQL_MAX_DEPTH)
        calve_parser_fail(p, CALVE_UNSUPPORTED, node->at, "the statement nests more than %d levels deep",
                          CALVE_SQL_MAX_DEPTH);
}

static void count_child(calve_parser *p, calve_ast_expr *node, const calve_ast_expr *child) {
    stand_on(p, node, child->height);
    /* BETWEEN and CASE use one operand more than once, so nesting them multiplies the work of every walk. */
    node->weight += child->weight + 1;
    p->heaviest = CALVE_MAX(p->heaviest, node->weight);
    if (node->weight > 16 * p->tokens.count + 100000)
        calve_parser_fail(p, CALVE_UNSUPPORTED, node->at,
                          "this expression repeats its operands too many times");
}

void calve_parser_add_arg(calve_parser *p, calve_ast_expr *node, const calve_ast_expr *arg) {
    count_child(p, node, arg);
    CALVE_PARSER_PUSH(p, &node->args, arg);
}

/* `b` may be NULL, here and in call(). */
static calve_ast_expr *apply(calve_parser *p, calve_op op, size_t at, const calve_ast_expr *a,
                             const calve_ast_expr *b) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_OPERATOR, at);
    node->op = op;
    if (a) calve_parser_add_arg(p, node, a);
    if (b) calve_parser_add_arg(p, node, b);
    return node;
}

static calve_ast_expr *call(calve_parser *p, const char *function, size_t at, const calve_ast_expr *a,
                            const calve_ast_expr *b) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_CALL, at);
    node->word = function;
    if (a) calve_parser_add_arg(p, node, a);
    if (b) calve_parser_add_arg(p, node, b);
    return node;
}

static const calve_ast_expr *not_if(calve_parser *p, bool negated, const calve_ast_expr *e) {
    return negated ? apply(p, CALVE_OP_NOT, e->at, e, NULL) : e;
}

static void arguments(calve_parser *p, calve_ast_expr *node) {
    do calve_parser_add_arg(p, node, calve_parse_expr(p));
    while (calve_parser_accept(p, ","));
}

static calve_ast_expr *subquery(calve_parser *p, calve_ast_kind kind, size_t at) {
    calve_ast_expr *node = calve_parser_node(p, kind, at);
    unsigned tallest = p->tallest;
    size_t heaviest = p->heaviest;
    p->tallest = 0;
    p->heaviest = 0;
    calve_parser_expect(p, "(");
    node->query = calve_parse_query(p);
    calve_parser_expect(p, ")");
    stand_on(p, node, p->tallest);
    node->weight = p->heaviest;
    p->heaviest = CALVE_MAX(p->heaviest, heaviest);
    p->tallest = CALVE_MAX(p->tallest, tallest);
    return node;
}

static const calve_ast_expr *case_expr(calve_parser *p, size_t at) {
    const calve_ast_expr *subject = calve_parser_sees(p, "WHEN") ? NULL : calve_parse_expr(p);
    calve_ast_expr *node = apply(p, CALVE_OP_CASE, at, NULL, NULL);
    calve_parser_expect(p, "WHEN");
    do {
        const calve_ast_expr *test = calve_parse_expr(p);
        calve_parser_add_arg(p, node, subject ? apply(p, CALVE_OP_EQ, test->at, subject, test) : test);
        calve_parser_expect(p, "THEN");
        calve_parser_add_arg(p, node, calve_parse_expr(p));
    } while (calve_parser_accept(p, "WHEN"));
    if (calve_parser_accept(p, "ELSE")) calve_parser_add_arg(p, node, calve_parse_expr(p));
    calve_parser_expect(p, "END");
    return node;
}

static const calve_ast_expr *cast_expr(calve_parser *p, calve_cast_rule rule, size_t at) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_CAST, at);
    calve_parser_add_arg(p, node, calve_parse_expr(p));
    calve_parser_expect(p, "AS");
    node->type = calve_parse_type(p);
    node->rule = rule;
    calve_parser_expect(p, ")");
    return node;
}

/* Such as double('NaN'). */
static bool sees_cast_function(calve_parser *p) {
    static const char *const calls[] = {"BOOLEAN (", "TINYINT (", "SMALLINT (", "INT (",    "BIGINT (",
                                        "FLOAT (",   "DOUBLE (",  "STRING (",   "BINARY (", "TIMESTAMP ("};
    return calve_parser_sees_any(p, calls, CALVE_COUNT(calls)) != NULL;
}

static const calve_ast_expr *cast_function(calve_parser *p, size_t at) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_CAST, at);
    node->type = calve_parse_type(p);
    node->rule = CALVE_CAST_EXPLICIT;
    calve_parser_expect(p, "(");
    calve_parser_add_arg(p, node, calve_parse_expr(p));
    calve_parser_expect(p, ")");
    return node;
}

static calve_ast_expr *cast_to(calve_parser *p, const calve_ast_expr *value, const calve_type *type) {
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_CAST, value->at);
    node->type = type;
    calve_parser_add_arg(p, node, value);
    return node;
}

/* As in Spark, the seconds keep their fraction. */
static const calve_ast_expr *seconds_of(calve_parser *p, const calve_ast_expr *moment, size_t at) {
    static const calve_type since_1970 = {CALVE_DECIMAL, 20, 6}, within_minute = {CALVE_DECIMAL, 8, 6};
    calve_ast_expr *one = calve_parser_node(p, CALVE_AST_LITERAL, at);
    one->type = calve_type_of(CALVE_INT);
    one->value = calve_value_integer(1);
    const calve_ast_expr *instant = cast_to(p, moment, calve_type_of(CALVE_TIMESTAMPTZ));
    const calve_ast_expr *fraction = call(p, "pmod", at, cast_to(p, instant, &since_1970), one);
    return cast_to(p, apply(p, CALVE_OP_ADD, at, call(p, "second", at, moment, NULL), fraction),
                   &within_minute);
}

static const calve_ast_expr *extract(calve_parser *p, size_t at) {
    static const char *const fields[][2] = {
        {"YEAR", "year"},           {"QUARTER", "quarter"}, {"MONTH", "month"}, {"DAY", "day"},
        {"DAYOFWEEK", "dayofweek"}, {"DOW", "dayofweek"},   {"HOUR", "hour"},   {"MINUTE", "minute"}};
    size_t i = 0;
    while (i < CALVE_COUNT(fields) && !calve_parser_accept(p, fields[i][0])) i++;
    if (i == CALVE_COUNT(fields) && !calve_parser_accept(p, "SECOND"))
        calve_parser_expected(p, "YEAR, QUARTER, MONTH, DAY, DAYOFWEEK, HOUR, MINUTE or SECOND");
    calve_parser_expect(p, "FROM");
    const calve_ast_expr *moment = calve_parse_expr(p);
    calve_parser_expect(p, ")");
    return i < CALVE_COUNT(fields) ? call(p, fields[i][1], at, moment, NULL) : seconds_of(p, moment, at);
}

static const calve_ast_expr *position(calve_parser *p, size_t at) {
    calve_parser_enter(p);
    const calve_ast_expr *part = calve_parse_operand(p);
    p->depth--;
    if (!calve_parser_accept(p, ",")) calve_parser_expect(p, "IN");
    const calve_ast_expr *whole = calve_parse_expr(p);
    calve_parser_expect(p, ")");
    return call(p, "instr", at, whole, part);
}

/* TRIM([BOTH | LEADING | TRAILING] [characters] FROM text). The characters come first, as in Spark. */
static void trim_arguments(calve_parser *p, calve_ast_expr *node) {
    if (calve_parser_accept(p, "LEADING"))
        node->word = "ltrim";
    else if (calve_parser_accept(p, "TRAILING"))
        node->word = "rtrim";
    else
        calve_parser_accept(p, "BOTH");
    if (!calve_parser_sees(p, "FROM")) arguments(p, node);
    if (calve_parser_accept(p, "FROM")) arguments(p, node);
}

/* struct(a, b AS c) names each field by its alias, its column or its place. */
static void struct_arguments(calve_parser *p, calve_ast_expr *node) {
    node->word = "named_struct";
    do {
        const calve_ast_expr *value = calve_parse_expr(p);
        const char *name = calve_parser_accept(p, "AS") ? calve_parse_word(p, "a field name") : NULL;
        if (p->status != CALVE_OK) return;
        if (!name && value->kind == CALVE_AST_NAME)
            name = value->name.parts.items[value->name.parts.count - 1];
        if (!name) name = calve_arena_printf(p->arena, "col%zu", node->args.count / 2 + 1);
        if (!calve_parser_allocated(p, name)) return;
        calve_parser_add_arg(p, node, calve_parser_text_literal(p, calve_bytes_of(name), value->at));
        calve_parser_add_arg(p, node, value);
    } while (calve_parser_accept(p, ","));
}

static bool is_function(const calve_ast_expr *node, const char *name) {
    return strcmp(node->word, name) == 0;
}

static void call_arguments(calve_parser *p, calve_ast_expr *node) {
    if (is_function(node, "trim")) {
        trim_arguments(p, node);
    } else if (is_function(node, "struct")) {
        struct_arguments(p, node);
    } else if (is_function(node, "count") && calve_parser_sees(p, "* )")) {
        p->next++;
    } else {
        node->distinct = calve_parser_accept(p, "DISTINCT");
        if (!node->distinct) calve_parser_accept(p, "ALL");
        arguments(p, node);
        if ((is_function(node, "substring") || is_function(node, "substr")) &&
            calve_parser_accept(p, "FROM")) {
            calve_parser_add_arg(p, node, calve_parse_expr(p));
            if (calve_parser_accept(p, "FOR")) calve_parser_add_arg(p, node, calve_parse_expr(p));
        }
    }
}

static const calve_ast_expr *function_call(calve_parser *p, const char *name, size_t at) {
    static const char *const windows[] = {"OVER"};
    calve_ast_expr *node = call(p, calve_parser_lower(p, name), at, NULL, NULL);
    if (!calve_parser_sees(p, ")") || is_function(node, "count")) call_arguments(p, node);
    calve_parser_expect(p, ")");
    if (calve_parser_accept(p, "FILTER ( WHERE")) {
        node->filter = calve_parse_expr(p);
        count_child(p, node, node->filter);
        calve_parser_expect(p, ")");
    }
    calve_parser_refuse(p, windows, 1, "Calve has no window functions");
    return node;
}

static const calve_ast_expr *named(calve_parser *p, size_t at) {
    static const char *const reserved[] = {"SELECT", "FROM", "WHERE", "AND",      "OR",
                                           "WHEN",   "THEN", "ELSE",  "AS",       "UNION",
                                           "HAVING", "ON",   "IN",    "GROUP BY", "ORDER BY"};
    static const char *const bare_calls[] = {"CURRENT_DATE", "CURRENT_TIMESTAMP"};
    if (calve_parser_sees_any(p, reserved, CALVE_COUNT(reserved))) calve_parser_expected(p, "an expression");
    const char *bare = calve_parser_sees_any(p, bare_calls, CALVE_COUNT(bare_calls));
    calve_ast_name name = calve_parse_name(p, "an expression");
    if (p->status != CALVE_OK) return &p->spare_expr;
    if (name.parts.count > 1 && calve_parser_sees(p, "("))
        calve_parser_fail(p, CALVE_UNSUPPORTED, at,
                          "functions in a namespace, such as system.bucket(), are not supported");
    if (calve_parser_accept(p, "(")) return function_call(p, name.parts.items[0], at);
    if (bare && name.parts.count == 1) return call(p, calve_parser_lower(p, bare), at, NULL, NULL);
    bool star = calve_parser_accept(p, ". *");
    calve_ast_expr *node = calve_parser_node(p, star ? CALVE_AST_STAR : CALVE_AST_NAME, at);
    node->name = name;
    return node;
}

static const calve_ast_expr *parenthesised(calve_parser *p, size_t at) {
    if (calve_parser_sees_query(p, 1)) return subquery(p, CALVE_AST_SUBQUERY, at);
    p->next++;
    const calve_ast_expr *inner = calve_parse_expr(p);
    if (calve_parser_accept(p, ",")) {
        calve_ast_expr *row = call(p, "struct", at, inner, NULL);
        arguments(p, row);
        inner = row;
    }
    calve_parser_expect(p, ")");
    return inner;
}

static const calve_ast_expr *primary(calve_parser *p) {
    size_t at = calve_parser_at(p);
    const calve_ast_expr *literal = calve_parse_literal(p);
    if (literal) return literal;
    if (calve_parser_sees(p, "(")) return parenthesised(p, at);
    if (calve_parser_accept(p, "CASE")) return case_expr(p, at);
    if (calve_parser_accept(p, "CAST (")) return cast_expr(p, CALVE_CAST_EXPLICIT, at);
    if (calve_parser_accept(p, "TRY_CAST (")) return cast_expr(p, CALVE_CAST_TRY, at);
    if (sees_cast_function(p)) return cast_function(p, at);
    if (calve_parser_accept(p, "EXTRACT (")) return extract(p, at);
    if (calve_parser_accept(p, "POSITION (")) return position(p, at);
    if (calve_parser_sees(p, "EXISTS (")) {
        p->next++;
        return subquery(p, CALVE_AST_EXISTS, at);
    }
    if (!calve_parser_sees(p, "DEFAULT .") && calve_parser_accept(p, "DEFAULT"))
        return calve_parser_node(p, CALVE_AST_DEFAULT, at);
    bool positional = calve_parser_accept(p, "?");
    if (!positional && !calve_parser_accept(p, ":")) return named(p, at);
    calve_ast_expr *node = calve_parser_node(p, CALVE_AST_PARAMETER, at);
    if (positional)
        node->index = p->parameter_count++;
    else
        node->word = calve_parse_word(p, "a parameter's name");
    return node;
}

static const calve_ast_expr *postfixed(calve_parser *p) {
    const calve_ast_expr *e = primary(p);
    for (;;) {
        size_t at = calve_parser_at(p);
        calve_ast_expr *node;
        if (calve_parser_accept(p, "::")) {
            node = cast_to(p, e, calve_parse_type(p));
        } else if (calve_parser_accept(p, ".")) {
            node = calve_parser_node(p, CALVE_AST_FIELD, at + 1);
            node->word = calve_parse_word(p, "a field name");
            calve_parser_add_arg(p, node, e);
        } else if (calve_parser_accept(p, "[")) {
            node = call(p, "subscript", at, e, calve_parse_expr(p));
            calve_parser_expect(p, "]");
        } else {
            return e;
        }
        e = node;
    }
}

static const calve_ast_expr *unary(calve_parser *p) {
    size_t at = calve_parser_at(p);
    bool plus = calve_parser_accept(p, "+");
    bool signed_number =
        plus ? calve_parser_is(p, CALVE_TOKEN_NUMBER) : calve_parser_peek(p, 1).kind == CALVE_TOKEN_NUMBER;
    if (signed_number || (!plus && !calve_parser_accept(p, "-"))) return postfixed(p);
    calve_parser_enter(p);
    const calve_ast_expr *e =
        plus ? call(p, "positive", at, unary(p), NULL) : apply(p, CALVE_OP_NEGATE, at, unary(p), NULL);
    p->depth--;
    return e;
}

static const calve_ast_expr *product(calve_parser *p) {
    for (const calve_ast_expr *e = unary(p);;) {
        size_t at = calve_parser_at(p);
        if (calve_parser_accept(p, "*"))
            e = apply(p, CALVE_OP_MULTIPLY, at, e, unary(p));
        else if (calve_parser_accept(p, "/"))
            e = apply(p, CALVE_OP_DIVIDE, at, e, unary(p));
        else if (calve_parser_accept(p, "%"))
            e = apply(p, CALVE_OP_MODULO, at, e, unary(p));
        else if (calve_parser_accept(p, "DIV"))
            e = call(p, "div", at, e, unary(p));
        else
            return e;
    }
}

const calve_ast_expr *calve_parse_operand(calve_parser *p) {
    for (const calve_ast_expr *e = product(p);;) {
        size_t at = calve_parser_at(p);
        if (calve_parser_accept(p, "+")) {
            e = apply(p, CALVE_OP_ADD, at, e, product(p));
        } else if (calve_parser_accept(p, "-")) {
            e = apply(p, CALVE_OP_SUBTRACT, at, e, product(p));
        } else if (calve_parser_sees(p, "||")) {
            calve_ast_expr *node = call(p, "concat", at, e, NULL);
            while (calve_parser_accept(p, "||")) calve_parser_add_arg(p, node, product(p));
            e = node;
        } else {
            return e;
        }
    }
}

static const calve_ast_expr *comparison(calve_parser *p) {
    static const struct {
        const char *symbol;
        calve_op op;
    } operators[] = {{"=", CALVE_OP_EQ},  {"==", CALVE_OP_EQ}, {"<>", CALVE_OP_NE},
                     {"!=", CALVE_OP_NE}, {"<", CALVE_OP_LT},  {"<=", CALVE_OP_LE},
                     {">", CALVE_OP_GT},  {">=", CALVE_OP_GE}, {"<=>", CALVE_OP_SAME}};
    for (const calve_ast_expr *e = calve_parse_operand(p);;) {
        size_t at = calve_parser_at(p), i = 0;
        while (i < CALVE_COUNT(operators) && !calve_parser_accept(p, operators[i].symbol)) i++;
        if (i == CALVE_COUNT(operators)) return e;
        e = apply(p, operators[i].op, at, e, calve_parse_operand(p));
    }
}

static const calve_ast_expr *is_test(calve_parser *p, const calve_ast_expr *e, size_t at) {
    bool negated = calve_parser_accept(p, "NOT");
    if (calve_parser_accept(p, "NULL") || calve_parser_accept(p, "UNKNOWN"))
        return not_if(p, negated, apply(p, CALVE_OP_IS_NULL, at, e, NULL));
    if (calve_parser_accept(p, "DISTINCT FROM"))
        return not_if(p, !negated, apply(p, CALVE_OP_SAME, at, e, comparison(p)));
    if (!calve_parser_sees(p, "TRUE") && !calve_parser_sees(p, "FALSE"))
        calve_parser_expected(p, "NULL, TRUE, FALSE or DISTINCT FROM");
    return not_if(p, negated, apply(p, CALVE_OP_SAME, at, e, calve_parse_literal(p)));
}

static const calve_ast_expr *in_test(calve_parser *p, const calve_ast_expr *e, size_t at) {
    if (calve_parser_sees_query(p, 1)) {
        calve_ast_expr *node = subquery(p, CALVE_AST_IN_QUERY, at);
        calve_parser_add_arg(p, node, e);
        return node;
    }
    calve_ast_expr *node = apply(p, CALVE_OP_IN, at, e, NULL);
    calve_parser_expect(p, "(");
    arguments(p, node);
    calve_parser_expect(p, ")");
    return node;
}

static const calve_ast_expr *like_test(calve_parser *p, const calve_ast_expr *e, bool any_case, size_t at) {
    const calve_ast_expr *pattern = comparison(p);
    calve_ast_expr *node = apply(p, CALVE_OP_LIKE, at, any_case ? call(p, "lower", at, e, NULL) : e,
                                 any_case ? call(p, "lower", at, pattern, NULL) : pattern);
    if (calve_parser_accept(p, "ESCAPE")) {
        const calve_ast_expr *escape = primary(p);
        calve_parser_add_arg(p, node, any_case ? call(p, "lower", at, escape, NULL) : escape);
    }
    return node;
}

static const calve_ast_expr *predicate(calve_parser *p) {
    const calve_ast_expr *e = comparison(p);
    size_t at = calve_parser_at(p);
    if (!calve_parser_is(p, CALVE_TOKEN_WORD)) return e;
    if (calve_parser_accept(p, "IS")) return is_test(p, e, at);
    bool negated = !calve_parser_sees(p, "NOT NULL") && calve_parser_accept(p, "NOT");
    if (calve_parser_accept(p, "IN")) return not_if(p, negated, in_test(p, e, at));
    if (calve_parser_accept(p, "LIKE")) return not_if(p, negated, like_test(p, e, false, at));
    if (calve_parser_accept(p, "ILIKE")) return not_if(p, negated, like_test(p, e, true, at));
    if (calve_parser_accept(p, "RLIKE") || calve_parser_accept(p, "REGEXP"))
        return not_if(p, negated, call(p, "rlike", at, e, comparison(p)));
    if (calve_parser_accept(p, "BETWEEN")) {
        const calve_ast_expr *low = apply(p, CALVE_OP_GE, at, e, comparison(p));
        calve_parser_expect(p, "AND");
        return not_if(p, negated,
                      apply(p, CALVE_OP_AND, at, low, apply(p, CALVE_OP_LE, at, e, comparison(p))));
    }
    if (negated) calve_parser_expected(p, "IN, LIKE or BETWEEN");
    return e;
}

static const calve_ast_expr *negation(calve_parser *p) {
    size_t at = calve_parser_at(p);
    if (!calve_parser_accept(p, "NOT") && !calve_parser_accept(p, "!")) return predicate(p);
    calve_parser_enter(p);
    const calve_ast_expr *e = apply(p, CALVE_OP_NOT, at, negation(p), NULL);
    p->depth--;
    return e;
}

/* One node for a whole run of ANDs or ORs, however long. */
static const calve_ast_expr *run_of(calve_parser *p, const char *keyword, calve_op op,
                                    const calve_ast_expr *(*operand)(calve_parser *p)) {
    const calve_ast_expr *first = operand(p);
    if (!calve_parser_sees(p, keyword)) return first;
    calve_ast_expr *node = apply(p, op, calve_parser_at(p), first, NULL);
    while (calve_parser_accept(p, keyword)) calve_parser_add_arg(p, node, operand(p));
    return node;
}

static const calve_ast_expr *conjunction(calve_parser *p) {
    return run_of(p, "AND", CALVE_OP_AND, negation);
}

const calve_ast_expr *calve_parse_expr(calve_parser *p) {
    /* Long lists are mostly lone literals, which need no descent. */
    if ((calve_parser_is(p, CALVE_TOKEN_NUMBER) || calve_parser_is(p, CALVE_TOKEN_STRING)) &&
        (calve_parser_sees_at(p, 1, ",") || calve_parser_sees_at(p, 1, ")")))
        return calve_parse_literal(p);
    calve_parser_enter(p);
    const calve_ast_expr *e = run_of(p, "OR", CALVE_OP_OR, conjunction);
    p->depth--;
    return e;
}

calve_status calve_sql_parse_expr(const calve_ast_expr **out, calve_arena *arena, const char *text,
                                  calve_error *err) {
    calve_parser p;
    calve_parser_open(&p, arena, text, 0, err);
    const calve_ast_expr *e = calve_parse_expr(&p);
    if (calve_parser_peek(&p, 0).size)
        calve_parser_fail(&p, CALVE_INVALID, calve_parser_at(&p),
                          "syntax error: the expression should end here");
    calve_status st = calve_parser_close(&p);
    *out = st == CALVE_OK ? e : NULL;
    return st;
}
