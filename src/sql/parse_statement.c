/* parse_statement.c: tells statements apart, and parses those that change rows or the session. */
#include "sql/parser.h"

static void target(calve_parser *p, calve_ast_statement *s) {
    s->target.kind = CALVE_FROM_NAME;
    s->target.name = calve_parse_table_name(p);
}

static void assignments(calve_parser *p, calve_ast_assignments *out, bool values_optional) {
    do {
        calve_ast_assignment assignment = {.target = calve_parse_name(p, "a column name")};
        if (!values_optional || calve_parser_sees(p, "=")) {
            calve_parser_expect(p, "=");
            assignment.value = calve_parse_expr(p);
        }
        CALVE_PARSER_PUSH(p, out, assignment);
    } while (calve_parser_accept(p, ","));
}

static void column_list(calve_parser *p, calve_ast_names *out) {
    if (calve_parser_sees_query(p, 1) || !calve_parser_accept(p, "(")) return;
    do CALVE_PARSER_PUSH(p, out, calve_parse_name(p, "a column name"));
    while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
}

static void insert(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_INSERT;
    s->overwrite = calve_parser_accept(p, "OVERWRITE");
    if (!s->overwrite) calve_parser_expect(p, "INTO");
    calve_parser_accept(p, "TABLE");
    target(p, s);
    if (calve_parser_accept(p, "PARTITION (")) {
        assignments(p, &s->assignments, true);
        calve_parser_expect(p, ")");
    }
    s->by_name = calve_parser_accept(p, "BY NAME");
    if (!s->by_name) column_list(p, &s->names);
    s->query = calve_parse_query(p);
}

static void delete_rows(calve_parser *p, calve_ast_statement *s) {
    static const char *const using[] = {"USING"};
    s->kind = CALVE_SQL_DELETE;
    calve_parser_expect(p, "FROM");
    target(p, s);
    s->target.alias = calve_parse_alias(p);
    calve_parser_refuse(p, using, 1, "use MERGE, or an IN or EXISTS subquery");
    if (calve_parser_accept(p, "WHERE"))
        s->condition = calve_parse_expr(p);
    else if (s->target.alias) /* a misspelt WHERE must never delete every row */
        calve_parser_expected(p, "WHERE");
}

static void update(calve_parser *p, calve_ast_statement *s) {
    static const char *const from[] = {"FROM"};
    s->kind = CALVE_SQL_UPDATE;
    target(p, s);
    s->target.alias = calve_parse_alias(p);
    calve_parser_expect(p, "SET");
    assignments(p, &s->assignments, false);
    calve_parser_refuse(p, from, 1, "use MERGE to update from another table");
    if (calve_parser_accept(p, "WHERE")) s->condition = calve_parse_expr(p);
}

static void truncate_table(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_DELETE;
    calve_parser_accept(p, "TABLE");
    target(p, s);
}

static void merge_insert(calve_parser *p, calve_ast_clause *clause) {
    calve_parser_expect(p, "INSERT");
    clause->star = calve_parser_accept(p, "*");
    if (clause->star) return;
    calve_ast_names names = {0};
    column_list(p, &names);
    size_t at = calve_parser_at(p);
    calve_parser_expect(p, "VALUES (");
    do {
        size_t i = clause->assignments.count;
        calve_ast_assignment assignment = {.target.at = calve_parser_at(p)};
        assignment.value = calve_parse_expr(p);
        if (i < names.count) assignment.target = names.items[i];
        CALVE_PARSER_PUSH(p, &clause->assignments, assignment);
    } while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
    if (names.count && names.count != clause->assignments.count)
        calve_parser_fail(p, CALVE_INVALID, at, "INSERT names %zu columns but gives %zu values", names.count,
                          clause->assignments.count);
}

static calve_ast_clause merge_clause(calve_parser *p) {
    calve_ast_clause clause = {.when = CALVE_AST_MATCHED, .at = calve_parser_at(p)};
    calve_parser_expect(p, "WHEN");
    bool negated = calve_parser_accept(p, "NOT");
    calve_parser_expect(p, "MATCHED");
    if (negated && calve_parser_accept(p, "BY SOURCE")) {
        clause.when = CALVE_AST_NOT_MATCHED_BY_SOURCE;
    } else if (negated) {
        calve_parser_accept(p, "BY TARGET");
        clause.when = CALVE_AST_NOT_MATCHED;
    }
    if (calve_parser_accept(p, "AND")) clause.condition = calve_parse_expr(p);
    calve_parser_expect(p, "THEN");
    if (clause.when == CALVE_AST_NOT_MATCHED) {
        merge_insert(p, &clause);
    } else if (calve_parser_accept(p, "UPDATE")) {
        calve_parser_expect(p, "SET");
        clause.star = clause.when == CALVE_AST_MATCHED && calve_parser_accept(p, "*");
        if (!clause.star) assignments(p, &clause.assignments, false);
    } else {
        clause.deletes = true;
        if (!calve_parser_accept(p, "DELETE")) calve_parser_expected(p, "UPDATE or DELETE");
    }
    return clause;
}

static void merge(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_MERGE;
    calve_parser_expect(p, "INTO");
    target(p, s);
    s->target.alias = calve_parse_alias(p);
    calve_parser_expect(p, "USING");
    calve_parse_source(p, &s->source);
    calve_parser_expect(p, "ON");
    s->condition = calve_parse_expr(p);
    bool takes_all[3] = {0};
    do {
        calve_ast_clause clause = merge_clause(p);
        if (takes_all[clause.when])
            calve_parser_fail(
                p, CALVE_INVALID, clause.at,
                "this clause can never apply: only the last of its kind may omit the condition");
        takes_all[clause.when] = !clause.condition;
        CALVE_PARSER_PUSH(p, &s->clauses, clause);
    } while (calve_parser_sees(p, "WHEN"));
}

static void show(calve_parser *p, calve_ast_statement *s) {
    if (calve_parser_accept(p, "TBLPROPERTIES")) {
        s->kind = CALVE_SQL_SHOW_PROPERTIES;
        target(p, s);
        if (calve_parser_accept(p, "(")) {
            s->text = calve_parse_string(p, "a property's name");
            calve_parser_expect(p, ")");
        }
        return;
    }
    s->kind = CALVE_SQL_SHOW_NAMESPACES;
    if (calve_parser_accept(p, "TABLES"))
        s->kind = CALVE_SQL_SHOW_TABLES;
    else if (!calve_parser_accept(p, "NAMESPACES") && !calve_parser_accept(p, "DATABASES") &&
             !calve_parser_accept(p, "SCHEMAS"))
        calve_parser_expected(p, "TABLES, NAMESPACES or TBLPROPERTIES");
    if (calve_parser_accept(p, "IN") || calve_parser_accept(p, "FROM"))
        s->target.name = calve_parse_name(p, "a namespace");
    if (calve_parser_accept(p, "LIKE") || calve_parser_is(p, CALVE_TOKEN_STRING))
        s->text = calve_parse_string(p, "a pattern");
}

static void describe(calve_parser *p, calve_ast_statement *s) {
    static const char *const extended[] = {"EXTENDED", "FORMATTED"};
    s->kind = CALVE_SQL_DESCRIBE;
    if (calve_parser_accept(p, "QUERY") || calve_parser_sees_query(p, 0)) {
        s->target = (calve_ast_source){.kind = CALVE_FROM_QUERY, .query = calve_parse_query(p)};
        return;
    }
    calve_parser_accept(p, "TABLE");
    calve_parser_refuse(p, extended, CALVE_COUNT(extended), "use SHOW TBLPROPERTIES or `calve describe`");
    target(p, s);
}

static void use(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_USE;
    if (calve_parser_sees_word(p, 1) && !calve_parser_accept(p, "NAMESPACE") &&
        !calve_parser_accept(p, "DATABASE"))
        calve_parser_expect(p, "SCHEMA");
    s->target.name = calve_parse_name(p, "a namespace");
}

/* Spark takes the value of a setting as it stands, quoted or not. */
static void set(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_SET;
    calve_prop setting = {.key = "spark.sql.session.timeZone"};
    s->target.name.at = calve_parser_at(p);
    if (calve_parser_accept(p, "TIME ZONE")) {
        setting.value = calve_parse_string(p, "a time zone in quotes");
    } else {
        calve_parse_name(p, "a setting");
        setting.key = calve_parser_text_since(p, s->target.name.at);
        calve_parser_expect(p, "=");
        size_t start = calve_parser_at(p);
        if (calve_parser_is(p, CALVE_TOKEN_STRING) || calve_parser_is(p, CALVE_TOKEN_END)) {
            setting.value = calve_parse_string(p, "a value");
        } else {
            while (!calve_parser_is(p, CALVE_TOKEN_END)) p->next++;
            setting.value = calve_parser_text_since(p, start);
        }
    }
    CALVE_PARSER_PUSH(p, &s->properties, setting);
}

static void call(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_CALL;
    s->target.name = calve_parse_name(p, "a procedure");
    calve_parser_expect(p, "(");
    if (calve_parser_accept(p, ")")) return;
    bool any_named = false;
    do {
        calve_ast_assignment argument = {.target.at = calve_parser_at(p)};
        if (calve_parser_sees_at(p, 1, "=>")) {
            any_named = true;
            argument.target = calve_parse_name(p, "an argument's name");
            p->next++;
        } else if (any_named) {
            calve_parser_expected(p, "another named argument");
        }
        argument.value = calve_parse_expr(p);
        CALVE_PARSER_PUSH(p, &s->assignments, argument);
    } while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
}

static void assertion(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_ASSERT;
    size_t start = calve_parser_at(p);
    s->condition = calve_parse_expr(p);
    s->text = calve_parser_text_since(p, start);
    if (calve_parser_accept(p, "AS") || calve_parser_accept(p, ","))
        s->text = calve_parse_string(p, "a message");
}

static bool transaction(calve_parser *p, calve_ast_statement *s) {
    if (calve_parser_accept(p, "BEGIN") || calve_parser_accept(p, "START TRANSACTION"))
        s->kind = CALVE_SQL_BEGIN;
    else if (calve_parser_accept(p, "COMMIT"))
        s->kind = CALVE_SQL_COMMIT;
    else if (calve_parser_accept(p, "ROLLBACK"))
        s->kind = CALVE_SQL_ROLLBACK;
    else
        return false;
    if (!calve_parser_accept(p, "TRANSACTION")) calve_parser_accept(p, "WORK");
    return true;
}

static void statement(calve_parser *p, calve_ast_statement *s) {
    static const struct {
        const char *keyword;
        void (*parse)(calve_parser *p, calve_ast_statement *s);
        bool changes_rows;
    } rules[] = {{"INSERT", insert, true},
                 {"DELETE", delete_rows, true},
                 {"UPDATE", update, true},
                 {"MERGE", merge, true},
                 {"TRUNCATE", truncate_table, true},
                 {"CREATE", calve_parse_create},
                 {"DROP", calve_parse_drop},
                 {"ALTER", calve_parse_alter},
                 {"SHOW", show},
                 {"DESCRIBE", describe},
                 {"DESC", describe},
                 {"USE", use},
                 {"SET", set},
                 {"CALL", call},
                 {"ASSERT", assertion}};
    s->explain = calve_parser_accept(p, "EXPLAIN");
    calve_parse_with(p, &s->with);
    if (calve_parser_sees_query(p, 0) || calve_parser_sees(p, "(") || calve_parser_sees(p, "VALUES")) {
        s->kind = CALVE_SQL_QUERY;
        s->query = calve_parse_query(p);
        return;
    }
    bool plain = !s->explain && !s->with.count;
    for (size_t i = 0; i < CALVE_COUNT(rules); i++) {
        if ((plain || rules[i].changes_rows) && calve_parser_accept(p, rules[i].keyword)) {
            rules[i].parse(p, s);
            return;
        }
    }
    if (!plain || !transaction(p, s))
        calve_parser_expected(p, plain ? "a statement" : "SELECT, INSERT, UPDATE, DELETE or MERGE");
}

calve_status calve_sql_parse(calve_ast_statement *out, calve_arena *arena, const char *text, size_t from,
                             calve_error *err) {
    calve_parser p;
    calve_parser_open(&p, arena, text, from, err);
    *out = (calve_ast_statement){.at = calve_parser_at(&p)};
    if (!calve_parser_is(&p, CALVE_TOKEN_END)) statement(&p, out);
    calve_token end = calve_parser_peek(&p, 0);
    out->end = end.at + end.size;
    out->parameter_count = p.parameter_count;
    return calve_parser_close(&p);
}
