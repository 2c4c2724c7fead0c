/* parse_query.c: SELECT, VALUES, UNION and what may follow FROM. */
#include "sql/parser.h"

static const char join_advice[] = "a query reads one table. Use MERGE, an IN or EXISTS subquery, or read the "
                                  "tables as Arrow into another engine";

static calve_ast_query *new_query(calve_parser *p, calve_ast_query_kind kind, size_t at) {
    calve_ast_query *query = CALVE_ARENA_NEW(p->arena, calve_ast_query, 1);
    if (!calve_parser_allocated(p, query)) query = &p->spare_query;
    *query = (calve_ast_query){.kind = kind, .at = at};
    return query;
}

/* SELECT * FROM (inner), to hold clauses that `inner` has no place for. */
static calve_ast_query *select_all(calve_parser *p, const calve_ast_query *inner) {
    calve_ast_query *query = new_query(p, CALVE_QUERY_SELECT, inner->at);
    calve_ast_item star = {.expr = calve_parser_node(p, CALVE_AST_STAR, inner->at), .text = "*"};
    CALVE_PARSER_PUSH(p, &query->items, star);
    query->from = (calve_ast_source){.kind = CALVE_FROM_QUERY, .name.at = inner->at, .query = inner};
    return query;
}

bool calve_parser_sees_query(const calve_parser *p, size_t ahead) {
    return calve_parser_sees_at(p, ahead, "SELECT") || calve_parser_sees_at(p, ahead, "WITH") ||
           calve_parser_sees_at(p, ahead, "VALUES (") ||
           (calve_parser_sees_at(p, ahead, "VALUES") &&
            (calve_parser_peek(p, ahead + 1).kind == CALVE_TOKEN_NUMBER ||
             calve_parser_peek(p, ahead + 1).kind == CALVE_TOKEN_STRING));
}

const char *calve_parse_alias(calve_parser *p) {
    static const char *const not_aliases[] = {
        "FROM",    "WHERE",     "GROUP",  "HAVING", "ORDER",      "LIMIT", "OFFSET", "UNION",
        "EXCEPT",  "INTERSECT", "MINUS",  "ON",     "USING",      "SET",   "WHEN",   "JOIN",
        "INNER",   "LEFT",      "RIGHT",  "FULL",   "CROSS",      "SEMI",  "ANTI",   "SELECT",
        "NATURAL", "LATERAL",   "WINDOW", "PIVOT",  "TABLESAMPLE"};
    if (calve_parser_accept(p, "AS")) return calve_parse_word(p, "an alias");
    if (!calve_parser_sees_word(p, 0) || calve_parser_sees_any(p, not_aliases, CALVE_COUNT(not_aliases)))
        return NULL;
    return calve_parse_word(p, "an alias");
}

static void column_aliases(calve_parser *p, calve_ast_source *source) {
    if (!calve_parser_accept(p, "(")) return;
    do CALVE_PARSER_PUSH(p, &source->columns, calve_parse_word(p, "a column name"));
    while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
}

static calve_ast_query *values(calve_parser *p) {
    calve_ast_query *query = new_query(p, CALVE_QUERY_VALUES, calve_parser_at(p));
    calve_parser_expect(p, "VALUES");
    do {
        size_t at = calve_parser_at(p), before = query->cells.count;
        bool enclosed = calve_parser_accept(p, "(");
        do CALVE_PARSER_PUSH(p, &query->cells, calve_parse_expr(p));
        while (enclosed && calve_parser_accept(p, ","));
        if (enclosed) calve_parser_expect(p, ")");
        if (!before) query->width = query->cells.count;
        if (query->cells.count - before != query->width)
            calve_parser_fail(p, CALVE_INVALID, at,
                              "this row of VALUES has %zu values, and the first has %zu",
                              query->cells.count - before, query->width);
    } while (calve_parser_accept(p, ","));
    return query;
}

static void time_travel(calve_parser *p, calve_ast_source *source) {
    bool announced = calve_parser_accept(p, "FOR");
    if (calve_parser_accept(p, "VERSION AS OF") || calve_parser_accept(p, "SYSTEM_VERSION AS OF"))
        source->version = calve_parse_operand(p);
    else if (calve_parser_accept(p, "TIMESTAMP AS OF") || calve_parser_accept(p, "SYSTEM_TIME AS OF"))
        source->timestamp = calve_parse_operand(p);
    else if (announced)
        calve_parser_expected(p, "VERSION AS OF or TIMESTAMP AS OF");
}

void calve_parse_source(calve_parser *p, calve_ast_source *out) {
    static const char *const joins[] = {"JOIN",  "INNER", "LEFT", "RIGHT",   "FULL",
                                        "CROSS", "SEMI",  "ANTI", "NATURAL", ","};
    static const char *const others[] = {"LATERAL", "TABLESAMPLE", "PIVOT"};
    *out = (calve_ast_source){.kind = CALVE_FROM_QUERY, .name.at = calve_parser_at(p)};
    if (calve_parser_accept(p, "(")) {
        out->query = calve_parse_query(p);
        calve_parser_expect(p, ")");
    } else if (calve_parser_sees(p, "VALUES")) {
        out->query = values(p);
    } else if (calve_parser_accept(p, "RANGE (")) {
        out->kind = CALVE_FROM_RANGE;
        do CALVE_PARSER_PUSH(p, &out->args, calve_parse_expr(p));
        while (out->args.count < 3 && calve_parser_accept(p, ","));
        calve_parser_expect(p, ")");
    } else if (calve_parser_accept(p, "READ_FILE (")) {
        out->kind = CALVE_FROM_FILE;
        CALVE_PARSER_PUSH(p, &out->args, calve_parse_expr(p));
        while (calve_parser_accept(p, ",")) {
            CALVE_PARSER_PUSH(p, &out->option_names, calve_parse_word(p, "an option's name"));
            calve_parser_expect(p, "=>");
            CALVE_PARSER_PUSH(p, &out->args, calve_parse_expr(p));
        }
        calve_parser_expect(p, ")");
    } else {
        out->kind = CALVE_FROM_NAME;
        out->name = calve_parse_table_name(p);
        time_travel(p, out);
    }
    out->alias = calve_parse_alias(p);
    if (out->alias) column_aliases(p, out);
    if (calve_parser_sees_any(p, joins, CALVE_COUNT(joins)))
        calve_parser_fail(p, CALVE_UNSUPPORTED, calve_parser_at(p), "JOIN is not supported: %s", join_advice);
    calve_parser_refuse(p, others, CALVE_COUNT(others), NULL);
}

static calve_ast_item select_item(calve_parser *p) {
    size_t at = calve_parser_at(p);
    if (calve_parser_accept(p, "*"))
        return (calve_ast_item){.expr = calve_parser_node(p, CALVE_AST_STAR, at), .text = "*"};
    calve_ast_item item = {.expr = calve_parse_expr(p)};
    item.text = calve_parser_text_since(p, at);
    if (item.expr->kind != CALVE_AST_STAR) item.alias = calve_parse_alias(p);
    return item;
}

static void group_by(calve_parser *p, calve_ast_query *query) {
    static const char *const sets[] = {"ROLLUP", "CUBE", "GROUPING SETS", "WITH ROLLUP", "WITH CUBE"};
    query->group_by_all = calve_parser_accept(p, "ALL");
    if (query->group_by_all) return;
    do {
        calve_parser_refuse(p, sets, CALVE_COUNT(sets), NULL);
        CALVE_PARSER_PUSH(p, &query->group_by, calve_parse_expr(p));
    } while (calve_parser_accept(p, ","));
    calve_parser_refuse(p, sets, CALVE_COUNT(sets), NULL);
}

static calve_ast_query *select_query(calve_parser *p) {
    calve_ast_query *query = new_query(p, CALVE_QUERY_SELECT, calve_parser_at(p));
    if (!calve_parser_accept(p, "SELECT")) calve_parser_expected(p, "SELECT or VALUES");
    query->distinct = calve_parser_accept(p, "DISTINCT");
    if (!query->distinct) calve_parser_accept(p, "ALL");
    do CALVE_PARSER_PUSH(p, &query->items, select_item(p));
    while (calve_parser_accept(p, ","));
    if (calve_parser_accept(p, "FROM")) calve_parse_source(p, &query->from);
    if (calve_parser_accept(p, "WHERE")) query->where = calve_parse_expr(p);
    if (calve_parser_accept(p, "GROUP")) {
        calve_parser_expect(p, "BY");
        group_by(p, query);
    }
    if (calve_parser_accept(p, "HAVING")) query->having = calve_parse_expr(p);
    return query;
}

static calve_ast_query *branch(calve_parser *p) {
    if (calve_parser_accept(p, "(")) {
        calve_ast_query *query = select_all(p, calve_parse_query(p));
        calve_parser_expect(p, ")");
        return query;
    }
    if (!calve_parser_sees(p, "VALUES")) return select_query(p);
    calve_ast_query *query = values(p);
    const char *alias = calve_parse_alias(p);
    if (!alias) return query;
    query = select_all(p, query);
    query->from.alias = alias;
    column_aliases(p, &query->from);
    return query;
}

static calve_ast_query *distinct_rows(calve_parser *p, const calve_ast_query *inner) {
    calve_ast_query *query = select_all(p, inner);
    query->distinct = true;
    return query;
}

/* However many there are, the branches make at most two unions: a UNION without ALL removes the duplicates
 * of all that precede it, so only the last such matters. */
static calve_ast_query *unions(calve_parser *p, calve_ast_query *first) {
    calve_ast_query *all = new_query(p, CALVE_QUERY_UNION, first->at);
    size_t distinct_count = 0;
    CALVE_PARSER_PUSH(p, &all->branches, first);
    while (calve_parser_accept(p, "UNION")) {
        if (!calve_parser_accept(p, "ALL")) {
            calve_parser_accept(p, "DISTINCT");
            distinct_count = all->branches.count + 1;
        }
        CALVE_PARSER_PUSH(p, &all->branches, branch(p));
    }
    if (!distinct_count || p->status != CALVE_OK) return all;
    calve_ast_query *outer = new_query(p, CALVE_QUERY_UNION, first->at);
    CALVE_PARSER_PUSH(p, &outer->branches, distinct_rows(p, all));
    for (size_t i = distinct_count; i < all->branches.count; i++)
        CALVE_PARSER_PUSH(p, &outer->branches, all->branches.items[i]);
    all->branches.count = distinct_count;
    return outer;
}

void calve_parse_direction(calve_parser *p, bool *descending, bool *nulls_last) {
    *descending = calve_parser_accept(p, "DESC");
    if (!*descending) calve_parser_accept(p, "ASC");
    *nulls_last =
        calve_parser_accept(p, "NULLS LAST") || (!calve_parser_accept(p, "NULLS FIRST") && *descending);
}

void calve_parse_with(calve_parser *p, calve_ast_sources *out) {
    static const char *const recursive[] = {"WITH RECURSIVE"};
    calve_parser_refuse(p, recursive, 1, NULL);
    if (!calve_parser_accept(p, "WITH")) return;
    calve_map names = {0};
    do {
        calve_ast_source named = {.kind = CALVE_FROM_QUERY, .name.at = calve_parser_at(p)};
        named.alias = calve_parse_word(p, "a name for the query");
        calve_parser_once(p, &names, "the name", calve_parser_lower(p, named.alias), named.name.at);
        column_aliases(p, &named);
        calve_parser_expect(p, "AS (");
        named.query = calve_parse_query(p);
        calve_parser_expect(p, ")");
        CALVE_PARSER_PUSH(p, out, named);
    } while (calve_parser_accept(p, ","));
    calve_map_free(&names);
}

const calve_ast_query *calve_parse_query(calve_parser *p) {
    static const char *const set_operations[] = {"EXCEPT", "INTERSECT", "MINUS"};
    static const char *const tails[] = {"ORDER", "LIMIT", "OFFSET"};
    calve_parser_enter(p);
    if (p->status != CALVE_OK) return &p->spare_query;
    calve_ast_sources with = {0};
    calve_parse_with(p, &with);
    calve_ast_query *query = branch(p);
    if (calve_parser_sees(p, "UNION")) query = unions(p, query);
    calve_parser_refuse(p, set_operations, CALVE_COUNT(set_operations), "use an IN or EXISTS subquery");
    if (query->kind != CALVE_QUERY_SELECT && calve_parser_sees_any(p, tails, CALVE_COUNT(tails)))
        query = select_all(p, query);
    if (calve_parser_accept(p, "ORDER")) {
        calve_parser_expect(p, "BY");
        do {
            calve_ast_order order = {.expr = calve_parse_expr(p)};
            calve_parse_direction(p, &order.descending, &order.nulls_last);
            CALVE_PARSER_PUSH(p, &query->order_by, order);
        } while (calve_parser_accept(p, ","));
    }
    if (calve_parser_accept(p, "LIMIT") && !calve_parser_accept(p, "ALL")) query->limit = calve_parse_expr(p);
    if (calve_parser_accept(p, "OFFSET")) query->offset = calve_parse_expr(p);
    query->with = with;
    p->depth--;
    return query;
}
